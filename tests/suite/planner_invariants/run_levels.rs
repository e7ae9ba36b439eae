//! Invariants of the CVO task graph planner.

use arbitrary::{Result, Unstructured};
use rollcheck::systems::run_levels::planner::{
    Manifest, ManifestName, Plan, TaskGraphPlanner, View,
};

use super::{InvariantResult, PlannerInvariants, check_invariant, generators};

impl PlannerInvariants for TaskGraphPlanner {
    fn generate_view((): (), bytes: &mut Unstructured) -> Result<View> {
        let manifests = (0..bytes.int_in_range(0..=24)?).map(|_| {
            let level = bytes.choose(&["10", "10", "10", "5", "05", "4294967296"])?;
            let component = bytes.choose(&["a", "a", "b", "a-b", "a--b"])?;
            let mut name = format!("0000_{level}_{component}_00.yaml");
            if generators::generate_rare_flag(bytes)? {
                name.truncate(bytes.choose_index(name.len())?);
                name.extend(bytes.arbitrary::<[char; 2]>()?);
            }
            let job = generators::generate_rare_flag(bytes)?;
            Ok(Manifest { name, job })
        });
        let manifests = manifests.collect::<Result<_>>()?;
        Ok(View { manifests })
    }

    fn check_bounds((): (), view: &View, plan: &Plan) -> InvariantResult {
        let manifests = &view.manifests;
        let update = compute_transitive_closure(&plan.update, manifests.len())?;
        let install = compute_transitive_closure(&plan.install, manifests.len())?;
        for (first, earlier) in manifests.iter().enumerate() {
            check_invariant(
                "every install edge is implied by the update edges",
                install[first] & !update[first] == 0,
            )?;
            for (second, later) in manifests.iter().enumerate().skip(first + 1) {
                let ordered = |successors: &[u32]| successors[first] >> second & 1 == 1;
                let by_job = earlier.job || later.job;
                let by_level = parse_run_level(earlier) != parse_run_level(later);
                check_invariant(
                    "a Job is ordered relative to every other manifest",
                    !by_job || ordered(&install),
                )?;
                check_invariant(
                    "an update orders manifests by run level",
                    !by_level || ordered(&update),
                )?;
            }
        }
        Ok(())
    }

    fn build_converged_case(mut view: View) -> (View, Plan) {
        view.manifests.truncate(1);
        (view, Plan::default())
    }
}

fn parse_run_level(manifest: &Manifest) -> Option<&str> {
    ManifestName::parse(&manifest.name).map(|parsed| parsed.level)
}

/// Returns, for each manifest, the bitset of its transitive successors in `pairs`.
fn compute_transitive_closure(
    pairs: &[[usize; 2]],
    manifest_count: usize,
) -> Result<Vec<u32>, &'static str> {
    check_invariant("edges are sorted", pairs.is_sorted_by(|a, b| a < b))?;
    let mut successors = vec![0; manifest_count];
    for &[first, second] in pairs.iter().rev() {
        check_invariant("every edge leads to a higher index", first < second)?;
        successors[first] |= 1 << second | successors[second];
    }
    for outgoing in pairs.chunk_by(|a, b| a[0] == b[0]) {
        let implied = outgoing
            .iter()
            .fold(0, |bitset, pair| bitset | successors[pair[1]]);
        let is_redundant = outgoing.iter().any(|pair| implied >> pair[1] & 1 == 1);
        check_invariant("no edge is transitively implied", !is_redundant)?;
    }
    Ok(successors)
}

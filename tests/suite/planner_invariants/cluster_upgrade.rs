//! Invariants of the topology planner, which selects the workers to upgrade.

use arbitrary::{Result, Unstructured};
use rollcheck::planner::ReplicaCount;
use rollcheck::systems::cluster_upgrade::planner::{
    ControlPlanePhase, MAX_ENTRIES, Plan, TopologyPlanner, View, WorkerView,
};

use super::{InvariantResult, PlannerInvariants, check_invariant, generators};

impl PlannerInvariants for TopologyPlanner {
    fn generate_view((): (), bytes: &mut Unstructured) -> Result<View> {
        use ControlPlanePhase::{Pending, Provisioning, Stable, Starting, Upgrading};
        let concurrency = generators::generate_count(bytes)?.max(1);
        let control_plane = match generators::generate_rare_flag(bytes)? {
            true => *bytes.choose(&[Provisioning, Pending, Starting, Upgrading])?,
            false => Stable,
        };
        let max_entries = if generators::generate_rare_flag(bytes)? {
            MAX_ENTRIES
        } else {
            6
        };
        let entries = (0..bytes.int_in_range(0..=max_entries)?).map(|_| {
            Ok(WorkerView {
                at_new_version: generators::generate_rare_flag(bytes)?,
                upgrading: generators::generate_rare_flag(bytes)?,
                defer: generators::generate_rare_flag(bytes)?,
                hold_sequence: generators::generate_rare_flag(bytes)?,
            })
        });
        Ok(View {
            concurrency,
            control_plane,
            deployments: entries.collect::<Result<_>>()?,
        })
    }

    fn check_bounds((): (), view: &View, plan: &Plan) -> InvariantResult {
        let entries = || (0..=u8::MAX).zip(&view.deployments);
        let outdated = || entries().filter(|(_, entry)| !entry.at_new_version);
        let mut planned = [&plan.pick_up[..], &plan.pending].concat();
        planned.sort_unstable();
        check_invariant(
            "each outdated entry is in pickUp or pending",
            planned.into_iter().eq(outdated().map(|(index, _)| index)),
        )?;

        let hold = entries().find_map(|(index, entry)| entry.hold_sequence.then_some(index));
        let deferred = outdated()
            .filter(|&(index, entry)| entry.defer || hold.is_some_and(|first| first <= index));
        check_invariant(
            "deferred and held entries are pending",
            plan.deferred
                .iter()
                .copied()
                .eq(deferred.map(|(index, _)| index))
                && plan
                    .deferred
                    .iter()
                    .all(|index| plan.pending.contains(index)),
        )?;
        if view.control_plane != ControlPlanePhase::Stable {
            return check_invariant(
                "pickUp is empty until the control plane is stable",
                plan.pick_up.is_empty(),
            );
        }

        let upgrading =
            entries().filter(|(index, entry)| entry.upgrading || plan.pick_up.contains(index));
        let used_slots = upgrading.count() as ReplicaCount;
        check_invariant(
            "pickUp does not exceed concurrency",
            plan.pick_up.is_empty() || used_slots <= view.concurrency,
        )?;
        check_invariant(
            "no eligible entry is pending while a slot is free",
            plan.pending == plan.deferred || used_slots >= view.concurrency,
        )
    }

    fn build_converged_case(mut view: View) -> (View, Plan) {
        for entry in &mut view.deployments {
            entry.at_new_version = true;
        }
        (view, Plan::default())
    }
}

//! Compares the partial-order reduction of `run-levels` with the full search.

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use rollcheck::checker::SearchOptions;
use rollcheck::planner::Planner;
use rollcheck::systems::run_levels::RunLevels;
use serde_json::{Value, json};

use super::properties::{build_constant_planner, parse_config};
use crate::support::{UNREDUCED, check_system, format_verdicts, list_violated_properties};
use crate::testing::create_seeded_config;

/// Generates 2 to 7 manifests of any kind with `order` and `needs` rules, and optionally an
/// arbitrary task graph.
fn generate_small_payload() -> impl Strategy<Value = (Value, Option<Vec<[usize; 2]>>)> {
    use prop::collection::vec;
    let manifests = vec((0..3usize, 0..4usize, 0..12u8), 2..8);
    let rules = || vec((0..8usize, 0..8usize, any::<bool>()), 0..3);
    let faults = (
        0..2u8,
        0..2u8,
        prop::bool::weighted(0.8),
        prop::bool::weighted(0.2),
    );
    let pairs = prop::option::weighted(0.2, vec([0..8usize, 0..8usize], 0..6));
    let parts = (
        manifests,
        rules(),
        rules(),
        0..3usize,
        2..4u8,
        faults,
        pairs,
    );
    parts.prop_map(|(manifests, order, needs, mode, workers, faults, pairs)| {
        let count = manifests.len();
        let component = |index: usize| format!("c{}", manifests[index % count].1);
        let file = |index: usize| {
            let level = ["10", "20", "20"][manifests[index % count].0];
            format!("0000_{level}_{}_{}.yaml", component(index), index % count)
        };
        let manifest = |index: usize| match (file(index), manifests[index].2) {
            (file, 0..3) => json!(file),
            (file, 3..5) => json!({"file": file, "kind": "Deployment"}),
            (file, 5..7) => json!({"file": file, "kind": "ClusterOperator"}),
            (file, 7) => json!({"file": file, "kind": "Job"}),
            (file, 8) => json!({"file": file, "kind": "Namespace", "name": "n"}),
            (file, 9) => json!({"file": file, "kind": "CustomResourceDefinition", "defines": "K"}),
            (file, 10) => json!({"file": file, "kind": "K"}),
            (file, _) => json!({"file": file, "kind": "Deployment", "namespace": "n"}),
        };
        let rules = |rules: &[(usize, usize, bool)], [left, right]: [&str; 2]| -> Vec<Value> {
            let sides = rules
                .iter()
                .map(|&(a, b, by_component)| match by_component {
                    true => (component(a), component(b)),
                    false => (file(a), file(b)),
                });
            let distinct = sides.filter(|(a, b)| a != b);
            distinct.map(|(a, b)| json!({left: a, right: b})).collect()
        };
        let (failures, deadlines, fail_unvisited, early) = faults;
        let mode = ["update", "install", "reconcile"][mode];
        let keys = json!({
            "mode": mode,
            "manifests": (0..count).map(manifest).collect::<Vec<_>>(),
            "order": rules(&order, ["first", "then"]),
            "needs": rules(&needs, ["component", "needs"]),
            "reportsEarly": Vec::from_iter(early.then(|| component(0))),
            "workers": workers,
            "failUnvisited": fail_unvisited,
            "environment": {"failures": failures, "deadlines": deadlines},
        });
        let in_range = |pair: [usize; 2]| pair.map(|index| index % count);
        (
            keys,
            pairs.map(|pairs| pairs.into_iter().map(in_range).collect()),
        )
    })
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn reduction_preserves_verdicts() {
    let verdict_counts = std::cell::RefCell::new(std::collections::BTreeMap::<String, u32>::new());
    let outcome = TestRunner::new(create_seeded_config(2_000)).run(
        &generate_small_payload(),
        |(keys, pairs)| {
            let (config, planner) = (
                parse_config(keys),
                pairs.map_or_else(Planner::default, build_constant_planner),
            );
            let [reduced, full] = [SearchOptions::default(), UNREDUCED]
                .map(|options| check_system::<RunLevels>(&config, planner.clone(), options));
            if reduced.reduced && full.is_exhaustive() {
                prop_assert_eq!(format_verdicts(&reduced), format_verdicts(&full));
                for verdict in format_verdicts(&full) {
                    *verdict_counts.borrow_mut().entry(verdict).or_default() += 1;
                }
            }
            Ok(())
        },
    );
    outcome.unwrap();
    let seen = verdict_counts.into_inner();
    for property in ["order-kept", "complete-means-applied", "converges"] {
        for verdict in ["holds", "violated"] {
            assert!(seen[&format!("{property} {verdict}")] > 50, "{seen:?}");
        }
    }
}

/// `last` can start before `other` only if three task nodes run concurrently, or in a second sync.
#[test]
fn full_search_is_used_when_workers_are_too_few_to_violate_order() {
    let file = |component: &str, index: u8| format!("0000_50_{component}_{index}.yaml");
    let mut manifests = vec![file("last", 0), file("other", 0)];
    let mut needs = Vec::new();
    for component in ["a", "b", "c"] {
        manifests.extend([file(component, 0), file(component, 1)]);
        needs.push(json!({"component": "last", "needs": component}));
        for peer in ["a", "b", "c"]
            .into_iter()
            .filter(|&peer| peer != component)
        {
            needs.push(json!({"component": file(component, 1), "needs": file(peer, 0)}));
        }
    }
    let mut config = parse_config(json!({
        "manifests": manifests,
        "needs": needs,
        "order": [{"first": "other", "then": "last"}],
    }));
    for (workers, reduced, expected) in [(2, false, &[][..]), (3, true, &["order-kept"])] {
        config.workers = Some(workers);
        let findings = check_system::<RunLevels>(
            &config,
            rollcheck::PlannerSet::default(),
            SearchOptions::default(),
        );
        assert!(findings.is_exhaustive());
        assert_eq!(findings.reduced, reduced);
        assert_eq!(list_violated_properties(&findings), expected);
    }
}

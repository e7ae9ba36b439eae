//! Compares the reduced and full `deployment` state graphs under faulty planners.

use std::sync::Arc;

use proptest::test_runner::{RngAlgorithm, TestRng};
use rollcheck::model::System;
use rollcheck::planner::{Planner, PlannerError, PlannerKind, PlannerSet};
use rollcheck::systems::deployment::planner::{
    DeploymentPlanner, Plan, View, satisfies_invariants,
};
use rollcheck::systems::deployment::{Config, Deployment};
use serde_json::{Value, json};

use crate::checker::graph_comparison::{
    ComparisonCoverage, InputHasher, choose_value, list_size_cases,
};

/// Injects a fault for one input in `fault_period`. A `trusted` planner reads only the fields that
/// the built-in planner reads.
fn build_faulty_planner(
    hasher: Arc<InputHasher>,
    fault_period: u64,
    trusted: bool,
    max_replicas: i64,
) -> Planner<DeploymentPlanner> {
    let compute_plan = move |view: &View| -> Result<Plan, PlannerError> {
        let mut plan = DeploymentPlanner::compute_plan((), view, &mut ())?;
        let input = if trusted {
            view.to_normalized()
        } else {
            view.clone()
        };
        let hash = hasher.hash_input(input);
        if !hash.is_multiple_of(fault_period) || trusted && view.is_scaling_only() {
            return Ok(plan);
        }
        (plan.writes, plan.annotations) = (None, None);
        let (fault, size) = (hash / fault_period % 7, 1 + (hash >> 40) as i64 % 2);
        let old = (hash >> 50) as usize % plan.old.len().max(1);
        match (fault, &mut plan.new, plan.old.get_mut(old)) {
            (0, Some(new), _) => *new = (*new + size).min(view.replicas),
            (1 | 2, _, Some(old)) => *old = (*old - size).max(0),
            (3, ..) => plan = Plan::new_unchanged(view),
            (4, _, Some(old)) if !trusted => *old = (*old + 1).min(max_replicas),
            (5, Some(new), _) if !trusted => *new = (*new - 1).max(0),
            (6, ..) if hash >> 60 == 0 => return Err(PlannerError),
            _ => {}
        }
        Ok(plan)
    };
    Planner::default().with_external(Arc::new(compute_plan))
}

fn generate_config(rng: &mut TestRng) -> Value {
    let mut pick = |values| choose_value(rng, values);
    let all_revisions = json!(["same-revision", "other-revisions"]);
    let spread = |topology, counted: &Value, min_domains| json!([{"topology": topology, "selects": counted, "maxSkew": 1, "minDomains": min_domains}]);
    let allocatable = json!({"cpu": pick(json!([1000, 2000, 2500]))});
    let requests = json!({"cpu": 1000});
    let scheduling = pick(json!([
        {}, {}, {}, {}, {}, {},
        {"room": allocatable, "pod": {"requests": requests}},
        {"room": allocatable, "pod": {"requests": requests}, "neighbours": [{"pod": {"name": "db", "requests": requests}, "count": 1}]},
        {"quotas": [{"name": "pods", "resource": "pods", "hard": 4}]},
        {"zones": 3, "pod": {"antiAffinity": [{"topology": "zone", "selects": all_revisions}]}},
        {"zones": 3, "pod": {"antiAffinity": [{"topology": "zone", "selects": ["same-revision"]}]}},
        {"zones": 2, "pod": {"spread": spread("zone", &all_revisions, 3)}},
        {"zones": 2, "room": allocatable, "pod": {"requests": requests, "spread": spread("zone", &all_revisions, 0)}},
        {"zones": 2, "pod": {"affinity": [{"topology": "zone", "selects": all_revisions}]}},
        {"pod": {"volumes": [{"name": "data", "access": "ReadWriteOnce"}]}},
    ]));
    let rule = pick(json!([
        "none",
        "none",
        "none",
        "none",
        "anti-affinity-all",
        "anti-affinity-same-revision",
        "anti-affinity-other-revisions"
    ]));
    let limits = pick(json!([
        [1, 0],
        [0, 1],
        [1, 1],
        [2, 0],
        [0, 2],
        [2, 1],
        [1, 3],
        [3, 2]
    ]));
    let mut environment = pick(json!([
        {}, {"failures": 1}, {"failures": 1}, {"failures": 2}, {"evictions": 1}, {"failures": 1, "evictions": 1},
        {"edits": 1, "editKinds": "template"}, {"edits": 1, "editKinds": "rollback"}, {"edits": 1, "editKinds": "scale"},
        {"edits": 1, "editKinds": "pause"}, {"edits": 1, "editKinds": "scale", "failures": 1}, {"staleCache": true},
    ]));
    environment["brokenTemplate"] = pick(json!([false, false, false, true]));
    json!({
        "replicas": pick(json!([2, 3, 4, 4, 5, 6])),
        "nodes": pick(json!([3, 4, 5, 6])),
        "from": {"placement": pick(json!([rule, rule, rule, "anti-affinity-all"])), "maxSurge": 0, "maxUnavailable": 1},
        "to": {
            "placement": rule,
            "maxSurge": limits[0],
            "maxUnavailable": limits[1],
            "strategy": pick(json!(["rolling-update", "rolling-update", "rolling-update", "rolling-update", "recreate"])),
        },
        "migration": pick(json!(["one-step", "one-step", "one-step", "two-step-observed"])),
        "scheduling": scheduling,
        "environment": environment,
    })
}

fn compare_random_cases(case_count: u64, max_states: usize) -> ComparisonCoverage {
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut coverage = ComparisonCoverage::default();
    for seed in 0..case_count {
        let keys = generate_config(&mut rng);
        let config: Config = serde_json::from_value(keys.clone()).unwrap();
        let (trusted, fault_period) = (seed % 2 == 0, [u64::MAX, 3, 6, 15, 50][seed as usize % 5]);
        let hasher = InputHasher::new(seed);
        let planner = build_faulty_planner(
            hasher.clone(),
            fault_period,
            trusted,
            config.replicas.into(),
        );
        let build = || {
            let planners = &mut PlannerSet::from(planner.clone());
            let mut system = Deployment::new(&config, planners).unwrap();
            trusted.then(|| system.trust_planner());
            system
        };
        coverage.compare_graphs(
            build,
            &hasher,
            !trusted,
            config.replicas,
            max_states,
            &format!("{seed}: {keys}"),
        );
    }
    coverage
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn reduction_preserves_verdicts_and_max_excess_under_faulty_planners() {
    let ComparisonCoverage {
        case_count,
        large_count,
        violation_count,
        ..
    } = compare_random_cases(260, 4_000);
    assert!(
        case_count >= 40 && large_count >= 15 && violation_count >= 10,
        "{case_count} {large_count} {violation_count}"
    );
}

#[test]
#[ignore = "takes minutes"]
fn reduction_preserves_verdicts_on_many_cases() {
    let ComparisonCoverage {
        case_count,
        large_count,
        violation_count,
        ..
    } = compare_random_cases(2_000, 30_000);
    println!(
        "{case_count} compared, {large_count} of over 3 replicas, {violation_count} with a bound violation"
    );
    assert!(large_count >= 500 && violation_count >= 200);
}

#[test]
fn rolling_planner_satisfies_reduction_invariants() {
    let reads_replicas = Planner::default().with_external(Arc::new(|view: &View| {
        let mut view = view.clone();
        (view.old.iter_mut()).for_each(|set| set.available = set.replicas);
        DeploymentPlanner::compute_plan((), &view, &mut ())
    }));
    for (replicas, limits) in list_size_cases() {
        assert!(satisfies_invariants(&Planner::default(), replicas, limits));
        assert!(replicas == 0 || !satisfies_invariants(&reads_replicas, replicas, limits));
    }
}

//! The eager-action reduction of `machine-deployment`, and the planner invariants that it requires.

use std::sync::Arc;

use proptest::test_runner::{RngAlgorithm, TestRng};
use rollcheck::model::System;
use rollcheck::planner::{Planner, PlannerError, PlannerSet};
use rollcheck::systems::machine_deployment::planner::{
    MachineDeploymentPlanner, Plan, View, verify_invariants,
};
use rollcheck::systems::machine_deployment::{Config, MachineDeployment};
use serde_json::{Value, json};

use crate::checker::graph_comparison::{
    ComparisonCoverage, InputHasher, choose_value, list_size_cases,
};
use crate::systems::machine_deployment::properties::build_faulty_planner;

/// Injects a fault for one input in `fault_period`, without violating the invariants of the planner
/// `name`.
fn build_random_fault_planner(
    name: &str,
    hasher: Arc<InputHasher>,
    fault_period: u64,
) -> Planner<MachineDeploymentPlanner> {
    let built_in = Planner::<MachineDeploymentPlanner>::from_name(name).unwrap();
    built_in.clone().with_external(Arc::new(move |view: &View| {
        let mut plan = built_in.compute_plan(view)?;
        let hash = hasher.hash_input(view.to_normalized());
        if !hash.is_multiple_of(fault_period) || view.paused || view.new.spec > view.replicas {
            return Ok(plan);
        }
        let (size, old) = (
            1 + (hash >> 40) as i64 % 2,
            (hash >> 50) as usize % view.old.len().max(1),
        );
        let is_rolling = view.max_surge.is_some();
        let max_new_replicas = match is_rolling {
            true => view.replicas,
            false => view.replicas - view.old.iter().map(|set| set.spec).sum::<i64>(),
        };
        match (hash / fault_period % 6, plan.old.get_mut(old)) {
            (0 | 1, _) => plan.new = (plan.new + size).min(max_new_replicas).max(plan.new),
            (2 | 3, Some(old)) if is_rolling => *old = (*old - size).max(0),
            (4, _) => plan = Plan::from_current_specs(view),
            (5, _) if hash >> 60 == 0 => return Err(PlannerError),
            _ => {}
        }
        Ok(plan)
    }))
}

fn generate_config(rng: &mut TestRng) -> Value {
    let mut choose = |values| choose_value(rng, values);
    let limits = choose(json!([
        [1, 0],
        [0, 1],
        [1, 1],
        [2, 0],
        [0, 2],
        [2, 1],
        [1, 3],
        [2, 2]
    ]));
    let edits = choose(json!([0, 0, 0, 1, 1, 2]));
    let replicas = choose(match edits.as_u64() {
        Some(0) => json!([2, 3, 4, 4, 5, 6]),
        Some(1) => json!([1, 2, 2, 3, 3, 4]),
        _ => json!([1, 1, 2]),
    });
    json!({
        "replicas": replicas,
        "maxSurge": limits[0],
        "maxUnavailable": limits[1],
        "startUnavailable": choose(json!([0, 0, 0, 1])),
        "environment": {
            "failures": choose(json!([0, 1, 1, 2])),
            "edits": edits,
            "editKinds": choose(json!(["template", "template", "rollback", "scale", "pause", "all"])),
            "brokenTemplate": choose(json!([false, false, false, true])),
            "deletionOrder": choose(json!(["any", "unhealthy-first"])),
            "revisionLag": choose(json!([false, true])),
            "availabilityLag": choose(json!([false, true])),
            "earlyDeletes": choose(json!([false, true])),
            "readyBeforeAvailable": choose(json!([false, false, true])),
            "staleCache": false,
        },
    })
}

fn compare_random_cases(case_count: u64, max_states: usize) -> ComparisonCoverage {
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut coverage = ComparisonCoverage::default();
    for seed in 0..case_count {
        let keys = generate_config(&mut rng);
        let config: Config = serde_json::from_value(keys.clone()).unwrap();
        let name = ["capi-rolling", "capi-rolling", "capi-ondelete"][seed as usize % 3];
        let hasher = InputHasher::new(seed);
        let planner = build_random_fault_planner(
            name,
            hasher.clone(),
            [u64::MAX, 3, 6, 15, 50][seed as usize % 5],
        );
        let build = || {
            let planners = &mut PlannerSet::from(planner.clone());
            let mut system = MachineDeployment::new(&config, planners).unwrap();
            system.assume_planner_invariants();
            system
        };
        let case = format!("{seed}, {name}: {keys}");
        coverage.compare_graphs(
            build,
            &hasher,
            seed % 7 == 0,
            config.replicas,
            max_states,
            &case,
        );
    }
    coverage
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn eager_actions_preserve_verdicts_and_max_excess_under_faulty_planners() {
    let coverage = compare_random_cases(300, 8_000);
    assert!(
        coverage.case_count >= 100
            && coverage.large_count >= 30
            && coverage.violation_count >= 50
            && coverage.deadlock_count >= 5,
        "{coverage:?}"
    );
}

#[test]
#[ignore = "takes minutes"]
fn eager_actions_preserve_verdicts_on_many_cases() {
    let coverage = compare_random_cases(1_500, 60_000);
    println!("{coverage:?}");
    assert!(coverage.large_count >= 300 && coverage.violation_count >= 300);
}

#[test]
fn built_in_planners_satisfy_eager_action_invariants() {
    let get_planner = |name| Planner::from_name(name).unwrap();
    let counts_only_statuses = build_faulty_planner("capi-rolling", |view, plan| {
        let remaining_surge = view.resolve_limits().max_total - view.sum_by(|set| set.replicas);
        plan.new = (view.new.spec + remaining_surge.max(0)).min(view.replicas);
    });
    let scales_down_early = build_faulty_planner("capi-ondelete", |_, plan| plan.old.fill(0));
    let before = get_planner("capi-rolling@before-12812");
    for (replicas, limits) in list_size_cases() {
        let satisfies_all = |planner: &_| verify_invariants(planner, replicas, limits);
        assert!(
            satisfies_all(&get_planner("capi-rolling"))
                && satisfies_all(&get_planner("capi-ondelete"))
        );
        let changed = [&counts_only_statuses, &scales_down_early, &before];
        assert!(
            replicas < 2 || !changed.into_iter().any(satisfies_all),
            "{replicas} {limits:?}"
        );
    }
}

//! Verdicts, diagnoses and traces. The bundled models cover the known upstream bugs.

use proptest::prelude::*;
use proptest::sample::select;
use rollcheck::kubernetes::rollout::IntOrPercent;
use rollcheck::systems::stateful_set::StatefulSet;
use rollcheck::systems::stateful_set::planner::{StatefulSetPlanner, View};
use serde_json::json;

use crate::systems::in_place_support::properties::{
    INCREASED_REQUESTS, POD_QUOTA, assert_deadlocks, assert_external_planner_finds_violation,
    assert_reduction_preserves_verdicts, assert_rejected, format_trace_writes, list_violations,
};

#[test]
fn each_property_detects_faulty_planner() {
    let check_mutant = list_violations::<StatefulSet, StatefulSetPlanner>;
    let raise_limit = |view: &mut View| view.max_unavailable = Some(IntOrPercent::Count(3));
    let violations = check_mutant(json!({"replicas": 4, "maxUnavailable": 2}), raise_limit);
    assert_eq!(violations, ["availability-floor"]);

    let ignore_partition = |view: &mut View| view.partition = Some(0);
    let violations = check_mutant(json!({"replicas": 3, "partition": 1}), ignore_partition);
    assert_eq!(violations, ["keeps-partition"]);

    let skip_updates = |view: &mut View| view.partition = Some(1);
    assert_eq!(
        check_mutant(json!({"replicas": 3}), skip_updates),
        ["converges"]
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn reduction_preserves_verdicts() {
    let policy = select(vec!["OrderedReady", "Parallel"]);
    let limits = select(vec![
        json!({}),
        json!({"partition": 1}),
        json!({"rollingUpdateBlock": false}),
        json!({"strategy": "OnDelete"}),
        json!({"maxUnavailable": 1}),
        json!({"maxUnavailable": 2}),
        json!({"maxUnavailable": 2, "partition": 1}),
        json!({"maxUnavailable": 5}),
    ]);
    let keys = (0..=4, policy, limits).prop_map(|(replicas, policy, mut keys)| {
        (keys["replicas"], keys["policy"]) = (json!(replicas), json!(policy));
        keys
    });
    assert_reduction_preserves_verdicts::<StatefulSet, StatefulSetPlanner>(
        "k8s-stateful-set",
        keys,
    );
}

#[test]
fn deadlock_reports_cause_and_suggested_fix() {
    for (keys, cause, fix) in [
        (
            "replicas: 3\nnodes: 2\nplacement: anti-affinity-all",
            "pod-2 of v2 is unschedulable",
            Some("3 nodes"),
        ),
        (
            &format!("replicas: 4\n{POD_QUOTA}"),
            "exceeded quota few, limited to 3 pods",
            Some("a quota of 4 pods"),
        ),
        (
            &format!("replicas: 2\n{INCREASED_REQUESTS}"),
            "insufficient cpu (requested 1500m",
            None,
        ),
    ] {
        assert_deadlocks(&format!("system: stateful-set\n{keys}"), cause, fix);
    }
}

#[test]
fn configs_invalid_for_api_server_are_rejected() {
    for (keys, expected) in [
        ("maxUnavailable: 0", "rejects 0"),
        ("maxUnavailable: 101%", "above 100%"),
        (
            "strategy: OnDelete\npartition: 1",
            "requires strategy RollingUpdate",
        ),
    ] {
        assert_rejected(&format!("system: stateful-set\n{keys}"), expected);
    }
}

#[test]
fn external_planner_gives_same_verdicts() {
    assert_external_planner_finds_violation("k8s-stateful-set", "stateful-set/rollback-67250");
}

#[test]
fn trace_steps_carry_api_writes() {
    let model = "system: stateful-set\nreplicas: 2\nplacement: anti-affinity-all\n\
                 environment: {brokenTemplate: true, edits: 1, editKinds: rollback}";
    let expected = [
        "StatefulSet: Delete Pod pod-1",
        "StatefulSet: Create Pod pod-1",
        "scheduler: Update Pod pod-1, spec.nodeName null -> node-1",
        "user: Update StatefulSet StatefulSet, spec.template v2 -> v1",
    ];
    assert_eq!(format_trace_writes(model, "converges"), expected);
}

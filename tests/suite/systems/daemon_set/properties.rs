//! Verdicts, diagnoses and traces. The bundled models cover the known upstream bugs.

use proptest::prelude::*;
use proptest::sample::select;
use rollcheck::kubernetes::rollout::IntOrPercent;
use rollcheck::kubernetes::rollout::pods::Phase;
use rollcheck::kubernetes::rollout::strategy::StrategyType;
use rollcheck::systems::daemon_set::DaemonSet;
use rollcheck::systems::daemon_set::planner::{DaemonSetPlanner, PodRevision, View};
use serde_json::json;

use crate::systems::in_place_support::properties::{
    INCREASED_REQUESTS, POD_QUOTA, assert_deadlocks, assert_external_planner_finds_violation,
    assert_reduction_preserves_verdicts, assert_rejected, format_trace_writes, list_violations,
};

#[test]
fn each_property_detects_faulty_planner() {
    let check_mutant = list_violations::<DaemonSet, DaemonSetPlanner>;
    let raise_limit = |view: &mut View| view.max_surge = Some(IntOrPercent::Count(2));
    assert_eq!(
        check_mutant(json!({"maxSurge": 1}), raise_limit),
        ["surge-bound"]
    );

    let assume_new_pods_ready = |view: &mut View| {
        let pods = view.nodes.iter_mut().flat_map(|group| &mut group.pods);
        let new =
            pods.filter(|pod| pod.revision == PodRevision::New && pod.phase == Phase::Starting);
        new.for_each(|pod| pod.phase = Phase::Ready);
    };
    assert_eq!(
        check_mutant(json!({}), assume_new_pods_ready),
        ["availability-floor"]
    );
    let violations = check_mutant(json!({"maxSurge": 1}), assume_new_pods_ready);
    assert_eq!(violations, ["surge-bound", "availability-floor"]);

    let skip_updates = |view: &mut View| view.strategy = StrategyType::OnDelete;
    assert_eq!(check_mutant(json!({}), skip_updates), ["converges"]);
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn reduction_preserves_verdicts() {
    for planner in ["k8s-daemon-set", "k8s-daemon-set@before-123232"] {
        let (limit, placement) = (
            select(vec!["maxSurge", "maxUnavailable"]),
            select(vec!["none", "host-port"]),
        );
        let keys = (1..=3, limit, 1..=3, placement).prop_map(|(nodes, limit, value, placement)| {
            json!({"nodes": nodes, limit: value, "placement": placement})
        });
        assert_reduction_preserves_verdicts::<DaemonSet, DaemonSetPlanner>(planner, keys);
    }
}

#[test]
fn deadlock_reports_cause_and_suggested_fix() {
    for (keys, cause, fix) in [
        (
            "maxSurge: 1\nplacement: host-port",
            "the same host port",
            Some("maxSurge 0"),
        ),
        (
            &format!("maxSurge: 1\n{POD_QUOTA}"),
            "exceeded quota few, limited to 3 pods",
            Some("a quota of 4 pods"),
        ),
        (
            INCREASED_REQUESTS,
            "insufficient cpu (requested 1500m",
            None,
        ),
    ] {
        assert_deadlocks(&format!("system: daemon-set\n{keys}"), cause, fix);
    }
}

#[test]
fn configs_invalid_for_api_server_are_rejected() {
    for (keys, expected) in [
        ("maxSurge: 1\nmaxUnavailable: 1", "exactly one"),
        ("maxUnavailable: 0%", "exactly one"),
        ("maxSurge: 200%", "above 100%"),
        (
            "environment: {edits: 1, editKinds: scale}",
            "edit is not supported",
        ),
    ] {
        assert_rejected(&format!("system: daemon-set\n{keys}"), expected);
    }
}

#[test]
fn external_planner_gives_same_verdicts() {
    assert_external_planner_finds_violation(
        "k8s-daemon-set@before-123232",
        "daemon-set/bad-updates-123232",
    );
}

#[test]
fn trace_steps_carry_api_writes() {
    let model = "system: daemon-set\nnodes: 1\nmaxSurge: 1\nenvironment: {failures: 1, edits: 1}";
    let expected = [
        "DaemonSet: Create Pod v2 on node-1",
        "scheduler: Update Pod v2 on node-1, spec.nodeName null -> node-1",
        "user: Update DaemonSet DaemonSet, spec.template v2 -> v3",
        "DaemonSet: Delete Pod v2 on node-1",
        "DaemonSet: Create Pod v3 on node-1",
    ];
    assert_eq!(format_trace_writes(model, "availability-floor"), expected);
}

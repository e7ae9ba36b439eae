//! StatefulSet manifests.

use serde_json::{Value, json};

use crate::support::load_inputs;
use crate::systems::in_place_support::manifest::{
    assert_check_passes, assert_check_prints, assert_error_includes_line,
    assert_rollout_in_progress_blocks_pass, build_manifest, build_node,
};

/// Returns the value of `key` in each combination of the first sweep, which injects a failure.
fn load_config_values(text: &str, key: &str) -> Value {
    let inputs = load_inputs(text).unwrap_or_else(|error| panic!("{error}"));
    let configs = inputs.sweeps[0]
        .combinations
        .iter()
        .map(|combination| combination.configured.serialize_config());
    configs.map(|config| config.get(key).cloned()).collect()
}

#[test]
fn strategy_follows_api_server_defaulting() {
    for (spec, name, values) in [
        ("replicas: 3", "rollingUpdateBlock", json!([true])),
        (
            "updateStrategy: {type: RollingUpdate}",
            "rollingUpdateBlock",
            json!([false]),
        ),
        (
            "updateStrategy: {type: RollingUpdate, rollingUpdate: {}}",
            "rollingUpdateBlock",
            json!([true]),
        ),
        (
            "updateStrategy: {rollingUpdate: {partition: 2}}",
            "partition",
            json!([2]),
        ),
        (
            "updateStrategy: {rollingUpdate: {maxUnavailable: 50%}}",
            "maxUnavailableGate",
            json!([true, false]),
        ),
        (
            "updateStrategy: {type: OnDelete}",
            "strategy",
            json!(["OnDelete"]),
        ),
        (
            "podManagementPolicy: Parallel",
            "policy",
            json!(["Parallel"]),
        ),
    ] {
        assert_eq!(
            load_config_values(&build_manifest("StatefulSet", spec, ""), name),
            values,
            "{spec}"
        );
    }
}

#[test]
fn pods_must_fit_given_nodes() {
    let cpu = "resources: {requests: {cpu: 600m}}";
    let manifest = build_manifest("StatefulSet", "replicas: 2", cpu) + &build_node("a", "1");
    assert_check_prints(&manifest, 1, "pod-1 of v2 is unschedulable");
    assert_check_passes(&(manifest + &build_node("b", "1")));
}

#[test]
fn rollout_in_progress_blocks_pass() {
    let status = "readyReplicas: 1, updatedReplicas: UPDATED";
    assert_rollout_in_progress_blocks_pass("StatefulSet", status);
}

#[test]
fn invalid_field_error_includes_line() {
    for (spec, message) in [
        ("strategy: {type: Recreate}", "uses spec.updateStrategy"),
        ("updateStrategy: {type: Recreate}", "unknown strategy"),
        ("podManagementPolicy: Paralel", "podManagementPolicy"),
        (
            "updateStrategy: {type: OnDelete, rollingUpdate: {}}",
            "rejects rollingUpdate with strategy OnDelete",
        ),
        ("updateStrategy: {rollingUpdate: {maxSurge: 1}}", "maxSurge"),
    ] {
        assert_error_includes_line("StatefulSet", spec, message);
    }
}

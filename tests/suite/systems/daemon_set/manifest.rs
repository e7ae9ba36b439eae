//! DaemonSet manifests.

use crate::systems::in_place_support::manifest::{
    assert_check_passes, assert_check_prints, assert_error_includes_line,
    assert_rollout_in_progress_blocks_pass, build_manifest, build_node,
};

const SURGE_STRATEGY: &str = "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}";

#[test]
fn surge_conflicts_on_host_port() {
    let port = "ports: [{containerPort: 80, hostPort: 80}]";
    assert_check_passes(&build_manifest("DaemonSet", "", port));
    let manifest = build_manifest("DaemonSet", SURGE_STRATEGY, port);
    assert_check_prints(&manifest, 1, "same host port");
}

#[test]
fn undeclared_host_ports_block_pass_only_with_surge() {
    let with_host_network =
        |spec| build_manifest("DaemonSet", spec, "") + "      hostNetwork: true\n";
    assert_check_passes(&with_host_network(""));
    assert_check_prints(&with_host_network(SURGE_STRATEGY), 2, "hostNetwork");
}

#[test]
fn surge_needs_resources_for_two_pods() {
    let cpu = "resources: {requests: {cpu: 600m}}";
    let manifest = build_manifest("DaemonSet", SURGE_STRATEGY, cpu) + &build_node("a", "2");
    assert_check_passes(&manifest);
    assert_check_prints(
        &(manifest + &build_node("b", "1")),
        1,
        "b has insufficient cpu (requested 600m",
    );
}

#[test]
fn rollout_in_progress_blocks_pass() {
    let status = "desiredNumberScheduled: 1, numberReady: 1, updatedNumberScheduled: UPDATED";
    assert_rollout_in_progress_blocks_pass("DaemonSet", status);
}

#[test]
fn invalid_field_error_includes_line() {
    for (spec, message) in [
        (
            "updateStrategy: {rollingUpdate: {maxSurge: 1}}",
            "exactly one",
        ),
        ("updateStratgy: {}", "did you mean `updateStrategy`"),
    ] {
        assert_error_includes_line("DaemonSet", spec, message);
    }
}

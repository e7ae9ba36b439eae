//! Nodes, scheduling constraints and other workloads that affect a Deployment's rollout.

use super::builders::{
    HOST_PORT, HOSTNAME_LABEL, WEB_SELECTOR, ZONE_LABEL, assert_output_contains, build_affinity,
    build_anti_affinity, build_deployment, build_nodes, build_object,
};

#[test]
fn zone_anti_affinity_needs_spare_zone() {
    let web = build_deployment("web", "replicas: 2", &build_anti_affinity(ZONE_LABEL), "");
    assert_output_contains(
        &[&web, &build_nodes("a b a b", "")],
        1,
        "1 more zone (3 zones in total)",
    );
    assert_output_contains(&[&web, &build_nodes("a b c", "")], 0, "3 nodes");
    assert_output_contains(&[&web], 1, "the rollout requires 3 zones");
}

#[test]
fn single_replica_passes_with_capacity_note() {
    assert_output_contains(
        &[&build_deployment(
            "web",
            "",
            &build_anti_affinity(HOSTNAME_LABEL),
            "",
        )],
        0,
        "the rollout requires 2 nodes",
    );
    let gpu = build_deployment("web", "", "", "resources: {limits: {nvidia.com/gpu: 2}}");
    assert_output_contains(
        &[&gpu],
        0,
        "capacity for 2 pods at once, each with 2 of nvidia.com/gpu",
    );
    assert_output_contains(
        &[&gpu, &build_nodes("a", "nvidia.com/gpu: 3")],
        1,
        "has insufficient nvidia.com/gpu (requested 2 of nvidia.com/gpu)",
    );
    assert_output_contains(
        &[&gpu, &build_nodes("a b", "cpu: 8")],
        1,
        "each of n0 and n1 has insufficient nvidia.com/gpu",
    );
}

#[test]
fn topology_spread_counts_unschedulable_domains() {
    let spread = |extra_keys: &str| {
        let constraint = format!(
            "topologySpreadConstraints: [{{maxSkew: 1, topologyKey: {ZONE_LABEL}, {WEB_SELECTOR}{extra_keys}}}]"
        );
        build_deployment("web", "replicas: 2", &constraint, "")
    };
    let tainted = build_nodes("a b c", "").replacen(
        "status:",
        "spec: {taints: [{key: x, effect: NoSchedule}]}, status:",
        1,
    );
    assert_output_contains(&[&spread(""), &build_nodes("a b", "")], 0, "");
    assert_output_contains(
        &[&spread(", minDomains: 3"), &build_nodes("a b", "")],
        1,
        "minDomains 3",
    );
    assert_output_contains(
        &[&spread(""), &tainted],
        1,
        "would raise the topology spread skew",
    );
    assert_output_contains(&[&spread(", nodeTaintsPolicy: Honor"), &tainted], 0, "");
    assert_output_contains(&[&spread(", whenUnsatisfiable: Never")], 2, "DoNotSchedule");
}

#[test]
fn pod_requests_include_sidecars_and_largest_init_container() {
    let init = |policy| {
        format!(
            "initContainers: [{{name: init, restartPolicy: {policy}, resources: {{requests: {{cpu: 1}}}}}}]"
        )
    };
    let web =
        |policy| build_deployment("web", "", &init(policy), "resources: {limits: {cpu: 500m}}");
    assert_output_contains(&[&web("null"), &build_nodes("a", "cpu: 2")], 0, "");
    assert_output_contains(
        &[&web("null"), &build_nodes("a", "cpu: 1999m")],
        1,
        "insufficient cpu (requested 1 of cpu)",
    );
    assert_output_contains(
        &[&web("Always"), &build_nodes("a", "cpu: 2")],
        1,
        "insufficient cpu (requested 1500m of cpu)",
    );
    let invalid_quantity = build_deployment("web", "", "", "resources: {requests: {memory: 1GB}}");
    assert_output_contains(
        &[&invalid_quantity, &build_nodes("a", "memory: 4Gi")],
        2,
        "invalid quantity `1GB`",
    );
}

#[test]
fn other_workloads_consume_ports_nodes_and_capacity() {
    let (web, port_holder) = (
        build_deployment("web", "", "", HOST_PORT),
        build_deployment("proxy", "strategy: {type: Recreate}", "", HOST_PORT),
    );
    assert_output_contains(
        &[&web, &port_holder, &build_nodes("a b", "")],
        1,
        "runs a pod of proxy, which uses the same host port",
    );
    assert_output_contains(&[&web, &port_holder, &build_nodes("a b c", "")], 0, "");
    assert_output_contains(&[&web, &port_holder], 0, "the rollout requires 3 nodes");
    let (plain, other) = (
        build_deployment("web", "", "", ""),
        build_deployment("db", "strategy: {type: Recreate}", "", ""),
    );
    assert_output_contains(
        &[&plain, &other, &build_nodes("a", "pods: 2")],
        1,
        "insufficient pods (requested 1 pod)",
    );
    let high_priority =
        build_deployment("web", "", "priorityClassName: system-cluster-critical", "");
    assert_output_contains(
        &[&high_priority, &other, &build_nodes("a", "pods: 2")],
        0,
        "preempted",
    );
}

#[test]
fn anti_affinity_of_other_workload_excludes_pod() {
    let web = build_deployment("web", "", "", "");
    let db = build_deployment("db", "", &build_anti_affinity(ZONE_LABEL), "");
    let expected = format!("whose anti-affinity excludes this pod by topology key {ZONE_LABEL}");
    assert_output_contains(&[&web, &db, &build_nodes("a b", "pods: 1")], 1, &expected);
}

#[test]
fn pre_upgrade_hook_can_block_rollout() {
    let web = build_deployment(
        "web",
        "replicas: 2, strategy: {rollingUpdate: {maxUnavailable: 1}}",
        &build_anti_affinity(HOSTNAME_LABEL),
        "",
    );
    let job = |hook: &str| {
        let job = build_object(
            "batch/v1",
            "Job",
            "prep",
            "template: {metadata: {labels: {app: web}}, spec: {containers: []}}",
        );
        job.replace(
            "shop",
            &format!("shop, annotations: {{helm.sh/hook: {hook}}}"),
        )
    };
    assert_output_contains(
        &[&web, &job("pre-upgrade"), &build_nodes("a b", "")],
        1,
        "waits for hook Job prep",
    );
    assert_output_contains(
        &[&web, &job("pre-upgrade"), &build_nodes("a b c", "")],
        0,
        "",
    );
    assert_output_contains(&[&web, &job("pre-install"), &build_nodes("a b", "")], 0, "");
}

#[test]
fn pod_affinity_requires_selected_pods_in_input() {
    let web = build_deployment(
        "web",
        "",
        &build_affinity(
            "podAffinity",
            &format!("topologyKey: {HOSTNAME_LABEL}, labelSelector: {{matchLabels: {{app: db}}}}"),
        ),
        HOST_PORT,
    );
    let db = build_deployment("db", "", "", "");
    assert_output_contains(
        &[&web, &db, &build_nodes("a b", "")],
        1,
        "that matches the required pod affinity",
    );
    assert_output_contains(
        &[&web, &build_nodes("a b", "")],
        2,
        "selects no pod in the input",
    );
}

#[test]
fn unknown_namespace_is_assumed_to_match() {
    let web = |scope: &str| {
        build_deployment(
            "web",
            "replicas: 2",
            &build_affinity(
                "podAntiAffinity",
                &format!("topologyKey: {HOSTNAME_LABEL}, {WEB_SELECTOR}, {scope}"),
            ),
            "",
        )
    };
    let (named, selected) = (
        web("namespaces: [prod]"),
        web("namespaceSelector: {matchLabels: {team: b}}"),
    );
    let namespace = |team: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: shop, labels: {{team: {team}}}}}}}\n"
        )
    };
    assert_output_contains(&[&named], 0, "");
    assert_output_contains(
        &[&named.replace(", namespace: shop", "")],
        1,
        "a namespace is omitted",
    );
    assert_output_contains(&[&selected], 1, "its labels are not in the input");
    assert_output_contains(&[&selected, &namespace("a")], 0, "");
    assert_output_contains(
        &[&selected, &namespace("b")],
        1,
        "which this pod's anti-affinity excludes",
    );
}

//! Deployment manifests and cluster snapshots.

use serde_json::{Value, json};

use crate::support::{CommandOutput, resolve_shared_path, run_rollcheck};

const REQUIRED_DURING_SCHEDULING: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const HOSTNAME: &str = "kubernetes.io/hostname";

fn build_pod_template(image: &str, rules: &Value) -> Value {
    let mut spec = json!({"containers": [{"name": "web", "image": image}]});
    spec.as_object_mut()
        .unwrap()
        .extend(rules.as_object().unwrap().clone());
    json!({"metadata": {"labels": {"app": "web"}}, "spec": spec})
}

fn build_deployment(rules: &Value) -> Value {
    let spec = json!({"replicas": 2, "selector": {"matchLabels": {"app": "web"}}, "template": build_pod_template("web:2", rules)});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "default"}, "spec": spec})
}

/// Builds a required hostname anti-affinity term that selects the Deployment's pods, with
/// `overrides` merged in.
fn build_anti_affinity(overrides: Value) -> Value {
    let mut term =
        json!({"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "web"}}});
    term.as_object_mut()
        .unwrap()
        .extend(overrides.as_object().unwrap().clone());
    json!({"affinity": {"podAntiAffinity": {REQUIRED_DURING_SCHEDULING: [term]}}})
}

fn run_check(items: &[Value], flags: &[&str]) -> CommandOutput {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    let mut output = run_rollcheck(&[&["check", "-"], flags].concat(), &format!("{list:#}"));
    output.stdout = output
        .stdout
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    output
}

fn assert_output_contains(output: &CommandOutput, code: i32, expected: &str) {
    assert!(
        output.code == code
            && (output.stdout.contains(expected) || output.stderr.contains(expected)),
        "{output:?}"
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn anti_affinity_deadlocks_only_if_selector_matches_new_revision() {
    let expression = |operator, values| json!({"labelSelector": {"matchExpressions": [{"key": "app", "operator": operator, "values": values}]}});
    for (changes, code) in [
        (json!({}), 1),
        (json!({"labelSelector": {}}), 1),
        (json!({"labelSelector": null}), 0),
        (json!({"labelSelector": {"matchLabels": {"app": "db"}}}), 0),
        (expression("In", json!(["db", "web"])), 1),
        (expression("NotIn", json!(["web"])), 0),
        (expression("Exists", json!([])), 1),
        (expression("DoesNotExist", json!([])), 0),
        (json!({"matchLabelKeys": ["pod-template-hash"]}), 0),
        (json!({"mismatchLabelKeys": ["pod-template-hash"]}), 1),
        (json!({"namespaces": ["other"]}), 0),
        (json!({"namespaces": ["other"], "namespaceSelector": {}}), 1),
    ] {
        let output = run_check(
            &[build_deployment(&build_anti_affinity(changes.clone()))],
            &[],
        );
        assert_eq!(output.code, code, "{changes}: {output:?}");
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn node_count_is_inferred_unless_set() {
    let web = [build_deployment(&build_anti_affinity(json!({})))];
    assert_output_contains(
        &run_check(&web, &[]),
        1,
        "3 nodes; the node count is unknown",
    );
    assert_output_contains(&run_check(&web, &[]), 1, "--set nodes=N");
    assert_output_contains(
        &run_check(&web, &["--set", "replicas=3"]),
        1,
        "1 more node (4 nodes in total)",
    );
    assert_output_contains(
        &run_check(&web, &["--set", "to.maxUnavailable=1"]),
        0,
        "2 nodes; the node count is unknown",
    );
    let with_node_count = run_check(&web, &["--set", "nodes=3"]);
    assert!(with_node_count.code == 0 && !with_node_count.stdout.contains("node count is unknown"));
}

#[test]
fn host_port_deadlocks_rolling_update_but_not_recreate() {
    let container = |port| json!([{"name": "web", "image": "web", "ports": [port]}]);
    let plain = container(json!({"containerPort": 80}));
    assert_eq!(
        run_check(&[build_deployment(&json!({"containers": plain}))], &[]).code,
        0
    );
    let mut on_host = build_deployment(&json!({"hostNetwork": true, "containers": plain}));
    assert_output_contains(&run_check(&[on_host.clone()], &[]), 1, "the same host port");
    on_host["spec"]["strategy"] = json!({"type": "Recreate"});
    assert_eq!(run_check(&[on_host], &[]).code, 0);
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn unsupported_field_is_reported_and_blocks_pass() {
    let spread = |when| json!({"topologySpreadConstraints": [{"topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": when}]});
    for (rules, expected) in [
        (json!({"nodeName": "a"}), "pod field nodeName"),
        (json!({"gangSize": 3}), "pod field gangSize"),
        (
            json!({"volumes": [{"flexVolume": {"driver": "x"}}]}),
            "volume type flexVolume",
        ),
        (
            json!({"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}),
            "PersistentVolumeClaim data",
        ),
        (json!({"schedulerName": "gang"}), "schedulerName gang"),
        (json!({"containers": null}), "this is a patch"),
    ] {
        let output = run_check(&[build_deployment(&rules)], &[]);
        assert_output_contains(&output, 2, expected);
    }
    assert_output_contains(
        &run_check(&[build_deployment(&spread("ScheduleAnyway"))], &[]),
        0,
        "is ScheduleAnyway, so it is ignored",
    );
}

#[test]
fn invalid_deployment_fields_are_errors() {
    let misspelled = json!({"affinity": {"podAntiAfinity": {}}});
    assert_output_contains(
        &run_check(&[build_deployment(&misspelled)], &[]),
        2,
        "podAntiAffinity",
    );
    let mut mismatched = build_deployment(&json!({}));
    mismatched["spec"]["selector"]["matchLabels"]["app"] = "db".into();
    assert_output_contains(
        &run_check(&[mismatched], &[]),
        2,
        "does not match spec.template.metadata.labels",
    );
}

fn build_node(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": spec})
}

fn build_pod(name: &str, owner: &str, node: &str, status: Value) -> Value {
    let metadata = json!({"name": name, "labels": {"app": "web"}, "ownerReferences": [{"kind": "ReplicaSet", "name": owner}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": node}, "status": status})
}

fn build_ready_status() -> Value {
    json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})
}

/// Builds a snapshot with two old pods on two nodes, and one new pod on `new_pod_node` with
/// `status`.
fn build_rollout_snapshot(rules: &Value, new_pod_node: &str, status: Value) -> Vec<Value> {
    let set = |name: &str, image, pods: u32, available: u32| {
        json!({
            "apiVersion": "apps/v1",
            "kind": "ReplicaSet",
            "metadata": {"name": name, "ownerReferences": [{"kind": "Deployment", "name": "web"}]},
            "spec": {"replicas": pods, "template": build_pod_template(image, rules)},
            "status": {"replicas": pods, "availableReplicas": available},
        })
    };
    vec![
        build_deployment(rules),
        set("web-1", "web:1", 2, 2),
        set("web-2", "web:2", 1, 0),
        build_node("a", json!({})),
        build_node("b", json!({})),
        build_pod("web-1-a", "web-1", "a", build_ready_status()),
        build_pod("web-1-b", "web-1", "b", build_ready_status()),
        build_pod("web-2-a", "web-2", new_pod_node, status),
    ]
}

#[test]
fn snapshot_converges_only_with_schedulable_spare_node() {
    let check_snapshot = |extra: &[Value]| {
        let stuck = build_rollout_snapshot(
            &build_anti_affinity(json!({})),
            "",
            json!({"phase": "Pending"}),
        );
        run_check(&[&stuck, extra].concat(), &[])
    };
    assert_output_contains(
        &check_snapshot(&[]),
        1,
        "each of a and b runs a pod of web-1",
    );
    assert_output_contains(
        &check_snapshot(&[build_node("c", json!({}))]),
        0,
        "live state",
    );
    assert_output_contains(
        &check_snapshot(&[build_node("c", json!({"unschedulable": true}))]),
        1,
        "c has untolerated taint",
    );
    let other_pod = build_pod("other-pod", "other", "c", build_ready_status());
    assert_output_contains(
        &check_snapshot(&[build_node("c", json!({})), other_pod]),
        1,
        "c runs other-pod",
    );
}

#[test]
fn snapshot_with_unhealthy_pod_does_not_pass() {
    let check_snapshot =
        |node, status| run_check(&build_rollout_snapshot(&json!({}), node, status), &[]);
    let waiting = |reason| json!({"phase": "Pending", "containerStatuses": [{"state": {"waiting": {"reason": reason}}}]});
    assert_eq!(check_snapshot("a", waiting("ContainerCreating")).code, 0);
    assert_output_contains(
        &check_snapshot("a", waiting("ImagePullBackOff")),
        1,
        "is in ImagePullBackOff",
    );
    assert_output_contains(
        &check_snapshot("a", json!({"phase": "Failed"})),
        1,
        "web-2-a has failed",
    );
    let message = "0/2 nodes are available: 2 Insufficient cpu. preemption: none";
    let insufficient_cpu = check_snapshot(
        "",
        json!({"phase": "Pending", "conditions": [{"type": "PodScheduled", "message": message}]}),
    );
    assert!(
        insufficient_cpu.code == 2 && insufficient_cpu.stdout.contains("2 Insufficient cpu"),
        "{insufficient_cpu:?}"
    );
    let without_pods = run_check(
        &build_rollout_snapshot(&json!({}), "a", build_ready_status())[..5],
        &[],
    );
    assert!(
        without_pods.code == 2 && without_pods.stdout.contains("its pods are missing"),
        "{without_pods:?}"
    );
}

#[test]
fn snapshot_does_not_pass_if_other_workloads_may_block_scheduling() {
    let message =
        "0/2 nodes are available: 2 node(s) didn't satisfy existing pods anti-affinity rules.";
    let unschedulable =
        json!({"phase": "Pending", "conditions": [{"type": "PodScheduled", "message": message}]});
    assert_output_contains(
        &run_check(&build_rollout_snapshot(&json!({}), "", unschedulable), &[]),
        2,
        "no object in the snapshot explains the failure",
    );

    let mut other_pod = build_pod("other-pod", "other", "a", build_ready_status());
    other_pod["spec"]["affinity"] =
        build_anti_affinity(json!({"topologyKey": "zone"}))["affinity"].take();
    let mut objects = build_rollout_snapshot(&json!({}), "", json!({"phase": "Pending"}));
    objects.push(other_pod);
    for (zone_of_b, code, expected) in [
        ("east", 1, "shares a topology domain with other-pod"),
        ("west", 0, "live state"),
    ] {
        objects[3]["metadata"]["labels"] = json!({"zone": "east"});
        objects[4]["metadata"]["labels"] = json!({"zone": zone_of_b});
        assert_output_contains(&run_check(&objects, &[]), code, expected);
    }
}

#[test]
fn pod_on_unreachable_node_blocks_only_recreate() {
    let mut objects = build_rollout_snapshot(&json!({}), "a", build_ready_status());
    objects[4]["status"] = json!({"conditions": [{"type": "Ready", "status": "Unknown"}]});
    assert_output_contains(&run_check(&objects, &[]), 0, "converges holds");
    objects[0]["spec"]["strategy"] = json!({"type": "Recreate"});
    assert_output_contains(&run_check(&objects, &[]), 1, "on NotReady node b");
}

#[test]
fn exceeded_progress_deadline_blocks_pass() {
    let mut objects = build_rollout_snapshot(&json!({}), "", json!({"phase": "Pending"}));
    objects[0]["status"] =
        json!({"conditions": [{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]});
    for objects in [&objects[..], &objects[..1]] {
        let output = run_check(objects, &[]);
        assert_output_contains(&output, 2, "ProgressDeadlineExceeded");
        assert!(!output.stdout.contains("converges holds"), "{output:?}");
    }
}

#[test]
fn stale_annotation_in_idle_snapshot_deadlocks_next_rollout() {
    let mut objects = build_rollout_snapshot(&json!({}), "", Value::Null);
    objects.pop();
    objects.remove(2);
    objects[0]["spec"]["template"] = objects[1]["spec"]["template"].clone();
    for (desired, code) in [("2", 0), ("3", 1)] {
        let key = |name| format!("deployment.kubernetes.io/{name}-replicas");
        objects[1]["metadata"]["annotations"] = json!({key("desired"): desired, key("max"): "4"});
        assert_eq!(run_check(&objects, &[]).code, code);
    }
}

#[test]
#[ignore = "needs the full recordings"]
fn shared_manifests_and_snapshots_give_expected_results() {
    for (file, code, expected) in [
        ("manifests/09-helm-redis-ha.yaml", 1, "4 nodes in total"),
        (
            "manifests/10-helm-linkerd-multicluster-ha.yaml",
            0,
            "linkerd-gateway",
        ),
        ("manifests/11-list-deployments.yaml", 0, "emojivoto/emoji"),
        (
            "manifests/12-list-with-empty-items.yaml",
            0,
            "emojivoto/emoji",
        ),
        (
            "cluster/snapshots/healthy.yaml",
            0,
            "no rollout is in progress",
        ),
        (
            "cluster/snapshots/healthy.json",
            0,
            "no rollout is in progress",
        ),
        ("cluster/snapshots/mid-rollout.yaml", 0, "live state"),
        ("cluster/snapshots/wedged.yaml", 1, "is unschedulable"),
        ("cluster/snapshots/wedged.json", 1, "is unschedulable"),
        (
            "cluster/snapshots/wedged-deadline-exceeded.yaml",
            1,
            "is unschedulable",
        ),
        (
            "cluster/snapshots/wedged-never-ready.yaml",
            1,
            "never become ready",
        ),
    ] {
        assert_output_contains(
            &run_rollcheck(&["check", resolve_shared_path(file).to_str().unwrap()], ""),
            code,
            expected,
        );
    }
}

//! Machine settings that are read from MachineDeployment manifests and related objects.

use serde_json::{Value, json};

use crate::support::{load_inputs, run_rollcheck};

const CHECK_ARGUMENTS: [&str; 4] = ["check", "-", "--set", "environment.staleCache=false"];

fn build_machine_deployment(name: &str, replicas: u32, machine: &str) -> String {
    format!(
        "---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {{name: {name}}}
spec: {{clusterName: lab, replicas: {replicas}, template: {{spec: {{{machine}}}}}}}
"
    )
}

/// Returns the config of the first MachineDeployment in `text`.
fn load_config(text: &str) -> Value {
    let sweeps = load_inputs(text).unwrap().sweeps;
    let sweep = sweeps
        .iter()
        .find(|sweep| sweep.info.system == "machine-deployment");
    sweep.unwrap().combinations[0]
        .configured
        .serialize_config()
        .into()
}

#[test]
fn zero_min_ready_seconds_and_drain_timeout_count_as_unset() {
    for (machine, path, expected) in [
        (
            "minReadySeconds: 30",
            "/environment/readyBeforeAvailable",
            true,
        ),
        (
            "minReadySeconds: 0",
            "/environment/readyBeforeAvailable",
            false,
        ),
        (
            "deletion: {nodeDrainTimeoutSeconds: 600}",
            "/drainTimeout",
            true,
        ),
        ("nodeDrainTimeout: 10m", "/drainTimeout", true),
        ("nodeDrainTimeout: 0s", "/drainTimeout", false),
    ] {
        let config = load_config(&build_machine_deployment("a", 1, machine));
        assert_eq!(
            config.pointer(path) == Some(&json!(true)),
            expected,
            "{machine}"
        );
    }
}

#[test]
fn blocking_disruption_budget_deadlocks_without_drain_timeout() {
    let single_replica_workload = "---
apiVersion: apps/v1
kind: Deployment
metadata: {name: solo}
spec:
  selector: {matchLabels: {app: solo}}
  template: {metadata: {labels: {app: solo}}, spec: {containers: [{name: main}]}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: solo}
spec: {minAvailable: 1, selector: {matchLabels: {app: solo}}}
";
    for (machine, code) in [("", 1), ("deletion: {nodeDrainTimeoutSeconds: 60}", 0)] {
        let output = run_rollcheck(
            &CHECK_ARGUMENTS,
            &(build_machine_deployment("a", 1, machine) + single_replica_workload),
        );
        assert_eq!(output.code, code, "{output:?}");
    }
}

#[test]
fn bare_metal_hosts_determine_capacity() {
    let build_reference =
        |template| format!("infrastructureRef: {{kind: Metal3MachineTemplate, name: {template}}}");
    let build_host = |(name, role)| {
        format!(
            "---\n{{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {{name: h{name}, labels: {{role: {role}}}}}}}\n"
        )
    };
    let hosts: String = (0..)
        .zip(["big", "big", "small", "small"])
        .map(build_host)
        .collect();
    let build_template = |selector| {
        format!(
            "---\napiVersion: infrastructure.cluster.x-k8s.io/v1beta1\nkind: Metal3MachineTemplate
metadata: {{name: own}}\nspec: {{template: {{spec: {{hostSelector: {selector}}}}}}}\n"
        )
    };
    for (extra_yaml, capacity, code) in [
        (String::new(), 4, 0),
        (
            build_machine_deployment("b", 2, &build_reference("other")),
            2,
            1,
        ),
        (build_template("{matchLabels: {role: big}}"), 2, 1),
        (
            build_template("{matchExpressions: [{key: role, operator: notin, values: [odd]}]}"),
            4,
            0,
        ),
    ] {
        let text = build_machine_deployment("a", 2, &build_reference("own")) + &hosts + &extra_yaml;
        assert_eq!(load_config(&text)["capacity"], capacity, "{extra_yaml}");
        assert_eq!(
            run_rollcheck(&CHECK_ARGUMENTS, &text).code,
            code,
            "{extra_yaml}"
        );
    }
}

#[test]
fn failing_preflight_checks_block_pass() {
    let cluster = "---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: lab}, spec: {controlPlaneRef: {name: cp}}}
---
{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlane, metadata: {name: cp}, spec: {version: v1.33.2}}
";
    let kubeadm = "bootstrap: {configRef: {kind: KubeadmConfigTemplate}}";
    for (version, extra_yaml, fails_preflight) in [
        ("33.0", kubeadm, false),
        ("32.0", kubeadm, true),
        ("32.0", "", false),
        ("34.0", "", true),
    ] {
        let inputs = load_inputs(
            &(build_machine_deployment("a", 1, &format!("version: v1.{version}, {extra_yaml}"))
                + cluster),
        )
        .unwrap();
        let is_reported = inputs
            .skipped
            .iter()
            .any(|skipped| skipped.blocks_pass && skipped.reason.contains("preflight"));
        assert_eq!(is_reported, fails_preflight, "{version} {extra_yaml}");
    }
}

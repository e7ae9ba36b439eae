//! KubeadmControlPlane manifests, standalone and from a Cluster topology.

use serde_json::{Value, json};

use crate::support::{load_inputs, run_rollcheck};

fn build_control_plane(version: &str, spec: &str) -> String {
    format!(
        "apiVersion: controlplane.cluster.x-k8s.io/{version}\nkind: KubeadmControlPlane\n\
         metadata: {{name: masters}}\nspec:\n  version: v1.33.0\n  {spec}\n"
    )
}

fn build_topology(class: &str, template: &str) -> String {
    format!(
        "apiVersion: cluster.x-k8s.io/v1beta2\nkind: Cluster\nmetadata: {{name: c}}\n\
         spec: {{topology: {{classRef: {{name: k}}, version: v1.33.0, controlPlane: {{replicas: 5}}}}}}\n---\n\
         apiVersion: cluster.x-k8s.io/v1beta2\nkind: ClusterClass\nmetadata: {{name: k}}\nspec: {class}\n---\n\
         apiVersion: controlplane.cluster.x-k8s.io/v1beta1\nkind: KubeadmControlPlaneTemplate\n\
         metadata: {{name: t}}\nspec: {{template: {{spec: {template}}}}}\n"
    )
}

const HEALTH_CHECK: &str = "---\napiVersion: cluster.x-k8s.io/v1beta2\nkind: MachineHealthCheck\n\
    metadata: {name: h}\nspec: {selector: {matchLabels: {cluster.x-k8s.io/control-plane: ''}}}\n";

/// Returns `replicas`, `maxSurge` and `healthCheck` of each combination in the first sweep, which
/// injects a failure.
fn load_config_values(text: &str) -> Value {
    let inputs = load_inputs(text).unwrap_or_else(|error| panic!("{error}"));
    let configs = inputs.sweeps[0]
        .combinations
        .iter()
        .map(|combination| combination.configured.serialize_config());
    configs
        .map(|config| {
            json!([
                config["replicas"],
                config["maxSurge"],
                config["healthCheck"]
            ])
        })
        .collect()
}

#[test]
fn v1beta1_and_v1beta2_are_parsed() {
    assert_eq!(
        load_config_values(&build_control_plane("v1beta2", "")),
        json!([[1, 1, false]])
    );
    let strategy = "{rollingUpdate: {maxSurge: 0}}";
    let old = build_control_plane(
        "v1beta1",
        &format!("replicas: 5\n  rolloutStrategy: {strategy}"),
    );
    let new = build_control_plane(
        "v1beta2",
        &format!("replicas: 5\n  rollout: {{strategy: {strategy}}}"),
    );
    assert_eq!(load_config_values(&old), json!([[5, 0, false]]));
    assert_eq!(
        load_config_values(&(new.clone() + HEALTH_CHECK)),
        json!([[5, 0, true]])
    );
    assert_eq!(
        load_config_values(&new.replace("maxSurge: 0", "maxSurge: 100%")),
        json!([[5, 0, false]])
    );
    assert_eq!(
        load_config_values(&new.replace("maxSurge: 0", "maxSurge: '1'")),
        json!([[5, 1, false]])
    );
}

#[test]
fn topology_inherits_unset_fields_from_class() {
    let reference = "templateRef: {kind: KubeadmControlPlaneTemplate, name: t}";
    let plain = format!("{{controlPlane: {{{reference}, healthCheck: {{checks: {{}}}}}}}}");
    let no_surge = "{rolloutStrategy: {rollingUpdate: {maxSurge: 0}}}";
    assert_eq!(
        load_config_values(&build_topology(&plain, no_surge)),
        json!([[5, 0, true]])
    );

    let patch = "{definitions: [{selector: {kind: KubeadmControlPlaneTemplate}, jsonPatches: [{path: /spec/template/spec/rolloutStrategy}]}]}";
    let patched = format!("{{controlPlane: {{{reference}}}, patches: [{patch}]}}");
    assert_eq!(
        load_config_values(&build_topology(&patched, "{}")),
        json!([[5, 0, false], [5, 1, false]])
    );
}

#[test]
fn cluster_with_two_adapters_is_reported_once() {
    let class = "{controlPlane: {templateRef: {kind: KubeadmControlPlaneTemplate, name: t}}}";
    let valid_object = build_control_plane("v1beta2", "");
    let invalid_workers = "workers: {machineDeployments: [{class: absent}]}";
    for (fields, expected) in [
        ("controlPlane: {}".to_owned(), "this is a patch"),
        ("version: v1, worker: {}".to_owned(), "`workers`"),
        (
            "version: v1, controlPlane: {replica: 3}".to_owned(),
            "`replicas`",
        ),
        (format!("version: v1, {invalid_workers}"), "absent"),
        (
            format!("version: v1, controlPlane: {{replica: 3}}, {invalid_workers}"),
            "`replicas`",
        ),
    ] {
        let cluster = build_topology(class, "{}")
            .replace("version: v1.33.0, controlPlane: {replicas: 5}", &fields);
        let inputs = load_inputs(&format!("{cluster}---\n{valid_object}")).unwrap();
        let is_cluster = |name: &str| name.contains("Cluster c");
        let entries = Vec::from_iter(
            inputs
                .skipped
                .iter()
                .filter(|entry| is_cluster(&entry.name)),
        );
        assert!(
            matches!(entries[..], [entry] if entry.blocks_pass && entry.reason.contains(expected)),
            "{fields}: {entries:?}"
        );
        let mut objects = inputs.sweeps.iter().flat_map(|sweep| &sweep.info.object);
        assert!(!objects.any(|title| is_cluster(title)), "{fields}");
    }
}

#[test]
fn invalid_fields_are_rejected() {
    for (version, spec, message) in [
        ("v1beta2", "replicas: 2", "must be odd"),
        ("v1beta2", "replica: 3", "did you mean `replicas`"),
        (
            "v1beta2",
            "rolloutStrategy: {type: RollingUpdate}",
            "set the strategy under rollout.strategy",
        ),
        (
            "v1beta1",
            "rolloutStrategy: {rollingUpdate: {maxUnavailable: 1}}",
            "maxUnavailable",
        ),
        (
            "v1beta1",
            "rolloutStrategy: {rollingUpdate: {maxSurge: 0}}",
            "rollingUpdate.maxSurge",
        ),
    ] {
        let output = run_rollcheck(&["check", "-"], &build_control_plane(version, spec));
        let output_text = output.stdout + &output.stderr;
        assert!(
            output.code == 2 && output_text.contains("stdin:6:") && output_text.contains(message),
            "{spec}: {output_text}"
        );
    }
}

#[test]
fn external_etcd_blocks_pass() {
    let spec = "kubeadmConfigSpec: {clusterConfiguration: {etcd: {external: {endpoints: [a]}}}}";
    let output = run_rollcheck(&["check", "-"], &build_control_plane("v1beta2", spec));
    assert!(output.code == 2 && (output.stdout + &output.stderr).contains("only stacked etcd"));
}

#[test]
fn single_replica_control_plane_reports_effect_of_failure() {
    let text = build_control_plane("v1beta2", "replicas: 1") + HEALTH_CHECK;
    let output = run_rollcheck(&["check", "-"], &text);
    assert!(
        output.code == 0 && output.stdout.contains("healthCheck=true"),
        "{output:?}"
    );
    assert_eq!(
        run_rollcheck(&["check", "-", "--set", "healthCheck=true"], &text).code,
        1
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn set_replicas_does_not_apply_to_control_plane() {
    let workers = "---\napiVersion: cluster.x-k8s.io/v1beta2\nkind: MachineDeployment\nmetadata: {name: w}\nspec: {clusterName: c}\n";
    let output = run_rollcheck(
        &["check", "-", "--set", "replicas=2"],
        &(build_control_plane("v1beta2", "replicas: 3") + workers),
    );
    assert!(
        output.code == 0 && output.stdout.contains("--set replicas is ignored"),
        "{output:?}"
    );
}

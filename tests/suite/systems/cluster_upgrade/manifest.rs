//! Cluster, ClusterClass and OnDelete MachineDeployment manifests.

use serde_json::{Value, json};

use crate::support::{
    CommandOutput, load_inputs, resolve_shared_path, run_rollcheck, run_rollcheck_with_env,
};

const CLUSTER: &str = r#"
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: lab
  annotations:
    topology.cluster.x-k8s.io/upgrade-concurrency: "2"
spec:
  topology:
    classRef: {name: small}
    version: v1.34.1
    workers:
      machineDeployments:
        - class: general
          name: own
          replicas: 3
          rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}}
        - class: general
          name: inherits
          metadata:
            annotations:
              topology.cluster.x-k8s.io/defer-upgrade: "false"
              cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "2"
        - class: manual
          name: last
          replicas: 2
          metadata: {annotations: {topology.cluster.x-k8s.io/hold-upgrade-sequence: ""}}
      machinePools:
        - {class: spot, name: pool, replicas: 4}
"#;

const CLASS: &str = r#"
apiVersion: cluster.x-k8s.io/v1beta1
kind: ClusterClass
metadata: {name: small}
spec:
  workers:
    machineDeployments:
      - class: general
        strategy: {rollingUpdate: {maxSurge: 50%}}
        template:
          metadata:
            annotations:
              cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "1"
              cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "9"
      - class: manual
        strategy: {type: OnDelete}
"#;

/// Disables the stale-cache search, and replaces the time budget with a state limit.
const SINGLE_SEARCH_FLAGS: [&str; 2] =
    ["--set=environment.staleCache=false", "--max-states=1000000"];

fn append_cluster_class(cluster: &str) -> String {
    format!("{cluster}---{CLASS}")
}

fn build_v1beta1_cluster() -> String {
    (CLUSTER
        .replace("v1beta2", "v1beta1")
        .replace("classRef: {name: small}", "class: small"))
    .replace("rollout: {strategy: {type", "strategy: {type")
    .replace("1}}}", "1}}")
}

fn parse_configs(output: &CommandOutput) -> Vec<Value> {
    let report: Value = output
        .stdout
        .parse()
        .unwrap_or_else(|_| panic!("{output:?}"));
    let checks = report["checks"].as_array().unwrap();
    checks.iter().map(|check| check["config"].clone()).collect()
}

fn run_check(text: &str, flags: &[&str]) -> CommandOutput {
    run_rollcheck(
        &[
            &["check", "-", "--format", "json"][..],
            &SINGLE_SEARCH_FLAGS,
            flags,
        ]
        .concat(),
        text,
    )
}

/// Returns one row per element of `items`, with the values of `keys`.
fn select_columns<'a>(items: impl IntoIterator<Item = &'a Value>, keys: &[&str]) -> Value {
    let row = |item: &Value| keys.iter().map(|&key| item[key].clone()).collect::<Value>();
    items.into_iter().map(row).collect()
}

#[test]
fn cluster_inherits_unset_fields_from_class() {
    let output = run_check(&append_cluster_class(CLUSTER), &[]);
    assert_eq!(output.code, 0, "{output:?}");
    let configs = parse_configs(&output);
    assert_eq!(configs[0]["concurrency"], 2);
    assert_eq!(configs[0]["machinePools"][0]["replicas"], 4);
    let entries = configs[0]["machineDeployments"].as_array().unwrap();
    assert_eq!(
        select_columns(entries, &["name", "replicas", "strategy", "defer", "hold"]),
        json!([
            ["own", 3, "rolling", false, false],
            ["inherits", 2, "rolling", true, false],
            ["last", 2, "on-delete", false, true]
        ])
    );
    assert_eq!(
        select_columns(
            configs[1..].iter().step_by(3),
            &["planner", "replicas", "maxSurge", "maxUnavailable"]
        ),
        json!([
            ["capi-rolling", 3, 1, 1],
            ["capi-rolling", 2, "50%", 0],
            ["capi-ondelete", 2, 1, 0]
        ])
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn entry_rollout_overrides_entire_class_rollout() {
    let get_last_planner = |cluster: &str, keys: &str| {
        let entry = format!("name: last\n          {keys}");
        let configs = parse_configs(&run_check(
            &append_cluster_class(&cluster.replace("name: last", &entry)),
            &[],
        ));
        let is_worker = |config: &&Value| config["system"] == "machine-deployment";
        configs.iter().rfind(is_worker).unwrap()["planner"].clone()
    };
    for (cluster, keys, planner) in [
        (
            CLUSTER,
            "rollout: {after: '2027-01-01T00:00:00Z'}",
            "capi-rolling",
        ),
        (CLUSTER, "rollout: {strategy: {}}", "capi-ondelete"),
        (
            &build_v1beta1_cluster(),
            "strategy: {rollingUpdate: {deletePolicy: Oldest}}",
            "capi-ondelete",
        ),
        (
            &build_v1beta1_cluster(),
            "strategy: {remediation: {maxInFlight: 1}}",
            "capi-ondelete",
        ),
        (
            &build_v1beta1_cluster(),
            "strategy: {rollingUpdate: {maxSurge: 2}}",
            "capi-rolling",
        ),
    ] {
        assert_eq!(get_last_planner(cluster, keys), planner, "{keys}");
    }
}

#[test]
fn skip_preflight_annotation_applies_to_upgrade_model() {
    let key = "machineset.cluster.x-k8s.io/skip-preflight-checks";
    let has_preflight_checks = |cluster_value: &str, class_value: &str| {
        let annotate = |text: &str, value: &str| match value {
            "" => text.to_owned(),
            _ => text.replace(
                "      annotations:\n",
                &format!("      annotations:\n              {key}: {value}\n"),
            ),
        };
        let text = format!(
            "{}---{}",
            annotate(CLUSTER, cluster_value),
            annotate(CLASS, class_value)
        );
        let inputs = load_inputs(&text).unwrap();
        let upgrade = inputs
            .sweeps
            .iter()
            .find(|sweep| sweep.info.system == "cluster-upgrade");
        upgrade.unwrap().combinations[0]
            .configured
            .serialize_config()["environment"]["preflightChecks"]
            != false
    };
    assert!(has_preflight_checks("", "") && has_preflight_checks("KubeadmVersionSkew", ""));
    assert!(
        !has_preflight_checks("All", "")
            && !has_preflight_checks("", "KubeadmVersionSkew, ControlPlaneVersionSkew")
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn api_version_and_document_order_do_not_affect_models() {
    let class_first = format!("{CLASS}---{}", build_v1beta1_cluster());
    assert_eq!(
        parse_configs(&run_check(&class_first, &[])),
        parse_configs(&run_check(&append_cluster_class(CLUSTER), &[]))
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn missing_class_blocks_pass_if_fields_are_inherited() {
    let other_namespace =
        append_cluster_class(&CLUSTER.replace("{name: small}", "{name: small, namespace: a}"))
            .replace(
                "metadata: {name: small}",
                "metadata: {name: small, namespace: b}",
            );
    let duplicate_class = format!("{}---{CLASS}", append_cluster_class(CLUSTER));
    for text in [CLUSTER, &other_namespace, &duplicate_class] {
        let output = run_check(text, &[]);
        assert_eq!(output.code, 2);
        let unknown = "the strategy of inherits, the replicas of inherits, the strategy of last";
        assert!(output.stdout.contains(unknown), "{output:?}");
    }
    let complete = &CLUSTER[..CLUSTER
        .find("        - class: general\n          name: inherits")
        .unwrap()];
    assert_eq!(run_check(complete, &[]).code, 0);
}

#[test]
fn set_flag_applies_to_models_with_that_key() {
    let unresolved =
        append_cluster_class(&CLUSTER.replace("replicas: 3", "replicas: ${ROLLCHECK_UNSET}"));
    assert!(
        run_check(&unresolved, &[])
            .stderr
            .contains("ROLLCHECK_UNSET")
    );
    let configs = parse_configs(&run_check(
        &unresolved,
        &["--set", "replicas=1", "--set", "concurrency=3"],
    ));
    assert_eq!(configs[0]["concurrency"], 3);
    assert_eq!(configs[0]["machineDeployments"][0]["replicas"], 1);
    assert!(configs[1..].iter().all(|config| config["replicas"] == 1));
    assert_eq!(
        run_check(&append_cluster_class(CLUSTER), &["--set", "concurency=3"]).code,
        2
    );
}

#[test]
fn invalid_cluster_error_includes_line() {
    for (valid, invalid, line, expected_error) in [
        (
            r#"concurrency: "2""#,
            r#"concurrency: "0""#,
            7,
            "integer >= 1",
        ),
        (
            "upgrade-concurrency",
            "upgrade-concurency",
            7,
            "upgrade-concurrency",
        ),
        ("defer-upgrade", "defer-upgrades", 22, "unknown key"),
        ("class: manual", "class: manuel", 24, "manual"),
        (
            "rollout: {strategy",
            "strategy: {strategy",
            17,
            "set the strategy under rollout.strategy",
        ),
        ("maxUnavailable: 1", "maxSurge: 0", 17, "cannot both be 0"),
    ] {
        let error = load_inputs(&append_cluster_class(&CLUSTER.replace(valid, invalid)))
            .err()
            .unwrap()
            .to_string();
        assert!(
            error.starts_with(&format!("test.yaml:{line}:")) && error.contains(expected_error),
            "{error}"
        );
    }
}

#[test]
fn cluster_patch_blocks_pass() {
    let output = run_check(
        &append_cluster_class(&CLUSTER.replace("    version: v1.34.1\n", "")),
        &[],
    );
    assert_eq!(output.code, 2);
    assert!(
        format!("{}{}", output.stdout, output.stderr).contains("this is a patch"),
        "{output:?}"
    );
}

#[test]
fn on_delete_machine_deployment_is_checked() {
    let manifest = "{apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineDeployment, \
                    spec: {clusterName: lab, replicas: 3, strategy: {type: OnDelete}}}";
    let output = run_check(manifest, &[]);
    assert_eq!(output.code, 0, "{output:?}");
    assert_eq!(
        select_columns(&parse_configs(&output), &["planner"])[0][0],
        "capi-ondelete"
    );
    assert!(output.stdout.contains("old-sets-never-grow"));
}

#[test]
#[ignore = "needs the shared directory"]
fn shared_cluster_manifests_give_expected_models() {
    let check = |file: &str, variables: &[(&str, &str)]| {
        let path = resolve_shared_path("manifests").join(format!("{file}.yaml"));
        run_rollcheck_with_env(
            variables,
            &[
                "check",
                path.to_str().unwrap(),
                "--format",
                "json",
                SINGLE_SEARCH_FLAGS[0],
                SINGLE_SEARCH_FLAGS[1],
            ],
            "",
        )
    };
    let select_limits = |output: &CommandOutput| {
        select_columns(
            &parse_configs(output)[1..2],
            &["replicas", "maxSurge", "maxUnavailable"],
        )
    };
    for file in [
        "04-topology-v1beta2-variable-strategy",
        "05-topology-v1beta2-nested-default",
        "06-topology-v1beta1",
    ] {
        let unset = check(file, &[]);
        assert!(
            unset.code == 2 && unset.stderr.contains("WORKER_MACHINE_COUNT"),
            "{unset:?}"
        );
        let output = check(file, &[("WORKER_MACHINE_COUNT", "3")]);
        assert_eq!(
            (output.code, select_limits(&output)),
            (0, json!([[3, "20%", 0]]))
        );
    }
    let output = check("07-topology-autoscaler-annotations", &[]);
    assert_eq!(
        (output.code, select_limits(&output)),
        (2, json!([[2, 1, 0]]))
    );
    assert!(output.stdout.contains("the strategy of md-0"));
}

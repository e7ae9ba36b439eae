//! Quotas, volume claims, autoscalers and disruption budgets that affect a Deployment's rollout.

use super::builders::{
    HOSTNAME_LABEL, assert_output_contains, build_anti_affinity, build_deployment, build_nodes,
    build_object,
};
use crate::support::run_rollcheck;

#[test]
fn quota_counts_other_workloads_and_respects_scopes() {
    let (web, db) = (
        build_deployment("web", "replicas: 3", "", ""),
        build_deployment("db", "strategy: {type: Recreate}", "", ""),
    );
    let quota = |spec| build_object("v1", "ResourceQuota", "quota", spec);
    assert_output_contains(&[&web, &quota("hard: {pods: 3}")], 1, "a quota of 4 pods");
    assert_output_contains(&[&web, &quota("hard: {pods: 4}")], 0, "");
    assert_output_contains(
        &[&web, &db, &quota("hard: {pods: 4}")],
        1,
        "other workloads use 1 pod",
    );
    assert_output_contains(
        &[&web, &quota("hard: {pods: 3}, scopes: [NotBestEffort]")],
        0,
        "",
    );
    assert_output_contains(
        &[&web, &quota("hard: {pods: 3}").replace("shop", "other")],
        0,
        "",
    );
    let cpu = quota("hard: {requests.cpu: 1}");
    assert_output_contains(
        &[&web, &cpu],
        2,
        "a container does not specify requests.cpu",
    );
    let defaults = |cpu: &str| {
        build_object(
            "v1",
            "LimitRange",
            "defaults",
            &format!("limits: [{{type: Container, default: {{cpu: {cpu}}}}}]"),
        )
    };
    assert_output_contains(&[&web, &cpu, &defaults("250m")], 0, "");
    assert_output_contains(
        &[&web, &cpu, &defaults("300m")],
        1,
        "a quota of 1200m of cpu",
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn volume_claim_deadlock_depends_on_access_mode() {
    let web = |spec| {
        build_deployment(
            "web",
            spec,
            "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]",
            "",
        )
    };
    let claim = |mode: &str| {
        build_object(
            "v1",
            "PersistentVolumeClaim",
            "data",
            &format!("accessModes: [{mode}]"),
        )
    };
    let (recreate, two_replicas) = (
        "strategy: {type: Recreate}",
        "replicas: 2, strategy: {type: Recreate}",
    );
    assert_output_contains(&[&web(""), &claim("ReadWriteOnce")], 1, "Recreate");
    assert_output_contains(
        &[&web(""), &claim("ReadWriteOnce"), &build_nodes("a", "")],
        0,
        "",
    );
    assert_output_contains(
        &[&web(""), &claim("ReadWriteOncePod"), &build_nodes("a", "")],
        1,
        "ReadWriteOncePod claim data",
    );
    assert_output_contains(&[&web(recreate), &claim("ReadWriteOnce")], 0, "");
    assert_output_contains(
        &[&web(two_replicas), &claim("ReadWriteOnce")],
        1,
        "waits for ReadWriteOnce volume data",
    );
    assert_output_contains(&[&web(two_replicas), &claim("ReadWriteMany")], 0, "");
    let bound = claim("ReadWriteOnce").replace(
        "spec: {",
        "spec: {storageClassName: '', volumeName: share, ",
    );
    let share = build_object("v1", "PersistentVolume", "share", "nfs: {path: /}");
    assert_output_contains(&[&web(""), &bound], 2, "unless its volume is a file share");
    assert_output_contains(&[&web(""), &bound, &share], 0, "");
    assert_output_contains(&[&web(recreate)], 0, "is not in the input");
    assert_output_contains(&[&web(two_replicas)], 2, "is not in the input");
    let disk = |extra_keys: &str| {
        build_deployment(
            "web",
            "",
            &format!("volumes: [{{name: v, rbd: {{image: d{extra_keys}}}}}]"),
            "",
        )
    };
    assert_output_contains(&[&disk(""), &build_nodes("a", "")], 1, "the same disk d");
    assert_output_contains(&[&disk(", readOnly: true"), &build_nodes("a", "")], 0, "");
}

#[test]
fn autoscaler_determines_replicas_and_scale_edit() {
    let hpa = build_object(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "hpa",
        "scaleTargetRef: {kind: Deployment, name: web}, minReplicas: 2, maxReplicas: 3",
    );
    let anti_affine = build_deployment("web", "", &build_anti_affinity(HOSTNAME_LABEL), "");
    assert_output_contains(
        &[&anti_affine, &hpa, &build_nodes("a b", "")],
        1,
        "maxReplicas of 3, a rollout needs 4 nodes",
    );
    assert_output_contains(
        &[&anti_affine, &hpa, &build_nodes("a b c d", "")],
        0,
        "scaling down",
    );
    let no_surge = build_deployment(
        "web",
        "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}",
        "",
        "",
    );
    assert_output_contains(&[&no_surge, &hpa], 1, "desired-replicas");
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn disruption_budget_allowing_no_eviction_warns() {
    let budget = |name, limit: &str| {
        build_object(
            "policy/v1",
            "PodDisruptionBudget",
            name,
            &format!("selector: {{matchLabels: {{app: web}}}}, {limit}"),
        )
    };
    let web = build_deployment("web", "replicas: 3", "", "");
    for (limit, warns) in [
        ("minAvailable: 3", true),
        ("minAvailable: 67%", true),
        ("minAvailable: 66%", false),
        ("maxUnavailable: 0", true),
        ("maxUnavailable: 1%", false),
    ] {
        let output = run_rollcheck(&["check", "-"], &[&web[..], &budget("b", limit)].concat());
        assert!(
            output.code == 0 && output.stdout.contains("warning") == warns,
            "{limit}: {output:?}"
        );
    }
    let permissive = "maxUnavailable: 1";
    assert_output_contains(
        &[&web, &budget("one", permissive), &budget("two", permissive)],
        0,
        "multiple PodDisruptionBudgets (one and two)",
    );
}

#[test]
fn zero_replicas_blocks_pass() {
    let web = build_deployment("web", "replicas: 0", "", "");
    assert_output_contains(&[&web], 2, "there is no rollout");
    assert_eq!(
        run_rollcheck(&["check", "-", "--set", "replicas=2"], &web).code,
        0
    );
}

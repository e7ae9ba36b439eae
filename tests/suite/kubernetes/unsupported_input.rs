//! An invalid or unknown object is reported and prevents a passing result, but the other objects
//! still get verdicts.

use rollcheck::harness::RunInputs;
use rollcheck::input::SkippedInput;

use crate::support::{load_inputs, run_rollcheck};

pub fn build_deployment(name: &str) -> String {
    format!(
        "apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}}}
spec:
  replicas: 2
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec: {{containers: [{{name: main}}]}}
"
    )
}

fn list_checked_objects(inputs: &RunInputs) -> Vec<&str> {
    let objects = inputs
        .sweeps
        .iter()
        .filter_map(|sweep| sweep.info.object.as_deref());
    let mut names: Vec<_> = objects
        .filter_map(|title| title.rsplit(' ').next())
        .collect();
    names.dedup();
    names
}

pub fn list_blocking_reasons(inputs: &RunInputs) -> Vec<String> {
    let format_skipped =
        |SkippedInput { name, reason, .. }: &SkippedInput| format!("{name}: {reason}");
    inputs
        .skipped
        .iter()
        .filter(|skipped| skipped.blocks_pass)
        .map(format_skipped)
        .collect()
}

#[test]
fn invalid_document_does_not_affect_other_documents() {
    let build_invalid = |keys: &str| build_deployment("bad").replace("replicas: 2", keys);
    for (bad, expected_error) in [
        (
            build_invalid("strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0}}"),
            ":15: spec.strategy.rollingUpdate.maxSurge: ",
        ),
        (build_invalid("replicas: -1"), ":15: spec.replicas: invalid"),
        (build_invalid("replica: 2"), ":15: spec: unknown key"),
        (build_invalid("replicas: [2"), "test.yaml:1"),
        (
            build_invalid("replicas: 2\n{{- if .Values.paused }}"),
            "helm template",
        ),
        ("system: deploymnet\n".to_owned(), ":11: unknown system"),
        (
            build_deployment("x") + &build_deployment("y"),
            ":21: missing document separator",
        ),
        (
            format!("{}---{}", build_deployment("x"), build_deployment("y")),
            ":20: missing document separator",
        ),
    ] {
        let inputs = load_inputs(&format!(
            "{}---\n{bad}---\n{}",
            build_deployment("a"),
            build_deployment("b")
        ))
        .unwrap();
        assert_eq!(list_checked_objects(&inputs), ["a", "b"], "{bad}");
        assert!(
            matches!(&list_blocking_reasons(&inputs)[..], [only] if only.contains(expected_error)),
            "{:?}",
            inputs.skipped
        );
    }
}

#[test]
fn comment_can_directly_follow_document_separator() {
    let inputs = load_inputs(&format!(
        "---# Source: a\n{}---# Source: b\n{}",
        build_deployment("a"),
        build_deployment("b")
    ))
    .unwrap();
    assert_eq!(
        (
            list_checked_objects(&inputs),
            list_blocking_reasons(&inputs).len()
        ),
        (vec!["a", "b"], 0)
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn only_known_harmless_kinds_are_ignored() {
    let rules = |resource| {
        format!("webhooks: [{{rules: [{{apiGroups: ['', x], resources: [{resource}]}}]}}]")
    };
    let (scaling, hooks) = ("autoscaling.k8s.io/v1", "admissionregistration.k8s.io/v1");
    let port = "spec: {template: {spec: {containers: [{ports: [{hostPort: 80}]}]}}}";
    for (version, kind, rest, blocks_run, blocks_web) in [
        (
            "monitoring.coreos.com/v1",
            "ServiceMonitor",
            "",
            false,
            false,
        ),
        (
            "gateway.networking.k8s.io/v1",
            "HTTPRoute",
            "",
            false,
            false,
        ),
        ("example.test/v1", "Widget", "", true, false),
        ("kyverno.io/v1", "ClusterPolicy", "", true, false),
        (
            scaling,
            "VerticalPodAutoscaler",
            "spec: {targetRef: {name: other}}",
            false,
            false,
        ),
        (
            scaling,
            "VerticalPodAutoscaler",
            "spec: {targetRef: {name: web}}",
            true,
            true,
        ),
        (
            hooks,
            "MutatingWebhookConfiguration",
            &rules("widgets"),
            false,
            false,
        ),
        (
            hooks,
            "MutatingWebhookConfiguration",
            &rules("pods"),
            true,
            false,
        ),
        ("apps.kruise.io/v1alpha1", "CloneSet", "", false, false),
        ("apps.kruise.io/v1alpha1", "CloneSet", port, true, false),
    ] {
        let text = format!(
            "{}---\napiVersion: {version}\nkind: {kind}\nmetadata: {{name: it}}\n{rest}",
            build_deployment("web")
        );
        let inputs = load_inputs(&text).unwrap();
        let found = (
            !list_blocking_reasons(&inputs).is_empty(),
            inputs.sweeps[0].info.blocked,
        );
        assert_eq!(found, (blocks_run, blocks_web), "{kind} {rest}");
        let output = run_rollcheck(&["check", "-", "--format", "json"], &text);
        assert_eq!(
            output.stdout.contains(r#""holds""#),
            !blocks_web,
            "{kind} {rest}"
        );

        assert_eq!(
            run_rollcheck(&["check", "-", "--harmless", kind], &text).code,
            0
        );
    }
}

#[test]
fn sweep_reports_skipped_combinations() {
    let notes = |keys: &str| {
        load_inputs(&format!("system: machine-deployment\n{keys}"))
            .unwrap()
            .sweeps
            .remove(0)
            .info
            .notes
    };
    let zeros = notes("replicas: 1..3\nmaxSurge: 0..1\nmaxUnavailable: 0..1");
    assert!(
        matches!(&zeros[..], [only] if only.contains("3 combinations excluded: maxSurge=0, maxUnavailable=0 (")),
        "{zeros:?}"
    );
    let invalid = notes("replicas: 1..2\nstartUnavailable: 2..3");
    let listed = "replicas=1, startUnavailable=2; replicas=1, startUnavailable=3; replicas=2, startUnavailable=3";
    assert!(invalid[0].contains(listed), "{invalid:?}");
}

//! Builds the manifests of the placement and policy tests, and checks them.

use crate::support::run_rollcheck;

pub const WEB_SELECTOR: &str = "labelSelector: {matchLabels: {app: web}}";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
pub const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
pub const HOST_PORT: &str = "ports: [{containerPort: 80, hostPort: 80}]";

/// Builds a Deployment in the namespace `shop`. `spec`, `pod` and `container` are extra YAML keys
/// for each level.
pub fn build_deployment(name: &str, spec: &str, pod: &str, container: &str) -> String {
    let prefix_comma = |keys: &str| {
        if keys.is_empty() {
            String::new()
        } else {
            format!(", {keys}")
        }
    };
    let pod = format!(
        "{{containers: [{{name: main, image: i{}}}]{}}}",
        prefix_comma(container),
        prefix_comma(pod)
    );
    let template = format!("{{metadata: {{labels: {{app: {name}}}}}, spec: {pod}}}");
    let spec = format!(
        "selector: {{matchLabels: {{app: {name}}}}}, template: {template}{}",
        prefix_comma(spec)
    );
    build_object("apps/v1", "Deployment", name, &spec)
}

pub fn build_object(version: &str, kind: &str, name: &str, spec: &str) -> String {
    format!(
        "---\n{{apiVersion: {version}, kind: {kind}, metadata: {{name: {name}, namespace: shop}}, spec: {{{spec}}}}}\n"
    )
}

/// Builds one Node for each space-separated entry of `zones`.
pub fn build_nodes(zones: &str, allocatable: &str) -> String {
    let node = |(index, zone)| {
        format!(
            "---\n{{apiVersion: v1, kind: Node, metadata: {{name: n{index}, labels: {{{ZONE_LABEL}: {zone}}}}}, status: {{allocatable: {{{allocatable}}}}}}}\n"
        )
    };
    zones.split(' ').enumerate().map(node).collect()
}

pub fn build_affinity(kind: &str, term: &str) -> String {
    format!(
        "affinity: {{{kind}: {{requiredDuringSchedulingIgnoredDuringExecution: [{{{term}}}]}}}}"
    )
}

pub fn build_anti_affinity(topology: &str) -> String {
    build_affinity(
        "podAntiAffinity",
        &format!("topologyKey: {topology}, {WEB_SELECTOR}"),
    )
}

#[track_caller]
pub fn assert_output_contains(objects: &[&str], code: i32, expected: &str) {
    let flags = [
        "check",
        "-",
        "--format=json",
        "--set=environment.staleCache=false",
    ];
    let output = run_rollcheck(&flags, &objects.concat());
    let has_expected_text = output.stdout.contains(expected) || output.stderr.contains(expected);
    assert!(output.code == code && has_expected_text, "{output:?}");
}

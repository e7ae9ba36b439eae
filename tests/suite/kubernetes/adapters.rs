//! Dispatch of objects to manifest adapters, when a kind has none or several.

use rollcheck::BUILT_IN_SYSTEMS;
use rollcheck::harness::Registry;
use rollcheck::input::{CliOverrides, SourceFile, yaml};
use rollcheck::kubernetes::manifest::{ManifestAdapter, ManifestContext};
use rollcheck::kubernetes::object::Object;

use super::unsupported_input::{build_deployment, list_blocking_reasons};

fn load_blocking_reasons(registry: &Registry, text: &str, overrides: &CliOverrides) -> Vec<String> {
    let source = SourceFile {
        name: "test.yaml".to_owned(),
        bytes: text.into(),
    };
    list_blocking_reasons(&registry.load_sources([source], overrides).unwrap())
}

#[test]
fn workload_without_adapter_blocks_pass() {
    let cluster_api = "cluster.x-k8s.io/v1beta2";
    let control_plane_api = "controlplane.cluster.x-k8s.io/v1beta2";
    for (version, kind, removed_systems) in [
        ("apps/v1", "Deployment", &["deployment"][..]),
        ("apps/v1", "StatefulSet", &["stateful-set"]),
        ("apps/v1", "DaemonSet", &["daemon-set"]),
        (
            cluster_api,
            "Cluster",
            &["cluster-upgrade", "control-plane"],
        ),
        (cluster_api, "MachineDeployment", &["machine-deployment"]),
        (control_plane_api, "KubeadmControlPlane", &["control-plane"]),
    ] {
        let mut systems = BUILT_IN_SYSTEMS.to_vec();
        systems.retain(|system| !removed_systems.contains(&system.name));
        let registry = Registry::new(&systems);
        let object = format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: app}}}}\n");
        let expected = format!(
            "test.yaml: {kind} app: no registered system checks kind {kind}; use --harmless {kind} to ignore it"
        );
        for text in [format!("{}---\n{object}", build_deployment("web")), object] {
            let mut overrides = CliOverrides::default();
            let reasons = load_blocking_reasons(&registry, &text, &overrides);
            assert!(reasons.contains(&expected), "{reasons:?}");

            overrides.harmless_kinds.push(kind.to_owned());
            let reasons = load_blocking_reasons(&registry, &text, &overrides);
            assert!(reasons.is_empty(), "{reasons:?}");
        }
    }
}

#[test]
fn adapter_error_skips_later_adapters_for_that_object_only() {
    let validating = ManifestAdapter {
        group: "",
        kind: "Widget",
        read: |object, _| object.get_path("spec").read_value::<u32>().map(drop),
    };
    let failing = ManifestAdapter {
        read: |object, _| Err(object.get_path("spec").create_error("second adapter")),
        ..validating
    };
    let text = "{kind: Widget, metadata: {name: invalid}, spec: -1}\n---\n\
                {kind: Widget, metadata: {name: valid}, spec: 1}";
    let documents = yaml::parse_documents(text.as_bytes()).unwrap().into_iter();
    let objects = Vec::from_iter(documents.map(|node| Object::new("test.yaml", node)));
    let context =
        ManifestContext::from_objects(&objects, &[&validating, &failing], &CliOverrides::default());
    let errors = context
        .errors
        .iter()
        .map(|(title, error)| (title.as_str(), error.to_string().contains("second adapter")));
    assert_eq!(
        Vec::from_iter(errors),
        [
            ("test.yaml: Widget invalid", false),
            ("test.yaml: Widget valid", true)
        ]
    );
    assert!(context.skipped.is_empty());
}

//! `rollcheck check` on a release payload directory or a component's manifest directory.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::support::{CommandOutput, resolve_shared_path, run_rollcheck};

const PROFILE_ANNOTATION: &str =
    "include.release.openshift.io/self-managed-high-availability: 'true'";

fn build_named_object(
    name: &str,
    version: &str,
    kind: &str,
    annotation: &str,
    rest: &str,
) -> String {
    format!(
        "apiVersion: {version}
kind: {kind}
metadata:
  name: {name}
  annotations:
    {PROFILE_ANNOTATION}
    {annotation}
{rest}
"
    )
}

fn build_object(version: &str, kind: &str, annotation: &str, rest: &str) -> String {
    build_named_object("it", version, kind, annotation, rest)
}

const DEPLOYMENT_SPEC: &str = "spec:
  selector: {matchLabels: {app: it}}
  template:
    metadata: {labels: {app: it}}
    spec: {containers: [{name: main, ports: [{containerPort: 80}]}]}";
const OPERATOR_STATUS: &str = "status: {versions: [{name: operator, version: 0.0.1-snapshot}]}";

fn build_operator() -> String {
    let deployment = build_object("apps/v1", "Deployment", "", DEPLOYMENT_SPEC);
    let status = build_object(
        "config.openshift.io/v1",
        "ClusterOperator",
        "",
        OPERATOR_STATUS,
    );
    format!("{deployment}---\n{status}")
}

fn build_namespace(name: &str) -> String {
    build_named_object(name, "v1", "Namespace", "", "")
}

fn build_service(namespace: &str) -> String {
    build_object("v1", "Service", "", &format!("  namespace: {namespace}"))
}

fn create_directory(files: &[(&str, &str)]) -> TempDir {
    let directory = TempDir::new().unwrap();
    for (name, text) in files {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    directory
}

#[track_caller]
fn assert_check_output(path: &Path, flags: &[&str], code: i32, expected: &str) {
    let arguments = [&["check", path.to_str().unwrap()], flags].concat();
    let CommandOutput {
        code: exit_code,
        stdout,
        stderr,
    } = run_rollcheck(&arguments, "");
    let output_text = (stdout + &stderr)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    assert!(
        exit_code == code && output_text.contains(expected),
        "{exit_code}: {output_text}"
    );
}

#[test]
fn payload_is_checked_against_standard_order() {
    for (level, code, expected) in [
        ("70", 0, "an update of 4 manifests"),
        ("07", 1, "network starts before kube-apiserver has finished"),
    ] {
        let directory = create_directory(&[
            ("0000_20_kube-apiserver-operator_0.yaml", &build_operator()),
            (
                &format!("0000_{level}_cluster-network-operator_0.yaml"),
                &build_operator(),
            ),
            ("image-references", "kind: ImageStream"),
            ("old/0000_41_a_0.yaml", &build_operator()),
        ]);
        assert_check_output(directory.path(), &[], code, expected);
    }
}

#[test]
fn filters_and_crds_are_read_from_files() {
    let preview = "release.openshift.io/feature-set: TechPreviewNoUpgrade";
    let spec = "spec: {group: example.com, names: {kind: Widget}}";
    let definition = build_object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        preview,
        spec,
    );
    let directory = create_directory(&[
        (
            "0000_05_a_0.yaml",
            &build_object("example.com/v1", "Widget", preview, ""),
        ),
        (
            "0000_05_a_1.yaml",
            &build_object("example.org/v1", "Widget", "", ""),
        ),
        ("0000_10_a_0.yaml", &definition),
    ]);
    let path = directory.path();
    assert_check_output(path, &[], 0, "2 manifests filtered out");
    let set = "featureSet=TechPreviewNoUpgrade";
    assert_check_output(
        path,
        &["--set", set],
        2,
        "has CustomResourceDefinition it (required by Widget",
    );
    assert_check_output(
        path,
        &["--set", set, "--set", "existing=[]"],
        1,
        "the kind Widget is not defined",
    );
    assert_check_output(
        path,
        &["--set", set, "--set", "mode=install"],
        0,
        "an install",
    );
    assert_check_output(
        path,
        &["--set", "profile=other"],
        2,
        "the filters exclude every manifest",
    );
}

#[test]
fn unprefixed_file_gets_level_50_and_repository_name() {
    let model = |first| {
        format!(
            "system: run-levels\npayload: web/manifests\norder: [{{first: {first}, then: 50_web}}]"
        )
    };
    let directory = create_directory(&[
        ("web/manifests/0000_30_early_0.yaml", &build_operator()),
        ("web/manifests/0000_90_late_0.yaml", &build_operator()),
        ("web/manifests/01-operator.yaml", &build_operator()),
        ("early.yaml", &model("early")),
        ("late.yaml", &model("late")),
    ]);
    let path = |name| directory.path().join(name);
    assert_check_output(&path("web"), &[], 0, "an update of 6 manifests");
    assert_check_output(&path("early.yaml"), &[], 0, "1 ordering constraint");
    assert_check_output(&path("late.yaml"), &[], 1, "0000_50_web_01-operator.yaml");
}

#[test]
fn model_file_in_payload_directory_is_checked() {
    let model = "system: run-levels\npayload: .\norder: [{first: b, then: a}]";
    let directory = create_directory(&[
        ("0000_10_a_0.yaml", &build_operator()),
        ("0000_20_b_0.yaml", &build_operator()),
        ("model.yaml", model),
    ]);
    assert_check_output(directory.path(), &[], 1, "a starts before b");
}

#[test]
fn invalid_payload_file_is_rejected() {
    let unquoted = build_operator().replace("'true'", "true");
    for (text, expected) in [
        (&*unquoted, "0000_10_a_0.yaml:6: include.release"),
        (
            &build_operator().replace("annotations:", "annotations:\n    other: 1"),
            ":6: other: expected a string",
        ),
        (
            &build_operator().replace(
                "annotations:",
                "annotations:\n    release.openshift.io/delete: 'no'",
            ),
            ":6: release",
        ),
        (
            &build_operator().replace("  name: it", "  generateName: it"),
            ":1: the object has no metadata.name",
        ),
        (
            &format!("{0}---\n{0}", build_namespace("a")),
            ":10: duplicate Namespace a in this file",
        ),
        (
            &build_namespace("a").replace("apiVersion: v1\n", ""),
            "no `apiVersion`",
        ),
        ("kind: List\nitems: []", "the document is a List"),
        ("a: [", "0000_10_a_0.yaml:1:"),
        ("colour: blue", "no `kind`"),
        ("# nothing", "no manifests"),
    ] {
        assert_check_output(
            create_directory(&[("0000_10_a_0.yaml", text)]).path(),
            &[],
            2,
            expected,
        );
    }
}

#[test]
fn operator_without_versions_fails_update_and_install() {
    let directory = create_directory(&[(
        "0000_50_a_0.yaml",
        &build_operator().replace(OPERATOR_STATUS, ""),
    )]);
    for mode in ["mode=update", "mode=install"] {
        assert_check_output(
            directory.path(),
            &["--set", mode],
            1,
            "status.versions is empty",
        );
    }
}

#[test]
fn verdict_depending_on_previous_release_requires_previous() {
    let directory = create_directory(&[
        ("new/0000_10_a_0.yaml", &build_service("one")),
        ("new/0000_20_b_0.yaml", &build_service("two")),
        ("new/0000_70_c_0.yaml", &build_namespace("one")),
        ("new/0000_70_c_1.yaml", &build_namespace("two")),
        (
            "both/0000_05_x_0.yaml",
            &format!("{}---\n{}", build_namespace("one"), build_namespace("two")),
        ),
        ("half/0000_05_x_0.yaml", &build_namespace("one")),
        (
            "half/0000_05_x_1.yaml",
            &build_namespace("two").replace("self-managed", "other"),
        ),
        (
            "model.yaml",
            "system: run-levels\npayload: new\nprevious: both",
        ),
    ]);
    let path = |name| directory.path().join(name);
    for expected in [
        "Namespace one (required by Service it (0000_10_a_0.yaml)); Namespace two",
        "--set previous=",
    ] {
        assert_check_output(&path("new"), &[], 2, expected);
    }
    let previous = |name| format!("previous={}", path(name).display());
    assert_check_output(&path("new"), &["--set", &previous("both")], 0, "pass");
    assert_check_output(
        &path("new"),
        &["--set", &previous("half")],
        1,
        "Namespace two does not exist",
    );
    assert_check_output(
        &path("new"),
        &["--set", &previous("none")],
        2,
        "is not a directory",
    );
    assert_check_output(&path("new"), &["--set", "mode=install"], 0, "pass");
    assert_check_output(&path("model.yaml"), &[], 0, "pass");
}

#[test]
fn order_depending_on_new_namespace_requires_previous() {
    let directory = create_directory(&[
        ("p/0000_50_a_0.yaml", &build_namespace("one")),
        ("p/0000_50_b_0.yaml", &build_service("one")),
        (
            "model.yaml",
            "system: run-levels\npayload: p\norder: [{first: a, then: b}]",
        ),
    ]);
    let (model, payload) = (
        directory.path().join("model.yaml"),
        directory.path().join("p"),
    );
    assert_check_output(&model, &[], 2, "Namespace one");
    let previous = format!("previous={}", payload.display());
    assert_check_output(&model, &["--set", &previous], 1, "b starts before a");
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn included_workloads_and_subdirectories_are_checked() {
    let spec = DEPLOYMENT_SPEC
        .replace("80}", "80, hostPort: 80}")
        .replace("spec:\n", "spec:\n  replicas: 3\n");
    let preview = "release.openshift.io/feature-set: TechPreviewNoUpgrade";
    let deadlocking = build_object("apps/v1", "Deployment", preview, &spec);
    let top_level = create_directory(&[
        ("0000_50_a_0.yaml", &build_namespace("a")),
        ("0000_50_a_1.yaml", &deadlocking),
    ]);
    assert_check_output(top_level.path(), &[], 0, "pass");
    let set = ["--set", "featureSet=TechPreviewNoUpgrade"];
    assert_check_output(top_level.path(), &set, 1, "Deployment it");

    let nested = create_directory(&[
        ("0000_50_a_0.yaml", &build_namespace("a")),
        ("apps/web.yaml", &deadlocking),
    ]);
    assert_check_output(nested.path(), &[], 1, "web.yaml: Deployment it");
    let report = ["--format", "json"];
    assert_check_output(nested.path(), &report, 1, "not part of the payload: apps");
}

#[test]
#[ignore = "needs the list of real names"]
fn shared_payload_names_get_exhaustive_verdicts() {
    let names = fs::read_to_string(resolve_shared_path("manifests/payload-names.txt")).unwrap();
    let names = (names.lines()).filter(|name| !name.is_empty() && !name.starts_with('#'));
    let directory = create_directory(&names.map(|name| (name, "")).collect::<Vec<_>>());
    for mode in ["mode=update", "mode=install", "mode=reconcile"] {
        let expected =
            "0000_10-helm-chart-repository.crd.yaml does not match 0000_<level>_<component>_";
        assert_check_output(directory.path(), &["--set", mode], 1, expected);
        assert_check_output(directory.path(), &["--set", mode], 1, "converges holds");
    }
}

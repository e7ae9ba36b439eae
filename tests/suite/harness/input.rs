//! Parsing of model files and manifests.

use std::fs;

use rollcheck::input::{CliOverrides, SourceFile};
use serde_json::{Value, json};

use crate::support::{
    REGISTRY, load_inputs, resolve_shared_path, run_rollcheck, run_rollcheck_with_env,
};

const MODEL: &str = "system: machine-deployment\nreplicas: 1..2\nmaxSurge: 25%\n\
                     environment:\n  brokenTemplate: true\n";
const MANIFEST: &str = "\
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata:
  name: workers
spec:
  clusterName: lab
  replicas: 3
  strategy:
    rollingUpdate:
      maxSurge: 2
";

/// Disables the stale-cache search, which these tests do not need.
const NO_STALE_CACHE_FLAG: &str = "--set=environment.staleCache=false";

fn build_manifest_json() -> Value {
    json!({
        "apiVersion": "cluster.x-k8s.io/v1beta1",
        "kind": "MachineDeployment",
        "metadata": {"name": "workers"},
        "spec": {"clusterName": "lab", "replicas": 3, "strategy": {"rollingUpdate": {"maxSurge": 2}}},
    })
}

fn load_configs(bytes: impl Into<Vec<u8>>) -> Vec<Value> {
    let (name, bytes) = ("test.yaml".to_owned(), bytes.into());
    let inputs = REGISTRY.load_sources([SourceFile { name, bytes }], &CliOverrides::default());
    let sweeps = inputs.unwrap_or_else(|error| panic!("{error}")).sweeps;
    let combinations = sweeps.iter().flat_map(|sweep| &sweep.combinations);
    combinations
        .map(|combination| combination.configured.serialize_config().into())
        .collect()
}

fn get_load_error(text: &str) -> String {
    load_inputs(text).err().expect("loading fails").to_string()
}

#[test]
fn encodings_and_line_endings_are_equivalent() {
    for text in [MODEL, MANIFEST] {
        let with_bom = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16_le: Vec<u8> = with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let utf16_be: Vec<u8> = with_bom.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let latin1 = [b"# caf\xe9\n", text.as_bytes()].concat();
        let with_separators = format!("---\n# Source: chart/a.yaml\n---\n{text}...\n---\n").into();
        assert!(!load_configs(text).is_empty());
        for bytes in [with_bom.into(), utf16_le, utf16_be, latin1, with_separators] {
            assert_eq!(load_configs(bytes), load_configs(text));
        }
    }
}

#[test]
fn scalar_spellings_are_equivalent() {
    for (from, to) in [("true", "yes"), ("true", "On"), ("1..2", r#"["1", 2.0]"#)] {
        assert_eq!(
            load_configs(MODEL.replace(from, to)),
            load_configs(MODEL),
            "{to}"
        );
    }
    let paused = load_inputs(&format!("{MANIFEST}  paused: yes\n")).unwrap();
    assert!(paused.sweeps[0].info.notes[0].contains("paused"));
}

#[test]
fn lists_and_json_load_same_objects() {
    let object = build_manifest_json();
    let mut without_kind = object.clone();
    (without_kind.as_object_mut().unwrap()).retain(|key, _| key == "metadata" || key == "spec");
    let version = &object["apiVersion"];
    let emoji = r#"{"kind": "ConfigMap", "data": {"a": "\ud83d\ude00 \/"}}"#;
    for text in [
        format!("{object:#}").replace("  ", "\t"),
        format!("[{object}]"),
        format!("{emoji}\n{object:#}\n"),
        format!("apiVersion: v1\nitems:\n- null\n- {object}\n-\nkind: List\n"),
        json!({"kind": "List", "items": [{"kind": "List", "items": [object]}]}).to_string(),
        json!({"apiVersion": version, "kind": "MachineDeploymentList", "items": [without_kind]})
            .to_string(),
    ] {
        assert_eq!(
            load_configs(text.as_str()),
            load_configs(MANIFEST),
            "{text}"
        );
    }
}

#[test]
fn helm_dry_run_header_and_notes_are_ignored() {
    let head = "NAME: lab\nLAST DEPLOYED: Mon Jan  4 10:00:00 2027\nHOOKS:\nMANIFEST:\n---\n";
    let text = format!("{head}{MANIFEST}\nNOTES:\n1. Get the URL: run this: `kubectl`\n");
    assert_eq!(load_configs(text), load_configs(MANIFEST));
}

#[test]
fn on_delete_strategy_selects_on_delete_planner() {
    let text = MANIFEST.replace("rollingUpdate:\n      maxSurge: 2", "type: OnDelete");
    assert_eq!(load_configs(text)[0]["planner"], "capi-ondelete");
}

#[test]
fn anchors_merge_keys_and_duplicate_keys_match_kubectl() {
    let merged = MANIFEST.replace(
        "spec:\n",
        "base: &base {clusterName: other, replicas: 9}\nspec:\n  <<: *base\n",
    );
    let merged_last = MANIFEST.replace(
        "replicas: 3",
        "replicas: 9\n  <<: [{replicas: 3}, {replicas: 8}]",
    );
    let repeated = MANIFEST.replace("spec:\n", "spec:\n  replicas: 9\n");
    for text in [merged, merged_last, repeated] {
        assert_eq!(load_configs(text), load_configs(MANIFEST));
    }
    let model = "replicas: 2\n<<: {system: machine-deployment, replicas: 9}";
    assert_eq!(load_configs(model)[0]["replicas"], 2);
}

#[test]
fn variables_are_required_only_in_used_fields() {
    let template = (MANIFEST.replace("workers", "${UNSET_NAME}-md"))
        .replace("lab", "${UNSET##*-}\n  cidrs: [${UNSET_CIDR}]")
        .replace("replicas: 3", "replicas: ${UNSET_COUNT:-${WORKERS}}")
        .replace("\n      maxSurge: 2", " {maxSurge: ${UNSET_SURGE:=50%}}");
    let check = ["check", "-", NO_STALE_CACHE_FLAG, "--format", "json"];
    let output = run_rollcheck_with_env(&[("WORKERS", "2")], &check, &template);
    let report: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
    assert_eq!(report["checks"][0]["config"]["replicas"], 2);
    assert_eq!(report["checks"][0]["config"]["maxSurge"], "50%");

    let output = run_rollcheck(&check, &template);
    assert_eq!(output.code, 2);
    assert!(
        output
            .stderr
            .contains("stdin:8: spec.replicas: environment variable WORKERS is not set")
    );
    assert_eq!(
        run_rollcheck(
            &["check", "-", NO_STALE_CACHE_FLAG, "--set", "replicas=2"],
            &template
        )
        .code,
        0
    );
}

#[test]
fn variable_can_expand_to_mapping() {
    let text = MANIFEST.replace("\n      maxSurge: 2", r#" ${UNSET_LIMITS:={"maxSurge":2}}"#);
    assert_eq!(load_configs(text), load_configs(MANIFEST));
}

#[test]
fn input_errors_include_file_line_and_nearest_key() {
    for (text, expected) in [
        (
            MODEL.replace("system", "sytem"),
            ":1: unknown key `sytem`; did you mean `system`?",
        ),
        (
            MODEL.replace("system: machine-deployment", "startUnavailable: 1"),
            ":1: the model has no `system`; add `system: machine-deployment`",
        ),
        (
            MODEL.replace("machine-d", "machineD"),
            "did you mean `machine-deployment`?",
        ),
        (
            MODEL.replace("maxSurge", "maxSruge"),
            ":3: unknown key `maxSruge`; did you mean `maxSurge`?",
        ),
        (MODEL.repeat(2), ":6: duplicate key `system`"),
        (
            MANIFEST.replace("kind:", "Kind:"),
            ":1: the object has no `kind`",
        ),
        (
            MANIFEST.replace("replicas", "replica"),
            ":7: spec: unknown key `replica`; did you mean `replicas`?",
        ),
        (
            MANIFEST.replace("maxSurge", "maxsurge"),
            ":10: spec.strategy.rollingUpdate: unknown key `maxsurge`",
        ),
        (
            MANIFEST.replace("3", "[1, 2]"),
            ":7: spec.replicas: expected a scalar",
        ),
        (
            MANIFEST.replace("3", "-3"),
            ":7: spec.replicas: invalid value",
        ),
        (
            MANIFEST.replace("3", "{{ .Values.replicas }}"),
            "helm template",
        ),
        (
            MANIFEST.replace("v1beta1", "v1beta2"),
            ":8: spec.strategy: unknown field in v1beta2",
        ),
    ] {
        let error = get_load_error(&text);
        assert!(
            error.starts_with("test.yaml:") && error.contains(expected),
            "{error}"
        );
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn set_planner_is_equivalent_to_planner_flag() {
    let mixed = format!("{MODEL}---\nsystem: deployment\n");
    let report = |paths: &[&str], flags: &[&str]| {
        let output = run_rollcheck(&[&["check"], paths, flags].concat(), &mixed);
        let without_timings = output.stdout.lines().filter(|line| !line.ends_with(" s"));
        (output.code, without_timings.collect::<Vec<_>>().join("\n"))
    };
    for paths in [&["-"][..], &[]] {
        let set = report(paths, &["--set", "planner=capi-ondelete"]);
        assert_eq!(set, report(paths, &["--planner", "capi-ondelete"]));
        assert!(set.1.contains("skipped: "), "{set:?}");
    }
    let sweep = report(&["-"], &["--set", "planner=[capi-rolling, capi-inplace]"]);
    assert!(
        sweep.1.contains("deployment does not call capi-rolling or"),
        "{sweep:?}"
    );
    let misspelled = run_rollcheck(&["check", "-", "--set", "planner=capi-roling"], &mixed);
    assert!(
        misspelled.code == 2
            && misspelled
                .stderr
                .contains(r#"unknown planner "capi-roling""#),
        "{misspelled:?}"
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn input_exceeding_limits_is_rejected() {
    let level = |n| format!("a{}: &a{0} [{}]\n", n + 1, format!("*a{n},").repeat(10));
    let billion_laughs = format!("a0: &a0 x\n{}", (0..9).map(level).collect::<String>());
    let long = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(200));
    let wide = "system: machine-deployment\nreplicas: 1..300\nmaxSurge: 1..300\n---\n";
    for (text, expected) in [
        ("[".repeat(100_000), "nesting limit of 128"),
        ("- ".repeat(100_000), "nesting limit of 128"),
        (billion_laughs, "aliases expand to"),
        (long, "aliases expand beyond the text size limit"),
        (
            MODEL.replace("1..2", "0..999999999999"),
            "more than 100000 combinations",
        ),
        (
            wide.repeat(3),
            ":9: this model makes the run exceed the limit of 250,000 combinations",
        ),
    ] {
        let error = get_load_error(&text);
        assert!(error.contains(expected), "{error}");
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len((64 << 20) + 1).unwrap();
    let error = SourceFile::read(file.path()).err().unwrap();
    assert!(error.to_string().contains("64 MiB"));
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn unrelated_objects_are_summarized_in_one_line() {
    let others = "kind: Service\n---\nkind: ConfigMap\n---\n".repeat(2000);
    let rollout = "kind: Rollout\nmetadata: {name: db}\n---\n";
    let output = run_rollcheck(
        &["check", "-", NO_STALE_CACHE_FLAG],
        &format!("{others}{rollout}{MANIFEST}"),
    );
    assert_eq!(output.code, 0);
    assert!(
        output
            .stdout
            .contains("skipped: ConfigMap ×2000, Service ×2000: ")
    );
    assert!(output.stdout.contains("skipped: stdin: Rollout db: "));
    assert_eq!(
        run_rollcheck(&["check", "-", NO_STALE_CACHE_FLAG], &others).code,
        2
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn skipped_input_that_may_affect_verdict_blocks_pass() {
    for (other, code, reason) in [
        (MANIFEST.replace("clusterName", "x"), 2, "patch"),
        (MANIFEST.replace("v1beta1", "v1alpha3"), 2, "v1alpha3"),
        (MANIFEST.replace("cluster.x-k8s.io/", ""), 2, "apiVersion"),
        ("resources: [a]\npatches: [b]".to_owned(), 2, "kustomize"),
        (MANIFEST.replace("x-k8s.io", "k8s.io"), 0, "cluster.k8s.io"),
    ] {
        let output = run_rollcheck(
            &["check", "-", NO_STALE_CACHE_FLAG],
            &format!("{MANIFEST}---\n{other}"),
        );
        assert!(
            output.code == code && output.stdout.contains(reason),
            "{output:?}"
        );
    }
}

#[test]
fn directory_is_read_in_order_without_hidden_files() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("a")).unwrap();
    for (name, text) in [
        ("b.YML", MODEL),
        ("a/z.yaml", MODEL),
        (".hidden.yaml", "["),
        ("notes.txt", "["),
        ("values.yaml", "replicas: 2\nimage: web\nservice: {}"),
    ] {
        fs::write(directory.path().join(name), text).unwrap();
    }
    #[cfg(unix)]
    for (target, link) in [("nowhere", ".#b.yaml"), ("nowhere", "result"), ("a", "c")] {
        std::os::unix::fs::symlink(target, directory.path().join(link)).unwrap();
    }
    let inputs = REGISTRY
        .load_paths(&[directory.path().to_owned()], &CliOverrides::default())
        .unwrap();
    let names: Vec<_> = inputs.sweeps.iter().map(|sweep| &sweep.info.name).collect();
    assert!(matches!(names[..], [a, b] if a.ends_with("z.yaml") && b.ends_with("b.YML")));
    assert!(matches!(&inputs.skipped[..], [values] if !values.blocks_pass));

    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("..", directory.path().join("a/up")).unwrap();
        let error = REGISTRY
            .load_paths(&[directory.path().to_owned()], &CliOverrides::default())
            .err();
        assert!(error.unwrap().to_string().contains("up: symlink cycle to"));
    }
}

#[test]
#[ignore = "needs the shared directory"]
fn shared_machine_deployment_manifests_give_expected_results() {
    let counts = [
        ("WORKER_MACHINE_COUNT", "3"),
        ("CONTROL_PLANE_MACHINE_COUNT", "3"),
    ];
    for (name, variables, code, expected) in [
        (
            "01-capz-template-v1beta1",
            &counts[1..],
            0,
            "KubeadmControlPlane",
        ),
        ("02-md-v1beta2", &[], 2, "WORKER_MACHINE_COUNT is not set"),
        ("02-md-v1beta2", &counts, 0, "pass"),
        ("03-md-patch-fragment", &counts, 2, "patch"),
        (
            "08-capz-machinepool-decoy",
            &counts,
            0,
            "(AzureMachinePool)",
        ),
    ] {
        let path = resolve_shared_path(&format!("manifests/{name}.yaml"));
        let output = run_rollcheck_with_env(variables, &["check", path.to_str().unwrap()], "");
        let output_text = format!("{}{}", output.stdout, output.stderr);
        assert!(
            output.code == code && output_text.contains(expected),
            "{name}: {output_text}"
        );
    }
}

//! The shared test cases, and the corpus of third-party manifests.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::support::{resolve_shared_path, run_rollcheck, run_rollcheck_with_env};

#[test]
#[ignore = "needs the shared directory"]
fn shared_cases_give_expected_exit_code_and_output() {
    let table = fs::read_to_string(resolve_shared_path("cases/cases.tsv")).unwrap();
    let check_row = |row: &str| {
        let [input, flags, codes, expected] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("expected 4 columns: {row}");
        };
        let path = resolve_shared_path("cases").join(input);
        let mut arguments = vec!["check", path.to_str().unwrap()];
        arguments.extend(flags.split(' ').filter(|&flag| flag != "-"));
        let output = run_rollcheck(&arguments, "");
        // Removes the input path, which often contains the expected text, and undoes line wrapping.
        let output_text = (output.stdout + &output.stderr).replace(path.to_str().unwrap(), "");
        let normalized = output_text.split_whitespace().collect::<Vec<_>>().join(" ");
        let has_expected_code = codes.split('|').any(|code| code == output.code.to_string());
        let has_text = expected == "-" || normalized.contains(expected);
        (!has_expected_code || !has_text).then(|| {
            format!(
                "{input}: exit {}, has expected text: {has_text}",
                output.code
            )
        })
    };
    let rows: Vec<_> = table.lines().skip(1).collect();
    assert!(!rows.is_empty());
    assert_eq!(
        rows.into_iter().filter_map(check_row).collect::<Vec<_>>(),
        [""; 0]
    );
}

const WORKLOAD_KINDS: [&str; 5] = [
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "MachineDeployment",
    "KubeadmControlPlane",
];

/// An object has a verdict if `converges` is violated in one of its checks, or is decided in all of
/// them.
#[test]
#[ignore = "needs the shared directory"]
fn shared_corpus_gets_verdicts_for_97_percent() {
    let counts = [
        ("WORKER_MACHINE_COUNT", "3"),
        ("CONTROL_PLANE_MACHINE_COUNT", "3"),
    ];
    let (mut total, mut undecided) = (0, Vec::new());
    for entry in fs::read_dir(resolve_shared_path("corpus")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_none_or(|extension| extension != "yaml") {
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        let kinds = text.lines().filter_map(|line| line.strip_prefix("kind: "));
        let objects = kinds.filter(|kind| WORKLOAD_KINDS.contains(kind)).count();
        let arguments = ["check", path.to_str().unwrap(), "--format", "json"];
        let report: Value = run_rollcheck_with_env(&counts, &arguments, "")
            .stdout
            .parse()
            .unwrap_or_default();
        let find_objects = |verdicts: &[&str]| -> BTreeSet<&str> {
            let has_verdict = |check: &&Value| {
                let mut properties = check["properties"].as_array().unwrap().iter();
                properties.any(|property| {
                    property["name"] == "converges"
                        && verdicts.iter().any(|&v| property["verdict"] == v)
                })
            };
            let object = |check: &Value| {
                report["models"][check["model"].as_u64()? as usize]["object"].as_str()
            };
            let is_rollout = |title: &&str| {
                WORKLOAD_KINDS
                    .iter()
                    .any(|kind| title.contains(&format!(": {kind} ")))
            };
            let checks = report["checks"].as_array().into_iter().flatten();
            checks
                .filter(has_verdict)
                .filter_map(object)
                .filter(is_rollout)
                .collect()
        };
        let decided = &(&find_objects(&["holds"]) - &find_objects(&["incomplete", "sampled"]))
            | &find_objects(&["violated"]);
        total += objects;
        undecided.extend(std::iter::repeat_n(
            path,
            objects.saturating_sub(decided.len()),
        ));
    }
    println!(
        "{} of {total} objects have a verdict; undecided: {undecided:#?}",
        total - undecided.len()
    );
    assert!(total > 0 && undecided.len() * 100 <= total * 3);
}

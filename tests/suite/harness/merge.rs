//! `--shard` and `rollcheck merge`.

use std::fs;

use rollcheck::harness::{ReportMerger, RunResult};
use rollcheck::input::SourceFile;
use rollcheck::report::{OutputFormat, save_result};
use serde_json::{Value, json};

use crate::report::formats::{SURGE_VIOLATION_MODEL, parse_junit_cases, render_report};
use crate::support::{CommandOutput, REGISTRY, run_rollcheck};

const MODELS: &str = "\
system: machine-deployment
replicas: 1..3
maxSurge: 0..1
maxUnavailable: 0..1
---
system: machine-deployment
replicas: 1..2
environment: {countDeleting: [true, false]}
expect: {surge-bound: violated}
---
system: machine-deployment
";

fn run_shard(models: &str, shard: &str) -> String {
    run_rollcheck(
        &["check", "-", "--format", "json", "--shard", shard],
        models,
    )
    .stdout
}

fn run_merge(flags: &[&str], reports: &[&str]) -> CommandOutput {
    run_rollcheck(&[&["merge", "-"], flags].concat(), &reports.concat())
}

fn strip_timings(json: &str) -> Vec<&str> {
    json.lines()
        .filter(|l| !l.contains("\"seconds\""))
        .collect()
}

#[test]
fn merged_shards_equal_unsharded_report() {
    let directory = tempfile::tempdir().unwrap();
    for (name, index) in [("a.json", "2/3"), ("b.json", "0/3"), ("c.json", "1/3")] {
        let resaved = format!("\u{feff}{}", run_shard(MODELS, index).replace('\n', "\r\n"));
        fs::write(directory.path().join(name), resaved).unwrap();
    }
    let path = directory.path().to_str().unwrap();
    let unsharded = run_rollcheck(&["check", "-", "--format", "json"], MODELS);
    // In the second iteration, the directory also contains the trace files written by the first.
    for _ in 0..2 {
        let merged = run_rollcheck(&["merge", path, "--format", "json", "--out", path], "");
        assert_eq!((merged.code, unsharded.code), (0, 0), "{}", merged.stderr);
        assert_eq!(
            strip_timings(&merged.stdout),
            strip_timings(&unsharded.stdout)
        );
    }
}

#[test]
fn merge_accepts_maximum_shard_count() {
    assert_eq!(run_merge(&[], &[&run_shard(MODELS, "0/100000")]).code, 3);
    let rejected = run_rollcheck(&["check", "-", "--shard", "0/100001"], MODELS);
    assert!(
        rejected.code == 2 && rejected.stderr.contains("at most 100000"),
        "{rejected:?}"
    );
}

#[test]
fn missing_expected_violation_is_reported_only_by_merge() {
    let model = "system: machine-deployment\nreplicas: 1..2\nexpect: {surge-bound: violated}";
    assert_eq!(
        run_rollcheck(&["check", "-", "--shard", "0/2"], model).code,
        0
    );
    let [first, second] = ["0/2", "1/2"].map(|index| run_shard(model, index));
    assert_eq!(run_merge(&[], &[&first, &second]).code, 1);
    assert_eq!(run_merge(&[], &[&first]).code, 3);
}

#[test]
fn missing_shard_never_passes() {
    let [first, last] = ["0/3", "2/3"].map(|index| run_shard(MODELS, index));
    let output = run_merge(&[], &[&first, &last]);
    assert_eq!(output.code, 3);
    assert!(output.stdout.contains("shard 1/3 is missing") && !output.stdout.contains("holds"));
    let xml = run_merge(&["--format", "junit"], &[&first, &last]).stdout;
    assert!(parse_junit_cases(&xml).contains(&"shards error".to_owned()));
    assert_eq!(
        run_merge(&[], &[&run_shard("system: machine-deployment", "0/2")]).code,
        3
    );
    assert_eq!(
        run_merge(&[], &[&run_shard(SURGE_VIOLATION_MODEL, "0/2")]).code,
        1
    );
}

#[test]
fn missing_shard_makes_unreached_witness_incomplete() {
    let model = "{system: machine-deployment, environment: {brokenTemplate: [true, false]}}";
    let first = run_shard(model, "0/2");
    assert!(first.contains("unreached"));
    let output = run_merge(&[], &[&first]);
    assert!(
        output.code == 3 && !output.stdout.contains("unreached"),
        "{output:?}"
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn incompatible_shards_are_rejected() {
    let first = run_shard(MODELS, "0/2");
    let other_keys = run_shard(&format!("{MODELS}replicas: 2"), "1/2");
    let partial = run_merge(&["--format", "json"], &[&first]).stdout;
    let newer_format = first.replace("\"formatVersion\": 1", "\"formatVersion\": 2");
    for (second, expected) in [
        (&*first, "duplicate shard 0/2"),
        (&run_shard(MODELS, "1/3"), "shard count is 3, expected 2"),
        (&other_keys, "model stdin#3 differs in its keys"),
        (&partial, "has missingShards"),
        (&newer_format, "unsupported formatVersion 2"),
        (
            "{\"formatVersion\": 1, \"checks\": [",
            "not a complete `--format json` report",
        ),
    ] {
        let output = run_merge(&[], &[&first, second]);
        assert!(
            output.code == 2 && output.stderr.contains(expected),
            "{output:?}"
        );
    }
    let flags = ["check", "-", "--format", "json", "--shard"];
    let [one, other] = [
        ("0/2", "capi-rolling"),
        ("1/2", "capi-rolling@before-13020"),
    ]
    .map(|(index, planner)| {
        let command = format!("'{}' plan {planner}", env!("CARGO_BIN_EXE_rollcheck"));
        run_rollcheck(
            &[&flags[..], &[index, "--planner-cmd", &command]].concat(),
            SURGE_VIOLATION_MODEL,
        )
        .stdout
    });
    assert!(
        run_merge(&[], &[&one, &other])
            .stderr
            .contains("differs in its keys, flags")
    );
    assert!(run_merge(&[], &[]).stderr.contains("empty"));
}

fn collect_json_pointers(value: &Value, prefix: String, collected: &mut Vec<String>) {
    let mut descend = |key: &dyn std::fmt::Display, child| {
        collect_json_pointers(child, format!("{prefix}/{key}"), collected)
    };
    match value {
        Value::Array(items) => items.iter().take(1).for_each(|item| descend(&0, item)),
        Value::Object(entries) => entries.iter().for_each(|(key, child)| descend(key, child)),
        _ => {}
    }
    collected.push(prefix);
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn corrupt_report_never_panics_in_any_format() {
    let clean: Value = serde_json::from_str(&run_shard(SURGE_VIOLATION_MODEL, "0/3")).unwrap();
    let mut json_pointers = Vec::new();
    collect_json_pointers(&clean, String::new(), &mut json_pointers);
    let directory = tempfile::tempdir().unwrap();
    let (mut rejected, mut written) = (0, 0);
    for pointer in &json_pointers {
        for value in [
            json!(0),
            json!(7),
            json!(u64::MAX),
            json!(-1e300),
            json!([]),
            json!(null),
            json!("é".repeat(70_000)),
        ] {
            let mut corrupt = clean.clone();
            *corrupt.pointer_mut(pointer).unwrap() = value;
            let (name, bytes) = (pointer.clone(), corrupt.to_string().into());
            let mut merge = ReportMerger::default();
            if merge.add_stream(&SourceFile { name, bytes }).is_err() {
                rejected += 1;
                continue;
            }
            let report = merge.finish().unwrap();
            let saved =
                save_result(RunResult::Check(&report), directory.path(), &REGISTRY).unwrap();
            for format in [
                OutputFormat::Text,
                OutputFormat::Junit,
                OutputFormat::Markdown,
            ] {
                render_report(&report, format, &saved);
            }
            written += 1;
        }
    }
    assert!(rejected > 100 && written > 50, "{rejected} {written}");
}

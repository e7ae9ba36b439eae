//! `rollcheck replay` and `rollcheck explore`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use rollcheck::checker::SearchOptions;
use rollcheck::harness::JobRunner;
use rollcheck::input::{CliOverrides, SourceFile};
use rollcheck::model::TraceFile;

use crate::support::{CommandOutput, REGISTRY, check_inputs, run_rollcheck};

fn serialize_first_trace(model: &str) -> String {
    let report = check_inputs(model, SearchOptions::default());
    let file = report.checks[0].iter_trace_files().next().unwrap();
    serde_json::to_string_pretty(&file).unwrap()
}

fn build_broken_template_trace() -> String {
    serialize_first_trace(
        "{system: machine-deployment, planner: capi-rolling@before-13020, replicas: 3,
          startUnavailable: all, environment: {brokenTemplate: true, deletionOrder: unhealthy-first, revisionLag: false, staleCache: false}}",
    )
}

fn run_replay(trace: &str, flags: &[&str]) -> CommandOutput {
    run_rollcheck(&[&["replay", "-"], flags].concat(), trace)
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn every_bundled_counterexample_replays_identically() {
    let inputs = REGISTRY.load_paths(&[], &CliOverrides::default()).unwrap();
    let report = JobRunner::default().run_checks(&inputs, |configured, budget| {
        configured.check_properties(SearchOptions::default(), budget)
    });
    let files: Vec<TraceFile> = report
        .checks
        .iter()
        .flat_map(rollcheck::harness::CheckResult::iter_trace_files)
        .collect();
    assert!(files.len() > 20);
    for file in files {
        let source = SourceFile {
            name: file.name.clone(),
            bytes: serde_json::to_vec(&file).unwrap(),
        };
        let replayed = REGISTRY
            .replay_trace(&source, &CliOverrides::default())
            .unwrap();
        assert!(
            replayed.violated && replayed.trace.steps == file.trace.steps,
            "{}",
            file.name
        );
    }
}

#[test]
fn stored_traces_of_each_format_version_replay() {
    let files: Vec<_> = std::fs::read_dir("tests/data/traces").unwrap().collect();
    assert!(!files.is_empty());
    for file in files {
        let output = run_rollcheck(&["replay", file.unwrap().path().to_str().unwrap()], "");
        assert!(
            output.code == 1 && !output.stdout.contains("no longer enabled"),
            "{output:?}"
        );
    }
}

#[test]
fn fixed_planner_does_not_reproduce_violation() {
    assert_eq!(run_replay(&build_broken_template_trace(), &[]).code, 1);
    let command = format!("'{}' plan capi-rolling", env!("CARGO_BIN_EXE_rollcheck"));
    for flags in [["--planner", "capi-rolling"], ["--planner-cmd", &command]] {
        let fixed = run_replay(&build_broken_template_trace(), &flags);
        assert_eq!(fixed.code, 0);
        assert!(
            fixed
                .stdout
                .contains("no longer violates halts-when-broken"),
            "{fixed:?}"
        );
    }
}

#[test]
fn always_failing_planner_does_not_count_as_fix() {
    let failing = r#"while read -r _; do echo '{"error":true}'; done"#;
    let output = run_replay(&build_broken_template_trace(), &["--planner-cmd", failing]);
    assert!(
        output.code == 1 && output.stdout.contains("planner-total violated"),
        "{output:?}"
    );
}

#[test]
fn external_planner_trace_requires_explicit_planner() {
    let directory = tempfile::tempdir().unwrap();
    let binary = env!("CARGO_BIN_EXE_rollcheck");
    let command = format!("'{binary}' plan capi-rolling@before-13020");
    let model = "{system: machine-deployment, startUnavailable: 1, environment: {brokenTemplate: true, revisionLag: false, staleCache: false}}";
    let flags = [
        "check",
        "-",
        "--planner-cmd",
        &command,
        "--out",
        directory.path().to_str().unwrap(),
    ];
    let report = run_rollcheck(&flags, model).stdout;
    let line = report
        .lines()
        .find_map(|line| line.strip_prefix("replay: rollcheck "))
        .unwrap();
    let arguments = shlex::split(line).unwrap();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    assert_eq!(run_rollcheck(&arguments, "").code, 1);

    let without_planner = run_rollcheck(&arguments[..2], "");
    assert!(
        without_planner.code == 2 && without_planner.stderr.contains(&command),
        "{without_planner:?}"
    );
    assert_eq!(
        run_rollcheck(
            &[arguments[0], arguments[1], "--planner", "capi-rolling"],
            ""
        )
        .code,
        0
    );
}

#[test]
fn trace_without_planner_provenance_requires_explicit_planner() {
    let mut file: TraceFile = serde_json::from_str(&build_broken_template_trace()).unwrap();
    (file.planner_selection, file.config["planner"]) = (None, "capi-rolling".into());
    let trace = serde_json::to_string(&file).unwrap();
    assert_eq!(run_replay(&trace, &[]).code, 2);
    assert_eq!(run_replay(&trace, &["--planner", "capi-rolling"]).code, 0);
}

#[test]
fn reformatted_trace_gives_same_result() {
    let trace = build_broken_template_trace();
    let expected = run_replay(&trace, &[]).stdout;
    let compact = trace.parse::<serde_json::Value>().unwrap().to_string();
    for saved in [
        format!("\u{feff}{}", trace.replace('\n', "\r\n")),
        trace.replace("  ", "\t"),
        compact,
    ] {
        assert_eq!(run_replay(&saved, &[]).stdout, expected);
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn trace_larger_than_manifest_size_limit_replays() {
    let mut file: TraceFile = serde_json::from_str(&build_broken_template_trace()).unwrap();
    file.trace.steps[0].description.action = "long ".repeat(14 << 20);
    let output = run_replay(&serde_json::to_string(&file).unwrap(), &[]);
    assert_eq!(
        (output.code, output.stdout),
        (1, run_replay(&build_broken_template_trace(), &[]).stdout)
    );
}

#[test]
fn infinite_non_json_input_is_rejected() {
    for command in ["replay", "merge"] {
        let output = run_rollcheck(&[command, "/dev/zero"], "");
        assert!(
            output.code == 2 && output.stderr.contains("/dev/zero:1: "),
            "{output:?}"
        );
    }
}

#[test]
fn corrupt_trace_is_rejected_with_cause() {
    let trace = build_broken_template_trace();
    for (from, to, expected) in [
        (
            "\"formatVersion\": 1",
            "\"formatVersion\": 2",
            "stdin:2: unsupported formatVersion 2",
        ),
        (
            "\"choice\": \"plan\"",
            "\"choice\": \"invalid\"",
            "step 1 is not a valid machine-deployment action",
        ),
        (
            "\"initial\": 0",
            "\"initial\": 9",
            "initial state index 9 is out of range",
        ),
        (
            "\"loopStart\": null",
            "\"loopStart\": 99",
            "loopStart must be less than",
        ),
        ("\"replicas\": 3", "\"replicas\": \"3..4\"", "not a sweep"),
        ("\"trace\":", "\"track\":", "expected a trace file"),
    ] {
        let output = run_replay(&trace.replacen(from, to, 1), &[]);
        assert!(
            output.code == 2 && output.stderr.contains(expected),
            "{expected}: {output:?}"
        );
    }
}

#[test]
fn explorer_does_not_serve_working_directory() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::create_dir(directory.path().join("ui")).unwrap();
    std::fs::write(directory.path().join("ui/index.htm"), "a private file").unwrap();
    std::fs::write(
        directory.path().join("model.yaml"),
        "system: machine-deployment",
    )
    .unwrap();
    let mut child = Command::new(env!("CARGO_BIN_EXE_rollcheck"))
        .args(["explore", "model.yaml", "--port", "0"])
        .current_dir(&directory)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut line = String::new();
    BufReader::new(child.stderr.take().unwrap())
        .read_line(&mut line)
        .unwrap();
    let address = line.split('/').nth(2).unwrap_or_default();
    let get = |path: &str| {
        let connect = |_| {
            std::thread::sleep(Duration::from_millis(20));
            TcpStream::connect(address).ok()
        };
        let (mut stream, mut page) = ((0..500).find_map(connect)?, String::new());
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").ok()?;
        stream.read_to_string(&mut page).ok().map(|_| page)
    };
    let [page, status, local_file] = ["/", "/.status", "/ui/index.htm"].map(get);
    child.kill().unwrap();
    child.wait().unwrap();

    assert!(address.starts_with("127.0.0.1:"), "{line}");
    let [page, local_file] = [page, local_file].map(Option::unwrap);
    assert!(page.contains("Explorer") && !page.contains("a private file"));
    assert!(!local_file.contains("a private file"), "{local_file}");
    assert!(status.unwrap().contains("surge-bound"));
}

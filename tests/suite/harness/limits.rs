//! Time and memory limits apply in every phase, and partial results are reported.

use std::process::{Command, Stdio};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rollcheck::checker::SearchOptions;
use rollcheck::harness::JobRunner;
use serde_json::Value;

use crate::support::{disable_behaviours, load_inputs, run_rollcheck};

/// Violates its invariant within a few steps, and has too many states to fit in memory.
const OUT_OF_MEMORY_MODEL: &str = "{system: machine-deployment, replicas: 300, maxSurge: 25%, maxUnavailable: 25%, environment: {failures: 1, edits: 1}, invariants: {few: machines < 302}}";
const SMALL_VIOLATING_MODEL: &str = "{system: machine-deployment, planner: capi-rolling@before-13020, replicas: 3, maxUnavailable: 1, startUnavailable: all, environment: {brokenTemplate: true}}";
const TIMEOUT_MODEL: &str = "{system: machine-deployment, replicas: 3000, maxSurge: 25%, maxUnavailable: 25%, invariants: {any: machines >= 0}}";

fn run_json_command(arguments: &[&str], models: &str) -> (i32, Vec<Value>) {
    let output = run_rollcheck(&[arguments, &["-", "--format", "json"]].concat(), models);
    let report: Value = output.stdout.parse().expect(&output.stderr);
    (output.code, report["checks"].as_array().unwrap().clone())
}

fn get_finding<'a>(check: &'a Value, name: &str) -> &'a Value {
    let mut properties = check["properties"].as_array().unwrap().iter();
    properties
        .find(|property| property["name"] == name)
        .unwrap()
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn small_job_is_not_starved_by_large_jobs() {
    let models = [TIMEOUT_MODEL, SMALL_VIOLATING_MODEL, TIMEOUT_MODEL].join("\n---\n");
    let (code, checks) = run_json_command(&["check", "--timeout", "3s", "--threads", "1"], &models);
    assert_eq!(code, 1);
    assert_eq!(
        get_finding(&checks[1], "halts-when-broken")["verdict"],
        "violated"
    );
    assert!(checks[0]["cut"] == "time" && checks[2]["cut"] == "time");
}

#[test]
fn identical_workload_models_are_checked_once() {
    let build_manifest = |(name, replicas): (&str, u32)| {
        format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{replicas: {replicas}, selector: {{matchLabels: {{app: {name}}}}}, template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{containers: [{{name: c, image: i}}]}}}}}}}}"
        )
    };
    let run = |workloads: &[(&str, u32)]| {
        let manifests: Vec<_> = workloads.iter().copied().map(build_manifest).collect();
        let calls = AtomicUsize::new(0);
        let report = JobRunner::default().run_checks(
            &load_inputs(&manifests.join("\n---\n")).unwrap(),
            |system, budget| {
                calls.fetch_add(1, Relaxed);
                system.check_properties(SearchOptions::DEFAULT, budget)
            },
        );
        let states: Vec<_> = report
            .checks
            .iter()
            .map(|check| check.findings.states)
            .collect();
        (calls.into_inner(), states)
    };
    // Each Deployment has two scenarios.
    let (search_count, states) = run(&[("a", 1), ("b", 2), ("c", 1)]);
    assert_eq!((states.len(), search_count), (6, 4));
    assert_eq!(states[..2], states[4..]);
    assert_ne!(states[..2], states[2..4]);
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn timeout_interrupts_random_walk() {
    let workers = ["{replicas: 1000}"; 100].join(", ");
    let model = format!(
        "{{system: cluster-upgrade, concurrency: 20, detail: machines, machineDeployments: [{workers}]}}"
    );
    let (code, checks) = run_json_command(&["simulate", "--timeout", "1s"], &model);
    assert_eq!((code, &checks[0]["cut"]), (3, &"time".into()));
    assert_eq!(checks[0]["runs"], 0);
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn timeout_terminates_command_blocked_on_stdin() {
    for command in ["check", "simulate", "audit", "merge", "replay"] {
        let mut child = Command::new(env!("CARGO_BIN_EXE_rollcheck"))
            .args([command, "-", "--timeout", "100ms"])
            .stdin(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let _never_written = child.stdin.take();
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(3), "{command}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("--timeout"));
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn replay_reports_no_verdict_after_timeout() {
    let directory = tempfile::tempdir().unwrap();
    let out = directory.path().to_str().unwrap();
    assert_eq!(
        run_rollcheck(&["check", "-", "--out", out], SMALL_VIOLATING_MODEL).code,
        1
    );
    let mut files = std::fs::read_dir(out)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let trace = files.find(|path| path.to_str().unwrap().ends_with(".trace.json"));
    let flags = ["--planner-cmd", "sleep 60", "--timeout", "200ms"];
    let output = run_rollcheck(
        &[&["replay", trace.unwrap().to_str().unwrap()], &flags[..]].concat(),
        "",
    );
    assert_eq!(
        (output.code, output.stdout.as_str()),
        (3, ""),
        "{}",
        output.stderr
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn partial_results_are_reported_when_job_hangs() {
    let list = format!("[{}]", ["0"; 70].join(","));
    let slow = format!(
        "machines == 3 || {list}.all(a, {list}.all(b, {list}.all(c, machines + oldMachines >= 0)))"
    );
    let hanging = format!(
        "{{system: machine-deployment, replicas: 3, maxSurge: 50, maxUnavailable: 3, invariants: {{slow: '{slow}'}}}}"
    );
    let (code, checks) = run_json_command(
        &["check", "--timeout", "500ms"],
        &[SMALL_VIOLATING_MODEL, &hanging].join("\n---\n"),
    );
    assert_eq!((code, &checks[1]["cut"]), (1, &"time".into()));
}

#[test]
fn nested_cel_macros_are_limited_in_depth() {
    let check = |depth: usize| {
        let expression = format!(
            "{}machines >= 0{}",
            "[1, 2].all(x, ".repeat(depth),
            ")".repeat(depth)
        );
        let model = format!("system: machine-deployment\ninvariants:\n  deep: '{expression}'");
        run_rollcheck(&["check", "-"], &model)
    };
    let accepted = check(3);
    assert!(
        accepted.code == 0 && accepted.stdout.contains("deep"),
        "{accepted:?}"
    );
    let rejected = check(4);
    assert!(
        rejected.code == 2 && rejected.stderr.contains("stdin:3"),
        "{rejected:?}"
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn trace_memory_limit_keeps_shortest_traces() {
    let model = &disable_behaviours(
        "{system: machine-deployment, replicas: 1..30, invariants: {old-remain: oldMachines > 0}}",
    );
    let list_trace_presence = |flags: &[&str]| {
        let (code, checks) = run_json_command(&[&["check"], flags].concat(), model);
        assert_eq!(code, 1);
        let findings = checks.iter().map(|check| get_finding(check, "old-remain"));
        let violated = findings.filter(|property| property["verdict"] == "violated");
        Vec::from_iter(violated.map(|property| property["trace"].is_object()))
    };
    assert_eq!(list_trace_presence(&[]), [true; 30]);
    let limited = list_trace_presence(&["--max-memory", "8MiB", "--threads", "1"]);
    assert!(limited.len() == 30 && limited[0] && !limited[29] && limited.iter().rev().is_sorted());
    assert_eq!(
        list_trace_presence(&["--max-memory", "8MiB", "--threads", "3"]),
        limited
    );
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn allocation_failure_preserves_findings() {
    let script = "ulimit -v 250000; echo \"$1\" | \"$0\" check - --threads 1 --format json";
    let arguments = [
        "-c",
        script,
        env!("CARGO_BIN_EXE_rollcheck"),
        OUT_OF_MEMORY_MODEL,
    ];
    let output = Command::new("sh").args(arguments).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["checks"][0]["cut"], "memory");
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn sigint_leaves_no_temporary_file() {
    let model = &disable_behaviours(
        "{system: machine-deployment, replicas: 1..60, invariants: {old-remain: oldMachines > 0}}",
    );
    let directory = tempfile::tempdir().unwrap();
    let (file, out) = (
        directory.path().join("model.yaml"),
        directory.path().join("out"),
    );
    std::fs::write(&file, model).unwrap();
    let mut child = Command::new(env!("CARGO_BIN_EXE_rollcheck"))
        .args([
            "check".as_ref(),
            file.as_os_str(),
            "--out".as_ref(),
            out.as_os_str(),
        ])
        // The JSON report exceeds the pipe buffer, so the child cannot exit before the signal.
        .args(["--format", "json"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let has_temporary = || {
        let mut files = std::fs::read_dir(&out).into_iter().flatten().flatten();
        files.any(|file| file.file_name().to_string_lossy().starts_with('.'))
    };
    // `report.html` is written last, so this loop ends even if it misses every temporary file.
    while !has_temporary() && !out.join("report.html").exists() {
        assert_eq!(child.try_wait().unwrap(), None);
    }
    let pid = rustix::process::Pid::from_child(&child);
    rustix::process::kill_process(pid, rustix::process::Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(!has_temporary());
}

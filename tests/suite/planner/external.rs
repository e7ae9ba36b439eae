//! `--planner-cmd`: conforming external planners, and each kind of protocol error.

use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{CommandOutput, run_rollcheck};

const BINARY: &str = env!("CARGO_BIN_EXE_rollcheck");
const MODEL: &str = "{system: machine-deployment, replicas: 1..3, environment: {deletionOrder: unhealthy-first, revisionLag: false, staleCache: false}}";

fn build_planner_command(planner: &str) -> String {
    format!("'{BINARY}' plan {planner}")
}

/// Returns a command that sends `response` for requests that match the shell `pattern`, and
/// otherwise calls `capi-rolling`.
fn override_response(pattern: &str, response: &str) -> String {
    let built_in_command = build_planner_command("capi-rolling");
    format!(
        r#"while read -r line; do case "$line" in {pattern}) echo '{response}' ;; *) echo "$line" | {built_in_command} ;; esac; done"#
    )
}

fn run_check(command: &str, flags: &[&str]) -> CommandOutput {
    run_rollcheck(
        &[&["check", "-", "--planner-cmd", command], flags].concat(),
        MODEL,
    )
}

/// Returns the findings without state counts: an external planner reads more status fields, so its
/// state graph is larger.
fn parse_findings(output: &CommandOutput) -> Vec<Value> {
    let report: Value = output
        .stdout
        .parse()
        .unwrap_or_else(|_| panic!("{output:?}"));
    let checks = report["checks"].as_array().unwrap().iter();
    let findings = checks.flat_map(|check| {
        ["properties", "witnesses"]
            .into_iter()
            .flat_map(|list| check[list].as_array().unwrap())
    });
    let select_fields =
        |finding: &Value| ["name", "verdict", "excess", "needs"].map(|key| finding[key].clone());
    findings.flat_map(select_fields).collect()
}

/// Returns `replicas: property` for each violation, with the suffix ` (livelock)` for a lasso.
fn list_violations(command: &str) -> Vec<String> {
    let report: Value = run_check(command, &["--format", "json"])
        .stdout
        .parse()
        .unwrap();
    let mut found = Vec::new();
    for check in report["checks"].as_array().unwrap() {
        for property in check["properties"].as_array().unwrap() {
            let (name, replicas) = (
                property["name"].as_str().unwrap(),
                &check["config"]["replicas"],
            );
            let suffix = if property["trace"]["loopStart"].is_null() {
                ""
            } else {
                " (livelock)"
            };
            if property["verdict"] == "violated" {
                found.push(format!("{replicas}: {name}{suffix}"));
            }
        }
    }
    found
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn external_planner_matches_built_in_findings() {
    let model = "{system: machine-deployment, replicas: 1..2, environment: {edits: 1, editKinds: all, earlyDeletes: false, staleCache: false}}";
    for planner in [
        "capi-rolling",
        "capi-rolling@before-12812",
        "capi-ondelete",
        "capi-inplace",
    ] {
        let flags = ["check", "-", "--format", "json", "--planner", planner];
        let command = build_planner_command(planner);
        let external = run_rollcheck(&[&flags[..], &["--planner-cmd", &command]].concat(), model);
        assert!(
            parse_findings(&external) == parse_findings(&run_rollcheck(&flags, model)),
            "{planner}"
        );
    }
}

#[test]
fn requests_repeat_only_for_determinism_sample() {
    let directory = tempfile::tempdir().unwrap();
    let log = directory.path().join("requests");
    let command = format!(
        "tee '{}' | {}",
        log.display(),
        build_planner_command("capi-rolling")
    );
    assert_eq!(
        run_check(&command, &["--set", "environment.failures=0..1"]).code,
        0
    );
    let log = std::fs::read_to_string(log).unwrap();
    let mut seen = std::collections::HashSet::new();
    let first_repeat = log.lines().position(|line| !seen.insert(line)).unwrap();
    assert!(
        log.lines()
            .skip(first_repeat)
            .all(|line| seen.contains(line))
    );
    assert!(log.lines().count() - first_repeat <= 17 + first_repeat / 50);
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn each_property_detects_faulty_external_planner() {
    let start = r#"*'"replicas":2,"maxSurge"'*'"new":{"spec":0,'*"#;
    assert_eq!(
        list_violations(&override_response(start, r#"{"new":0,"old":[2]}"#)),
        ["2: converges"]
    );
    assert_eq!(
        list_violations(&override_response(start, r#"{"error":true}"#)),
        ["2: converges", "2: planner-total"]
    );
    assert_eq!(
        list_violations(&override_response(start, r#"{"new":2,"old":[2]}"#)),
        ["2: surge-bound"]
    );
    let scaled_up = r#"*'"replicas":1,"maxSurge"'*'"new":{"spec":1,'*"#;
    let oscillating = list_violations(&override_response(scaled_up, r#"{"new":0,"old":[1]}"#));
    assert_eq!(oscillating, ["1: converges (livelock)"]);
}

#[test]
fn planner_reasons_appear_in_traces() {
    for reasons in [
        r#"["new: test reason"]"#,
        r#""test reason""#,
        r#"{"new":"test reason"}"#,
    ] {
        let response = format!(r#"{{"new":3,"old":[1],"reasons":{reasons}}}"#);
        let output = run_check(&override_response("*", &response), &["--set", "replicas=1"]);
        assert!(
            output.stdout.contains("scales up v2 to 3: test reason"),
            "{output:?}"
        );
    }
}

#[test]
fn huge_replica_count_in_response_gives_incomplete() {
    let output = run_check(
        &override_response("*", r#"{"new":9223372036854775807,"old":[1]}"#),
        &["--set", "replicas=1"],
    );
    assert_eq!(output.code, 3, "{output:?}");
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn protocol_errors_exit_2_with_request_and_response() {
    let response = r#"{"new":0,"old":[1]}"#;
    let built_in_command = build_planner_command("capi-rolling");
    let cases: [(&str, &[&str]); 11] = [
        (
            "echo failure >&2; exit 7",
            &["exited before it responded", "status: 7", "stderr: failure"],
        ),
        ("no-such-planner", &["status: 127", "not found"]),
        ("exec >&-; sleep 60", &["closed stdout"]),
        ("sleep 60", &["did not respond within", "response: (empty)"]),
        (
            "printf '{'; sleep 60",
            &["did not respond within", "response: {"],
        ),
        ("yes noise >&2", &["did not respond within", "noise"]),
        (
            "echo Starting up; cat",
            &["sent an invalid response", "response: Starting up"],
        ),
        (
            &override_response("*", r#"{"new":1,"old":[]}"#),
            &["`old` has 0 entries, expected 1"],
        ),
        (
            &override_response("*", r#"{"new":1.5,"old":[1]}"#),
            &["sent an invalid response", "1.5"],
        ),
        (
            &format!("yes '{response}'"),
            &["more response lines than it received"],
        ),
        (
            &format!("{built_in_command}; echo bye"),
            &["more response lines than it received", "response: bye"],
        ),
    ];
    for (command, expected) in cases {
        let hangs = expected[0].contains("did not respond");
        let output = run_check(
            command,
            &["--planner-timeout", if hangs { "300ms" } else { "60s" }],
        );
        assert_eq!((output.code, output.stdout.as_str()), (2, ""), "{output:?}");
        assert!(
            output.stderr.contains(r#"request: {"replicas":"#),
            "{output:?}"
        );
        assert!(
            expected.iter().all(|text| output.stderr.contains(text)),
            "{output:?}"
        );
    }
    let unterminated_line = run_check("yes | tr -d '\\n'", &[]);
    assert!(
        unterminated_line.stderr.contains("longer than 4 MiB")
            && unterminated_line.stderr.len() < 5000
    );
}

/// Returns a command that serves `request_count` requests with `capi-rolling`, and then sleeps for
/// 600 s.
fn build_hanging_planner(request_count: usize) -> String {
    let built_in_command = build_planner_command("capi-rolling");
    format!(
        r#"n=0; while [ $n -lt {request_count} ] && read -r line; do echo "$line" | {built_in_command}; n=$((n+1)); done; sleep 600"#
    )
}

/// `--timeout` (exit code 3) expires before `--planner-timeout` (exit code 2), so exit code 3 shows
/// that `--timeout` interrupted the wait for the planner's response.
const SHORT_TIMEOUT_FLAGS: [&str; 4] = ["--timeout", "1s", "--planner-timeout", "20s"];

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn timeout_interrupts_planner_without_reporting_violation() {
    let levels = "{system: run-levels, manifests: [0000_10_a_0.yaml]}";
    for (command, planner, model) in [
        (&["check"][..], build_hanging_planner(0), MODEL),
        (&["check"], build_hanging_planner(0), levels),
        (&["check"], build_hanging_planner(4), MODEL),
        (
            &["check", "--engine", "stateright"],
            build_hanging_planner(4),
            MODEL,
        ),
        (&["simulate"], build_hanging_planner(4), MODEL),
    ] {
        let flags = ["-", "--planner-cmd", &planner];
        let output = run_rollcheck(&[command, &flags, &SHORT_TIMEOUT_FLAGS].concat(), model);
        assert!(
            output.code == 3 && !output.stdout.contains("violated"),
            "{output:?}"
        );
        assert!(
            output.stderr.contains("--timeout expired before planner"),
            "{output:?}"
        );
    }
    let hung = run_check(
        "sleep 600",
        &["--timeout", "20s", "--planner-timeout", "300ms"],
    );
    assert_eq!(hung.code, 2);
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn request_interrupted_by_timeout_is_not_a_difference() {
    let new = format!("cmd:{}", build_hanging_planner(4));
    let command = ["diff", "capi-rolling", &new, "-", "--format", "json"];
    let output = run_rollcheck(&[&command[..], &SHORT_TIMEOUT_FLAGS].concat(), MODEL);
    assert_eq!(output.code, 3, "{output:?}");
    assert_eq!(output.stdout.parse::<Value>().unwrap()["differingViews"], 0);
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn timeout_during_determinism_check_gives_incomplete() {
    let built_in_command = build_planner_command("capi-rolling");
    let hangs_on_repeat = format!(
        r#"while read -r line; do case "$seen" in *"$line"*) sleep 600 ;; esac; seen="$seen$line"; echo "$line" | {built_in_command}; done"#
    );
    let flags = [&["--set", "replicas=1"][..], &SHORT_TIMEOUT_FLAGS].concat();
    let output = run_check(&hangs_on_repeat, &flags);
    assert!(
        output.code == 3 && !output.stdout.contains("holds"),
        "{output:?}"
    );
}

#[test]
fn stateful_planner_is_rejected_as_nondeterministic() {
    let command = r#"n=0; while read -r line; do echo "{\"new\":$n,\"old\":[1]}"; n=1; done"#;
    let output = run_check(command, &["--set", "replicas=1"]);
    assert_eq!(output.code, 2);
    assert!(output.stderr.contains("is not deterministic"), "{output:?}");
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn planner_processes_terminate_with_rollcheck() {
    for (signal, times_out) in [
        (None, false),
        (None, true),
        (Some(Signal::INT), false),
        (Some(Signal::TERM), false),
        (Some(Signal::KILL), false),
    ] {
        // The planner and its child hold a FIFO open, so the reader gets EOF once both have exited.
        let directory = tempfile::tempdir().unwrap();
        let fifo = directory.path().join("alive");
        assert!(
            Command::new("mkfifo")
                .arg(&fifo)
                .status()
                .unwrap()
                .success()
        );
        let passes = signal.is_none() && !times_out;
        let foreground_command = match passes {
            true => build_planner_command("capi-rolling"),
            false => "wait".to_owned(),
        };
        let command = format!(
            "trap '' INT TERM HUP; exec 3>'{}'; sleep 600 & {foreground_command}",
            fifo.display()
        );
        let mut child = Command::new(BINARY)
            .args(["check", "models/machine-deployment/surge-342-fixed.yaml"])
            .args(["--planner-timeout", "10m", "--planner-cmd", &command])
            .args(["--timeout", if times_out { "2s" } else { "10m" }])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let fifo_reader = std::fs::File::open(&fifo).unwrap();
        if let Some(signal) = signal {
            kill_process(Pid::from_child(&child), signal).unwrap();
        }
        assert_eq!(child.wait().unwrap().success(), passes);

        let (sender, receiver) = std::sync::mpsc::channel();
        std::thread::spawn(move || sender.send(std::io::read_to_string(fifo_reader).is_ok()));
        assert_eq!(
            receiver.recv_timeout(Duration::from_secs(60)),
            Ok(true),
            "{signal:?}"
        );
    }
}

#[test]
fn invalid_request_error_includes_line() {
    let valid = r#"{"replicas":1,"maxSurge":1,"maxUnavailable":0,"new":{"spec":0,"replicas":0,"available":0},"old":[]}"#;
    let output = run_rollcheck(
        &["plan", "capi-rolling"],
        &format!("{valid}\r\n\n{}\n", valid.replace(":1,", ":-1,")),
    );
    assert_eq!((output.code, output.stdout.lines().count()), (2, 1));
    assert!(
        output
            .stderr
            .contains("stdin:3: count -1 is outside the range"),
        "{output:?}"
    );
}

//! `rollcheck audit` on control plane recordings: unmodified, mutated and truncated.

use std::fs;
use std::path::Path;

use rollcheck::harness::RunResult;
use rollcheck::harness::{AuditReport, RunStatus};
use rollcheck::input::SourceFile;
use rollcheck::kubernetes::watch::Recordings;
use rollcheck::{ApiWrite, FieldChange};
use serde_json::{Value, json};

use crate::support::{REGISTRY, resolve_shared_path, run_rollcheck};

const SAMPLE_DIRECTORY: &str = "tests/data/cluster";
const WATCH_FILES: [&str; 3] = ["deploy", "rs", "pods"];

pub fn read_json_lines(file: impl AsRef<Path>) -> Vec<Value> {
    let text = fs::read_to_string(file).unwrap();
    text.lines().map(|line| line.parse().unwrap()).collect()
}

fn get_resource_version(event: &Value) -> u64 {
    event["object"]["metadata"]["resourceVersion"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap()
}

/// Returns the watch events of `case`, sorted by `resourceVersion`.
fn read_events(case: &str) -> Vec<Value> {
    let mut events = WATCH_FILES
        .map(|file| read_json_lines(format!("{SAMPLE_DIRECTORY}/watches/{case}/{file}.json")))
        .concat();
    events.sort_by_key(get_resource_version);
    events
}

fn format_json_lines(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

fn audit_bytes(bytes: Vec<u8>) -> AuditReport {
    let source = SourceFile {
        name: "test.json".to_owned(),
        bytes,
    };
    AuditReport::from_recordings(
        Recordings::from_streams([(&source).into()]).unwrap(),
        &REGISTRY,
    )
}

pub fn audit_events(events: &[Value]) -> AuditReport {
    audit_bytes(format_json_lines(events).into())
}

pub fn list_audit_violations(events: &[Value]) -> Vec<&'static str> {
    let violations = audit_events(events)
        .rollouts
        .into_iter()
        .flat_map(|rollout| rollout.faults);
    violations.map(|violation| violation.property).collect()
}

fn filter_objects<'a>(
    events: &'a mut [Value],
    kind: &'a str,
) -> impl Iterator<Item = &'a mut Value> {
    let objects = events.iter_mut().map(|event| &mut event["object"]);
    objects.filter(move |object| object["kind"] == kind)
}

/// Asserts that `directory` contains `case_count` passing rollouts, whose completion and minimum
/// availability match `outcomes.jsonl`.
fn assert_audit_matches_outcomes(directory: &Path, case_count: usize) {
    let outcomes = read_json_lines(directory.join("outcomes.jsonl"));
    let audit = AuditReport::from_recordings(
        Recordings::from_paths(&[directory.join("watches")]).unwrap(),
        &REGISTRY,
    );
    assert_eq!(
        (
            RunResult::Audit(&audit).compute_status(),
            audit.rollouts.len(),
            audit.skipped.len()
        ),
        (RunStatus::Pass, case_count, 0)
    );
    for rollout in audit.rollouts {
        let matches_rollout = |line: &&Value| {
            rollout
                .name
                .contains(&format!(" {}/", line["name"].as_str().unwrap()))
        };
        let outcome = &outcomes.iter().find(matches_rollout).unwrap()["out"];
        assert_eq!(
            rollout.finished,
            outcome["result"] == "completed",
            "{}",
            rollout.name
        );
        let available = rollout
            .trace
            .steps
            .iter()
            .map(|step| step.description.state.metrics[1].value);
        assert_eq!(
            available.min(),
            outcome["minAvailable"].as_i64(),
            "{}",
            rollout.name
        );
        assert!(rollout.times.is_sorted() && rollout.times.iter().all(|time| time.len() == 8));
    }
}

#[test]
fn audit_matches_sample_outcomes() {
    assert_audit_matches_outcomes(Path::new(SAMPLE_DIRECTORY), 6);
}

#[test]
#[ignore = "needs the full recordings"]
fn audit_matches_shared_outcomes() {
    assert_audit_matches_outcomes(&resolve_shared_path("cluster"), 12);
}

#[test]
fn divergence_is_reported_at_mutated_event() {
    for (kind, path, from, to) in [
        ("ReplicaSet", "/spec/replicas", json!(1), json!(0)),
        (
            "ReplicaSet",
            "/status/availableReplicas",
            json!(1),
            json!(3),
        ),
        ("Deployment", "/status/updatedReplicas", json!(1), json!(2)),
        (
            "Pod",
            "/spec/nodeName",
            json!("worker-0"),
            json!("worker-1"),
        ),
    ] {
        let mut events = read_events("two-step-r2-n2");
        let is_target = |event: &&mut Value| {
            event["type"] == "MODIFIED"
                && event["object"]["kind"] == kind
                && event["object"].pointer(path) == Some(&from)
        };
        let event = events.iter_mut().find(is_target).unwrap();
        *event["object"].pointer_mut(path).unwrap() = to;
        let mutated_version = get_resource_version(event);
        let rollout = audit_events(&events).rollouts.remove(0);
        let violation = rollout
            .faults
            .iter()
            .find(|violation| violation.property == "run-of-model")
            .expect(path);
        assert_eq!(
            rollout.trace.steps[violation.step].choice, mutated_version,
            "{kind} {path}"
        );
    }
}

#[test]
fn tightened_limits_are_reported_as_violations() {
    for (case, limits, property) in [
        (
            "rollover-r3-n3",
            json!({"maxSurge": 0, "maxUnavailable": 1}),
            "surge-bound",
        ),
        (
            "two-step-r2-n2",
            json!({"maxSurge": 1, "maxUnavailable": 0}),
            "availability-floor",
        ),
    ] {
        let mut events = read_events(case);
        filter_objects(&mut events, "Deployment").for_each(|deployment| {
            deployment["spec"]["strategy"]["rollingUpdate"] = limits.clone()
        });
        assert_eq!(list_audit_violations(&events), ["run-of-model", property]);
        let output = run_rollcheck(&["audit", "-"], &format_json_lines(&events));
        assert!(
            output.code == 1
                && output
                    .stdout
                    .contains(&format!("{property} violated at step")),
            "{output:?}"
        );
    }
}

#[test]
fn binding_that_violates_anti_affinity_is_reported() {
    let mut events = read_events("two-step-r2-n2");
    let bound =
        filter_objects(&mut events, "Pod").filter(|pod| pod["spec"]["nodeName"].is_string());
    bound.for_each(|pod| pod["spec"]["nodeName"] = "worker-0".into());
    let message = &audit_events(&events).rollouts[0].faults[0].message;
    assert!(
        message.contains("required anti-affinity conflicts with the pod of v1"),
        "{message}"
    );
}

#[test]
fn min_ready_seconds_uses_replica_set_status_for_availability() {
    let mut events = read_events("recreate-r3-n3");
    let is_new = |event: &Value| {
        let status = &event["object"]["status"];
        event["object"]["kind"] != "Pod"
            && event["type"] == "MODIFIED"
            && status["availableReplicas"].is_number()
            && get_resource_version(event)
                > get_resource_version(
                    events
                        .iter()
                        .rfind(|other| other["type"] == "ADDED")
                        .unwrap(),
                )
    };
    events = events
        .iter()
        .filter(|event| !is_new(event))
        .cloned()
        .collect();
    let get_final_availability = |events: &[Value]| {
        let rollout = audit_events(events).rollouts.remove(0);
        assert!(rollout.faults.is_empty());
        rollout
            .trace
            .steps
            .last()
            .unwrap()
            .description
            .state
            .metrics[1]
            .value
    };
    assert_eq!(get_final_availability(&events), 3);
    filter_objects(&mut events, "Deployment")
        .for_each(|deployment| deployment["spec"]["minReadySeconds"] = 30.into());
    assert_eq!(get_final_availability(&events), 0);
}

#[test]
fn revisions_are_identified_by_template_not_image_tag() {
    let text = format_json_lines(&read_events("rollover-r3-n3"))
        .replace("router:v2", "router:v1@sha256:b")
        .replace("router:v3", "router:v1@sha256:a");
    let audit = audit_bytes(text.into());
    assert!(
        RunResult::Audit(&audit).compute_status() == RunStatus::Pass
            && audit.rollouts[0].name.ends_with("v1 to v3")
    );
}

/// Returns the initial `ADDED` events of a watch that starts after `events`.
fn build_initial_list(events: &[Value]) -> Vec<Value> {
    let name = |event: &Value| event["object"]["metadata"]["name"].clone();
    let is_last = |&(index, event): &(usize, &Value)| {
        event["type"] != "DELETED"
            && events[index + 1..]
                .iter()
                .all(|later| name(later) != name(event))
    };
    (events.iter().enumerate().filter(is_last))
        .map(|(_, event)| json!({"type": "ADDED", "object": event["object"]}))
        .collect()
}

#[test]
fn replica_set_can_finish_reconcile_started_before_recording() {
    let events = read_events("rollover-r3-n3");
    let is_deletion = |event: &Value| event["object"]["metadata"]["deletionTimestamp"].is_string();
    let (before, after) = events.split_at(events.iter().rposition(is_deletion).unwrap());
    // A scaled-down ReplicaSet creates a pod while its last pod is being deleted.
    let (metadata, spec) = (&after[0]["object"]["metadata"], &after[0]["object"]["spec"]);
    let mut pod = json!({"kind": "Pod", "metadata": metadata, "spec": spec, "status": {}});
    (pod["metadata"]["name"], pod["metadata"]["uid"]) = ("late".into(), "late".into());
    (
        pod["metadata"]["deletionTimestamp"],
        pod["spec"]["nodeName"],
    ) = (Value::Null, Value::Null);
    let creation = [json!({"type": "ADDED", "object": pod})];
    let diverges = |start: &[Value]| {
        list_audit_violations(&[start, &creation].concat()).contains(&"run-of-model")
    };
    assert!(diverges(before) && !diverges(&build_initial_list(before)));
}

/// Asserts that `events` have no violation, and counts the rollouts checked for conformance.
fn count_conforming_rollouts(events: &[Value], context: &str) -> usize {
    let rollouts = audit_events(events).rollouts;
    for rollout in &rollouts {
        assert!(rollout.faults.is_empty(), "{context}: {:?}", rollout.faults);
    }
    rollouts.iter().filter(|rollout| rollout.followed).count()
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn recording_can_start_and_end_at_any_event() {
    for case in ["rollover-r3-n3", "scale-to6-r4-n3", "recreate-r3-n3"] {
        let events = read_events(case);
        for split_index in 8..events.len() {
            let (before, after) = events.split_at(split_index);
            assert_eq!(
                RunResult::Audit(&audit_events(before)).compute_status(),
                RunStatus::Pass,
                "{case} up to {split_index}"
            );
            for kind in ["Deployment", "ReplicaSet", "Pod"] {
                let others = after.iter().filter(|event| event["object"]["kind"] != kind);
                let truncated: Vec<_> = before.iter().chain(others).cloned().collect();
                // Skip a truncated Deployment watch if it may omit a scale edit, or if it ends
                // before the first status update, which makes the truncation undetectable.
                if kind != "Deployment" || case != "scale-to6-r4-n3" && split_index > 20 {
                    let context = format!("{case} without a {kind} from {split_index}");
                    assert!(
                        count_conforming_rollouts(&truncated, &context) > 0,
                        "{context}"
                    );
                }
            }
            let late = [&build_initial_list(before), after].concat();
            let context = format!("{case} from {split_index}");
            // A recording that starts within the last two events may contain no rollout.
            let is_near_end = after.len() <= 2;
            assert!(
                count_conforming_rollouts(&late, &context) > 0 || is_near_end,
                "{context}"
            );
        }
    }
}

#[test]
fn encoding_and_unrelated_watch_events_are_ignored() {
    let events = read_events("recreate-r3-n3");
    let summarize = |audit: AuditReport| {
        (
            RunResult::Audit(&audit).compute_status(),
            audit.rollouts[0].trace.steps.clone(),
        )
    };
    let bookmark = json!({"type": "BOOKMARK", "object": {"kind": "Pod", "metadata": {"resourceVersion": "9"}}});
    let foreign =
        json!({"type": "ADDED", "object": {"kind": "Widget", "spec": [], "status": "fine"}});
    let expired =
        json!({"type": "ERROR", "object": {"kind": "Status", "status": "Failure", "code": 410}});
    let indented: String = events
        .iter()
        .map(|event| format!("{event:#}\r\n"))
        .collect();
    for bytes in [
        format!("\u{feff}{indented}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        format!("{foreign}{bookmark}{}{expired}", format_json_lines(&events)).into(),
        format!("{}{{\"type\": \"MODIF", format_json_lines(&events)).into(),
    ] {
        assert_eq!(
            summarize(audit_bytes(bytes)),
            summarize(audit_events(&events))
        );
    }
}

#[test]
fn missing_or_malformed_recording_is_reported() {
    let path = |file| format!("{SAMPLE_DIRECTORY}/watches/two-step-r2-n2/{file}.json");
    for (missing, kind) in WATCH_FILES
        .into_iter()
        .zip(["Deployment", "ReplicaSet", "Pod"])
    {
        let others: Vec<_> = WATCH_FILES
            .into_iter()
            .filter(|&file| file != missing)
            .map(path)
            .collect();
        let output = run_rollcheck(&["audit", &others[0], &others[1]], "");
        let unwrapped = Vec::from_iter(output.stdout.split_whitespace()).join(" ");
        assert!(
            output.code == 2 && unwrapped.contains(&format!("has no {kind} events")),
            "{output:?}"
        );
    }
    let complete = format_json_lines(&read_events("two-step-r2-n2"));
    for (text, expected) in [
        (
            r#"{"kind": "List", "items": []}"#.to_owned(),
            "--output-watch-events",
        ),
        (
            complete.replacen(r#""replicas":2"#, r#""replicas":-2"#, 1),
            "stdin:3: spec.replicas: invalid value",
        ),
        (
            complete.replacen(r#""326""#, r#""x""#, 1),
            "stdin:2: metadata.resourceVersion: `x` is not an integer",
        ),
    ] {
        let output = run_rollcheck(&["audit", "-"], &text);
        assert!(
            output.code == 2 && output.stderr.contains(expected),
            "{output:?}"
        );
    }
}

#[test]
fn error_in_indented_event_has_line_of_invalid_field() {
    let mut events = read_events("two-step-r2-n2");
    let deployment = filter_objects(&mut events, "Deployment").last().unwrap();
    deployment["spec"]["strategy"]["type"] = "Canary".into();
    let text: String = events.iter().map(|event| format!("{event:#}\n")).collect();
    let line = 1 + text
        .lines()
        .position(|line| line.contains("Canary"))
        .unwrap();
    let output = run_rollcheck(&["audit", "-"], &text);
    let expected = format!("stdin:{line}: spec.strategy.type: unknown strategy `Canary`");
    assert!(
        output.code == 2 && output.stderr.contains(&expected),
        "{output:?}"
    );
}

#[test]
fn recorded_strings_get_no_variable_substitution() {
    let text = format_json_lines(&read_events("two-step-r2-n2"))
        .replace(r#""two-step-r2-n2""#, r#""${UNSET:=\u0061}""#);
    let audit = audit_bytes(text.into());
    assert_eq!(RunResult::Audit(&audit).compute_status(), RunStatus::Pass);
    let name = &audit.rollouts[0].name;
    assert!(name.starts_with("Deployment ${UNSET:=a}/"), "{name}");
}

#[test]
fn trace_steps_list_recorded_writes() {
    let rollout = audit_events(&read_events("two-step-r2-n2"))
        .rollouts
        .remove(0);
    let format_write = |write: &ApiWrite| {
        let mut text = format!("{:?} {} {}", write.verb, write.kind, write.name);
        for FieldChange { field, from, to } in &write.changes {
            text += &format!(", {field} {from} to {to}");
        }
        text
    };
    let steps = rollout.trace.steps.iter();
    let writes = steps.flat_map(|step| &step.description.writes);
    let expected = [
        "Update Deployment router-default, spec.template \"v1\" to \"v2\"",
        "Create ReplicaSet v2, spec.replicas null to 0",
        "Update ReplicaSet v1, spec.replicas 2 to 1",
        "Delete Pod h5p8d",
        "Update ReplicaSet v2, spec.replicas 0 to 1",
        "Update ReplicaSet v1, status.replicas 2 to 1, status.availableReplicas 2 to 1",
        "Create Pod qrrwg",
        "Update ReplicaSet v2, status.replicas 0 to 1",
        "Update Pod qrrwg, spec.nodeName null to \"worker-1\"",
        "Update ReplicaSet v2, status.availableReplicas 0 to 1",
        "Update ReplicaSet v1, spec.replicas 1 to 0",
        "Delete Pod tw6pn",
        "Update ReplicaSet v2, spec.replicas 1 to 2",
        "Create Pod vs2vg",
        "Update ReplicaSet v1, status.replicas 1 to 0, status.availableReplicas 1 to 0",
        "Update ReplicaSet v2, status.replicas 1 to 2",
        "Update Deployment router-default, spec.strategy.rollingUpdate.maxSurge 0 to 1, spec.strategy.rollingUpdate.maxUnavailable \"25%\" to 0",
        "Update Pod vs2vg, spec.nodeName null to \"worker-0\"",
        "Update ReplicaSet v2, status.availableReplicas 1 to 2",
    ];
    assert_eq!(Vec::from_iter(writes.map(format_write)), expected);
}

//! The conclusion and the totals of a result, shared by all report formats.

use indexmap::IndexMap;

use super::messages::{Severity, format_statistics};
use crate::formatting::{format_count, format_list};
use crate::harness::audit::CONFORMANCE_PROPERTY;
use crate::harness::{AuditReport, CheckReport, DiffReport, PropertyChange};
use crate::harness::{PropertyResult, RunResult, RunStatus};
use crate::model::{CONVERGES, Verdict};

pub const NO_MODELS_MESSAGE: &str =
    "nothing to check: the inputs contain no model or supported workload";
pub const NO_ROLLOUTS_MESSAGE: &str = "nothing to check: the recordings contain no rollout";

pub fn format_conclusion(result: RunResult) -> (Severity, String) {
    use RunResult::{Audit, Check, Diff, Replay};
    use RunStatus::{Incomplete, Pass, Unchecked, Unexpected};
    let status = result.compute_status();
    let is_sampled = matches!(result, Check(report) if is_sampled(report));
    let message = match (status, result) {
        (Unexpected, Check(report)) => &describe_check_failures(report),
        (Unexpected, Diff(comparison)) => &describe_regressions(comparison),
        (Unexpected, Audit(audit)) => &describe_audit_failures(audit),
        (Unexpected, Replay(_)) => "reproduced: this trace still violates the property",
        (Unchecked, Audit(_)) if result.is_empty() => NO_ROLLOUTS_MESSAGE,
        (Unchecked, _) if result.is_empty() => "nothing to check",
        (Unchecked, _) => "incomplete: some inputs could not be checked",
        (Incomplete, Diff(comparison)) if comparison.incomplete == 0 => &format!(
            "incomplete: no explored execution ran {}; add a scenario that does, or pass --accept",
            format_count(comparison.count_unexecuted(), "changed code block")
        ),
        (Incomplete, _) => "incomplete: some combinations were not searched exhaustively",
        (Pass, Check(_)) if is_sampled => {
            "sampled: no unexpected violation in the random walks; the search was not exhaustive"
        }
        (Pass, Check(_)) => "pass: no unexpected violation",
        (Pass, Diff(comparison)) if !comparison.accepted.is_empty() => {
            "pass: all regressions are listed in the --accept file"
        }
        (Pass, Diff(_)) => "pass: the new planner adds no violation and worsens none",
        (Pass, Audit(_)) => "pass: every rollout satisfies its bounds and conforms to the model",
        (Pass, Replay(replayed)) => &format!(
            "not reproduced: this trace no longer violates {}; run `rollcheck check` to search all executions",
            replayed.property
        ),
    };
    let severity = match status {
        Pass if !is_sampled => Severity::Success,
        Pass | Incomplete => Severity::Undecided,
        Unchecked | Unexpected => Severity::Failure,
    };
    (severity, message.to_owned())
}

fn is_sampled(report: &CheckReport) -> bool {
    let mut checks = report.checks.iter();
    checks.any(|check| check.findings.runs.is_some())
}

/// Names the first of `failures`, and counts the others.
fn format_failures(mut failures: impl Iterator<Item = String>) -> String {
    let first = failures.next().unwrap_or_default();
    match failures.count() {
        0 => format!("FAIL: {first}"),
        count => format!("FAIL: {first}, and {}", format_count(count, "more failure")),
    }
}

/// A property that fails in several scenarios of one object counts once.
fn describe_check_failures(report: &CheckReport) -> String {
    let mut failures = IndexMap::new();
    for model in report.group_by_model() {
        let title = model.info.object.as_deref();
        // An object's title is `FILE: KIND NAME`.
        let subject = title.and_then(|title| title.rsplit(": ").next());
        let subject = subject.unwrap_or(&model.info.name);
        let source = title.ok_or(model.checks[0].model);
        for result in model.iter_results().filter(|result| result.is_unexpected) {
            let message = format!("{subject}: {}", describe_failure(result));
            failures.entry((source, result.name)).or_insert(message);
        }
    }
    format_failures(failures.into_values())
}

fn describe_failure(result: &PropertyResult) -> String {
    let PropertyResult { name, verdict, .. } = *result;
    match result.expected {
        _ if result.worse_than_built_in.is_some() => {
            format!("worse than with the built-in planner ({name})")
        }
        Some(expected) if verdict != Verdict::Violated => {
            format!("the verdict is `{verdict}`, but the model expects `{expected}` ({name})")
        }
        _ => describe_violation(name),
    }
}

fn describe_violation(property: &str) -> String {
    match property {
        CONFORMANCE_PROPERTY => format!("rollout does not conform to the model ({property})"),
        _ if property == CONVERGES.name => format!("rollout does not complete ({property})"),
        _ => format!("{property} is violated"),
    }
}

fn describe_audit_failures(audit: &AuditReport) -> String {
    format_failures(audit.rollouts.iter().flat_map(|rollout| {
        let properties = rollout.faults.iter().map(|violation| violation.property);
        properties.map(|property| format!("{}: {}", rollout.name, describe_violation(property)))
    }))
}

fn describe_regressions(comparison: &DiffReport) -> String {
    let describe = |verb, changes: &[PropertyChange]| {
        let names = Vec::from_iter(changes.iter().map(|change| change.property.clone()));
        (!names.is_empty()).then(|| format!("{verb} violation of {}", format_list(&names)))
    };
    let mut clauses = Vec::from_iter(describe("introduces a", &comparison.broken));
    clauses.extend(describe("worsens the", &comparison.worsened));
    format!("FAIL: the new planner {}", clauses.join(", and "))
}

/// Examples: `2 models, 6 combinations, 1,204 states, shard 0/2`; `3 rollouts, 1 unfinished`.
pub fn format_totals(result: RunResult) -> String {
    let format_shard = |shard| format!("shard {shard}");
    let mut parts = Vec::new();
    match result {
        RunResult::Check(report) => {
            parts.push(format_count(report.models.len(), "model"));
            parts.push(format_statistics(&report.checks));
            parts.extend(report.shard.map(format_shard));
            parts.extend(describe_missing_shards(report));
        }
        RunResult::Diff(comparison) => {
            let count = format_count(comparison.combinations, "combination");
            parts.push(format!("{} → {}: {count}", comparison.old, comparison.new));
            parts.push(format_count(comparison.states, "state"));
            parts.extend(comparison.shard.map(format_shard));
        }
        RunResult::Audit(AuditReport { rollouts, .. }) => {
            let count = rollouts.iter().filter(|rollout| !rollout.finished).count();
            parts.push(format_count(rollouts.len(), "rollout"));
            parts.extend((count > 0).then(|| format!("{count} unfinished")));
        }
        RunResult::Replay(replayed) => parts.push(format_count(replayed.trace.steps.len(), "step")),
    }
    parts.join(", ")
}

pub fn describe_missing_shards(report: &CheckReport) -> Option<String> {
    let shards = Vec::from_iter(report.missing_shards.iter().map(ToString::to_string));
    match shards.as_slice() {
        [] => None,
        [shard] => Some(format!("shard {shard} is missing")),
        _ => Some(format!("shards {} are missing", format_list(&shards))),
    }
}

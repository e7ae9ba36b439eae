//! Summaries of verdicts, shared by all report formats.

use std::ops::Range;

use serde::Serialize;

use self::Severity::{Expected, Failure, Success, Undecided};
use crate::formatting::format_count;
use crate::harness::{CheckResult, ModelResult, PropertyResult, RunStatus};
use crate::model::{Findings, Trace, Verdict};

/// Determines the color and icon of a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Severity {
    #[serde(rename = "good")]
    Success,
    /// A violation that does not fail the run.
    #[serde(rename = "expected")]
    Expected,
    #[default]
    #[serde(rename = "open")]
    Undecided,
    #[serde(rename = "bad")]
    Failure,
}

/// Examples: `3 combinations, 1,204 states`; `1 combination, 20 random walks, 9,410 steps`.
pub fn format_statistics(checks: &[CheckResult]) -> String {
    let sum = |count: fn(&Findings) -> u64| checks.iter().map(|check| count(&check.findings)).sum();
    let states: u64 = sum(|findings| match (&findings.fallback, findings.runs) {
        (Some(fallback), _) => fallback.states,
        (None, runs) => findings.states * u64::from(runs.is_none()),
    });
    let runs: u64 = sum(|findings| findings.runs.unwrap_or(0));
    let mut parts = vec![format_count(checks.len(), "combination")];
    if states > 0 || runs == 0 {
        parts.push(format_count(states, "state"));
    }
    if runs > 0 {
        let steps = sum(|findings| findings.transitions * u64::from(findings.runs.is_some()));
        parts.push(format_count(runs, "random walk"));
        parts.push(format_count(steps, "step"));
    }
    parts.join(", ")
}

/// Example: `violated in 2 of 6, as expected`.
pub fn format_verdict(result: &PropertyResult, combination_count: usize) -> (Severity, String) {
    let mut text = result.verdict.to_string();
    if result.combination_count < combination_count && result.verdict != Verdict::Holds {
        text += &format!(" in {} of {combination_count}", result.combination_count);
    }
    let worst = result.worst.map(|(_, finding)| finding);
    if let Some(excess) = worst.and_then(|finding| finding.excess) {
        text += &match result.combination_count {
            0 | 1 => format!(", by {excess}"),
            _ => format!(", by up to {excess}"),
        };
    }
    if result.verdict == Verdict::Holds && result.incomplete_stale_searches > 0 {
        text += " with fresh informer caches; the search with stale caches is incomplete";
        if result.incomplete_stale_searches < combination_count {
            let count = result.incomplete_stale_searches;
            text += &format!(" in {count} of {combination_count}");
        }
    }
    let (severity, suffix) = match (result.is_unexpected, result.expected) {
        _ if result.worse_than_built_in.is_some() => {
            (Failure, ", worse than with the built-in planner")
        }
        _ if result.is_upstream_race => {
            let cause = worst.and_then(|finding| finding.cause.as_deref());
            text += "; upstream race, not caused by this manifest: ";
            (Expected, cause.unwrap_or_default())
        }
        (true, Some(expected)) => (Failure, &*format!(", but the model expects `{expected}`")),
        (true, None) => (Failure, ""),
        (false, _) => match result.verdict {
            Verdict::Violated => (Expected, ", as expected"),
            Verdict::Incomplete | Verdict::Sampled => (Undecided, ""),
            _ => (Success, ""),
        },
    };
    (severity, text + suffix)
}

pub fn format_summary(model: &ModelResult) -> (Severity, String) {
    use RunStatus::{Incomplete, Pass, Unchecked, Unexpected};
    let is_violated = |result: &&PropertyResult| result.verdict == Verdict::Violated;
    let violated = model.iter_results().filter(is_violated);
    let names = Vec::from_iter(violated.map(|result| result.name)).join(", ");
    let has_race = model.has_result(|result| result.is_upstream_race);
    let is_sampled = model.has_result(|result| result.verdict == Verdict::Sampled);
    match model.compute_status() {
        Unexpected => {
            let unexpected = model.iter_results().filter(|result| result.is_unexpected);
            let verdicts = unexpected.map(|result| format!("{} {}", result.name, result.verdict));
            let verdicts = Vec::from_iter(verdicts).join(", ");
            (Failure, format!("unexpected: {verdicts}"))
        }
        Incomplete | Unchecked => (Undecided, "incomplete".to_owned()),
        Pass if has_race => (Expected, format!("upstream race: violates {names}")),
        Pass if !names.is_empty() => (Expected, format!("as expected, violates {names}")),
        Pass if is_sampled => (Undecided, "no violation found (sampled)".to_owned()),
        Pass => (Success, "no violation".to_owned()),
    }
}

/// Returns the step indices to omit so that `max_steps` remain, a quarter of them at the start.
pub fn compute_omitted_steps(trace: &Trace, max_steps: usize) -> Range<usize> {
    max_steps / 4..trace.steps.len().saturating_sub(max_steps * 3 / 4)
}

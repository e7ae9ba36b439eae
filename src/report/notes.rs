//! The labelled notes below a counterexample or a model.

use std::borrow::Borrow;
use std::fmt;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::formatting::format_count;
use crate::harness::{CheckResult, ModelResult};
use crate::kubernetes::rollout::bounds::FINISHES;
use crate::model::{CONVERGES, Finding, Verdict};

/// Limits the output, because an assumption with a swept value differs in every combination.
const MAX_ASSUMPTIONS: usize = 24;

/// Printed as `label: text`.
pub type Note = (NoteLabel, String);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum NoteLabel {
    Assumed,
    #[serde(rename = "assumed in some combinations")]
    AssumedInSome,
    Combination,
    #[serde(rename = "passes with")]
    Fix,
    #[serde(rename = "found with")]
    FoundWith,
    Incomplete,
    #[serde(rename = "witnesses no longer reached")]
    LostWitnesses,
    Note,
    Planner,
    Regression,
    Requires,
    #[serde(rename = "shrunk to")]
    ShrunkTo,
    #[serde(rename = "too large")]
    TooLarge,
    Witnesses,
    #[serde(rename = "worst case")]
    WorstCase,
}

impl fmt::Display for NoteLabel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// Returns `None` if `items` is empty.
pub fn join_note(label: NoteLabel, items: &[impl Borrow<str>], separator: &str) -> Option<Note> {
    (!items.is_empty()).then(|| (label, items.join(separator)))
}

/// Returns the notes printed below the counterexample to `property` in `check`.
pub fn collect_trace_notes(model: &ModelResult, check: &CheckResult, property: &str) -> Vec<Note> {
    let findings = &check.findings;
    let format_values = |check: &CheckResult| model.info.format_axis_values(&check.position);
    let mut notes = Vec::new();
    if !check.position.is_empty() {
        notes.push((NoteLabel::Combination, format_values(check)));
    }
    if property == CONVERGES.name {
        notes.extend(join_note(NoteLabel::Fix, &findings.fixes, ", or with "));
        if findings.verdict(FINISHES.name) == Some(Verdict::Reached) {
            let text =
                "other executions complete the rollout; the outcome depends on the order of events";
            notes.push((NoteLabel::Note, text.to_owned()));
        }
    }
    let finding = findings.get(property);
    let trace = finding.and_then(|finding| finding.trace.as_ref());
    if let Some(config) = trace.and_then(|trace| trace.config.as_ref()) {
        let runs = findings.runs;
        let label = runs.map_or(NoteLabel::FoundWith, |_| NoteLabel::ShrunkTo);
        let changes = describe_changed_keys(&check.config, config);
        notes.extend(join_note(label, &changes, ", "));
    }
    notes.extend(finding.and_then(describe_required_behaviours));
    let result = model.iter_results().find(|result| result.name == property);
    let format_position = |check: &CheckResult| match check.position[..] {
        [] => String::new(),
        _ => format!(" (in {})", format_values(check)),
    };
    if let Some((check, worst)) = result.and_then(|result| result.worst)
        && let Some(excess) = worst.excess
        && Some(excess) > trace.and_then(|trace| trace.excess)
    {
        let text = format!("bound violated by {excess}{}", format_position(check));
        notes.push((NoteLabel::WorstCase, text));
    }
    if let Some((check, description)) = result.and_then(|result| result.worse_than_built_in) {
        let position = format_position(check);
        let text = format!("{description}{position}; `rollcheck diff` shows the trace");
        notes.push((NoteLabel::Regression, text));
    }
    if trace.is_some_and(|trace| !trace.shortest && trace.loop_start.is_none()) {
        notes.push((NoteLabel::Note, "a shorter trace may exist".to_owned()));
    }
    notes.extend(join_note(NoteLabel::Assumed, &findings.assumptions, "; "));
    notes
}

fn describe_required_behaviours(finding: &Finding) -> Option<Note> {
    let cause = finding.cause.as_deref();
    let text = match finding.required_behaviours.as_deref()? {
        [] => cause?.to_owned(),
        keys => format!("{} ({})", keys.join(" and "), cause.unwrap_or_default()),
    };
    Some((NoteLabel::Requires, text))
}

/// Examples: `replicas=1001`, `environment.edits=0`, `2 of the manifests`.
fn describe_changed_keys(before: &Map<String, Value>, after: &Map<String, Value>) -> Vec<String> {
    let describe = |(key, value): (&String, &Value)| match (before.get(key), value) {
        (Some(same), _) if same == value => Vec::new(),
        (Some(Value::Object(before)), Value::Object(after)) => {
            let inner = describe_changed_keys(before, after).into_iter();
            inner.map(|change| format!("{key}.{change}")).collect()
        }
        (_, Value::Array(items)) => vec![format!("{} of the {key}", items.len())],
        _ => vec![format!("{key}={value}")],
    };
    after.iter().flat_map(describe).collect()
}

/// Returns the notes below a model, with its assumptions unless a counterexample lists them.
pub fn collect_model_notes(model: &ModelResult) -> Vec<Note> {
    let mut notes = Vec::new();
    if !model.has_result(|result| !result.is_upstream_race && result.smallest.is_some()) {
        notes.extend(summarize_assumptions(model.checks));
    }
    notes.extend(collect_coverage_notes(model));
    notes
}

/// Returns the notes on omitted traces, sampling, input parsing and incomplete searches.
pub fn collect_coverage_notes(model: &ModelResult) -> Vec<Note> {
    let ModelResult { info, checks, .. } = *model;
    let mut notes = Vec::new();
    let findings = checks.iter().flat_map(|check| &check.findings.properties);
    let violations = findings.filter(|finding| finding.verdict == Verdict::Violated);
    if let count @ 1.. = violations.filter(|finding| finding.trace.is_none()).count() {
        let count = format_count(count, "counterexample");
        let text = format!("{count} omitted to stay within --max-memory and --timeout");
        notes.push((NoteLabel::Note, text));
    }
    for check in checks {
        let text = match (&check.findings.fallback, &check.position[..]) {
            (None, _) => continue,
            (Some(fallback), []) => fallback.to_string(),
            (Some(fallback), position) => {
                format!("with {}, {fallback}", info.format_axis_values(position))
            }
        };
        notes.push((NoteLabel::TooLarge, text));
    }
    let input_notes = info.notes.iter().cloned();
    notes.extend(input_notes.map(|note| (NoteLabel::Note, note)));
    let reasons = list_incomplete_reasons(model).into_iter();
    notes.extend(reasons.map(|reason| (NoteLabel::Incomplete, reason)));
    notes
}

pub fn list_incomplete_reasons(model: &ModelResult) -> Vec<String> {
    let mut limits = Vec::new();
    for check in model.checks {
        let limit = check.findings.limit_reached;
        limits.extend(limit.filter(|limit| !limits.contains(limit)));
    }
    let mut reasons = Vec::from_iter(limits.iter().map(ToString::to_string));
    if model.info.blocked {
        let text = "an input that can affect the verdicts is not modelled; see `not checked` below";
        reasons.push(text.to_owned());
    }
    if model.missing_count > 0 {
        let missing = format_count(model.missing_count, "combination");
        reasons.push(format!("no result for {missing} in missing shards"));
    }
    reasons
}

/// Returns one note for the assumptions of all `checks`, and one for those of only some.
pub fn summarize_assumptions(checks: &[CheckResult]) -> Vec<Note> {
    let mut counts: IndexMap<&str, usize> = IndexMap::new();
    for assumption in checks.iter().flat_map(|check| &check.findings.assumptions) {
        *counts.entry(assumption).or_default() += 1;
    }
    counts.truncate(MAX_ASSUMPTIONS);
    let is_common = |assumption: &&str| counts[assumption] >= checks.len();
    let (common, others): (Vec<&str>, Vec<&str>) = counts.keys().copied().partition(is_common);
    let mut notes = Vec::from_iter(join_note(NoteLabel::Assumed, &common, "; "));
    notes.extend(join_note(NoteLabel::AssumedInSome, &others, "; "));
    notes
}

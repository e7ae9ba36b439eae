//! Messages about a `DiffReport`, shared by all report formats.

use super::messages::Severity::{self, Expected, Failure, Success};
use super::notes::{Note, NoteLabel, join_note};
use crate::formatting::{format_count, format_thousands};
use crate::harness::coverage::{ChangeCoverage, ChangedStatement};
use crate::harness::{DiffReport, PropertyChange};
use crate::model::{WriteDifference, WriteVerb};

pub struct ChangeRow<'a> {
    /// Index in the result of `list_rows`.
    pub index: usize,
    pub severity: Severity,
    /// Change category, such as `worsened`.
    pub label: &'static str,
    pub change: &'a PropertyChange,
    /// Name of the planner with the larger violation.
    pub worse_planner: &'a str,
}

/// Returns one row per change, regressions first.
pub fn list_rows(comparison: &DiffReport) -> Vec<ChangeRow<'_>> {
    let DiffReport { old, new, .. } = comparison;
    let mut rows = Vec::new();
    for (severity, label, changes, worse_planner) in [
        (Failure, "broken", &comparison.broken, new),
        (Failure, "worsened", &comparison.worsened, new),
        (Expected, "accepted", &comparison.accepted, new),
        (Success, "fixed", &comparison.fixed, old),
        (Success, "improved", &comparison.improved, old),
        (Expected, "both violate", &comparison.both_violate, new),
    ] {
        for change in changes {
            rows.push(ChangeRow {
                index: rows.len(),
                severity,
                label,
                change,
                worse_planner,
            });
        }
    }
    rows
}

impl ChangeRow<'_> {
    /// Example: `violated by 5, previously by 1`.
    pub fn format_summary(&self) -> String {
        let cases = self.change.cases.iter();
        let excesses = cases.map(|case| (case.old.unwrap_or(0), case.new.unwrap_or(0)));
        let largest_change = excesses.max_by_key(|&(old, new)| (old.abs_diff(new), new));
        match largest_change.unwrap_or_default() {
            (0, 0) if self.severity == Success => "previously violated".to_owned(),
            (0, 0) => "violated".to_owned(),
            (old, 0) => format!("previously violated by up to {old}"),
            (old, new) if old == 0 || old == new => format!("violated by up to {new}"),
            (old, new) => format!("violated by {new}, previously by {old}"),
        }
    }

    pub fn format_assumptions(&self) -> Option<Note> {
        join_note(NoteLabel::Assumed, &self.change.assumptions, "; ")
    }
}

pub fn describe_plans(comparison: &DiffReport) -> String {
    let (subject, differing, total) = match &comparison.writes {
        Some(writes) => (
            "the builds make different writes",
            writes.differing_inputs,
            writes.inputs,
        ),
        None => (
            "the planners return different plans",
            comparison.differing_views,
            comparison.views,
        ),
    };
    let suffix = match &comparison.coverage {
        None if differing == 0 => "; whether the changed code ran was not measured".to_owned(),
        None => String::new(),
        Some(coverage) => format!("; {}", describe_coverage(coverage)),
    };
    let [differing, total] = [differing, total].map(|count| format_thousands(count as u64));
    format!("{subject} for {differing} of {total} reachable inputs{suffix}")
}

fn describe_coverage(coverage: &ChangeCoverage) -> String {
    let total = format_count(coverage.blocks, "changed code block");
    match coverage.unexecuted.len() {
        _ if coverage.blocks == 0 => "the change has no statement in the tested binary".to_owned(),
        0 => format!("every changed statement ran ({total})"),
        count => format!("{count} of {total} did not run"),
    }
}

/// Returns a heading and the lines for each write that differs, then for the code that did not run.
pub fn list_write_listings(comparison: &DiffReport) -> Vec<(String, Vec<String>)> {
    let differences = comparison
        .writes
        .iter()
        .flat_map(|writes| &writes.differences);
    let mut listings = Vec::from_iter(differences.map(describe_write_difference));
    let Some(coverage) = &comparison.coverage else {
        return listings;
    };
    let format_statement = |statement: &ChangedStatement| {
        let suffix = if statement.accepted {
            " (accepted)"
        } else {
            ""
        };
        format!(
            "{}:{}: {}{suffix}",
            statement.file, statement.line, statement.text
        )
    };
    let unexecuted = coverage.unexecuted.iter().map(format_statement).collect();
    listings.push((
        "Changed code that no explored execution ran".to_owned(),
        unexecuted,
    ));
    listings.push((
        "Changed files with no statement in the tested binary".to_owned(),
        coverage.unmeasured_files.clone(),
    ));
    listings.retain(|(_, lines)| !lines.is_empty());
    listings
}

fn describe_write_difference(difference: &WriteDifference) -> (String, Vec<String>) {
    let WriteDifference {
        controller,
        subject,
        key,
        combination,
        old,
        new,
        ..
    } = difference;
    let count = format_count(difference.inputs, "input");
    let mut input = vec![format!("smallest: {key} in {combination}")];
    input.extend(difference.conditions.iter().cloned());
    let mut lines = vec![input.join("; ")];
    let is_common = |write: &_| old.writes.contains(write) && new.writes.contains(write);
    for (label, own, other) in [("old", old, new), ("new", new, old)] {
        let mut own_writes = Vec::from_iter(
            own.writes
                .iter()
                .filter(|write| !other.writes.contains(write))
                .cloned(),
        );
        for write in own_writes.iter_mut() {
            let counterparts = other
                .writes
                .iter()
                .filter(|other| (&other.kind, &other.name) == (&write.kind, &write.name));
            let shared = Vec::from_iter(counterparts.flat_map(|other| &other.changes));
            if !shared.is_empty() && write.verb == WriteVerb::Create {
                write.verb = WriteVerb::Update;
            }
            write.changes.retain(|change| !shared.contains(&change));
        }
        let mut outputs = Vec::from_iter(own_writes.iter().map(ToString::to_string));
        outputs.extend((own.result != other.result).then(|| own.result.clone()));
        if old.result == new.result && old.writes.iter().chain(&new.writes).all(is_common) {
            outputs = own.writes.iter().map(ToString::to_string).collect();
        }
        if outputs.is_empty() {
            outputs.push("no other write".to_owned());
        }
        lines.extend(outputs.iter().map(|output| format!("{label}: {output}")));
    }
    (
        format!("{controller} differs in {subject}, for {count}"),
        lines,
    )
}

pub fn collect_notes(comparison: &DiffReport) -> Vec<Note> {
    let lost = join_note(NoteLabel::LostWitnesses, &comparison.witnesses_lost, ", ");
    let mut notes = Vec::from_iter(lost);
    if comparison.incomplete > 0 {
        let count = format_count(comparison.incomplete, "combination");
        let text = format!("the search reached a limit in {count}");
        notes.push((NoteLabel::Incomplete, text));
    }
    notes
}

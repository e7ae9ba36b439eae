//! HTML entries of `diff`: one per changed verdict, and one for the differing plans.

use super::page_data::{PageEntry, PageTrace};
use crate::harness::{DiffCase, DiffReport};
use crate::report::SavedFiles;
use crate::report::changes::{self, ChangeRow};
use crate::report::messages::Severity;
use crate::report::notes::NoteLabel;

const MAX_CASES: usize = 200;

pub fn fill_change_entry(entry: &mut PageEntry, row: &ChangeRow, saved: &SavedFiles) {
    let format_verdict = |excess| match excess {
        None => "holds".to_owned(),
        Some(0) => "violated".to_owned(),
        Some(excess) => format!("violated by {excess}"),
    };
    let format_case = |case: &DiffCase| {
        let [old, new] = [case.old, case.new].map(format_verdict);
        format!("{old} → {new}  {}", case.name)
    };
    let mut lines = Vec::from_iter(row.change.cases.iter().take(MAX_CASES).map(format_case));
    if row.change.cases.len() > MAX_CASES {
        lines.push("… see diff.json for the remaining cases".to_owned());
    }
    entry.description = format!("in {}: {}", entry.description, entry.summary);
    entry.listings = vec![("Before and after".to_owned(), lines.join("\n"))];
    if let Some(file) = &row.change.shortest {
        let mut notes = vec![(NoteLabel::Planner, row.worse_planner.to_owned())];
        notes.extend(row.format_assumptions());
        let severity = match row.severity {
            Severity::Failure => Severity::Failure,
            _ => Severity::Expected,
        };
        let replay = saved.find_trace(row.index, &file.name, &file.property);
        entry.traces.push(PageTrace {
            combination: file.name.clone(),
            replay: replay.cloned(),
            ..PageTrace::from_counterexample(&file.property, severity, &file.trace, &notes)
        });
    }
}

pub fn fill_plans_entry(entry: &mut PageEntry, comparison: &DiffReport) {
    entry.description = entry.summary.clone();
    entry.notes = changes::collect_notes(comparison);
    let listings = changes::list_write_listings(comparison).into_iter();
    entry.listings = listings
        .map(|(heading, lines)| (heading, lines.join("\n")))
        .collect();
    let Some(difference) = &comparison.smallest_difference else {
        return;
    };
    let listings = [
        ("Smallest request with different plans", &difference.request),
        (&comparison.old, &difference.old),
        (&comparison.new, &difference.new),
    ];
    entry
        .listings
        .extend(listings.map(|(name, json)| (name.to_owned(), format!("{json:#}"))));
    if let Some(trace) = &difference.steps {
        entry.traces.push(PageTrace {
            combination: difference.combination.clone(),
            ..PageTrace::new("trace to this request", entry.severity, trace, Vec::new())
        });
    }
}

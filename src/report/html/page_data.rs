//! JSON data embedded in the HTML report. Keep in sync with `page/types.d.ts`.

use serde::Serialize;
use serde_json::Value;

use super::timeline::{TraceFrame, build_frames};
use crate::input::SkippedInput;
use crate::model::{CONVERGES, Trace};
use crate::report::messages::Severity;
use crate::report::notes::{Note, NoteLabel};
use crate::report::saved_files::SavedTrace;
use crate::report::section::ReportSection;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PageData {
    #[serde(rename = "tone")]
    pub severity: Severity,
    pub conclusion: String,
    #[serde(rename = "extent")]
    pub totals: String,
    pub skipped: Vec<SkippedInput>,
    pub entries: Vec<PageEntry>,
    pub more_entries: usize,
    /// Status label for each severity.
    pub statuses: [(Severity, &'static str); 4],
    /// Whether the Explorer server is available to list enabled actions.
    pub explorer: bool,
}

#[derive(Default, Serialize)]
pub struct PageEntry {
    pub name: String,
    #[serde(rename = "about")]
    pub description: String,
    #[serde(rename = "tone")]
    pub severity: Severity,
    pub summary: String,
    pub rows: Vec<PropertyRow>,
    pub grid: Option<Value>,
    /// Pairs of heading and preformatted text, displayed side by side.
    pub listings: Vec<(String, String)>,
    #[serde(rename = "facts")]
    pub notes: Vec<Note>,
    #[serde(rename = "runs")]
    pub traces: Vec<PageTrace>,
}

impl PageEntry {
    pub fn from_section(section: &ReportSection) -> Self {
        Self {
            name: section.name.clone(),
            description: section.scope.clone(),
            severity: section.severity,
            summary: section.summary.clone(),
            ..Self::default()
        }
    }
}

#[derive(Serialize)]
pub struct PropertyRow {
    pub name: String,
    #[serde(rename = "claim")]
    pub description: String,
    #[serde(rename = "tone")]
    pub severity: Severity,
    pub verdict: String,
    /// Index into `PageEntry::traces`.
    #[serde(rename = "run")]
    pub trace_index: Option<usize>,
}

/// A trace for the page's player. URLs identify it by `combination`, `property` and `worst`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PageTrace {
    /// `CheckResult::position` of the combination.
    #[serde(skip)]
    pub position: Vec<usize>,
    #[serde(rename = "at")]
    pub combination: String,
    pub property: String,
    /// Whether this is the trace with the largest excess over the bound.
    pub worst: bool,
    #[serde(rename = "tone")]
    pub severity: Severity,
    pub heading: String,
    pub message: String,
    pub legend: String,
    pub diagnosis: Vec<String>,
    pub loop_start: Option<usize>,
    pub frames: Vec<TraceFrame>,
    /// Step number and message of each violation.
    #[serde(rename = "faults")]
    pub violations: Vec<(usize, String)>,
    /// Shown above the steps.
    #[serde(rename = "facts")]
    pub notes: Vec<Note>,
    /// Shown below the steps.
    pub footnotes: Vec<Note>,
    pub replay: Option<SavedTrace>,
    /// Explorer only: the index of the initial state, then of each action among those enabled.
    pub path: Option<Vec<usize>>,
}

impl PageTrace {
    pub fn new(
        heading: &str,
        severity: Severity,
        trace: &Trace,
        violations: Vec<(usize, String)>,
    ) -> Self {
        let has_violation = |step| violations.iter().any(|&(number, _)| number == step);
        Self {
            severity,
            heading: heading.to_owned(),
            message: trace.message.clone(),
            legend: trace.legend.clone(),
            diagnosis: trace.diagnosis.clone(),
            loop_start: trace.loop_start,
            frames: build_frames(trace, has_violation),
            violations,
            ..Self::default()
        }
    }

    pub fn from_counterexample(
        property: &str,
        severity: Severity,
        trace: &Trace,
        notes: &[Note],
    ) -> Self {
        let message = match property == CONVERGES.name {
            true => "deadlock: no controller action is enabled".to_owned(),
            false => format!("{property} is violated at this step"),
        };
        let is_finite = trace.loop_start.is_none();
        let violations = Vec::from_iter(is_finite.then_some((trace.steps.len(), message)));
        let mut result = Self::new(&format!("{property} violated"), severity, trace, violations);
        result.property = property.to_owned();
        for note @ (label, _) in notes {
            match label {
                // The page shows `combination` under the heading.
                NoteLabel::Combination => {}
                NoteLabel::Assumed | NoteLabel::Note => result.footnotes.push(note.clone()),
                _ => result.notes.push(note.clone()),
            }
        }
        result
    }
}

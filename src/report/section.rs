//! Divides a result into the sections that the report formats list.

use super::changes::{self, ChangeRow};
use super::messages::{self, Severity};
use crate::formatting::format_count;
use crate::harness::audit::RolloutReport;
use crate::harness::{DiffReport, ModelResult, RunResult};
use crate::model::ReplayResult;

/// One row in Markdown, one entry in HTML, and one test case or suite in JUnit.
pub struct ReportSection<'a> {
    pub name: String,
    pub severity: Severity,
    /// The outcome, in one line.
    pub summary: String,
    /// What was checked, such as `3 combinations, 1,204 states`.
    pub scope: String,
    pub content: SectionBody<'a>,
}

pub enum SectionBody<'a> {
    Model(ModelResult<'a>),
    Change(ChangeRow<'a>),
    /// The planner inputs for which the plans differ.
    Plans(&'a DiffReport),
    Rollout(&'a RolloutReport),
    Replay(&'a ReplayResult),
}

/// Lists failures first.
pub fn list_sections(result: RunResult<'_>) -> Vec<ReportSection<'_>> {
    let contents: Vec<_> = match result {
        RunResult::Check(report) => {
            Vec::from_iter(report.rank_models().into_iter().map(SectionBody::Model))
        }
        RunResult::Diff(comparison) => {
            let rows = changes::list_rows(comparison).into_iter();
            let plans = SectionBody::Plans(comparison);
            rows.map(SectionBody::Change).chain([plans]).collect()
        }
        RunResult::Audit(audit) => {
            let mut rollouts = Vec::from_iter(&audit.rollouts);
            rollouts.sort_by_key(|rollout| rollout.faults.is_empty());
            rollouts.into_iter().map(SectionBody::Rollout).collect()
        }
        RunResult::Replay(replayed) => vec![SectionBody::Replay(replayed)],
    };
    contents.into_iter().map(ReportSection::new).collect()
}

impl<'a> ReportSection<'a> {
    fn new(content: SectionBody<'a>) -> Self {
        let (severity, summary) = content.format_summary();
        let name = match &content {
            SectionBody::Model(model) => model.info.name.clone(),
            SectionBody::Change(row) => format!("{}: {}", row.label, row.change.property),
            SectionBody::Plans(_) => "altered plans".to_owned(),
            SectionBody::Rollout(rollout) => rollout.name.clone(),
            SectionBody::Replay(replayed) => replayed.property.clone(),
        };
        let scope = match &content {
            SectionBody::Model(model) => messages::format_statistics(model.checks),
            SectionBody::Change(row) => format_count(row.change.combinations.len(), "combination"),
            SectionBody::Plans(comparison) => format_count(comparison.combinations, "combination"),
            SectionBody::Rollout(rollout) => format_count(rollout.events, "event"),
            SectionBody::Replay(replayed) => format_count(replayed.trace.steps.len(), "step"),
        };
        Self {
            name,
            severity,
            summary,
            scope,
            content,
        }
    }
}

impl SectionBody<'_> {
    pub fn format_summary(&self) -> (Severity, String) {
        match self {
            Self::Model(model) => messages::format_summary(model),
            Self::Change(row) => (row.severity, row.format_summary()),
            Self::Plans(diff) => (Severity::Undecided, changes::describe_plans(diff)),
            Self::Rollout(rollout) => {
                let severity = match rollout.faults.is_empty() {
                    true if rollout.finished && rollout.followed => Severity::Success,
                    true => Severity::Undecided,
                    false => Severity::Failure,
                };
                (severity, rollout.trace.message.clone())
            }
            Self::Replay(replayed) if replayed.violated => {
                (Severity::Failure, replayed.trace.message.clone())
            }
            Self::Replay(_) => (Severity::Success, "not reproduced".to_owned()),
        }
    }
}

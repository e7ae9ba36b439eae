//! Summary of several workloads: one row each, deduplicated notes, and traces only for failures.

use std::io::{self, Write};

use indexmap::{IndexMap, IndexSet};

use super::{ERROR, PLAIN, SUCCESS, TextTable, WARNING};
use super::{apply_style, write_block, write_model, write_notes, write_paragraph};
use crate::harness::{CheckReport, ModelResult, RunStatus};
use crate::model::Verdict;
use crate::report::notes::{self, Note, NoteLabel};
use crate::report::{SavedFiles, messages};

/// Returns `None` unless every model comes from a Kubernetes object, and there are several objects.
pub fn group_by_workload<'a>(models: &'a [ModelResult<'a>]) -> Option<Vec<&'a [ModelResult<'a>]>> {
    let groups = Vec::from_iter(models.chunk_by(|a, b| a.info.object == b.info.object));
    let has_objects = models.iter().all(|model| model.info.object.is_some());
    (groups.len() > 1 && has_objects).then_some(groups)
}

pub fn write_summary(
    report: &CheckReport,
    workloads: &[&[ModelResult]],
    saved: &SavedFiles,
    out: &mut dyn Write,
) -> io::Result<()> {
    let scenarios = || workloads.iter().copied().flatten();
    for scenario in scenarios().filter(|scenario| scenario.compute_status() != RunStatus::Pass) {
        write_block(out, |out| write_model(scenario, saved, out))?;
    }
    let mut table = TextTable::default();
    for workload in workloads {
        add_workload_row(&mut table, workload);
    }
    write_block(out, |out| table.write(out))?;

    write_notes(&notes::summarize_assumptions(&report.checks), out)?;
    for ((label, text), objects) in group_notes(scenarios()) {
        let objects = Vec::from_iter(objects).join("; ");
        write_paragraph(label, &format!("{objects}: {text}"), out)?;
    }
    let is_failing = |scenario: &&ModelResult| scenario.compute_status() == RunStatus::Unexpected;
    for scenario in scenarios().filter(is_failing) {
        let (_, verdicts) = messages::format_summary(scenario);
        let mut text = format!("{}: {verdicts}", scenario.info.name);
        let mut fixes = scenario.checks.iter().map(|check| &check.findings.fixes);
        if let Some(fixes) = fixes.find(|fixes| !fixes.is_empty()) {
            text += &format!("; passes with {}", fixes.join(", or with "));
        }
        write_paragraph("failed", &text, out)?;
    }
    Ok(())
}

fn get_object_name<'a>(scenario: &ModelResult<'a>) -> &'a str {
    scenario.info.object.as_deref().unwrap_or_default()
}

/// Adds the row of one workload, from its most severe scenario.
fn add_workload_row(table: &mut TextTable, scenarios: &[ModelResult]) {
    let compute_rank = |scenario: &&ModelResult| {
        let has_race = scenario.has_result(|result| result.is_upstream_race);
        let is_sampled = scenario.has_result(|result| result.verdict == Verdict::Sampled);
        match scenario.compute_status() {
            RunStatus::Pass => (RunStatus::Pass, has_race, is_sampled),
            status => (status, false, false),
        }
    };
    let worst = scenarios.iter().max_by_key(compute_rank);
    let worst = worst.expect("a workload has a scenario");
    let status = match worst.compute_status() {
        RunStatus::Pass => (SUCCESS, "ok"),
        RunStatus::Unexpected => (ERROR, "FAIL"),
        RunStatus::Incomplete | RunStatus::Unchecked => (WARNING, "incomplete"),
    };
    let (style, mut summary) = apply_style(messages::format_summary(worst));
    let mut results = scenarios.iter().flat_map(ModelResult::iter_results);
    let has_incomplete_search = results.any(|result| result.incomplete_stale_searches > 0);
    if worst.compute_status() == RunStatus::Pass && has_incomplete_search {
        summary += "; the search with stale informer caches is incomplete";
    }
    table.add_row([status, (PLAIN, get_object_name(worst)), (style, &summary)]);
}

/// Maps each upstream race and note of the passing scenarios to the workloads it applies to.
fn group_notes<'a>(
    scenarios: impl Iterator<Item = &'a ModelResult<'a>>,
) -> IndexMap<Note, IndexSet<&'a str>> {
    let mut groups: IndexMap<_, IndexSet<_>> = IndexMap::new();
    for scenario in scenarios.filter(|scenario| scenario.compute_status() == RunStatus::Pass) {
        let results = scenario.iter_results();
        let races = results.filter(|result| result.is_upstream_race);
        let race_notes = races.map(|race| {
            let (_, verdict) = messages::format_verdict(race, scenario.checks.len());
            (NoteLabel::Note, format!("{} {verdict}", race.name))
        });
        let object = get_object_name(scenario);
        for note in race_notes.chain(notes::collect_coverage_notes(scenario)) {
            groups.entry(note).or_default().insert(object);
        }
    }
    groups
}

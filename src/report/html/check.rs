//! HTML entries of `check` and `simulate`, with size limits that keep the page fast to load.

use serde_json::{Value, json};

use super::page_data::{PageEntry, PageTrace, PropertyRow};
use crate::harness::{CheckResult, ModelResult, PropertyResult, Registry};
use crate::report::grid::{GridRow, PropertySymbols, SweepGrid, get_violation_severity};
use crate::report::notes::{self, NoteLabel};
use crate::report::{SavedFiles, messages};

const MAX_ROWS: usize = 100;
const MAX_COLUMNS: usize = 50;
/// Maximum number of cells in all sweep grids together.
const MAX_CELLS: usize = 30_000;
/// No further trace is added once the serialized traces reach this size.
const MAX_TRACE_BYTES: usize = 5 << 20;

pub struct ModelEntryBuilder<'a> {
    registry: &'a Registry,
    saved: &'a SavedFiles,
    trace_bytes: usize,
    cell_count: usize,
}

impl<'a> ModelEntryBuilder<'a> {
    pub fn new(registry: &'a Registry, saved: &'a SavedFiles) -> Self {
        Self {
            registry,
            saved,
            trace_bytes: 0,
            cell_count: 0,
        }
    }

    /// Adds the verdicts, each property's smallest counterexample, and the notes.
    pub fn fill_entry(&mut self, entry: &mut PageEntry, model: &ModelResult) {
        entry.description = format!("{}: {}", model.info.system, entry.description);
        let system = self.registry.find_system(&model.info.system);
        let properties = system.map_or(&[][..], |system| system.properties);
        for result @ &PropertyResult { name, .. } in model.iter_results() {
            let (severity, verdict) = messages::format_verdict(result, model.checks.len());
            let property = properties.iter().find(|property| property.name == name);
            let description = property.map_or("", |property| property.description);
            let add_trace = |(check, _)| self.add_trace(model, check, name, &mut entry.traces);
            entry.rows.push(PropertyRow {
                name: name.to_owned(),
                description: description.to_owned(),
                severity,
                verdict,
                trace_index: result.smallest.and_then(add_trace),
            });
        }
        let describe = |witness: &PropertyResult| format!("{} {}", witness.name, witness.verdict);
        let witnesses = Vec::from_iter(model.witnesses.iter().map(describe));
        let witness_note = notes::join_note(NoteLabel::Witnesses, &witnesses, ", ");
        entry.notes = notes::collect_model_notes(model);
        entry.notes.extend(witness_note);
    }

    pub fn build_grid(
        &mut self,
        model: &ModelResult,
        traces: &mut Vec<PageTrace>,
    ) -> Option<Value> {
        let mut grid = SweepGrid::from_model(model)?;
        let remaining_rows = MAX_CELLS.saturating_sub(self.cell_count) / MAX_COLUMNS;
        let is_truncated = grid.truncate(MAX_ROWS.min(remaining_rows), MAX_COLUMNS);
        if grid.is_empty() {
            return None;
        }
        self.cell_count += grid.rows.len() * grid.headings.len();
        let symbols = PropertySymbols::from_model(model);
        let mut build_cell = |check: &CheckResult| {
            let mut marks = Vec::new();
            for (letter, name, tone) in symbols.list_violations(check) {
                let run = self.add_trace(model, check, name, traces);
                marks.push(json!({"letter": letter, "property": name, "tone": tone, "run": run}));
            }
            let (severity, symbol) = symbols.classify_cell(check);
            json!({"tone": severity, "rest": symbol, "marks": marks})
        };
        let build_row = |row: &GridRow| {
            let cells = Vec::from_iter(row.cells.iter().map(|check| check.map(&mut build_cell)));
            json!({"labels": row.labels, "cells": cells})
        };
        Some(json!({
            "down": grid.row_axes.iter().map(|axis| &axis.key).collect::<Vec<_>>(),
            "across": grid.column_axis.key,
            "headings": grid.headings,
            "rows": grid.rows.iter().map(build_row).collect::<Vec<_>>(),
            "legend": symbols.build_legend(model),
            "trimmed": is_truncated,
        }))
    }

    /// Returns the index in `traces` of the counterexample to `property`, appending it if absent.
    /// Returns `None` if there is no trace or `MAX_TRACE_BYTES` is reached.
    fn add_trace(
        &mut self,
        model: &ModelResult,
        check: &CheckResult,
        property: &str,
        traces: &mut Vec<PageTrace>,
    ) -> Option<usize> {
        let is_same =
            |trace: &PageTrace| trace.position == check.position && trace.property == property;
        let existing_index = traces.iter().position(is_same);
        if existing_index.is_some() || self.trace_bytes >= MAX_TRACE_BYTES {
            return existing_index;
        }
        let finding = check.findings.get(property)?;
        let mut results = model.iter_results();
        let result = results.find(|result| result.name == property)?;
        let severity = get_violation_severity(result, finding);
        let notes = notes::collect_trace_notes(model, check, property);
        let convert_trace = |trace, worst, replay| PageTrace {
            position: check.position.clone(),
            combination: model.info.format_axis_values(&check.position),
            worst,
            replay,
            ..PageTrace::from_counterexample(property, severity, trace, &notes)
        };
        let index = traces.len();
        let saved = self.saved.find_trace(check.model, &check.name, property);
        let trace = finding.trace.as_ref()?;
        traces.push(convert_trace(trace, false, saved.cloned()));
        let worst = finding.worst_trace.as_ref();
        traces.extend(worst.map(|trace| convert_trace(trace, true, None)));
        self.trace_bytes += serde_json::to_vec(&traces[index..]).map_or(0, |json| json.len());
        Some(index)
    }
}

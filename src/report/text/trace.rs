//! Text rendering of a trace, as a table with one row per step.

use std::collections::BTreeSet;
use std::io::{self, Write};

use indexmap::IndexSet;

use super::{BOLD, DIM, ERROR, PLAIN, TextTable, write_paragraph};
use crate::formatting::escape_unprintable;
use crate::model::{Column, InstanceGroup, InstanceStatus, StateSnapshot, Trace};
use crate::report::messages::compute_omitted_steps;

/// Maximum number of steps to print. The middle of a longer trace is omitted.
pub const MAX_STEPS: usize = 120;
/// With more columns, each row lists only the columns that its step changes.
const MAX_COLUMNS: usize = 7;
const STEP_WIDTH: usize = 64;

pub fn write_trace(property: &str, trace: &Trace, out: &mut dyn Write) -> io::Result<()> {
    let [property, message] = [property, &trace.message].map(escape_unprintable);
    writeln!(out, "{ERROR}{property} violated{ERROR:#}: {message}\n")?;
    write_steps(trace, out)
}

pub fn write_steps(trace: &Trace, out: &mut dyn Write) -> io::Result<()> {
    let mut snapshots = vec![&trace.start];
    snapshots.extend(trace.steps.iter().map(|step| &step.description.state));
    let columns = || snapshots.iter().flat_map(|snapshot| &snapshot.columns);
    let names: IndexSet<&str> = columns().map(|column| &*column.name).collect();
    let is_wide = names.len() > MAX_COLUMNS;
    let format_cells = |before, after| match is_wide {
        true => vec![format_changes(before, after)],
        false => Vec::from_iter(names.iter().map(|name| format_column(after, name))),
    };

    let mut table = TextTable::default();
    let mut headings = vec!["", "actor", "step"];
    match is_wide {
        true => headings.push("changes"),
        false => headings.extend(&names),
    }
    table.add_row(headings.into_iter().map(|text| (BOLD, text)));
    let mut add_step = |number: &str, actor: &str, action: &str, cells: &[String]| {
        let mut first_line = Some((number, actor, cells));
        let (summary, details) = action.split_once('\n').unwrap_or((action, ""));
        for line in textwrap::wrap(summary, STEP_WIDTH) {
            let (number, actor, cells) = first_line.take().unwrap_or_default();
            let mut row = vec![(DIM, number), (PLAIN, actor), (PLAIN, &line)];
            row.extend(cells.iter().map(|cell| (PLAIN, cell.as_str())));
            table.add_row(row);
        }
        details.lines().for_each(|line| table.add_detail(DIM, line));
    };
    let initial_cells = format_cells(&trace.start, &trace.start);
    add_step("", "", "initial state", &initial_cells);
    let number_width = trace.steps.len().to_string().len();
    let omitted = compute_omitted_steps(trace, MAX_STEPS);
    for (index, step) in trace.steps.iter().map(|step| &step.description).enumerate() {
        if trace.loop_start == Some(index) {
            add_step("", "", "↻ the following steps repeat forever:", &[]);
        }
        if !omitted.contains(&index) {
            let number = format!("{:>number_width$}", index + 1);
            let cells = format_cells(snapshots[index], &step.state);
            add_step(&number, &step.actor, &step.action, &cells);
        } else if index == omitted.start {
            let count = omitted.len();
            let text = format!("… {count} steps omitted; --format json lists them");
            add_step("", "", &text, &[]);
        }
    }
    table.write(out)?;
    writeln!(out)?;

    let groups = columns().flat_map(|column| &column.groups);
    let phases: BTreeSet<_> = groups.map(|group| (group.status, &group.phase)).collect();
    let format_phase = |(status, phase)| format!("{} {phase}", get_glyph(status));
    let phases = Vec::from_iter(phases.into_iter().map(format_phase)).join("  ");
    // A single column without glyphs, as in the default description, needs no legend.
    if names.len() > 1 || !phases.is_empty() {
        let mut parts = vec![&*trace.legend, &phases];
        parts.retain(|part| !part.is_empty());
        let legend = parts.join(": ");
        writeln!(out, "{DIM}{}{DIM:#}", escape_unprintable(&legend))?;
    }
    let mut causes = trace.diagnosis.iter();
    causes.try_for_each(|cause| write_paragraph("cause", cause, out))
}

/// Lists the first three columns that differ between `before` and `after`.
fn format_changes(before: &StateSnapshot, after: &StateSnapshot) -> String {
    let is_changed = |column: &&Column| !before.columns.contains(column);
    let changed = after.columns.iter().filter(is_changed);
    let mut changed = changed.map(|column| format!("{} {}", column.name, format_cell(column)));
    let mut shown: Vec<_> = changed.by_ref().take(3).collect();
    shown.extend(changed.next().map(|_| "…".to_owned()));
    shown.join(", ")
}

fn format_column(snapshot: &StateSnapshot, name: &str) -> String {
    let column = snapshot.columns.iter().find(|column| column.name == name);
    column.map(format_cell).unwrap_or_default()
}

fn format_cell(column: &Column) -> String {
    let format_group = |group: &InstanceGroup| match group.count {
        count @ ..=6 => get_glyph(group.status).repeat(count),
        count => format!("{}×{count} ", get_glyph(group.status)),
    };
    let glyphs: String = column.groups.iter().map(format_group).collect();
    format!("{} {glyphs}", column.observed).trim().to_owned()
}

fn get_glyph(status: InstanceStatus) -> &'static str {
    match status {
        InstanceStatus::Ready => "●",
        InstanceStatus::Starting => "◌",
        InstanceStatus::Updating => "◐",
        InstanceStatus::Waiting => "·",
        InstanceStatus::Failed => "✗",
        InstanceStatus::Terminating => "▽",
    }
}

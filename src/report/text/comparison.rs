//! Text output of `diff`.

use std::io::{self, Write};

use super::trace::{write_steps, write_trace};
use super::{BOLD, DIM, PLAIN, TextTable};
use super::{apply_style, write_block, write_notes, write_replay_command};
use crate::formatting::{escape_unprintable, format_count};
use crate::harness::DiffReport;
use crate::report::SavedFiles;
use crate::report::changes::{self, ChangeRow};
use crate::report::notes::NoteLabel;

/// Writes a table of the changes, a trace for each, and the smallest request with different plans.
pub fn write_comparison(
    comparison: &DiffReport,
    saved: &SavedFiles,
    out: &mut dyn Write,
) -> io::Result<()> {
    let [old, new] = [&comparison.old, &comparison.new].map(|name| escape_unprintable(name));
    writeln!(out, "{BOLD}{old} → {new}{BOLD:#}")?;
    let rows = changes::list_rows(comparison);
    let mut table = TextTable::default();
    for row in &rows {
        let property = &row.change.property;
        let count = format_count(row.change.combinations.len(), "combination");
        let text = format!("{property}, in {count}: {}", row.format_summary());
        table.add_row([apply_style((row.severity, row.label)), (PLAIN, &text)]);
    }
    let plans = changes::describe_plans(comparison);
    table.add_row([(PLAIN, "altered"), (PLAIN, &plans)]);
    write_block(out, |out| table.write(out))?;
    for row in &rows {
        write_block(out, |out| write_change(row, saved, out))?;
    }
    write_block(out, |out| write_plans(comparison, out))
}

/// Writes nothing if the change has no trace.
pub fn write_change(row: &ChangeRow, saved: &SavedFiles, out: &mut dyn Write) -> io::Result<()> {
    let (Some(file), [case, ..]) = (&row.change.shortest, &row.change.cases[..]) else {
        return Ok(());
    };
    let planner = escape_unprintable(row.worse_planner);
    let heading = match case.old.min(case.new) {
        None => format!("Violated only with {planner}"),
        Some(excess) => {
            format!("With {planner} (the other planner violates the bound by at most {excess})")
        }
    };
    writeln!(out, "{BOLD}{heading}:{BOLD:#}")?;
    write_trace(&file.property, &file.trace, out)?;
    let mut notes = vec![(NoteLabel::Combination, file.name.clone())];
    notes.extend(row.format_assumptions());
    write_notes(&notes, out)?;
    write_replay_command(saved.find_trace(row.index, &file.name, &file.property), out)
}

pub fn write_plans(comparison: &DiffReport, out: &mut dyn Write) -> io::Result<()> {
    if let Some(difference) = &comparison.smallest_difference {
        writeln!(out, "{BOLD}Smallest request with different plans:{BOLD:#}")?;
        let mut table = TextTable::default();
        let values = [&difference.request, &difference.old, &difference.new];
        for (label, json) in ["request", "old", "new"].into_iter().zip(values) {
            table.add_row([(DIM, label), (PLAIN, &json.to_string())]);
        }
        table.write(out)?;
        if let Some(trace) = &difference.steps {
            writeln!(out, "\nTrace to this request:\n")?;
            write_steps(trace, out)?;
        }
        let note = (NoteLabel::Combination, difference.combination.clone());
        write_notes(&[note], out)?;
        writeln!(out)?;
    }
    for (heading, lines) in changes::list_write_listings(comparison) {
        writeln!(out, "{BOLD}{}:{BOLD:#}", escape_unprintable(&heading))?;
        lines
            .iter()
            .try_for_each(|line| writeln!(out, "  {}", escape_unprintable(line)))?;
        writeln!(out)?;
    }
    write_notes(&changes::collect_notes(comparison), out)
}

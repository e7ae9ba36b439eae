//! Text report. The output stream strips the ANSI styles if it is not a terminal.

mod comparison;
mod execution;
mod summary_table;
mod sweep;
mod table;
mod trace;

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

pub use self::table::TextTable;
use self::trace::write_trace;
use super::conclusion::{format_conclusion, format_totals};
use super::messages::{self, Severity};
use super::notes::{self, Note};
use super::saved_files::{SavedFiles, SavedTrace};
use super::section::SectionBody;
use crate::formatting::escape_unprintable;
use crate::harness::{ModelResult, PropertyResult, RunResult, RunStatus};
use crate::model::Verdict;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
const SUCCESS: Style = AnsiColor::Green.on_default();
/// Style of expected violations and undecided verdicts.
const WARNING: Style = AnsiColor::Yellow.on_default();
pub const ERROR: Style = AnsiColor::Red.on_default().bold();

const LINE_WIDTH: usize = 110;

/// Output detail for a model that passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verbosity {
    /// One line per model.
    Brief,
    /// Verdicts, sweep grid and traces.
    Full,
}

pub(super) fn write_text(
    result: RunResult,
    saved: &SavedFiles,
    verbosity: Verbosity,
    out: &mut dyn Write,
) -> io::Result<()> {
    match result {
        RunResult::Check(report) => {
            let models = report.group_by_model();
            match summary_table::group_by_workload(&models) {
                Some(workloads) => summary_table::write_summary(report, &workloads, saved, out)?,
                None => write_models(&models, saved, verbosity, out)?,
            }
        }
        RunResult::Diff(comparison) => comparison::write_comparison(comparison, saved, out)?,
        RunResult::Audit(audit) => execution::write_audit(audit, out)?,
        RunResult::Replay(replay) => write_block(out, |out| execution::write_replay(replay, out))?,
    }
    for input in result.group_omissions() {
        let (style, label) = match input.blocks_pass {
            true => (WARNING, "not checked"),
            false => (DIM, "skipped"),
        };
        write!(out, "{style}")?;
        write_paragraph(label, &format!("{}: {}", input.name, input.reason), out)?;
        write!(out, "{style:#}")?;
    }
    let totals = format_totals(result);
    writeln!(out, "{DIM}{}{DIM:#}", escape_unprintable(&totals))?;
    let (style, conclusion) = apply_style(format_conclusion(result));
    writeln!(out, "{style}{}{style:#}", escape_unprintable(&conclusion))
}

/// Returns the text of one section, without styles or surrounding newlines.
pub(super) fn render_content(content: &SectionBody, saved: &SavedFiles) -> io::Result<String> {
    let text = render_unstyled(|out| match content {
        SectionBody::Model(model) => write_model(model, saved, out),
        SectionBody::Change(row) => comparison::write_change(row, saved, out),
        SectionBody::Plans(comparison) => comparison::write_plans(comparison, out),
        SectionBody::Rollout(rollout) => execution::write_rollout(rollout, out),
        SectionBody::Replay(replayed) => execution::write_replay(replayed, out),
    })?;
    Ok(text.trim_matches('\n').to_owned())
}

fn write_models(
    models: &[ModelResult],
    saved: &SavedFiles,
    verbosity: Verbosity,
    out: &mut dyn Write,
) -> io::Result<()> {
    let is_brief = |model: &&ModelResult| {
        verbosity == Verbosity::Brief && model.compute_status() == RunStatus::Pass
    };
    let mut table = TextTable::default();
    for model in models.iter().filter(is_brief) {
        let (style, summary) = match messages::format_summary(model) {
            (Severity::Success, summary) => (DIM, summary),
            other => apply_style(other),
        };
        let name = &*model.info.name;
        table.add_row([(SUCCESS, "ok"), (PLAIN, name), (style, &summary)]);
    }
    write_block(out, |out| table.write(out))?;
    let mut others = models.iter().filter(|model| !is_brief(model));
    others.try_for_each(|model| write_block(out, |out| write_model(model, saved, out)))
}

fn write_model(model: &ModelResult, saved: &SavedFiles, out: &mut dyn Write) -> io::Result<()> {
    let ModelResult { info, checks, .. } = *model;
    let system = escape_unprintable(&info.system);
    let statistics = messages::format_statistics(checks);
    let seconds = model.sum_seconds();
    writeln!(out, "{BOLD}{}{BOLD:#}", escape_unprintable(&info.name))?;
    writeln!(out, "  {DIM}{system}: {statistics}, {seconds:.2} s{DIM:#}")?;

    let mut table = TextTable::default();
    for result in model.iter_results() {
        let (style, verdict) = apply_style(messages::format_verdict(result, checks.len()));
        table.add_row([(PLAIN, result.name), (style, &verdict)]);
    }
    for verdict in [Verdict::Reached, Verdict::Unreached, Verdict::Incomplete] {
        let has_verdict = |witness: &&PropertyResult| witness.verdict == verdict;
        let witnesses = model.witnesses.iter().filter(has_verdict);
        let names = Vec::from_iter(witnesses.map(|witness| witness.name)).join(", ");
        if !names.is_empty() {
            table.add_row([(DIM, format!("witnesses {verdict}")), (DIM, names)]);
        }
    }
    table.write(out)?;
    sweep::write_grid(model, out)?;
    writeln!(out)?;
    for result in model.iter_results() {
        if !result.is_upstream_race {
            write_block(out, |out| write_counterexample(model, result, saved, out))?;
        }
    }
    write_notes(&notes::collect_model_notes(model), out)
}

pub(super) fn write_counterexample(
    model: &ModelResult,
    result: &PropertyResult,
    saved: &SavedFiles,
    out: &mut dyn Write,
) -> io::Result<()> {
    let Some((check, trace)) = result.smallest else {
        return Ok(());
    };
    write_trace(result.name, trace, out)?;
    write_notes(&notes::collect_trace_notes(model, check, result.name), out)?;
    write_replay_command(saved.find_trace(check.model, &check.name, result.name), out)
}

/// The command is never wrapped, so that it can be copied.
fn write_replay_command(trace: Option<&SavedTrace>, out: &mut dyn Write) -> io::Result<()> {
    match trace.map(SavedTrace::format_command) {
        Some(command) => writeln!(out, "replay: {}", escape_unprintable(&command)),
        None => Ok(()),
    }
}

pub(super) fn write_notes(notes: &[Note], out: &mut dyn Write) -> io::Result<()> {
    let mut notes = notes.iter();
    notes.try_for_each(|(label, text)| write_paragraph(label, text, out))
}

/// Writes the output of `write`, if there is any, followed by exactly one blank line.
fn write_block(
    out: &mut dyn Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut block = Vec::new();
    write(&mut block)?;
    match block.trim_ascii_end() {
        [] => Ok(()),
        text => out.write_all(&[text, b"\n\n"].concat()),
    }
}

/// Writes `label: text`, wrapped at `LINE_WIDTH`.
fn write_paragraph(label: impl Display, text: &str, out: &mut dyn Write) -> io::Result<()> {
    let options = textwrap::Options::new(LINE_WIDTH).break_words(false);
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
    let options = options.subsequent_indent("  ");
    let text = format!("{label}: {}", escape_unprintable(text));
    writeln!(out, "{}", textwrap::fill(&text, options))
}

/// Returns the output of `write` with ANSI styles stripped.
pub fn render_unstyled(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<String> {
    let mut out = anstream::StripStream::new(Vec::new());
    write(&mut out)?;
    String::from_utf8(out.into_inner()).map_err(io::Error::other)
}

fn apply_style<Text>((severity, text): (Severity, Text)) -> (Style, Text) {
    match severity {
        Severity::Success => (SUCCESS, text),
        Severity::Expected | Severity::Undecided => (WARNING, text),
        Severity::Failure => (ERROR, text),
    }
}

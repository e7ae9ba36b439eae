//! Markdown report, for a pull request comment or a CI job summary.

use std::io::{self, Write};

use super::conclusion::{format_conclusion, format_totals};
use super::messages::Severity;
use super::section::list_sections;
use super::{SavedFiles, text};
use crate::formatting::{escape_unprintable, format_thousands};
use crate::harness::RunResult;

const MAX_ROWS: usize = 200;
/// GitHub limits a job summary to 1 MiB.
const MAX_SUMMARY_BYTES: usize = 500_000;
/// GitHub limits a comment to 65,536 characters. The remainder is reserved for surrounding text.
const MAX_COMMENT_BYTES: usize = 64_000;
const TRUNCATION_NOTICE: &str = "Output truncated; use `--format json` for the full report.";

/// Writes a table of the sections, the omissions, and the text of each section that fits.
pub fn write_markdown(
    result: RunResult,
    saved: &SavedFiles,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (severity, conclusion) = format_conclusion(result);
    let conclusion = escape_markdown(&conclusion);
    let totals = escape_markdown(&format_totals(result));
    let emoji = get_emoji(severity);
    let mut parts = vec![format!("## {emoji} rollcheck: {conclusion}\n\n{totals}.\n")];

    let sections = list_sections(result);
    if !sections.is_empty() {
        parts.push("\n| | Name | Result | Scope |\n|---|---|---|---|\n".to_owned());
    }
    for section in sections.iter().take(MAX_ROWS) {
        let cells = [&section.name, &section.summary, &section.scope];
        let cells = cells.map(|text| escape_markdown(text)).join(" | ");
        parts.push(format!("| {} | {cells} |\n", get_emoji(section.severity)));
    }
    if let count @ 1.. = sections.len().saturating_sub(MAX_ROWS) as u64 {
        parts.push(format!("| | and {} more | | |\n", format_thousands(count)));
    }
    for input in result.group_omissions().iter().rev() {
        let label = match input.blocks_pass {
            true => "**Not checked:**",
            false => "Skipped:",
        };
        let text = escape_markdown(&format!("{}: {}", input.name, input.reason));
        parts.push(format!("\n{label} {text}\n"));
    }

    let details = sections.iter().map(|section| -> io::Result<String> {
        let body = text::render_content(&section.content, saved)?;
        let element = format_details_element(&section.name, section.severity, &body);
        Ok(element)
    });
    let mut remaining_bytes = match result {
        RunResult::Diff(_) => MAX_COMMENT_BYTES,
        _ => MAX_SUMMARY_BYTES,
    };
    let mut is_truncated = false;
    for part in parts.into_iter().map(Ok).chain(details) {
        let part = part?;
        if part.len() > remaining_bytes {
            is_truncated = true;
            continue;
        }
        remaining_bytes -= part.len();
        out.write_all(part.as_bytes())?;
    }
    if is_truncated {
        writeln!(out, "\n{TRUNCATION_NOTICE}")?;
    }
    Ok(())
}

/// Wraps `body` in a code fence inside a `<details>` element, which is expanded for a failure.
fn format_details_element(heading: &str, severity: Severity, body: &str) -> String {
    if body.is_empty() {
        return String::new();
    }
    let max_backticks = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(max_backticks.max(2) + 1);
    let open = match severity {
        Severity::Failure => " open",
        _ => "",
    };
    let heading = escape_html(heading);
    format!(
        "\n<details{open}><summary>{heading}</summary>\n\n{fence}text\n{body}\n{fence}\n\n</details>\n"
    )
}

fn get_emoji(severity: Severity) -> &'static str {
    match severity {
        Severity::Success => "✅",
        Severity::Expected => "☑️",
        Severity::Undecided => "❔",
        Severity::Failure => "❌",
    }
}

fn escape_html(text: &str) -> String {
    let text = escape_unprintable(text).replace('&', "&amp;");
    text.replace('<', "&lt;").replace('>', "&gt;")
}

/// Escapes inline Markdown syntax, HTML, mentions and autolinks in `text`.
fn escape_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for c in escape_html(text).chars() {
        if r"\`*_[]|~$@".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped.replace("://", r"\://").replace("www.", r"www\.")
}

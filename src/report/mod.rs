//! Writes a [`RunResult`] as text, JSON, JUnit, Markdown or HTML.

mod changes;
mod conclusion;
mod grid;
mod html;
mod json;
mod junit;
mod markdown;
mod messages;
mod notes;
mod output_directory;
mod saved_files;
mod section;
pub mod text;

use std::io::{self, Write};

pub use self::conclusion::NO_MODELS_MESSAGE;
pub use self::html::explorer::{render_explorer_page, serialize_explorer_position};
pub use self::output_directory::WRITE_LOCK;
pub use self::saved_files::{SavedFiles, save_result};
use crate::harness::RunResult;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum OutputFormat {
    Text,
    Json,
    Junit,
    Markdown,
}

/// `verbosity` applies only to `OutputFormat::Text`. Each trace in `saved` gets a replay command.
pub fn write_result(
    result: RunResult,
    format: OutputFormat,
    verbosity: text::Verbosity,
    saved: &SavedFiles,
    out: &mut dyn Write,
) -> io::Result<()> {
    match format {
        OutputFormat::Text => text::write_text(result, saved, verbosity, out),
        OutputFormat::Json => json::write_json(&result, out),
        OutputFormat::Junit => junit::write_junit(result, saved, out),
        OutputFormat::Markdown => markdown::write_markdown(result, saved, out),
    }
}

//! Writes results to stdout, stderr and the `--out` directory.

use std::fmt;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::Args;

use super::CommandResult;
use super::exit::install_signal_handler;
use crate::formatting::escape_unprintable;
use crate::harness::{Registry, RunResult};
use crate::report::text::Verbosity;
use crate::report::{NO_MODELS_MESSAGE, OutputFormat, SavedFiles, save_result, write_result};

/// Flags that select the report format and output directory.
#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// Output format on stdout
    #[arg(long, value_enum, default_value = "text")]
    format: OutputFormat,
    /// Also write report.html, and each counterexample as *.trace.json, to this directory
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[arg(skip = Verbosity::Full)]
    pub verbosity: Verbosity,
}

impl OutputFlags {
    /// Saves `result` to `--out`, prints it, and returns its status. Prints it even if saving
    /// fails, because the search may have taken hours.
    pub fn emit_result(&self, result: RunResult, registry: &Registry) -> CommandResult {
        let no_files = SavedFiles::default();
        let save_outcome = self.save_files(result, registry);
        let saved = save_outcome.as_ref().unwrap_or(&no_files);
        print_stdout(|out| write_result(result, self.format, self.verbosity, saved, out))?;
        for path in save_outcome?.reports {
            let path = path.to_string_lossy();
            print_stderr(format_args!("wrote {}", escape_unprintable(&path)));
        }
        if matches!(result, RunResult::Check(report) if report.models.is_empty()) {
            return Err(NO_MODELS_MESSAGE.into());
        }
        Ok(result.compute_status())
    }

    fn save_files(&self, result: RunResult, registry: &Registry) -> Result<SavedFiles, String> {
        let Some(path) = &self.out else {
            return Ok(SavedFiles::default());
        };
        install_signal_handler();
        let name = path.display();
        save_result(result, path, registry)
            .map_err(|error| format!("cannot write to --out directory {name}: {error}"))
    }
}

/// Ignores write errors, so a closed stderr does not change the exit code.
pub fn print_stderr(line: fmt::Arguments) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// Strips ANSI styles unless stdout is a terminal. Ignores `BrokenPipe`.
pub fn print_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, anstream::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

//! Saves a result to the `--out` directory, and formats the commands that replay its traces.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::output_directory::OutputDirectory;
use super::text::render_unstyled;
use super::{changes, html, json, markdown};
use crate::harness::{AcceptedRegressions, Registry, RunResult};
use crate::model::TraceFile;

/// Empty (`default()`) if the result was not saved.
#[derive(Default)]
pub struct SavedFiles {
    /// Keyed by the index of the model or `ChangeRow`, the combination name and the property.
    traces: HashMap<(usize, String, String), SavedTrace>,
    /// Paths of the files other than traces.
    pub reports: Vec<PathBuf>,
}

/// Writes each counterexample and `report.html` to the directory `path`. For a comparison, also
/// writes `diff.md`, `diff.json` and `accepted.yaml`.
pub fn save_result(result: RunResult, path: &Path, registry: &Registry) -> io::Result<SavedFiles> {
    let mut directory = OutputDirectory::create(path)?;
    let mut saved = SavedFiles::default();
    let mut save_trace = |index, file: TraceFile| -> io::Result<()> {
        let trace = SavedTrace {
            directory: path.to_owned(),
            file: directory.save_trace(&file)?,
            flags: file.format_replay_flags(),
        };
        let key = (index, file.name, file.property);
        saved.traces.insert(key, trace);
        Ok(())
    };
    match result {
        RunResult::Check(report) => {
            for check in &report.checks {
                let mut files = check.iter_trace_files();
                files.try_for_each(|file| save_trace(check.model, file))?;
            }
        }
        RunResult::Diff(comparison) => {
            for row in changes::list_rows(comparison) {
                let mut files = row.change.shortest.iter();
                files.try_for_each(|file| save_trace(row.index, file.clone()))?;
            }
        }
        RunResult::Audit(_) | RunResult::Replay(_) => {}
    }
    let page = html::build_page(result, registry, &saved).to_html();
    saved.reports = vec![directory.save_file("report", "html", &page)?];
    if let RunResult::Diff(comparison) = result {
        let markdown = render_unstyled(|out| markdown::write_markdown(result, &saved, out))?;
        let json = render_unstyled(|out| json::write_json(comparison, out))?;
        let accepted = render_unstyled(|out| AcceptedRegressions::write_yaml(comparison, out))?;
        saved.reports.extend([
            directory.save_file("diff", "md", &markdown)?,
            directory.save_json_report("diff", &json)?,
            directory.save_file("accepted", "yaml", &accepted)?,
        ]);
    }
    Ok(saved)
}

impl SavedFiles {
    /// `index` is that of the model or `ChangeRow`, and `name` that of the combination.
    pub(super) fn find_trace(
        &self,
        index: usize,
        name: &str,
        property: &str,
    ) -> Option<&SavedTrace> {
        let key = (index, name.to_owned(), property.to_owned());
        self.traces.get(&key)
    }
}

/// A saved counterexample. `directory` is not serialized, because the user may move it.
#[derive(Clone, Serialize)]
pub struct SavedTrace {
    #[serde(skip)]
    directory: PathBuf,
    file: String,
    /// Shell-quoted arguments that follow `file`, each preceded by a space.
    flags: String,
}

impl SavedTrace {
    /// Returns the `rollcheck replay` command, quoted for a POSIX shell.
    pub fn format_command(&self) -> String {
        let path = self.directory.join(&self.file);
        let path = path.to_string_lossy();
        let prefix = if path.starts_with('-') { "./" } else { "" };
        let quoted = shlex::try_quote(&path).unwrap_or_default();
        format!("rollcheck replay {prefix}{quoted}{}", self.flags)
    }
}

use std::path::PathBuf;

use clap::Args;

use super::CommandResult;
use super::flags::ProcessLimits;
use super::output::OutputFlags;
use super::progress::run_with_limits;
use crate::harness::{CheckReport, Registry, ReportMerger, RunResult};
use crate::input::{InputStream, find_input_files};

/// Merge the JSON reports of `--shard I/N` runs into one report
#[derive(Args)]
#[command(after_help = "\
Example:
  rollcheck check models/ --shard 0/2 --format json > shards/0.json
  rollcheck check models/ --shard 1/2 --format json > shards/1.json
  rollcheck merge shards/ --out results/")]
pub struct Arguments {
    /// JSON reports, directories of reports, or - for stdin
    #[arg(value_name = "REPORT", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    limits: ProcessLimits,
}

pub fn run_merge(arguments: &Arguments, registry: &Registry) -> CommandResult {
    let budget = arguments.limits.create_budget();
    let report = run_with_limits(&budget, || merge_reports(&arguments.paths))?;
    let result = RunResult::Check(&report);
    arguments.output.emit_result(result, registry)
}

fn merge_reports(paths: &[PathBuf]) -> CommandResult<CheckReport> {
    let mut merger = ReportMerger::default();
    for path in paths {
        for file in find_input_files(path)? {
            let name = file.to_string_lossy();
            if file == *path || name.ends_with(".json") && !name.ends_with(".trace.json") {
                merger.add_stream(InputStream::open(&file)?)?;
            }
        }
    }
    Ok(merger.finish()?)
}

use std::path::PathBuf;

use clap::Args;

use super::CommandResult;
use super::external_planners::finish_planners;
use super::flags::{ModelFlags, ProcessLimits};
use super::output::OutputFlags;
use super::progress::run_with_limits;
use crate::harness::{Registry, RunResult, RunStatus};
use crate::input::InputStream;

/// Replay a saved counterexample; exits 1 if it still violates its property
#[derive(Args)]
#[command(mut_arg("out", |arg| arg.help("Also write report.html to this directory")))]
#[command(after_help = "\
Examples:
  rollcheck replay out/surge-bound.trace.json
  rollcheck replay out/surge-bound.trace.json --planner-cmd ./my-fix   does the fix stop it?")]
pub struct Arguments {
    /// A *.trace.json file written by --out
    trace: PathBuf,
    #[command(flatten)]
    models: ModelFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    limits: ProcessLimits,
}

pub fn run_replay(arguments: &Arguments, registry: &Registry) -> CommandResult {
    let budget = arguments.limits.create_budget();
    let overrides = arguments.models.to_overrides(budget.deadline, registry)?;
    let replay = || registry.replay_trace(InputStream::open(&arguments.trace)?, &overrides);
    let outcome = Some(run_with_limits(&budget, replay));
    // A planner interrupted by `--timeout` looks like a planner error, so discard errors too.
    finish_planners(
        Ok(outcome),
        |outcome| *outcome = None,
        |outcome| {
            let Some(replayed) = outcome.transpose()? else {
                return Ok(RunStatus::Incomplete);
            };
            let result = RunResult::Replay(&replayed);
            arguments.output.emit_result(result, registry)
        },
    )
}

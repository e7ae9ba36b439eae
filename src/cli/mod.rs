//! Command-line parsing and subcommand dispatch.

mod audit;
mod check;
mod diff;
mod exit;
mod explore;
mod external_planners;
mod flags;
mod info;
mod merge;
mod output;
mod plan;
mod progress;
mod replay;
mod simulate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::formatting::escape_unprintable;
use crate::harness::{Registry, RunStatus, SystemPlugin};
use crate::planner::install_panic_hook;
use crate::report::text::ERROR;

/// Model checking and fuzzing for Kubernetes, Cluster API and OpenShift rollouts.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Examples:
  rollcheck check                             the bundled models
  rollcheck check deployment.yaml             can this rollout deadlock?
  rollcheck diff capi-rolling cmd:./planner   what does my change break?

Exit codes:
  0  all verdicts match the models' expectations
  1  an unexpected violation, or an expected one that no longer occurs
  2  invalid input, nothing to check, or a planner protocol error
  3  no unexpected violation, but a search reached a limit and is incomplete";

#[derive(Subcommand)]
enum Command {
    Check(check::Arguments),
    Diff(diff::Arguments),
    Simulate(simulate::Arguments),
    Replay(replay::Arguments),
    Audit(audit::Arguments),
    Explore(explore::Arguments),
    Merge(merge::Arguments),
    Plan(plan::Arguments),
    /// List the systems, planners and properties
    List,
    /// Print the JSON Schema of model files
    Schema,
    Completions(info::CompletionsArguments),
}

type CommandResult<T = RunStatus> = Result<T, Box<dyn std::error::Error>>;

/// Runs the `rollcheck` command line with `systems`, and returns the exit code.
///
/// # Panics
///
/// If two of `systems` have the same name.
pub fn run_cli(systems: &[SystemPlugin]) -> ExitCode {
    let registry = &Registry::new(systems);
    install_panic_hook();
    let result = match Cli::parse().command {
        Command::Check(arguments) => check::run_check(arguments, registry),
        Command::Diff(arguments) => diff::run_diff(&arguments, registry),
        Command::Simulate(arguments) => simulate::run_simulate(&arguments, registry),
        Command::Replay(arguments) => replay::run_replay(&arguments, registry),
        Command::Audit(arguments) => audit::run_audit(&arguments, registry),
        Command::Explore(arguments) => explore::run_explore(&arguments, registry),
        Command::Merge(arguments) => merge::run_merge(&arguments, registry),
        Command::Plan(arguments) => plan::run_plan(&arguments, registry),
        Command::Completions(arguments) => info::run_completions(arguments.shell),
        Command::List => info::run_list(registry),
        Command::Schema => info::run_schema(registry),
    };
    let status = result.unwrap_or_else(|error| {
        let message = error.to_string();
        let lines = Vec::from_iter(message.lines().map(escape_unprintable));
        output::print_stderr(format_args!("{ERROR}error{ERROR:#}: {}", lines.join("\n")));
        RunStatus::Unchecked
    });
    exit::get_exit_code(status).into()
}

use std::path::PathBuf;

use clap::Args;

use super::external_planners::finish_planners;
use super::flags::{LimitFlags, ModelFlags};
use super::output::OutputFlags;
use super::{CommandResult, progress};
use crate::checker::SamplingMethod::{Bytes, Seeded};
use crate::harness::{CheckFn, CheckReport, Registry, RunResult, fuzzing};
use crate::input::SourceFile;

const MAX_STATES_HELP: &str = "Maximum number of states to search when shrinking a counterexample";

/// Run random walks, for models too large to search exhaustively
#[derive(Args)]
#[command(mut_arg("max_states", |arg| arg.help(MAX_STATES_HELP)))]
#[command(after_help = "\
Examples:
  rollcheck simulate model.yaml --set replicas=5000
  rollcheck simulate model.yaml --seed 7 --runs 100000
  rollcheck simulate --crash fuzz/artifacts/walk/crash-1a2b --out traces")]
pub struct Arguments {
    /// Model files, manifests, directories, or - for stdin
    #[arg(value_name = "PATH", required_unless_present_any = ["crash", "planner_cmd"])]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    models: ModelFlags,
    /// Random seed; the same seed gives the same random walks
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    /// Random walks per combination [default: 20 to 10,000, for about two million steps in total]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..1 << 48))]
    runs: Option<u64>,
    /// Replay this input of the `walk` fuzz target. PATH must match the target's
    /// ROLLCHECK_FUZZ_MODEL, if that was set
    #[arg(long, value_name = "FILE", conflicts_with_all = ["seed", "runs"])]
    crash: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn run_simulate(arguments: &Arguments, registry: &Registry) -> CommandResult {
    let Arguments { paths, output, .. } = arguments;
    let emit = |report: &_| output.emit_result(RunResult::Check(report), registry);
    let runner = arguments.limits.create_runner(None);
    let inputs = arguments.models.load_inputs(paths, &runner, registry);
    let report = inputs.and_then(|mut inputs| {
        let crash_path = arguments.crash.as_deref();
        let crash = crash_path.map(SourceFile::read).transpose()?;
        let Arguments { seed, runs, .. } = *arguments;
        let sampling = match &crash {
            Some(crash) => Bytes(fuzzing::select_combination(&mut inputs, &crash.bytes)),
            None => Seeded { seed, runs },
        };
        let check: CheckFn = &|_, system, budget| system.simulate_properties(sampling, budget);
        Ok(progress::check_combinations(&runner, &inputs, check, emit))
    });
    finish_planners(report, CheckReport::mark_incomplete, |report| emit(&report))
}

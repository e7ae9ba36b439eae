use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::external_planners::finish_planners;
use super::flags::{LimitFlags, ModelFlags};
use super::output::OutputFlags;
use super::{CommandResult, progress};
use crate::checker::SearchOptions;
use crate::harness::{CheckFn, CheckReport, ManifestBudget, Registry, RunResult, Shard};
use crate::model::Engine;
use crate::report::text::Verbosity;

const MAX_STATES_HELP: &str = "Maximum number of states to search per combination \
    [default: unlimited for a model file; a manifest is sampled after 10 million states or 8 s]";

/// Exhaustively check model files and manifests
#[derive(Args)]
#[command(mut_arg("max_states", |arg| arg.help(MAX_STATES_HELP)))]
#[command(after_help = "\
Examples:
  rollcheck check                                  the bundled models, under both engines
  rollcheck check workers.yaml                     a MachineDeployment manifest
  rollcheck check model.yaml --set replicas=1..6   a model file, with one key changed")]
pub struct Arguments {
    /// Model files, manifests, directories, or - for stdin [default: the bundled models]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    models: ModelFlags,
    /// Search engine [default: graph, or both for the bundled models]
    #[arg(long, value_enum)]
    engine: Option<EngineFlag>,
    /// Search the full state graph, without partial-order or symmetry reduction
    #[arg(long)]
    no_reduce: bool,
    /// Pass a manifest that is too large to search, if a smaller size and random walks find no
    /// violation
    #[arg(long, conflicts_with = "max_states")]
    accept_sampled: bool,
    /// Check only every Nth combination, starting at index I (from 0)
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum EngineFlag {
    Graph,
    Stateright,
    Both,
}

pub fn run_check(mut arguments: Arguments, registry: &Registry) -> CommandResult {
    let is_bundled = arguments.paths.is_empty();
    if is_bundled {
        arguments.output.verbosity = Verbosity::Brief;
    }
    let Arguments { paths, limits, .. } = &arguments;
    let options = SearchOptions {
        engine: match arguments.engine {
            None if is_bundled => Engine::Both,
            None | Some(EngineFlag::Graph) => Engine::Graph,
            Some(EngineFlag::Stateright) => Engine::Stateright,
            Some(EngineFlag::Both) => Engine::Both,
        },
        reduce: !arguments.no_reduce,
        ..SearchOptions::DEFAULT
    };
    let manifest_budget = ManifestBudget {
        accept_sampled: arguments.accept_sampled,
        ..ManifestBudget::DEFAULT
    };
    let check: CheckFn = &|model, configured, budget| {
        if model.from_manifest && limits.max_states.is_none() {
            return manifest_budget.check_or_sample(configured, options, budget);
        }
        configured.check_properties(options, budget)
    };
    let output = &arguments.output;
    let emit = |report: &CheckReport| output.emit_result(RunResult::Check(report), registry);
    let runner = limits.create_runner(arguments.shard);
    let inputs = arguments.models.load_inputs(paths, &runner, registry);
    let report = inputs.map(|inputs| progress::check_combinations(&runner, &inputs, check, emit));
    finish_planners(report, CheckReport::mark_incomplete, |report| emit(&report))
}

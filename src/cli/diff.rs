use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;

use super::external_planners::{ExternalPlannerFlags, finish_planners};
use super::flags::{LimitFlags, OverrideFlags};
use super::output::OutputFlags;
use super::{CommandResult, progress};
use crate::checker::SearchOptions;
use crate::harness::coverage::ChangedLines;
use crate::harness::diff::{self, DiffRequest};
use crate::harness::{AcceptedRegressions, DiffReport, ModelLoader, Registry, RunResult, Shard};
use crate::input::CliOverrides;
use crate::planner::get_role;

const COMMAND_PREFIX: &str = "cmd:";
const OUT_HELP: &str = "Also write report.html, diff.md, diff.json, accepted.yaml and each \
    change's trace to this directory";

/// Compare two planners: new violations, fixed violations and changed plans
#[derive(Args)]
#[command(mut_arg("out", |arg| arg.help(OUT_HELP)))]
#[command(after_help = "\
Examples:
  rollcheck diff capi-rolling capi-rolling@before-13020    two built-in planners
  rollcheck diff capi-rolling cmd:./my-planner             built-in against external planner
  rollcheck diff capi-rolling,capi-machineset cmd:./mine   one external planner in two roles
  rollcheck diff cmd:./main-build cmd:./branch-build model.yaml")]
pub struct Arguments {
    /// Baseline planner: cmd:COMMAND, or comma-separated built-in planners, one per role
    old: String,
    /// Changed planner, in the same format
    new: String,
    /// Model files, manifests or directories [default: the bundled diff sweep]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    settings: OverrideFlags,
    /// Built-in planners whose roles OLD and NEW implement, when both are commands
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    planner: Vec<String>,
    /// File of accepted regressions; --out writes one as accepted.yaml
    #[arg(long, value_name = "FILE")]
    accept: Option<PathBuf>,
    /// Unified diff from OLD's Go source to NEW's; changed statements that did not run make the
    /// result incomplete
    #[arg(long, value_name = "FILE", requires = "coverage")]
    changes: Option<PathBuf>,
    /// Directory to which NEW's processes write their Go coverage profiles
    #[arg(long, value_name = "DIR", requires = "changes")]
    coverage: Option<PathBuf>,
    /// Names for OLD and NEW in the report [default: the arguments themselves]
    #[arg(long, value_names = ["OLD", "NEW"], num_args = 2)]
    labels: Option<Vec<String>>,
    /// Compare only every Nth combination, starting at index I (from 0)
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    external: ExternalPlannerFlags,
    /// Search the full state graphs, without partial-order or symmetry reduction
    #[arg(long)]
    no_reduce: bool,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    limits: LimitFlags,
}

pub fn run_diff(arguments: &Arguments, registry: &Registry) -> CommandResult {
    let accepted = match &arguments.accept {
        Some(path) => AcceptedRegressions::from_file(path)?,
        None => AcceptedRegressions::default(),
    };
    let changes = arguments
        .changes
        .as_deref()
        .map(ChangedLines::from_file)
        .transpose()?;
    let comparison = compare_arguments(arguments, &accepted, registry);
    finish_planners(comparison, DiffReport::mark_incomplete, |mut comparison| {
        // A process writes its coverage profile when it exits.
        if let Some((changes, directory)) = changes.zip(arguments.coverage.as_deref()) {
            comparison.coverage = Some(changes.measure_coverage(directory, &accepted)?);
        }
        arguments
            .output
            .emit_result(RunResult::Diff(&comparison), registry)
    })
}

/// Returns `None` if `argument` is a command.
fn parse_built_in_names(argument: &str) -> Option<Vec<String>> {
    let names = argument.split(',').map(str::to_owned);
    (!argument.starts_with(COMMAND_PREFIX)).then(|| names.collect())
}

fn collect_roles(planners: &[String]) -> BTreeSet<String> {
    BTreeSet::from_iter(planners.iter().map(|name| get_role(name).to_owned()))
}

/// Returns the built-in planners that a command replaces, after checking that OLD, NEW and
/// `--planner` name the same roles.
fn select_planners(arguments: &Arguments, registry: &Registry) -> Result<Vec<String>, String> {
    let sides = [&*arguments.old, &*arguments.new].into_iter();
    let mut lists = Vec::from_iter(sides.filter_map(parse_built_in_names));
    lists.extend(Some(arguments.planner.clone()).filter(|names| !names.is_empty()));
    let add_hint = |error| format!("{error} (prefix an external planner command with `cmd:`)");
    for name in lists.iter().flatten() {
        registry.find_planner(name).map_err(add_hint)?;
    }
    for [left, right] in lists.array_windows() {
        if collect_roles(left) != collect_roles(right) {
            let [left, right] = [left, right].map(|names| names.join(","));
            return Err(format!(
                "cannot compare {left} with {right}: they implement different planner roles"
            ));
        }
    }
    Ok(lists.into_iter().next().unwrap_or_default())
}

fn compare_arguments(
    arguments: &Arguments,
    accepted: &AcceptedRegressions,
    registry: &Registry,
) -> CommandResult<DiffReport> {
    let names = [&*arguments.old, &*arguments.new];
    let default_planners = select_planners(arguments, registry)?;
    let runner = arguments.limits.create_runner(arguments.shard);
    let deadline = runner.budget.deadline;
    let create_process = |command| arguments.external.create_process(command, deadline);
    let [old, new] = names.map(|name| CliOverrides {
        planners: parse_built_in_names(name).unwrap_or_else(|| default_planners.clone()),
        planner_process: name.strip_prefix(COMMAND_PREFIX).map(create_process),
        ..arguments.settings.to_overrides()
    });
    let [mut old, mut new] = progress::run_with_limits(&runner.budget, || -> CommandResult<_> {
        let models = match arguments.paths.as_slice() {
            [] => ModelLoader::from_diff_sweeps(registry, &new),
            paths => ModelLoader::from_paths(registry, paths)?,
        };
        let old_inputs = models.clone().build_inputs(&old)?;
        Ok([old_inputs, models.build_inputs(&new)?])
    })?;
    if old.sweeps.is_empty() {
        return Err("nothing to compare: the inputs contain no model for these planners".into());
    }
    let roles = collect_roles(&default_planners);
    if arguments.paths.is_empty() {
        for inputs in [&mut old, &mut new] {
            diff::apply_size_limits(inputs, &roles, registry);
        }
    }
    let request = DiffRequest {
        names: match arguments.labels.as_deref() {
            Some([old, new]) => [old, new],
            _ => names,
        },
        inputs: [&old, &new],
        roles: roles.into_iter().collect(),
        accepted,
        options: SearchOptions {
            reduce: !arguments.no_reduce,
            ..SearchOptions::default()
        },
    };
    let compare = || diff::compare_planners(&request, &runner);
    Ok(progress::run_with_progress(&runner, compare))
}

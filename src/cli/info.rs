//! `rollcheck list`, `schema` and `completions`, which read no input.

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::output::print_stdout;
use super::{Cli, CommandResult};
use crate::harness::{Registry, RunStatus};
use crate::model::PropertyKind;
use crate::report::text::{BOLD, DIM, PLAIN, TextTable};

/// Print a completion script for a shell
#[derive(Args)]
#[command(after_help = "\
Example:
  source <(rollcheck completions bash)")]
pub struct CompletionsArguments {
    /// Shell to generate the script for
    pub shell: Shell,
}

pub fn run_completions(shell: Shell) -> CommandResult {
    // `generate` panics on a write error such as a closed pipe, so buffer its output.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "rollcheck", &mut script);
    print_stdout(|out| out.write_all(&script))?;
    Ok(RunStatus::Pass)
}

pub fn run_schema(registry: &Registry) -> CommandResult {
    print_stdout(|out| writeln!(out, "{:#}", registry.build_model_schema()))?;
    Ok(RunStatus::Pass)
}

pub fn run_list(registry: &Registry) -> CommandResult {
    let mut table = TextTable::default();
    let mut add_row = |kind, style, name, description| {
        table.add_row([(DIM, kind), (style, name), (PLAIN, description)]);
    };
    for system in &registry.systems {
        add_row("system", BOLD, system.name, system.description);
        let plugins = system.planners.iter();
        for planner in plugins.flat_map(|plugin| (plugin.list_planners)()) {
            add_row("  planner", PLAIN, planner.name, planner.description);
        }
        for property in system.properties {
            let kind = match property.kind {
                PropertyKind::Witness => "  witness",
                _ => "  property",
            };
            add_row(kind, PLAIN, property.name, property.description);
        }
    }
    print_stdout(|out| table.write(out))?;
    Ok(RunStatus::Pass)
}

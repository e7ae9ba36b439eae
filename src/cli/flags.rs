//! Flags shared by several subcommands.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use clap::Args;

use super::CommandResult;
use super::external_planners::ExternalPlannerFlags;
use super::progress::run_with_limits;
use crate::checker::RunBudget;
use crate::harness::{JobRunner, Registry, RunInputs, Shard};
use crate::input::{CliOverrides, KeyOverride};

#[derive(Args)]
pub struct OverrideFlags {
    /// Override a model key, such as environment.failures=1 or replicas=1..4; VALUE is YAML
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<KeyOverride>,
    /// Skip objects of this kind, which would otherwise prevent a pass
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    harmless: Vec<String>,
}

impl OverrideFlags {
    pub fn to_overrides(&self) -> CliOverrides {
        CliOverrides {
            settings: self.settings.clone(),
            harmless_kinds: self.harmless.clone(),
            ..CliOverrides::default()
        }
    }
}

#[derive(Args)]
pub struct ModelFlags {
    #[command(flatten)]
    settings: OverrideFlags,
    /// Built-in planner to use, or a comma-separated list with one planner per role
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    planner: Vec<String>,
    /// Shell command to run as an external planner, using the planner protocol
    #[arg(long, value_name = "COMMAND")]
    planner_cmd: Option<String>,
    #[command(flatten)]
    external: ExternalPlannerFlags,
}

impl ModelFlags {
    /// A result computed with these overrides must be passed to `finish_planners`.
    pub fn to_overrides(
        &self,
        deadline: Option<Instant>,
        registry: &Registry,
    ) -> Result<CliOverrides, String> {
        for name in &self.planner {
            registry.find_planner(name)?;
        }
        let command = self.planner_cmd.as_ref();
        Ok(CliOverrides {
            planners: self.planner.clone(),
            planner_process: command.map(|command| self.external.create_process(command, deadline)),
            ..self.settings.to_overrides()
        })
    }

    pub fn load_inputs(
        &self,
        paths: &[PathBuf],
        runner: &JobRunner,
        registry: &Registry,
    ) -> CommandResult<RunInputs> {
        let overrides = self.to_overrides(runner.budget.deadline, registry)?;
        let load = || registry.load_paths(paths, &overrides);
        Ok(run_with_limits(&runner.budget, load)?)
    }
}

/// Resource limits of subcommands that search.
#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct LimitFlags {
    /// Number of threads [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Maximum number of states to search per combination
    #[arg(long, value_name = "N")]
    pub max_states: Option<usize>,
    #[command(flatten)]
    process: ProcessLimits,
}

impl LimitFlags {
    pub fn create_runner(&self, shard: Option<Shard>) -> JobRunner {
        let mut budget = self.process.create_budget();
        budget.max_states = self.max_states.unwrap_or(usize::MAX);
        JobRunner::new(budget, self.threads, shard)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct ProcessLimits {
    /// Memory limit; a search that exceeds it is reported as incomplete
    #[arg(long, value_name = "SIZE", default_value = "4GiB")]
    max_memory: ByteSize,
    /// Time limit for the whole run, such as 90s or 10m; unfinished searches are reported as
    /// incomplete
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
}

impl ProcessLimits {
    /// The deadline is `timeout` after this call.
    pub fn create_budget(&self) -> RunBudget {
        let cgroup_limit = read_cgroup_memory_limit().unwrap_or(u64::MAX);
        let memory = self.max_memory.as_u64().min(cgroup_limit);
        let memory = usize::try_from(memory).unwrap_or(usize::MAX);
        let now = Instant::now();
        let deadline = self.timeout.and_then(|timeout| now.checked_add(timeout));
        RunBudget::new(None, memory, deadline)
    }
}

/// Returns 75% of the cgroup limit. At 100% the process would be OOM-killed without a report.
fn read_cgroup_memory_limit() -> Option<u64> {
    let limit = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok()?;
    Some(limit.trim().parse::<u64>().ok()? / 4 * 3)
}

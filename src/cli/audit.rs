use std::path::PathBuf;

use clap::Args;

use super::CommandResult;
use super::flags::ProcessLimits;
use super::output::OutputFlags;
use super::progress::run_with_limits;
use crate::harness::{AuditReport, Registry, RunResult};
use crate::kubernetes::watch::Recordings;

/// Check recorded rollouts; exits 1 if one violates a bound or does not conform to the model
#[derive(Args)]
#[command(mut_arg("out", |arg| arg.help("Also write report.html to this directory")))]
#[command(after_help = "\
Example:
  for kind in deployments replicasets pods; do
    kubectl get $kind -w --output-watch-events -o json > recording/$kind.json &
  done
  rollcheck audit recording/")]
pub struct Arguments {
    /// Watch recordings, directories of recordings, or - for stdin
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    limits: ProcessLimits,
}

pub fn run_audit(arguments: &Arguments, registry: &Registry) -> CommandResult {
    let audit = run_with_limits(&arguments.limits.create_budget(), || {
        let recordings = Recordings::from_paths(&arguments.paths);
        recordings.map(|recordings| AuditReport::from_recordings(recordings, registry))
    })?;
    let result = RunResult::Audit(&audit);
    arguments.output.emit_result(result, registry)
}

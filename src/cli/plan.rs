use std::io;

use clap::Args;

use super::CommandResult;
use crate::harness::{Registry, RunStatus};
use crate::planner::protocol::ServeError;

/// Run a built-in planner on requests from stdin, one JSON object per line
#[derive(Args)]
#[command(after_help = r#"Example:
  echo '{"replicas":3,"maxSurge":1,"maxUnavailable":0,"new":{"spec":0,"replicas":0,"available":0},"old":[]}' |
    rollcheck plan capi-rolling"#)]
pub struct Arguments {
    /// Planner name, as shown by `rollcheck list`
    planner: String,
}

pub fn run_plan(Arguments { planner }: &Arguments, registry: &Registry) -> CommandResult {
    let plugin = registry.find_planner(planner)?;
    match (plugin.serve)(planner, &mut io::stdin().lock(), &mut io::stdout().lock()) {
        Err(ServeError::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => {}
        result => result?,
    }
    Ok(RunStatus::Pass)
}

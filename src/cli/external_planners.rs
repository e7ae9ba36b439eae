//! Creates and shuts down the external planner processes of one invocation.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use clap::Args;

use super::CommandResult;
use super::exit::install_signal_handler;
use super::output::print_stderr;
use crate::formatting::escape_unprintable;
use crate::planner::protocol::{PlannerProcess, ResponseTimeout};

/// Global because the signal handler, which kills these processes, is global.
static PROCESSES: Mutex<Vec<Arc<PlannerProcess>>> = Mutex::new(Vec::new());

fn lock_processes() -> MutexGuard<'static, Vec<Arc<PlannerProcess>>> {
    PROCESSES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Kills all external planners, and holds the lock on `PROCESSES` until the process exits.
pub fn kill_planners() {
    let processes = lock_processes();
    processes.iter().for_each(|process| process.kill());
    std::mem::forget(processes);
}

#[derive(Args)]
pub struct ExternalPlannerFlags {
    /// Timeout for one response from an external planner
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = humantime::parse_duration)]
    planner_timeout: Duration,
}

impl ExternalPlannerFlags {
    /// Registers `command` as an external planner that is killed on Ctrl-C.
    pub fn create_process(&self, command: &str, deadline: Option<Instant>) -> Arc<PlannerProcess> {
        install_signal_handler();
        let timeout = ResponseTimeout {
            per_response: self.planner_timeout,
            deadline,
        };
        let process = Arc::new(PlannerProcess::new(command, timeout));
        lock_processes().push(Arc::clone(&process));
        process
    }
}

/// Shuts down all external planners, and passes `result` to `emit`. A protocol error takes
/// precedence, and suppresses `emit` unless the violations found before it remain valid.
///
/// The deadline can expire after the last search, during a planner's determinism check.
/// `mark_incomplete` is then applied to the result, so that it cannot pass.
pub fn finish_planners<T>(
    result: CommandResult<T>,
    mark_incomplete: fn(&mut T),
    emit: impl FnOnce(T) -> CommandResult,
) -> CommandResult {
    let processes = lock_processes().clone();
    let exit_results = Vec::from_iter(processes.iter().map(|process| process.shut_down()));
    // Blocks forever after `kill_planners`, so a killed planner is not reported as failed.
    drop(lock_processes());
    if let Some(error) = exit_results.into_iter().find_map(Result::err) {
        let keeps_findings = processes.iter().all(|process| process.keeps_findings());
        if let Some(mut result) = result.ok().filter(|_| keeps_findings) {
            mark_incomplete(&mut result);
            let _ = emit(result);
        }
        return Err(error.into());
    }
    let mut result = result?;
    for process in processes.iter().filter(|process| process.is_timed_out()) {
        let command = escape_unprintable(process.command());
        print_stderr(format_args!(
            "--timeout expired before planner `{command}` responded to every request"
        ));
        mark_incomplete(&mut result);
    }
    emit(result)
}

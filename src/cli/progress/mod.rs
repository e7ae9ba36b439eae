//! Runs work with a progress bar on stderr and under the watchdog's limits.

mod watchdog;

use std::sync::mpsc::{RecvTimeoutError::Timeout, channel};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::CommandResult;
use super::output::print_stderr;
use crate::checker::RunBudget;
use crate::formatting::format_thousands;
use crate::harness::{CheckFn, CheckReport, JobRunner, RunInputs, RunStatus};
use crate::model::LimitReached;

const INITIAL_DELAY: Duration = Duration::from_secs(1);
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

/// Runs `work`. If it exceeds `budget`, exits the process with `RunStatus::Incomplete`.
pub fn run_with_limits<T>(budget: &RunBudget, work: impl FnOnce() -> T) -> T {
    watchdog::run_with_watchdog(budget, work, |limit| {
        let flag = match limit {
            LimitReached::Time => "--timeout",
            _ => "--max-memory",
        };
        print_stderr(format_args!(
            "incomplete: {flag} was exceeded before any result was available"
        ));
        RunStatus::Incomplete
    })
}

pub fn run_with_progress<T>(runner: &JobRunner, work: impl FnOnce() -> T) -> T {
    run_with_limits(&runner.budget, || show_progress_bar(runner, work))
}

/// Checks the runner's shard of `inputs`. If a limit is exceeded, passes the partial report to
/// `emit` and exits the process.
pub fn check_combinations(
    runner: &JobRunner,
    inputs: &RunInputs,
    check: CheckFn,
    emit: impl FnOnce(&CheckReport) -> CommandResult + Send,
) -> CheckReport {
    let work = || show_progress_bar(runner, || runner.collect_findings(inputs, check));
    watchdog::run_with_watchdog(&runner.budget, work, |_| {
        let mut report = runner.build_report(inputs, check);
        report.mark_incomplete();
        match emit(&report) {
            Ok(RunStatus::Unexpected) => RunStatus::Unexpected,
            _ => RunStatus::Incomplete,
        }
    });
    runner.build_report(inputs, check)
}

fn show_progress_bar<T>(runner: &JobRunner, work: impl FnOnce() -> T) -> T {
    let template = "{bar:30} {pos}/{len} combinations, {msg} states, {elapsed}";
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    run_with_monitor(work, |is_running_after| {
        let bar = ProgressBar::no_length().with_style(style);
        let bar = bar.with_finish(ProgressFinish::AndClear);
        let mut delay = INITIAL_DELAY;
        while is_running_after(delay) {
            let [finished_count, job_count] = runner.get_progress();
            bar.set_length(job_count as u64);
            bar.set_position(finished_count as u64);
            bar.set_message(format_thousands(runner.budget.states_expanded()));
            delay = REDRAW_INTERVAL;
        }
    })
}

/// Runs `work`, and `monitor` on another thread. The argument of `monitor` blocks for at most the
/// given duration, and returns whether `work` is still running.
fn run_with_monitor<T>(
    work: impl FnOnce() -> T,
    monitor: impl FnOnce(&dyn Fn(Duration) -> bool) + Send,
) -> T {
    let (sender, receiver) = channel::<()>();
    let is_running_after = move |delay| receiver.recv_timeout(delay) == Err(Timeout);
    thread::scope(|scope| {
        scope.spawn(move || monitor(&is_running_after));
        let _sender = sender;
        work()
    })
}

//! Enforces `--timeout` and `--max-memory` from a separate thread.
//!
//! Searches poll the limits themselves. The watchdog supplies them with the measured memory usage,
//! and terminates work that does not poll, such as model construction or expression evaluation.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use memory_stats::memory_stats;
use rustix::process::{Resource, getrlimit};

use super::run_with_monitor;
use crate::checker::RunBudget;
use crate::cli::exit::get_exit_code;
use crate::harness::RunStatus;
use crate::model::LimitReached;

const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// Work may overrun the deadline by this duration plus 10% of the time that remained at its start.
const GRACE_PERIOD: Duration = Duration::from_millis(400);
/// Work may exceed `max_memory` by this many bytes plus 25%.
const MEMORY_MARGIN: isize = 64 << 20;

/// Resident bytes before any input is read.
static BASELINE_MEMORY: LazyLock<usize> =
    LazyLock::new(|| memory_stats().map_or(0, |used| used.physical_mem));

/// Runs `work`. If it exceeds `budget`, exits the process with the status that `on_limit` returns.
pub fn run_with_watchdog<T>(
    budget: &RunBudget,
    work: impl FnOnce() -> T,
    on_limit: impl FnOnce(LimitReached) -> RunStatus + Send,
) -> T {
    LazyLock::force(&BASELINE_MEMORY);
    let hard_deadline = budget.deadline.and_then(|deadline| {
        deadline.checked_add(GRACE_PERIOD + deadline.saturating_duration_since(Instant::now()) / 10)
    });
    run_with_monitor(work, |is_running_after| {
        while is_running_after(POLL_INTERVAL) {
            let (resident, available) = measure_memory(budget.max_memory);
            budget.record_memory_usage(resident, available);
            let limit = if hard_deadline.is_some_and(|deadline| Instant::now() > deadline) {
                LimitReached::Time
            } else if available < -MEMORY_MARGIN - (budget.max_memory / 4) as isize {
                LimitReached::Memory
            } else {
                continue;
            };
            budget.abort_run(limit);
            std::process::exit(get_exit_code(on_limit(limit)).into());
        }
    })
}

/// Returns the resident bytes above `BASELINE_MEMORY`, and the bytes still available under
/// `max_memory` and `RLIMIT_AS`.
fn measure_memory(max_memory: usize) -> (usize, isize) {
    let to_signed = |bytes: u64| isize::try_from(bytes).unwrap_or(isize::MAX);
    let Some(used) = memory_stats() else {
        return (0, isize::MAX);
    };
    let resident = used.physical_mem.saturating_sub(*BASELINE_MEMORY) as isize;
    // Resizing a hash table needs address space for the old and the new allocation at once.
    let rlimit = getrlimit(Resource::As).current;
    let address_limit = rlimit.map_or(isize::MAX, to_signed);
    let free_address_space =
        address_limit - used.virtual_mem as isize - resident / 2 - MEMORY_MARGIN / 4;
    let free_memory = to_signed(max_memory as u64) - resident;
    (resident as usize, free_memory.min(free_address_space))
}

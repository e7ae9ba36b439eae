//! Time, memory and thread limits shared by the searches of one run.

use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::model::LimitReached;

/// Searches up to this size skip the low-memory check, which may count memory already freed.
const SMALL_SEARCH_BYTES: usize = 4 << 20;
/// A search of up to this many states ignores `soft_deadline`, so it completes on slow machines.
const SMALL_SEARCH_STATES: usize = 200_000;

/// Resource limits of one run, or of one job in a run.
#[derive(Clone, Debug)]
pub struct RunBudget {
    /// State limit of each search.
    pub max_states: usize,
    /// In bytes, for all searches together.
    pub max_memory: usize,
    pub deadline: Option<Instant>,
    pub soft_deadline: Option<Instant>,
    memory_contended: Arc<AtomicBool>,
    shared: Arc<SharedResources>,
}

#[derive(Debug, Default)]
struct SharedResources {
    deadline: Option<Instant>,
    leased_bytes: AtomicUsize,
    resident_bytes: AtomicUsize,
    available_bytes: AtomicIsize,
    abort_reason: OnceLock<LimitReached>,
    spare_threads: AtomicUsize,
    expanded_states: AtomicU64,
}

impl Default for RunBudget {
    fn default() -> Self {
        Self::new(None, Self::DEFAULT_MEMORY, None)
    }
}

impl RunBudget {
    pub const DEFAULT_MEMORY: usize = 4 << 30;

    pub fn new(max_states: Option<usize>, max_memory: usize, deadline: Option<Instant>) -> Self {
        Self {
            max_states: max_states.unwrap_or(usize::MAX),
            max_memory,
            deadline,
            soft_deadline: None,
            memory_contended: Arc::default(),
            shared: Arc::new(SharedResources {
                deadline,
                available_bytes: isize::MAX.into(),
                ..SharedResources::default()
            }),
        }
    }

    pub fn with_deadline(&self, deadline: Option<Instant>) -> Self {
        Self {
            deadline: deadline.into_iter().chain(self.deadline).min(),
            ..self.clone()
        }
    }

    /// [`Self::with_deadline`] with a separate [`Self::has_memory_contention`] flag.
    pub fn create_job_budget(&self, deadline: Option<Instant>) -> Self {
        Self {
            memory_contended: Arc::default(),
            ..self.with_deadline(deadline)
        }
    }

    pub fn get_run_deadline(&self) -> Option<Instant> {
        self.shared.deadline
    }

    /// Records the process's memory usage in bytes. It includes memory outside any [`MemoryLease`]:
    /// traces, planner caches and compared views.
    pub fn record_memory_usage(&self, resident: usize, available: isize) {
        self.shared.resident_bytes.store(resident, Relaxed);
        self.shared.available_bytes.store(available, Relaxed);
    }

    /// Whether too little memory is available for the unleased memory to double in a table resize.
    pub fn is_low_on_memory(&self) -> bool {
        let resident = self.shared.resident_bytes.load(Relaxed);
        let unleased = resident.saturating_sub(self.shared.leased_bytes.load(Relaxed));
        self.shared.available_bytes.load(Relaxed) < unleased as isize
    }

    pub fn abort_run(&self, reason: LimitReached) {
        self.shared.abort_reason.get_or_init(|| reason);
    }

    pub fn check_limits(&self) -> Option<LimitReached> {
        let is_expired = self.deadline.is_some_and(|end| Instant::now() >= end);
        let abort_reason = self.shared.abort_reason.get().copied();
        abort_reason.or(is_expired.then_some(LimitReached::Time))
    }

    pub fn check_search_limits(&self, states: usize) -> Option<LimitReached> {
        let is_expired = states > SMALL_SEARCH_STATES && self.is_past_soft_deadline();
        let soft_limit = is_expired.then_some(LimitReached::Time);
        self.check_limits().or(soft_limit)
    }

    pub fn is_past_soft_deadline(&self) -> bool {
        self.soft_deadline.is_some_and(|end| Instant::now() >= end)
    }

    /// Must not be called while a search is running.
    pub fn set_spare_threads(&self, count: usize) {
        self.shared.spare_threads.store(count, Relaxed);
    }

    pub fn release_threads(&self, count: usize) {
        self.shared.spare_threads.fetch_add(count, Relaxed);
    }

    /// Total over all searches.
    pub fn states_expanded(&self) -> u64 {
        self.shared.expanded_states.load(Relaxed)
    }

    /// Whether a search was denied memory because concurrent searches had leased it.
    pub fn has_memory_contention(&self) -> bool {
        self.memory_contended.load(Relaxed)
    }

    pub fn is_interrupted(&self) -> bool {
        self.check_limits().is_some()
    }

    pub(super) fn acquire_thread(&self) -> bool {
        let decrement = |spare: usize| spare.checked_sub(1);
        let spare = &self.shared.spare_threads;
        spare.try_update(Relaxed, Relaxed, decrement).is_ok()
    }

    pub(super) fn add_expanded_states(&self, count: usize) {
        self.shared.expanded_states.fetch_add(count as u64, Relaxed);
    }
}

/// Memory reserved by one search, released on drop.
pub struct MemoryLease {
    pub budget: Arc<RunBudget>,
    bytes: usize,
}

impl MemoryLease {
    pub fn new(budget: &Arc<RunBudget>) -> Self {
        let budget = Arc::clone(budget);
        Self { budget, bytes: 0 }
    }

    /// Grows the lease to `bytes`. Returns false if not enough memory is available.
    pub fn grow_to(&mut self, bytes: usize) -> bool {
        let additional = bytes.saturating_sub(self.bytes);
        let (budget, shared) = (&self.budget, &self.budget.shared);
        let is_available = bytes <= SMALL_SEARCH_BYTES
            || shared.available_bytes.load(Relaxed) >= additional as isize;
        let fits = |&sum: &usize| is_available && sum <= budget.max_memory;
        let grow = |used: usize| Some(used + additional).filter(fits);
        let outcome = shared.leased_bytes.try_update(Relaxed, Relaxed, grow);
        match outcome {
            Ok(_) => self.bytes += additional,
            Err(used) if used > self.bytes && bytes <= budget.max_memory => {
                budget.memory_contended.store(true, Relaxed);
            }
            Err(_) => {}
        }
        outcome.is_ok()
    }
}

impl Drop for MemoryLease {
    fn drop(&mut self) {
        let leased = &self.budget.shared.leased_bytes;
        leased.fetch_sub(self.bytes, Relaxed);
    }
}

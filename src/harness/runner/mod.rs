//! Checks the combinations of a run in parallel, and collects the findings into one report.

mod fallback;
mod scheduler;
mod trace_store;

use std::collections::HashMap;
use std::iter::repeat;
use std::num::NonZeroUsize;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use self::scheduler::JobScheduler;
use self::trace_store::TraceStore;
use super::{CheckReport, CheckResult, Combination, RunInputs, Shard};
use crate::checker::{ConfiguredSystem, RunBudget};
use crate::input::ModelInfo;
use crate::model::Findings;
pub use fallback::ManifestBudget;

/// Computes the findings of one combination.
pub type CheckFn<'a> =
    &'a (dyn Fn(&ModelInfo, &dyn ConfiguredSystem, &Arc<RunBudget>) -> Findings + Sync);

/// Executes one run. Other threads may read its progress concurrently.
pub struct JobRunner {
    pub budget: Arc<RunBudget>,
    threads: usize,
    pub(super) shard: Option<Shard>,
    job_count: AtomicUsize,
    finished_count: AtomicUsize,
    store: Mutex<TraceStore>,
}

impl Default for JobRunner {
    fn default() -> Self {
        Self::new(RunBudget::default(), None, None)
    }
}

impl JobRunner {
    /// `threads` defaults to the number of available cores.
    pub fn new(budget: RunBudget, threads: Option<NonZeroUsize>, shard: Option<Shard>) -> Self {
        let threads = threads.or(thread::available_parallelism().ok());
        Self {
            budget: Arc::new(budget),
            threads: threads.map_or(1, NonZeroUsize::get),
            shard,
            job_count: AtomicUsize::new(0),
            finished_count: AtomicUsize::new(0),
            store: Mutex::default(),
        }
    }

    /// Returns the combinations in this runner's shard, each with its model index.
    pub fn select_shard<'a>(&self, inputs: &'a RunInputs) -> Vec<(usize, &'a Combination)> {
        let sweeps = inputs.sweeps.iter().enumerate();
        let combinations = sweeps.flat_map(|(model, sweep)| repeat(model).zip(&sweep.combinations));
        let Shard { index, count } = self.shard.unwrap_or(Shard::ALL);
        combinations.skip(index).step_by(count).collect()
    }

    /// Returns `[finished_count, job_count]`.
    pub fn get_progress(&self) -> [usize; 2] {
        [&self.finished_count, &self.job_count].map(|count| count.load(Relaxed))
    }

    pub fn run_checks(
        &self,
        inputs: &RunInputs,
        check: impl Fn(&dyn ConfiguredSystem, &Arc<RunBudget>) -> Findings + Sync,
    ) -> CheckReport {
        let check: CheckFn = &|_, configured, budget| check(configured, budget);
        self.collect_findings(inputs, check);
        self.build_report(inputs, check)
    }

    /// Checks each combination in the shard, and stores the findings for [`Self::build_report`].
    pub fn collect_findings(&self, inputs: &RunInputs, check: CheckFn) {
        let combinations = self.select_shard(inputs);
        *self.lock_store() =
            TraceStore::new(combinations.len(), self.budget.get_trace_memory_limit());
        let groups = group_duplicates(inputs, &combinations);
        self.run_jobs(groups.len(), |group, budget| {
            let (model, combination) = combinations[groups[group][0]];
            let findings = check(&inputs.sweeps[model].info, &*combination.configured, budget);
            for &job in &groups[group] {
                let (model, _) = combinations[job];
                self.lock_store().insert(job, model, findings.clone());
            }
        });
    }

    /// Moves the stored findings into a report. Combinations without findings are checked now,
    /// which returns immediately as incomplete because the budget is exhausted.
    pub fn build_report(&self, inputs: &RunInputs, check: CheckFn) -> CheckReport {
        let mut store = self.lock_store();
        let mut checks = Vec::new();
        for (job, (model, combination)) in self.select_shard(inputs).into_iter().enumerate() {
            let info = &inputs.sweeps[model].info;
            let configured = &*combination.configured;
            let stored = store.findings.get_mut(job).and_then(Option::take);
            let mut findings = stored.unwrap_or_else(|| check(info, configured, &self.budget));
            if !info.from_manifest {
                findings.clear_upstream_races();
            }
            if info.blocked {
                findings.invalidate_verdicts();
            }
            checks.push(CheckResult {
                name: info.format_combination_name(&combination.position),
                model,
                position: combination.position.clone(),
                config: configured.serialize_config(),
                findings,
            });
        }
        CheckReport {
            format_version: CheckReport::FORMAT_VERSION,
            checks,
            models: Vec::from_iter(inputs.sweeps.iter().map(|sweep| sweep.info.clone())),
            skipped: inputs.skipped.clone(),
            overridden: inputs.overridden,
            shard: self.shard,
            missing_shards: Vec::new(),
        }
    }

    /// Applies `work` to `jobs` in parallel, with a budget per job. A job may be retried.
    pub fn map_jobs<Job: Sync, Output: Send>(
        &self,
        jobs: &[Job],
        work: impl Fn(&Job, &Arc<RunBudget>) -> Output + Sync,
    ) -> Vec<Output> {
        let outputs = Mutex::new(Vec::from_iter(jobs.iter().map(|_| None)));
        self.run_jobs(jobs.len(), |job, budget| {
            let output = work(&jobs[job], budget);
            outputs.lock().unwrap_or_else(PoisonError::into_inner)[job] = Some(output);
        });
        let outputs = outputs.into_inner().unwrap_or_else(PoisonError::into_inner);
        outputs.into_iter().flatten().collect()
    }

    fn run_jobs(&self, job_count: usize, work: impl Fn(usize, &Arc<RunBudget>) + Sync) {
        self.job_count.store(job_count, Relaxed);
        let scheduler = JobScheduler {
            budget: &self.budget,
            threads: self.threads,
            finished_count: &self.finished_count,
            work,
        };
        scheduler.run_jobs(job_count);
    }

    fn lock_store(&self) -> MutexGuard<'_, TraceStore> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Groups the indices of `combinations` from manifests by configuration, because many workloads map
/// to the same model. Each group is checked once.
fn group_duplicates(inputs: &RunInputs, combinations: &[(usize, &Combination)]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut by_config = HashMap::new();
    for (index, &(model, combination)) in combinations.iter().enumerate() {
        let config = || combination.configured.serialize_config();
        let group = match inputs.sweeps[model].info.from_manifest {
            true => *by_config.entry(config()).or_insert(groups.len()),
            false => groups.len(),
        };
        groups.resize_with(groups.len().max(group + 1), Vec::new);
        groups[group].push(index);
    }
    groups
}

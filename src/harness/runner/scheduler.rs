//! Schedules jobs on threads so that long jobs do not starve short ones.
//!
//! Job durations are unknown in advance. With a deadline, each job first gets a short time slice,
//! and jobs that exceed it are restarted. The restarts waste at most 1/7 of the time.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use crate::checker::RunBudget;

/// Fraction of the remaining time that each time-sliced round divides among its jobs.
const ROUND_FRACTIONS: [f64; 2] = [1.0 / 64.0, 1.0 / 8.0];
const MIN_TIME_SLICE: Duration = Duration::from_millis(50);

pub struct JobScheduler<'a, Work> {
    pub budget: &'a RunBudget,
    pub threads: usize,
    pub finished_count: &'a AtomicUsize,
    /// Runs the job with the given index, and overwrites any earlier result of that job.
    pub work: Work,
}

#[derive(Clone, Copy)]
struct PendingJob {
    index: usize,
    last_duration: Option<Duration>,
}

impl<Work: Fn(usize, &Arc<RunBudget>) + Sync> JobScheduler<'_, Work> {
    pub fn run_jobs(&self, job_count: usize) {
        let new_job = |index| PendingJob {
            index,
            last_duration: None,
        };
        let mut jobs: Vec<PendingJob> = (0..job_count).map(new_job).collect();
        if self.budget.deadline.is_none() {
            // A sweep ends with its largest combinations; starting with them balances the threads.
            jobs.reverse();
        }
        for fraction in ROUND_FRACTIONS {
            if self.budget.deadline.is_some() && jobs.len() > self.threads {
                let job_fraction = fraction * self.threads as f64 / jobs.len() as f64;
                let time_slice = self.compute_remaining_time().mul_f64(job_fraction);
                jobs = self.run_round(&jobs, self.threads, Some(time_slice.max(MIN_TIME_SLICE)));
            }
        }
        // Retry sequentially the jobs that ran out of memory because of concurrent jobs, so that
        // results do not depend on scheduling.
        let out_of_memory = self.run_round(&jobs, self.threads, None);
        self.run_round(&out_of_memory, 1, None);
        self.budget.set_spare_threads(self.threads - 1);
    }

    fn compute_remaining_time(&self) -> Duration {
        let remaining = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
        self.budget.deadline.map_or(Duration::MAX, remaining)
    }

    /// Returns the jobs to retry. An idle worker releases its thread to the running searches.
    fn run_round(
        &self,
        jobs: &[PendingJob],
        worker_count: usize,
        time_slice: Option<Duration>,
    ) -> Vec<PendingJob> {
        let workers = worker_count.min(jobs.len()).max(1);
        self.budget.set_spare_threads(self.threads - workers);
        let next = AtomicUsize::new(0);
        let worker = || {
            let claimed_jobs = std::iter::from_fn(|| jobs.get(next.fetch_add(1, Relaxed)));
            let retries =
                Vec::from_iter(claimed_jobs.filter_map(|&job| self.attempt_job(job, time_slice)));
            self.budget.release_threads(1);
            retries
        };
        let mut retries = thread::scope(|scope| {
            let handles: Vec<_> = (1..workers).map(|_| scope.spawn(worker)).collect();
            let mut retries = worker();
            for handle in handles {
                retries.extend(handle.join().unwrap_or_else(|panic| resume_unwind(panic)));
            }
            retries
        });
        retries.sort_unstable_by_key(|job| job.index);
        retries
    }

    fn attempt_job(&self, mut job: PendingJob, time_slice: Option<Duration>) -> Option<PendingJob> {
        // Skip a retry that has no more time than the last attempt, to keep the partial findings.
        let max_duration = time_slice.unwrap_or(Duration::MAX);
        let max_duration = max_duration.min(self.compute_remaining_time());
        if job.last_duration >= Some(max_duration) {
            return Some(job);
        }
        let started = Instant::now();
        let deadline = time_slice.map(|duration| started + duration);
        let budget = Arc::new(self.budget.create_job_budget(deadline));
        (self.work)(job.index, &budget);
        if budget.has_memory_contention() || time_slice.is_some() && budget.is_interrupted() {
            job.last_duration = Some(started.elapsed().min(max_duration));
            return Some(job);
        }
        self.finished_count.fetch_add(1, Relaxed);
        None
    }
}

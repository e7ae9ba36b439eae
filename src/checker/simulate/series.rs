//! Runs seeded random walks and aggregates their verdicts.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use arbitrary::Unstructured;

use super::scheduler::{RandomScheduler, Scheduler};
use super::walk::WalkRunner;
use crate::checker::{Model, RunBudget, Schedule};
use crate::model::{Engine, Finding, Findings, LimitReached, Property, System, Trace, Verdict};

/// Approximate step budget per configuration if `runs` is unset.
const DEFAULT_STEPS: u64 = 2_000_000;
/// Step budget for reproducing a violation in a smaller configuration.
const REPRODUCTION_STEPS: u64 = 200_000;
const DEFAULT_EXPENSIVE_STEPS: u64 = 2_000;
/// Approximate size of the batch of walks that a thread claims.
const STEPS_PER_BATCH: u64 = 20_000;

/// The source of a simulation's choices.
#[derive(Clone, Copy, Debug)]
pub enum SamplingMethod<'a> {
    /// `runs` random walks, by default for about a second. The thread count affects no result.
    Seeded { seed: u64, runs: Option<u64> },
    /// One walk, determined by fuzzer input.
    Bytes(&'a [u8]),
}

/// The indexed sequence of walks that one seed generates.
#[derive(Clone, Copy)]
struct WalkSeries {
    seed: u64,
    /// Step count of a fault-free execution.
    length: usize,
}

impl WalkSeries {
    fn new<S: System>(walker: &mut WalkRunner<S>, seed: u64) -> Self {
        walker.run_walk(0, Scheduler::Replay([].iter()), 0);
        let length = walker.schedule.actions.len().max(1);
        Self { seed, length }
    }

    fn estimate_walk_count(self, steps: u64) -> u64 {
        (steps / self.length as u64).clamp(20, 10_000)
    }

    fn run_walk<S: System>(self, walker: &mut WalkRunner<S>, walk_index: u64, stop_mask: u64) {
        let base_seed = fastrand::Rng::with_seed(self.seed).u64(..);
        let scheduler = RandomScheduler::new(base_seed.wrapping_add(walk_index), self.length);
        walker.run_walk(walk_index as usize, Scheduler::Random(scheduler), stop_mask);
    }
}

struct WalkStatistics {
    walk_count: u64,
    steps: u64,
    limit_reached: Option<LimitReached>,
    /// The lowest index of a walk that flagged each property, indexed by bit position.
    first_flagged: [u64; 64],
}

impl WalkStatistics {
    const UNFLAGGED: u64 = u64::MAX;

    fn new() -> Self {
        Self {
            walk_count: 0,
            steps: 0,
            limit_reached: None,
            first_flagged: [Self::UNFLAGGED; 64],
        }
    }

    fn record_walk<S: System>(&mut self, walker: &WalkRunner<S>, walk_index: u64) {
        if let Some(reason) = walker.model.planners.get_stop_reason() {
            self.limit_reached = Some(reason.into());
            return;
        }
        self.walk_count += u64::from(walker.limit_reached.is_none());
        self.steps += walker.schedule.actions.len() as u64;
        self.limit_reached = self.limit_reached.or(walker.limit_reached);
        let mut flags = walker.flags;
        while flags != 0 {
            let first = &mut self.first_flagged[flags.trailing_zeros() as usize];
            *first = walk_index.min(*first);
            flags &= flags - 1;
        }
    }

    fn merge(&mut self, other: Self) {
        self.walk_count += other.walk_count;
        self.steps += other.steps;
        self.limit_reached = self.limit_reached.or(other.limit_reached);
        for (first, other_first) in self.first_flagged.iter_mut().zip(other.first_flagged) {
            *first = other_first.min(*first);
        }
    }

    fn get_first_flagged_walk(&self, bit: u64) -> Option<u64> {
        Some(self.first_flagged[bit.trailing_zeros() as usize]).filter(|&n| n != Self::UNFLAGGED)
    }
}

/// Checks every property on sampled walks. `shrink` converts a violating schedule to a trace.
pub fn simulate_model<S: System>(
    model: &Model<S>,
    sampling: SamplingMethod,
    budget: &Arc<RunBudget>,
    shrink: impl Fn(Property, Schedule<S::Action>) -> Option<Trace>,
) -> Findings {
    let started = Instant::now();
    let mut walker = WalkRunner::new(model, budget);
    let (statistics, series) = match sampling {
        SamplingMethod::Seeded { seed, runs } => {
            let series = WalkSeries::new(&mut walker, seed);
            let steps = match S::HAS_EXPENSIVE_STEPS {
                true => DEFAULT_EXPENSIVE_STEPS,
                false => DEFAULT_STEPS,
            };
            let runs = runs.unwrap_or(series.estimate_walk_count(steps));
            (run_series(model, series, runs, budget), Some(series))
        }
        SamplingMethod::Bytes(bytes) => {
            run_fuzz_walk(&mut walker, bytes);
            let mut statistics = WalkStatistics::new();
            statistics.record_walk(&walker, 0);
            (statistics, None)
        }
    };

    // Violating walks are repeated up to the violation, even if the deadline has since passed.
    let unlimited = RunBudget::default();
    if series.is_some() {
        walker = WalkRunner::new(model, &unlimited);
    }
    let is_flagged = |bit| statistics.get_first_flagged_walk(bit).is_some();
    let create_finding = |property: Property| {
        let bit = model.get_bit(property);
        let Some(walk_index) = statistics.get_first_flagged_walk(bit) else {
            return match statistics.limit_reached {
                Some(_) => Finding::new(property.name, Verdict::Incomplete),
                None => Finding::new(property.name, Verdict::Sampled),
            };
        };
        series.inspect(|series| series.run_walk(&mut walker, walk_index, bit));
        let schedule = walker.get_violation(property);
        let trace = shrink(property, schedule.expect("a seeded walk is reproducible"));
        Finding {
            excess: trace.as_ref().and_then(|trace| trace.excess),
            trace,
            ..Finding::new(property.name, Verdict::Violated)
        }
    };
    Findings {
        states: statistics.steps + statistics.walk_count,
        transitions: statistics.steps,
        runs: Some(statistics.walk_count),
        limit_reached: statistics.limit_reached,
        properties: model.iter_properties().map(create_finding).collect(),
        seconds: started.elapsed().as_secs_f64(),
        ..model.create_findings(Engine::Simulation, &is_flagged)
    }
}

fn run_series<S: System>(
    model: &Model<S>,
    series: WalkSeries,
    runs: u64,
    budget: &RunBudget,
) -> WalkStatistics {
    let batch_size = (STEPS_PER_BATCH / series.length as u64).max(1);
    let next = AtomicU64::new(0);
    run_workers(runs.div_ceil(batch_size), budget, &|| {
        let (mut walker, mut statistics) = (WalkRunner::new(model, budget), WalkStatistics::new());
        loop {
            let (first, steps_before) = (next.fetch_add(batch_size, Relaxed), statistics.steps);
            if first >= runs {
                return statistics;
            }
            if let Some(limit) = budget.check_limits() {
                statistics.limit_reached = Some(limit);
                return statistics;
            }
            for walk_index in first..runs.min(first + batch_size) {
                series.run_walk(&mut walker, walk_index, 0);
                statistics.record_walk(&walker, walk_index);
            }
            budget.add_expanded_states((statistics.steps - steps_before) as usize);
        }
    })
}

/// Calls `worker` on up to `max_threads` threads, including this one, and merges the results.
fn run_workers(
    max_threads: u64,
    budget: &RunBudget,
    worker: &(dyn Fn() -> WalkStatistics + Sync),
) -> WalkStatistics {
    thread::scope(|scope| {
        let acquired = (1..max_threads).take_while(|_| budget.acquire_thread());
        let threads: Vec<_> = acquired.map(|_| scope.spawn(worker)).collect();
        let (mut statistics, worker_count) = (worker(), threads.len());
        for thread in threads {
            statistics.merge(thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        budget.release_threads(worker_count);
        statistics
    })
}

fn run_fuzz_walk<S: System>(walker: &mut WalkRunner<S>, bytes: &[u8]) {
    let (&initial, choices) = bytes.split_first().unwrap_or((&0, &[]));
    let scheduler = Scheduler::Fuzzed(Unstructured::new(choices));
    walker.run_walk(initial.into(), scheduler, 0);
}

pub fn fuzz_model<S: System>(model: &Model<S>, bytes: &[u8]) -> Vec<&'static str> {
    let unlimited = RunBudget::default();
    let mut walker = WalkRunner::new(model, &unlimited);
    run_fuzz_walk(&mut walker, bytes);
    let mut violated = Vec::from_iter(model.iter_properties());
    violated.retain(|&property| walker.flags & model.get_bit(property) != 0);
    violated.iter().map(|property| property.name).collect()
}

/// Replays `original`, a violation of `property` in another configuration, then tries random walks.
pub fn reproduce_violation<S: System>(
    model: &Model<S>,
    property: Property,
    original: &Schedule<S::Action>,
    budget: &RunBudget,
) -> Option<Schedule<S::Action>> {
    let (mut walker, bit) = (WalkRunner::new(model, budget), model.get_bit(property));
    let scheduler = Scheduler::Replay(original.actions.iter());
    walker.run_walk(original.initial, scheduler, bit);
    walker.get_violation(property).or_else(|| {
        let series = WalkSeries::new(&mut walker, 0);
        (0..series.estimate_walk_count(REPRODUCTION_STEPS)).find_map(|walk_index| {
            series.run_walk(&mut walker, walk_index, bit);
            walker.get_violation(property)
        })
    })
}

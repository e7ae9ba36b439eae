//! Breadth-first search. Any thread may expand a batch, but one thread commits the batches in
//! order, so states are numbered as in a sequential search, on any number of threads.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::thread;

use crossbeam_channel::unbounded;

use super::builder::{GraphBuilder, SearchLimits};
use super::expand::{EdgeMode, StateBatch, StateExpander};
use super::graph::StateGraph;
use crate::checker::{Model, RunBudget};
use crate::model::System;

/// Large enough for table lookups to overlap, and small enough to fit in the CPU cache.
const WORDS_PER_BATCH: usize = 1024;
/// Each batch costs one round trip to an external planner, which outweighs the cache misses.
const WORDS_PER_EXTERNAL_BATCH: usize = 8 * WORDS_PER_BATCH;
/// Limits are checked, and threads are added, only between batches.
const WORDS_PER_EXPENSIVE_BATCH: usize = 64;
/// Minimum number of pending batches per worker thread before another thread is worth spawning.
const BACKLOG_PER_WORKER: usize = 2;
/// In-flight batches per worker thread, so that no worker is idle during a commit.
const BATCHES_PER_WORKER: usize = 8;

type BatchExpander<'a> = Box<dyn FnMut(&mut StateBatch) + 'a>;

pub fn search_graph<S: System>(
    model: &Model<S>,
    edges: EdgeMode,
    budget: &Arc<RunBudget>,
    limits: SearchLimits,
) -> StateGraph {
    let states = model.initial_states.iter();
    let roots = Vec::from_iter(states.map(|state| model.compute_key(state)));
    let builder = GraphBuilder::new(model.key_words, &roots, budget, limits);
    let batch_words = match model.planners.has_external() {
        _ if S::HAS_EXPENSIVE_STEPS => WORDS_PER_EXPENSIVE_BATCH,
        false => WORDS_PER_BATCH,
        true => WORDS_PER_EXTERNAL_BATCH,
    };
    let batch_size = (batch_words / model.key_words).max(1);
    expand_graph(builder, batch_size, budget, &|| {
        let mut expander = StateExpander::new(model, edges);
        Box::new(move |batch| expander.expand_batch(batch))
    })
}

fn expand_graph<'a>(
    mut builder: GraphBuilder,
    batch_size: usize,
    budget: &RunBudget,
    create_expander: &(dyn Fn() -> BatchExpander<'a> + Sync),
) -> StateGraph {
    let mut expand_batch = create_expander();
    let mut worker_count = 0;

    thread::scope(|scope| {
        // A job is a batch and its sequence number in commit order.
        let (job_sender, jobs) = unbounded::<(usize, StateBatch)>();
        let (result_sender, results) = unbounded();
        let mut batch_pool: Vec<StateBatch> = Vec::new();
        // In-flight batches in commit order; `None` until expanded.
        let mut window: VecDeque<Option<StateBatch>> = VecDeque::new();
        let (mut committed, mut dispatched) = (0, 0);

        while !builder.is_finished() {
            let backlog = (builder.count_discovered_states() - dispatched) / batch_size;
            if backlog > BACKLOG_PER_WORKER * worker_count + 1 && budget.acquire_thread() {
                worker_count += 1;
                let (jobs, result_sender) = (jobs.clone(), result_sender.clone());
                scope.spawn(move || {
                    let mut expand_batch = create_expander();
                    for (index, mut batch) in jobs {
                        // Forwards panics, or the committing thread would block forever.
                        let result = catch_unwind(AssertUnwindSafe(|| expand_batch(&mut batch)));
                        if result_sender.send(result.map(|()| (index, batch))).is_err() {
                            return;
                        }
                    }
                });
            }
            while window.len() <= BATCHES_PER_WORKER * worker_count {
                let discovered = builder.count_discovered_states();
                let end = discovered.min(dispatched + batch_size);
                if end - dispatched < batch_size && !window.is_empty() {
                    break;
                }
                let mut batch = batch_pool.pop().unwrap_or_default();
                batch.sources.clear();
                batch.sources.extend(builder.get_keys(dispatched..end));
                dispatched = end;
                let _ = job_sender.send((committed + window.len(), batch));
                window.push_back(None);
            }

            if let Some(Some(batch)) = window.pop_front_if(|batch| batch.is_some()) {
                builder.commit_batch(&batch);
                committed += 1;
                batch_pool.push(batch);
                continue;
            }
            let expand_locally = || {
                let (index, mut batch) = jobs.try_recv().ok()?;
                expand_batch(&mut batch);
                Some(Ok((index, batch)))
            };
            let ready = results.try_recv().ok().or_else(expand_locally);
            let result = ready.unwrap_or_else(|| results.recv().expect("a sender is in scope"));
            let (index, batch) = result.unwrap_or_else(|panic| resume_unwind(panic));
            window[index - committed] = Some(batch);
        }
    });
    budget.release_threads(worker_count);
    builder.into_graph()
}

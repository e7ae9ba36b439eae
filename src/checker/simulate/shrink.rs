//! Minimizes a schedule that violates a property.

use std::sync::Arc;

use super::scheduler::Scheduler;
use super::walk::WalkRunner;
use crate::checker::{Model, RunBudget, Schedule};
use crate::model::{Property, System, Trace};

const SHORTEST_TRACE_TRANSITIONS: usize = 2_000_000;
const MINIMIZATION_STEPS: usize = 5_000_000;

/// Returns the shortest violation if a bounded search finds it, or else the minimized `schedule`.
/// Returns `None` if the trace does not fit in `budget`.
pub fn shrink_trace<S: System>(
    model: &Model<S>,
    property: Property,
    schedule: Schedule<S::Action>,
    budget: &Arc<RunBudget>,
) -> Option<Trace> {
    let _interned_states = model.interner.enter_scope();
    let transitions = model.scale_transition_limit(SHORTEST_TRACE_TRANSITIONS);
    let mut shortest = model.find_shortest_violations(&[property], transitions, budget);
    let (schedule, is_shortest) = match shortest.pop() {
        Some((_, shortest)) => (shortest, true),
        None => (minimize_schedule(model, property, schedule, budget), false),
    };
    model.build_trace(&schedule, property, is_shortest, budget)
}

/// Delta debugging: removes chunks of actions, largest first, while `property` is still violated.
fn minimize_schedule<S: System>(
    model: &Model<S>,
    property: Property,
    mut best: Schedule<S::Action>,
    budget: &RunBudget,
) -> Schedule<S::Action> {
    let mut walker = WalkRunner::new(model, budget);
    let (mut chunk_size, mut steps) = (best.actions.len(), 0);
    while chunk_size > 0 {
        let mut start = 0;
        while start < best.actions.len() && steps < MINIMIZATION_STEPS {
            let mut actions = best.actions.clone();
            actions.drain(start..actions.len().min(start + chunk_size));
            let scheduler = Scheduler::Replay(actions.iter());
            walker.run_walk(best.initial, scheduler, model.get_bit(property));
            if model.planners.get_stop_reason().is_some() || walker.limit_reached.is_some() {
                return best;
            }
            steps += walker.schedule.actions.len() + actions.len();
            match walker.get_violation(property) {
                Some(found) if found.actions.len() < best.actions.len() => best = found,
                _ => start += chunk_size,
            }
        }
        chunk_size /= 2;
    }
    best
}

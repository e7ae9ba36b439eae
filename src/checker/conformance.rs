//! Checks whether a recording, which omits steps such as reads, is an execution of a system.
//!
//! The search is depth-first over (event index, state) pairs. It takes hidden steps first, because
//! informer caches are usually current, so a conforming recording costs a few states per event.

use foldhash::HashSet;

use super::model::apply_action;
use crate::model::System;

/// Number of states explored without matching an event before a divergence is reported.
const MAX_STATES_PER_EVENT: usize = 400_000;
/// Minimum number of events that the search can backtrack over. Bounds memory use.
const BACKTRACK_WINDOW: usize = 4_096;

/// A sequence of events, and its mapping to the steps of `S`.
pub trait Recording<S: System> {
    fn count_events(&self) -> usize;

    /// Classifies the step `action` from `before` to `after` against the event at index `next`.
    /// Rejecting hidden steps that no later event depends on makes the search faster.
    fn match_step(
        &self,
        next: usize,
        before: &S::State,
        action: S::Action,
        after: &S::State,
    ) -> StepMatch;

    /// Returns the state after event `next` if that event needs no system action: a user's edit to
    /// an arbitrary value, or an event that changes no modelled field.
    fn apply_external_event(&self, _next: usize, _state: &S::State) -> Option<S::State> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepMatch {
    /// The step produces the event.
    Observed,
    /// The step produces no event, and may precede the next one.
    Hidden,
    /// The step contradicts the recording.
    Rejected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Divergence {
    /// Index of the first event that no execution matches.
    pub event: usize,
    /// If the search was truncated: the number of events before `event` that it backtracked over.
    pub backtrack_depth: Option<usize>,
}

/// Finds an execution from `initial_states` that matches `recording`, and returns its last state.
pub fn check_conformance<S: System>(
    system: &S,
    initial_states: Vec<S::State>,
    recording: &impl Recording<S>,
) -> Result<S::State, Divergence> {
    let mut stack: Vec<_> = initial_states.into_iter().map(|state| (0, state)).collect();
    let mut visited: HashSet<(usize, S::State)> = stack.iter().cloned().collect();
    let (mut actions, mut hidden) = (Vec::new(), Vec::new());
    let (mut furthest, mut earliest, mut attempt_count, mut window_start) = (0, 0, 0, 0);

    while let Some((next, state)) = stack.pop() {
        if next == recording.count_events() {
            return Ok(state);
        }
        if next > furthest {
            (furthest, earliest, attempt_count) = (next, next, 0);
        }
        earliest = earliest.min(next);
        attempt_count += 1;
        if attempt_count > MAX_STATES_PER_EVENT {
            break;
        }
        if furthest >= window_start + 2 * BACKTRACK_WINDOW {
            window_start += BACKTRACK_WINDOW;
            stack.retain(|&(event, _)| event >= window_start);
            visited.retain(|&(event, _)| event >= window_start);
        }

        let mut push_state = |event, state: S::State| {
            if visited.insert((event, state.clone())) {
                stack.push((event, state));
            }
        };
        if let Some(after) = recording.apply_external_event(next, &state) {
            push_state(next + 1, after);
        }
        system.actions(&state, &mut actions);
        let mut after = state.clone();
        for action in actions.drain(..) {
            after.clone_from(&state);
            apply_action(system, &mut after, action, &mut ());
            match recording.match_step(next, &state, action, &after) {
                StepMatch::Observed => push_state(next + 1, after.clone()),
                StepMatch::Hidden if after != state => hidden.push(after.clone()),
                StepMatch::Hidden | StepMatch::Rejected => {}
            }
        }
        hidden.drain(..).for_each(|after| push_state(next, after));
    }
    let is_truncated = attempt_count > MAX_STATES_PER_EVENT || window_start > 0;
    Err(Divergence {
        event: furthest,
        backtrack_depth: is_truncated.then_some(furthest - earliest),
    })
}

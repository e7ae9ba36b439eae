//! Records the graph that stateright explores, and stops the search at a limit.

use std::sync::Arc;

use super::adapter::StateEvaluation;
use super::erased::{ErasedModel, ErasedState, Fingerprint};
use crate::checker::RunBudget;
use crate::checker::search::{StateGraph, StateId};
use crate::model::LimitReached;

/// Covers stateright's fingerprint map and `state_ids` during a resize, and the graph's arrays.
const BYTES_PER_STATE: usize = 128;
/// Stateright stores the full path to each queued state, with spare capacity.
const BYTES_PER_PATH_STEP: usize = 16;

pub type StateIds = foldhash::HashMap<Fingerprint, StateId>;

pub struct GraphRecorder {
    pub graph: StateGraph,
    pub state_ids: StateIds,
    pub is_stopped: bool,
    model: Arc<dyn ErasedModel>,
    max_states: usize,
    state_bytes: usize,
    depth: usize,
    /// The ID of the first state at `depth + 1`.
    next_level_start: usize,
}

impl GraphRecorder {
    pub fn new(model: Arc<dyn ErasedModel>, max_states: usize, budget: &Arc<RunBudget>) -> Self {
        let initial_states = model.list_initial_states();
        let mut graph = StateGraph::new(model.compute_key(&initial_states[0]).0.len(), budget);
        let is_reserved = graph.keys.try_reserve(initial_states.len());
        assert!(is_reserved, "out of memory");
        graph.limit_reached = budget.check_limits();
        let mut recorder = Self {
            is_stopped: graph.limit_reached.is_some(),
            graph,
            state_ids: StateIds::default(),
            model,
            max_states: max_states.min(budget.max_states),
            state_bytes: size_of_val(&*initial_states[0].value),
            depth: 0,
            next_level_start: 0,
        };
        for state in &initial_states {
            recorder.intern_state(state);
        }
        recorder.graph.root_count = recorder.graph.count_states();
        recorder
    }

    /// Records the next state in breadth-first order, and outputs the successors that fit in a key.
    pub fn record_state(
        &mut self,
        evaluation: &StateEvaluation,
        successors: &mut Vec<ErasedState>,
    ) {
        if let Some(limit) = self.check_limits(evaluation.successors.len()) {
            return self.stop_search(limit);
        }
        for next in &evaluation.successors {
            let Some(target) = self.intern_state(next) else {
                self.graph.limit_reached = Some(LimitReached::Overflow);
                continue;
            };
            self.graph.adjacency.targets.push(target);
            successors.push(next.clone());
        }
        let graph = &mut self.graph;
        let id = graph.adjacency.count_expanded_states() as StateId;
        let end = graph.count_transitions() as u32;
        graph.adjacency.offsets.push(end);
        graph.done_flags.push(evaluation.is_done);
        for &(property, excess) in &evaluation.flagged {
            let index = self.model.get_bit(property).trailing_zeros() as usize;
            graph.first_flagged[index].get_or_insert(id);
            if excess > graph.max_excess[index].map_or(0, |(worst, _)| worst) {
                graph.max_excess[index] = Some((excess, id));
            }
        }
        graph.memory.budget.add_expanded_states(1);
        if graph.count_states() > self.max_states {
            self.stop_search(LimitReached::States);
        }
    }

    fn intern_state(&mut self, state: &ErasedState) -> Option<StateId> {
        if let Some(&id) = self.state_ids.get(&state.fingerprint) {
            return Some(id);
        }
        let id = self.graph.count_states() as StateId;
        let (key, fits) = self.model.compute_key(state);
        fits.then(|| {
            self.graph.keys.push(&key);
            self.state_ids.insert(state.fingerprint, id);
            id
        })
    }

    fn check_limits(&mut self, additional: usize) -> Option<LimitReached> {
        let graph = &mut self.graph;
        let states = graph.count_states();
        let expanded = graph.adjacency.count_expanded_states();
        if expanded == self.next_level_start {
            self.depth += 1;
            self.next_level_start = states;
        }
        let key_bytes = graph.keys.words * size_of::<u64>();
        // `8 * key_bytes` estimates a state's heap memory: each packed count unpacks to 16 bits.
        let queued_bytes = 3 * self.state_bytes + 8 * key_bytes + BYTES_PER_PATH_STEP * self.depth;
        let bytes = states * (BYTES_PER_STATE + key_bytes)
            + (states - expanded) * queued_bytes
            + graph.count_transitions() * size_of::<StateId>();
        let fits = graph.memory.grow_to(bytes)
            && graph.try_reserve(1, additional)
            && graph.keys.try_reserve(additional);
        let limit = graph.memory.budget.check_search_limits(states);
        limit.or((!fits).then_some(LimitReached::Memory))
    }

    fn stop_search(&mut self, limit: LimitReached) {
        self.graph.limit_reached = Some(limit);
        self.is_stopped = true;
    }
}

//! Liveness-to-safety reduction for fair cycles.
//!
//! In any state, an execution may nondeterministically save that state as the start of a cycle. The
//! invariant is that it never returns there through a state that is not `Progress::Done`, with
//! every actor having stepped or been disabled in between.
//!
//! Tracking every start would square the state count. Under any total order, a cycle has a minimum
//! state, so only that state is used: an execution that reaches a lower rank is pruned.

use std::sync::Arc;

use super::erased::{ErasedModel, ErasedState, Fingerprint};
use super::recorder::StateIds;
use crate::checker::RunBudget;
use crate::checker::search::{AdjacencyList, StateId};
use crate::model::Progress;

pub const NO_FAIR_CYCLE: &str = "no fair cycle";

/// The product of a model and a [`CycleCandidate`].
pub struct LassoModel {
    pub model: Arc<dyn ErasedModel>,
    pub budget: Arc<RunBudget>,
    pub state_ids: StateIds,
    pub ranks: Vec<u32>,
}

/// Summary of an execution since the saved state.
#[derive(Clone, PartialEq, Hash)]
pub struct CycleCandidate {
    rank: u32,
    /// The actors that have been continuously enabled and have not stepped.
    starved: Vec<Fingerprint>,
    is_unfinished: bool,
    is_closed: bool,
}

impl LassoModel {
    fn get_rank(&self, state: &ErasedState) -> u32 {
        self.ranks[self.state_ids[&state.fingerprint] as usize]
    }

    fn extend_candidate(&self, cycle: &mut CycleCandidate, actors: &[u64], next: &ErasedState) {
        cycle.starved.retain(|actor| !actors.contains(actor));
        if !cycle.starved.is_empty() {
            let enabled = self.model.list_enabled_actors(next);
            cycle.starved.retain(|actor| enabled.contains(actor));
        }
        cycle.is_unfinished |= self.model.get_progress(next) != Progress::Done;
        cycle.is_closed = self.get_rank(next) == cycle.rank;
    }
}

impl stateright::Model for LassoModel {
    type State = (ErasedState, Option<CycleCandidate>);
    type Action = Self::State;

    fn init_states(&self) -> Vec<Self::State> {
        let states = self.model.list_initial_states().into_iter();
        states.map(|state| (state, None)).collect()
    }

    fn actions(&self, (state, candidate): &Self::State, successors: &mut Vec<Self::State>) {
        if self.budget.is_interrupted() {
            return;
        }
        let saved_rank = candidate.as_ref().map(|cycle| cycle.rank);
        let rank = saved_rank.unwrap_or_else(|| self.get_rank(state));
        let start_candidate = || CycleCandidate {
            rank,
            starved: self.model.list_enabled_actors(state),
            is_unfinished: false,
            is_closed: false,
        };
        for (actors, next) in self.model.expand_state(state, &mut ()) {
            if self.get_rank(&next) >= rank {
                let mut cycle = candidate.clone().unwrap_or_else(start_candidate);
                self.extend_candidate(&mut cycle, &actors, &next);
                successors.push((next.clone(), Some(cycle)));
            }
            if candidate.is_none() {
                successors.push((next, None));
            }
        }
    }

    fn next_state(&self, _: &Self::State, next: Self::State) -> Option<Self::State> {
        Some(next)
    }

    fn properties(&self) -> Vec<stateright::Property<Self>> {
        let condition = |_: &Self, (_, candidate): &Self::State| match candidate {
            Some(cycle) => !(cycle.is_closed && cycle.is_unfinished && cycle.starved.is_empty()),
            None => true,
        };
        vec![stateright::Property::always(NO_FAIR_CYCLE, condition)]
    }
}

/// Ranks states in depth-first postorder. Any order is sound; in this one, a transition increases
/// the rank only if it is on a cycle.
pub fn compute_ranks(adjacency: &AdjacencyList) -> Vec<u32> {
    let count = adjacency.count_expanded_states();
    let (mut ranks, mut visited) = (vec![0; count], vec![false; count]);
    let mut next_rank = 0;
    let mut stack = Vec::from_iter((0..count as StateId).rev().map(|id| (id, false)));
    while let Some((id, is_postorder)) = stack.pop() {
        if is_postorder {
            ranks[id as usize] = next_rank;
            next_rank += 1;
        } else if !std::mem::replace(&mut visited[id as usize], true) {
            stack.push((id, true));
            let successors = adjacency.get_successors(id).iter();
            let unvisited = successors.filter(|&&next| !visited[next as usize]);
            stack.extend(unvisited.map(|&next| (next, false)));
        }
    }
    ranks
}

//! The state graph that a search produces.

use std::sync::Arc;

use super::visited::{KeyStore, StateId};
use crate::checker::budget::{MemoryLease, RunBudget};
use crate::model::LimitReached;

/// States in breadth-first order, and the transitions of the expanded states.
pub struct StateGraph {
    pub keys: KeyStore,
    /// States `0..root_count` are the initial states.
    pub root_count: usize,
    pub adjacency: AdjacencyList,
    /// Whether each expanded state is `Progress::Done`.
    pub done_flags: Vec<bool>,
    /// The first state that flagged each property, indexed by bit position.
    pub first_flagged: [Option<StateId>; 64],
    /// The maximum excess of each bound and the first state with it, indexed by bit position.
    pub max_excess: [Option<(i64, StateId)>; 64],
    /// Set if the graph is incomplete.
    pub limit_reached: Option<LimitReached>,
    pub memory: MemoryLease,
}

/// Transitions of the expanded states, in compressed sparse row form.
#[derive(PartialEq)]
pub struct AdjacencyList {
    /// The successors of state `i` are `targets[offsets[i]..offsets[i + 1]]`.
    pub offsets: Vec<u32>,
    pub targets: Vec<StateId>,
}

impl Default for AdjacencyList {
    fn default() -> Self {
        let offsets = vec![0];
        let targets = Vec::new();
        Self { offsets, targets }
    }
}

impl AdjacencyList {
    pub fn count_expanded_states(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    pub fn get_successors(&self, id: StateId) -> &[StateId] {
        match self.offsets.get(id as usize..id as usize + 2) {
            Some(&[start, end]) => &self.targets[start as usize..end as usize],
            _ => &[],
        }
    }
}

/// A source state, and an index into its successors.
pub type EdgeIndex = (StateId, usize);

impl StateGraph {
    pub fn new(words: usize, budget: &Arc<RunBudget>) -> Self {
        Self {
            keys: KeyStore::with_capacity(words, 1),
            root_count: 0,
            adjacency: AdjacencyList::default(),
            done_flags: Vec::new(),
            first_flagged: [None; 64],
            max_excess: [None; 64],
            limit_reached: None,
            memory: MemoryLease::new(budget),
        }
    }

    pub fn count_states(&self) -> usize {
        self.keys.count
    }

    pub fn count_transitions(&self) -> usize {
        self.adjacency.targets.len()
    }

    /// Reserves additional `states` and `transitions`. Returns false if allocation fails.
    pub fn try_reserve(&mut self, states: usize, transitions: usize) -> bool {
        self.adjacency.targets.try_reserve(transitions).is_ok()
            && self.adjacency.offsets.try_reserve(states).is_ok()
            && self.done_flags.try_reserve(states).is_ok()
    }

    pub fn find_difference(&self, other: &Self) -> Option<&'static str> {
        let comparisons = [
            (self.keys.as_slice() == other.keys.as_slice(), "the states"),
            (self.adjacency == other.adjacency, "the transitions"),
            (
                self.done_flags == other.done_flags,
                "the states in which the rollout is complete",
            ),
            (self.first_flagged == other.first_flagged, "a verdict"),
            (self.max_excess == other.max_excess, "the maximum excess"),
        ];
        let difference = comparisons.into_iter().find(|&(is_equal, _)| !is_equal);
        difference.map(|(_, label)| label)
    }

    pub fn get_first_flagged_state(&self, bit: u64) -> Option<StateId> {
        self.first_flagged[bit.trailing_zeros() as usize]
    }

    pub fn get_max_excess(&self, bit: u64) -> Option<(i64, StateId)> {
        self.max_excess[bit.trailing_zeros() as usize]
    }

    /// Returns the initial state and the edges of a shortest path to `id`. IDs are in discovery
    /// order, so a state's parent edge is the first whose target is at least that state's ID.
    pub fn find_shortest_path(&self, mut id: StateId) -> (StateId, Vec<EdgeIndex>) {
        const STRIDE: usize = 256;
        let targets = &self.adjacency.targets;
        let mut max_id = 0;
        let mut prefix_maxima = Vec::new();
        for chunk in targets.chunks(STRIDE) {
            max_id = chunk.iter().fold(max_id, |max, &target| max.max(target));
            prefix_maxima.push(max_id);
            if max_id >= id {
                break;
            }
        }

        let mut path = Vec::new();
        while id as usize >= self.root_count {
            let start = prefix_maxima.partition_point(|&max_id| max_id < id) * STRIDE;
            let found = targets[start..].iter().position(|&target| target == id);
            let edge = start + found.expect("a non-initial state has an incoming edge");
            let offsets = &self.adjacency.offsets;
            let source = offsets.partition_point(|&start| start as usize <= edge) - 1;
            path.push((source as StateId, edge - offsets[source] as usize));
            id = source as StateId;
        }
        path.reverse();
        (id, path)
    }
}

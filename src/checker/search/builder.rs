//! Builds a [`StateGraph`] from expanded batches, and enforces the search limits.

use std::ops::Range;
use std::sync::Arc;

use super::expand::StateBatch;
use super::graph::StateGraph;
use super::visited::{StateId, VisitedSet};
use crate::checker::{RunBudget, key};

use crate::model::LimitReached;

/// Bytes per state besides its key and slot: edge offset, `done` flag and cycle detection.
const BYTES_PER_STATE: usize = 16;

/// Per-search limits, in addition to the [`RunBudget`].
#[derive(Clone, Copy, Debug)]
pub struct SearchLimits {
    pub states: usize,
    pub transitions: usize,
    /// The search stops once all properties in this mask are flagged. 0 disables the limit.
    pub stop_mask: u64,
}

pub struct GraphBuilder {
    visited: VisitedSet,
    graph: StateGraph,
    limits: SearchLimits,
    flagged_mask: u64,
    is_stopped: bool,
}

impl GraphBuilder {
    /// `roots` has the key of each initial state, and whether the state fits in it.
    pub fn new(
        words: usize,
        roots: &[(Vec<u64>, bool)],
        budget: &Arc<RunBudget>,
        limits: SearchLimits,
    ) -> Self {
        let (mut visited, mut graph) = (VisitedSet::new(words), StateGraph::new(words, budget));
        for (key, fits) in roots {
            assert!(fits, "an initial state overflows System::encode_state");
            visited.intern_keys(key, &[key::hash_key(key)], &mut Vec::new());
        }
        graph.root_count = visited.keys.count;
        graph.limit_reached = budget.check_limits();
        Self {
            is_stopped: graph.limit_reached.is_some(),
            visited,
            graph,
            limits,
            flagged_mask: 0,
        }
    }

    pub fn count_discovered_states(&self) -> usize {
        self.visited.keys.count
    }

    pub fn count_expanded_states(&self) -> usize {
        self.graph.adjacency.count_expanded_states()
    }

    pub fn is_finished(&self) -> bool {
        self.is_stopped || self.count_expanded_states() == self.count_discovered_states()
    }

    pub fn get_keys(&self, ids: Range<usize>) -> &[u64] {
        self.visited.keys.get_keys_in_range(ids)
    }

    /// A state limit or `stop_mask` stops the search at the same state for any batch boundaries.
    pub fn commit_batch(&mut self, batch: &StateBatch) {
        let budget = &self.graph.memory.budget;
        let interruption = budget.check_search_limits(self.count_discovered_states());
        if let Some(limit) = interruption.or_else(|| self.reserve_batch(batch)) {
            return self.stop_search(limit);
        }
        let budget = &self.graph.memory.budget;
        budget.add_expanded_states(batch.expansions.len());
        let max_states = budget.max_states.min(self.limits.states);
        let max_states = max_states.min(VisitedSet::CAPACITY / 2);
        let near_limit = self.count_discovered_states() + batch.hashes.len() > max_states;
        let (first, mut interned, mut edges) = (self.count_expanded_states(), 0, 0);
        for expansion in &batch.expansions {
            let id = self.count_expanded_states() as StateId;
            edges += expansion.degree as usize;
            let adjacency = &mut self.graph.adjacency;
            let transitions = adjacency.offsets[id as usize] + expansion.degree;
            adjacency.offsets.push(transitions);
            self.graph.done_flags.push(expansion.is_done);
            if expansion.overflowed {
                self.graph.limit_reached = Some(LimitReached::Overflow);
            }
            if expansion.flags & !self.flagged_mask != 0 {
                self.record_flags(expansion.flags, id);
            }
            if near_limit {
                self.intern_successors(batch, std::mem::replace(&mut interned, edges)..edges);
                if self.count_discovered_states() > max_states {
                    self.stop_search(LimitReached::States);
                }
            }
            let stop_mask = self.limits.stop_mask;
            if stop_mask != 0 && stop_mask & !self.flagged_mask == 0
                || transitions as usize > self.limits.transitions
            {
                self.stop_search(LimitReached::States);
            }
            if self.is_stopped {
                break;
            }
        }
        self.intern_successors(batch, interned..edges);
        let committed = self.count_expanded_states() - first;
        for violation in &batch.violations {
            let worst = &mut self.graph.max_excess[violation.bit.trailing_zeros() as usize];
            let is_worse = worst.is_none_or(|(excess, _)| excess < violation.excess);
            if is_worse && violation.source < committed {
                *worst = Some((violation.excess, (first + violation.source) as StateId));
            }
        }
    }

    pub fn into_graph(mut self) -> StateGraph {
        self.graph.keys = self.visited.keys;
        self.graph
    }

    fn reserve_batch(&mut self, batch: &StateBatch) -> Option<LimitReached> {
        let additional = batch.hashes.len();
        let transitions = self.graph.count_transitions() + additional;
        let bytes = self.visited.compute_peak_bytes(additional)
            + (self.count_discovered_states() + additional) * BYTES_PER_STATE
            + transitions * size_of::<StateId>();
        let fits = transitions <= u32::MAX as usize
            && self.graph.memory.grow_to(bytes)
            && self.graph.try_reserve(batch.expansions.len(), additional)
            && self.visited.try_reserve(additional);
        (!fits).then_some(LimitReached::Memory)
    }

    fn intern_successors(&mut self, batch: &StateBatch, edges: Range<usize>) {
        let words = self.visited.keys.words;
        let keys = &batch.keys[edges.start * words..edges.end * words];
        let (hashes, targets) = (&batch.hashes[edges], &mut self.graph.adjacency.targets);
        self.visited.intern_keys(keys, hashes, targets);
    }

    fn record_flags(&mut self, flags: u64, id: StateId) {
        for (bit, first) in self.graph.first_flagged.iter_mut().enumerate() {
            if flags >> bit & 1 == 1 {
                first.get_or_insert(id);
            }
        }
        self.flagged_mask |= flags;
    }

    fn stop_search(&mut self, limit: LimitReached) {
        self.graph.limit_reached = Some(limit);
        self.is_stopped = true;
    }
}

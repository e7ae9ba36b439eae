//! Partial-order reduction. A reduced edge is a sequence of enabled actions, so every violation in
//! the reduced graph exists in the full graph. A system only has to guarantee the converse.

/// The guarantee that a system's reduction provides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// The system has no reduction.
    None,
    /// Preserves violations, witnesses, deadlocks and the existence of a cycle. If the reduced
    /// graph has only unfair cycles, the engine searches the full graph instead.
    PreservesCycles,
    /// Preserves violations, witnesses, deadlocks and the existence of a fair cycle.
    PreservesFairCycles,
}

/// The outgoing edges of one state.
#[derive(Debug)]
pub struct ReducedEdges<Action> {
    actions: Vec<Action>,
    ends: Vec<usize>,
}

impl<Action> Default for ReducedEdges<Action> {
    fn default() -> Self {
        let actions = Vec::new();
        let ends = Vec::new();
        Self { actions, ends }
    }
}

impl<Action> ReducedEdges<Action> {
    /// Adds an edge. Each of `actions` must be enabled after its predecessors, all but the last
    /// must change the state, and the sequence must not form a cycle.
    #[inline]
    pub fn push(&mut self, actions: impl IntoIterator<Item = Action>) {
        self.push_with(|list| list.extend(actions));
    }

    /// Adds one edge with all actions that `append` adds, under the conditions of [`Self::push`].
    #[inline]
    pub fn push_with(&mut self, append: impl FnOnce(&mut Vec<Action>)) {
        append(&mut self.actions);
        self.ends.push(self.actions.len());
    }

    /// Adds one edge per action that `append` adds.
    #[inline]
    pub fn push_each(&mut self, append: impl FnOnce(&mut Vec<Action>)) {
        let before = self.actions.len();
        append(&mut self.actions);
        self.ends.extend(before + 1..self.actions.len() + 1);
    }

    /// Returns the number of edges.
    #[inline]
    pub fn count_edges(&self) -> usize {
        self.ends.len()
    }

    /// Iterates over the actions of each edge, in insertion order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &[Action]> {
        let mut start = 0;
        let ends = self.ends.iter();
        ends.map(move |&end| &self.actions[std::mem::replace(&mut start, end)..end])
    }

    /// Removes all edges.
    #[inline]
    pub fn clear(&mut self) {
        self.actions.clear();
        self.ends.clear();
    }
}

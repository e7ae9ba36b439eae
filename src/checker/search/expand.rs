//! Successor generation.

use crate::checker::flags::{BoundViolation, CONVERGES_BIT, PropertyFlags};
use crate::checker::{Model, key};
use crate::model::{Progress, ReducedEdges, System};
use crate::planner::{Planner, PlannerKind, RequestVisitor};

/// Sampling interval of the key round-trip check. A field that `encode_state` packs under too
/// narrow a condition would merge distinct states, and could hide a violation.
const STATES_PER_ROUND_TRIP: usize = if cfg!(debug_assertions) { 2 } else { 32 };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EdgeMode {
    /// One edge per action.
    Full,
    /// The edges of the system's partial-order reduction.
    Reduced,
}

impl EdgeMode {
    /// Replaces `output` with the actions of each edge from `state`, excluding eager extensions.
    pub fn collect_edges<S: System>(
        self,
        system: &S,
        state: &S::State,
        output: &mut ReducedEdges<S::Action>,
    ) {
        output.clear();
        match (self, self.find_eager_action(system, state)) {
            (Self::Full, _) => output.push_each(|actions| system.actions(state, actions)),
            (Self::Reduced, Some(eager)) => output.push([eager]),
            (Self::Reduced, None) => system.collect_reduced_edges(state, output),
        }
    }

    /// Returns the eager action that extends an edge ending in `state`.
    #[inline(always)]
    pub fn find_eager_action<S: System>(self, system: &S, state: &S::State) -> Option<S::Action> {
        match self {
            Self::Full => None,
            Self::Reduced => system.find_eager_action(state),
        }
    }
}

/// Consecutive states and, after expansion, their successors.
#[derive(Default)]
pub struct StateBatch {
    /// The keys of the states to expand.
    pub sources: Vec<u64>,
    /// One per source.
    pub expansions: Vec<StateExpansion>,
    /// The keys of all successors in source order, followed by spare capacity.
    pub keys: Vec<u64>,
    /// One per successor key.
    pub hashes: Vec<u64>,
    /// Each bound violation that exceeds all earlier ones in the batch.
    pub violations: Vec<BoundViolation>,
}

pub struct StateExpansion {
    /// Properties flagged in the state or by an outgoing step. A deadlock flags `converges`.
    pub flags: u64,
    /// Number of outgoing transitions.
    pub degree: u32,
    pub is_done: bool,
    /// Whether a successor was dropped because it overflowed its key.
    pub overflowed: bool,
}

pub struct StateExpander<'a, S: System> {
    model: &'a Model<S>,
    edges: EdgeMode,
    edge_buffer: ReducedEdges<S::Action>,
    state: S::State,
    next: S::State,
    unpacked: S::State,
}

impl<'a, S: System> StateExpander<'a, S> {
    pub fn new(model: &'a Model<S>, edges: EdgeMode) -> Self {
        Self {
            model,
            edges,
            edge_buffer: ReducedEdges::default(),
            state: model.initial_states[0].clone(),
            next: model.initial_states[0].clone(),
            unpacked: model.initial_states[0].clone(),
        }
    }

    pub fn expand_batch(&mut self, batch: &mut StateBatch) {
        let (model, system) = (self.model, &self.model.system);
        if model.planners.has_external() {
            for key in batch.sources.chunks_exact(model.key_words) {
                model.unpack_state(key, &mut self.state);
                system.collect_requests(&self.state, &mut RequestPrefetcher);
            }
            model.planners.flush_requests();
        }
        // A constant key width lets comparison and hashing compile to a few instructions.
        match model.key_words {
            2 => self.fill_batch(2, batch),
            words => self.fill_batch(words, batch),
        }
    }

    #[inline(always)]
    fn fill_batch(&mut self, words: usize, batch: &mut StateBatch) {
        let (model, system) = (self.model, &self.model.system);
        batch.expansions.clear();
        batch.violations.clear();
        // Successors are packed directly into `batch.keys`; a self-loop's key is overwritten.
        let mut used = 0;
        for source in batch.sources.chunks_exact(words) {
            self.list_edges(source);
            let (state, next) = (&self.state, &mut self.next);
            let required_len = used + self.edge_buffer.count_edges() * words;
            if batch.keys.len() < required_len {
                batch.keys.resize(2 * required_len, 0);
            }

            let progress = system.progress(state);
            let index = batch.expansions.len();
            let mut monitor = PropertyFlags::new(Some((index, &mut batch.violations)));
            model.check_state(state, &mut monitor);
            let (mut flags, mut overflowed, mut has_fair_transition) = (monitor.bits, false, false);
            let used_before = used;
            for actions in self.edge_buffer.iter() {
                next.clone_from(state);
                monitor.bits = 0;
                let (mut remaining, mut action) = (actions[1..].iter(), actions[0]);
                loop {
                    debug_assert!(
                        self.edges == EdgeMode::Full || model.list_actions(next).contains(&action),
                        "a reduced edge contains {action:?}, which is not enabled"
                    );
                    system.step(next, action, &mut monitor);

                    action = match remaining.next() {
                        Some(&action) => action,
                        None => match self.edges.find_eager_action(system, next) {
                            Some(action) => action,
                            None => break,
                        },
                    };
                }
                let key = &mut batch.keys[used..][..words];
                let fits = model.pack_state(next, key);
                if index.is_multiple_of(STATES_PER_ROUND_TRIP) && fits {
                    model.assert_round_trip(key, next, &mut self.unpacked);
                }
                let changes_state = !fits | !key::is_same_key(key, source);
                debug_assert!(
                    changes_state || actions.len() == 1,
                    "a reduced edge with several actions must not return to its source state"
                );
                has_fair_transition =
                    has_fair_transition || changes_state && system.actor(actions[0]).is_some();
                flags |= monitor.bits;
                overflowed |= !fits;
                used += words * usize::from(changes_state & fits);
            }
            if !has_fair_transition && progress == Progress::Unfinished {
                let is_quiescent = model.list_enabled_actors(state).is_empty();
                assert!(
                    is_quiescent || used > used_before || overflowed,
                    "the reduction removed every transition from a state with an enabled actor"
                );
                flags |= CONVERGES_BIT * u64::from(is_quiescent);
            }
            batch.expansions.push(StateExpansion {
                flags,
                degree: ((used - used_before) / words) as u32,
                is_done: progress == Progress::Done,
                overflowed,
            });
        }
        batch.hashes.clear();
        let keys = batch.keys[..used].chunks_exact(words);
        batch.hashes.extend(keys.map(key::hash_key));
    }

    fn list_edges(&mut self, source: &[u64]) {
        let (model, state) = (self.model, &mut self.state);
        model.unpack_state(source, state);
        let output = &mut self.edge_buffer;
        self.edges.collect_edges(&model.system, state, output);
    }
}

/// Queues each request with its external planner, to be sent in one batch.
struct RequestPrefetcher;

impl RequestVisitor for RequestPrefetcher {
    #[inline]
    fn visit_request<K: PlannerKind>(
        &mut self,
        planner: &Planner<K>,
        view: impl FnOnce() -> K::View,
    ) {
        if let Some(external) = planner.external() {
            external.queue_request(&view());
        }
    }
}

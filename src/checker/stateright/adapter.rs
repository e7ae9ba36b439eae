//! Implements [`stateright::Model`] for any system.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use stateright::Expectation;

use super::erased::{ErasedModel, ErasedState};
use super::recorder::GraphRecorder;
use crate::model::{CONVERGES, Progress, Property, PropertyKind, PropertyMonitor};

/// A step property becomes the invariant "no enabled step violates it", and `converges` becomes
/// "the state is not a deadlock".
pub struct ModelAdapter {
    pub model: Arc<dyn ErasedModel>,
    /// `None` after the search, when stateright may still reconstruct the paths to its discoveries.
    pub recorder: Mutex<Option<GraphRecorder>>,
}

/// A state and its cached evaluation, because stateright queries each state many times.
#[derive(Clone)]
pub struct CachedState(ErasedState, OnceLock<StateEvaluation>);

impl PartialEq for CachedState {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Hash for CachedState {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
    }
}

#[derive(Clone, Default)]
pub struct StateEvaluation {
    /// Properties flagged in the state or by an outgoing step, with their maximum excess.
    pub flagged: Vec<(Property, i64)>,
    pub is_done: bool,
    pub successors: Vec<ErasedState>,
}

impl StateEvaluation {
    fn new(model: &dyn ErasedModel, state: &ErasedState) -> Self {
        let mut evaluation = Self::default();
        let transitions = model.expand_state(state, &mut evaluation);
        evaluation.successors = transitions.into_iter().map(|(_, next)| next).collect();
        let progress = model.get_progress(state);
        if progress == Progress::Unfinished && model.list_enabled_actors(state).is_empty() {
            evaluation.flagged.push((CONVERGES, 0));
        }
        evaluation.is_done = progress == Progress::Done;
        evaluation
    }
}

impl PropertyMonitor for StateEvaluation {
    fn report_violation(&mut self, property: Property, excess: i64, _: fmt::Arguments) {
        let mut flagged = self.flagged.iter_mut();
        match flagged.find(|(recorded, _)| recorded.id == property.id) {
            Some((_, max_excess)) => *max_excess = excess.max(*max_excess),
            None => self.flagged.push((property, excess)),
        }
    }
}

impl ModelAdapter {
    pub fn lock_recorder(&self) -> MutexGuard<'_, Option<GraphRecorder>> {
        self.recorder.lock().expect("no recorder call has panicked")
    }

    /// Evaluates no new state after a limit is reached, so that stateright's queue drains quickly.
    fn evaluate_node<'a>(
        &self,
        CachedState(state, cache): &'a CachedState,
    ) -> Option<&'a StateEvaluation> {
        let is_stopped = |recorder: &GraphRecorder| recorder.is_stopped;
        if cache.get().is_none() && self.lock_recorder().as_ref().is_some_and(is_stopped) {
            return None;
        }
        Some(cache.get_or_init(|| StateEvaluation::new(&*self.model, state)))
    }

    /// Stateright takes function pointers, not closures, so the property index is a const generic.
    fn check_condition<const INDEX: usize>(&self, node: &CachedState) -> bool {
        self.check_property(self.model.properties()[INDEX], node)
    }

    #[inline(never)]
    fn check_property(&self, property: Property, node: &CachedState) -> bool {
        let evaluation = self.evaluate_node(node);
        let flagged = evaluation.map_or(&[][..], |evaluation| &evaluation.flagged);
        let is_flagged = flagged.iter().any(|(other, _)| other.id == property.id);
        is_flagged == (property.kind == PropertyKind::Witness)
    }
}

impl stateright::Model for ModelAdapter {
    type State = CachedState;
    /// The successor state, which the evaluation has already computed.
    type Action = ErasedState;

    fn init_states(&self) -> Vec<CachedState> {
        let mut nodes = Vec::new();
        for state in self.model.list_initial_states() {
            let node = CachedState(state, OnceLock::new());
            if !nodes.contains(&node) {
                nodes.push(node);
            }
        }
        // Stateright expands the last initial state first.
        nodes.reverse();
        nodes
    }

    fn actions(&self, node: &CachedState, successors: &mut Vec<ErasedState>) {
        match (self.evaluate_node(node), &mut *self.lock_recorder()) {
            (Some(evaluation), Some(recorder)) => recorder.record_state(evaluation, successors),
            (Some(evaluation), None) => successors.extend_from_slice(&evaluation.successors),
            (None, _) => {}
        }
    }

    fn next_state(&self, _: &CachedState, next: ErasedState) -> Option<CachedState> {
        Some(CachedState(next, OnceLock::new()))
    }

    fn properties(&self) -> Vec<stateright::Property<Self>> {
        macro_rules! conditions {
            ($($index:literal)*) => { [$(Self::check_condition::<$index> as fn(&Self, &CachedState) -> bool),*] };
        }
        let conditions = conditions!(
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
            32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60
            61 62 63
        );
        let pairs = self.model.properties().iter().zip(conditions);
        let properties = pairs.map(|(property, condition)| stateright::Property {
            expectation: match property.kind {
                PropertyKind::Witness => Expectation::Sometimes,
                _ => Expectation::Always,
            },
            name: property.name,
            condition,
        });
        // Stateright stops once every property has a discovery, and the graph would be partial.
        let always_true = stateright::Property::always("explored", |_, _| true);
        properties.chain([always_true]).collect()
    }
}

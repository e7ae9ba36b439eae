//! Type-erased successor generation, so that stateright's checker is compiled once for all systems.
//! It deliberately duplicates the built-in search's logic, and identifies states by fingerprint.

use std::any::Any;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use foldhash::quality::FixedState;

use crate::checker::model::{Model, apply_action};
use crate::checker::search::EdgeMode;
use crate::model::{Progress, Property, PropertyMonitor, ReducedEdges, System};

/// A 64-bit hash that identifies a state or an actor.
pub type Fingerprint = u64;

fn compute_fingerprint(value: impl Hash) -> Fingerprint {
    FixedState::default().hash_one(value)
}

#[derive(Clone)]
pub struct ErasedState {
    pub fingerprint: Fingerprint,
    pub value: Arc<dyn Any + Send + Sync>,
}

impl ErasedState {
    fn new(state: impl Hash + Any + Send + Sync) -> Self {
        let fingerprint = compute_fingerprint(&state);
        let value = Arc::new(state);
        Self { fingerprint, value }
    }

    fn downcast<State: Any>(&self) -> &State {
        self.value.downcast_ref().expect("a state of this system")
    }
}

impl PartialEq for ErasedState {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint
    }
}

impl Hash for ErasedState {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.fingerprint);
    }
}

/// The actors and the target of an edge that changes the state.
pub type Transition = (Vec<Fingerprint>, ErasedState);

pub trait ErasedModel: Send + Sync {
    fn properties(&self) -> &[Property];
    fn get_bit(&self, property: Property) -> u64;
    fn list_initial_states(&self) -> Vec<ErasedState>;
    fn get_progress(&self, state: &ErasedState) -> Progress;
    /// Returns the key of `state` and whether it fits. Used only to compare graphs and build
    /// traces.
    fn compute_key(&self, state: &ErasedState) -> (Vec<u64>, bool);
    /// Returns the sorted actors that can change `state`.
    fn list_enabled_actors(&self, state: &ErasedState) -> Vec<Fingerprint>;
    /// Reports the properties of `state` and of each outgoing step to `monitor`.
    fn expand_state(
        &self,
        state: &ErasedState,
        monitor: &mut dyn PropertyMonitor,
    ) -> Vec<Transition>;
}

pub fn erase_model<S: System>(model: &Arc<Model<S>>, edges: EdgeMode) -> Arc<dyn ErasedModel> {
    let model = Arc::clone(model);
    Arc::new(TypedModel { model, edges })
}

struct TypedModel<S: System> {
    model: Arc<Model<S>>,
    edges: EdgeMode,
}

impl<S: System> ErasedModel for TypedModel<S> {
    fn properties(&self) -> &[Property] {
        &self.model.properties
    }

    fn get_bit(&self, property: Property) -> u64 {
        self.model.get_bit(property)
    }

    fn list_initial_states(&self) -> Vec<ErasedState> {
        let states = self.model.initial_states.iter().cloned();
        states.map(ErasedState::new).collect()
    }

    fn get_progress(&self, state: &ErasedState) -> Progress {
        self.model.system.progress(state.downcast())
    }

    fn compute_key(&self, state: &ErasedState) -> (Vec<u64>, bool) {
        self.model.compute_key(state.downcast())
    }

    fn list_enabled_actors(&self, state: &ErasedState) -> Vec<Fingerprint> {
        let (model, state) = (&self.model, state.downcast());
        let mut actors = Vec::new();
        for action in model.list_actions(state) {
            let actor = model.system.actor(action);
            let enabled = actor.filter(|_| model.compute_successor(state, action) != *state);
            actors.extend(enabled.map(compute_fingerprint));
        }
        actors.sort_unstable();
        actors.dedup();
        actors
    }

    fn expand_state(
        &self,
        state: &ErasedState,
        monitor: &mut dyn PropertyMonitor,
    ) -> Vec<Transition> {
        let (system, state) = (&self.model.system, state.downcast());
        self.model.report_state(state, monitor);
        let (mut edges, mut transitions) = (ReducedEdges::default(), Vec::new());
        self.edges.collect_edges(system, state, &mut edges);
        for actions in edges.iter() {
            let (mut next, mut actors) = (state.clone(), Vec::new());
            let mut leading = actions.iter().copied();
            let find_eager = |state: &S::State| self.edges.find_eager_action(system, state);
            while let Some(action) = leading.next().or_else(|| find_eager(&next)) {
                apply_action(system, &mut next, action, monitor);
                actors.extend(system.actor(action).map(compute_fingerprint));
            }
            if next != *state {
                transitions.push((actors, ErasedState::new(next)));
            }
        }
        transitions
    }
}

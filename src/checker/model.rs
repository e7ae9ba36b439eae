//! A system and the properties to check on it.

use std::collections::HashSet;
use std::sync::Arc;

use super::flags::{PropertyFlags, find_property_bit};
use super::interner::Interner;
use crate::model::{ConfigError, Engine, Finding, Findings, Property, PropertyKind};
use crate::model::{PropertyMonitor, Reduction, System, Verdict};
use crate::planner::PlannerSet;

const FIRST_INVARIANT_BIT: u64 = 1 << 32;

pub struct Model<S: System> {
    pub system: S,
    pub planners: PlannerSet,
    /// The properties and witnesses that apply to this configuration.
    pub properties: Vec<Property>,
    pub initial_states: Vec<S::State>,
    /// Key length in 64-bit words.
    pub(super) key_words: usize,
    pub(super) interner: Interner,
    pub(super) invariants: Vec<StateInvariant<S>>,
}

/// A state invariant defined outside the system.
pub struct StateInvariant<S: System> {
    pub property: Property,
    /// Whether the reduced graph contains a violating state whenever the full graph does.
    pub is_preserved_by_reduction: bool,
    /// Returns the violation message for a state, or `None` if the invariant holds.
    pub check_state: StateCheck<S>,
}

type StateCheck<S> = Box<dyn Fn(&S, &<S as System>::State) -> Option<Arc<str>> + Send + Sync>;

impl<S: System> Model<S> {
    pub fn new(config: &S::Config, planners: impl Into<PlannerSet>) -> Result<Self, ConfigError> {
        // The upper 32 bits of a property mask are for user invariants.
        const { assert!(S::PROPERTIES.len() < 32, "at most 31 System::PROPERTIES") };
        let mut planners = planners.into();
        let system = S::new(config, &mut planners)?;
        let mut properties = S::PROPERTIES.to_vec();
        let mut ids = HashSet::new();
        let is_unique = properties.iter().all(|property| ids.insert(property.id));
        debug_assert!(is_unique, "System::PROPERTIES contains a duplicate name");
        properties.retain(|property| system.checks_property(property));
        properties.extend(system.list_dynamic_properties());
        let mut model = Self {
            initial_states: system.initial_states(),
            system,
            planners,
            properties,
            key_words: 0,
            interner: Interner::default(),
            invariants: Vec::new(),
        };
        let Some(first) = model.initial_states.first() else {
            let message = "System::initial_states returned no state";
            return Err(ConfigError::new("system", message));
        };
        model.key_words = model.compute_key(first).0.len();
        Ok(model)
    }

    pub fn add_invariant(&mut self, invariant: StateInvariant<S>) {
        self.properties.push(invariant.property);
        self.invariants.push(invariant);
    }

    pub fn get_bit(&self, property: Property) -> u64 {
        find_property_bit::<S>(property).unwrap_or_else(|| {
            let mut invariants = self.invariants.iter();
            let index = invariants.position(|invariant| invariant.property == property);
            FIRST_INVARIANT_BIT << index.expect("`property` belongs to this model")
        })
    }

    /// Returns the bit mask of the properties in `names`. Ignores unknown names.
    pub fn compute_mask(&self, names: &[&str]) -> u64 {
        let properties = self.properties.iter();
        let named = properties.filter(|property| names.contains(&property.name));
        named.fold(0, |bits, &property| bits | self.get_bit(property))
    }

    /// Iterates over the safety and liveness properties, without witnesses.
    pub(super) fn iter_properties(&self) -> impl Iterator<Item = Property> {
        let properties = self.properties.iter().copied();
        properties.filter(|property| property.kind != PropertyKind::Witness)
    }

    /// Creates findings with only assumptions and witnesses. A witness is `Reached` if `is_flagged`
    /// returns true for its bit.
    pub(super) fn create_findings(
        &self,
        engine: Engine,
        is_flagged: &dyn Fn(u64) -> bool,
    ) -> Findings {
        let mut witnesses = self.properties.clone();
        witnesses.retain(|property| property.kind == PropertyKind::Witness);
        let create_finding = |witness: Property| match is_flagged(self.get_bit(witness)) {
            false => Finding::new(witness.name, Verdict::Unreached),
            true => Finding::new(witness.name, Verdict::Reached),
        };
        Findings {
            witnesses: witnesses.into_iter().map(create_finding).collect(),
            assumptions: self.system.list_assumptions(),
            engine,
            ..Findings::default()
        }
    }

    /// Returns the system's reduction, unless it fails to preserve an invariant.
    pub(super) fn select_reduction(&self) -> Reduction {
        let mut invariants = self.invariants.iter();
        match invariants.all(|invariant| invariant.is_preserved_by_reduction) {
            true => self.system.get_reduction(),
            false => Reduction::None,
        }
    }

    #[inline]
    pub(super) fn check_state(&self, state: &S::State, flags: &mut PropertyFlags<S>) {
        self.system.check_state(state, flags);
        for (index, invariant) in self.invariants.iter().enumerate() {
            if (invariant.check_state)(&self.system, state).is_some() {
                flags.bits |= FIRST_INVARIANT_BIT << index;
            }
        }
    }

    /// [`Self::check_state`] with messages, for cold code.
    pub(super) fn report_state(&self, state: &S::State, mut monitor: &mut dyn PropertyMonitor) {
        self.system.check_state(state, &mut monitor);
        for invariant in &self.invariants {
            if let Some(message) = (invariant.check_state)(&self.system, state) {
                monitor.report(invariant.property, format_args!("{message}"));
            }
        }
    }

    pub(super) fn list_actions(&self, state: &S::State) -> Vec<S::Action> {
        let mut actions = Vec::new();
        self.system.actions(state, &mut actions);
        actions
    }

    pub(super) fn compute_successor(&self, state: &S::State, action: S::Action) -> S::State {
        let mut next = state.clone();
        apply_action(&self.system, &mut next, action, &mut ());
        next
    }

    /// Returns the sorted actors that can change `state`. If there are none, `state` is quiescent.
    pub(super) fn list_enabled_actors(&self, state: &S::State) -> Vec<S::Actor> {
        let mut actors = Vec::new();
        for action in self.list_actions(state) {
            let actor = self.system.actor(action);
            actors.extend(actor.filter(|_| self.compute_successor(state, action) != *state));
        }
        actors.sort_unstable();
        actors.dedup();
        actors
    }
}

/// Calls `System::step`. Not inlined, so that all cold code shares one instantiation.
#[inline(never)]
pub fn apply_action<S: System>(
    system: &S,
    state: &mut S::State,
    action: S::Action,
    mut monitor: &mut dyn PropertyMonitor,
) {
    system.step(state, action, &mut monitor);
}

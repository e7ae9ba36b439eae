//! The trait that every state machine implements.

use std::fmt::Debug;
use std::hash::Hash;

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use super::description::DebugDescriber;
use super::{Codec, ConfigError, Execution, Property, PropertyMonitor, ReducedEdges, Reduction};
use super::{ShrinkableKey, TraceDescriber, TraceDescription, WriteComparison};
use crate::planner::{PlannerPlugin, PlannerSet, RequestVisitor};

/// An execution of the system `S`.
pub type ExecutionOf<S> = Execution<<S as System>::State, <S as System>::Action>;

/// A rollout algorithm and its environment, in one configuration.
///
/// An implementation needs a constructor and three methods: [`System::initial_states`],
/// [`System::actions`] and [`System::step`]. The others have defaults.
///
/// Every method must be deterministic: a state always has the same actions in the same order, and
/// an action always has the same successor. All nondeterminism is in [`System::actions`].
pub trait System: Sized + Send + Sync + 'static {
    /// The value of `system:` in a model file.
    const NAME: &'static str;
    /// One line for `rollcheck list`.
    const DESCRIPTION: &'static str = "";
    /// The properties and witnesses, in report order.
    const PROPERTIES: &'static [Property];
    /// The planner kinds that the system may call. The `planner` key selects a version of the first.
    const PLANNERS: &'static [PlannerPlugin] = &[];
    /// Whether a step can take milliseconds, because it runs another process. The checker then
    /// uses smaller batches and default budgets.
    const HAS_EXPENSIVE_STEPS: bool = false;

    /// Keys whose values or list lengths shrinking may reduce. Keys in one group are reduced
    /// together. Do not list limits such as `maxSurge`: reducing one could introduce a different
    /// violation.
    const SHRINKABLE_KEYS: &'static [&'static [ShrinkableKey<Self::Config>]] = &[];

    /// The model file keys, with one value each. The JSON Schema identifies list-valued keys; a
    /// list for any other key is a sweep.
    type Config: Clone + Serialize + DeserializeOwned + JsonSchema + Send + Sync;
    /// The global state. The search copies it with `clone_from` for every transition, so a type
    /// that owns heap memory should implement `clone_from` to reuse the allocation.
    type State: Clone + Debug + Eq + Hash + Send + Sync + 'static;
    /// One step by one actor. Trace files store the serialized form, which must stay compatible.
    type Action: Copy + Debug + Eq + Serialize + DeserializeOwned + Send + Sync;
    /// The unit of fairness: one controller for one object, or one kind of lifecycle step. Use `()`
    /// unless the system overrides [`System::actor`].
    type Actor: Copy + Debug + Default + Ord + Hash;

    /// Validates `config`, and selects the planners that the system calls from `planners`.
    fn new(config: &Self::Config, planners: &mut PlannerSet) -> Result<Self, ConfigError>;

    /// Returns the initial states, of which there must be at least one.
    fn initial_states(&self) -> Vec<Self::State>;

    /// Appends the actions enabled in `state`. An action may leave the state unchanged: properties
    /// are still checked on it, but it is not a transition and does not make its actor enabled.
    fn actions(&self, state: &Self::State, actions: &mut Vec<Self::Action>);

    /// Applies `action` to `state`, and reports violations and reached witnesses to `monitor`.
    fn step(
        &self,
        state: &mut Self::State,
        action: Self::Action,
        monitor: &mut impl PropertyMonitor,
    );

    /// Reports the violations and witnesses that depend only on the state.
    fn check_state(&self, _state: &Self::State, _monitor: &mut impl PropertyMonitor) {}

    /// Returns the actor of `action`, or `None` if no fairness applies: failures, edits and
    /// crashes. Fairness is weak: an actor that can continuously change the state eventually does.
    /// By default all actions share one actor, so an execution only has to keep taking steps.
    fn actor(&self, _action: Self::Action) -> Option<Self::Actor> {
        Some(Self::Actor::default())
    }

    /// Classifies `state` for the `converges` property, which is violated unless this is overridden.
    fn progress(&self, _state: &Self::State) -> Progress {
        Progress::Unfinished
    }

    /// Passes every mutable field of `state` to `codec`. Bit widths may depend on the
    /// configuration, but not on the state. Unpacking overwrites an existing state of this system.
    ///
    /// Destructure each struct without `..`. A new field then fails to compile until it is named
    /// and, because unused variables are denied, encoded.
    ///
    /// The default stores whole states in a hash set, which is slower and uses more memory.
    fn encode_state(&self, state: &mut Self::State, codec: &mut impl Codec) {
        codec.encode_interned(state);
    }

    /// Describes `execution` for reports, and assigns names to the instances that states only
    /// count. The default prints the `Debug` form of each action and state.
    fn describe_trace(&self, execution: &ExecutionOf<Self>) -> TraceDescription {
        DebugDescriber(Self::NAME).describe_trace(execution)
    }

    /// Returns the modelling assumptions that the verdicts depend on, one phrase each.
    fn list_assumptions(&self) -> Vec<String> {
        Vec::new()
    }

    /// Passes every planner request that a step from the state would make to the visitor.
    fn collect_requests(&self, _state: &Self::State, _visitor: &mut impl RequestVisitor) {}

    /// Passes the name and value of each variable available to user invariants to the callback.
    /// Names and their order must be the same for every state.
    fn collect_variables(
        &self,
        _state: &Self::State,
        _callback: &mut impl FnMut(&'static str, i64),
    ) {
    }

    /// Whether the property applies to this configuration.
    fn checks_property(&self, _property: &Property) -> bool {
        true
    }

    /// Returns the properties that are known only at run time, from [`Property::new_dynamic`].
    fn list_dynamic_properties(&self) -> Vec<Property> {
        Vec::new()
    }

    /// Compares the API writes of `self` and `old` for the inputs that their searches have reached.
    fn compare_writes(&self, _old: &Self) -> WriteComparison {
        WriteComparison::default()
    }

    /// The guarantee of [`System::collect_reduced_edges`] and [`System::find_eager_action`].
    fn get_reduction(&self) -> Reduction {
        Reduction::None
    }

    /// Restricts the reduction so that it preserves every reachable valuation of the named
    /// variables. Returns false if that is unsupported.
    fn preserve_variables(&mut self, _names: &[&str]) -> bool {
        false
    }

    /// Restricts the reduction so that it preserves every planner request, including those that are
    /// equivalent for a built-in planner.
    fn preserve_requests(&mut self) {}

    /// Appends the edges from `state` in a reduced graph with the same verdicts as the full graph.
    fn collect_reduced_edges(&self, state: &Self::State, edges: &mut ReducedEdges<Self::Action>) {
        edges.push_each(|actions| self.actions(state, actions));
    }

    /// Returns an action that can be taken immediately without affecting any verdict. A reduced
    /// edge is extended while an eager action exists, and a state with one has no other edge. Each
    /// eager action must change the state, and every sequence of them must be finite.
    fn find_eager_action(&self, _state: &Self::State) -> Option<Self::Action> {
        None
    }

    /// Returns the optional upstream behaviours that are enabled and relevant in this
    /// configuration. A violation is rechecked with each one disabled, to find those it requires.
    fn list_behaviours(&self) -> Vec<Behaviour<Self::Config>> {
        Vec::new()
    }

    /// Returns the configuration with stale informer caches enabled, if it leaves that key unset.
    /// The result is checked in a second search, with a fixed state limit.
    fn with_stale_caches(_config: &Self::Config) -> Option<Self::Config> {
        None
    }

    /// Returns candidate fixes for a violation of `converges`, smallest change first. Each is
    /// checked, and the report lists those that pass.
    fn suggest_fixes(_config: &Self::Config) -> Vec<Fix<Self::Config>> {
        Vec::new()
    }
}

/// The completion status of a rollout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// An execution must neither terminate in this state nor visit it infinitely often.
    Unfinished,
    /// Blocked by design. An execution may terminate in this state, but not cycle through it.
    Waiting,
    /// The rollout is complete.
    Done,
}

/// An optional upstream race or lag that a model key can disable.
#[derive(Clone, Copy, Debug)]
pub struct Behaviour<Config> {
    /// Dotted path of the model key.
    pub key: &'static str,
    /// A description such as `a MachineSet deletes a healthy Machine first`.
    pub cause: &'static str,
    /// Whether this is the stale informer cache, whose search has its own state limit.
    pub is_stale_cache: bool,
    /// Sets the key to the value that disables the behaviour.
    pub disable: fn(&mut Config),
}

/// A suggested configuration change.
#[derive(Clone, Debug)]
pub struct Fix<Config> {
    /// The changed key. Only the first passing fix for each key is reported.
    pub key: &'static str,
    /// A description such as `maxUnavailable 1`.
    pub change: String,
    /// The configuration with the change applied.
    pub config: Config,
}

impl<Part> Fix<Part> {
    /// Applies `transform` to `config`.
    pub fn map_config<Config>(self, transform: impl FnOnce(Part) -> Config) -> Fix<Config> {
        Fix {
            key: self.key,
            change: self.change,
            config: transform(self.config),
        }
    }
}

//! Real reconcilers on real API objects. An external suite runs each reconcile, and this system
//! interleaves their API calls with each other, the environment and faults.
//!
//! The suite is a deterministic function of what it reads, so every answer is cached in a decision
//! tree over its reads (`memo`), and most transitions never reach the suite.

mod actions;
mod comparison;
mod config;
mod field_diff;
mod memo;
mod objects;
mod position;
mod protocol;
mod reconciles;
mod session;
mod state;
mod step;
mod suite;
mod trace;

pub use config::{Config, FaultBudgets};
pub use state::{Action, ActionType, State};

use std::sync::Arc;

use self::session::Session;
use self::suite::SuiteHandle;
use crate::formatting::format_count;
use crate::harness::SystemPlugin;
use crate::kubernetes::rollout::bounds::{AVAILABILITY_FLOOR, FINISHES, SURGE_BOUND};
use crate::model::{Behaviour, CONVERGES, Codec, ConfigError, ExecutionOf, Progress, Property};
use crate::model::{PropertyMonitor, System, TraceDescription, WriteComparison};
use crate::planner::{PlannerPlugin, PlannerSet};

pub const PLUGIN: SystemPlugin = SystemPlugin {
    list_external_models: Some(suite::list_models),
    ..SystemPlugin::new::<Reconcilers>()
};

const NO_PANIC: Property = Property::new_safety("no-panic", "no reconcile panics");
const BOUNDED_CREATION: Property = Property::new_safety(
    "bounded-creation",
    "no reconcile key creates more than 20 * (replicas + 1) objects in one execution",
);
const CONSTANTS_UNCHANGED: Property = Property::new_safety(
    "constants-unchanged",
    "no object changes whose kind the suite declares constant",
);

pub struct Reconcilers {
    config: Config,
    session: Arc<Session>,
}

/// The unit of fairness: an [`Action`] without the API call at which a reconcile is suspended.
pub type Actor = Action;

impl System for Reconcilers {
    const NAME: &'static str = "reconcilers";
    const DESCRIPTION: &'static str = "your own reconcilers, run by a suite on real API objects";
    const PROPERTIES: &'static [Property] = &[
        SURGE_BOUND,
        AVAILABILITY_FLOOR,
        CONVERGES,
        NO_PANIC,
        BOUNDED_CREATION,
        CONSTANTS_UNCHANGED,
        FINISHES,
    ];
    const PLANNERS: &'static [PlannerPlugin] = &[suite::PLANNER];
    const HAS_EXPENSIVE_STEPS: bool = true;

    type Config = Config;
    type State = State;
    type Action = Action;
    type Actor = Actor;

    fn new(config: &Config, planners: &mut PlannerSet) -> Result<Self, ConfigError> {
        let suite = planners.select_instance::<SuiteHandle>();
        Ok(Self {
            session: suite.unwrap_or_default().open_session(config)?,
            config: config.clone(),
        })
    }

    fn initial_states(&self) -> Vec<State> {
        vec![self.session.initial_state.clone()]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        self.collect_actions(state, actions);
    }

    fn step(&self, state: &mut State, action: Action, monitor: &mut impl PropertyMonitor) {
        if self.apply_action(state, action, monitor).is_none() {
            state.is_aborted = true;
        }
    }

    fn check_state(&self, state: &State, monitor: &mut impl PropertyMonitor) {
        if let Some(observation) = self.session.observe_state(&state.cluster) {
            self.report_violations(&observation.violations, monitor);
        }
        let has_all_edits = usize::from(state.edit_count) == self.session.setup.edits.len();
        if has_all_edits && self.is_converged(state) == Some(true) {
            monitor.report(FINISHES, format_args!("the rollout is complete"));
        }
    }

    fn actor(&self, action: Action) -> Option<Actor> {
        match action.action_type {
            ActionType::Reconcile => Some(Action {
                target: Default::default(),
                ..action
            }),
            ActionType::Environment if self.session.is_failure(action.target) => None,
            ActionType::Environment | ActionType::Timer | ActionType::SyncCache => Some(action),
            _ => None,
        }
    }

    fn progress(&self, state: &State) -> Progress {
        match self.is_converged(state) {
            // The search is incomplete, and must not blame the reconcilers.
            None => Progress::Done,
            Some(false) => Progress::Unfinished,
            // A cycle that keeps writing is a hot loop, even if all its states have converged.
            Some(true) if state.has_just_written => Progress::Waiting,
            Some(true) => Progress::Done,
        }
    }

    /// A state past the creation limit overflows its key, which ends an unbounded execution and
    /// makes the search incomplete.
    fn encode_state(&self, state: &mut State, codec: &mut impl Codec) {
        codec.encode_bits(0, 0, state.exceeds_creation_limit.into());
        codec.encode_interned(state);
    }

    fn describe_trace(&self, execution: &ExecutionOf<Self>) -> TraceDescription {
        trace::describe_trace(self, execution)
    }

    fn list_assumptions(&self) -> Vec<String> {
        let mut assumptions = self.session.setup.assumptions.clone();
        assumptions.extend(self.config.preemptions.map(|count| match count {
            0 => "each reconcile is atomic".to_owned(),
            _ => format!(
                "at most {} of a reconcile",
                format_count(count, "preemption")
            ),
        }));
        if !self.config.process_memory {
            assumptions.push("a reconciler keeps nothing in memory between reconciles".to_owned());
        }
        if self.config.idle_first {
            let text = "a reconcile that changes nothing runs as soon as it is queued";
            assumptions.push(text.to_owned());
        }
        assumptions.push(self.config.faults.describe_budgets());
        assumptions
    }

    fn checks_property(&self, property: &Property) -> bool {
        match *property {
            SURGE_BOUND | AVAILABILITY_FLOOR => self.session.setup.has_bounds,
            CONSTANTS_UNCHANGED => !self.session.setup.constant_kinds.is_empty(),
            _ => true,
        }
    }

    fn list_dynamic_properties(&self) -> Vec<Property> {
        self.session.invariants.clone()
    }

    fn list_behaviours(&self) -> Vec<Behaviour<Config>> {
        self.config.list_behaviours()
    }

    fn compare_writes(&self, old: &Self) -> WriteComparison {
        comparison::compare_sessions([&old.session, &self.session])
    }
}

impl Reconcilers {
    /// Whether the suite's condition holds and no reconcile is being retried after an error.
    /// Returns `None` if the suite has stopped answering.
    fn is_converged(&self, state: &State) -> Option<bool> {
        let observation = self.session.observe_state(&state.cluster);
        let observation = observation.filter(|_| !state.is_aborted)?;
        let is_retrying = state.tasks.iter().any(|task| task.has_failed);
        Some(observation.unfinished.is_none() && !is_retrying)
    }
}

//! A KubeadmControlPlane, its Machines and their stacked etcd members.
//!
//! The controller performs one operation per reconcile, and its input does not distinguish a failed
//! member from a running one. Properties are evaluated on the actual state.

mod config;
mod controller;
mod environment;
mod manifest;
pub mod planner;
mod properties;
pub mod stacked_etcd;
mod state;
mod trace;

use include_dir::include_dir;

pub use config::{Config, Environment};
pub use state::{Action, State};

use self::planner::{ControlPlanePlanner, MachineIndex};
use self::properties::{REMEDIATES, SPREAD_OVER_DOMAINS};
use self::stacked_etcd::{Machine, MachineStep, Membership};
use crate::formatting::format_count;
use crate::harness::SystemPlugin;
use crate::kubernetes::rollout::bounds::{BoundRelaxation, FINISHES, REACHES_SURGE, SURGE_BOUND};
use crate::model::{Behaviour, CONVERGES, Codec, ConfigError, ExecutionOf, PLANNER_TOTAL};
use crate::model::{Progress, Property, PropertyMonitor, ShrinkableKey};
use crate::model::{System, TraceDescriber, TraceDescription};
use crate::planner::{Planner, PlannerPlugin, PlannerSet, RequestVisitor};

pub const PLUGIN: SystemPlugin = SystemPlugin {
    bundled_models: Some(&include_dir!("$CARGO_MANIFEST_DIR/models/control-plane")),
    diff_sweep: Some(include_str!("diff_sweep.yaml")),
    manifest_adapters: manifest::ADAPTERS,
    ..SystemPlugin::new::<ControlPlane>()
};

pub struct ControlPlane {
    planner: Planner<ControlPlanePlanner>,
    config: Config,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Actor {
    #[default]
    Controller,
    Machine(MachineIndex),
}

impl System for ControlPlane {
    const NAME: &'static str = "control-plane";
    const DESCRIPTION: &'static str =
        "a KubeadmControlPlane replacing its Machines and etcd members";
    const PROPERTIES: &'static [Property] = &[
        properties::KEEPS_QUORUM,
        properties::KEEPS_API_SERVER,
        properties::DRAINING_KEEPS_MEMBER,
        properties::NO_MEMBER_LEAKS,
        SURGE_BOUND,
        SPREAD_OVER_DOMAINS,
        CONVERGES,
        PLANNER_TOTAL,
        REACHES_SURGE,
        REMEDIATES,
        FINISHES,
    ];
    const PLANNERS: &'static [PlannerPlugin] = &[PlannerPlugin::new::<ControlPlanePlanner>()];
    const SHRINKABLE_KEYS: &'static [&'static [ShrinkableKey<Config>]] = &[
        &[("replicas", |config| &mut config.replicas)],
        &[("environment.edits", |config| &mut config.environment.edits)],
        &[("environment.failures", |config| {
            &mut config.environment.failures
        })],
    ];

    type Config = Config;
    type State = State;
    type Action = Action;
    type Actor = Actor;

    fn new(config: &Config, planners: &mut PlannerSet) -> Result<Self, ConfigError> {
        config.validate()?;
        if !State::new(config, 0).is_available() {
            let message = "the initial state has no etcd quorum or no running API server";
            return Err(ConfigError::new_conflict("startFailed", message));
        }
        Ok(Self {
            planner: planners.select_planner(),
            config: config.clone(),
        })
    }

    fn initial_states(&self) -> Vec<State> {
        let states = (0..self.config.replicas).map(|leader| State::new(&self.config, leader));
        states.filter(State::has_running_leader).collect()
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        if !state.writes.is_empty() {
            actions.push(Action::Write);
            actions.extend(self.config.environment.crashes.then_some(Action::Crash));
        } else if !state.desired.paused {
            actions.extend((0..self.config.failure_domains.max(1)).map(Action::Reconcile));
        }
        for index in 0..state.machines.len() as u8 {
            self.collect_machine_steps(state, index, actions);
        }
        self.collect_user_actions(state, actions);
    }

    fn step(&self, state: &mut State, action: Action, monitor: &mut impl PropertyMonitor) {
        let relaxation = &mut BoundRelaxation::new(0, 0);
        match action {
            Action::Reconcile(tie_index) => self.reconcile(state, tie_index, monitor),
            Action::Write => self.apply_next_write(state, monitor),
            Action::Crash => state.writes.discard_all(),
            Action::Machine(index, step) => self.apply_machine_step(state, index, step, monitor),
            Action::Edit(edit) => state.desired.apply_edit(edit, relaxation),
        }
        state.elect_leader();
    }

    fn check_state(&self, state: &State, monitor: &mut impl PropertyMonitor) {
        self.check_state_properties(state, monitor);
    }

    fn actor(&self, action: Action) -> Option<Actor> {
        match action {
            Action::Reconcile(_) | Action::Write => Some(Actor::Controller),
            Action::Crash | Action::Machine(_, MachineStep::Fail(_)) | Action::Edit(_) => None,
            Action::Machine(index, _) => Some(Actor::Machine(index)),
        }
    }

    fn progress(&self, state: &State) -> Progress {
        let has_failed = state.count_machines(|machine| machine.failure.is_some()) > 0;
        let needs_user = has_failed && !self.config.health_check;
        if state.is_done() {
            Progress::Done
        } else if state.desired.paused || state.desired.is_broken() || needs_user {
            Progress::Waiting
        } else {
            Progress::Unfinished
        }
    }

    #[inline]
    fn encode_state(&self, state: &mut State, codec: &mut impl Codec) {
        state.encode_state(&self.config, codec);
    }

    fn describe_trace(&self, execution: &ExecutionOf<Self>) -> TraceDescription {
        trace::ControlPlaneDescriber::new(self, &execution.states[0]).describe_trace(execution)
    }

    fn list_assumptions(&self) -> Vec<String> {
        let (config, environment) = (&self.config, &self.config.environment);
        let edits = environment.edit_kinds.format_edit_count(environment.edits);
        let mut assumptions = vec![edits, format_count(environment.failures, "failure")];
        let mut add = |text: &str| assumptions.push(text.to_owned());
        if environment.broken_template {
            add("v2's template is broken");
            if config.health_check {
                add("a broken template is retried once");
            }
        }
        if config.has_failures() {
            add("no single failure causes etcd quorum loss or stops the last API server");
            add(match config.health_check {
                true => "a MachineHealthCheck marks every failed Machine",
                false => "a failed Machine requires manual remediation",
            });
            if environment.strict_reconfig_check {
                add("etcd rejects a member removal that would cause quorum loss");
            }
        }
        add("a Machine's Node registers after its etcd member has started");
        add("the controller's Machine cache is never stale");
        add("weak fairness for controllers and Machines; none for failures, edits and crashes");
        assumptions
    }

    fn collect_requests(&self, state: &State, visitor: &mut impl RequestVisitor) {
        if state.writes.is_empty() && !state.desired.paused {
            visitor.visit_request(&self.planner, || self.build_view(state));
        }
    }

    fn collect_variables(&self, state: &State, visit: &mut impl FnMut(&'static str, i64)) {
        let is_up_to_date = |machine: &Machine| machine.revision == state.desired.current;
        let running_voters = state.count_machines(Machine::is_running_voter);
        visit("replicas", state.desired.replicas.into());
        visit("machines", state.machines.len() as i64);
        visit("healthy", state.count_machines(Machine::is_healthy));
        visit("upToDate", state.count_machines(is_up_to_date));
        visit("voters", state.count_members(Membership::Voter));
        visit("runningVoters", running_voters);
        visit("apiServers", state.count_machines(Machine::is_api_serving));
        visit("remediating", state.remediating.into());
    }

    fn checks_property(&self, property: &Property) -> bool {
        match *property {
            SPREAD_OVER_DOMAINS => self.config.failure_domains > 1,
            REMEDIATES => self.config.health_check && self.config.has_failures(),
            _ => true,
        }
    }

    fn list_behaviours(&self) -> Vec<Behaviour<Config>> {
        let (environment, mut behaviours) = (&self.config.environment, Vec::new());
        let mut add = |key, cause, disable: fn(&mut Config)| {
            behaviours.push(Behaviour {
                key,
                cause,
                is_stale_cache: false,
                disable,
            })
        };
        if environment.crashes {
            let cause = "the controller crashes between the writes of one reconcile";
            add("environment.crashes", cause, |config| {
                config.environment.crashes = false
            });
        }
        if environment.health_lag && environment.failures > 0 {
            let cause = "a failed Machine is still reported as healthy";
            add("environment.healthLag", cause, |config| {
                config.environment.health_lag = false
            });
        }
        if environment.join_needs_all_voters && self.config.has_failures() {
            let cause = "etcd rejects a new member while a voter is down";
            add("environment.joinNeedsAllVoters", cause, |config| {
                config.environment.join_needs_all_voters = false
            });
        }
        behaviours
    }
}

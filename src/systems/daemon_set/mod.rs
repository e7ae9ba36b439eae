//! A Kubernetes DaemonSet, and the nodes that should each run one of its pods.
//!
//! Each pod targets one node, so with `maxSurge` a new pod can stay Pending forever on a host port
//! or resources that the old pod holds.

mod audit;
mod config;
mod controller;
mod initial_state;
mod manifest;
pub mod planner;
mod pods;
mod state;
mod trace;

pub use config::Config;
pub use state::{Action, Node, State};

use include_dir::include_dir;

use self::{initial_state::InitialState, planner::DaemonSetPlanner, state::Pod};
use crate::harness::SystemPlugin;
use crate::kubernetes::rollout::bounds::{AVAILABILITY_FLOOR, BoundRelaxation, SURGE_BOUND};
use crate::kubernetes::rollout::bounds::{FINISHES, REACHES_FLOOR, REACHES_SURGE};
use crate::kubernetes::rollout::pods::{Phase, PodStep};
use crate::kubernetes::scheduler::Scheduler;
use crate::kubernetes::{manifest::ManifestAdapter, object::Kind, rollout::IntOrPercent};
use crate::model::{CONVERGES, PLANNER_TOTAL, Progress, Property, PropertyMonitor};
use crate::model::{Codec, ConfigError, Fix, ReducedEdges, Reduction, ShrinkableKey, System};
use crate::model::{ExecutionOf, TraceDescriber, TraceDescription};
use crate::planner::{Planner, PlannerPlugin, PlannerSet, RequestVisitor};

pub const PLUGIN: SystemPlugin = SystemPlugin {
    bundled_models: Some(&include_dir!("$CARGO_MANIFEST_DIR/models/daemon-set")),
    diff_sweep: Some(include_str!("diff_sweep.yaml")),
    manifest_adapters: &[ManifestAdapter {
        group: "apps",
        kind: "DaemonSet",
        read: manifest::read_daemon_set,
    }],
    audit_mapping: Some((Kind::DaemonSet, audit::check_conformance)),
    ..SystemPlugin::new::<DaemonSet>()
};

pub struct DaemonSet {
    planner: Planner<DaemonSetPlanner>,
    config: Config,
    scheduler: Scheduler,
    initial_states: Vec<InitialState>,
}

/// The actors to which weak fairness applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Actor {
    #[default]
    Controller,
    User,
    Scheduler,
    Startup,
    Shutdown,
}

impl State {
    fn is_rollout_only(&self) -> bool {
        self.desired.remaining_edits == 0 && !self.is_blocked_by_hook
    }

    fn is_done(&self) -> bool {
        let expected_pods = [(0, Pod::new(self.desired.current, Phase::Ready))];
        let is_updated = |(node, _): &(Node, u16)| node.iter_pods().eq(expected_pods);
        !self.is_blocked_by_hook && self.groups.iter().all(is_updated)
    }
}

impl System for DaemonSet {
    const NAME: &'static str = "daemon-set";
    const DESCRIPTION: &'static str = "a Kubernetes DaemonSet replacing the pod on each node";
    const PROPERTIES: &'static [Property] = &[
        SURGE_BOUND,
        AVAILABILITY_FLOOR,
        CONVERGES,
        PLANNER_TOTAL,
        REACHES_SURGE,
        REACHES_FLOOR,
        FINISHES,
    ];
    const PLANNERS: &'static [PlannerPlugin] = &[PlannerPlugin::new::<DaemonSetPlanner>()];
    const SHRINKABLE_KEYS: &'static [&'static [ShrinkableKey<Config>]] = &[
        &[("nodes", |config| &mut config.nodes)],
        &[("environment.edits", |config| &mut config.environment.edits)],
        &[("environment.failures", |config| {
            &mut config.environment.failures
        })],
        &[("environment.evictions", |config| {
            &mut config.environment.evictions
        })],
    ];

    type Config = Config;
    type State = State;
    type Action = Action;
    type Actor = Actor;

    fn new(config: &Config, planners: &mut PlannerSet) -> Result<Self, ConfigError> {
        config.validate()?;
        let scheduler = config.build_scheduler()?;
        Ok(Self {
            planner: planners.select_planner(),
            config: config.clone(),
            initial_states: initial_state::build_initial_states(config, &scheduler),
            scheduler,
        })
    }

    fn initial_states(&self) -> Vec<State> {
        let states = self.initial_states.iter();
        states.map(|initial| initial.state.clone()).collect()
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        if !state.is_blocked_by_hook && !state.groups.is_empty() {
            state.add_controller_actions(actions);
            actions.extend(state.iter_pod_steps().map(Action::Pod));
            self.add_user_actions(state, actions);
        }
    }

    fn step(&self, state: &mut State, action: Action, monitor: &mut impl PropertyMonitor) {
        // The bounds are stateless, so updates to this relaxation are discarded.
        let relaxation = &mut BoundRelaxation::new(0, 0);
        match action {
            Action::Reconcile(group) | Action::Create(group, _) | Action::Delete(group, _) => {
                self.apply_writes(state, action, group, monitor);
            }
            Action::UserDelete(group, pod_index) => {
                let node = state.get_node(group);
                state.apply_change((node, node.with_pod_deleted(pod_index), 1));
            }
            Action::Pod(step) => {
                state.fault_budget.record_step(step, relaxation);
                state.apply_change(state.compute_node_change(step));
            }
            Action::Edit(edit) => state.desired.apply_edit(edit, relaxation),
        }
    }

    fn check_state(&self, state: &State, monitor: &mut impl PropertyMonitor) {
        if state.is_done() {
            monitor.report(FINISHES, format_args!("the rollout is complete"));
        }
    }

    fn actor(&self, action: Action) -> Option<Actor> {
        match action {
            Action::UserDelete(..) => Some(Actor::User),
            Action::Pod(PodStep::Bind(..)) => Some(Actor::Scheduler),
            Action::Pod(PodStep::Ready(..)) => Some(Actor::Startup),
            Action::Pod(PodStep::Terminated(..)) => Some(Actor::Shutdown),
            Action::Pod(_) | Action::Edit(_) => None,
            Action::Reconcile(_) | Action::Create(..) | Action::Delete(..) => {
                Some(Actor::Controller)
            }
        }
    }

    fn progress(&self, state: &State) -> Progress {
        state.desired.classify_progress(state.is_done())
    }

    #[inline]
    fn encode_state(&self, state: &mut State, codec: &mut impl Codec) {
        state.encode_state(&self.config, codec);
    }

    fn describe_trace(&self, execution: &ExecutionOf<Self>) -> TraceDescription {
        trace::DaemonSetDescriber::new(self, execution).describe_trace(execution)
    }

    fn list_assumptions(&self) -> Vec<String> {
        let deletions = "the user deletes outdated pods one at a time";
        let mut assumptions = self.scheduler.list_node_assumptions();
        assumptions.push("no node is added or removed".to_owned());
        assumptions.extend((!self.config.is_rolling_update()).then(|| deletions.to_owned()));
        self.config.environment.list_assumptions(assumptions)
    }

    fn collect_requests(&self, state: &State, visitor: &mut impl RequestVisitor) {
        if !state.is_blocked_by_hook {
            for first in state.iter_first_groups() {
                visitor.visit_request(&self.planner, || self.build_view(state, first));
            }
        }
    }

    fn collect_variables(&self, state: &State, emit: &mut impl FnMut(&'static str, i64)) {
        let desired = state.desired;
        let terminating_count = state.count_pods(|pod| pod.phase == Phase::Terminating);
        emit("nodes", desired.replicas.into());
        emit("pods", state.count_pods(|_| true).into());
        emit("available", state.count_available_nodes());
        emit("updated", state.count_quota_pods(desired.current).into());
        emit("terminating", terminating_count.into());
    }

    fn checks_property(&self, property: &Property) -> bool {
        match *property {
            REACHES_SURGE => self.config.has_surge(),
            REACHES_FLOOR => self.config.is_rolling_update() && !self.config.has_surge(),
            _ => true,
        }
    }

    /// The soundness argument in `docs/systems/daemon-set.md` holds only for the built-in planners.
    fn get_reduction(&self) -> Reduction {
        match self.planner.external().is_none() && !self.scheduler.has_quotas() {
            true => Reduction::PreservesCycles,
            false => Reduction::None,
        }
    }

    fn collect_reduced_edges(&self, state: &State, edges: &mut ReducedEdges<Action>) {
        let is_partial = |action| matches!(action, Action::Create(..) | Action::Delete(..));
        edges.push_each(|actions| {
            self.actions(state, actions);
            actions.retain(|&action| !state.is_rollout_only() || !is_partial(action));
        });
    }

    /// Eager actions: removing a terminating pod, binding a pod, and creating one on an empty node.
    fn find_eager_action(&self, state: &State) -> Option<Action> {
        if !state.is_rollout_only() {
            return None;
        }
        let is_eager = |step: &PodStep| matches!(step, PodStep::Terminated(..) | PodStep::Bind(..));
        if let Some(step) = state.iter_pod_steps().find(is_eager) {
            return Some(Action::Pod(step));
        }
        let (group, _, size) = state.iter_groups().find(|(_, node, _)| node.is_empty())?;
        Some(Action::Create(group, size))
    }

    fn suggest_fixes(config: &Config) -> Vec<Fix<Config>> {
        let no_surge = Fix {
            key: "maxSurge",
            change: "maxSurge 0 and maxUnavailable 1".to_owned(),
            config: Config {
                max_surge: Some(IntOrPercent::Count(0)),
                max_unavailable: Some(IntOrPercent::Count(1)),
                ..config.clone()
            },
        };
        let to_config = |scheduling| Config {
            scheduling,
            ..config.clone()
        };
        let mut fixes = Vec::from_iter(config.has_surge().then_some(no_surge));
        let pod_count = config.get_node_count() as u16;
        let quota_fixes = config.scheduling.suggest_quota_fixes(pod_count).into_iter();
        fixes.extend(quota_fixes.map(|fix| fix.map_config(to_config)));
        fixes
    }
}

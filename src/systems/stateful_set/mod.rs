//! A Kubernetes StatefulSet, its pods by ordinal, and the nodes on which they are scheduled.
//!
//! A new pod reuses the name of the old pod, so it cannot be created until that pod is removed.

mod audit;
mod config;
mod controller;
mod manifest;
pub mod planner;
mod pods;
mod reduction;
mod state;
mod trace;

pub use config::Config;
pub use state::{Action, PodSlot, State};

use include_dir::include_dir;

use self::planner::{PodManagementPolicy::Parallel, StatefulSetPlanner};
use crate::kubernetes::rollout::bounds::{AVAILABILITY_FLOOR, BoundRelaxation};
use crate::kubernetes::rollout::bounds::{FINISHES, REACHES_FLOOR};
use crate::kubernetes::rollout::pods::{Phase, PodStep};
use crate::kubernetes::scheduler::{NodeBits, NodeGroups, Scheduler};
use crate::kubernetes::{manifest::ManifestAdapter, object::Kind};
use crate::model::{Behaviour, ExecutionOf, TraceDescriber, TraceDescription};
use crate::model::{CONVERGES, PLANNER_TOTAL, Progress, Property, PropertyMonitor};
use crate::model::{Codec, ConfigError, Fix, ReducedEdges, Reduction, ShrinkableKey, System};
use crate::planner::{Planner, PlannerPlugin, PlannerSet, RequestVisitor};
use crate::{formatting::select_messages, harness::SystemPlugin};

pub const PLUGIN: SystemPlugin = SystemPlugin {
    bundled_models: Some(&include_dir!("$CARGO_MANIFEST_DIR/models/stateful-set")),
    diff_sweep: Some(include_str!("diff_sweep.yaml")),
    manifest_adapters: &[ManifestAdapter {
        group: "apps",
        kind: "StatefulSet",
        read: manifest::read_stateful_set,
    }],
    audit_mapping: Some((Kind::StatefulSet, audit::check_conformance)),
    ..SystemPlugin::new::<StatefulSet>()
};

const KEEPS_PARTITION: Property = Property::new_safety(
    "keeps-partition",
    "the controller deletes no pod with ordinal < partition, or with ordinal < replicas under OnDelete",
);

pub struct StatefulSet {
    planner: Planner<StatefulSetPlanner>,
    config: Config,
    scheduler: Scheduler,
    node_bits: NodeBits,
}

/// The actors to which weak fairness applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Actor {
    #[default]
    Controller,
    User,
    Pod(u16),
}

impl StatefulSet {
    /// Assigns the ready pods in `nodes` to the lowest ordinals.
    fn build_initial_state(&self, nodes: &NodeGroups) -> State {
        let (config, environment) = (&self.config, self.config.environment);
        let ready_count = nodes.count_pods(0, Phase::Ready);
        let build_slot = |ordinal| PodSlot {
            phase: (ordinal < ready_count).then_some(Phase::Ready),
            ..PodSlot::default()
        };
        State {
            desired: environment.build_initial_desired_state(config.replicas),
            slots: (0..config.get_max_replicas()).map(build_slot).collect(),
            nodes: nodes.clone(),
            current_revision: 0,
            current_replicas: ready_count * u16::from(self.uses_current_replicas()),
            has_written: false,
            is_blocked_by_hook: !self.scheduler.can_run_hooks(nodes, ready_count),
            fault_budget: environment.to_fault_budget(),
            relaxation: BoundRelaxation::new(config.replicas, 0),
        }
    }

    fn is_below_partition(&self, ordinal: u16) -> bool {
        u32::from(ordinal) < self.config.partition
    }

    fn is_done(&self, state: &State) -> bool {
        let is_final = |(ordinal, slot): (u16, PodSlot)| match ordinal < state.desired.replicas {
            true => {
                (slot.is_in(Phase::Ready) && !slot.marked_for_deletion)
                    && (self.is_below_partition(ordinal) || slot.revision == state.desired.current)
            }
            false => !slot.has_pod() && !slot.marked_for_creation,
        };
        !state.is_blocked_by_hook && state.iter_slots().all(is_final)
    }
}

impl System for StatefulSet {
    const NAME: &'static str = "stateful-set";
    const DESCRIPTION: &'static str = "a Kubernetes StatefulSet replacing its pods by ordinal";
    const PROPERTIES: &'static [Property] = &[
        AVAILABILITY_FLOOR,
        KEEPS_PARTITION,
        CONVERGES,
        PLANNER_TOTAL,
        REACHES_FLOOR,
        FINISHES,
    ];
    const PLANNERS: &'static [PlannerPlugin] = &[PlannerPlugin::new::<StatefulSetPlanner>()];
    const SHRINKABLE_KEYS: &'static [&'static [ShrinkableKey<Config>]] = &[
        &[("replicas", |config| &mut config.replicas)],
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
        let max_pods = config.get_max_replicas().into();
        Ok(Self {
            planner: planners.select_planner(),
            config: config.clone(),
            node_bits: NodeBits::new(&scheduler, [max_pods, max_pods, 0, max_pods], false),
            scheduler,
        })
    }

    fn initial_states(&self) -> Vec<State> {
        let placements = self.scheduler.initial_placements().iter();
        Vec::from_iter(placements.map(|nodes| self.build_initial_state(nodes)))
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        if !state.is_blocked_by_hook {
            self.add_controller_actions(state, actions);
            self.add_pod_actions(state, actions);
            self.add_user_actions(state, actions);
        }
    }

    fn step(&self, state: &mut State, action: Action, monitor: &mut impl PropertyMonitor) {
        match action {
            Action::Plan => self.start_reconcile(state, monitor),
            Action::Create(ordinal) => self.create_pod(state, ordinal),
            Action::Delete(ordinal, group) => self.delete_pod(state, ordinal, group, monitor),
            Action::Crash => state.abort_reconcile(),
            Action::UserDelete(ordinal, group) => state.terminate_pod(ordinal, group),
            Action::Pod(ordinal, step) => state.apply_pod_step(ordinal, step),
            Action::Edit(edit) => state.desired.apply_edit(edit, &mut state.relaxation),
        }
        // The next reconcile reads the current state, so the bound relaxation is reset.
        if !state.has_pending_writes() {
            state.has_written = false;
            state.relaxation = BoundRelaxation::new(state.desired.replicas, 0);
        }
    }

    fn check_state(&self, state: &State, monitor: &mut impl PropertyMonitor) {
        if self.is_done(state) {
            monitor.report(FINISHES, format_args!("the rollout is complete"));
        }
    }

    fn actor(&self, action: Action) -> Option<Actor> {
        match action {
            Action::Plan | Action::Create(_) | Action::Delete(..) => Some(Actor::Controller),
            Action::UserDelete(..) => Some(Actor::User),
            Action::Pod(_, PodStep::Fail(..) | PodStep::Evict(..)) => None,
            Action::Pod(ordinal, _) => Some(Actor::Pod(ordinal)),
            Action::Crash | Action::Edit(_) => None,
        }
    }

    fn progress(&self, state: &State) -> Progress {
        state.desired.classify_progress(self.is_done(state))
    }

    #[inline]
    fn encode_state(&self, state: &mut State, codec: &mut impl Codec) {
        state.encode_state(&self.config, &self.node_bits, codec);
    }

    fn describe_trace(&self, execution: &ExecutionOf<Self>) -> TraceDescription {
        trace::StatefulSetDescriber::new(self, execution).describe_trace(execution)
    }

    fn list_assumptions(&self) -> Vec<String> {
        let volumes = "a pod's volumeClaimTemplates volumes can attach to any node";
        let deletions = "the user deletes outdated pods one at a time, highest ordinal first";
        let mut assumptions = self.scheduler.list_assumptions();
        assumptions.extend(select_messages([
            (!self.scheduler.is_pooled(), volumes),
            (!self.config.is_rolling_update(), deletions),
        ]));
        self.config.environment.list_assumptions(assumptions)
    }

    fn collect_requests(&self, state: &State, visitor: &mut impl RequestVisitor) {
        if !state.is_blocked_by_hook && !state.has_pending_writes() {
            visitor.visit_request(&self.planner, || self.build_view(state));
        }
    }

    fn collect_variables(&self, state: &State, emit: &mut impl FnMut(&'static str, i64)) {
        let desired = state.desired;
        let terminating_count = state.count_slots(|slot| slot.is_in(Phase::Terminating));
        emit("replicas", desired.replicas.into());
        emit("pods", state.count_slots(PodSlot::has_pod).into());
        emit("available", state.count_ready_pods(desired.replicas).into());
        emit("updated", state.count_quota_pods(desired.current).into());
        emit("terminating", terminating_count.into());
    }

    fn checks_property(&self, property: &Property) -> bool {
        match *property {
            KEEPS_PARTITION => self.config.partition > 0 || !self.config.is_rolling_update(),
            REACHES_FLOOR => self.config.is_rolling_update(),
            _ => true,
        }
    }

    fn get_reduction(&self) -> Reduction {
        match self.is_reducible() {
            true => Reduction::PreservesCycles,
            false => Reduction::None,
        }
    }

    fn collect_reduced_edges(&self, state: &State, edges: &mut ReducedEdges<Action>) {
        self.add_representative_edges(state, edges);
    }

    fn find_eager_action(&self, state: &State) -> Option<Action> {
        reduction::find_eager_action(state)
    }

    fn list_behaviours(&self) -> Vec<Behaviour<Config>> {
        let config = &self.config;
        let ignores_lower_ordinals =
            config.policy == Parallel && config.is_rolling_update() && !config.is_gate_enabled();
        let failure = Behaviour::<Config> {
            key: "environment.failures",
            cause: "a pod fails, and under Parallel the update waits only for higher ordinals",
            is_stale_cache: false,
            disable: |config| config.environment.failures = 0,
        };
        let can_fail = config.environment.failures > 0;
        Vec::from_iter((ignores_lower_ordinals && can_fail).then_some(failure))
    }

    fn suggest_fixes(config: &Config) -> Vec<Fix<Config>> {
        let (nodes, pods) = (config.get_node_count(), config.get_max_replicas());
        let to_config = |(scheduling, nodes)| Config {
            scheduling,
            nodes: Some(nodes),
            ..config.clone()
        };
        let fixes = config.scheduling.suggest_fixes(nodes, pods.into(), pods);
        let mut fixes = Vec::from_iter(fixes.into_iter().map(|fix| fix.map_config(to_config)));
        fixes.extend((config.policy != Parallel).then(|| Fix {
            key: "policy",
            change: "podManagementPolicy Parallel".to_owned(),
            config: Config {
                policy: Parallel,
                ..config.clone()
            },
        }));
        fixes
    }
}

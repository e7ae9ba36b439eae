//! OpenShift's cluster-version operator applying a release payload.
//!
//! Initially no manifest is applied. In a sync, workers traverse the planner's task graph without
//! blocking: a manifest that cannot be applied fails its node, and the next sync restarts from the
//! first manifest. Workloads roll out asynchronously, which can violate ordering constraints.

mod assumptions;
mod config;
mod directed_search;
pub mod manifest;
mod payload;
pub mod planner;
mod policy;
mod previous;
mod reduction;
mod rules;
mod state;
mod sync;
mod trace;

pub use config::{Config, Dependency, Environment, Manifest, ManifestObject};
pub use config::{OrderingConstraint, RunLevelPolicy};
pub use state::{Action, State};

use include_dir::include_dir;

use self::payload::{Payload, TaskKind};
use self::planner::{SyncGraph, SyncMode, TaskGraphPlanner};
use self::rules::PayloadRules;
use self::state::NodeProgress;
use crate::harness::{DirectoryAdapter, SystemPlugin};
use crate::kubernetes::rollout::bounds::FINISHES;
use crate::model::{CONVERGES, Codec, ConfigError, ExecutionOf, PLANNER_TOTAL, Progress, Property};
use crate::model::{PropertyMonitor, ReducedEdges, Reduction, ShrinkableKey, System};
use crate::model::{TraceDescriber, TraceDescription, bits_for};
use crate::planner::{Planner, PlannerKind, PlannerPlugin, PlannerSet};
use crate::planner::{ReplicaCount, RequestVisitor};

pub const PLUGIN: SystemPlugin = SystemPlugin {
    bundled_models: Some(&include_dir!("$CARGO_MANIFEST_DIR/models/run-levels")),
    diff_sweep: Some(include_str!("diff_sweep.yaml")),
    directory_adapter: Some(DirectoryAdapter {
        extract_models: manifest::extract_models,
        load_directories: manifest::load_directories,
    }),
    ..SystemPlugin::new::<RunLevels>()
};

const ORDER_KEPT: Property = Property::new_safety(
    "order-kept",
    "every ordering constraint holds on every schedule",
);
const COMPLETE_MEANS_APPLIED: Property = Property::new_safety(
    "complete-means-applied",
    "a sync that is reported complete has applied every manifest",
);
const STANDARD_LEVELS: Property = Property::new_safety(
    "standard-levels",
    "every file name parses, no reserved level is used, and standard components are at their standard levels",
);
const STARTS_ORDERED: Property = Property::new_witness(
    "starts-ordered",
    "a manifest with an ordering constraint starts",
);

pub struct RunLevels {
    planner: Planner<TaskGraphPlanner>,
    payload: Payload,
    rules: PayloadRules,
    graph: SyncGraph,
    /// If false, `graph` is empty and no action is enabled.
    has_plan: bool,
    workloads: Vec<usize>,
    initial_mode: SyncMode,
    workers: Option<u16>,
    fail_unvisited: bool,
    environment: Environment,
    /// Violations of `RunLevelPolicy::Standard`, or `None` without a policy.
    policy_violations: Option<Vec<String>>,
    assumptions: Vec<String>,
    /// Schedules that the reduction explores besides the eager one. `None` disables the reduction.
    directed_schedules: Option<Vec<reduction::Schedule>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Actor {
    #[default]
    Operator,
    Workloads,
}

impl System for RunLevels {
    const NAME: &'static str = "run-levels";
    const DESCRIPTION: &'static str =
        "OpenShift's cluster-version operator applying a release payload";
    const PROPERTIES: &'static [Property] = &[
        ORDER_KEPT,
        COMPLETE_MEANS_APPLIED,
        STANDARD_LEVELS,
        CONVERGES,
        PLANNER_TOTAL,
        STARTS_ORDERED,
        FINISHES,
    ];
    const PLANNERS: &'static [PlannerPlugin] = &[PlannerPlugin::new::<TaskGraphPlanner>()];
    // `order` shrinks first, since a manifest that a constraint selects cannot be removed.
    const SHRINKABLE_KEYS: &'static [&'static [ShrinkableKey<Config>]] = &[
        &[("order", |c| &mut c.order)],
        &[("manifests", |c| &mut c.manifests)],
        &[("environment.failures", |c| &mut c.environment.failures)],
        &[("environment.deadlines", |c| &mut c.environment.deadlines)],
    ];

    type Config = Config;
    type State = State;
    type Action = Action;
    type Actor = Actor;

    fn new(config: &Config, planners: &mut PlannerSet) -> Result<Self, ConfigError> {
        let planner = planners.select_planner::<TaskGraphPlanner>();
        config.validate()?;
        let payload = Payload::load(config)?;
        let rules = PayloadRules::new(config, &payload)?;
        let view = payload.to_view();
        let plan = planner.compute_plan(&view).ok();
        let plan = plan.filter(|plan| TaskGraphPlanner::validate_plan(&view, plan).is_ok());
        let is_standard = config.policy == RunLevelPolicy::Standard;
        let mut system = Self {
            planner,
            has_plan: plan.is_some(),
            graph: plan.map_or_else(SyncGraph::default, |plan| SyncGraph::new(&view, &plan)),
            workloads: payload.iter_tasks_of(TaskKind::Workload).collect(),
            initial_mode: config.mode,
            workers: config.workers,
            fail_unvisited: config.fail_unvisited,
            environment: config.environment,
            policy_violations: is_standard.then(|| policy::list_violations(&payload)),
            assumptions: Vec::new(),
            directed_schedules: None,
            payload,
            rules,
        };
        if !system.has_plan {
            system.workloads.clear();
        }
        system.assumptions = assumptions::list_assumptions(&system, config);
        system.directed_schedules = system.find_directed_schedules();
        Ok(system)
    }

    fn initial_states(&self) -> Vec<State> {
        vec![self.create_initial_state()]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        if self.is_syncing(state) {
            self.collect_sync_actions(state, actions);
        }
        actions.extend(self.iter_unblocked_rollouts(state).map(Action::RollOut));
    }

    fn step(&self, state: &mut State, action: Action, monitor: &mut impl PropertyMonitor) {
        match action {
            Action::Apply(task) => self.apply_task(state, task, monitor),
            Action::Fail(task) | Action::ProgressDeadlineExceeded(task) => {
                state.failures_left -= u8::from(matches!(action, Action::Fail(_)));
                state.cursors[self.graph.node_by_task[task]].failed = true;
            }
            Action::RollOut(task) => state.rolled_out[task] = true,
            Action::EndSync => self.end_sync(state, monitor),
            Action::Deadline => {
                state.deadlines_left -= 1;
                self.end_sync(state, monitor);
            }
        }
    }

    fn check_state(&self, state: &State, monitor: &mut impl PropertyMonitor) {
        if !self.has_plan {
            let message = format_args!("the planner returned no valid task graph for the payload");
            monitor.report(PLANNER_TOTAL, message);
        }
        if let Some(violations @ [_, ..]) = self.policy_violations.as_deref() {
            let message = violations.join(";\n  ");
            monitor.report(STANDARD_LEVELS, format_args!("{message}"));
        }
        if self.progress(state) == Progress::Done {
            monitor.report(FINISHES, format_args!("the release is rolled out"));
        }
    }

    /// Syncs and rollouts are finite, so finer-grained actors would not strengthen fairness.
    fn actor(&self, action: Action) -> Option<Actor> {
        match action {
            Action::Fail(_) | Action::Deadline => None,
            Action::RollOut(_) => Some(Actor::Workloads),
            _ => Some(Actor::Operator),
        }
    }

    fn progress(&self, state: &State) -> Progress {
        match self.is_quiescent(state) && self.iter_active_rollouts(state).next().is_none() {
            true => Progress::Done,
            false => Progress::Unfinished,
        }
    }

    fn encode_state(&self, state: &mut State, codec: &mut impl Codec) {
        let State {
            cursors,
            rolled_out,
            complete,
            failures_left,
            deadlines_left,
        } = state;
        for (node, cursor) in self.graph.nodes.iter().zip(cursors) {
            let NodeProgress {
                applied,
                visited,
                failed,
            } = cursor;
            codec.encode_counts(bits_for(node.tasks.len() as u64), [applied, visited]);
            codec.encode_flag(failed);
        }
        for &task in &self.workloads {
            codec.encode_flag(&mut rolled_out[task]);
        }
        codec.encode_flag(complete);
        codec.encode_number(bits_for(self.environment.failures.into()), failures_left);
        codec.encode_number(bits_for(self.environment.deadlines.into()), deadlines_left);
    }

    fn describe_trace(&self, execution: &ExecutionOf<Self>) -> TraceDescription {
        match self.has_plan {
            true => trace::PayloadDescriber::new(self, execution).describe_trace(execution),
            false => TraceDescription::default(),
        }
    }

    fn list_assumptions(&self) -> Vec<String> {
        self.assumptions.clone()
    }

    fn collect_requests(&self, state: &State, requests: &mut impl RequestVisitor) {
        if self.is_initial_state(state) {
            requests.visit_request(&self.planner, || self.payload.to_view());
        }
    }

    fn collect_variables(&self, state: &State, visit: &mut impl FnMut(&'static str, ReplicaCount)) {
        let sum = |count: fn(&NodeProgress) -> ReplicaCount| state.cursors.iter().map(count).sum();
        visit("manifests", self.payload.tasks.len() as ReplicaCount);
        visit("applied", sum(|cursor| cursor.applied.into()));
        visit("visited", sum(|cursor| cursor.visited.into()));
        visit("failed", sum(|cursor| cursor.failed.into()));
        let rollout_count = self.iter_active_rollouts(state).count();
        visit("rollingOut", rollout_count as ReplicaCount);
        let worker_limit = self.get_worker_limit(self.get_mode(state));
        visit("workers", worker_limit as ReplicaCount);
        let busy_count = self.count_busy_workers(state);
        visit("busyWorkers", busy_count as ReplicaCount);
        visit("complete", state.complete.into());
    }

    fn checks_property(&self, property: &Property) -> bool {
        match *property {
            STANDARD_LEVELS => self.policy_violations.is_some(),
            STARTS_ORDERED => !self.rules.orderings.is_empty(),
            _ => true,
        }
    }

    fn get_reduction(&self) -> Reduction {
        match self.directed_schedules {
            Some(_) => Reduction::PreservesFairCycles,
            None => Reduction::None,
        }
    }

    fn collect_reduced_edges(&self, state: &State, edges: &mut ReducedEdges<Action>) {
        self.collect_schedule_edges(state, edges);
    }
}

impl RunLevels {
    fn create_initial_state(&self) -> State {
        State {
            cursors: vec![NodeProgress::default(); self.graph.nodes.len()],
            rolled_out: vec![false; self.payload.tasks.len()],
            complete: false,
            failures_left: self.environment.failures,
            deadlines_left: self.environment.deadlines,
        }
    }

    fn is_initial_state(&self, state: &State) -> bool {
        let is_default = |cursor: &NodeProgress| *cursor == NodeProgress::default();
        state.cursors.iter().all(is_default) && *state == self.create_initial_state()
    }

    fn is_syncing(&self, state: &State) -> bool {
        self.has_plan && !self.is_quiescent(state)
    }
}

//! A Kubernetes Deployment, its ReplicaSets, their pods and the nodes on which they are scheduled.
//!
//! The initial state is a fully rolled out v1 just before a template change, or a live state. The
//! controller ignores scheduling constraints, so it can wait forever for an unschedulable pod.

mod api_writes;
mod audit;
mod config;
mod controller;
mod encoding;
mod fixes;
mod initial_state;
mod live;
mod manifest;
pub mod migration;
mod operator;
pub mod planner;
mod pods;
mod properties;
mod reduction;
mod replica_set;
mod state;
mod trace;

pub use config::{Autoscaler, Config, Environment, OptionalProperties, RolloutSpec};
pub use live::{InitialReplicaSet, LiveState};
pub use state::{Action, ReplicaSet, ReplicaSetStatus, ScaleAnnotations, State};

use include_dir::include_dir;

use self::encoding::KeyLayout;
use self::planner::{DeploymentPlanner, satisfies_invariants};
use self::properties::{BROKEN_GO_FIRST, NODE_KEEPS_ENDPOINT, REPLACES, TERMINATING_WITHIN_SURGE};
use self::reduction::{COUNT_VARIABLES, ReductionOptions, SPEC_VARIABLES};
use self::state::MigrationStage;
use crate::formatting::{format_count, select_messages};
use crate::harness::SystemPlugin;
use crate::kubernetes::rollout::bounds::{AVAILABILITY_FLOOR, FINISHES, HALTS_WHEN_BROKEN};
use crate::kubernetes::rollout::bounds::{REACHES_FLOOR, REACHES_SURGE, SURGE_BOUND};
use crate::kubernetes::rollout::{pods::PodStep, revisions::Revision};
use crate::kubernetes::scheduler::Scheduler;
use crate::kubernetes::{manifest::ManifestAdapter, object::Kind, rollout::edits::Edit};
use crate::model::{Behaviour, CONVERGES, Codec, ConfigError, ExecutionOf, Fix, PLANNER_TOTAL};
use crate::model::{Progress, Property, PropertyMonitor, ReducedEdges, Reduction, ShrinkableKey};
use crate::model::{System, TraceDescriber, TraceDescription};
use crate::planner::{Planner, PlannerPlugin, PlannerSet, ReplicaCount, RequestVisitor};

pub const PLUGIN: SystemPlugin = SystemPlugin {
    bundled_models: Some(&include_dir!("$CARGO_MANIFEST_DIR/models/deployment")),
    diff_sweep: Some(include_str!("diff_sweep.yaml")),
    manifest_adapters: &[ManifestAdapter {
        group: "apps",
        kind: "Deployment",
        read: manifest::read_deployment,
    }],
    audit_mapping: Some((Kind::Deployment, audit::check_conformance)),
    ..SystemPlugin::new::<Deployment>()
};

pub struct Deployment {
    planner: Planner<DeploymentPlanner>,
    config: Config,
    scheduler: Scheduler,
    layout: KeyLayout,
    reduction_options: ReductionOptions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Actor {
    #[default]
    Operator,
    Deployment,
    Scheduler,
    Startup,
    Shutdown,
    Replacement,
    ReplicaSet(Revision),
    Cache(Revision),
}

impl System for Deployment {
    const NAME: &'static str = "deployment";
    const DESCRIPTION: &'static str = "a Kubernetes Deployment rolling out under placement rules";
    const PROPERTIES: &'static [Property] = &[
        SURGE_BOUND,
        AVAILABILITY_FLOOR,
        HALTS_WHEN_BROKEN,
        CONVERGES,
        PLANNER_TOTAL,
        NODE_KEEPS_ENDPOINT,
        TERMINATING_WITHIN_SURGE,
        BROKEN_GO_FIRST,
        REACHES_SURGE,
        REACHES_FLOOR,
        FINISHES,
        REPLACES,
    ];
    const PLANNERS: &'static [PlannerPlugin] = &[PlannerPlugin::new::<DeploymentPlanner>()];
    // `nodes` shrinks only together with `replicas`, because too few nodes deadlock any rollout.
    const SHRINKABLE_KEYS: &'static [&'static [ShrinkableKey<Config>]] = &[
        &[
            ("replicas", |c| &mut c.replicas),
            ("nodes", |c| &mut c.nodes),
        ],
        &[("replicas", |c| &mut c.replicas)],
        &[("environment.edits", |c| &mut c.environment.edits)],
        &[("environment.failures", |c| &mut c.environment.failures)],
        &[("environment.evictions", |c| &mut c.environment.evictions)],
    ];

    type Config = Config;
    type State = State;
    type Action = Action;
    type Actor = Actor;

    fn new(config: &Config, planners: &mut PlannerSet) -> Result<Self, ConfigError> {
        let planner = planners.select_planner::<DeploymentPlanner>();
        config.validate()?;
        let revisions = config.count_initial_revisions() as u8 + config.count_template_edits();
        let scheduler = config.build_scheduler(revisions)?;
        let limits = [config.to.max_surge, config.to.max_unavailable];
        let is_trusted = planner.external().is_none()
            && satisfies_invariants(&planner, config.replicas.into(), limits);
        Ok(Self {
            reduction_options: ReductionOptions::new(config, &scheduler, is_trusted),
            planner,
            config: config.clone(),
            layout: KeyLayout::new(config, &scheduler, revisions),
            scheduler,
        })
    }

    fn initial_states(&self) -> Vec<State> {
        let placements = self.scheduler.initial_placements().iter();
        Vec::from_iter(placements.map(|nodes| self.build_initial_state(nodes)))
    }

    #[inline]
    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        actions.extend(self.find_operator_action(state, &mut ()));
        if state.stage == MigrationStage::NotStarted {
            return;
        }
        self.add_controller_actions(state, actions);
        for set in 0..state.desired.revisions {
            self.add_replica_set_actions(state, set, actions);
            self.add_pod_actions(state, set, actions);
        }
        let mut add = |edit| match (edit, self.config.environment.autoscaler) {
            (Edit::Scale(size), Some(range)) if size < range.min || size > range.max => {}
            _ => actions.push(Action::Edit(edit)),
        };
        if state.desired.paused {
            add(Edit::Resume);
        }
        let budget = self.config.environment.to_edits();
        let old_revisions = state.iter_old_revisions();
        state.desired.collect_edits(budget, old_revisions, add);
    }

    #[inline]
    fn step(&self, state: &mut State, action: Action, monitor: &mut impl PropertyMonitor) {
        match action {
            Action::WriteTemplate | Action::WriteEverything => {
                self.apply_operator_action(state, action)
            }
            Action::Plan => self.start_reconcile(state, monitor),
            Action::Write => self.apply_next_write(state, monitor),
            Action::Crash => state.writes.discard_all(),
            Action::Publish => controller::write_deployment_status(state),
            Action::Refresh(set) => state.get_replica_set_mut(set).refresh_cache(),
            Action::Create(set) => self.create_pods(state, set, monitor),
            Action::Count(set) => self.compute_status(state, set),
            Action::Report(set) => replica_set::write_status(state, set),
            Action::DeletePending(set) => state.get_replica_set_mut(set).delete_pending_pod(),
            Action::Pod(step) => self.apply_pod_step(state, step, monitor),
            Action::Edit(edit) => operator::apply_edit(state, edit),
        }
        self.tighten_bounds(state);
    }

    #[inline]
    fn check_state(&self, state: &State, monitor: &mut impl PropertyMonitor) {
        if self.is_done(state) {
            monitor.report(FINISHES, format_args!("the rollout is complete"));
        }
    }

    #[inline]
    fn actor(&self, action: Action) -> Option<Actor> {
        Some(match action {
            Action::WriteTemplate | Action::WriteEverything => Actor::Operator,
            Action::Plan | Action::Write | Action::Publish => Actor::Deployment,
            Action::Pod(PodStep::Bind(..)) => Actor::Scheduler,
            Action::Pod(PodStep::Ready(..)) => Actor::Startup,
            Action::Pod(PodStep::Terminated(..)) => Actor::Shutdown,
            Action::Pod(PodStep::Replace(..)) => Actor::Replacement,
            Action::Create(set)
            | Action::DeletePending(set)
            | Action::Pod(PodStep::Delete(set, ..))
            | Action::Count(set)
            | Action::Report(set) => Actor::ReplicaSet(set),
            Action::Refresh(set) => Actor::Cache(set),
            _ => return None,
        })
    }

    #[inline]
    fn progress(&self, state: &State) -> Progress {
        // A live rollout must complete, so a broken live revision is `Unfinished`, not `Waiting`.
        let is_live = usize::from(state.desired.current) < self.config.start.sets.len();
        if self.is_done(state) {
            Progress::Done
        } else if state.desired.paused || (state.desired.is_broken() && !is_live) {
            Progress::Waiting
        } else {
            Progress::Unfinished
        }
    }

    #[inline(always)]
    fn encode_state(&self, state: &mut State, codec: &mut impl Codec) {
        self.layout.encode_state(state, codec);
    }

    fn describe_trace(&self, execution: &ExecutionOf<Self>) -> TraceDescription {
        trace::DeploymentDescriber::new(self, execution).describe_trace(execution)
    }

    fn list_assumptions(&self) -> Vec<String> {
        let (environment, is_live) = (&self.config.environment, self.config.start.is_live());
        let is_broken = environment.broken_template && !is_live;
        let deletes_first = !self.scheduler.is_pooled() && !environment.slow_deletion;
        let caches = match environment.has_stale_caches() {
            true => "informer caches may be stale, and a write may be based on an outdated read",
            false => "informer caches are fresh, but statuses lag behind the pods",
        };
        let deletions = "surplus pods are deleted before another pod is scheduled";
        let replacements = "only failed pods of the current ReplicaSet are replaced";
        let fairness = "weak fairness applies to controllers, the scheduler and pods, but not to failures, edits and crashes";
        let edits = environment.edit_kinds.format_edit_count(environment.edits);
        let mut assumptions = vec![edits, format_count(environment.failures, "failure")];
        let evictions = environment.evictions;
        assumptions.extend((evictions > 0).then(|| format_count(evictions, "eviction")));
        assumptions.extend(self.scheduler.list_assumptions());
        assumptions.extend(select_messages([
            (is_broken, "v2's template is broken"),
            (is_live, "the initial state is the live state"),
            (deletes_first, deletions),
            (true, caches),
            (environment.failures > 0, replacements),
            (true, fairness),
        ]));
        assumptions
    }

    #[inline]
    fn collect_requests(&self, state: &State, visitor: &mut impl RequestVisitor) {
        if state.stage != MigrationStage::NotStarted && state.writes.is_empty() {
            visitor.visit_request(&self.planner, || self.build_view(state));
        }
    }

    fn collect_variables(&self, state: &State, emit: &mut impl FnMut(&'static str, ReplicaCount)) {
        self.emit_variables(state, emit);
    }

    fn checks_property(&self, property: &Property) -> bool {
        let enabled = self.config.promises;
        match *property {
            NODE_KEEPS_ENDPOINT => enabled.node_keeps_endpoint,
            TERMINATING_WITHIN_SURGE => enabled.terminating_within_surge,
            BROKEN_GO_FIRST => enabled.broken_go_first,
            REPLACES => self.config.environment.failures > 0,
            _ => true,
        }
    }

    fn get_reduction(&self) -> Reduction {
        match self.config.promises.node_keeps_endpoint {
            true => Reduction::None,
            false => Reduction::PreservesCycles,
        }
    }

    fn preserve_variables(&mut self, names: &[&str]) -> bool {
        let are_all_in = |known: &[&str]| names.iter().all(|name| known.contains(name));
        self.reduction_options.trusted_planner &= are_all_in(SPEC_VARIABLES);
        are_all_in(&[SPEC_VARIABLES, COUNT_VARIABLES].concat())
    }

    fn preserve_requests(&mut self) {
        self.reduction_options.trusted_planner = false;
    }

    #[inline]
    fn find_eager_action(&self, state: &State) -> Option<Action> {
        self.select_eager_action(state)
    }

    #[inline]
    fn collect_reduced_edges(&self, state: &State, edges: &mut ReducedEdges<Action>) {
        self.add_reduced_edges(state, edges);
    }

    fn list_behaviours(&self) -> Vec<Behaviour<Config>> {
        self.config.list_behaviours()
    }

    fn with_stale_caches(config: &Config) -> Option<Config> {
        let mut stale = config.clone();
        stale.environment.stale_cache = Some(true);
        config.environment.stale_cache.is_none().then_some(stale)
    }

    fn suggest_fixes(config: &Config) -> Vec<Fix<Config>> {
        config.suggest_fixes()
    }
}

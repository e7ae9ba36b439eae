//! Cluster API's MachineDeployment, its MachineSets and their Machines.
//!
//! An execution starts just after the template changes from v1 to v2. The MachineDeployment reads
//! only the MachineSet statuses, which lag behind the Machines; that lag causes rollout bugs.
//!
//! Reading order: `state`, `action` and `step`; the actors (`deployment`, `machine_set`,
//! `environment`); `strategies`; `properties`. `races` adds stale informer caches.

mod action;
mod assumptions;
mod audit;
mod config;
mod deployment;
mod eager;
mod encoding;
mod environment;
mod machine_set;
pub mod machine_set_planner;
pub mod manifest;
pub mod planner;
mod properties;
mod races;
mod reduction;
mod state;
mod step;
mod strategies;
mod trace;
mod upgrade;

pub use action::{Action, Actor, MachineHealth, ReconcileStep, VictimCounts, VictimEvent};
pub use config::{CannotCreate, Config, Environment, InPlaceEligibility, StartUnavailable};
pub use state::State;

use self::encoding::{StateEncoder, StateLayout};
use self::machine_set::REMEDIATES;
use self::machine_set_planner::{CreateFailure, MachineSetPlanner};
use self::planner::{Algorithm, MachineDeploymentPlanner, verify_invariants};
use self::properties::{ChangedBy, STAYS_PAUSED};
use self::state::{FaultState, MachineSet, RaceState, WriteQueue};
use self::strategies::in_place::{RESTORES_CAPACITY, UPDATES_IN_PLACE};
use self::strategies::on_delete::OLD_SETS_NEVER_GROW;
use self::strategies::rolling::{USES_SURGE, USES_UNAVAILABILITY};
use self::strategies::{StrategyHooks, by_strategy};
use crate::harness::SystemPlugin;
use crate::kubernetes::manifest::{CLUSTER_API, ManifestAdapter};
use crate::kubernetes::rollout::bounds::{AVAILABILITY_FLOOR, HALTS_WHEN_BROKEN, SURGE_BOUND};
use crate::kubernetes::rollout::bounds::{BoundRelaxation, RollingLimits};
use crate::kubernetes::rollout::bounds::{FINISHES, REACHES_FLOOR, REACHES_SURGE};
use crate::kubernetes::rollout::edits::{DesiredState, EditKinds};
use crate::kubernetes::rollout::revisions::{MAX_REVISIONS, RevisionSet};
use crate::kubernetes::{object::Kind, rollout::strategy::StrategyType};
use crate::model::{Behaviour, CONVERGES, Codec, ConfigError, ExecutionOf, Fix, PLANNER_TOTAL};
use crate::model::{Progress, Property, PropertyMonitor, ReducedEdges, Reduction};
use crate::model::{ShrinkableKey, System, TraceDescriber, TraceDescription};
use crate::planner::{AnyPlanner, Planner, PlannerPlugin, PlannerSet};
use crate::planner::{ReplicaCount, RequestVisitor};
use include_dir::{Dir, include_dir};

static MODELS: Dir = include_dir!("$CARGO_MANIFEST_DIR/models/machine-deployment");

pub const PLUGIN: SystemPlugin = SystemPlugin {
    bundled_models: Some(&MODELS),
    diff_sweep: Some(include_str!("diff_sweep.yaml")),
    manifest_adapters: &[ManifestAdapter {
        group: CLUSTER_API,
        kind: "MachineDeployment",
        read: manifest::read_manifest,
    }],
    audit_mapping: Some((Kind::MachineDeployment, audit::check_conformance)),
    // Limits the model size in `diff`: an external MachineSet planner disables the reduction, and
    // the upstream one takes milliseconds per call.
    diff_size_limit: Some(("capi-machineset", 3)),
    migrate_0_1_environment: |environment| {
        let stale_cache = environment.get("staleCache").cloned();
        let availability_lag = environment.entry("availabilityLag");
        availability_lag.or_insert(stale_cache.unwrap_or(false.into()));
    },
    ..SystemPlugin::new::<MachineDeployment>()
};

/// The `machine-deployment` system.
pub struct MachineDeployment {
    config: Config,
    /// The initial planner, and the planner after a strategy change.
    planners: [Planner<MachineDeploymentPlanner>; 2],
    strategy_types: [StrategyType; 2],
    machine_set_planner: Planner<MachineSetPlanner>,
    /// The planner is external, so it may read any status field.
    full_status: bool,
    /// The reduction may rely on the planner invariants.
    has_invariants: bool,
    /// If the strategy can change, the RollingUpdate limits apply to the whole execution.
    limits: RollingLimits,
    layout: StateLayout,
    encoder: StateEncoder,
}

impl MachineDeployment {
    /// `planner` determines the strategy type.
    pub fn with_planner(
        config: &Config,
        planner: Planner<MachineDeploymentPlanner>,
        planner_set: &mut PlannerSet,
    ) -> Result<Self, ConfigError> {
        config.validate()?;
        let algorithm = planner.version().algorithm;
        let next_planner = match algorithm.to_strategy_type() {
            _ if config.environment.strategy_changes == 0 => planner.clone(),
            StrategyType::OnDelete => planner_set.select_role("capi-rolling"),
            _ => planner_set.select_role("capi-ondelete"),
        };
        let algorithms = [algorithm, next_planner.version().algorithm];
        let strategy_types = algorithms.map(Algorithm::to_strategy_type);
        let limiting_index = usize::from(strategy_types[0] == StrategyType::OnDelete);
        let limits = by_strategy!(strategy_types[limiting_index], S => S::get_limits(config))?;
        let full_status = planner.is_external() || next_planner.is_external();
        let layout = StateLayout::new(config, strategy_types, limits, full_status);
        let limit_values = [limits.max_surge, limits.max_unavailable];
        Ok(Self {
            config: config.clone(),
            has_invariants: !full_status
                && eager::is_applicable(config, algorithm)
                && verify_invariants(&planner, config.replicas.into(), limit_values),
            planners: [planner, next_planner],
            strategy_types,
            machine_set_planner: planner_set.select_role("capi-machineset"),
            full_status,
            limits,
            layout,
            encoder: StateEncoder::new(layout),
        })
    }

    /// Returns 1 after an odd number of strategy changes, and 0 otherwise.
    #[inline(always)]
    fn get_planner_index(&self, state: &State) -> usize {
        let max_changes = self.config.environment.strategy_changes;
        usize::from((max_changes - state.faults.strategy_changes_left) % 2)
    }

    #[inline(always)]
    fn get_planner(&self, state: &State) -> &Planner<MachineDeploymentPlanner> {
        &self.planners[self.get_planner_index(state)]
    }

    #[inline(always)]
    fn get_strategy_type(&self, state: &State) -> StrategyType {
        self.strategy_types[self.get_planner_index(state)]
    }

    /// Returns the state before the template changes.
    pub fn create_steady_state(&self) -> State {
        let (config, environment) = (&self.config, &self.config.environment);
        let replicas = config.replicas as u16;
        let failed = config.count_initial_failures() as u16;
        let mut machine_sets = [MachineSet::default(); MAX_REVISIONS];
        let (machines, stored) = (&mut machine_sets[0].machines, &mut machine_sets[0].stored);
        (machines.available, machines.failed) = (replicas - failed, failed);
        (stored.spec, stored.status.replicas) = (replicas, replicas);
        stored.status.available = machines.available;
        stored.status.up_to_date = replicas * u16::from(self.layout.in_place);
        let races = RaceState {
            cached: machine_sets.map(|set| set.stored),
            ..RaceState::default()
        };
        State {
            machine_sets,
            desired: DesiredState::new(replicas, environment.to_edit_config()),
            writes: WriteQueue::default(),
            relaxation: BoundRelaxation::new(replicas, failed),
            annotated_revision: 0,
            missing: RevisionSet::default(),
            by_age: std::array::from_fn(|rank| rank as u8),
            non_updatable: RevisionSet::default(),
            faults: FaultState {
                failures_left: environment.failures,
                blocked_drains_left: config.count_blocked_drains(),
                strategy_changes_left: environment.strategy_changes,
                ..FaultState::default()
            },
            races: (environment.stale_cache == Some(true)).then(|| Box::new(races)),
        }
    }
}

impl System for MachineDeployment {
    const NAME: &'static str = "machine-deployment";
    const DESCRIPTION: &'static str = "a Cluster API MachineDeployment rolling out a new template";
    const PROPERTIES: &'static [Property] = &[
        SURGE_BOUND,
        AVAILABILITY_FLOOR,
        HALTS_WHEN_BROKEN,
        STAYS_PAUSED,
        OLD_SETS_NEVER_GROW,
        RESTORES_CAPACITY,
        USES_SURGE,
        USES_UNAVAILABILITY,
        CONVERGES,
        PLANNER_TOTAL,
        REACHES_SURGE,
        REACHES_FLOOR,
        FINISHES,
        REMEDIATES,
        UPDATES_IN_PLACE,
    ];
    const PLANNERS: &'static [PlannerPlugin] = &[
        PlannerPlugin::new::<MachineDeploymentPlanner>(),
        PlannerPlugin::new::<MachineSetPlanner>(),
    ];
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

    fn new(config: &Config, planner_set: &mut PlannerSet) -> Result<Self, ConfigError> {
        Self::with_planner(config, planner_set.select_planner(), planner_set)
    }

    fn initial_states(&self) -> Vec<State> {
        let (environment, mut state) = (&self.config.environment, self.create_steady_state());
        // No planner reads `up_to_date` of an old MachineSet.
        state.machine_set_mut(0).stored.status.up_to_date = 0;
        if state.races.is_some() {
            races::refresh_machine_set(&mut state, 0);
        }
        state.desired.add_template(environment.broken_template);
        self.handle_template_change(&mut state, true);
        self.tighten_bounds(&mut state);
        if environment.cannot_create == CannotCreate::New {
            let block = Action::Block(1, CreateFailure::Preflight);
            self.step(&mut state, block, &mut ());
        }
        // The last revision can become old only through a rollback.
        let rollbacks = environment.get_max_edits(EditKinds::Rollback).min(1);
        let max_old_sets = 1 + environment.get_max_edits(EditKinds::Template) + rollbacks;
        let may_refuse = self.layout.in_place && environment.updatable == InPlaceEligibility::Any;
        let with_non_updatable = |refused| State {
            non_updatable: RevisionSet(refused),
            ..state.clone()
        };
        let subsets = 0..1 << (max_old_sets * u8::from(may_refuse));
        subsets.map(with_non_updatable).collect()
    }

    #[inline]
    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        match self.is_fast_path(state) {
            true => self.for_each_action(state, |action| actions.push(action)),
            false => self.collect_actions_slow(state, actions),
        }
    }

    #[inline(always)]
    fn step(&self, state: &mut State, action: Action, monitor: &mut impl PropertyMonitor) {
        match self.is_fast_path(state) {
            true => self.apply_action(state, action, monitor),
            false => self.apply_action_slow(state, action, monitor),
        }
    }

    #[inline]
    fn check_state(&self, state: &State, monitor: &mut impl PropertyMonitor) {
        if self.is_done(state) {
            monitor.report(FINISHES, format_args!("the rollout is complete"));
        }
    }

    #[inline]
    fn actor(&self, action: Action) -> Option<Actor> {
        action.to_actor()
    }

    #[inline]
    fn progress(&self, state: &State) -> Progress {
        let (desired, blocked) = (&state.desired, state.faults.blocked);
        let is_waiting = desired.paused || desired.is_broken() || blocked.contains(desired.current);
        if self.is_done(state) {
            Progress::Done
        } else if is_waiting && !self.is_paused_scale_pending(state) {
            Progress::Waiting
        } else {
            Progress::Unfinished
        }
    }

    #[inline(always)]
    fn encode_state(&self, state: &mut State, codec: &mut impl Codec) {
        self.encoder.encode_state(state, codec);
    }

    fn describe_trace(&self, execution: &ExecutionOf<Self>) -> TraceDescription {
        trace::RolloutDescriber::new(self, &execution.states[0]).describe_trace(execution)
    }

    fn list_assumptions(&self) -> Vec<String> {
        let environment = &self.config.environment;
        let list = |strategy| by_strategy!(strategy, S => S::list_assumptions(environment));
        let [first, second] = self.strategy_types;
        let mut assumptions = list(first);
        if first != second {
            assumptions.extend(list(second));
        }
        self.config.list_assumptions(assumptions)
    }

    fn collect_requests(&self, state: &State, requests: &mut impl RequestVisitor) {
        if deployment::can_plan(state) {
            requests.visit_request(self.get_planner(state), || self.build_view(state));
        }
        let exists = |&set: &u8| !state.missing.contains(set);
        for set in state.revisions().filter(exists) {
            let view = || self.build_machine_set_view(state, set, state.machine_set(set).machines);
            requests.visit_request(&self.machine_set_planner, view);
        }
    }

    fn collect_variables(&self, state: &State, visit: &mut impl FnMut(&'static str, ReplicaCount)) {
        self.visit_variables(state, |name, value, _| visit(name, value));
    }

    fn checks_property(&self, &property: &Property) -> bool {
        let config = &self.config;
        let is_checked = |kind| by_strategy!(kind, S => S::checks_property(config, property));
        match property {
            REMEDIATES => config.environment.failures > 0,
            SURGE_BOUND | AVAILABILITY_FLOOR | CONVERGES | PLANNER_TOTAL => true,
            REACHES_SURGE | REACHES_FLOOR | FINISHES => true,
            STAYS_PAUSED => config.environment.get_max_edits(EditKinds::Pause) > 0,
            // Under OnDelete the user decides whether the rollout continues.
            HALTS_WHEN_BROKEN => !self.strategy_types.contains(&StrategyType::OnDelete),
            _ => self.strategy_types.into_iter().any(is_checked),
        }
    }

    /// The soundness argument covers only the built-in MachineSet planner.
    fn get_reduction(&self) -> Reduction {
        match self.machine_set_planner.is_external() {
            true => Reduction::None,
            false => Reduction::PreservesFairCycles,
        }
    }

    fn preserve_variables(&mut self, names: &[&str]) -> bool {
        let mut variables = std::collections::HashMap::new();
        let record = |name, _, changed_by| _ = variables.insert(name, changed_by);
        self.visit_variables(&self.create_steady_state(), record);
        let classify = |name| *variables.get(name).unwrap_or(&ChangedBy::Deferred);
        let changed_by = names.iter().map(classify).max();
        self.has_invariants &= changed_by <= Some(ChangedBy::Unreduced);
        changed_by < Some(ChangedBy::Deferred)
    }

    fn preserve_requests(&mut self) {
        self.has_invariants = false;
    }

    #[inline(always)]
    fn find_eager_action(&self, state: &State) -> Option<Action> {
        self.select_eager_action(state)
    }

    #[inline]
    fn collect_reduced_edges(&self, state: &State, edges: &mut ReducedEdges<Action>) {
        self.build_reduced_edges(state, edges);
    }

    fn list_behaviours(&self) -> Vec<Behaviour<Config>> {
        let on_delete = self.strategy_types.contains(&StrategyType::OnDelete);
        let has_revision_lag = self.has_revision_lag();
        self.config.list_behaviours(on_delete, has_revision_lag)
    }

    fn with_stale_caches(config: &Config) -> Option<Config> {
        let mut config = config.clone();
        let previous = config.environment.stale_cache.replace(true);
        previous.is_none().then_some(config)
    }

    fn suggest_fixes(config: &Config) -> Vec<Fix<Config>> {
        config.suggest_fixes()
    }
}

//! A Cluster API cluster upgrading to a new Kubernetes version: control plane, then workers.
//!
//! An execution starts just after `spec.topology.version` changes from v1 to v2. The topology
//! controller allocates upgrade slots from each worker's observed state, which in older versions
//! can differ from whether the worker is actually upgrading.

mod assumptions;
mod config;
mod detail;
mod encoding;
mod manifest;
pub mod planner;
mod properties;
mod reduction;
mod state;
mod summary;
mod topology;
mod trace;
mod user;
mod workers;

use std::ops::Range;

use include_dir::include_dir;

pub use config::{AbstractionLevel, Config, DeploymentTopology};
pub use config::{EditKinds, Environment, PoolTopology, SlotRule};
pub use state::{Action, State, SummaryStep, UpgradeAnnotation};

use self::planner::{ControlPlanePhase, TopologyPlanner};
use self::properties::{ONE_ROLLOUT, REMEDIATES, ROLLOUT_BOUNDS};
use self::state::{ClusterState, WorkerIndex};
use self::workers::{WorkerKind, WorkerProfile};
use super::machine_deployment::machine_set_planner::DeletionOrder;
use super::machine_deployment::{self, MachineDeployment};
use crate::harness::SystemPlugin;
use crate::kubernetes::rollout::bounds::{self, FINISHES};
use crate::model::{Behaviour, CONVERGES, Codec, ConfigError, ExecutionOf, PLANNER_TOTAL};
use crate::model::{Progress, Property, PropertyMonitor, ReducedEdges, Reduction, ShrinkableKey};
use crate::model::{System, TraceDescriber, TraceDescription};
use crate::planner::{Planner, PlannerPlugin, PlannerSet, ReplicaCount, RequestVisitor};

pub const PLUGIN: SystemPlugin = SystemPlugin {
    bundled_models: Some(&include_dir!("$CARGO_MANIFEST_DIR/models/cluster-upgrade")),
    diff_sweep: Some(include_str!("diff_sweep.yaml")),
    manifest_adapters: manifest::ADAPTERS,
    migrate_0_1_environment: |environment| {
        let deletion_order = environment.entry("deletionOrder");
        deletion_order.or_insert("unhealthy-first".into());
        for key in ["revisionLag", "earlyDeletes", "availabilityLag"] {
            environment.entry(key).or_insert(false.into());
        }
    },
    ..SystemPlugin::new::<ClusterUpgrade>()
};

pub struct ClusterUpgrade {
    planner: Planner<TopologyPlanner>,
    profiles: Vec<WorkerProfile>,
    first_pool_index: usize,
    concurrency: u32,
    slot_rule: SlotRule,
    delay_changes: bool,
    template_changed: bool,
    preflight_checks: bool,
    environment: Environment,
    /// Per `WorkerKind`, whether the order of a reconcile's writes is irrelevant.
    uniform_queues: [bool; 2],
}

impl ClusterUpgrade {
    #[inline]
    fn get_worker_range(&self, kind: WorkerKind) -> Range<usize> {
        match kind {
            WorkerKind::Deployments => 0..self.first_pool_index,
            WorkerKind::Pools => self.first_pool_index..self.profiles.len(),
        }
    }

    #[inline]
    fn iter_worker_kinds(&self) -> impl Iterator<Item = WorkerKind> {
        let kinds = WorkerKind::ALL.into_iter();
        kinds.filter(|&kind| !self.get_worker_range(kind).is_empty())
    }

    #[inline]
    fn iter_nested_systems(&self) -> impl Iterator<Item = &MachineDeployment> {
        let profiles = self.profiles.iter();
        profiles.filter_map(|profile| profile.nested_system.as_ref())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Actor {
    #[default]
    Topology,
    ControlPlane,
    /// The actor of every `SummaryStep` of one worker, except `SummaryStep::Finish`.
    Worker(WorkerIndex),
    Finish(WorkerIndex),
    Machines(WorkerIndex, machine_deployment::Actor),
}

impl System for ClusterUpgrade {
    const NAME: &'static str = "cluster-upgrade";
    const DESCRIPTION: &'static str =
        "a Cluster API topology upgrading its workers to a new Kubernetes version";
    const PROPERTIES: &'static [Property] = &[
        properties::CONCURRENCY_BOUND,
        properties::DEFERRED_STAY,
        properties::CONTROL_PLANE_FIRST,
        ONE_ROLLOUT,
        bounds::SURGE_BOUND,
        bounds::AVAILABILITY_FLOOR,
        bounds::HALTS_WHEN_BROKEN,
        CONVERGES,
        PLANNER_TOTAL,
        properties::REACHES_CONCURRENCY,
        FINISHES,
        REMEDIATES,
    ];
    const PLANNERS: &'static [PlannerPlugin] = &[
        PlannerPlugin::new::<TopologyPlanner>(),
        PlannerPlugin::new::<machine_deployment::planner::MachineDeploymentPlanner>(),
        PlannerPlugin::new::<machine_deployment::machine_set_planner::MachineSetPlanner>(),
    ];
    const SHRINKABLE_KEYS: &'static [&'static [ShrinkableKey<Config>]] = &[
        &[("machineDeployments", |config| {
            &mut config.machine_deployments
        })],
        &[("machinePools", |config| &mut config.machine_pools)],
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
        let planner = planners.select_planner::<TopologyPlanner>();
        if config.concurrency == 0 {
            return Err(ConfigError::new_conflict("concurrency", "must be positive"));
        }
        ConfigError::check_maximum("concurrency", config.concurrency, i32::MAX.into())?;
        let profiles = workers::build_profiles(config, planners)?;
        let mut system = Self {
            planner,
            first_pool_index: profiles.len() - config.machine_pools.len(),
            profiles,
            concurrency: config.concurrency,
            slot_rule: config.slot_rule,
            delay_changes: config.delay_changes,
            template_changed: config.template_changed,
            preflight_checks: config.has_preflight_checks(),
            environment: config.environment.clone(),
            uniform_queues: [false; 2],
        };
        system.uniform_queues = WorkerKind::ALL.map(|kind| system.has_uniform_queue(kind));
        Ok(system)
    }

    fn initial_states(&self) -> Vec<State> {
        let create_nested_state = |system: &MachineDeployment| {
            let mut machines = system.create_steady_state();
            if self.preflight_checks {
                machines.block_old_version();
            }
            machines
        };
        let workers = self.profiles.iter().map(|profile| profile.initial_state);
        let machines = self.iter_nested_systems().map(create_nested_state);
        vec![State {
            cluster: ClusterState {
                control_plane: ControlPlanePhase::Pending,
                concurrency: self.concurrency,
                planned_concurrency: 0,
                is_partially_written: false,
                failures_left: self.environment.failures,
                edits_left: self.environment.edits,
            },
            workers: workers.collect(),
            machines: machines.collect(),
        }]
    }

    #[inline]
    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        self.collect_topology_actions(state, actions);
        for (index, profile) in self.profiles.iter().enumerate() {
            match &profile.nested_system {
                Some(system) => self.collect_machine_actions(system, state, index, actions),
                None => self.collect_summary_steps(state, index, |step| {
                    actions.push(Action::Summary(index as WorkerIndex, step))
                }),
            }
        }
        self.collect_user_actions(state, actions);
    }

    #[inline]
    fn step(&self, state: &mut State, action: Action, monitor: &mut impl PropertyMonitor) {
        match action {
            Action::Plan => self.plan_writes(state, monitor),
            Action::Write(index) => self.apply_write(state, index.into(), monitor),
            Action::Crash => state.clear_pending_writes(),
            Action::ControlPlaneDone => state.cluster.control_plane = ControlPlanePhase::Stable,
            Action::Summary(index, _) | Action::Machines(index, _) => {
                let index = usize::from(index);
                let was_upgrading = self.get_upgrade_status(state, index).upgrading;
                if let Action::Summary(_, step) = action {
                    self.apply_summary_step(state, index, step, monitor);
                } else if let Action::Machines(_, step) = action {
                    self.apply_machine_action(state, index, step, monitor);
                }
                // Recreating an old-version Machine makes the worker count as upgrading again.
                if !was_upgrading {
                    self.check_upgrade_start(state, index, monitor);
                }
            }
            edit => user::apply_edit(state, edit),
        }
    }

    #[inline]
    fn check_state(&self, state: &State, monitor: &mut impl PropertyMonitor) {
        if self.progress(state) == Progress::Done {
            monitor.report(FINISHES, format_args!("the upgrade is complete"));
        }
    }

    #[inline]
    fn actor(&self, action: Action) -> Option<Actor> {
        use SummaryStep::{Discard, Fail, Finish, ReportStale};
        Some(match action {
            Action::Plan | Action::Write(_) => Actor::Topology,
            Action::ControlPlaneDone => Actor::ControlPlane,
            Action::Summary(_, Fail | ReportStale | Discard) => return None,
            Action::Summary(index, Finish) => Actor::Finish(index),
            Action::Summary(index, _) => Actor::Worker(index),
            Action::Machines(index, step) => {
                let system = self.profiles[usize::from(index)].nested_system.as_ref()?;
                Actor::Machines(index, system.actor(step)?)
            }
            _ => return None,
        })
    }

    #[inline]
    fn progress(&self, state: &State) -> Progress {
        self.compute_progress(state)
    }

    #[inline(always)]
    fn encode_state(&self, state: &mut State, codec: &mut impl Codec) {
        self.encode_fields(state, codec);
    }

    fn describe_trace(&self, execution: &ExecutionOf<Self>) -> TraceDescription {
        trace::UpgradeDescriber::new(self, execution).describe_trace(execution)
    }

    fn list_assumptions(&self) -> Vec<String> {
        assumptions::list_assumptions(self)
    }

    fn collect_requests(&self, state: &State, requests: &mut impl RequestVisitor) {
        for kind in self.iter_worker_kinds().filter(|_| !state.is_reconciling()) {
            requests.visit_request(&self.planner, || self.build_view(state, kind));
        }
        for (machines, system) in state.machines.iter().zip(self.iter_nested_systems()) {
            system.collect_requests(machines, requests);
        }
    }

    fn collect_variables(&self, state: &State, visit: &mut impl FnMut(&'static str, ReplicaCount)) {
        self.visit_counts(state, visit);
    }

    fn checks_property(&self, property: &Property) -> bool {
        let mut nested = self.iter_nested_systems();
        match *property {
            ONE_ROLLOUT => self.template_changed,
            REMEDIATES => self.environment.failures > 0,
            _ if !ROLLOUT_BOUNDS.contains(property) => true,
            _ => nested.any(|system| system.checks_property(property)),
        }
    }

    /// An external planner may distinguish entries by index, which breaks the symmetry.
    fn get_reduction(&self) -> Reduction {
        match self.planner.external().is_none() && self.profiles[0].nested_system.is_none() {
            true => Reduction::PreservesCycles,
            false => Reduction::None,
        }
    }

    #[inline]
    fn collect_reduced_edges(&self, state: &State, edges: &mut ReducedEdges<Action>) {
        edges.push_each(|actions| self.collect_representative_actions(state, actions));
    }

    /// The `machine-deployment` behaviours that a nested system or a summary depends on.
    fn list_behaviours(&self) -> Vec<Behaviour<Config>> {
        let mut nested = self.list_summary_behaviours();
        nested.extend(self.iter_nested_systems().flat_map(System::list_behaviours));
        let mut behaviours = Vec::new();
        let mut inherit = |key, disable: fn(&mut Config)| {
            let source = nested.iter().find(|behaviour| behaviour.key == key);
            behaviours.extend(source.map(|source| Behaviour {
                key,
                cause: source.cause,
                is_stale_cache: false,
                disable,
            }));
        };
        inherit("environment.deletionOrder", |config| {
            config.environment.deletion_order = DeletionOrder::UnhealthyFirst
        });
        inherit("environment.revisionLag", |config| {
            config.environment.revision_lag = false
        });
        inherit("environment.earlyDeletes", |config| {
            config.environment.early_deletes = false
        });
        inherit("environment.availabilityLag", |config| {
            config.environment.availability_lag = false
        });
        behaviours
    }
}

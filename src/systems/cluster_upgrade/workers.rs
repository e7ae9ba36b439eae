//! Immutable per-worker data, derived from the configuration.

use std::collections::HashSet;

use super::config::{AbstractionLevel, Config, DeploymentTopology, EditKinds};
use super::planner::MAX_ENTRIES;
use super::state::{UpgradeAnnotations, UpgradeStage, WorkerState};
use crate::kubernetes::rollout::{RolloutLimits, strategy::StrategyType};
use crate::model::ConfigError;
use crate::planner::PlannerSet;
use crate::systems::machine_deployment::{self, MachineDeployment};

/// Each kind has a separate concurrency limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkerKind {
    Deployments,
    Pools,
}

impl WorkerKind {
    pub const ALL: [Self; 2] = [Self::Deployments, Self::Pools];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Deployments => "MachineDeployment",
            Self::Pools => "MachinePool",
        }
    }
}

/// The configuration that a summary depends on. Workers with equal values are interchangeable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkerParams {
    pub kind: WorkerKind,
    /// `replicas` is 0.
    pub empty: bool,
    pub in_place: bool,
    pub broken: bool,
    /// The template is broken and minimum availability retains some old Machines.
    pub halts: bool,
    /// The failure budget covers all `replicas`, so remediation can delete every Machine.
    pub may_lose_all: bool,
    /// The user can delete all old Machines before their MachineSet has creation disabled.
    pub deletes_early: bool,
}

pub struct WorkerProfile {
    pub name: String,
    pub traits: WorkerParams,
    pub initial_state: WorkerState,
    /// The nested system, with `detail: machines`.
    pub nested_system: Option<MachineDeployment>,
}

/// Returns the listed MachineDeployments, then those the user may add, then the MachinePools.
pub fn build_profiles(
    config: &Config,
    planners: &mut PlannerSet,
) -> Result<Vec<WorkerProfile>, ConfigError> {
    let (deployments, pools) = (&config.machine_deployments, &config.machine_pools);
    if deployments.is_empty() && pools.is_empty() {
        let message = "expected at least one MachineDeployment or MachinePool";
        return Err(ConfigError::new("machineDeployments", message));
    }
    let addable_count = usize::from(config.environment.get_edit_budget(EditKinds::Add));
    let (first_pool, max_count) = (deployments.len() + addable_count, MAX_ENTRIES as i64);
    ConfigError::check_maximum("machineDeployments", first_pool as i64, max_count)?;
    ConfigError::check_maximum("machinePools", pools.len() as i64, max_count)?;

    let mut profiles = Vec::new();
    for (index, entry) in deployments.iter().enumerate() {
        let system = build_nested_system(entry, config, planners).map_err(|error| ConfigError {
            key: format!("machineDeployments.{index}.{}", error.key),
            ..error
        })?;
        let name = format!("md-{index}");
        let mut profile = build_profile(WorkerKind::Deployments, entry, &name, config);
        profile.nested_system = (config.detail == AbstractionLevel::Machines).then_some(system);
        profiles.push(profile);
    }
    for number in 1..=addable_count {
        let (entry, name) = (DeploymentTopology::default(), format!("added-{number}"));
        let mut addable = build_profile(WorkerKind::Deployments, &entry, &name, config);
        addable.initial_state.stage = UpgradeStage::NotInTopology;
        profiles.push(addable);
    }
    for (index, pool) in pools.iter().enumerate() {
        let entry = DeploymentTopology {
            name: pool.name.clone(),
            replicas: pool.replicas,
            defer: pool.defer,
            hold: pool.hold,
            broken_template: pool.broken_template,
            ..DeploymentTopology::default()
        };
        let name = format!("mp-{index}");
        profiles.push(build_profile(WorkerKind::Pools, &entry, &name, config));
    }

    check_unique_names("machineDeployments", &profiles[..deployments.len()])?;
    check_unique_names("machinePools", &profiles[first_pool..])?;
    disambiguate_names(&mut profiles);
    Ok(profiles)
}

/// `entry.name` overrides `name` unless it is empty.
fn build_profile(
    kind: WorkerKind,
    entry: &DeploymentTopology,
    name: &str,
    config: &Config,
) -> WorkerProfile {
    let replicas = entry.replicas.min(u16::MAX.into()).into();
    let limits = RolloutLimits::new(replicas, entry.max_surge, entry.max_unavailable);
    let broken = entry.broken_template && entry.replicas > 0;
    let replaces_old = !config.has_preflight_checks();
    let is_on_delete = entry.strategy == StrategyType::OnDelete;
    let is_named = !entry.name.is_empty();
    let &DeploymentTopology { defer, hold, .. } = entry;
    WorkerProfile {
        name: String::from(if is_named { entry.name.as_str() } else { name }),
        traits: WorkerParams {
            kind,
            empty: entry.replicas == 0,
            in_place: entry.strategy == StrategyType::InPlace,
            broken,
            halts: broken && limits.min_available > 0 && !is_on_delete,
            may_lose_all: replaces_old && entry.replicas <= config.environment.failures.into(),
            deletes_early: replaces_old && is_on_delete && config.environment.early_deletes,
        },
        initial_state: WorkerState {
            annotations: UpgradeAnnotations { defer, hold },
            ..WorkerState::default()
        },
        nested_system: None,
    }
}

/// Also called with `detail: summary`, because it validates `replicas` and the rollout limits.
fn build_nested_system(
    entry: &DeploymentTopology,
    config: &Config,
    planners: &mut PlannerSet,
) -> Result<MachineDeployment, ConfigError> {
    let planner = match entry.strategy {
        StrategyType::RollingUpdate | StrategyType::Recreate => "capi-rolling",
        StrategyType::OnDelete => "capi-ondelete",
        StrategyType::InPlace => "capi-inplace",
    };
    let planners = match config.detail {
        AbstractionLevel::Machines => planners,
        AbstractionLevel::Summary => &mut PlannerSet::default(),
    };
    let config = machine_deployment::Config {
        replicas: entry.replicas,
        max_surge: entry.max_surge,
        max_unavailable: entry.max_unavailable,
        environment: machine_deployment::Environment {
            failures: config.environment.failures,
            edits: 1,
            broken_template: entry.broken_template,
            cannot_create: machine_deployment::CannotCreate::New,
            deletion_order: config.environment.deletion_order,
            revision_lag: config.environment.revision_lag,
            early_deletes: config.environment.early_deletes,
            availability_lag: config.environment.availability_lag,
            ..Default::default()
        },
        ..Default::default()
    };
    MachineDeployment::with_planner(&config, planners.select_role(planner), planners)
}

fn check_unique_names(key: &str, profiles: &[WorkerProfile]) -> Result<(), ConfigError> {
    let mut names = HashSet::new();
    for (index, WorkerProfile { name, .. }) in profiles.iter().enumerate() {
        if !names.insert(name) {
            let message = format!("duplicate name `{name}`");
            return Err(ConfigError::new(format!("{key}.{index}.name"), message));
        }
    }
    Ok(())
}

/// A MachinePool may have a MachineDeployment's name, but trace columns need unique names.
fn disambiguate_names(profiles: &mut [WorkerProfile]) {
    let mut names = HashSet::new();
    for profile in profiles {
        while !names.insert(profile.name.clone()) {
            profile.name.push('\'');
        }
    }
}

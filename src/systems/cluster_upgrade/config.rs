//! The keys of a `cluster-upgrade` model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kubernetes::rollout::{IntOrPercent, strategy::StrategyType};
use crate::systems::machine_deployment::machine_set_planner::DeletionOrder;

/// A Cluster whose `spec.topology.version` has just been raised.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Config {
    /// The `upgrade-concurrency` annotation: the maximum number of MachineDeployments that upgrade
    /// concurrently. MachinePools have a separate limit of the same value.
    pub concurrency: u32,
    /// The MachineDeployments, in topology order.
    pub machine_deployments: Vec<DeploymentTopology>,
    /// The MachinePools, in topology order.
    pub machine_pools: Vec<PoolTopology>,
    /// The level of detail at which MachineDeployment rollouts are modelled.
    pub detail: AbstractionLevel,
    /// The rule for which MachineDeployments count against `concurrency`.
    pub slot_rule: SlotRule,
    /// When false, as before cluster-api #8628, a new MachineDeployment is created during the
    /// control plane upgrade, and template changes are applied to one whose upgrade is pending.
    pub delay_changes: bool,
    /// The edit that raised the version also changed the MachineDeployments' templates.
    pub template_changed: bool,
    /// Faults, user edits and upstream races to explore.
    pub environment: Environment,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            concurrency: 1,
            machine_deployments: Vec::new(),
            machine_pools: Vec::new(),
            detail: AbstractionLevel::Summary,
            slot_rule: SlotRule::Current,
            delay_changes: true,
            template_changed: false,
            environment: Environment::default(),
        }
    }
}

/// A MachineDeployment of the topology.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct DeploymentTopology {
    /// The name in reports. Defaults to `md-0`, `md-1` and so on.
    pub name: String,
    /// Desired number of Machines.
    pub replicas: u32,
    /// The `defer-upgrade` annotation: postpones the upgrade of this MachineDeployment.
    pub defer: bool,
    /// The `hold-upgrade-sequence` annotation: postpones this and all later MachineDeployments.
    pub hold: bool,
    /// Machines at the new version never become available.
    pub broken_template: bool,
    /// The rollout strategy.
    #[serde(with = "StrategyNames")]
    pub strategy: StrategyType,
    /// Maximum Machines above `replicas`: a number, or a percentage that rounds up.
    pub max_surge: IntOrPercent,
    /// Maximum unavailable Machines: a number, or a percentage that rounds down.
    pub max_unavailable: IntOrPercent,
}

impl Default for DeploymentTopology {
    fn default() -> Self {
        Self {
            name: String::new(),
            replicas: 1,
            defer: false,
            hold: false,
            broken_template: false,
            strategy: StrategyType::RollingUpdate,
            max_surge: IntOrPercent::Count(1),
            max_unavailable: IntOrPercent::Count(0),
        }
    }
}

/// A MachinePool of the topology. The infrastructure provider replaces its nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct PoolTopology {
    /// The name in reports. Defaults to `mp-0`, `mp-1` and so on.
    pub name: String,
    /// Desired number of nodes.
    pub replicas: u32,
    /// The `defer-upgrade` annotation: postpones the upgrade of this MachinePool.
    pub defer: bool,
    /// The `hold-upgrade-sequence` annotation: postpones this and all later MachinePools.
    pub hold: bool,
    /// Nodes at the new version never become available, so the upgrade halts.
    pub broken_template: bool,
}

impl Default for PoolTopology {
    fn default() -> Self {
        Self {
            name: String::new(),
            replicas: 1,
            defer: false,
            hold: false,
            broken_template: false,
        }
    }
}

/// A MachineDeployment's rollout strategy.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(remote = "StrategyType", rename_all = "kebab-case")]
enum StrategyNames {
    /// RollingUpdate.
    #[serde(rename = "rolling")]
    RollingUpdate,
    #[serde(skip)]
    Recreate,
    /// OnDelete. The user eventually deletes every old Machine.
    OnDelete,
    /// RollingUpdate with in-place updates.
    InPlace,
}

/// The level of detail at which MachineDeployment rollouts are modelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AbstractionLevel {
    /// Abstracts each rollout to a few stages, which scales to many workers.
    Summary,
    /// Models each rollout with the `machine-deployment` system.
    Machines,
}

/// The rule for which MachineDeployments count against `concurrency`, by Cluster API version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SlotRule {
    /// Counts a MachineDeployment if a Machine's spec or kubelet version differs from the template.
    #[serde(rename = "current")]
    Current,
    /// Counts a MachineDeployment if a Machine's spec version differs from the template.
    #[serde(rename = "before-13876")]
    Before13876,
    /// Counts a MachineDeployment if its status is not fully up to date and ready, at any version.
    #[serde(rename = "before-8464")]
    Before8464,
    /// As `before-8464`, with a fixed limit of 1 regardless of `concurrency`.
    #[serde(rename = "before-8432")]
    Before8432,
}

impl SlotRule {
    /// Whether the rule reads a MachineDeployment's status instead of its Machines' versions.
    pub(super) fn is_status_based(self) -> bool {
        matches!(self, Self::Before8464 | Self::Before8432)
    }
}

/// Faults, user edits and upstream races to explore during the upgrade.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Environment {
    /// Maximum number of available Machines that fail, across all MachineDeployments.
    pub failures: u8,
    /// Maximum number of user edits during the upgrade.
    pub edits: u8,
    /// The kinds of edit to explore.
    pub edit_kinds: EditKinds,
    /// Old-version MachineSets neither remediate nor create Machines. When false they do, and the
    /// replacement cannot join once the control plane upgrade starts. Defaults to true, except with
    /// `slotRule` `before-8464` or `before-8432`, which predate the checks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preflight_checks: Option<bool>,
    /// `deletionOrder` of the `machine-deployment` system, for `detail: machines`.
    pub deletion_order: DeletionOrder,
    /// `revisionLag` of the `machine-deployment` system.
    pub revision_lag: bool,
    /// `earlyDeletes` of the `machine-deployment` system.
    pub early_deletes: bool,
    /// `availabilityLag` of the `machine-deployment` system, for `detail: machines`.
    pub availability_lag: bool,
}

impl Default for Environment {
    fn default() -> Self {
        Self {
            failures: 0,
            edits: 0,
            edit_kinds: EditKinds::default(),
            preflight_checks: None,
            deletion_order: DeletionOrder::Any,
            revision_lag: true,
            early_deletes: true,
            availability_lag: true,
        }
    }
}

/// Which edits are explored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EditKinds {
    /// Remove a `defer-upgrade` or `hold-upgrade-sequence` annotation.
    Lift,
    /// Add a `defer-upgrade` or `hold-upgrade-sequence` annotation.
    Mark,
    /// Increment or decrement `concurrency`.
    Concurrency,
    /// Append a MachineDeployment to the topology.
    Add,
    /// All kinds of edit.
    #[default]
    All,
}

impl Environment {
    pub(super) fn get_edit_budget(&self, kind: EditKinds) -> u8 {
        self.edits * u8::from([kind, EditKinds::All].contains(&self.edit_kinds))
    }
}

impl Config {
    /// Defaults to false for the status-based slot rules, which predate preflight checks.
    pub(super) fn has_preflight_checks(&self) -> bool {
        let default = !self.slot_rule.is_status_based();
        self.environment.preflight_checks.unwrap_or(default)
    }
}

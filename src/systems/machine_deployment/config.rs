//! The keys of a `machine-deployment` model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::machine_set_planner::DeletionOrder;
use crate::kubernetes::rollout::edits::{EditBudget, EditKinds};
use crate::kubernetes::rollout::{IntOrPercent, bounds::MAX_REPLICAS, revisions::MAX_REVISIONS};
use crate::model::ConfigError;
use crate::planner::is_default;

/// A MachineDeployment whose template has just changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Config {
    /// Desired number of Machines.
    pub replicas: u32,
    /// Machines allowed above `replicas`: a number, or a percentage that rounds up. OnDelete
    /// ignores it.
    pub max_surge: IntOrPercent,
    /// Unavailable replicas allowed: a number, or a percentage that rounds down. OnDelete ignores
    /// it.
    pub max_unavailable: IntOrPercent,
    /// Old Machines that are failed in the initial state: a number up to `replicas`, or `all`.
    pub start_unavailable: StartUnavailable,
    /// Maximum number of Machines, as on bare metal or under a quota. Unlimited if omitted.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "u32")]
    pub capacity: Option<u32>,
    /// A node drain timeout is set, so a Machine is deleted even if its drain never finishes.
    #[serde(skip_serializing_if = "is_default")]
    pub drain_timeout: bool,
    /// Also require that the rollout uses all of `maxSurge` and `maxUnavailable`.
    pub full_pace: bool,
    /// Faults, user edits and upstream behaviours to explore.
    pub environment: Environment,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            replicas: 1,
            max_surge: IntOrPercent::Count(1),
            max_unavailable: IntOrPercent::Count(0),
            start_unavailable: StartUnavailable::Count(0),
            capacity: None,
            drain_timeout: false,
            full_pace: false,
            environment: Environment::default(),
        }
    }
}

/// Number of old Machines that are failed in the initial state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[serde(expecting = "expected a non-negative integer or `all`")]
pub enum StartUnavailable {
    /// All `replicas` Machines.
    All,
    /// An exact number of Machines.
    #[serde(untagged)]
    Count(u32),
}

/// Faults, user edits and upstream behaviours to explore.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Environment {
    /// Maximum number of available Machines that fail.
    pub failures: u8,
    /// Maximum number of user edits during the rollout.
    pub edits: u8,
    /// The kinds of edit that the user may make.
    pub edit_kinds: EditKinds,
    /// New Machines never become available. A template edit may or may not fix the template.
    pub broken_template: bool,
    /// Which Machines a MachineSet deletes when it scales down.
    pub deletion_order: DeletionOrder,
    /// When false, as before cluster-api #342, a MachineSet ignores deleting Machines in both
    /// scaling and status.
    pub count_deleting: bool,
    /// After a template edit, the old MachineSet may remediate until the revision annotation is
    /// updated.
    pub revision_lag: bool,
    /// A deleting Machine may be reported available until its conditions are updated.
    pub availability_lag: bool,
    /// Controllers may read from a stale informer cache, and other actions may interleave between a
    /// reconcile's read and its writes. If omitted, a first search uses up-to-date caches and a
    /// second, bounded search uses stale caches.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "bool")]
    pub stale_cache: Option<bool>,
    /// Under OnDelete, the user may delete a Machine before its MachineSet has the
    /// `disable-machine-create` annotation.
    pub early_deletes: bool,
    /// With in-place updates, which old MachineSets the update extension accepts.
    pub updatable: InPlaceEligibility,
    /// When false, as before cluster-api #13886, a MachineSet that moves Machines for in-place
    /// updates skips failed Machines instead of deleting them.
    pub delete_unmovable: bool,
    /// A MachineSet may be unable to create Machines, temporarily or permanently.
    #[serde(skip_serializing_if = "is_default")]
    pub cannot_create: CannotCreate,
    /// Maximum number of deleting Machines whose drain never finishes.
    #[serde(skip_serializing_if = "is_default")]
    pub stuck_drains: u8,
    /// Maximum number of switches between OnDelete and RollingUpdate.
    #[serde(skip_serializing_if = "is_default")]
    pub strategy_changes: u8,
    /// When false, as before cluster-api #11415, RollingUpdate does not remove the
    /// `disable-machine-create` annotation.
    pub lift_no_create: bool,
    /// Machines are ready before they are available, as with `minReadySeconds`.
    #[serde(skip_serializing_if = "is_default")]
    pub ready_before_available: bool,
}

impl Default for Environment {
    fn default() -> Self {
        Self {
            failures: 0,
            edits: 0,
            edit_kinds: EditKinds::default(),
            broken_template: false,
            deletion_order: DeletionOrder::Any,
            count_deleting: true,
            revision_lag: true,
            availability_lag: true,
            stale_cache: None,
            early_deletes: true,
            updatable: InPlaceEligibility::All,
            delete_unmovable: true,
            cannot_create: CannotCreate::default(),
            stuck_drains: 0,
            strategy_changes: 0,
            lift_no_create: true,
            ready_before_available: false,
        }
    }
}

impl Environment {
    #[inline]
    pub(super) fn to_edit_config(&self) -> EditBudget {
        EditBudget {
            count: self.edits,
            kinds: self.edit_kinds,
            allows_broken_template: self.broken_template,
        }
    }

    #[inline]
    pub(super) fn get_max_edits(&self, kind: EditKinds) -> u8 {
        self.to_edit_config().get_max_count(kind)
    }
}

/// Which MachineSets may be unable to create Machines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", expecting = "expected true, false or `new`")]
pub enum CannotCreate {
    /// MachineSet v2, from the initial state, because a preflight check fails.
    New,
    /// If true, any MachineSet at any time: a preflight check fails, or its template cannot be
    /// cloned.
    #[serde(untagged)]
    Any(bool),
}

impl Default for CannotCreate {
    fn default() -> Self {
        Self::Any(false)
    }
}

/// Which old MachineSets can be updated in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum InPlaceEligibility {
    /// All old MachineSets.
    All,
    /// Any subset of the old MachineSets. The Machines of the others are replaced.
    Any,
}

impl Config {
    pub(super) fn count_initial_failures(&self) -> u32 {
        match self.start_unavailable {
            StartUnavailable::All => self.replicas,
            StartUnavailable::Count(count) => count,
        }
    }

    #[inline]
    pub(super) fn compute_max_replicas(&self) -> u16 {
        self.replicas as u16 + u16::from(self.environment.get_max_edits(EditKinds::Scale))
    }

    pub(super) fn can_have_failures(&self) -> bool {
        self.environment.failures > 0 || self.count_initial_failures() > 0
    }

    /// Returns 0 with `drain_timeout`: a drain that times out is equivalent to a slow drain.
    pub(super) fn count_blocked_drains(&self) -> u8 {
        self.environment.stuck_drains * u8::from(!self.drain_timeout)
    }

    pub(super) fn validate(&self) -> Result<(), ConfigError> {
        ConfigError::check_maximum("replicas", self.replicas, MAX_REPLICAS)?;
        let new_templates = self.environment.get_max_edits(EditKinds::Template);
        ConfigError::check_maximum("environment.edits", new_templates, MAX_REVISIONS as i64 - 2)?;
        let (failed, replicas) = (self.count_initial_failures(), self.replicas);
        if failed > replicas {
            let message = format!("{failed} exceeds replicas ({replicas})");
            return Err(ConfigError::new_conflict("startUnavailable", message));
        }
        if let Some(capacity) = self.capacity.filter(|&capacity| capacity < replicas) {
            let message = format!("{capacity} is less than replicas ({replicas})");
            return Err(ConfigError::new_conflict("capacity", message));
        }
        Ok(())
    }
}

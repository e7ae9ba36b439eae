//! The keys of a `control-plane` model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{planner::MAX_MACHINES, stacked_etcd::FailureKind};
use crate::kubernetes::rollout::edits::{EditBudget, EditKinds};
use crate::kubernetes::rollout::revisions::MAX_REVISIONS;
use crate::model::ConfigError;

/// A KubeadmControlPlane with stacked etcd.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Config {
    /// Desired number of Machines. Must be odd.
    pub replicas: u16,
    /// 1 scales up before scaling down; 0 scales down first.
    pub max_surge: u8,
    /// Number of failure domains. The initial Machines are spread evenly across them.
    pub failure_domains: u8,
    /// A MachineHealthCheck marks every Machine that fails or cannot join.
    pub health_check: bool,
    /// Start with a changed template. When false, only failures and edits trigger changes.
    pub rollout: bool,
    /// Initial failures, one per Machine, starting with the oldest.
    pub start_failed: Vec<FailureKind>,
    /// How many `startFailed` Machines, oldest first, are initially marked for remediation.
    /// Defaults to all.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "u16")]
    pub start_marked: Option<u16>,
    /// Faults, user edits and etcd settings to explore.
    pub environment: Environment,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            replicas: 3,
            max_surge: 1,
            failure_domains: 0,
            health_check: true,
            rollout: true,
            start_failed: Vec::new(),
            start_marked: None,
            environment: Environment::default(),
        }
    }
}

/// Faults, user edits and etcd settings to explore during the rollout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Environment {
    /// Maximum number of Machine failures.
    pub failures: u8,
    /// Restricts failures to one kind. Defaults to all kinds.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "FailureKind")]
    pub failure_kind: Option<FailureKind>,
    /// Maximum number of user edits during the rollout. A scale edit changes `replicas` by 2.
    pub edits: u8,
    /// The kinds of edit to explore.
    pub edit_kinds: EditKinds,
    /// The API server of a new Machine never starts. An edited template may be valid or broken.
    pub broken_template: bool,
    /// The controller may crash between the writes of one reconcile.
    pub crashes: bool,
    /// A pod or host failure is reported in the Machine's conditions only after a delay.
    pub health_lag: bool,
    /// etcd rejects the removal of a running voter that is needed for quorum, which is its default.
    pub strict_reconfig_check: bool,
    /// etcd rejects a new member while any voter is down, as it did until April 2026.
    pub join_needs_all_voters: bool,
}

impl Default for Environment {
    fn default() -> Self {
        Self {
            failures: 0,
            failure_kind: None,
            edits: 0,
            edit_kinds: EditKinds::default(),
            broken_template: false,
            crashes: true,
            health_lag: true,
            strict_reconfig_check: true,
            join_needs_all_voters: false,
        }
    }
}

impl Config {
    pub(super) fn to_edit_budget(&self) -> EditBudget {
        EditBudget {
            count: self.environment.edits,
            kinds: self.environment.edit_kinds,
            allows_broken_template: self.environment.broken_template,
        }
    }

    /// Whether the validating webhooks accept `replicas` with this `maxSurge`.
    pub(super) fn is_valid_replica_count(&self, replicas: u16) -> bool {
        replicas % 2 == 1 && (replicas >= 3 || self.max_surge == 1)
    }

    pub(super) fn compute_max_replicas(&self) -> u16 {
        let scale_edits = self.to_edit_budget().get_max_count(EditKinds::Scale);
        self.replicas.saturating_add(2 * u16::from(scale_edits))
    }

    pub(super) fn has_failures(&self) -> bool {
        self.environment.failures > 0 || !self.start_failed.is_empty()
    }

    pub(super) fn validate(&self) -> Result<(), ConfigError> {
        // Reserve 3 Machines: 1 for surge, 1 to detect a planner that exceeds `maxSurge`, and 1
        // because `MAX_MACHINES` is even and `replicas` must be odd.
        let max_replicas = MAX_MACHINES as i64 - 3;
        ConfigError::check_maximum("replicas", self.replicas, max_replicas)?;
        ConfigError::check_maximum("maxSurge", self.max_surge, 1)?;
        ConfigError::check_maximum("failureDomains", self.failure_domains, 16)?;
        let (edits, key) = (self.to_edit_budget(), "environment.edits");
        let max_templates = MAX_REVISIONS as i64 - 2;
        ConfigError::check_maximum(key, edits.get_max_count(EditKinds::Template), max_templates)?;
        let max_scale_edits = (max_replicas - i64::from(self.replicas)) / 2;
        ConfigError::check_maximum(key, edits.get_max_count(EditKinds::Scale), max_scale_edits)?;
        let (key, message) = if self.replicas.is_multiple_of(2) {
            ("replicas", "must be odd with stacked etcd")
        } else if !self.is_valid_replica_count(self.replicas) {
            ("maxSurge", "must be 1 when replicas < 3")
        } else if self.start_failed.len() > self.replicas.into() {
            ("startFailed", "must not have more entries than replicas")
        } else {
            return Ok(());
        };
        Err(ConfigError::new_conflict(key, message))
    }
}

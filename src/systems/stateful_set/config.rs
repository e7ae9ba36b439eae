//! The keys of a `stateful-set` model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::planner::PodManagementPolicy;
use crate::kubernetes::rollout::faults::FaultConfig;
use crate::kubernetes::rollout::strategy::{StrategyType, UpdateStrategyNames};
use crate::kubernetes::rollout::{IntOrPercent, bounds::MAX_REPLICAS, edits::EditKinds};
use crate::kubernetes::scheduler::{Placement, PodExclusions};
use crate::kubernetes::scheduler::{Scheduler, Scheduling, WorkloadParams};
use crate::{model::ConfigError, planner::is_default};

/// A StatefulSet whose template has just changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Config {
    /// `spec.replicas`.
    pub replicas: u16,
    /// `podManagementPolicy`.
    #[serde(alias = "podManagementPolicy")]
    pub policy: PodManagementPolicy,
    /// `updateStrategy.type`.
    #[serde(with = "UpdateStrategyNames")]
    pub strategy: StrategyType,
    /// Pods with an ordinal below `partition` are not updated.
    pub partition: u32,
    /// Maximum number of unavailable pods: an integer, or a percentage (rounded down, at least 1).
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "IntOrPercent")]
    pub max_unavailable: Option<IntOrPercent>,
    /// The `MaxUnavailableStatefulSet` feature gate. Default: enabled if `maxUnavailable` is set.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "bool")]
    pub max_unavailable_gate: Option<bool>,
    /// False for `type: RollingUpdate` with no `rollingUpdate` block, to which the API server
    /// applies no defaults.
    pub rolling_update_block: bool,
    /// Number of schedulable nodes. Default: the schedulable nodes in `scheduling`, or one per pod.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "u32")]
    pub nodes: Option<u32>,
    /// The anti-affinity or host port constraint between the pods.
    pub placement: Placement,
    /// Zones, node capacity, volumes, ResourceQuotas and co-located workloads.
    #[serde(skip_serializing_if = "is_default")]
    pub scheduling: Scheduling,
    /// Faults and user edits that may occur during the rollout.
    pub environment: FaultConfig,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            replicas: 1,
            policy: PodManagementPolicy::default(),
            strategy: StrategyType::default(),
            partition: 0,
            max_unavailable: None,
            max_unavailable_gate: None,
            rolling_update_block: true,
            nodes: None,
            placement: Placement::default(),
            scheduling: Scheduling::default(),
            environment: FaultConfig::default(),
        }
    }
}

impl Config {
    pub(super) fn is_rolling_update(&self) -> bool {
        self.strategy == StrategyType::RollingUpdate
    }

    pub(super) fn has_rolling_update_block(&self) -> bool {
        self.is_rolling_update() && self.rolling_update_block
    }

    pub(super) fn is_gate_enabled(&self) -> bool {
        let is_limit_set = self.max_unavailable.is_some();
        self.max_unavailable_gate.unwrap_or(is_limit_set)
    }

    /// Returns the `maxUnavailable` that the API server stores.
    pub(super) fn get_stored_max_unavailable(&self) -> Option<IntOrPercent> {
        let is_stored = self.is_gate_enabled() && self.has_rolling_update_block();
        is_stored.then(|| self.max_unavailable.unwrap_or(IntOrPercent::Count(1)))
    }

    /// Returns `replicas` after the maximum number of scale-up edits.
    pub fn get_max_replicas(&self) -> u16 {
        let edits = self.environment.to_edit_budget();
        self.replicas + u16::from(edits.get_max_count(EditKinds::Scale))
    }

    pub(super) fn get_node_count(&self) -> u32 {
        self.nodes.unwrap_or(match self.scheduling.nodes.len() {
            0 => self.get_max_replicas().max(1).into(),
            _ => self.scheduling.iter_eligible_nodes().count() as u32,
        })
    }

    pub(super) fn validate(&self) -> Result<(), ConfigError> {
        ConfigError::check_maximum("replicas", self.replicas, MAX_REPLICAS)?;
        self.environment.validate(&[EditKinds::Pause])?;
        let limit = self.get_stored_max_unavailable();
        if let Some(IntOrPercent::Count(0) | IntOrPercent::Percent(0 | 101..)) = limit {
            let message = "the API server rejects 0, 0% and values above 100%";
            return Err(ConfigError::new_conflict("maxUnavailable", message));
        }
        let key = match (self.partition, self.max_unavailable) {
            _ if self.has_rolling_update_block() => return Ok(()),
            (0, None) => return Ok(()),
            (0, _) => "maxUnavailable",
            _ => "partition",
        };
        let message = "requires strategy RollingUpdate with a `rollingUpdate` block";
        Err(ConfigError::new_conflict(key, message))
    }

    pub(super) fn build_scheduler(&self) -> Result<Scheduler, ConfigError> {
        let placements = vec![self.placement; self.environment.count_max_revisions().into()];
        let workload = WorkloadParams {
            exclusions: &PodExclusions::from_placements(&placements),
            nodes: self.get_node_count(),
            replicas: self.replicas,
            snapshot: None,
            max_pods: self.get_max_replicas(),
            disables_pooling: false,
        };
        Scheduler::new(&self.scheduling, workload)
    }
}

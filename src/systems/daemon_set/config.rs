//! The keys of a `daemon-set` model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::planner::resolve_limit;
use crate::kubernetes::rollout::faults::FaultConfig;
use crate::kubernetes::rollout::strategy::{StrategyType, UpdateStrategyNames};
use crate::kubernetes::rollout::{IntOrPercent, bounds::RollingLimits, edits::EditKinds};
use crate::kubernetes::scheduler::{Placement, PodExclusions};
use crate::kubernetes::scheduler::{Scheduler, Scheduling, WorkloadParams};
use crate::{model::ConfigError, planner::is_default};

/// A DaemonSet whose template has just changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Config {
    /// Number of nodes that should run a pod. Default: the schedulable nodes in `scheduling`, or 3.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "u32")]
    pub nodes: Option<u32>,
    /// `updateStrategy.type`.
    #[serde(with = "UpdateStrategyNames")]
    pub strategy: StrategyType,
    /// Maximum number of nodes without a ready pod: an integer, or a percentage (rounded up).
    /// Default: 1, or 0 if `maxSurge` is nonzero.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "IntOrPercent")]
    pub max_unavailable: Option<IntOrPercent>,
    /// Maximum number of nodes with both a new pod and a ready old pod: an integer, or a percentage
    /// (rounded up). Default: 0.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "IntOrPercent")]
    pub max_surge: Option<IntOrPercent>,
    /// The anti-affinity or host port constraint between the pods.
    pub placement: Placement,
    /// Node capacity, ResourceQuotas and co-located workloads.
    #[serde(skip_serializing_if = "is_default")]
    pub scheduling: Scheduling,
    /// Faults and user edits that may occur during the rollout.
    pub environment: FaultConfig,
}

pub(super) fn is_zero(limit: IntOrPercent) -> bool {
    matches!(limit, IntOrPercent::Count(0) | IntOrPercent::Percent(0))
}

impl Config {
    pub(super) fn is_rolling_update(&self) -> bool {
        self.strategy == StrategyType::RollingUpdate
    }

    pub(super) fn has_surge(&self) -> bool {
        self.is_rolling_update() && !is_zero(self.get_limits().max_surge)
    }

    pub(super) fn get_limits(&self) -> RollingLimits {
        let max_surge = self.max_surge.unwrap_or(IntOrPercent::Count(0));
        let default_unavailable = IntOrPercent::Count(is_zero(max_surge).into());
        RollingLimits {
            max_surge,
            max_unavailable: self.max_unavailable.unwrap_or(default_unavailable),
        }
    }

    /// Resolves the limits against `node_count`. Both are 0 with OnDelete.
    pub(super) fn resolve_limits(&self, node_count: u16) -> RollingLimits {
        if !self.is_rolling_update() {
            return RollingLimits::EXACT;
        }
        let limits = self.get_limits();
        let to_count = |limit| resolve_limit(limit, node_count.into()) as u32;
        RollingLimits::from_counts(to_count(limits.max_surge), to_count(limits.max_unavailable))
    }

    pub(super) fn get_node_count(&self) -> u32 {
        self.nodes.unwrap_or(match self.scheduling.nodes.len() {
            0 => 3,
            _ => self.scheduling.iter_eligible_nodes().count() as u32,
        })
    }

    pub(super) fn validate(&self) -> Result<(), ConfigError> {
        let (environment, limits) = (self.environment, self.get_limits());
        environment.validate(&[EditKinds::Scale, EditKinds::Pause])?;
        let (key, message) = if self.scheduling.pod.has_cross_node_constraints() {
            let message = "a DaemonSet's scheduling constraints are modelled only within one node";
            ("scheduling.pod", message)
        } else if !self.scheduling.earlier.is_empty() && environment.edits > 0 {
            let message = "cannot be combined with environment.edits > 0";
            ("scheduling.earlier", message)
        } else if !self.is_rolling_update() {
            return Ok(());
        } else if matches!(limits.max_surge, IntOrPercent::Percent(101..)) {
            ("maxSurge", "the API server rejects values above 100%")
        } else if matches!(limits.max_unavailable, IntOrPercent::Percent(101..)) {
            ("maxUnavailable", "the API server rejects values above 100%")
        } else if is_zero(limits.max_surge) == is_zero(limits.max_unavailable) {
            let message =
                "the API server requires exactly one of maxSurge and maxUnavailable to be 0";
            ("maxSurge", message)
        } else {
            return Ok(());
        };
        Err(ConfigError::new_conflict(key, message))
    }

    /// Builds a scheduler that places only the co-located workloads, to determine node capacity.
    pub(super) fn build_scheduler(&self) -> Result<Scheduler, ConfigError> {
        let placements = vec![self.placement; self.environment.count_max_revisions().into()];
        let workload = WorkloadParams {
            exclusions: &PodExclusions::from_placements(&placements),
            nodes: self.get_node_count(),
            replicas: 0,
            snapshot: None,
            max_pods: 2,
            disables_pooling: true,
        };
        Scheduler::new(&self.scheduling, workload)
    }
}

//! The keys of a `deployment` model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{live::LiveState, migration::Migration};
use crate::kubernetes::rollout::bounds::{MAX_REPLICAS, RollingLimits};
use crate::kubernetes::rollout::edits::{EditBudget, EditKinds};
use crate::kubernetes::rollout::strategy::StrategyType;
use crate::kubernetes::rollout::{IntOrPercent, pods::FaultBudget, revisions::MAX_REVISIONS};
use crate::kubernetes::scheduler::{Placement, Scheduling};
use crate::model::ConfigError;
use crate::planner::is_default;

/// A Deployment that is about to get a new template, and optionally a new strategy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Config {
    /// `spec.replicas`.
    pub replicas: u32,
    /// Number of schedulable nodes. Default: the schedulable nodes in `scheduling`, or `replicas`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "u32")]
    pub nodes: Option<u32>,
    /// The Deployment before the change.
    pub from: RolloutSpec,
    /// The Deployment after the change.
    pub to: RolloutSpec,
    /// The order in which the template and the strategy are written.
    pub migration: Migration,
    /// Zones, node capacity, volumes, ResourceQuotas and co-located workloads.
    #[serde(skip_serializing_if = "is_default")]
    pub scheduling: Scheduling,
    /// Faults and user edits that may occur during the rollout.
    pub environment: Environment,
    /// Additional properties to check, which Kubernetes does not guarantee.
    #[serde(skip_serializing_if = "is_default")]
    pub promises: OptionalProperties,
    /// A live state to use as the initial state, with `to` already applied.
    #[serde(skip_serializing_if = "is_default")]
    pub start: LiveState,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            replicas: 1,
            nodes: None,
            from: RolloutSpec::default(),
            to: RolloutSpec::default(),
            migration: Migration::default(),
            scheduling: Scheduling::default(),
            environment: Environment::default(),
            promises: OptionalProperties::default(),
            start: LiveState::default(),
        }
    }
}

/// A Deployment's placement rule and strategy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct RolloutSpec {
    /// The anti-affinity or host port constraint between the pods.
    pub placement: Placement,
    /// `strategy.type`.
    #[serde(with = "StrategyNames")]
    pub strategy: StrategyType,
    /// Maximum number of pods above `replicas`: an integer, or a percentage (rounded up).
    pub max_surge: IntOrPercent,
    /// Maximum number of unavailable pods: an integer, or a percentage (rounded down).
    pub max_unavailable: IntOrPercent,
}

impl Default for RolloutSpec {
    fn default() -> Self {
        Self {
            placement: Placement::None,
            strategy: StrategyType::RollingUpdate,
            max_surge: IntOrPercent::Percent(25),
            max_unavailable: IntOrPercent::Percent(25),
        }
    }
}

/// A Deployment's `strategy.type`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(remote = "StrategyType", rename_all = "kebab-case")]
enum StrategyNames {
    /// Replaces pods incrementally, within `maxSurge` and `maxUnavailable`.
    #[serde(alias = "RollingUpdate")]
    RollingUpdate,
    /// Deletes all old pods before it creates any new pod.
    #[serde(alias = "Recreate")]
    Recreate,
    #[serde(skip)]
    OnDelete,
    #[serde(skip)]
    InPlace,
}

/// Faults and user edits that may occur during the rollout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Environment {
    /// Maximum number of times that a ready pod becomes unready.
    pub failures: u8,
    /// Maximum number of evictions of ready pods, for example by a node drain.
    pub evictions: u8,
    /// Maximum number of user edits during the rollout.
    pub edits: u8,
    /// The allowed kinds of edit.
    pub edit_kinds: EditKinds,
    /// Pods of the new template never become ready. A later template edit may be broken or working.
    pub broken_template: bool,
    /// The Deployment controller may read a stale ReplicaSet status, and other actions may
    /// interleave between a controller's read and its write. Default: an exhaustive search with
    /// fresh caches, then a bounded search with stale caches.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "bool")]
    pub stale_cache: Option<bool>,
    /// If false, a ReplicaSet deletes its surplus pods before the scheduler binds another pod.
    pub slow_deletion: bool,
    /// Restricts scale edits to the replica range of an autoscaler.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Autoscaler")]
    pub autoscaler: Option<Autoscaler>,
}

/// The replica range of a HorizontalPodAutoscaler.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Autoscaler {
    /// `minReplicas`.
    pub min: u16,
    /// `maxReplicas`.
    pub max: u16,
}

impl Default for Environment {
    fn default() -> Self {
        Self {
            failures: 0,
            evictions: 0,
            edits: 0,
            edit_kinds: EditKinds::default(),
            broken_template: false,
            stale_cache: None,
            autoscaler: None,
            slow_deletion: true,
        }
    }
}

/// Properties that are checked only if enabled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields, default)]
pub struct OptionalProperties {
    /// A node that has a ready pod in the initial state always has a ready pod.
    pub node_keeps_endpoint: bool,
    /// Terminating pods also count against replicas + maxSurge.
    pub terminating_within_surge: bool,
    /// Scaling deletes no ready pod while it keeps a broken pod in an old ReplicaSet.
    pub broken_go_first: bool,
}

impl Environment {
    #[inline]
    pub(super) fn has_stale_caches(&self) -> bool {
        self.stale_cache == Some(true)
    }

    pub(super) fn to_edits(&self) -> EditBudget {
        EditBudget {
            count: self.edits,
            kinds: self.edit_kinds,
            allows_broken_template: self.broken_template,
        }
    }

    pub(super) fn to_fault_budget(&self) -> FaultBudget {
        FaultBudget {
            failures: self.failures,
            evictions: self.evictions,
        }
    }
}

impl RolloutSpec {
    pub(super) fn is_recreate(self) -> bool {
        self.strategy == StrategyType::Recreate
    }

    /// Recreate has the bounds of a rolling update with `maxSurge` 0 and `maxUnavailable` 100%.
    #[inline]
    pub(super) fn get_limits(self) -> RollingLimits {
        let (max_surge, max_unavailable) = match self.strategy {
            StrategyType::Recreate => (IntOrPercent::Count(0), IntOrPercent::Percent(100)),
            _ => (self.max_surge, self.max_unavailable),
        };
        RollingLimits {
            max_surge,
            max_unavailable,
        }
    }

    pub(super) fn has_same_strategy(self, other: Self) -> bool {
        (self.strategy, self.get_limits()) == (other.strategy, other.get_limits())
    }

    fn validate(self, key_prefix: &str) -> Result<(), ConfigError> {
        let mut limits = self.get_limits();
        if let IntOrPercent::Percent(101..) = limits.max_unavailable {
            let key = format!("{key_prefix}.maxUnavailable");
            let message = "the API server rejects values above 100%";
            return Err(ConfigError::new(key, message));
        }
        // Unlike Cluster API, Kubernetes validates "0%" as 0.
        for limit in [&mut limits.max_surge, &mut limits.max_unavailable] {
            if *limit == IntOrPercent::Percent(0) {
                *limit = IntOrPercent::Count(0);
            }
        }
        limits.validate(&format!("{key_prefix}.maxSurge"))
    }
}

impl Config {
    /// Whether `maxUnavailable` resolves to 0 at `replicas`, so that the rollout must surge.
    pub fn requires_surge(&self, replicas: u16) -> bool {
        self.to.get_limits().resolve_limits(replicas).min_available == i64::from(replicas)
    }

    pub fn get_node_count(&self) -> u32 {
        self.nodes.unwrap_or(match self.scheduling.nodes.len() {
            0 => self.replicas.max(self.start.nodes.len() as u32).max(1),
            _ => self.scheduling.iter_eligible_nodes().count() as u32,
        })
    }

    /// Returns the upper bound on non-terminating pods under a correct planner.
    pub(super) fn compute_max_pods(&self) -> u16 {
        let scale_edits = self.environment.to_edits().get_max_count(EditKinds::Scale);
        let replicas = self.replicas as u16 + u16::from(scale_edits);
        let max_total = |spec: RolloutSpec| spec.get_limits().resolve_limits(replicas).max_total;
        let max_pods = max_total(self.from).max(max_total(self.to));
        let max_pods = max_pods.max(self.start.compute_max_count());
        max_pods.min(i64::from(i16::MAX) - 1) as u16
    }

    pub(super) fn count_template_edits(&self) -> u8 {
        let edits = self.environment.to_edits();
        edits.get_max_count(EditKinds::Template)
    }

    /// Counts the revisions that exist before any user edit.
    pub(super) fn count_initial_revisions(&self) -> usize {
        match self.start.sets.len() {
            0 => 2,
            sets => sets,
        }
    }

    pub(super) fn validate(&self) -> Result<(), ConfigError> {
        ConfigError::check_maximum("replicas", self.replicas, MAX_REPLICAS)?;
        let has_identical_nodes = self.scheduling.nodes.is_empty();
        let node_count = has_identical_nodes.then(|| self.get_node_count());
        self.start.validate(node_count)?;
        let new_templates = self.count_template_edits();
        let max_new_templates = MAX_REVISIONS - self.count_initial_revisions();
        ConfigError::check_maximum("environment.edits", new_templates, max_new_templates as i64)?;
        self.from.validate("from")?;
        self.to.validate("to")
    }
}

//! Input and output types of the MachineDeployment planner.

use serde::{Deserialize, Deserializer, Serialize};

use crate::kubernetes::rollout::{IntOrPercent, RolloutLimits};
use crate::planner::{PerOldReplicaSet, ReplicaCount, deserialize_count, is_default};

/// A MachineSet as the MachineDeployment controller last read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MachineSetView {
    /// `spec.replicas`.
    #[serde(deserialize_with = "deserialize_count")]
    pub spec: ReplicaCount,
    /// `status.replicas`, which includes deleting Machines.
    #[serde(deserialize_with = "deserialize_count")]
    pub replicas: ReplicaCount,
    /// `status.availableReplicas`.
    #[serde(deserialize_with = "deserialize_count")]
    pub available: ReplicaCount,
    /// `status.readyReplicas`, if it exceeds `available`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "deserialize_some_count")]
    pub ready: Option<u32>,
    /// `status.observedGeneration` is less than `metadata.generation`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unobserved: bool,
    /// No reconcile has written the status. Its nil counters are sent as 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status_unset: bool,
    /// Count of non-deleting Machines. Only for old MachineSets, before cluster-api #12830.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "deserialize_some_count")]
    pub live: Option<u32>,
    /// `status.upToDateReplicas`. Only for the new MachineSet, with in-place updates.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "deserialize_some_count")]
    pub up_to_date: Option<u32>,
    /// The update extension's response. Only for old MachineSets, with in-place updates.
    #[serde(default, skip_serializing_if = "is_default")]
    pub can_update_in_place: Option<bool>,
}

fn deserialize_some_count<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u32>, D::Error> {
    deserialize_count(input).map(|count| count.try_into().ok())
}

impl MachineSetView {
    /// Returns `live`, or `replicas` if the request omits `live`.
    pub fn count_active_machines(&self) -> ReplicaCount {
        self.live.map_or(self.replicas, ReplicaCount::from)
    }

    pub fn count_unavailable_replicas(&self) -> ReplicaCount {
        (self.spec - self.available).max(0)
    }
}

/// Planner input: a MachineDeployment and its MachineSets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    /// The MachineDeployment's `spec.replicas`.
    #[serde(deserialize_with = "deserialize_count")]
    pub replicas: ReplicaCount,
    /// `maxSurge`, or `None` under OnDelete.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_surge: Option<IntOrPercent>,
    /// `maxUnavailable`, or `None` under OnDelete.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_unavailable: Option<IntOrPercent>,
    /// The MachineSet that matches the current template.
    pub new: MachineSetView,
    /// The other MachineSets, oldest first.
    pub old: PerOldReplicaSet<MachineSetView>,
    /// Machines moved to `new` that its spec does not count yet. Only with in-place updates.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "deserialize_some_count")]
    pub pending_acknowledge: Option<u32>,
    /// Acknowledged moved Machines whose update has not started. Only with in-place updates.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "deserialize_some_count")]
    pub already_acknowledged: Option<u32>,
    /// Machines with an update in progress. Only with in-place updates.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "deserialize_some_count")]
    pub updating: Option<u32>,
    /// `spec.paused`: scale, but do not advance the rollout.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: bool,
    /// The pause prevented creation of the new MachineSet; `new` is all zeros and must not change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub new_missing: bool,
    /// Number of trailing `old` entries created after `new`, as after a rollback. Only when paused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub younger: usize,
}

impl View {
    #[inline]
    pub fn resolve_limits(&self) -> RolloutLimits {
        let or_zero = |limit: Option<IntOrPercent>| limit.unwrap_or(IntOrPercent::Count(0));
        let (surge, unavailable) = (or_zero(self.max_surge), or_zero(self.max_unavailable));
        RolloutLimits::new(self.replicas, surge, unavailable)
    }

    /// Counts the Machines in `new` that have the pending-acknowledge annotation.
    pub fn count_moved_machines(&self) -> ReplicaCount {
        let counts = [self.pending_acknowledge, self.already_acknowledged];
        counts.into_iter().flatten().map(ReplicaCount::from).sum()
    }

    #[inline]
    pub fn sum_by(&self, count: impl Fn(&MachineSetView) -> ReplicaCount) -> ReplicaCount {
        count(&self.new) + self.old.iter().map(&count).sum::<ReplicaCount>()
    }
}

/// Planner output: each MachineSet's `spec.replicas` after the reconcile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub new: ReplicaCount,
    /// In the order of `View::old`.
    pub old: PerOldReplicaSet<ReplicaCount>,
    /// Whether each old MachineSet scales down by moves to `new`. Only with in-place updates.
    #[serde(rename = "move", default, skip_serializing_if = "is_default")]
    pub moves: Option<PerOldReplicaSet<bool>>,
    /// The number of moved Machines in `new`, including those acknowledged by earlier reconciles.
    /// Only with in-place updates.
    #[serde(default, skip_serializing_if = "is_default")]
    pub acknowledged: Option<ReplicaCount>,
}

impl Plan {
    #[inline]
    pub fn from_current_specs(view: &View) -> Self {
        let mut plan = Self {
            new: view.new.spec,
            old: PerOldReplicaSet::new(),
            moves: None,
            acknowledged: None,
        };
        // `collect` would copy the whole array, including unused capacity.
        view.old.iter().for_each(|set| plan.old.push(set.spec));
        plan
    }
}

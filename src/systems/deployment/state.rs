//! Deployment state and actions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kubernetes::rollout::edits::{DesiredState, Edit};
use crate::kubernetes::rollout::pods::{FaultBudget, Phase, PodStep};
use crate::kubernetes::rollout::revisions::{MAX_REVISIONS, Revision};
use crate::kubernetes::rollout::{bounds::BoundRelaxation, writes::PendingWrites};
use crate::kubernetes::scheduler::NodeGroups;
use crate::model::clone_by_field;
use crate::planner::ReplicaCount;

/// Pod counts in a ReplicaSet's status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplicaSetStatus {
    /// Number of non-terminating pods.
    pub replicas: u16,
    /// Number of available pods.
    pub available: u16,
}

impl ReplicaSetStatus {
    #[inline]
    pub(super) fn new(replicas: u16, available: u16) -> Self {
        Self {
            replicas,
            available,
        }
    }
}

/// The annotations that record the Deployment's size when a ReplicaSet was last scaled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScaleAnnotations {
    /// The `desired-replicas` annotation.
    pub desired: u16,
    /// The `max-replicas` annotation.
    pub max: u16,
}

/// A ReplicaSet and its unscheduled pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ReplicaSet {
    pub exists: bool,
    pub spec: u16,
    /// The status stored in the API server.
    pub status: ReplicaSetStatus,
    /// The status in the Deployment controller's informer cache.
    pub(super) cached_status: ReplicaSetStatus,
    /// The status that the ReplicaSet controller has computed, and may not have written yet.
    pub(super) computed_status: ReplicaSetStatus,
    /// Zero unless a scaling-only reconcile can read the annotations.
    pub annotations: ScaleAnnotations,
    /// With stale caches: an earlier, higher spec for which pods may still be created, or 0.
    pub stale_spec: u16,
    /// Number of unscheduled pods.
    pub pending: u16,
}

impl ReplicaSet {
    #[inline]
    pub(super) fn refresh_cache(&mut self) {
        self.cached_status = self.status;
    }

    /// Also clears `stale_spec`: a deletion implies that the controller has read the current spec.
    pub(super) fn delete_pending_pod(&mut self) {
        self.pending -= 1;
        self.stale_spec = 0;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum MigrationStage {
    NotStarted,
    /// The template is written. The operator waits for a status that allows the new strategy.
    Waiting(DeploymentStatus),
    /// The template and strategy are written, and the Deployment's status is no longer read.
    Migrated,
}

/// The part of the Deployment's status that the operator reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct DeploymentStatus {
    /// `updatedReplicas` equals `replicas`.
    pub all_updated: bool,
    /// `observedGeneration` equals `metadata.generation`.
    pub observed: bool,
    /// The `all_updated` value that the last reconcile computed and has not written yet.
    pub pending_all_updated: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct PendingWrite {
    pub set: Revision,
    pub spec: u16,
    /// Zero if no scaling-only reconcile is reachable.
    pub annotations: ScaleAnnotations,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// The nodes and their bound pods.
    pub nodes: NodeGroups,
    pub desired: DesiredState,
    pub(super) replica_sets: [ReplicaSet; MAX_REVISIONS],
    pub(super) writes: PendingWrites<PendingWrite, { 2 * MAX_REVISIONS }>,
    pub(super) stage: MigrationStage,
    pub(super) relaxation: BoundRelaxation,
    /// The strategy has changed, and the controllers may still be acting on the previous one.
    pub(super) is_strategy_changing: bool,
    pub(super) fault_budget: FaultBudget,
}

clone_by_field! {
    State { nodes, desired, replica_sets, writes, stage, relaxation, is_strategy_changing, fault_budget }
}

impl State {
    #[inline]
    pub fn get_replica_set(&self, revision: Revision) -> &ReplicaSet {
        &self.replica_sets[usize::from(revision)]
    }

    #[inline]
    pub fn get_replica_set_mut(&mut self, revision: Revision) -> &mut ReplicaSet {
        &mut self.replica_sets[usize::from(revision)]
    }

    #[inline]
    pub fn compute_actual_status(&self, set: Revision) -> ReplicaSetStatus {
        let [starting, available, failed, _] = self.nodes.count_pods_by_phase(set);
        let pending = self.get_replica_set(set).pending;
        ReplicaSetStatus::new(pending + starting + available + failed, available)
    }

    #[inline]
    pub(super) fn get_spec(&self, set: Revision) -> u16 {
        self.get_replica_set(set).spec
    }

    /// Counts the non-terminating pods of `set`.
    #[inline]
    pub(super) fn count_pods(&self, set: Revision) -> u16 {
        self.compute_actual_status(set).replicas
    }

    #[inline]
    pub(super) fn count_ready_pods(&self, set: Revision) -> u16 {
        self.compute_actual_status(set).available
    }

    #[inline]
    pub(super) fn has_surplus(&self, set: Revision) -> bool {
        self.count_pods(set) > self.get_spec(set)
    }

    /// Whether `revision` has no surplus pods, and its computed, stored and cached statuses each
    /// report at most `available` available pods.
    #[inline]
    pub(super) fn is_in_sync(&self, revision: Revision, available: u16) -> bool {
        let set = self.get_replica_set(revision);
        let copies = [set.computed_status, set.status, set.cached_status];
        !self.has_surplus(revision) && copies.iter().all(|status| status.available <= available)
    }

    #[inline]
    pub fn sum_over_revisions(&self, count: impl Fn(Revision) -> u16) -> ReplicaCount {
        let counts = (0..self.desired.revisions).map(count);
        counts.map(ReplicaCount::from).sum()
    }

    #[inline]
    pub fn count_pods_in_phase(&self, phase: Phase) -> ReplicaCount {
        self.sum_over_revisions(|set| self.nodes.count_pods(set, phase))
    }

    /// Counts the non-terminating pods.
    #[inline]
    pub fn count_active_pods(&self) -> ReplicaCount {
        self.sum_over_revisions(|set| self.count_pods(set))
    }

    /// Yields the existing ReplicaSets that do not match the template, oldest first.
    #[inline]
    pub(super) fn iter_old_revisions(&self) -> impl Iterator<Item = Revision> + Clone {
        (0..self.desired.revisions)
            .filter(|&set| set != self.desired.current && self.get_replica_set(set).exists)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// The operator writes the new template and keeps the old strategy.
    WriteTemplate,
    /// The operator writes the new strategy, and the new template if it is not written yet.
    WriteEverything,

    /// The Deployment controller reads and plans. With fresh caches it also makes its first write.
    Plan,
    Write,
    /// The Deployment controller aborts its remaining writes.
    Crash,
    /// The Deployment controller writes the Deployment's status.
    Publish,
    /// The Deployment controller's informer cache receives a ReplicaSet's status.
    Refresh(Revision),

    /// A ReplicaSet creates its missing pods, or only one pod with stale caches or a ResourceQuota.
    Create(Revision),
    /// A ReplicaSet deletes an unscheduled surplus pod.
    #[serde(rename = "withdraw")]
    DeletePending(Revision),
    /// A ReplicaSet computes its status. With fresh caches it also writes the status.
    Count(Revision),
    Report(Revision),

    #[serde(untagged)]
    Pod(PodStep),
    #[serde(untagged)]
    Edit(Edit),
}

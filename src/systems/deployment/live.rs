//! The `start` key of a model: a live state to use as the initial state.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::state::{ReplicaSetStatus, ScaleAnnotations};
use crate::kubernetes::rollout::bounds::MAX_REPLICAS;
use crate::kubernetes::rollout::revisions::{MAX_REVISIONS, Revision};
use crate::kubernetes::scheduler::{Placement, StartNode, StartPod};
use crate::model::ConfigError;
use crate::planner::is_default;

/// A live state. ReplicaSets are referenced by their index in `sets`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct LiveState {
    /// The ReplicaSets, oldest first.
    pub sets: Vec<InitialReplicaSet>,
    /// Index of the ReplicaSet that matches the template. Default: the last.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "u8")]
    pub current: Option<Revision>,
    /// The Deployment is paused.
    #[serde(skip_serializing_if = "is_default")]
    pub paused: bool,
    /// The nodes that host or exclude a pod. All other nodes are empty.
    pub nodes: Vec<StartNode>,
}

/// A live ReplicaSet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct InitialReplicaSet {
    /// The name in traces.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// The template has been written, but the ReplicaSet does not exist yet.
    #[serde(skip_serializing_if = "is_default")]
    pub missing: bool,
    /// `spec.replicas`.
    pub spec: u16,
    /// The reported status. Default: the actual pod counts.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "ReplicaSetStatus")]
    pub status: Option<ReplicaSetStatus>,
    /// The `desired-replicas` and `max-replicas` annotations. Default: up to date.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "ScaleAnnotations")]
    pub sized_for: Option<ScaleAnnotations>,
    /// Number of unscheduled pods.
    pub pending: u16,
    /// No pod of this ReplicaSet will become ready.
    #[serde(skip_serializing_if = "is_default")]
    pub never_ready: bool,
    /// The placement rule that applies to pods of later revisions.
    pub placement: Placement,
    /// Indices of the ReplicaSets whose pods match this ReplicaSet's required anti-affinity.
    pub repels: Vec<Revision>,
    /// Indices of the ReplicaSets with a conflicting host port.
    pub shares_ports_with: Vec<Revision>,
}

impl LiveState {
    pub(super) fn is_live(&self) -> bool {
        !self.sets.is_empty()
    }

    pub(super) fn get_current_revision(&self) -> Revision {
        let last = self.sets.len().saturating_sub(1) as Revision;
        self.current.unwrap_or(last)
    }

    pub(super) fn count_excluding_nodes(&self) -> u32 {
        let exclusions = self.nodes.iter().map(|node| &node.excluded_revisions);
        exclusions.filter(|excluded| !excluded.is_empty()).count() as u32
    }

    fn iter_pods(&self) -> impl Iterator<Item = &StartPod> {
        self.nodes.iter().flat_map(|node| &node.pods)
    }

    /// Returns an upper bound on the pod count, spec, status and annotations of every ReplicaSet.
    pub(super) fn compute_max_count(&self) -> i64 {
        let counts = self.sets.iter().map(|set| {
            let status = set.status.unwrap_or_default();
            let ScaleAnnotations { desired, max } = set.sized_for.unwrap_or_default();
            let max_reported = status.replicas.max(status.available);
            i64::from(set.spec.max(max_reported).max(desired).max(max))
        });
        let pending: i64 = self.sets.iter().map(|set| i64::from(set.pending)).sum();
        counts.fold(pending + self.iter_pods().count() as i64, i64::max)
    }

    pub(super) fn validate(&self, nodes: Option<u32>) -> Result<(), ConfigError> {
        let set_count = self.sets.len();
        ConfigError::check_maximum("start.sets", set_count as i64, MAX_REVISIONS as i64)?;
        ConfigError::check_maximum("start", self.compute_max_count(), 2 * MAX_REPLICAS)?;
        if !self.is_live() && !is_default(self) {
            return Err(ConfigError::new("start", "`sets` must not be empty"));
        }
        let live_count = self.nodes.len();
        if let Some(nodes) = nodes.filter(|&nodes| live_count > nodes as usize) {
            let message = format!("{nodes} is less than the {live_count} nodes in start.nodes");
            return Err(ConfigError::new_conflict("nodes", message));
        }
        let sets = self.sets.iter();
        let rules = sets.flat_map(|set| [&set.repels, &set.shares_ports_with]);
        let exclusions = self.nodes.iter().map(|node| &node.excluded_revisions);
        let owners = self.iter_pods().map(|pod| &pod.set).chain(&self.current);
        let mut referenced = rules.chain(exclusions).flatten().chain(owners);
        if let Some(index) = referenced.find(|&&index| usize::from(index) >= set_count) {
            let message = format!(
                "ReplicaSet index {index} is out of range: `sets` has {set_count} entries, indexed from 0"
            );
            return Err(ConfigError::new("start", message));
        }
        let is_missing_with_pods = |(index, set): (Revision, &InitialReplicaSet)| {
            set.missing
                && (set.spec + set.pending > 0 || self.iter_pods().any(|pod| pod.set == index))
        };
        if (0..).zip(&self.sets).any(is_missing_with_pods) {
            let message = "a ReplicaSet with `missing: true` must have spec 0 and no pods";
            return Err(ConfigError::new("start.sets", message));
        }
        Ok(())
    }
}

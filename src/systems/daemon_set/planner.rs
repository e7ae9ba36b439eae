//! The DaemonSet controller of Kubernetes 1.34, from `daemon_controller.go` and `update.go`.

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use crate::kubernetes::rollout::strategy::{StrategyType, UpdateStrategyNames};
use crate::kubernetes::rollout::{IntOrPercent, pods::Phase, pods::PodStateNames};
use crate::planner::{PlannerError, PlannerKind, PlannerVersion, ReplicaCount, deserialize_count};
use crate::planner::{ReasonSink, ReasonSubject};

/// Maximum number of pods per node in a request, and of outcomes per node group in a plan.
pub const MAX_PODS: usize = 8;

#[derive(Debug)]
pub struct DaemonSetPlanner;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ControllerVersion {
    /// Before kubernetes#123232: an unready old pod does not count against `maxUnavailable`.
    Before123232,
    /// Kubernetes 1.34.
    Current,
}

/// Whether a pod matches the DaemonSet's current template.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PodRevision {
    Old,
    New,
}

/// A pod that is bound to its node, or pending for that node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pod {
    pub revision: PodRevision,
    #[serde(rename = "state", with = "PodStateNames")]
    pub phase: Phase,
}

/// A group of `count` nodes with identical pods.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NodeGroupView {
    /// Oldest first.
    pub pods: ArrayVec<Pod, MAX_PODS>,
    #[serde(deserialize_with = "deserialize_count")]
    pub count: ReplicaCount,
}

/// Input of one reconcile.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    /// `OnDelete` ignores `max_unavailable` and `max_surge`.
    #[serde(with = "UpdateStrategyNames")]
    pub strategy: StrategyType,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<IntOrPercent>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_surge: Option<IntOrPercent>,
    /// The template is that of an earlier revision. The built-in planners ignore this field.
    #[serde(default)]
    pub rollback: bool,
    /// Every node that should run a pod. Selected in list order here, and at random upstream.
    pub nodes: Vec<NodeGroupView>,
}

/// The writes to `count` nodes of one node group.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NodeWrites {
    /// Whether to create a pod from the current template.
    pub create: bool,
    /// Indices into `NodeGroupView::pods` to delete, ascending.
    pub delete: ArrayVec<u8, MAX_PODS>,
    #[serde(deserialize_with = "deserialize_count")]
    pub count: ReplicaCount,
}

/// Node counts. Each node is classified by its oldest pod, even if that pod is terminating.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// Nodes that have a pod.
    pub scheduled: ReplicaCount,
    /// Nodes whose oldest pod has the current template.
    pub updated: ReplicaCount,
    /// Nodes whose oldest pod is ready.
    pub available: ReplicaCount,
}

/// Output of one reconcile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// The outcomes of each node group, in ascending order.
    pub nodes: Vec<ArrayVec<NodeWrites, MAX_PODS>>,
    pub status: Status,
}

impl NodeWrites {
    pub fn has_writes(&self) -> bool {
        self.count > 0 && (self.create || !self.delete.is_empty())
    }

    fn add_deletion(&mut self, pod_index: u8) {
        let position = self.delete.partition_point(|&other| other < pod_index);
        self.delete.insert(position, pod_index);
    }
}

/// Resolves `maxSurge` or `maxUnavailable` against `node_count`. Percentages of both round up.
pub fn resolve_limit(limit: IntOrPercent, node_count: ReplicaCount) -> ReplicaCount {
    limit.resolve_count(node_count, true)
}

impl View {
    fn count_nodes(&self) -> ReplicaCount {
        self.nodes.iter().map(|group| group.count).sum()
    }

    fn compute_status(&self) -> Status {
        let mut status = Status::default();
        for NodeGroupView { pods, count } in &self.nodes {
            if let Some(oldest) = pods.first() {
                status.scheduled += count;
                status.updated += count * ReplicaCount::from(oldest.revision == PodRevision::New);
                status.available += count * ReplicaCount::from(oldest.phase.has_ready_condition());
            }
        }
        status
    }
}

/// Index and readiness of the non-terminating old and new pod that `manage_node` retains.
#[derive(Clone, Copy, Default)]
struct RetainedPods {
    old: Option<(u8, bool)>,
    new: Option<(u8, bool)>,
}

/// Upstream's `manage`: retains one pod per node or, if `has_surge`, one old and one new pod until
/// the new pod is ready or the old pod is unready.
fn manage_node(group: &NodeGroupView, has_surge: bool) -> (NodeWrites, RetainedPods) {
    let (mut outcome, mut retained) = (NodeWrites::default(), RetainedPods::default());
    let pods = (0..).zip(&group.pods);
    let active_pods = pods.filter(|(_, pod)| pod.phase.is_active());
    for (rank, (pod_index, pod)) in active_pods.clone().enumerate() {
        let slot = match pod.revision {
            PodRevision::Old => &mut retained.old,
            PodRevision::New => &mut retained.new,
        };
        match slot.is_none() && (has_surge || rank == 0) {
            true => *slot = Some((pod_index, pod.phase == Phase::Ready)),
            false => outcome.add_deletion(pod_index),
        }
    }
    if let (Some((pod_index, old_is_ready)), Some((_, new_is_ready))) = (retained.old, retained.new)
        && (new_is_ready || !old_is_ready)
    {
        outcome.add_deletion(pod_index);
        retained.old = None;
    }
    // Without surge, even a terminating pod blocks the creation of its replacement.
    outcome.create = group.pods.is_empty() || (has_surge && active_pods.count() == 0);
    outcome.count = group.count;
    (outcome, retained)
}

fn uses_budget(algorithm: ControllerVersion, has_surge: bool, retained: RetainedPods) -> bool {
    match (retained.old, retained.new) {
        _ if has_surge => retained.old.is_some() && retained.new.is_some(),
        (Some((_, is_ready)), _) => !is_ready && algorithm != ControllerVersion::Before123232,
        (None, new) => !new.is_some_and(|(_, is_ready)| is_ready),
    }
}

impl PlannerKind for DaemonSetPlanner {
    type Algorithm = ControllerVersion;
    type View = View;
    type Plan = Plan;

    const VERSIONS: &'static [PlannerVersion<ControllerVersion>] = &[
        PlannerVersion {
            name: "k8s-daemon-set",
            description: "Kubernetes' DaemonSet controller",
            algorithm: ControllerVersion::Current,
        },
        PlannerVersion {
            name: "k8s-daemon-set@before-123232",
            description: "replaces an unready old pod without counting it against maxUnavailable",
            algorithm: ControllerVersion::Before123232,
        },
    ];

    fn compute_plan(
        algorithm: ControllerVersion,
        view: &View,
        reasons: &mut impl ReasonSink,
    ) -> Result<Plan, PlannerError> {
        let is_rolling = view.strategy == StrategyType::RollingUpdate;
        let node_count = view.count_nodes();
        let resolve = |limit: Option<_>| limit.map_or(0, |limit| resolve_limit(limit, node_count));
        let max_surge = resolve(view.max_surge);
        let max_unavailable = resolve(view.max_unavailable).max(1);
        let has_surge = is_rolling && max_surge > 0;
        let (limit_name, limit, condition) = match has_surge {
            true => ("maxSurge", max_surge, "with two pods"),
            false => ("maxUnavailable", max_unavailable, "without a ready pod"),
        };
        let is_counted =
            |group: &_| uses_budget(algorithm, has_surge, manage_node(group, has_surge).1);
        let counted_groups = view.nodes.iter().filter(|group| is_counted(group));
        let used: ReplicaCount = counted_groups.map(|group| group.count).sum();
        let mut budget = (limit - used).max(0);

        let plan_group = |(index, group): (usize, &NodeGroupView)| {
            let subject = ReasonSubject::Entry(index);
            let (mut remaining, RetainedPods { old, new }) = manage_node(group, has_surge);
            let mut updated = remaining.clone();
            updated.count = 0;
            if has_surge && !remaining.delete.is_empty() {
                reasons.add_reason(subject, format_args!("the pod is redundant on its node"));
            }
            if is_rolling && let (Some((pod_index, is_ready)), None) = (old, new) {
                if is_ready {
                    let reason = format_args!("{limit_name} {limit}, nodes {condition}: {used}");
                    reasons.add_reason(subject, reason);
                    updated.count = budget.min(group.count);
                    budget -= updated.count;
                } else {
                    let reason = "an unready old pod is replaced regardless of";
                    reasons.add_reason(subject, format_args!("{reason} {limit_name}"));
                    updated.count = group.count;
                }
                match has_surge {
                    true => updated.create = true,
                    false => updated.add_deletion(pod_index),
                }
                remaining.count -= updated.count;
            }
            let mut outcomes = ArrayVec::from_iter([remaining, updated]);
            outcomes.retain(|outcome| outcome.count > 0);
            outcomes.sort_unstable();
            outcomes
        };
        Ok(Plan {
            nodes: view.nodes.iter().enumerate().map(plan_group).collect(),
            status: view.compute_status(),
        })
    }

    fn validate_view(_: ControllerVersion, view: &View) -> Result<(), String> {
        let limits = [view.max_unavailable, view.max_surge];
        if view.count_nodes() > i32::MAX.into() {
            Err(format!("`nodes` must total at most {} nodes", i32::MAX))
        } else if view.strategy == StrategyType::RollingUpdate && limits.contains(&None) {
            Err("RollingUpdate requires `maxUnavailable` and `maxSurge`".to_owned())
        } else {
            Ok(())
        }
    }

    fn validate_plan(view: &View, plan: &Plan) -> Result<(), String> {
        let (expected, actual) = (view.nodes.len(), plan.nodes.len());
        if expected != actual {
            return Err(format!("`nodes` has {actual} entries, expected {expected}"));
        }
        for (index, (group, outcomes)) in view.nodes.iter().zip(&plan.nodes).enumerate() {
            let count = group.count;
            let total: ReplicaCount = outcomes.iter().map(|outcome| outcome.count).sum();
            if total != count {
                return Err(format!("the counts of nodes[{index}] must sum to {count}"));
            }
            let mut deleted = outcomes.iter().flat_map(|outcome| &outcome.delete);
            if let Some(pod_index) = deleted.find(|&&pod| usize::from(pod) >= group.pods.len()) {
                return Err(format!("nodes[{index}] has no pod at index {pod_index}"));
            }
        }
        Ok(())
    }

    fn has_same_effect(_: &View, left: &Plan, right: &Plan) -> bool {
        let list_writes = |outcomes: &ArrayVec<NodeWrites, MAX_PODS>| {
            let mut writes = outcomes.clone();
            writes.retain(|outcome| outcome.has_writes());
            writes.sort_unstable();
            writes
        };
        let mut pairs = left.nodes.iter().zip(&right.nodes);
        pairs.all(|(left, right)| list_writes(left) == list_writes(right))
    }

    fn measure_view(view: &View) -> u64 {
        let measure_group =
            |group: &NodeGroupView| group.count.unsigned_abs() * (2 + group.pods.len() as u64);
        view.nodes.iter().map(measure_group).sum()
    }
}

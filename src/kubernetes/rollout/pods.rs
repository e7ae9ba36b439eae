//! Lifecycle of a pod or Machine.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{bounds::BoundRelaxation, revisions::Revision};
use crate::model::{Codec, InstanceStatus, bits_for};

/// Lifecycle phase of a pod or Machine, in chronological order. Model files and stored actions
/// contain only the phases that a modelled pod has on a node.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    #[serde(skip)]
    Unscheduled,
    /// Scheduled, but not ready yet.
    Starting,
    Ready,
    /// Not ready, after having been ready.
    Failed,
    /// Being deleted, but still reported as ready or available.
    #[serde(skip)]
    TerminatingAvailable,
    /// Being deleted. The pod no longer counts towards its ReplicaSet, but still occupies its node.
    Terminating,
}

impl Phase {
    pub const ALL: [Self; 6] = [
        Self::Unscheduled,
        Self::Starting,
        Self::Ready,
        Self::Failed,
        Self::TerminatingAvailable,
        Self::Terminating,
    ];

    /// Whether the instance has no `deletionTimestamp`.
    pub fn is_active(self) -> bool {
        self <= Self::Failed
    }

    /// Whether the workload's status counts the pod as ready.
    pub fn has_ready_condition(self) -> bool {
        matches!(self, Self::Ready | Self::TerminatingAvailable)
    }

    /// Returns the index of a scheduled pod's phase in a node's pod counts.
    #[inline(always)]
    pub fn to_count_index(self) -> usize {
        match self {
            Self::Unscheduled | Self::Starting => 0,
            Self::Ready => 1,
            Self::Failed => 2,
            Self::TerminatingAvailable | Self::Terminating => 3,
        }
    }
}

/// A pod's `state` in a StatefulSet or DaemonSet planner request.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Phase", rename_all = "camelCase")]
pub enum PodStateNames {
    #[serde(rename = "pending")]
    Unscheduled,
    #[serde(rename = "unready")]
    Starting,
    Ready,
    Terminating,
    #[serde(rename = "terminatingReady")]
    TerminatingAvailable,
    #[serde(skip)]
    Failed,
}

/// Status and label of each phase, in snapshot order. `None` means unscheduled.
pub const PHASES: [(Option<Phase>, InstanceStatus, &str); 5] = [
    (Some(Phase::Ready), InstanceStatus::Ready, "ready"),
    (Some(Phase::Starting), InstanceStatus::Starting, "starting"),
    (None, InstanceStatus::Waiting, "unscheduled"),
    (Some(Phase::Failed), InstanceStatus::Failed, "failed"),
    (
        Some(Phase::Terminating),
        InstanceStatus::Terminating,
        "terminating",
    ),
];

/// Index of a group of equal nodes.
pub type NodeGroupIndex = u16;

/// Phase transition of one pod on one node. `None` means that the pod is not on the node.
#[derive(Clone, Copy, Debug)]
pub struct PodTransition {
    pub revision: Revision,
    pub group: NodeGroupIndex,
    pub from: Option<Phase>,
    pub to: Option<Phase>,
}

/// One pod lifecycle step. A system's `Action` wraps it in a `#[serde(untagged)]` variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PodStep {
    Bind(Revision, NodeGroupIndex),
    Ready(Revision, NodeGroupIndex),
    /// The owning controller deletes the pod.
    Delete(Revision, NodeGroupIndex, Phase),
    #[serde(rename = "gone")]
    Terminated(Revision, NodeGroupIndex),
    /// The pod becomes unready.
    Fail(Revision, NodeGroupIndex),
    /// A failed pod is deleted so that it is replaced.
    Replace(Revision, NodeGroupIndex),
    Evict(Revision, NodeGroupIndex),
}

impl PodStep {
    #[inline]
    pub fn to_transition(self) -> PodTransition {
        use Phase::{Failed, Ready, Starting, Terminating};
        let (revision, group, from, to) = match self {
            Self::Bind(set, group) => (set, group, None, Some(Starting)),
            Self::Ready(set, group) => (set, group, Some(Starting), Some(Ready)),
            Self::Fail(set, group) => (set, group, Some(Ready), Some(Failed)),
            Self::Delete(set, group, phase) => (set, group, Some(phase), Some(Terminating)),
            Self::Replace(set, group) => (set, group, Some(Failed), Some(Terminating)),
            Self::Evict(set, group) => (set, group, Some(Ready), Some(Terminating)),
            Self::Terminated(set, group) => (set, group, Some(Terminating), None),
        };
        PodTransition {
            revision,
            group,
            from,
            to,
        }
    }

    /// Whether the trace shows the pod as the actor, rather than the scheduler or a controller.
    pub fn is_pod_actor(self) -> bool {
        !matches!(self, Self::Bind(..) | Self::Delete(..))
    }

    /// Returns the trace message for `pod`. `node` is `None` if nodes are not named.
    pub fn describe_step(self, pod: &str, node: Option<&str>) -> String {
        let node_suffix = |word| node.map_or(String::new(), |node| format!(" {word} {node}"));
        match self {
            Self::Bind(..) => format!("binds {pod}{}", node_suffix("to")),
            Self::Delete(_, _, Phase::Ready) => format!("deletes {pod}{}", node_suffix("on")),
            Self::Delete(..) => format!("deletes {pod}{}, which is not ready", node_suffix("on")),
            Self::Ready(..) => "becomes ready".to_owned(),
            Self::Terminated(..) => format!("finishes terminating{}", node_suffix("on")),
            Self::Fail(..) => "fails".to_owned(),
            Self::Replace(..) => "is deleted after failing".to_owned(),
            Self::Evict(..) => format!("is evicted{}", node_suffix("from")),
        }
    }
}

/// Remaining number of failures and evictions of ready pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FaultBudget {
    pub failures: u8,
    pub evictions: u8,
}

impl FaultBudget {
    /// Decrements the budget and relaxes the bounds if `step` is a failure or eviction.
    #[inline]
    pub fn record_step(&mut self, step: PodStep, relaxation: &mut BoundRelaxation) {
        match step {
            PodStep::Fail(..) => self.failures -= 1,
            PodStep::Evict(..) => self.evictions -= 1,
            _ => return,
        }
        relaxation.failed_count += 1;
    }

    #[inline(always)]
    pub fn encode_state(&mut self, max: Self, codec: &mut impl Codec) {
        let Self {
            failures,
            evictions,
        } = self;
        codec.encode_number(bits_for(max.failures.into()), failures);
        codec.encode_number(bits_for(max.evictions.into()), evictions);
    }
}

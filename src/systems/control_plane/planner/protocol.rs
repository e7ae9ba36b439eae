//! Input and output types of the KubeadmControlPlane planner.

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use crate::planner::{ReplicaCount, deserialize_count, is_default};

/// Maximum length of `View::machines` and of `View::strays`.
pub const MAX_MACHINES: usize = 16;

/// An index into `View::machines` or `View::strays`.
pub type MachineIndex = u8;

/// A failure domain, numbered from 0.
pub type DomainIndex = u8;

/// A member's status in etcd's member list, independent of whether its process is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MemberStatus {
    /// Not listed.
    None,
    /// A learner that has never started, and so has no name to match a Node.
    Unstarted,
    Learner,
    Voter,
    /// A voter with an active etcd alarm.
    Alarm,
}

/// Health of a Machine's four static pods, ordered from most to least healthy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StaticPodHealth {
    Healthy,
    /// The API server pod is not ready.
    ApiDown,
    /// Neither the etcd pod nor the API server pod is ready.
    EtcdDown,
    /// The Node is missing or unreachable.
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DeletionPhase {
    #[default]
    No,
    Draining,
    /// Drained, and blocked by the pre-terminate hook.
    AtHook,
    /// The pre-terminate hook is removed, so the host can be deleted.
    Released,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Machine {
    pub up_to_date: bool,
    /// Whether the Machine has a Node. Without one, its member is in `View::strays`.
    pub node: bool,
    /// Status of the etcd member with the same name as the Node.
    pub member: MemberStatus,
    pub pods: StaticPodHealth,
    /// Whether a MachineHealthCheck has marked the Machine for remediation.
    pub marked: bool,
    /// Whether the Machine has the `delete-machine` annotation.
    pub delete_mark: bool,
    /// Deleting Machines are assumed to have been deleted oldest first.
    pub deleting: DeletionPhase,
    /// A value >= `View::domains` is a failure domain that the cluster no longer lists.
    pub domain: Option<DomainIndex>,
    /// Whether the Machine's member is the etcd leader.
    pub leader: bool,
}

/// An etcd member that matches no Machine's Node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OrphanedMember {
    pub member: MemberStatus,
    pub leader: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    #[serde(deserialize_with = "deserialize_count")]
    pub replicas: ReplicaCount,
    /// 1 scales up before scaling down; 0 scales down first.
    #[serde(deserialize_with = "deserialize_count")]
    pub max_surge: ReplicaCount,
    /// Number of failure domains that the cluster lists.
    pub domains: DomainIndex,
    /// Whether the `remediation-in-progress` annotation is set and newer than every Machine.
    pub remediating: bool,
    /// Whether etcd's member list request succeeds.
    pub etcd_answers: bool,
    /// Sorted oldest first.
    pub machines: ArrayVec<Machine, MAX_MACHINES>,
    /// The orphaned etcd members. Those with a name are sorted by name.
    pub strays: ArrayVec<OrphanedMember, MAX_MACHINES>,
}

/// The reason that a reconcile waits or returns an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum BlockReason {
    /// A Machine fails the preflight check for scaling.
    Preflight,
    Deleting,
    /// etcd would lose quorum.
    Quorum,
    /// No remaining Machine would have all static pods healthy.
    Components,
    NoMemberList,
    /// No other member can become the etcd leader.
    Leadership,
}

/// The reason that a marked Machine is not remediated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RemediationBlocker {
    /// No Machine has been created since the previous remediation.
    Remediating,
    LastMachine,
    /// An unmarked Machine has no Node yet.
    Provisioning,
    NoMemberList,
    /// The component check or the etcd quorum check fails.
    Unsafe,
}

/// The single operation that a reconcile performs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase")]
#[serde(rename_all_fields = "camelCase")]
pub enum Operation {
    /// Creates a Machine in `domain`, which is `None` without failure domains.
    Create {
        #[serde(default, skip_serializing_if = "is_default")]
        domain: Option<DomainIndex>,
    },
    /// Deletes `machine` for a rollout or scale-down. Older versions set `member_removed`.
    Delete {
        machine: MachineIndex,
        #[serde(default, skip_serializing_if = "is_default")]
        member_removed: bool,
    },
    /// Deletes `machine` because a MachineHealthCheck marked it.
    Remediate {
        machine: MachineIndex,
        #[serde(default, skip_serializing_if = "is_default")]
        member_removed: bool,
    },
    /// Removes the pre-terminate hook of `machine`, after its etcd member if `member_removed`.
    Release {
        machine: MachineIndex,
        member_removed: bool,
    },
    /// Removes the etcd member at index `stray` of `View::strays`.
    RemoveStray { stray: MachineIndex },
    /// Waits without returning an error.
    Wait { why: BlockReason },
    /// Returns an error, so the reconcile is retried.
    Error { why: BlockReason },
    /// No operation is needed, which does not imply that the Machines are healthy.
    None,
}

/// One possible outcome of a reconcile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    #[serde(flatten)]
    pub intent: Operation,
    /// The Machine that etcd leadership is forwarded to before `intent` is applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub leader_to: Option<MachineIndex>,
    /// Set if remediation was blocked and the reconcile continued with scaling.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refused: Option<RemediationBlocker>,
    /// Whether the `remediation-in-progress` annotation is set after the reconcile.
    pub remediating: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// The decision when the lowest failure domain wins ties.
    #[serde(flatten)]
    pub decision: Decision,
    /// The other possible decisions: upstream breaks ties between failure domains at random.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ties: Vec<Decision>,
}

impl Plan {
    pub fn iter_decisions(&self) -> impl Iterator<Item = &Decision> + Clone {
        [&self.decision].into_iter().chain(&self.ties)
    }
}

impl Decision {
    pub(super) fn without_reasons(&self) -> Self {
        let mut decision = *self;
        decision.refused = None;
        if let Operation::Wait { .. } | Operation::Error { .. } = self.intent {
            decision.intent = Operation::None;
        }
        decision
    }
}

//! Lifecycle of a control plane Machine with a stacked etcd member.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::planner::Machine as MachineView;
use super::planner::{DeletionPhase, DomainIndex, MemberStatus, StaticPodHealth};
use crate::kubernetes::rollout::revisions::Revision;
use crate::model::{Codec, bits_for};

/// The component that fails on a Machine. Failures are permanent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    /// The Node reports a condition that fails a MachineHealthCheck, while all pods keep running.
    Node,
    /// The API server fails.
    ApiServer,
    /// The etcd member fails, and therefore the API server too.
    Etcd,
    /// The entire host fails, possibly while it is still joining.
    Host,
}

impl FailureKind {
    pub fn describe_failure(self) -> &'static str {
        match self {
            Self::Node => "an unhealthy Node condition",
            Self::ApiServer => "an API server failure",
            Self::Etcd => "an etcd failure",
            Self::Host => "a host failure",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Membership {
    /// Added as a learner, and not started.
    Unstarted,
    Learner,
    Voter,
    /// Not added yet.
    #[default]
    Absent,
    Removed,
}

impl Membership {
    pub fn to_member_status(self) -> MemberStatus {
        match self {
            Self::Unstarted => MemberStatus::Unstarted,
            Self::Learner => MemberStatus::Learner,
            Self::Voter => MemberStatus::Voter,
            Self::Absent | Self::Removed => MemberStatus::None,
        }
    }
}

/// A Machine lifecycle step that the KubeadmControlPlane controller does not perform.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MachineStep {
    /// kubeadm adds, starts or promotes the etcd member.
    Join,
    /// The kubelet registers the Node.
    Register,
    /// The API server becomes ready.
    Serve,
    Fail(FailureKind),
    /// The Node and pod conditions report the failure.
    #[serde(rename = "notice")]
    ReportFailure,
    /// A MachineHealthCheck marks the Machine for remediation.
    Mark,
    /// The Node drain completes.
    Drain,
    /// The host and the Machine object are deleted.
    #[serde(rename = "gone")]
    Finalize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Machine {
    pub revision: Revision,
    pub domain: DomainIndex,
    pub member: Membership,
    pub is_leader: bool,
    pub has_node: bool,
    pub api_started: bool,
    pub failure: Option<FailureKind>,
    /// Whether `failure` is not yet reported in the Node or pod conditions.
    pub has_stale_health: bool,
    pub marked: bool,
    pub deleting: DeletionPhase,
}

impl Machine {
    pub fn is_etcd_running(&self) -> bool {
        matches!(self.member, Membership::Learner | Membership::Voter)
            && !matches!(self.failure, Some(FailureKind::Etcd | FailureKind::Host))
    }

    pub fn is_running_voter(&self) -> bool {
        self.member == Membership::Voter && self.is_etcd_running()
    }

    /// An API server connects only to the etcd member on the same host.
    pub fn is_api_serving(&self) -> bool {
        self.api_started && self.is_running_voter() && self.failure != Some(FailureKind::ApiServer)
    }

    pub fn is_healthy(&self) -> bool {
        self.is_api_serving()
            && self.has_node
            && self.failure.is_none()
            && self.deleting == DeletionPhase::No
    }

    /// Steps whose Machine-local preconditions hold. The system checks the cluster-wide ones.
    pub fn list_enabled_steps(&self) -> impl Iterator<Item = MachineStep> + use<> {
        use FailureKind::{ApiServer, Etcd, Host, Node};
        use MachineStep::{Drain, Fail, Finalize, Join, Mark, Register, ReportFailure, Serve};
        let (can_fail, is_active) = (self.failure.is_none(), self.deleting == DeletionPhase::No);
        let can_join = match self.member {
            Membership::Absent | Membership::Unstarted => self.failure.is_none(),
            Membership::Learner => self.is_etcd_running(),
            Membership::Voter | Membership::Removed => false,
        };
        let steps = [
            (can_join, Join),
            (self.is_etcd_running() && !self.has_node, Register),
            (self.is_running_voter() && !self.api_started, Serve),
            (self.has_stale_health, ReportFailure),
            (!self.marked, Mark),
            (self.deleting == DeletionPhase::Draining, Drain),
            (self.deleting == DeletionPhase::Released, Finalize),
            (can_fail && self.has_node && is_active, Fail(Node)),
            (can_fail && self.is_api_serving(), Fail(ApiServer)),
            (can_fail && self.is_etcd_running(), Fail(Etcd)),
            (can_fail && self.member != Membership::Removed, Fail(Host)),
        ];
        let steps = steps.into_iter();
        steps.filter_map(|(is_enabled, step)| is_enabled.then_some(step))
    }

    /// With `has_lag`, a pod or host failure is reported only by a later step.
    pub fn apply_step(&mut self, step: MachineStep, has_lag: bool) {
        match (step, self.member) {
            (MachineStep::Join, Membership::Absent) => self.member = Membership::Unstarted,
            (MachineStep::Join, Membership::Unstarted) => self.member = Membership::Learner,
            (MachineStep::Join, _) => self.member = Membership::Voter,
            (MachineStep::Register, _) => {
                self.has_node = true;
                // Registration clears a remediation mark caused by the Node startup timeout.
                self.marked &= self.failure.is_some();
            }
            (MachineStep::Serve, _) => self.api_started = true,
            (MachineStep::Fail(failure), _) => {
                self.failure = Some(failure);
                self.has_stale_health = has_lag && self.has_node && failure != FailureKind::Node;
            }
            (MachineStep::ReportFailure, _) => self.has_stale_health = false,
            (MachineStep::Mark, _) => self.marked = true,
            (MachineStep::Drain, _) => self.deleting = DeletionPhase::AtHook,
            (MachineStep::Finalize, _) => {}
        }
    }

    pub fn start_deletion(&mut self) {
        if self.deleting == DeletionPhase::No {
            self.deleting = DeletionPhase::Draining;
        }
    }

    /// Has no effect unless the Machine is deleting, because the controller restores the hook.
    pub fn remove_pre_terminate_hook(&mut self) {
        if self.deleting != DeletionPhase::No {
            self.deleting = DeletionPhase::Released;
        }
    }

    /// Converts to planner input, given the `current` template. Without quorum, pods are `Unknown`.
    pub fn to_input(self, current: Revision, has_domain: bool, has_quorum: bool) -> MachineView {
        let mut observed = self;
        observed.failure = self.failure.filter(|_| !self.has_stale_health);
        MachineView {
            up_to_date: self.revision == current,
            node: self.has_node,
            member: match self.has_node {
                true => self.member.to_member_status(),
                false => MemberStatus::None,
            },
            pods: match observed.failure {
                Some(FailureKind::Host) => StaticPodHealth::Unknown,
                _ if !(has_quorum && observed.has_node) => StaticPodHealth::Unknown,
                _ if !observed.is_etcd_running() => StaticPodHealth::EtcdDown,
                _ if !observed.is_api_serving() => StaticPodHealth::ApiDown,
                _ => StaticPodHealth::Healthy,
            },
            marked: self.marked,
            delete_mark: false,
            deleting: self.deleting,
            domain: has_domain.then_some(self.domain),
            leader: self.is_leader && self.has_node,
        }
    }

    #[inline(always)]
    pub fn encode_state(&mut self, revisions: u8, domains: u8, codec: &mut impl Codec) {
        use DeletionPhase::{AtHook, Draining, No, Released};
        use FailureKind::{ApiServer, Etcd, Host, Node};
        use Membership::{Absent, Learner, Removed, Unstarted, Voter};
        let Self {
            revision,
            domain,
            member,
            is_leader,
            has_node,
            api_started,
            failure,
            has_stale_health,
            marked,
            deleting,
        } = self;
        codec.encode_number(bits_for(u64::from(revisions) - 1), revision);
        codec.encode_number(bits_for(domains.saturating_sub(1).into()), domain);
        codec.encode_variant(&[Voter, Absent, Unstarted, Learner, Removed], member);
        let failures = [None, Some(Node), Some(ApiServer), Some(Etcd), Some(Host)];
        codec.encode_variant(&failures, failure);
        codec.encode_variant(&[No, Draining, AtHook, Released], deleting);
        for flag in [is_leader, has_node, api_started, has_stale_health, marked] {
            codec.encode_flag(flag);
        }
    }
}

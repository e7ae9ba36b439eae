//! The KubeadmControlPlane controller, with stacked etcd and without in-place updates.
//!
//! It follows `controlplane/kubeadm/reconcilers/kubeadmcontrolplane/` of cluster-api ae7ff047db.

mod health;
mod protocol;
mod reconciler;

pub use protocol::{BlockReason, Decision, DeletionPhase, DomainIndex, MAX_MACHINES, Machine};
pub use protocol::{MachineIndex, MemberStatus, Operation, OrphanedMember, Plan};
pub use protocol::{RemediationBlocker, StaticPodHealth, View};

use self::reconciler::Reconciler;
use crate::planner::{PlannerError, PlannerKind, PlannerVersion, ReasonSink};

#[derive(Debug)]
pub struct ControlPlanePlanner;

/// Controller versions, oldest first. Each version also lacks the fixes of all later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Algorithm {
    /// The preflight check includes the Machine selected for deletion.
    Before3977,
    /// Scale-down selects a Machine regardless of its health.
    Before10196,
    /// The etcd member is removed before its Machine is deleted and drained.
    Before11137,
    /// Remediation selects the oldest marked Machine instead of the least healthy one.
    Before11716,
    /// Replacing a remediated Machine requires the full preflight check.
    Before13352,
    /// An unstarted orphaned member is never removed from etcd.
    Before13685,
    Current,
}

impl PlannerKind for ControlPlanePlanner {
    type Algorithm = Algorithm;
    type View = View;
    type Plan = Plan;

    const VERSIONS: &'static [PlannerVersion<Algorithm>] = &[
        PlannerVersion {
            name: "capi-control-plane",
            description: "Cluster API's KubeadmControlPlane controller",
            algorithm: Algorithm::Current,
        },
        PlannerVersion {
            name: "capi-control-plane@before-13685",
            description: "leaks an unstarted etcd member",
            algorithm: Algorithm::Before13685,
        },
        PlannerVersion {
            name: "capi-control-plane@before-13352",
            description: "also creates no replacement while another Machine is unhealthy",
            algorithm: Algorithm::Before13352,
        },
        PlannerVersion {
            name: "capi-control-plane@before-11716",
            description: "also remediates the oldest Machine instead of the least healthy",
            algorithm: Algorithm::Before11716,
        },
        PlannerVersion {
            name: "capi-control-plane@before-11137",
            description: "also removes the etcd member before its Machine is drained",
            algorithm: Algorithm::Before11137,
        },
        PlannerVersion {
            name: "capi-control-plane@before-10196",
            description: "also selects the Machine to delete regardless of health",
            algorithm: Algorithm::Before10196,
        },
        PlannerVersion {
            name: "capi-control-plane@before-3977",
            description: "also lets an unhealthy Machine block its own deletion",
            algorithm: Algorithm::Before3977,
        },
    ];

    fn compute_plan(
        algorithm: Algorithm,
        view: &View,
        reasons: &mut impl ReasonSink,
    ) -> Result<Plan, PlannerError> {
        let (decision, may_tie) = Reconciler::reconcile(algorithm, view, 0, reasons);
        let mut ties = Vec::new();
        for domain in (1..view.domains).filter(|_| may_tie) {
            let (alternative, _) = Reconciler::reconcile(algorithm, view, domain, &mut ());
            if alternative != decision && !ties.contains(&alternative) {
                ties.push(alternative);
            }
        }
        Ok(Plan { decision, ties })
    }

    fn validate_view(_: Algorithm, view: &View) -> Result<(), String> {
        let is_stray = |machine: &Machine| {
            machine.member == MemberStatus::Unstarted
                || (!machine.node && machine.member != MemberStatus::None)
        };
        let is_unlisted = |stray: &OrphanedMember| stray.member == MemberStatus::None;
        let message = if view.replicas == 0 {
            "`replicas` must be at least 1"
        } else if view.max_surge > 1 {
            "`maxSurge` must be 0 or 1"
        } else if view.machines.iter().any(is_stray) {
            "an unstarted member, or the member of a Machine without a Node, must be in `strays`"
        } else if view.strays.iter().any(is_unlisted) {
            "`member` must not be `none` in `strays`"
        } else {
            return Ok(());
        };
        Err(message.to_owned())
    }

    fn validate_plan(view: &View, plan: &Plan) -> Result<(), String> {
        let check_index = |index: u8, count: usize, list: &str| match usize::from(index) < count {
            true => Ok(()),
            false => Err(format!("index {index} is out of range for {count} {list}")),
        };
        let check_machine = |index| check_index(index, view.machines.len(), "machines");
        let check_domain = |index| check_index(index, view.domains.into(), "domains");
        if plan.ties.len() >= usize::from(view.domains.max(1)) {
            return Err("`ties` must have fewer entries than `domains`".to_owned());
        }
        plan.iter_decisions().try_for_each(|decision| {
            decision.leader_to.map_or(Ok(()), check_machine)?;
            match decision.intent {
                Operation::Create { domain } => domain.map_or(Ok(()), check_domain),
                Operation::Delete { machine, .. }
                | Operation::Remediate { machine, .. }
                | Operation::Release { machine, .. } => check_machine(machine),
                Operation::RemoveStray { stray } => check_index(stray, view.strays.len(), "strays"),
                _ => Ok(()),
            }
        })
    }

    fn has_same_effect(_: &View, left: &Plan, right: &Plan) -> bool {
        let includes_effects = |superset: &Plan, subset: &Plan| {
            let effects = superset.iter_decisions().map(Decision::without_reasons);
            let mut required = subset.iter_decisions().map(Decision::without_reasons);
            required.all(|expected| effects.clone().any(|effect| effect == expected))
        };
        includes_effects(left, right) && includes_effects(right, left)
    }

    fn measure_view(view: &View) -> u64 {
        let measure_machine = |machine: &Machine| {
            4 + u64::from(!machine.has_healthy_pods()) + u64::from(machine.marked)
        };
        let machines: u64 = view.machines.iter().map(measure_machine).sum();
        machines + view.strays.len() as u64 + u64::from(view.domains)
    }
}

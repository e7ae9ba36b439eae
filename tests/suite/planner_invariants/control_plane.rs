//! Invariants of the KubeadmControlPlane planner.

use arbitrary::{Result, Unstructured};
use rollcheck::planner::ReplicaCount;
use rollcheck::systems::control_plane::planner::{
    Algorithm, ControlPlanePlanner, Decision, DeletionPhase, MAX_MACHINES, Machine, MemberStatus,
    Operation, OrphanedMember, Plan, StaticPodHealth, View,
};

use super::{InvariantResult, PlannerInvariants, check_invariant, generators};

/// Returns one of `values`, biased towards the first.
fn choose_biased_value<T: Copy>(bytes: &mut Unstructured, values: &[T]) -> Result<T> {
    match generators::generate_rare_flag(bytes)? {
        true => bytes.choose(values).copied(),
        false => Ok(values[0]),
    }
}

fn generate_machine(bytes: &mut Unstructured) -> Result<Machine> {
    use DeletionPhase::{AtHook, Draining, No, Released};
    use MemberStatus::{Alarm, Learner, Voter};
    let node = choose_biased_value(bytes, &[true, false])?;
    let member = choose_biased_value(bytes, &[Voter, Learner, Alarm, MemberStatus::None])?;
    Ok(Machine {
        up_to_date: bytes.arbitrary()?,
        node,
        member: if node { member } else { MemberStatus::None },
        pods: choose_biased_value(
            bytes,
            &[
                StaticPodHealth::Healthy,
                StaticPodHealth::ApiDown,
                StaticPodHealth::EtcdDown,
                StaticPodHealth::Unknown,
            ],
        )?,
        marked: generators::generate_rare_flag(bytes)?,
        delete_mark: generators::generate_rare_flag(bytes)?,
        deleting: choose_biased_value(bytes, &[No, No, No, Draining, AtHook, AtHook, Released])?,
        domain: *bytes.choose(&[None, Some(0), Some(1), Some(2)])?,
        leader: generators::generate_rare_flag(bytes)?,
    })
}

impl PlannerInvariants for ControlPlanePlanner {
    fn generate_view(_: Algorithm, bytes: &mut Unstructured) -> Result<View> {
        let max_machines = if generators::generate_rare_flag(bytes)? {
            MAX_MACHINES
        } else {
            5
        };
        let generate_stray_member = |bytes: &mut Unstructured| {
            let members = [
                MemberStatus::Voter,
                MemberStatus::Learner,
                MemberStatus::Alarm,
                MemberStatus::Unstarted,
            ];
            let (member, leader) = (
                *bytes.choose(&members)?,
                generators::generate_rare_flag(bytes)?,
            );
            Ok(OrphanedMember { member, leader })
        };
        Ok(View {
            replicas: generators::generate_count(bytes)?.max(1),
            max_surge: bytes.int_in_range(0..=1)?,
            domains: bytes.int_in_range(0..=3)?,
            remediating: generators::generate_rare_flag(bytes)?,
            etcd_answers: choose_biased_value(bytes, &[true, false])?,
            strays: ((0..choose_biased_value(bytes, &[0, 1, 2])?)
                .map(|_| generate_stray_member(bytes)))
            .collect::<Result<_>>()?,
            machines: ((0..bytes.int_in_range(0..=max_machines)?).map(|_| generate_machine(bytes)))
                .collect::<Result<_>>()?,
        })
    }

    fn check_bounds(algorithm: Algorithm, view: &View, plan: &Plan) -> InvariantResult {
        let (count, get_machine) = (view.machines.len() as ReplicaCount, |index: u8| {
            view.machines[usize::from(index)]
        });
        let none_deleting = view
            .machines
            .iter()
            .all(|machine| machine.deleting == DeletionPhase::No);
        let others_have_pods = |removed: u8| {
            let mut others = (0..)
                .zip(&view.machines)
                .filter(|&(index, _)| index != removed);
            others.any(|(_, machine)| machine.pods == StaticPodHealth::Healthy)
        };
        plan.iter_decisions().try_for_each(|decision| {
            let new_leader = decision.leader_to.map(get_machine);
            let is_eligible = new_leader
                .is_none_or(|machine| machine.node && machine.deleting == DeletionPhase::No);
            check_invariant("the new leader has a Node and is not deleting", is_eligible)?;
            match decision.intent {
                Operation::Create { .. } => {
                    check_invariant(
                        "creation respects maxSurge",
                        count < view.replicas + view.max_surge,
                    )?;
                    check_invariant("no scaling while a Machine is deleting", none_deleting)
                }
                Operation::Delete { machine, .. } => {
                    check_invariant(
                        "deletion leaves at least replicas + maxSurge - 1 Machines",
                        count >= view.replicas + view.max_surge || count > view.replicas,
                    )?;
                    check_invariant("no scaling while a Machine is deleting", none_deleting)?;
                    check_invariant(
                        "leadership is forwarded before the leader is deleted",
                        !get_machine(machine).leader || new_leader.is_some(),
                    )
                }
                Operation::Remediate { machine, .. } => {
                    check_invariant(
                        "only a marked Machine is remediated",
                        get_machine(machine).marked,
                    )?;
                    check_invariant(
                        "one remediation runs at a time",
                        none_deleting && !view.remediating,
                    )?;
                    check_invariant("an API server remains", others_have_pods(machine))
                }
                Operation::Release {
                    machine,
                    member_removed,
                } => {
                    check_invariant(
                        "only a drained Machine is released",
                        get_machine(machine).deleting == DeletionPhase::AtHook,
                    )?;
                    let is_checked = member_removed && algorithm > Algorithm::Before13352;
                    check_invariant(
                        "an API server remains",
                        !is_checked || others_have_pods(machine),
                    )
                }
                Operation::RemoveStray { .. } => check_invariant(
                    "a joining Machine keeps its member",
                    view.machines.iter().all(|machine| machine.node),
                ),
                Operation::Wait { .. } | Operation::Error { .. } => Ok(()),
                Operation::None => check_invariant(
                    "the intent is none only when the rollout is complete",
                    count == view.replicas
                        && view.machines.iter().all(|machine| machine.up_to_date),
                ),
            }
        })
    }

    fn build_converged_case(mut view: View) -> (View, Plan) {
        for machine in &mut view.machines {
            (machine.up_to_date, machine.marked, machine.deleting) =
                (true, false, DeletionPhase::No);
        }
        view.strays.clear();
        view.replicas = view.machines.len() as ReplicaCount;
        let decision = Decision {
            intent: Operation::None,
            leader_to: None,
            refused: None,
            remediating: view.remediating,
        };
        let ties = Vec::new();
        (view, Plan { decision, ties })
    }
}

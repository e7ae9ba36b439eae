//! Trace descriptions for the `control-plane` system, with a name for each Machine.

use std::iter::once;

use super::ControlPlane;
use super::controller::list_writes;
use super::planner::{DeletionPhase, Operation};
use super::properties::{KEEPS_API_SERVER, KEEPS_QUORUM};
use super::stacked_etcd::{Machine, MachineStep, Membership};
use super::state::{Action, PendingWrite, RequestKind, State, WriteQueue};
use crate::formatting::format_count;
use crate::kubernetes::rollout::entries::format_reason;
use crate::model::{ApiWrite, BoundedMetric, Column, InstanceGroup, InstanceStatus, Property};
use crate::model::{StateSnapshot, TraceDescriber, WriteVerb};

const KIND: &str = "KubeadmControlPlane";
const PAUSED_FIELD: &str = "metadata.annotations[cluster.x-k8s.io/paused]";
const HEALTH_FIELD: &str = "status.conditions[HealthCheckSucceeded].status";
const REMEDIATION_FIELD: &str =
    "metadata.annotations[controlplane.cluster.x-k8s.io/remediation-in-progress]";
const HOOK_FIELD: &str =
    "metadata.annotations[pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup]";

pub(super) struct ControlPlaneDescriber<'a> {
    system: &'a ControlPlane,
    /// Machine names, oldest first.
    names: Vec<String>,
    created_count: usize,
}

impl<'a> ControlPlaneDescriber<'a> {
    pub fn new(system: &'a ControlPlane, start: &State) -> Self {
        let created_count = start.machines.len();
        let names = (1..=created_count).map(|number| format!("m{number}"));
        Self {
            system,
            names: names.collect(),
            created_count,
        }
    }

    fn list_reasons(&self, state: &State) -> Vec<String> {
        let view = self.system.build_view(state);
        let reasons = self.system.planner.explain_plan(&view);
        let get_name = |index: usize| self.names.get(index).cloned();
        Vec::from_iter(reasons.iter().map(|reason| format_reason(reason, get_name)))
    }

    /// Appends `write` to `writes` unless it is a request to etcd.
    fn describe_write(
        &mut self,
        state: &State,
        write: PendingWrite,
        writes: &mut Vec<ApiWrite>,
    ) -> String {
        if self.system.is_rejected_by_etcd(state, write) {
            return "requests a member removal, which etcd rejects".to_owned();
        }
        let (request, subject) = write;
        let get_name = || &self.names[usize::from(subject)];
        match request {
            RequestKind::Annotate => {
                let [from, to] = [state.remediating, subject == 1].map(|set| set.then_some(""));
                writes.push(create_update().with_change(REMEDIATION_FIELD, from, to));
                let verb = if subject == 1 { "sets" } else { "removes" };
                format!("{verb} the remediation-in-progress annotation")
            }
            RequestKind::Create => {
                self.created_count += 1;
                let name = format!("m{}", self.created_count);
                self.names.push(name.clone());
                let domain = (self.system.config.failure_domains > 0).then(|| subject.to_string());
                let create = ApiWrite::new(WriteVerb::Create, "Machine", &name);
                writes.push(create.with_change("spec.failureDomain", (), domain.clone()));
                match domain {
                    Some(domain) => format!("creates {name} in failure domain {domain}"),
                    None => format!("creates {name}"),
                }
            }
            RequestKind::Delete => {
                writes.push(ApiWrite::new(WriteVerb::Delete, "Machine", get_name()));
                format!("deletes {}", get_name())
            }
            RequestKind::Release => {
                let update = ApiWrite::new(WriteVerb::Update, "Machine", get_name());
                writes.push(update.with_change(HOOK_FIELD, "", ()));
                format!("removes the pre-terminate hook of {}", get_name())
            }
            RequestKind::RemoveMember => format!("removes the etcd member of {}", get_name()),
            RequestKind::RemoveOrphan => "removes the etcd member of a deleted Machine".to_owned(),
        }
    }

    fn describe_reconcile(&mut self, state: &State, tie: u8, writes: &mut Vec<ApiWrite>) -> String {
        let reasons = self.list_reasons(state).join("; ");
        let Ok(Some(decision)) = self.system.compute_decision(state, tie) else {
            return format!("gets a planner error: {reasons}");
        };
        let mut text = match list_writes(state, decision).next() {
            Some(write) => self.describe_write(state, write, writes),
            None => "writes nothing".to_owned(),
        };
        if let Some(leader) = decision.leader_to {
            let leader = &self.names[usize::from(leader)];
            text = format!("forwards etcd leadership to {leader}, and {text}");
        }
        match reasons.is_empty() {
            true => text,
            false => format!("{text} ({reasons})"),
        }
    }

    fn diagnose_machine(&self, state: &State, machine: &Machine) -> Option<String> {
        let is_broken = state.desired.broken.contains(machine.revision);
        let join_blocker = self.system.find_join_blocker(state);
        match (machine.failure, machine.member) {
            (Some(failure), _) => Some(format!("has {}", failure.describe_failure())),
            (_, Membership::Removed) => Some("was removed from etcd".to_owned()),
            (_, Membership::Absent) => join_blocker.map(|reason| format!("cannot join: {reason}")),
            _ => is_broken.then(|| "has a broken template, so its API server never starts".into()),
        }
    }
}

impl TraceDescriber<State, Action> for ControlPlaneDescriber<'_> {
    fn legend(&self) -> &str {
        "template and etcd member (* leader, ! marked for remediation), then the actual phase"
    }

    fn describe_step(
        &mut self,
        before: &State,
        action: Action,
        after: &State,
        writes: &mut Vec<ApiWrite>,
    ) -> (String, String) {
        let (actor, text) = match action {
            Action::Reconcile(tie) => (KIND, self.describe_reconcile(before, tie, writes)),
            Action::Write => (KIND, self.describe_write(before, before.writes[0], writes)),
            Action::Crash => (KIND, WriteQueue::CRASH_MESSAGE.to_owned()),
            Action::Machine(index, step) => {
                let name = match step {
                    MachineStep::Finalize => self.names.remove(index.into()),
                    _ => self.names[usize::from(index)].clone(),
                };
                let member = before.machines[usize::from(index)].member;
                return describe_machine_step(name, member, step, writes);
            }
            Action::Edit(edit) => {
                let (old, new) = (before.desired, after.desired);
                let [from, to] = [old, new].map(|desired| format!("v{}", desired.current + 1));
                let [was_paused, paused] = [old, new].map(|desired| desired.paused.then_some(""));
                let update = create_update()
                    .with_change("spec.machineTemplate", from, &*to)
                    .with_change("spec.replicas", old.replicas, new.replicas);
                writes.push(update.with_change(PAUSED_FIELD, was_paused, paused));
                ("user", edit.describe_edit(&to))
            }
        };
        (actor.to_owned(), text)
    }

    fn create_snapshot(&self, state: &State) -> StateSnapshot {
        let create_metric = |property: Property, name: &str, value, bound| BoundedMetric {
            property: property.name.to_owned(),
            name: name.to_owned(),
            value,
            bound,
            formula: String::new(),
        };
        let bounds = self.system.compute_bounds(state);
        let mut metrics = bounds.build_metrics(state.machines.len() as i64, 0);
        let voter_count = state.count_machines(Machine::is_running_voter);
        let api_server_count = state.count_machines(Machine::is_api_serving);
        let quorum = state.compute_quorum();
        let voters = create_metric(KEEPS_QUORUM, "running voters", voter_count, quorum);
        let api_servers = create_metric(KEEPS_API_SERVER, "API servers", api_server_count, 1);
        metrics.truncate(1); // Of the rollout bounds, only `surge-bound` is checked.
        metrics.extend([voters, api_servers]);
        let machines = self.names.iter().zip(&state.machines);
        let columns = Vec::from_iter(machines.map(|(name, machine)| create_column(name, machine)));
        StateSnapshot { columns, metrics }
    }

    fn diagnose_state(&mut self, state: &State) -> Vec<String> {
        let (system, mut causes) = (self.system, Vec::new());
        for (name, machine) in self.names.iter().zip(&state.machines) {
            let cause = self.diagnose_machine(state, machine);
            causes.extend(cause.map(|cause| format!("{name} {cause}")));
        }
        causes.extend((!state.has_quorum()).then(|| "etcd has lost quorum".to_owned()));
        if state.orphans != [0; 3] {
            let members = format_count(state.orphans.iter().sum::<u8>(), "member");
            causes.push(format!("etcd lists {members} of deleted Machines"));
        }
        if let Ok(Some(decision)) = system.compute_decision(state, 0)
            && let Operation::Release { machine, .. } = decision.intent
            && list_writes(state, decision).any(|write| system.is_rejected_by_etcd(state, write))
        {
            let name = &self.names[usize::from(machine)];
            causes.push(format!(
                "etcd rejects removing the member of {name}, which is needed for quorum, \
                 and remediation is blocked while {name} is deleting"
            ));
        }
        causes.extend(self.list_reasons(state));
        causes
    }
}

fn create_update() -> ApiWrite {
    ApiWrite::new(WriteVerb::Update, KIND, "control plane")
}

/// Returns the actor and the message of `step`. `member` is the Machine's membership before it.
fn describe_machine_step(
    name: String,
    member: Membership,
    step: MachineStep,
    writes: &mut Vec<ApiWrite>,
) -> (String, String) {
    let text = match step {
        MachineStep::Join if member == Membership::Absent => "adds its etcd member as a learner",
        MachineStep::Join if member == Membership::Unstarted => "starts its etcd member",
        MachineStep::Join => "promotes its etcd member to a voter",
        MachineStep::Register => "registers its Node",
        MachineStep::Serve => "starts its API server",
        MachineStep::Fail(failure) => &format!("has {}", failure.describe_failure()),
        MachineStep::ReportFailure => "reports the failure in its conditions",
        MachineStep::Mark => {
            let update = ApiWrite::new(WriteVerb::Update, "Machine", &name);
            writes.push(update.with_change(HEALTH_FIELD, "True", "False"));
            let text = format!("marks {name} unhealthy");
            return ("MachineHealthCheck".to_owned(), text);
        }
        MachineStep::Drain => "is drained, and waits for the pre-terminate hook",
        MachineStep::Finalize => "is deleted",
    };
    (name, text.to_owned())
}

fn create_column(name: &str, machine: &Machine) -> Column {
    let member = match machine.member {
        Membership::Unstarted => " unstarted",
        Membership::Learner => " learner",
        Membership::Voter => " voter",
        Membership::Absent | Membership::Removed => "",
    };
    let suffix = "*".repeat(machine.is_leader.into()) + &"!".repeat(machine.marked.into());
    let (status, phase) = match machine.deleting {
        DeletionPhase::Draining => (InstanceStatus::Terminating, "draining"),
        DeletionPhase::AtHook | DeletionPhase::Released => (InstanceStatus::Terminating, "drained"),
        _ if machine.failure.is_some() => (InstanceStatus::Failed, "failed"),
        _ if machine.member == Membership::Removed => (InstanceStatus::Failed, "removed from etcd"),
        _ if machine.is_healthy() => (InstanceStatus::Ready, "healthy"),
        _ => (InstanceStatus::Starting, "joining"),
    };
    let group = InstanceGroup::from_names(status, phase, once(name.to_owned()));
    Column {
        name: name.to_owned(),
        observed: format!("v{}{member}{suffix}", machine.revision + 1),
        available: None,
        groups: Vec::from_iter(group),
    }
}

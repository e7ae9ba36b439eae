//! Describes the steps and states of a MachineDeployment execution.

mod api_writes;
mod plans;
mod reconciles;

use self::MachinePhase::{Available, Deleting, DeletingAvailable, DrainBlocked};
use self::MachinePhase::{Failed, Moved, Starting, Updating};
use super::machine_set_planner::{CreateFailure, Plan};
use super::properties::sum_healthy_specs;
use super::state::WriteQueue;
use super::{Action, MachineDeployment, MachineHealth, State};
use crate::formatting::format_count;
use crate::kubernetes::rollout::bounds::HALTS_WHEN_BROKEN;
use crate::kubernetes::rollout::instance_names::InstanceNames;
use crate::kubernetes::rollout::revisions::{Revision, format_revision};
use crate::model::{ApiWrite, Column, InstanceStatus, StateSnapshot, System};
use crate::model::{TraceDescriber, WriteVerb};

/// The lifecycle phases that Machines share with pods, plus in-place updates and blocked drains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum MachinePhase {
    Available,
    Starting,
    Moved,
    Updating,
    Failed,
    DeletingAvailable,
    Deleting,
    DrainBlocked,
}

const PHASES: [(MachinePhase, InstanceStatus, &str); 8] = [
    (Available, InstanceStatus::Ready, "available"),
    (Starting, InstanceStatus::Starting, "starting"),
    (Moved, InstanceStatus::Waiting, "moved"),
    (Updating, InstanceStatus::Updating, "updating in place"),
    (Failed, InstanceStatus::Failed, "failed"),
    (DeletingAvailable, InstanceStatus::Terminating, "deleting"),
    (Deleting, InstanceStatus::Terminating, "deleting"),
    (DrainBlocked, InstanceStatus::Terminating, "deleting"),
];

#[derive(Clone, Copy)]
pub struct Transition<'a> {
    before: &'a State,
    after: &'a State,
}

pub struct RolloutDescriber<'a> {
    system: &'a MachineDeployment,
    names: InstanceNames<(Revision, MachinePhase)>,
    /// The planner's reasons for each MachineSet in the last plan.
    reasons: Vec<(Revision, String)>,
    writes: Vec<ApiWrite>,
}

fn describe_create_failure(failure: CreateFailure) -> &'static str {
    match failure {
        CreateFailure::Preflight => "a preflight check fails",
        CreateFailure::Template => "its template cannot be cloned",
    }
}

impl<'a> RolloutDescriber<'a> {
    pub fn new(system: &'a MachineDeployment, start: &State) -> Self {
        let (mut names, first) = (InstanceNames::new("m"), start.machine_set(0).machines);
        names.create_instances((0, Available), first.available.into());
        names.create_instances((0, Failed), first.failed.into());
        Self {
            system,
            names,
            reasons: Vec::new(),
            writes: Vec::new(),
        }
    }

    fn diagnose_creation(&self, state: &State, set: Revision) -> Option<String> {
        let (stored, total) = (state.machine_set(set).stored, state.count_machines());
        let annotation = "the disable-machine-create annotation is still set";
        let machine_count = state.machine_set(set).machines.count_total();
        let reason = match state.get_create_failure(set) {
            _ if machine_count >= stored.spec.into() => return None,
            _ if stored.annotations.no_create => annotation,
            Some(failure) => describe_create_failure(failure),
            None if self.system.compute_spare_capacity(state) > 0 => return None,
            None => &format!("capacity is limited to {}", format_count(total, "Machine")),
        };
        let (name, spec) = (format_revision(set), stored.spec);
        Some(format!(
            "MachineSet {name} has spec.replicas {spec}, but cannot create Machines: {reason}"
        ))
    }
}

impl TraceDescriber<State, Action> for RolloutDescriber<'_> {
    fn legend(&self) -> &str {
        "status.replicas/spec.replicas, then the actual Machines"
    }

    fn describe_step(
        &mut self,
        before: &State,
        action: Action,
        after: &State,
        writes: &mut Vec<ApiWrite>,
    ) -> (String, String) {
        let deployment = |text: String| ("MachineDeployment".to_owned(), text);
        let by_set = |set, text: String| (format!("MachineSet {}", format_revision(set)), text);
        let user = |text: String| ("user".to_owned(), text);
        let cache = |object: &str| ("cache".to_owned(), format!("syncs {object}"));
        let mut machine = |set, from, to: Option<_>, text: &str| {
            let to = to.map(|to| (set, to));
            let names = self.names.move_instances((set, from), to, 1);
            (format!("Machine {}", names[0]), text.to_owned())
        };
        let step = Transition { before, after };
        let template = format_revision(after.desired.current);
        let description = match action {
            Action::Ready(set) => machine(set, Starting, Some(Available), "becomes available"),
            Action::Updated(set) => machine(set, Updating, Some(Starting), "finishes its update"),
            Action::Fail(set) => machine(set, Available, Some(Failed), "fails"),
            Action::Finalize(set) => machine(set, Deleting, None, "finishes deleting"),
            Action::MarkUnavailable(set) => {
                let text = "is no longer reported available";
                machine(set, DeletingAvailable, Some(Deleting), text)
            }
            Action::BlockDrain(set) => {
                let text = "will never finish its drain";
                machine(set, Deleting, Some(DrainBlocked), text)
            }
            Action::Victim(set, event) => {
                self.describe_step(before, event.to_action(set), after, writes)
            }
            Action::Refresh(set) => cache(&format!("MachineSet {}", format_revision(set))),
            Action::RefreshRevision => cache("the revision annotation"),

            Action::Plan | Action::Read => deployment(self.describe_plan(step)),
            Action::Write => deployment(self.describe_write(step, before.writes[0].revision)),
            Action::Crash => deployment(WriteQueue::CRASH_MESSAGE.to_owned()),
            Action::Annotate => {
                self.record_revision_update(step);
                deployment(format!("marks {template} as the current revision"))
            }
            Action::CleanUp(set) => {
                let write = api_writes::create_machine_set_write(WriteVerb::Delete, set);
                self.writes.push(write);
                deployment(format!("deletes empty MachineSet {}", format_revision(set)))
            }

            Action::Sync(set, victims) => by_set(set, self.describe_sync(step, set, victims)),
            Action::List(set, victims) => by_set(set, self.describe_list(step, set, victims)),
            Action::Continue(set, next) => by_set(set, self.describe_next_step(step, set, next)),
            Action::Remediate(set) => {
                let name = self.delete_machine(step, set, MachineHealth::Failed);
                by_set(set, format!("deletes failed Machine {name}"))
            }
            Action::Block(set, failure) => {
                let reason = describe_create_failure(failure);
                by_set(set, format!("can no longer create Machines: {reason}"))
            }

            Action::Unblock => user("unblocks Machine creation".to_owned()),
            Action::Delete(set, health) => {
                let name = self.delete_machine(step, set, health);
                user(format!("deletes {name}"))
            }
            Action::ChangeStrategy => {
                self.record_user_edit(step);
                user(format!("switches to {}", self.format_strategy(after)))
            }
            Action::Edit(edit) => {
                self.record_user_edit(step);
                user(edit.describe_edit(&template))
            }
        };
        writes.append(&mut self.writes);
        description
    }

    fn create_snapshot(&self, state: &State) -> StateSnapshot {
        let build_column = |revision| {
            let cached = state.get_cached_object(revision);
            let build_group =
                |&(phase, status, name)| self.names.build_group((revision, phase), status, name);
            Column {
                name: format_revision(revision),
                observed: format!("{}/{}", cached.status.replicas, cached.spec),
                available: Some(cached.status.available.into()),
                groups: PHASES.iter().filter_map(build_group).collect(),
            }
        };
        let bounds = self.system.get_bounds(state);
        let mut metrics =
            bounds.build_metrics(state.count_machines(), state.count_available_machines());
        let has_broken_template = self.system.config.environment.broken_template;
        if has_broken_template && self.system.checks_property(&HALTS_WHEN_BROKEN) {
            metrics.push(bounds.build_working_replicas_metric(sum_healthy_specs(state)));
        }
        let columns = state.revisions().map(build_column).collect();
        StateSnapshot { columns, metrics }
    }

    fn diagnose_state(&mut self, state: &State) -> Vec<String> {
        let (current, replicas) = (state.desired.current, state.desired.replicas);
        let name = format_revision(current);
        let available = state.machine_set(current).machines.available;
        let summary = format!("MachineSet {name} has {available} of {replicas} replicas available");
        let mut lines = vec![summary];
        if self.system.is_paused_scale_pending(state) {
            let specs = state.sum_by(|set| set.stored.spec);
            lines.push(format!(
                "a paused MachineDeployment must still scale, but total spec.replicas is {specs}"
            ));
        }
        for revision in state.iter_old_revisions() {
            let (name, set) = (format_revision(revision), state.machine_set(revision));
            if set.machines.count_total() > 0 {
                let remaining = format_count(set.machines.count_total(), "Machine");
                let available = set.machines.available;
                let line =
                    format!("old MachineSet {name} still has {remaining}, {available} available");
                lines.push(line);
            }
            if let Some(Plan { moves: true, .. }) = self.system.plan_machine_set(state, revision) {
                let excess = set.machines.count_active_machines() - i64::from(set.stored.spec);
                let excess = format_count(excess, "Machine");
                lines.push(format!(
                    "MachineSet {name} must move {excess}, but skips Machines without a Node, and an old MachineSet does not remediate"
                ));
            }
        }
        for revision in state.revisions() {
            let count = state.machine_set(revision).blocked_drains;
            let (name, machines) = (format_revision(revision), format_count(count, "Machine"));
            if count > 0 {
                lines.push(format!("the drain of {machines} of MachineSet {name} never finishes, and no drain timeout is set"));
            }
            lines.extend(self.diagnose_creation(state, revision));
        }
        lines
    }
}

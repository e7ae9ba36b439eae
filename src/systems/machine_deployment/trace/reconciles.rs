//! Describes MachineSet reconciles.

use super::MachinePhase::{Available, Deleting, DeletingAvailable, Failed};
use super::MachinePhase::{Moved, Starting, Updating};
use super::{MachinePhase, RolloutDescriber, Transition, format_revision};
use crate::formatting::{format_count, format_list};
use crate::kubernetes::rollout::revisions::Revision;
use crate::model::{ApiWrite, WriteVerb};
use crate::systems::machine_deployment::machine_set_planner::RemovalCounts;
use crate::systems::machine_deployment::state::{MachineSetStatus, MovedMachines, WriteQueue};
use crate::systems::machine_deployment::strategies::in_place::start_updates;
use crate::systems::machine_deployment::{MachineHealth, ReconcileStep, State, VictimCounts};

impl RolloutDescriber<'_> {
    pub fn describe_sync(
        &mut self,
        step: Transition,
        set: Revision,
        victims: VictimCounts,
    ) -> String {
        let Transition { before, after } = step;
        let status = after.machine_set(set).stored.status;
        let Some((mut clauses, removal)) = self.describe_moves(before, set, victims, status) else {
            return "gets a planner error".to_owned();
        };
        let stale = format_stale_suffix(before, set);
        let deleted = self.delete_machines(set, start_updates(before, set), removal);
        let suffix = format!("{stale}{}", format_available_suffix(removal, status));
        clauses.extend(format_clause("deletes", &deleted, &suffix));
        let created = self.create_machines(step, set);
        let suffix = format!("{stale}; status.replicas is still {}", status.replicas);
        clauses.extend(format_clause("creates", &created, &suffix));
        self.record_status_update(step, set);
        match clauses.is_empty() {
            true => format!("reports {}", format_status(status)),
            false => clauses.join(", then "),
        }
    }

    pub fn describe_list(
        &mut self,
        step: Transition,
        set: Revision,
        victims: VictimCounts,
    ) -> String {
        let Transition { before, after } = step;
        let reconcile = after.get_reconcile(set).copied().unwrap_or_default();
        let status = reconcile.status;
        let Some((mut clauses, removal)) = self.describe_moves(before, set, victims, status) else {
            return "gets a planner error".to_owned();
        };
        let delete_count = removal.available + removal.starting + removal.failed;
        let plan = match (reconcile.create_count, delete_count) {
            (0, 0) => String::new(),
            (0, count) => format!(", and plans to delete {count}"),
            (count, _) => format!(", and plans to create {count}"),
        };
        let stale = format_stale_suffix(before, set);
        clauses.insert(0, format!("lists {}{plan}{stale}", format_status(status)));
        clauses.join(", then ")
    }

    pub fn describe_next_step(
        &mut self,
        step: Transition,
        set: Revision,
        next: ReconcileStep,
    ) -> String {
        let Transition { before, after } = step;
        let stored = after.machine_set(set).stored;
        let planned = format!("as planned; spec.replicas is now {}", stored.spec);
        match next {
            ReconcileStep::Create if after.count_machines() > before.count_machines() => {
                format!("creates {} {planned}", self.create_machines(step, set)[0])
            }
            ReconcileStep::Delete(health) => {
                let name = self.delete_machine(step, set, health);
                format!("deletes {name} {planned}")
            }
            ReconcileStep::Reread(is_available) => {
                let [old, new] = [before, after].map(|state| state.machine_set(set).machines);
                self.set_phase(set, [DeletingAvailable, Deleting], (old != new).into());
                let prefix = if is_available { "" } else { "un" };
                format!("reads a deleted Machine again, and finds it {prefix}available")
            }
            ReconcileStep::Report => {
                self.record_status_update(step, set);
                let status = format_status(stored.status);
                format!("reports {status}, from its earlier Machine list")
            }
            ReconcileStep::Create | ReconcileStep::Error => {
                "gets an API error and skips to the status update".to_owned()
            }
            ReconcileStep::Crash => WriteQueue::CRASH_MESSAGE.to_owned(),
        }
    }

    /// Returns clauses for the updates and moves at list time, and the Machines still to delete.
    fn describe_moves(
        &mut self,
        before: &State,
        set: Revision,
        victims: VictimCounts,
        status: MachineSetStatus,
    ) -> Option<(Vec<String>, RemovalCounts)> {
        let plan = self.system.plan_machine_set(before, set)?;
        let (removal, old) = (plan.remove.select_removal(victims), before.machine_set(set));
        let started_count = start_updates(before, set).updating - old.moved_in.updating;
        let started = self.set_phase(set, [Moved, Updating], started_count);
        self.record_machine_writes(WriteVerb::Update, &started);
        let mut clauses = Vec::from_iter(format_clause("starts the update of", &started, ""));
        let move_to = before.get_cached_object(set).annotations.move_to;
        let (true, Some(target)) = (plan.moves, move_to) else {
            return Some((clauses, removal));
        };
        let failed = removal.failed.min(old.machines.failed);
        let unhealthy = RemovalCounts::new(0, removal.failed - failed, failed);
        let (mut moved, destination) = (Vec::new(), Some((target, Moved)));
        for (phase, count) in [(Starting, removal.starting), (Available, removal.available)] {
            let source = (set, phase);
            moved.extend(self.names.move_instances(source, destination, count.into()));
        }
        let deleted = self.delete_machines(set, MovedMachines::default(), unhealthy);
        clauses.extend(format_clause("deletes unhealthy", &deleted, ""));
        let (from, to) = (format_revision(set), format_revision(target));
        for name in &moved {
            let write = ApiWrite::new(WriteVerb::Update, "Machine", name);
            let write = write.with_change("metadata.ownerReferences", &*from, &*to);
            self.writes.push(write);
        }
        let suffix = format!(" to {to}{}", format_available_suffix(removal, status));
        clauses.extend(format_clause("moves", &moved, &suffix));
        Some((clauses, RemovalCounts::default()))
    }

    /// Changes the phase of `count` Machines of `set`, and returns their names.
    fn set_phase(&mut self, set: Revision, phases: [MachinePhase; 2], count: u16) -> Vec<String> {
        let [from, to] = phases.map(|phase| (set, phase));
        self.names.move_instances(from, Some(to), count.into())
    }

    fn create_machines(&mut self, step: Transition, set: Revision) -> Vec<String> {
        let count = (step.after.count_machines() - step.before.count_machines()) as usize;
        let names = self.names.create_instances((set, Starting), count);
        self.record_machine_writes(WriteVerb::Create, &names);
        names
    }

    pub fn delete_machine(
        &mut self,
        step: Transition,
        set: Revision,
        health: MachineHealth,
    ) -> String {
        let (moved_in, removal) = (step.before.machine_set(set).moved_in, health.to_removal());
        self.delete_machines(set, moved_in, removal).remove(0)
    }

    fn delete_machines(
        &mut self,
        set: Revision,
        moved_in: MovedMachines,
        removal: RemovalCounts,
    ) -> Vec<String> {
        let updating = removal.starting.min(moved_in.updating);
        let moved = removal.starting.min(moved_in.count_total()) - updating;
        let has_lag = self.system.config.environment.availability_lag;
        let after_available = if has_lag { DeletingAvailable } else { Deleting };
        let victims = [
            ([Updating, Deleting], updating),
            ([Moved, Deleting], moved),
            ([Failed, Deleting], removal.failed),
            ([Starting, Deleting], removal.starting - updating - moved),
            ([Available, after_available], removal.available),
        ];
        let names = victims.map(|(phases, count)| self.set_phase(set, phases, count));
        let names = names.concat();
        self.record_machine_writes(WriteVerb::Delete, &names);
        names
    }
}

fn format_clause(verb: &str, names: &[String], suffix: &str) -> Option<String> {
    (!names.is_empty()).then(|| format!("{verb} {}{suffix}", format_list(names)))
}

fn format_status(status: MachineSetStatus) -> String {
    let machines = format_count(status.replicas, "Machine");
    format!("{machines}, {} available", status.available)
}

fn format_available_suffix(removal: RemovalCounts, status: MachineSetStatus) -> String {
    match removal.available {
        0 => String::new(),
        _ => format!("; status.availableReplicas is {}", status.available),
    }
}

fn format_stale_suffix(state: &State, set: Revision) -> String {
    match state.get_cached_object(set).spec {
        spec if spec == state.machine_set(set).stored.spec => String::new(),
        spec => format!(" for cached spec.replicas {spec}"),
    }
}

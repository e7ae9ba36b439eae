//! Describes the MachineDeployment's plans and writes.

use super::api_writes::create_machine_set_write;
use super::{RolloutDescriber, Transition, format_revision};
use crate::formatting::format_list;
use crate::kubernetes::rollout::revisions::Revision;
use crate::model::WriteVerb;
use crate::planner::{Reason, ReasonSubject};
use crate::systems::machine_deployment::state::{MachineSet, MachineSetWrite};

impl RolloutDescriber<'_> {
    pub(super) fn describe_plan(&mut self, step: Transition) -> String {
        let Transition { before, after } = step;
        let (view, current) = (self.system.build_view(before), before.desired.current);
        let planner = self.system.get_planner(before);
        let reasons = planner.explain_plan(&view);
        let explain = |subject| Reason::format_suffix(&reasons, subject);
        let old_reasons = (0..).map(ReasonSubject::Old).map(explain);
        self.reasons = before.iter_old_revisions().zip(old_reasons).collect();
        self.reasons.push((current, explain(ReasonSubject::New)));
        if before.missing != after.missing {
            let write = create_machine_set_write(WriteVerb::Create, current);
            self.writes.push(write);
        }
        let is_changed = |&set: &Revision| before.machine_set(set) != after.machine_set(set);
        if let Some(set) = before.revisions().find(is_changed) {
            return self.describe_write(step, set);
        }
        let format_spec = |set, spec| format!("{} at {spec}", format_revision(set));
        let format_write = |write: &MachineSetWrite| format_spec(write.revision, write.spec.into());
        let writes: Vec<String> = after.writes.iter().map(format_write).collect();
        match planner.compute_plan(&view) {
            Ok(_) if !writes.is_empty() => {
                format!("reads its MachineSets and plans {}", format_list(&writes))
            }
            Err(_) => format!("gets a planner error{}", explain(ReasonSubject::Plan)),
            Ok(plan) if before == after => {
                let mut specs = vec![format_spec(current, plan.new)];
                let old = before.iter_old_revisions().zip(plan.old);
                specs.extend(old.map(|(set, spec)| format_spec(set, spec)));
                format!("plans {}{}", specs.join(", "), explain(ReasonSubject::New))
            }
            Ok(_) => {
                let name = format_revision(current);
                format!("creates MachineSet {name} with 0 replicas")
            }
        }
    }

    pub(super) fn describe_write(&mut self, step: Transition, set: Revision) -> String {
        self.record_machine_set_update(step, set);
        let entry = self.reasons.iter().find(|entry| entry.0 == set);
        let reason = entry.map_or("", |entry| &entry.1);
        let (before, after) = (step.before.machine_set(set), step.after.machine_set(set));
        let (name, from, to) = (format_revision(set), before.stored.spec, after.stored.spec);
        let direction = if to > from { "up" } else { "down" };
        let scaling = format!("scales {direction} {name} to {to}");
        match describe_annotation_change(before, after) {
            None if from == to => format!("leaves {name} at {to}"),
            None => format!("{scaling}{reason}"),
            Some(change) if from == to => format!("annotates {name} {change}"),
            Some(change) => format!("{scaling} and annotates it {change}{reason}"),
        }
    }
}

fn describe_annotation_change(before: &MachineSet, after: &MachineSet) -> Option<String> {
    let (old, new) = (before.stored.annotations, after.stored.annotations);
    let change = match (old.receive_from.is_empty(), new.receive_from.is_empty()) {
        _ if new.no_create && !old.no_create => "to disable Machine creation",
        _ if old.no_create && !new.no_create => "to enable Machine creation",
        _ if new.move_to.is_some() && old.move_to != new.move_to => {
            &format!("to move Machines to {}", format_revision(new.move_to?))
        }
        (true, false) => "to receive Machines",
        (false, true) => "to stop receiving Machines",
        _ if old.receive_from != new.receive_from => "to receive Machines from other MachineSets",
        _ if old.move_to != new.move_to => "to stop moving Machines",
        _ if before.moved_in != after.moved_in => "to acknowledge moved Machines",
        _ => return None,
    };
    Some(change.to_owned())
}

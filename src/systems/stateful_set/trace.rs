//! Describes StatefulSet traces. A pod is identified by its ordinal.

use super::{Action, PodSlot, State, StatefulSet};
use crate::formatting::format_list;
use crate::kubernetes::rollout::entries::format_reason;
use crate::kubernetes::rollout::in_place::{build_bind_write, build_edit_write};
use crate::kubernetes::rollout::pods::{PHASES, Phase, PodStep};
use crate::kubernetes::rollout::revisions::{Revision, format_revision};
use crate::kubernetes::scheduler::PodNames;
use crate::model::{ApiWrite, ExecutionOf, StateSnapshot, TraceDescriber, WriteVerb};

const KIND: &str = "StatefulSet";

pub(super) struct StatefulSetDescriber<'a> {
    system: &'a StatefulSet,
    names: PodNames<'a>,
}

fn format_pod_name(ordinal: impl std::fmt::Display) -> String {
    format!("pod-{ordinal}")
}

fn list_ordinals(state: &State, predicate: impl Fn(PodSlot) -> bool) -> Vec<u16> {
    let matching = state.iter_slots().filter(|&(_, slot)| predicate(slot));
    matching.map(|(ordinal, _)| ordinal).collect()
}

fn format_pods(ordinals: Vec<u16>) -> Option<String> {
    let names = Vec::from_iter(ordinals.iter().map(format_pod_name));
    (!names.is_empty()).then(|| format_list(&names))
}

/// Formats sorted `ordinals` as ranges, such as `0-2,4`.
fn format_ranges(ordinals: &[u16]) -> String {
    let ranges = ordinals.chunk_by(|lower, higher| lower + 1 == *higher);
    let ranges = ranges.map(|range| match range {
        [first, .., last] => format!("{first}-{last}"),
        only => only[0].to_string(),
    });
    ranges.collect::<Vec<_>>().join(",")
}

fn build_status_write(before: &State, after: &State) -> Option<ApiWrite> {
    let [from, to] = [before.current_revision, after.current_revision].map(format_revision);
    let [from_count, to_count] = [before.current_replicas, after.current_replicas];
    let write = ApiWrite::new(WriteVerb::Update, KIND, KIND)
        .with_change("status.currentRevision", from, to)
        .with_change("status.currentReplicas", from_count, to_count);
    (!write.changes.is_empty()).then_some(write)
}

impl<'a> StatefulSetDescriber<'a> {
    pub fn new(system: &'a StatefulSet, execution: &ExecutionOf<StatefulSet>) -> Self {
        let revisions = 0..execution.last_state().desired.revisions;
        let revisions = revisions.map(|revision| (format_revision(revision), 0));
        let names = PodNames::new(&system.scheduler, &execution.states[0].nodes, revisions);
        let mut describer = Self { system, names };
        describer.sync_pod_names(&execution.states[0]);
        describer
    }

    fn sync_pod_names(&mut self, state: &State) {
        for revision in 0..state.desired.revisions {
            for (phase, ..) in PHASES {
                let slot_phase = phase.unwrap_or(Phase::Unscheduled);
                let is_match = |slot: PodSlot| slot.revision == revision && slot.is_in(slot_phase);
                let ordinals = list_ordinals(state, is_match).into_iter();
                let names = ordinals.map(format_pod_name);
                self.names.rename_pods(revision, phase, names);
            }
        }
    }

    fn describe_reasons(&self, state: &State) -> Vec<String> {
        let view = self.system.build_view(state);
        let reasons = self.system.planner.explain_plan(&view);
        let get_name = |ordinal| Some(format_pod_name(ordinal));
        Vec::from_iter(reasons.iter().map(|reason| format_reason(reason, get_name)))
    }

    fn describe_plan(&self, before: &State, after: &State) -> String {
        let created = format_pods(list_ordinals(after, |slot| slot.marked_for_creation));
        let deleted = format_pods(list_ordinals(after, |slot| slot.marked_for_deletion));
        let reason = self.describe_reasons(before).into_iter().next();
        let reason = reason.map_or(String::new(), |reason| format!(" ({reason})"));
        let revision = format_revision(after.current_revision);
        let count = after.current_replicas;
        let is_same_revision = before.current_revision == after.current_revision;
        match (created, deleted) {
            (Some(new), Some(old)) => format!("plans to create {new}, and to delete {old}{reason}"),
            (Some(new), None) => format!("plans to create {new}"),
            (None, Some(old)) => format!("plans to delete {old}{reason}"),
            _ if before == after => "makes no writes".to_owned(),
            _ if is_same_revision => format!("sets status.currentReplicas to {count}"),
            _ => format!("sets status.currentRevision to {revision}"),
        }
    }
}

impl TraceDescriber<State, Action> for StatefulSetDescriber<'_> {
    fn legend(&self) -> &str {
        "ordinals, then the actual pods"
    }

    fn describe_step(
        &mut self,
        before: &State,
        action: Action,
        after: &State,
        writes: &mut Vec<ApiWrite>,
    ) -> (String, String) {
        let text = match action {
            Action::Plan => {
                writes.extend(build_status_write(before, after));
                self.describe_plan(before, after)
            }
            Action::Create(ordinal) if after.get_slot(ordinal).has_pod() => {
                let (pod, revision) = (format_pod_name(ordinal), after.get_slot(ordinal).revision);
                self.names.create_pods(revision, None, 1);
                writes.push(ApiWrite::new(WriteVerb::Create, "Pod", &pod));
                format!("creates {pod} from {}", format_revision(revision))
            }
            Action::Create(ordinal) => format!("fails to create pod-{ordinal}: exceeded quota"),
            Action::Delete(ordinal, group) | Action::UserDelete(ordinal, group) => {
                let (pod, slot) = (format_pod_name(ordinal), before.get_slot(ordinal));
                match slot.to_deletion(group) {
                    Some(transition) => drop(self.names.apply_change(&before.nodes, transition)),
                    None => drop(self.names.remove_unscheduled_pod(slot.revision)),
                }
                writes.push(ApiWrite::new(WriteVerb::Delete, "Pod", &pod));
                match slot.is_in(Phase::Ready) {
                    true => format!("deletes {pod}"),
                    false => format!("deletes {pod}, which is not ready"),
                }
            }
            Action::Crash => "crashes and discards its pending writes".to_owned(),
            Action::Pod(ordinal, step) => {
                let (pod, transition) = (format_pod_name(ordinal), step.to_in_place_transition());
                let (_, node) = self.names.apply_change(&before.nodes, transition);
                let is_bind = matches!(step, PodStep::Bind(..));
                let node = (is_bind && !self.system.scheduler.is_pooled()).then_some(&*node);
                writes.extend(is_bind.then(|| build_bind_write(&pod, node)));
                step.describe_step(&pod, node)
            }
            Action::Edit(edit) => {
                writes.push(build_edit_write(KIND, before.desired, after.desired));
                edit.describe_edit(&format_revision(after.desired.current))
            }
        };
        self.sync_pod_names(after);
        let actor = match action {
            Action::UserDelete(..) | Action::Edit(_) => "user",
            Action::Pod(_, PodStep::Bind(..)) => "scheduler",
            Action::Pod(ordinal, _) => &format_pod_name(ordinal),
            _ => KIND,
        };
        (actor.to_owned(), text)
    }

    fn create_snapshot(&self, state: &State) -> StateSnapshot {
        let build_column = |revision: Revision| {
            let ordinals = list_ordinals(state, |slot| slot.has_pod() && slot.revision == revision);
            let ranges = format_ranges(&ordinals);
            self.names.build_revision_column(revision, ranges)
        };
        let columns = (0..self.names.revision_names.len() as Revision).map(build_column);
        let available = state.count_ready_pods(state.relaxation.availability_replicas);
        let bounds = self.system.compute_bounds(state);
        StateSnapshot {
            columns: columns.chain(self.names.build_node_columns()).collect(),
            metrics: vec![bounds.build_availability_metric(available.into())],
        }
    }

    fn diagnose_state(&mut self, state: &State) -> Vec<String> {
        let (system, names) = (self.system, &self.names);
        let count_pods = |revision| state.count_quota_pods(revision);
        let mut lines = Vec::from_iter(names.describe_initial_placement());
        if state.is_blocked_by_hook {
            lines.extend(names.explain_blocked_hook(&state.nodes, count_pods(0)));
            return lines;
        }
        for revision in 0..state.desired.revisions {
            lines.extend(names.explain_stuck_pods(revision, &state.nodes));
            let is_starting = |pod: PodSlot| pod.revision == revision && pod.is_in(Phase::Starting);
            if state.desired.broken.contains(revision)
                && let Some(pods) = format_pods(list_ordinals(state, is_starting))
            {
                let cause = format!("the template of {} is broken", format_revision(revision));
                lines.push(format!("{pods} will never become ready: {cause}"));
            }
        }
        if let Ok(plan) = system.planner.compute_plan(&system.build_view(state))
            && let Some(creation) = plan.create.first()
        {
            lines.extend(names.explain_quota_rejection(creation.revision, count_pods));
        }
        lines.extend(self.describe_reasons(state));
        lines
    }
}

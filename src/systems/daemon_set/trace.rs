//! Describes DaemonSet traces. A pod is identified by its revision and node.

use std::iter::repeat_n;

use super::state::{NodeCapacity, NodeChange, Pod};
use super::{Action, DaemonSet, Node, State};
use crate::formatting::{format_count, format_list};
use crate::kubernetes::rollout::in_place::{build_bind_write, build_edit_write};
use crate::kubernetes::rollout::instance_names::InstanceNames;
use crate::kubernetes::rollout::pods::{NodeGroupIndex, PHASES, Phase, PodStep};
use crate::kubernetes::rollout::revisions::{Revision, format_revision};
use crate::kubernetes::scheduler::{NodeGroups, PodNames};
use crate::model::{ApiWrite, Column, ExecutionOf, StateSnapshot, TraceDescriber, WriteVerb};
use crate::planner::{Reason, ReasonSubject};

const KIND: &str = "DaemonSet";

pub(super) struct DaemonSetDescriber<'a> {
    system: &'a DaemonSet,
    node_names: InstanceNames<Node>,
    /// The scheduler's names and nodes in the initial state, which explain unschedulable pods.
    initial_names: PodNames<'a>,
    initial_nodes: &'a NodeGroups,
}

fn format_pod_name(revision: Revision, node: &str) -> String {
    format!("{} on {node}", format_revision(revision))
}

impl<'a> DaemonSetDescriber<'a> {
    pub fn new(system: &'a DaemonSet, execution: &ExecutionOf<DaemonSet>) -> Self {
        let mut node_names = InstanceNames::new("node-");
        for &(node, size) in &execution.states[0].groups {
            node_names.create_instances(node, size.into());
        }
        let mut candidates = system.initial_states.iter();
        let initial = candidates.find(|initial| initial.state == execution.states[0]);
        let initial_nodes = &initial.unwrap_or(&system.initial_states[0]).nodes;
        let revisions = 0..execution.last_state().desired.revisions;
        let revisions = revisions.map(|revision| (format_revision(revision), 0));
        Self {
            system,
            node_names,
            initial_names: PodNames::new(&system.scheduler, initial_nodes, revisions),
            initial_nodes,
        }
    }

    fn apply_node_change(&mut self, (from, to, count): NodeChange) -> Vec<String> {
        self.node_names.move_instances(from, Some(to), count.into())
    }

    fn describe_change(&mut self, change: NodeChange, writes: &mut Vec<ApiWrite>) -> String {
        let (from, to, _) = change;
        let nodes = self.apply_node_change(change);
        let mut phrases = Vec::new();
        for (verb, word, larger, smaller) in [
            (WriteVerb::Delete, "deletes", from, to),
            (WriteVerb::Create, "creates", to, from),
        ] {
            let mut names = Vec::new();
            for revision in 0..self.initial_names.revision_names.len() as Revision {
                let is_match = |pod: Pod| pod.revision == revision && pod.phase.is_active();
                let kept_count = smaller.count_pods(is_match);
                let count = larger.count_pods(is_match).saturating_sub(kept_count);
                names.extend((count > 0).then(|| format_revision(revision)));
                for node in nodes.iter().flat_map(|node| repeat_n(node, count.into())) {
                    writes.push(ApiWrite::new(verb, "Pod", format_pod_name(revision, node)));
                }
            }
            phrases.extend((!names.is_empty()).then(|| format!("{word} {}", format_list(&names))));
        }
        format!("{} on {}", phrases.join(" and "), format_list(&nodes))
    }

    fn collect_reasons(&self, state: &State, group: NodeGroupIndex) -> Vec<Reason> {
        let first = state.select_first_group(group);
        let view = self.system.build_view(state, first);
        self.system.planner.explain_plan(&view)
    }

    fn describe_reconcile(
        &mut self,
        state: &State,
        action: Action,
        group: NodeGroupIndex,
        writes: &mut Vec<ApiWrite>,
    ) -> String {
        let reasons = self.collect_reasons(state, group);
        let format_reasons = |subject| Reason::format_suffix(&reasons, subject);
        let changes = match self.system.plan_node_changes(state, action, group) {
            Err(_) => return format!("planner error{}", format_reasons(ReasonSubject::Plan)),
            Ok(changes) if changes.is_empty() => return "makes no writes".to_owned(),
            Ok(changes) => changes,
        };
        let phrases = changes.into_iter().map(|change @ (from, ..)| {
            let mut groups = state.iter_groups_from(state.select_first_group(group));
            let index = groups.position(|(node, _)| *node == from);
            let subject = index.map_or(ReasonSubject::Plan, ReasonSubject::Entry);
            self.describe_change(change, writes) + &format_reasons(subject)
        });
        phrases.collect::<Vec<_>>().join("; ")
    }

    /// Explains why a node rejects a new pod. If `is_blocked_by_old_pod`, selects a node that would
    /// fit the new pod without its old pod; otherwise selects a node that would still reject it.
    fn explain_node_rejection(&self, is_blocked_by_old_pod: bool) -> Option<String> {
        let (scheduler, nodes) = (&self.system.scheduler, self.initial_nodes);
        let mut groups = nodes.iter_groups().filter(|&(_, node)| {
            let mut empty_node = *node;
            *empty_node.get_count_mut(0, Phase::Ready) = 0;
            scheduler.is_eligible(1, node)
                && scheduler.is_feasible(1, &empty_node, nodes) == is_blocked_by_old_pod
        });
        groups.find_map(|(group, _)| self.initial_names.explain_node_rejection(1, group, nodes))
    }
}

impl TraceDescriber<State, Action> for DaemonSetDescriber<'_> {
    fn legend(&self) -> &str {
        "ready/total, then the actual pods"
    }

    fn describe_step(
        &mut self,
        before: &State,
        action: Action,
        after: &State,
        writes: &mut Vec<ApiWrite>,
    ) -> (String, String) {
        let (actor, text) = match action {
            Action::Reconcile(group) | Action::Create(group, _) | Action::Delete(group, _) => {
                (KIND, self.describe_reconcile(before, action, group, writes))
            }
            Action::UserDelete(group, pod_index) => {
                let node = before.get_node(group);
                let change = (node, node.with_pod_deleted(pod_index), 1);
                ("user", self.describe_change(change, writes))
            }
            Action::Pod(step) => {
                let revision = step.to_transition().revision;
                let node = &self.apply_node_change(before.compute_node_change(step))[0];
                let (pod, name) = (format_pod_name(revision, node), format_revision(revision));
                if !matches!(step, PodStep::Bind(..)) {
                    return (pod, step.describe_step(&name, None));
                }
                writes.push(build_bind_write(&pod, Some(node)));
                ("scheduler", step.describe_step(&name, Some(node)))
            }
            Action::Edit(edit) => {
                writes.push(build_edit_write(KIND, before.desired, after.desired));
                let template = format_revision(after.desired.current);
                ("user", edit.describe_edit(&template))
            }
        };
        (actor.to_owned(), text)
    }

    fn create_snapshot(&self, state: &State) -> StateSnapshot {
        let build_column = |revision: Revision| {
            let groups = PHASES.into_iter().flat_map(|(phase, status, label)| {
                let target = Pod::new(revision, phase.unwrap_or(Phase::Unscheduled));
                let nodes = state.groups.iter().map(|&(node, _)| node);
                let nodes = nodes.filter(move |node| node.count_pods(|pod| pod == target) > 0);
                nodes.filter_map(move |node| self.node_names.build_group(node, status, label))
            });
            let ready_count = state.count_pods(|pod| pod == Pod::new(revision, Phase::Ready));
            Column {
                name: format_revision(revision),
                observed: format!("{ready_count}/{}", state.count_quota_pods(revision)),
                available: None,
                groups: groups.collect(),
            }
        };
        let revisions = 0..self.initial_names.revision_names.len() as Revision;
        let bounds = self.system.compute_bounds(state);
        StateSnapshot {
            columns: revisions.map(build_column).collect(),
            metrics: bounds
                .build_metrics(state.count_pods_with_surge(), state.count_available_nodes()),
        }
    }

    fn diagnose_state(&mut self, state: &State) -> Vec<String> {
        let names = &self.initial_names;
        let count_pods = |revision| state.count_quota_pods(revision);
        if state.is_blocked_by_hook {
            return Vec::from_iter(names.explain_blocked_hook(self.initial_nodes, count_pods(0)));
        }
        let mut lines = Vec::new();
        let unschedulable_count = state.sum_over_nodes(|node| {
            node.count_pods(|pod| pod.phase == Phase::Unscheduled && !node.can_bind_pod())
        });
        if unschedulable_count > 0 {
            let has_capacity = |(node, _): &(Node, u16)| node.capacity != NodeCapacity::Zero;
            let is_blocked_by_old_pod = state.groups.iter().all(has_capacity);
            let cause = self.explain_node_rejection(is_blocked_by_old_pod);
            let cause = cause.map_or(String::new(), |cause| format!(": {cause}"));
            let pods = format_count(unschedulable_count, "pod");
            let line = format!("{pods} cannot be scheduled on the target node{cause}");
            lines.push(line);
            let rule = "with maxSurge, the old pod is not deleted until the new pod is ready";
            lines.extend(is_blocked_by_old_pod.then(|| rule.to_owned()));
        }
        lines.extend(names.explain_quota_rejection(state.desired.current, count_pods));
        let reasons = self.collect_reasons(state, 0);
        lines.extend(reasons.into_iter().map(|reason| reason.text));
        lines.dedup();
        lines
    }
}

//! Checks a recorded DaemonSet rollout for conformance to the model, with unlimited node capacity.

use std::{collections::HashMap, sync::Arc};

use super::state::Pod;
use super::{Action, Config, DaemonSet, Node, State};
use crate::checker::conformance::StepMatch;
use crate::harness::audit::segment::{ConformanceResult, EventMapping, Segment};
use crate::kubernetes::rollout::strategy::StrategyType::{OnDelete, RollingUpdate};
use crate::kubernetes::rollout::{in_place::PodChange, pods::Phase, revisions::Revision};
use crate::kubernetes::watch::{Instance, StateChange, WriteEvent};
use crate::kubernetes::watch::{WorkloadHistory, WorkloadSpec, WorkloadState};
use crate::{model::System, planner::PlannerSet};

/// A recorded change to a pod: its kind, its node before and after, and the previous revision if
/// the controller may not have observed the latest template.
type PodEvent = (PodChange, [Node; 2], Option<Revision>);

type ObjectName = Arc<str>;

struct DaemonSetMapping<'a> {
    segment: &'a Segment<'a>,
    /// One entry per event of `segment`, which is `None` unless the event changes a pod.
    pod_events: Vec<Option<PodEvent>>,
}

/// Maps a node name to its pod names, oldest first, and its model state.
#[derive(Default)]
struct PodsByNode(HashMap<Option<ObjectName>, (Vec<ObjectName>, Node)>);

impl PodsByNode {
    /// Moves pod `name` to phase `to` (`None` removes it), and returns its node before and after.
    fn apply_pod_change(
        &mut self,
        segment: &Segment,
        name: &ObjectName,
        pod: &Instance,
        to: Option<Phase>,
    ) -> [Node; 2] {
        let (names, node) = self.0.entry(pod.node.clone()).or_default();
        let before = *node;
        if let Some(pod_index) = names.iter().position(|other| other == name) {
            *node = node.with_pod_phase(pod_index as u8, to);
            names.retain(|other| other != name || to.is_some());
        } else if let Some(phase) = to {
            *node = node.with_pod(Pod::new(segment.get_revision_index(pod.revision), phase));
            names.extend((*node != before).then(|| name.clone()));
        }
        [before, *node]
    }
}

pub fn check_conformance(
    workload: &WorkloadHistory,
    start: &WorkloadState,
    events: &[WriteEvent],
) -> ConformanceResult {
    let segment = &match Segment::with_single_strategy(workload, start, events) {
        Ok(segment) => segment,
        Err(result) => return result,
    };
    let mut pods_by_node = PodsByNode::default();
    let mut pods = Vec::from_iter(&start.instances);
    pods.sort_by_key(|(_, pod)| (pod.phase.is_active(), pod.revision == start.spec.current));
    for (name, pod) in pods {
        pods_by_node.apply_pod_change(segment, name, pod, Some(pod.phase.to_in_place_phase()));
    }
    let nodes = Vec::from_iter(pods_by_node.0.values().map(|&(_, node)| node));
    let build_state = |system: &DaemonSet| {
        let mut state = system.initial_states().remove(0);
        state.groups.clear();
        nodes.iter().for_each(|&node| state.add_nodes(node, 1));
        with_spec(segment, state, start.spec)
    };

    let mut spec = start.spec;
    let mut previous_revision = None;
    let classify_event = |event: &WriteEvent| {
        match &event.change {
            &StateChange::Spec(new) => {
                if new.current != spec.current {
                    previous_revision.get_or_insert(segment.get_revision_index(spec.current));
                }
                spec = new;
            }
            StateChange::Status(status) if status.is_observed => previous_revision = None,
            StateChange::Instance { name, from, to } => {
                let pod = to.as_ref().or(from.as_ref())?;
                let [from, to] =
                    [from, to].map(|pod| Some(pod.as_ref()?.phase.to_in_place_phase()));
                let nodes = pods_by_node.apply_pod_change(segment, name, pod, to);
                let is_outdated =
                    spec.strategy_type == RollingUpdate && pod.revision != spec.current;
                let kind = PodChange::from_phases(from, to, is_outdated && !pod.disrupted);
                return Some((kind, nodes, previous_revision));
            }
            _ => {}
        }
        None
    };
    let mapping = DaemonSetMapping {
        segment,
        pod_events: segment.events.iter().map(classify_event).collect(),
    };
    segment.check_conformance(start, build_system, build_state, &mapping)
}

fn build_system(spec: WorkloadSpec) -> Result<DaemonSet, String> {
    let is_rolling = spec.strategy_type == RollingUpdate;
    let config = Config {
        strategy: if is_rolling { RollingUpdate } else { OnDelete },
        max_surge: Some(spec.limits.max_surge),
        // With 0 nodes a percentage resolves to 0, which is invalid as an absolute value.
        max_unavailable: (is_rolling && spec.replicas > 0).then_some(spec.limits.max_unavailable),
        ..Config::default()
    };
    DaemonSet::new(&config, &mut PlannerSet::default()).map_err(|error| error.to_string())
}

/// Nodes without a pod are known only by count, so they are recomputed from `spec.replicas`.
fn with_spec(segment: &Segment, mut state: State, spec: WorkloadSpec) -> State {
    state.groups.retain(|(node, _)| *node != Node::default());
    let occupied_count = state.sum_over_nodes(|_| 1);
    if spec.replicas > occupied_count {
        state.add_nodes(Node::default(), spec.replicas - occupied_count);
    }
    segment.set_desired_state(&mut state.desired, spec);
    state
}

fn contains_node(state: &State, node: Node) -> bool {
    state.groups.iter().any(|(other, _)| *other == node)
}

/// Returns `state` with one node changed from `from` to `to`. Adds the node if none matches `from`,
/// because a new node gets its pod before the status counts that node.
fn with_node_change(state: &State, [from, to]: [Node; 2]) -> State {
    let mut state = state.clone();
    match contains_node(&state, from) {
        true => state.apply_change((from, to, 1)),
        false => state.add_nodes(to, 1),
    }
    state
}

impl EventMapping<DaemonSet> for DaemonSetMapping<'_> {
    fn match_step(
        &self,
        _: &DaemonSet,
        index: usize,
        before: &State,
        action: Action,
        after: &State,
    ) -> StepMatch {
        use PodChange::{Create, Delete, Step};
        match (self.pod_events[index], action) {
            (Some((Step(_), nodes, _)), Action::Pod(_))
            | (Some((Create | Delete, nodes, _)), Action::Create(..) | Action::Delete(..))
                if with_node_change(before, nodes) == *after =>
            {
                StepMatch::Observed
            }
            _ => StepMatch::Rejected,
        }
    }

    fn apply_external_event(
        &self,
        system: &DaemonSet,
        index: usize,
        state: &State,
    ) -> Option<State> {
        if let StateChange::Spec(spec) = self.segment.events[index].change {
            return Some(with_spec(self.segment, state.clone(), spec));
        }
        let Some((kind, nodes, previous_revision)) = self.pod_events[index] else {
            return Some(state.clone());
        };
        let matches_stale_write = |revision| {
            let (mut stale, mut actions) = (state.clone(), Vec::new());
            stale.desired.current = revision;
            system.actions(&stale, &mut actions);
            actions.into_iter().any(|action| {
                let mut after = stale.clone();
                system.step(&mut after, action, &mut ());
                self.match_step(system, index, &stale, action, &after) == StepMatch::Observed
            })
        };
        let is_new_node = nodes[0] == Node::default() && !contains_node(state, nodes[0]);
        let is_allowed = match kind {
            PodChange::Unchanged => return Some(state.clone()),
            PodChange::External => true,
            PodChange::Step(_) | PodChange::Invalid => false,
            PodChange::Create | PodChange::Delete => {
                is_new_node || previous_revision.is_some_and(matches_stale_write)
            }
        };
        is_allowed.then(|| with_node_change(state, nodes))
    }
}

//! Assigns trace names to the pods and nodes that a state only counts.

use std::collections::BTreeMap;

use super::cluster::Scheduler;
use super::nodes::{NodeGroups, NodeState};
use super::rules::{PodKind, iter_kinds};
use crate::kubernetes::rollout::pods::{PHASES, Phase, PodTransition};
use crate::kubernetes::rollout::revisions::{MAX_REVISIONS, Revision, RevisionSet};
use crate::model::{Column, InstanceGroup};

/// With more nodes than this, snapshots omit the node columns.
const MAX_NODE_COLUMNS: usize = 4;

/// Node index and phase of a pod; `None` if unscheduled.
type PodLocation = Option<(usize, Phase)>;

/// Name and node index of each pod of one revision and phase, keyed by creation order.
type PodsByAge = BTreeMap<usize, (String, Option<usize>)>;

/// Names and locations of the pods in one trace.
#[derive(Debug)]
pub struct PodNames<'a> {
    pub(super) scheduler: &'a Scheduler,
    pub revision_names: Vec<String>,
    /// Current state of each node, in configuration order.
    pub(super) nodes: Vec<NodeState>,
    /// Indexed by revision and [`Phase`], with unscheduled pods last.
    pods: [[PodsByAge; 5]; MAX_REVISIONS],
    created_count: usize,
    pub(super) initial_nodes: Vec<NodeState>,
}

impl<'a> PodNames<'a> {
    /// `sets` yields the name of each revision and its number of unscheduled pods in `start`.
    pub fn new(
        scheduler: &'a Scheduler,
        start: &NodeGroups,
        sets: impl Iterator<Item = (String, u16)>,
    ) -> Self {
        let mut remaining = start.groups.clone();
        let mut take = |initial: &NodeState| {
            let is_match = |(node, size): &&mut (NodeState, u16)| {
                let has_same_pods = scheduler.snapshot.is_empty() || node.pods == initial.pods;
                *size > 0
                    && has_same_pods
                    && scheduler.base_classes[usize::from(node.class)] == initial.class
            };
            let group = remaining.iter_mut().find(is_match);
            let (node, size) = group.expect("the initial state contains every node");
            *size -= 1;
            *node
        };
        let nodes = Vec::from_iter(scheduler.initial_nodes.iter().map(|(_, node)| take(node)));
        let mut names = Self {
            scheduler,
            revision_names: Vec::new(),
            initial_nodes: nodes.clone(),
            pods: Default::default(),
            created_count: 0,
            nodes,
        };
        for (revision, (name, pending)) in (0..).zip(sets) {
            names.revision_names.push(name);
            for node in 0..names.nodes.len() {
                for phase in PHASES.iter().filter_map(|entry| entry.0) {
                    let count = names.nodes[node].count_pods(revision, phase);
                    names.create_pods(revision, Some((node, phase)), count);
                }
            }
            names.create_pods(revision, None, pending);
        }
        names
    }

    pub(super) fn get_node_name(&self, index: usize) -> &str {
        &self.scheduler.initial_nodes[index].0.name
    }

    pub(super) fn get_kind_name(&self, kind: PodKind) -> &str {
        let workload_name = &self.scheduler.rules.by_kind[kind].source.name;
        self.revision_names.get(kind).unwrap_or(workload_name)
    }

    pub fn get_revision_name(&self, revision: Revision) -> &str {
        &self.revision_names[usize::from(revision)]
    }

    pub(super) fn get_pods(&self, revision: Revision, phase: Option<Phase>) -> &PodsByAge {
        &self.pods[usize::from(revision)][phase.map_or(4, Phase::to_count_index)]
    }

    fn get_pods_mut(&mut self, revision: Revision, phase: Option<Phase>) -> &mut PodsByAge {
        &mut self.pods[usize::from(revision)][phase.map_or(4, Phase::to_count_index)]
    }

    /// Returns the names of the pods of `revision` in `phase`; `None` selects unscheduled pods.
    pub fn list_pod_names(&self, revision: Revision, phase: Option<Phase>) -> Vec<String> {
        let pods = self.get_pods(revision, phase).values();
        pods.map(|(name, _)| name.clone()).collect()
    }

    /// Assigns `names` to the pods of `revision` in `phase`, oldest first.
    pub fn rename_pods(
        &mut self,
        revision: Revision,
        phase: Option<Phase>,
        names: impl Iterator<Item = String>,
    ) {
        let pods = self.get_pods_mut(revision, phase).values_mut();
        pods.zip(names).for_each(|(pod, name)| pod.0 = name);
    }

    /// Adds `count` pods at `location` and returns their names.
    pub fn create_pods(
        &mut self,
        revision: Revision,
        location: PodLocation,
        count: u16,
    ) -> Vec<String> {
        let (node, phase) = location.unzip();
        let numbers = self.created_count + 1..=self.created_count + usize::from(count);
        self.created_count = *numbers.end();
        let named = numbers.map(|number| (number, format!("p{number}")));
        self.get_pods_mut(revision, phase)
            .extend(named.clone().map(|(number, name)| (number, (name, node))));
        named.map(|entry| entry.1).collect()
    }

    /// Removes the oldest pod of `revision` at `location`, and returns its number and name.
    fn remove_oldest_pod(&mut self, revision: Revision, location: PodLocation) -> (usize, String) {
        let (node, phase) = location.unzip();
        let pods = self.get_pods_mut(revision, phase);
        let mut found = pods.extract_if(.., |_, pod| pod.1 == node);
        let (number, pod) = found.next().expect("an enabled action has a matching pod");
        (number, pod.0)
    }

    /// Removes the oldest unscheduled pod of `revision` and returns its name.
    pub fn remove_unscheduled_pod(&mut self, revision: Revision) -> String {
        self.remove_oldest_pod(revision, None).1
    }

    /// Applies `change`, whose group indexes `nodes`, and returns the pod name and node name.
    pub fn apply_change(&mut self, nodes: &NodeGroups, change: PodTransition) -> (String, String) {
        let representative = &NodeState {
            deleted_from: RevisionSet::default(),
            ..*nodes.get(change.group)
        };
        let node = self.nodes.iter().position(|node| node == representative);
        let node = node.expect("every group has a node");
        self.nodes[node] = representative.with_change(change);
        let (number, name) =
            self.remove_oldest_pod(change.revision, change.from.map(|phase| (node, phase)));
        if change.to.is_some() {
            self.get_pods_mut(change.revision, change.to)
                .insert(number, (name.clone(), Some(node)));
        }
        (name, self.get_node_name(node).to_owned())
    }

    /// Returns a snapshot column with the pods of `revision` by phase, headed by `observed`.
    pub fn build_revision_column(&self, revision: Revision, observed: String) -> Column {
        let group = |&(phase, status, label)| {
            let pods = self.get_pods(revision, phase).values();
            InstanceGroup::from_names(status, label, pods.map(|pod| pod.0.clone()))
        };
        Column {
            name: self.get_revision_name(revision).to_owned(),
            observed,
            available: None,
            groups: PHASES.iter().filter_map(group).collect(),
        }
    }

    /// Returns one snapshot column per node, unless nodes are pooled or too many.
    pub fn build_node_columns(&self) -> impl Iterator<Item = Column> {
        let are_shown = !self.scheduler.is_pooled() && self.nodes.len() <= MAX_NODE_COLUMNS;
        let shown = self.nodes.iter().enumerate().filter(move |_| are_shown);
        shown.map(|(index, node)| {
            let kind_names = iter_kinds(self.scheduler.get_kinds_on_node(node))
                .map(|kind| self.get_kind_name(kind));
            Column {
                name: self.get_node_name(index).to_owned(),
                observed: kind_names.collect::<Vec<_>>().join("+"),
                available: None,
                groups: Vec::new(),
            }
        })
    }
}

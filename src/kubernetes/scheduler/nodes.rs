//! Pods per node, with symmetry reduction: identical nodes are stored once with a count.

use crate::kubernetes::rollout::pods::{NodeGroupIndex, Phase, PodTransition};
use crate::kubernetes::rollout::revisions::{MAX_REVISIONS, Revision, RevisionSet};
use crate::model::clone_by_field;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeState {
    /// Pod count by revision and [`Phase`].
    pub(super) pods: [[u16; 4]; MAX_REVISIONS],
    /// Index into `Scheduler::node_classes`.
    pub(super) class: u16,
    /// The node has had a ready pod in every state so far. Tracked only for `node-keeps-endpoint`.
    pub keeps_endpoint: bool,
    /// Revisions whose scale-down in progress has already deleted a pod from this node.
    pub deleted_from: RevisionSet,
}

impl NodeState {
    #[inline]
    pub fn count_pods(&self, revision: Revision, phase: Phase) -> u16 {
        self.pods[usize::from(revision)][phase.to_count_index()]
    }

    #[inline]
    pub fn get_count_mut(&mut self, revision: Revision, phase: Phase) -> &mut u16 {
        &mut self.pods[usize::from(revision)][phase.to_count_index()]
    }

    #[inline]
    pub fn count_pods_in(&self, phase: Phase) -> u16 {
        let index = phase.to_count_index();
        self.pods.iter().map(|counts| counts[index]).sum()
    }

    /// Counts the pods on the node, including terminating pods.
    #[inline]
    pub fn count_all_pods(&self) -> u16 {
        self.pods.as_flattened().iter().sum()
    }

    /// Returns the revisions with at least one pod on the node, including terminating pods.
    #[inline]
    pub fn collect_revisions(&self) -> RevisionSet {
        let present = (0..).zip(&self.pods).filter(|(_, pods)| **pods != [0; 4]);
        present.map(|(revision, _)| revision).collect()
    }

    pub(super) fn from_class(class: u16) -> Self {
        Self {
            class,
            ..Self::default()
        }
    }

    pub(super) fn without_pods(self) -> Self {
        Self::from_class(self.class)
    }

    #[inline]
    pub fn with_change(mut self, change: PodTransition) -> Self {
        if let Some(from) = change.from {
            *self.get_count_mut(change.revision, from) -= 1;
        }
        if let Some(to) = change.to {
            *self.get_count_mut(change.revision, to) += 1;
        }
        self.keeps_endpoint = self.keeps_endpoint && self.count_pods_in(Phase::Ready) > 0;
        self
    }
}

/// Multiset of nodes: groups of equal nodes with their sizes, in descending order (empty last).
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeGroups {
    pub(super) groups: Vec<(NodeState, u16)>,
}

clone_by_field!(NodeGroups { groups });

impl NodeGroups {
    pub fn from_nodes(items: impl IntoIterator<Item = NodeState>) -> Self {
        let mut nodes = Self::default();
        items.into_iter().for_each(|node| nodes.add_nodes(node, 1));
        nodes
    }

    #[inline]
    pub fn iter_groups(&self) -> impl Iterator<Item = (NodeGroupIndex, &NodeState)> + Clone {
        (0..).zip(self.groups.iter().map(|(node, _)| node))
    }

    /// Returns the sum of `count` over all nodes.
    #[inline]
    pub fn sum_by(&self, count: impl Fn(&NodeState) -> u16) -> u16 {
        let groups = self.groups.iter();
        groups.map(|(node, size)| count(node) * size).sum()
    }

    #[inline]
    pub fn count_pods(&self, revision: Revision, phase: Phase) -> u16 {
        self.sum_by(|node| node.count_pods(revision, phase))
    }

    #[inline]
    pub fn count_pods_by_phase(&self, revision: Revision) -> [u16; 4] {
        self.groups.iter().fold([0; 4], |sum, (node, size)| {
            std::array::from_fn(|phase| sum[phase] + node.pods[usize::from(revision)][phase] * size)
        })
    }

    #[inline]
    pub fn get(&self, group: NodeGroupIndex) -> &NodeState {
        &self.groups[usize::from(group)].0
    }

    /// Returns the group that equals `node`, which must exist.
    pub fn find_group(&self, node: &NodeState) -> NodeGroupIndex {
        self.groups.partition_point(|(other, _)| other > node) as NodeGroupIndex
    }

    pub fn map(&self, transform: impl Fn(NodeState) -> NodeState) -> Self {
        let mut nodes = Self::default();
        for &(node, size) in &self.groups {
            nodes.add_nodes(transform(node), size);
        }
        nodes
    }

    #[inline]
    pub fn apply_change(&mut self, change: PodTransition) {
        match &mut self.groups[..] {
            [(only, 1)] => *only = only.with_change(change),
            _ => self.replace_node(change.group, self.get(change.group).with_change(change)),
        }
    }

    /// Replaces one node of `group` with `changed`.
    #[inline]
    pub fn replace_node(&mut self, group: NodeGroupIndex, changed: NodeState) {
        let size = &mut self.groups[usize::from(group)].1;
        *size -= 1;
        if *size == 0 {
            self.groups.remove(group.into());
        }
        self.add_nodes(changed, 1);
    }

    #[inline]
    fn add_nodes(&mut self, node: NodeState, count: u16) {
        match self.groups.binary_search_by(|(other, _)| node.cmp(other)) {
            Ok(index) => self.groups[index].1 += count,
            Err(index) => self.groups.insert(index, (node, count)),
        }
    }
}

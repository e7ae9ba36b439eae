//! DaemonSet state and actions. Identical nodes are stored as one group with a count.

use serde::{Deserialize, Serialize};

use super::config::Config;
use crate::kubernetes::rollout::pods::{FaultBudget, NodeGroupIndex, Phase, PodStep};
use crate::kubernetes::rollout::{edits::DesiredState, edits::Edit, revisions::Revision};
use crate::model::{Codec, bits_for, clone_by_field};

/// At this limit, no pod is created on the node until another pod is removed.
const MAX_PODS_PER_NODE: usize = 5;

/// The phases of an entry in `Node::pods`, where `None` is an empty entry.
const ENTRY_PHASES: [Option<Phase>; 5] = [
    None,
    Some(Phase::Unscheduled),
    Some(Phase::Starting),
    Some(Phase::Ready),
    Some(Phase::Terminating),
];

/// The field order determines the order of node groups, which stored actions index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pod {
    pub revision: Revision,
    pub phase: Phase,
}

impl Pod {
    pub fn new(revision: Revision, phase: Phase) -> Self {
        Self { revision, phase }
    }
}

/// How many pods of the DaemonSet fit on a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NodeCapacity {
    #[default]
    Multiple,
    One,
    Zero,
}

/// One node that should run a pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    pub(super) capacity: NodeCapacity,
    /// Oldest first, followed by the `None` entries.
    pods: [Option<Pod>; MAX_PODS_PER_NODE],
}

impl Node {
    pub(super) fn with_capacity(capacity: NodeCapacity) -> Self {
        let pods = Default::default();
        Self { capacity, pods }
    }

    /// Yields `(index, pod)`, oldest first.
    pub fn iter_pods(&self) -> impl Iterator<Item = (u8, Pod)> + Clone + use<> {
        (0..).zip(self.pods.into_iter().flatten())
    }

    pub(super) fn count_pods(&self, predicate: impl Fn(Pod) -> bool) -> u16 {
        self.iter_pods().filter(|&(_, pod)| predicate(pod)).count() as u16
    }

    pub(super) fn is_empty(&self) -> bool {
        self.pods[0].is_none()
    }

    pub(super) fn has_ready_pod(&self) -> bool {
        self.count_pods(|pod| pod.phase == Phase::Ready) > 0
    }

    /// Counts the non-terminating `current` pods beside a ready old pod. Returns 0 once a new pod
    /// is ready: the reconcile that deletes the old pod may first create pods on other nodes.
    pub(super) fn count_surge_pods(&self, current: Revision) -> u16 {
        let has_ready_new_pod = self.pods.contains(&Some(Pod::new(current, Phase::Ready)));
        let is_surging = self.has_ready_pod() && !has_ready_new_pod;
        self.count_pods(|pod| is_surging && pod.revision == current && pod.phase.is_active())
    }

    pub(super) fn can_bind_pod(&self) -> bool {
        match self.capacity {
            NodeCapacity::Multiple => true,
            NodeCapacity::One => self.count_pods(|pod| pod.phase != Phase::Unscheduled) == 0,
            NodeCapacity::Zero => false,
        }
    }

    pub fn with_pod(mut self, pod: Pod) -> Self {
        if let Some(free_slot) = self.pods.iter_mut().find(|slot| slot.is_none()) {
            *free_slot = Some(pod);
        }
        self
    }

    /// Sets the phase of the pod at `pod_index` to `to`, or removes the pod if `to` is `None`.
    pub fn with_pod_phase(mut self, pod_index: u8, to: Option<Phase>) -> Self {
        let tail = &mut self.pods[pod_index.into()..];
        tail[0] = tail[0].and_then(|pod| Some(Pod::new(pod.revision, to?)));
        if to.is_none() {
            tail.rotate_left(1);
        }
        self
    }

    /// Marks the pod at `pod_index` as terminating, or removes it immediately if it is unscheduled.
    pub fn with_pod_deleted(self, pod_index: u8) -> Self {
        let pod = self.pods[usize::from(pod_index)];
        let is_bound = pod.is_some_and(|pod| pod.phase != Phase::Unscheduled);
        self.with_pod_phase(pod_index, is_bound.then_some(Phase::Terminating))
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// `replicas` is the node count.
    pub desired: DesiredState,
    /// `(node, count)` for each group of identical nodes, sorted by node.
    pub groups: Vec<(Node, u16)>,
    pub(super) fault_budget: FaultBudget,
    /// A hook Job cannot run, so the new template is never applied.
    pub(super) is_blocked_by_hook: bool,
}

clone_by_field!(State {
    desired,
    groups,
    fault_budget,
    is_blocked_by_hook,
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// A complete reconcile, which selects the nodes of this group first.
    #[serde(rename = "pass")]
    Reconcile(NodeGroupIndex),
    /// A partial reconcile that creates a pod on this number of nodes of the group.
    Create(NodeGroupIndex, u16),
    /// A partial reconcile that deletes the pod at this index on one node of the group.
    Delete(NodeGroupIndex, u8),
    /// With OnDelete, the user deletes the pod at this index on one node of the group.
    #[serde(rename = "retire")]
    UserDelete(NodeGroupIndex, u8),
    Pod(PodStep),
    #[serde(untagged)]
    Edit(Edit),
}

/// `(from, to, count)`: `count` nodes change from state `from` to state `to`.
pub type NodeChange = (Node, Node, u16);

impl State {
    pub(super) fn iter_groups(&self) -> impl Iterator<Item = (NodeGroupIndex, Node, u16)> + Clone {
        let groups = (0..).zip(&self.groups);
        groups.map(|(group, &(node, size))| (group, node, size))
    }

    pub(super) fn get_node(&self, group: NodeGroupIndex) -> Node {
        self.groups[usize::from(group)].0
    }

    pub(super) fn sum_over_nodes(&self, count: impl Fn(&Node) -> u16) -> u16 {
        let count_group = |(node, size): &(Node, u16)| count(node).saturating_mul(*size);
        let counts = self.groups.iter().map(count_group);
        counts.fold(0, u16::saturating_add)
    }

    pub(super) fn count_pods(&self, predicate: impl Fn(Pod) -> bool) -> u16 {
        self.sum_over_nodes(|node| node.count_pods(&predicate))
    }

    pub(super) fn count_quota_pods(&self, revision: Revision) -> u16 {
        self.count_pods(|pod| pod.revision == revision)
    }

    pub fn add_nodes(&mut self, node: Node, count: u16) {
        match self.groups.binary_search_by_key(&node, |group| group.0) {
            Ok(index) => self.groups[index].1 += count,
            Err(index) => self.groups.insert(index, (node, count)),
        }
    }

    pub fn apply_change(&mut self, (from, to, count): NodeChange) {
        let index = self.groups.partition_point(|group| group.0 < from);
        self.groups[index].1 -= count;
        if self.groups[index].1 == 0 {
            self.groups.remove(index);
        }
        self.add_nodes(to, count);
    }

    #[inline]
    pub(super) fn encode_state<C: Codec>(&mut self, config: &Config, codec: &mut C) {
        use NodeCapacity::{Multiple, One, Zero};
        let Self {
            desired,
            groups,
            fault_budget,
            is_blocked_by_hook,
        } = self;
        let (environment, node_count) = (config.environment, desired.replicas);
        desired.encode_state(environment.compute_desired_bits(None), codec);
        fault_budget.encode_state(environment.to_fault_budget(), codec);
        codec.encode_flag(is_blocked_by_hook);

        // The number of distinct groups is bounded, and only surge allows over 2 pods per node.
        let edits = usize::from(environment.edits);
        let faults = usize::from(environment.failures) + usize::from(environment.evictions);
        let max_groups = (10 * (1 + edits).pow(2) + 2 * faults).min(node_count.into());
        let max_pods = match config.has_surge() {
            true => (3 + edits + faults).min(MAX_PODS_PER_NODE),
            false => 2,
        };
        let revision_bits = bits_for(u64::from(environment.count_max_revisions()) - 1);
        codec.encode_bits(0, 0, (!C::UNPACKS && groups.len() > max_groups).into());
        if C::UNPACKS {
            groups.clear();
        }
        for group_index in 0..max_groups {
            let (mut node, mut size) = groups.get(group_index).copied().unwrap_or_default();
            let Node { capacity, pods } = &mut node;
            codec.encode_number(bits_for(node_count.into()), &mut size);
            codec.encode_variant(&[Multiple, One, Zero], capacity);
            codec.encode_bits(0, 0, pods.get(max_pods).is_some_and(Option::is_some).into());
            for pod in &mut pods[..max_pods] {
                let mut revision = pod.map_or(0, |pod| pod.revision);
                let mut phase = pod.map(|pod| pod.phase);
                codec.encode_number(revision_bits, &mut revision);
                codec.encode_variant(&ENTRY_PHASES, &mut phase);
                *pod = phase.map(|phase| Pod::new(revision, phase));
            }
            if C::UNPACKS && size > 0 {
                groups.push((node, size));
            }
        }
    }
}

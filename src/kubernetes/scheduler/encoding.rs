//! Bit encoding of [`NodeGroups`].

use super::nodes::{NodeGroups, NodeState};
use super::{cluster::Scheduler, rules::iter_kinds};
use crate::kubernetes::rollout::{pods::Phase, revisions::MAX_REVISIONS};
use crate::model::{Codec, bits_for};

/// Bit widths for encoding [`NodeGroups`] in a state key.
#[derive(Debug)]
pub struct NodeBits {
    /// Maximum number of node groups in a state.
    slots: usize,
    revisions: usize,
    /// Width of a node's pod count, by revision and phase.
    pods: [[u32; 4]; MAX_REVISIONS],
    class: u32,
    keeps_endpoint: u32,
    deleted_from: u32,
    /// Width of a group's size; 0 if the cluster has one node.
    size: u32,
}

impl NodeBits {
    /// `max_pods` bounds a revision's pod count in each phase; its last element also bounds the
    /// total. `tracks_endpoint` is whether [`NodeState::keeps_endpoint`] is encoded.
    pub fn new(scheduler: &Scheduler, max_pods: [u64; 4], tracks_endpoint: bool) -> Self {
        let rules = &scheduler.rules;
        let node_count = scheduler.initial_nodes.len();
        let mut pods = [[0; 4]; MAX_REVISIONS];
        for revision in iter_kinds(rules.revision_kinds) {
            let nodes = scheduler.initial_nodes.iter();
            let live_counts = nodes.map(|(_, node)| scheduler.count_pods(revision, node));
            let max_per_node = match rules.is_one_per_node(revision) {
                true => live_counts.fold(1, u16::max),
                false => u16::MAX,
            };
            pods[revision] = max_pods.map(|count| bits_for(count.min(max_per_node.into())));
        }
        // With at most one pod, a node is either empty or has that pod in one of four phases.
        let revisions = rules.revision_kinds.count_ones() as usize;
        let contents = if rules.are_revisions_exclusive() {
            1 + 4 * revisions
        } else if iter_kinds(rules.revision_kinds).all(|revision| rules.is_one_per_node(revision)) {
            5_usize.pow(revisions as u32)
        } else {
            node_count
        };
        let starts = scheduler.initial_placements.iter();
        let class_count = starts.map(|start| start.groups.len()).max().unwrap_or(1);
        let ready_index = Phase::Ready.to_count_index();
        let allows_multiple_pods = pods.iter().any(|bits| bits[ready_index] > 1);
        let by_contents = class_count * contents * (1 + usize::from(tracks_endpoint));
        let by_pods = class_count + max_pods[3] as usize * revisions;
        Self {
            slots: node_count.min(by_contents.min(by_pods) + scheduler.snapshot.len()),
            revisions,
            pods,
            class: bits_for(scheduler.node_classes.len() as u64 - 1),
            keeps_endpoint: tracks_endpoint.into(),
            deleted_from: revisions as u32 * u32::from(node_count > 1 && allows_multiple_pods),
            size: bits_for(node_count as u64) * u32::from(node_count != 1),
        }
    }

    /// Encodes the groups in order, followed by zero padding.
    #[inline(always)]
    pub fn encode_state<C: Codec>(&self, NodeGroups { groups }: &mut NodeGroups, codec: &mut C) {
        if self.size == 0 {
            return self.encode_node(&mut groups[0].0, codec);
        }
        codec.encode_bits(0, 0, (!C::UNPACKS && groups.len() > self.slots).into());
        if C::UNPACKS {
            groups.clear();
        }
        for slot in 0..self.slots {
            let (mut node, mut size) = groups.get(slot).copied().unwrap_or_default();
            codec.encode_number(self.size, &mut size);
            if size == 0 {
                let pod_bits: u32 = self.pods.as_flattened().iter().sum();
                let width = pod_bits + self.class + self.keeps_endpoint + self.deleted_from;
                let mut padding = (width + self.size) * (self.slots - slot) as u32 - self.size;
                while padding > 0 {
                    codec.encode_bits(padding.min(u32::BITS), 0, 0);
                    padding = padding.saturating_sub(u32::BITS);
                }
                return;
            }
            self.encode_node(&mut node, codec);
            if C::UNPACKS {
                groups.push((node, size));
            }
        }
    }

    #[inline(always)]
    fn encode_node(&self, node: &mut NodeState, codec: &mut impl Codec) {
        let NodeState {
            pods,
            class,
            keeps_endpoint,
            deleted_from,
        } = node;
        for (pods, bits) in pods.iter_mut().zip(&self.pods).take(self.revisions) {
            let counts = pods.iter_mut().zip(bits);
            counts.for_each(|(count, &bits)| codec.encode_number(bits, count));
        }
        codec.encode_number(self.class, class);
        codec.encode_number(self.deleted_from, &mut deleted_from.0);
        if self.keeps_endpoint > 0 {
            codec.encode_flag(keeps_endpoint);
        }
    }
}

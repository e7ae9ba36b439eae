//! Enumerates the initial placements of the first revision and of co-located pods.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::cluster::{BaseCluster, Contention, Scheduler};
use super::nodes::{NodeGroups, NodeState};
use super::{node_classes::NodeClass, rules::PodKind};
use crate::formatting::hash_fnv;
use crate::kubernetes::rollout::pods::{NodeGroupIndex, Phase};
use crate::kubernetes::rollout::revisions::{MAX_REVISIONS, Revision};

/// Maximum number of partial placements visited during exhaustive enumeration.
const MAX_PARTIAL_PLACEMENTS: usize = 30_000;
/// With more unbound co-located pods than this, exhaustive enumeration is not attempted.
const MAX_UNBOUND_PODS: u32 = 16;
const SAMPLE_COUNT: usize = 8;

/// Selects a feasible group, given each group's pods per node and the number of pods placed.
type PlacementPolicy<'a> = &'a dyn Fn(&[(NodeGroupIndex, u32)], usize) -> Option<NodeGroupIndex>;

fn select_min_load_group(feasible: &[(NodeGroupIndex, u32)], _: usize) -> Option<NodeGroupIndex> {
    Some(feasible.iter().rev().min_by_key(|entry| entry.1)?.0)
}

fn count_pending_pods(pending: &[(PodKind, u16)]) -> u32 {
    pending.iter().map(|&(_, count)| u32::from(count)).sum()
}

/// Places pods, and registers the node classes that result from placing co-located pods.
struct PodPlacer<'a> {
    scheduler: &'a mut Scheduler,
    class_indices: HashMap<(u16, NodeClass), u16>,
}

impl Scheduler {
    /// Uses one even spread if `only_presets` is set or the placement cannot affect the result.
    pub(super) fn compute_initial_placements(&mut self, replicas: u16, only_presets: bool) {
        let unbound_count: u32 = self.unbound_counts.iter().copied().map(u32::from).sum();
        let depends_on_placement = self.contention == Contention::PlacementDependent;
        let pending = self.list_pending_pods([replicas, 0]);
        let mut placer = PodPlacer::new(self);
        let is_irrelevant = unbound_count == 0 && !depends_on_placement;
        let (mut found, assumption) = if only_presets || is_irrelevant {
            let placement = placer.place_pods(&pending, &select_min_load_group);
            (vec![placement], "v1 pods start evenly spread across nodes")
        } else if unbound_count <= MAX_UNBOUND_PODS
            && let Some(placements) = placer.enumerate_placements(&pending)
        {
            (placements, "pods start in any feasible placement")
        } else {
            let assumption = "initial placements are sampled (spread, packed, pseudo-random): enumeration is limited to 16 pods and 30,000 partial placements";
            (placer.sample_placements(&pending), assumption)
        };
        // Keep only the placements with the fewest unscheduled pods.
        let min_unscheduled = found.iter().map(|entry| entry.0).min();
        found.retain(|entry| Some(entry.0) == min_unscheduled);
        self.placement_count = found.len();
        let mut seen = HashSet::new();
        found.retain(|(_, nodes)| match depends_on_placement {
            true => seen.insert(nodes.clone()),
            false => seen.insert(nodes.map(NodeState::without_pods)),
        });
        self.initial_placements = found.into_iter().map(|entry| entry.1).collect();
        self.placement_assumption = Some(assumption);
    }

    /// Keeps one of the equivalent co-located placements that leave every pod always schedulable.
    pub(super) fn deduplicate_unconstrained_placements(&mut self, max_pods: i64) {
        let mut starts = std::mem::take(&mut self.initial_placements);
        let mut cache = HashMap::new();
        let mut has_unconstrained = false;
        let classify = |nodes: &NodeGroups| {
            self.classify_contention(BaseCluster {
                nodes,
                unbound_counts: &[],
                max_pods,
            })
        };
        starts.retain(|start| {
            let entry = cache.entry(start.map(NodeState::without_pods));
            let is_unconstrained = *entry.or_insert_with_key(classify) == Contention::Unconstrained;
            !is_unconstrained || !std::mem::replace(&mut has_unconstrained, true)
        });
        if has_unconstrained && starts.len() == 1 {
            self.contention = Contention::Unconstrained;
        }
        self.initial_placements = starts;
    }

    /// Returns the kind and count of the co-located pods, then of the first two revisions.
    fn list_pending_pods(&self, replicas: [u16; 2]) -> Vec<(PodKind, u16)> {
        let colocated = (MAX_REVISIONS..).zip(self.unbound_counts.iter().copied());
        let pods = colocated.chain((0..).zip(replicas));
        pods.filter(|&(_, count)| count > 0).collect()
    }

    /// Whether an even spread fits co-located pods, both `replicas` and, if `with_hooks`, hooks.
    pub(super) fn can_fit_pods(&mut self, replicas: [u16; 2], with_hooks: bool) -> bool {
        let pending = self.list_pending_pods(replicas);
        let (missing, nodes) = PodPlacer::new(self).place_pods(&pending, &select_min_load_group);
        missing == 0 && (!with_hooks || self.can_run_hooks(&nodes, 0))
    }
}

impl<'a> PodPlacer<'a> {
    fn new(scheduler: &'a mut Scheduler) -> Self {
        Self {
            scheduler,
            class_indices: HashMap::new(),
        }
    }

    /// Returns each group on which a pod of `kind` can run, with the pod count of one of its nodes.
    fn find_feasible_groups(
        &self,
        kind: PodKind,
        nodes: &NodeGroups,
    ) -> Vec<(NodeGroupIndex, u32)> {
        let scheduler = &*self.scheduler;
        let can_run = |(_, node): &(NodeGroupIndex, &NodeState)| {
            scheduler.find_filter_failure(kind, node, nodes).is_none()
                && scheduler.find_attach_conflict(kind, node, nodes).is_none()
        };
        let count_pods = |node| {
            let kinds = 0..scheduler.rules.by_kind.len();
            let counts = kinds.map(|kind| scheduler.count_pods(kind, node));
            counts.map(u32::from).sum()
        };
        let feasible = nodes.iter_groups().filter(can_run);
        Vec::from_iter(feasible.map(|(group, node)| (group, count_pods(node))))
    }

    fn place_pod(&mut self, kind: PodKind, group: NodeGroupIndex, nodes: &mut NodeGroups) {
        let (mut node, scheduler) = (*nodes.get(group), &mut *self.scheduler);
        if kind < MAX_REVISIONS {
            *node.get_count_mut(kind as Revision, Phase::Ready) += 1;
        } else {
            let base = scheduler.base_classes[usize::from(node.class)];
            let class = scheduler.get_node_class(&node);
            let class = class.with_pod(kind, &scheduler.rules);
            let entry = self.class_indices.entry((base, class));
            node.class = *entry.or_insert_with_key(|(_, class)| {
                scheduler.node_classes.push(class.clone());
                scheduler.base_classes.push(base);
                (scheduler.node_classes.len() - 1) as u16
            });
        }
        nodes.replace_node(group, node);
    }

    /// Returns the number of unscheduled pods and the placement that `policy` produces. An
    /// unschedulable kind is retried after the other kinds.
    fn place_pods(
        &mut self,
        pending: &[(PodKind, u16)],
        policy: PlacementPolicy,
    ) -> (u32, NodeGroups) {
        let mut nodes = self.scheduler.build_initial_nodes();
        let mut remaining = pending.to_vec();
        let mut placed = 0;
        for _ in 0..pending.len() {
            for (kind, count) in &mut remaining {
                while *count > 0
                    && self.scheduler.node_classes.len() < u16::MAX.into()
                    && let Some(group) = policy(&self.find_feasible_groups(*kind, &nodes), placed)
                {
                    self.place_pod(*kind, group, &mut nodes);
                    *count -= 1;
                    placed += 1;
                }
            }
        }
        (count_pending_pods(&remaining), nodes)
    }

    /// Samples spread, packed and pseudo-random placements, with co-located pods first or last.
    fn sample_placements(&mut self, pending: &[(PodKind, u16)]) -> Vec<(u32, NodeGroups)> {
        let reversed: Vec<_> = pending.iter().rev().copied().collect();
        let sample = |number: usize| {
            let policy = |feasible: &[(NodeGroupIndex, u32)], placed: usize| match number / 2 {
                0 => select_min_load_group(feasible, placed),
                1 => Some(feasible.iter().max_by_key(|entry| entry.1)?.0),
                _ => {
                    let hash = hash_fnv(&format!("{placed} {number} ")) >> 20;
                    Some(feasible[(hash as usize).checked_rem(feasible.len())?].0)
                }
            };
            self.place_pods([pending, &reversed][number % 2], &policy)
        };
        (0..SAMPLE_COUNT).map(sample).collect()
    }

    /// Returns every maximal placement, or `None` if [`MAX_PARTIAL_PLACEMENTS`] is exceeded.
    fn enumerate_placements(
        &mut self,
        pending: &[(PodKind, u16)],
    ) -> Option<Vec<(u32, NodeGroups)>> {
        let mut level = BTreeSet::from([(pending.to_vec(), self.scheduler.build_initial_nodes())]);
        let (mut visited, mut maximal) = (0, Vec::new());
        while !level.is_empty() {
            let mut next = BTreeSet::new();
            for (remaining, nodes) in level {
                let mut is_maximal = true;
                for index in (0..remaining.len()).filter(|&index| remaining[index].1 > 0) {
                    for (group, _) in self.find_feasible_groups(remaining[index].0, &nodes) {
                        let (mut left, mut nodes) = (remaining.clone(), nodes.clone());
                        left[index].1 -= 1;
                        self.place_pod(left[index].0, group, &mut nodes);
                        visited += usize::from(next.insert((left, nodes)));
                        is_maximal = false;
                    }
                }
                if visited > MAX_PARTIAL_PLACEMENTS {
                    return None;
                }
                maximal.extend(is_maximal.then(|| (count_pending_pods(&remaining), nodes)));
            }
            level = next;
        }
        Some(maximal)
    }
}

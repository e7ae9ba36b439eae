//! Scheduler and quota admission for one configuration.

use super::config::{Quota, Scheduling, StartNode};
use super::node_classes::{InitialNode, NodeClass};
use super::nodes::{NodeGroups, NodeState};
use super::presets::PodExclusions;
use super::rules::{PodKind, SchedulingRules, iter_kinds};
use crate::formatting::{format_count, select_messages};
use crate::kubernetes::rollout::pods::Phase;
use crate::kubernetes::rollout::revisions::{MAX_REVISIONS, Revision};
use crate::model::ConfigError;

const MAX_NODES: i64 = 20_000;

#[derive(Clone, Copy, Debug)]
pub struct WorkloadParams<'a> {
    /// One element per revision that can occur in an execution.
    pub exclusions: &'a [PodExclusions],
    /// Number of eligible nodes.
    pub nodes: u32,
    /// Number of pods of the first revision, which are already scheduled in the initial state.
    pub replicas: u16,
    /// Initial nodes and pods from a snapshot; overrides `replicas`.
    pub snapshot: Option<&'a [StartNode]>,
    /// Maximum expected number of non-terminating pods.
    pub max_pods: u16,
    /// Model individual nodes even if every pod is always schedulable.
    pub disables_pooling: bool,
}

/// How a pod's schedulability depends on the other pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contention {
    /// Every pod is schedulable, regardless of where the other pods are.
    Unconstrained,
    /// A pod is schedulable while its revision's pod count is below a fixed limit.
    PerRevision,
    /// A pod is schedulable while the workload's pod count is below a fixed limit.
    Shared,
    /// Schedulability depends on which nodes the other pods are on.
    PlacementDependent,
}

/// Cluster state without the workload's pods.
#[derive(Clone, Copy)]
pub struct BaseCluster<'a> {
    /// Nodes with the bound co-located pods.
    pub nodes: &'a NodeGroups,
    /// Number of unbound pods of each co-located workload.
    pub unbound_counts: &'a [u16],
    /// Maximum number of non-terminating pods of the workload.
    pub max_pods: i64,
}

/// Evaluates scheduling constraints and quotas against [`NodeGroups`].
#[derive(Debug)]
pub struct Scheduler {
    pub(super) rules: SchedulingRules,
    /// Indexed by [`NodeState::class`].
    pub(super) node_classes: Vec<NodeClass>,
    /// For each node class, the class that it had before unbound co-located pods were placed.
    pub(super) base_classes: Vec<u16>,
    /// Each node in configuration order, with its state before any pod is placed.
    pub(super) initial_nodes: Vec<(InitialNode, NodeState)>,
    /// Number of unbound pods of each co-located workload.
    pub(super) unbound_counts: Vec<u16>,
    pub(super) hooks: Vec<PodKind>,
    pub(super) snapshot: Vec<StartNode>,
    pub(super) quotas: Vec<Quota>,
    /// Some resource can be exhausted on some node.
    pub(super) has_resource_limits: bool,
    pub(super) initial_placements: Vec<NodeGroups>,
    /// Number of initial placements found, including equivalent ones that are not searched.
    pub(super) placement_count: usize,
    /// Reported assumption about the initial placements.
    pub(super) placement_assumption: Option<&'static str>,
    pub(super) contention: Contention,
    pooled: bool,
}

impl Scheduler {
    /// If every pod is always schedulable, pools all nodes into one node with no constraints.
    pub fn new(config: &Scheduling, workload: WorkloadParams) -> Result<Self, ConfigError> {
        let mut scheduler = Self::without_placements(config, workload)?;
        let has_stuck_pods = |node: &StartNode| node.is_not_ready && !node.pods.is_empty();
        let can_pool = !workload.disables_pooling && !scheduler.snapshot.iter().any(has_stuck_pods);
        let admissible_count = scheduler.count_admissible_pods(0, |_| 0);
        let replicas = workload.replicas.min(admissible_count);
        let has_snapshot = workload.snapshot.is_some();
        if !(has_snapshot || can_pool && scheduler.contention == Contention::Unconstrained) {
            scheduler.compute_initial_placements(replicas, *config == Scheduling::default());
            scheduler.deduplicate_unconstrained_placements(workload.max_pods.max(1).into());
        }
        if can_pool && scheduler.contention == Contention::Unconstrained {
            scheduler.pool_nodes(if has_snapshot { 0 } else { replicas });
        } else if has_snapshot {
            scheduler.initial_placements = vec![scheduler.build_initial_nodes()];
        }
        Ok(scheduler)
    }

    pub(super) fn without_placements(
        config: &Scheduling,
        workload: WorkloadParams,
    ) -> Result<Self, ConfigError> {
        ConfigError::check_maximum("nodes", workload.nodes, MAX_NODES)?;
        ConfigError::check_maximum("scheduling.nodes", config.nodes.len() as i64, MAX_NODES)?;
        let reject_zero = |key| Err(ConfigError::new_conflict(key, "must be at least 1"));
        if workload.nodes == 0 && config.nodes.is_empty() {
            return reject_zero("nodes");
        } else if config.zones == Some(0) {
            return reject_zero("scheduling.zones");
        }
        let rules = SchedulingRules::new(config, workload.exclusions)?;
        let live = workload.snapshot.unwrap_or_default();
        let mut initial_nodes = config.classify_nodes(workload.nodes as usize, live, &rules)?;
        if initial_nodes.is_empty() {
            return reject_zero("nodes");
        }
        let colocated = || config.neighbours.iter();
        let count_pods = |hook_count| {
            let counts = colocated().map(|other| if other.hook { hook_count } else { other.count });
            counts.collect::<Vec<u16>>()
        };
        let max_pods = i64::from(workload.max_pods.max(1));
        let pending_counts = count_pods(1);
        let mut has_resource_limits = false;
        for InitialNode { class, .. } in &mut initial_nodes {
            has_resource_limits |= rules.normalize_allocatable(class, max_pods, &pending_counts);
        }

        let mut node_classes = Vec::from_iter(initial_nodes.iter().map(|node| node.class.clone()));
        node_classes.sort();
        node_classes.dedup();
        let with_pods = |initial: InitialNode| {
            let class = node_classes.partition_point(|class| *class < initial.class);
            let mut node = NodeState::from_class(class as u16);
            let indices = initial.snapshot_index.iter();
            for pod in indices.flat_map(|&index| &live[index].pods) {
                *node.get_count_mut(pod.set, pod.phase) += 1;
            }
            (initial, node)
        };
        let colocated_kinds = (MAX_REVISIONS..).zip(colocated());
        let hooks = colocated_kinds.filter_map(|(kind, other)| other.hook.then_some(kind));
        let mut scheduler = Self {
            initial_nodes: initial_nodes.into_iter().map(with_pods).collect(),
            base_classes: (0..node_classes.len() as u16).collect(),
            unbound_counts: count_pods(0),
            hooks: hooks.collect(),
            snapshot: live.to_vec(),
            quotas: config.quotas.clone(),
            initial_placements: Vec::new(),
            placement_count: 1,
            placement_assumption: None,
            contention: Contention::PlacementDependent,
            pooled: false,
            rules,
            node_classes,
            has_resource_limits,
        };
        scheduler.contention = scheduler.classify_contention(BaseCluster {
            nodes: &scheduler.build_initial_nodes().map(NodeState::without_pods),
            unbound_counts: &scheduler.unbound_counts,
            max_pods,
        });
        Ok(scheduler)
    }

    /// Replaces all nodes with one node that has the snapshot's pods plus `ready` ready pods.
    fn pool_nodes(&mut self, ready: u16) {
        let mut pooled_node = NodeState::default();
        *pooled_node.get_count_mut(0, Phase::Ready) = ready;
        for pod in self.snapshot.iter().flat_map(|node| &node.pods) {
            *pooled_node.get_count_mut(pod.set, pod.phase) += 1;
        }
        for rule in &mut self.rules.by_kind {
            rule.source = std::mem::take(rule).source;
        }
        self.initial_nodes.truncate(1);
        self.initial_nodes[0].1 = pooled_node;
        self.node_classes = vec![NodeClass::default()];
        self.base_classes = vec![0];
        self.unbound_counts.clear();
        self.initial_placements = vec![NodeGroups::from_nodes([pooled_node])];
        self.placement_count = 1;
        self.pooled = true;
    }

    pub(super) fn build_initial_nodes(&self) -> NodeGroups {
        NodeGroups::from_nodes(self.initial_nodes.iter().map(|entry| entry.1))
    }

    /// Pod placements of the initial states. Without a snapshot, all pods are ready and of the
    /// first revision; pods that are unschedulable or exceed a quota are omitted.
    pub fn initial_placements(&self) -> &[NodeGroups] {
        &self.initial_placements
    }

    /// Whether a single node represents all nodes.
    #[inline]
    pub fn is_pooled(&self) -> bool {
        self.pooled
    }

    #[inline]
    pub fn contention(&self) -> Contention {
        self.contention
    }

    #[inline]
    pub fn has_quotas(&self) -> bool {
        !self.quotas.is_empty()
    }

    /// Whether a scheduled pod may have to wait for a ReadWriteOnce volume.
    pub fn has_shared_volumes(&self) -> bool {
        let mut rules = self.rules.by_kind[..MAX_REVISIONS].iter();
        rules.any(|rule| rule.volume_sharers != 0)
    }

    /// Whether `node` is eligible for pods of `revision`, regardless of its current pods.
    pub fn is_eligible(&self, revision: Revision, node: &NodeState) -> bool {
        self.get_node_class(node).is_eligible(revision.into())
    }

    /// Whether the required pod affinity of some revision selects the workload's own pods.
    pub fn has_self_affinity(&self) -> bool {
        let mut rules = self.rules.by_kind[..MAX_REVISIONS].iter();
        let revisions = self.rules.revision_kinds;
        rules.any(|rule| !rule.affinity_scopes.is_empty() && rule.affinity_kinds & revisions != 0)
    }

    #[inline]
    pub fn has_not_ready_nodes(&self) -> bool {
        !self.pooled && self.node_classes.iter().any(|class| class.is_not_ready)
    }

    /// Whether pods on `node` can start and finish terminating.
    #[inline]
    pub fn is_node_ready(&self, node: &NodeState) -> bool {
        !self.get_node_class(node).is_not_ready
    }

    /// Counts the terminating pods of `revision` on ready nodes, which will eventually be removed.
    #[inline]
    pub fn count_terminating_pods(&self, revision: Revision, nodes: &NodeGroups) -> u16 {
        nodes.sum_by(|node| {
            node.count_pods(revision, Phase::Terminating) * u16::from(self.is_node_ready(node))
        })
    }

    #[inline]
    pub(super) fn get_node_class(&self, node: &NodeState) -> &NodeClass {
        &self.node_classes[usize::from(node.class)]
    }

    /// Returns how many more pods of `kind` fit in `quota`. `pods` counts a revision's pods.
    pub(super) fn count_pods_within_quota(
        &self,
        quota: &Quota,
        kind: PodKind,
        pods: impl Fn(Revision) -> u16,
    ) -> u64 {
        let request = |kind: PodKind| self.rules.by_kind[kind].source.get_request(&quota.resource);
        let usage = iter_kinds(self.rules.revision_kinds)
            .map(|revision| request(revision).saturating_mul(pods(revision as Revision).into()));
        let used = usage.fold(quota.used, u64::saturating_add);
        let remaining = quota.hard.saturating_sub(used);
        remaining.checked_div(request(kind)).unwrap_or(u64::MAX)
    }

    /// Returns how many more pods of `revision` the quotas admit. `pods` includes terminating pods.
    #[inline]
    pub fn count_admissible_pods(&self, revision: Revision, pods: impl Fn(Revision) -> u16) -> u16 {
        let quotas = self.quotas.iter();
        let free = quotas.map(|quota| self.count_pods_within_quota(quota, revision.into(), &pods));
        free.fold(u16::MAX.into(), u64::min) as u16
    }

    pub fn list_assumptions(&self) -> Vec<String> {
        self.collect_assumptions(self.placement_assumption)
    }

    /// Lists the assumptions except that on initial placement, for systems that place their pods.
    pub fn list_node_assumptions(&self) -> Vec<String> {
        self.collect_assumptions(None)
    }

    fn collect_assumptions(&self, placement: Option<&str>) -> Vec<String> {
        let is_eligible = |(node, _): &&(InitialNode, NodeState)| {
            iter_kinds(self.rules.revision_kinds).any(|revision| node.class.is_eligible(revision))
        };
        let node_count = self.initial_nodes.iter().filter(is_eligible).count();
        let rules = || self.rules.by_kind.iter();
        let mut topologies = rules().flat_map(|rule| rule.source.iter_multi_node_topologies());
        let nodes_are_zones = topologies.next().is_some() && self.rules.topologies.is_empty();
        let is_limited = !self.rules.resources.is_empty();
        let mut classes = self.node_classes.iter();
        let has_colocated = classes.any(|class| class.colocated_kinds != 0);
        let has_preferred = rules().any(|rule| rule.preferred_kinds != 0);
        let resource_usage = "no pod outside the model consumes node resources";
        let preferred_affinity = "the scheduler satisfies preferred affinity whenever possible";
        select_messages([
            (nodes_are_zones, "each node is in a separate zone"),
            (!self.pooled, &format_count(node_count, "node")),
            (placement.is_some(), placement.unwrap_or_default()),
            (!is_limited, "nodes have enough CPU and memory for all pods"),
            (is_limited, resource_usage),
            (has_colocated, "pods of other workloads are not rescheduled"),
            (has_preferred, preferred_affinity),
        ])
        .collect()
    }
}

//! Scheduler filters, following NodePorts, NodeResourcesFit, InterPodAffinity, PodTopologySpread
//! and VolumeRestrictions. Scoring is not modelled: any feasible node may be selected.

use super::cluster::Scheduler;
use super::nodes::{NodeGroups, NodeState};
use super::rules::{AntiAffinityRule, SpreadConstraint};
use super::rules::{PodKind, PodKindSet, REVISION_KINDS, TopologyScope, iter_kinds};
use crate::kubernetes::rollout::pods::{NodeGroupIndex, Phase};
use crate::kubernetes::rollout::revisions::{MAX_REVISIONS, Revision};

#[derive(Clone, Copy, Debug)]
pub enum FilterFailure<'a> {
    /// The node is never eligible for this pod.
    Ineligible,
    /// A pod of this kind is within the scope of the rule.
    AntiAffinity(&'a AntiAffinityRule, PodKind),
    /// Index of the insufficient resource.
    InsufficientResource(usize),
    /// The node lacks the label for a required topology key.
    MissingTopologyLabel(TopologyScope),
    /// No pod in this scope matches the required pod affinity.
    Affinity(TopologyScope),
    /// The violated constraint, and the skew that would result.
    TopologySpread(&'a SpreadConstraint, i64),
}

impl Scheduler {
    /// Whether a pod of `revision` passes all filters on `node`, which must be in `nodes`.
    #[inline]
    pub fn is_feasible(&self, revision: Revision, node: &NodeState, nodes: &NodeGroups) -> bool {
        let kind = PodKind::from(revision);
        self.find_filter_failure(kind, node, nodes).is_none()
    }

    /// Returns the feasible node groups, or only the preferred ones among them if there are any.
    #[inline]
    pub fn find_candidate_groups(
        &self,
        revision: Revision,
        nodes: &NodeGroups,
    ) -> impl Iterator<Item = NodeGroupIndex> {
        let preferred = self.rules.by_kind[usize::from(revision)].preferred_kinds;
        let groups = nodes.iter_groups();
        let feasible = groups.filter(move |(_, node)| self.is_feasible(revision, node, nodes));
        let is_preferred = move |node: &NodeState| self.get_kinds_on_node(node) & preferred != 0;
        let has_preferred = preferred != 0 && feasible.clone().any(|(_, node)| is_preferred(node));
        let candidates = feasible.filter(move |(_, node)| !has_preferred || is_preferred(node));
        candidates.map(|(group, _)| group)
    }

    /// Whether a pod of `revision` that is bound to `node` can become ready.
    #[inline]
    pub fn can_start(&self, revision: Revision, node: &NodeState, nodes: &NodeGroups) -> bool {
        let kind = PodKind::from(revision);
        self.is_node_ready(node) && self.find_attach_conflict(kind, node, nodes).is_none()
    }

    /// Returns the kind of a pod on another node that holds a ReadWriteOnce volume of `kind`.
    #[inline]
    pub(super) fn find_attach_conflict(
        &self,
        kind: PodKind,
        node: &NodeState,
        nodes: &NodeGroups,
    ) -> Option<PodKind> {
        let sharers = self.rules.by_kind[kind].volume_sharers;
        if sharers == 0 {
            return None;
        }
        let has_pod = |kind: PodKind, node: &NodeState, phases: &[Phase]| {
            let is_present = |&phase| node.count_pods(kind as Revision, phase) > 0;
            match kind < MAX_REVISIONS {
                true => phases.iter().any(is_present),
                false => self.count_pods(kind, node) > 0,
            }
        };
        if iter_kinds(sharers).any(|kind| has_pod(kind, node, &[Phase::Ready])) {
            return None;
        }
        // The state does not record whether a terminating pod attached the volume; assume it did.
        let phases = [Phase::Ready, Phase::Failed, Phase::Terminating];
        let groups = nodes.groups.iter();
        let mut others = groups.filter(|(other, size)| other != node || *size > 1);
        others
            .find_map(|(other, _)| iter_kinds(sharers).find(|&kind| has_pod(kind, other, &phases)))
    }

    /// Returns a hook that cannot run while the first revision has `pods` pods.
    pub(super) fn find_blocked_hook(&self, nodes: &NodeGroups, pods: u16) -> Option<PodKind> {
        let pods = |revision| pods * u16::from(revision == 0);
        self.hooks.iter().copied().find(|&hook| {
            let admits = |quota| self.count_pods_within_quota(quota, hook, pods) > 0;
            let passes_filters = |node| self.find_filter_failure(hook, node, nodes).is_none();
            let fits = |(_, node)| self.is_pooled() || passes_filters(node);
            !self.quotas.iter().all(admits) || !nodes.iter_groups().any(fits)
        })
    }

    /// Whether every hook can run while the first revision has `pods` pods.
    #[inline]
    pub fn can_run_hooks(&self, nodes: &NodeGroups, pods: u16) -> bool {
        self.find_blocked_hook(nodes, pods).is_none()
    }

    /// Returns the first filter that rejects a pod of `kind` on `node`. Terminating pods count for
    /// every filter except topology spread.
    pub(super) fn find_filter_failure(
        &self,
        kind: PodKind,
        node: &NodeState,
        nodes: &NodeGroups,
    ) -> Option<FilterFailure<'_>> {
        let (rule, class) = (&self.rules.by_kind[kind], self.get_node_class(node));
        if !class.is_eligible(kind) {
            return Some(FilterFailure::Ineligible);
        }
        for anti_affinity in &rule.anti_affinity {
            let present = self.collect_kinds_in_scope(anti_affinity.scope, node, nodes);
            if let Some(other) = iter_kinds(present & anti_affinity.excluded_kinds).next() {
                return Some(FilterFailure::AntiAffinity(anti_affinity, other));
            }
        }
        let requests = rule.requests.iter().enumerate();
        for (resource, &request) in requests.filter(|_| self.has_resource_limits) {
            if request > 0 && request > self.compute_free_resource(resource, node) {
                return Some(FilterFailure::InsufficientResource(resource));
            }
        }
        let affinity_scopes = || rule.affinity_scopes.iter().copied();
        let mut scopes = affinity_scopes().chain(rule.spread.iter().map(|spread| spread.scope));
        if let Some(scope) = scopes.find(|&scope| !class.has_domain(scope)) {
            return Some(FilterFailure::MissingTopologyLabel(scope));
        }
        let collect_kinds = |scope, node| self.collect_kinds_in_scope(scope, node, nodes);
        let lacks_match = |scope, node| collect_kinds(scope, node) & rule.affinity_kinds == 0;
        if let Some(scope) = affinity_scopes().find(|&scope| lacks_match(scope, node)) {
            // The first pod of a group with affinity to itself may be scheduled on any node.
            let has_no_match =
                |(_, other)| affinity_scopes().all(|scope| lacks_match(scope, other));
            if !(nodes.iter_groups().all(has_no_match) && rule.affinity_kinds >> kind & 1 == 1) {
                return Some(FilterFailure::Affinity(scope));
            }
        }
        rule.spread.iter().enumerate().find_map(|(index, spread)| {
            let skew = self.compute_skew(kind, index, node, nodes);
            (skew > spread.max_skew).then_some(FilterFailure::TopologySpread(spread, skew))
        })
    }

    /// Returns the unrequested amount on `node` of the resource at index `resource`.
    pub(super) fn compute_free_resource(&self, resource: usize, node: &NodeState) -> i64 {
        let get_request = |kind: PodKind| self.rules.by_kind[kind].requests[resource];
        let requested = |kind: PodKind| get_request(kind) * i64::from(self.count_pods(kind, node));
        let allocatable = self.get_node_class(node).allocatable[resource];
        let requests = iter_kinds(self.rules.revision_kinds).map(requested);
        requests.fold(allocatable, i64::saturating_sub)
    }

    /// Returns the skew of spread constraint `index` of `kind` after adding one pod to `node`.
    fn compute_skew(
        &self,
        kind: PodKind,
        index: usize,
        node: &NodeState,
        nodes: &NodeGroups,
    ) -> i64 {
        let constraint = &self.rules.by_kind[kind].spread[index];
        let pods = |node: &NodeState| -> i64 {
            let terminating = iter_kinds(constraint.counted_kinds & REVISION_KINDS)
                .map(|revision| node.count_pods(revision as Revision, Phase::Terminating));
            let counts =
                iter_kinds(constraint.counted_kinds).map(|kind| self.count_pods(kind, node));
            counts.map(i64::from).sum::<i64>() - terminating.map(i64::from).sum::<i64>()
        };
        let counted = nodes.groups.iter().filter(|(other, _)| {
            let class = self.get_node_class(other);
            class.is_counted_by_spread(kind, index, &self.rules)
        });
        let (pods_in_domain, global_min, domain_count) = match constraint.scope {
            TopologyScope::Domain(topology) => {
                let domain = |node| self.get_node_class(node).domains[topology];
                let mut totals: Vec<(Option<u16>, i64)> = Vec::new();
                for (other, size) in counted {
                    let count = pods(other) * i64::from(*size);
                    match totals.iter_mut().find(|total| total.0 == domain(other)) {
                        Some(total) => total.1 += count,
                        None => totals.push((domain(other), count)),
                    }
                }
                let domain_total = totals.iter().find(|total| total.0 == domain(node));
                let min = totals.iter().map(|total| total.1).min();
                (domain_total.map_or(0, |total| total.1), min, totals.len())
            }
            TopologyScope::Node | TopologyScope::Cluster => {
                let node_count = counted.clone().map(|(_, size)| usize::from(*size)).sum();
                let min = counted.map(|(other, _)| pods(other)).min();
                (pods(node), min, node_count)
            }
        };
        let global_min = global_min.filter(|_| domain_count >= constraint.min_domains);
        pods_in_domain + (constraint.counted_kinds >> kind & 1) as i64 - global_min.unwrap_or(0)
    }

    #[inline]
    pub(super) fn count_pods(&self, kind: PodKind, node: &NodeState) -> u16 {
        match kind.checked_sub(MAX_REVISIONS) {
            None => node.pods[kind].iter().sum(),
            Some(index) => self.get_node_class(node).colocated_counts[index],
        }
    }

    #[inline]
    pub(super) fn get_kinds_on_node(&self, node: &NodeState) -> PodKindSet {
        PodKindSet::from(node.collect_revisions().0) | self.get_node_class(node).colocated_kinds
    }

    /// Returns the kinds of the pods that share a domain of `scope` with `node`.
    #[inline]
    fn collect_kinds_in_scope(
        &self,
        scope: TopologyScope,
        node: &NodeState,
        nodes: &NodeGroups,
    ) -> PodKindSet {
        let domain = |node| match scope {
            TopologyScope::Domain(topology) => self.get_node_class(node).domains[topology],
            TopologyScope::Node | TopologyScope::Cluster => Some(0),
        };
        if scope == TopologyScope::Node {
            return self.get_kinds_on_node(node);
        }
        let shares_domain = |other| domain(node).is_some() && domain(other) == domain(node);
        let same_domain = nodes.iter_groups().filter(|entry| shares_domain(entry.1));
        same_domain.fold(0, |kinds, (_, other)| kinds | self.get_kinds_on_node(other))
    }
}

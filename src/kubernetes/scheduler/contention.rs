//! Classifies scheduling contention, conservatively as [`Contention::PlacementDependent`].

use std::{collections::BTreeMap, iter::repeat_n};

use super::cluster::{BaseCluster, Contention, Scheduler};
use super::rules::AntiAffinityRule;
use super::rules::{PodKind, PodKindSet, REVISION_KINDS, TopologyScope, iter_kinds};
use super::{filters::FilterFailure, node_classes::NodeClass, nodes::NodeState};
use crate::kubernetes::rollout::pods::{Phase, PodTransition};
use crate::kubernetes::rollout::revisions::MAX_REVISIONS;

impl Scheduler {
    pub(super) fn classify_contention(&self, base: BaseCluster) -> Contention {
        let (revisions, first) = (self.rules.revision_kinds, &self.rules.by_kind[0]);
        let rules = || self.rules.iter_revisions();
        if self.has_self_affinity()
            || rules().any(|(_, rule)| rule.volume_sharers | rule.preferred_kinds != 0)
        {
            return Contention::PlacementDependent;
        }
        let fits = |kind, pod_count| self.is_always_schedulable(kind, pod_count, base);
        let hooks_fit = self.hooks.iter().all(|&hook| fits(hook, base.max_pods));
        if hooks_fit && rules().all(|(kind, _)| fits(kind, base.max_pods - 1)) {
            return Contention::Unconstrained;
        }
        let all_or_none =
            |class: &NodeClass| [0, revisions].contains(&(class.ineligible_kinds & revisions));
        let is_uniform = self.node_classes.iter().all(all_or_none)
            && rules().all(|(kind, rule)| {
                rule.spread.is_empty()
                    && rule.requests == first.requests
                    && rule.affinity_scopes == first.affinity_scopes
                    && rule.affinity_kinds == first.affinity_kinds
                    && self.list_external_exclusions(kind) == self.list_external_exclusions(0)
            });
        if !(is_uniform && hooks_fit && self.is_live_placement_feasible()) {
            return Contention::PlacementDependent;
        }
        // Contention is placement-dependent if anti-affinity between revisions uses more than one
        // topology key besides hostname, or if an eligible node lacks the label for that key.
        let terms = rules().flat_map(|(_, rule)| &rule.anti_affinity);
        let revision_terms = terms.filter(|term| term.excluded_kinds & REVISION_KINDS != 0);
        let mut scopes = revision_terms.map(|term| term.scope);
        let wide = scopes.clone().find(|&scope| scope != TopologyScope::Node);
        let widest = wide.unwrap_or(TopologyScope::Node);
        let mut classes = self.node_classes.iter();
        let all_have_domain =
            classes.all(|class| class.has_domain(widest) || !class.is_eligible(0));
        if !all_have_domain || scopes.any(|scope| scope != TopologyScope::Node && scope != widest) {
            return Contention::PlacementDependent;
        }
        let excluded = |kind: PodKind, only: Option<TopologyScope>| {
            let terms = self.rules.by_kind[kind].anti_affinity.iter();
            let selected = terms.filter(|term| only.is_none_or(|scope| scope == term.scope));
            selected.fold(0, |kinds, term| kinds | term.excluded_kinds) & REVISION_KINDS
        };
        let for_all = |predicate: &dyn Fn(PodKind) -> bool| iter_kinds(revisions).all(predicate);
        let excludes_only_itself =
            |kind: PodKind| [excluded(kind, Some(widest)), excluded(kind, None)] == [1 << kind; 2];
        if for_all(&|kind| excluded(kind, Some(widest)) == revisions)
            || for_all(&|kind| excluded(kind, None) == 0)
        {
            Contention::Shared
        } else if !self.has_resource_limits && for_all(&excludes_only_itself) {
            Contention::PerRevision
        } else {
            Contention::PlacementDependent
        }
    }

    /// Returns the scope and co-located kinds of each anti-affinity rule of `kind`.
    fn list_external_exclusions(&self, kind: PodKind) -> Vec<(TopologyScope, PodKindSet)> {
        let terms = self.rules.by_kind[kind].anti_affinity.iter();
        let exclusions = terms.map(|term| (term.scope, term.excluded_kinds & !REVISION_KINDS));
        exclusions.filter(|entry| entry.1 != 0).collect()
    }

    /// Whether the snapshot's placement passes the filters, so that any deletion frees capacity.
    fn is_live_placement_feasible(&self) -> bool {
        let mut nodes = self.build_initial_nodes().map(NodeState::without_pods);
        self.initial_nodes.iter().all(|(initial, occupied)| {
            let mut node = occupied.without_pods();
            let indices = initial.snapshot_index.iter();
            let mut pods = indices.flat_map(|&index| &self.snapshot[index].pods);
            pods.all(|pod| {
                let fits = self.is_feasible(pod.set, &node, &nodes);
                let change = PodTransition {
                    revision: pod.set,
                    group: nodes.find_group(&node),
                    from: None,
                    to: Some(Phase::Ready),
                };
                node = node.with_change(change);
                nodes.apply_change(change);
                fits
            })
        })
    }

    /// Whether a pod of `kind` is schedulable for every placement of the co-located and `pod_count`
    /// workload pods. A single spread constraint always allows the domain with the fewest pods.
    fn is_always_schedulable(&self, kind: PodKind, mut pod_count: i64, base: BaseCluster) -> bool {
        let rule = &self.rules.by_kind[kind];
        let unbound = (MAX_REVISIONS..).zip(base.unbound_counts);
        let unbound_kinds = unbound.fold(self.rules.revision_kinds, |kinds, (other, &count)| {
            kinds | PodKindSet::from(count > 0) << other
        });
        let depends_on_placement = |term: &AntiAffinityRule| match term.scope {
            TopologyScope::Node => term.excluded_kinds & REVISION_KINDS != 0,
            _ => term.excluded_kinds & unbound_kinds != 0,
        };
        if rule.anti_affinity.iter().any(depends_on_placement)
            || !rule.affinity_scopes.is_empty() && rule.affinity_kinds & unbound_kinds != 0
        {
            return false;
        }
        let Some(constraint) = rule.spread.first() else {
            return self.has_capacity_among(kind, &base.nodes.groups, pod_count, base);
        };
        let are_equivalent = rule.spread.iter().enumerate().all(|(index, spread)| {
            (spread.scope, spread.counted_kinds) == (constraint.scope, constraint.counted_kinds)
                && rule.source.spread[index].ignores == rule.source.spread[0].ignores
        });
        if !are_equivalent {
            return false;
        }
        // With node scope, the nodes of one group are symmetric, so one represents the group.
        let (mut domains, mut count) = (BTreeMap::<usize, Vec<(NodeState, u16)>>::new(), 0);
        for (index, &(node, size)) in base.nodes.groups.iter().enumerate() {
            let class = self.get_node_class(&node);
            let get_domain = |topology: usize| class.domains[topology].map_or(0, usize::from);
            let (domain, members, copies) = match constraint.scope {
                _ if !class.is_counted_by_spread(kind, 0, &self.rules) => continue,
                TopologyScope::Domain(topology) => (get_domain(topology), size, 1),
                TopologyScope::Node | TopologyScope::Cluster => (index, 1, size),
            };
            count += usize::from(copies) * usize::from(!domains.contains_key(&domain));
            domains.entry(domain).or_default().push((node, members));
        }
        // If only the workload's pods are counted, the smallest domain has at most the average.
        if constraint.counted_kinds == self.rules.revision_kinds && self.snapshot.is_empty() {
            pod_count /= count.max(1) as i64;
        }
        let has_capacity = |groups: &Vec<_>| self.has_capacity_among(kind, groups, pod_count, base);
        let mut min_domains = rule.spread.iter().map(|spread| spread.min_domains.max(1));
        min_domains.all(|min| count >= min) && domains.values().all(has_capacity)
    }

    /// Whether some node in `groups` fits a pod of `kind`, for every distribution of the unbound
    /// co-located pods and of `pod_count` workload pods.
    fn has_capacity_among(
        &self,
        kind: PodKind,
        groups: &[(NodeState, u16)],
        pod_count: i64,
        base: BaseCluster,
    ) -> bool {
        let rule = &self.rules.by_kind[kind];
        let is_candidate = |node| {
            let failure = self.find_filter_failure(kind, node, base.nodes);
            matches!(failure, None | Some(FilterFailure::TopologySpread(..)))
        };
        let candidates = groups.iter().filter(|(node, _)| is_candidate(node));
        let slots = candidates.flat_map(|&(node, size)| {
            let class = self.get_node_class(&node);
            repeat_n(class.compute_pod_capacity(kind, &self.rules), size.into())
        });
        let mut slots: Vec<i64> = slots.collect();
        slots.sort_unstable();
        // Each other pod either excludes a whole node or consumes at most `cost` slots on it.
        let cost = |other: PodKind| {
            let requests = self.rules.by_kind[other].requests.iter();
            let pairs = requests.zip(&rule.requests).filter(|(_, own)| **own > 0);
            let costs = pairs.map(|(request, own)| (request + own - 1) / own);
            costs.max().unwrap_or(0)
        };
        let max_cost = iter_kinds(self.rules.revision_kinds).map(cost).max();
        let mut used_slots = max_cost.unwrap_or(0).saturating_mul(pod_count);
        for (other, &count) in (MAX_REVISIONS..).zip(base.unbound_counts) {
            if rule.compute_excluded_kinds() >> other & 1 == 1 {
                slots.truncate(slots.len().saturating_sub(count.into()));
            } else {
                used_slots = used_slots.saturating_add(cost(other).saturating_mul(count.into()));
            }
        }
        !slots.is_empty() && (!self.has_resource_limits || slots.iter().sum::<i64>() > used_slots)
    }
}

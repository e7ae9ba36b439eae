//! Explains why a pod cannot be created, scheduled or started.

use std::collections::BTreeMap;

use super::resources::format_quantity;
use super::rules::{PodKind, TopologyScope};
use super::{config::AccessMode, filters::FilterFailure, names::PodNames, nodes::NodeGroups};
use crate::formatting::format_list;
use crate::kubernetes::rollout::pods::{NodeGroupIndex, Phase};
use crate::kubernetes::rollout::revisions::{MAX_REVISIONS, Revision};

impl PodNames<'_> {
    fn format_initial_placement(&self) -> String {
        let mut phrases = Vec::new();
        for kind in 0..self.scheduler.rules.by_kind.len() {
            let mut hosts = Vec::new();
            for (index, node) in self.initial_nodes.iter().enumerate() {
                match self.scheduler.count_pods(kind, node) {
                    0 => {}
                    1 => hosts.push(self.get_node_name(index).to_owned()),
                    count => hosts.push(format!("{} ({count} pods)", self.get_node_name(index))),
                }
            }
            let name = self.get_kind_name(kind);
            phrases
                .extend((!hosts.is_empty()).then(|| format!("{name} on {}", format_list(&hosts))));
        }
        phrases.join("; ")
    }

    /// Lists the reasons why pods of `revision` cannot be scheduled, start or terminate.
    pub fn explain_stuck_pods(&self, revision: Revision, nodes: &NodeGroups) -> Vec<String> {
        let (scheduler, kind) = (self.scheduler, usize::from(revision));
        let name = self.get_revision_name(revision);
        let mut lines = Vec::new();
        let pending = self.list_pod_names(revision, None);
        if !pending.is_empty()
            && let Some(causes) = self.explain_pending_pod(kind, nodes)
        {
            let pods = format_subject(&pending);
            lines.push(format!("{pods} of {name} is unschedulable: {causes}"));
        }
        let volumes = scheduler.rules.by_kind[kind].source.volumes.iter();
        let claims = volumes.filter(|volume| volume.access == AccessMode::ReadWriteOnce);
        let claims = format_list(&claims.map(|volume| volume.name.clone()).collect::<Vec<_>>());
        let iter_bound_pods = |phase| {
            let pods = self.get_pods(revision, Some(phase)).values();
            pods.filter_map(|(pod, node)| Some((pod, (*node)?)))
        };
        for (pod, index) in iter_bound_pods(Phase::Terminating) {
            if !scheduler.is_node_ready(&self.nodes[index]) {
                let node_name = self.get_node_name(index);
                lines.push(format!("{pod} of {name} is stuck terminating on NotReady node {node_name} until the node is removed or the pod is force-deleted"));
            }
        }
        for (pod, index) in iter_bound_pods(Phase::Starting) {
            if let Some(holder) = scheduler.find_attach_conflict(kind, &self.nodes[index], nodes) {
                let (node_name, holder) = (self.get_node_name(index), self.get_kind_name(holder));
                lines.push(format!("{pod} of {name} on {node_name} waits for ReadWriteOnce volume {claims}, which is attached to another node for a pod of {holder}"));
            }
        }
        lines
    }

    /// Explains which quota rejects a new pod of `revision`. `pods` counts a revision's pods.
    pub fn explain_quota_rejection(
        &self,
        revision: Revision,
        pods: impl Fn(Revision) -> u16,
    ) -> Option<String> {
        let reason = self.describe_exceeded_quota(revision.into(), pods)?;
        let name = self.get_revision_name(revision);
        Some(format!("{name} cannot create a pod: {reason}"))
    }

    fn describe_exceeded_quota(
        &self,
        kind: PodKind,
        pods: impl Fn(Revision) -> u16,
    ) -> Option<String> {
        let is_exceeded =
            |quota: &&_| self.scheduler.count_pods_within_quota(quota, kind, &pods) == 0;
        let quota = self.scheduler.quotas.iter().find(is_exceeded)?;
        let [hard, used] =
            [quota.hard, quota.used].map(|amount| format_quantity(&quota.resource, amount));
        let message = format!("exceeded quota {}, limited to {hard}", quota.name);
        Some(match quota.used {
            0 => message,
            _ => format!("{message}, of which other workloads use {used}"),
        })
    }

    /// Explains which hook Job cannot run while the first revision has `pods` pods.
    pub fn explain_blocked_hook(&self, nodes: &NodeGroups, pods: u16) -> Option<String> {
        let hook = self.scheduler.find_blocked_hook(nodes, pods)?;
        let name = self.get_kind_name(hook);
        let (status, reason) =
            match self.describe_exceeded_quota(hook, |revision| pods * u16::from(revision == 0)) {
                Some(reason) => ("rejected", reason),
                None => ("unschedulable", self.explain_pending_pod(hook, nodes)?),
            };
        Some(format!(
            "the upgrade waits for hook Job {name}, whose pod is {status}: {reason}"
        ))
    }

    /// Returns `None` if there is only one initial placement.
    pub fn describe_initial_placement(&self) -> Option<String> {
        let starts = Some(self.scheduler.placement_count).filter(|&starts| starts > 1)?;
        let start = self.format_initial_placement();
        Some(format!(
            "this trace starts from one of {starts} feasible initial placements: {start}"
        ))
    }

    /// Explains why a pod of `revision` does not fit a node of `group`; `None` if it fits.
    pub fn explain_node_rejection(
        &self,
        revision: Revision,
        group: NodeGroupIndex,
        nodes: &NodeGroups,
    ) -> Option<String> {
        let representative = nodes.get(group);
        let index = self.nodes.iter().position(|node| node == representative)?;
        let cause = self.explain_filter_failure(revision.into(), index, nodes)?;
        Some(format!("{} {cause}", self.get_node_name(index)))
    }

    /// Explains why each node rejects a pod of `kind`, or returns `None` if some node fits.
    fn explain_pending_pod(&self, kind: PodKind, nodes: &NodeGroups) -> Option<String> {
        let mut nodes_by_cause: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for index in 0..self.nodes.len() {
            let cause = self.explain_filter_failure(kind, index, nodes)?;
            let names = nodes_by_cause.entry(cause).or_default();
            names.push(self.get_node_name(index).to_owned());
        }
        let groups = nodes_by_cause.iter();
        let causes = groups.map(|(cause, names)| format!("{} {cause}", format_subject(names)));
        Some(causes.collect::<Vec<_>>().join("; "))
    }

    /// Returns why the node at `index` rejects a pod of `kind`, as a phrase that follows its name.
    fn explain_filter_failure(
        &self,
        kind: PodKind,
        index: usize,
        nodes: &NodeGroups,
    ) -> Option<String> {
        let (scheduler, rules) = (self.scheduler, &self.scheduler.rules);
        let pod = &rules.by_kind[kind].source;
        let failure = scheduler.find_filter_failure(kind, &self.nodes[index], nodes)?;
        let get_key = |scope| match scope {
            TopologyScope::Domain(topology) => &rules.topologies[topology][..],
            TopologyScope::Node | TopologyScope::Cluster => "node",
        };
        Some(match failure {
            FilterFailure::Ineligible => {
                let node = &scheduler.initial_nodes[index].0;
                let mut groups = pod.unschedulable.iter();
                let listed = groups.find(|group| group.nodes.contains(&node.name));
                let snapshot_index = node.snapshot_index;
                let live = snapshot_index.map(|live| &scheduler.snapshot[live].reason);
                let mut reasons = listed.map(|group| &group.reason).into_iter().chain(live);
                match reasons.find(|reason| !reason.is_empty()) {
                    Some(reason) => reason.clone(),
                    None if node.class.is_not_ready => "is NotReady".to_owned(),
                    None => "is not eligible for this pod".to_owned(),
                }
            }
            FilterFailure::AntiAffinity(rule, other) => {
                let verb = match rule.scope {
                    TopologyScope::Node => "runs",
                    TopologyScope::Domain(_) => "shares a topology domain with",
                    TopologyScope::Cluster => "is excluded by",
                };
                let colocated = other.checked_sub(MAX_REVISIONS);
                let is_workload = colocated.is_none_or(|index| scheduler.unbound_counts[index] > 0);
                let prefix = if is_workload { "a pod of " } else { "" };
                let name = self.get_kind_name(other);
                format!("{verb} {prefix}{name}, {}", rule.reason)
            }
            FilterFailure::InsufficientResource(resource) => {
                let name = &rules.resources[resource];
                let request = format_quantity(name, pod.get_request(name));
                format!("has insufficient {name} (requested {request})")
            }
            FilterFailure::MissingTopologyLabel(scope) => {
                format!("lacks the label {}", get_key(scope))
            }
            FilterFailure::Affinity(scope) => format!(
                "has no pod on the same {} that matches the required pod affinity",
                get_key(scope)
            ),
            FilterFailure::TopologySpread(constraint, skew) => {
                let (topology_key, max_skew) = (get_key(constraint.scope), constraint.max_skew);
                let min_domains_text = match constraint.min_domains {
                    0 | 1 => String::new(),
                    domains => format!(" and minDomains {domains}"),
                };
                format!(
                    "would raise the topology spread skew by {topology_key} to {skew}, with maxSkew {max_skew}{min_domains_text}"
                )
            }
        })
    }
}

fn format_subject(names: &[String]) -> String {
    match names {
        [only] => only.clone(),
        _ => format!("each of {}", format_list(names)),
    }
}

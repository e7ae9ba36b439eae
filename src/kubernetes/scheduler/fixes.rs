//! Computes the node count that a rollout requires, and suggests larger clusters and quotas.

use std::collections::BTreeSet;

use super::cluster::{Contention, Scheduler, WorkloadParams};
use super::config::{HOSTNAME, NodeSpec, Scheduling};
use super::presets::{Placement, PodExclusions};
use super::resources::format_quantity;
use crate::formatting::{format_count, format_list};
use crate::model::Fix;

/// Node counts required by a fault-free rollout on identical nodes, each in a separate zone.
#[derive(Clone, Debug)]
pub struct NodeRequirements {
    /// Minimum node count that fits the workload and co-located pods; `None` if no count does.
    pub min_to_run: Option<u32>,
    /// Minimum node count on which the rollout can also complete.
    pub min_to_roll_out: Option<u32>,
    /// Whether the result can depend on the node count.
    pub depends_on_nodes: bool,
    /// Name of the limiting unit, such as `node` or `zone`.
    pub noun: String,
}

/// Returns, for example, `zone` for `topology.kubernetes.io/zone`.
fn get_domain_noun(topology: &str) -> String {
    match topology.rsplit('/').next().unwrap_or(topology) {
        noun @ ("zone" | "region" | "rack") => noun.to_owned(),
        _ => format!("{topology} domain"),
    }
}

/// Formats an increase from `current` to `required`, such as `1 more node (3 nodes in total)`.
fn format_increase(noun: &str, current: u32, required: u32) -> String {
    let increase = format_count(required - current, &format!("more {noun}"));
    format!("{increase} ({} in total)", format_count(required, noun))
}

impl Scheduling {
    /// Returns this configuration on identical nodes, without quotas and bound co-located pods.
    fn to_uniform_cluster(&self) -> Self {
        let mut uniform = Self {
            nodes: Vec::new(),
            zones: None,
            quotas: Vec::new(),
            ..self.clone()
        };
        let others = &mut uniform.neighbours;
        others.retain(|other| other.node_names.is_empty());
        let mut removed = BTreeSet::from_iter(self.neighbours.iter().map(|other| &other.pod.name));
        removed.retain(|&name| others.iter().all(|other| other.pod.name != *name));
        let remove_names = |names: &mut Vec<String>| names.retain(|name| !removed.contains(name));
        let other_pods = others.iter_mut().map(|other| &mut other.pod);
        for pod in other_pods.chain([&mut uniform.pod]) {
            pod.unschedulable.clear();
            remove_names(&mut pod.shares_ports_with);
            for term in pod.anti_affinity.iter_mut().chain(&mut pod.affinity) {
                remove_names(&mut term.selects);
            }
            for spread in &mut pod.spread {
                spread.ignores.clear();
                remove_names(&mut spread.selects);
            }
        }
        uniform
    }

    /// `must_surge` means that a new pod must be ready before any old pod is deleted.
    pub fn compute_node_requirements(
        &self,
        placement: Placement,
        replicas: u16,
        must_surge: bool,
    ) -> NodeRequirements {
        let uniform = self.to_uniform_cluster();
        let exclusions = PodExclusions::from_placements(&[placement; 2]);
        let build_scheduler = |nodes| {
            let workload = WorkloadParams {
                exclusions: &exclusions,
                nodes,
                replicas,
                snapshot: None,
                max_pods: replicas.saturating_mul(2),
                disables_pooling: true,
            };
            Scheduler::without_placements(&uniform, workload).ok()
        };
        let spread = self.pod.spread.iter();
        let domain_minimums = spread.clone().map(|rule| rule.min_domains);
        let min_domains = domain_minimums.fold(1, u32::max);
        let others = uniform.neighbours.iter();
        let other_count: u32 = others.map(|other| u32::from(other.count) + 1).sum();
        let max_nodes = min_domains + other_count + u32::from(replicas);
        let counts = Vec::from_iter(min_domains.min(1000)..=max_nodes.min(20_000));
        let depends_on_nodes = min_domains > 1
            || build_scheduler(1)
                .is_some_and(|single| single.contention != Contention::Unconstrained);
        let find_min_nodes = |surge: u16, with_hooks| {
            if !depends_on_nodes {
                return Some(1);
            }
            let fits = |mut trial: Scheduler| trial.can_fit_pods([replicas, surge], with_hooks);
            let index = counts.partition_point(|&nodes| !build_scheduler(nodes).is_some_and(fits));
            counts.get(index).copied()
        };
        let minimums = find_min_nodes(must_surge.into(), false).zip(find_min_nodes(0, true));
        let term_keys = self.pod.anti_affinity.iter().map(|term| &term.topology);
        let rule_keys = spread.filter_map(|rule| (rule.min_domains > 1).then_some(&rule.topology));
        let limiting_topology = term_keys.chain(rule_keys).find(|key| *key != HOSTNAME);
        NodeRequirements {
            min_to_run: find_min_nodes(0, false),
            min_to_roll_out: minimums.map(|(for_surge, for_hooks)| for_surge.max(for_hooks)),
            depends_on_nodes,
            noun: limiting_topology.map_or("node".to_owned(), |key| get_domain_noun(key)),
        }
    }

    /// Returns configurations with more nodes or higher quotas, smallest first, with their eligible
    /// node counts. `nodes` is the current count; `one_per_pod` gives each pod a separate node.
    pub fn suggest_fixes(
        &self,
        nodes: u32,
        one_per_pod: u32,
        replicas: u16,
    ) -> Vec<Fix<(Self, u32)>> {
        let mut fixes = Vec::new();
        let build_fix = |change, config| Fix {
            key: "nodes",
            change,
            config,
        };
        let others = self.neighbours.iter();
        let counts = others.map(|other| u32::from(other.count) + other.node_names.len() as u32);
        let spare_counts = [0, 1, 2, counts.sum::<u32>() + 1];
        let list_larger_counts = |current: u32| {
            let mut counts = BTreeSet::from(spare_counts.map(|spare| one_per_pod + spare));
            counts.insert(current + 1);
            counts.split_off(&(current + 1))
        };
        let topologies: BTreeSet<&String> = self.pod.iter_multi_node_topologies().collect();
        let nodes_are_zones = self.nodes.is_empty() && self.zones.is_none();
        let topology = topologies.first().filter(|_| nodes_are_zones);
        let noun = topology.map_or("node".to_owned(), |key| get_domain_noun(key));
        for count in list_larger_counts(nodes) {
            let change = format_increase(&noun, nodes, count);
            fixes.push(build_fix(change, (self.clone(), count)));
        }
        // Only the first passing fix per `Fix::key` is reported. These share the key `nodes` with
        // the fixes above, so more zones are suggested only if more nodes do not help.
        for &key in topologies.iter().filter(|_| !nodes_are_zones) {
            let eligible = self.iter_eligible_nodes();
            let domains = BTreeSet::from_iter(eligible.filter_map(|node| node.labels.get(key)));
            let zones = self.zones.filter(|_| self.nodes.is_empty());
            let current = zones.map_or(domains.len() as u32, u32::from);
            for count in list_larger_counts(current) {
                let expanded = self.with_domains(key, current, count);
                let change = format_increase(&get_domain_noun(key), current, count);
                fixes.push(build_fix(change, (expanded, nodes + count - current)));
            }
        }
        let quota_fixes = self.suggest_quota_fixes(replicas).into_iter();
        fixes.extend(quota_fixes.map(|fix| fix.map_config(|raised| (raised, nodes))));
        fixes
    }

    /// Returns configurations whose quotas admit `replicas` pods and up to 2 more, smallest first.
    pub fn suggest_quota_fixes(&self, replicas: u16) -> Vec<Fix<Self>> {
        let mut fixes = Vec::new();
        for extra in 0..=2 {
            let (mut raised, mut changes) = (self.clone(), Vec::new());
            for quota in &mut raised.quotas {
                let hooks = self.neighbours.iter().filter(|other| other.hook);
                let hook_requests = hooks.map(|hook| hook.pod.get_request(&quota.resource));
                let hook_usage = hook_requests.max().filter(|_| extra == 2).unwrap_or(0);
                let usage = quota.compute_usage(&self.pod, u64::from(replicas) + extra);
                let needed = usage.saturating_add(hook_usage);
                if needed > quota.hard {
                    quota.hard = needed;
                    changes.push(format_quantity(&quota.resource, needed));
                }
            }
            if !changes.is_empty() {
                fixes.push(Fix {
                    key: "quotas",
                    change: format!("a quota of {}", format_list(&changes)),
                    config: raised,
                });
            }
        }
        fixes
    }

    /// Adds one node per new domain of `topology`, to go from `current` to `required` domains.
    fn with_domains(&self, topology: &str, current: u32, required: u32) -> Self {
        let mut expanded = self.clone();
        let nodes = self.iter_eligible_nodes();
        let Some(prototype) = nodes.max_by_key(|node| (node.labels.len(), &node.allocatable))
        else {
            expanded.zones = Some(required.min(u16::MAX.into()) as u16);
            return expanded;
        };
        for index in current..required {
            let mut node: NodeSpec = prototype.clone();
            node.name = format!("new-{}", index + 1);
            node.labels.insert(topology.to_owned(), node.name.clone());
            expanded.nodes.push(node);
        }
        expanded
    }
}

//! Determines which other pods in the input constrain the scheduling of a workload.

use std::collections::{BTreeMap, BinaryHeap, HashMap};

use super::cluster::PodDistribution::{Bound, Daemon, Hook, Unbound};
use super::cluster::{ClusterIndex, PodOwner};
use super::{diagnostics::WorkloadDiagnostics, namespaces::can_be_same_namespace};
use super::{template::PodTemplate, volumes::PodVolumes};
use crate::formatting::{format_count, format_list};
use crate::input::InputError;
use crate::kubernetes::scheduler::{HOSTNAME, MAX_COLOCATED_WORKLOADS};
use crate::kubernetes::scheduler::{ResourceList, get_pod_request};

/// Maximum number of unbound pods that compete only for resources and are modelled individually.
/// Above it, they are assumed to be spread evenly across the nodes.
const MAX_UNBOUND_PODS: u32 = 12;

/// Pods of another workload that are included in the model.
pub struct ColocatedPods<'c> {
    pub name: String,
    pub template: &'c PodTemplate,
    /// Number of pods that the scheduler places.
    pub count: u16,
    /// Node name of each bound pod, whose requests are already subtracted from the node.
    pub node_names: Vec<String>,
    pub is_hook: bool,
    /// The pods' requests count against node capacity, because the workload cannot preempt them.
    pub consumes_capacity: bool,
}

/// The workload under check, together with the other pods in the cluster.
pub struct SchedulingContext<'c, 'a> {
    pub cluster: &'c ClusterIndex<'a>,
    /// Pod template of each revision of the workload.
    pub templates: Vec<&'c PodTemplate>,
    pub other_pods: Vec<&'c PodOwner<'a>>,
    /// For each node, whether it is eligible for any revision.
    pub node_eligibility: Vec<bool>,
    /// Nodes that run the workload's pods, if the check starts from a snapshot.
    pub snapshot_nodes: Option<Vec<&'c str>>,
}

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct ConstraintMatches {
    same_node: Vec<bool>,
    cross_node: Vec<bool>,
}

impl<'c> SchedulingContext<'c, '_> {
    fn match_constraints(&self, other: &PodTemplate) -> ConstraintMatches {
        let namespaces = &self.cluster.namespaces;
        let mut matches = ConstraintMatches::default();
        for own in &self.templates {
            matches.same_node.push(own.has_port_conflict(other));
            for (owner, target) in [(*own, other), (other, *own)] {
                for term in &owner.anti_affinity {
                    let selects = term.can_select(&owner.identity, &target.identity, namespaces);
                    match term.topology_key.as_str() {
                        HOSTNAME => matches.same_node.push(selects),
                        _ => matches.cross_node.push(selects),
                    }
                }
            }
            for term in own.iter_terms().skip(own.anti_affinity.len()) {
                let selects = term.can_select(&own.identity, &other.identity, namespaces);
                matches.cross_node.push(selects);
            }
            let PodVolumes { claims, disks, .. } = &other.mounts;
            let shares_disk = own.mounts.disks.iter().any(|disk| disks.contains(disk));
            let shares_claim = own.mounts.claims.iter().any(|claim| claims.contains(claim))
                && can_be_same_namespace(&own.identity.namespace, &other.identity.namespace);
            matches.cross_node.push(shares_claim || shares_disk);
        }
        matches
    }

    fn can_preempt(&self, other: &PodTemplate) -> bool {
        let get_priority = |template: &PodTemplate| self.cluster.resolve_priority(template);
        let other_priority = get_priority(other);
        let preempts = |own: &&PodTemplate| own.can_preempt && get_priority(own) > other_priority;
        other_priority.is_some() && self.templates.iter().all(preempts)
    }

    /// Returns the pods to model, and the remaining allocatable resources of each node.
    pub fn resolve_colocation(
        &self,
        diagnostics: &mut WorkloadDiagnostics,
    ) -> Result<(Vec<ColocatedPods<'c>>, Vec<ResourceList>), InputError> {
        let nodes = &self.cluster.nodes;
        let indices: HashMap<_, usize> = nodes.iter().map(|node| &node.name).zip(0..).collect();
        let mut allocatable = Vec::from_iter(nodes.iter().map(|node| node.allocatable.clone()));
        let has_limits = allocatable.iter().any(|resources| !resources.is_empty());
        let has_quotas = !self.cluster.list_objects("ResourceQuota").is_empty();
        let (mut constrained, mut competitors) = (BTreeMap::new(), Vec::new());
        for &pod_owner in &self.other_pods {
            let (object, owner) = (pod_owner.object, &pod_owner.owner);
            let template = &pod_owner.template;
            let distribution = &pod_owner.distribution;
            let is_eligible = |&node: &usize| pod_owner.get_node_eligibility(nodes)[node];
            let hosts: Vec<usize> = match distribution {
                Bound => Vec::from_iter(indices.get(&pod_owner.node).copied()),
                _ => (0..nodes.len()).filter(is_eligible).collect(),
            };
            let is_fixed = matches!(distribution, Bound | Daemon);
            let will_terminate =
                pod_owner.terminating && !hosts.iter().any(|&node| nodes[node].is_not_ready);
            if will_terminate
                || *distribution == Unbound(0)
                || self.snapshot_nodes.is_some() && !is_fixed
            {
                continue;
            }
            let holds_resources = has_limits && !self.can_preempt(template);
            if has_limits && !holds_resources {
                diagnostics.add_note(
                    "lower-priority pods are assumed to be preempted when the workload needs their resources",
                );
            }
            for &node in hosts.iter().filter(|_| holds_resources && is_fixed) {
                subtract_requests(&mut allocatable[node], template)?;
            }
            let matches = self.match_constraints(template);
            let shares_nodes =
                nodes.is_empty() || hosts.iter().any(|&node| self.node_eligibility[node]);
            let is_constrained = matches.cross_node.contains(&true)
                || shares_nodes && matches.same_node.contains(&true);
            let is_hook = *distribution == Hook;
            let mut other = ColocatedPods {
                name: object.name.clone(),
                template,
                count: 0,
                node_names: Vec::new(),
                is_hook,
                consumes_capacity: holds_resources && !is_fixed,
            };
            match (distribution, &self.snapshot_nodes) {
                (Unbound(count), _) => other.count = *count,
                (Hook, _) => {}
                _ if !nodes.is_empty() => {
                    other.node_names = hosts.iter().map(|&node| nodes[node].name.clone()).collect()
                }
                (Bound, Some(live)) if live.contains(&&pod_owner.node[..]) => {
                    other.node_names.push(pod_owner.node.clone())
                }
                (Bound, None) => other.count = 1,
                _ => {
                    if is_constrained {
                        diagnostics.add_note(format!("a scheduling constraint involves pods of {owner}, so `nodes` counts only nodes that satisfy it"));
                    }
                    continue;
                }
            }
            if is_constrained || is_hook && (has_limits && shares_nodes || has_quotas) {
                let key = (&object.namespace, owner, matches, is_fixed, is_hook);
                let Some(merged) = constrained.get_mut(&key) else {
                    constrained.insert(key, other);
                    continue;
                };
                let prefix = if is_fixed { "a pod of " } else { "" };
                merged.name = format!("{prefix}{owner}");
                merged.count = merged.count.saturating_add(other.count);
                merged.node_names.extend(other.node_names);
            } else if other.consumes_capacity && shares_nodes && !is_hook {
                competitors.push((other, hosts));
            }
        }

        let mut others: Vec<ColocatedPods> = constrained.into_values().collect();
        let counts = competitors.iter().map(|(pods, _)| u32::from(pods.count));
        let pod_count: u32 = counts.sum();
        if pod_count <= MAX_UNBOUND_PODS {
            others.extend(competitors.into_iter().map(|(pods, _)| pods));
        } else {
            let names = Vec::from_iter(competitors.iter().map(|(pods, _)| pods.name.clone()));
            let (pods, owners) = (format_count(pod_count, "pod"), format_list(&names));
            let note =
                format!("the {pods} of {owners} are assumed to be spread evenly across nodes");
            diagnostics.add_note(note);
            for (pods, hosts) in competitors {
                distribute_pods(&mut allocatable, &hosts, &pods)?;
            }
        }
        if others.len() > MAX_COLOCATED_WORKLOADS {
            diagnostics.report_unsupported(format!(
                "scheduling constraints that involve more than {MAX_COLOCATED_WORKLOADS} other workloads"
            ));
            others.truncate(MAX_COLOCATED_WORKLOADS);
        }
        Ok((others, allocatable))
    }
}

fn get_request(template: &PodTemplate, resource: &str) -> Result<u64, InputError> {
    let usage = template.usage.as_ref().map_err(Clone::clone)?;
    Ok(get_pod_request(&usage.resources, resource))
}

fn subtract_requests(allocatable: &mut ResourceList, pod: &PodTemplate) -> Result<(), InputError> {
    for (resource, remaining) in allocatable {
        *remaining = remaining.saturating_sub(get_request(pod, resource)?);
    }
    Ok(())
}

/// Assigns `pods` to `hosts`, each to the node that can fit the most such pods.
fn distribute_pods(
    allocatable: &mut [ResourceList],
    hosts: &[usize],
    pods: &ColocatedPods,
) -> Result<(), InputError> {
    let with_capacity = |&node: &usize| {
        let capacities = allocatable[node].iter().filter_map(|(resource, free)| {
            free.checked_div(get_request(pods.template, resource).ok()?)
        });
        (capacities.min().unwrap_or(u64::MAX), node)
    };
    let mut nodes_by_capacity: BinaryHeap<_> = hosts.iter().map(with_capacity).collect();
    for _ in 0..pods.count {
        if let Some((capacity @ 1.., node)) = nodes_by_capacity.pop() {
            subtract_requests(&mut allocatable[node], pods.template)?;
            nodes_by_capacity.push((capacity - 1, node));
        }
    }
    Ok(())
}

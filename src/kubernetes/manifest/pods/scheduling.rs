//! Converts a workload's pod templates and cluster objects to the `scheduling` key of a model.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::iter::once;

use super::colocated::{ColocatedPods, SchedulingContext};
use super::node::{NodeInfo, parse_node_selector_terms};
use super::{diagnostics::WorkloadDiagnostics, namespaces::can_be_same_namespace};
use super::{resources::LIMITS_PREFIX, template::PodTemplate, term::AffinityTerm};
use crate::input::InputError;
use crate::kubernetes::scheduler::{
    self, AccessMode, ColocatedWorkload, NodeSpec, OTHER_REVISIONS, PODS, PodRules, Quota,
    ResourceList, SAME_REVISION, Scheduling, SpreadSpec, UnschedulableNodes, Volume,
};

/// Resources that every node has. If a Node omits one, its capacity is unknown rather than 0.
const STANDARD_RESOURCES: [&str; 4] = ["cpu", "memory", "ephemeral-storage", PODS];

/// Whether `resource` is an extended resource, such as a GPU, that only some nodes have.
pub fn is_extended(resource: &str) -> bool {
    !STANDARD_RESOURCES.contains(&resource) && !resource.starts_with(LIMITS_PREFIX)
}

impl SchedulingContext<'_, '_> {
    /// Builds the `scheduling` key. `earlier` has the name and template of each snapshot revision.
    pub fn build_scheduling(
        &self,
        earlier: &[(&str, &PodTemplate)],
        [current, next]: &[PodTemplate; 2],
        quotas: Vec<Quota>,
        diagnostics: &mut WorkloadDiagnostics,
    ) -> Result<Scheduling, InputError> {
        let (mut others, allocatable) = self.resolve_colocation(diagnostics)?;
        let mut used_names = HashSet::from(["", SAME_REVISION, OTHER_REVISIONS].map(str::to_owned));
        used_names.extend(earlier.iter().map(|&(name, _)| name.to_owned()));
        for (index, other) in others.iter_mut().enumerate() {
            while !used_names.insert(other.name.clone()) {
                other.name = format!("{}#{}", other.name, index + 1);
            }
        }
        let mut candidates = earlier.to_vec();
        candidates.extend(others.iter().map(|other| (&other.name[..], other.template)));
        candidates.push((OTHER_REVISIONS, next));

        let has_limits = allocatable.iter().any(|resources| !resources.is_empty());
        let is_limited = |resource: &str| {
            quotas.iter().any(|quota| quota.resource == resource)
                || is_extended(resource)
                || has_limits && !resource.starts_with(LIMITS_PREFIX)
        };
        let build_rules = |name: &str, template: &PodTemplate, consumes_capacity: bool| {
            let mut rules = self.build_pod_rules(template, &candidates)?;
            name.clone_into(&mut rules.name);
            match &template.usage {
                Ok(usage) if consumes_capacity => rules.requests.clone_from(&usage.resources),
                Ok(_) => rules.requests = [(PODS.to_owned(), 0)].into(),
                Err(error) if has_limits => return Err(error.clone()),
                Err(_) => {}
            }
            rules.requests.retain(|resource, amount| {
                is_limited(resource) && (*amount > 0 || resource == PODS)
            });
            Ok(rules)
        };
        let to_colocated = |other: &ColocatedPods| {
            let has_requests = other.consumes_capacity || other.is_hook;
            let mut pod = build_rules(&other.name, other.template, has_requests)?;
            if pod.affinity.iter().any(|term| term.selects.is_empty()) {
                pod.affinity.clear();
            }
            if other.count == 0 && !other.is_hook {
                (pod.unschedulable, pod.spread, pod.affinity) = Default::default();
            }
            let claims = &other.template.mounts.claims;
            let namespace = &other.template.identity.namespace;
            if !can_be_same_namespace(namespace, &current.identity.namespace) {
                pod.volumes.retain(|volume| !claims.contains(&volume.name));
            }
            Ok::<_, InputError>(ColocatedWorkload {
                pod,
                count: other.count,
                node_names: other.node_names.clone(),
                hook: other.is_hook,
            })
        };
        let earlier = earlier.iter();
        let earlier = earlier.map(|(name, template)| build_rules(name, template, true));
        let mut scheduling = Scheduling {
            pod: build_rules("", current, true)?,
            earlier: earlier.collect::<Result<_, _>>()?,
            neighbours: others.iter().map(to_colocated).collect::<Result<_, _>>()?,
            ..Scheduling::default()
        };
        scheduling.quotas = quotas;
        self.populate_nodes(&mut scheduling, &allocatable);
        Ok(scheduling)
    }

    fn build_pod_rules(
        &self,
        owner: &PodTemplate,
        candidates: &[(&str, &PodTemplate)],
    ) -> Result<PodRules, InputError> {
        let (cluster, identity) = (self.cluster, &owner.identity);
        let select_names = |predicate: &dyn Fn(&PodTemplate) -> bool| -> Vec<String> {
            let templates = once((SAME_REVISION, owner)).chain(candidates.iter().copied());
            let selected = templates.filter(|(_, template)| predicate(template));
            selected.map(|(name, _)| name.to_owned()).collect()
        };
        let find_selected = |term: &AffinityTerm| {
            select_names(&|other| term.can_select(identity, &other.identity, &cluster.namespaces))
        };
        let resolve_term = |term: &AffinityTerm| scheduler::AffinitySpec {
            topology: term.topology_key.clone(),
            selects: find_selected(term),
        };
        let spread = owner.spread.iter().map(|constraint| {
            let is_ignored = |node: &&NodeInfo| {
                constraint.honours_affinity && !owner.requirements.matches_node(node)
                    || constraint.honours_taints
                        && owner.requirements.find_untolerated_taint(node).is_some()
            };
            let ignored = cluster.nodes.iter().filter(is_ignored);
            SpreadSpec {
                topology: constraint.term.topology_key.clone(),
                selects: find_selected(&constraint.term),
                max_skew: constraint.max_skew,
                min_domains: constraint.min_domains,
                ignores: ignored.map(|node| node.name.clone()).collect(),
            }
        });

        let (mut volumes, mut volume_affinities) = (owner.mounts.disks.clone(), Vec::new());
        for name in &owner.mounts.claims {
            let claim = cluster.find_claim(&identity.namespace, name);
            // For a claim that is not in the input, assume the most restrictive access mode.
            let access = match &claim {
                Some(claim) => claim.resolve_access_mode()?,
                None => Some(AccessMode::ReadWriteOncePod),
            };
            if let Some(volume) = claim.and_then(|claim| claim.volume) {
                let required = volume.get_path("spec.nodeAffinity.required");
                volume_affinities.push((name, parse_node_selector_terms(&required)?));
            }
            let name = name.clone();
            volumes.extend(access.map(|access| Volume { name, access }));
        }
        // One entry of the model key `closed` lists all nodes with the same displayed reason.
        let mut nodes_by_reason: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for node in &cluster.nodes {
            let reason = owner.requirements.explain_ineligibility(node).or_else(|| {
                let mut affinities = volume_affinities.iter();
                let (claim, _) = affinities.find(|(_, terms)| !node.matches_terms(terms))?;
                let reason = format!("has a volume node affinity conflict for claim {claim}");
                Some(reason)
            });
            if let Some(reason) = reason {
                let names = nodes_by_reason.entry(reason).or_default();
                names.push(node.name.clone());
            }
        }
        let to_unschedulable = |(reason, nodes)| UnschedulableNodes { nodes, reason };
        let mut anti_affinity = Vec::from_iter(owner.anti_affinity.iter().map(resolve_term));
        anti_affinity.retain(|term| !term.selects.is_empty());
        Ok(PodRules {
            anti_affinity,
            affinity: owner.affinity.iter().map(resolve_term).collect(),
            spread: spread.collect(),
            shares_ports_with: select_names(&|other| owner.has_port_conflict(other)),
            volumes,
            unschedulable: nodes_by_reason.into_iter().map(to_unschedulable).collect(),
            ..PodRules::default()
        })
    }

    /// Sets `scheduling.nodes`, keeping only the labels and resources that some pod refers to.
    fn populate_nodes(&self, scheduling: &mut Scheduling, allocatable: &[ResourceList]) {
        let revisions = scheduling.earlier.iter().chain([&scheduling.pod]);
        let pods = revisions.chain(scheduling.neighbours.iter().map(|other| &other.pod));
        let topologies = pods.clone().flat_map(PodRules::iter_multi_node_topologies);
        let topologies = BTreeSet::from_iter(topologies);
        let mut resources = BTreeSet::from([PODS]);
        resources.extend(pods.flat_map(|pod| pod.requests.keys().map(String::as_str)));
        resources.retain(|resource| !resource.starts_with(LIMITS_PREFIX));
        for (node, free) in self.cluster.nodes.iter().zip(allocatable) {
            let get_free_amount = |&resource: &&str| {
                let default = (is_extended(resource) && !free.is_empty()).then_some(0);
                let amount = free.get(resource).copied().or(default)?;
                Some((resource.to_owned(), amount))
            };
            let mut labels = node.labels.clone();
            labels.retain(|key, _| topologies.contains(key));
            scheduling.nodes.push(NodeSpec {
                name: node.name.clone(),
                labels,
                allocatable: resources.iter().filter_map(get_free_amount).collect(),
            });
        }
    }
}

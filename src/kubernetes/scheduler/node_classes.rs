//! Static node attributes. Nodes of the same class are symmetric.

use std::collections::{HashMap, HashSet};

use super::config::{NodeSpec, Scheduling, StartNode};
use super::rules::SchedulingRules;
use super::rules::{PodKind, PodKindSet, REVISION_KINDS, TopologyScope, iter_kinds};
use crate::kubernetes::rollout::revisions::MAX_REVISIONS;
use crate::model::ConfigError;

/// Allocatable amount that represents an unlimited resource.
const UNLIMITED: i64 = i64::MAX / 2;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeClass {
    /// Kinds that can never be scheduled here. Must stay the first field: stored traces depend on
    /// the sort order.
    pub ineligible_kinds: PodKindSet,
    pub is_not_ready: bool,
    /// Domain index for each of [`SchedulingRules::topologies`]; `None` if the label is missing.
    pub domains: Vec<Option<u16>>,
    /// Kind and index of each spread constraint that excludes this node.
    pub ignored_by: Vec<(PodKind, usize)>,
    /// Allocatable amount of each resource, minus the requests of co-located pods.
    pub allocatable: Vec<i64>,
    /// Pod count of each co-located workload.
    pub colocated_counts: Vec<u16>,
    /// Kinds with a non-zero entry in `colocated_counts`.
    pub colocated_kinds: PodKindSet,
}

impl NodeClass {
    /// Returns this class with one more co-located pod of `kind`.
    pub fn with_pod(&self, kind: PodKind, rules: &SchedulingRules) -> Self {
        let mut class = self.clone();
        let count = &mut class.colocated_counts[kind - MAX_REVISIONS];
        *count = count.saturating_add(1);
        class.colocated_kinds |= 1 << kind;
        let requests = &rules.by_kind[kind].requests;
        for (free, request) in class.allocatable.iter_mut().zip(requests) {
            *free = (*free - request).max(0);
        }
        class
    }

    pub fn is_eligible(&self, kind: PodKind) -> bool {
        self.ineligible_kinds >> kind & 1 == 0
    }

    pub fn has_domain(&self, scope: TopologyScope) -> bool {
        !matches!(scope, TopologyScope::Domain(topology) if self.domains[topology].is_none())
    }

    /// Whether spread constraint `index` of `kind` includes this node in its skew calculation.
    pub fn is_counted_by_spread(
        &self,
        kind: PodKind,
        index: usize,
        rules: &SchedulingRules,
    ) -> bool {
        let mut constraints = rules.by_kind[kind].spread.iter();
        !self.ignored_by.contains(&(kind, index))
            && constraints.all(|spread| self.has_domain(spread.scope))
    }

    /// Returns how many pods of `kind` fit in `allocatable`, ignoring the workload's other pods.
    pub fn compute_pod_capacity(&self, kind: PodKind, rules: &SchedulingRules) -> i64 {
        let resources = self.allocatable.iter().zip(&rules.by_kind[kind].requests);
        let capacities = resources.filter_map(|(free, request)| free.checked_div(*request));
        capacities.fold(i32::MAX.into(), i64::min)
    }
}

#[derive(Clone, Debug)]
pub struct InitialNode {
    pub name: String,
    pub class: NodeClass,
    /// Index into the snapshot's nodes.
    pub snapshot_index: Option<usize>,
}

impl Scheduling {
    /// Returns the listed nodes that are eligible for the newest revision.
    pub fn iter_eligible_nodes(&self) -> impl Iterator<Item = &NodeSpec> + Clone {
        let groups = self.pod.unschedulable.iter();
        let unschedulable: HashSet<_> = groups.flat_map(|group| &group.nodes).collect();
        let nodes = self.nodes.iter();
        nodes.filter(move |node| !unschedulable.contains(&node.name))
    }

    /// Returns all nodes, after removing or duplicating listed nodes so that `count` are eligible.
    fn resize_node_list(&self, count: usize, rules: &SchedulingRules) -> Vec<NodeSpec> {
        let eligible: Vec<&NodeSpec> = self.iter_eligible_nodes().collect();
        let surplus: HashSet<_> = eligible.iter().skip(count).map(|node| &node.name).collect();
        let mut nodes = self.nodes.clone();
        nodes.retain(|node| !surplus.contains(&node.name));
        for index in eligible.len()..count {
            let mut node = NodeSpec::default();
            if let Some(prototype) = index.checked_rem(eligible.len()) {
                node.clone_from(eligible[prototype]);
            } else {
                let zone = index % usize::from(self.zones.unwrap_or(1).max(1)) + 1;
                let to_label = |key: &String| (key.clone(), format!("zone-{zone}"));
                node.labels = rules.topologies.iter().map(to_label).collect();
                node.allocatable = self.allocatable.clone();
            }
            node.name = format!("node-{}", index + 1);
            nodes.push(node);
        }
        nodes
    }

    /// Classifies the nodes from `resize_node_list`, and links them to the snapshot nodes `live`.
    pub(super) fn classify_nodes(
        &self,
        count: usize,
        live: &[StartNode],
        rules: &SchedulingRules,
    ) -> Result<Vec<InitialNode>, ConfigError> {
        let mut nodes = self.resize_node_list(count, rules);
        for (node, live) in nodes.iter_mut().zip(live).filter(|_| self.nodes.is_empty()) {
            if !live.name.is_empty() {
                node.name.clone_from(&live.name);
            }
        }
        let mut domains = HashMap::new();
        let mut to_initial_node = |node: &NodeSpec| {
            let mut domain = |key: &String| {
                let next = domains.len() as u16;
                let label = (key.clone(), node.labels.get(key)?.clone());
                Some(*domains.entry(label).or_insert(next))
            };
            let allocatable = |key| match node.allocatable.get(key) {
                Some(&quantity) => quantity.min(UNLIMITED as u64) as i64,
                None => UNLIMITED,
            };
            let class = NodeClass {
                domains: rules.topologies.iter().map(&mut domain).collect(),
                allocatable: rules.resources.iter().map(allocatable).collect(),
                colocated_counts: vec![0; self.neighbours.len()],
                ..NodeClass::default()
            };
            InitialNode {
                name: node.name.clone(),
                class,
                snapshot_index: None,
            }
        };
        let mut initial_nodes: Vec<InitialNode> = nodes.iter().map(&mut to_initial_node).collect();

        // A reference to a listed node that was removed to reach `count` is not an error.
        let listed = self.nodes.iter().map(|node| (&node.name[..], None));
        let mut indices: HashMap<&str, Option<usize>> = listed.collect();
        let indexed = nodes.iter().enumerate();
        indices.extend(indexed.map(|(index, node)| (&node.name[..], Some(index))));
        let find = |name: &String| {
            let missing = || ConfigError::new("scheduling", format!("unknown node `{name}`"));
            indices.get(&name[..]).copied().ok_or_else(missing)
        };
        let mut update = |names: &[String], change: &dyn Fn(&mut NodeClass)| {
            for name in names {
                if let Some(index) = find(name)? {
                    change(&mut initial_nodes[index].class);
                }
            }
            Ok::<_, ConfigError>(())
        };
        for (kind, rule) in rules.by_kind.iter().enumerate() {
            for group in &rule.source.unschedulable {
                update(&group.nodes, &|class| class.ineligible_kinds |= 1 << kind)?;
            }
            for (index, spread) in rule.source.spread.iter().enumerate() {
                let constraint = (kind, index);
                update(&spread.ignores, &|class| class.ignored_by.push(constraint))?;
            }
        }
        for (kind, workload) in (MAX_REVISIONS..).zip(&self.neighbours) {
            let add_pod = |class: &mut NodeClass| *class = class.with_pod(kind, rules);
            update(&workload.node_names, &add_pod)?;
        }
        for (index, node) in live.iter().enumerate() {
            let position = match self.nodes.is_empty() {
                true => Some(index),
                false => find(&node.name)?,
            };
            let Some(initial) = position.and_then(|index| initial_nodes.get_mut(index)) else {
                let message =
                    format!("node count {count} omits a node that the initial state uses");
                return Err(ConfigError::new_conflict("nodes", message));
            };
            initial.snapshot_index = Some(index);
            let class = &mut initial.class;
            class.is_not_ready = node.is_not_ready;
            for revision in &node.excluded_revisions {
                class.ineligible_kinds |= 1 << revision;
            }
            class.ineligible_kinds |= rules.revision_kinds * PodKindSet::from(node.is_not_ready);
        }
        Ok(initial_nodes)
    }
}

impl SchedulingRules {
    /// Normalizes `class.allocatable` to the usable amount, so that more nodes share a class.
    /// `max_pods` bounds the workload's pods, and `unbound_counts` the pods of each co-located
    /// workload. Returns whether any resource can be exhausted.
    pub fn normalize_allocatable(
        &self,
        class: &mut NodeClass,
        max_pods: i64,
        unbound_counts: &[u16],
    ) -> bool {
        let is_exclusive = self.are_revisions_exclusive();
        let max_pods_per_node = if is_exclusive { 1 } else { max_pods };
        let mut is_limited = false;
        for (resource, free) in class.allocatable.iter_mut().enumerate() {
            let request = |kind: PodKind| self.by_kind[kind].requests[resource];
            let mut requests = iter_kinds(self.revision_kinds).map(request);
            let max_request = requests.clone().max().unwrap_or(0);
            let workload_demand = max_request.saturating_mul(max_pods_per_node);
            let others = (MAX_REVISIONS..).zip(unbound_counts);
            let demands = others.map(|(kind, &count)| request(kind).saturating_mul(count.into()));
            let max_demand = demands.fold(workload_demand, i64::saturating_add);
            let is_uniform =
                max_demand == workload_demand && requests.all(|amount| amount == max_request);
            if *free >= max_demand
                || class.ineligible_kinds & REVISION_KINDS == self.revision_kinds && is_uniform
            {
                *free = UNLIMITED;
                continue;
            }
            is_limited = true;
            if is_uniform {
                *free -= *free % max_request;
            }
        }
        is_limited
    }
}

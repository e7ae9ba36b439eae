//! Scheduling rules of each pod kind, with selectors resolved to bit sets.

use std::{collections::BTreeSet, fmt};

use super::config::{AccessMode, PodRules, Scheduling};
use super::config::{HOSTNAME, MAX_COLOCATED_WORKLOADS, OTHER_REVISIONS, SAME_REVISION};
use super::presets::PodExclusions;
use crate::formatting::format_unknown_name;
use crate::kubernetes::rollout::revisions::MAX_REVISIONS;
use crate::model::ConfigError;

/// A revision index, or [`MAX_REVISIONS`] plus the index of a co-located workload.
pub type PodKind = usize;

/// Bit set of [`PodKind`].
pub type PodKindSet = u64;

/// All kinds that are revisions of the workload under check.
pub const REVISION_KINDS: PodKindSet = (1 << MAX_REVISIONS) - 1;

pub fn iter_kinds(mut kinds: PodKindSet) -> impl Iterator<Item = PodKind> + Clone {
    std::iter::from_fn(move || {
        let kind = (kinds != 0).then(|| kinds.trailing_zeros() as PodKind)?;
        kinds &= kinds - 1;
        Some(kind)
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopologyScope {
    Node,
    /// An index into [`SchedulingRules::topologies`].
    Domain(usize),
    Cluster,
}

/// Rejects a node if a pod of `excluded_kinds` is within `scope`.
#[derive(Clone, Debug)]
pub struct AntiAffinityRule {
    pub scope: TopologyScope,
    pub excluded_kinds: PodKindSet,
    pub reason: ExclusionReason,
}

/// Origin of an [`AntiAffinityRule`]. Displays as a relative clause about the conflicting pod.
#[derive(Clone, Debug)]
pub enum ExclusionReason {
    HostPort,
    /// A term of this pod, with its topology key.
    AntiAffinity(String),
    /// A term of the conflicting pod, with its topology key.
    ReverseAntiAffinity(String),
    ReadWriteOncePodClaim(String),
    InlineDisk(String),
}

impl fmt::Display for ExclusionReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (clause, key) = match self {
            Self::HostPort => return write!(f, "which uses the same host port"),
            Self::InlineDisk(name) => return write!(f, "which mounts the same disk {name}"),
            Self::ReadWriteOncePodClaim(name) => {
                return write!(f, "which uses ReadWriteOncePod claim {name}");
            }
            Self::AntiAffinity(key) => ("which this pod's anti-affinity excludes", key),
            Self::ReverseAntiAffinity(key) => ("whose anti-affinity excludes this pod", key),
        };
        match key.as_str() {
            HOSTNAME => write!(f, "{clause}"),
            _ => write!(f, "{clause} by topology key {key}"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct SpreadConstraint {
    pub scope: TopologyScope,
    pub counted_kinds: PodKindSet,
    pub max_skew: i64,
    pub min_domains: usize,
}

#[derive(Clone, Debug, Default)]
pub struct ResolvedPodRules {
    /// The unresolved rules from the model.
    pub source: PodRules,
    /// Request for each entry of [`SchedulingRules::resources`].
    pub requests: Vec<i64>,
    pub anti_affinity: Vec<AntiAffinityRule>,
    /// Each scope must contain a pod of `affinity_kinds`.
    pub affinity_scopes: Vec<TopologyScope>,
    pub affinity_kinds: PodKindSet,
    pub spread: Vec<SpreadConstraint>,
    /// Kinds that share a ReadWriteOnce volume with this pod.
    pub volume_sharers: PodKindSet,
    pub preferred_kinds: PodKindSet,
}

impl ResolvedPodRules {
    /// Returns the kinds that can never share a node with this pod, regardless of node labels.
    pub fn compute_excluded_kinds(&self) -> PodKindSet {
        let rules = self.anti_affinity.iter();
        let unconditional = rules.filter(|rule| !matches!(rule.scope, TopologyScope::Domain(_)));
        unconditional.fold(0, |kinds, rule| kinds | rule.excluded_kinds)
    }

    fn add_anti_affinity(
        &mut self,
        scope: TopologyScope,
        kinds: PodKindSet,
        reason: ExclusionReason,
    ) {
        if kinds != 0 {
            self.anti_affinity.push(AntiAffinityRule {
                scope,
                excluded_kinds: kinds,
                reason,
            });
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct SchedulingRules {
    /// Indexed by [`PodKind`].
    pub by_kind: Vec<ResolvedPodRules>,
    /// Revisions that can occur in an execution.
    pub revision_kinds: PodKindSet,
    /// Topology keys whose domains can contain several nodes.
    pub topologies: Vec<String>,
    /// Resources that are limited on at least one node.
    pub resources: Vec<String>,
}

impl SchedulingRules {
    /// `exclusions` has one element per revision.
    pub fn new(config: &Scheduling, exclusions: &[PodExclusions]) -> Result<Self, ConfigError> {
        let max_count = MAX_COLOCATED_WORKLOADS as i64;
        let neighbour_count = config.neighbours.len() as i64;
        ConfigError::check_maximum("scheduling.neighbours", neighbour_count, max_count)?;
        let unused = PodRules::default();
        let get_rules = |revision| match revision < exclusions.len() {
            true => config.earlier.get(revision).unwrap_or(&config.pod),
            false => &unused,
        };
        let others = config.neighbours.iter().map(|other| &other.pod);
        let pods: Vec<&PodRules> = (0..MAX_REVISIONS).map(get_rules).chain(others).collect();
        let node_resources = config.nodes.iter().flat_map(|node| node.allocatable.keys());
        let topologies = pods.iter().flat_map(|pod| pod.iter_multi_node_topologies());
        let has_zones = config.zones.is_some() || !config.nodes.is_empty();
        let mut rules = Self {
            by_kind: Vec::new(),
            revision_kinds: (1 << exclusions.len()) - 1,
            topologies: collect_unique_names(topologies.filter(|_| has_zones)),
            resources: collect_unique_names(node_resources.chain(config.allocatable.keys())),
        };
        for kind in 0..pods.len() {
            let preset = exclusions.get(kind).copied().unwrap_or_default();
            let rule = rules.resolve_pod_rules(kind, &pods, preset, config)?;
            rules.by_kind.push(rule);
        }
        rules.add_symmetric_rules();
        Ok(rules)
    }

    pub fn iter_revisions(&self) -> impl Iterator<Item = (PodKind, &ResolvedPodRules)> + Clone {
        iter_kinds(self.revision_kinds).map(|kind| (kind, &self.by_kind[kind]))
    }

    /// Whether a node can have at most one pod of `kind`.
    pub fn is_one_per_node(&self, kind: PodKind) -> bool {
        self.by_kind[kind].compute_excluded_kinds() >> kind & 1 == 1
    }

    /// Whether a node can have at most one pod of all revisions together.
    pub fn are_revisions_exclusive(&self) -> bool {
        let mut revisions = self.iter_revisions();
        revisions.all(|(_, rule)| self.revision_kinds & !rule.compute_excluded_kinds() == 0)
    }

    fn resolve_pod_rules(
        &self,
        kind: PodKind,
        pods: &[&PodRules],
        preset: PodExclusions,
        config: &Scheduling,
    ) -> Result<ResolvedPodRules, ConfigError> {
        let pod = pods[kind];
        let select_kinds = |predicate: &dyn Fn(&PodRules) -> bool| -> PodKindSet {
            let selected = (0..pods.len()).filter(|&index| predicate(pods[index]));
            selected.map(|index| 1 << index).sum()
        };
        let all_pods = config.earlier.iter().chain(pods.iter().copied());
        let known_names = all_pods.map(|pod| &pod.name[..]);
        let known_names = known_names.filter(|name| !name.is_empty());
        let select_by_name = |name: &str| select_kinds(&|pod| pod.name == name);
        let select_one = |name: &String| match &name[..] {
            SAME_REVISION => Ok(1 << kind),
            OTHER_REVISIONS => Ok(select_by_name("") & self.revision_kinds & !(1 << kind)),
            name if known_names.clone().any(|known| known == name) => Ok(select_by_name(name)),
            name => {
                let names = known_names.clone().chain([SAME_REVISION, OTHER_REVISIONS]);
                let message = format_unknown_name("pod", name, names);
                Err(ConfigError::new("scheduling", message))
            }
        };
        let select = |names: &[String]| {
            let mut selections = names.iter().map(select_one);
            selections.try_fold(0, |kinds, selection| Ok(kinds | selection?))
        };
        let get_scope = |key: &String| {
            let index = self.topologies.iter().position(|topology| topology == key);
            index.map_or(TopologyScope::Node, TopologyScope::Domain)
        };

        let request = |resource: &String| pod.get_request(resource).min(1 << 48) as i64;
        let mut rule = ResolvedPodRules {
            source: pod.clone(),
            requests: self.resources.iter().map(request).collect(),
            affinity_kinds: PodKindSet::MAX,
            preferred_kinds: preset.preferred_affinity.0.into(),
            ..ResolvedPodRules::default()
        };
        let ports = select(&pod.shares_ports_with)? | PodKindSet::from(preset.port_conflicts.0);
        rule.add_anti_affinity(TopologyScope::Node, ports, ExclusionReason::HostPort);
        let reason = ExclusionReason::AntiAffinity(HOSTNAME.to_owned());
        rule.add_anti_affinity(TopologyScope::Node, preset.anti_affinity.0.into(), reason);
        for term in &pod.anti_affinity {
            let reason = ExclusionReason::AntiAffinity(term.topology.clone());
            rule.add_anti_affinity(get_scope(&term.topology), select(&term.selects)?, reason);
        }
        for volume in &pod.volumes {
            let users = select_kinds(&|other| other.volumes.contains(volume));
            match volume.access {
                AccessMode::ReadWriteOnce => rule.volume_sharers |= users,
                AccessMode::ReadWriteOncePod => {
                    let reason = ExclusionReason::ReadWriteOncePodClaim(volume.name.clone());
                    rule.add_anti_affinity(TopologyScope::Cluster, users, reason);
                }
                AccessMode::InlineDisk => {
                    let reason = ExclusionReason::InlineDisk(volume.name.clone());
                    rule.add_anti_affinity(TopologyScope::Node, users, reason);
                }
            }
        }
        for term in &pod.affinity {
            rule.affinity_scopes.push(get_scope(&term.topology));
            rule.affinity_kinds &= select(&term.selects)?;
        }
        for spread in &pod.spread {
            if spread.max_skew == 0 {
                return Err(ConfigError::new("scheduling", "maxSkew must be at least 1"));
            }
            rule.spread.push(SpreadConstraint {
                scope: get_scope(&spread.topology),
                counted_kinds: select(&spread.selects)?,
                max_skew: spread.max_skew.into(),
                min_domains: spread.min_domains as usize,
            });
        }
        Ok(rule)
    }

    /// Adds the reverse of each rule: an existing pod's anti-affinity also rejects incoming pods.
    fn add_symmetric_rules(&mut self) {
        let original = self.by_kind.clone();
        for (kind, rule) in original.iter().enumerate() {
            for term in &rule.anti_affinity {
                let is_reverse = |other: &AntiAffinityRule| {
                    other.scope == term.scope && other.excluded_kinds >> kind & 1 == 1
                };
                let reason = match term.reason.clone() {
                    ExclusionReason::AntiAffinity(key) => ExclusionReason::ReverseAntiAffinity(key),
                    symmetric => symmetric,
                };
                for other in iter_kinds(term.excluded_kinds) {
                    if !original[other].anti_affinity.iter().any(is_reverse) {
                        let other_rules = &mut self.by_kind[other];
                        other_rules.add_anti_affinity(term.scope, 1 << kind, reason.clone());
                    }
                }
            }
        }
    }
}

fn collect_unique_names<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    BTreeSet::from_iter(names).into_iter().cloned().collect()
}

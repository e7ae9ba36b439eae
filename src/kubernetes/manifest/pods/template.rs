//! Scheduling constraints of a pod or pod template.

use super::node::{PodRequirements, REQUIRED};
use super::ports::{HostPort, parse_host_ports};
use super::resources::{LimitRange, PodResources};
use super::selector::{LabelSelector, parse_labels, parse_list};
use super::term::{AffinityTerm, PodMetadata, TopologySpreadConstraint};
use super::{namespaces::NamespaceIndex, volumes::PodVolumes};
use crate::input::InputError;
use crate::kubernetes::object::Object;
use crate::kubernetes::scheduler::{HOSTNAME, Placement};

pub const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
pub const TEMPLATE_HASH: &str = "pod-template-hash";

#[derive(Clone)]
pub struct PodTemplate {
    pub identity: PodMetadata,
    pub requirements: PodRequirements,
    pub ports: Vec<HostPort>,
    pub anti_affinity: Vec<AffinityTerm>,
    pub affinity: Vec<AffinityTerm>,
    pub spread: Vec<TopologySpreadConstraint>,
    pub mounts: PodVolumes,
    /// The pod's resources. An `Err` is reported only if a node or quota limits resources.
    pub usage: Result<PodResources, InputError>,
    pub priority_class: String,
    pub priority: Option<i64>,
    pub can_preempt: bool,
    pub has_deadline: bool,
    /// Label that the controller sets to a new value for each revision.
    revision_label: &'static str,
}

impl PodTemplate {
    /// Parses a Pod, or any object with a `spec.template`.
    pub fn from_object(object: &Object, ranges: &[LimitRange]) -> Result<Self, InputError> {
        let is_pod = object.kind == "Pod";
        let prefix = if is_pod { "" } else { "spec.template." };
        let [labels, spec] =
            ["metadata.labels", "spec"].map(|path| object.get_path(&format!("{prefix}{path}")));
        spec.reject_misspelled_keys(&[
            "affinity",
            "hostNetwork",
            "topologySpreadConstraints",
            "nodeSelector",
            "tolerations",
        ])?;
        let affinity = spec.get_path("affinity");
        affinity.reject_unknown_keys(&["nodeAffinity", "podAffinity", "podAntiAffinity"])?;
        let parse_terms = |key| {
            let rules = affinity.get_path(key);
            rules.reject_unknown_keys(&[REQUIRED, PREFERRED])?;
            parse_list(&rules.get_path(REQUIRED), AffinityTerm::from_field)
        };
        let constraints = spec.get_path("topologySpreadConstraints").read_items()?;
        let constraints = constraints.iter().map(TopologySpreadConstraint::from_field);
        let constraints = constraints.filter_map(Result::transpose);
        let mut requirements = PodRequirements::from_spec(&spec)?;
        if object.kind == "DaemonSet" {
            let uses_host_network = spec.get_path("hostNetwork").read_value()? == Some(true);
            requirements.add_daemon_set_tolerations(uses_host_network);
        }
        Ok(Self {
            identity: PodMetadata {
                namespace: object.namespace.clone(),
                labels: parse_labels(&labels)?,
            },
            requirements,
            ports: parse_host_ports(&spec)?,
            anti_affinity: parse_terms("podAntiAffinity")?,
            affinity: parse_terms("podAffinity")?,
            spread: constraints.collect::<Result<_, _>>()?,
            mounts: PodVolumes::from_spec(&spec)?,
            usage: PodResources::from_spec(&spec, &object.namespace, ranges),
            priority_class: spec.get_path("priorityClassName").read_identifier(),
            priority: spec.get_path("priority").read_value()?,
            can_preempt: spec.get_path("preemptionPolicy").read_identifier() != "Never",
            has_deadline: spec.get_path("activeDeadlineSeconds").is_set(),
            revision_label: match &object.kind[..] {
                "StatefulSet" | "DaemonSet" => "controller-revision-hash",
                _ => TEMPLATE_HASH,
            },
        })
    }

    /// Iterates over the anti-affinity, affinity and topology spread terms, in that order.
    pub fn iter_terms(&self) -> impl Iterator<Item = &AffinityTerm> {
        let spread = self.spread.iter().map(|constraint| &constraint.term);
        let terms = self.anti_affinity.iter().chain(&self.affinity);
        terms.chain(spread)
    }

    pub fn has_port_conflict(&self, other: &Self) -> bool {
        let is_bound = |port| other.ports.iter().any(|bound| bound.conflicts_with(port));
        self.ports.iter().any(is_bound)
    }

    /// Returns the label keys that an operator presumably changes with each revision: those that
    /// end in `hash` and are used by a scheduling term but not by the workload's `selector`.
    pub fn find_hash_labels(&self, selector: &LabelSelector) -> Vec<String> {
        let is_selected = |key: &str| self.iter_terms().any(|term| term.has_key(key));
        let mut keys = Vec::from_iter(self.identity.labels.keys().cloned());
        keys.retain(|key| key.ends_with("hash") && is_selected(key) && !selector.has_key(key));
        keys
    }

    /// Returns this template and that of the next revision, as an image change would produce it.
    pub fn with_successor(&self, selector: &LabelSelector) -> [Self; 2] {
        let (mut pair, label) = ([self.clone(), self.clone()], self.revision_label.to_owned());
        pair[0].identity.labels.entry(label.clone()).or_default();
        for key in self.find_hash_labels(selector).into_iter().chain([label]) {
            pair[1].identity.labels.insert(key, "<next>".to_owned());
        }
        pair
    }

    /// Returns the preset that matches the template's per-node constraints on its own workload.
    pub fn classify_placement(
        &self,
        selector: &LabelSelector,
        namespaces: &NamespaceIndex,
    ) -> Placement {
        let [current, next] = self.with_successor(selector).map(|pod| pod.identity);
        let excludes = |other| {
            self.anti_affinity.iter().any(|term| {
                term.topology_key == HOSTNAME && term.can_select(&current, other, namespaces)
            })
        };
        match (excludes(&current), excludes(&next)) {
            (true, true) => Placement::AntiAffinityAll,
            _ if !self.ports.is_empty() => Placement::HostPort,
            (true, false) => Placement::AntiAffinitySameRevision,
            (false, true) => Placement::AntiAffinityOtherRevisions,
            (false, false) => Placement::None,
        }
    }
}

//! Pod affinity terms and topology spread constraints.

use super::namespaces::{NamespaceIndex, can_be_same_namespace};
use super::selector::{LabelOperator, LabelRequirement, LabelSelector, Labels, parse_strings};
use crate::formatting::format_unknown_name;
use crate::input::InputError;
use crate::kubernetes::object::Field;

#[derive(Clone)]
pub struct PodMetadata {
    pub namespace: String,
    pub labels: Labels,
}

/// A pod selector and the topology key that it applies to.
#[derive(Clone)]
pub struct AffinityTerm {
    pub topology_key: String,
    selector: Option<LabelSelector>,
    match_label_keys: Vec<String>,
    mismatch_label_keys: Vec<String>,
    namespaces: Vec<String>,
    namespace_selector: Option<LabelSelector>,
}

impl AffinityTerm {
    /// Parses a pod affinity term or a topology spread constraint.
    pub fn from_field(field: &Field) -> Result<Self, InputError> {
        field.reject_misspelled_keys(&[
            "labelSelector",
            "topologyKey",
            "matchLabelKeys",
            "mismatchLabelKeys",
        ])?;
        let topology_key = field.get_path("topologyKey").read_identifier();
        if topology_key.is_empty() {
            return Err(field.create_error("topologyKey is required"));
        }
        Ok(Self {
            topology_key,
            selector: LabelSelector::from_field(&field.get_path("labelSelector"))?,
            match_label_keys: parse_strings(&field.get_path("matchLabelKeys"))?,
            mismatch_label_keys: parse_strings(&field.get_path("mismatchLabelKeys"))?,
            namespaces: parse_strings(&field.get_path("namespaces"))?,
            namespace_selector: LabelSelector::from_field(&field.get_path("namespaceSelector"))?,
        })
    }

    /// Whether this term of `owner` selects `other`; `None` if namespace or its labels are unknown.
    pub fn evaluate_match(
        &self,
        owner: &PodMetadata,
        other: &PodMetadata,
        namespaces: &NamespaceIndex,
    ) -> Option<bool> {
        let compare = |keys: &[String], operator| {
            let find_label = |key: &String| owner.labels.get_key_value(key);
            let labels = keys.iter().filter_map(find_label);
            let requirements =
                labels.map(|(key, value)| LabelRequirement::with_value(key, operator, value));
            LabelSelector(requirements.collect()).matches(&other.labels)
        };
        let selector = self.selector.as_ref();
        let has_labels = selector.is_some_and(|selector| selector.matches(&other.labels))
            && compare(&self.match_label_keys, LabelOperator::In)
            && compare(&self.mismatch_label_keys, LabelOperator::NotIn);
        if !has_labels {
            return Some(false);
        }
        let listed = match self.is_cross_namespace() {
            true => &self.namespaces,
            false => std::slice::from_ref(&owner.namespace),
        };
        let namespace_selector = self.namespace_selector.as_ref();
        let match_namespace = |selector| namespaces.matches(selector, &other.namespace);
        let selected = namespace_selector.map_or(Some(false), match_namespace);
        if listed.contains(&other.namespace) || selected == Some(true) {
            return Some(true);
        }
        let can_match = |namespace: &String| can_be_same_namespace(namespace, &other.namespace);
        selected.filter(|_| !listed.iter().any(can_match))
    }

    /// Like [`Self::evaluate_match`], but treats an unknown result as a match.
    pub fn can_select(
        &self,
        owner: &PodMetadata,
        other: &PodMetadata,
        namespaces: &NamespaceIndex,
    ) -> bool {
        self.evaluate_match(owner, other, namespaces) != Some(false)
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.selector.iter().any(|selector| selector.has_key(key))
    }

    pub fn is_cross_namespace(&self) -> bool {
        !self.namespaces.is_empty() || self.namespace_selector.is_some()
    }
}

/// A topology spread constraint with `whenUnsatisfiable: DoNotSchedule`.
#[derive(Clone)]
pub struct TopologySpreadConstraint {
    pub term: AffinityTerm,
    pub max_skew: u32,
    pub min_domains: u32,
    /// `nodeAffinityPolicy` is `Honor`.
    pub honours_affinity: bool,
    /// `nodeTaintsPolicy` is `Honor`.
    pub honours_taints: bool,
}

impl TopologySpreadConstraint {
    /// Returns `None` for `whenUnsatisfiable: ScheduleAnyway`.
    pub fn from_field(field: &Field) -> Result<Option<Self>, InputError> {
        field.reject_misspelled_keys(&[
            "maxSkew",
            "minDomains",
            "whenUnsatisfiable",
            "nodeAffinityPolicy",
            "nodeTaintsPolicy",
        ])?;
        let mut term = AffinityTerm::from_field(field)?;
        // `values[0]` is the default.
        let is_default = |key, values: [&str; 2]| match field.get_path(key).read_identifier() {
            value if value.is_empty() || value == values[0] => Ok(true),
            value if value == values[1] => Ok(false),
            value => {
                let message = format_unknown_name("value", &value, values);
                Err(field.get_path(key).create_error(message))
            }
        };
        if !is_default("whenUnsatisfiable", ["DoNotSchedule", "ScheduleAnyway"])? {
            return Ok(None);
        }
        let skew_field = field.get_path("maxSkew");
        let Some(max_skew @ 1..) = skew_field.read_value()? else {
            return Err(skew_field.create_error("must be an integer of at least 1"));
        };
        // Unlike in an affinity term, an empty selector matches no pods.
        term.selector
            .take_if(|selector| selector.0.is_empty() && term.match_label_keys.is_empty());
        Ok(Some(Self {
            term,
            max_skew,
            min_domains: field.get_path("minDomains").read_value()?.unwrap_or(0),
            honours_affinity: is_default("nodeAffinityPolicy", ["Honor", "Ignore"])?,
            honours_taints: !is_default("nodeTaintsPolicy", ["Ignore", "Honor"])?,
        }))
    }
}

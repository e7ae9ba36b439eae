//! Node eligibility: taints, tolerations, `nodeSelector` and node affinity.

use super::resources::parse_resource_list;
use super::selector::{LabelSelector, Labels, parse_labels, parse_list};
use crate::input::InputError;
use crate::kubernetes::object::{Field, Object};
use crate::kubernetes::scheduler::ResourceList;

pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// Tolerations that the DaemonSet controller adds: key after `node.kubernetes.io/`, and effect.
const DAEMON_SET_TOLERATIONS: [(&str, &str); 6] = [
    ("not-ready", "NoExecute"),
    ("unreachable", "NoExecute"),
    ("disk-pressure", "NoSchedule"),
    ("memory-pressure", "NoSchedule"),
    ("pid-pressure", "NoSchedule"),
    ("unschedulable", "NoSchedule"),
];

pub struct NodeInfo {
    pub name: String,
    pub labels: Labels,
    /// Empty if the status reports neither `allocatable` nor `capacity`.
    pub allocatable: ResourceList,
    /// The `Ready` condition is present and not `True`.
    pub is_not_ready: bool,
    taints: Vec<Taint>,
}

#[derive(Clone)]
struct Taint {
    key: String,
    value: String,
    effect: String,
}

impl Taint {
    fn from_field(field: &Field) -> Self {
        let [key, value, effect] =
            ["key", "value", "effect"].map(|key| field.get_path(key).read_identifier());
        Self { key, value, effect }
    }

    fn from_well_known_key(name: &str, effect: &str) -> Self {
        Self {
            key: format!("node.kubernetes.io/{name}"),
            value: String::new(),
            effect: effect.to_owned(),
        }
    }
}

impl NodeInfo {
    pub fn from_object(object: &Object) -> Result<Self, InputError> {
        let taints = object.get_path("spec.taints").read_items()?;
        let mut taints = Vec::from_iter(taints.iter().map(Taint::from_field));
        taints.retain(|taint| taint.effect != "PreferNoSchedule");
        let cordoned = object.get_path("spec.unschedulable").read_value()? == Some(true);
        let ready = find_condition(object, "Ready")?
            .is_none_or(|ready| ready.get_path("status").read_identifier() == "True");
        for (applies, name) in [(cordoned, "unschedulable"), (!ready, "not-ready")] {
            taints.extend(applies.then(|| Taint::from_well_known_key(name, "NoSchedule")));
        }
        let mut allocatable = parse_resource_list(&object.get_path("status.capacity"))?;
        allocatable.extend(parse_resource_list(&object.get_path("status.allocatable"))?);
        Ok(Self {
            name: object.name.clone(),
            labels: parse_labels(&object.get_path("metadata.labels"))?,
            allocatable,
            is_not_ready: !ready,
            taints,
        })
    }

    /// Returns true if the node matches any of `terms`, or if `terms` is empty.
    pub fn matches_terms(&self, terms: &[[LabelSelector; 2]]) -> bool {
        let matches_term = |[on_labels, on_fields]: &[LabelSelector; 2]| {
            let fields = Labels::from([("metadata.name".to_owned(), self.name.clone())]);
            let is_empty = on_labels.0.is_empty() && on_fields.0.is_empty();
            !is_empty && on_labels.matches(&self.labels) && on_fields.matches(&fields)
        };
        terms.is_empty() || terms.iter().any(matches_term)
    }
}

/// Returns the entry of `status.conditions` whose `type` is `kind`.
pub fn find_condition<'a>(object: &'a Object, kind: &str) -> Result<Option<Field<'a>>, InputError> {
    let conditions = object.get_path("status.conditions").read_items()?;
    let has_type = |condition: &Field| condition.get_path("type").read_identifier() == kind;
    Ok(conditions.into_iter().find(has_type))
}

/// The `nodeSelector`, required node affinity and tolerations of a pod.
#[derive(Clone)]
pub struct PodRequirements {
    selector: LabelSelector,
    /// `matchExpressions` and `matchFields` of each node selector term. Terms are ORed.
    affinity: Vec<[LabelSelector; 2]>,
    /// Each toleration, and whether its operator is `Exists`.
    tolerations: Vec<(Taint, bool)>,
}

impl PodRequirements {
    pub fn from_spec(spec: &Field) -> Result<Self, InputError> {
        let node_affinity = spec.get_path("affinity.nodeAffinity");
        node_affinity.reject_misspelled_keys(&[REQUIRED])?;
        let affinity = parse_node_selector_terms(&node_affinity.get_path(REQUIRED))?;
        let parse_toleration = |field: &Field| {
            let matches_any_value = field.get_path("operator").read_identifier() == "Exists";
            Ok((Taint::from_field(field), matches_any_value))
        };
        Ok(Self {
            selector: LabelSelector::from_labels(&parse_labels(&spec.get_path("nodeSelector"))?),
            affinity,
            tolerations: parse_list(&spec.get_path("tolerations"), parse_toleration)?,
        })
    }

    pub fn add_daemon_set_tolerations(&mut self, on_host_network: bool) {
        let network = on_host_network.then_some(("network-unavailable", "NoSchedule"));
        for (name, effect) in DAEMON_SET_TOLERATIONS.into_iter().chain(network) {
            let taint = Taint::from_well_known_key(name, effect);
            self.tolerations.push((taint, true));
        }
    }

    /// Returns the key of the first taint of `node` that the pod does not tolerate.
    pub fn find_untolerated_taint<'a>(&self, node: &'a NodeInfo) -> Option<&'a str> {
        let tolerated = |taint: &Taint| {
            self.tolerations.iter().any(|(toleration, any_value)| {
                (toleration.key.is_empty() || toleration.key == taint.key)
                    && (toleration.effect.is_empty() || toleration.effect == taint.effect)
                    && (*any_value || toleration.value == taint.value)
            })
        };
        Some(&node.taints.iter().find(|taint| !tolerated(taint))?.key)
    }

    pub fn matches_node(&self, node: &NodeInfo) -> bool {
        self.selector.matches(&node.labels) && node.matches_terms(&self.affinity)
    }

    /// Returns why `node` is ineligible, as a phrase that follows the node name.
    pub fn explain_ineligibility(&self, node: &NodeInfo) -> Option<String> {
        if let Some(key) = self.find_untolerated_taint(node) {
            return Some(format!("has untolerated taint {key}"));
        }
        let mismatch = "does not match the pod's nodeSelector or node affinity";
        (!self.matches_node(node)).then(|| mismatch.to_owned())
    }
}

/// Parses `nodeSelectorTerms` into pairs of `matchExpressions` and `matchFields`.
pub fn parse_node_selector_terms(selector: &Field) -> Result<Vec<[LabelSelector; 2]>, InputError> {
    parse_list(&selector.get_path("nodeSelectorTerms"), |term| {
        let parse = |key| LabelSelector::from_expressions(&term.get_path(key));
        Ok([parse("matchExpressions")?, parse("matchFields")?])
    })
}

//! Recorded pod and Machine templates: their identity, and whether their pods can share a node.

use std::sync::Arc;

use serde_json::{Value, json};

use super::state::{Revision, WorkloadHistory};
use crate::input::{InputError, Origin, node::YamlNode};
use crate::kubernetes::manifest::pods::{PodTemplate, TEMPLATE_HASH};
use crate::kubernetes::{object::Kind, object::Object, scheduler::HOSTNAME};

pub struct RecordedTemplate {
    /// The template fields that the controller compares to decide whether to create a new set.
    pub key: Arc<Value>,
    /// The first object that was recorded with this template.
    object: Object,
}

impl RecordedTemplate {
    /// Parses `json_text`, the `spec.template` of `object`.
    pub fn parse(mut object: Object, json_text: &str) -> Result<Self, InputError> {
        let mut key: Value = serde_json::from_str(json_text).unwrap_or_default();
        let template = YamlNode::from_value(key.clone(), Origin::File);
        let result = object.node.set_path("spec.template", template);
        result.map_err(|error| error.with_file(&object.file))?;
        if let Kind::MachineDeployment | Kind::MachineSet = Kind::from_name(&object.kind) {
            let spec = &key["spec"];
            let references = [&spec["bootstrap"]["configRef"], &spec["infrastructureRef"]]
                .map(|reference| [&reference["kind"], &reference["name"]]);
            let secret = &spec["bootstrap"]["dataSecretName"];
            key = json!([spec["version"], spec["failureDomain"], secret, references]);
        } else if let Some(Value::Object(labels)) = key.pointer_mut("/metadata/labels") {
            labels.shift_remove(TEMPLATE_HASH);
        }
        let key = Arc::new(key);
        Ok(Self { key, object })
    }
}

/// A scheduling rule that forbids two pods on one node, in order of precedence in reports.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ColocationConflict {
    HostPort,
    AntiAffinity,
}

impl WorkloadHistory {
    /// Returns the rule that certainly forbids pods of the two `revisions` on one node, if any.
    pub fn find_colocation_conflict(&self, revisions: [Revision; 2]) -> Option<ColocationConflict> {
        let [first, second] = revisions.map(|revision| {
            let object = &self.revisions[revision].template.as_ref()?.object;
            let mut template = PodTemplate::from_object(object, &[]).ok()?;
            // Templates are interned across namespaces, but the pods of a workload share one.
            template.identity.namespace.clear();
            let labels = &mut template.identity.labels;
            for label in [TEMPLATE_HASH, "controller-revision-hash"] {
                labels.insert(label.to_owned(), revision.to_string());
            }
            Some(template)
        });
        let (first, second) = first.zip(second)?;
        let has_anti_affinity = |owner: &PodTemplate, other: &PodTemplate| {
            owner.anti_affinity.iter().any(|term| {
                term.topology_key == HOSTNAME
                    && !term.is_cross_namespace()
                    && term.can_select(&owner.identity, &other.identity, &Default::default())
            })
        };
        if has_anti_affinity(&first, &second) || has_anti_affinity(&second, &first) {
            return Some(ColocationConflict::AntiAffinity);
        }
        let has_port_conflict = first.has_port_conflict(&second);
        has_port_conflict.then_some(ColocationConflict::HostPort)
    }
}

//! Maps templates, ReplicaSets, MachineSets and pods to revisions.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::state::{Revision, RevisionInfo};
use super::template::RecordedTemplate;
use super::watch_event::{ObservedInstance, ObservedReplicaSet, ObservedWorkload};

#[derive(Default)]
pub struct RevisionIndex {
    revisions: Vec<RevisionInfo>,
    by_template: HashMap<Arc<Value>, Revision>,
    /// Caches the last template lookup, since most events repeat the template.
    last_lookup: Option<(Arc<RecordedTemplate>, Revision)>,
    by_generation: HashMap<u64, Revision>,
    /// Keyed by ReplicaSet or MachineSet name, or by pod revision label.
    by_name: HashMap<Arc<str>, Revision>,
}

impl RevisionIndex {
    fn add_revision(&mut self, name: &str, template: Option<&Arc<RecordedTemplate>>) -> Revision {
        self.revisions.push(RevisionInfo {
            name: name.to_owned(),
            template: template.cloned(),
            replica_set: None,
        });
        self.revisions.len() - 1
    }

    pub fn resolve_template(&mut self, template: &Arc<RecordedTemplate>) -> Revision {
        if let Some((last, revision)) = &self.last_lookup
            && Arc::ptr_eq(last, template)
        {
            return *revision;
        }
        let known = self.by_template.get(&template.key).copied();
        let revision = known.unwrap_or_else(|| self.add_revision("", Some(template)));
        self.map_template(template, revision);
        revision
    }

    fn map_template(&mut self, template: &Arc<RecordedTemplate>, revision: Revision) {
        self.by_template.insert(template.key.clone(), revision);
        self.last_lookup = Some((template.clone(), revision));
    }

    pub fn find_by_generation(&self, generation: u64) -> Option<Revision> {
        self.by_generation.get(&generation).copied()
    }

    pub fn find_by_name(&self, name: &str) -> Option<Revision> {
        self.by_name.get(name).copied()
    }

    /// Indexes the template, generation and revision hash of `observed`. Runs before pods are
    /// processed, because a pod may carry the hash before the status does.
    pub fn index_workload(&mut self, observed: &ObservedWorkload) {
        let revision = self.resolve_template(&observed.template);
        self.by_generation.insert(observed.generation, revision);
        if let Some(generation) = &observed.template_generation {
            self.by_name.insert(generation.as_str().into(), revision);
        }
        let hash = &observed.update_revision;
        let revision = self.find_by_generation(observed.observed_generation);
        if let Some(revision) = revision.filter(|_| !hash.is_empty()) {
            self.by_name.insert(hash.as_str().into(), revision);
        }
    }

    /// A second ReplicaSet or MachineSet with the same template, as after `rollout.after`, gets a
    /// new revision if the first is still in `existing`. The template then maps to that revision.
    pub fn resolve_replica_set(
        &mut self,
        name: &Arc<str>,
        observed: &ObservedReplicaSet,
        existing: &BTreeSet<Revision>,
    ) -> Revision {
        if let Some(revision) = self.find_by_name(name) {
            return revision;
        }
        let mut revision = self.resolve_template(&observed.template);
        let set = Some((observed.created, name.clone()));
        if existing.contains(&revision) {
            let is_newer = set > self.revisions[revision].replica_set;
            revision = self.add_revision("", Some(&observed.template));
            if is_newer {
                self.map_template(&observed.template, revision);
            }
        }
        let annotation = observed.revision_annotation;
        self.revisions[revision].name = annotation.map_or(name.to_string(), |n| format!("v{n}"));
        self.revisions[revision].replica_set = set;
        self.by_name.insert(name.clone(), revision);
        revision
    }

    /// Returns the revision of the owner named `set`, which may be missing from the recording.
    pub fn resolve_owner(&mut self, set: &Arc<str>) -> Revision {
        let known = self.find_by_name(set);
        let revision = known.unwrap_or_else(|| self.add_revision(set, None));
        *self.by_name.entry(set.clone()).or_insert(revision)
    }

    /// Returns the revision of a StatefulSet or DaemonSet pod, from its labels.
    pub fn resolve_pod(&mut self, observed: &ObservedInstance) -> Revision {
        let [generation, hash] = &observed.labels;
        let name = hash.rsplit('-').next().unwrap_or_default();
        let known = self.find_by_name(generation).or(self.find_by_name(hash));
        let revision = known.unwrap_or_else(|| self.add_revision(name, None));
        self.by_name.entry(hash.clone()).or_insert(revision);
        name.clone_into(&mut self.revisions[revision].name);
        revision
    }

    /// Names a revision `template N` if it never had a ReplicaSet, MachineSet or pod.
    pub fn into_revisions(mut self) -> Vec<RevisionInfo> {
        let numbered = (1..).zip(&mut self.revisions);
        for (number, info) in numbered.filter(|(_, info)| info.name.is_empty()) {
            info.name = format!("template {number}");
        }
        self.revisions
    }
}

//! Interned API objects, and the reads that select them.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use ustr::Ustr;

/// An object's canonical resourceVersion, which the suite derives from its content.
pub type ObjectId = u64;

/// One immutable version of an API object. Equality compares only the ID.
#[derive(Clone, Debug)]
pub struct Object(Arc<ObjectData>);

#[derive(Debug)]
pub struct ObjectData {
    pub id: ObjectId,
    pub key: ObjectKey,
    /// `KIND/NAMESPACE/NAME`, which identifies the object in an action.
    pub subject: Ustr,
    labels: BTreeMap<Ustr, Ustr>,
    owners: Vec<Ustr>,
    pub json: Box<RawValue>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectKey {
    pub kind: Ustr,
    api_version: Ustr,
    namespace: Ustr,
    name: Ustr,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ObjectHeader {
    kind: Ustr,
    api_version: Ustr,
    metadata: ObjectMetadata,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ObjectMetadata {
    namespace: Ustr,
    name: Ustr,
    resource_version: String,
    labels: BTreeMap<Ustr, Ustr>,
    owner_references: Vec<OwnerReference>,
}

#[derive(Deserialize)]
struct OwnerReference {
    uid: Ustr,
}

impl Object {
    pub fn parse(json: Box<RawValue>) -> Result<Self, String> {
        let header = serde_json::from_str(json.get()).map_err(|error| error.to_string());
        let ObjectHeader {
            kind,
            api_version,
            metadata,
        } = header?;
        let (namespace, name) = (metadata.namespace, metadata.name);
        let id = metadata.resource_version.parse();
        let owners = metadata.owner_references.iter();
        Ok(Self(Arc::new(ObjectData {
            id: id.map_err(|error| format!("resourceVersion of {kind} {name}: {error}"))?,
            key: ObjectKey {
                kind,
                api_version,
                namespace,
                name,
            },
            subject: format!("{kind}/{namespace}/{name}").into(),
            labels: metadata.labels,
            owners: owners.map(|owner| owner.uid).collect(),
            json,
        })))
    }

    pub fn to_value(&self) -> Value {
        serde_json::from_str(self.json.get()).unwrap_or_default()
    }
}

impl std::ops::Deref for Object {
    type Target = ObjectData;

    fn deref(&self) -> &ObjectData {
        &self.0
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Object {}

impl Hash for Object {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id.hash(hasher);
    }
}

/// One read by the suite. An unset field matches any object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Selector {
    kind: Option<Ustr>,
    namespace: Option<Ustr>,
    name: Option<Ustr>,
    labels: BTreeMap<Ustr, Ustr>,
    /// The UID in one of the object's ownerReferences.
    owner: Option<Ustr>,
}

impl Selector {
    pub fn matches(&self, object: &ObjectData) -> bool {
        let has_label = |(key, value)| object.labels.get(key) == Some(value);
        self.kind.is_none_or(|kind| kind == object.key.kind)
            && self.name.is_none_or(|name| name == object.key.name)
            && self
                .namespace
                .is_none_or(|namespace| namespace == object.key.namespace)
            && self
                .owner
                .is_none_or(|owner| object.owners.contains(&owner))
            && self.labels.iter().all(has_label)
    }
}

/// The effect of one write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    /// `None` for a creation.
    pub before: Option<Object>,
    /// `None` for a removal.
    pub after: Option<Object>,
}

impl Write {
    pub fn get_key(&self) -> ObjectKey {
        let object = self.after.as_ref().or(self.before.as_ref());
        object.expect("a write has an object").key
    }

    /// Returns the IDs before and after the write, with 0 for no object.
    pub fn get_ids(&self) -> [ObjectId; 2] {
        [&self.before, &self.after].map(|object| object.as_ref().map_or(0, |object| object.id))
    }
}

/// An immutable set of objects, sorted by key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ObjectSet(Arc<[Object]>);

impl FromIterator<Object> for ObjectSet {
    fn from_iter<Objects: IntoIterator<Item = Object>>(objects: Objects) -> Self {
        let mut objects = Vec::from_iter(objects);
        objects.sort_by_key(|object| object.key);
        Self(objects.into())
    }
}

impl std::ops::Deref for ObjectSet {
    type Target = [Object];

    fn deref(&self) -> &[Object] {
        &self.0
    }
}

impl ObjectSet {
    pub fn iter_kind(&self, kind: Ustr) -> impl Iterator<Item = &Object> {
        self.iter().filter(move |object| object.key.kind == kind)
    }

    pub fn find(&self, key: ObjectKey) -> Option<&Object> {
        self.iter().find(|object| object.key == key)
    }

    pub fn apply_write(&mut self, write: &Write) {
        let key = write.get_key();
        let (head, tail) = match self.iter().position(|object| object.key == key) {
            Some(index) => (&self[..index], &self[index + 1..]),
            None => self.split_at(self.partition_point(|object| object.key < key)),
        };
        self.0 = head
            .iter()
            .chain(&write.after)
            .chain(tail)
            .cloned()
            .collect();
    }
}

/// The objects of the one kind whose informer is not being updated.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StaleCache {
    pub kind: Ustr,
    pub objects: ObjectSet,
}

/// Everything that a request to the suite can read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cluster {
    pub objects: ObjectSet,
    pub stale_cache: Option<StaleCache>,
    /// The number of timers that have fired, which determines the clock.
    pub timer_count: u8,
}

impl Cluster {
    pub fn get_stale_kind(&self) -> Option<Ustr> {
        self.stale_cache.as_ref().map(|stale| stale.kind)
    }

    /// Returns the objects as the informers have them if `is_cached`, or else as they are stored.
    pub fn get_objects(&self, is_cached: bool) -> ObjectSet {
        let Some(stale) = self.stale_cache.as_ref().filter(|_| is_cached) else {
            return self.objects.clone();
        };
        let fresh = self
            .objects
            .iter()
            .filter(|object| object.key.kind != stale.kind);
        fresh.chain(stale.objects.iter()).cloned().collect()
    }
}

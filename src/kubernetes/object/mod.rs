//! A Kubernetes object from a manifest or a watch event, and the accessors that all kinds share.

mod field;
mod kind;
mod strategy;

pub use self::{field::Field, kind::Kind};

use std::path::{Path, PathBuf};

use crate::input::{InputError, Origin, node::YamlNode};

/// A document with a `kind`. Unset variables in `name` and `namespace` are left unsubstituted.
#[derive(Clone, Default)]
pub struct Object {
    pub file: String,
    /// Empty for the core API group.
    pub group: String,
    /// The version part of `apiVersion`, such as `v1beta2`.
    pub version: String,
    pub kind: String,
    pub name: String,
    /// Empty if `metadata.namespace` is unset.
    pub namespace: String,
    /// Whether the object belongs to a release payload, and so is already part of a model.
    pub in_payload: bool,
    /// Whether `${NAME}` in a string is a clusterctl variable, and not literal text.
    has_variables: bool,
    pub node: YamlNode,
}

impl Object {
    /// Wraps a document of a manifest, whose variables are substituted when a field is read.
    pub fn new(file: &str, node: YamlNode) -> Self {
        Self::from_node(file, node, true)
    }

    /// Wraps an object that the API server returned, which has no variables.
    pub fn from_api_server(file: &str, node: YamlNode) -> Self {
        Self::from_node(file, node, false)
    }

    fn from_node(file: &str, node: YamlNode, has_variables: bool) -> Self {
        let mut object = Self {
            file: file.to_owned(),
            has_variables,
            node,
            ..Self::default()
        };
        let api_version = object.get_path("apiVersion").read_identifier();
        let (group, version) = api_version.rsplit_once('/').unwrap_or(("", &api_version));
        object.group = group.to_owned();
        object.version = version.to_owned();
        object.kind = object.get_path("kind").read_identifier();
        object.name = object.get_path("metadata.name").read_identifier();
        object.namespace = object.get_path("metadata.namespace").read_identifier();
        object
    }

    pub fn get_path(&self, path: &str) -> Field<'_> {
        Field::from_object(self).get_path(path)
    }

    pub fn has_deletion_timestamp(&self) -> bool {
        self.get_path("metadata.deletionTimestamp").is_set()
    }

    /// Returns the kind and name of the owner reference that has `controller: true`.
    pub fn find_controller(&self) -> Result<Option<[String; 2]>, InputError> {
        let owners = self.get_path("metadata.ownerReferences");
        let owner = owners.find_item("controller", true)?;
        Ok(owner.map(|owner| ["kind", "name"].map(|key| owner.get_key(key).read_identifier())))
    }

    /// Returns the status that controllers act on: `status.v1beta2` in Cluster API v1beta1.
    pub fn get_status(&self) -> Field<'_> {
        let status = self.get_path("status");
        let nested = status.get_key("v1beta2");
        if nested.is_set() { nested } else { status }
    }

    pub fn find_condition(&self, name: &str) -> Result<Option<Field<'_>>, InputError> {
        let conditions = self.get_status().get_key("conditions");
        conditions.find_item("type", name)
    }

    /// Returns whether the condition `name` has the status `True`, or `None` if it is absent.
    pub fn read_condition(&self, name: &str) -> Result<Option<bool>, InputError> {
        let condition = self.find_condition(name)?;
        Ok(condition.map(|condition| condition.get_key("status").as_str() == Some("True")))
    }

    /// Returns `file: Kind name`, or `file: Kind namespace/name` outside the default namespace.
    pub fn format_title(&self) -> String {
        let title = match self.namespace.as_str() {
            "" | "default" => format!("{}: {} {}", self.file, self.kind, self.name),
            namespace => format!("{}: {} {namespace}/{}", self.file, self.kind, self.name),
        };
        title.trim_end().to_owned()
    }

    /// Returns a key that identifies the document regardless of the path used to reach its file.
    pub fn compute_identity(&self) -> (PathBuf, [String; 3]) {
        let file = Path::new(&self.file);
        let id = [&self.kind, &self.namespace, &self.name].map(String::clone);
        (file.canonicalize().unwrap_or_else(|_| file.to_owned()), id)
    }

    /// An unset namespace is resolved only at apply time, so it may equal any other.
    pub fn may_share_namespace(&self, other: &Self) -> bool {
        self.namespace == other.namespace || self.namespace.is_empty() || other.namespace.is_empty()
    }

    pub fn origin(&self) -> Origin {
        self.node.origin
    }
}

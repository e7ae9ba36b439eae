//! The structured description of the API requests in a trace step.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One write to the API server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApiWrite {
    /// The request type.
    pub verb: WriteVerb,
    /// The object's kind, such as `ReplicaSet`.
    pub kind: String,
    /// The object's name in the trace, such as `v2`.
    pub name: String,
    /// The changed fields, limited to those that are modelled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
}

/// The verb of an API write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WriteVerb {
    /// Creates the object.
    Create,
    /// Updates or patches the object or one of its subresources.
    Update,
    /// Requests the object's deletion.
    Delete,
}

/// The value of one field before and after a write. `null` means unset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldChange {
    /// A dotted path, such as `spec.replicas`.
    pub field: String,
    /// The value before the write.
    pub from: Value,
    /// The value after the write.
    pub to: Value,
}

impl ApiWrite {
    /// Creates a write with no field changes.
    pub fn new(verb: WriteVerb, kind: &str, name: impl ToString) -> Self {
        Self {
            verb,
            kind: kind.to_owned(),
            name: name.to_string(),
            changes: Vec::new(),
        }
    }

    /// Adds a change of `field`, unless `from` equals `to`.
    pub fn with_change(
        mut self,
        field: &str,
        from: impl Into<Value>,
        to: impl Into<Value>,
    ) -> Self {
        let (field, from, to) = (field.to_owned(), from.into(), to.into());
        if from != to {
            self.changes.push(FieldChange { field, from, to });
        }
        self
    }
}

impl fmt::Display for WriteVerb {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// Lists the first changes of an update, with conditions last.
impl fmt::Display for ApiWrite {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MAX_CHANGES: usize = 3;
        write!(f, "{} {} {}", self.verb, self.kind, self.name)?;
        let mut changes = Vec::from_iter(&self.changes);
        if self.verb == WriteVerb::Create {
            changes.retain(|change| change.field == "spec.replicas");
        }
        changes.sort_by_key(|change| {
            let (field, is_condition) = (&change.field, change.field.contains("onditions["));
            (
                is_condition,
                is_condition && !field.ends_with(".status"),
                field.ends_with("observedGeneration"),
            )
        });
        for (index, change) in changes.iter().take(MAX_CHANGES).enumerate() {
            write!(f, "{} {change}", if index == 0 { ":" } else { "," })?;
        }
        match changes.len().saturating_sub(MAX_CHANGES) {
            0 => Ok(()),
            count => write!(f, " and {count} more"),
        }
    }
}

impl fmt::Display for FieldChange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.field, &self.from, &self.to) {
            (field, Value::Null, to) => write!(f, "{field} = {to}"),
            (field, _, Value::Null) => write!(f, "{field} removed"),
            (field, from, to) => write!(f, "{field} {from} → {to}"),
        }
    }
}

//! Describes a write as the fields that it changes.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::model::{ApiWrite, FieldChange, WriteVerb};

/// Fields that the API server or a condition helper updates with any other change.
const BOOKKEEPING_FIELDS: [&str; 7] = [
    "managedFields",
    "resourceVersion",
    "generation",
    "uid",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "lastTransitionTime",
];
/// The fields that identify an item in a list such as `status.conditions`.
const LIST_KEYS: [&str; 2] = ["type", "name"];

/// `before` is `null` for a creation, and `after` for a removal.
pub fn describe_write(before: &Value, after: &Value) -> ApiWrite {
    let is_deleting = |object: &Value| !object["metadata"]["deletionTimestamp"].is_null();
    let (verb, object) = match (before, after) {
        (Value::Null, _) => (WriteVerb::Create, after),
        (_, Value::Null) => (WriteVerb::Delete, before),
        _ if is_deleting(after) && !is_deleting(before) => (WriteVerb::Delete, after),
        _ => (WriteVerb::Update, after),
    };
    let [kind, name] =
        [&object["kind"], &object["metadata"]["name"]].map(|text| text.as_str().unwrap_or(""));
    let mut write = ApiWrite::new(verb, kind, name);
    if verb != WriteVerb::Delete {
        collect_changes("", before, after, &mut write.changes);
        let is_identity = |field: &str| {
            ["apiVersion", "kind", "metadata.name", "metadata.namespace"].contains(&field)
        };
        write.changes.retain(|change| !is_identity(&change.field));
    }
    write
}

fn collect_changes(path: &str, before: &Value, after: &Value, changes: &mut Vec<FieldChange>) {
    if before == after {
        return;
    }
    let (Some(old_fields), Some(new_fields)) =
        (list_fields(path, before), list_fields(path, after))
    else {
        let (field, from, to) = (path.to_owned(), before.clone(), after.clone());
        return changes.push(FieldChange { field, from, to });
    };
    for field in IndexSet::<_>::from_iter(new_fields.keys().chain(old_fields.keys())) {
        let [before, after] = [&old_fields, &new_fields].map(|fields| fields.get(field).copied());
        collect_changes(
            field,
            before.unwrap_or_default(),
            after.unwrap_or_default(),
            changes,
        );
    }
}

/// Returns the children of a map or of a list with keys, by path. `null` has no children.
fn list_fields<'a>(path: &str, value: &'a Value) -> Option<IndexMap<String, &'a Value>> {
    match value {
        Value::Null => Some(IndexMap::new()),
        Value::Object(fields) => {
            let separator = if path.is_empty() { "" } else { "." };
            let is_item_field = |name: &str| {
                path.ends_with(']') && (LIST_KEYS.contains(&name) || name == "observedGeneration")
            };
            let fields = fields.iter().filter(|(name, _)| {
                !BOOKKEEPING_FIELDS.contains(&name.as_str()) && !is_item_field(name)
            });
            Some(
                fields
                    .map(|(name, child)| (format!("{path}{separator}{name}"), child))
                    .collect(),
            )
        }
        Value::Array(items) => {
            let get_entry = |item: &'a Value| {
                let key = LIST_KEYS.iter().find_map(|&key| item[key].as_str());
                let has_other_fields = item.as_object()?.len() > 1;
                Some((
                    format!("{path}[{}]", key.filter(|_| has_other_fields)?),
                    item,
                ))
            };
            let fields: IndexMap<_, _> = items.iter().map(get_entry).collect::<Option<_>>()?;
            (fields.len() == items.len()).then_some(fields)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn update_lists_changed_fields_without_bookkeeping() {
        let create_object = |version: u32, status: &str| {
            let condition =
                json!({"type": "Ready", "status": status, "observedGeneration": version});
            let metadata = json!({"name": "a", "resourceVersion": version});
            json!({"kind": "Set", "metadata": metadata, "status": {"conditions": [condition], "replicas": version}})
        };
        let write = describe_write(&create_object(1, "False"), &create_object(2, "True"));
        let expected = r#"update Set a: status.replicas 1 → 2, status.conditions[Ready].status "False" → "True""#;
        assert_eq!(write.to_string(), expected);
    }

    #[test]
    fn deletion_timestamp_is_a_deletion() {
        let before = json!({"kind": "Pod", "metadata": {"name": "a"}});
        let after = json!({"kind": "Pod", "metadata": {"name": "a", "deletionTimestamp": "now"}});
        assert_eq!(describe_write(&before, &after).to_string(), "delete Pod a");
        assert_eq!(
            describe_write(&Value::Null, &before).to_string(),
            "create Pod a"
        );
    }
}

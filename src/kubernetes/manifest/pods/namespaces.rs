//! Namespace matching. An omitted namespace is set at apply time, so it may equal any namespace.

use std::collections::HashMap;

use super::selector::{LabelSelector, Labels};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

fn is_unresolved(namespace: &str) -> bool {
    namespace.is_empty() || namespace.contains("${")
}

pub fn can_be_same_namespace(left: &str, right: &str) -> bool {
    left == right || is_unresolved(left) || is_unresolved(right)
}

/// Labels of each Namespace in the input, by name.
#[derive(Default)]
pub struct NamespaceIndex(pub HashMap<String, Labels>);

impl NamespaceIndex {
    /// Returns whether `selector` matches `namespace`, or `None` if that depends on unknown labels.
    pub fn matches(&self, selector: &LabelSelector, namespace: &str) -> Option<bool> {
        let known = self.0.get(namespace);
        let mut labels = known.cloned().unwrap_or_default();
        labels.insert(NAME_LABEL.to_owned(), namespace.to_owned());
        let is_decidable =
            |key: &str| !is_unresolved(namespace) && (known.is_some() || key == NAME_LABEL);
        let terms = selector.0.iter().cloned();
        let (decidable, undecidable): (Vec<_>, Vec<_>) =
            terms.partition(|term| is_decidable(&term.key));
        match LabelSelector(decidable).matches(&labels) {
            true => undecidable.is_empty().then_some(true),
            false => Some(false),
        }
    }
}

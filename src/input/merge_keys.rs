//! Expands YAML merge keys (`<<`), for which kubectl has nonstandard precedence.

use std::collections::HashSet;

use super::node::{YamlContent, YamlNode};

const MERGE_KEY: &str = "<<";

/// In YAML, explicit keys override merged keys. With `in_order`, as in kubectl, the later key wins.
pub fn expand_merge_keys(node: &mut YamlNode, in_order: bool) {
    let expand = |child: &mut YamlNode| expand_merge_keys(child, in_order);
    let entries = match &mut node.content {
        YamlContent::Map(entries) => entries,
        YamlContent::List(items) => return items.iter_mut().for_each(expand),
        YamlContent::Scalar(_) => return,
    };
    entries.iter_mut().for_each(|(_, value)| expand(value));
    if entries.iter().all(|(key, _)| key != MERGE_KEY) {
        return;
    }
    if !in_order {
        entries.sort_by_key(|(key, _)| key != MERGE_KEY);
    }
    // Iterates from highest to lowest precedence. In a list of mappings, the first has the highest.
    let mut seen_keys = HashSet::new();
    for (key, value) in std::mem::take(entries).into_iter().rev() {
        let merged = match &value.content {
            YamlContent::Map(_) if key == MERGE_KEY => std::slice::from_ref(&value),
            YamlContent::List(mappings) if key == MERGE_KEY => mappings,
            _ => {
                seen_keys.insert(key.clone());
                entries.push((key, value));
                continue;
            }
        };
        let merged = merged.iter().flat_map(|node| node.entries().iter().rev());
        let unseen = merged.filter(|(key, _)| seen_keys.insert(key.clone()));
        entries.extend(unseen.cloned());
    }
    entries.reverse();
}

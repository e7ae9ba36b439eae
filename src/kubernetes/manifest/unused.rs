//! Classifies unused objects by whether skipping them could hide a violation.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::harmless::{has_rollout, is_harmless};
use super::{CLUSTER_API, ManifestAdapter};
use crate::input::{CliOverrides, SkippedInput, node::YamlNode};
use crate::kubernetes::object::Object;

/// Kustomization keys that can change `replicas` or a strategy.
const KUSTOMIZE_EDITS: &str =
    "patches patchesStrategicMerge patchesJson6902 replicas replacements components transformers";

/// Pod spec keys that can exclude other pods from a node.
const NODE_EXCLUSION_KEYS: [&str; 3] = [
    "hostPort",
    "hostNetwork",
    "requiredDuringSchedulingIgnoredDuringExecution",
];

/// Whether users expect `object` to be checked, so that it must not pass without an adapter.
fn requires_adapter(object: &Object) -> bool {
    matches!(
        (object.group.as_str(), object.kind.as_str()),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet")
            | (CLUSTER_API, "Cluster" | "MachineDeployment")
            | ("controlplane.cluster.x-k8s.io", "KubeadmControlPlane")
    )
}

/// Returns skip entries for the `objects` that no adapter checked and no model `used`. An entry is
/// blocking if the object could hide a violation.
pub fn classify_objects(
    objects: &[Object],
    used: &HashSet<*const Object>,
    adapters: &[&ManifestAdapter],
    overrides: &CliOverrides,
) -> Vec<SkippedInput> {
    let (checked, mut unused): (Vec<_>, Vec<_>) = objects.iter().partition(|object| {
        let mut adapters = adapters.iter();
        adapters.any(|adapter| adapter.group == object.group && adapter.kind == object.kind)
    });
    unused.retain(|&object| !used.contains(&(object as _)) || requires_adapter(object));
    let mut by_name: HashMap<&str, Vec<&Object>> = HashMap::new();
    for object in &checked {
        by_name.entry(&object.name).or_default().push(object);
    }
    let mut skipped = Vec::new();
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for object in unused {
        let kind = object.kind.as_str();
        let is_same_kind = |name: &String| name.eq_ignore_ascii_case(kind);
        if overrides.harmless_kinds.iter().any(is_same_kind) {
            let reason = "kind is listed in --harmless";
            skipped.push(SkippedInput::new_harmless(object.format_title(), reason));
            continue;
        }
        skipped.extend(find_targets(object, &by_name).map(|target| {
            let reason = format!("targeted by {kind} {}, which is not modelled", object.name);
            SkippedInput::new_blocking(target.format_title(), reason)
        }));
        match classify_object(object, adapters, !checked.is_empty()) {
            _ if object.in_payload && !requires_adapter(object) => {}
            Some(entry) => skipped.push(entry),
            None => *counts.entry(kind).or_default() += 1,
        }
    }
    skipped.extend(counts.into_iter().map(|(kind, count)| {
        let name = match count {
            1 => kind.to_owned(),
            _ => format!("{kind} ×{count}"),
        };
        SkippedInput::new_harmless(name, "does not affect any checked rollout")
    }));
    skipped
}

fn find_targets<'a>(
    object: &Object,
    by_name: &HashMap<&str, Vec<&'a Object>>,
) -> impl Iterator<Item = &'a Object> {
    let update_mode = object.get_path("spec.updatePolicy.updateMode");
    let only_recommends = update_mode.read_identifier() == "Off";
    let keys = ["scaleTargetRef", "targetRef", "workloadRef"].into_iter();
    let fields = keys.map(|key| object.get_path("spec").get_key(key));
    let references = fields.filter(move |reference| reference.is_set() && !only_recommends);
    references.flat_map(move |reference| {
        let [kind, name] = ["kind", "name"].map(|key| reference.get_key(key).read_identifier());
        let named = by_name.get(name.as_str()).into_iter().flatten();
        named.copied().filter(move |target| {
            (kind.is_empty() || kind == target.kind) && object.may_share_namespace(target)
        })
    })
}

/// Returns `None` for an object that the report only counts, instead of listing it by name.
fn classify_object(
    object: &Object,
    adapters: &[&ManifestAdapter],
    any_checked: bool,
) -> Option<SkippedInput> {
    let (title, kind) = (object.format_title(), object.kind.as_str());
    let workaround = format!("use --harmless {kind} to ignore it");
    if requires_adapter(object) {
        let reason = format!("no registered system checks kind {kind}; {workaround}");
        return Some(SkippedInput::new_blocking(title, reason));
    }
    let has_same_kind = |adapter: &&&ManifestAdapter| adapter.kind.eq_ignore_ascii_case(kind);
    if let Some(&&ManifestAdapter { group, kind, .. }) = adapters.iter().find(has_same_kind) {
        let reason = format!("{kind} is supported only in API group {group}");
        // The same kind name in a third-party API group is harmless. The core group or a group
        // without a dot, such as the removed `extensions`, indicates a wrong `apiVersion`.
        return Some(match object.group.contains('.') && object.group != group {
            true => SkippedInput::new_harmless(title, format!("{reason}, not in {}", object.group)),
            false => {
                SkippedInput::new_blocking(title, format!("{reason}; check apiVersion and kind"))
            }
        });
    }
    let mut edits = KUSTOMIZE_EDITS.split_whitespace();
    if kind == "Kustomization" && edits.any(|key| object.get_path(key).is_set()) {
        let reason = "Kustomization patches and overrides are not applied; check the output of `kustomize build`";
        return Some(SkippedInput::new_blocking(title, reason));
    }
    let reason = if has_rollout(kind) {
        let reason = format!("the rollout of this kind ({kind}) is not modelled");
        let pod = object.node.get_path("spec.template.spec");
        if !(any_checked && pod.is_some_and(|pod| has_enabled_key(pod, &NODE_EXCLUSION_KEYS))) {
            return Some(SkippedInput::new_harmless(title, reason));
        }
        format!("{reason}, and its pods may exclude other pods from a node")
    } else if kind.starts_with("Mutating") && matches_pod_resources(object) {
        "mutating admission may change pods or workloads on creation".to_owned()
    } else if !is_harmless(&object.group, kind) {
        "unknown kind that may affect rollouts".to_owned()
    } else {
        return None;
    };
    any_checked.then(|| SkippedInput::new_blocking(title, format!("{reason}; {workaround}")))
}

/// Whether any of `keys` occurs in the subtree of `node` with a value other than null or false.
fn has_enabled_key(node: &YamlNode, keys: &[&str]) -> bool {
    let is_enabled = |value: &YamlNode| !value.is_null() && value.to_value() != false;
    let matches_entry = |(key, value): &(String, YamlNode)| {
        keys.contains(&key.as_str()) && is_enabled(value) || has_enabled_key(value, keys)
    };
    node.entries().iter().any(matches_entry)
        || node.items().iter().any(|item| has_enabled_key(item, keys))
}

/// Whether the rules of a mutating webhook or policy match pods or their owners.
fn matches_pod_resources(object: &Object) -> bool {
    fn get_items<'a>(node: &'a YamlNode, path: &str) -> &'a [YamlNode] {
        node.get_path(path).map_or(&[], YamlNode::items)
    }
    let contains_any = |rule, key, expected: &[&str]| {
        let mut values = get_items(rule, key).iter().filter_map(YamlNode::as_str);
        values.any(|value| expected.contains(&value))
    };
    let resources = "* */* pods deployments replicasets statefulsets daemonsets";
    let resources = Vec::from_iter(resources.split(' '));
    let webhooks = get_items(&object.node, "webhooks").iter();
    let webhook_rules = webhooks.flat_map(|webhook| get_items(webhook, "rules"));
    let policy_rules = get_items(&object.node, "spec.matchConstraints.resourceRules");
    webhook_rules.chain(policy_rules).any(|rule| {
        contains_any(rule, "apiGroups", &["", "*", "apps"])
            && contains_any(rule, "resources", &resources)
    })
}

//! Parses a watch event's object without the fields that the audit never reads. Those, such as
//! `fieldsV1` and `containerStatuses`, are most of a recording.

use std::{borrow::Cow, fmt, sync::LazyLock};

use serde::de::{self, IgnoredAny, MapAccess, SeqAccess};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::input::Origin;
use crate::input::node::{YamlContent, YamlNode, visit_scalars};

/// A field is retained if every key on its path is listed. Any other field reads as unset.
static RETAINED_KEYS: LazyLock<foldhash::HashSet<&str>> = LazyLock::new(|| {
    let keys = "kind metadata name namespace resourceVersion generation creationTimestamp
        deletionTimestamp deletionGracePeriodSeconds ownerReferences controller managedFields time
        labels controller-revision-hash pod-template-generation
        annotations deployment.kubernetes.io/revision machinedeployment.clusters.x-k8s.io/revision
        deployment.kubernetes.io/desired-replicas deployment.kubernetes.io/max-replicas
        deprecated.daemonset.template.generation
        spec replicas paused minReadySeconds podManagementPolicy ordinals start nodeName
        rollout strategy updateStrategy type rollingUpdate maxSurge maxUnavailable partition
        affinity nodeAffinity requiredDuringSchedulingIgnoredDuringExecution nodeSelectorTerms
        matchFields values
        status v1beta2 observedGeneration updatedReplicas availableReplicas desiredNumberScheduled
        currentRevision updateRevision phase conditions lastTransitionTime lastUpdateTime message";
    keys.split_whitespace().collect()
});

/// A JSON value reduced to `RETAINED_KEYS`, without line numbers. A `template` is retained as a
/// string of JSON text, since most events repeat one that is already parsed.
pub struct FilteredNode(pub YamlNode);

impl<'de> Deserialize<'de> for FilteredNode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let content = deserializer.deserialize_any(FilterVisitor)?;
        let origin = Origin::File;
        Ok(Self(YamlNode { origin, content }))
    }
}

/// A mapping key, which is borrowed unless it contains an escape sequence.
#[derive(Deserialize)]
struct MappingKey<'a>(#[serde(borrow)] Cow<'a, str>);

struct FilterVisitor;

impl<'de> de::Visitor<'de> for FilterVisitor {
    type Value = YamlContent;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E: de::Error>(self) -> Result<YamlContent, E> {
        Ok(YamlContent::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<YamlContent, A::Error> {
        let mut items = Vec::new();
        while let Some(FilteredNode(item)) = sequence.next_element()? {
            items.push(item);
        }
        Ok(YamlContent::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut mapping: A) -> Result<YamlContent, A::Error> {
        let mut entries = Vec::new();
        while let Some(MappingKey(key)) = mapping.next_key()? {
            if key == "template" {
                let text = mapping.next_value::<&RawValue>()?.get();
                entries.push((key.into(), YamlNode::from_value(text.into(), Origin::File)));
            } else if RETAINED_KEYS.contains(&*key) {
                entries.push((key.into(), mapping.next_value::<FilteredNode>()?.0));
            } else {
                mapping.next_value::<IgnoredAny>()?;
            }
        }
        Ok(YamlContent::Map(entries))
    }
}

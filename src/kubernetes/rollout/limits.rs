//! `maxSurge` and `maxUnavailable`, which Kubernetes and Cluster API resolve identically.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Unexpected};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::planner::ReplicaCount;

/// An absolute instance count, or a percentage of `replicas`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntOrPercent {
    Count(u32),
    Percent(u32),
}

impl IntOrPercent {
    #[inline]
    pub(crate) fn resolve_count(self, replicas: ReplicaCount, round_up: bool) -> ReplicaCount {
        let rounding = if round_up { 99 } else { 0 };
        match self {
            Self::Count(count) => count.into(),
            Self::Percent(percent) => (replicas * ReplicaCount::from(percent) + rounding) / 100,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RolloutLimits {
    /// replicas + maxSurge.
    pub max_total: ReplicaCount,
    /// replicas - maxUnavailable.
    pub min_available: ReplicaCount,
}

impl RolloutLimits {
    /// Rounds `max_surge` up and `max_unavailable` down. If both resolve to 0, `max_unavailable`
    /// becomes 1 so that the rollout can progress.
    #[inline]
    pub fn new(
        replicas: ReplicaCount,
        max_surge: IntOrPercent,
        max_unavailable: IntOrPercent,
    ) -> Self {
        let surge = max_surge.resolve_count(replicas, true);
        let unavailable = match max_unavailable.resolve_count(replicas, false) {
            0 if surge == 0 => 1,
            unavailable => unavailable,
        };
        Self {
            max_total: replicas + surge,
            min_available: (replicas - unavailable).max(0),
        }
    }
}

impl fmt::Display for IntOrPercent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

impl Serialize for IntOrPercent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Count(count) => serializer.serialize_u32(*count),
            Self::Percent(_) => serializer.collect_str(self),
        }
    }
}

impl<'de> Deserialize<'de> for IntOrPercent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(IntOrPercentVisitor)
    }
}

struct IntOrPercentVisitor;

fn to_api_count(number: u64) -> Option<u32> {
    i32::try_from(number).ok().map(i32::unsigned_abs)
}

impl de::Visitor<'_> for IntOrPercentVisitor {
    type Value = IntOrPercent;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a non-negative integer, or a percentage such as \"25%\"")
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<IntOrPercent, E> {
        let limit = to_api_count(number).map(IntOrPercent::Count);
        limit.ok_or_else(|| E::invalid_value(Unexpected::Unsigned(number), &self))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<IntOrPercent, E> {
        let parse_percent = || to_api_count(text.strip_suffix('%')?.parse().ok()?);
        let limit = parse_percent().map(IntOrPercent::Percent);
        limit.ok_or_else(|| E::invalid_value(Unexpected::Str(text), &self))
    }
}

impl JsonSchema for IntOrPercent {
    fn schema_name() -> Cow<'static, str> {
        "Limit".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "anyOf": [
                {"type": "integer", "minimum": 0},
                {"type": "string", "pattern": "^[0-9]+%$"},
            ]
        })
    }
}

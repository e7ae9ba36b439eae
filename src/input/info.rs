//! Report metadata for loaded models and skipped inputs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{model::Verdict, planner::is_default};

/// A model file, or a manifest under one scenario.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelInfo {
    /// The model's `name` key, or else its source location.
    pub name: String,
    pub system: String,
    /// Hash of the effective keys, so that `merge` can reject shards of different runs.
    #[serde(default)]
    pub fingerprint: String,
    /// Whether the model was derived from a Kubernetes object.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from_manifest: bool,
    /// Title of the source object, shared by all of its scenarios.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    /// An unchecked input could change the verdicts, so none is reported as `holds`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blocked: bool,
    /// Assumptions and omissions made while loading, one sentence each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    pub axes: Vec<SweepAxis>,
    /// Number of combinations.
    pub combinations: usize,
    /// Expected verdicts, by property name.
    pub expect: BTreeMap<String, Verdict>,
}

impl ModelInfo {
    /// Formats the axis values at `position`, such as `replicas=3, maxSurge=1`.
    pub fn format_axis_values(&self, position: &[usize]) -> String {
        SweepAxis::format_position(&self.axes, position)
    }

    pub fn format_combination_name(&self, position: &[usize]) -> String {
        match position {
            [] => self.name.clone(),
            _ => format!("{} ({})", self.name, self.format_axis_values(position)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SweepAxis {
    /// A dotted path.
    pub key: String,
    /// At least two values.
    pub values: Vec<Value>,
}

impl SweepAxis {
    pub fn format_position(axes: &[Self], position: &[usize]) -> String {
        let format = |(axis, &index): (&Self, _)| axis.format_assignment([index]);
        Vec::from_iter(axes.iter().zip(position).map(format)).join(", ")
    }

    /// Formats the key and the values at `indices`, such as `replicas=1 or 3`.
    pub fn format_assignment(&self, indices: impl IntoIterator<Item = usize>) -> String {
        let values = Vec::from_iter(indices.into_iter().map(|index| self.format_value(index)));
        format!("{}={}", self.key, values.join(" or "))
    }

    /// Formats the value at `index`, without quotes around a string.
    pub fn format_value(&self, index: usize) -> String {
        match &self.values[index] {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        }
    }
}

/// An input that was read but not checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SkippedInput {
    pub name: String,
    pub reason: String,
    /// Whether the input could change a verdict, in which case the run cannot pass.
    pub blocks_pass: bool,
}

impl SkippedInput {
    /// Creates an entry that cannot affect any checked rollout.
    pub fn new_harmless(name: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            reason: reason.into(),
            blocks_pass: false,
        }
    }

    /// Creates an entry that could hide a violation.
    pub fn new_blocking(name: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            blocks_pass: true,
            ..Self::new_harmless(name, reason)
        }
    }
}

/// Returns a platform-independent hash of `text`, in hexadecimal.
pub fn compute_fingerprint(text: &str) -> String {
    format!("{:016x}", crate::formatting::hash_fnv(text))
}

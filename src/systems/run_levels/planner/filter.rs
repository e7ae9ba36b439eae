//! The cluster-version operator's manifest filters: profile, feature set, gates and capabilities.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::value::{Error, StrDeserializer};
use serde::{Deserialize, Serialize};

/// Prefix of the annotation that includes a manifest in a cluster profile.
pub const PROFILE_PREFIX: &str = "include.release.openshift.io/";

type Annotations = BTreeMap<String, String>;

/// The cluster's `FeatureGate.spec.featureSet`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FeatureSet {
    /// The feature set of a cluster that does not specify one.
    Default,
    /// Technology Preview features.
    TechPreviewNoUpgrade,
    /// Developer Preview features.
    DevPreviewNoUpgrade,
    /// Individually selected feature gates.
    CustomNoUpgrade,
    /// The feature set of OKD.
    #[serde(rename = "OKD")]
    Okd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterResult {
    Applied,
    /// The capability is disabled: the manifest is in the task graph, but its worker skips it.
    Skipped,
    /// The manifest deletes its object, so it has no dependencies and provides none.
    Deletion,
    /// The manifest is not loaded.
    Excluded,
}

#[derive(Debug)]
pub struct ManifestFilter<'a> {
    /// `None` for a payload that predates cluster profiles.
    pub profile: Option<&'a str>,
    pub feature_set: FeatureSet,
    pub feature_gates: &'a [String],
    pub disabled_capabilities: &'a [String],
    /// The identifier in `exclude.release.openshift.io/<identifier>`.
    pub exclude: Option<&'a str>,
    pub major_version: u32,
}

impl ManifestFilter<'_> {
    pub fn classify_manifest(&self, kind: &str, annotations: &Annotations) -> FilterResult {
        let capabilities = annotations.get("capability.openshift.io/name");
        let mut capabilities = capabilities.iter().flat_map(|names| names.split('+'));
        let disabled = self.disabled_capabilities;
        if !self.is_included(kind, annotations) {
            FilterResult::Excluded
        } else if annotations.contains_key("release.openshift.io/delete") {
            FilterResult::Deletion
        } else if capabilities.any(|name| disabled.iter().any(|capability| capability == name)) {
            FilterResult::Skipped
        } else {
            FilterResult::Applied
        }
    }

    fn is_included(&self, kind: &str, annotations: &Annotations) -> bool {
        let is_true = |key: String| annotations.get(&key).is_some_and(|value| value == "true");
        let excludes = |identifier| is_true(format!("exclude.release.openshift.io/{identifier}"));
        let has_profile = |profile| is_true(format!("{PROFILE_PREFIX}{profile}"));
        let [sets, gates, versions] = ["feature-set", "feature-gate", "major-version"]
            .map(|key| annotations.get(&format!("release.openshift.io/{key}")));
        let is_versioned_kind = matches!(kind, "FeatureGate" | "CustomResourceDefinition");

        self.profile.is_none_or(has_profile)
            && !self.exclude.is_some_and(excludes)
            && (sets.is_none() || gates.is_none())
            && sets.is_none_or(|sets| self.matches_feature_set(sets))
            && gates.is_none_or(|gates| self.matches_feature_gates(gates))
            && versions.is_none_or(|list| is_versioned_kind && self.matches_major_version(list))
    }

    /// One unknown name in `sets`, even a valid name with a leading space, invalidates the list.
    fn matches_feature_set(&self, sets: &str) -> bool {
        let parse = |name| FeatureSet::deserialize(StrDeserializer::<Error>::new(name));
        let sets: Result<Vec<_>, _> = sets.split(',').map(parse).collect();
        sets.is_ok_and(|sets| sets.contains(&self.feature_set))
    }

    fn matches_feature_gates(&self, gates: &str) -> bool {
        let is_enabled = |gate: &str| self.feature_gates.iter().any(|enabled| enabled == gate);
        parse_entries(gates).all(|(gate, required)| is_enabled(gate) == required)
    }

    fn matches_major_version(&self, versions: &str) -> bool {
        let major_version = self.major_version.to_string();
        let is_listed =
            |included| parse_entries(versions).any(|entry| entry == (&*major_version, included));
        !is_listed(false)
            && (is_listed(true) || parse_entries(versions).all(|(_, included)| !included))
    }
}

/// Parses `a,-b` into `(a, true)` and `(b, false)`.
fn parse_entries(list: &str) -> impl Iterator<Item = (&str, bool)> {
    let entries = list.split(',').map(str::trim);
    let entries = entries.filter(|entry| !entry.is_empty());
    entries.map(|entry| {
        let name = entry.strip_prefix('-').unwrap_or(entry);
        (name, !entry.starts_with('-'))
    })
}

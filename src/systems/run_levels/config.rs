//! The keys of a `run-levels` model.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::planner::{FeatureSet, MAX_MANIFESTS, SyncMode};
use crate::model::ConfigError;
use crate::planner::is_default;

/// Limit on the entries in each of `order`, `needs`, `existing` and `reportsEarly`.
const MAX_RULES: i64 = 5_000;

/// A release payload to apply. A selector is a component (`network`), a component at one level
/// (`70_network`) or a file name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Config {
    /// The cluster-version operator's sync mode.
    pub mode: SyncMode,
    /// Directory to load `manifests` from if that key is unset, relative to the model file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<String>,
    /// The payload's manifests. They are sorted by file name; documents of one file keep their
    /// order.
    pub manifests: Vec<Manifest>,
    /// Directory of the currently installed release, to load `previousManifests` from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous: Option<String>,
    /// Manifests of the currently installed release. Their objects already exist, except in an
    /// install.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_manifests: Option<Vec<Manifest>>,
    /// A file whose name does not start with `0000_` becomes `0000_50_<image>_<name>`.
    pub image: String,
    /// Ordering constraints to check: `first` must finish before `then` starts.
    pub order: Vec<OrderingConstraint>,
    /// Dependencies: `component` backs off until `needs` exists.
    pub needs: Vec<Dependency>,
    /// Selectors of objects that already exist from an earlier release. Ignored in an install.
    pub existing: Vec<String>,
    /// Selectors of ClusterOperators that report the new version before their rollout completes.
    pub reports_early: Vec<String>,
    /// Built-in ordering constraints and naming rules to check in addition to `order`.
    pub policy: RunLevelPolicy,
    /// Number of workers, at least 2. Defaults to 16 in an update, 2 in a reconcile, and unlimited
    /// in an install.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workers: Option<u16>,
    /// If false, as before cluster-version-operator #255, a sync without errors is reported
    /// complete even if it did not visit every manifest.
    pub fail_unvisited: bool,
    /// The cluster profile, as in `include.release.openshift.io/<profile>`.
    pub profile: String,
    /// The cluster's feature set.
    pub feature_set: FeatureSet,
    /// The enabled feature gates.
    pub feature_gates: Vec<String>,
    /// The disabled capabilities.
    pub disabled_capabilities: Vec<String>,
    /// The identifier in `exclude.release.openshift.io/<identifier>`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exclude: Option<String>,
    /// The payload's major version.
    pub major_version: u32,
    /// Fault budgets.
    pub environment: Environment,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            mode: SyncMode::Update,
            payload: None,
            manifests: Vec::new(),
            previous: None,
            previous_manifests: None,
            image: "unnamed".to_owned(),
            order: Vec::new(),
            needs: Vec::new(),
            existing: Vec::new(),
            reports_early: Vec::new(),
            policy: RunLevelPolicy::None,
            workers: None,
            fail_unvisited: true,
            profile: "self-managed-high-availability".to_owned(),
            feature_set: FeatureSet::Default,
            feature_gates: Vec::new(),
            disabled_capabilities: Vec::new(),
            exclude: None,
            major_version: 4,
            environment: Environment::default(),
        }
    }
}

/// One document of a payload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a file name, or a mapping with `file` and `kind` whose values are strings"
)]
pub enum Manifest {
    /// A file name only: a task that completes synchronously when applied.
    Name(String),
    /// An object of a known kind.
    Object(ManifestObject),
}

/// The fields of a Kubernetes object that affect the apply order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ManifestObject {
    /// The file name.
    pub file: String,
    /// The object's `kind`.
    pub kind: String,
    /// The object's `apiVersion`. If unset, `kind` matches any API group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// The object's `metadata.name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The object's `metadata.namespace`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The kind that a CustomResourceDefinition defines: `Kind.group` or `Kind`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub defines: Option<String>,
    /// True for a ClusterOperator without `status.versions`, on which every sync fails.
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_versions: bool,
    /// The object's annotations. If unset, no filter excludes the object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub annotations: Option<BTreeMap<String, String>>,
}

/// An ordering constraint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OrderingConstraint {
    /// Selector of the manifests that must be applied and rolled out first.
    pub first: String,
    /// Selector of the manifests that must not start before `first` finishes.
    pub then: String,
}

/// A dependency.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dependency {
    /// Selector of the dependent manifests, which back off until `needs` exists.
    pub component: String,
    /// Selector of the required manifests.
    pub needs: String,
}

/// A built-in set of rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RunLevelPolicy {
    /// Only the rules that the model declares.
    None,
    /// OpenShift's standard run levels.
    Standard,
}

/// Fault budgets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Environment {
    /// Maximum number of transient apply failures, such as an API error or a degraded operator.
    pub failures: u8,
    /// Maximum number of syncs that time out.
    pub deadlines: u8,
}

impl Manifest {
    pub(super) fn file(&self) -> &str {
        match self {
            Self::Name(file) | Self::Object(ManifestObject { file, .. }) => file,
        }
    }

    pub(super) fn object(&self) -> Option<&ManifestObject> {
        match self {
            Self::Name(_) => None,
            Self::Object(object) => Some(object),
        }
    }
}

/// Kind, namespace and name.
pub(super) type ObjectKey<'a> = (&'a str, Option<&'a String>, &'a str);

impl ManifestObject {
    /// The API group is compared only if both `group` and `api_version` are set.
    pub(super) fn matches_kind(&self, kind: &str, group: Option<&str>) -> bool {
        let version = self.api_version.as_deref();
        let actual = version.map(|version| version.split_once('/').map_or("", |(group, _)| group));
        self.kind == kind && (actual.is_none() || group.is_none() || actual == group)
    }

    /// Returns a key that identifies the object across releases.
    pub(super) fn get_key(&self) -> ObjectKey<'_> {
        let name = self.defines.as_ref().or(self.name.as_ref());
        let name = name.unwrap_or(&self.file);
        (&self.kind, self.namespace.as_ref(), name)
    }

    pub(super) fn is_job(&self) -> bool {
        self.kind == "Job" && matches!(self.api_version.as_deref(), None | Some("batch/v1"))
    }
}

impl Config {
    pub(super) fn is_preexisting(&self, selector: &str) -> bool {
        self.mode != SyncMode::Install && self.existing.iter().any(|existing| existing == selector)
    }

    pub(super) fn validate(&self) -> Result<(), ConfigError> {
        let count = self.manifests.len() as i64;
        ConfigError::check_maximum("manifests", count, MAX_MANIFESTS as i64)?;
        for (key, count) in [
            ("order", self.order.len()),
            ("needs", self.needs.len()),
            ("existing", self.existing.len()),
            ("reportsEarly", self.reports_early.len()),
        ] {
            ConfigError::check_maximum(key, count as i64, MAX_RULES)?;
        }
        if self.manifests.is_empty() {
            let message = "list at least one manifest, or set `payload` to a directory";
            return Err(ConfigError::new("manifests", message));
        }
        if self.workers.is_some_and(|workers| workers < 2) {
            let message = "must be at least 2, as in the cluster-version operator";
            return Err(ConfigError::new("workers", message));
        }
        Ok(())
    }
}

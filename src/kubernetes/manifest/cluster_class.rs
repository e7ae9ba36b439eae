//! A Cluster's managed topology and the ClusterClass that it references, v1beta1 or v1beta2.

use super::ManifestContext;
use crate::formatting::format_unknown_name;
use crate::input::{InputError, SkippedInput};
use crate::kubernetes::object::{Field, Object};

/// The note for a topology entry without `replicas`.
pub const DEFAULT_REPLICAS_NOTE: &str =
    "spec.topology does not set replicas, so 1 is checked; override with --set replicas=N";

/// A Cluster whose `spec.topology` is complete.
pub struct ClusterTopology<'a> {
    pub cluster: &'a Object,
    pub paths: FieldPaths,
    /// The ClusterClass, or the reason that it could not be resolved.
    pub class: Result<ClusterClass<'a>, String>,
    pub deployments: Vec<Field<'a>>,
    pub pools: Vec<Field<'a>>,
}

/// Validates `cluster`, and passes its topology to `read` unless it is skipped.
///
/// Several adapters call this for the same Cluster, which still gets at most one skip entry. An
/// error discards the models and skip entries that earlier adapters derived from it.
pub fn read_cluster<'a>(
    cluster: &'a Object,
    context: &mut ManifestContext<'a>,
    read: fn(&ClusterTopology<'a>, &mut ManifestContext<'a>) -> Result<(), InputError>,
) -> Result<(), InputError> {
    let title = cluster.format_title();
    let result = read_topology(cluster, context)
        .and_then(|topology| topology.map_or(Ok(()), |topology| read(&topology, context)));
    if result.is_err() {
        context.skipped.retain(|entry| entry.name != title);
        let models = &mut context.parsed_models;
        models.retain(|model| model.object.as_ref() != Some(&title));
    }
    result
}

/// Returns `None` if `cluster` is skipped.
fn read_topology<'a>(
    cluster: &'a Object,
    context: &mut ManifestContext<'a>,
) -> Result<Option<ClusterTopology<'a>>, InputError> {
    let spec = cluster.get_path("spec");
    spec.reject_misspelled_keys(&["topology"])?;
    let topology = spec.get_path("topology");
    let paths = match select_field_paths(cluster, &topology) {
        Ok(paths) => paths,
        Err(entry) => {
            if !context.skipped.contains(&entry) {
                context.skipped.push(entry);
            }
            return Ok(None);
        }
    };
    topology.reject_misspelled_keys(&["workers"])?;
    let workers = topology.get_path("workers");
    workers.reject_unknown_keys(&["machineDeployments", "machinePools"])?;
    Ok(Some(ClusterTopology {
        cluster,
        deployments: workers.get_path("machineDeployments").read_items()?,
        pools: workers.get_path("machinePools").read_items()?,
        class: ClusterClass::resolve_reference(cluster, &paths, context),
        paths,
    }))
}

/// Returns the field paths of `cluster`, or its skip entry if `topology` cannot be checked.
fn select_field_paths(cluster: &Object, topology: &Field) -> Result<FieldPaths, SkippedInput> {
    let (title, version) = (cluster.format_title(), &cluster.version);
    if !topology.is_set() {
        let reason = "spec.topology is not set, so there is no managed upgrade to check";
        return Err(SkippedInput::new_harmless(title, reason));
    }
    let Some(paths) = FieldPaths::from_object(cluster) else {
        let reason = format!("unsupported API version {version}; expected v1beta1 or v1beta2");
        return Err(SkippedInput::new_blocking(title, reason));
    };
    let required = [paths.class[0], "version"];
    if let Some(key) = required.iter().find(|key| !topology.get_path(key).is_set()) {
        let reason = format!(
            "spec.topology.{key} is not set: this is a patch, not a complete {version} object"
        );
        return Err(SkippedInput::new_blocking(title, reason));
    }
    Ok(paths)
}

/// Field paths that differ between API versions.
pub struct FieldPaths {
    /// Paths of the ClusterClass's name and namespace, relative to `spec.topology`.
    class: [&'static str; 2],
    /// Path of the strategy, relative to a MachineDeployment entry of a topology or ClusterClass.
    strategy: &'static str,
    /// The top-level key of the strategy in the other API version.
    other_version_strategy: &'static str,
    /// Path of the annotations, relative to a MachineDeployment entry of a ClusterClass.
    annotations: &'static str,
}

impl FieldPaths {
    fn from_object(object: &Object) -> Option<Self> {
        match object.version.as_str() {
            "v1beta1" => Some(Self {
                class: ["class", "classNamespace"],
                strategy: "strategy",
                other_version_strategy: "rollout",
                annotations: "template.metadata.annotations",
            }),
            "v1beta2" => Some(Self {
                class: ["classRef.name", "classRef.namespace"],
                strategy: "rollout.strategy",
                other_version_strategy: "strategy",
                annotations: "metadata.annotations",
            }),
            _ => None,
        }
    }

    /// Validates and returns the strategy field of a MachineDeployment `entry`. It may be unset.
    pub fn read_strategy<'a>(&self, entry: &Field<'a>) -> Result<Field<'a>, InputError> {
        let (misplaced, path) = (entry.get_path(self.other_version_strategy), self.strategy);
        if misplaced.is_set() {
            let message = format!("unknown in this API version; set the strategy under {path}");
            return Err(misplaced.create_error(message));
        }
        entry.reject_misspelled_keys(&["replicas", "strategy", "rollout", "metadata"])?;
        let rollout = entry.get_path("rollout");
        rollout.reject_misspelled_keys(&["strategy"])?;
        let strategy = entry.get_path(path);
        strategy.reject_unknown_keys(&["type", "rollingUpdate", "remediation"])?;
        let limits = strategy.get_path("rollingUpdate");
        limits.reject_unknown_keys(&["maxSurge", "maxUnavailable", "deletePolicy"])?;
        Ok(strategy)
    }

    /// Whether `entry` sets a field that v1beta2 has under `rollout`. `deletePolicy` and
    /// `remediation` are part of v1beta1's strategy, but convert to other fields.
    pub fn has_rollout(&self, entry: &Field) -> Result<bool, InputError> {
        let strategy = self.read_strategy(entry)?;
        let limits = ["rollingUpdate.maxSurge", "rollingUpdate.maxUnavailable"];
        let strategy_type = strategy.get_path("type");
        Ok(limits.iter().any(|path| strategy.get_path(path).is_set())
            || !strategy_type.read_string()?.unwrap_or_default().is_empty()
            || entry.get_path("rollout.after").is_set())
    }
}

/// A ClusterClass from the input files.
pub struct ClusterClass<'a> {
    pub object: &'a Object,
    paths: FieldPaths,
}

pub struct MachineDeploymentClass<'a> {
    pub entry: Field<'a>,
    pub strategy: Field<'a>,
    pub annotations: Field<'a>,
}

impl<'a> ClusterClass<'a> {
    /// Finds the ClusterClass of `cluster`. The error is the reason that it cannot be resolved.
    fn resolve_reference(
        cluster: &Object,
        paths: &FieldPaths,
        context: &mut ManifestContext<'a>,
    ) -> Result<Self, String> {
        let topology = cluster.get_path("spec.topology");
        let read_path = |path| topology.get_path(path).read_identifier();
        let [name, mut namespace] = paths.class.map(read_path);
        if namespace.is_empty() {
            namespace.clone_from(&cluster.namespace);
        }
        let mut candidates = context.list_objects(super::CLUSTER_API, "ClusterClass");
        candidates.retain(|class| class.name == name);
        if candidates.iter().any(|class| class.namespace == namespace) {
            candidates.retain(|class| class.namespace == namespace);
        } else {
            // An empty or `${...}` namespace is resolved only when the manifest is applied.
            let is_unresolved = |namespace: &str| namespace.is_empty() || namespace.contains("${");
            candidates.retain(|class| is_unresolved(&class.namespace) || is_unresolved(&namespace));
        }
        let format_reason = |predicate: &str| format!("ClusterClass {name} {predicate}");
        let object = match candidates[..] {
            [object] => object,
            [] => return Err(format_reason("is not in the input files")),
            _ => return Err(format_reason("is defined more than once in the input")),
        };
        context.mark_used(object);
        let version = &object.version;
        let paths = FieldPaths::from_object(object)
            .ok_or_else(|| format!("ClusterClass {name} has unsupported API version {version}"))?;
        Ok(Self { object, paths })
    }

    pub fn find_deployment_class(
        &self,
        reference: &Field,
    ) -> Result<MachineDeploymentClass<'a>, InputError> {
        let workers = self.object.get_path("spec.workers");
        let entries = workers.get_path("machineDeployments").read_items()?;
        let read_name = |entry: &Field| entry.get_path("class").read_identifier();
        let names = Vec::from_iter(entries.iter().map(read_name));
        let class_name = reference.read_identifier();
        let Some(index) = names.iter().position(|name| *name == class_name) else {
            let known = names.iter().map(String::as_str);
            let unknown = format_unknown_name("class", &class_name, known);
            let message = format!("{unknown}, in ClusterClass {}", self.object.name);
            return Err(reference.create_error(message));
        };
        Ok(MachineDeploymentClass {
            entry: entries[index].clone(),
            strategy: self.paths.read_strategy(&entries[index])?,
            annotations: entries[index].get_path(self.paths.annotations),
        })
    }
}

//! Type-erased registration of a system, with its schema, bundled models and adapters.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use include_dir::Dir;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

use super::Registry;
use super::audit::segment::ConformanceFn;
use crate::checker::{ConfiguredSystem, Invariant, SystemInstance};
use crate::formatting::rewrite_serde_error;
use crate::input::parsed_model::ParsedModel;
use crate::input::{CliOverrides, InputError, SkippedInput, SourceFile};
use crate::kubernetes::manifest::ManifestAdapter;
use crate::kubernetes::object::{Kind, Object};
use crate::model::{ConfigError, Property, System};
use crate::planner::protocol::PlannerProcess;
use crate::planner::{PlannerPlugin, PlannerSet, get_role};

/// A type-erased [`System`], for [`run_cli`](crate::run_cli).
#[derive(Clone, Copy)]
pub struct SystemPlugin {
    /// The value of `system:` in a model file.
    pub name: &'static str,
    pub(crate) description: &'static str,
    pub(crate) properties: &'static [Property],
    pub(crate) planners: &'static [PlannerPlugin],
    /// Generates the JSON Schema of the system's keys, without sweeps and without `$ref`.
    pub(crate) schema: fn() -> Value,
    /// Configures the system from the keys of one combination, including `planner`.
    pub(crate) build: SystemFactory,
    /// The directory `models/<name>`, for `check` without a path.
    pub(crate) bundled_models: Option<&'static Dir<'static>>,
    /// Model file text, for `diff` without a path.
    pub(crate) diff_sweep: Option<&'static str>,
    /// A planner role that is too slow for the combinations of `diff_sweep` above this size.
    pub(crate) diff_size_limit: Option<(&'static str, usize)>,
    /// Asks an external command for the models to use when no path is given.
    pub(crate) list_external_models: Option<fn(&PlannerProcess) -> Vec<SourceFile>>,
    pub(crate) manifest_adapters: &'static [ManifestAdapter],
    pub(crate) directory_adapter: Option<DirectoryAdapter>,
    /// The workload kind whose recordings `audit` checks against this system.
    pub(crate) audit_mapping: Option<(Kind, ConformanceFn)>,
    /// Adds the keys that a trace file of rollcheck 0.1.0 lacks to its `environment`.
    pub(crate) migrate_0_1_environment: fn(&mut Map<String, Value>),
}

/// Converts whole directories, such as OpenShift release payloads, into models.
#[derive(Clone, Copy)]
pub struct DirectoryAdapter {
    /// Removes the adapter's files from those found under a root path, and returns one model per
    /// directory that they belong to.
    pub extract_models: fn(&Path, &mut Vec<PathBuf>) -> Vec<ParsedModel>,
    /// Reads the directories that a model of this system references into its keys.
    pub load_directories: DirectoryLoader,
}

type DirectoryLoader =
    fn(&mut ParsedModel, &CliOverrides, &Registry) -> Result<DirectoryContents, Vec<InputError>>;

#[derive(Default)]
pub struct DirectoryContents {
    pub objects: Vec<Object>,
    pub models: Vec<ParsedModel>,
    pub skipped: Vec<SkippedInput>,
}

/// Inputs to a combination other than the system's keys.
#[derive(Clone, Copy, Default)]
pub struct BuildContext<'a> {
    pub invariants: &'a [Arc<Invariant>],
    /// The `--planner` values, one per role.
    pub planners: &'a [String],
    /// Replaces `planners` or, if that is empty, the planner that the `planner` key selects.
    pub process: Option<&'a PlannerProcess>,
}

type SystemFactory =
    fn(Map<String, Value>, BuildContext) -> Result<Box<dyn ConfiguredSystem>, ConfigError>;

impl SystemPlugin {
    /// Registers the system `S`.
    pub const fn new<S: System>() -> Self {
        Self {
            name: S::NAME,
            description: S::DESCRIPTION,
            properties: S::PROPERTIES,
            planners: S::PLANNERS,
            schema: generate_schema::<S>,
            build: build_system::<S>,
            bundled_models: None,
            diff_sweep: None,
            diff_size_limit: None,
            list_external_models: None,
            manifest_adapters: &[],
            directory_adapter: None,
            audit_mapping: None,
            migrate_0_1_environment: |_| {},
        }
    }

    /// Sets the model file text that `diff` uses when it is given no path.
    pub const fn with_diff_sweep(mut self, text: &'static str) -> Self {
        self.diff_sweep = Some(text);
        self
    }

    /// Whether the `planner` key can select the built-in planner `name`.
    pub(crate) fn has_primary_planner(&self, name: &str) -> bool {
        (self.planners.first()).is_some_and(|plugin| plugin.has_planner(name))
    }

    pub(crate) fn supports_planner(&self, name: &str) -> bool {
        self.planners.iter().any(|plugin| plugin.has_planner(name))
    }

    /// Returns the values that the `planner` key accepts, the default first.
    pub(crate) fn list_primary_planners(&self) -> Vec<&'static str> {
        let planners = self.planners.first().map(|plugin| (plugin.list_planners)());
        Vec::from_iter(planners.iter().flatten().map(|planner| planner.name))
    }
}

fn generate_schema<S: System>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let generator = settings.into_generator();
    generator.into_root_schema_for::<S::Config>().to_value()
}

fn build_system<S: System>(
    mut keys: Map<String, Value>,
    context: BuildContext,
) -> Result<Box<dyn ConfiguredSystem>, ConfigError> {
    let model_value = keys.shift_remove("planner");
    let planners = resolve_planners(&SystemPlugin::new::<S>(), model_value, context)?;
    let config = serde_path_to_error::deserialize(Value::Object(keys)).map_err(|error| {
        let segments = error.path().iter().map(|segment| match segment {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        });
        let key = segments.collect::<Vec<_>>().join(".");
        ConfigError::new(key, rewrite_serde_error(&error.inner().to_string()))
    })?;
    let instance = SystemInstance::<S>::new(config, planners, context.invariants)?;
    Ok(Box::new(instance))
}

/// Returns the planner that `model_value` names, followed by the planners from the command line.
fn resolve_planners(
    system: &SystemPlugin,
    model_value: Option<Value>,
    context: BuildContext,
) -> Result<PlannerSet, ConfigError> {
    let versions = system.list_primary_planners();
    let is_selected = |name: &&str| model_value.as_ref().is_none_or(|value| value == name);
    let model_planner = versions.iter().copied().find(is_selected);
    if let Some(value) = model_value.as_ref().filter(|_| model_planner.is_none()) {
        let (name, versions) = (system.name, versions.join(", "));
        let message = match system.planners {
            [] => format!("system {name} calls no planner"),
            _ => format!("unknown planner {value} for system {name}; expected one of {versions}"),
        };
        return Err(ConfigError::new("planner", message));
    }
    let create_planner = |name: &str, process| {
        let mut plugins = system.planners.iter();
        plugins.find_map(|plugin| (plugin.create_planner)(name, process))
    };
    let flag_names = context.planners.iter();
    let primary = model_planner.and_then(|name| {
        let has_same_role = |flag_name: &&String| get_role(flag_name) == get_role(name);
        match flag_names.clone().find(has_same_role) {
            Some(flag_name) => create_planner(flag_name, context.process),
            None if context.planners.is_empty() => create_planner(name, context.process),
            None => create_planner(name, None),
        }
    });
    let from_flags = flag_names.filter_map(|name| create_planner(name, context.process));
    let planners = primary.into_iter().chain(from_flags);
    Ok(planners.fold(PlannerSet::default(), PlannerSet::with_planner))
}

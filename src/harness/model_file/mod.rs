//! Expands a model, from a model file or a manifest, into its configurations.

mod excluded;
mod expect;
mod invariants;
pub mod schema;
mod schema_node;
pub mod sweep;

use serde_json::json;

pub use schema_node::SchemaNode;
pub use sweep::MAX_COMBINATIONS;

use self::sweep::Sweep;
use super::plugin::{BuildContext, SystemPlugin};
use crate::checker::ConfiguredSystem;
use crate::input::node::YamlNode;
use crate::input::{CliOverrides, Diagnostic, ModelInfo, compute_fingerprint};
use crate::model::ConfigError;
use crate::planner::get_role;
use crate::planner::protocol::PlannerProcess;

/// Limit on the values in all configurations of a run, which stay in memory for the report.
pub const MAX_RUN_VALUES: usize = 10_000_000;
/// Keys that every model may have, besides `planner`.
const COMMON_KEYS: [&str; 4] = ["system", "name", "expect", "invariants"];

pub struct ModelSweep {
    pub info: ModelInfo,
    /// In sweep order.
    pub combinations: Vec<Combination>,
}

pub struct Combination {
    /// Value index on each axis.
    pub position: Vec<usize>,
    pub configured: Box<dyn ConfiguredSystem>,
}

/// Returns the role of the model's planner, or of the first planner that it sweeps.
pub fn find_planner_role<'a>(model: &'a YamlNode, system: &SystemPlugin) -> Option<&'a str> {
    let explicit = model.get_path("planner.0").or(model.get_path("planner"));
    let default = system.list_primary_planners().first().copied();
    let name = explicit.and_then(YamlNode::as_str).or(default);
    name.map(get_role)
}

/// Builds every combination of `model`. `name` is used if the model has no `name` key.
pub fn build_model_sweep(
    mut model: YamlNode,
    name: String,
    overrides: &CliOverrides,
    system: &SystemPlugin,
) -> Result<ModelSweep, Diagnostic> {
    let process = overrides.planner_process.as_deref();
    let command = process.map_or("", PlannerProcess::command);
    let version = env!("CARGO_PKG_VERSION");
    let fingerprint = compute_fingerprint(&format!("{version} {} {command}", model.to_value()));
    let original = model.clone();
    let [_, explicit_name, expect, invariants] = COMMON_KEYS.map(|key| model.remove_key(key));
    let invariants = invariants.map(|node| invariants::compile_invariants(&node, system));
    let invariants = &invariants.transpose()?.unwrap_or_default();
    let name = match &explicit_name {
        None => name,
        Some(node) if let Some(name) = node.as_str() => name.to_owned(),
        Some(node) => {
            let message = "expected a string";
            return Err(Diagnostic::for_key(node.origin, "name", message));
        }
    };

    if let Some(expect) = &expect {
        expect::enable_expected_properties(expect, &mut model, system)?;
    }
    let sweep = parse_sweep(model, system)?;
    let locate_error = |error: ConfigError| {
        Diagnostic::for_key(original.find_origin(&error.key), &error.key, error.message)
    };
    let context = BuildContext {
        invariants,
        planners: &overrides.planners,
        process,
    };
    let (mut combinations, mut conflicts) = (Vec::new(), Vec::new());
    for (position, keys) in sweep.iter_combinations() {
        match (system.build)(keys, context) {
            Ok(configured) => combinations.push(Combination {
                position,
                configured,
            }),
            Err(error) if error.is_conflict => conflicts.push((position, error)),
            Err(error) => return Err(locate_error(error)),
        }
    }
    if let Some((_, error)) = conflicts.pop_if(|_| combinations.is_empty()) {
        return Err(locate_error(error));
    }

    let mut info = ModelInfo {
        name,
        system: system.name.to_owned(),
        fingerprint,
        notes: excluded::format_notes(&sweep.axes, &conflicts),
        axes: sweep.axes,
        combinations: combinations.len(),
        ..ModelInfo::default()
    };
    if let Some(expect) = &expect {
        let mut properties = system.properties.to_vec();
        // Every combination has the same invariants and dynamic properties.
        let first = combinations.iter().take(1);
        let configured = first.flat_map(|entry| entry.configured.get_properties());
        properties.extend(configured.filter(|property| !system.properties.contains(property)));
        info.expect = expect::parse_expectations(expect, &properties)?;
        // An override may legitimately disable a property.
        if overrides.is_empty() {
            expect::reject_unchecked_properties(expect, &combinations)?;
        }
    }
    Ok(ModelSweep { info, combinations })
}

/// Parses the sweep axes of `model` without building any combination.
pub fn parse_sweep(mut model: YamlNode, system: &SystemPlugin) -> Result<Sweep, Diagnostic> {
    for key in COMMON_KEYS {
        model.remove_key(key);
    }
    let mut schema = (system.schema)();
    schema["properties"]["planner"] = json!({"type": "string"});
    Sweep::from_model(&model, SchemaNode(&schema), &COMMON_KEYS)
}

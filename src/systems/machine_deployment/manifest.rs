//! Builds models from a Cluster API MachineDeployment manifest, v1beta1 or v1beta2.

use serde_json::json;

use crate::formatting::format_unknown_name;
use crate::input::{InputError, parsed_model::ParsedModel};
use crate::kubernetes::manifest::ManifestContext;
use crate::kubernetes::manifest::machines::{check_version_skew, find_annotation};
use crate::kubernetes::manifest::machines::{copy_capacity, copy_timings};
use crate::kubernetes::object::{Field, Object};

const AUTOSCALER: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group";

pub fn read_manifest(object: &Object, context: &mut ManifestContext) -> Result<(), InputError> {
    let version = object.version.as_str();
    let (strategy_path, invalid_path) = match version {
        "v1beta1" => ("spec.strategy", "spec.rollout"),
        "v1beta2" => ("spec.rollout.strategy", "spec.strategy"),
        _ => {
            let reason = format!("unsupported API version {version}; expected v1beta1 or v1beta2");
            context.report_unchecked(object, reason);
            return Ok(());
        }
    };
    if !object.get_path("spec.clusterName").is_set() {
        let reason = "spec.clusterName is missing, so this is a patch and not a complete object";
        context.report_unchecked(object, reason);
        return Ok(());
    }
    if object.get_path(invalid_path).is_set() {
        let message =
            format!("unknown field in {version}; the strategy belongs in {strategy_path}");
        return Err(object.get_path(invalid_path).create_error(message));
    }
    let (spec, rollout) = (object.get_path("spec"), object.get_path("spec.rollout"));
    spec.reject_misspelled_keys(&["replicas", "strategy", "rollout"])?;
    rollout.reject_misspelled_keys(&["strategy"])?;

    let mut model = ParsedModel::from_object(object, json!({"system": "machine-deployment"}));
    let minimum = find_autoscaler_minimum(&[object.get_path("metadata.annotations")]);
    copy_replicas(object.get_path("spec.replicas"), minimum, &mut model)?;
    if object.get_path("spec.paused").read_value()? == Some(true) {
        let note = "spec.paused is true; the rollout is checked as if resumed";
        model.notes.push(note.to_owned());
    }
    copy_strategy(&object.get_path(strategy_path), &mut model)?;
    let annotations = object.get_path("spec.template.metadata.annotations");
    let specs = [spec, object.get_path("spec.template.spec")];
    copy_timings(&specs, &[annotations], &mut model)?;
    copy_capacity(object, context, &mut model)?;
    if let Some(reason) = check_version_skew(object, context)? {
        model.set_key("environment.cannotCreate", "new")?;
        context.report_unchecked(object, reason);
    }
    add_scenarios(&model, context)
}

/// Copies `replicas` to `model`, or the autoscaler's `minimum` if it is unset. Returns that field.
pub fn copy_replicas<'a>(
    replicas: Field<'a>,
    minimum: Option<Field<'a>>,
    model: &mut ParsedModel,
) -> Result<Field<'a>, InputError> {
    let minimum = minimum.filter(|_| !replicas.is_set());
    if minimum.is_some() {
        let note =
            "replicas is the autoscaler's minimum size; use --set replicas=N to check another size";
        model.notes.push(note.to_owned());
    }
    let size = minimum.unwrap_or(replicas);
    model.copy_field("replicas", &size)?;
    Ok(size)
}

pub fn copy_strategy(strategy: &Field, model: &mut ParsedModel) -> Result<(), InputError> {
    let Some(limits) = read_rolling_limits(strategy)? else {
        return model.set_key("planner", "capi-ondelete");
    };
    for (key, field) in limits {
        model.copy_field(key, &field)?;
    }
    Ok(())
}

/// Returns the `maxSurge` and `maxUnavailable` fields with their names, or `None` for OnDelete.
pub fn read_rolling_limits<'a>(
    strategy: &Field<'a>,
) -> Result<Option<[(&'static str, Field<'a>); 2]>, InputError> {
    strategy.reject_unknown_keys(&["type", "rollingUpdate", "remediation"])?;
    match strategy.get_path("type").read_string()?.as_deref() {
        None | Some("" | "RollingUpdate") => {}
        Some("OnDelete") => return Ok(None),
        Some(other) => {
            let message = format_unknown_name("strategy", other, ["RollingUpdate", "OnDelete"]);
            return Err(strategy.get_path("type").create_error(message));
        }
    }
    let limits = strategy.get_path("rollingUpdate");
    limits.reject_unknown_keys(&["maxSurge", "maxUnavailable", "deletePolicy"])?;
    let keys = ["maxSurge", "maxUnavailable"];
    Ok(Some(keys.map(|key| (key, limits.get_path(key)))))
}

pub fn add_scenarios(model: &ParsedModel, context: &mut ManifestContext) -> Result<(), InputError> {
    let mut model = model.clone();
    if !context.blocked_drains.is_empty() {
        model.set_key("environment.stuckDrains", 1)?;
        model.notes.extend_from_slice(&context.blocked_drains);
    }
    let broken = json!({"environment.brokenTemplate": true});
    let all_broken = json!({"startUnavailable": "all", "environment.brokenTemplate": true});
    for (name, keys) in [
        ("one failure", json!({"environment.failures": 1})),
        ("broken template", broken),
        ("broken template, all old Machines broken", all_broken),
    ] {
        let scenario = model.with_scenario(name, &keys)?;
        context.parsed_models.push(scenario);
    }
    Ok(())
}

/// Returns the autoscaler's minimum size if both bounds are set: a new MachineDeployment starts at
/// that size. Each bound comes from the first of `annotations` that has it.
pub fn find_autoscaler_minimum<'a>(annotations: &[Field<'a>]) -> Option<Field<'a>> {
    let find_bound = |bound| find_annotation(annotations, &format!("{AUTOSCALER}-{bound}-size"));
    let [minimum, maximum] = ["min", "max"].map(find_bound);
    maximum.and(minimum)
}

//! Converts a Cluster's topology to a `cluster-upgrade` model and a model per MachineDeployment.

use serde_json::{Value, json};

use crate::input::parsed_model::ParsedModel;
use crate::input::{InputError, SkippedInput};
use crate::kubernetes::manifest::cluster_class::ClusterTopology;
use crate::kubernetes::manifest::cluster_class::{DEFAULT_REPLICAS_NOTE, read_cluster};
use crate::kubernetes::manifest::machines::{copy_timings, is_check_skipped};
use crate::kubernetes::manifest::{CLUSTER_API, ManifestAdapter, ManifestContext};
use crate::kubernetes::object::Field;
use crate::systems::machine_deployment::manifest::{add_scenarios, copy_replicas, copy_strategy};
use crate::systems::machine_deployment::manifest::{find_autoscaler_minimum, read_rolling_limits};

pub const CONCURRENCY_ANNOTATION: &str = "topology.cluster.x-k8s.io/upgrade-concurrency";
const DEFER_ANNOTATION: &str = "topology.cluster.x-k8s.io/defer-upgrade";
const HOLD_ANNOTATION: &str = "topology.cluster.x-k8s.io/hold-upgrade-sequence";

pub const ADAPTERS: &[ManifestAdapter] = &[ManifestAdapter {
    group: CLUSTER_API,
    kind: "Cluster",
    read: |cluster, context| read_cluster(cluster, context, add_models),
}];

fn add_models(topology: &ClusterTopology, context: &mut ManifestContext) -> Result<(), InputError> {
    if topology.deployments.is_empty() && topology.pools.is_empty() {
        let title = topology.cluster.format_title();
        let entry = SkippedInput::new_harmless(title, "spec.topology has no workers");
        context.skipped.push(entry);
        return Ok(());
    }
    let mut upgrade = build_upgrade_model(topology)?;
    let mut unresolved_fields = Vec::new();
    let rollouts = (0..topology.deployments.len())
        .map(|index| read_deployment(topology, index, &mut upgrade, &mut unresolved_fields))
        .collect::<Result<Vec<_>, _>>()?;
    match (&topology.class, unresolved_fields.join(", ").as_str()) {
        (Ok(_), _) => {}
        (Err(reason), "") => {
            let note = format!("{reason}, but spec.topology sets all required fields");
            upgrade.notes.push(note);
        }
        (Err(reason), fields) => {
            let advice = "pass the Cluster and its ClusterClass together";
            let reason = format!("{reason}: cannot determine {fields}; {advice}");
            context.report_unchecked(topology.cluster, reason);
        }
    }
    context.parsed_models.push(upgrade);
    let mut rollouts = rollouts.iter();
    rollouts.try_for_each(|rollout| add_scenarios(rollout, context))
}

/// Builds the `cluster-upgrade` model, without the MachineDeployments' replicas and strategies.
fn build_upgrade_model(topology: &ClusterTopology) -> Result<ParsedModel, InputError> {
    let (cluster, pools) = (topology.cluster, &topology.pools);
    let keys = json!({
        "system": "cluster-upgrade",
        "concurrency": read_concurrency(&cluster.get_path("metadata.annotations"))?,
        "machineDeployments": Result::<Value, _>::from_iter(topology.deployments.iter().map(read_worker))?,
        "machinePools": Result::<Value, _>::from_iter(pools.iter().map(read_worker))?,
    });
    let mut model = ParsedModel::from_object(cluster, keys);
    model.name += ", upgrade";
    for (index, pool) in pools.iter().enumerate() {
        let key = format!("machinePools.{index}.replicas");
        model.copy_field(&key, &pool.get_path("replicas"))?;
        model.aliases.push(("replicas", key));
    }
    if !pools.is_empty() {
        let note = "MachinePools count against upgrade-concurrency; their provider's node replacement is not modelled";
        model.notes.push(note.to_owned());
    }
    if cluster.get_path("spec.paused").read_value()? == Some(true) {
        let note = "spec.paused is true; the upgrade is checked as if resumed";
        model.notes.push(note.to_owned());
    }
    Ok(model)
}

fn read_concurrency(annotations: &Field) -> Result<u32, InputError> {
    annotations.reject_misspelled_keys(&[CONCURRENCY_ANNOTATION])?;
    let annotation = annotations.get_key(CONCURRENCY_ANNOTATION);
    let text = annotation.read_string()?.unwrap_or_else(|| "1".to_owned());
    let slots = text.parse().ok().filter(|&slots| slots > 0);
    slots
        .ok_or_else(|| annotation.create_error(format!("expected an integer >= 1, found `{text}`")))
}

/// Only the presence of an annotation matters: the value "false" also postpones the upgrade.
fn read_worker(entry: &Field) -> Result<Value, InputError> {
    let annotations = entry.get_path("metadata.annotations");
    annotations.reject_misspelled_keys(&[DEFER_ANNOTATION, HOLD_ANNOTATION])?;
    Ok(json!({
        "name": entry.get_path("name").read_identifier(),
        "defer": annotations.get_key(DEFER_ANNOTATION).is_set(),
        "hold": annotations.get_key(HOLD_ANNOTATION).is_set(),
    }))
}

/// Returns the rollout model of MachineDeployment `index`, and copies its fields to `upgrade`.
/// Appends the fields that depend on an unresolved ClusterClass to `unresolved_fields`.
fn read_deployment(
    topology: &ClusterTopology,
    index: usize,
    upgrade: &mut ParsedModel,
    unresolved_fields: &mut Vec<String>,
) -> Result<ParsedModel, InputError> {
    let (entry, class) = (&topology.deployments[index], topology.class.as_ref().ok());
    let name = entry.get_path("name").read_identifier();
    let defaults = class.map(|class| class.find_deployment_class(&entry.get_path("class")));
    let defaults = defaults.transpose()?;

    // An entry overrides the class's `rollout` as a whole, and its annotations key by key.
    let mut strategy = topology.paths.read_strategy(entry)?;
    let overrides_rollout = topology.paths.has_rollout(entry)?;
    let mut annotations = vec![entry.get_path("metadata.annotations")];
    let mut specs = vec![entry.clone()];
    if let Some(defaults) = defaults {
        specs.push(defaults.entry);
        annotations.push(defaults.annotations);
        if !overrides_rollout {
            strategy = defaults.strategy;
        }
    }
    // This preflight check blocks old-version MachineSets once the control plane is upgrading.
    if is_check_skipped("ControlPlaneVersionSkew", &annotations)? {
        upgrade.set_key("environment.preflightChecks", false)?;
        let note = format!("{name} skips preflight checks, so this is assumed for all workers");
        upgrade.notes.push(note);
    }

    let keys = json!({"system": "machine-deployment"});
    let mut rollout = ParsedModel::from_object(topology.cluster, keys);
    rollout.name += &format!(", MachineDeployment {name}");
    let minimum = find_autoscaler_minimum(&annotations);
    let size = copy_replicas(entry.get_path("replicas"), minimum, &mut rollout)?;
    copy_strategy(&strategy, &mut rollout)?;
    copy_timings(&specs, &annotations, &mut rollout)?;
    for (is_known, field) in [(overrides_rollout, "strategy"), (size.is_set(), "replicas")] {
        if !is_known && class.is_none() {
            unresolved_fields.push(format!("the {field} of {name}"));
            let note = format!("unknown {field} without the ClusterClass; using the API default");
            rollout.notes.push(note);
        }
    }
    if !size.is_set() && class.is_some() {
        rollout.notes.push(DEFAULT_REPLICAS_NOTE.to_owned());
    }

    let format_key = |key| format!("machineDeployments.{index}.{key}");
    let limits = read_rolling_limits(&strategy)?;
    if limits.is_none() {
        upgrade.set_key(&format_key("strategy"), "on-delete")?;
    }
    for (key, field) in limits.into_iter().flatten().chain([("replicas", size)]) {
        upgrade.copy_field(&format_key(key), &field)?;
        upgrade.aliases.push((key, format_key(key)));
    }
    Ok(rollout)
}

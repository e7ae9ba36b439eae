//! Builds the models of the next rollout of an `apps/v1` StatefulSet.

use serde_json::json;

use super::config::Config;
use crate::input::{InputError, parsed_model::ParsedModel};
use crate::kubernetes::manifest::in_place::{WorkloadBuilder, deserialize_keys};
use crate::kubernetes::manifest::{ManifestContext, pods::set_default_node_count};
use crate::kubernetes::{object::Object, rollout::bounds::MAX_REPLICAS};

const FIELDS: &str = "replicas serviceName podManagementPolicy ordinals volumeClaimTemplates persistentVolumeClaimRetentionPolicy";

pub fn read_stateful_set<'a>(
    object: &'a Object,
    context: &mut ManifestContext<'a>,
) -> Result<(), InputError> {
    let Some(mut builder) = WorkloadBuilder::from_object(object, "stateful-set", FIELDS, context)?
    else {
        return Ok(());
    };
    let replicas_field = object.get_path("spec.replicas");
    let policy = object.get_path("spec.podManagementPolicy");
    builder.parsed.copy_field("replicas", &replicas_field)?;
    if policy.to_raw_value() != "" {
        builder.parsed.copy_field("policy", &policy)?;
    }
    copy_limits(object, &mut builder)?;
    builder.parsed.finalizer = Some(complete_node_count);

    let declared_replicas: u16 = replicas_field.read_value().unwrap_or(None).unwrap_or(1);
    let partition_field = object.get_path("spec.updateStrategy.rollingUpdate.partition");
    let partition = partition_field.read_value().unwrap_or(None).unwrap_or(0);
    let ready = builder.read_status_count("readyReplicas")?;
    let updated = builder.read_status_count("updatedReplicas")?;
    let expected_updated = u32::from(declared_replicas).saturating_sub(partition);
    builder.check_status_is_complete(declared_replicas.into(), ready, expected_updated, updated)?;

    let (parsed, diagnostics) = (&mut builder.parsed, &mut builder.diagnostics);
    let workload = &builder.workload;
    let mut min_replicas = declared_replicas;
    let mut scaling = None;
    if let Some(autoscaler) = workload.find_autoscaler()? {
        let (name, min, max) = (&autoscaler.name, autoscaler.min, autoscaler.max);
        diagnostics.add_note(format!(
            "the autoscaler {name} allows {min} to {max} replicas; checked with {min}"
        ));
        parsed.deferred_errors.retain(|(key, _)| key != "replicas");
        parsed.set_key("replicas", min)?;
        let scale_scenario = json!({"environment": {"edits": 1, "editKinds": "scale"}});
        scaling = (min < max).then_some(("scaling", scale_scenario));
        min_replicas = min;
    } else if !replicas_field.is_set() {
        diagnostics.add_note("spec.replicas is not set and defaults to 1; use --set replicas=N to check another count");
    }
    if min_replicas > 0 {
        workload.check_disruption_budgets(min_replicas, context, diagnostics)?;
    }
    builder.emit_models(scaling, context)
}

fn copy_limits(object: &Object, builder: &mut WorkloadBuilder) -> Result<(), InputError> {
    let strategy = object.get_path("spec.updateStrategy");
    let (block, parsed) = (strategy.get_path("rollingUpdate"), &mut builder.parsed);
    if builder.limits.is_none() && block.is_set() {
        let message = "the API server rejects rollingUpdate with strategy OnDelete";
        return Err(block.create_error(message));
    }
    // The API server defaults `rollingUpdate` only if it also defaults `type`.
    if strategy.get_path("type").read_identifier() == "RollingUpdate" && !block.is_set() {
        parsed.set_key("rollingUpdateBlock", false)?;
    }
    block.reject_unknown_keys(&["partition", "maxUnavailable"])?;
    parsed.copy_field("partition", &block.get_path("partition"))?;
    parsed.copy_field("maxUnavailable", &block.get_path("maxUnavailable"))?;
    if block.get_path("maxUnavailable").is_set() {
        parsed.set_key("maxUnavailableGate", [true, false])?;
        builder.diagnostics.add_note(
            "the API server drops maxUnavailable unless the MaxUnavailableStatefulSet feature gate \
            is enabled, so both gate settings are checked",
        );
    }
    Ok(())
}

/// Sets `nodes` if placement matters and the node count is unknown.
fn complete_node_count(parsed: &mut ParsedModel) -> Result<(), InputError> {
    let keys = "replicas nodes placement scheduling environment";
    let lacks_nodes =
        |config: &Config| config.nodes.is_none() && i64::from(config.replicas) <= MAX_REPLICAS;
    let Some(config) = deserialize_keys(parsed, keys).filter(lacks_nodes) else {
        return Ok(());
    };
    let pods = config.get_max_replicas();
    set_default_node_count(parsed, &config.scheduling, config.placement, pods, false)
}

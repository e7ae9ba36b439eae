//! Builds the models of a Deployment: its next rollout or, given live objects, the current one.

mod live_replica_set;
mod reported_failures;
mod snapshot;

use serde_json::{Value, json};

use super::config::Config;
use crate::formatting::{format_count, format_unknown_name};
use crate::input::parsed_model::ParsedModel;
use crate::input::{InputError, SkippedInput};
use crate::kubernetes::manifest::pods::{PodWorkload, WorkloadDiagnostics, find_condition};
use crate::kubernetes::manifest::pods::{compute_min_node_count, set_default_node_count};
use crate::kubernetes::manifest::pods::{find_unknown_keys, format_requirements};
use crate::kubernetes::object::{Field, Object};
use crate::kubernetes::scheduler::{Placement, Scheduling};
use crate::kubernetes::{manifest::ManifestContext, rollout::bounds::MAX_REPLICAS};

const KNOWN_FIELDS: &str = "replicas selector template strategy paused minReadySeconds progressDeadlineSeconds revisionHistoryLimit";

pub fn read_deployment<'a>(
    object: &'a Object,
    context: &mut ManifestContext<'a>,
) -> Result<(), InputError> {
    let spec = object.get_path("spec");
    spec.reject_misspelled_keys(&["replicas", "strategy", "selector", "template"])?;
    let Some(workload) = PodWorkload::from_object(object, context)? else {
        return Ok(());
    };
    let mut diagnostics = WorkloadDiagnostics::default();
    let rule = json!({"placement": workload.classify_placement(workload.template())});
    let keys = json!({"system": "deployment", "from": rule, "to": rule});
    let mut parsed = ParsedModel::from_object(object, keys);
    parsed.copy_field("replicas", &spec.get_path("replicas"))?;
    copy_strategy(&spec.get_path("strategy"), &mut parsed)?;
    for key in find_unknown_keys(&spec, KNOWN_FIELDS)? {
        diagnostics.report_unsupported(format!("the field spec.{key}"));
    }
    parsed.finalizer = Some(finalize_model);

    let autoscaler_min = workload.find_autoscaler()?.map(|autoscaler| autoscaler.min);
    let min_replicas = autoscaler_min.or(read_replicas(object)).unwrap_or(1);
    if min_replicas > 0 {
        workload.check_disruption_budgets(min_replicas, context, &mut diagnostics)?;
    } else if !context.has_replicas_override {
        let reason =
            "replicas is 0, so there is no rollout; use --set replicas=N to check another count";
        let skipped = SkippedInput::new_harmless(object.format_title(), reason);
        context.skipped.push(skipped);
        return Ok(());
    }
    let (scheduling, scenarios) = match snapshot::read_snapshot(&workload, &mut diagnostics)? {
        Some(live) => {
            let keys = json!({"start": live.start});
            (live.scheduling, vec![("live state", keys)])
        }
        None => (
            workload.resolve_placement(&mut diagnostics)?.1,
            build_rollout_scenarios(&workload, &mut parsed, &mut diagnostics)?,
        ),
    };
    if !scheduling.nodes.is_empty() {
        parsed.set_key("nodes", scheduling.iter_eligible_nodes().count())?;
    }
    if scheduling != Scheduling::default() {
        parsed.set_key("scheduling", json!(scheduling))?;
    }
    if is_deadline_exceeded(object)? {
        let reason = "its Progressing condition has reason ProgressDeadlineExceeded, so it cannot pass regardless of the model's verdicts";
        diagnostics.add_blocker(reason);
    }

    parsed.notes = std::mem::take(&mut diagnostics.notes);
    for (scenario, keys) in scenarios {
        let model = parsed.with_scenario(scenario, &keys)?;
        context.parsed_models.push(model);
    }
    diagnostics.report_blockers(object, context);
    Ok(())
}

/// Returns `None` if `spec.replicas` is unset or invalid.
fn read_replicas(deployment: &Object) -> Option<u16> {
    deployment.get_path("spec.replicas").read_value().ok()?
}

fn is_deadline_exceeded(deployment: &Object) -> Result<bool, InputError> {
    let progress = find_condition(deployment, "Progressing")?;
    let reason = progress.map(|condition| condition.get_path("reason").read_identifier());
    Ok(reason.as_deref() == Some("ProgressDeadlineExceeded"))
}

fn copy_strategy(strategy: &Field, parsed: &mut ParsedModel) -> Result<(), InputError> {
    strategy.reject_unknown_keys(&["type", "rollingUpdate"])?;
    let limits = strategy.get_path("rollingUpdate");
    limits.reject_unknown_keys(&["maxSurge", "maxUnavailable"])?;
    match strategy.get_path("type").read_string()?.as_deref() {
        None | Some("" | "RollingUpdate") => {
            parsed.copy_field("to.maxSurge", &limits.get_path("maxSurge"))?;
            parsed.copy_field("to.maxUnavailable", &limits.get_path("maxUnavailable"))
        }
        Some("Recreate") if limits.is_set() => {
            Err(limits.create_error("the API server rejects rollingUpdate with strategy Recreate"))
        }
        Some("Recreate") => parsed.set_key("to.strategy", "recreate"),
        Some(other) => {
            let message = format_unknown_name("strategy", other, ["RollingUpdate", "Recreate"]);
            Err(strategy.get_path("type").create_error(message))
        }
    }
}

/// With an autoscaler, sets `replicas` to `minReplicas` and adds scenarios that scale between
/// `minReplicas` and `minReplicas + 1` during the rollout.
fn build_rollout_scenarios(
    workload: &PodWorkload,
    parsed: &mut ParsedModel,
    diagnostics: &mut WorkloadDiagnostics,
) -> Result<Vec<(&'static str, Value)>, InputError> {
    let object = workload.object;
    if object.get_path("spec.paused").read_value()? == Some(true) {
        diagnostics.add_note("spec.paused is true; the rollout is checked as if resumed");
    }
    let failure = json!({"environment.failures": 1});
    let broken = json!({"environment.brokenTemplate": true});
    let mut scenarios = vec![("one failure", failure), ("broken template", broken)];
    let Some(autoscaler) = workload.find_autoscaler()? else {
        if !object.get_path("spec.replicas").is_set() {
            diagnostics.add_note("spec.replicas is not set and defaults to 1; use --set replicas=N to check another count");
        }
        return Ok(scenarios);
    };
    let (min, max) = (autoscaler.min, autoscaler.max);
    diagnostics.add_note(format!(
        "the autoscaler {} allows {min} to {max} replicas; checked with {min}",
        autoscaler.name
    ));
    parsed.deferred_errors.retain(|(key, _)| key != "replicas");
    parsed.set_key("replicas", min)?;
    parsed.set_key("environment.autoscaler", json!({"min": min, "max": max}))?;
    if let Some(replicas) = read_replicas(object).filter(|&count| count > min) {
        let keys = json!({"replicas": replicas, "environment.failures": 1});
        scenarios.push(("as declared", keys));
    }
    if min < max {
        let scale_scenario = |replicas| json!({"replicas": replicas, "environment": {"edits": 1, "editKinds": "scale", "autoscaler": {"min": min, "max": min + 1}}});
        scenarios.push(("scaling up", scale_scenario(min)));
        scenarios.push(("scaling down", scale_scenario(min + 1)));
    }
    Ok(scenarios)
}

/// Sets `nodes` if placement matters and the node count is unknown, and adds a note with the
/// rollout's requirements at the autoscaler's `maxReplicas`.
fn finalize_model(parsed: &mut ParsedModel) -> Result<(), InputError> {
    let mut keys = parsed.model.clone();
    keys.remove_key("system");
    keys.remove_key("planner");
    // Deserialization fails for a sweep, which keeps the default of one node per pod, and for an
    // invalid config, which is reported later.
    let config = serde_json::from_value::<Config>(keys.to_value()).ok();
    let Some(config) = config.filter(|config| i64::from(config.replicas) <= MAX_REPLICAS) else {
        return Ok(());
    };
    let (scheduling, placement) = (&config.scheduling, config.to.placement);
    let (replicas, environment) = (config.replicas as u16, &config.environment);
    if let Some(range) = environment.autoscaler.filter(|_| environment.edits == 0) {
        let max = range.max.min(MAX_REPLICAS as u16);
        let needs = format_requirements(scheduling, placement, max, config.requires_surge(max));
        let note = format!("at the autoscaler's maxReplicas of {max}, a rollout needs {needs}");
        parsed.notes.push(note);
    }
    if config.nodes.is_some() {
        Ok(())
    } else if config.start.is_live() {
        set_live_node_counts(parsed, &config)
    } else if let Some(range) = environment.autoscaler.filter(|_| environment.edits > 0) {
        // A scaling scenario gets enough nodes for `maxReplicas`. The scenarios without scale edits
        // already check for insufficient nodes.
        let needs = scheduling.compute_node_requirements(placement, range.max.max(replicas), true);
        let node_count = needs.min_to_roll_out.unwrap_or(range.max.into());
        parsed.set_key("nodes", node_count.max(compute_min_node_count(scheduling)))
    } else {
        let must_surge = config.requires_surge(replicas);
        set_default_node_count(parsed, scheduling, placement, replicas, must_surge)
    }
}

/// Sweeps `nodes` over the default count (nodes in use, or one per pod) and that count plus 1.
fn set_live_node_counts(parsed: &mut ParsedModel, config: &Config) -> Result<(), InputError> {
    let (sets, scheduling) = (&config.start.sets, &config.scheduling);
    let has_rule = sets.iter().any(|set| set.placement != Placement::None);
    if !has_rule && scheduling.neighbours.is_empty() && scheduling.pod.volumes.is_empty() {
        return Ok(());
    }
    let min_nodes = config.get_node_count();
    parsed.notes.push(format!(
"the node count is unknown, so it is checked with {} and with one more; add the Nodes to the snapshot",
format_count(min_nodes, "node"),
));
    parsed.set_key("nodes", [min_nodes, min_nodes.saturating_add(1)])
}

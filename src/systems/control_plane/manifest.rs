//! A KubeadmControlPlane, v1beta1 or v1beta2, standalone or defined by a Cluster's topology.

use serde_json::{Value, json};

use crate::formatting::format_unknown_name;
use crate::input::{InputError, SkippedInput};
use crate::input::{node::YamlNode, parsed_model::ParsedModel};
use crate::kubernetes::manifest::cluster_class::ClusterTopology;
use crate::kubernetes::manifest::cluster_class::{DEFAULT_REPLICAS_NOTE, read_cluster};
use crate::kubernetes::manifest::{CLUSTER_API, ManifestAdapter, ManifestContext};
use crate::kubernetes::object::{Field, Object};

const GROUP: &str = "controlplane.cluster.x-k8s.io";
const TEMPLATE_KIND: &str = "KubeadmControlPlaneTemplate";
const CONTROL_PLANE_LABEL: &str = "cluster.x-k8s.io/control-plane";
const EXTERNAL_ETCD: &str = "etcd may be external; only stacked etcd is modelled";
const MISSING_CLASS: &str =
    "the ClusterClass is missing, so a KubeadmControlPlane with stacked etcd is assumed";
const MISSING_TEMPLATE: &str =
    "the KubeadmControlPlaneTemplate is missing or duplicated, so stacked etcd is assumed";

pub const ADAPTERS: &[ManifestAdapter] = &[
    ManifestAdapter {
        group: CLUSTER_API,
        kind: "Cluster",
        read: |cluster, context| read_cluster(cluster, context, add_models),
    },
    ManifestAdapter {
        group: GROUP,
        kind: "KubeadmControlPlane",
        read: read_control_plane,
    },
];

fn create_model(object: &Object, spec: &Field) -> Result<ParsedModel, InputError> {
    let keys = json!({"system": "control-plane", "replicas": 1});
    let mut model = ParsedModel::from_object(object, keys);
    model.copy_field("replicas", &spec.get_path("replicas"))?;
    Ok(model)
}

fn read_control_plane(object: &Object, context: &mut ManifestContext) -> Result<(), InputError> {
    let spec = object.get_path("spec");
    spec.reject_misspelled_keys(&["replicas", "version"])?;
    if !spec.get_path("version").is_set() {
        let reason = "spec.version is not set: this is a patch, not a complete object";
        context.report_unchecked(object, reason);
        return Ok(());
    }
    let mut model = create_model(object, &spec)?;
    if let Some(reason) = copy_spec(&object.version, &spec, &mut model)? {
        context.report_unchecked(object, reason);
        return Ok(());
    }
    let annotations = object.get_path("metadata.annotations");
    if annotations.get_key("cluster.x-k8s.io/paused").is_set() {
        let note = "cluster.x-k8s.io/paused is set; the rollout is checked as if resumed";
        model.notes.push(note.to_owned());
    }
    let mut checks = context.list_objects(CLUSTER_API, "MachineHealthCheck");
    checks.retain(|check| object.may_share_namespace(check) && selects_control_plane(check));
    checks.iter().for_each(|check| context.mark_used(check));
    add_scenarios(model, !checks.is_empty(), context)
}

fn add_models(topology: &ClusterTopology, context: &mut ManifestContext) -> Result<(), InputError> {
    let entry = topology.cluster.get_path("spec.topology.controlPlane");
    entry.reject_misspelled_keys(&["replicas"])?;
    let replicas = entry.get_path("replicas");
    let mut model = create_model(topology.cluster, &entry)?;
    model.name += ", control plane";
    let Ok(class) = topology.class.as_ref().map(|class| class.object) else {
        // Only a Machine-based control plane sets `replicas`, and kubeadm requires an odd number.
        if matches!(replicas.read_value::<u32>(), Ok(Some(count)) if count % 2 == 1) {
            sweep_max_surge(MISSING_CLASS, &mut model)?;
            return add_scenarios(model, false, context);
        }
        let reason = "the control plane kind is unknown without the ClusterClass";
        let skipped = SkippedInput::new_harmless(model.name, reason);
        context.skipped.push(skipped);
        return Ok(());
    };
    let class_entry = class.get_path("spec.controlPlane");
    let references = ["templateRef", "ref"].map(|key| class_entry.get_path(key));
    let Some(reference) = references.iter().find(|field| field.is_set()) else {
        return Ok(());
    };
    if let Some(skipped) = copy_template(class, reference, &mut model, context)? {
        context.skipped.push(skipped);
        return Ok(());
    }
    if !replicas.is_set() {
        model.notes.push(DEFAULT_REPLICAS_NOTE.to_owned());
    }
    let (mut is_defined, mut is_disabled) = (false, false);
    for key in ["healthCheck", "machineHealthCheck"] {
        let check = entry.get_path(key);
        is_defined |= check.is_set() || class_entry.get_path(key).is_set();
        is_disabled |= check.get_path("enabled").read_value()? == Some(false);
        is_disabled |= check.get_path("enable").read_value()? == Some(false);
    }
    add_scenarios(model, is_defined && !is_disabled, context)
}

/// Copies the template at `reference` of `class` to `model`, or returns the skip entry for `model`.
fn copy_template(
    class: &Object,
    reference: &Field,
    model: &mut ParsedModel,
    context: &mut ManifestContext,
) -> Result<Option<SkippedInput>, InputError> {
    let kind = reference.get_path("kind").read_identifier();
    if kind != TEMPLATE_KIND {
        // Only a Machine-based control plane sets `machineInfrastructure`.
        let infrastructure = class.get_path("spec.controlPlane.machineInfrastructure");
        return Ok(Some(if infrastructure.is_set() {
            let reason = format!("unsupported template kind {kind}; expected {TEMPLATE_KIND}");
            SkippedInput::new_blocking(&model.name, reason)
        } else {
            let reason = format!("the provider manages the control plane rollout of a {kind}");
            SkippedInput::new_harmless(&model.name, reason)
        }));
    }
    let mut templates = context.list_objects(GROUP, TEMPLATE_KIND);
    templates.retain(|template| template.name == reference.get_path("name").read_identifier());
    if templates.len() > 1 {
        templates.retain(|template| template.namespace == class.namespace);
    }
    let patch_paths = collect_patch_paths(class)?;
    let is_patched = |field| patch_paths.iter().any(|path| path.contains(field));
    let mut skip_reason = is_patched("/etcd/external").then(|| EXTERNAL_ETCD.to_owned());
    if let [template] = templates[..] {
        context.mark_used(template);
        let spec = template.get_path("spec.template.spec");
        skip_reason = skip_reason.or(copy_spec(&template.version, &spec, model)?);
    }
    if templates.len() != 1 {
        sweep_max_surge(MISSING_TEMPLATE, model)?;
    } else if is_patched("/spec/rollout") {
        sweep_max_surge("a ClusterClass patch may set maxSurge", model)?;
    }
    Ok(skip_reason.map(|reason| SkippedInput::new_blocking(&model.name, reason)))
}

fn sweep_max_surge(assumption: &str, model: &mut ParsedModel) -> Result<(), InputError> {
    let note = format!("{assumption}; every valid maxSurge is checked");
    model.notes.push(note);
    model.set_key("maxSurge", [0, 1])
}

fn collect_patch_paths(class: &Object) -> Result<Vec<String>, InputError> {
    let mut paths = Vec::new();
    for patch in class.get_path("spec.patches").read_items()? {
        for definition in patch.get_path("definitions").read_items()? {
            if definition.get_path("selector.kind").read_identifier() == TEMPLATE_KIND {
                for operation in definition.get_path("jsonPatches").read_items()? {
                    paths.push(operation.get_path("path").read_identifier());
                }
            }
        }
    }
    Ok(paths)
}

/// Copies `maxSurge` from `spec` to `model`. Returns the reason if `spec` cannot be checked.
fn copy_spec(
    version: &str,
    spec: &Field,
    model: &mut ParsedModel,
) -> Result<Option<String>, InputError> {
    let (path, misplaced) = match version {
        "v1beta1" => ("rolloutStrategy", spec.get_path("rollout")),
        "v1beta2" => ("rollout.strategy", spec.get_path("rolloutStrategy")),
        _ => {
            let reason = format!("unsupported API version {version}; expected v1beta1 or v1beta2");
            return Ok(Some(reason));
        }
    };
    if misplaced.is_set() {
        let message = format!("unknown field in {version}; set the strategy under {path}");
        return Err(misplaced.create_error(message));
    }
    spec.reject_misspelled_keys(&["rollout", "rolloutStrategy"])?;
    let (rollout, strategy) = (spec.get_path("rollout"), spec.get_path(path));
    rollout.reject_misspelled_keys(&["strategy"])?;
    strategy.reject_unknown_keys(&["type", "rollingUpdate"])?;
    let limits = strategy.get_path("rollingUpdate");
    limits.reject_unknown_keys(&["maxSurge"])?;
    let type_name = strategy.get_path("type").read_string()?.unwrap_or_default();
    if !matches!(&*type_name, "" | "RollingUpdate") {
        let message = format_unknown_name("strategy", &type_name, ["RollingUpdate"]);
        return Err(strategy.get_path("type").create_error(message));
    }
    let surge = limits.get_path("maxSurge");
    model.copy_field("maxSurge", &surge)?;
    // Upstream parses a string as an integer, and uses 0 if that fails, as for a percentage.
    if let Ok(Some(Value::String(text))) = surge.read_value() {
        let number: u32 = text.parse().unwrap_or(0);
        model.set_key("maxSurge", number)?;
        let note = format!("the controller parses maxSurge \"{text}\" as {number}");
        model.notes.push(note);
    }
    let external = spec.get_path("kubeadmConfigSpec.clusterConfiguration.etcd.external");
    Ok(external.is_set().then(|| EXTERNAL_ETCD.to_owned()))
}

fn selects_control_plane(health_check: &Object) -> bool {
    let requires_label = |expression: &Field| {
        let operator = expression.get_path("operator").read_identifier();
        expression.get_path("key").read_identifier() == CONTROL_PLANE_LABEL
            && matches!(&*operator, "Exists" | "In")
    };
    let labels = health_check.get_path("spec.selector.matchLabels");
    let expressions = health_check.get_path("spec.selector.matchExpressions");
    let expressions = expressions.read_items().unwrap_or_default();
    labels.get_key(CONTROL_PLANE_LABEL).is_set() || expressions.iter().any(requires_label)
}

fn add_scenarios(
    mut model: ParsedModel,
    has_health_check: bool,
    context: &mut ManifestContext,
) -> Result<(), InputError> {
    model.ignores_setting = Some(is_worker_only_override);
    if !has_health_check {
        model.set_key("healthCheck", false)?;
    }
    let keys = json!({"environment": {"failures": 1}});
    let mut failure = model.with_scenario("one failure", &keys)?;
    failure.finalizer = Some(disable_unsafe_health_check);
    let keys = json!({"environment": {"brokenTemplate": true, "edits": 1}});
    let broken = model.with_scenario("a broken template that is corrected", &keys)?;
    context.parsed_models.extend([failure, broken]);
    Ok(())
}

/// Disables `healthCheck` by default if the rollout has a state with two etcd voters (1 replica, or
/// 3 with `maxSurge` 0): remediation is not guaranteed to recover from a failure there.
fn disable_unsafe_health_check(model: &mut ParsedModel) -> Result<(), InputError> {
    let get_value = |key| model.model.get_path(key).map(YamlNode::to_value);
    let find_minimum = |key| match get_value(key)? {
        Value::Array(values) => values.iter().filter_map(Value::as_u64).min(),
        scalar => scalar.as_u64(),
    };
    let [replicas, surge] = ["replicas", "maxSurge"].map(|key| find_minimum(key).unwrap_or(1));
    if get_value("healthCheck").is_none() && replicas + surge <= 3 {
        model.set_key("healthCheck", false)?;
        let note = "healthCheck is disabled: the rollout has a state with 2 etcd voters, where \
            remediation can deadlock; --set healthCheck=true shows the counterexample";
        model.notes.push(note.to_owned());
    }
    Ok(())
}

/// Whether `value` is invalid for a control plane's `key`. A `--set` override applies to every
/// model of a cluster template, so such a value is taken to target only the workers.
fn is_worker_only_override(key: &str, value: &Value) -> bool {
    let is_accepted = |value: &Value| match (key, value.as_u64()) {
        ("replicas", Some(replicas)) => replicas % 2 == 1 && replicas <= 7,
        ("maxSurge", Some(surge)) => surge <= 1,
        _ => !matches!(key, "replicas" | "maxSurge"),
    };
    match value {
        Value::Array(values) => !values.iter().all(is_accepted),
        scalar => !is_accepted(scalar),
    }
}

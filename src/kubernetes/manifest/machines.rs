//! Reads Machine settings from manifests: timeouts, host capacity and preflight checks.

use super::{CLUSTER_API, ManifestContext};
use crate::formatting::format_count;
use crate::input::{InputError, parsed_model::ParsedModel};
use crate::kubernetes::object::{Field, Object};

const CONTROL_PLANE_GROUP: &str = "controlplane.cluster.x-k8s.io";
const METAL3_TEMPLATE: &str = "Metal3MachineTemplate";
const SKIP_PREFLIGHT: &str = "machineset.cluster.x-k8s.io/skip-preflight-checks";
const NO_DRAIN: &str = "machine.cluster.x-k8s.io/exclude-node-draining";
/// Maximum number of minor versions by which a kubelet may be older than its control plane.
const MAX_SKEW: u32 = 3;

/// Returns the annotation `key` from the first of `annotations` that has it.
pub fn find_annotation<'a>(annotations: &[Field<'a>], key: &str) -> Option<Field<'a>> {
    let mut fields = annotations.iter().map(|field| field.get_key(key));
    fields.find(Field::is_set)
}

fn read_optional_string(field: Option<Field>) -> Result<String, InputError> {
    let text = field.map_or(Ok(None), |field| field.read_string())?;
    Ok(text.unwrap_or_default())
}

/// Sets `environment.readyBeforeAvailable` and `drainTimeout` in `model`. Each field is read from
/// the first of `specs` or `annotations` that has it, in either API version.
pub fn copy_timings<'a>(
    specs: &'a [Field],
    annotations: &[Field],
    model: &mut ParsedModel,
) -> Result<(), InputError> {
    let is_nonzero = |paths: &[&str]| -> Result<bool, InputError> {
        let get_fields = |spec: &'a Field| paths.iter().map(move |path| spec.get_path(path));
        let field = specs.iter().flat_map(get_fields).find(Field::is_set);
        Ok(read_optional_string(field)?.contains(|digit| ('1'..='9').contains(&digit)))
    };
    if is_nonzero(&["minReadySeconds"])? {
        model.set_key("environment.readyBeforeAvailable", true)?;
    }
    let has_timeout = is_nonzero(&["nodeDrainTimeout", "deletion.nodeDrainTimeoutSeconds"])?;
    if has_timeout || find_annotation(annotations, NO_DRAIN).is_some() {
        model.set_key("drainTimeout", true)?;
    }
    Ok(())
}

/// Whether the first skip-preflight-checks annotation in `annotations` lists `check` or `All`.
pub fn is_check_skipped(check: &str, annotations: &[Field]) -> Result<bool, InputError> {
    annotations[0].reject_misspelled_keys(&[SKIP_PREFLIGHT])?;
    let skipped = read_optional_string(find_annotation(annotations, SKIP_PREFLIGHT))?;
    let mut names = skipped.split(',').map(str::trim);
    Ok(names.any(|name| name == "All" || name == check))
}

/// Returns a message if a version skew preflight check blocks Machine creation for `object`.
pub fn check_version_skew(
    object: &Object,
    context: &ManifestContext,
) -> Result<Option<String>, InputError> {
    let find_by_name = |group, kind, name: String| {
        let mut candidates = context.list_objects(group, kind).into_iter();
        candidates.find(|candidate| candidate.name == name && candidate.may_share_namespace(object))
    };
    let read = |object: &Object, path| object.get_path(path).read_identifier();
    let cluster = find_by_name(CLUSTER_API, "Cluster", read(object, "spec.clusterName"));
    let find_control_plane = |name| find_by_name(CONTROL_PLANE_GROUP, "KubeadmControlPlane", name);
    let control_plane_name = cluster.map(|cluster| read(cluster, "spec.controlPlaneRef.name"));
    let Some(control_plane) = control_plane_name.and_then(find_control_plane) else {
        return Ok(None);
    };
    let version = read(object, "spec.template.spec.version");
    let max_version = read(control_plane, "spec.version");
    let parse_minor = |version: &str| version.split('.').nth(1)?.parse::<u32>().ok();
    let Some((minor, max_minor)) = parse_minor(&version).zip(parse_minor(&max_version)) else {
        return Ok(None);
    };
    let bootstrap_kind = read(object, "spec.template.spec.bootstrap.configRef.kind");
    let has_kubelet_skew = minor > max_minor || max_minor - minor > MAX_SKEW;
    let has_kubeadm_skew = bootstrap_kind == "KubeadmConfigTemplate" && minor != max_minor;
    for (check, fails) in [
        ("KubernetesVersionSkew", has_kubelet_skew),
        ("KubeadmVersionSkew", has_kubeadm_skew),
    ] {
        if fails && !is_check_skipped(check, &[object.get_path("metadata.annotations")])? {
            return Ok(Some(format!(
                "preflight check {check} blocks Machine creation: version {version}, control plane version {max_version}"
            )));
        }
    }
    Ok(None)
}

/// On Metal3, sets `capacity` to the matching BareMetalHosts, less those other objects may consume.
pub fn copy_capacity<'a>(
    object: &Object,
    context: &mut ManifestContext<'a>,
    model: &mut ParsedModel,
) -> Result<(), InputError> {
    let Some(matching) = find_matching_hosts(object, context)? else {
        return Ok(());
    };
    let all_hosts = context.list_objects("metal3.io", "BareMetalHost");
    if all_hosts.is_empty() {
        let note =
            "assumes a spare host for each surge Machine; use --set capacity=N to limit the hosts";
        model.notes.push(note.to_owned());
        return Ok(());
    }
    let deployments = context.list_objects(CLUSTER_API, "MachineDeployment");
    let control_planes = context.list_objects(CONTROL_PLANE_GROUP, "KubeadmControlPlane");
    let is_matching = |host: &&Object| matching.iter().any(|&other| std::ptr::eq(other, *host));
    let (mut free, mut replicas) = (matching.len(), 0);
    for other in deployments.into_iter().chain(control_planes) {
        // An unset variable in `spec.replicas` is ignored here and reported when `other` is read.
        let size = other.get_path("spec.replicas").read_value();
        let size = size.ok().flatten().unwrap_or(1);
        let hosts = find_matching_hosts(other, context)?.unwrap_or_default();
        let shared = hosts.into_iter().filter(is_matching);
        match std::ptr::eq(other, object) {
            true => replicas = size,
            false => free = free.saturating_sub(shared.count().min(size)),
        }
    }
    all_hosts.iter().for_each(|host| context.mark_used(host));
    let hosts = format_count(matching.len(), "BareMetalHost");
    let message =
        format!("{free} of {hosts} matching the host selector remain after other workloads");
    if free < replicas {
        let reason = format!("{message}, fewer than replicas = {replicas}");
        context.report_unchecked(object, reason);
        return Ok(());
    }
    model.notes.push(message);
    model.set_key("capacity", free)
}

/// Returns the BareMetalHosts that the host selector of `object` matches, or `None` without Metal3.
fn find_matching_hosts<'a>(
    object: &Object,
    context: &ManifestContext<'a>,
) -> Result<Option<Vec<&'a Object>>, InputError> {
    let paths = ["template.spec", "machineTemplate", "machineTemplate.spec"];
    let references = paths.map(|path| object.get_path(&format!("spec.{path}.infrastructureRef")));
    let is_metal3 = |field: &Field| field.get_path("kind").read_identifier() == METAL3_TEMPLATE;
    let Some(reference) = references.into_iter().find(is_metal3) else {
        return Ok(None);
    };
    let mut hosts = context.list_objects("metal3.io", "BareMetalHost");
    hosts.retain(|host| host.may_share_namespace(object));
    let name = reference.get_path("name").read_identifier();
    let is_referenced = |other: &&Object| other.name == name && other.may_share_namespace(object);
    let templates = context.list_objects("infrastructure.cluster.x-k8s.io", METAL3_TEMPLATE);
    let Some(template) = templates.into_iter().find(is_referenced) else {
        return Ok(Some(hosts));
    };
    let selector = template.get_path("spec.template.spec.hostSelector");
    let get_label = |host: &Object, key: &str| {
        let label = host.get_path("metadata.labels").get_key(key);
        label.is_set().then(|| label.read_identifier())
    };
    for (key, value) in selector.get_path("matchLabels").read_entries()? {
        hosts.retain(|host| get_label(host, &key) == Some(value.read_identifier()));
    }
    for term in selector.get_path("matchExpressions").read_items()? {
        let items = term.get_path("values").read_items()?;
        let values: Vec<_> = items.iter().map(Field::read_identifier).collect();
        let operator = term.get_path("operator");
        let (should_match, by_value) = match &*operator.read_identifier().to_lowercase() {
            "in" | "=" | "==" => (true, true),
            "notin" | "!=" => (false, true),
            "exists" => (true, false),
            "!" => (false, false),
            other => return Err(operator.create_error(format!("unsupported operator `{other}`"))),
        };
        let key = term.get_path("key").read_identifier();
        let is_accepted = |value| !by_value || values.contains(&value);
        hosts.retain(|host| get_label(host, &key).is_some_and(is_accepted) == should_match);
    }
    Ok(Some(hosts))
}

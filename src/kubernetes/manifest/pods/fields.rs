//! Classifies pod fields as modelled, irrelevant to rollouts, or unsupported.

use super::diagnostics::{BlockingDiagnostic, WorkloadDiagnostics};
use super::template::{PREFERRED, PodTemplate};
use crate::input::InputError;
use crate::kubernetes::object::Field;

const KNOWN_POD_FIELDS: &str =
    "affinity automountServiceAccountToken containers dnsConfig dnsPolicy
    enableServiceLinks hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride
    imagePullSecrets initContainers nodeSelector os overhead preemptionPolicy priority
    priorityClassName readinessGates resources restartPolicy runtimeClassName schedulerName
    securityContext serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace
    subdomain terminationGracePeriodSeconds tolerations topologySpreadConstraints volumes";

const KNOWN_CONTAINER_FIELDS: &str =
    "args command env envFrom image imagePullPolicy lifecycle livenessProbe name
    ports readinessProbe resizePolicy resources restartPolicy restartPolicyRules securityContext
    startupProbe stdin stdinOnce terminationMessagePath terminationMessagePolicy tty volumeDevices
    volumeMounts workingDir";

/// Label and annotation keys that assign a pod a fixed IP address, a queue or a gang.
const UNSUPPORTED_METADATA_KEYS: [&str; 5] = [
    "cni.projectcalico.org/ipAddrs",
    "cni.projectcalico.org/ipAddrsNoIpam",
    "ovn.kubernetes.io/ip_address",
    "kueue.x-k8s.io/queue-name",
    "scheduling.x-k8s.io/pod-group",
];

/// Returns the non-empty keys of `mapping` that are not in the whitespace-separated `known`.
pub fn find_unknown_keys(mapping: &Field, known: &str) -> Result<Vec<String>, InputError> {
    let is_blank = |field: &Field| {
        let value = field.to_raw_value();
        value.is_null()
            || value == ""
            || value.as_array().is_some_and(Vec::is_empty)
            || value.as_object().is_some_and(|map| map.is_empty())
    };
    let is_known = |key: &str| known.split_whitespace().any(|name| name == key);
    let is_unknown = |(key, field): &(String, Field)| !is_known(key) && !is_blank(field);
    let unknown = mapping.read_entries()?.into_iter().filter(is_unknown);
    Ok(unknown.map(|(key, _)| key).collect())
}

/// Adds a diagnostic for each field of `pod` that is not modelled. `template` is the parsed `pod`.
pub fn check_pod_fields(
    pod: &Field,
    template: &PodTemplate,
    diagnostics: &mut WorkloadDiagnostics,
) -> Result<(), InputError> {
    let spec = pod.get_path("spec");
    for key in find_unknown_keys(&spec, KNOWN_POD_FIELDS)? {
        diagnostics.report_unsupported(format!("pod field {key}"));
    }
    let mut containers = spec.get_path("initContainers").read_items()?;
    containers.extend(spec.get_path("containers").read_items()?);
    for container in containers {
        container.reject_misspelled_keys(&["resources"])?;
        for key in find_unknown_keys(&container, KNOWN_CONTAINER_FIELDS)? {
            diagnostics.report_unsupported(format!("container field {key}"));
        }
    }
    for source in &template.mounts.unknown_sources {
        diagnostics.report_unsupported(format!("volume type {source}"));
    }
    let sections = ["metadata.labels", "metadata.annotations"].map(|path| pod.get_path(path));
    for key in UNSUPPORTED_METADATA_KEYS {
        let has_key = |section: &Field| !section.get_key(key).to_raw_value().is_null();
        if sections.iter().any(has_key) {
            diagnostics.report_unsupported(format!("pod label or annotation {key}"));
        }
    }
    let scheduler = spec.get_path("schedulerName").read_identifier();
    if !["", "default-scheduler"].contains(&scheduler.as_str()) {
        diagnostics.report_unsupported(format!("schedulerName {scheduler}"));
    }
    if spec.get_path("hostNetwork").read_value()? == Some(true) && template.ports.is_empty() {
        diagnostics.add_diagnostic(BlockingDiagnostic::UndeclaredHostPorts);
    }

    for constraint in spec.get_path("topologySpreadConstraints").read_items()? {
        if constraint.get_path("whenUnsatisfiable").read_identifier() == "ScheduleAnyway" {
            let key = constraint.get_path("topologyKey").read_identifier();
            diagnostics.add_note(format!(
                "the topology spread constraint on {key} is ScheduleAnyway, so it is ignored"
            ));
        }
    }
    for kind in ["podAffinity", "podAntiAffinity"] {
        let preferred = spec.get_path(&format!("affinity.{kind}.{PREFERRED}"));
        if !preferred.read_items()?.is_empty() {
            let note = format!("preferred {kind} does not filter nodes, so it is ignored");
            diagnostics.add_note(note);
        }
    }
    if !spec.get_path("readinessGates").read_items()?.is_empty() {
        diagnostics.add_note("readinessGates are assumed to become True");
    }
    Ok(())
}

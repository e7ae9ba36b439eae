//! Reports the assumptions and unsupported settings in a workload's scheduling constraints.

use super::colocated::SchedulingContext;
use super::{diagnostics::WorkloadDiagnostics, workload::PodWorkload};
use crate::input::InputError;
use crate::kubernetes::scheduler::{AccessMode, Scheduling};

/// Namespace annotations that add a node selector to every pod in the namespace.
const NODE_SELECTOR_ANNOTATIONS: [&str; 2] = [
    "openshift.io/node-selector",
    "scheduler.alpha.kubernetes.io/node-selector",
];

impl PodWorkload<'_> {
    /// Also removes from `scheduling` any pod affinity that selects no pod in the input.
    pub(super) fn check_scheduling_rules(
        &self,
        context: &SchedulingContext,
        scheduling: &mut Scheduling,
        diagnostics: &mut WorkloadDiagnostics,
    ) {
        let (template, cluster) = (self.template(), &self.cluster);
        let has_nodes = !cluster.nodes.is_empty();
        let labels = self.object.get_path("spec.template.metadata.labels");
        for key in template.find_hash_labels(&self.selector) {
            if labels.get_key(&key).is_set() {
                let note = format!("label {key} is assumed to change with each revision");
                diagnostics.add_note(note);
            }
        }
        let others = context.other_pods.iter().map(|other| &other.template);
        let identity = &template.identity;
        for other in context.templates.iter().copied().chain(others) {
            for term in template.iter_terms() {
                let result = term.evaluate_match(identity, &other.identity, &cluster.namespaces);
                if result.is_none() {
                    diagnostics.add_note("a namespace is omitted or its labels are not in the input, so it is assumed to match the pod's scheduling terms");
                }
            }
        }
        if scheduling.pod.anti_affinity.len() < template.anti_affinity.len() {
            diagnostics.add_note("an anti-affinity term selects no pod in the input, so it only limits which nodes are eligible");
        }
        for pod in scheduling.earlier.iter_mut().chain([&mut scheduling.pod]) {
            if pod.affinity.iter().any(|term| term.selects.is_empty()) {
                pod.affinity.clear();
                match has_nodes {
                    true => diagnostics.add_blocker("required pod affinity selects no pod in the input; add the workload that it selects"),
                    false => diagnostics.add_note("required pod affinity selects no pod in the input, so `nodes` counts only nodes that satisfy it"),
                }
            }
        }
        if let Ok(usage) = &template.usage
            && let Some(violation) = &usage.limit_range_violation
        {
            diagnostics.add_blocker(violation);
        }
        let class = self.object.get_path("spec.template.spec.runtimeClassName");
        let class = class.read_identifier();
        if !class.is_empty() && (has_nodes || !scheduling.quotas.is_empty()) {
            let feature = format!("the overhead and nodeSelector of RuntimeClass {class}");
            diagnostics.report_unsupported(feature);
        }
        let (name, namespaces) = (&self.object.namespace, cluster.list_objects("Namespace"));
        for namespace in namespaces.iter().filter(|object| object.name == *name) {
            let annotations = namespace.get_path("metadata.annotations");
            let is_set = |key| !annotations.get_key(key).read_identifier().is_empty();
            if has_nodes && NODE_SELECTOR_ANNOTATIONS.into_iter().any(is_set) {
                let feature = format!("the node selector annotation of namespace {name}");
                diagnostics.report_unsupported(feature);
            }
        }
    }

    /// Assumes that a claim missing from the input is ReadWriteOncePod if the rollout never runs
    /// two pods at once. Otherwise removes it from `scheduling` and adds a blocking diagnostic.
    pub(super) fn check_claims(
        &self,
        scheduling: &mut Scheduling,
        diagnostics: &mut WorkloadDiagnostics,
    ) -> Result<(), InputError> {
        let (object, cluster) = (self.object, &self.cluster);
        let replicas = object.get_path("spec.replicas").read_value::<u32>();
        let is_single_replica = object.kind != "DaemonSet"
            && self.find_autoscaler()?.is_none()
            && matches!(replicas, Ok(None | Some(1)));
        let strategy = object.get_path("spec.strategy");
        let read = |path| strategy.get_path(path).read_identifier();
        let deletes_first = object.kind != "Deployment"
            || read("type") == "Recreate"
            || matches!(read("rollingUpdate.maxSurge").as_str(), "0" | "0%")
            || matches!(read("rollingUpdate.maxUnavailable").as_str(), "1" | "100%");
        for claim in &self.template().mounts.claims {
            let known = cluster.find_claim(&object.namespace, claim);
            match (known, is_single_replica && deletes_first) {
                (None, true) => {
                    diagnostics.add_note(format!("PersistentVolumeClaim {claim} is not in the input, so it is assumed to be ReadWriteOncePod"));
                    continue;
                }
                (None, false) => diagnostics.add_blocker(format!("PersistentVolumeClaim {claim} is not in the input and could block the rollout unless it is ReadWriteMany or ReadOnlyMany")),
                (Some(known), false) if known.has_unknown_static_volume()? => {
                    diagnostics.add_blocker(format!("PersistentVolumeClaim {claim} is ReadWriteOnce and could block the rollout unless its volume is a file share; add the PersistentVolume to the input"));
                }
                (Some(_), _) => continue,
            }
            for pod in scheduling.earlier.iter_mut().chain([&mut scheduling.pod]) {
                pod.volumes.retain(|volume| volume.name != *claim);
            }
        }
        let mut volumes = scheduling.pod.volumes.iter();
        if volumes.any(|volume| volume.access == AccessMode::ReadWriteOnce)
            && cluster.list_objects("PersistentVolume").is_empty()
        {
            diagnostics.add_note("the ReadWriteOnce volume is assumed to be attachable to any node; if it has node affinity, add its PersistentVolume and the Nodes to the input");
        }
        Ok(())
    }
}

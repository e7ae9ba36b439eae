//! Reads a Deployment's live ReplicaSets.

use serde_json::Value;

use super::is_deadline_exceeded;
use crate::input::InputError;
use crate::kubernetes::manifest::pods::{LiveRevision, PodOwner, PodTemplate, PodWorkload};
use crate::kubernetes::manifest::pods::{TEMPLATE_HASH, WorkloadDiagnostics};
use crate::kubernetes::object::{Field, Object};
use crate::kubernetes::rollout::pods::Phase;
use crate::systems::deployment::{InitialReplicaSet, ReplicaSetStatus, ScaleAnnotations};

/// Values of a container's `state.waiting.reason` that do not indicate an error.
const NORMAL_WAITING_REASONS: [&str; 3] = ["", "ContainerCreating", "PodInitializing"];

/// A live ReplicaSet. `object` is `None` if the current template has no ReplicaSet yet.
pub struct LiveReplicaSet<'s, 'c, 'a> {
    pub object: Option<&'a Object>,
    pub is_current: bool,
    pub revision: &'s LiveRevision<'c, 'a>,
}

/// Returns `(object, is_current)` for the current ReplicaSet and each non-empty one, oldest first.
pub fn find_live_replica_sets<'a>(
    workload: &PodWorkload<'a>,
) -> Result<Vec<(Option<&'a Object>, bool)>, InputError> {
    let mut objects = workload.cluster.list_replica_sets(workload.object);
    let read_time = |set: &Object| set.get_path("metadata.creationTimestamp").read_identifier();
    objects.sort_by_cached_key(|set| (read_time(set), set.name.clone()));
    let desired = read_template(workload.object);
    let current = objects.iter().position(|set| read_template(set) == desired);
    let mut sets = Vec::new();
    for (index, &object) in objects.iter().enumerate() {
        let spec = read_count(object, "spec.replicas")?;
        let is_empty = read_count(object, "status.replicas")? == 0 && spec == 0;
        if current == Some(index) || !is_empty || !workload.cluster.list_pods(object).is_empty() {
            sets.push((Some(object), current == Some(index)));
        }
    }
    sets.extend((current.is_none() && !objects.is_empty()).then_some((None, true)));
    Ok(sets)
}

pub fn read_revision<'c, 'a>(
    workload: &'c PodWorkload<'a>,
    set: Option<&'a Object>,
) -> Result<LiveRevision<'c, 'a>, InputError> {
    let Some(set) = set else {
        return Ok(LiveRevision {
            name: "new".to_owned(),
            template: workload.template().clone(),
            pods: Vec::new(),
        });
    };
    let number = read_annotation(set, "revision");
    Ok(LiveRevision {
        name: number.map_or(set.name.clone(), |number| format!("rev{number}")),
        template: PodTemplate::from_object(set, &workload.cluster.limit_ranges)?,
        pods: workload.cluster.list_pods(set),
    })
}

pub fn is_node_down(workload: &PodWorkload, name: &str) -> bool {
    let mut nodes = workload.cluster.nodes.iter();
    nodes.any(|node| node.is_not_ready && node.name == name)
}

fn read_template(object: &Object) -> Value {
    let mut template = object.get_path("spec.template").to_raw_value();
    if let Some(Value::Object(labels)) = template.pointer_mut("/metadata/labels") {
        labels.remove(TEMPLATE_HASH);
    }
    template
}

fn read_count(object: &Object, path: &str) -> Result<u16, InputError> {
    Ok(object.get_path(path).read_value()?.unwrap_or(0))
}

fn read_annotation(set: &Object, name: &str) -> Option<u16> {
    let annotations = set.get_path("metadata.annotations");
    let field = annotations.get_key(&format!("deployment.kubernetes.io/{name}"));
    field.read_identifier().parse().ok()
}

fn find_waiting_error(pod: &Object) -> Result<Option<String>, InputError> {
    let mut containers = pod.get_path("status.initContainerStatuses").read_items()?;
    containers.extend(pod.get_path("status.containerStatuses").read_items()?);
    let read_reason = |status: &Field| status.get_path("state.waiting.reason").read_identifier();
    let mut reasons = containers.iter().map(read_reason);
    Ok(reasons.find(|reason| !NORMAL_WAITING_REASONS.contains(&reason.as_str())))
}

impl<'a> LiveReplicaSet<'_, '_, 'a> {
    pub fn to_initial_replica_set(
        &self,
        workload: &PodWorkload<'a>,
        diagnostics: &mut WorkloadDiagnostics,
    ) -> Result<InitialReplicaSet, InputError> {
        let name = &self.revision.name;
        let set = InitialReplicaSet {
            name: name.clone(),
            missing: self.object.is_none(),
            placement: workload.classify_placement(&self.revision.template),
            ..InitialReplicaSet::default()
        };
        let Some(object) = self.object else {
            return Ok(set);
        };
        let failure = self.find_readiness_failure(workload)?;
        if let Some(evidence) = &failure {
            diagnostics.add_note(format!("the pods of {name} are assumed never to become ready, because {evidence}; if they are still starting, take a new snapshot"));
        }
        diagnostics.add_note(format!("{name} is the ReplicaSet {}", object.name));
        let desired = read_annotation(object, "desired-replicas");
        let annotations = desired.zip(read_annotation(object, "max-replicas"));
        let pending = self.iter_unscheduled_pods().count();
        Ok(InitialReplicaSet {
            spec: read_count(object, "spec.replicas")?,
            status: Some(ReplicaSetStatus {
                replicas: read_count(object, "status.replicas")?,
                available: read_count(object, "status.availableReplicas")?,
            }),
            sized_for: annotations.map(|(desired, max)| ScaleAnnotations { desired, max }),
            pending: pending.try_into().unwrap_or(u16::MAX),
            never_ready: failure.is_some(),
            ..set
        })
    }

    pub fn iter_unscheduled_pods(&self) -> impl Iterator<Item = &PodOwner<'_>> {
        let pods = self.revision.pods.iter().copied();
        pods.filter(|pod| pod.node.is_empty() && !pod.terminating)
    }

    /// Returns evidence that the ReplicaSet's pods will never become ready. A snapshot has no
    /// timing information, so a running unready pod is evidence unless another pod is ready.
    fn find_readiness_failure(&self, workload: &PodWorkload) -> Result<Option<String>, InputError> {
        let is_overdue = is_deadline_exceeded(workload.object)?;
        let any_ready = self.revision.pods.iter().any(|pod| pod.ready);
        if any_ready && !self.is_current {
            return Ok(None);
        }
        let no_ready_pod = "no pod of its ReplicaSet is ready";
        for pod in &self.revision.pods {
            let is_on_ready_node = !pod.node.is_empty() && !is_node_down(workload, &pod.node);
            if pod.ready || pod.terminating || !is_on_ready_node {
                continue;
            }
            let (object, name) = (pod.object, &pod.object.name);
            let is_running = object.get_path("status.phase").read_identifier() == "Running";
            return Ok(Some(match find_waiting_error(object)? {
                Some(reason) => format!("{name} is in {reason}"),
                None if is_overdue => format!("{name} is not ready after the progress deadline"),
                None if is_running && !any_ready => format!("{name} is Running and {no_ready_pod}"),
                None => continue,
            }));
        }
        let is_scheduled = self.iter_unscheduled_pods().next().is_none();
        let needs_ready_pod = self.is_current && !any_ready && is_scheduled;
        let set = self.object.filter(|_| needs_ready_pod);
        let failed = set.and_then(|set| workload.cluster.find_failed_pod(set));
        Ok(failed.map(|pod| format!("{} has failed and {no_ready_pod}", pod.name)))
    }

    /// An unready old pod, or a pod on a node that is down, is `Failed`: it may never recover.
    pub fn get_pod_phase(&self, pod: &PodOwner, is_on_down_node: bool) -> Phase {
        match (pod.terminating, pod.ready) {
            (true, _) => Phase::Terminating,
            _ if is_on_down_node => Phase::Failed,
            (_, true) => Phase::Ready,
            _ if self.is_current => Phase::Starting,
            _ => Phase::Failed,
        }
    }
}

//! Normalizes watch events across kinds and API versions.

use std::time::{Duration, SystemTime};
use std::{str::FromStr, sync::Arc};

use serde::Deserialize;

use super::state::{ReplicaSetState, WorkloadSpec, WorkloadStatus};
use super::template::RecordedTemplate;
use crate::input::{InputError, node::YamlNode};
use crate::kubernetes::object::{Kind, Object};
use crate::kubernetes::rollout::{IntOrPercent, pods::Phase};

/// Path of the node affinity field that names the target node of an unscheduled DaemonSet pod.
const TARGET_NODE_PATH: &str = "spec.affinity.nodeAffinity.\
    requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.0.matchFields.0.values.0";

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

pub struct WatchEvent {
    pub version: u64,
    pub time: Option<SystemTime>,
    pub r#type: EventType,
    /// Whether the object comes from the watch's initial list, and so predates the watch.
    pub was_listed: bool,
    pub kind: Kind,
    pub namespace: Arc<str>,
    pub name: Arc<str>,
    pub controller: Option<(Kind, Arc<str>)>,
    pub body: ObservedObject,
}

pub enum ObservedObject {
    Workload(Box<ObservedWorkload>),
    ReplicaSet(ObservedReplicaSet),
    Instance(ObservedInstance),
}

pub struct ObservedWorkload {
    pub generation: u64,
    pub observed_generation: u64,
    pub template: Arc<RecordedTemplate>,
    pub strategy_path: &'static str,
    /// `current` is not resolved yet.
    pub spec: WorkloadSpec,
    /// The revision fields are not resolved yet.
    pub status: WorkloadStatus,
    pub has_min_ready_seconds: bool,
    pub is_deleting: bool,
    /// A DaemonSet's template generation, which its pods carry as a label.
    pub template_generation: Option<String>,
    /// StatefulSet only, as is `update_revision`.
    pub current_revision: String,
    pub update_revision: String,
}

pub struct ObservedReplicaSet {
    pub state: ReplicaSetState,
    pub template: Arc<RecordedTemplate>,
    pub created: Option<SystemTime>,
    pub revision_annotation: Option<u64>,
}

pub struct ObservedInstance {
    /// `None` for a pod that has terminated, or was deleted while unscheduled. A `Failed` pod is
    /// `Starting` here, because only earlier events show that it has been ready.
    pub phase: Option<Phase>,
    pub node: Option<Arc<str>>,
    pub disrupted: bool,
    pub scheduler_message: Option<Arc<str>>,
    /// The `pod-template-generation` and `controller-revision-hash` labels, or empty strings.
    pub labels: [Arc<str>; 2],
}

/// Deduplicates the strings and templates that many events repeat.
#[derive(Default)]
pub struct Interner {
    strings: foldhash::HashSet<Arc<str>>,
    templates: foldhash::HashMap<Box<str>, Arc<RecordedTemplate>>,
}

impl Interner {
    fn intern_string(&mut self, text: &str) -> Arc<str> {
        self.strings.get(text).cloned().unwrap_or_else(|| {
            let text: Arc<str> = text.into();
            self.strings.insert(text.clone());
            text
        })
    }

    fn intern_template(&mut self, object: &Object) -> Result<Arc<RecordedTemplate>, InputError> {
        let json_text = get_text(object, "spec.template").unwrap_or("null");
        if let Some(template) = self.templates.get(json_text) {
            return Ok(template.clone());
        }
        let template = Arc::new(RecordedTemplate::parse(object.clone(), json_text)?);
        self.templates.insert(json_text.into(), template.clone());
        Ok(template)
    }
}

impl WatchEvent {
    /// Returns `None` if the object's kind is unrelated to rollouts. Every field that this reads
    /// must be listed in `filter::RETAINED_KEYS`.
    pub fn from_object(
        r#type: EventType,
        object: &Object,
        interner: &mut Interner,
    ) -> Result<Option<Self>, InputError> {
        use ObservedObject::{Instance, ReplicaSet, Workload};
        let kind = Kind::from_name(&object.kind);
        if kind == Kind::Other {
            return Ok(None);
        }
        if object.name.is_empty() {
            return Err(object.get_path("metadata.name").create_error("is required"));
        }
        let version_field = object.get_path("metadata.resourceVersion");
        let version = version_field.read_identifier();
        let version = version.parse().map_err(|_| {
            let message = format!("`{version}` is not an integer, so the events cannot be ordered");
            version_field.create_error(message)
        })?;
        let controller = object.find_controller()?;
        let controller =
            controller.map(|[kind, name]| (Kind::from_name(&kind), interner.intern_string(&name)));
        let body = match kind {
            Kind::ReplicaSet | Kind::MachineSet => ReplicaSet(read_replica_set(object, interner)?),
            Kind::Pod | Kind::Machine => {
                let is_daemon = matches!(controller, Some((Kind::DaemonSet, _)));
                Instance(read_instance(object, kind, is_daemon, interner)?)
            }
            _ => Workload(Box::new(read_workload(object, kind, interner)?)),
        };
        let has_history = match &body {
            Workload(observed) => observed.observed_generation > 0,
            ReplicaSet(observed) => observed.state.replicas > 0,
            Instance(observed) if observed.phase == Some(Phase::Starting) => {
                kind == Kind::Pod && !get_items(object, "status.conditions").is_empty()
            }
            Instance(observed) => observed.phase > Some(Phase::Starting),
        };
        Ok(Some(Self {
            version,
            time: find_latest_time(object)?,
            r#type,
            was_listed: r#type == EventType::Added && has_history,
            kind,
            namespace: interner.intern_string(&object.namespace),
            name: interner.intern_string(&object.name),
            controller,
            body,
        }))
    }
}

fn get_text<'a>(object: &'a Object, path: &str) -> Option<&'a str> {
    object.node.get_path(path)?.as_str()
}

fn get_items<'a>(object: &'a Object, path: &str) -> &'a [YamlNode] {
    object.node.get_path(path).map_or(&[], YamlNode::items)
}

fn parse_annotation<T: FromStr>(object: &Object, key: &str) -> Option<T> {
    let annotations = object.node.get_path("metadata.annotations")?;
    annotations.get_child(key)?.as_str()?.parse().ok()
}

fn parse_time(text: Option<&str>) -> Option<SystemTime> {
    humantime::parse_rfc3339(text?).ok()
}

/// Returns the latest timestamp in `object`, because watch events have none. The grace period is
/// subtracted from `deletionTimestamp` to get the time of the deletion request.
fn find_latest_time(object: &Object) -> Result<Option<SystemTime>, InputError> {
    let iter_times = |path, key| {
        let items = get_items(object, path).iter();
        items.map(move |item| item.get_child(key)?.as_str())
    };
    let times = iter_times("metadata.managedFields", "time")
        .chain(iter_times("status.conditions", "lastTransitionTime"))
        .chain(iter_times("status.conditions", "lastUpdateTime"))
        .chain([get_text(object, "metadata.creationTimestamp")]);
    let grace_field = object.get_path("metadata.deletionGracePeriodSeconds");
    let grace_period = Duration::from_secs(grace_field.read_or_default::<u32>()?.into());
    let deleted = parse_time(get_text(object, "metadata.deletionTimestamp"))
        .and_then(|end| end.checked_sub(grace_period))
        .filter(|&time| time >= SystemTime::UNIX_EPOCH);
    Ok(parse_time(times.max().flatten()).max(deleted))
}

fn read_workload(
    object: &Object,
    kind: Kind,
    interner: &mut Interner,
) -> Result<ObservedWorkload, InputError> {
    let [spec, status] = ["spec", "status"].map(|key| object.get_path(key));
    let replicas: u16 = match kind {
        Kind::DaemonSet => status.get_key("desiredNumberScheduled").read_or_default()?,
        _ => spec.get_key("replicas").read_value()?.unwrap_or(1),
    };
    let (strategy_type, mut limits) = object.read_strategy()?;
    // Unlike the other controllers, the DaemonSet controller rounds `maxUnavailable` up.
    if let (Kind::DaemonSet, IntOrPercent::Percent(percent)) = (kind, limits.max_unavailable) {
        let count = u32::from(replicas).saturating_mul(percent).div_ceil(100);
        limits.max_unavailable = IntOrPercent::Count(count);
    }
    let strategy_path = object.find_strategy_path();
    let rolling_update = object.get_path(strategy_path).get_key("rollingUpdate");
    let partition = rolling_update.get_key("partition").read_value()?;
    let generation = object.get_path("metadata.generation").read_or_default()?;
    let observed_generation = status.get_key("observedGeneration").read_or_default()?;
    let min_ready_seconds: u32 = spec.get_key("minReadySeconds").read_or_default()?;
    Ok(ObservedWorkload {
        generation,
        observed_generation,
        template: interner.intern_template(object)?,
        strategy_path,
        spec: WorkloadSpec {
            replicas,
            current: 0,
            strategy_type,
            limits,
            paused: spec.get_key("paused").read_or_default()?,
            partition: partition.unwrap_or(0),
            first_ordinal: spec.get_path("ordinals.start").read_or_default()?,
            has_rolling_update: partition.is_some(),
            has_max_unavailable: rolling_update.get_key("maxUnavailable").is_set(),
            parallel: spec.get_key("podManagementPolicy").as_str() == Some("Parallel"),
        },
        status: WorkloadStatus {
            is_observed: observed_generation >= generation,
            replicas: status.get_key("replicas").read_or_default()?,
            updated: status.get_key("updatedReplicas").read_or_default()?,
            available: status.get_key("availableReplicas").read_or_default()?,
            ..WorkloadStatus::default()
        },
        has_min_ready_seconds: kind == Kind::Deployment && min_ready_seconds > 0,
        is_deleting: object.has_deletion_timestamp(),
        template_generation: parse_annotation(object, "deprecated.daemonset.template.generation"),
        current_revision: status.get_key("currentRevision").read_identifier(),
        update_revision: status.get_key("updateRevision").read_identifier(),
    })
}

fn read_replica_set(
    object: &Object,
    interner: &mut Interner,
) -> Result<ObservedReplicaSet, InputError> {
    let spec = object.get_path("spec.replicas").read_value()?.unwrap_or(1);
    let parse_size = |key| parse_annotation(object, key).filter(|_| spec > 0);
    let status = object.get_status();
    Ok(ObservedReplicaSet {
        state: ReplicaSetState {
            spec,
            size_annotations: [
                parse_size("deployment.kubernetes.io/desired-replicas").unwrap_or(0),
                parse_size("deployment.kubernetes.io/max-replicas").unwrap_or(0),
            ],
            replicas: object.get_path("status.replicas").read_or_default()?,
            available: status.get_key("availableReplicas").read_or_default()?,
        },
        template: interner.intern_template(object)?,
        created: parse_time(get_text(object, "metadata.creationTimestamp")),
        revision_annotation: parse_annotation(object, "deployment.kubernetes.io/revision")
            .or_else(|| parse_annotation(object, "machinedeployment.clusters.x-k8s.io/revision")),
    })
}

fn read_instance(
    object: &Object,
    kind: Kind,
    is_daemon: bool,
    interner: &mut Interner,
) -> Result<ObservedInstance, InputError> {
    let is_machine = kind == Kind::Machine;
    let readiness = match object.read_condition(if is_machine { "Available" } else { "Ready" })? {
        // Before Cluster API v1.9, Machines lack `Available`, so `NodeHealthy` is used.
        None if is_machine => object.read_condition("NodeHealthy")?,
        readiness => readiness,
    };
    let node_name = object.get_path("spec.nodeName").read_string()?;
    let mut node = node_name.as_deref().filter(|name| !name.is_empty());
    let is_scheduled = is_machine || node.is_some();
    let pod_phase = get_text(object, "status.phase");
    let has_exited = matches!(pod_phase, Some("Succeeded" | "Failed"));
    let phase = match (object.has_deletion_timestamp(), readiness == Some(true)) {
        _ if !is_machine && has_exited => None,
        (true, true) if is_machine => Some(Phase::TerminatingAvailable),
        (true, _) => is_scheduled.then_some(Phase::Terminating),
        (false, true) => Some(Phase::Ready),
        (false, false) if is_scheduled => Some(Phase::Starting),
        (false, false) => Some(Phase::Unscheduled),
    };
    let mut message = None;
    if !is_scheduled {
        node = get_text(object, TARGET_NODE_PATH).filter(|_| is_daemon);
        if let Some(condition) = object.find_condition("PodScheduled")? {
            message = condition.get_key("message").read_string()?;
        }
    }
    let labels = object.get_path("metadata.labels");
    Ok(ObservedInstance {
        phase,
        node: node.map(|name| interner.intern_string(name)),
        disrupted: object.read_condition("DisruptionTarget")? == Some(true),
        scheduler_message: message.map(|text| interner.intern_string(&text)),
        labels: ["pod-template-generation", "controller-revision-hash"]
            .map(|key| interner.intern_string(&labels.get_key(key).read_identifier())),
    })
}

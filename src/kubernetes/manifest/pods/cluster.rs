//! Index of the nodes, pods and policy objects in the input, shared by all workloads.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use super::namespaces::{NamespaceIndex, can_be_same_namespace};
use super::node::{NodeInfo, find_condition};
use super::{resources::LimitRange, selector::parse_labels};
use super::{template::PodTemplate, volumes::VolumeClaim};
use crate::input::InputError;
use crate::kubernetes::manifest::ManifestContext;
use crate::kubernetes::object::{Field, Object};

/// API group and space-separated kinds of the objects that [`ClusterIndex::list_objects`] returns.
const INDEXED_KINDS: [(&str, &str); 8] = [
    ("", "Node Namespace Pod LimitRange ResourceQuota"),
    ("", "PersistentVolumeClaim PersistentVolume"),
    ("apps", "ReplicaSet"),
    ("batch", "Job"),
    ("policy", "PodDisruptionBudget"),
    ("autoscaling", "HorizontalPodAutoscaler"),
    ("keda.sh", "ScaledObject"),
    ("scheduling.k8s.io", "PriorityClass"),
];

/// API group and kind of each long-running workload resource.
const WORKLOAD_KINDS: [(&str, &str); 6] = [
    ("apps", "Deployment"),
    ("apps", "StatefulSet"),
    ("apps", "DaemonSet"),
    ("", "ReplicationController"),
    ("argoproj.io", "Rollout"),
    ("apps.openshift.io", "DeploymentConfig"),
];

/// Number and location of the pods that an object represents.
#[derive(Clone, Copy, PartialEq)]
pub enum PodDistribution {
    /// This many pods, not yet bound to nodes.
    Unbound(u16),
    /// One pod, bound to [`PodOwner::node`].
    Bound,
    /// One pod on each eligible node.
    Daemon,
    /// One temporary pod of an upgrade hook.
    Hook,
}

/// A workload, an upgrade hook, or a pod that is not in a terminal phase.
pub struct PodOwner<'a> {
    pub object: &'a Object,
    pub template: PodTemplate,
    pub distribution: PodDistribution,
    /// Name of the owning workload, or of `object` if it has no owner.
    pub owner: String,
    /// `spec.nodeName`; empty if unscheduled.
    pub node: String,
    pub terminating: bool,
    pub ready: bool,
    node_eligibility: OnceCell<Vec<bool>>,
}

impl PodOwner<'_> {
    pub fn get_node_eligibility(&self, nodes: &[NodeInfo]) -> &[bool] {
        let requirements = &self.template.requirements;
        let is_eligible = |node| {
            requirements.find_untolerated_taint(node).is_none() && requirements.matches_node(node)
        };
        self.node_eligibility
            .get_or_init(|| nodes.iter().map(is_eligible).collect())
    }

    /// Whether this object is `workload`, a duplicate of `workload`, or one of its pods.
    pub fn is_part_of(&self, workload: &Object) -> bool {
        let is_pod = self.object.kind == "Pod" && self.owner != self.object.name;
        (is_pod || self.object.kind == workload.kind)
            && self.owner == workload.name
            && can_be_same_namespace(&self.object.namespace, &workload.namespace)
    }
}

/// Namespace and name.
type ObjectKey<'a> = (&'a str, String);

fn build_key<'a>(object: &'a Object, name: &str) -> ObjectKey<'a> {
    match object.namespace.as_str() {
        "" => ("default", name.to_owned()),
        namespace => (namespace, name.to_owned()),
    }
}

#[derive(Default)]
pub struct ClusterIndex<'a> {
    pub nodes: Vec<NodeInfo>,
    pub namespaces: NamespaceIndex,
    pub limit_ranges: Vec<LimitRange>,
    pub pod_owners: Vec<PodOwner<'a>>,
    objects: HashMap<&'a str, Vec<&'a Object>>,
    replica_sets_by_owner: HashMap<ObjectKey<'a>, Vec<&'a Object>>,
    pods_by_owner: HashMap<ObjectKey<'a>, Vec<usize>>,
    failed_pod_by_owner: HashMap<ObjectKey<'a>, &'a Object>,
}

impl<'a> ClusterIndex<'a> {
    pub fn from_manifests(context: &mut ManifestContext<'a>) -> Result<Self, InputError> {
        let mut cluster = Self::default();
        for (group, kinds) in INDEXED_KINDS {
            for kind in kinds.split(' ') {
                let objects = context.list_objects(group, kind);
                objects.iter().for_each(|object| context.mark_used(object));
                cluster.objects.insert(kind, deduplicate_objects(objects));
            }
        }
        for node in cluster.list_objects("Node").to_vec() {
            cluster.nodes.push(NodeInfo::from_object(node)?);
        }
        for namespace in cluster.list_objects("Namespace").to_vec() {
            let labels = parse_labels(&namespace.get_path("metadata.labels"))?;
            cluster.namespaces.0.insert(namespace.name.clone(), labels);
        }
        for range in cluster.list_objects("LimitRange").to_vec() {
            cluster.limit_ranges.extend(LimitRange::parse_items(range)?);
        }
        for replica_set in cluster.list_objects("ReplicaSet").to_vec() {
            let (kind, name) = get_owner_reference(replica_set).unwrap_or_default();
            if kind == "Deployment" {
                let key = build_key(replica_set, &name);
                let owned = cluster.replica_sets_by_owner.entry(key).or_default();
                owned.push(replica_set);
            }
        }
        for object in [cluster.list_objects("Pod"), cluster.list_objects("Job")].concat() {
            if let Err(error) = cluster.add_pod(object) {
                context.errors.push((object.format_title(), error));
            }
        }
        let pods = cluster.pod_owners.iter();
        let running: HashSet<_> = pods.map(|pod| build_key(pod.object, &pod.owner)).collect();
        for (group, kind) in WORKLOAD_KINDS {
            for object in deduplicate_objects(context.list_objects(group, kind)) {
                let is_running = running.contains(&build_key(object, &object.name));
                if !is_running && object.get_path("spec.template.spec").is_set() {
                    // The workload's own check reports an error; the others must still be checked.
                    let _ = cluster.add_workload(object);
                }
            }
        }
        Ok(cluster)
    }

    fn add_pod_owner(
        &mut self,
        object: &'a Object,
        distribution: PodDistribution,
        owner: String,
    ) -> Result<(), InputError> {
        self.pod_owners.push(PodOwner {
            object,
            template: PodTemplate::from_object(object, &self.limit_ranges)?,
            distribution,
            owner,
            node: object.get_path("spec.nodeName").read_identifier(),
            terminating: object.get_path("metadata.deletionTimestamp").is_set(),
            ready: find_condition(object, "Ready")?
                .is_some_and(|ready| ready.get_path("status").read_identifier() == "True"),
            node_eligibility: OnceCell::new(),
        });
        Ok(())
    }

    fn add_workload(&mut self, object: &'a Object) -> Result<(), InputError> {
        let replicas = object.get_path("spec.replicas");
        let distribution = match self.find_autoscaler(object)? {
            _ if object.kind == "DaemonSet" => PodDistribution::Daemon,
            Some(autoscaler) => PodDistribution::Unbound(autoscaler.min),
            None => PodDistribution::Unbound(replicas.read_value()?.unwrap_or(1)),
        };
        self.add_pod_owner(object, distribution, object.name.clone())
    }

    /// Ignores a Pod or Job that completes (freeing its resources), unless it is an upgrade hook.
    fn add_pod(&mut self, object: &'a Object) -> Result<(), InputError> {
        let annotations = object.get_path("metadata.annotations");
        let read_annotation = |key| annotations.get_key(key).read_identifier();
        let helm_hook = read_annotation("helm.sh/hook");
        let argo_hook = read_annotation("argocd.argoproj.io/hook");
        let is_sync_phase = |phase: &str| phase.trim().ends_with("Sync");
        if helm_hook.contains("-upgrade") || argo_hook.split(',').any(is_sync_phase) {
            return self.add_pod_owner(object, PodDistribution::Hook, object.name.clone());
        }
        let (kind, name) = get_owner_reference(object).unwrap_or_default();
        let owner_key = build_key(object, &name);
        let phase = object.get_path("status.phase").read_identifier();
        if phase == "Failed" && kind == "ReplicaSet" {
            self.failed_pod_by_owner.insert(owner_key.clone(), object);
        }
        let is_terminal = phase == "Failed" || phase == "Succeeded";
        let is_hook = !helm_hook.is_empty() || !argo_hook.is_empty();
        if is_terminal || is_hook || object.kind == "Job" || kind == "Job" {
            return Ok(());
        }
        let distribution = match object.get_path("spec.nodeName").read_identifier().as_str() {
            "" => PodDistribution::Unbound(1),
            _ => PodDistribution::Bound,
        };
        let workload = match &kind[..] {
            "ReplicaSet" => name.rsplit_once('-').map_or(&name[..], |parts| parts.0),
            "" | "Node" => &object.name,
            _ => &name,
        };
        self.add_pod_owner(object, distribution, workload.to_owned())?;
        if kind == "ReplicaSet" {
            let pods = self.pods_by_owner.entry(owner_key).or_default();
            pods.push(self.pod_owners.len() - 1);
        }
        Ok(())
    }

    pub fn list_objects(&self, kind: &str) -> &[&'a Object] {
        self.objects.get(kind).map_or(&[], Vec::as_slice)
    }

    /// Returns the objects of `kind` that may be in `namespace`, including those with no namespace.
    pub fn list_in_namespace(
        &self,
        kind: &str,
        namespace: &str,
    ) -> impl Iterator<Item = &'a Object> {
        let objects = self.list_objects(kind).iter().copied();
        objects.filter(move |object| can_be_same_namespace(&object.namespace, namespace))
    }

    pub fn find_claim(&self, namespace: &str, name: &str) -> Option<VolumeClaim<'a>> {
        let mut claims = self.list_in_namespace("PersistentVolumeClaim", namespace);
        let object = claims.find(|claim| claim.name == name)?;
        let volumes = self.list_objects("PersistentVolume");
        Some(VolumeClaim::new(object, volumes))
    }

    /// Returns a pod of `replica_set` in phase `Failed`, such as one rejected by kubelet admission.
    pub fn find_failed_pod(&self, replica_set: &'a Object) -> Option<&'a Object> {
        let key = build_key(replica_set, &replica_set.name);
        self.failed_pod_by_owner.get(&key).copied()
    }

    pub fn list_replica_sets(&self, deployment: &'a Object) -> Vec<&'a Object> {
        let key = build_key(deployment, &deployment.name);
        let owned = self.replica_sets_by_owner.get(&key);
        owned.cloned().unwrap_or_default()
    }

    pub fn list_pods(&self, replica_set: &'a Object) -> Vec<&PodOwner<'a>> {
        let key = build_key(replica_set, &replica_set.name);
        let indices = self.pods_by_owner.get(&key).into_iter().flatten();
        indices.map(|&index| &self.pod_owners[index]).collect()
    }

    /// Returns the priority of pods of `template`, or `None` if it is unknown.
    pub fn resolve_priority(&self, template: &PodTemplate) -> Option<i64> {
        let mut classes = self.list_objects("PriorityClass").iter();
        let read_value = |class: &&Object| class.get_path("value").read_value().ok().flatten();
        let is_default = |class: &&&Object| class.get_path("globalDefault").to_raw_value() == true;
        let can_preempt =
            |class: &Object| class.get_path("preemptionPolicy").read_identifier() != "Never";
        match template.priority_class.as_str() {
            _ if template.priority.is_some() => template.priority,
            "system-node-critical" => Some(2_000_001_000),
            "system-cluster-critical" => Some(2_000_000_000),
            "" => classes.find(is_default).map_or(Some(0), read_value),
            name => read_value(classes.find(|class| class.name == name && can_preempt(class))?),
        }
    }
}

/// Keeps the first object of each namespace and name.
fn deduplicate_objects(mut objects: Vec<&Object>) -> Vec<&Object> {
    let mut seen = HashSet::new();
    objects
        .retain(|object| object.name.is_empty() || seen.insert((&object.namespace, &object.name)));
    objects
}

/// Returns the kind and name of the controller of `object`, or else of its first owner.
fn get_owner_reference(object: &Object) -> Option<(String, String)> {
    let owners = object.get_path("metadata.ownerReferences");
    let owners = owners.read_items().ok()?;
    let is_controller = |owner: &&Field| owner.get_path("controller").to_raw_value() == true;
    let owner = owners.iter().find(is_controller).or(owners.first())?;
    let read = |key| owner.get_path(key).read_identifier();
    Some((read("kind"), read("name")))
}

//! The `scheduling` model key: nodes, quotas and pod scheduling constraints.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::resources::{ResourceList, get_pod_request};
use crate::kubernetes::rollout::pods::Phase;
use crate::kubernetes::rollout::revisions::{MAX_REVISIONS, Revision};
use crate::planner::is_default;

/// Topology key for which each node is a separate domain.
pub const HOSTNAME: &str = "kubernetes.io/hostname";
/// Selects pods with the same template as the pod that has the rule.
pub const SAME_REVISION: &str = "same-revision";
/// Selects the workload's pods of all other unnamed revisions.
pub const OTHER_REVISIONS: &str = "other-revisions";
/// Maximum length of `scheduling.neighbours`.
pub const MAX_COLOCATED_WORKLOADS: usize = u64::BITS as usize - MAX_REVISIONS;

/// Scheduling constraints. If empty, any pod can run on any node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Scheduling {
    /// Constraints of the workload's pods.
    #[serde(skip_serializing_if = "is_default")]
    pub pod: PodRules,
    /// Constraints of the first revisions, oldest first, if they differ from `pod`.
    #[serde(skip_serializing_if = "is_default")]
    pub earlier: Vec<PodRules>,
    /// Explicit list of nodes, if they are not all identical.
    #[serde(skip_serializing_if = "is_default")]
    pub nodes: Vec<NodeSpec>,
    /// If `nodes` is empty: the number of domains in each topology other than hostname. Nodes are
    /// assigned round-robin. By default each node is a separate domain.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "u16")]
    pub zones: Option<u16>,
    /// If `nodes` is empty: the allocatable resources of each node.
    #[serde(rename = "room", skip_serializing_if = "is_default")]
    pub allocatable: ResourceList,
    /// Pods of other workloads.
    #[serde(skip_serializing_if = "is_default")]
    pub neighbours: Vec<ColocatedWorkload>,
    /// ResourceQuota limits on the workload's pods.
    #[serde(skip_serializing_if = "is_default")]
    pub quotas: Vec<Quota>,
}

/// Requests and constraints of a pod. Selectors are `same-revision`, `other-revisions` or a `name`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct PodRules {
    /// Name by which other rules select this pod.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Resource requests: CPU in millicores, memory in bytes, others in units.
    #[serde(skip_serializing_if = "is_default")]
    pub requests: ResourceList,
    /// Required anti-affinity: the pod never shares a domain with a selected pod.
    #[serde(skip_serializing_if = "is_default")]
    pub anti_affinity: Vec<AffinitySpec>,
    /// Required affinity: each term's domain must contain a pod that all terms select.
    #[serde(skip_serializing_if = "is_default")]
    pub affinity: Vec<AffinitySpec>,
    /// Topology spread constraints with `whenUnsatisfiable: DoNotSchedule`.
    #[serde(skip_serializing_if = "is_default")]
    pub spread: Vec<SpreadSpec>,
    /// Pods whose host ports conflict with those of this pod.
    #[serde(skip_serializing_if = "is_default")]
    pub shares_ports_with: Vec<String>,
    /// Volumes with restricted access modes.
    #[serde(skip_serializing_if = "is_default")]
    pub volumes: Vec<Volume>,
    /// Nodes on which the pod can never be scheduled.
    #[serde(rename = "closed", skip_serializing_if = "is_default")]
    pub unschedulable: Vec<UnschedulableNodes>,
}

impl PodRules {
    /// Returns the request for `resource`. The default is 1 for `pods`, otherwise 0.
    pub fn get_request(&self, resource: &str) -> u64 {
        get_pod_request(&self.requests, resource)
    }

    /// Whether pods on one node can prevent this pod from running on another node.
    pub fn has_cross_node_constraints(&self) -> bool {
        self.iter_multi_node_topologies().next().is_some()
            || !self.spread.is_empty()
            || !self.volumes.is_empty()
    }

    /// Iterates over the topology keys other than hostname that the rules use.
    pub fn iter_multi_node_topologies(&self) -> impl Iterator<Item = &String> {
        let terms = self.anti_affinity.iter().chain(&self.affinity);
        let spread = self.spread.iter().map(|spread| &spread.topology);
        let keys = terms.map(|term| &term.topology).chain(spread);
        keys.filter(|key| *key != HOSTNAME)
    }
}

/// A pod affinity or anti-affinity term.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AffinitySpec {
    /// Topology key: a node label, or `kubernetes.io/hostname`.
    pub topology: String,
    /// The selected pods.
    pub selects: Vec<String>,
}

/// A topology spread constraint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SpreadSpec {
    /// Topology key: a node label, or `kubernetes.io/hostname`.
    pub topology: String,
    /// The pods that the constraint counts.
    pub selects: Vec<String>,
    /// Maximum difference between a domain's pod count and the global minimum.
    pub max_skew: u32,
    /// With fewer domains than this, the global minimum is 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub min_domains: u32,
    /// Nodes that are excluded from the skew calculation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignores: Vec<String>,
}

/// A volume, shared by all pods that list it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Volume {
    /// Name of the claim or disk.
    pub name: String,
    /// Access mode.
    pub access: AccessMode,
}

/// Restriction on concurrent use of a volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AccessMode {
    /// Pods of one node only. The scheduler ignores this, so a pod on another node waits for the
    /// volume to detach.
    ReadWriteOnce,
    /// One pod only.
    ReadWriteOncePod,
    /// One pod per node, as with a writable disk declared inline in the pod spec.
    InlineDisk,
}

/// Nodes on which a pod can never be scheduled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct UnschedulableNodes {
    /// Node names.
    pub nodes: Vec<String>,
    /// Reason shown after the node name, such as `has untolerated taint gpu`.
    #[serde(rename = "because")]
    pub reason: String,
}

/// One node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct NodeSpec {
    /// Node name, used in rules and traces.
    pub name: String,
    /// Node labels, which give the domain for each topology key.
    #[serde(skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// Allocatable resources. An omitted resource is unlimited.
    #[serde(rename = "room", skip_serializing_if = "is_default")]
    pub allocatable: ResourceList,
}

/// Pods of another workload. They are never rescheduled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct ColocatedWorkload {
    /// Name and constraints of the pods.
    pub pod: PodRules,
    /// Number of unbound pods, which may start on any feasible node.
    #[serde(skip_serializing_if = "is_default")]
    pub count: u16,
    /// Node name of each bound pod.
    #[serde(rename = "on", skip_serializing_if = "is_default")]
    pub node_names: Vec<String>,
    /// The pod belongs to a hook Job that must be schedulable before the rollout starts.
    #[serde(skip_serializing_if = "is_default")]
    pub hook: bool,
}

/// One limit of a ResourceQuota.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Quota {
    /// Name of the ResourceQuota.
    pub name: String,
    /// `pods`, or a key of a pod's `requests`.
    pub resource: String,
    /// The hard limit.
    pub hard: u64,
    /// Amount used by other workloads.
    #[serde(skip_serializing_if = "is_default")]
    pub used: u64,
}

impl Quota {
    /// Returns the total usage if the workload has `count` pods with the requests of `pod`.
    pub fn compute_usage(&self, pod: &PodRules, count: u64) -> u64 {
        let workload_usage = pod.get_request(&self.resource).saturating_mul(count);
        self.used.saturating_add(workload_usage)
    }
}

/// A node in the initial state of a snapshot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct StartNode {
    /// Node name, used in traces.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// The workload's pods on this node.
    pub pods: Vec<StartPod>,
    /// Revisions whose pods can never be scheduled on this node.
    #[serde(rename = "bars", skip_serializing_if = "is_default")]
    pub excluded_revisions: Vec<Revision>,
    /// Reason for `bars`, such as `is cordoned`.
    #[serde(rename = "because", skip_serializing_if = "is_default")]
    pub reason: String,
    /// The node is NotReady: it accepts no pods, and its pods never become ready or finish
    /// terminating.
    #[serde(rename = "dead", skip_serializing_if = "is_default")]
    pub is_not_ready: bool,
}

/// A scheduled pod in the initial state of a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StartPod {
    /// Index of the ReplicaSet that owns the pod.
    pub set: Revision,
    /// Lifecycle phase of the pod.
    pub phase: Phase,
}

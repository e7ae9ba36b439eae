//! The messages between rollcheck and a suite, as `docs/reconciler-protocol.md` describes them.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;
use ustr::Ustr;

use super::objects::{Object, ObjectId, ObjectSet, Selector};
use super::state::Action;
use crate::model::{BoundedMetric, InstanceStatus};

#[derive(Serialize)]
pub struct Request<'a> {
    #[serde(flatten)]
    pub query: &'a Query,
    pub scenario: &'a str,
    pub replicas: u16,
    pub timers: u8,
    pub objects: &'a [Object],
    /// The objects whose IDs the process has not sent or received yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub definitions: Vec<&'a RawValue>,
}

#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase"
)]
pub enum Query {
    List,
    Setup,
    Observe,
    Restart,
    Event {
        write: [Option<Object>; 2],
    },
    Write {
        write: [Option<Object>; 2],
        actor: WriteActor,
        relaxation: BoundRelaxation,
    },
    Rule {
        index: usize,
        subject: Object,
    },
    Edit {
        index: usize,
    },
    Reconcile {
        history: Vec<RecordedReconcile>,
        fault: Option<CallFault>,
        stale_kind: Option<Ustr>,
        #[serde(serialize_with = "serialize_object_set")]
        stale_objects: ObjectSet,
    },
    Replay {
        step: Option<Action>,
        process_memory: bool,
    },
}

impl Query {
    /// Returns every object whose ID is in the query.
    pub fn list_objects(&self) -> Vec<&Object> {
        match self {
            Self::Event { write } | Self::Write { write, .. } => write.iter().flatten().collect(),
            Self::Rule { subject, .. } => vec![subject],
            Self::Reconcile {
                history,
                stale_objects,
                ..
            } => {
                let calls = history.iter().flat_map(|reconcile| &reconcile.calls);
                let read_objects = calls.flat_map(|call| &call.objects);
                read_objects.chain(stale_objects.iter()).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(self.id)
    }
}

fn serialize_object_set<S: Serializer>(set: &ObjectSet, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(set.iter())
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedReconcile {
    pub task: Ustr,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub payload: Ustr,
    pub created_count: u16,
    pub timers: u8,
    pub stale_kind: Option<Ustr>,
    pub calls: Vec<RecordedCall>,
}

#[derive(Serialize)]
pub struct RecordedCall {
    pub name: Ustr,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<CallFault>,
    pub objects: Vec<Object>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CallFault {
    /// The call fails before it takes effect.
    Error,
    /// The call fails after it takes effect.
    Timeout,
    Conflict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WriteActor {
    Controller,
    Environment,
    User,
    Failure,
}

/// The state of the suite's bounds monitor, which only the suite interprets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct BoundRelaxation {
    #[serde(skip_serializing_if = "Option::is_none")]
    max_total: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    min_available: Option<i32>,
    lost_count: i32,
}

#[derive(Deserialize)]
pub struct Response<Answer> {
    pub error: Option<String>,
    #[serde(default)]
    pub definitions: Vec<Box<RawValue>>,
    #[serde(default)]
    pub reads: Vec<Selector>,
    pub answer: Option<Answer>,
}

/// The IDs before and after a write, with 0 for no object.
pub type WriteIds = [ObjectId; 2];

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SetupAnswer {
    pub objects: Vec<ObjectId>,
    pub tasks: Vec<TaskDescription>,
    pub rules: Vec<RuleDescription>,
    pub edits: Vec<String>,
    pub invariants: Vec<PropertyDescription>,
    pub has_bounds: bool,
    pub constant_kinds: Vec<Ustr>,
    pub assumptions: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskDescription {
    pub name: Ustr,
    #[serde(default)]
    pub queue: Vec<Ustr>,
    pub created_count: u16,
}

/// One item that a watch adds to a work queue.
#[derive(Clone, Copy, Deserialize)]
pub struct QueueItem {
    pub task: Ustr,
    /// The JSON of a request that has more than a namespace and a name, or "".
    #[serde(default)]
    pub payload: Ustr,
}

#[derive(Deserialize)]
pub struct RuleDescription {
    pub name: Ustr,
    /// `None` matches every kind.
    pub kind: Option<Ustr>,
    pub actor: WriteActor,
}

#[derive(Deserialize)]
pub struct PropertyDescription {
    pub name: Ustr,
    pub description: Ustr,
}

#[derive(Deserialize)]
pub struct Violation {
    pub property: Ustr,
    #[serde(default)]
    pub excess: i64,
    pub message: String,
}

#[derive(Deserialize)]
pub struct Observation {
    /// The reason why the rollout is not complete.
    pub unfinished: Option<String>,
    #[serde(default)]
    pub violations: Vec<Violation>,
}

#[derive(Deserialize)]
pub struct WriteVerdict {
    #[serde(default)]
    pub violations: Vec<Violation>,
    #[serde(default)]
    pub relaxation: BoundRelaxation,
}

#[derive(Deserialize)]
pub struct ReconcileAnswer {
    #[serde(default)]
    pub calls: Vec<CallAnswer>,
    pub result: ReconcileResult,
}

#[derive(Deserialize)]
pub struct CallAnswer {
    #[serde(flatten)]
    pub info: CallInfo,
    #[serde(default)]
    pub reads: Vec<Selector>,
    #[serde(default)]
    pub writes: Vec<WriteIds>,
}

/// The part of an API call that does not depend on its response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct CallInfo {
    /// Unique within the reconcile.
    pub name: Ustr,
    /// Whether it reads from the informer cache.
    #[serde(default)]
    pub cached: bool,
    /// Whether it reads a kind that never changes.
    #[serde(default)]
    pub constant: bool,
    /// Whether it is a write with a resourceVersion.
    #[serde(default)]
    pub conditional: bool,
}

#[derive(Clone, Debug, Default, Eq, Deserialize)]
#[serde(default)]
pub struct ReconcileResult {
    pub requeue: bool,
    pub error: Option<String>,
    pub panic: Option<String>,
}

/// Ignores the messages, which may contain addresses or durations.
impl PartialEq for ReconcileResult {
    fn eq(&self, other: &Self) -> bool {
        let get_outcome = |result: &Self| {
            (
                result.requeue,
                result.error.is_some(),
                result.panic.is_some(),
            )
        };
        get_outcome(self) == get_outcome(other)
    }
}

/// One step on objects with real metadata, and the state after it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ReplayAnswer {
    pub enabled: bool,
    /// The object before and after each write, or `null`.
    pub writes: Vec<[Value; 2]>,
    pub result: Option<ReconcileResult>,
    pub violations: Vec<Violation>,
    pub instances: Vec<Instance>,
    pub metrics: Vec<BoundedMetric>,
    pub diagnosis: Vec<String>,
}

#[derive(Deserialize)]
pub struct Instance {
    pub name: String,
    pub group: String,
    pub phase: InstanceStatus,
}

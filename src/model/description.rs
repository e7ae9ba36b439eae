//! Human-readable descriptions of executions, shared by all report formats.

use std::fmt::Debug;

use serde::{Deserialize, Serialize};

use super::ApiWrite;

/// A finite execution: `actions[i]` leads from `states[i]` to `states[i + 1]`.
#[derive(Debug)]
pub struct Execution<State, Action> {
    /// Has `actions.len() + 1` elements.
    pub states: Vec<State>,
    /// In execution order.
    pub actions: Vec<Action>,
}

impl<State, Action: Copy> Execution<State, Action> {
    /// Creates an execution with no steps.
    pub fn new(initial: State) -> Self {
        let states = vec![initial];
        let actions = Vec::new();
        Self { states, actions }
    }

    /// Iterates over `(before, action, after)` triples.
    pub fn iter_steps(&self) -> impl Iterator<Item = (&State, Action, &State)> {
        let pairs = self.states.array_windows().zip(&self.actions);
        pairs.map(|([before, after], &action)| (before, action, after))
    }

    /// Returns the final state.
    pub fn last_state(&self) -> &State {
        &self.states[self.actions.len()]
    }
}

/// Converts the steps of one execution, in order, to messages and state snapshots.
pub trait TraceDescriber<State, Action: Copy>: Sized {
    /// Explains the column format, such as `status/spec, then the actual Machines`.
    fn legend(&self) -> &str;

    /// Returns the actor's name, and a message that starts with a verb and includes the reason.
    /// Appends the step's API writes to `writes`.
    fn describe_step(
        &mut self,
        before: &State,
        action: Action,
        after: &State,
        writes: &mut Vec<ApiWrite>,
    ) -> (String, String);

    /// Returns a snapshot of `state`, the result of the most recently described step.
    fn create_snapshot(&self, state: &State) -> StateSnapshot;

    /// Returns one message per reason why the final state is not `Progress::Done`.
    fn diagnose_state(&mut self, _state: &State) -> Vec<String> {
        Vec::new()
    }

    /// Describes every step of `execution`.
    fn describe_trace(mut self, execution: &Execution<State, Action>) -> TraceDescription {
        let start = self.create_snapshot(&execution.states[0]);
        let create_step = |(before, action, after)| {
            let mut writes = Vec::new();
            let (actor, action) = self.describe_step(before, action, after, &mut writes);
            let state = self.create_snapshot(after);
            TraceStep {
                actor,
                action,
                writes,
                state,
            }
        };
        TraceDescription {
            start,
            steps: execution.iter_steps().map(create_step).collect(),
            legend: self.legend().to_owned(),
            diagnosis: self.diagnose_state(execution.last_state()),
        }
    }
}

/// Prints actions and states in their `Debug` form. The field is the actor name of every step.
pub(super) struct DebugDescriber(pub &'static str);

impl<State: Debug, Action: Copy + Debug> TraceDescriber<State, Action> for DebugDescriber {
    fn legend(&self) -> &str {
        "the state after each step"
    }

    fn describe_step(
        &mut self,
        _: &State,
        action: Action,
        _: &State,
        _: &mut Vec<ApiWrite>,
    ) -> (String, String) {
        (self.0.to_owned(), format!("{action:?}"))
    }

    fn create_snapshot(&self, state: &State) -> StateSnapshot {
        let mut snapshot = StateSnapshot::default();
        snapshot.columns.push(Column {
            name: "state".to_owned(),
            observed: format!("{state:?}"),
            ..Column::default()
        });
        snapshot
    }
}

/// The messages and state snapshots of an execution.
#[derive(Clone, Debug, Default)]
pub struct TraceDescription {
    /// The initial state.
    pub start: StateSnapshot,
    /// One step per action.
    pub steps: Vec<TraceStep>,
    /// Explains the column format, such as `status/spec, then the actual Machines`.
    pub legend: String,
    /// Reasons why the final state is not `Progress::Done`. Shown if `converges` is violated.
    pub diagnosis: Vec<String>,
}

/// The description of one step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TraceStep {
    /// The actor's name, such as `MachineSet v2`.
    pub actor: String,
    /// The action and its reason, starting with a verb. Any further lines are details.
    pub action: String,
    /// The API writes of the step, in request order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<ApiWrite>,
    /// The state after the step.
    pub state: StateSnapshot,
}

/// The displayed form of one state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StateSnapshot {
    /// Each column keeps its `name` throughout a trace, but may be absent from some snapshots.
    pub columns: Vec<Column>,
    /// The metrics on which properties set a bound.
    #[serde(rename = "gauges")]
    pub metrics: Vec<BoundedMetric>,
}

/// The state of one ReplicaSet, MachineSet, node or component.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// The column heading, such as `v2`.
    pub name: String,
    /// A short form of the state that controllers observe, such as `0/1`.
    #[serde(rename = "seen")]
    pub observed: String,
    /// The available count in the object's status, unless `observed` includes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub available: Option<i64>,
    /// The instances that actually exist.
    pub groups: Vec<InstanceGroup>,
}

/// Instances in the same phase.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InstanceGroup {
    /// Selects the symbol in reports.
    #[serde(rename = "mark")]
    pub status: InstanceStatus,
    /// The system-specific phase name, for the legend.
    pub phase: String,
    /// The number of instances.
    pub count: usize,
    /// The instance names, truncated to the first 12.
    pub names: Vec<String>,
}

impl InstanceGroup {
    /// Limits trace size: a large system would otherwise repeat thousands of names at every step.
    const MAX_NAMES: usize = 12;

    /// Returns `None` if `names` is empty.
    pub fn from_names(
        status: InstanceStatus,
        phase: &str,
        names: impl ExactSizeIterator<Item = String>,
    ) -> Option<Self> {
        let count = names.len();
        (count > 0).then(|| Self {
            status,
            phase: phase.to_owned(),
            count,
            names: names.take(Self::MAX_NAMES).collect(),
        })
    }
}

/// The display category of an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum InstanceStatus {
    /// Available, applied or finished.
    Ready,
    /// Created, but not ready yet.
    Starting,
    /// Being updated in place.
    Updating,
    /// Unscheduled, or not started.
    Waiting,
    /// Failed.
    Failed,
    /// Being deleted.
    #[serde(rename = "leaving")]
    Terminating,
}

/// A metric and the bound that a property sets on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BoundedMetric {
    /// The name of the property that defines `bound`.
    pub property: String,
    /// The metric's label, such as `Machines`.
    pub name: String,
    /// The value in this state.
    pub value: i64,
    /// The effective bound in this state.
    pub bound: i64,
    /// The derivation of `bound`, such as `replicas 3 - maxUnavailable 1 - 1 failed`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub formula: String,
}

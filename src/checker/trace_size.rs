//! Estimates the memory use of traces, which store a state snapshot per step.

use super::{Model, RunBudget};
use crate::model::{BoundedMetric, Column, Execution, InstanceGroup, StateSnapshot, StoredStep};
use crate::model::{System, Trace};

/// Bytes of a short string or vector, including allocator overhead.
const ALLOCATION_BYTES: usize = 48;
/// Includes the step's message and its action as JSON.
const BYTES_PER_STEP: usize = size_of::<StoredStep>() + 500;
/// Traces up to this size are fast to build, and are built even after the deadline.
const MAX_BYTES_AFTER_TIMEOUT: usize = 32 << 20;

fn estimate_snapshot_bytes(snapshot: &StateSnapshot) -> usize {
    let group = |group: &InstanceGroup| {
        2 * (size_of::<InstanceGroup>() + ALLOCATION_BYTES)
            + group.names.len() * (size_of::<String>() + ALLOCATION_BYTES)
    };
    let column = |column: &Column| {
        size_of::<Column>() + 3 * ALLOCATION_BYTES + column.groups.iter().map(group).sum::<usize>()
    };
    snapshot.columns.iter().map(column).sum::<usize>()
        + snapshot.metrics.len() * (size_of::<BoundedMetric>() + 2 * ALLOCATION_BYTES)
}

pub fn estimate_trace_bytes(trace: &Trace) -> usize {
    let snapshots = trace.steps.iter().map(|step| &step.description.state);
    trace.steps.len() * BYTES_PER_STEP + snapshots.map(estimate_snapshot_bytes).sum::<usize>()
}

impl RunBudget {
    pub fn get_trace_memory_limit(&self) -> usize {
        (self.max_memory / 4).max(1 << 20)
    }
}

impl<S: System> Model<S> {
    pub(super) fn can_build_trace(&self, step_count: usize, budget: &RunBudget) -> bool {
        let start = Execution::new(self.initial_states[0].clone());
        let snapshot_bytes = estimate_snapshot_bytes(&self.system.describe_trace(&start).start);
        // The factor 3 covers snapshot growth and the states retained while the trace is built.
        let bytes = step_count * (BYTES_PER_STEP + 3 * snapshot_bytes);
        bytes <= budget.get_trace_memory_limit()
            && (bytes <= MAX_BYTES_AFTER_TIMEOUT || !budget.is_interrupted())
    }
}

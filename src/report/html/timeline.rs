//! Converts a trace to the frames of the HTML player.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::{BoundedMetric, Column, StateSnapshot, Trace};
use crate::report::messages::compute_omitted_steps;

/// Maximum number of steps to display. The middle of a longer trace is omitted.
const MAX_STEPS: usize = 600;

/// The initial state or one step. Stores only the columns that differ from the previous frame; full
/// snapshots of a 900-manifest trace would take hundreds of megabytes.
#[derive(Default, Serialize)]
pub struct TraceFrame {
    step: usize,
    time: String,
    actor: String,
    action: String,
    changed: Vec<Column>,
    #[serde(rename = "gone")]
    removed: Vec<String>,
    #[serde(rename = "gauges")]
    metrics: Vec<BoundedMetric>,
}

/// Converts `trace` to frames. Never omits a step whose number satisfies `is_required`.
pub fn build_frames(trace: &Trace, is_required: impl Fn(usize) -> bool) -> Vec<TraceFrame> {
    let initial_frame = TraceFrame::from_diff(&StateSnapshot::default(), &trace.start);
    let mut frames = vec![initial_frame];
    let omitted = compute_omitted_steps(trace, MAX_STEPS);
    let mut before = &trace.start;
    for (index, step) in trace.steps.iter().enumerate() {
        if !omitted.contains(&index) || trace.loop_start == Some(index) || is_required(index + 1) {
            let details = &step.description;
            frames.push(TraceFrame {
                step: index + 1,
                actor: details.actor.clone(),
                action: details.action.clone(),
                ..TraceFrame::from_diff(before, &details.state)
            });
            before = &details.state;
        }
    }
    frames
}

/// `times` has one timestamp per step of the trace.
pub fn set_frame_timestamps(frames: &mut [TraceFrame], times: &[String]) {
    for frame in &mut frames[1..] {
        frame.time = times.get(frame.step - 1).cloned().unwrap_or_default();
    }
}

impl TraceFrame {
    fn from_diff(before: &StateSnapshot, after: &StateSnapshot) -> Self {
        let columns = before.columns.iter();
        let mut previous = BTreeMap::from_iter(columns.map(|column| (&column.name, column)));
        let is_changed = |column: &&Column| previous.remove(&column.name) != Some(column);
        let changed = after.columns.iter().filter(is_changed).cloned().collect();
        Self {
            action: "initial state".to_owned(),
            changed,
            removed: previous.into_keys().cloned().collect(),
            metrics: after.metrics.clone(),
            ..Self::default()
        }
    }
}

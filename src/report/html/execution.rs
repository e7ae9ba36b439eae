//! HTML entries of one execution: a recorded rollout, or a replayed trace.

use super::page_data::{PageEntry, PageTrace, PropertyRow};
use super::timeline::set_frame_timestamps;
use crate::harness::audit::RolloutReport;
use crate::model::ReplayResult;
use crate::report::messages::Severity;

pub fn fill_rollout_entry(entry: &mut PageEntry, rollout: &RolloutReport) {
    let mut violations = Vec::new();
    for violation in &rollout.faults {
        let (property, step) = (violation.property, violation.step + 1);
        let message = format!("{property} is violated: {}", violation.message);
        violations.push((step, message));
        entry.rows.push(PropertyRow {
            name: property.to_owned(),
            description: violation.message.clone(),
            severity: Severity::Failure,
            verdict: format!("violated at step {step}"),
            trace_index: None,
        });
    }
    entry.description = format!("{}: {}", rollout.system, entry.description);
    let mut trace = PageTrace::new("as recorded", entry.severity, &rollout.trace, violations);
    set_frame_timestamps(&mut trace.frames, &rollout.times);
    entry.traces.push(trace);
}

pub fn fill_replay_entry(entry: &mut PageEntry, replayed: &ReplayResult) {
    let ReplayResult { trace, .. } = replayed;
    entry.traces.push(match replayed.violated {
        true => PageTrace::from_counterexample(&entry.name, entry.severity, trace, &[]),
        false => PageTrace::new("not reproduced", entry.severity, trace, Vec::new()),
    });
}

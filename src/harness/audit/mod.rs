//! Checks recorded rollouts against their bounds, and for conformance to their model.
//!
//! The bounds and the trace are computed from the recorded objects, so both remain valid when a
//! rollout diverges from the model.

mod bindings;
pub mod bounds;
pub mod segment;
mod statuses;
mod trace;
mod truncation;
mod writes;

use serde::Serialize;

use self::bindings::BindingChecker;
use self::bounds::EffectiveBounds;
use self::segment::ConformanceResult;
use self::statuses::StatusChecker;
use super::{JobRunner, Registry};
use crate::input::SkippedInput;
use crate::kubernetes::watch::{Recordings, StateChange, WorkloadHistory};
use crate::kubernetes::watch::{WorkloadState, WriteEvent};
use crate::model::{PropertyEvent, StoredStep, Trace, TraceStep};

/// The property that a rollout violates by diverging from its model.
pub const CONFORMANCE_PROPERTY: &str = "run-of-model";

/// The result of `rollcheck audit`, in the layout of its JSON report.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditReport {
    /// Changes when a field is removed or changes its meaning.
    pub format_version: u32,
    /// Grouped by workload, in chronological order.
    pub rollouts: Vec<RolloutReport>,
    pub skipped: Vec<SkippedInput>,
}

/// The events from an edit of a complete workload, or the recording's start, to the next such edit.
#[derive(Debug, Serialize)]
pub struct RolloutReport {
    /// The workload's title and a summary of the edit.
    pub name: String,
    /// The system used for the conformance check.
    pub system: &'static str,
    /// Number of changes, including those omitted from `trace`.
    pub events: usize,
    /// Whether the rollout is complete at its last event.
    pub finished: bool,
    /// Whether the model supports every event, so that conformance was checked.
    pub followed: bool,
    /// In step order. Empty if the rollout stays within its bounds and conforms to the model.
    pub faults: Vec<AuditViolation>,
    /// UTC time of each trace step, or empty if no object had a timestamp yet.
    pub times: Vec<String>,
    /// Each step's `choice` is its `resourceVersion`.
    pub trace: Trace,
}

/// The largest violation of one bound, or the divergence from the model.
#[derive(Debug, Serialize)]
pub struct AuditViolation {
    pub property: &'static str,
    /// An index into the trace's steps.
    pub step: usize,
    pub message: String,
    /// The amount by which the bound is violated. `None` for a divergence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excess: Option<i64>,
}

impl AuditReport {
    pub fn from_recordings(recordings: Recordings, registry: &Registry) -> Self {
        let mut skipped = recordings.skipped;
        let mut recorded = Vec::new();
        for workload in &recordings.workloads {
            let rollouts = split_rollouts(workload);
            if rollouts.is_empty() {
                let reason = "the recording contains no rollout of this workload";
                skipped.push(SkippedInput::new_harmless(&workload.title, reason));
            }
            recorded.extend(rollouts);
        }
        let results =
            JobRunner::default().map_jobs(&recorded, |job, _| job.check_rollout(registry));
        let (rollouts, unchecked): (_, Vec<_>) = results.into_iter().unzip();
        skipped.extend(unchecked.into_iter().flatten());
        Self {
            format_version: 1,
            rollouts,
            skipped,
        }
    }
}

struct RecordedRollout<'a> {
    workload: &'a WorkloadHistory,
    start: WorkloadState,
    events: &'a [WriteEvent],
    /// Index and reason of the first event that fails the status check or the binding check.
    first_inconsistency: Option<(usize, String)>,
}

fn split_rollouts(workload: &WorkloadHistory) -> Vec<RecordedRollout<'_>> {
    use StateChange::{ReplicaSetDeleted, Spec, Status};
    let start_rollout = |start: &WorkloadState| RecordedRollout {
        workload,
        start: start.clone(),
        events: &[],
        first_inconsistency: None,
    };
    let mut statuses = StatusChecker::new(workload);
    let mut bindings = BindingChecker::new(workload);
    let mut state = workload.start.clone();
    let mut current = start_rollout(&state);
    let mut rollouts = Vec::new();
    for (index, WriteEvent { change, .. }) in workload.events.iter().enumerate() {
        if matches!(change, Spec(_)) && state.is_complete(workload.kind) {
            rollouts.push(std::mem::replace(&mut current, start_rollout(&state)));
        }
        let offset = current.events.len();
        let status_error = statuses.check_change(&mut state, change);
        if let Some(reason) = status_error.or(bindings.check_change(change)) {
            current.first_inconsistency.get_or_insert((offset, reason));
        }
        current.events = &workload.events[index - offset..=index];
    }
    rollouts.push(current);
    let is_idle = |event: &WriteEvent| matches!(event.change, Status(_) | ReplicaSetDeleted(_));
    rollouts.retain(|rollout| {
        !rollout.start.is_complete(workload.kind)
            || rollout.first_inconsistency.is_some()
            || !rollout.events.iter().all(is_idle)
    });
    rollouts
}

impl RecordedRollout<'_> {
    fn check_rollout(&self, registry: &Registry) -> (RolloutReport, Option<SkippedInput>) {
        let (workload, start) = (self.workload, &self.start);
        let mut events = self.events;
        let name = trace::format_rollout_name(workload, start, events);
        let model = registry.systems.iter().find_map(|system| {
            let (kind, check_segment) = system.audit_mapping?;
            (kind == workload.kind).then_some((system.name, check_segment))
        });
        let result = match model {
            Some((_, check)) => segment::check_all_segments(check, workload, start, events),
            None => ConformanceResult::Unsupported("no model exists for this kind".to_owned()),
        };
        let mut divergence = self.first_inconsistency.clone();
        let mut skipped = None;
        match result {
            ConformanceResult::Conforms(_) => {}
            // At the same event, the inconsistency has the more specific reason.
            ConformanceResult::Diverges(index, reason) => {
                divergence.take_if(|(other_index, _)| index < *other_index);
                divergence.get_or_insert((index, reason));
            }
            ConformanceResult::Unsupported(cause) => {
                let reason = format!("bounds were checked, but model conformance was not: {cause}");
                skipped = Some(SkippedInput::new_blocking(&name, reason));
            }
        }
        let is_checked = skipped.is_none();
        if let Some((index, _)) = divergence
            && let Some(reason) = truncation::explain_divergence(workload, start, &events[..=index])
        {
            divergence = None;
            events = &events[..index];
            skipped = Some(SkippedInput::new_harmless(&name, reason));
        }
        let system = model.map_or("", |(system, _)| system);
        let rollout = self.build_report(name, system, is_checked, events, divergence);
        (rollout, skipped)
    }

    fn build_report(
        &self,
        name: String,
        system: &'static str,
        is_conformance_checked: bool,
        events: &[WriteEvent],
        mut divergence: Option<(usize, String)>,
    ) -> RolloutReport {
        let workload = self.workload;
        let mut state = self.start.clone();
        let mut bounds = EffectiveBounds::new(workload.kind, &state);
        let start = trace::create_snapshot(workload, &state, &bounds);
        let (mut steps, mut times, mut violations) = (Vec::new(), Vec::new(), Vec::new());
        for (index, event @ WriteEvent { change, .. }) in events.iter().enumerate() {
            let divergence = divergence.take_if(|(divergent_index, _)| *divergent_index == index);
            let step = trace::describe_change(workload, &state, change, divergence.is_some());
            let write = writes::describe_write(workload, &state, change);
            for property_event in bounds.check_change(&mut state, change) {
                record_violation(&mut violations, property_event, steps.len());
            }
            let Some((actor, action)) = step else {
                continue;
            };
            let version = event.version;
            violations.extend(divergence.map(|(_, reason)| AuditViolation {
                property: CONFORMANCE_PROPERTY,
                step: steps.len(),
                message: format!("at resourceVersion {version}, {actor} {action}; {reason}"),
                excess: None,
            }));
            steps.push(StoredStep {
                description: TraceStep {
                    actor,
                    action,
                    writes: Vec::from_iter(write),
                    state: trace::create_snapshot(workload, &state, &bounds),
                },
                choice: version.into(),
            });
            times.push(trace::format_time_of_day(event.time));
        }
        let finished = state.is_complete(workload.kind);
        let diagnosis = (!finished).then(|| trace::diagnose_state(workload, &state));
        let trace = Trace {
            message: trace::format_outcome(&violations, is_conformance_checked, finished),
            excess: None,
            config: None,
            initial: 0,
            start,
            steps,
            loop_start: None,
            shortest: false,
            legend: trace::format_legend(workload.kind),
            diagnosis: diagnosis.unwrap_or_default(),
        };
        RolloutReport {
            name,
            system,
            events: events.len(),
            finished,
            followed: is_conformance_checked,
            faults: violations,
            times,
            trace,
        }
    }
}

/// Adds `event` to `violations` if it is the largest violation of its property so far.
fn record_violation(violations: &mut Vec<AuditViolation>, event: PropertyEvent, step: usize) {
    let property = event.property.name;
    let previous = violations.iter().find(|other| other.property == property);
    if event.excess > previous.and_then(|other| other.excess).unwrap_or(0) {
        violations.retain(|other| other.property != property);
        violations.push(AuditViolation {
            property,
            step,
            message: event.message,
            excess: Some(event.excess),
        });
    }
}

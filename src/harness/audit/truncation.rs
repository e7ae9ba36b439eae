//! Detects false divergences at the end of a recording: watches stop at different times, so one may
//! record the effects of events that another missed.

use crate::kubernetes::object::Kind;
use crate::kubernetes::rollout::pods::Phase;
use crate::kubernetes::rollout::strategy::StrategyType;
use crate::kubernetes::watch::{RevisionState, StateChange, WorkloadHistory};
use crate::kubernetes::watch::{WorkloadState, WriteEvent};

/// Returns a skip reason if a watch that ended early could explain why the last event diverges.
pub fn explain_divergence(
    workload: &WorkloadHistory,
    start: &WorkloadState,
    events: &[WriteEvent],
) -> Option<String> {
    let (event, earlier) = events.split_last()?;
    let mut state = start.clone();
    state.apply_events(earlier);
    let set_kind = workload.kind.get_replica_set_kind();
    let instance_kind = workload.kind.get_instance_kind();
    let has_ended = |kind: &Kind| {
        let last_version = workload.last_versions.get(kind);
        last_version.is_some_and(|&last| last < event.version)
    };
    // Without status writes, nothing shows that the workload's watch was ever running.
    let is_status = |[previous, next]: &[WriteEvent; 2]| {
        matches!(next.change, StateChange::Status(_)) && previous.version != next.version
    };
    let has_status = earlier.array_windows().any(is_status);
    let watched_kind = has_status.then_some(workload.kind);
    let is_recreate = state.spec.strategy_type == StrategyType::Recreate;
    let missed_kind = match event.change {
        StateChange::ReplicaSetStatus(revision, set) => {
            let active = state.get_revision(revision);
            let active_count = active.count_active_instances();
            let total = active_count.saturating_add(active.count_terminating_instances());
            let mut unscheduled = active.names[Phase::Unscheduled as usize].iter();
            let is_possible = (active_count.min(set.spec)..=total.max(set.spec))
                .contains(&set.replicas)
                && (active.count_ready_instances().min(set.spec)..=set.replicas)
                    .contains(&set.available)
                && unscheduled.all(|name| state.instances[name].scheduler_message.is_none());
            is_possible.then_some(instance_kind)
        }
        StateChange::Scaled(..) if is_recreate && !has_ended(&workload.kind) => {
            let terminating_count =
                state.sum_over_revisions(RevisionState::count_terminating_instances);
            (terminating_count > 0).then_some(instance_kind)
        }
        StateChange::Scaled(..) => watched_kind,
        StateChange::Status(_) => {
            let is_pending = |active @ RevisionState { replica_set, .. }: &RevisionState| {
                [replica_set.spec, replica_set.replicas] != [active.count_active_instances(); 2]
                    || replica_set.available != active.count_ready_instances()
            };
            set_kind.filter(|_| state.active.values().any(is_pending))
        }
        StateChange::Instance { from: None, .. } if !state.is_complete(workload.kind) => {
            set_kind.or(watched_kind)
        }
        _ => None,
    };
    let kind = missed_kind.filter(has_ended)?;
    Some(format!(
        "the {kind} watch ends at resourceVersion {}, so the rollout is checked only up to resourceVersion {}",
        workload.last_versions[&kind], event.version
    ))
}

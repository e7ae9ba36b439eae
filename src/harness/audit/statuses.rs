//! Checks that each Deployment status sums the ReplicaSet statuses of some informer cache state.

use std::collections::VecDeque;

use crate::kubernetes::object::Kind;
use crate::kubernetes::watch::{ReplicaSetState, Revision, StateChange};
use crate::kubernetes::watch::{WorkloadHistory, WorkloadState};

type CacheSnapshot = Vec<(Revision, ReplicaSetState)>;

pub struct StatusChecker {
    is_deployment: bool,
    /// The ReplicaSet states that the informer cache may still hold, oldest first.
    cache_snapshots: VecDeque<CacheSnapshot>,
    /// The recording started in mid-rollout, so the first status may derive from an earlier state.
    may_predate_recording: bool,
}

impl StatusChecker {
    pub fn new(workload: &WorkloadHistory) -> Self {
        Self {
            is_deployment: workload.kind == Kind::Deployment,
            cache_snapshots: [snapshot_cache(&workload.start)].into(),
            may_predate_recording: !workload.start.is_complete(workload.kind),
        }
    }

    /// Applies `change` to `state`, and returns a message if a new status matches no snapshot.
    pub fn check_change(
        &mut self,
        state: &mut WorkloadState,
        change: &StateChange,
    ) -> Option<String> {
        let counts_before = get_status_counts(state);
        state.apply_change(change);
        match change {
            _ if !self.is_deployment => {}
            StateChange::ReplicaSetStatus(..) | StateChange::ReplicaSetDeleted(_) => {
                self.cache_snapshots.push_back(snapshot_cache(state));
            }
            StateChange::Status(_) if get_status_counts(state) != counts_before => {
                let may_predate_recording = std::mem::take(&mut self.may_predate_recording);
                let mut snapshots = self.cache_snapshots.iter();
                if let Some(first) = snapshots.position(|sets| matches_status(sets, state)) {
                    self.cache_snapshots.drain(..first);
                } else if !may_predate_recording {
                    self.cache_snapshots = [snapshot_cache(state)].into();
                    return Some("no recorded ReplicaSet statuses sum to this status".to_owned());
                }
            }
            _ => {}
        }
        None
    }
}

fn get_status_counts(WorkloadState { status, .. }: &WorkloadState) -> [i64; 3] {
    [status.replicas, status.updated, status.available].map(i64::from)
}

fn matches_status(sets: &CacheSnapshot, state: &WorkloadState) -> bool {
    let replicas: i64 = sets.iter().map(|(_, set)| i64::from(set.replicas)).sum();
    let available: i64 = sets.iter().map(|(_, set)| i64::from(set.available)).sum();
    let status = state.status;
    let updated = status.update_revision.map_or(status.updated, |revision| {
        let entry = sets.iter().find(|(other, _)| *other == revision);
        entry.map_or(0, |(_, set)| set.replicas)
    });
    get_status_counts(state) == [replicas, updated.into(), available]
}

fn snapshot_cache(state: &WorkloadState) -> CacheSnapshot {
    let entries = state.active.iter();
    Vec::from_iter(entries.map(|(&revision, active)| (revision, active.replica_set)))
}

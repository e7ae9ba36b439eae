//! Proportional scaling, which Cluster API copied from the Kubernetes Deployment controller.

use std::cmp::Reverse;

use arrayvec::ArrayVec;

use crate::planner::{MAX_OLD_SETS, ReplicaCount};

/// A ReplicaSet or MachineSet with `spec.replicas` > 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActiveReplicaSet {
    /// Index among all sets, oldest first.
    pub age_rank: usize,
    /// `spec.replicas`.
    pub spec: ReplicaCount,
    /// The `max-replicas` annotation: replicas + maxSurge when `spec` was last written.
    pub max_replicas: ReplicaCount,
}

pub type ActiveReplicaSets = ArrayVec<ActiveReplicaSet, { MAX_OLD_SETS + 1 }>;

/// Scales `sets` towards a sum of `total`, and sorts them in write order.
///
/// Larger sets come first; on a tie, the newest scales up first and the oldest scales down first.
/// Each set keeps its proportion of the total, and the first receives the remainder. For example,
/// sets of 5 and 2 with `max_replicas` 7 become 7 and 3 for a `total` of 10.
pub fn rescale_replica_sets(sets: &mut [ActiveReplicaSet], total: ReplicaCount) {
    let change = total - sets.iter().map(|set| set.spec).sum::<ReplicaCount>();
    if change == 0 {
        return;
    }
    let is_scale_up = change > 0;
    match is_scale_up {
        true => sets.sort_unstable_by_key(|set| Reverse((set.spec, set.age_rank))),
        false => sets.sort_unstable_by_key(|set| (Reverse(set.spec), set.age_rank)),
    }

    let mut remaining = change;
    for set in sets.iter_mut() {
        if remaining == 0 {
            break;
        }
        let desired_delta = set.compute_proportion(total) - set.spec;
        let delta = match is_scale_up {
            true => desired_delta.min(remaining),
            false => desired_delta.max(remaining),
        };
        set.spec += delta;
        remaining -= delta;
    }
    if let Some(first) = sets.first_mut() {
        first.spec = (first.spec + remaining).max(0);
    }
}

impl ActiveReplicaSet {
    /// Returns `spec` × `total` / `max_replicas`, rounded half up and clamped to `i32::MAX`.
    fn compute_proportion(&self, total: ReplicaCount) -> ReplicaCount {
        let scaled = i128::from(self.spec) * i128::from(total);
        let max_replicas = i128::from(self.max_replicas.max(1));
        ((2 * scaled + max_replicas) / (2 * max_replicas)).min(i32::MAX.into()) as ReplicaCount
    }
}

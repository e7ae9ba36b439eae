//! Planner invariants of a rolling update, on which the partial-order reduction relies.

use super::DeploymentPlanner;
use super::protocol::{ReplicaSetView, View};
use crate::kubernetes::rollout::{IntOrPercent, RolloutLimits};
use crate::planner::invariant_check::{ReplicaCounts, verify_on_samples};
use crate::planner::{Planner, ReplicaCount};

impl View {
    /// Returns this input reduced to the values that a rolling reconcile depends on.
    ///
    /// The reconcile never reads `status.replicas`. The amount by which an old ReplicaSet's
    /// `available` exceeds its `spec` matters only if another old ReplicaSet also has `spec > 0`.
    pub fn to_normalized(&self) -> Self {
        let mut normalized = self.clone();
        let active_count = self.old.iter().filter(|set| set.spec > 0).count();
        for set in &mut normalized.old {
            if set.spec == 0 || active_count == 1 {
                set.available = set.available.min(set.spec + 1);
            }
        }
        let sets = normalized.new.iter_mut().chain(&mut normalized.old);
        sets.for_each(|set| set.replicas = set.available);
        normalized
    }
}

/// Whether `planner` depends only on [`View::to_normalized`], never scales up an old ReplicaSet and
/// never scales down the new one, on a sample of inputs for `replicas` and `limits`.
pub fn satisfies_invariants(
    planner: &Planner<DeploymentPlanner>,
    replicas: ReplicaCount,
    [max_surge, max_unavailable]: [IntOrPercent; 2],
) -> bool {
    let to_replica_set = |[spec, replicas, available]: ReplicaCounts| ReplicaSetView {
        spec,
        replicas,
        available,
        ..ReplicaSetView::default()
    };
    let max_total = RolloutLimits::new(replicas, max_surge, max_unavailable).max_total;
    verify_on_samples(replicas, max_total, |new, old| {
        let view = View {
            replicas,
            max_surge,
            max_unavailable,
            new: Some(to_replica_set(new)),
            old: old.iter().copied().map(to_replica_set).collect(),
            paused: false,
            recreate: false,
            old_pods_running: false,
            younger: 0,
        };
        planner.compute_plan(&view).is_ok_and(|plan| {
            let is_scaled_up = |spec| (new[0]..=replicas).contains(&spec);
            let mut old_specs = plan.old.iter().zip(&view.old);
            plan.new.is_some_and(is_scaled_up)
                && old_specs.all(|(spec, set)| *spec <= set.spec)
                && planner.compute_plan(&view.to_normalized()) == Ok(plan)
        })
    })
}

//! The RollingUpdate strategy.

use super::plan_builder::PlanBuilder;
use super::protocol::ReplicaSetId;
use crate::planner::{ReasonSink, ReplicaCount};

/// Scales the new ReplicaSet or, if its spec is unchanged, scales down the old ones. Creating the
/// new ReplicaSet does not end the reconcile.
#[inline]
pub(super) fn roll_out_pods(builder: &mut PlanBuilder<impl ReasonSink>) {
    let view = builder.view;
    let limits = view.resolve_limits();
    let spec = scale_new_replica_set(builder, limits.max_total);
    if view.new.is_some_and(|new| new.spec != spec) {
        return;
    }
    // Unavailable replicas of the new ReplicaSet do not count towards the minimum availability.
    let new_available = view.new.map_or(0, |new| new.available);
    let old_specs: ReplicaCount = view.old.iter().map(|set| set.spec).sum();
    let budget = old_specs + new_available - limits.min_available;
    if budget > 0 && remove_unready_pods(builder, budget) {
        scale_down_old_replica_sets(builder, new_available, limits.min_available);
    }
}

/// Returns the new ReplicaSet's planned spec. Terminating pods do not count against `maxSurge`.
#[inline]
fn scale_new_replica_set(
    builder: &mut PlanBuilder<impl ReasonSink>,
    max_total: ReplicaCount,
) -> ReplicaCount {
    let view = builder.view;
    let (spec, desired_replicas) = (view.new.map_or(0, |new| new.spec), view.replicas);
    if spec > desired_replicas {
        let reason = format_args!("replicas is {desired_replicas}");
        builder.scale_replica_set(ReplicaSetId::New, desired_replicas, reason);
        return desired_replicas;
    }
    let total_replicas = view.sum_by(|set| set.spec);
    let new_spec = desired_replicas.min(spec + (max_total - total_replicas).max(0));
    let reason = format_args!("total replicas {total_replicas}, replicas + maxSurge = {max_total}");
    builder.scale_replica_set(ReplicaSetId::New, new_spec, reason);
    new_spec
}

/// Scales down the old ReplicaSets by up to `budget` unavailable replicas, oldest first.
///
/// Returns false at the first ReplicaSet with `available > spec`. Upstream treats this as an error
/// and ends the reconcile, which prevents counting those pods twice.
#[inline]
fn remove_unready_pods(
    builder: &mut PlanBuilder<impl ReasonSink>,
    mut budget: ReplicaCount,
) -> bool {
    for (index, set) in builder.view.old.iter().enumerate() {
        if budget == 0 || set.spec == 0 {
            continue;
        }
        let (spec, available) = (set.spec, set.available);
        if available > spec {
            return false;
        }
        let scale_down_count = budget.min(spec - available);
        let reason = format_args!("its status reports {available} of {spec} available");
        builder.scale_replica_set(ReplicaSetId::Old(index), spec - scale_down_count, reason);
        budget -= scale_down_count;
    }
    true
}

/// Scales down the old ReplicaSets, oldest first, until `min_available` available replicas remain.
#[inline]
fn scale_down_old_replica_sets(
    builder: &mut PlanBuilder<impl ReasonSink>,
    new_available: ReplicaCount,
    min_available: ReplicaCount,
) {
    let active = builder.view.old.iter().filter(|set| set.spec > 0);
    let available = new_available + active.map(|set| set.available).sum::<ReplicaCount>();
    let mut budget = (available - min_available).max(0);
    for index in 0..builder.plan.old.len() {
        let spec = builder.plan.old[index];
        let scale_down_count = budget.min(spec);
        let reason = format_args!("{available} reported available, minimum {min_available}");
        builder.scale_replica_set(ReplicaSetId::Old(index), spec - scale_down_count, reason);
        budget -= scale_down_count;
    }
}

//! Scale-down of old MachineSets before cluster-api #12812.

use super::protocol::{Plan, View};
use crate::kubernetes::rollout::RolloutLimits;
use crate::planner::{PlannerError, ReasonSink, ReasonSubject, ReplicaCount};

/// Removes unavailable old replicas, then as many as the statuses report above `min_available`.
///
/// A status still reports Machines that an earlier reconcile removed from the spec. This version
/// counts them again, and returns an error for a MachineSet with `available > spec`.
pub fn scale_down_old_machine_sets(
    view: &View,
    limits: RolloutLimits,
    plan: &mut Plan,
    reasons: &mut impl ReasonSink,
) -> Result<(), PlannerError> {
    let min_available = limits.min_available;
    let mut budget = plan.old.iter().sum::<ReplicaCount>() + view.new.available - min_available;
    if budget <= 0 {
        return Ok(());
    }

    for (index, (set, spec)) in view.old.iter().zip(&mut plan.old).enumerate() {
        if budget == 0 || *spec == 0 || *spec == set.available {
            continue;
        }
        let available = set.available;
        if available > *spec {
            let reason = format_args!(
                "an old MachineSet has availableReplicas {available} > spec.replicas {spec}"
            );
            reasons.add_reason(ReasonSubject::Plan, reason);
            return Err(PlannerError);
        }
        let decrement = set.count_unavailable_replicas().min(budget);
        let reason = format_args!("only {available} of {spec} replicas are reported available");
        reasons.add_reason(ReasonSubject::Old(index), reason);
        *spec -= decrement;
        budget -= decrement;
    }

    let available = view.sum_by(|set| set.available);
    let mut surplus = available - min_available;
    for (index, spec) in plan.old.iter_mut().enumerate() {
        let decrement = surplus.min(*spec);
        if decrement > 0 {
            let reason = format_args!("available replicas {available} > minimum {min_available}");
            reasons.add_reason(ReasonSubject::Old(index), reason);
            *spec -= decrement;
            surplus -= decrement;
        }
    }
    Ok(())
}

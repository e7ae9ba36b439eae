//! The phases of a RollingUpdate plan.

use std::cmp::Reverse;

use super::protocol::{MachineSetView, Plan, View};
use crate::kubernetes::rollout::RolloutLimits;
use crate::planner::{ReasonSink, ReasonSubject, ReplicaCount};

/// Scales the new MachineSet up until all MachineSets total `limit` replicas. If its spec exceeds
/// `replicas`, scales it down to `replicas` regardless of availability.
#[inline]
pub fn scale_new_machine_set(
    view: &View,
    limit: ReplicaCount,
    plan: &mut Plan,
    reasons: &mut impl ReasonSink,
) {
    let replicas = view.replicas;
    if view.new.spec > replicas {
        plan.new = replicas;
        let reason = format_args!("spec.replicas exceeds replicas = {replicas}");
        reasons.add_reason(ReasonSubject::New, reason);
        return;
    }
    let total = view.sum_by(|set| set.spec.max(set.replicas));
    let increment = (limit - total).min(replicas - view.new.spec);
    if increment > 0 {
        plan.new += increment;
        let reason = format_args!("total replicas {total} < replicas + maxSurge = {limit}");
        reasons.add_reason(ReasonSubject::New, reason);
    }
}

/// Returns how far the sum of specs exceeds `min_available`, less the scale-downs in progress. A
/// scale-up of the new MachineSet in `plan` does not count.
#[inline]
pub fn compute_scale_down_budget(view: &View, limits: RolloutLimits, plan: &Plan) -> ReplicaCount {
    let count_terminating = |set: &MachineSetView, spec: ReplicaCount| (set.replicas - spec).max(0);
    let terminating_new = count_terminating(&view.new, plan.new.min(view.new.spec));
    let old = view.old.iter();
    let terminating_old: ReplicaCount = old.map(|set| count_terminating(set, set.spec)).sum();
    view.sum_by(|set| set.spec) - terminating_new - terminating_old - limits.min_available
}

/// Scales the old MachineSets down by at most `budget`, oldest first, unavailable replicas first.
///
/// Any Machine that a scale-down deletes is assumed to be available. With `min_available` 3, an old
/// MachineSet with 2 of 3 available, and 1 new Machine available, the old spec stays 3: a
/// scale-down might delete an available Machine instead of the failed one.
#[inline]
pub fn scale_down_old_machine_sets(
    view: &View,
    limits: RolloutLimits,
    mut budget: ReplicaCount,
    plan: &mut Plan,
    reasons: &mut impl ReasonSink,
) {
    let min_available = limits.min_available;
    let mut available = view.sum_by(|set| set.available);
    for unavailable_only in [true, false] {
        for (index, (set, spec)) in view.old.iter().zip(&mut plan.old).enumerate() {
            if budget <= 0 {
                return;
            }
            let min_spec = if unavailable_only { set.available } else { 0 };
            let mut target = min_spec.max(*spec - budget);
            if target >= *spec {
                continue;
            }
            let available_before = available;
            if set.available > 0 && target < set.replicas {
                let surplus = (available - min_available).max(0);
                target = target.max(set.replicas - surplus).min(*spec);
                // Upstream subtracts for both values of `unavailable_only`, so it can count the
                // same Machines twice.
                available -= (set.replicas - target).min(set.available);
            }
            if target == *spec {
                continue;
            }
            let subject = ReasonSubject::Old(index);
            if target >= set.replicas {
                let reported = set.replicas;
                reasons.add_reason(subject, format_args!("status.replicas is {reported}"));
            } else if set.available == 0 {
                reasons.add_reason(subject, format_args!("status.availableReplicas is 0"));
            } else {
                let reason =
                    format_args!("available replicas {available_before} > minimum {min_available}");
                reasons.add_reason(subject, reason);
            }
            budget -= *spec - target;
            *spec = target;
        }
    }
}

/// Scales one old MachineSet down by 1 if unavailable Machines would deadlock the rollout.
#[inline]
pub fn break_deadlock(view: &View, plan: &mut Plan, reasons: &mut impl ReasonSink) {
    let is_stable = |set: &MachineSetView, spec| set.spec == set.replicas && set.spec == spec;
    let mut old = view.old.iter().zip(&plan.old);
    let is_deadlocked = is_stable(&view.new, plan.new)
        && view.new.available == view.new.replicas
        && old.all(|(set, &planned)| is_stable(set, planned));
    if !is_deadlocked {
        return;
    }
    // Without a scale-down budget, upstream leaves the old MachineSets sorted by size.
    let by_size = compute_scale_down_budget(view, view.resolve_limits(), plan) <= 0;
    let is_degraded = |&index: &usize| view.old[index].count_unavailable_replicas() > 0;
    let rank = |&index: &usize| Reverse(if by_size { view.old[index].spec } else { 0 });
    if let Some(index) = (0..view.old.len()).filter(is_degraded).min_by_key(rank) {
        plan.old[index] -= 1;
        let reason = format_args!("unavailable Machines would otherwise deadlock the rollout");
        reasons.add_reason(ReasonSubject::Old(index), reason);
    }
}

//! Scale-down of old MachineSets under OnDelete, where specs track the user's deletions.

use std::cmp::Reverse;

use super::protocol::{MachineSetView, Plan, View};
use crate::planner::{PerOldReplicaSet, ReasonSink, ReasonSubject, ReplicaCount};

/// Scales old MachineSets down to `status.replicas`, then removes the excess, oldest first.
///
/// Upstream subtracts the excess over `replicas` from the initial spec, undoing the first step:
/// with `replicas` 1, spec 4 and status 2, the spec becomes 4 - 1 = 3; a later reconcile reaches 1.
pub fn scale_down_old_machine_sets(view: &View, plan: &mut Plan, reasons: &mut impl ReasonSink) {
    for (index, (set, spec)) in view.old.iter().zip(&mut plan.old).enumerate() {
        if set.replicas < set.spec {
            *spec = set.replicas;
            let reason = format_args!("status.replicas is {spec}");
            reasons.add_reason(ReasonSubject::Old(index), reason);
        }
    }
    remove_excess(view, 0..view.old.len(), plan, reasons, |set, _| set.spec);
}

/// Before cluster-api #12830: sets each old spec to the count of non-deleting Machines, even if
/// that scales up, then removes the excess over `replicas`, largest first.
pub fn scale_old_specs_before_12830(view: &View, plan: &mut Plan, reasons: &mut impl ReasonSink) {
    for (index, (set, spec)) in view.old.iter().zip(&mut plan.old).enumerate() {
        if set.spec > 0 && set.spec != set.count_active_machines() {
            *spec = set.count_active_machines();
            let reason = format_args!("non-deleting Machines: {spec}");
            reasons.add_reason(ReasonSubject::Old(index), reason);
        }
    }
    let mut by_size: PerOldReplicaSet<usize> = (0..view.old.len()).collect();
    by_size.sort_unstable_by_key(|&index| (Reverse(view.old[index].spec), index));
    remove_excess(view, by_size, plan, reasons, |_, planned| planned);
}

/// `base` maps a MachineSet and its planned spec to the value that the excess is subtracted from.
fn remove_excess(
    view: &View,
    order: impl IntoIterator<Item = usize>,
    plan: &mut Plan,
    reasons: &mut impl ReasonSink,
    base: impl Fn(&MachineSetView, ReplicaCount) -> ReplicaCount,
) {
    let replicas = view.replicas;
    let total = plan.new + plan.old.iter().sum::<ReplicaCount>();
    let mut excess = total - replicas;
    for index in order {
        let decrement = excess.min(plan.old[index]);
        if decrement > 0 {
            plan.old[index] = base(&view.old[index], plan.old[index]) - decrement;
            excess -= decrement;
            let reason = format_args!("total spec.replicas {total} > replicas {replicas}");
            reasons.add_reason(ReasonSubject::Old(index), reason);
        }
    }
}

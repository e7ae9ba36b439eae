//! The phases that in-place updates add to a RollingUpdate plan.

use super::protocol::{MachineSetView, Plan, View};
use crate::planner::{ReasonSink, ReasonSubject, ReplicaCount};

/// Returns `view` with the newly moved Machines added to `new.spec`, as input for the other phases.
pub fn acknowledge_moves(view: &View, reasons: &mut impl ReasonSink) -> View {
    let mut view = view.clone();
    let moved = ReplicaCount::from(view.pending_acknowledge.unwrap_or(0));
    if moved > 0 {
        view.new.spec += moved;
        let reason = format_args!("acknowledged moves: {moved}");
        reasons.add_reason(ReasonSubject::New, reason);
    }
    view
}

/// If `new.spec < replicas`, marks the updatable old MachineSets as move sources. Returns whether
/// any MachineSet is marked.
pub fn mark_move_sources(view: &View, plan: &mut Plan) -> bool {
    let is_source = |set: &MachineSetView| {
        view.new.spec < view.replicas && set.replicas > 0 && set.can_update_in_place == Some(true)
    };
    plan.moves = Some(view.old.iter().map(is_source).collect());
    view.old.iter().any(is_source)
}

/// Returns the number of Machines above `replicas` that `plan` allows to exist.
pub fn compute_used_surge(view: &View, plan: &Plan) -> ReplicaCount {
    let old = view.old.iter().zip(&plan.old);
    let sets = old.chain([(&view.new, &plan.new)]);
    let total: ReplicaCount = sets.map(|(set, &spec)| spec.max(set.replicas)).sum();
    (total - view.replicas).max(0)
}

/// Reduces the new MachineSet's scale-up by at most `surge`, because an updated Machine needs no
/// replacement. Allows a scale-up by 1 if the rollout could not otherwise progress.
pub fn limit_scale_up(
    view: &View,
    surge: ReplicaCount,
    plan: &mut Plan,
    reasons: &mut impl ReasonSink,
) {
    let decrement = surge.min(plan.new - view.new.spec);
    if decrement <= 0 {
        return;
    }
    plan.new -= decrement;
    let reason = if plan.new == view.new.spec && is_idle(view, plan) {
        plan.new += 1;
        format_args!("no scaling or update is in progress, so a surge of 1 is allowed")
    } else {
        format_args!("scale-up reduced by {decrement} in favour of in-place updates")
    };
    reasons.add_reason(ReasonSubject::New, reason);
}

/// Whether nothing is scaling or updating, and every new replica is up to date and available.
fn is_idle(view: &View, plan: &Plan) -> bool {
    let new = view.new;
    let up_to_date = new.up_to_date.map_or(new.replicas, ReplicaCount::from);
    let is_scaling_down =
        |(set, &spec): (&MachineSetView, &ReplicaCount)| spec < set.spec.max(set.replicas);
    [new.replicas, new.available, up_to_date] == [new.spec; 3]
        && view.updating.unwrap_or(0) == 0
        && !view.old.iter().zip(&plan.old).any(is_scaling_down)
}

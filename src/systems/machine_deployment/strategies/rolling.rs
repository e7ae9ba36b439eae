//! RollingUpdate: the controller replaces Machines, and a write changes only `spec.replicas`.

use super::{Config, MachineSetWrite, Plan, ReconcileContext, State, StrategyHooks, View};
use crate::model::{Property, PropertyMonitor};
use crate::planner::ReplicaCount;
use crate::systems::machine_deployment::planner::MachineSetView;

pub const USES_SURGE: Property = Property::new_safety(
    "uses-surge",
    "with fullPace, each reconcile scales the new MachineSet up as far as maxSurge allows",
);
pub const USES_UNAVAILABILITY: Property = Property::new_safety(
    "uses-unavailability",
    "with fullPace, each reconcile scales old MachineSets down as far as maxUnavailable safely allows",
);

pub struct Rolling;

impl StrategyHooks for Rolling {
    fn checks_property(config: &Config, property: Property) -> bool {
        config.full_pace && [USES_SURGE, USES_UNAVAILABILITY].contains(&property)
    }

    /// Before cluster-api #11415, only OnDelete removed the `disable-machine-create` annotation.
    #[inline]
    fn annotate_new_machine_set(
        reconcile: ReconcileContext,
        state: &State,
        write: &mut MachineSetWrite,
    ) {
        let annotations = state.machine_set(write.revision).stored.annotations;
        let is_removed = reconcile.system.config.environment.lift_no_create;
        write.annotations.no_create = annotations.no_create && !is_removed;
    }

    #[inline]
    fn annotate_old_machine_set(
        reconcile: ReconcileContext,
        state: &State,
        _: usize,
        write: &mut MachineSetWrite,
    ) {
        Self::annotate_new_machine_set(reconcile, state, write)
    }

    #[inline]
    fn check_plan(reconcile: ReconcileContext, _: &State, monitor: &mut impl PropertyMonitor) {
        if reconcile.system.config.full_pace {
            check_full_pace(reconcile.view, reconcile.plan, monitor);
        }
    }
}

/// Checks that `plan` uses all of `maxSurge` and `maxUnavailable`; only with `fullPace`. The check
/// reads only `view` and `plan`, and the reduction preserves every planner request.
#[cold]
fn check_full_pace(view: &View, plan: &Plan, monitor: &mut impl PropertyMonitor) {
    if view.paused {
        return;
    }
    let limits = view.resolve_limits();
    let (max_total, min_available) = (limits.max_total, limits.min_available);
    let unused_surge = (max_total - view.sum_by(|set| set.spec.max(set.replicas))).max(0);
    let (actual, expected) = (plan.new, view.replicas.min(view.new.spec + unused_surge));
    if actual != expected {
        let message = format_args!(
            "the new MachineSet is scaled to {actual}, but replicas and maxSurge allow {expected}"
        );
        monitor.report(USES_SURGE, message);
    }

    // While a MachineSet is scaling, the planner cannot determine how many replicas it can remove.
    let is_stable = |set: &MachineSetView| set.replicas == set.spec && set.available <= set.spec;
    if view.new.spec > view.replicas || !view.old.iter().chain([&view.new]).all(is_stable) {
        return;
    }
    // Scaling down a partly available MachineSet may delete an available Machine.
    let all_available = view.old.iter().all(|set| set.available == set.spec);
    let can_scale_down = |(set, &spec): (&MachineSetView, &ReplicaCount)| {
        spec > 0 && (all_available || set.available == 0)
    };
    let kept = view.new.available + plan.old.iter().sum::<ReplicaCount>();
    if kept > min_available && view.old.iter().zip(&plan.old).any(can_scale_down) {
        let message = format_args!(
            "the plan keeps {kept} old or available Machines, but the minimum is {min_available}"
        );
        monitor.report(USES_UNAVAILABILITY, message);
    }
}

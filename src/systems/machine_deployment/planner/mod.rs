//! Cluster API's MachineDeployment planners, modelled on `core/reconcilers/machinedeployment/`.

mod before_12812;
mod in_place;
mod invariants;
mod on_delete;
mod paused;
mod protocol;
mod rolling;

pub use invariants::verify_invariants;
pub use protocol::{MachineSetView, Plan, View};

use crate::kubernetes::rollout::strategy::StrategyType;
use crate::planner::{PlannerError, PlannerKind, PlannerVersion, ReasonSink};

/// The planner kind that scales the MachineSets of one MachineDeployment.
#[derive(Debug)]
pub struct MachineDeploymentPlanner;

/// An upstream version of a rollout strategy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Rolling,
    /// Does not subtract unavailable new Machines from the scale-down budget.
    RollingBefore13020,
    /// Ignores scale-downs that are in progress.
    RollingBefore12812,
    OnDelete,
    /// Sets each old spec to the count of non-deleting Machines before it removes any excess.
    OnDeleteBefore12830,
    /// RollingUpdate with in-place updates.
    InPlace,
    /// Treats the first `maxSurge` replicas of any scale-up as surge.
    InPlaceBeforeMaxSurgeFix,
}

impl Algorithm {
    #[inline]
    pub fn to_strategy_type(self) -> StrategyType {
        match self {
            Self::Rolling => StrategyType::RollingUpdate,
            Self::RollingBefore13020 | Self::RollingBefore12812 => StrategyType::RollingUpdate,
            Self::OnDelete | Self::OnDeleteBefore12830 => StrategyType::OnDelete,
            Self::InPlace | Self::InPlaceBeforeMaxSurgeFix => StrategyType::InPlace,
        }
    }
}

impl PlannerKind for MachineDeploymentPlanner {
    type Algorithm = Algorithm;
    type View = View;
    type Plan = Plan;

    const VERSIONS: &'static [PlannerVersion<Algorithm>] = &[
        PlannerVersion {
            name: "capi-rolling",
            description: "Cluster API's RollingUpdate strategy",
            algorithm: Algorithm::Rolling,
        },
        PlannerVersion {
            name: "capi-rolling@before-13020",
            description: "does not stop when new Machines stay unavailable",
            algorithm: Algorithm::RollingBefore13020,
        },
        PlannerVersion {
            name: "capi-rolling@before-12812",
            description: "ignores scale-downs that are in progress",
            algorithm: Algorithm::RollingBefore12812,
        },
        PlannerVersion {
            name: "capi-ondelete",
            description: "Cluster API's OnDelete strategy",
            algorithm: Algorithm::OnDelete,
        },
        PlannerVersion {
            name: "capi-ondelete@before-12830",
            description: "scales an old MachineSet up again after scaling it down",
            algorithm: Algorithm::OnDeleteBefore12830,
        },
        PlannerVersion {
            name: "capi-inplace",
            description: "Cluster API's RollingUpdate strategy with in-place updates",
            algorithm: Algorithm::InPlace,
        },
        PlannerVersion {
            name: "capi-inplace@before-max-surge-fix",
            description: "treats missing capacity as surge and does not restore it",
            algorithm: Algorithm::InPlaceBeforeMaxSurgeFix,
        },
    ];

    #[inline]
    fn compute_plan(
        algorithm: Algorithm,
        view: &View,
        reasons: &mut impl ReasonSink,
    ) -> Result<Plan, PlannerError> {
        match algorithm.to_strategy_type() {
            StrategyType::RollingUpdate | StrategyType::Recreate => {
                let mut plan = Ok(Plan::from_current_specs(view));
                // `plan` is mutated inside the `Result` that is returned, which avoids a copy.
                let fails = |plan| plan_rolling_update(algorithm, view, plan, reasons).is_err();
                if plan.as_mut().is_ok_and(fails) {
                    return Err(PlannerError);
                }
                plan
            }
            StrategyType::OnDelete => Ok(plan_on_delete(algorithm, view, reasons)),
            StrategyType::InPlace => Ok(plan_in_place(algorithm, view, reasons)),
        }
    }

    fn validate_view(algorithm: Algorithm, view: &View) -> Result<(), String> {
        let has_limits = algorithm.to_strategy_type() != StrategyType::OnDelete;
        let in_place = algorithm.to_strategy_type() == StrategyType::InPlace;
        let has_decisions = view.old.iter().all(|set| set.can_update_in_place.is_some());
        let has_acknowledged = view.already_acknowledged.is_some();
        let has_pending = view.pending_acknowledge.is_some();
        // The name, whether the field is required, and whether it is present.
        let fields = [
            ("maxSurge", has_limits, view.max_surge.is_some()),
            ("maxUnavailable", has_limits, view.max_unavailable.is_some()),
            ("pendingAcknowledge", in_place, has_pending),
            ("alreadyAcknowledged", in_place, has_acknowledged),
            ("updating", in_place, view.updating.is_some()),
            ("upToDate", in_place, view.new.up_to_date.is_some()),
            ("canUpdateInPlace", in_place, has_decisions),
        ];
        let is_missing = |field: &_| matches!(field, (_, true, false));
        match fields.into_iter().find(is_missing) {
            Some((name, ..)) => Err(format!("missing field `{name}`")),
            None => Ok(()),
        }
    }

    fn validate_plan(view: &View, plan: &Plan) -> Result<(), String> {
        let check_length = |field, actual| match view.old.len() {
            expected if expected == actual => Ok(()),
            expected => Err(format!(
                "`{field}` has {actual} entries, expected {expected}: one per old MachineSet"
            )),
        };
        check_length("old", plan.old.len())?;
        match (view.updating, &plan.moves, plan.acknowledged) {
            (None, ..) => Ok(()),
            (_, Some(moves), Some(_)) => check_length("move", moves.len()),
            _ => Err("an in-place plan requires `move` and `acknowledged`".to_owned()),
        }
    }

    fn create_error_plan(view: &View) -> Option<Plan> {
        Some(Plan::from_current_specs(view))
    }

    fn measure_view(view: &View) -> u64 {
        let counts = view.sum_by(|set| 1 + set.spec + set.replicas);
        // An input with `replicas` 0 is small, but a poor example of a rollout.
        let penalty = if view.replicas == 0 { 100 } else { 0 };
        (view.replicas + view.resolve_limits().max_total + counts + penalty).unsigned_abs()
    }
}

#[inline(always)]
fn plan_rolling_update(
    algorithm: Algorithm,
    view: &View,
    plan: &mut Plan,
    reasons: &mut impl ReasonSink,
) -> Result<(), PlannerError> {
    let limits = view.resolve_limits();
    if view.paused {
        paused::scale_machine_sets(view, Some(limits.max_total), plan, reasons);
        return Ok(());
    }
    rolling::scale_new_machine_set(view, limits.max_total, plan, reasons);
    if algorithm == Algorithm::RollingBefore12812 {
        return before_12812::scale_down_old_machine_sets(view, limits, plan, reasons);
    }
    let mut budget = rolling::compute_scale_down_budget(view, limits, plan);
    if algorithm != Algorithm::RollingBefore13020 {
        budget -= view.new.count_unavailable_replicas();
    }
    rolling::scale_down_old_machine_sets(view, limits, budget, plan, reasons);
    rolling::break_deadlock(view, plan, reasons);
    Ok(())
}

fn plan_on_delete(algorithm: Algorithm, view: &View, reasons: &mut impl ReasonSink) -> Plan {
    let mut plan = Plan::from_current_specs(view);
    if view.paused {
        paused::scale_machine_sets(view, None, &mut plan, reasons);
        return plan;
    }
    rolling::scale_new_machine_set(view, view.replicas, &mut plan, reasons);
    match algorithm == Algorithm::OnDeleteBefore12830 {
        true => on_delete::scale_old_specs_before_12830(view, &mut plan, reasons),
        false => on_delete::scale_down_old_machine_sets(view, &mut plan, reasons),
    }
    plan
}

fn plan_in_place(algorithm: Algorithm, view: &View, reasons: &mut impl ReasonSink) -> Plan {
    let limits = view.resolve_limits();
    if view.paused {
        // A paused reconcile rewrites the MachineSets without the move annotations.
        let mut plan = Plan::from_current_specs(view);
        plan.moves = Some(view.old.iter().map(|_| false).collect());
        plan.acknowledged = Some(0);
        paused::scale_machine_sets(view, Some(limits.max_total), &mut plan, reasons);
        return plan;
    }
    let view = &in_place::acknowledge_moves(view, reasons);
    let mut plan = Plan::from_current_specs(view);
    plan.acknowledged = Some(view.count_moved_machines());
    rolling::scale_new_machine_set(view, limits.max_total, &mut plan, reasons);
    let budget = rolling::compute_scale_down_budget(view, limits, &plan)
        - view.new.count_unavailable_replicas();
    rolling::scale_down_old_machine_sets(view, limits, budget, &mut plan, reasons);
    if in_place::mark_move_sources(view, &mut plan) {
        let surge = match algorithm {
            Algorithm::InPlaceBeforeMaxSurgeFix => limits.max_total - view.replicas,
            _ => in_place::compute_used_surge(view, &plan),
        };
        in_place::limit_scale_up(view, surge, &mut plan, reasons);
    }
    rolling::break_deadlock(view, &mut plan, reasons);
    plan
}

//! Invariants of the MachineDeployment planners.

use arbitrary::{Result, Unstructured};
use rollcheck::kubernetes::rollout::strategy::StrategyType;
use rollcheck::planner::ReplicaCount;
use rollcheck::systems::machine_deployment::planner::{
    Algorithm, MachineDeploymentPlanner, MachineSetView, Plan, View,
};

use super::{InvariantResult, PlannerInvariants, check_invariant, generators};

impl PlannerInvariants for MachineDeploymentPlanner {
    fn generate_view(algorithm: Algorithm, bytes: &mut Unstructured) -> Result<View> {
        let (has_limits, in_place) = (
            algorithm.to_strategy_type() != StrategyType::OnDelete,
            algorithm.to_strategy_type() == StrategyType::InPlace,
        );
        let generate_set = |bytes: &mut Unstructured| {
            let [spec, replicas, available] = generators::generate_replica_counts(bytes)?;
            Ok(MachineSetView {
                spec,
                replicas,
                available,
                live: (!has_limits).then_some(generators::generate_number(bytes)?),
                up_to_date: in_place.then_some(generators::generate_number(bytes)?),
                can_update_in_place: in_place.then_some(bytes.arbitrary()?),
                ..MachineSetView::default()
            })
        };
        let paused = generators::generate_rare_flag(bytes)?;
        let new_missing = paused && generators::generate_rare_flag(bytes)?;
        Ok(View {
            replicas: generators::generate_count(bytes)?,
            max_surge: has_limits.then_some(generators::generate_limit(bytes)?),
            max_unavailable: has_limits.then_some(generators::generate_limit(bytes)?),
            new: match new_missing {
                true => with_replica_counts(0, generate_set(bytes)?),
                false => generate_set(bytes)?,
            },
            old: generators::generate_old_replica_sets(bytes, generate_set)?,
            pending_acknowledge: in_place.then_some(generators::generate_number(bytes)?),
            already_acknowledged: in_place.then_some(generators::generate_number(bytes)?),
            updating: in_place.then_some(generators::generate_number(bytes)?),
            paused,
            new_missing,
            younger: 0,
        })
    }

    fn check_bounds(algorithm: Algorithm, view: &View, plan: &Plan) -> InvariantResult {
        let (max_total, min_available) = match view.max_surge.zip(view.max_unavailable) {
            Some((surge, unavailable)) => {
                generators::compute_rollout_bounds(view.replicas, surge, unavailable)
            }
            None => (view.replicas, 0),
        };
        let old = || view.old.iter().zip(plan.old.iter().copied());
        let negative = plan.new < 0 || old().any(|(_, spec)| spec < 0);
        check_invariant("no spec is negative", !negative)?;
        if view.paused {
            return check_paused_plan(view, plan, max_total);
        }

        let before = view.new.spec + ReplicaCount::from(view.pending_acknowledge.unwrap_or(0));
        check_invariant(
            "the new MachineSet scales only towards replicas",
            (before.min(view.replicas)..=view.replicas).contains(&plan.new),
        )?;
        let old_machines: ReplicaCount =
            view.old.iter().map(|set| set.spec.max(set.replicas)).sum();
        check_invariant(
            "a scale-up respects maxSurge",
            plan.new <= before || plan.new.max(view.new.replicas) + old_machines <= max_total,
        )?;
        check_invariant(
            "old MachineSets are never scaled up",
            algorithm == Algorithm::OnDeleteBefore12830
                || old().all(|(set, spec)| spec <= set.spec),
        )?;
        if algorithm.to_strategy_type() == StrategyType::OnDelete
            || algorithm == Algorithm::RollingBefore12812
        {
            return Ok(());
        }

        let scaled_down = || old().filter(|&(set, spec)| spec < set.spec);
        let scale_down: ReplicaCount = scaled_down().map(|(set, spec)| set.spec - spec).sum();
        let breaks_deadlock = scale_down == 1
            && view.old.iter().all(|set| set.spec == set.replicas)
            && scaled_down().all(|(set, _)| set.available < set.spec);
        if scale_down == 0 || breaks_deadlock {
            return Ok(());
        }
        let at_risk =
            scaled_down().map(|(set, spec)| (set.replicas - spec).clamp(0, set.available));
        check_invariant(
            "a scale-down can delete only available Machines above the minimum",
            at_risk.sum::<ReplicaCount>()
                <= (view.sum_by(|set| set.available) - min_available).max(0),
        )?;
        let counted_new = match algorithm {
            Algorithm::RollingBefore13020 => before,
            _ => before.min(view.new.available),
        };
        check_invariant(
            "the specs after a scale-down sum to at least the minimum availability",
            counted_new + plan.old.iter().sum::<ReplicaCount>() >= min_available,
        )
    }

    fn build_converged_case(mut view: View) -> (View, Plan) {
        view.new = with_replica_counts(view.replicas, view.new);
        view.old
            .iter_mut()
            .for_each(|set| *set = with_replica_counts(0, *set));
        view.new_missing = false;
        let zero = view.updating.map(|_| 0);
        (view.pending_acknowledge, view.already_acknowledged) = (zero, zero);
        view.updating = zero;
        let plan = Plan {
            new: view.replicas,
            old: view.old.iter().map(|_| 0).collect(),
            moves: zero.map(|_| view.old.iter().map(|_| false).collect()),
            acknowledged: zero.map(ReplicaCount::from),
        };
        (view, plan)
    }

    fn can_return_error(algorithm: Algorithm, view: &View) -> bool {
        algorithm == Algorithm::RollingBefore12812
            && view.old.iter().any(|set| set.available > set.spec)
    }
}

fn with_replica_counts(count: ReplicaCount, set: MachineSetView) -> MachineSetView {
    MachineSetView {
        spec: count,
        replicas: count,
        available: count,
        live: set.live.map(|_| count as u32),
        up_to_date: set.up_to_date.map(|_| count as u32),
        ..set
    }
}

fn check_paused_plan(view: &View, plan: &Plan, max_total: ReplicaCount) -> InvariantResult {
    let before = view.sum_by(|set| set.spec);
    let after = plan.new + plan.old.iter().sum::<ReplicaCount>();
    check_invariant(
        "a paused scale-up respects maxSurge",
        after <= before.max(max_total),
    )?;
    let mut sets = (view.old.iter().zip(&plan.old)).chain([(&view.new, &plan.new)]);
    check_invariant(
        "a paused plan scales no MachineSet up from 0 while another is active",
        before == 0 || sets.all(|(set, &spec)| set.spec > 0 || spec == 0),
    )?;
    check_invariant(
        "a missing MachineSet is not scaled up",
        !view.new_missing || plan.new == 0,
    )
}

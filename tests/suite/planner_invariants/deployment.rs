//! Invariants of the Deployment planner.

use arbitrary::{Result, Unstructured};
use rollcheck::planner::ReplicaCount;
use rollcheck::systems::deployment::planner::{
    DeploymentPlanner, Plan, ReplicaSetView, ScaleWrites, View,
};

use super::{InvariantResult, PlannerInvariants, check_invariant, generators};

impl PlannerInvariants for DeploymentPlanner {
    fn generate_view((): (), bytes: &mut Unstructured) -> Result<View> {
        let annotated = generators::generate_rare_flag(bytes)?;
        let set = |bytes: &mut Unstructured| {
            let [spec, replicas, available] = generators::generate_replica_counts(bytes)?;
            Ok(ReplicaSetView {
                spec,
                replicas,
                available,
                desired: annotated.then_some(generators::generate_count(bytes)?),
                max: annotated.then_some(generators::generate_count(bytes)?),
            })
        };
        let old = generators::generate_old_replica_sets(bytes, set)?;
        Ok(View {
            replicas: generators::generate_count(bytes)?,
            max_surge: generators::generate_limit(bytes)?,
            max_unavailable: generators::generate_limit(bytes)?,
            new: (!generators::generate_rare_flag(bytes)?).then_some(set(bytes)?),
            paused: generators::generate_rare_flag(bytes)?,
            recreate: generators::generate_rare_flag(bytes)?,
            old_pods_running: bytes.arbitrary()?,
            younger: bytes.int_in_range(0..=old.len())?,
            old,
        })
    }

    fn check_bounds((): (), view: &View, plan: &Plan) -> InvariantResult {
        let (max_total, min_available) =
            generators::compute_rollout_bounds(view.replicas, view.max_surge, view.max_unavailable);
        let (before, new) = (view.new.unwrap_or_default(), plan.new.unwrap_or(0));
        let old = || view.old.iter().zip(plan.old.iter().copied());
        let sets = || old().chain([(&before, new)]);
        check_invariant("no spec is negative", sets().all(|(_, spec)| spec >= 0))?;
        if view.is_scaling_only() {
            return check_invariant(
                "scaling activates no ReplicaSet while another is active",
                view.sum_by(|set| set.spec) == 0 || sets().all(|(set, to)| set.spec > 0 || to == 0),
            );
        }

        let old_before: ReplicaCount = view.old.iter().map(|set| set.spec).sum();
        let old_after: ReplicaCount = plan.old.iter().sum();
        if view.recreate {
            let reported = view.old.iter().any(|set| set.replicas > 0);
            let waits = old_before > 0 || reported || view.old_pods_running;
            let expected = if waits { before.spec } else { view.replicas };
            return check_invariant(
                "Recreate scales up only after the old pods are deleted",
                (old_after, new) == (0, expected),
            );
        }
        check_invariant(
            "the new ReplicaSet's spec only approaches replicas",
            (before.spec.min(view.replicas)..=view.replicas).contains(&new),
        )?;
        check_invariant(
            "a scale-up stays within replicas + maxSurge",
            new <= before.spec || new + old_before <= max_total,
        )?;
        check_invariant(
            "no old ReplicaSet is scaled up",
            old().all(|(set, to)| to <= set.spec),
        )?;
        // Upstream does not always detect that `status.availableReplicas` exceeds `spec.replicas`.
        let status_exceeds_spec = view.old.iter().any(|set| set.available > set.spec);
        check_invariant(
            "a scale-down keeps the specs at or above minimum availability",
            status_exceeds_spec
                || old_after == old_before
                || old_after + before.available >= min_available,
        )
    }

    fn build_converged_case(mut view: View) -> (View, Plan) {
        view.new = Some(ReplicaSetView {
            spec: view.replicas,
            replicas: view.replicas,
            available: view.replicas,
            ..ReplicaSetView::default()
        });
        view.old.fill(ReplicaSetView::default());
        let plan = Plan {
            new: Some(view.replicas),
            old: view.old.iter().map(|_| 0).collect(),
            writes: Some(ScaleWrites::new()),
            annotations: None,
        };
        (view, plan)
    }
}

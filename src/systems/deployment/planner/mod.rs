//! The Kubernetes Deployment controller, as a planner for one reconcile.

mod invariants;
mod plan_builder;
mod protocol;
mod rolling;
mod scaling;

pub use invariants::satisfies_invariants;
pub use protocol::{Plan, PlannedAnnotations, ReplicaSetView, ScaleAnnotations};
pub use protocol::{ReplicaSetId, ScaleWrite, ScaleWrites, View};

use self::plan_builder::PlanBuilder;
use crate::planner::{PlannerError, PlannerKind, PlannerVersion, ReasonSink};

#[derive(Debug)]
pub struct DeploymentPlanner;

impl PlannerKind for DeploymentPlanner {
    type Algorithm = ();
    type View = View;
    type Plan = Plan;

    const VERSIONS: &'static [PlannerVersion<()>] = &[PlannerVersion {
        name: "k8s-deployment",
        description: "the Kubernetes Deployment controller: rolling, scaling, pause and Recreate",
        algorithm: (),
    }];

    #[inline]
    fn compute_plan(_: (), view: &View, sink: &mut impl ReasonSink) -> Result<Plan, PlannerError> {
        let mut builder = PlanBuilder::new(view, sink);
        if view.is_scaling_only() {
            scaling::scale_replica_sets(&mut builder);
        } else if view.recreate {
            recreate_pods(&mut builder);
        } else {
            rolling::roll_out_pods(&mut builder);
        }
        Ok(builder.plan)
    }

    fn validate_view((): (), view: &View) -> Result<(), String> {
        if view.younger > view.old.len() {
            return Err("`younger` exceeds the length of `old`".to_owned());
        }
        Ok(())
    }

    fn validate_plan(view: &View, plan: &Plan) -> Result<(), String> {
        let expected = view.old.len();
        let annotations = plan.annotations.as_ref();
        let annotated = annotations.map_or(expected, |annotations| annotations.old.len());
        for (key, actual) in [("old", plan.old.len()), ("annotations.old", annotated)] {
            if actual != expected {
                let note = "one per old ReplicaSet";
                let message = format!("`{key}` has {actual} entries, expected {expected} ({note})");
                return Err(message);
            }
        }
        if view.new.is_some() && plan.new.is_none() {
            return Err("`new` is missing, but the new ReplicaSet exists".to_owned());
        }
        let Some(writes) = &plan.writes else {
            return Ok(());
        };
        let is_out_of_range =
            |write: &ScaleWrite| matches!(write.set, ReplicaSetId::Old(i) if i >= expected);
        if writes.iter().any(is_out_of_range) {
            return Err("`writes` has an index that is out of range for `old`".to_owned());
        }
        for target in view.iter_replica_set_ids() {
            let target_writes = || writes.iter().filter(|write| write.set == target);
            let initial_spec = view.get_replica_set(target).map(|set| set.spec);
            if target_writes().count() > 2 {
                return Err(format!("`writes` changes {target} more than twice"));
            }
            let last_spec = target_writes().next_back().map(|write| write.spec);
            if last_spec.or(initial_spec) != plan.get_spec(target) {
                return Err(format!(
                    "the last entry of `writes` for {target} differs from its planned spec"
                ));
            }
        }
        Ok(())
    }

    fn create_error_plan(view: &View) -> Option<Plan> {
        Some(Plan::new_unchanged(view))
    }

    /// Also compares the write order, since a plan without `writes` has a default order.
    fn has_same_effect(view: &View, left: &Plan, right: &Plan) -> bool {
        let list_writes = |plan: &Plan| {
            let mut writes = Vec::new();
            plan.for_each_write(view, |write| writes.push(write));
            writes
        };
        left == right && list_writes(left) == list_writes(right)
    }

    fn measure_view(view: &View) -> u64 {
        let counts = view.sum_by(|set| 1 + set.spec + set.replicas);
        (view.replicas + view.resolve_limits().max_total + counts).unsigned_abs()
    }
}

/// Scales the old ReplicaSets to 0 and, once the last old pod is deleted, scales up the new one.
fn recreate_pods(builder: &mut PlanBuilder<impl ReasonSink>) {
    let view = builder.view;
    for index in 0..view.old.len() {
        let reason = format_args!("Recreate deletes all old pods first");
        builder.scale_replica_set(ReplicaSetId::Old(index), 0, reason);
    }
    if view.old.iter().all(|set| set.spec + set.replicas == 0) && !view.old_pods_running {
        let reason = format_args!("all old pods are deleted");
        builder.scale_replica_set(ReplicaSetId::New, view.replicas, reason);
    }
}

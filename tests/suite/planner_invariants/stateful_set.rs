//! Invariants of the StatefulSet planner.

use arbitrary::{Result, Unstructured};
use rollcheck::kubernetes::rollout::IntOrPercent;
use rollcheck::kubernetes::rollout::pods::Phase;
use rollcheck::kubernetes::rollout::strategy::StrategyType;
use rollcheck::planner::ReplicaCount;
use rollcheck::systems::stateful_set::planner::{
    Plan, Pod, PodCreation, PodManagementPolicy, StatefulSetPlanner, Status, View,
};

use super::in_place_support::{generate_pod_phase, generate_strategy};
use super::{InvariantResult, PlannerInvariants, check_invariant, generators};

impl PlannerInvariants for StatefulSetPlanner {
    fn generate_view((): (), bytes: &mut Unstructured) -> Result<View> {
        let generate_pod = |bytes: &mut Unstructured| {
            let (revision, phase) = (bytes.int_in_range(0..=2)?, generate_pod_phase(bytes)?);
            Ok((bytes.int_in_range(0..=9)? < 9).then_some(Pod { revision, phase }))
        };
        let (replicas, has_block) = (
            bytes.int_in_range(0..=12)?,
            !generators::generate_rare_flag(bytes)?,
        );
        let pod_count = if generators::generate_rare_flag(bytes)? {
            bytes.int_in_range(0..=14)?
        } else {
            replicas
        };
        let partition = if generators::generate_rare_flag(bytes)? {
            generators::generate_number(bytes)?
        } else {
            0
        };
        Ok(View {
            max_unavailable_gate: bytes.arbitrary()?,
            replicas,
            policy: *bytes.choose(&[
                PodManagementPolicy::OrderedReady,
                PodManagementPolicy::Parallel,
            ])?,
            strategy: generate_strategy(bytes)?,
            partition: has_block.then_some(partition),
            max_unavailable: has_block.then_some(generators::generate_limit(bytes)?),
            current_replicas: (!has_block).then_some(generators::generate_number(bytes)?),
            revisions: 3,
            update: bytes.int_in_range(0..=2)?,
            current: bytes.int_in_range(0..=2)?,
            pods: (0..pod_count)
                .map(|_| generate_pod(bytes))
                .collect::<Result<_>>()?,
        })
    }

    fn check_bounds((): (), view: &View, plan: &Plan) -> InvariantResult {
        let updated = Vec::from_iter(
            plan.delete
                .iter()
                .copied()
                .filter(|&ordinal| ordinal < view.replicas),
        );
        let is_updatable = |&ordinal: &u16| {
            u32::from(ordinal) >= view.partition.unwrap_or(0)
                && view
                    .get_pod(ordinal)
                    .is_none_or(|pod| pod.revision != view.update)
        };
        check_invariant(
            "only outdated pods with ordinal >= partition are updated",
            updated.iter().all(is_updatable),
        )?;
        let is_rolling_update = view.strategy == StrategyType::RollingUpdate;
        check_invariant(
            "OnDelete updates no pod",
            is_rolling_update || updated.is_empty(),
        )?;

        let ready = (0..view.replicas)
            .filter(|&ordinal| view.is_healthy(ordinal))
            .count();
        if view.policy == PodManagementPolicy::OrderedReady {
            let is_in_order = |creation: &PodCreation| {
                (0..creation.ordinal).all(|ordinal| view.is_healthy(ordinal))
            };
            check_invariant(
                "a pod is created only if all lower ordinals are ready",
                plan.create.iter().all(is_in_order),
            )?;
            check_invariant(
                "a pod is deleted only if all replicas are ready",
                plan.delete.is_empty() || ready == usize::from(view.replicas),
            )?;
        }
        if !view.max_unavailable_gate {
            return check_invariant("one pod is updated at a time", updated.len() <= 1);
        }
        let limit = view.max_unavailable.unwrap_or(IntOrPercent::Count(1));
        let (_, min_available) =
            generators::compute_rollout_bounds(view.replicas.into(), IntOrPercent::Count(0), limit);
        let deleted_ready = updated
            .iter()
            .filter(|&&ordinal| view.is_healthy(ordinal))
            .count();
        check_invariant(
            "availability stays at or above replicas - maxUnavailable",
            deleted_ready == 0 || (ready - deleted_ready) as ReplicaCount >= min_available,
        )
    }

    fn build_converged_case(mut view: View) -> (View, Plan) {
        let (revision, phase, count) = (view.update, Phase::Ready, view.replicas.into());
        view.pods = vec![Some(Pod { revision, phase }); view.replicas.into()];
        view.current = revision;
        let plan = Plan {
            create: Vec::new(),
            delete: Vec::new(),
            current: revision,
            status: Status {
                replicas: count,
                ready: count,
                current: count,
                updated: count,
            },
        };
        (view, plan)
    }
}

//! Invariants of the DaemonSet planner.

use arbitrary::{Result, Unstructured};
use rollcheck::kubernetes::rollout::IntOrPercent;
use rollcheck::kubernetes::rollout::pods::Phase;
use rollcheck::kubernetes::rollout::strategy::StrategyType;
use rollcheck::planner::ReplicaCount;
use rollcheck::systems::daemon_set::planner::{
    ControllerVersion, DaemonSetPlanner, MAX_PODS, NodeGroupView, NodeWrites, Plan, Pod,
    PodRevision, Status, View,
};

use super::in_place_support::{generate_pod_phase, generate_strategy};
use super::{InvariantResult, PlannerInvariants, check_invariant, generators};

impl PlannerInvariants for DaemonSetPlanner {
    fn generate_view(_: ControllerVersion, bytes: &mut Unstructured) -> Result<View> {
        let generate_pod = |bytes: &mut Unstructured| {
            let (revision, phase) = (
                *bytes.choose(&[PodRevision::Old, PodRevision::New])?,
                generate_pod_phase(bytes)?,
            );
            Ok(Pod { revision, phase })
        };
        let generate_group = |bytes: &mut Unstructured| {
            let pods = *bytes.choose(&[1, 1, 1, 0, 2, 2, 3, MAX_PODS])?;
            Ok(NodeGroupView {
                count: generators::generate_count(bytes)?.min(ReplicaCount::from(i32::MAX) / 5),
                pods: (0..pods)
                    .map(|_| generate_pod(bytes))
                    .collect::<Result<_>>()?,
            })
        };
        let mut limits = [generators::generate_limit(bytes)?, IntOrPercent::Count(0)];
        limits.rotate_left(bytes.int_in_range(0..=1)?);
        Ok(View {
            strategy: generate_strategy(bytes)?,
            max_unavailable: Some(limits[0]),
            max_surge: Some(limits[1]),
            rollback: bytes.arbitrary()?,
            nodes: ((0..bytes.int_in_range(0..=5)?).map(|_| generate_group(bytes)))
                .collect::<Result<_>>()?,
        })
    }

    fn check_bounds(algorithm: ControllerVersion, view: &View, plan: &Plan) -> InvariantResult {
        let count_nodes =
            |predicate: &dyn Fn(&NodeGroupView, &NodeWrites) -> bool| -> ReplicaCount {
                let groups = view.nodes.iter().zip(&plan.nodes);
                let pairs = groups.flat_map(|(group, outcomes)| {
                    outcomes.iter().map(move |outcome| (group, outcome))
                });
                pairs
                    .filter(|(group, outcome)| predicate(group, outcome))
                    .map(|(_, outcome)| outcome.count)
                    .sum()
            };
        let has_pod =
            |group: &NodeGroupView, revision, phase| group.pods.contains(&Pod { revision, phase });
        let keeps_ready = |group: &NodeGroupView, outcome: &NodeWrites| {
            let mut pods = (0..).zip(&group.pods);
            pods.any(|(index, pod)| pod.phase == Phase::Ready && !outcome.delete.contains(&index))
        };
        let has_only_old_ready_pod = |group: &NodeGroupView| {
            group.pods.len() == 1 && has_pod(group, PodRevision::Old, Phase::Ready)
        };
        let node_count = count_nodes(&|_, _| true);
        let resolve_limit = |limit: Option<IntOrPercent>| {
            let limit = limit.unwrap();
            generators::compute_rollout_bounds(node_count, limit, limit).0 - node_count
        };
        check_invariant(
            "an empty node gets a pod",
            count_nodes(&|group, outcome| group.pods.is_empty() && !outcome.create) == 0,
        )?;
        let updated =
            count_nodes(&|group, outcome| has_only_old_ready_pod(group) && outcome.has_writes());
        if view.strategy == StrategyType::OnDelete {
            return check_invariant("OnDelete updates no pod", updated == 0);
        }
        if resolve_limit(view.max_surge) > 0 {
            let stopped = count_nodes(&|group, outcome| {
                has_only_old_ready_pod(group) && !keeps_ready(group, outcome)
            });
            check_invariant(
                "with surge, a ready old pod is kept until its replacement exists",
                stopped == 0,
            )?;
            return check_invariant(
                "surge stays within maxSurge",
                updated <= resolve_limit(view.max_surge),
            );
        }
        check_invariant(
            "without surge, a pod is created only on an empty node",
            count_nodes(&|group, outcome| outcome.create && !group.pods.is_empty()) == 0,
        )?;
        let unavailable = count_nodes(&|group, outcome| !keeps_ready(group, outcome));
        let is_within_limit =
            updated == 0 || unavailable <= resolve_limit(view.max_unavailable).max(1);
        check_invariant(
            "availability stays at or above nodes - maxUnavailable",
            is_within_limit || algorithm == ControllerVersion::Before123232,
        )
    }

    fn build_converged_case(mut view: View) -> (View, Plan) {
        let (revision, phase) = (PodRevision::New, Phase::Ready);
        view.nodes.retain(|group| group.count > 0);
        for group in &mut view.nodes {
            group.pods = [Pod { revision, phase }].into_iter().collect();
        }
        let build_no_op = |group: &NodeGroupView| {
            [NodeWrites {
                count: group.count,
                ..NodeWrites::default()
            }]
            .into_iter()
            .collect()
        };
        let node_count = view.nodes.iter().map(|group| group.count).sum();
        let plan = Plan {
            nodes: view.nodes.iter().map(build_no_op).collect(),
            status: Status {
                scheduled: node_count,
                updated: node_count,
                available: node_count,
            },
        };
        (view, plan)
    }
}

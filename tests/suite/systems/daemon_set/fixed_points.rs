//! Compares the planner with recorded fixed points of the upstream controller.

use std::collections::BTreeMap;
use std::path::Path;

use rollcheck::kubernetes::rollout::pods::Phase;
use rollcheck::planner::Planner;
use rollcheck::systems::daemon_set::planner::{
    DaemonSetPlanner, NodeGroupView, NodeWrites, Plan, Pod, PodRevision, View,
};

use crate::support::resolve_shared_path;
use crate::systems::in_place_support::fixed_points::{assert_fixed_points_match, mark_terminating};

fn compute_fixed_point(mut view: View) -> Plan {
    let initial_nodes = view.nodes.clone();
    // For each node group in `view.nodes`, the index of its original group in `initial_nodes`.
    let mut origins: Vec<usize> = (0..initial_nodes.len()).collect();
    let status = loop {
        let plan = Planner::<DaemonSetPlanner>::default()
            .compute_plan(&view)
            .unwrap();
        if !plan.nodes.iter().flatten().any(NodeWrites::has_writes) {
            break plan.status;
        }
        let mut next = Vec::new();
        for ((group, &origin), outcomes) in view.nodes.iter().zip(&origins).zip(&plan.nodes) {
            for outcome in outcomes {
                let (mut pods, count) = (group.pods.clone(), outcome.count);
                for &index in &outcome.delete {
                    mark_terminating(&mut pods[usize::from(index)].phase);
                }
                pods.extend(outcome.create.then_some(Pod {
                    revision: PodRevision::New,
                    phase: Phase::Unscheduled,
                }));
                next.push((NodeGroupView { pods, count }, origin));
            }
        }
        (view.nodes, origins) = next.into_iter().unzip();
    };
    let build_outcomes = |(origin, before): (usize, &NodeGroupView)| {
        let mut counts = BTreeMap::new();
        for (after, _) in view
            .nodes
            .iter()
            .zip(&origins)
            .filter(|pair| *pair.1 == origin)
        {
            let indexed_pods = (0..).zip(before.pods.iter().zip(&after.pods));
            let deleted = indexed_pods.filter(|(_, (before, after))| before != after);
            let create = after.pods.len() > before.pods.len();
            let writes = (create, deleted.map(|(index, _)| index).collect());
            *counts.entry(writes).or_default() += after.count;
        }
        let to_outcome = |((create, delete), count)| NodeWrites {
            create,
            delete,
            count,
        };
        counts.into_iter().map(to_outcome).collect()
    };
    Plan {
        nodes: initial_nodes
            .iter()
            .enumerate()
            .map(build_outcomes)
            .collect(),
        status,
    }
}

#[test]
fn planner_matches_sample_fixed_points() {
    assert_fixed_points_match::<DaemonSetPlanner>(
        Path::new("tests/data/oracle"),
        compute_fixed_point,
    );
}

#[test]
#[ignore = "needs the full recordings"]
fn planner_matches_shared_fixed_points() {
    let directory = resolve_shared_path("oracle");
    assert_fixed_points_match::<DaemonSetPlanner>(&directory, compute_fixed_point);
}

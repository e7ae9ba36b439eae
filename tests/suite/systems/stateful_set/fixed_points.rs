//! Compares the planner with recorded fixed points of the upstream controller.

use std::path::Path;

use rollcheck::kubernetes::rollout::pods::Phase;
use rollcheck::planner::Planner;
use rollcheck::systems::stateful_set::planner::{Plan, Pod, PodCreation, StatefulSetPlanner, View};

use crate::support::resolve_shared_path;
use crate::systems::in_place_support::fixed_points::{assert_fixed_points_match, mark_terminating};

fn compute_fixed_point(mut view: View) -> Plan {
    let (mut create, mut delete) = (Vec::new(), Vec::new());
    loop {
        let before = view.clone();
        let plan = Planner::<StatefulSetPlanner>::default()
            .compute_plan(&view)
            .unwrap();
        view.pods
            .resize(view.pods.len().max(view.replicas.into()), None);
        for creation in &plan.create {
            view.pods[usize::from(creation.ordinal)] = Some(Pod {
                revision: creation.revision,
                phase: Phase::Unscheduled,
            });
        }
        for &ordinal in &plan.delete {
            mark_terminating(&mut view.pods[usize::from(ordinal)].as_mut().unwrap().phase);
        }
        view.current = plan.current;
        view.current_replicas = view.current_replicas.and(Some(plan.status.current));
        create.extend(&plan.create);
        delete.extend(&plan.delete);
        if view == before {
            create.sort_by_key(|creation: &PodCreation| creation.ordinal);
            delete.sort_unstable();
            return Plan {
                create,
                delete,
                ..plan
            };
        }
    }
}

#[test]
fn planner_matches_sample_fixed_points() {
    assert_fixed_points_match::<StatefulSetPlanner>(
        Path::new("tests/data/oracle"),
        compute_fixed_point,
    );
}

#[test]
#[ignore = "needs the full recordings"]
fn planner_matches_shared_fixed_points() {
    let directory = resolve_shared_path("oracle");
    assert_fixed_points_match::<StatefulSetPlanner>(&directory, compute_fixed_point);
}

//! The `k8s-deployment` planner. The recordings contain the fixed point of repeated reconciles, so
//! each response is applied to its request until nothing changes.

use std::path::Path;

use proptest::prelude::*;
use rollcheck::kubernetes::rollout::IntOrPercent;
use rollcheck::planner::{PlannerKind, ReplicaCount};
use rollcheck::systems::deployment::planner::{DeploymentPlanner, Plan, ReplicaSetView, View};
use serde_json::{Value, json};

use crate::support::{resolve_shared_path, run_rollcheck};
use crate::testing::create_seeded_config;

fn query_planner(requests: &[Value]) -> Vec<Value> {
    let lines: String = requests
        .iter()
        .map(|request| format!("{request}\n"))
        .collect();
    let output = run_rollcheck(&["plan", "k8s-deployment"], &lines);
    assert_eq!(
        output.stdout.lines().count(),
        requests.len(),
        "{}",
        output.stderr
    );
    output
        .stdout
        .lines()
        .map(|line| line.parse().unwrap())
        .collect()
}

fn apply_response(request: &mut Value, response: &Value) {
    let old = (0..response["old"].as_array().unwrap().len()).map(|index| format!("/old/{index}"));
    for pointer in old.chain(response["new"].as_i64().map(|_| "/new".to_owned())) {
        let set = request.pointer_mut(&pointer).unwrap();
        if set.is_null() {
            *set = json!({"replicas": 0, "available": 0});
        }
        set["spec"] = response.pointer(&pointer).unwrap().clone();
        if let Some(Value::Object(annotations)) = response["annotations"].pointer(&pointer) {
            set.as_object_mut().unwrap().extend(annotations.clone());
        }
    }
}

/// Returns the final response to each of `requests`, with `writes` accumulated over all reconciles.
fn compute_fixed_points(mut requests: Vec<Value>) -> Vec<Value> {
    let mut writes = vec![Vec::new(); requests.len()];
    for _ in 0..100 {
        let (previous, mut responses) = (requests.clone(), query_planner(&requests));
        for ((request, response), writes) in
            requests.iter_mut().zip(&mut responses).zip(&mut writes)
        {
            apply_response(request, response);
            writes.extend_from_slice(response["writes"].as_array().unwrap());
            response["writes"] = writes.clone().into();
            response.as_object_mut().unwrap().remove("reasons");
        }
        if previous == requests {
            return responses;
        }
    }
    panic!("no fixed point after 100 reconciles");
}

fn assert_matches_recordings(directory: &Path) {
    for part in ["", "-create", "-scaling"] {
        let text = std::fs::read_to_string(directory.join(format!("k8s-deployment{part}.jsonl")));
        let lines: Vec<Value> = text
            .unwrap()
            .lines()
            .map(|line| line.parse().unwrap())
            .collect();
        let mut requests: Vec<Value> = lines.iter().map(|line| line["in"].clone()).collect();
        let mut actual = compute_fixed_points(requests.clone());
        if part == "-scaling" {
            requests
                .iter_mut()
                .for_each(|request| request["paused"] = true.into());
            for (response, mut paused_response) in
                actual.iter_mut().zip(compute_fixed_points(requests))
            {
                paused_response
                    .as_object_mut()
                    .unwrap()
                    .remove("annotations");
                response["paused"] = paused_response;
            }
        }
        assert!(lines.len() >= 240);
        for (line, response) in lines.iter().zip(actual) {
            assert_eq!(response, line["out"], "on {}", line["in"]);
        }
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn planner_matches_sample_fixed_points() {
    assert_matches_recordings(Path::new("tests/data/oracle"));
}

#[test]
#[ignore = "needs the full recordings"]
fn planner_matches_shared_fixed_points() {
    assert_matches_recordings(&resolve_shared_path("oracle"));
}

#[test]
fn recreate_waits_until_old_pods_are_deleted() {
    let request = |spec: u32, replicas: u32, running: bool| {
        let old = [json!({"spec": spec, "replicas": replicas, "available": 0})];
        json!({"replicas": 3, "recreate": true, "new": null, "old": old, "oldPodsRunning": running})
    };
    let requests = [
        request(3, 3, true),
        request(0, 1, false),
        request(0, 0, true),
        request(0, 0, false),
    ];
    let writes: Value = query_planner(&requests)
        .iter()
        .map(|response| response["writes"].clone())
        .collect();
    assert_eq!(
        writes,
        json!([[{"set": 0, "spec": 0}], [], [], [{"set": "new", "spec": 3}]])
    );
}

#[test]
fn writes_inconsistent_with_specs_are_rejected() {
    let set = json!({"spec": 1, "replicas": 1, "available": 1});
    let view = serde_json::from_value(json!({"replicas": 1, "new": set, "old": [set]})).unwrap();
    let check = |plan| {
        DeploymentPlanner::validate_plan(&view, &serde_json::from_value::<Plan>(plan).unwrap())
    };
    assert_eq!(check(json!({"new": 1, "old": [0]})), Ok(()));
    assert!(check(json!({"new": 1, "old": [0], "writes": []})).is_err());
    assert!(check(json!({"new": 1, "old": [1], "writes": [{"set": 1, "spec": 0}]})).is_err());
    assert!(check(json!({"old": [1]})).is_err());
}

fn generate_view() -> impl Strategy<Value = View> {
    let max_count = ReplicaCount::from(i32::MAX);
    let count = move || prop_oneof![4 => 0..6i64, 1 => 0..=max_count, 1 => Just(max_count)];
    let limit = || {
        (count(), any::<bool>()).prop_map(|(number, is_percent)| match is_percent {
            true => IntOrPercent::Percent(number as u32),
            false => IntOrPercent::Count(number as u32),
        })
    };
    let annotation = || prop::option::weighted(0.2, count());
    let set = || {
        (count(), count(), count(), annotation(), annotation()).prop_map(
            |(spec, replicas, available, desired, max)| ReplicaSetView {
                spec,
                replicas,
                available,
                desired,
                max,
            },
        )
    };
    let sets = (
        prop::option::of(set()),
        prop::collection::vec(set(), 0..=15),
    );
    (count(), limit(), limit(), sets, any::<[bool; 3]>()).prop_map(
        |(
            replicas,
            max_surge,
            max_unavailable,
            (new, old),
            [paused, recreate, old_pods_running],
        )| View {
            replicas,
            max_surge,
            max_unavailable,
            new,
            old: old.into_iter().collect(),
            paused,
            recreate,
            old_pods_running,
            younger: 0,
        },
    )
}

proptest! {
    #![proptest_config(create_seeded_config(4000))]

    #[test]
    #[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
    fn every_request_gets_valid_plan(view in generate_view()) {
        let plan = DeploymentPlanner::compute_plan((), &view, &mut ()).unwrap();
        prop_assert_eq!(DeploymentPlanner::validate_plan(&view, &plan), Ok(()));
        prop_assert!(plan.old.iter().chain(&plan.new).all(|&spec| spec >= 0));
    }
}

//! `rollcheck diff`.

use rollcheck::harness::ModelLoader;
use rollcheck::input::CliOverrides;
use rollcheck::planner::PlannerKind;
use rollcheck::systems::deployment::planner::DeploymentPlanner;
use serde_json::{Value, json};

use crate::support::{REGISTRY, list_built_in_planners, run_rollcheck};

const BROKEN_TEMPLATE: &str = "{system: machine-deployment, replicas: 1..3, startUnavailable: [0, all], environment: {brokenTemplate: true, revisionLag: false, deletionOrder: unhealthy-first, staleCache: false}}";

fn run_diff(old: &str, new: &str, model: &str) -> (i32, Value) {
    let output = run_rollcheck(&["diff", old, new, "-", "--format", "json"], model);
    (
        output.code,
        output
            .stdout
            .parse()
            .unwrap_or_else(|_| panic!("{output:?}")),
    )
}

fn list_properties(changes: &Value) -> Vec<&str> {
    let changes = changes.as_array().unwrap().iter();
    changes
        .map(|change| change["property"].as_str().unwrap())
        .collect()
}

#[test]
fn swapping_planners_reports_regression_as_fix() {
    let (code, forward) = run_diff("capi-rolling", "capi-rolling@before-13020", BROKEN_TEMPLATE);
    assert_eq!(
        (code, list_properties(&forward["broken"])),
        (1, vec!["halts-when-broken"])
    );
    let (code, reverse) = run_diff("capi-rolling@before-13020", "capi-rolling", BROKEN_TEMPLATE);
    assert_eq!((code, &reverse["broken"]), (0, &json!([])));
    for key in ["property", "combinations", "shortest"] {
        assert!(!forward["broken"][0][key].is_null(), "{key}");
        assert_eq!(reverse["fixed"][0][key], forward["broken"][0][key]);
    }
    assert!(forward["differingViews"].as_u64() > Some(0));
    assert_eq!(reverse["differingViews"], forward["differingViews"]);

    let difference = &forward["smallestDifference"];
    assert_eq!(difference["request"]["replicas"], 1);
    assert_eq!(
        (&difference["old"]["old"], &difference["new"]["old"]),
        (&json!([1]), &json!([0]))
    );
    assert_eq!(difference["steps"]["steps"].as_array().unwrap().len(), 1);
}

#[test]
fn built_in_and_external_planner_have_no_differences() {
    let command = format!(
        "cmd:'{}' plan capi-rolling",
        env!("CARGO_BIN_EXE_rollcheck")
    );
    for old in ["capi-rolling", &command] {
        let (code, same) = run_diff(old, &command, BROKEN_TEMPLATE);
        assert_eq!((code, &same["differingViews"]), (0, &json!(0)));
        assert!(same["views"].as_u64().unwrap() > 10);
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn diff_detects_change_limited_to_machine_pools() {
    // Only the request for the two MachinePools produces a response that matches this pattern.
    let command = format!(
        r#"cmd:'{}' plan capi-topology | while read -r line; do echo "$line" | sed 's/"pickUp":\[0\],"pending":\[1\]/"pickUp":[1],"pending":[0]/'; done"#,
        env!("CARGO_BIN_EXE_rollcheck")
    );
    let model = "{system: cluster-upgrade, machineDeployments: [{}], machinePools: [{}, {}]}";
    let (_, changes) = run_diff("capi-topology", &command, model);
    let difference = &changes["smallestDifference"];
    assert_eq!(difference["new"]["pickUp"], json!([1]), "{changes}");
    assert!(difference["steps"]["steps"].is_array());
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn existing_violation_does_not_mask_regression() {
    // The built-in planner also violates `availability-floor`, but only after a failure or with
    // `deletionOrder: any`.
    let model = "{system: machine-deployment, replicas: 2, environment: {edits: 1, failures: 0..1, staleCache: false}}";
    let (_, changes) = run_diff("capi-rolling", "capi-rolling@before-12812", model);
    let mut broken = changes["broken"].as_array().unwrap().iter();
    let change = broken.find(|change| change["property"] == "availability-floor");
    let name = change.unwrap()["cases"][0]["name"].as_str().unwrap();
    assert!(name.starts_with("stdin (environment.failures=0) without environment.deletionOrder"));
}

#[test]
fn incomplete_or_invalid_diff_does_not_pass() {
    let code =
        |arguments: &[&str]| run_rollcheck(&[&["diff"], arguments].concat(), BROKEN_TEMPLATE).code;
    assert_eq!(
        code(&["capi-rolling", "capi-rolling", "-", "--max-states", "2"]),
        3
    );
    assert_eq!(code(&["capi-rolling", "capi-ondelete", "-"]), 2);
    assert_eq!(code(&["capi-rolling", "cmd:false", "-"]), 2);
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn every_planner_has_bundled_diff_sweep() {
    for planner in list_built_in_planners() {
        let overrides = CliOverrides {
            planners: vec![planner.to_owned()],
            ..CliOverrides::default()
        };
        let inputs = ModelLoader::from_diff_sweeps(&REGISTRY, &overrides).build_inputs(&overrides);
        assert!(!inputs.unwrap().sweeps.is_empty(), "{planner}");
    }
}

#[test]
fn plans_with_different_write_order_differ() {
    let request = json!({"replicas": 4, "maxSurge": 1, "maxUnavailable": 0, "new": {"spec": 1, "replicas": 1, "available": 1}, "old": [{"spec": 2, "replicas": 2, "available": 2}]});
    let view = serde_json::from_value(request).unwrap();
    let plan = |writes: Value| {
        serde_json::from_value(json!({"new": 2, "old": [3], "writes": writes})).unwrap()
    };
    let (new, old) = (
        json!({"set": "new", "spec": 2}),
        json!({"set": 0, "spec": 3}),
    );
    let same_as_default =
        |writes| DeploymentPlanner::has_same_effect(&view, &plan(Value::Null), &plan(writes));
    assert!(same_as_default(json!([new, old])));
    assert!(!same_as_default(json!([old, new])));
}

//! Planners that panic.

use std::process::Command;
use std::sync::Arc;

use rollcheck::planner::protocol::serve_planner;
use rollcheck::planner::{
    Planner, PlannerError, PlannerKind, PlannerVersion, ReasonSink, install_panic_hook,
};
use rollcheck::systems::machine_deployment::MachineDeployment;
use rollcheck::systems::machine_deployment::planner::{MachineDeploymentPlanner, Plan, View};
use serde_json::json;

use crate::support::{UNREDUCED, check_system, list_violated_properties};

/// A built-in planner that panics if `replicas` exceeds 2.
struct PanickingPlanner;

impl PlannerKind for PanickingPlanner {
    type Algorithm = ();
    type View = View;
    type Plan = Plan;

    const VERSIONS: &'static [PlannerVersion<()>] = &[PlannerVersion {
        name: "panicking",
        description: "",
        algorithm: (),
    }];

    fn compute_plan(
        (): (),
        view: &View,
        reasons: &mut impl ReasonSink,
    ) -> Result<Plan, PlannerError> {
        assert!(view.replicas <= 2, "{} exceeds the limit", view.replicas);
        MachineDeploymentPlanner::compute_plan(
            MachineDeploymentPlanner::VERSIONS[0].algorithm,
            view,
            reasons,
        )
    }
}

fn build_view(replicas: i64) -> View {
    View {
        replicas,
        ..View::default()
    }
}

#[test]
fn planner_panic_becomes_error_with_reason() {
    let planner = Planner::<PanickingPlanner>::default();
    assert_eq!(planner.compute_plan(&build_view(3)), Err(PlannerError));
    assert_eq!(
        planner.explain_plan(&build_view(3))[0].text,
        "planner panicked (3 exceeds the limit)"
    );
    assert!(planner.compute_plan(&build_view(2)).is_ok());

    let mut results = Vec::new();
    for replicas in [3, 2] {
        planner.with_plan(&build_view(replicas), |plan| results.push(plan.is_ok()));
    }
    assert_eq!(results, [false, true]);
}

#[test]
#[should_panic(expected = "in a step")]
fn panic_in_plan_callback_is_not_caught() {
    Planner::<PanickingPlanner>::default()
        .with_plan(&build_view(2), |plan| assert!(plan.is_err(), "in a step"));
}

#[test]
fn served_planner_reports_panic_as_error_and_continues() {
    let requests = format!("{}\n{}\n", json!(build_view(3)), json!(build_view(2)));
    let mut responses = Vec::new();
    serve_planner::<PanickingPlanner>("panicking", &mut requests.as_bytes(), &mut responses)
        .unwrap();
    let responses = String::from_utf8(responses).unwrap();
    let errors: Vec<_> = responses
        .lines()
        .map(|line| line.contains(r#""error":true"#))
        .collect();
    assert_eq!(errors, [true, false]);
}

#[test]
fn search_prints_panic_once_and_violates_planner_total() {
    // The panic hook and stderr are process-wide, so the test re-runs itself in a subprocess.
    const SUBPROCESS_VARIABLE: &str = "ROLLCHECK_TEST_SUBPROCESS";
    if std::env::var_os(SUBPROCESS_VARIABLE).is_none() {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["search_prints_panic_once", "--nocapture"])
            .env(SUBPROCESS_VARIABLE, "1")
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        let printed =
            ["exceeds the limit", "not a planner"].map(|text| stderr.matches(text).count());
        assert!(output.status.success() && printed == [1, 2], "{stderr}");
        return;
    }
    install_panic_hook();
    let panicking = |view: &View| PanickingPlanner::compute_plan((), view, &mut ());
    let planner = Planner::<MachineDeploymentPlanner>::default().with_external(Arc::new(panicking));
    let config = json!({"replicas": 3, "environment": {"failures": 2}});
    let config = serde_json::from_value(config).unwrap();
    let findings = check_system::<MachineDeployment>(&config, planner, UNREDUCED);
    assert!(list_violated_properties(&findings).contains(&"planner-total"));
    for _ in 0..2 {
        assert!(std::panic::catch_unwind(|| panic!("not a planner")).is_err());
    }
}

//! The `machine-deployment` system: known bugs and faulty planners.

use std::sync::Arc;

use rollcheck::checker::SearchOptions;
use rollcheck::model::{Findings, Trace};
use rollcheck::planner::{Planner, PlannerError};
use rollcheck::systems::machine_deployment::planner::{MachineDeploymentPlanner, Plan, View};
use rollcheck::systems::machine_deployment::{Config, MachineDeployment};

use crate::support::{
    check_model, check_system, disable_behaviours, format_trace_steps, format_verdicts,
    list_violated_properties,
};

fn check_keys(keys: &str) -> Findings {
    check_model(&disable_behaviours(&format!(
        "{{system: machine-deployment, {keys}}}"
    )))
}

pub fn get_trace<'a>(findings: &'a Findings, property: &str) -> &'a Trace {
    findings.get(property).unwrap().trace.as_ref().unwrap()
}

/// Returns the built-in planner `name`, with `fault` applied to each plan.
pub fn build_faulty_planner(
    name: &str,
    fault: impl Fn(&View, &mut Plan) + Send + Sync + 'static,
) -> Planner<MachineDeploymentPlanner> {
    let built_in = Planner::<MachineDeploymentPlanner>::from_name(name).unwrap();
    built_in
        .clone()
        .with_external(Arc::new(move |view: &View| -> Result<Plan, PlannerError> {
            let mut plan = built_in.compute_plan(view)?;
            fault(view, &mut plan);
            Ok(plan)
        }))
}

pub fn build_faulty_rolling_planner(
    fault: impl Fn(&View, &mut Plan) + Send + Sync + 'static,
) -> Planner<MachineDeploymentPlanner> {
    build_faulty_planner("capi-rolling", fault)
}

pub fn check_faulty_planner(fault: impl Fn(&View, &mut Plan) + Send + Sync + 'static) -> Findings {
    let config = Config {
        replicas: 2,
        ..Config::default()
    };
    check_system::<MachineDeployment>(
        &config,
        build_faulty_rolling_planner(fault),
        SearchOptions::default(),
    )
}

#[test]
fn ignoring_deleting_machines_violates_surge_bound() {
    let before = check_keys("replicas: 3, environment: {countDeleting: false}");
    assert_eq!(list_violated_properties(&before), ["surge-bound"]);
    assert!(
        get_trace(&before, "surge-bound")
            .message
            .starts_with("5 Machines exist")
    );
    assert!(list_violated_properties(&check_keys("replicas: 3")).is_empty());
}

#[test]
fn broken_template_halts_rollout_since_13020() {
    for limits in [
        "maxSurge: 1, maxUnavailable: 0",
        "maxSurge: 0, maxUnavailable: 1",
    ] {
        let keys = format!(
            "replicas: 3, {limits}, startUnavailable: all, environment: {{brokenTemplate: true}}"
        );
        let before = check_keys(&format!("planner: capi-rolling@before-13020, {keys}"));
        assert_eq!(list_violated_properties(&before), ["halts-when-broken"]);
        assert!(list_violated_properties(&check_keys(&keys)).is_empty());
    }
}

#[test]
fn planner_errors_or_violates_availability_before_12812() {
    let keys = "planner: capi-rolling@before-12812, maxSurge: 1, maxUnavailable: 1";
    assert_eq!(
        list_violated_properties(&check_keys(&format!("{keys}, replicas: 2"))),
        ["planner-total"]
    );
    let edited = check_keys(&format!("{keys}, replicas: 3, environment: {{edits: 1}}"));
    assert!(list_violated_properties(&edited).contains(&"availability-floor"));
}

#[test]
fn template_edit_violates_surge_bound_in_six_steps() {
    let findings = check_keys("replicas: 1, environment: {edits: 1}");
    assert_eq!(
        format_trace_steps(&findings, "surge-bound"),
        [
            "MachineDeployment scales up v2 to 1: total replicas 1 < replicas + maxSurge = 2",
            "MachineSet v2 creates m2; status.replicas is still 0",
            "user changes the template to v3",
            "MachineDeployment scales down v2 to 0: status.replicas is 0",
            "MachineDeployment scales up v3 to 1: total replicas 1 < replicas + maxSurge = 2",
            "MachineSet v3 creates m3; status.replicas is still 0",
        ]
    );
    assert!(get_trace(&findings, "surge-bound").shortest);
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn each_property_detects_faulty_planner() {
    let early_scale_up = check_faulty_planner(|view, plan| plan.new = view.replicas);
    assert_eq!(list_violated_properties(&early_scale_up), ["surge-bound"]);
    let early_scale_down = check_faulty_planner(|_, plan| plan.old.fill(0));
    assert_eq!(
        list_violated_properties(&early_scale_down),
        ["availability-floor"]
    );
    let negative = check_faulty_planner(|_, plan| plan.old.fill(-1));
    assert_eq!(
        list_violated_properties(&negative),
        ["converges", "planner-total"]
    );
    let panicking = check_faulty_planner(|view, _| assert_eq!(view.new.spec, 0));
    assert_eq!(
        list_violated_properties(&panicking),
        ["converges", "planner-total"]
    );
}

#[test]
fn no_op_planner_deadlocks_and_oscillating_planner_livelocks() {
    let no_op = check_faulty_planner(|view, plan| *plan = Plan::from_current_specs(view));
    assert_eq!(list_violated_properties(&no_op), ["converges"]);
    assert_eq!(get_trace(&no_op, "converges").loop_start, None);

    let oscillating = check_faulty_planner(|view, plan| {
        *plan = Plan::from_current_specs(view);
        plan.new = 1 - view.new.spec;
    });
    assert_eq!(list_violated_properties(&oscillating), ["converges"]);
    assert!(get_trace(&oscillating, "converges").loop_start.is_some());
}

#[test]
fn unbounded_scale_up_never_passes() {
    for step in [1, i64::from(i32::MAX)] {
        let findings = check_faulty_planner(move |view, plan| plan.new = view.new.spec + step);
        assert!(!findings.is_exhaustive());
        assert!(
            format_verdicts(&findings)
                .iter()
                .all(|verdict| !verdict.ends_with("holds"))
        );
    }
}

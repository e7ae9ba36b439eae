//! Trace navigation in `report.html`.

use rollcheck::checker::SearchOptions;
use rollcheck::harness::CheckReport;
use rollcheck::model::Trace;
use rollcheck::systems::machine_deployment::planner::Plan;
use serde_json::{Value, json};

use crate::report::chromium::ReportViewer;
use crate::report::formats::{MARKUP, SURGE_VIOLATION_MODEL};
use crate::support::check_inputs;
use crate::systems::machine_deployment::properties::check_faulty_planner;

fn visit_report(report: &CheckReport, actions: &[&str]) -> Vec<Value> {
    ReportViewer::from_report(report).visit_page("", actions)
}

fn get_trace<'a>(report: &'a CheckReport, check_index: usize, property: &str) -> &'a Trace {
    let finding = report.checks[check_index].findings.get(property).unwrap();
    finding.trace.as_ref().unwrap()
}

/// Returns the columns that the page must show after `step_count` steps of `trace`.
fn build_expected_columns(trace: &Trace, step_count: usize) -> Value {
    let snapshot =
        (step_count.checked_sub(1)).map_or(&trace.start, |i| &trace.steps[i].description.state);
    let describe = |column: &rollcheck::model::Column| {
        let names: Vec<_> = column.groups.iter().flat_map(|g| &g.names).collect();
        json!([column.name, column.observed, names])
    };
    snapshot.columns.iter().map(describe).collect()
}

#[test]
#[ignore = "needs Chromium"]
fn browser_navigates_safety_trace_and_grid() {
    let report = check_inputs(SURGE_VIOLATION_MODEL, SearchOptions::default());
    let smallest = get_trace(&report, 0, "surge-bound");
    let length = smallest.steps.len();
    let mut actions = vec!["key:Home"];
    actions.extend(vec![".next"; length]);
    actions.extend(["key:ArrowLeft", ".grid td:last-child button"]);
    let snapshots = visit_report(&report, &actions);

    assert_eq!(snapshots[0]["columns"], snapshots[length + 1]["columns"]);
    assert_eq!(snapshots[0]["cells"], json!(["S", "S", "S"]));
    assert_eq!(
        snapshots[0]["violatedMetric"],
        json!(["Machines 4surge-bound 3"])
    );
    assert_eq!(
        (&snapshots[0]["boundLines"], &snapshots[0]["loopSteps"]),
        (&json!(2), &json!(0))
    );
    for step in 0..=length {
        assert_eq!(
            snapshots[step + 1]["position"],
            format!("step {step} of {length}")
        );
        assert_eq!(
            snapshots[step + 1]["columns"],
            build_expected_columns(smallest, step)
        );
    }
    assert_eq!(
        snapshots[length + 2]["position"],
        snapshots[length]["position"]
    );
    let largest = get_trace(&report, 2, "surge-bound");
    assert_eq!(
        snapshots[length + 3]["columns"],
        build_expected_columns(largest, largest.steps.len())
    );
}

#[test]
#[ignore = "needs Chromium"]
fn browser_wraps_around_lasso_and_diagnoses_deadlock() {
    let mut report = check_inputs(
        &"system: machine-deployment\n---\n".repeat(2),
        SearchOptions::default(),
    );
    report.checks[0].findings = check_faulty_planner(|view, plan| {
        *plan = Plan::from_current_specs(view);
        plan.new = 1 - view.new.spec;
    });
    report.checks[1].findings =
        check_faulty_planner(|view, plan| plan.old = Plan::from_current_specs(view).old);
    let snapshots = visit_report(&report, &[".next", ".model:last-of-type"]);

    let lasso = get_trace(&report, 0, "converges");
    let (start, length) = (lasso.loop_start.unwrap(), lasso.steps.len());
    assert_eq!(snapshots[0]["loopSteps"], length - start);
    assert_eq!(
        snapshots[1]["position"],
        format!("step {} of {length}", start + 1)
    );
    assert_eq!(snapshots[2]["loopSteps"], 0);
    assert_eq!(
        snapshots[2]["diagnosis"],
        json!(get_trace(&report, 1, "converges").diagnosis)
    );
}

#[test]
#[ignore = "needs Chromium"]
fn browser_escapes_markup() {
    let report = check_inputs(
        &format!("{SURGE_VIOLATION_MODEL}name: NAME"),
        SearchOptions::default(),
    );
    let injected_markup = format!("{MARKUP}<img src=x>");
    let json = serde_json::to_string(&report).unwrap();
    let json = json
        .replace("NAME", &injected_markup)
        .replace("v1", &injected_markup);
    let snapshots = visit_report(&serde_json::from_str(&json).unwrap(), &[]);
    assert_eq!(snapshots[0]["title"], injected_markup);
    assert_eq!(snapshots[0]["columns"][0][0], injected_markup);
    assert_eq!(snapshots[0]["injectedElements"], 0);
}

#[test]
#[ignore = "needs Chromium"]
fn browser_elides_middle_of_long_trace() {
    let mut report = check_inputs(
        &SURGE_VIOLATION_MODEL.replace("2..4", "2"),
        SearchOptions::default(),
    );
    let long_trace = report.checks[0].findings.properties[0]
        .trace
        .as_mut()
        .unwrap();
    long_trace.steps = (long_trace.steps.iter().cycle().take(5_000).cloned()).collect();
    let snapshots = visit_report(&report, &[]);
    assert_eq!(snapshots[0]["position"], "step 5000 of 5000");
    assert_eq!(
        snapshots[0]["columns"],
        build_expected_columns(get_trace(&report, 0, "surge-bound"), 5_000)
    );
    assert_eq!(
        snapshots[0]["annotations"][0],
        "… 4400 steps omitted; the trace file lists them"
    );
}

//! Assertions about verdicts, diagnoses and traces.

use std::cell::Cell;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use rollcheck::checker::SearchOptions;
use rollcheck::model::{ApiWrite, System};
use rollcheck::planner::{Planner, PlannerKind};
use serde_json::{Value, json};

use crate::support::{
    UNREDUCED, check_model, check_system, format_verdicts, list_violated_properties, load_inputs,
    run_rollcheck,
};
use crate::testing::create_seeded_config;

pub const POD_QUOTA: &str = "scheduling: {quotas: [{name: few, resource: pods, hard: 3}]}";
/// The old pods fit on a node, and the new pods do not.
pub const INCREASED_REQUESTS: &str = "scheduling: {room: {cpu: 1000}, earlier: [{requests: {cpu: 500}}], pod: {requests: {cpu: 1500}}}";

/// Returns the properties violated when `mutate_input` is applied to each input of the built-in
/// planner.
pub fn list_violations<S: System, K: PlannerKind>(
    keys: Value,
    mutate_input: fn(&mut K::View),
) -> Vec<String> {
    let faulty_planner = move |view: &K::View| {
        let mut input = view.clone();
        mutate_input(&mut input);
        Planner::<K>::default().compute_plan(&input)
    };
    let planner = Planner::<K>::default().with_external(Arc::new(faulty_planner));
    let config = serde_json::from_value(keys).unwrap();
    let findings = check_system::<S>(&config, planner, SearchOptions::default());
    findings.iter_violated().map(str::to_owned).collect()
}

pub fn assert_reduction_preserves_verdicts<S: System, K: PlannerKind>(
    planner: &str,
    keys: impl Strategy<Value = Value>,
) {
    let faults = (0..=1, 0..=1, 0..=1, any::<bool>());
    let reduced_count = Cell::new(0);
    let outcome = TestRunner::new(create_seeded_config(80)).run(&(keys, faults), |(mut keys, faults)| {
        let (failures, evictions, edits, broken) = faults;
        keys["environment"] = json!({
            "failures": failures, "evictions": evictions * (1 - edits), "edits": edits, "editKinds": "all", "brokenTemplate": broken,
        });
        let config = serde_json::from_value(keys).unwrap();
        let check = |options| check_system::<S>(&config, Planner::<K>::from_name(planner).unwrap(), options);
        let (reduced, full) = (check(SearchOptions::default()), check(UNREDUCED));
        prop_assume!(full.is_exhaustive());
        prop_assert_eq!(format_verdicts(&reduced), format_verdicts(&full));
        prop_assert!(reduced.states <= full.states);
        reduced_count.update(|count| count + usize::from(reduced.states < full.states));
        Ok(())
    });
    outcome.unwrap();
    assert!(reduced_count.get() > 0, "no state graph was reduced");
}

/// Asserts that `model` violates only `converges`, with `cause` in the diagnosis and `expected_fix`
/// among the fixes. `None` means that there is no fix.
pub fn assert_deadlocks(model: &str, cause: &str, expected_fix: Option<&str>) {
    let findings = check_model(model);
    assert_eq!(
        list_violated_properties(&findings),
        ["converges"],
        "{model}"
    );
    let trace = findings.get("converges").unwrap().trace.as_ref().unwrap();
    let diagnosis = trace.diagnosis.join("\n");
    assert!(diagnosis.contains(cause), "{model}: {diagnosis}");
    let fixes = findings.fixes.join("; ");
    let has_expected_fix = expected_fix.map_or(fixes.is_empty(), |fix| fixes.contains(fix));
    assert!(has_expected_fix, "{model}: {fixes}");
}

pub fn assert_rejected(model: &str, expected: &str) {
    let error = load_inputs(model).err().unwrap();
    assert!(error.to_string().contains(expected), "{model}: {error}");
}

/// Checks the bundled `model`, which expects a violation, with `planner` as an external process.
pub fn assert_external_planner_finds_violation(planner: &str, model: &str) {
    let command = format!("{} plan {planner}", env!("CARGO_BIN_EXE_rollcheck"));
    let path = format!("models/{model}.yaml");
    let output = run_rollcheck(&["check", &path, "--planner-cmd", &command], "");
    assert!(
        output.code == 0 && output.stdout.contains(" violated: "),
        "{output:?}"
    );
}

/// Formats each API write in the counterexample to `property` with its actor and field changes.
pub fn format_trace_writes(model: &str, property: &str) -> Vec<String> {
    let findings = check_model(model);
    let trace = findings.get(property).unwrap().trace.as_ref().unwrap();
    let mut lines = Vec::new();
    for step in trace.steps.iter().map(|step| &step.description) {
        for ApiWrite {
            verb,
            kind,
            name,
            changes,
        } in &step.writes
        {
            let mut line = format!("{}: {verb:?} {kind} {name}", step.actor);
            for change in changes {
                line += &format!(", {} {} -> {}", change.field, change.from, change.to);
            }
            lines.push(line.replace('"', ""));
        }
    }
    lines
}

//! The `deployment` system.

use std::mem::discriminant;
use std::sync::Arc;

use rollcheck::checker::SearchOptions;
use rollcheck::kubernetes::rollout::edits::Edit;
use rollcheck::kubernetes::rollout::pods::{Phase, PodStep};
use rollcheck::model::{Execution, Findings, System};
use rollcheck::planner::{Planner, PlannerError, PlannerKind};
use rollcheck::systems::deployment::migration::{self, Migration};
use rollcheck::systems::deployment::planner::{DeploymentPlanner, Plan, View};
use rollcheck::systems::deployment::{Action, Config, Deployment};
use serde_json::{Value, json};

use crate::cluster::{compute_successor, list_enabled_actions};
use crate::support::{
    UNREDUCED, check_inputs, check_model, check_system, format_verdicts, list_violated_properties,
    load_inputs,
};

const ROUTER: &str = r#"system: deployment
from: {placement: anti-affinity-all, maxSurge: 0, maxUnavailable: "25%"}
to: {placement: anti-affinity-same-revision, maxSurge: 1, maxUnavailable: 0}
"#;

pub fn check_migration(migration: &str, replicas: u32, nodes: u32) -> Findings {
    check_model(&format!(
        "{ROUTER}migration: {migration}\nreplicas: {replicas}\nnodes: {nodes}"
    ))
}

fn get_diagnosis(findings: &Findings) -> String {
    let trace = findings
        .properties
        .iter()
        .find_map(|finding| finding.trace.as_ref());
    trace.unwrap().diagnosis.join("\n")
}

/// Checks `config` with a planner that returns only the built-in plan's `new` and `old`, changed by
/// `mutate_plan`.
fn check_faulty_planner(config: Value, mutate_plan: fn(&View, &mut Plan)) -> Findings {
    let compute_plan = move |view: &View| -> Result<Plan, PlannerError> {
        let mut plan = DeploymentPlanner::compute_plan((), view, &mut ())?;
        (plan.writes, plan.annotations) = (None, None);
        mutate_plan(view, &mut plan);
        Ok(plan)
    };
    let config: Config = serde_json::from_value(config).unwrap();
    check_system::<Deployment>(
        &config,
        Planner::<DeploymentPlanner>::default().with_external(Arc::new(compute_plan)),
        SearchOptions::default(),
    )
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn only_observed_migration_converges_without_spare_node() {
    for size in 1..=4 {
        assert_eq!(
            list_violated_properties(&check_migration("one-step", size, size)),
            ["converges"]
        );
        assert_eq!(
            list_violated_properties(&check_migration("two-step", size, size)),
            ["converges"]
        );
        for safe in [
            check_migration("two-step-observed", size, size),
            check_migration("one-step", size, size + 1),
        ] {
            assert!(safe.is_exhaustive() && list_violated_properties(&safe).is_empty());
        }
    }
}

#[test]
fn only_two_step_observed_waits_on_stale_status() {
    use migration::Plan::{Wait, WriteSpec, WriteTemplate};
    let stale = migration::MigrationInput {
        has_same_placement: true,
        has_same_strategy: false,
        all_updated: true,
        is_observed: false,
    };
    let plan = |migration: Migration, view| migration.compute_plan(view, &mut ());
    assert_eq!(plan(Migration::TwoStep, stale), WriteSpec);
    assert_eq!(plan(Migration::TwoStepObserved, stale), Wait);
    let initial = migration::MigrationInput {
        has_same_placement: false,
        ..stale
    };
    assert_eq!(plan(Migration::TwoStep, initial), WriteTemplate);
    assert_eq!(plan(Migration::OneStep, initial), WriteSpec);
}

#[test]
fn trace_steps_list_api_writes() {
    let keys = json!({"nodes": 2, "to": {"placement": "host-port"}, "environment": {"edits": 1, "editKinds": "scale"}});
    let system = Deployment::new(
        &serde_json::from_value(keys).unwrap(),
        &mut Default::default(),
    )
    .unwrap();
    let change =
        |field: &str, from: Value, to: Value| json!({"field": field, "from": from, "to": to});
    let update = |kind: &str, name: &str, changes: &[Value]| json!([{"verb": "update", "kind": kind, "name": name, "changes": changes}]);
    let count = |field, from: u16, to: u16| change(field, from.into(), to.into());
    let steps = [
        (
            Action::WriteEverything,
            update(
                "Deployment",
                "deployment",
                &[change("spec.template", "v1".into(), "v2".into())],
            ),
        ),
        (
            Action::Plan,
            json!([{"verb": "create", "kind": "ReplicaSet", "name": "v2", "changes": [change("spec.replicas", Value::Null, 1.into())]}]),
        ),
        (
            Action::Create(1),
            json!([{"verb": "create", "kind": "Pod", "name": "p2"}]),
        ),
        (
            Action::Pod(PodStep::Bind(1, 0)),
            update(
                "Pod",
                "p2",
                &[change("spec.nodeName", Value::Null, "node-2".into())],
            ),
        ),
        (Action::Pod(PodStep::Ready(1, 0)), json!([])),
        (
            Action::Count(1),
            update(
                "ReplicaSet",
                "v2",
                &[
                    count("status.replicas", 0, 1),
                    count("status.availableReplicas", 0, 1),
                ],
            ),
        ),
        (
            Action::Plan,
            update("ReplicaSet", "v1", &[count("spec.replicas", 1, 0)]),
        ),
        (
            Action::Pod(PodStep::Delete(0, 0, Phase::Ready)),
            json!([{"verb": "delete", "kind": "Pod", "name": "p1"}]),
        ),
        (
            Action::Edit(Edit::Scale(2)),
            update("Deployment", "deployment", &[count("spec.replicas", 1, 2)]),
        ),
    ];
    let mut execution = Execution {
        states: vec![system.initial_states().remove(0)],
        actions: Vec::new(),
    };
    for (step, _) in &steps {
        // Selects the last enabled pod step of the same type, whatever its node group.
        let is_match = |enabled: &Action| match (enabled, step) {
            (Action::Pod(a), Action::Pod(b)) => discriminant(a) == discriminant(b),
            _ => enabled == step,
        };
        let state = execution.last_state();
        let action = list_enabled_actions(&system, state)
            .into_iter()
            .rfind(is_match)
            .unwrap();
        execution
            .states
            .push(compute_successor(&system, state, action));
        execution.actions.push(action);
    }
    let trace = system.describe_trace(&execution);
    let actual: Vec<Value> = trace.steps.iter().map(|step| json!(step.writes)).collect();
    assert_eq!(actual, steps.map(|(_, writes)| writes));
}

#[test]
fn deadlock_reports_cause_and_suggested_fixes() {
    let deadlock = check_migration("one-step", 2, 2);
    let cause = "p3 of v2 is unschedulable: each of node-1 and node-2 runs a pod of v1, whose anti-affinity excludes this pod";
    assert!(get_diagnosis(&deadlock).contains(cause));
    assert_eq!(
        deadlock.fixes,
        ["1 more node (3 nodes in total)", "maxUnavailable 1"]
    );
    // With fewer nodes than replicas, no strategy change fixes the rollout.
    assert_eq!(
        check_migration("one-step", 3, 2).fixes,
        ["2 more nodes (4 nodes in total)"]
    );
}

#[test]
fn stale_annotation_on_correctly_sized_replica_set_deadlocks() {
    let stuck = check_model(
        "system: deployment\nreplicas: 1\nstart:\n  nodes: [{pods: [{set: 0, phase: ready}]}]
  sets: [{spec: 1, sizedFor: {desired: 2, max: 3}}, {missing: true}]",
    );
    assert_eq!(list_violated_properties(&stuck), ["converges"]);
    assert!(get_diagnosis(&stuck).contains("desired-replicas"));
}

#[test]
fn plan_writes_and_annotations_are_optional() {
    for kind in ["template", "scale", "pause"] {
        let config = json!({"replicas": 2, "environment": {"edits": 1, "editKinds": kind}});
        let findings = check_faulty_planner(config, |_, _| {});
        assert!(
            findings.is_exhaustive() && list_violated_properties(&findings).is_empty(),
            "{kind}"
        );
    }
}

#[test]
fn each_property_detects_faulty_planner() {
    let assert_violated = |broken_template: bool, mutate_plan, property| {
        let config = json!({"replicas": 2, "environment": {"brokenTemplate": broken_template}});
        assert!(
            list_violated_properties(&check_faulty_planner(config, mutate_plan))
                .contains(&property),
            "{property}"
        );
    };
    assert_violated(
        false,
        |view, plan| plan.new = Some(view.replicas),
        "surge-bound",
    );
    assert_violated(false, |_, plan| plan.old.fill(0), "availability-floor");
    assert_violated(true, |_, plan| plan.old.fill(0), "halts-when-broken");
    assert_violated(false, |_, plan| plan.old.fill(2), "converges");
    assert_violated(false, |_, plan| plan.new = Some(-1), "planner-total");
}

fn collect_sweep_verdicts(model: &str, options: SearchOptions) -> Vec<Vec<String>> {
    let report = check_inputs(model, options);
    report
        .checks
        .iter()
        .map(|check| format_verdicts(&check.findings))
        .collect()
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn reduction_and_stale_caches_preserve_verdicts() {
    let model = |stale: bool| {
        format!(
            "system: deployment\nreplicas: 1..2\nto: {{strategy: [rolling-update, recreate], maxUnavailable: 0..1}}
environment: {{staleCache: {stale}, edits: 1, editKinds: [template, rollback, scale, pause]}}"
        )
    };
    let expected = collect_sweep_verdicts(&model(false), UNREDUCED);
    assert_eq!(
        collect_sweep_verdicts(&model(false), SearchOptions::default()),
        expected
    );
    assert_eq!(
        collect_sweep_verdicts(&model(true), SearchOptions::default()),
        expected
    );
}

#[test]
fn config_error_includes_line() {
    for (keys, expected_error) in [
        (
            "to: {maxSurge: \"0%\", maxUnavailable: 0}",
            "cannot both be 0",
        ),
        ("to: {maxUnavailable: \"150%\"}", "100%"),
        ("nodes: 0", "at least 1"),
        ("replicas: 10001", "limit of 10000"),
        ("environment: {edits: 5}", "limit of 4"),
        ("start: {sets: [{repels: [1]}]}", "index 1 is out of range"),
        ("start: {paused: true}", "`sets` must not be empty"),
    ] {
        let error = load_inputs(&format!("system: deployment\n{keys}"))
            .err()
            .unwrap()
            .to_string();
        assert!(
            error.contains("test.yaml:2") && error.contains(expected_error),
            "{error}"
        );
    }
}

/// A node with several ready pods needs key bits for the revisions that were deleted from it.
#[test]
fn several_ready_pods_per_node_do_not_overflow_the_key() {
    let findings = check_model(
        "{system: deployment, replicas: 3, nodes: 2, to: {maxSurge: 2, maxUnavailable: 1},
        scheduling: {zones: 2, room: {pods: 2}, pod: {spread: [{maxSkew: 1,
            topology: topology.kubernetes.io/zone, selects: [same-revision, other-revisions]}]}},
        environment: {failures: 1, slowDeletion: true, staleCache: false}}",
    );
    assert_eq!((findings.limit_reached, findings.states), (None, 2943));
}

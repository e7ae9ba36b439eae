//! The properties of the `run-levels` system.

use std::sync::Arc;

use rollcheck::checker::SearchOptions;
use rollcheck::model::{Execution, Findings, System, Trace};
use rollcheck::planner::{Planner, PlannerError};
use rollcheck::systems::run_levels::planner::{Plan, TaskGraphPlanner, View};
use rollcheck::systems::run_levels::{Action, Config, RunLevels};
use serde_json::{Value, json};

use crate::support::{
    check_model, check_system, get_first_view, list_violated_properties, load_inputs,
};

const NO_VIOLATIONS: [&str; 0] = [];

fn check_keys(keys: &str) -> Findings {
    check_model(&format!("system: run-levels\n{keys}"))
}

fn get_trace<'a>(findings: &'a Findings, property: &str) -> &'a Trace {
    findings.get(property).unwrap().trace.as_ref().unwrap()
}

pub(super) fn parse_config(keys: Value) -> Config {
    serde_json::from_value(keys).unwrap()
}

fn check_network_level(level: &str, mode: &str) -> Findings {
    check_keys(&format!(
        "mode: {mode}
manifests: [0000_20_kube-apiserver_00_operator.yaml, 0000_{level}_network_00_operator.yaml]
order: [{{first: kube-apiserver, then: network}}]"
    ))
}

#[test]
fn only_update_mode_orders_by_run_level() {
    assert_eq!(
        list_violated_properties(&check_network_level("70", "update")),
        NO_VIOLATIONS
    );
    for (level, mode) in [("07", "update"), ("70", "install"), ("70", "reconcile")] {
        assert_eq!(
            list_violated_properties(&check_network_level(level, mode)),
            ["order-kept"]
        );
    }
    let early = check_network_level("07", "update");
    let trace = get_trace(&early, "order-kept");
    let expected = "network starts before kube-apiserver has finished";
    assert!(trace.message.starts_with(expected));
    assert_eq!(trace.steps.len(), 1);
}

#[test]
fn only_cluster_operator_blocks_run_level() {
    for (extra_keys, expected) in [
        ("", &["order-kept"][..]),
        ("{file: 0000_20_a_2.yaml, kind: ClusterOperator}", &[]),
        (
            "{file: 0000_20_a_0.yaml, kind: ClusterOperator}",
            &["converges"],
        ),
    ] {
        for kind in ["Deployment", "DaemonSet", "Job"] {
            let findings = check_keys(&format!(
                "manifests: [{{file: 0000_20_a_1.yaml, kind: {kind}}}, 0000_30_b_0.yaml, {extra_keys}]
order: [{{first: a, then: b}}]"
            ));
            assert_eq!(
                list_violated_properties(&findings),
                expected,
                "{kind} {extra_keys}"
            );
        }
    }
}

#[test]
fn trace_steps_list_api_writes() {
    let config = parse_config(json!({
    "manifests": [
    {"file": "0000_10_a_0.yaml", "kind": "Namespace", "name": "web"},
    {"file": "0000_10_a_1.yaml", "kind": "Deployment", "name": "operator"},
    {"file": "0000_10_a_2.yaml", "kind": "Service", "name": "old", "annotations": {"release.openshift.io/delete": "true"}},
    {"file": "0000_10_a_3.yaml", "kind": "ClusterOperator", "name": "a"},
    ],
    "existing": ["0000_10_a_1.yaml"],
    }));
    let system = RunLevels::new(&config, &mut Default::default()).unwrap();
    // The first sync fails on the ClusterOperator, and the second repeats no write.
    let sync = [0, 1, 2, 3].map(Action::Apply);
    let actions = [
        &sync[..],
        &[Action::EndSync, Action::RollOut(1)],
        &sync,
        &[Action::EndSync],
    ]
    .concat();
    let mut states = system.initial_states();
    for (index, &action) in actions.iter().enumerate() {
        states.push(states[index].clone());
        system.step(&mut states[index + 1], action, &mut ());
    }
    let steps = system
        .describe_trace(&Execution { states, actions })
        .steps
        .into_iter()
        .enumerate();
    let actual: Vec<_> = steps
        .filter(|(_, step)| !step.writes.is_empty())
        .map(|(index, step)| (index, step.writes))
        .collect();
    let completion =
        json!({"field": "status.history[0].state", "from": "Partial", "to": "Completed"});
    let expected = json!([
    [0, [{"verb": "create", "kind": "Namespace", "name": "web"}]],
    [1, [{"verb": "update", "kind": "Deployment", "name": "operator"}]],
    [2, [{"verb": "delete", "kind": "Service", "name": "old"}]],
    [10, [{"verb": "update", "kind": "ClusterVersion", "name": "version", "changes": [completion]}]],
    ]);
    assert_eq!(json!(actual), expected);
}

#[test]
fn job_is_barrier_in_install_mode() {
    let findings = check_keys(
        "mode: install
manifests: [0000_10_a_0.yaml, {file: 0000_20_j_0.yaml, kind: Job}, 0000_30_b_0.yaml]
order: [{first: a, then: b}]",
    );
    assert_eq!(list_violated_properties(&findings), NO_VIOLATIONS);
}

#[test]
fn namespaced_objects_wait_for_namespace() {
    let check_level = |level: &str, extra_keys: &str| {
        check_keys(&format!(
            "manifests:
- {{file: 0000_20_a_0.yaml, kind: ConfigMap, namespace: web}}
- {{file: 0000_{level}_b_0.yaml, kind: Namespace, name: web}}
{extra_keys}"
        ))
    };
    let late = check_level("30", "");
    assert_eq!(list_violated_properties(&late), ["converges"]);
    assert!(get_trace(&late, "converges").diagnosis[0].contains("Namespace web does not exist"));
    for (level, extra_keys) in [("20", ""), ("30", "mode: install"), ("30", "existing: [b]")] {
        assert_eq!(
            list_violated_properties(&check_level(level, extra_keys)),
            NO_VIOLATIONS,
            "{level} {extra_keys}"
        );
    }
}

#[test]
fn exceeded_progress_deadline_aborts_sync_before_dependency() {
    let check_payload = |kind: &str, between: &str, extra_keys: &str| {
        check_keys(&format!(
            "manifests:
- {{file: 0000_10_early_0.yaml, kind: {kind}}}
- {{file: 0000_20_slow_0.yaml, kind: Deployment}}
- {{file: 0000_20_slow_1.yaml, kind: {between}}}
- {{file: 0000_50_late_0.yaml, kind: Secret}}
needs: [{{component: early, needs: late}}]
{extra_keys}"
        ))
    };
    for (kind, between, extra_keys, expected) in [
        ("Deployment", "ClusterOperator", "", &["converges"][..]),
        (
            "Deployment",
            "Secret",
            "environment: {failures: 1}",
            &["converges"],
        ),
        ("Deployment", "Secret", "", &[]),
        ("Deployment", "ClusterOperator", "mode: install", &[]),
        ("DaemonSet", "ClusterOperator", "", &[]),
    ] {
        assert_eq!(
            list_violated_properties(&check_payload(kind, between, extra_keys)),
            expected,
            "{kind} {between} {extra_keys}"
        );
    }
}

#[test]
fn filtered_out_crd_causes_deadlock() {
    let payload = "manifests:
- file: 0000_10_a_0.yaml
  kind: CustomResourceDefinition
  defines: Widget
  annotations: {release.openshift.io/feature-set: OKD}
- {file: 0000_20_b_0.yaml, kind: Widget}";
    assert_eq!(
        list_violated_properties(&check_keys(payload)),
        ["converges"]
    );
    for fix in ["featureSet: OKD", "existing: [a]"] {
        assert_eq!(
            list_violated_properties(&check_keys(&format!("{payload}\n{fix}"))),
            NO_VIOLATIONS
        );
    }
}

#[test]
fn annotation_filters_select_manifests() {
    let is_loaded = |annotations: &str, keys: &str| {
        let findings = check_keys(&format!(
            "manifests:
- file: 0000_10_b_0.yaml
  kind: FeatureGate
  annotations: {{include.release.openshift.io/self-managed-high-availability: 'true', {annotations}}}
- 0000_20_a_0.yaml
order: [{{first: a, then: b}}]
{keys}"
        ));
        list_violated_properties(&findings) == ["order-kept"]
    };
    let (set, gate) = (
        "release.openshift.io/feature-set",
        "release.openshift.io/feature-gate",
    );
    let version = "release.openshift.io/major-version";
    let exclude = "exclude.release.openshift.io/x: 'true'";
    let capability = "capability.openshift.io/name: A+B";
    for (annotations, keys, expected) in [
        ("", "", true),
        ("", "profile: hypershift", false),
        (exclude, "", true),
        (exclude, "exclude: x", false),
        (&format!("{set}: 'OKD,Default'"), "", true),
        (&format!("{set}: 'Default, OKD'"), "", false),
        (&format!("{set}: OKD"), "", false),
        (&format!("{set}: OKD"), "featureSet: OKD", true),
        (&format!("{gate}: 'A,-B'"), "featureGates: [A]", true),
        (&format!("{gate}: 'A,-B'"), "featureGates: [A, B]", false),
        (&format!("{gate}: '-B', {set}: Default"), "", false),
        (&format!("{version}: '4,5'"), "", true),
        (&format!("{version}: '-4'"), "", false),
        (&format!("{version}: '-4'"), "majorVersion: 5", true),
        ("release.openshift.io/delete: 'true'", "", false),
        (capability, "", true),
        (capability, "disabledCapabilities: [B]", false),
    ] {
        assert_eq!(
            is_loaded(annotations, keys),
            expected,
            "{annotations} {keys}"
        );
    }
}

#[test]
fn standard_policy_reports_invalid_names_levels_and_order() {
    let findings = check_keys(
        "policy: standard
manifests: [0000_07_cluster-network-operator_0.yaml, 0000_20_kube-apiserver_0.yaml, 0000_10-x.yaml,
  0000_40_a_0.yaml, 0000_60_b_0.yaml, plain.yaml]",
    );
    assert_eq!(
        list_violated_properties(&findings),
        ["order-kept", "standard-levels"]
    );
    let message = &get_trace(&findings, "standard-levels").message;
    for part in [
        "0000_10-x.yaml",
        "level 40",
        "level 60",
        "network belongs at level 70",
    ] {
        assert!(message.contains(part), "{message}");
    }
    assert!(!message.contains("plain"));
}

#[test]
fn invalid_key_error_includes_line() {
    for (keys, expected) in [
        (
            "order: [{first: dns, then: netwrok}]",
            "did you mean `network`?",
        ),
        (
            "needs: [{component: dns, needs: 70_dns}]",
            "both selectors match",
        ),
        ("workers: 1", "at least 2"),
    ] {
        let manifests = "manifests: [0000_70_dns_0.yaml, 0000_70_network_0.yaml]";
        let error = load_inputs(&format!("system: run-levels\n{manifests}\n{keys}")).err();
        let error = error.unwrap().to_string();
        assert!(
            error.starts_with("test.yaml:3:") && error.contains(expected),
            "{error}"
        );
    }
}

pub(super) fn build_constant_planner(pairs: Vec<[usize; 2]>) -> Planner<TaskGraphPlanner> {
    let plan = move |_: &View| -> Result<Plan, PlannerError> {
        Ok(Plan {
            update: pairs.clone(),
            install: pairs.clone(),
        })
    };
    Planner::default().with_external(Arc::new(plan))
}

#[test]
fn task_graph_comes_from_planner() {
    let config = parse_config(json!({
        "manifests": ["0000_10_a_0.yaml", "0000_10_a_1.yaml", "0000_20_b_0.yaml"],
        "order": [{"first": "a", "then": "b"}],
    }));
    for (pairs, expected) in [
        (vec![[1, 0], [0, 2]], &[][..]),
        (vec![[0, 1]], &["order-kept"]),
        (vec![[0, 1], [1, 0], [1, 2]], &["converges"]),
        (vec![[2, 2]], &["converges"]),
        (vec![[0, 3]], &["converges", "planner-total"]),
    ] {
        let findings = check_system::<RunLevels>(
            &config,
            build_constant_planner(pairs),
            SearchOptions::default(),
        );
        assert_eq!(list_violated_properties(&findings), expected);
    }

    let system = RunLevels::new(&config, &mut Default::default()).unwrap();
    let (mut state, mut actions) = (system.initial_states().remove(0), Vec::new());
    assert_eq!(
        get_first_view::<_, View>(&system, &state)
            .unwrap()
            .manifests
            .len(),
        3
    );
    system.actions(&state, &mut actions);
    system.step(&mut state, actions[0], &mut ());
    assert_eq!(get_first_view::<_, View>(&system, &state), None);
}

/// Builds 900 manifests: 50 components with 18 each, of which 40 components are at run level 50.
fn build_large_payload(with_kinds: bool) -> Vec<Value> {
    let others = [10, 20, 25, 25, 30, 70, 70, 70, 80, 90];
    let levels = [50; 40].into_iter().chain(others).enumerate();
    let component = |(number, level)| {
        (0..18).map(move |index| {
            let file = format!("0000_{level}_c{number:02}_{index:02}.yaml");
            // Each component at level 50 has a resource whose kind the next component defines.
            let foreign_kind = format!("Kind{}", if level == 50 { (number + 1) % 40 } else { 40 });
            let mut object = match index {
                _ if !with_kinds => return json!(file),
                0 => json!({"kind": "Namespace", "name": format!("n{number}")}),
                1 => {
                    json!({"kind": "CustomResourceDefinition", "defines": format!("Kind{number}")})
                }
                9 => json!({"kind": foreign_kind}),
                16 => json!({"kind": "Deployment"}),
                17 => json!({"kind": "ClusterOperator"}),
                _ => json!({"kind": "ConfigMap", "namespace": format!("n{number}")}),
            };
            object["file"] = file.into();
            object
        })
    };
    levels.flat_map(component).collect()
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn full_size_payload_gets_exhaustive_verdicts() {
    let order = |first, then| json!({"order": [{"first": first, "then": then}]});
    let need = |component, needs| json!([{"component": component, "needs": needs}]);
    let cycle = [need("c01", "c02")[0].take(), need("c02", "c01")[0].take()];
    let ignore_unvisited = json!({"failUnvisited": false});
    let (order_violated, deadlocked) = (&["order-kept"][..], &["converges"][..]);
    let incomplete = &["complete-means-applied"][..];
    for with_kinds in [false, true] {
        // A Deployment exists before its rollout completes, so two Deployments can depend on each
        // other.
        let mutual = if with_kinds { &[][..] } else { deadlocked };
        for (keys, in_update, otherwise) in [
            (order("c41", "c48"), &[][..], order_violated),
            (order("c03", "c37"), order_violated, order_violated),
            (order("c49", "c48"), order_violated, order_violated),
            (json!({"needs": need("c20", "c48")}), deadlocked, &[]),
            (json!({"needs": cycle}), mutual, mutual),
            (ignore_unvisited.clone(), incomplete, incomplete),
        ] {
            for mode in ["update", "install", "reconcile"] {
                let mut config = parse_config(keys.clone());
                config.mode = serde_json::from_value(mode.into()).unwrap();
                config.manifests =
                    serde_json::from_value(build_large_payload(with_kinds).into()).unwrap();
                (config.environment.failures, config.environment.deadlines) = (1, 1);
                let findings = check_system::<RunLevels>(
                    &config,
                    rollcheck::PlannerSet::default(),
                    SearchOptions::default(),
                );
                let expected = if mode == "update" {
                    in_update
                } else {
                    otherwise
                };
                assert!(findings.is_exhaustive(), "{mode} {keys}");
                assert_eq!(
                    list_violated_properties(&findings),
                    expected,
                    "{mode} {keys}"
                );
            }
        }
    }
}

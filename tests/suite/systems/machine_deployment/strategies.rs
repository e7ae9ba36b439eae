//! OnDelete and in-place updates in the `machine-deployment` system.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use rollcheck::checker::SearchOptions;
use rollcheck::kubernetes::rollout::IntOrPercent;
use rollcheck::model::Findings;
use rollcheck::planner::PlannerKind;
use rollcheck::systems::machine_deployment::planner::{
    MachineDeploymentPlanner, MachineSetView, Plan, View,
};
use rollcheck::systems::machine_deployment::{Config, MachineDeployment};
use serde_json::Value;

use crate::support::{
    check_model, check_system, disable_behaviours, format_trace_steps, list_violated_properties,
    run_rollcheck,
};
use crate::systems::machine_deployment::properties::build_faulty_planner;
use crate::testing::create_seeded_config;

fn check_planner(planner: &str, keys: &str) -> Findings {
    check_model(&disable_behaviours(&format!(
        "{{system: machine-deployment, planner: {planner}, {keys}}}"
    )))
}

/// Checks two replicas under the planner `name`, with `fault` applied to each plan.
fn check_faulty_planner(
    name: &str,
    fault: impl Fn(&View, &mut Plan) + Send + Sync + 'static,
) -> Findings {
    let planner = build_faulty_planner(name, fault);
    let mut config = Config {
        replicas: 2,
        ..Config::default()
    };
    config.environment.early_deletes = false;
    check_system::<MachineDeployment>(&config, planner, SearchOptions::default())
}

#[test]
fn second_reconcile_reverts_scale_down_before_12830() {
    let keys = "replicas: 3, environment: {edits: 1, editKinds: scale}";
    let steps = format_trace_steps(
        &check_planner("capi-ondelete@before-12830", keys),
        "old-sets-never-grow",
    );
    assert_eq!(steps.len(), 3);
    assert_eq!(steps[0], "user scales to 2");
    assert!(steps[1].starts_with("MachineDeployment scales down v1 to 2"));
    assert!(steps[2].starts_with("MachineDeployment scales up v1 to 3: non-deleting Machines: 3"));
    assert_eq!(
        list_violated_properties(&check_planner("capi-ondelete", keys)),
        ["availability-floor"]
    );
}

#[test]
fn machine_without_node_is_never_deleted_before_13886() {
    let keys = "replicas: 1, maxUnavailable: 1, startUnavailable: 1";
    let before = check_planner(
        "capi-inplace",
        &format!("{keys}, environment: {{deleteUnmovable: false}}"),
    );
    assert_eq!(list_violated_properties(&before), ["converges"]);
    let last = format_trace_steps(&before, "converges").pop().unwrap();
    assert!(last.starts_with("MachineDeployment scales down v1 to 0 and annotates it to move"));
    assert!(list_violated_properties(&check_planner("capi-inplace", keys)).is_empty());
}

#[test]
fn scale_up_is_delayed_with_surge_above_one_before_13983() {
    let keys = "replicas: 2, maxUnavailable: 1, environment: {edits: 1, editKinds: scale}";
    let check_before_fix = |surge| {
        check_planner(
            "capi-inplace@before-max-surge-fix",
            &format!("maxSurge: {surge}, {keys}"),
        )
    };
    assert_eq!(
        list_violated_properties(&check_before_fix(2)),
        ["restores-capacity"]
    );
    assert!(
        format_trace_steps(&check_before_fix(2), "restores-capacity")
            .pop()
            .unwrap()
            .contains("in favour of in-place updates")
    );
    assert!(list_violated_properties(&check_before_fix(1)).is_empty());
    assert!(
        list_violated_properties(&check_planner(
            "capi-inplace",
            &format!("maxSurge: 2, {keys}")
        ))
        .is_empty()
    );
}

#[test]
fn on_delete_forbids_surge_and_planner_deletions() {
    let early_scale_up =
        check_faulty_planner("capi-ondelete", |view, plan| plan.new = view.replicas);
    assert!(list_violated_properties(&early_scale_up).contains(&"surge-bound"));
    let early_scale_down =
        check_faulty_planner("capi-ondelete", |_, plan| plan.old[0] = plan.old[0].min(1));
    assert_eq!(
        list_violated_properties(&early_scale_down),
        ["availability-floor"]
    );
}

#[test]
fn in_place_move_reduces_availability_and_requires_acknowledgement() {
    let early_scale_down = check_faulty_planner("capi-inplace", |_, plan| plan.old.fill(0));
    assert!(
        format_trace_steps(&early_scale_down, "availability-floor")
            .pop()
            .unwrap()
            .contains("moves m1 and m2 to v2")
    );
    let never_acknowledges = check_faulty_planner("capi-inplace", |view, plan| {
        plan.new = plan.new.min(view.new.spec.max(1));
        plan.acknowledged = Some(0);
    });
    assert!(list_violated_properties(&never_acknowledges).contains(&"converges"));
}

#[test]
fn request_fields_match_recordings() {
    fn collect_field_names(request: &Value) -> BTreeSet<String> {
        let parts = [
            ("", request),
            ("new.", &request["new"]),
            ("old.", &request["old"][0]),
        ];
        let list_names = |(prefix, part): (&str, &Value)| -> Vec<String> {
            let keys = part.as_object().into_iter().flat_map(|part| part.keys());
            // These optional fields are omitted unless they apply.
            keys.filter(|key| !["unobserved", "statusUnset"].contains(&key.as_str()))
                .map(|key| format!("{prefix}{key}"))
                .collect()
        };
        parts.into_iter().flat_map(list_names).collect()
    }
    for version in MachineDeploymentPlanner::VERSIONS {
        let sent = Arc::new(Mutex::new(BTreeSet::new()));
        let log = Arc::clone(&sent);
        check_faulty_planner(version.name, move |view, _| {
            log.lock()
                .unwrap()
                .insert(collect_field_names(&serde_json::to_value(view).unwrap()));
        });
        let (name, version_suffix) = version
            .name
            .split_once('@')
            .unwrap_or((version.name, "current"));
        let text =
            std::fs::read_to_string(format!("tests/data/oracle/{name}.{version_suffix}.jsonl"))
                .unwrap();
        let recorded = text
            .lines()
            .map(|line| collect_field_names(&line.parse::<Value>().unwrap()["in"]));
        let recorded = recorded.max_by_key(BTreeSet::len).unwrap();
        assert_eq!(*sent.lock().unwrap(), BTreeSet::from([recorded]), "{name}");
    }
}

#[test]
fn request_without_required_strategy_field_is_rejected() {
    let request = r#"{"replicas":1,"new":{"spec":0,"replicas":0,"available":0},"old":[]}"#;
    assert_eq!(run_rollcheck(&["plan", "capi-ondelete"], request).code, 0);
    let output = run_rollcheck(&["plan", "capi-rolling"], request);
    assert_eq!(output.code, 2);
    assert!(output.stderr.contains("missing field `maxSurge`"));
}

#[test]
fn stale_caches_add_states_under_every_strategy() {
    for planner in ["capi-rolling", "capi-ondelete", "capi-inplace"] {
        let search = |stale: bool| {
            check_model(&format!(
                "{{system: machine-deployment, planner: {planner}, environment: {{earlyDeletes: false, staleCache: {stale}}}}}"
            ))
        };
        assert!(search(true).states > 3 * search(false).states, "{planner}");
        assert!(
            !list_violated_properties(&search(true)).contains(&"converges"),
            "{planner}"
        );
    }
}

fn generate_count() -> impl Strategy<Value = u32> {
    prop_oneof![
        0..4u32,
        Just(i32::MAX.unsigned_abs()),
        0..=i32::MAX.unsigned_abs()
    ]
}

prop_compose! {
    fn generate_machine_set()([spec, replicas, available, other] in prop::array::uniform4(generate_count()), is_updatable: bool) -> MachineSetView {
        MachineSetView {
            spec: spec.into(),
            replicas: replicas.into(),
            available: available.into(),
            live: Some(other),
            up_to_date: Some(other),
            can_update_in_place: Some(is_updatable),
            ..MachineSetView::default()
        }
    }
}

proptest! {
    #![proptest_config(create_seeded_config(2000))]

    #[test]
    fn planners_never_overflow_or_return_negative_counts(
        [replicas, surge, unavailable, pending, already, updating] in prop::array::uniform6(generate_count()),
        new in generate_machine_set(),
        old in prop::collection::vec(generate_machine_set(), 0..4),
        is_percent: bool,
    ) {
        let limit = if is_percent { IntOrPercent::Percent } else { IntOrPercent::Count };
        let view = View {
            replicas: replicas.into(),
            max_surge: Some(limit(surge)),
            max_unavailable: Some(limit(unavailable)),
            new,
            old: old.into_iter().collect(),
            pending_acknowledge: Some(pending),
            already_acknowledged: Some(already),
            updating: Some(updating),
            paused: false,
            new_missing: false,
            younger: 0,
        };
        for version in MachineDeploymentPlanner::VERSIONS {
            match MachineDeploymentPlanner::compute_plan(version.algorithm, &view, &mut ()) {
                Ok(plan) => prop_assert!(plan.new >= 0 && plan.old.iter().all(|&spec| spec >= 0)),
                Err(_) => prop_assert_eq!(version.name, "capi-rolling@before-12812"),
            }
        }
    }
}

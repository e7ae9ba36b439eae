//! Planner behaviour that the recordings do not cover: reasons, pauses, validation and input sizes.

use std::sync::Arc;

use rollcheck::kubernetes::rollout::IntOrPercent;
use rollcheck::planner::{ExternalPlanner, Planner, PlannerError, PlannerKind, Reason, get_role};
use rollcheck::systems::cluster_upgrade::planner::TopologyPlanner;
use rollcheck::systems::deployment::migration::{self, Migration};
use rollcheck::systems::deployment::planner as k8s;
use rollcheck::systems::deployment::planner::{DeploymentPlanner, ReplicaSetId};
use rollcheck::systems::machine_deployment::planner as capi;
use rollcheck::systems::machine_deployment::planner::MachineDeploymentPlanner;
use rollcheck::systems::run_levels::planner::{MAX_MANIFESTS, TaskGraphPlanner};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::support::run_rollcheck;

fn deserialize_json<T: DeserializeOwned>(value: &Value) -> T {
    T::deserialize(value).unwrap()
}

fn build_replica_set(spec: u32, replicas: u32) -> Value {
    json!({"spec": spec, "replicas": replicas, "available": replicas})
}

/// Returns `base` with the fields of `changes` added or replaced.
fn merge_fields(base: &Value, changes: Value) -> Value {
    let mut fields = base.as_object().unwrap().clone();
    fields.extend(changes.as_object().unwrap().clone());
    fields.into()
}

/// Builds a request that is valid for both the MachineDeployment and the Deployment planner.
fn build_rollout_request() -> Value {
    json!({"replicas": 5, "maxSurge": 2, "maxUnavailable": 0, "new": build_replica_set(3, 2), "old": [build_replica_set(4, 3)]})
}

/// Returns the validation error of `plan` for `view`, or an empty string.
fn get_plan_error<K: PlannerKind>(view: &Value, plan: Value) -> String {
    let result = K::validate_plan(&deserialize_json(view), &deserialize_json(&plan));
    result.err().unwrap_or_default()
}

fn get_request_error<K: PlannerKind>(name: &str, view: &Value) -> String {
    let algorithm = Planner::<K>::from_name(name).unwrap().version().algorithm;
    K::validate_view(algorithm, &deserialize_json(view))
        .err()
        .unwrap_or_default()
}

/// The expected outputs are snapshots of rollcheck's planners, not upstream recordings.
#[test]
fn examples_match_expected_plans_and_reasons() {
    let text = std::fs::read_to_string("tests/data/planner_examples.jsonl").unwrap();
    let lines = text.lines();
    let examples: Vec<Value> = lines.map(|line| line.parse().unwrap()).collect();
    assert!(!examples.is_empty());
    for examples in examples.chunk_by(|a, b| a["planner"] == b["planner"]) {
        let planner = examples[0]["planner"].as_str().unwrap();
        let requests: String = examples.iter().map(|e| format!("{}\n", e["in"])).collect();
        let output = run_rollcheck(&["plan", planner], &requests);
        assert_eq!(
            output.stdout.lines().count(),
            examples.len(),
            "{}",
            output.stderr
        );
        for (example, response) in examples.iter().zip(output.stdout.lines()) {
            let response: Value = response.parse().unwrap();
            assert_eq!(response, example["out"], "{planner} on {}", example["in"]);
        }
    }
}

#[test]
fn view_size_sums_its_counts() {
    assert_eq!(
        MachineDeploymentPlanner::measure_view(&deserialize_json(&build_rollout_request())),
        5 + 7 + 6 + 8
    );
    assert_eq!(
        DeploymentPlanner::measure_view(&deserialize_json(&build_rollout_request())),
        5 + 7 + 6 + 8
    );
    let emptied = merge_fields(&build_rollout_request(), json!({"replicas": 0}));
    assert_eq!(
        MachineDeploymentPlanner::measure_view(&deserialize_json(&emptied)),
        2 + 6 + 8 + 100
    );
    let manifests = json!({"manifests": [{"name": "a"}, {"name": "b"}]});
    assert_eq!(
        TaskGraphPlanner::measure_view(&deserialize_json(&manifests)),
        2
    );
    assert_eq!(
        TopologyPlanner::measure_view(&deserialize_json(&build_topology_request(3))),
        3 + 7
    );
}

fn build_topology_request(concurrency: u32) -> Value {
    let entry =
        json!({"atNewVersion": false, "upgrading": true, "defer": true, "holdSequence": true});
    json!({"concurrency": concurrency, "controlPlane": "stable", "deployments": [entry]})
}

#[test]
fn incomplete_or_invalid_request_is_rejected() {
    let in_place = json!({
        "pendingAcknowledge": 0, "alreadyAcknowledged": 0, "updating": 0,
        "new": merge_fields(&build_replica_set(1, 1), json!({"upToDate": 1})),
        "old": [merge_fields(&build_replica_set(1, 1), json!({"canUpdateInPlace": true}))],
    });
    let complete = merge_fields(&build_rollout_request(), in_place);
    let fields = "/maxSurge /maxUnavailable /pendingAcknowledge /alreadyAcknowledged /updating \
        /new/upToDate /old/0/canUpdateInPlace";
    for pointer in fields.split(' ') {
        let (parent, field) = pointer.rsplit_once('/').unwrap();
        let mut view = complete.clone();
        let parent = view.pointer_mut(parent).unwrap();
        parent.as_object_mut().unwrap().remove(field);
        let missing = format!("missing field `{field}`");
        assert_eq!(
            get_request_error::<MachineDeploymentPlanner>("capi-inplace", &view),
            missing
        );
        assert_eq!(
            get_request_error::<MachineDeploymentPlanner>("capi-ondelete", &view),
            ""
        );
    }

    let younger = |count| merge_fields(&build_rollout_request(), json!({"younger": count}));
    assert_eq!(
        get_request_error::<DeploymentPlanner>("k8s-deployment", &younger(1)),
        ""
    );
    assert!(
        get_request_error::<DeploymentPlanner>("k8s-deployment", &younger(2)).contains("`younger`")
    );
    assert!(
        get_request_error::<TopologyPlanner>("capi-topology", &build_topology_request(0))
            .contains("at least 1")
    );
    let payload = |count| json!({"manifests": vec![json!({"name": ""}); count]});
    assert_eq!(
        get_request_error::<TaskGraphPlanner>("cvo-graph", &payload(MAX_MANIFESTS)),
        ""
    );
    assert!(
        get_request_error::<TaskGraphPlanner>("cvo-graph", &payload(MAX_MANIFESTS + 1))
            .contains("limit")
    );
}

#[test]
fn out_of_range_count_is_rejected() {
    let error = |changes| {
        let view =
            serde_json::from_value::<capi::View>(merge_fields(&build_rollout_request(), changes));
        view.unwrap_err().to_string()
    };
    assert!(error(json!({"replicas": -1})).contains("count -1 is outside the range"));
    assert!(
        error(json!({"replicas": 1u32 << 31})).contains("count 2147483648 is outside the range")
    );
    assert!(error(json!({"maxSurge": 1u32 << 31})).contains("or a percentage"));
    assert_eq!(
        json!([IntOrPercent::Count(2), IntOrPercent::Percent(25)]),
        json!([2, "25%"])
    );
    let schema = schemars::schema_for!(IntOrPercent).to_value();
    assert_eq!(schema["title"], "Limit");
    assert_eq!(schema["anyOf"][1]["pattern"], "^[0-9]+%$");
}

#[test]
fn plan_inconsistent_with_request_is_rejected() {
    let two = json!({"new": 3, "old": [4, 0]});
    assert_eq!(
        get_plan_error::<MachineDeploymentPlanner>(&build_rollout_request(), two.clone()),
        "`old` has 2 entries, expected 1: one per old MachineSet"
    );
    assert_eq!(
        get_plan_error::<DeploymentPlanner>(&build_rollout_request(), two),
        "`old` has 2 entries, expected 1 (one per old ReplicaSet)"
    );

    let moving = merge_fields(&build_rollout_request(), json!({"updating": 0}));
    let same = |changes| merge_fields(&json!({"new": 3, "old": [4]}), changes);
    assert!(
        get_plan_error::<MachineDeploymentPlanner>(&moving, same(json!({})))
            .contains("requires `move`")
    );
    let no_moves = same(json!({"move": [], "acknowledged": 0}));
    assert!(get_plan_error::<MachineDeploymentPlanner>(&moving, no_moves).contains("`move` has 0"));

    let write = json!({"set": 0, "spec": 4});
    let writes = |count| same(json!({"writes": vec![&write; count]}));
    assert_eq!(
        get_plan_error::<DeploymentPlanner>(&build_rollout_request(), writes(2)),
        ""
    );
    let too_many_writes = "`writes` changes `old[0]` more than twice";
    assert_eq!(
        get_plan_error::<DeploymentPlanner>(&build_rollout_request(), writes(3)),
        too_many_writes
    );

    let manifest = json!({"manifests": [{"name": "a"}]});
    let pair = json!({"update": [[0, 1]], "install": []});
    assert_eq!(
        get_plan_error::<TaskGraphPlanner>(&manifest, pair),
        "manifest index 1 is out of range for 1 manifests"
    );
    let picks = json!({"pickUp": [0], "pending": [], "deferred": [1]});
    assert!(
        get_plan_error::<TopologyPlanner>(&build_topology_request(1), picks)
            .contains("index 1 is out of range")
    );
}

#[test]
fn maximum_size_requests_and_plans_fit_capacity() {
    let full = merge_fields(
        &build_rollout_request(),
        json!({"paused": true, "old": vec![build_replica_set(1, 1); 15]}),
    );
    let plan =
        Planner::<MachineDeploymentPlanner>::default().compute_plan(&deserialize_json(&full));
    assert_eq!(plan.unwrap().old.len(), 15);
    let plan = Planner::<DeploymentPlanner>::default().compute_plan(&deserialize_json(&full));
    assert_eq!(plan.unwrap().old.len(), 15);
    assert_eq!(k8s::ScaleWrites::new().capacity(), 2 * 16);
}

#[test]
fn error_plan_keeps_current_specs() {
    let plan = DeploymentPlanner::create_error_plan(&deserialize_json(&build_rollout_request()));
    assert_eq!(json!(plan), json!({"new": 3, "old": [4], "writes": []}));
    assert_eq!(
        TopologyPlanner::create_error_plan(&deserialize_json(&build_topology_request(1))),
        None
    );
}

#[test]
fn deployment_plan_equality_ignores_omitted_fields() {
    let bare = json!({"new": 1, "old": [0]});
    let plan = |changes| deserialize_json::<k8s::Plan>(&merge_fields(&bare, changes));
    let sized = |max| json!({"annotations": {"new": {"desired": 1, "max": max}, "old": []}});
    let write = json!({"writes": [{"set": 0, "spec": 0}]});
    for (one, other) in [(json!({"writes": []}), write), (sized(1), sized(2))] {
        let (bare, one) = (plan(json!({})), plan(one));
        assert_eq!((&bare, &one, &one), (&one, &bare, &one.clone()));
        assert_ne!(one, plan(other));
    }
    assert_ne!(plan(json!({})), plan(json!({"new": 2})));
}

#[test]
fn deployment_plan_applies_writes_before_annotation_updates() {
    let requests = |view: &Value, plan| {
        let mut sent = Vec::new();
        deserialize_json::<k8s::Plan>(&plan).for_each_write(&deserialize_json(view), |write| {
            sent.push((write.set, write.spec))
        });
        sent
    };
    let rolled = requests(&build_rollout_request(), json!({"new": 3, "old": [2]}));
    assert_eq!(rolled, [(ReplicaSetId::Old(0), 2)]);

    let outdated = |spec| merge_fields(&build_replica_set(spec, spec), json!({"desired": 4}));
    let old = [
        outdated(0),
        outdated(1),
        outdated(2),
        build_replica_set(1, 1),
    ];
    let scaled = merge_fields(
        &build_rollout_request(),
        json!({"new": outdated(3), "old": old}),
    );
    let mut plan = json!({"new": 3, "old": [0, 1, 1, 1]});
    let (new, first, second) = (
        (ReplicaSetId::New, 3),
        (ReplicaSetId::Old(1), 1),
        (ReplicaSetId::Old(2), 1),
    );
    assert_eq!(requests(&scaled, plan.clone()), [second, new, first]);
    plan["writes"] = json!([{"set": 1, "spec": 1}, {"set": 2, "spec": 1}]);
    assert_eq!(requests(&scaled, plan), [first, second, new]);
}

#[test]
fn migration_rules_give_expected_plan_and_reason() {
    use migration::Plan::{Wait, WriteSpec, WriteTemplate};
    let (unobserved, observed) = (Migration::TwoStep, Migration::TwoStepObserved);
    for (algorithm, facts, plan, expected_suffix) in [
        (Migration::OneStep, "", WriteSpec, ""),
        (observed, "strategy", WriteSpec, ""),
        (observed, "", WriteTemplate, "before the strategy changes"),
        (
            observed,
            "placement observed",
            Wait,
            "differs from status.replicas",
        ),
        (
            observed,
            "placement updated observed",
            WriteSpec,
            "equals status.replicas",
        ),
        (
            observed,
            "placement updated",
            Wait,
            "status.observedGeneration is stale",
        ),
        (
            unobserved,
            "placement updated",
            WriteSpec,
            "but observedGeneration is stale",
        ),
    ] {
        let view = migration::MigrationInput {
            has_same_placement: facts.contains("placement"),
            has_same_strategy: facts.contains("strategy"),
            all_updated: facts.contains("updated"),
            is_observed: facts.contains("observed"),
        };
        let mut reasons = Vec::new();
        assert_eq!(algorithm.compute_plan(view, &mut reasons), plan, "{facts}");
        assert!(
            reasons
                .first()
                .map_or("", |reason| &reason.text)
                .ends_with(expected_suffix)
        );
    }
}

#[test]
fn external_planner_overrides_plan_and_reasons() {
    struct FailingPlanner;
    impl ExternalPlanner<MachineDeploymentPlanner> for FailingPlanner {
        fn compute_plan(&self, _: &capi::View) -> Result<capi::Plan, PlannerError> {
            Err(PlannerError)
        }

        fn explain_plan(&self, _: &capi::View) -> Vec<Reason> {
            vec![Reason::parse("no")]
        }
    }

    let view = deserialize_json(&merge_fields(
        &build_rollout_request(),
        json!({"replicas": 2}),
    ));
    let built_in =
        Planner::<MachineDeploymentPlanner>::from_name("capi-rolling@before-13020").unwrap();
    assert_eq!(get_role(built_in.clone().version().name), "capi-rolling");
    assert_eq!(
        built_in.explain_plan(&view)[0].to_string(),
        "new: spec.replicas exceeds replicas = 2"
    );
    assert!(built_in.external().is_none());

    let replaced = built_in
        .clone()
        .with_external(Arc::new(FailingPlanner))
        .clone();
    assert_eq!(replaced.version().name, built_in.version().name);
    assert_eq!(replaced.compute_plan(&view), Err(PlannerError));
    assert_eq!(replaced.explain_plan(&view), [Reason::parse("no")]);
    assert!(replaced.external().is_some());
}

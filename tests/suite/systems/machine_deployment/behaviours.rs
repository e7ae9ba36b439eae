//! Attribution of violations to optional upstream behaviours, and the stale-cache search.

use crate::support::{check_model, run_rollcheck};

#[test]
fn violation_lists_required_behaviour() {
    let model =
        "{system: machine-deployment, replicas: 3, environment: {failures: 1, staleCache: false}}";
    let result = check_model(model);
    let floor = result.get("availability-floor").unwrap();
    assert_eq!(floor.excess, Some(1));
    assert_eq!(
        floor.required_behaviours.as_deref().unwrap(),
        ["environment.deletionOrder"]
    );
    assert_eq!(run_rollcheck(&["check", "-"], model).code, 1);
}

#[test]
fn violation_in_summary_model_lists_required_behaviour() {
    for (workers, failures, expected_behaviour) in [
        ("{strategy: on-delete}, {}", 0, "environment.earlyDeletes"),
        ("{replicas: 2}, {}", 1, "environment.revisionLag"),
    ] {
        let result = check_model(&format!(
            "{{system: cluster-upgrade, machineDeployments: [{workers}], environment: {{preflightChecks: false, failures: {failures}}}}}"
        ));
        let required = &result.get("concurrency-bound").unwrap().required_behaviours;
        assert_eq!(
            required.as_deref().unwrap(),
            [expected_behaviour],
            "{workers}"
        );
    }
}

#[test]
fn planner_violation_requires_no_behaviour() {
    let result = check_model(
        "{system: machine-deployment, environment: {edits: 1, editKinds: pause}, maxSurge: 0, maxUnavailable: 1}",
    );
    let surge = result.get("surge-bound").unwrap();
    assert_eq!(
        (surge.required_behaviours.as_deref(), &surge.cause),
        (Some(&[][..]), &None)
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn incomplete_stale_cache_search_is_reported_with_verdict() {
    let get_verdict_line = |replicas: u32| {
        let model = format!(
            "{{system: machine-deployment, replicas: {replicas}, maxSurge: 50%, maxUnavailable: 50%}}"
        );
        let output = run_rollcheck(&["check", "-"], &model);
        let line = output
            .stdout
            .lines()
            .find(|line| line.contains("converges"));
        line.unwrap().to_owned()
    };
    assert!(get_verdict_line(1).ends_with("holds"));
    assert!(get_verdict_line(6).ends_with("the search with stale caches is incomplete"));
}

#[test]
fn summary_model_detects_slot_freed_by_early_deletion() {
    let result = check_model(
        "{system: cluster-upgrade, machineDeployments: [{strategy: on-delete}, {}], environment: {preflightChecks: false}}",
    );
    assert_eq!(
        result.iter_violated().collect::<Vec<_>>(),
        ["concurrency-bound"]
    );
}

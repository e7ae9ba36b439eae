//! Rollouts recorded with kube-scheduler, four times each.

use std::path::Path;

use serde_json::Value;

use crate::support::{resolve_shared_path, run_rollcheck};

/// Scenarios that completed in every recording, but deadlock from a valid placement that the
/// scheduler did not choose.
const UNOBSERVED_DEADLOCKS: [&str; 6] = ["069", "077", "147", "195", "271", "272"];

/// Returns the number of scenarios in `directory` that [`UNOBSERVED_DEADLOCKS`] lists.
fn assert_verdicts_match_recordings(directory: &Path, min_count: usize) -> usize {
    let outcomes = std::fs::read_to_string(directory.join("outcomes.jsonl")).unwrap();
    assert!(outcomes.lines().count() >= min_count);
    let mut unobserved_count = 0;
    for line in outcomes.lines() {
        let outcome: Value = line.parse().unwrap();
        let file = outcome["file"].as_str().unwrap();
        let path = directory.join("scenarios").join(file);
        let flags = [
            "--format=json",
            "--set=environment.staleCache=false",
            "--set=environment.failures=0",
        ];
        let output = run_rollcheck(
            &[&["check", path.to_str().unwrap()], &flags[..]].concat(),
            "",
        );
        let report: Value = output
            .stdout
            .parse()
            .unwrap_or_else(|_| panic!("{output:?}"));
        let checks = report["checks"].as_array().unwrap().iter();
        let app_checks = checks.filter(|check| {
            check["name"]
                .as_str()
                .unwrap()
                .contains("/app, one failure")
        });
        let mut properties = app_checks.flat_map(|check| check["properties"].as_array().unwrap());
        let converges = properties
            .find(|property| property["name"] == "converges")
            .unwrap();
        let has_deadlocked = outcome["runs"]
            .as_array()
            .unwrap()
            .contains(&"wedged".into());
        let is_unobserved = UNOBSERVED_DEADLOCKS.contains(&&file[..3]);
        unobserved_count += usize::from(is_unobserved);
        let expected = if has_deadlocked || is_unobserved {
            "violated"
        } else {
            "holds"
        };
        assert!(
            output.code < 2 && converges["verdict"] == expected,
            "{file}: {output:?}"
        );
        assert!(
            !is_unobserved || output.stdout.contains("feasible initial placements"),
            "{file}"
        );
    }
    unobserved_count
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn sample_scenarios_match_recorded_deadlocks() {
    let unobserved_count = assert_verdicts_match_recordings(Path::new("tests/data/placement"), 50);
    assert_eq!(unobserved_count, 1);
}

#[test]
#[ignore = "needs the shared directory"]
fn shared_scenarios_match_recorded_deadlocks() {
    let unobserved_count = assert_verdicts_match_recordings(&resolve_shared_path("placement"), 200);
    assert_eq!(unobserved_count, UNOBSERVED_DEADLOCKS.len());
}

//! Compares a planner with recorded fixed points of the upstream controller. Created pods stay
//! pending and deleted pods stay terminating.

use std::path::Path;

use rollcheck::kubernetes::rollout::pods::Phase;
use rollcheck::planner::PlannerKind;
use serde_json::{Value, json};

pub fn assert_fixed_points_match<K: PlannerKind>(
    directory: &Path,
    compute_fixed_point: fn(K::View) -> K::Plan,
) {
    let file = directory.join(format!("{}.jsonl", K::VERSIONS[0].name));
    let text = std::fs::read_to_string(file).unwrap();
    assert!(!text.trim().is_empty());
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let line: Value = line.parse().unwrap();
        let view: K::View = serde_json::from_value(line["in"].clone()).unwrap();
        K::validate_view(K::VERSIONS[0].algorithm, &view).unwrap();
        assert_eq!(json!(view), line["in"]);
        assert_eq!(
            json!(compute_fixed_point(view)),
            line["out"],
            "on {}",
            line["in"]
        );
    }
}

pub fn mark_terminating(phase: &mut Phase) {
    *phase = match phase.has_ready_condition() {
        true => Phase::TerminatingAvailable,
        false => Phase::Terminating,
    };
}

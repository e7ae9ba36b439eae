//! Compares `rollcheck plan` with decisions recorded from the upstream Go code.

use std::path::Path;

use crate::support::list_built_in_planners;
use rollcheck::planner::get_role;
use serde_json::Value;

use crate::support::{resolve_shared_path, run_rollcheck};

/// Planners that are recorded as fixed points or complete executions, and are tested in other
/// modules.
const TESTED_SEPARATELY: [&str; 4] = [
    "k8s-deployment",
    "k8s-stateful-set",
    "k8s-daemon-set",
    "capi-machineset",
];

/// Planners whose earlier versions were derived from the upstream fixes, and have no recordings.
const ONLY_CURRENT_VERSION_RECORDED: [&str; 2] = ["capi-control-plane", "k8s-daemon-set"];

fn has_reconcile_recording(name: &&str) -> bool {
    let is_unrecorded =
        get_role(name) != *name && ONLY_CURRENT_VERSION_RECORDED.contains(&get_role(name));
    !(is_unrecorded || TESTED_SEPARATELY.contains(name))
}

fn assert_planners_match(directory: &Path) {
    for planner in list_built_in_planners()
        .into_iter()
        .filter(has_reconcile_recording)
    {
        let stem = planner.replace('@', ".");
        let files =
            [".jsonl", ".current.jsonl"].map(|suffix| directory.join(format!("{stem}{suffix}")));
        let text = (files
            .iter()
            .find_map(|file| std::fs::read_to_string(file).ok()))
        .unwrap_or_else(|| panic!("{planner} has no recording"));
        let lines: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
        assert!(!lines.is_empty(), "{planner}");
        let requests: String = lines
            .iter()
            .map(|line| format!("{}\n", line["in"]))
            .collect();

        let output = run_rollcheck(&["plan", planner], &requests);
        assert_eq!(
            output.stdout.lines().count(),
            lines.len(),
            "{planner}: {}",
            output.stderr
        );
        for (line, response) in lines.iter().zip(output.stdout.lines()) {
            let mut response: Value = response.parse().unwrap();
            response.as_object_mut().unwrap().remove("reasons");
            assert_eq!(response, line["out"], "{planner} on {}", line["in"]);
        }
    }
}

#[test]
fn planners_match_sample_recordings() {
    assert_planners_match(Path::new("tests/data/oracle"));
}

#[test]
#[ignore = "needs the full recordings"]
fn planners_match_shared_recordings() {
    assert_planners_match(&resolve_shared_path("oracle"));
}

//! Builds and checks workload manifests.

use crate::support::{CommandOutput, run_rollcheck};

pub fn build_manifest(kind: &str, spec: &str, pod: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: {kind}\nmetadata: {{name: w}}\nspec:\n  {spec}\n  \
         selector: {{matchLabels: {{app: w}}}}\n  template:\n    metadata: {{labels: {{app: w}}}}\n    \
         spec:\n      containers:\n      - name: main\n        image: w\n        {pod}\n"
    )
}

pub fn build_node(name: &str, cpu: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Node\nmetadata: {{name: {name}}}\nstatus: {{allocatable: {{cpu: {cpu}, pods: '110'}}}}\n"
    )
}

/// Asserts that `check` exits with `code` and prints `expected`, ignoring line wrapping.
#[track_caller]
pub fn assert_check_prints(manifest: &str, code: i32, expected: &str) {
    let output = run_rollcheck(&["check", "-"], manifest);
    let CommandOutput { stdout, stderr, .. } = &output;
    let words = stdout.split_whitespace().chain(stderr.split_whitespace());
    let is_printed = Vec::from_iter(words).join(" ").contains(expected);
    assert!(output.code == code && is_printed, "{expected}: {output:?}");
}

#[track_caller]
pub fn assert_check_passes(manifest: &str) {
    let output = run_rollcheck(&["check", "-"], manifest);
    assert_eq!(output.code, 0, "{output:?}");
}

/// Asserts that `check` passes with `UPDATED` in `status` replaced by 1 (rollout complete), and
/// exits with code 2 with it replaced by 0 (rollout in progress).
pub fn assert_rollout_in_progress_blocks_pass(kind: &str, status: &str) {
    let status = format!("status: {{observedGeneration: 2, {status}}}\n");
    let manifest = build_manifest(kind, "", "") + &status;
    assert_check_passes(&manifest.replace("UPDATED", "1"));
    assert_check_prints(&manifest.replace("UPDATED", "0"), 2, "0 updated");
}

/// Asserts that the error for the invalid field in `spec` has its line and `message`.
pub fn assert_error_includes_line(kind: &str, spec: &str, message: &str) {
    let manifest = build_manifest(kind, spec, "");
    assert_check_prints(&manifest, 2, "stdin:5");
    assert_check_prints(&manifest, 2, message);
}

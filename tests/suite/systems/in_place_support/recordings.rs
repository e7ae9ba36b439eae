//! Audits of rollouts recorded by the live tests, unmodified and mutated.

use rollcheck::harness::AuditReport;

use crate::harness::audit::{audit_events, read_json_lines};

fn count_divergences(audit: &AuditReport) -> usize {
    assert!(!audit.rollouts.is_empty() && audit.rollouts.iter().all(|rollout| rollout.followed));
    let faults = audit.rollouts.iter().flat_map(|rollout| &rollout.faults);
    faults
        .filter(|fault| fault.property == "run-of-model")
        .count()
}

/// Asserts that the recording of `system` conforms, and diverges once `limit` is changed to 1.
pub fn assert_conforms_only_with_recorded_limit(system: &str, limit: &str) {
    let mut events = read_json_lines(format!("tests/data/cluster/{system}.json"));
    assert_eq!(count_divergences(&audit_events(&events)), 0);
    let pointer = format!("/object/spec/updateStrategy/rollingUpdate/{limit}");
    for value in events
        .iter_mut()
        .filter_map(|event| event.pointer_mut(&pointer))
    {
        *value = 1.into();
    }
    assert_ne!(count_divergences(&audit_events(&events)), 0);
}

//! User-defined invariants.

use rollcheck::model::Findings;

use crate::support::{check_model, list_violated_properties, load_inputs};

fn build_model(invariants: &str) -> String {
    format!("system: machine-deployment\nreplicas: 2\ninvariants:\n  {invariants}")
}

fn get_violation_message(findings: &Findings, name: &str) -> String {
    findings
        .get(name)
        .unwrap()
        .trace
        .as_ref()
        .unwrap()
        .message
        .clone()
}

#[test]
fn invariant_is_checked_in_every_state() {
    let findings = check_model(&build_model(
        "within-surge: machines <= replicas + maxSurge\n  \
         status-current: reportedAvailable >= available || deleting > 0",
    ));
    assert_eq!(list_violated_properties(&findings), ["status-current"]);
    assert_eq!(
        get_violation_message(&findings, "status-current"),
        "`reportedAvailable >= available || deleting > 0` is false \
         with available = 3, deleting = 0, reportedAvailable = 2"
    );
    // The reduced graph omits states in which the status lags behind a newly available Machine.
    assert!(!findings.reduced);
}

#[test]
fn evaluation_error_violates_invariant() {
    let findings = check_model(&build_model("ratio: machines / oldMachines >= 1"));
    assert!(get_violation_message(&findings, "ratio").contains("oldMachines = 0"));
}

#[test]
fn invalid_invariant_error_includes_line() {
    let nested = format!("deep: {}1{} == 1", "(".repeat(200), ")".repeat(200));
    for (invariant, expected) in [
        ("typo: machins < 3", "did you mean `machines`?"),
        ("number: machines + 1", "must evaluate to a boolean"),
        ("syntax: machines <", "at column"),
        (
            "converges: machines > 0",
            "differ from all other property names",
        ),
        (&nested, "nested"),
    ] {
        let error = load_inputs(&build_model(invariant))
            .err()
            .expect(invariant)
            .to_string();
        assert!(
            error.starts_with("test.yaml:4: invariants.") && error.contains(expected),
            "{error}"
        );
    }
}

#[test]
fn reduction_preserves_variables_read_by_invariant() {
    let [specs, statuses, machines] = ["newSpec", "reportedMachines", "available"]
        .map(|variable| check_model(&build_model(&format!("small: {variable} <= 3"))));
    assert!(specs.reduced && statuses.reduced && !machines.reduced);
    assert!(specs.states < statuses.states && statuses.states < machines.states);
}

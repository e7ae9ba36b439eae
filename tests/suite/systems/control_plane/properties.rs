//! The `control-plane` system. The bundled models cover each fixed and open upstream bug.

use std::sync::Arc;

use rollcheck::planner::Planner;
use rollcheck::systems::control_plane::ControlPlane;
use rollcheck::systems::control_plane::planner::{
    ControlPlanePlanner, DeletionPhase, MemberStatus, Operation, Plan, StaticPodHealth, View,
};
use serde_json::{Value, json};

use crate::support::{UNREDUCED, check_model, check_system, list_violated_properties, load_inputs};

/// Returns the properties violated when `mutate_input` and `mutate_plan` wrap the built-in planner.
fn list_violations(
    keys: Value,
    mutate_input: fn(&mut View),
    mutate_plan: fn(&View, &mut Plan),
) -> Vec<String> {
    let faulty_planner = move |view: &View| {
        let mut input = view.clone();
        mutate_input(&mut input);
        let mut plan = Planner::<ControlPlanePlanner>::default().compute_plan(&input)?;
        mutate_plan(view, &mut plan);
        Ok(plan)
    };
    let planner = Planner::<ControlPlanePlanner>::default().with_external(Arc::new(faulty_planner));
    let config = serde_json::from_value(keys).unwrap();
    let findings = check_system::<ControlPlane>(&config, planner, UNREDUCED);
    assert!(findings.is_exhaustive());
    findings.iter_violated().map(str::to_owned).collect()
}

#[test]
fn each_upstream_fix_resolves_its_bug() {
    let versions = ["3977", "10196", "11137", "11716", "13352", "13685"];
    let bugs = [
        ("crash", "converges"),
        ("bad-template", "converges"),
        ("drain", "draining-keeps-member"),
        ("remediation-order", "converges"),
        ("two-faults", "converges"),
        ("leaked-member", "no-member-leaks"),
    ];
    for (index, (bug, property)) in bugs.into_iter().enumerate() {
        let file = format!("models/control-plane/{bug}-{}.yaml", versions[index]);
        let text = std::fs::read_to_string(file).unwrap();
        let next = versions
            .get(index + 1)
            .map_or(String::new(), |version| format!("@before-{version}"));
        let fixed = text.replace(&format!("@before-{}", versions[index]), &next);
        assert!(
            list_violated_properties(&check_model(&text)).contains(&property),
            "{bug}"
        );
        assert!(
            !list_violated_properties(&check_model(&fixed)).contains(&property),
            "{bug}"
        );
    }
}

#[test]
fn probing_etcd_members_prevents_deadlock() {
    let keys = json!({"rollout": false, "startFailed": ["api-server", "host"], "startMarked": 1, "environment": {"crashes": false}});
    let probe = |view: &mut View| {
        let unreachable = view
            .machines
            .iter_mut()
            .filter(|machine| machine.pods == StaticPodHealth::Unknown);
        (unreachable.filter(|machine| machine.member == MemberStatus::Voter))
            .for_each(|machine| machine.member = MemberStatus::Alarm);
    };
    assert_eq!(
        list_violations(keys.clone(), |_| {}, |_, _| {}),
        ["converges"]
    );
    assert_eq!(list_violations(keys, probe, |_, _| {}), [""; 0]);
}

#[test]
fn clearing_remediation_annotation_at_full_size_prevents_deadlock() {
    let keys = json!({"environment": {"failures": 2, "failureKind": "node", "crashes": false}});
    let clear = |view: &mut View| view.remediating &= (view.machines.len() as i64) < view.replicas;
    assert_eq!(
        list_violations(keys.clone(), |_| {}, |_, _| {}),
        ["converges"]
    );
    assert_eq!(list_violations(keys, clear, |_, _| {}), [""; 0]);
}

#[test]
fn each_property_detects_faulty_planner() {
    let assume_voters_healthy = |view: &mut View| {
        let joined = view
            .machines
            .iter_mut()
            .filter(|machine| machine.member == MemberStatus::Voter);
        joined.for_each(|machine| machine.pods = StaticPodHealth::Healthy);
    };
    let violations = list_violations(json!({"replicas": 1}), assume_voters_healthy, |_, _| {});
    assert_eq!(violations, ["keeps-api-server"]);

    let create_early = |view: &View, plan: &mut Plan| {
        let is_terminating = view
            .machines
            .iter()
            .any(|machine| machine.deleting == DeletionPhase::Released);
        if is_terminating && view.machines.len() == 2 && !view.machines[0].up_to_date {
            plan.decision.intent = Operation::Create { domain: None };
        }
    };
    assert_eq!(
        list_violations(json!({"replicas": 1}), |_| {}, create_early),
        ["surge-bound"]
    );

    let skip_member_removal = |_: &View, plan: &mut Plan| {
        if let Operation::Release { member_removed, .. } = &mut plan.decision.intent {
            *member_removed = false;
        }
    };
    let violations = list_violations(json!({"replicas": 1}), |_| {}, skip_member_removal);
    assert_eq!(violations, ["keeps-quorum", "converges"]);

    let ignore_domains = |view: &mut View| view.domains = 1;
    let violations = list_violations(json!({"failureDomains": 3}), ignore_domains, |_, _| {});
    assert_eq!(violations, ["spread-over-domains"]);
}

#[test]
fn trace_lists_api_writes() {
    let findings = check_model(
        "{system: control-plane, replicas: 1, environment: {edits: 1, editKinds: rollback}}",
    );
    let finding = findings.get("keeps-quorum").unwrap();
    let steps = finding.trace.as_ref().unwrap().steps.iter();
    let writes = Vec::from_iter(steps.flat_map(|step| &step.description.writes));
    let hook =
        "metadata.annotations[pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup]";
    let expected = json!([
        {"verb": "create", "kind": "Machine", "name": "m2"},
        {"verb": "update", "kind": "KubeadmControlPlane", "name": "control plane", "changes": [
            {"field": "spec.machineTemplate", "from": "v2", "to": "v1"}]},
        {"verb": "delete", "kind": "Machine", "name": "m2"},
        {"verb": "update", "kind": "Machine", "name": "m2", "changes": [
            {"field": hook, "from": "", "to": null}]},
    ]);
    assert_eq!(json!(writes), expected);
}

#[test]
fn configs_invalid_for_webhooks_are_rejected() {
    for (keys, expected) in [
        ("replicas: 2", "odd"),
        ("replicas: 0", "odd"),
        ("replicas: 15", "limit of 13"),
        ("replicas: 1\nmaxSurge: 0", "must be 1 when replicas < 3"),
        ("maxSurge: 2", "limit of 1"),
        ("startFailed: [host, etcd]", "quorum"),
    ] {
        let error = load_inputs(&format!("system: control-plane\n{keys}"))
            .err()
            .unwrap();
        assert!(error.to_string().contains(expected), "{keys}: {error}");
    }
}

#[test]
fn external_control_plane_planner_gives_same_verdicts() {
    crate::systems::in_place_support::properties::assert_external_planner_finds_violation(
        "capi-control-plane@before-13685",
        "control-plane/leaked-member-13685",
    );
}

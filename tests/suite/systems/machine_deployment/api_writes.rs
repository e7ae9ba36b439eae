//! The structured API writes in `machine-deployment` traces.

use rollcheck::model::{ApiWrite, Execution, FieldChange, System};
use rollcheck::planner::{Planner, PlannerSet};
use rollcheck::systems::machine_deployment::{Action, Config, MachineDeployment};
use serde_json::{Value, json};

fn format_write(write: &ApiWrite) -> String {
    let format_change =
        |FieldChange { field, from, to }: &FieldChange| format!("; {field} {from} -> {to}");
    let changes: String = write.changes.iter().map(format_change).collect();
    format!("{:?} {} {}{changes}", write.verb, write.kind, write.name)
}

/// Applies the stored `actions` to the initial state, and returns the writes of each step.
fn list_writes(planner: &str, keys: Value, actions: Value) -> Vec<Vec<String>> {
    let config: Config = serde_json::from_value(keys).unwrap();
    let actions: Vec<Action> = serde_json::from_value(actions).unwrap();
    let planner = Planner::from_name(planner).unwrap();
    let system =
        MachineDeployment::with_planner(&config, planner, &mut PlannerSet::default()).unwrap();
    let mut state = system.initial_states().remove(0);
    let mut states = vec![state.clone()];
    for &action in &actions {
        let mut enabled = Vec::new();
        system.actions(&state, &mut enabled);
        assert!(
            enabled.contains(&action),
            "{action:?} is not in {enabled:?}"
        );
        system.step(&mut state, action, &mut ());
        states.push(state.clone());
    }
    let execution = Execution { states, actions };
    let steps = system.describe_trace(&execution).steps.into_iter();
    steps
        .map(|step| step.writes.iter().map(format_write).collect())
        .collect()
}

/// Returns the stored action of a reconcile of `revision` that removes `available` Machines.
fn build_sync_action(revision: u8, available: u16) -> Value {
    json!({"sync": [revision, {"available": available, "starting": 0}]})
}

#[test]
fn rolling_update_has_exact_writes() {
    let keys = json!({"environment": {"edits": 1}});
    let (sync_new, delete_old) = (build_sync_action(1, 0), build_sync_action(0, 1));
    let actions = json!(["plan", sync_new, {"ready": 1}, sync_new, "plan", delete_old, "template"]);
    let expected: [&[&str]; 7] = [
        &["Update MachineSet v2; spec.replicas 0 -> 1"],
        &["Create Machine m2"],
        &[],
        &["Update MachineSet v2; status.replicas 0 -> 1; status.availableReplicas 0 -> 1"],
        &["Update MachineSet v1; spec.replicas 1 -> 0"],
        &["Delete Machine m1"],
        &[r#"Update MachineDeployment machine-deployment; spec.template "v2" -> "v3""#],
    ];
    assert_eq!(list_writes("capi-rolling", keys, actions), expected);
}

#[test]
fn in_place_move_writes_annotations_and_owner() {
    const PREFIX: &str = "metadata.annotations[in-place-updates.internal.cluster.x-k8s.io";
    let keys = json!({"maxSurge": 0, "maxUnavailable": 1});
    let actions = json!(["plan", "write", build_sync_action(0, 1)]);
    let receive = format!(r#"{PREFIX}/receive-machines-from-machinesets] null -> "v1""#);
    let move_to = format!(r#"{PREFIX}/move-machines-to-machineset] null -> "v2""#);
    let expected: [&[&str]; 3] = [
        &[&format!("Update MachineSet v2; {receive}")],
        &[&format!(
            "Update MachineSet v1; spec.replicas 1 -> 0; {move_to}"
        )],
        &[
            r#"Update Machine m1; metadata.ownerReferences "v1" -> "v2""#,
            "Update MachineSet v1; status.availableReplicas 1 -> 0",
        ],
    ];
    assert_eq!(list_writes("capi-inplace", keys, actions), expected);
}

//! Compares the `deployment` system with recorded and live control planes.

pub mod control_plane;
pub mod deadlocks;
pub mod live;

use std::path::Path;

use rollcheck::model::System;
use rollcheck::systems::deployment::{Action, Deployment, State};
use serde_json::{Value, json};

pub const SAMPLE_DIRECTORY: &str = "tests/data/cluster";

pub fn read_json_lines(file: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(file).unwrap();
    text.lines().map(|line| line.parse().unwrap()).collect()
}

/// An absent `value` is 0, as in the Kubernetes API.
pub fn parse_count(value: &Value) -> u16 {
    value.as_u64().unwrap_or(0).try_into().unwrap()
}

/// Returns the 0-based revision: `v2` and `router:v2-broken` both give 1.
pub fn parse_revision(version: &Value) -> u8 {
    version
        .as_str()
        .unwrap()
        .rsplit_once('v')
        .unwrap()
        .1
        .as_bytes()[0]
        - b'1'
}

/// Builds the system for `case`, the `in` field of a recorded outcome.
pub fn build_system(case: &Value, stale_cache: bool) -> Deployment {
    let steps = case["steps"].as_array().unwrap();
    let strategies = steps.iter().filter_map(|step| step.get("strategy"));
    let mut strategies: Vec<&Value> = [&case["strategy"]].into_iter().chain(strategies).collect();
    let last = strategies.pop().unwrap();
    let build_spec = |template: &Value, strategy: &Value| {
        let mut spec = match strategy.is_string() {
            true => json!({"strategy": strategy}),
            false => strategy.clone(),
        };
        spec["placement"] = match template["placement"].as_str().unwrap() {
            "antiAll" => "anti-affinity-all",
            "antiSameHash" => "anti-affinity-same-revision",
            "hostPort" => "host-port",
            other => other,
        }
        .into();
        spec
    };
    let migration = match steps.get(1).and_then(|step| step["when"].as_str()) {
        Some("updatedEqualsReplicas") => "two-step",
        Some("freshUpdatedEqualsReplicas") => "two-step-observed",
        _ => "one-step",
    };
    let config = json!({
        "replicas": case["replicas"],
        "nodes": case["nodes"],
        "from": build_spec(&case["template"], strategies.pop().unwrap_or(last)),
        "to": build_spec(&steps[0]["template"], last),
        "migration": migration,
        "environment": {
            "edits": 4,
            "editKinds": "all",
            "evictions": 1,
            "brokenTemplate": steps[0]["template"]["ready"] == false,
            "staleCache": stale_cache,
        },
        // This property keeps per-node state even without placement rules.
        "promises": {"node-keeps-endpoint": true},
    });
    Deployment::new(
        &serde_json::from_value(config).unwrap(),
        &mut Default::default(),
    )
    .unwrap()
}

pub fn list_enabled_actions(system: &Deployment, state: &State) -> Vec<Action> {
    let mut actions = Vec::new();
    system.actions(state, &mut actions);
    actions
}

/// Returns the enabled control plane and kubelet actions, excluding faults, edits and operator
/// writes.
pub fn list_controller_actions(system: &Deployment, state: &State) -> Vec<Action> {
    let mut actions = list_enabled_actions(system, state);
    actions.retain(|&action| {
        system.actor(action).is_some()
            && !matches!(action, Action::WriteTemplate | Action::WriteEverything)
    });
    actions
}

pub fn compute_successor(system: &Deployment, state: &State, action: Action) -> State {
    let mut next = state.clone();
    system.step(&mut next, action, &mut ());
    next
}

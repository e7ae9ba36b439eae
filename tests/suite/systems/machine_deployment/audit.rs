//! `rollcheck audit` on recorded Cluster API reconciler executions, converted to watch events.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::audit::{audit_events, list_audit_violations, read_json_lines};
use crate::support::resolve_shared_path;

const PHASES: [&str; 5] = ["starting", "available", "failed", "marked", "deleting"];

/// Synthesizes the MachineDeployment, MachineSet and Machine watch events of an execution.
#[derive(Default)]
struct WatchSynthesizer {
    events: Vec<Value>,
    /// The latest spec and status of each object, by name.
    objects: BTreeMap<String, Value>,
    /// The Machine names of each MachineSet, indexed like `PHASES`.
    machines: BTreeMap<String, [Vec<String>; 5]>,
}

fn parse_count(value: &Value) -> usize {
    value.as_u64().unwrap_or(0) as usize
}

impl WatchSynthesizer {
    fn synthesize_events(execution: &Value) -> Vec<Value> {
        let (mut synthesizer, config) = (Self::default(), &execution["config"]);
        let mut before = execution["start"].clone();
        before["template"] = "v1".into();
        let steps = execution["steps"]
            .as_array()
            .unwrap()
            .iter()
            .map(|step| &step["state"]);
        for state in [&before, &execution["start"]].into_iter().chain(steps) {
            synthesizer.record_state(config, state);
        }
        synthesizer.events
    }

    fn emit_event(
        &mut self,
        kind: &str,
        name: &str,
        owner: Option<(&str, &str)>,
        mut object: Value,
    ) {
        let r#type = match self.objects.insert(name.to_owned(), object.clone()) {
            Some(before) if before == object => return,
            Some(_) if object.is_null() => "DELETED",
            Some(_) => "MODIFIED",
            None => "ADDED",
        };
        let version = self.events.len() + 1;
        object["kind"] = kind.into();
        let metadata = &mut object["metadata"];
        (metadata["name"], metadata["resourceVersion"]) = (name.into(), version.to_string().into());
        let created = self
            .events
            .iter()
            .position(|event| event["object"]["metadata"]["name"] == name)
            .unwrap_or(version);
        metadata["creationTimestamp"] =
            format!("2027-01-01T00:{:02}:{:02}Z", created / 60, created % 60).into();
        metadata["ownerReferences"] = owner
            .iter()
            .map(|(kind, name)| json!({"kind": kind, "name": name, "controller": true}))
            .collect();
        self.events.push(json!({"type": r#type, "object": object}));
    }

    fn record_state(&mut self, config: &Value, state: &Value) {
        let template = |name: &Value| json!({"spec": {"infrastructureRef": {"name": name}}});
        let limits =
            json!({"maxSurge": config["maxSurge"], "maxUnavailable": config["maxUnavailable"]});
        let spec = json!({
            "replicas": state["replicas"], "paused": state["paused"], "template": template(&state["template"]),
            "rollout": {"strategy": {"type": config["strategy"], "rollingUpdate": limits}},
        });
        self.emit_event("MachineDeployment", "workers", None, json!({"spec": spec}));
        // The new MachineSet is written first, and each MachineSet's status is written after its
        // Machines.
        let mut sets: Vec<_> = state["sets"].as_object().unwrap().iter().collect();
        sets.sort_by_key(|(name, _)| state["template"] != **name);
        for (name, set) in sets {
            let spec = json!({"replicas": set["spec"], "template": template(&json!(name))});
            let status =
                json!({"replicas": set["replicas"], "availableReplicas": set["availableReplicas"]});
            self.record_machines(name, set);
            self.emit_event(
                "MachineSet",
                name,
                Some(("MachineDeployment", "workers")),
                json!({"spec": spec, "status": status}),
            );
        }
    }

    fn record_machines(&mut self, name: &str, set: &Value) {
        let mut expected = PHASES.map(|phase| parse_count(&set["machines"][phase]));
        expected[3] = parse_count(&set["deletingButMarkedAvailable"]);
        expected[4] -= expected[3];
        let mut names = self.machines.remove(name).unwrap_or_default();
        let owner = Some(("MachineSet", name));
        loop {
            let from = (0..5).find(|&phase| names[phase].len() > expected[phase]);
            let to = (0..5).rfind(|&phase| names[phase].len() < expected[phase]);
            let machine = from.and_then(|phase| names[phase].pop());
            let machine = machine.unwrap_or_else(|| format!("{name}-m{}", self.events.len()));
            match (from, to) {
                (None, None) => break,
                (_, None) => self.emit_event("Machine", &machine, owner, Value::Null),
                (_, Some(phase)) => {
                    let available = if matches!(phase, 1 | 3) {
                        "True"
                    } else {
                        "False"
                    };
                    let object = json!({
                        "metadata": {"deletionTimestamp": (phase > 2).then_some("2027-01-01T00:00:00Z")},
                        "status": {"conditions": [{"type": "Available", "status": available}]},
                    });
                    self.emit_event("Machine", &machine, owner, object);
                    names[phase].push(machine);
                }
            }
        }
        self.machines.insert(name.to_owned(), names);
    }
}

fn assert_executions_conform(file: &Path) {
    let (mut divergences, mut rejected) = (Vec::new(), 0);
    let executions = read_json_lines(file);
    for execution in &executions {
        let mut events = WatchSynthesizer::synthesize_events(execution);
        let audit = audit_events(&events);
        assert!(
            !audit.rollouts.is_empty() && audit.rollouts.iter().all(|rollout| rollout.followed)
        );
        let violations = audit.rollouts.iter().flat_map(|rollout| &rollout.faults);
        let violations = violations.filter(|violation| violation.property == "run-of-model");
        divergences.extend(
            violations.map(|violation| format!("{}: {}", execution["id"], violation.message)),
        );

        let is_scaled_up = |event: &&mut Value| {
            event["object"]["metadata"]["name"] == "v2"
                && parse_count(&event["object"]["spec"]["replicas"]) > 0
        };
        if let Some(event) = events.iter_mut().find(is_scaled_up) {
            event["object"]["spec"]["replicas"] = 40.into();
            assert!(
                list_audit_violations(&events).contains(&"run-of-model"),
                "{}",
                execution["id"]
            );
            rejected += 1;
        }
    }
    assert_eq!(divergences, [""; 0]);
    assert!(
        rejected * 2 > executions.len(),
        "{rejected} of {}",
        executions.len()
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn sample_executions_pass_audit() {
    assert_executions_conform(Path::new("tests/data/capi/runs.jsonl"));
}

#[test]
#[ignore = "needs the full recordings"]
fn shared_executions_pass_audit() {
    assert_executions_conform(&resolve_shared_path("capi/runs.jsonl"));
}

//! Conformance of recorded MachineDeployment and MachineSet reconciler executions to the model.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use rollcheck::checker::{MAX_STALE_STATES, SearchOptions};
use rollcheck::kubernetes::rollout::edits::Edit;
use rollcheck::model::{PropertyEvent, PropertyKind, System, Verdict};
use rollcheck::systems::machine_deployment::{
    Action, Config, MachineDeployment, ReconcileStep, State, VictimEvent,
};
use serde_json::{Value, json};

use crate::support::{load_inputs, resolve_shared_path};

fn read_executions(path: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().map(|line| line.parse().unwrap()).collect()
}

fn read_sample_executions() -> Vec<Value> {
    read_executions(Path::new("tests/data/capi/runs.jsonl"))
}

/// Builds the model for a recording's `config`. All other keys keep their defaults.
fn build_model(config: &Value) -> Value {
    let mut model = json!({"system": "machine-deployment", "planner": "capi-ondelete", "replicas": config["replicas"]});
    if config["strategy"] == "RollingUpdate" {
        model["planner"] = "capi-rolling".into();
        model["maxSurge"] = config["maxSurge"].clone();
        model["maxUnavailable"] = config["maxUnavailable"].clone();
    }
    for key in ["failures", "edits", "editKinds", "brokenTemplate"] {
        model["environment"][key] = config[key].clone();
    }
    model
}

fn parse_revision(name: &Value) -> Option<u8> {
    Some(name.as_str()?[1..].parse::<u8>().ok()? - 1)
}

/// A model state consistent with the recording so far, and the safety properties violated on the
/// path to it.
type CandidateState = (State, BTreeSet<&'static str>);

struct ConformanceChecker {
    system: MachineDeployment,
    candidates: HashSet<CandidateState>,
}

impl ConformanceChecker {
    fn list_enabled_actions(
        &self,
        state: &State,
        predicate: &impl Fn(Action) -> bool,
    ) -> Vec<Action> {
        let mut actions = Vec::new();
        self.system.for_each_action(state, |action| {
            actions.extend(predicate(action).then_some(action))
        });
        actions
    }

    fn compute_successors(
        &self,
        (state, violated): &CandidateState,
        predicate: &impl Fn(Action) -> bool,
    ) -> Vec<CandidateState> {
        let apply_action = |action| {
            let (mut state, mut violations, mut events) =
                (state.clone(), violated.clone(), Vec::<PropertyEvent>::new());
            self.system.step(&mut state, action, &mut events);
            let reported = events.iter().map(|event| event.property);
            let checked = reported.filter(|property| {
                property.kind == PropertyKind::Safety && self.system.checks_property(property)
            });
            violations.extend(checked.map(|property| property.name));
            (state, violations)
        };
        self.list_enabled_actions(state, predicate)
            .into_iter()
            .map(apply_action)
            .collect()
    }

    fn expand_candidates(
        &mut self,
        expand: impl Fn(&Self, &CandidateState) -> Vec<CandidateState>,
    ) {
        self.candidates = self
            .candidates
            .iter()
            .flat_map(|candidate| expand(self, candidate))
            .collect();
    }

    fn apply_exactly_one_action(&mut self, predicate: impl Fn(Action) -> bool) {
        self.expand_candidates(|this, candidate| this.compute_successors(candidate, &predicate));
    }

    fn apply_at_most_one_action(&mut self, predicate: impl Fn(Action) -> bool) {
        self.expand_candidates(|this, candidate| {
            [
                this.compute_successors(candidate, &predicate),
                vec![candidate.clone()],
            ]
            .concat()
        });
    }

    fn apply_action_if_enabled(&mut self, predicate: impl Fn(Action) -> bool) {
        self.expand_candidates(|this, candidate| {
            match this.compute_successors(candidate, &predicate) {
                none if none.is_empty() => vec![candidate.clone()],
                some => some,
            }
        });
    }

    fn apply_zero_or_more_actions(&mut self, predicate: impl Fn(Action) -> bool + Copy) {
        let mut count = 0;
        while std::mem::replace(&mut count, self.candidates.len()) < self.candidates.len() {
            self.apply_at_most_one_action(predicate);
        }
    }

    fn apply_actions_until_disabled(&mut self, predicate: impl Fn(Action) -> bool + Copy) {
        while (self.candidates.iter())
            .any(|(state, _)| !self.list_enabled_actions(state, &predicate).is_empty())
        {
            self.apply_action_if_enabled(predicate);
        }
    }

    fn apply_deployment_step(&mut self, step: &Value) {
        let is_last_write = |action| matches!(action, Action::Annotate | Action::CleanUp(_));
        self.apply_zero_or_more_actions(is_last_write);
        match step["action"].as_str().unwrap() {
            "reconcile" => {
                self.apply_exactly_one_action(|action| action == Action::Plan);
                self.apply_actions_until_disabled(|action| action == Action::Write);
            }
            "read" => self.apply_exactly_one_action(|action| action == Action::Read),
            "read-and-write" => {
                self.apply_exactly_one_action(|action| action == Action::Read);
                self.apply_at_most_one_action(|action| action == Action::Write);
            }
            "write" if step["write"] == "revision" || step["write"] == "delete-set" => {}
            "write" => self.apply_at_most_one_action(|action| action == Action::Write),
            // A reconcile that is abandoned before its first write is equivalent to one that never
            // started.
            _ => self.expand_candidates(|_, candidate| {
                let mut successor = candidate.clone();
                successor.0.writes.discard_all();
                vec![successor]
            }),
        }
        self.apply_zero_or_more_actions(is_last_write);
        if step["passEnds"] == true {
            self.candidates.retain(|(state, _)| state.writes.is_empty());
        }
    }

    fn apply_machine_set_step(&mut self, set: u8, step: &Value) {
        let is_set_step = move |expected| move |action| action == Action::Continue(set, expected);
        let remediates = move |action| {
            action == Action::Remediate(set)
                || action == Action::Victim(set, VictimEvent::Remediate)
        };
        match (step["action"].as_str().unwrap(), step["write"].as_str()) {
            ("initialize", _) => {}
            ("reconcile", _) => {
                self.apply_action_if_enabled(|action| matches!(action, Action::Sync(action_set, _) if action_set == set));
                self.apply_zero_or_more_actions(remediates);
            }
            ("read", _) => {
                self.apply_action_if_enabled(|action| matches!(action, Action::List(action_set, _) if action_set == set))
            }
            (_, Some("create-machine")) => self.apply_exactly_one_action(is_set_step(ReconcileStep::Create)),
            (_, Some("delete-machine")) => self.apply_exactly_one_action(|action| {
                remediates(action)
                    || matches!(action, Action::Continue(action_set, ReconcileStep::Delete(_)) if action_set == set)
            }),
            (_, Some("status")) => {
                if step["passFailed"] == true {
                    self.apply_at_most_one_action(is_set_step(ReconcileStep::Error));
                }
                // The first status of a new MachineSet is all zeros, so the model may omit that
                // write.
                self.apply_action_if_enabled(is_set_step(ReconcileStep::Report));
            }
            _ => self.expand_candidates(|_, candidate| {
                let mut successor = candidate.clone();
                successor.0.races.as_mut().unwrap().reconciles[usize::from(set)] = None;
                vec![successor]
            }),
        }
        self.apply_zero_or_more_actions(
            |action| matches!(action, Action::Continue(action_set, ReconcileStep::Reread(_)) if action_set == set),
        );
        if step["passEnds"] == true {
            // The recording omits status writes that change nothing.
            self.apply_action_if_enabled(is_set_step(ReconcileStep::Report));
            self.candidates
                .retain(|(state, _)| state.get_reconcile(set).is_none());
        }
    }

    fn apply_machine_transition(&mut self, set: u8, event: VictimEvent) {
        self.apply_exactly_one_action(|action| {
            action == event.to_action(set) || action == Action::Victim(set, event)
        });
    }

    fn apply_edit(&mut self, edit: Edit) {
        self.apply_exactly_one_action(|action| action == Action::Edit(edit));
    }

    fn apply_recorded_step(&mut self, step: &Value, has_no_availability_lag: bool) {
        let set = parse_revision(&step["set"]).unwrap_or(0);
        // The recorded controllers had no informer caches.
        self.apply_actions_until_disabled(|action| matches!(action, Action::Refresh(_)));
        self.apply_at_most_one_action(|action| action == Action::RefreshRevision);
        match (
            step["actor"].as_str().unwrap(),
            step["action"].as_str().unwrap(),
        ) {
            ("MachineDeployment", _) => self.apply_deployment_step(step),
            ("MachineSet", _) => self.apply_machine_set_step(set, step),
            ("health-check", _) => {}
            (_, "ready") => self.apply_machine_transition(set, VictimEvent::Ready),
            (_, "fail") => self.apply_machine_transition(set, VictimEvent::Fail),
            (_, "delete") => self.apply_machine_transition(
                set,
                VictimEvent::Delete(serde_json::from_value(step["phase"].clone()).unwrap()),
            ),
            (_, "unmark") => {
                self.apply_exactly_one_action(|action| action == Action::MarkUnavailable(set))
            }
            (_, "gone") => {
                self.apply_at_most_one_action(|action| action == Action::MarkUnavailable(set));
                self.apply_exactly_one_action(|action| action == Action::Finalize(set));
            }
            (_, "template") if step["broken"] == true => self.apply_edit(Edit::BrokenTemplate),
            (_, "template") => self.apply_edit(Edit::Template),
            (_, "rollback") => self.apply_edit(Edit::Rollback(set)),
            (_, "scale") => self.apply_edit(Edit::Scale(step["to"].as_u64().unwrap() as u16)),
            (_, "pause") => self.apply_edit(Edit::Pause),
            (_, "resume") => self.apply_edit(Edit::Resume),
            other => panic!("{other:?} is not a known step"),
        }
        if has_no_availability_lag {
            self.apply_actions_until_disabled(|action| {
                matches!(action, Action::MarkUnavailable(_))
            });
        }
    }
}

fn matches_recorded_state(state: &State, recorded: &Value, tracks_revision: bool) -> bool {
    let parse_count = |value: &Value| value.as_u64().unwrap_or(0) as u16;
    let is_same_set = |revision: u8| {
        let (set, recorded) = (
            state.machine_set(revision),
            &recorded["sets"][format!("v{}", revision + 1)],
        );
        let (object, machines) = (set.stored, set.machines);
        let counts = [
            "spec",
            "replicas",
            "availableReplicas",
            "deletingButMarkedAvailable",
        ]
        .map(|key| parse_count(&recorded[key]));
        let phases = ["starting", "available", "failed", "deleting"]
            .map(|key| parse_count(&recorded["machines"][key]));
        let deleting = machines.deleting + machines.deleting_available;
        // The model does not distinguish an empty MachineSet from a missing one.
        let is_empty = counts == [0; 4] && phases == [0; 4];
        counts
            == [
                object.spec,
                object.status.replicas,
                object.status.available,
                machines.deleting_available,
            ]
            && phases
                == [
                    machines.starting,
                    machines.available,
                    machines.failed,
                    deleting,
                ]
            && (is_empty || object.annotations.no_create == (recorded["noCreate"] == true))
    };
    let annotated = [
        Some(state.annotated_revision),
        state.races.as_ref().map(|races| races.cached_revision),
    ];
    let desired = state.desired;
    parse_revision(&recorded["template"]) == Some(desired.current)
        && (parse_count(&recorded["replicas"]), &recorded["paused"])
            == (desired.replicas, &desired.paused.into())
        && parse_revision(&recorded["currentRevision"])
            .is_none_or(|set| !tracks_revision || annotated.contains(&Some(set)))
        && (0..6).all(is_same_set)
}

/// Returns the safety properties that `execution` violates, or the 1-based index of the first step
/// that does not conform to the model.
fn check_conformance(execution: &Value) -> Result<BTreeSet<&'static str>, usize> {
    let mut keys = build_model(&execution["config"]);
    keys["environment"]["staleCache"] = (execution["config"]["grain"] != "reconcile").into();
    let keys = keys.as_object_mut().unwrap();
    let planner = keys.remove("system").and(keys.remove("planner")).unwrap();
    let config: Config = serde_json::from_value(keys.clone().into()).unwrap();
    let planner = rollcheck::planner::Planner::from_name(planner.as_str().unwrap()).unwrap();
    let system =
        MachineDeployment::with_planner(&config, planner, &mut Default::default()).unwrap();

    let candidates = system
        .initial_states()
        .into_iter()
        .map(|state| (state, BTreeSet::new()))
        .collect();
    let mut checker = ConformanceChecker { system, candidates };
    let tracks_revision = config.environment.failures > 0;
    checker
        .candidates
        .retain(|(state, _)| matches_recorded_state(state, &execution["start"], tracks_revision));
    for (index, step) in execution["steps"].as_array().unwrap().iter().enumerate() {
        checker.apply_recorded_step(step, execution["config"]["slowUnmark"] != true);
        checker
            .candidates
            .retain(|(state, _)| matches_recorded_state(state, &step["state"], tracks_revision));
        if checker.candidates.is_empty() {
            return Err(index + 1);
        }
    }
    Ok(checker
        .candidates
        .into_iter()
        .flat_map(|(_, violations)| violations)
        .collect())
}

/// Asserts that all `executions` conform to the model, and that a search with default keys finds
/// every violation that they contain.
fn assert_executions_conform(executions: &[Value]) {
    let mut violations: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    let mut divergences = Vec::new();
    for execution in executions {
        match check_conformance(execution) {
            Ok(bounds) => violations
                .entry(build_model(&execution["config"]).to_string())
                .or_default()
                .extend(bounds),
            Err(step) => divergences.push(format!("execution {} at step {step}", execution["id"])),
        }
    }
    assert_eq!(divergences, [""; 0]);

    let mut undetected = Vec::new();
    for (model, bounds) in violations.iter().filter(|(_, bounds)| !bounds.is_empty()) {
        let inputs = load_inputs(model).unwrap();
        let up_to_date = &inputs.sweeps[0].combinations[0].configured;
        let mut remaining: Vec<&str> = bounds.iter().copied().collect();
        // Runs both searches of `check`. Each stops once all `remaining` properties are violated.
        for (configured, max_states) in [
            (&up_to_date.with_stale_caches().unwrap(), MAX_STALE_STATES),
            (up_to_date, usize::MAX),
        ] {
            if !remaining.is_empty() {
                let options = SearchOptions {
                    build_traces: false,
                    max_states,
                    ..SearchOptions::DEFAULT
                };
                let findings = configured.run_search(options, &remaining, &Default::default());
                remaining.retain(|bound| findings.verdict(bound) != Some(Verdict::Violated));
            }
        }
        undetected.extend(remaining.iter().map(|bound| format!("{bound} in {model}")));
    }
    assert_eq!(undetected, [""; 0]);
}

/// Asserts that incrementing one count in a random step makes each of `executions` diverge. The
/// divergence is at that step, except in rare cases where another candidate state matches the step.
fn assert_mutations_diverge(executions: &[Value]) {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut delays = Vec::new();
    for execution in executions {
        for field in [
            "/spec",
            "/replicas",
            "/availableReplicas",
            "/machines/available",
            "/machines/deleting",
        ] {
            let (mut execution, steps) = (
                execution.clone(),
                execution["steps"].as_array().unwrap().len(),
            );
            let step = rng.usize(..steps);
            let mut sets = execution["steps"][step]["state"]["sets"]
                .as_object_mut()
                .unwrap()
                .values_mut();
            let value = sets.next().unwrap().pointer_mut(field).unwrap();
            *value = (value.as_u64().unwrap() + 1).into();
            let divergent_step = check_conformance(&execution).err().unwrap_or(0);
            assert!(
                divergent_step > step,
                "{field} in execution {}",
                execution["id"]
            );
            delays.push(divergent_step - step - 1);
        }
    }
    let immediate_count = delays.iter().filter(|&&delay| delay == 0).count();
    assert!(immediate_count * 10 > delays.len() * 9, "{delays:?}");
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn recorded_executions_conform_to_model() {
    let executions = read_sample_executions();
    assert!(
        executions
            .iter()
            .filter(|execution| check_conformance(execution)
                .is_ok_and(|violations| !violations.is_empty()))
            .count()
            >= 3
    );
    assert_executions_conform(&executions);
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn mutated_executions_are_rejected() {
    assert_mutations_diverge(&read_sample_executions());
}

#[test]
fn execution_with_omitted_step_is_rejected() {
    let mut rejected_count = 0;
    for mut execution in read_sample_executions() {
        let steps = execution["steps"].as_array_mut().unwrap();
        // Omitting the last step leaves a valid prefix.
        let mut leading_steps = steps[..steps.len() - 1].iter();
        if let Some(index) = leading_steps.position(|step| step["action"] == "ready") {
            steps.remove(index);
            assert!(
                check_conformance(&execution).is_err(),
                "{}",
                execution["id"]
            );
            rejected_count += 1;
        }
    }
    assert!(rejected_count >= 10, "{rejected_count}");
}

#[test]
#[ignore = "needs the shared data"]
fn shared_capi_executions_conform_to_model() {
    let executions = read_executions(&resolve_shared_path("capi/runs.jsonl"));
    assert_executions_conform(&executions);
    assert_mutations_diverge(&executions);
}

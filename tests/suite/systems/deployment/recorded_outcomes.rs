//! Searches, for each recorded outcome, for a model execution with the same final state and extreme
//! values.

use std::collections::HashMap;
use std::mem::discriminant;
use std::path::Path;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rollcheck::kubernetes::rollout::edits::Edit;
use rollcheck::kubernetes::rollout::pods::{Phase, PodStep};
use rollcheck::kubernetes::scheduler::NodeState;
use rollcheck::model::{Progress, System};
use rollcheck::systems::deployment::{Action, Deployment, State};
use serde_json::{Value, json};

use crate::cluster::{
    SAMPLE_DIRECTORY, build_system, compute_successor, list_controller_actions,
    list_enabled_actions, parse_count, parse_revision, read_json_lines,
};
use crate::support::resolve_shared_path;

/// Extreme values of an execution. Minimums are negated, so that every element is a running
/// maximum.
type ExecutionExtremes = [i64; 5];

fn parse_extremes(outcome: &Value) -> ExecutionExtremes {
    let [min_available, max_pods, max_with_terminating, max_per_node] = [
        "minAvailable",
        "maxPods",
        "maxPodsWithTerminating",
        "maxPodsOnOneNode",
    ]
    .map(|key| outcome[key].as_i64().unwrap());
    [
        -min_available,
        max_pods,
        max_with_terminating,
        max_per_node,
        (outcome["nodeLostEndpoint"] == true).into(),
    ]
}

fn count_serving_nodes(state: &State) -> u16 {
    state.nodes.sum_by(|node| node.keeps_endpoint.into())
}

fn serialize_replica_sets(state: &State) -> Value {
    let describe = |set: u8| {
        let replica_set = state.get_replica_set(set);
        json!({
            "version": format!("v{}", set + 1),
            "spec": replica_set.spec,
            "replicas": replica_set.status.replicas,
            "available": replica_set.status.available,
            "unscheduled": replica_set.pending,
            "terminating": state.nodes.sum_by(|node| node.count_pods(set, Phase::Terminating)),
        })
    };
    (0..state.desired.revisions)
        .filter(|&set| state.get_replica_set(set).exists)
        .map(describe)
        .collect()
}

struct OutcomeSearch<'a> {
    system: Deployment,
    start: State,
    /// The scripted steps that were applied, each with the state recorded at that time.
    script: Vec<(&'a Value, &'a Value)>,
    /// Whether a step after the first changes the strategy.
    is_two_step: bool,
    outcome: &'a Value,
}

impl<'a> OutcomeSearch<'a> {
    fn new(line: &'a Value) -> Self {
        let system = build_system(&line["in"], false);
        let (steps, outcome) = (line["in"]["steps"].as_array().unwrap(), &line["out"]);
        let mut script: Vec<_> = steps
            .iter()
            .zip(outcome["applied"].as_array().unwrap())
            .collect();
        // A `release` step only delays a pod's termination, which the model covers by interleaving.
        script.retain(|(step, _)| step.get("release").is_none());
        let is_two_step = steps[1..].iter().any(|step| step.get("strategy").is_some());
        let start = system.initial_states().remove(0);
        Self {
            system,
            start,
            script,
            is_two_step,
            outcome,
        }
    }

    fn measure_extremes(&self, state: &State) -> ExecutionExtremes {
        let max_per_node = state
            .nodes
            .iter_groups()
            .map(|(_, node)| node)
            .map(NodeState::count_all_pods)
            .max();
        [
            -state.count_pods_in_phase(Phase::Ready),
            state.count_active_pods(),
            state.count_active_pods() + state.count_pods_in_phase(Phase::Terminating),
            max_per_node.unwrap().into(),
            (count_serving_nodes(state) < count_serving_nodes(&self.start)).into(),
        ]
    }

    fn is_step_enabled(
        &self,
        (step, applied): (&Value, &Value),
        state: &State,
        is_quiescent: bool,
    ) -> bool {
        match step["when"].as_str().unwrap() {
            "start" => true,
            "oneNewReady" => state.compute_actual_status(1).available > 0,
            "quiet" => is_quiescent && serialize_replica_sets(state) == applied["sets"],
            _ => list_enabled_actions(&self.system, state).contains(&Action::WriteEverything),
        }
    }

    fn apply_step(&self, step: &Value, state: &mut State) {
        let mut actions = Vec::new();
        if step["when"] == "start" {
            actions.push(if self.is_two_step {
                Action::WriteTemplate
            } else {
                Action::WriteEverything
            });
        } else {
            actions.extend(step.get("strategy").map(|_| Action::WriteEverything));
            actions.extend(step.get("template").map(|template| {
                match parse_revision(&template["version"]) {
                    known if known < state.desired.revisions => Action::Edit(Edit::Rollback(known)),
                    _ => Action::Edit(Edit::Template),
                }
            }));
            actions.extend(
                step.get("replicas")
                    .map(|replicas| Action::Edit(Edit::Scale(parse_count(replicas)))),
            );
        }
        if step["deleteOldPod"] == true {
            let enabled = list_enabled_actions(&self.system, state);
            actions.extend(
                enabled
                    .into_iter()
                    .find(|action| matches!(action, Action::Pod(PodStep::Evict(0, _)))),
            );
        }
        actions
            .into_iter()
            .for_each(|action| self.system.step(state, action, &mut ()));
    }

    /// Runs one random walk within the recorded extremes, and returns whether it reproduces the
    /// outcome. Each action kind keeps one random speed for the whole walk, to cover cases such as
    /// slow terminations.
    fn run_random_walk(&self, rng: &mut TestRng) -> bool {
        let limits = parse_extremes(self.outcome);
        let (mut state, mut script) = (self.start.clone(), self.script.iter().peekable());
        let (mut reached, mut speeds) = (self.measure_extremes(&state), HashMap::new());
        loop {
            let mut transitions: Vec<(Action, State)> =
                (list_controller_actions(&self.system, &state).into_iter())
                    .map(|action| (action, compute_successor(&self.system, &state, action)))
                    .filter(|(_, next)| *next != state)
                    .collect();
            let is_quiescent = transitions.is_empty();
            transitions.retain(|(_, next)| {
                self.measure_extremes(next)
                    .iter()
                    .zip(limits)
                    .all(|(&value, limit)| value <= limit)
            });
            let is_enabled = script
                .peek()
                .is_some_and(|&&step| self.is_step_enabled(step, &state, is_quiescent));
            if is_enabled && (transitions.is_empty() || rng.next_u32().is_multiple_of(3)) {
                self.apply_step(script.next().unwrap().0, &mut state);
            } else if transitions.is_empty() {
                let done = self.system.progress(&state) == Progress::Done;
                return is_quiescent
                    && script.peek().is_none()
                    && reached == limits
                    && serialize_replica_sets(&state) == self.outcome["sets"]
                    && done == (self.outcome["result"] == "completed");
            } else {
                let mut delay = |(action, _): &(Action, State)| {
                    let speed = *speeds
                        .entry((
                            discriminant(action),
                            self.system.actor(*action).as_ref().map(discriminant),
                        ))
                        .or_insert_with(|| rng.next_u32() % 4);
                    rng.next_u32() >> (3 * speed)
                };
                let first = (0..transitions.len()).min_by_key(|&index| delay(&transitions[index]));
                state = transitions.swap_remove(first.unwrap()).1;
            }
            let current = self.measure_extremes(&state);
            reached = std::array::from_fn(|index| reached[index].max(current[index]));
        }
    }
}

fn is_reproducible(line: &Value, walk_count: usize) -> bool {
    let (search, mut rng) = (
        OutcomeSearch::new(line),
        TestRng::deterministic_rng(RngAlgorithm::ChaCha),
    );
    (0..walk_count).any(|_| search.run_random_walk(&mut rng))
}

fn assert_outcomes_reproducible(directory: &Path) {
    let outcomes = ["outcomes.jsonl", "race.jsonl"]
        .map(|file| read_json_lines(&directory.join(file)))
        .concat();
    assert!(outcomes.len() > 30);
    let unreproduced = outcomes
        .iter()
        .filter(|line| !is_reproducible(line, 20_000));
    assert_eq!(
        unreproduced.map(|line| &line["name"]).collect::<Vec<_>>(),
        [&Value::Null; 0]
    );
}

#[test]
fn model_reproduces_sample_outcomes() {
    assert_outcomes_reproducible(Path::new(SAMPLE_DIRECTORY));
}

#[test]
#[ignore = "needs the full recordings"]
fn model_reproduces_shared_outcomes() {
    assert_outcomes_reproducible(&resolve_shared_path("cluster"));
}

#[test]
fn recorded_deadlock_is_not_reproducible_with_spare_node() {
    let outcomes = read_json_lines(&Path::new(SAMPLE_DIRECTORY).join("outcomes.jsonl"));
    let mut deadlock = outcomes
        .into_iter()
        .find(|line| line["name"] == "one-step-r2-n2")
        .unwrap();
    assert!(is_reproducible(&deadlock, 500));
    deadlock["in"]["nodes"] = 3.into();
    assert!(!is_reproducible(&deadlock, 500));
}

//! Builds a system's full and reduced state graphs without the engine, and checks that each reduced
//! edge consists of enabled actions.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::{Arc, Mutex};

use proptest::prelude::Rng;
use proptest::test_runner::TestRng;
use rollcheck::kubernetes::rollout::IntOrPercent;
use rollcheck::model::{Progress, PropertyEvent, ReducedEdges, System};
use serde_json::Value;

/// Returns a random element of the JSON array `values`.
pub fn choose_value(rng: &mut TestRng, values: Value) -> Value {
    values[rng.next_u32() as usize % values.as_array().unwrap().len()].clone()
}

/// Returns combinations of `replicas` and `[maxSurge, maxUnavailable]`.
pub fn list_size_cases() -> impl Iterator<Item = (i64, [IntOrPercent; 2])> {
    let pairs =
        [[1, 0], [0, 1], [1, 1], [2, 1], [1, 2], [3, 0]].map(|pair| pair.map(IntOrPercent::Count));
    let pairs = pairs.into_iter().chain([[IntOrPercent::Percent(25); 2]]);
    ((0..12).chain([30, 100, 1000]))
        .flat_map(move |size| pairs.clone().map(move |limits| (size, limits)))
}

fn compute_hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// Deterministic randomness for a faulty planner: a seeded hash of the planner input. Records each
/// hash.
#[derive(Default)]
pub struct InputHasher {
    seed: u64,
    hashes: Mutex<Vec<u64>>,
}

impl InputHasher {
    pub fn new(seed: u64) -> Arc<Self> {
        Arc::new(Self {
            seed,
            ..Self::default()
        })
    }

    pub fn hash_input(&self, input: impl Hash) -> u64 {
        let input_hash = compute_hash((self.seed, input));
        self.hashes.lock().unwrap().push(input_hash);
        input_hash
    }

    /// Returns the hashes of all inputs since the previous call.
    fn take_hashes(&self) -> Vec<u64> {
        std::mem::take(&mut self.hashes.lock().unwrap())
    }
}

/// Counts of the compared cases, used to assert that a test is not vacuous.
#[derive(Debug, Default)]
pub struct ComparisonCoverage {
    pub case_count: usize,
    /// Cases with more than 3 replicas.
    pub large_count: usize,
    /// Cases that violate a bound.
    pub violation_count: usize,
    pub deadlock_count: usize,
}

impl ComparisonCoverage {
    /// Asserts that the reduced graph is equivalent to the full graph. Skips cases with more than
    /// `max_states` states. With `preserve_all`, the reduction must preserve every variable that it
    /// supports, and otherwise only the specs.
    pub fn compare_graphs<S: System>(
        &mut self,
        build: impl Fn() -> S,
        hasher: &InputHasher,
        preserve_all: bool,
        replicas: u32,
        max_states: usize,
        case: &str,
    ) {
        let (mut system, mut preserved) = (build(), vec!["replicas", "newSpec", "oldSpec"]);
        if preserve_all {
            system.collect_variables(&system.initial_states()[0], &mut |name, _| {
                preserved.extend(build().preserve_variables(&[name]).then_some(name))
            });
        }
        assert!(system.preserve_variables(&preserved));
        let mut states = StateTable::new(system.initial_states());
        let root_count = states.states.len();
        let mut explore = |reduced| {
            let mut nodes = Vec::new();
            while let Some(state) = states.states.get(nodes.len()).cloned() {
                let mut node = GraphNode::from_state(&system, &state, reduced, &mut states);
                node.observations = hasher.take_hashes();
                let mut values = Vec::new();
                system.collect_variables(&state, &mut |name, value| {
                    values.extend(preserved.contains(&name).then_some(value))
                });
                node.observations.push(compute_hash(values));
                nodes.push(node);
                (states.states.len() <= max_states).then_some(())?;
            }
            Some(nodes)
        };
        let Some(full) = explore(false) else { return };
        let reduced = explore(true).unwrap();

        // Compares from every state, because a violation on another path would mask one that the
        // reduction loses.
        let [full_summaries, reduced_summaries] =
            [&full, &reduced].map(|nodes| SuccessorSummary::summarize_nodes(nodes));
        for (id, state) in states.states.iter().enumerate() {
            assert_eq!(
                reduced_summaries[id], full_summaries[id],
                "{case}, from {state:?}"
            );
        }
        let [expected, actual] =
            [&full, &reduced].map(|nodes| ReachableSummary::from_nodes(nodes, root_count));
        assert_eq!(
            actual.reported_properties, expected.reported_properties,
            "{case}"
        );
        assert!(actual.observations == expected.observations, "{case}");
        assert!(actual.has_cycle || !expected.has_cycle, "{case}");
        self.case_count += 1;
        self.large_count += usize::from(replicas > 3);
        self.violation_count += usize::from(!full_summaries[0].max_excess.is_empty());
        self.deadlock_count += usize::from(full_summaries[0].has_deadlock);
    }
}

struct StateTable<State> {
    states: Vec<State>,
    ids: HashMap<State, usize>,
}

impl<State: Clone + Eq + Hash> StateTable<State> {
    fn new(states: Vec<State>) -> Self {
        let ids = states.iter().cloned().zip(0..).collect();
        Self { states, ids }
    }

    fn intern_state(&mut self, state: State) -> usize {
        *self.ids.entry(state).or_insert_with_key(|state| {
            self.states.push(state.clone());
            self.states.len() - 1
        })
    }
}

/// One state and its outgoing edges.
#[derive(Default)]
struct GraphNode {
    events: Vec<(&'static str, i64)>,
    is_deadlock: bool,
    /// Hashes of the planner inputs and the preserved variables in this state.
    observations: Vec<u64>,
    targets: Vec<usize>,
}

impl GraphNode {
    fn from_state<S: System>(
        system: &S,
        state: &S::State,
        reduced: bool,
        states: &mut StateTable<S::State>,
    ) -> Self {
        let (mut events, mut edges) = (Vec::<PropertyEvent>::new(), ReducedEdges::default());
        system.check_state(state, &mut events);
        let find_eager = |state: &S::State| reduced.then(|| system.find_eager_action(state))?;
        match find_eager(state) {
            Some(only) => edges.push([only]),
            None if reduced => system.collect_reduced_edges(state, &mut edges),
            None => edges.push_each(|actions| system.actions(state, actions)),
        }
        let (mut targets, mut has_fair_action) = (Vec::new(), false);
        for actions in edges.iter() {
            let (mut next, mut listed) = (state.clone(), actions.iter().copied());
            while let Some(action) = listed.next().or_else(|| find_eager(&next)) {
                let mut enabled = Vec::new();
                reduced.then(|| system.actions(&next, &mut enabled));
                assert!(!reduced || enabled.contains(&action), "{action:?}");
                system.step(&mut next, action, &mut events);
            }
            if next != *state {
                has_fair_action |= system.actor(actions[0]).is_some();
                targets.push(states.intern_state(next));
            }
        }
        Self {
            events: events
                .iter()
                .map(|event| (event.property.name, event.excess))
                .collect(),
            is_deadlock: !has_fair_action && system.progress(state) == Progress::Unfinished,
            observations: Vec::new(),
            targets,
        }
    }
}

/// Aggregates everything that is reachable from one state.
#[derive(Clone, Debug, Default, PartialEq)]
struct SuccessorSummary {
    /// The maximum excess of each violated bound.
    max_excess: BTreeMap<&'static str, i64>,
    has_deadlock: bool,
    /// Bloom filter of the reachable observation hashes.
    observations: [u64; 8],
}

impl SuccessorSummary {
    fn summarize_nodes(nodes: &[GraphNode]) -> Vec<Self> {
        let mut summaries = vec![Self::default(); nodes.len()];
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (id, node) in nodes.iter().enumerate().rev() {
                let mut summary = Self {
                    has_deadlock: node.is_deadlock,
                    ..Self::default()
                };
                (node.observations.iter()).for_each(|&observation| {
                    summary.observations[observation as usize % 8] |= 1 << (observation >> 58)
                });
                let mut violations = node.events.clone();
                for successor in node.targets.iter().map(|&target| &summaries[target]) {
                    violations.extend(
                        successor
                            .max_excess
                            .iter()
                            .map(|(&name, &excess)| (name, excess)),
                    );
                    summary.has_deadlock |= successor.has_deadlock;
                    (summary.observations.iter_mut().zip(successor.observations))
                        .for_each(|(word, bits)| *word |= bits);
                }
                violations.sort_unstable();
                summary
                    .max_excess
                    .extend(violations.into_iter().filter(|violation| violation.1 > 0));
                has_changed |= summaries[id] != summary;
                summaries[id] = summary;
            }
        }
        summaries
    }
}

/// Aggregates everything that is reachable from the initial states.
struct ReachableSummary {
    /// Names of the violated properties and reached witnesses.
    reported_properties: BTreeSet<&'static str>,
    observations: HashSet<u64>,
    has_cycle: bool,
}

impl ReachableSummary {
    fn from_nodes(nodes: &[GraphNode], root_count: usize) -> Self {
        let (mut graph, mut stack) = (vec![None; nodes.len()], Vec::from_iter(0..root_count));
        while let Some(id) = stack.pop() {
            if graph[id].replace(&nodes[id]).is_none() {
                stack.extend(&nodes[id].targets);
            }
        }
        let reached = || graph.iter().flatten();
        let targets =
            |node: &Option<&GraphNode>| node.map_or(Vec::new(), |node| node.targets.clone());
        Self {
            reported_properties: reached()
                .flat_map(|node| &node.events)
                .map(|event| event.0)
                .collect(),
            observations: reached()
                .flat_map(|node| &node.observations)
                .copied()
                .collect(),
            has_cycle: has_cycle(&graph.iter().map(targets).collect::<Vec<_>>()),
        }
    }
}

/// Kahn's algorithm: removes states without predecessors. Any remaining state is on a cycle or
/// reachable from one.
fn has_cycle(graph: &[Vec<usize>]) -> bool {
    let mut in_degree = vec![0; graph.len()];
    graph
        .iter()
        .flatten()
        .for_each(|&target| in_degree[target] += 1);
    let mut sources: Vec<usize> = (0..graph.len())
        .filter(|&index| in_degree[index] == 0)
        .collect();
    while let Some(state) = sources.pop() {
        for &target in &graph[state] {
            in_degree[target] -= 1;
            sources.extend((in_degree[target] == 0).then_some(target));
        }
    }
    in_degree.iter().any(|&count| count > 0)
}

//! Compares the engines on small graphs with brute-force implementations of the definitions.

use std::collections::BTreeSet;

use proptest::prelude::*;
use rollcheck::checker::{self, Model, SearchOptions};
use rollcheck::model::{Engine, Findings, Trace};

use crate::checker::table_system::{Edge, TableSystem};
use crate::support::check_system;
use crate::testing::create_seeded_config;

const A: Option<u8> = Some(0);
const B: Option<u8> = Some(1);
const C: Option<u8> = Some(2);

fn check_table(table: &TableSystem) -> Findings {
    let options = SearchOptions {
        engine: Engine::Both,
        ..SearchOptions::DEFAULT
    };
    check_system::<TableSystem>(table, rollcheck::PlannerSet::default(), options)
}

fn find_counterexample(table: &TableSystem, property: &str) -> Option<Trace> {
    check_table(table).get(property).unwrap().trace.clone()
}

/// Formats the steps of the counterexample to `converges`, with `|` at the start of the cycle.
fn format_lasso(table: &TableSystem) -> Option<String> {
    let trace = find_counterexample(table, "converges")?;
    let mut steps: Vec<&str> = trace
        .steps
        .iter()
        .map(|step| &*step.description.action)
        .collect();
    if let Some(start) = trace.loop_start {
        steps.insert(start, "|");
    }
    Some(steps.join(" "))
}

#[test]
fn livelock_is_reported_as_lasso() {
    let table = TableSystem::from_edges(&[(0, 1, A), (1, 2, A), (2, 1, B)], &[]);
    assert_eq!(format_lasso(&table).unwrap(), "0>1 | 1>2 2>1");
}

#[test]
fn deadlock_after_transient_done_state_is_violation() {
    let edges = [(0, 1, A), (0, 2, A), (1, 3, A), (2, 3, A)];
    assert_eq!(
        format_lasso(&TableSystem::from_edges(&edges, &[1])).unwrap(),
        "0>1 1>3"
    );
    assert_eq!(format_lasso(&TableSystem::from_edges(&edges, &[3])), None);
}

#[test]
fn self_loop_is_neither_progress_nor_livelock() {
    assert_eq!(
        format_lasso(&TableSystem::from_edges(&[(0, 1, A), (1, 1, A)], &[])).unwrap(),
        "0>1"
    );
    assert_eq!(
        format_lasso(&TableSystem::from_edges(&[(0, 0, A), (0, 1, B)], &[1])),
        None
    );
}

#[test]
fn cycle_that_starves_actor_is_unfair() {
    let edges = [(0, 1, A), (1, 0, A), (0, 2, B), (1, 2, B)];
    assert_eq!(format_lasso(&TableSystem::from_edges(&edges, &[2])), None);
    // Weak fairness does not apply to an actor that is only intermittently enabled.
    assert_eq!(
        format_lasso(&TableSystem::from_edges(&edges[..3], &[2])).unwrap(),
        "| 0>1 1>0"
    );
}

#[test]
fn fair_cycle_is_found_inside_larger_component() {
    // The cycle 0 -> 1 -> 0 starves actor C, which is disabled only in state 3.
    let inner = [(0, 1, A), (1, 0, A), (1, 2, B), (2, 3, B), (3, 1, B)];
    let exits = [(0, 4, C), (1, 4, C), (2, 4, C)];
    let table = TableSystem::from_edges(&[&inner[..], &exits].concat(), &[4]);
    assert_eq!(format_lasso(&table).unwrap(), "| 0>1 1>2 2>3 3>1 1>0");
}

#[test]
fn cycle_nearest_to_initial_state_is_reported() {
    let edges = [
        (0, 1, A),
        (1, 2, A),
        (2, 3, A),
        (3, 1, A),
        (0, 4, A),
        (4, 5, A),
        (5, 4, A),
    ];
    assert_eq!(
        format_lasso(&TableSystem::from_edges(&edges, &[1, 2])).unwrap(),
        "0>4 | 4>5 5>4"
    );
}

#[test]
fn waiting_is_allowed_only_in_terminal_state() {
    let waiting = |edges: &[Edge]| TableSystem {
        waiting: vec![0, 1],
        ..TableSystem::from_edges(edges, &[])
    };
    assert_eq!(format_lasso(&waiting(&[(0, 1, A)])), None);
    assert_eq!(
        format_lasso(&waiting(&[(0, 1, A), (1, 0, A)])).unwrap(),
        "| 0>1 1>0"
    );
}

#[test]
fn action_without_fairness_does_not_prevent_deadlock() {
    assert_eq!(
        format_lasso(&TableSystem::from_edges(&[(0, 1, None)], &[1])).unwrap(),
        ""
    );
}

#[test]
fn cycle_preserving_reduction_is_not_used_for_fairness() {
    // The cycle is fair because B is disabled in state 1, which the reduced edge skips.
    let table = TableSystem {
        reduced: vec![vec![0, 1], vec![2], vec![3], vec![4]],
        ..TableSystem::from_edges(
            &[(0, 1, A), (1, 2, A), (2, 0, A), (0, 3, B), (2, 3, B)],
            &[3],
        )
    };
    assert_eq!(format_lasso(&table).unwrap(), "| 0>1 1>2 2>0");
    assert!(!check_table(&table).reduced);
}

#[test]
fn random_walk_finds_safety_violation_deadlock_and_livelock() {
    let list_violated = |edges: &[Edge], done: &[u8], unsafe_edges| {
        let table = TableSystem {
            unsafe_edges,
            ..TableSystem::from_edges(edges, done)
        };
        let model = Model::<TableSystem>::new(&table, rollcheck::PlannerSet::default()).unwrap();
        checker::fuzz_model(&model, &[])
    };
    assert_eq!(list_violated(&[(0, 1, A)], &[1], vec![0]), ["safe"]);
    assert_eq!(list_violated(&[(0, 1, A)], &[], vec![]), ["converges"]);
    assert_eq!(
        list_violated(&[(0, 1, A), (1, 0, B)], &[], vec![]),
        ["converges"]
    );
}

/// Returns the shortest distance to each state, or `None` if the state is unreachable.
fn compute_distances(table: &TableSystem) -> Vec<Option<usize>> {
    let mut distances = vec![None; STATE_COUNT.into()];
    let mut frontier: BTreeSet<u8> = table.other_initial.iter().copied().chain([0]).collect();
    for distance in 0..distances.len() {
        for &state in &frontier {
            distances[usize::from(state)].get_or_insert(distance);
        }
        frontier = compute_successors(&table.edges, &frontier);
    }
    distances
}

fn compute_successors(edges: &[Edge], states: &BTreeSet<u8>) -> BTreeSet<u8> {
    let outgoing = edges.iter().filter(|(from, ..)| states.contains(from));
    outgoing.map(|&(_, to, _)| to).collect()
}

/// Returns `(has_deadlock, has_fair_cycle)`. An infinite execution repeats some subset of the edges
/// forever, so this enumerates all subsets.
fn detect_liveness_violations(table: &TableSystem) -> (bool, bool) {
    let distances = compute_distances(table);
    let reachable = |state: u8| distances[usize::from(state)].is_some();
    let transitions: Vec<Edge> = (table.edges.iter().copied())
        .filter(|&(from, to, _)| from != to && reachable(from))
        .collect();
    let is_enabled = |actor, state| {
        transitions
            .iter()
            .any(|&(from, _, owner)| (from, owner) == (state, actor))
    };

    let is_deadlock = |state: u8| {
        let can_terminate = table.done.contains(&state) || table.waiting.contains(&state);
        reachable(state)
            && !can_terminate
            && [A, B, C].iter().all(|&actor| !is_enabled(actor, state))
    };
    let is_fair_cycle = |subset: usize| {
        let chosen = (0..transitions.len()).filter(|index| subset >> index & 1 == 1);
        let edges: Vec<Edge> = chosen.map(|index| transitions[index]).collect();
        let states: BTreeSet<u8> = edges.iter().flat_map(|&(from, to, _)| [from, to]).collect();
        let reaches_all = |&start: &u8| {
            let grow = |visited: BTreeSet<u8>, _| &visited | &compute_successors(&edges, &visited);
            (0..STATE_COUNT).fold(BTreeSet::from([start]), grow) == states
        };
        let is_fair_to = |&actor: &Option<u8>| {
            edges.iter().any(|edge| edge.2 == actor)
                || states.iter().any(|&s| !is_enabled(actor, s))
        };
        states.iter().any(|state| !table.done.contains(state))
            && [A, B, C].iter().all(is_fair_to)
            && states.iter().all(reaches_all)
    };
    (
        (0..STATE_COUNT).any(is_deadlock),
        (1..1 << transitions.len()).any(is_fair_cycle),
    )
}

const STATE_COUNT: u8 = 5;

prop_compose! {
    /// The last state is done and most states have an edge to it, so the verdict often depends on
    /// fairness.
    fn generate_table()(
        edges in prop::collection::vec((0..STATE_COUNT - 1, 0..STATE_COUNT - 1, prop::option::weighted(0.85, 0..3u8)), 0..7),
        exits in prop::collection::vec(prop::option::weighted(0.8, 1..3u8), 4),
        other_initial in prop::collection::vec(0..STATE_COUNT, 0..2),
        done in prop::collection::vec(0..STATE_COUNT, 0..3),
        waiting in prop::collection::vec(0..STATE_COUNT, 0..2),
        unsafe_edges in prop::collection::vec(0..10usize, 0..3),
    ) -> TableSystem {
        let exits = (0..).zip(exits).filter(|(_, owner)| owner.is_some());
        TableSystem {
            edges: edges.into_iter().chain(exits.map(|(from, owner)| (from, STATE_COUNT - 1, owner))).collect(),
            other_initial,
            done: [done, vec![STATE_COUNT - 1]].concat(),
            waiting,
            unsafe_edges,
            ..TableSystem::default()
        }
    }
}

proptest! {
    #![proptest_config(create_seeded_config(3000))]

    #[test]
    #[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
    fn verdicts_state_counts_and_trace_lengths_match_brute_force(table in generate_table()) {
        let (findings, distances) = (check_table(&table), compute_distances(&table));
        let trace = |name| findings.get(name).unwrap().trace.as_ref();
        prop_assert_eq!(findings.states as usize, distances.iter().flatten().count());
        let (has_deadlock, has_fair_cycle) = detect_liveness_violations(&table);
        prop_assert_eq!(trace("converges").is_some(), has_deadlock || has_fair_cycle);
        let model = Model::<TableSystem>::new(&table, rollcheck::PlannerSet::default()).unwrap();
        prop_assert_eq!(checker::has_fair_cycle(&model.into(), &Default::default()), Some(has_fair_cycle));

        let unsafe_edges = table.unsafe_edges.iter().filter_map(|&edge| table.edges.get(edge));
        let shortest = unsafe_edges.filter_map(|&(from, ..)| distances[usize::from(from)]).min();
        prop_assert_eq!(trace("safe").map(|trace| trace.steps.len() - 1), shortest);
    }

    #[test]
    #[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
    fn random_walk_violations_are_subset_of_search_violations(table in generate_table(), bytes: Vec<u8>) {
        let model = Model::<TableSystem>::new(&table, rollcheck::PlannerSet::default()).unwrap();
        let findings = check_system::<TableSystem>(&table, rollcheck::PlannerSet::default(), SearchOptions::default());
        for property in checker::fuzz_model(&model, &bytes) {
            prop_assert!(findings.iter_violated().any(|name| name == property));
        }
    }
}

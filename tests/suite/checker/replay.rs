//! Replay validation of counterexamples, including invalid ones.

use rollcheck::checker::{self, Model, SearchOptions};
use rollcheck::model::{StoredStep, Trace};

use crate::checker::table_system::TableSystem;
use crate::support::check_system;

const A: Option<u8> = Some(0);
const B: Option<u8> = Some(1);

fn find_counterexample(table: &TableSystem, property: &str) -> Trace {
    let findings = check_system::<TableSystem>(
        table,
        rollcheck::PlannerSet::default(),
        SearchOptions::default(),
    );
    findings.get(property).unwrap().trace.clone().unwrap()
}

/// Replays `edges`, and returns the violation message if they violate `converges`.
fn replay_edges(table: &TableSystem, edges: &[usize], loop_start: Option<usize>) -> Option<String> {
    let template = find_counterexample(&TableSystem::from_edges(&[(0, 1, A)], &[]), "converges");
    let step = |&edge: &usize| StoredStep {
        choice: edge.into(),
        ..template.steps[0].clone()
    };
    let trace = Trace {
        steps: edges.iter().map(step).collect(),
        loop_start,
        ..template.clone()
    };
    let model = Model::<TableSystem>::new(table, rollcheck::PlannerSet::default()).unwrap();
    let replayed = checker::replay_trace(&model, "converges", &trace).unwrap();
    replayed.violated.then_some(replayed.trace.message)
}

#[test]
fn deadlock_requires_unfinished_state_without_enabled_actor() {
    let table = TableSystem::from_edges(&[(0, 1, A), (0, 2, A)], &[2]);
    assert_eq!(
        replay_edges(&table, &[0], None).unwrap(),
        "deadlock: no controller action is enabled"
    );
    assert_eq!(replay_edges(&table, &[], None), None);
    assert_eq!(replay_edges(&table, &[1], None), None);
}

#[test]
fn livelock_requires_nontrivial_cycle_with_unfinished_state() {
    let edges = [
        (0, 1, A),
        (1, 2, A),
        (2, 1, A),
        (2, 2, A),
        (0, 3, A),
        (3, 3, A),
    ];
    let table = TableSystem::from_edges(&edges, &[]);
    assert_eq!(
        replay_edges(&table, &[0, 1, 3, 2], Some(1)).unwrap(),
        "livelock: steps 2 to 4 can repeat forever under fair scheduling"
    );
    assert_eq!(replay_edges(&table, &[0, 1], Some(1)), None);
    assert_eq!(replay_edges(&table, &[4, 5], Some(1)), None);
    assert!(replay_edges(&TableSystem::from_edges(&edges, &[1]), &[0, 1, 2], Some(1)).is_some());
    assert!(
        replay_edges(
            &TableSystem::from_edges(&edges, &[1, 2]),
            &[0, 1, 2],
            Some(1)
        )
        .is_none()
    );
}

#[test]
fn fair_cycle_includes_every_continuously_enabled_actor() {
    let edges = [(0, 1, A), (1, 0, A), (0, 0, B), (0, 2, B), (1, 2, B)];
    let table = TableSystem::from_edges(&edges, &[2]);
    assert_eq!(replay_edges(&table, &[0, 1], Some(0)), None);
    // A stuttering step does not count towards fairness.
    assert_eq!(replay_edges(&table, &[2, 0, 1], Some(0)), None);
    assert!(
        replay_edges(
            &TableSystem::from_edges(&edges[..4], &[2]),
            &[0, 1],
            Some(0)
        )
        .is_some()
    );
}

#[test]
fn only_safety_traces_are_marked_shortest() {
    let table = TableSystem {
        unsafe_edges: vec![1],
        ..TableSystem::from_edges(&[(0, 1, A), (1, 0, A)], &[])
    };
    let (path, lasso) = (
        find_counterexample(&table, "safe"),
        find_counterexample(&table, "converges"),
    );
    assert_eq!(path.message, "edge 1 is unsafe");
    assert_eq!((path.shortest, path.loop_start), (true, None));
    assert_eq!((lasso.shortest, lasso.loop_start), (false, Some(0)));
}

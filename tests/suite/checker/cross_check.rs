//! The cross-check with stateright detects faults injected into the graph engine. Also tests search
//! options.

use std::sync::Arc;

use rollcheck::PlannerSet;
use rollcheck::checker::{self, Model, SearchOptions};
use rollcheck::model::{Engine, LimitReached, Verdict};

use crate::checker::table_system::{InjectedFault, TableSystem};
use crate::support::check_system;

/// Two actors. The cycle between states 0 and 1 is unfair, because it starves the second actor.
fn build_table() -> TableSystem {
    let (a, b) = (Some(0), Some(1));
    TableSystem {
        unsafe_edges: vec![1, 3],
        ..TableSystem::from_edges(&[(0, 1, a), (1, 0, a), (0, 2, b), (1, 3, b)], &[2, 3])
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn cross_check_detects_each_injected_fault() {
    let get_mismatch = |fault| {
        let options = SearchOptions {
            engine: Engine::Both,
            ..SearchOptions::DEFAULT
        };
        let check = || {
            check_system::<TableSystem>(
                &TableSystem {
                    fault,
                    ..build_table()
                },
                PlannerSet::default(),
                options,
            )
        };
        let panic = std::panic::catch_unwind(check).err()?;
        let literal = panic.downcast_ref::<&str>().map(|&text| text.to_owned());
        literal.or(panic.downcast_ref::<String>().cloned())
    };
    assert_eq!(get_mismatch(None), None);
    let merged = get_mismatch(Some(InjectedFault::MergesStates)).unwrap();
    assert!(merged.contains("encode_state omits a state field"));
    for (fault, subject) in [
        (InjectedFault::IgnoresUnsafeEdges, "a verdict"),
        (InjectedFault::UnderstatesExcess, "the maximum excess"),
        (InjectedFault::MergesActors, "whether there is a fair cycle"),
    ] {
        let expected = format!("the engines disagree on {subject}");
        assert_eq!(get_mismatch(Some(fault)), Some(expected));
    }
}

#[test]
fn options_disable_traces_and_stop_search_early() {
    let model = Arc::new(Model::<TableSystem>::new(&build_table(), PlannerSet::default()).unwrap());
    let check = |options| checker::check_model(&model, options, &Arc::default());
    let no_traces = SearchOptions {
        build_traces: false,
        ..SearchOptions::DEFAULT
    };
    let (without_traces, with_traces) = (check(no_traces), check(SearchOptions::DEFAULT));
    let safe = without_traces.get("safe").unwrap();
    assert_eq!(
        (safe.verdict, safe.excess, &safe.trace),
        (Verdict::Violated, Some(3), &None)
    );
    assert_eq!(with_traces.get("safe").unwrap().excess, Some(3));
    assert_eq!(without_traces.verdict("converges"), Some(Verdict::Holds));

    let until_violated = model.compute_mask(&["safe"]);
    let early = check(SearchOptions {
        until_violated,
        ..no_traces
    });
    assert_eq!(early.verdict("safe"), Some(Verdict::Violated));
    assert_eq!(early.verdict("converges"), Some(Verdict::Incomplete));

    for engine in [Engine::Graph, Engine::Stateright, Engine::Both] {
        let get_limit_reached = |max_states| {
            check(SearchOptions {
                engine,
                max_states,
                ..no_traces
            })
            .limit_reached
        };
        assert_eq!(
            (get_limit_reached(3), get_limit_reached(4)),
            (Some(LimitReached::States), None)
        );
    }
}

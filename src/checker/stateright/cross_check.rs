//! Runs stateright and compares its results with those of the built-in analysis.

use std::sync::Arc;

use stateright::{Checker, Model as _};

use super::adapter::ModelAdapter;
use super::erased::{ErasedModel, erase_model};
use super::lassos::{LassoModel, NO_FAIR_CYCLE, compute_ranks};
use super::recorder::{GraphRecorder, StateIds};
use crate::checker::search::{CycleResult, EdgeMode, StateGraph, StateId};
use crate::checker::{Model, RunBudget};
use crate::model::System;

/// Transition budget of stateright's fair-cycle search, in addition to the graph's transitions.
const CYCLE_SEARCH_TRANSITIONS: usize = 500_000;

/// Data from stateright's graph search that its fair-cycle search reuses.
pub struct CrossCheck {
    model: Arc<dyn ErasedModel>,
    state_ids: StateIds,
}

impl CrossCheck {
    /// Runs stateright's breadth-first checker on one thread, so that the order is deterministic.
    pub fn search_graph(
        model: Arc<dyn ErasedModel>,
        max_states: usize,
        budget: &Arc<RunBudget>,
    ) -> (StateGraph, Self) {
        let adapter = ModelAdapter {
            recorder: Some(GraphRecorder::new(model.clone(), max_states, budget)).into(),
            model: model.clone(),
        };
        let checker = adapter.checker().spawn_bfs().join();
        let recorder = checker.model().lock_recorder().take();
        let recorder = recorder.expect("the adapter has a recorder");
        let (graph, state_ids) = (recorder.graph, recorder.state_ids);
        if graph.limit_reached.is_none() {
            assert_eq!(checker.unique_state_count(), graph.count_states());
            let discoveries = checker.discoveries();
            for &property in model.properties() {
                let first = graph.get_first_flagged_state(model.get_bit(property));
                assert_eq!(discoveries.contains_key(property.name), first.is_some());
            }
        }
        (graph, Self { model, state_ids })
    }

    /// Panics if stateright's result for the complete `graph` contradicts `expected`.
    pub fn assert_same_cycles(self, expected: &CycleResult, graph: &StateGraph) {
        let ranks = compute_ranks(&graph.adjacency);
        let has_cycle = ranks.iter().enumerate().any(|(id, &rank)| {
            let successors = graph.adjacency.get_successors(id as StateId);
            successors.iter().any(|&next| ranks[next as usize] > rank)
        });
        if has_cycle == matches!(expected, CycleResult::None) {
            panic!("the engines disagree on whether there is a cycle");
        }
        let is_fair = matches!(expected, CycleResult::Fair(_));
        if has_cycle && self.has_fair_cycle(graph, ranks) == Some(!is_fair) {
            panic!("the engines disagree on whether there is a fair cycle");
        }
    }

    fn has_fair_cycle(self, graph: &StateGraph, ranks: Vec<u32>) -> Option<bool> {
        let budget = &graph.memory.budget;
        let lassos = LassoModel {
            model: self.model,
            budget: Arc::clone(budget),
            state_ids: self.state_ids,
            ranks,
        };
        let max_transitions = graph.count_transitions() + CYCLE_SEARCH_TRANSITIONS;
        let builder = lassos.checker().target_state_count(max_transitions);
        let checker = builder.spawn_bfs().join();
        let is_found = checker.discovery(NO_FAIR_CYCLE).is_some();
        let is_finished = checker.state_count() < max_transitions && !budget.is_interrupted();
        (is_found || is_finished).then_some(is_found)
    }
}

/// Whether stateright alone finds a fair cycle in the full graph. `None` if a limit is reached.
pub fn has_fair_cycle<S: System>(model: &Arc<Model<S>>, budget: &Arc<RunBudget>) -> Option<bool> {
    let model = erase_model(model, EdgeMode::Full);
    let (graph, cross_check) = CrossCheck::search_graph(model, usize::MAX, budget);
    let is_complete = graph.limit_reached.is_none();
    let ranks = is_complete.then(|| compute_ranks(&graph.adjacency))?;
    cross_check.has_fair_cycle(&graph, ranks)
}

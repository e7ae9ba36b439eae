//! Builds counterexample traces for the violations in a state graph.

use std::sync::Arc;

use super::search::{CycleResult, EdgeMode, GraphReader, SearchLimits, StateGraph, search_graph};
use super::{Model, RunBudget, Schedule};
use crate::model::{CONVERGES, Finding, Property, System};

/// Minimum transition limit of the search for a shortest trace, before `scale_transition_limit`.
const SHORTEST_TRACE_TRANSITIONS: usize = 8_000_000;

impl<S: System> Model<S> {
    /// Adds a counterexample to each violation in `findings`, if the trace fits in the budget.
    pub(super) fn add_traces(
        &self,
        graph: StateGraph,
        edges: EdgeMode,
        cycles: &CycleResult,
        findings: &mut [Finding],
    ) {
        let reader = GraphReader::new(self, edges, &graph);
        let (mut candidates, mut to_shorten) = (Vec::new(), Vec::new());
        for (property, finding) in self.iter_properties().zip(findings) {
            let schedule = match (reader.find_violation(property), cycles) {
                (Some(schedule), _) => {
                    to_shorten.extend((edges == EdgeMode::Reduced).then_some(property));
                    schedule
                }
                (None, CycleResult::Fair(cycle)) if property == CONVERGES => {
                    reader.build_schedule(cycle[0].0, cycle)
                }
                (None, _) => continue,
            };
            let worst = reader.find_worst_violation(property);
            candidates.push((property, finding, schedule, worst));
        }
        let min_transitions = self.scale_transition_limit(SHORTEST_TRACE_TRANSITIONS);
        let transitions = min_transitions.max(10 * graph.count_transitions());
        let budget = &Arc::clone(&graph.memory.budget);
        drop(graph);
        // A path with the fewest reduced edges need not have the fewest steps. Violations are
        // usually shallow, so searching the full graph until they are found is usually cheap.
        let shortened = self.find_shortest_violations(&to_shorten, transitions, budget);

        for (property, finding, schedule, worst) in candidates {
            let is_shortest = edges == EdgeMode::Full && schedule.loop_start.is_none();
            finding.trace = match shortened.iter().find(|(other, _)| *other == property) {
                Some((_, shortest)) => self.build_trace(shortest, property, true, budget),
                None => self.build_trace(&schedule, property, is_shortest, budget),
            };
            let trace_excess = finding.trace.as_ref().and_then(|trace| trace.excess);
            if let Some(worst) = worst.filter(|_| trace_excess < finding.excess) {
                finding.worst_trace = self.build_trace(&worst, property, false, budget);
            }
            finding.excess = finding.excess.max(trace_excess);
        }
    }

    /// Divides `transitions` by `key_words` squared: larger states have more and slower steps.
    pub(super) fn scale_transition_limit(&self, transitions: usize) -> usize {
        transitions / self.key_words.pow(2)
    }

    /// Returns each property's shortest violation or deadlock, from a search of the full graph that
    /// stops after `transitions` transitions.
    pub(super) fn find_shortest_violations(
        &self,
        properties: &[Property],
        transitions: usize,
        budget: &Arc<RunBudget>,
    ) -> Vec<(Property, Schedule<S::Action>)> {
        if properties.is_empty() {
            return Vec::new();
        }
        let limits = SearchLimits {
            states: usize::MAX,
            transitions,
            stop_mask: properties.iter().map(|&other| self.get_bit(other)).sum(),
        };
        let graph = search_graph(self, EdgeMode::Full, budget, limits);
        let reader = GraphReader::new(self, EdgeMode::Full, &graph);
        let find_violation = |&property| Some((property, reader.find_violation(property)?));
        properties.iter().filter_map(find_violation).collect()
    }
}

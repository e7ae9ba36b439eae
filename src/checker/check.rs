//! Exhaustive checking: computes the verdicts of a model.

use std::sync::Arc;
use std::time::Instant;

use super::flags::CONVERGES_BIT;
use super::search::{CycleResult, EdgeMode, GraphReader, SearchLimits, StateGraph};
use super::search::{find_cycles, search_graph};
use super::stateright::{CrossCheck, erase_model};
use super::{Model, RunBudget};
use crate::model::{CONVERGES, Engine, Finding, Findings, LimitReached, Property, Reduction};
use crate::model::{System, Verdict};

#[derive(Clone, Copy, Debug)]
pub struct SearchOptions {
    pub engine: Engine,
    /// Whether to use the system's partial-order reduction.
    pub reduce: bool,
    /// Applies in addition to `RunBudget::max_states`.
    pub max_states: usize,
    /// Whether to build counterexamples. If false, a violation has only its `excess`.
    pub build_traces: bool,
    /// The search may stop, as at `max_states`, once all properties in this mask are violated.
    pub until_violated: u64,
}

impl SearchOptions {
    pub const DEFAULT: Self = Self {
        engine: Engine::Graph,
        reduce: true,
        max_states: usize::MAX,
        build_traces: true,
        until_violated: 0,
    };

    pub fn without_traces(mut self) -> Self {
        self.build_traces = false;
        self
    }

    pub fn with_max_states(self, max_states: usize) -> Self {
        Self { max_states, ..self }
    }
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// After a timeout, cycle detection still runs on graphs of up to this many states.
const MAX_STATES_AFTER_TIMEOUT: usize = 1_000_000;
const STATES_PER_LIMIT_CHECK: usize = 4096;

/// Panics if the engines disagree or a counterexample does not replay: both are bugs in rollcheck.
pub fn check_model<S: System>(
    model: &Arc<Model<S>>,
    options: SearchOptions,
    budget: &Arc<RunBudget>,
) -> Findings {
    check_with_visitor(model, options, budget, None)
}

pub type StateVisitor<'a, S> = &'a mut dyn FnMut(&<S as System>::State);

/// [`check_model`] that also calls `visit` for each state of the final graph.
pub fn check_with_visitor<S: System>(
    model: &Arc<Model<S>>,
    options: SearchOptions,
    budget: &Arc<RunBudget>,
    visit: Option<StateVisitor<S>>,
) -> Findings {
    let started = Instant::now();
    let _interned_states = model.interner.enter_scope();
    let (mut graph, edges, cycles) = explore_model(model, options, budget);
    if let Some(visit) = visit {
        let limit = visit_states(model, &graph, visit);
        graph.limit_reached = graph.limit_reached.or(limit);
    }
    graph.limit_reached = model
        .planners
        .get_stop_reason()
        .map(LimitReached::from)
        .or(graph.limit_reached);
    let is_flagged = |bit| graph.get_first_flagged_state(bit).is_some();
    let to_finding = |property| create_finding(property, model.get_bit(property), &graph, &cycles);
    let mut findings = Findings {
        states: graph.count_states() as u64,
        transitions: graph.count_transitions() as u64,
        reduced: edges == EdgeMode::Reduced,
        limit_reached: graph.limit_reached,
        properties: model.iter_properties().map(to_finding).collect(),
        ..model.create_findings(options.engine, &is_flagged)
    };
    if options.build_traces {
        model.add_traces(graph, edges, &cycles, &mut findings.properties);
    }
    findings.seconds = started.elapsed().as_secs_f64();
    findings
}

/// Returns the smallest graph that decides liveness, and its cycles.
fn explore_model<S: System>(
    model: &Arc<Model<S>>,
    options: SearchOptions,
    budget: &Arc<RunBudget>,
) -> (StateGraph, EdgeMode, CycleResult) {
    if options.reduce && model.select_reduction() != Reduction::None {
        let (graph, cycles) = run_engine(model, EdgeMode::Reduced, options, budget);
        let may_hide_fair_cycle = matches!(cycles, CycleResult::NonViolating)
            && model.select_reduction() == Reduction::PreservesCycles;
        if !may_hide_fair_cycle || graph.limit_reached.is_some() {
            return (graph, EdgeMode::Reduced, cycles);
        }
    }
    let (graph, cycles) = run_engine(model, EdgeMode::Full, options, budget);
    (graph, EdgeMode::Full, cycles)
}

fn run_engine<S: System>(
    model: &Arc<Model<S>>,
    edges: EdgeMode,
    options: SearchOptions,
    budget: &Arc<RunBudget>,
) -> (StateGraph, CycleResult) {
    let limits = SearchLimits {
        states: options.max_states,
        stop_mask: options.until_violated,
        transitions: usize::MAX,
    };
    let run_stateright = |limit| CrossCheck::search_graph(erase_model(model, edges), limit, budget);
    let (mut graph, mut cross_check) = match options.engine {
        Engine::Graph | Engine::Both => (search_graph(model, edges, budget, limits), None),
        Engine::Stateright => {
            let (graph, cross_check) = run_stateright(limits.states);
            (graph, Some(cross_check))
        }
        Engine::Simulation => panic!("Engine::Simulation cannot search; call `simulate_model`"),
    };
    if options.engine == Engine::Both && graph.limit_reached.is_none() {
        // One state more than `graph` has is enough to show that the graphs differ.
        let (other, other_check) = run_stateright(graph.count_states());
        cross_check = Some(other_check);
        if let Some(LimitReached::Time | LimitReached::Memory) = other.limit_reached {
            graph.limit_reached = other.limit_reached;
        } else if let Some(difference) = graph.find_difference(&other) {
            panic!("the engines disagree on {difference}");
        }
    }
    let is_timed_out = graph.limit_reached == Some(LimitReached::Time)
        && graph.count_states() > MAX_STATES_AFTER_TIMEOUT;
    let has_deadlock = graph.get_first_flagged_state(CONVERGES_BIT).is_some();
    if !model.properties.contains(&CONVERGES) || has_deadlock || is_timed_out {
        return (graph, CycleResult::None);
    }
    let cycles = find_cycles(&graph, &mut GraphReader::new(model, edges, &graph));
    let cycles = cycles.unwrap_or_else(|limit| {
        graph.limit_reached.get_or_insert(limit);
        CycleResult::None
    });
    if let Some(cross_check) = cross_check.filter(|_| graph.limit_reached.is_none()) {
        cross_check.assert_same_cycles(&cycles, &graph);
    }
    (graph, cycles)
}

fn create_finding(
    property: Property,
    bit: u64,
    graph: &StateGraph,
    cycles: &CycleResult,
) -> Finding {
    let has_livelock = property == CONVERGES && matches!(cycles, CycleResult::Fair(_));
    let verdict = match graph.limit_reached {
        _ if graph.get_first_flagged_state(bit).is_some() || has_livelock => Verdict::Violated,
        Some(_) => Verdict::Incomplete,
        None => Verdict::Holds,
    };
    let mut finding = Finding::new(property.name, verdict);
    finding.excess = graph.get_max_excess(bit).map(|(excess, _)| excess);
    finding
}

fn visit_states<S: System>(
    model: &Model<S>,
    graph: &StateGraph,
    visit: StateVisitor<S>,
) -> Option<LimitReached> {
    let (mut state, budget) = (model.initial_states[0].clone(), &graph.memory.budget);
    let keys = graph.keys.as_slice().chunks_exact(model.key_words);
    for (index, key) in keys.enumerate() {
        if index > 0 && index.is_multiple_of(STATES_PER_LIMIT_CHECK) {
            let low_memory = budget.is_low_on_memory().then_some(LimitReached::Memory);
            if let Some(limit) = budget.check_limits().or(low_memory) {
                return Some(limit);
            }
        }
        model.unpack_state(key, &mut state);
        visit(&state);
    }
    None
}

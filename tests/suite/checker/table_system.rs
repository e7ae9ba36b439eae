//! A system defined by an edge list, for testing the engines on arbitrary small graphs.

use rollcheck::model::{
    CONVERGES, Codec, ConfigError, ExecutionOf, Progress, Property, PropertyMonitor, ReducedEdges,
    Reduction, StateSnapshot, System, TraceDescription, TraceStep,
};
use rollcheck::planner::PlannerSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const SAFE: Property = Property::new_safety("safe", "no unsafe edge is taken");

/// `(source, target, actor)`. An edge whose actor is `None` is not subject to fairness.
pub type Edge = (u8, u8, Option<u8>);

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct TableSystem {
    pub edges: Vec<Edge>,
    /// Initial states in addition to state 0.
    pub other_initial: Vec<u8>,
    pub done: Vec<u8>,
    pub waiting: Vec<u8>,
    /// Indices of the edges that violate [`SAFE`]. The excess of each is its index.
    pub unsafe_edges: Vec<usize>,
    /// If not empty, the edges of a reduced graph that claims to preserve cycles, each as a path of
    /// indices into `edges`.
    pub reduced: Vec<Vec<usize>>,
    /// A fault that is injected only into the graph engine.
    pub fault: Option<InjectedFault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum InjectedFault {
    /// `encode_state` gives states 2 and 3 the same key.
    MergesStates,
    IgnoresUnsafeEdges,
    UnderstatesExcess,
    /// `actor` returns the same actor for all fair edges.
    MergesActors,
}

impl TableSystem {
    /// Returns false on stateright's threads, which are named `checker-*`.
    fn has_fault(&self, fault: InjectedFault) -> bool {
        let is_stateright_thread = |name: &str| name.starts_with("checker-");
        self.fault == Some(fault)
            && !std::thread::current()
                .name()
                .is_some_and(is_stateright_thread)
    }

    pub fn from_edges(edges: &[Edge], done: &[u8]) -> Self {
        Self {
            edges: edges.to_vec(),
            done: done.to_vec(),
            ..Self::default()
        }
    }
}

impl System for TableSystem {
    const NAME: &'static str = "table";
    const DESCRIPTION: &'static str = "a list of edges";
    const PROPERTIES: &'static [Property] = &[SAFE, CONVERGES];

    type Config = Self;
    type State = u8;
    type Action = usize;
    type Actor = u8;

    fn new(config: &Self, _: &mut PlannerSet) -> Result<Self, ConfigError> {
        Ok(config.clone())
    }

    fn initial_states(&self) -> Vec<u8> {
        [&[0], self.other_initial.as_slice()].concat()
    }

    fn actions(&self, state: &u8, actions: &mut Vec<usize>) {
        actions.extend((0..self.edges.len()).filter(|&edge| self.edges[edge].0 == *state));
    }

    fn step(&self, state: &mut u8, edge: usize, monitor: &mut impl PropertyMonitor) {
        *state = self.edges[edge].1;
        if self.unsafe_edges.contains(&edge) && !self.has_fault(InjectedFault::IgnoresUnsafeEdges) {
            let excess = edge as i64 * i64::from(!self.has_fault(InjectedFault::UnderstatesExcess));
            monitor.report_violation(SAFE, excess, format_args!("edge {edge} is unsafe"));
        }
    }

    fn actor(&self, edge: usize) -> Option<Self::Actor> {
        let merges_actors = self.has_fault(InjectedFault::MergesActors);
        (self.edges[edge].2).map(|actor| if merges_actors { 0 } else { actor })
    }

    fn progress(&self, state: &u8) -> Progress {
        match (self.done.contains(state), self.waiting.contains(state)) {
            (true, _) => Progress::Done,
            (_, true) => Progress::Waiting,
            _ => Progress::Unfinished,
        }
    }

    fn encode_state(&self, state: &mut u8, codec: &mut impl Codec) {
        match self.has_fault(InjectedFault::MergesStates) && *state == 3 {
            true => codec.encode_number(8, &mut 2u8),
            false => codec.encode_number(8, state),
        }
    }

    fn describe_trace(&self, execution: &ExecutionOf<Self>) -> TraceDescription {
        let build_step = |(from, edge, to): (&u8, usize, &u8)| TraceStep {
            actor: format!("{:?}", self.edges[edge].2),
            action: format!("{from}>{to}"),
            writes: Vec::new(),
            state: StateSnapshot::default(),
        };
        TraceDescription {
            steps: execution.iter_steps().map(build_step).collect(),
            ..TraceDescription::default()
        }
    }

    fn get_reduction(&self) -> Reduction {
        match self.reduced.is_empty() {
            true => Reduction::None,
            false => Reduction::PreservesCycles,
        }
    }

    fn collect_reduced_edges(&self, state: &u8, edges: &mut ReducedEdges<usize>) {
        let outgoing = self
            .reduced
            .iter()
            .filter(|path| self.edges[path[0]].0 == *state);
        outgoing.for_each(|path| edges.push(path.iter().copied()));
    }
}

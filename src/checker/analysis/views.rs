//! Finds the planner inputs (views) for which two planner sets return different plans.

use std::collections::HashSet;
use std::sync::Arc;

use dashmap::DashMap;
use foldhash::fast::RandomState;
use serde_json::Value;

use crate::checker::check::{check_model, check_with_visitor};
use crate::checker::{Model, RunBudget, SearchOptions, StateInvariant};
use crate::model::{Findings, Property, System, Trace};
use crate::planner::protocol::{ViewKey, write_line, write_response};
use crate::planner::{AnyPlanner, Planner, PlannerKind, PlannerSet, RequestVisitor, get_role};

const VIEWS_PER_BATCH: usize = 1024;

/// Results of one comparison, shared by all its combinations.
pub struct ViewComparisons {
    /// The roles to compare. Empty selects all roles.
    pub roles: Vec<String>,
    /// Whether the two sides' plans differ, for each view reached.
    pub differs: DashMap<ViewKey, bool, RandomState>,
}

#[derive(Clone, Debug)]
pub struct PlanMismatch {
    pub size: u64,
    pub key: ViewKey,
    pub request: Value,
    /// `[old, new]`.
    pub responses: [Value; 2],
}

pub fn compare_planners<S: System>(
    model: Model<S>,
    options: SearchOptions,
    sides: [&PlannerSet; 2],
    results: &ViewComparisons,
    budget: &Arc<RunBudget>,
) -> (Findings, Option<PlanMismatch>) {
    let mut comparator = PlanComparator {
        sides,
        results,
        visited: HashSet::default(),
        batch: Vec::new(),
        smallest: None,
    };
    let model = Arc::new(model);
    let mut visit = |state: &S::State| model.system.collect_requests(state, &mut comparator);
    let findings = check_with_visitor(&model, options, budget, Some(&mut visit));
    comparator.flush_batch();
    (findings, comparator.smallest)
}

/// Compares the two plans for one view, and updates the smallest mismatch.
type PendingComparison<'a> = Box<dyn FnOnce(&mut Option<PlanMismatch>) + 'a>;

struct PlanComparator<'a> {
    sides: [&'a PlannerSet; 2],
    results: &'a ViewComparisons,
    visited: HashSet<ViewKey, RandomState>,
    batch: Vec<PendingComparison<'a>>,
    smallest: Option<PlanMismatch>,
}

impl PlanComparator<'_> {
    fn flush_batch(&mut self) {
        self.sides.iter().for_each(|side| side.flush_requests());
        for compare in self.batch.drain(..) {
            compare(&mut self.smallest);
        }
    }

    /// Whether `key` is new in this search, and its plans are not already known to be equal.
    fn mark_visited(&mut self, key: &ViewKey) -> bool {
        let differs = &self.results.differs;
        self.visited.insert(key.clone()) && differs.get(key).is_none_or(|differs| *differs)
    }

    fn queue_comparison<K: PlannerKind>(&mut self, role: &str, view: K::View) {
        let (key, results) = (ViewKey::new(&(role, &view)), self.results);
        if !self.mark_visited(&key) {
            return;
        }
        let sides = self.sides.map(|side| side.find_planner::<K>(role));
        for external in sides.iter().filter_map(Planner::external) {
            external.queue_request(&view);
        }
        self.batch.push(Box::new(move |smallest| {
            let differs = match sides.each_ref().map(|side| side.compute_plan(&view)) {
                [Ok(old), Ok(new)] => !K::has_same_effect(&view, &old, &new),
                _ if sides.iter().any(|side| side.get_stop_reason().is_some()) => return,
                [old, new] => old != new,
            };
            results.differs.insert(key.clone(), differs);
            let size = K::measure_view(&view);
            if differs && smallest.as_ref().is_none_or(|current| size < current.size) {
                let create_response = |side: Planner<K>| {
                    let (plan, reasons) = (side.compute_plan(&view), side.explain_plan(&view));
                    capture_json(|line| write_response::<K>(&view, plan, &reasons, line))
                };
                *smallest = Some(PlanMismatch {
                    size,
                    key,
                    request: capture_json(|line| write_line(&view, line)),
                    responses: sides.map(create_response),
                });
            }
        }));
        if self.batch.len() >= VIEWS_PER_BATCH {
            self.flush_batch();
        }
    }
}

impl RequestVisitor for PlanComparator<'_> {
    fn visit_request<K: PlannerKind>(
        &mut self,
        planner: &Planner<K>,
        view: impl FnOnce() -> K::View,
    ) {
        let (role, roles) = (get_role(planner.name()), &self.results.roles);
        if roles.is_empty() || roles.iter().any(|name| name == role) {
            self.queue_comparison::<K>(role, view());
        }
    }
}

fn capture_json(write: impl FnOnce(&mut Vec<u8>)) -> Value {
    let mut line = Vec::new();
    write(&mut line);
    serde_json::from_slice(&line).expect("a protocol line is JSON")
}

/// Finds a trace to `view` as a counterexample to the invariant that `view` is never requested.
pub fn find_trace_to_view<S: System>(
    mut model: Model<S>,
    view: ViewKey,
    options: SearchOptions,
    budget: &Arc<RunBudget>,
) -> Option<Trace> {
    struct ViewMatcher<'a>(&'a ViewKey, bool);
    impl RequestVisitor for ViewMatcher<'_> {
        fn visit_request<K: PlannerKind>(
            &mut self,
            planner: &Planner<K>,
            view: impl FnOnce() -> K::View,
        ) {
            self.1 |= ViewKey::new(&(get_role(planner.name()), view())) == *self.0;
        }
    }
    model.properties.clear();
    model.invariants.clear();
    model.add_invariant(StateInvariant {
        property: Property::new_safety("never-requested", ""),
        is_preserved_by_reduction: true,
        check_state: Box::new(move |system: &S, state| {
            let mut matcher = ViewMatcher(&view, false);
            system.collect_requests(state, &mut matcher);
            let message = "the planner receives this input in the next step";
            matcher.1.then(|| message.into())
        }),
    });
    let mut findings = check_model(&Arc::new(model), options, budget);
    findings.properties.pop()?.trace
}

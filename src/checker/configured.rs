//! Type-erased operations on one system in one configuration.

use std::any::Any;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{PathResult, PlanMismatch, RunBudget, SamplingMethod, SearchOptions, ViewComparisons};
use crate::model::{Findings, Fix, Property, ReplayResult, Trace, WriteComparison};
use crate::planner::PlannerSet;
use crate::planner::protocol::ViewKey;

/// `analysis/verdicts.rs` builds `check_properties` and `simulate_properties` on these methods.
pub trait ConfiguredSystem: Any + Send + Sync {
    /// Returns the model file keys, including defaults.
    fn serialize_config(&self) -> Map<String, Value>;

    /// Returns the properties and witnesses that apply to this configuration.
    fn get_properties(&self) -> &[Property];

    /// Returns `System::HAS_EXPENSIVE_STEPS`.
    fn has_expensive_steps(&self) -> bool;

    /// Calls `System::compare_writes`. `old` must be the same system.
    fn compare_writes(&self, old: &dyn ConfiguredSystem) -> WriteComparison;

    fn planners(&self) -> &PlannerSet;

    /// Returns the `key` and `cause` of each enabled `Behaviour`.
    fn list_behaviours(&self) -> Vec<(&'static str, &'static str)>;

    fn has_stale_caches(&self) -> bool;

    /// Returns the value of the first of `System::SHRINKABLE_KEYS`, such as `replicas`.
    fn get_size(&self) -> Option<usize>;

    fn without_behaviours(&self, keys: &[&str]) -> Box<dyn ConfiguredSystem>;

    fn with_stale_caches(&self) -> Option<Box<dyn ConfiguredSystem>>;

    /// `planners` must have the same roles as the current planners.
    fn with_planners(&self, planners: PlannerSet) -> Box<dyn ConfiguredSystem>;

    fn suggest_fixes(&self) -> Vec<Fix<Box<dyn ConfiguredSystem>>>;

    /// Runs one search, which may stop once every property in `targets` is violated.
    fn run_search(
        &self,
        options: SearchOptions,
        targets: &[&str],
        budget: &Arc<RunBudget>,
    ) -> Findings;

    /// Sends each reachable view to both `sides`. Returns the smallest whose plans differ.
    fn compare_planners(
        &self,
        options: SearchOptions,
        sides: [&PlannerSet; 2],
        results: &ViewComparisons,
        budget: &Arc<RunBudget>,
    ) -> (Findings, Option<PlanMismatch>);

    /// Returns the shortest trace to a planner request with `view`, a key from `compare_planners`.
    fn find_trace_to_view(
        &self,
        view: &ViewKey,
        options: SearchOptions,
        budget: &Arc<RunBudget>,
    ) -> Option<Trace>;

    /// Checks the properties on random walks, and shrinks the counterexamples.
    fn sample_walks(&self, sampling: SamplingMethod, budget: &Arc<RunBudget>) -> Findings;

    /// Returns the names of the properties violated on the walk that `bytes` encodes.
    fn run_fuzz_input(&self, bytes: &[u8]) -> Vec<&'static str>;

    /// Replays the steps of `trace` that are still enabled, and checks `property`.
    fn replay_trace(&self, property: &str, trace: &Trace) -> Result<ReplayResult, String>;

    /// Returns `None` if an index in `path` is out of range.
    fn execute_path(&self, path: &[usize]) -> Option<PathResult>;

    /// Returns the path that reproduces `trace` in `execute_path`.
    fn find_path(&self, trace: &Trace) -> Option<Vec<usize>>;

    /// Returns a copy of this smaller `size`, if that is valid, and a description of the change.
    fn scale_down_config(&self, size: usize) -> Option<(Box<dyn ConfiguredSystem>, String)>;
}

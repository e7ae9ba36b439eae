//! Result of comparing two planners. These types define the JSON report of `diff`.

use serde::Serialize;
use serde_json::Value;

use super::coverage::ChangeCoverage;
use super::results::Shard;
use crate::input::SkippedInput;
use crate::model::{Trace, TraceFile, WriteComparison};

/// Differences between two planners over all combinations.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DiffReport {
    /// [`super::CheckReport::FORMAT_VERSION`].
    pub format_version: u32,
    /// The OLD argument, or its label.
    pub old: String,
    /// The NEW argument, or its label.
    pub new: String,
    pub combinations: usize,
    /// Number of combinations in which a search reached a limit.
    pub incomplete: usize,
    /// Total states searched with both planners.
    pub states: u64,
    /// Properties that hold with the old planner and are violated with the new one.
    pub broken: Vec<PropertyChange>,
    /// Properties that are violated with the old planner and hold with the new one.
    pub fixed: Vec<PropertyChange>,
    /// Bounds that both planners violate, the new one with a larger excess.
    pub worsened: Vec<PropertyChange>,
    /// Bounds that both planners violate, the new one with a smaller excess.
    pub improved: Vec<PropertyChange>,
    /// Regressions within the limits of the `--accept` file.
    pub accepted: Vec<PropertyChange>,
    /// Properties that both planners violate with the same excess.
    pub both_violate: Vec<PropertyChange>,
    /// Witnesses that some combination reaches only with the old planner.
    pub witnesses_lost: Vec<String>,
    /// Number of distinct planner inputs reachable with either planner.
    pub views: usize,
    /// Number of inputs for which the planners return different plans.
    pub differing_views: usize,
    /// The smallest input with different plans.
    pub smallest_difference: Option<PlanDifference>,
    /// For `reconcilers`, the API writes that differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writes: Option<WriteComparison>,
    /// With `--changes`, whether the changed statements were executed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<ChangeCoverage>,
    /// Inputs that were parsed but not compared.
    pub skipped: Vec<SkippedInput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct PropertyChange {
    pub property: String,
    /// Names of the affected combinations, smallest first.
    pub combinations: Vec<String>,
    /// One entry per affected combination and set of disabled behaviours.
    pub cases: Vec<DiffCase>,
    /// Counterexample for the first case, with the planner whose violation is larger.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shortest: Option<TraceFile>,
    /// Assumptions of `shortest`.
    pub assumptions: Vec<String>,
}

/// One combination with a set of behaviours disabled. `old` and `new` are each planner's excess:
/// `None` if the property holds, 0 if it is violated and has no numeric bound.
#[derive(Clone, Debug, Serialize)]
pub struct DiffCase {
    pub name: String,
    pub old: Option<i64>,
    pub new: Option<i64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PlanDifference {
    /// Name of the combination that reaches `request`.
    pub combination: String,
    pub request: Value,
    pub old: Value,
    pub new: Value,
    /// Trace from an initial state to `request`.
    pub steps: Option<Trace>,
}

impl DiffReport {
    /// Returns the number of changed statements that did not run and are not accepted.
    pub fn count_unexecuted(&self) -> usize {
        let statements = self
            .coverage
            .iter()
            .flat_map(|coverage| &coverage.unexecuted);
        statements.filter(|statement| !statement.accepted).count()
    }

    /// Records a timeout: marks all combinations as incomplete, unless one already is.
    pub fn mark_incomplete(&mut self) {
        if self.incomplete == 0 {
            self.incomplete = self.combinations;
        }
    }
}

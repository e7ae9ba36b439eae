//! Results of checking one configuration. These types define the JSON report's schema.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::description::{StateSnapshot, TraceStep};
use super::fallback::FallbackResult;
use crate::planner::StopReason;

/// The algorithm that explored the state space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Engine {
    /// The built-in breadth-first search.
    #[default]
    Graph,
    /// Stateright's breadth-first search.
    Stateright,
    /// Both searches, which must produce the same graph.
    Both,
    /// Random walks.
    Simulation,
}

/// The result of checking one configuration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    /// The number of distinct states; for a simulation, of visited states including duplicates.
    pub states: u64,
    /// The number of transitions.
    pub transitions: u64,
    /// The number of random walks, for a simulation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runs: Option<u64>,
    /// Wall-clock time.
    pub seconds: f64,
    /// The engine that produced the result.
    pub engine: Engine,
    /// Whether `states` and `transitions` refer to the reduced graph.
    pub reduced: bool,
    /// The limit that stopped the search, if any.
    #[serde(rename = "cut", default, skip_serializing_if = "Option::is_none")]
    pub limit_reached: Option<LimitReached>,
    /// The fallback checks, if the search exceeded the default budget for a manifest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<FallbackResult>,
    /// The safety and liveness properties.
    pub properties: Vec<Finding>,
    /// The witnesses.
    pub witnesses: Vec<Finding>,
    /// The modelling assumptions that the verdicts depend on.
    pub assumptions: Vec<String>,
    /// If `converges` is violated: configuration changes with which it was verified to hold.
    #[serde(rename = "remedies", default, skip_serializing_if = "Vec::is_empty")]
    pub fixes: Vec<String>,
}

impl Findings {
    /// Returns the finding for the property or witness `name`.
    pub fn get(&self, name: &str) -> Option<&Finding> {
        let mut findings = self.properties.iter().chain(&self.witnesses);
        findings.find(|finding| finding.name == name)
    }

    /// Returns the verdict for the property or witness `name`.
    pub fn verdict(&self, name: &str) -> Option<Verdict> {
        self.get(name).map(|finding| finding.verdict)
    }

    /// Whether every reachable state was explored.
    pub fn is_exhaustive(&self) -> bool {
        self.limit_reached.is_none() && self.engine != Engine::Simulation
    }

    /// Records `limit`, and calls [`Self::invalidate_verdicts`].
    pub fn mark_incomplete(&mut self, limit: LimitReached) {
        self.limit_reached.get_or_insert(limit);
        self.invalidate_verdicts();
    }

    /// Sets every property verdict except `Violated` to `Incomplete`.
    pub fn invalidate_verdicts(&mut self) {
        let findings = self.properties.iter_mut();
        for finding in findings.filter(|finding| !finding.is_violated()) {
            finding.verdict = Verdict::Incomplete;
        }
    }

    /// Iterates over the findings of the violated properties.
    pub fn violations_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        let findings = self.properties.iter_mut();
        findings.filter(|finding| finding.is_violated())
    }

    /// Clears `is_upstream_race`, which applies only to manifests, not to model files.
    pub fn clear_upstream_races(&mut self) {
        for finding in self.violations_mut() {
            finding.is_upstream_race = finding.is_upstream_race.and(Some(false));
        }
    }

    /// Iterates over the names of the violated properties.
    pub fn iter_violated(&self) -> impl Iterator<Item = &str> {
        let findings = self.properties.iter();
        findings.filter_map(|finding| finding.is_violated().then_some(&*finding.name))
    }
}

/// The verdict on one property or witness.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// The name of the property or witness.
    pub name: String,
    /// The result of the check.
    pub verdict: Verdict,
    /// The counterexample, if the property is violated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
    /// For a violated bound, the maximum excess over all explored executions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excess: Option<i64>,
    /// A counterexample that reaches `excess`, if `trace` does not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worst_trace: Option<Trace>,
    /// The keys of the behaviours that the violation requires: disabling any one prevents it.
    #[serde(rename = "needs", default, skip_serializing_if = "Option::is_none")]
    pub required_behaviours: Option<Vec<String>>,
    /// A description of `required_behaviours`, if the property holds with all behaviours disabled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// Whether the current upstream planner violates this manifest's bound by at least as much, and
    /// only with optional behaviours enabled. Such a violation does not fail the run.
    #[serde(rename = "known", default, skip_serializing_if = "Option::is_none")]
    pub is_upstream_race: Option<bool>,
    /// For a violation with an external planner, the built-in planner's result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub built_in: Option<BaselineResult>,
    /// The planners that produced the violation.
    #[serde(rename = "madeBy", default, skip_serializing_if = "Option::is_none")]
    pub planner_selection: Option<PlannerSelection>,
    /// The state count at which the stale-cache search stopped without a verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stale_search_stopped_at: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BaselineResult {
    pub violates: bool,
    /// Describes the regression, if the external planner's result is worse.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worse: Option<String>,
}

/// The values of `--planner` and `--planner-cmd` that reproduce a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlannerSelection {
    /// Names of the built-in planners, or of those that `command` replaces.
    pub planners: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

impl Finding {
    /// Creates a finding without a trace.
    pub fn new(name: &str, verdict: Verdict) -> Self {
        Self {
            name: name.to_owned(),
            verdict,
            trace: None,
            excess: None,
            worst_trace: None,
            required_behaviours: None,
            cause: None,
            is_upstream_race: None,
            built_in: None,
            planner_selection: None,
            stale_search_stopped_at: None,
        }
    }

    /// Whether the verdict is [`Verdict::Violated`].
    pub fn is_violated(&self) -> bool {
        self.verdict == Verdict::Violated
    }
}

/// The result for one property or witness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The property holds in every execution.
    Holds,
    /// A counterexample exists.
    Violated,
    /// The search reached a limit before it found a violation.
    Incomplete,
    /// No random walk violated the property.
    Sampled,
    /// Some execution reaches the witness.
    Reached,
    /// No explored execution reaches the witness.
    Unreached,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// A counterexample.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trace {
    /// Describes the violation, with its values.
    pub message: String,
    /// The amount by which the bound is violated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excess: Option<i64>,
    /// The trace's configuration, if it differs from the checked one, as it does after shrinking.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config: Option<Map<String, Value>>,
    /// An index into `System::initial_states`.
    pub initial: usize,
    /// The initial state.
    pub start: StateSnapshot,
    /// In execution order.
    pub steps: Vec<StoredStep>,
    /// The steps from this index on repeat forever. `None` for a safety violation or a deadlock.
    pub loop_start: Option<usize>,
    /// Whether the search proved that no shorter counterexample exists.
    pub shortest: bool,
    /// Explains the column format.
    pub legend: String,
    /// Reasons why the final state is not `Progress::Done`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diagnosis: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredStep {
    #[serde(flatten)]
    pub description: TraceStep,
    /// The serialized `System::Action`, for replay.
    pub choice: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplayResult {
    pub property: String,
    pub violated: bool,
    /// 1-based indices of the steps that were skipped because they were not enabled.
    pub impossible_steps: Vec<usize>,
    pub trace: Trace,
}

/// The limit that stopped a search or a simulation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LimitReached {
    /// `--max-states`.
    States,
    /// `--max-memory`, or an allocation failure.
    Memory,
    /// `--timeout`.
    Time,
    /// A state field overflowed its bit width in the key.
    Overflow,
    /// A random walk reached neither a quiescent state nor a cycle within the step limit.
    Steps,
    /// The suite of `reconcilers` exited, hung or was not deterministic.
    Planner,
    /// The default budget for a manifest. Random walks were sampled instead.
    Budget,
}

impl From<StopReason> for LimitReached {
    fn from(reason: StopReason) -> Self {
        match reason {
            StopReason::Deadline => Self::Time,
            StopReason::Failure => Self::Planner,
        }
    }
}

impl fmt::Display for LimitReached {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::States => "the search reached --max-states; use `rollcheck simulate` to sample larger state spaces",
            Self::Memory => "the search reached --max-memory or ran out of memory; use `rollcheck simulate` to sample larger state spaces",
            Self::Time => "the run reached --timeout; use `rollcheck simulate` to sample larger state spaces",
            Self::Budget => "sampling is not exhaustive; pass --accept-sampled to accept it, or --max-states N to search further",
            Self::Planner => "the external command failed",
            Self::Steps => "a random walk exceeded the limit of 20 million steps",
            Self::Overflow => "a count overflowed the range that the state encoding allows for this configuration",
        })
    }
}

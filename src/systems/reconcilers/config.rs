//! The model keys of `reconcilers`. A suite supplies a model for each of its scenarios.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::formatting::{format_count, format_list};
use crate::model::Behaviour;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// The name of a scenario in the suite.
    pub scenario: String,
    /// The size that the scenario builds its objects for.
    pub replicas: u16,
    /// The maximum number of each fault in one execution.
    #[serde(default)]
    pub faults: FaultBudgets,
    /// How often a reconcile may be suspended between two API calls. Unset means every interleaving.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preemptions: Option<u8>,
    /// Whether a reconciler is kept between reconciles, until a restart.
    #[serde(default)]
    pub process_memory: bool,
    /// Whether a queued reconcile that would change nothing runs before any other step.
    #[serde(default)]
    pub idle_first: bool,
    /// If false, every reconcile of the search runs again, and must match the cached answer.
    #[serde(default = "get_default_memoization")]
    pub memoization: bool,
}

fn get_default_memoization() -> bool {
    true
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct FaultBudgets {
    /// API calls that fail, before or after they take effect.
    pub api_errors: u8,
    /// Writes with a resourceVersion that are rejected.
    pub conflicts: u8,
    /// Process restarts directly after a write.
    pub crashes: u8,
    /// Process restarts between steps.
    pub restarts: u8,
    /// Periods in which the informer of one kind is not updated.
    pub stale_caches: u8,
    /// Failure rules of the environment.
    pub failures: u8,
    /// Advances of the clock. Unlike the other faults, each eventually occurs.
    pub timers: u8,
}

impl FaultBudgets {
    pub(super) fn describe_budgets(self) -> String {
        let budgets = [
            (self.api_errors, "API error"),
            (self.conflicts, "injected conflict"),
            (self.crashes, "mid-reconcile restart"),
            (self.restarts, "restart"),
            (self.stale_caches, "stale cache"),
            (self.failures, "instance failure"),
            (self.timers, "timer"),
        ];
        let enabled = budgets.into_iter().filter(|&(count, _)| count > 0);
        let phrases = Vec::from_iter(enabled.map(|(count, noun)| format_count(count, noun)));
        match phrases.is_empty() {
            true => "no faults".to_owned(),
            false => format!("no faults but {}", format_list(&phrases)),
        }
    }
}

impl Config {
    /// Timers are not listed, because removing one can add a violation of `converges`.
    pub(super) fn list_behaviours(&self) -> Vec<Behaviour<Self>> {
        let mut behaviours = Vec::new();
        let mut add = |budget: u8, key, cause, disable| {
            behaviours.extend((budget > 0).then_some(Behaviour::<Self> {
                key,
                cause,
                is_stale_cache: false,
                disable,
            }));
        };
        let faults = self.faults;
        add(
            faults.api_errors,
            "faults.apiErrors",
            "an API call fails",
            |config| config.faults.api_errors = 0,
        );
        add(
            faults.conflicts,
            "faults.conflicts",
            "a write conflicts",
            |config| config.faults.conflicts = 0,
        );
        add(
            faults.crashes,
            "faults.crashes",
            "the process crashes after a write",
            |config| config.faults.crashes = 0,
        );
        add(
            faults.restarts,
            "faults.restarts",
            "the process restarts",
            |config| config.faults.restarts = 0,
        );
        add(
            faults.stale_caches,
            "faults.staleCaches",
            "an informer cache is stale",
            |config| config.faults.stale_caches = 0,
        );
        add(
            faults.failures,
            "faults.failures",
            "an instance fails",
            |config| config.faults.failures = 0,
        );
        add(
            self.preemptions.unwrap_or(u8::MAX),
            "preemptions",
            "a step occurs between two API calls of a reconcile",
            |config| config.preemptions = Some(0),
        );
        behaviours
    }
}

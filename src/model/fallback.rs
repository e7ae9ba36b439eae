//! Fallback checks for a manifest whose state space exceeds the default budget.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::formatting::{format_count, format_list};

/// Results of a truncated search, and of the simulation and smaller search that replaced it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FallbackResult {
    /// States found at the original size before the search stopped.
    pub states: u64,
    /// Completed random walks at the original size.
    pub runs: u64,
    /// The largest smaller configuration that was searched exhaustively.
    pub smaller: Option<ScaledDownSearch>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScaledDownSearch {
    /// Differences from the original configuration, such as `replicas=12`.
    pub changes: String,
    pub states: u64,
    pub violated: Vec<String>,
}

impl fmt::Display for FallbackResult {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let states = format_count(self.states, "state");
        let runs = format_count(self.runs, "random walk");
        write!(
            f,
            "the search at the original size stopped after {states}, "
        )?;
        write!(f, "and that size was simulated with {runs}; ")?;
        let Some(smaller) = &self.smaller else {
            return write!(f, "no smaller size could be searched exhaustively");
        };
        let (changes, states) = (&smaller.changes, format_count(smaller.states, "state"));
        write!(f, "a smaller size ({changes}) was searched exhaustively ")?;
        match smaller.violated.as_slice() {
            [] => write!(f, "({states}) and satisfies every property"),
            names => write!(f, "({states}) and violates {}", format_list(names)),
        }
    }
}

//! Results of one run. These types define the JSON report.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::input::{ModelInfo, SkippedInput};
use crate::model::{Findings, LimitReached, TraceFile, deserialize_format_version};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckReport {
    /// [`CheckReport::FORMAT_VERSION`].
    #[serde(deserialize_with = "deserialize_format_version::<{ CheckReport::FORMAT_VERSION }, _>")]
    pub format_version: u32,
    /// One entry per combination, ordered by model.
    pub checks: Vec<CheckResult>,
    pub models: Vec<ModelInfo>,
    /// Inputs that were parsed but not checked.
    pub skipped: Vec<SkippedInput>,
    /// Whether command-line flags changed the models, in which case `expect` may not apply.
    pub overridden: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// Shards that were absent from the input of `merge`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing_shards: Vec<Shard>,
}

impl CheckReport {
    /// Incremented when a field is removed or changes its meaning.
    pub const FORMAT_VERSION: u32 = 1;

    /// Records a timeout: marks all checks as incomplete, unless one already is.
    pub fn mark_incomplete(&mut self) {
        if !self.checks.iter().any(CheckResult::has_reached_limit) {
            for check in &mut self.checks {
                check.findings.mark_incomplete(LimitReached::Time);
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    /// The model name, followed by the axis values.
    pub name: String,
    /// Index into `CheckReport::models`.
    pub model: usize,
    /// For each axis of the model, an index into its values.
    pub position: Vec<usize>,
    /// The model's keys, including defaults.
    pub config: Map<String, Value>,
    #[serde(flatten)]
    pub findings: Findings,
}

impl CheckResult {
    pub fn has_reached_limit(&self) -> bool {
        self.findings.limit_reached.is_some()
    }

    /// Returns one trace file per violated property that has a trace.
    pub fn iter_trace_files(&self) -> impl Iterator<Item = TraceFile> {
        self.findings.properties.iter().filter_map(|finding| {
            let trace = finding.trace.as_ref()?;
            let (name, config) = (self.name.clone(), self.config.clone());
            let planners = finding.planner_selection.clone();
            Some(TraceFile::new(name, &finding.name, config, trace, planners))
        })
    }
}

/// Selects every `count`th combination, starting at `index`. Invariant: `index < count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Shard {
    pub const MAX_COUNT: usize = 100_000;
    pub const ALL: Self = Self { index: 0, count: 1 };
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(index, count): (&str, &str)| Some((index.parse().ok()?, count.parse().ok()?));
        match text.split_once('/').and_then(parse) {
            Some((_, count)) if count > Self::MAX_COUNT => {
                Err(format!("shard count N must be at most {}", Self::MAX_COUNT))
            }
            Some((index, count)) if index < count => Ok(Self { index, count }),
            _ => Err("expected I/N with I from 0 to N - 1, such as 0/3".to_owned()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

//! The `*.trace.json` file format.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::outcome::{PlannerSelection, Trace};

/// A self-contained counterexample that can be displayed and replayed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TraceFile {
    #[serde(deserialize_with = "deserialize_format_version::<{ TraceFile::FORMAT_VERSION }, _>")]
    pub format_version: u32,
    /// The name of the combination.
    pub name: String,
    pub property: String,
    /// The model keys of the combination, including defaults.
    pub config: Map<String, Value>,
    /// Absent in files written by rollcheck 0.1.0.
    #[serde(rename = "madeBy", default, skip_serializing_if = "Option::is_none")]
    pub planner_selection: Option<PlannerSelection>,
    pub trace: Trace,
}

impl TraceFile {
    /// Files of every released version must stay readable.
    pub const FORMAT_VERSION: u32 = 1;

    /// `trace.config` overrides `config`, the configuration that was checked.
    pub fn new(
        name: String,
        property: &str,
        config: Map<String, Value>,
        trace: &Trace,
        planner_selection: Option<PlannerSelection>,
    ) -> Self {
        let mut trace = trace.clone();
        Self {
            format_version: Self::FORMAT_VERSION,
            name,
            property: property.to_owned(),
            config: trace.config.take().unwrap_or(config),
            planner_selection,
            trace,
        }
    }

    /// Returns the planner flags for `rollcheck replay`, quoted for a POSIX shell.
    pub fn format_replay_flags(&self) -> String {
        let selection = self.planner_selection.clone().unwrap_or_default();
        let Some(command) = selection.command else {
            return String::new();
        };
        let quote = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
        let planners = quote(&selection.planners.join(","));
        format!(" --planner={planners} --planner-cmd={}", quote(&command))
    }
}

/// Rejects versions other than `SUPPORTED`. The version is a file's first field, so a mismatch is
/// reported before any other parse error.
pub fn deserialize_format_version<'de, const SUPPORTED: u32, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        found if found == SUPPORTED => Ok(found),
        found => Err(D::Error::custom(format_args!(
            "unsupported formatVersion {found}; expected {SUPPORTED}"
        ))),
    }
}

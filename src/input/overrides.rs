//! Command-line overrides, applied to every model.

use std::{str::FromStr, sync::Arc};

use serde_json::Value;

use super::yaml;
use crate::planner::protocol::PlannerProcess;

/// `--set KEY=VALUE`.
#[derive(Clone, Debug)]
pub struct KeyOverride {
    /// A dotted path.
    pub key: String,
    /// Parsed as YAML.
    pub value: Value,
}

impl FromStr for KeyOverride {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
        let documents = yaml::parse_documents(value.as_bytes()).map_err(|error| error.message)?;
        let [value] = documents.as_slice() else {
            return Err("expected one YAML value after `=`".to_owned());
        };
        let key = key.trim().to_owned();
        let value = value.to_value();
        Ok(Self { key, value })
    }
}

#[derive(Clone, Default)]
pub struct CliOverrides {
    /// Applied in order.
    pub settings: Vec<KeyOverride>,
    /// Built-in planner names. Each applies to the models that call its role.
    pub planners: Vec<String>,
    /// External planner process that replaces the built-in planners.
    pub planner_process: Option<Arc<PlannerProcess>>,
    /// Object kinds listed in `--harmless`.
    pub harmless_kinds: Vec<String>,
}

impl CliOverrides {
    /// Whether no model key or planner is overridden.
    pub fn is_empty(&self) -> bool {
        self.settings.is_empty() && self.planners.is_empty() && self.planner_process.is_none()
    }
}

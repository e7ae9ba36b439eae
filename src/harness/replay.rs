//! Loads and replays a `*.trace.json` file.

use serde_json::Value;

use super::Registry;
use super::loader::ModelLoader;
use crate::input::node::YamlNode;
use crate::input::parsed_model::ParsedModel;
use crate::input::{CliOverrides, InputError, InputStream, Origin, json};
use crate::model::{PLANNER_TOTAL, ReplayResult, TraceFile};

const NOT_A_TRACE: &str = "expected a trace file written by `check --out DIR`";
const UNKNOWN_PLANNER: &str = "the trace no longer violates the property, but the file does not \
    record its planner; specify one with --planner or --planner-cmd";

impl Registry {
    /// Reads a counterexample and replays it in its stored configuration, with `overrides` applied.
    pub fn replay_trace<'a>(
        &self,
        stream: impl Into<InputStream<'a>>,
        overrides: &CliOverrides,
    ) -> Result<ReplayResult, InputError> {
        let stream = stream.into();
        let name = stream.name.clone();
        let create_error = |message: &str| InputError::new(&name, Origin::File, message);
        let files: Vec<TraceFile> = json::read_values(stream, NOT_A_TRACE)?;
        let [mut file] = <[_; 1]>::try_from(files).map_err(|_| create_error(NOT_A_TRACE))?;

        // A planner command stored in the file is never executed, because the file is untrusted.
        let has_built_in_override = !overrides.list_planners(self).is_empty();
        let has_planner_override = has_built_in_override || overrides.planner_process.is_some();
        let mut overrides = overrides.clone();
        match &file.planner_selection {
            None => {
                let name = file.config.get("system").and_then(Value::as_str);
                if let Some(system) = name.and_then(|name| self.find_system(name))
                    && let Some(Value::Object(environment)) = file.config.get_mut("environment")
                {
                    (system.migrate_0_1_environment)(environment);
                }
            }
            Some(stored) if !has_planner_override && let Some(command) = &stored.command => {
                return Err(create_error(&format!(
                    "this trace was generated with the external planner `{command}`; to run that planner, add{}; to use the built-in planner, add --planner={}",
                    file.format_replay_flags(),
                    stored.planners.join(","),
                )));
            }
            Some(stored) if stored.command.is_none() && has_planner_override => {}
            Some(stored) if !has_built_in_override => {
                let is_known = |name: &&String| self.find_planner(name).is_ok();
                overrides.planners = stored.planners.iter().filter(is_known).cloned().collect();
            }
            Some(_) => {}
        }

        let config = YamlNode::from_value(file.config.into(), Origin::File);
        let model = ParsedModel::new(&name, file.name, config);
        let inputs = ModelLoader::new(self, vec![model]).build_inputs(&overrides)?;
        let combination = inputs.get_single_combination();
        let combination = combination.map_err(|error| create_error(&error))?;
        let configured = &combination.configured;
        let replayed = configured.replay_trace(&file.property, &file.trace);
        let replayed = replayed.map_err(|error| create_error(&error))?;
        if replayed.violated {
            return Ok(replayed);
        }
        // Also check `PLANNER_TOTAL`: a planner that always fails would otherwise pass the replay.
        let has_override = has_planner_override || !overrides.settings.is_empty();
        let is_planner_unknown = file.planner_selection.is_none() && !has_override;
        match configured.replay_trace(PLANNER_TOTAL.name, &file.trace) {
            Ok(failing) if failing.violated => Ok(failing),
            _ if is_planner_unknown => Err(create_error(UNKNOWN_PLANNER)),
            _ => Ok(replayed),
        }
    }
}

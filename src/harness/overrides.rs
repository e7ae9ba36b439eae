//! Applies `--set` and `--planner` to models.

use std::collections::HashMap;

use serde_json::Value;

use super::Registry;
use super::model_file::SchemaNode;
use crate::input::node::YamlNode;
use crate::input::parsed_model::ParsedModel;
use crate::input::{CliOverrides, InputError, KeyOverride, Origin};
use crate::planner::get_role;

type SchemasBySystem<'a> = HashMap<&'a str, Value>;

impl CliOverrides {
    /// Returns the built-in planners selected by `--planner` or `--set planner`. Returns none if
    /// the setting contains an unknown name, which is rejected when the setting is applied.
    pub(super) fn list_planners(&self, registry: &Registry) -> Vec<&str> {
        if !self.planners.is_empty() {
            return self.planners.iter().map(String::as_str).collect();
        }
        let setting = self.settings.iter().rfind(|entry| entry.key == "planner");
        let names = match setting.map(|setting| &setting.value) {
            Some(Value::Array(names)) => names.as_slice(),
            name => name.map_or(&[][..], std::slice::from_ref),
        };
        let is_known = |name: &&str| registry.find_planner(name).is_ok();
        let known = names.iter().map(|name| name.as_str().filter(is_known));
        known.collect::<Option<_>>().unwrap_or_default()
    }

    /// Returns the roles whose planners are replaced. An external planner without `--planner` takes
    /// the role of the first planner in `rollcheck list`.
    pub(super) fn list_roles(&self, registry: &Registry) -> Vec<&str> {
        let mut names = self.list_planners(registry);
        if names.is_empty() && self.planner_process.is_some() {
            names = registry.list_planner_names().into_iter().take(1).collect();
        }
        names.into_iter().map(get_role).collect()
    }
}

impl ParsedModel {
    /// Applies `overrides`, then the finalizer.
    pub(super) fn apply_overrides(
        &mut self,
        overrides: &CliOverrides,
        schemas: &SchemasBySystem,
        registry: &Registry,
    ) -> Result<(), InputError> {
        let mut settings = Vec::new();
        for setting in &overrides.settings {
            let keys = self.translate_key(setting, schemas).into_iter();
            settings.extend(keys.map(|key| (key, setting.value.clone())));
        }
        for (key, error) in &self.deferred_errors {
            if !settings.iter().any(|(supplied_key, _)| supplied_key == key) {
                return Err(error.clone());
            }
        }
        // If exactly one selected planner is valid for the `planner` key, it replaces the key's
        // value even if that has a different role.
        if let Ok(system) = registry.find_model_system(&self.model) {
            let is_valid = |name: &&String| system.has_primary_planner(name);
            if let [name] = Vec::from_iter(overrides.planners.iter().filter(is_valid))[..] {
                settings.push(("planner".to_owned(), name.as_str().into()));
            }
        }
        for (key, value) in settings {
            self.set_key_with_origin(&key, value, Origin::Flag)?;
        }
        self.finalizer.map_or(Ok(()), |finalize| finalize(self))
    }

    /// Returns the keys of this model that a setting applies to. A key that only other systems
    /// define is ignored with a note, unless it has an alias.
    fn translate_key(
        &mut self,
        KeyOverride { key, value }: &KeyOverride,
        schemas: &SchemasBySystem,
    ) -> Vec<String> {
        let system = self.model.get_path("system").and_then(YamlNode::as_str);
        let system = system.unwrap_or_default();
        let has_key = |schema: &Value| SchemaNode(schema).has_path(key);
        let is_ignored = |should_ignore: fn(&str, &Value) -> bool| should_ignore(key, value);
        let reason = if schemas.len() > 1 && self.ignores_setting.is_some_and(is_ignored) {
            "it is assumed to target another workload".to_owned()
        } else if schemas.get(system).is_some_and(has_key) || !schemas.values().any(has_key) {
            return vec![key.clone()];
        } else {
            let aliases = self.aliases.iter().filter(|(alias, _)| alias == key);
            let keys = Vec::from_iter(aliases.map(|(_, own_key)| own_key.clone()));
            if !keys.is_empty() {
                return keys;
            }
            format!("system {system} has no such key")
        };
        let note = format!("--set {key} is ignored for this model: {reason}");
        self.notes.push(note);
        Vec::new()
    }
}

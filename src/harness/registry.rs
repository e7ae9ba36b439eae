//! The registered systems, and lookups over them.

use std::collections::HashSet;
use std::sync::OnceLock;

use super::SystemPlugin;
use crate::formatting::format_unknown_name;
use crate::input::node::YamlNode;
use crate::input::{Diagnostic, SourceFile};
use crate::planner::PlannerPlugin;

pub struct Registry {
    /// In the order of `rollcheck list`.
    pub systems: Vec<SystemPlugin>,
    /// The top-level model keys of each system, computed on first use.
    pub(super) model_keys: OnceLock<Vec<Vec<String>>>,
}

impl Registry {
    /// # Panics
    ///
    /// If two of `systems` have the same name.
    pub fn new(systems: &[SystemPlugin]) -> Self {
        let mut names = HashSet::new();
        for SystemPlugin { name, .. } in systems {
            assert!(names.insert(name), "system {name} is registered twice");
        }
        Self {
            systems: systems.to_vec(),
            model_keys: OnceLock::new(),
        }
    }

    pub fn find_system(&self, name: &str) -> Option<&SystemPlugin> {
        self.systems.iter().find(|system| system.name == name)
    }

    pub fn find_model_system(&self, model: &YamlNode) -> Result<&SystemPlugin, Diagnostic> {
        let name = model.get_path("system").and_then(YamlNode::as_str);
        let name = name.unwrap_or("");
        self.find_system(name).ok_or_else(|| {
            let names = self.systems.iter().map(|system| system.name);
            let message = format_unknown_name("system", name, names);
            Diagnostic::new(model.find_origin("system"), message)
        })
    }

    pub fn find_planner(&self, name: &str) -> Result<&PlannerPlugin, String> {
        let mut plugins = self.systems.iter().flat_map(|system| system.planners);
        let plugin = plugins.find(|plugin| plugin.has_planner(name));
        plugin.ok_or_else(|| format_unknown_name("planner", name, self.list_planner_names()))
    }

    /// Returns the names of all built-in planners, without duplicates.
    pub fn list_planner_names(&self) -> Vec<&'static str> {
        let plugins = self.systems.iter().flat_map(|system| system.planners);
        let planners = plugins.flat_map(|plugin| (plugin.list_planners)());
        let names: indexmap::IndexSet<_> = planners.map(|planner| planner.name).collect();
        names.into_iter().collect()
    }

    /// Returns the embedded model files, sorted by path.
    pub(super) fn list_bundled_models(&self) -> Vec<SourceFile> {
        let mut sources = Vec::new();
        for system in &self.systems {
            let directories = system.bundled_models.iter();
            let files = directories.flat_map(|directory| directory.files());
            sources.extend(files.map(|file| SourceFile {
                name: format!("models/{}/{}", system.name, file.path().display()),
                bytes: file.contents().to_vec(),
            }));
        }
        sources.sort_by(|left, right| left.name.cmp(&right.name));
        sources
    }

    /// Returns the `diff` sweeps, sorted by system name.
    pub(super) fn list_diff_sweeps(&self) -> Vec<SourceFile> {
        let mut systems = self.systems.clone();
        systems.sort_by_key(|system| system.name);
        let sweeps = systems.iter().filter_map(|system| system.diff_sweep);
        Vec::from_iter(sweeps.map(|text| SourceFile {
            name: "the bundled sweep".to_owned(),
            bytes: text.into(),
        }))
    }
}

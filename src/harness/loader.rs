//! Loads files into the combinations of one run. An invalid input does not affect the others.

use std::collections::{HashMap, HashSet};
use std::iter::{repeat, zip};
use std::path::PathBuf;

use super::documents::ClassifiedDocuments;
use super::model_file::{self, Combination, MAX_RUN_VALUES, ModelSweep};
use super::{Registry, SystemPlugin};
use crate::formatting::{format_count, format_thousands};
use crate::input::node::YamlNode;
use crate::input::parsed_model::ParsedModel;
use crate::input::{CliOverrides, Diagnostic, InputError, SkippedInput, SourceFile, sources};
use crate::kubernetes::manifest::ManifestContext;
use crate::kubernetes::object::Object;
use crate::planner::get_role;

const MAX_RUN_COMBINATIONS: usize = 250_000;

#[derive(Default)]
pub struct RunInputs {
    /// In load order.
    pub sweeps: Vec<ModelSweep>,
    pub skipped: Vec<SkippedInput>,
    /// Whether the command line overrides any key or planner.
    pub overridden: bool,
}

impl RunInputs {
    pub(super) fn get_single_combination(&self) -> Result<&Combination, String> {
        let mut combinations = self.sweeps.iter().flat_map(|sweep| &sweep.combinations);
        let first = combinations.next();
        match (first, combinations.next(), self.skipped.first()) {
            (Some(only), None, _) => Ok(only),
            (None, _, Some(skipped)) => Err(skipped.reason.clone()),
            _ => Err("expected one combination, not a sweep".to_owned()),
        }
    }
}

/// Parsed models and objects. A clone can be built with different overrides.
#[derive(Clone)]
pub struct ModelLoader<'a> {
    registry: &'a Registry,
    parsed_models: Vec<ParsedModel>,
    objects: Vec<Object>,
    skipped: Vec<SkippedInput>,
    /// Each error with the title of its object, if any.
    errors: Vec<(Option<String>, InputError)>,
}

impl Registry {
    /// Loads files, directories and `-` (stdin). Loads the bundled models if `paths` is empty.
    pub fn load_paths(
        &self,
        paths: &[PathBuf],
        overrides: &CliOverrides,
    ) -> Result<RunInputs, InputError> {
        let loader = match paths {
            [] => ModelLoader::from_bundled(self, self.list_bundled_models(), overrides),
            paths => ModelLoader::from_paths(self, paths)?,
        };
        loader.build_inputs(overrides)
    }

    pub fn load_sources(
        &self,
        sources: impl IntoIterator<Item = SourceFile>,
        overrides: &CliOverrides,
    ) -> Result<RunInputs, InputError> {
        ModelLoader::from_sources(self, sources).build_inputs(overrides)
    }
}

impl<'a> ModelLoader<'a> {
    pub(super) fn new(registry: &'a Registry, parsed_models: Vec<ParsedModel>) -> Self {
        Self {
            registry,
            parsed_models,
            objects: Vec::new(),
            skipped: Vec::new(),
            errors: Vec::new(),
        }
    }

    /// Reads files, directories and `-` (stdin). A nonexistent path is a fatal error.
    pub fn from_paths(registry: &'a Registry, paths: &[PathBuf]) -> Result<Self, InputError> {
        let mut loader = Self::new(registry, Vec::new());
        for root in paths {
            let mut files = sources::find_input_files(root)?;
            let systems = registry.systems.iter();
            for adapter in systems.filter_map(|system| system.directory_adapter) {
                let models = (adapter.extract_models)(root, &mut files);
                loader.parsed_models.extend(models);
            }
            for file in files {
                match SourceFile::read(&file) {
                    Err(error) if !file.exists() => return Err(error),
                    Err(error) => loader.errors.push((None, error)),
                    Ok(source) => loader.add_source(source),
                }
            }
        }
        Ok(loader)
    }

    /// Loads the sweeps that `diff` uses for the planners in `overrides` when no path is given.
    pub fn from_diff_sweeps(registry: &'a Registry, overrides: &CliOverrides) -> Self {
        Self::from_bundled(registry, registry.list_diff_sweeps(), overrides)
    }

    fn from_sources(registry: &'a Registry, sources: impl IntoIterator<Item = SourceFile>) -> Self {
        let mut loader = Self::new(registry, Vec::new());
        for source in sources {
            loader.add_source(source);
        }
        loader
    }

    /// Keeps only the models in `sources` that call the planner roles that `overrides` replaces.
    /// If the external command supplies its own models, returns those instead.
    fn from_bundled(
        registry: &'a Registry,
        sources: Vec<SourceFile>,
        overrides: &CliOverrides,
    ) -> Self {
        let roles = overrides.list_roles(registry);
        for system in &registry.systems {
            if let Some(list_models) = system.list_external_models
                && let Some(process) = &overrides.planner_process
                && roles.iter().any(|role| system.has_primary_planner(role))
            {
                return Self::from_sources(registry, list_models(process));
            }
        }
        let mut loader = Self::from_sources(registry, sources);
        if roles.is_empty() {
            return loader;
        }
        let is_primary_in =
            |system: &SystemPlugin| roles.iter().any(|role| system.has_primary_planner(role));
        let has_primary_role = registry.systems.iter().any(is_primary_in);
        let total_count = loader.parsed_models.len();
        loader.parsed_models.retain(|ParsedModel { model, .. }| {
            match registry.find_model_system(model) {
                Ok(system) if has_primary_role => model_file::find_planner_role(model, system)
                    .is_some_and(|role| roles.contains(&role)),
                system => system.is_ok_and(|system| system.supports_planner(roles[0])),
            }
        });
        let skipped_count = total_count - loader.parsed_models.len();
        let roles = roles.join(" or ");
        let reason =
            format!("not applicable to {roles}; use --planner to select another planner role");
        if skipped_count > 0 {
            loader.skip_input(format_count(skipped_count, "bundled model"), reason);
        }
        loader
    }

    /// Records an input that cannot affect any verdict.
    fn skip_input(&mut self, name: String, reason: impl Into<String>) {
        self.skipped.push(SkippedInput::new_harmless(name, reason));
    }

    fn add_source(&mut self, SourceFile { name: file, bytes }: SourceFile) {
        let documents = ClassifiedDocuments::parse(&bytes, self.registry);
        let models = ParsedModel::from_documents(&file, documents.models);
        self.parsed_models.extend(models);
        for node in documents.objects {
            self.objects.push(Object::new(&file, node));
        }
        for error in documents.errors {
            self.errors.push((None, error.with_file(&file)));
        }
        if documents.other_count > 0 {
            let reason = "a document has neither `system` (model) nor `kind` (Kubernetes object)";
            self.skip_input(file, reason);
        }
    }

    /// Builds every combination with `overrides` applied. An invalid input is returned as an error
    /// only if nothing is left to check. Otherwise it becomes a blocking `skipped` entry.
    pub fn build_inputs(mut self, overrides: &CliOverrides) -> Result<RunInputs, InputError> {
        self.load_directories(overrides);
        let systems = self.registry.systems.iter();
        let adapters = Vec::from_iter(systems.flat_map(|system| system.manifest_adapters));
        let context = ManifestContext::from_objects(&self.objects, &adapters, overrides);
        self.skipped.extend(context.skipped);
        self.parsed_models.extend(context.parsed_models);
        for (title, error) in context.errors {
            self.errors.push((Some(title), error));
        }

        let mut sweeps = Vec::new();
        for parsed in self.apply_overrides(overrides)? {
            let object = parsed.object.clone();
            match self.build_sweep(parsed, overrides) {
                Ok(sweep) => sweeps.extend(sweep),
                Err(error) => self.errors.push((object, error)),
            }
        }
        // An error in one scenario of an object discards all of its scenarios.
        let failed: HashSet<_> = self.errors.iter().map(|(object, _)| object).collect();
        sweeps.retain(|sweep| sweep.info.object.is_none() || !failed.contains(&sweep.info.object));
        if sweeps.is_empty() && !self.errors.is_empty() {
            return Err(self.errors.remove(0).1);
        }
        self.errors.dedup();
        for (object, error) in self.errors {
            let (name, reason) = match object {
                Some(title) => (title, error.to_string()),
                None => (error.format_location(), error.diagnostic.to_string()),
            };
            self.skipped.push(SkippedInput::new_blocking(name, reason));
        }
        Ok(RunInputs {
            sweeps,
            skipped: self.skipped,
            overridden: !overrides.is_empty(),
        })
    }

    /// Loads the directories that models reference, and adds their objects and nested models.
    fn load_directories(&mut self, overrides: &CliOverrides) {
        let mut pending = std::mem::take(&mut self.parsed_models);
        let mut known = HashSet::new();
        pending.reverse();
        while let Some(mut parsed) = pending.pop() {
            let system = self.registry.find_model_system(&parsed.model).ok();
            let Some(adapter) = system.and_then(|system| system.directory_adapter) else {
                self.parsed_models.push(parsed);
                continue;
            };
            match (adapter.load_directories)(&mut parsed, overrides, self.registry) {
                Ok(contents) => {
                    let is_new = |object: &Object| known.insert(object.compute_identity());
                    let new_objects = contents.objects.into_iter().filter(is_new);
                    self.objects.extend(new_objects);
                    self.skipped.extend(contents.skipped);
                    self.parsed_models.push(parsed);
                    pending.extend(contents.models.into_iter().rev());
                }
                Err(errors) => self.errors.extend(zip(repeat(None), errors)),
            }
        }
    }

    /// Returns the models to which `overrides` applies, with the overrides applied.
    fn apply_overrides(
        &mut self,
        overrides: &CliOverrides,
    ) -> Result<Vec<ParsedModel>, InputError> {
        let registry = self.registry;
        let mut schemas = HashMap::new();
        for ParsedModel { model, .. } in &self.parsed_models {
            if let Ok(system) = registry.find_model_system(model) {
                schemas.entry(system.name).or_insert_with(system.schema);
            }
        }
        let planners = overrides.list_planners(registry);
        let mut models = Vec::new();
        let (mut combination_count, mut value_count) = (0, 0);
        for mut parsed in std::mem::take(&mut self.parsed_models) {
            if let Ok(system) = registry.find_model_system(&parsed.model)
                && !planners.is_empty()
                && !planners.iter().any(|name| system.supports_planner(name))
            {
                let reason = format!("{} does not call {}", system.name, planners.join(" or "));
                self.skip_input(parsed.name, reason);
                continue;
            }
            let result = parsed.apply_overrides(overrides, &schemas, registry);
            match result.and_then(|()| self.process_model(&parsed, model_file::parse_sweep)) {
                Ok(sweep) => {
                    combination_count += sweep.size;
                    value_count += sweep.size * sweep.count_values();
                    check_run_limits(combination_count, value_count, &parsed)?;
                    models.push(parsed);
                }
                Err(error) => self.errors.push((parsed.object, error)),
            }
        }
        Ok(models)
    }

    /// Calls `process` with the keys and the system of `parsed`, and locates any error.
    fn process_model<T>(
        &self,
        parsed: &ParsedModel,
        process: impl FnOnce(YamlNode, &SystemPlugin) -> Result<T, Diagnostic>,
    ) -> Result<T, InputError> {
        let system = self.registry.find_model_system(&parsed.model);
        let result = system.and_then(|system| process(parsed.model.clone(), system));
        result.map_err(|error| parsed.locate_error(error))
    }

    /// Returns `None` if no combination calls a planner selected on the command line.
    fn build_sweep(
        &mut self,
        parsed: ParsedModel,
        overrides: &CliOverrides,
    ) -> Result<Option<ModelSweep>, InputError> {
        let mut sweep = self.process_model(&parsed, |model, system| {
            model_file::build_model_sweep(model, parsed.name.clone(), overrides, system)
        })?;
        let info = &mut sweep.info;
        info.notes.splice(..0, parsed.notes);
        info.blocked = parsed.blocks_pass;
        info.from_manifest = parsed.object.is_some();
        info.object = parsed.object;

        let planners = overrides.list_planners(self.registry);
        let calls_selected_planner = |combination: &Combination| {
            let mut roles = planners.iter().map(|name| get_role(name));
            roles.any(|role| combination.configured.planners().is_called(role))
        };
        if planners.is_empty() || sweep.combinations.iter().any(calls_selected_planner) {
            return Ok(Some(sweep));
        }
        let reason = format!("the model does not call {}", planners.join(" or "));
        self.skip_input(sweep.info.name, reason);
        Ok(None)
    }
}

fn check_run_limits(
    combinations: usize,
    values: usize,
    last: &ParsedModel,
) -> Result<(), InputError> {
    for (count, limit, unit) in [
        (combinations, MAX_RUN_COMBINATIONS, "combinations"),
        (values, MAX_RUN_VALUES, "values in its combinations"),
    ] {
        if count > limit {
            let limit = format_thousands(limit as u64);
            let message = format!("this model makes the run exceed the limit of {limit} {unit}");
            return Err(InputError::new(&last.file, last.model.origin, message));
        }
    }
    Ok(())
}

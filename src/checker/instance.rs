//! The typed implementation of `ConfiguredSystem`.

use std::any::Any;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::analysis::{shrink, views};
use super::{ConfiguredSystem, Invariant, Model, PathResult, PlanMismatch, RunBudget};
use super::{SamplingMethod, SearchOptions, ViewComparisons};
use super::{check_model, fuzz_model, replay_trace, simulate_model};
use crate::model::{Behaviour, ConfigError, Findings, Fix, ReplayResult, System, Trace};
use crate::model::{Property, WriteComparison};
use crate::planner::{PlannerSet, protocol::ViewKey};

pub struct SystemInstance<S: System> {
    pub config: S::Config,
    pub model: Arc<Model<S>>,
    pub invariants: Vec<Arc<Invariant>>,
}

impl<S: System> SystemInstance<S> {
    pub fn new(
        config: S::Config,
        planners: PlannerSet,
        invariants: &[Arc<Invariant>],
    ) -> Result<Self, ConfigError> {
        let mut model = Model::<S>::new(&config, planners)?;
        if model.system.list_dynamic_properties().len() + invariants.len() > 32 {
            return Err(ConfigError::new(
                "invariants",
                "a model can have at most 32 invariants",
            ));
        }
        for invariant in invariants {
            let bound = invariant.bind_variables(&mut model.system, &model.initial_states[0]);
            let key = || format!("invariants.{}", invariant.property.name);
            model.add_invariant(bound.map_err(|message| ConfigError::new(key(), message))?);
        }
        Ok(Self {
            config,
            model: Arc::new(model),
            invariants: invariants.to_vec(),
        })
    }

    /// Keeps the planners and invariants. Returns `None` if `config` is invalid.
    pub fn with_config(&self, config: S::Config) -> Option<Self> {
        let planners = self.model.planners.clone_configured();
        Self::new(config, planners, &self.invariants).ok()
    }

    /// Builds a copy of the model whose reduction preserves every planner request.
    fn build_request_model(&self) -> Model<S> {
        let copy = self.with_config(self.config.clone());
        let model = copy.and_then(|copy| Arc::into_inner(copy.model));
        let mut model = model.expect("the configuration has already been validated");
        model.system.preserve_requests();
        model
    }
}

pub fn configure_system<S: System>(
    config: S::Config,
    planners: impl Into<PlannerSet>,
) -> Result<Box<dyn ConfiguredSystem>, ConfigError> {
    let instance = SystemInstance::<S>::new(config, planners.into(), &[])?;
    Ok(Box::new(instance))
}

impl<S: System> ConfiguredSystem for SystemInstance<S> {
    fn serialize_config(&self) -> Map<String, Value> {
        let mut keys = Map::new();
        keys.insert("system".to_owned(), S::NAME.into());
        if let Some(plugin) = S::PLANNERS.first() {
            let name = self.model.planners.find_selected_name(plugin);
            keys.insert("planner".to_owned(), name.into());
        }
        if let Ok(Value::Object(config_keys)) = serde_json::to_value(&self.config) {
            keys.extend(config_keys);
        }
        if !self.invariants.is_empty() {
            let properties = self.invariants.iter().map(|invariant| invariant.property);
            let expressions = properties.map(|property| (property.name, property.description));
            keys.insert("invariants".to_owned(), expressions.collect());
        }
        keys
    }

    fn get_properties(&self) -> &[Property] {
        &self.model.properties
    }

    fn has_expensive_steps(&self) -> bool {
        S::HAS_EXPENSIVE_STEPS
    }

    fn compare_writes(&self, old: &dyn ConfiguredSystem) -> WriteComparison {
        let old = (old as &dyn Any).downcast_ref::<Self>();
        let old = old.expect("both sides of a comparison are the same system");
        self.model.system.compare_writes(&old.model.system)
    }

    fn planners(&self) -> &PlannerSet {
        &self.model.planners
    }

    fn list_behaviours(&self) -> Vec<(&'static str, &'static str)> {
        let behaviours = self.model.system.list_behaviours().into_iter();
        Vec::from_iter(behaviours.map(|behaviour| (behaviour.key, behaviour.cause)))
    }

    fn has_stale_caches(&self) -> bool {
        let behaviours = self.model.system.list_behaviours();
        behaviours.iter().any(|behaviour| behaviour.is_stale_cache)
    }

    fn get_size(&self) -> Option<usize> {
        let (_, get_field) = S::SHRINKABLE_KEYS.first()?[0];
        get_field(&mut self.config.clone()).get_size()
    }

    fn without_behaviours(&self, keys: &[&str]) -> Box<dyn ConfiguredSystem> {
        let mut config = self.config.clone();
        for Behaviour { key, disable, .. } in self.model.system.list_behaviours() {
            keys.contains(&key).then(|| disable(&mut config));
        }
        let instance = self.with_config(config);
        Box::new(instance.expect("disabling a behaviour keeps the configuration valid"))
    }

    fn with_stale_caches(&self) -> Option<Box<dyn ConfiguredSystem>> {
        let config = S::with_stale_caches(&self.config)?;
        Some(Box::new(self.with_config(config)?))
    }

    fn with_planners(&self, planners: PlannerSet) -> Box<dyn ConfiguredSystem> {
        let instance = Self::new(self.config.clone(), planners, &self.invariants);
        Box::new(instance.expect("the new planners have the same roles"))
    }

    fn suggest_fixes(&self) -> Vec<Fix<Box<dyn ConfiguredSystem>>> {
        let configure = |fix: Fix<S::Config>| {
            let instance = self.with_config(fix.config.clone())?;
            Some(fix.map_config(|_| Box::new(instance) as _))
        };
        let fixes = S::suggest_fixes(&self.config).into_iter();
        fixes.filter_map(configure).collect()
    }

    fn run_search(
        &self,
        mut options: SearchOptions,
        targets: &[&str],
        budget: &Arc<RunBudget>,
    ) -> Findings {
        options.until_violated = self.model.compute_mask(targets);
        check_model(&self.model, options, budget)
    }

    fn compare_planners(
        &self,
        options: SearchOptions,
        sides: [&PlannerSet; 2],
        results: &ViewComparisons,
        budget: &Arc<RunBudget>,
    ) -> (Findings, Option<PlanMismatch>) {
        views::compare_planners(self.build_request_model(), options, sides, results, budget)
    }

    fn find_trace_to_view(
        &self,
        view: &ViewKey,
        options: SearchOptions,
        budget: &Arc<RunBudget>,
    ) -> Option<Trace> {
        views::find_trace_to_view(self.build_request_model(), view.clone(), options, budget)
    }

    fn sample_walks(&self, sampling: SamplingMethod, budget: &Arc<RunBudget>) -> Findings {
        simulate_model(&self.model, sampling, budget, |property, schedule| {
            shrink::shrink_counterexample(self, property, schedule, budget)
        })
    }

    fn run_fuzz_input(&self, bytes: &[u8]) -> Vec<&'static str> {
        fuzz_model(&self.model, bytes)
    }

    fn replay_trace(&self, property: &str, trace: &Trace) -> Result<ReplayResult, String> {
        replay_trace(&self.model, property, trace)
    }

    fn execute_path(&self, path: &[usize]) -> Option<PathResult> {
        self.model.execute_path(path)
    }

    fn find_path(&self, trace: &Trace) -> Option<Vec<usize>> {
        self.model.find_path(trace)
    }

    fn scale_down_config(&self, size: usize) -> Option<(Box<dyn ConfiguredSystem>, String)> {
        let (config, changes) = shrink::scale_down_config::<S>(&self.config, size)?;
        Some((Box::new(self.with_config(config)?), changes))
    }
}

//! Finds the Namespaces and CRDs whose existence in the previous release would change a verdict.

use std::fmt;

use super::config::{Config, ManifestObject, ObjectKey};
use super::payload::Task;
use super::planner::SyncMode;
use super::{RunLevels, State};
use crate::model::System;
use crate::planner::PlannerSet;

pub struct UnresolvedDependency {
    /// The Namespace or CRD, without annotations so that no manifest filter excludes it.
    pub object: ManifestObject,
    /// The first task that depends on `object`.
    dependent: Task,
    /// If true, the update blocks before it creates the object. If false, an ordering constraint
    /// holds only because of the wait for the object.
    pub blocks_if_new: bool,
}

impl UnresolvedDependency {
    /// Identifies the object and its dependent across the configurations of a sweep.
    pub fn get_key(&self) -> (ObjectKey<'_>, &str, Option<ObjectKey<'_>>) {
        let dependent = self.dependent.object.as_ref().map(ManifestObject::get_key);
        (self.object.get_key(), &self.dependent.file, dependent)
    }
}

impl fmt::Display for UnresolvedDependency {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (object, dependent) = (&self.object, self.dependent.format_title());
        let name = object.name.as_deref().unwrap_or(&object.file);
        write!(f, "{} {name} (required by {dependent})", object.kind)
    }
}

/// `config` must not specify a previous release.
pub fn find_unresolved_dependencies(config: &Config) -> Vec<UnresolvedDependency> {
    let mut system = match RunLevels::new(config, &mut PlannerSet::default()) {
        Ok(system) if system.has_plan && config.mode != SyncMode::Install => system,
        _ => return Vec::new(),
    };
    let mut dependencies = Vec::new();
    loop {
        let end = system.compute_eager_fixpoint(system.create_initial_state(), false);
        let frontier = system.iter_frontier_tasks(&end).collect();
        let assumed = assume_providers_exist(&mut system, frontier, Some(&end));
        if assumed.is_empty() {
            break;
        }
        dependencies.extend(assumed);
    }
    let keeps_order = |system: &RunLevels| system.find_order_violation(vec![vec![]]) == Some(None);
    if keeps_order(&system) {
        let tasks = (0..system.payload.tasks.len()).collect();
        let assumed = assume_providers_exist(&mut system, tasks, None);
        if !keeps_order(&system) {
            dependencies.extend(assumed);
        }
    }
    dependencies
}

/// Marks the providers that `tasks` wait for as existing, and returns them. With a `blocked` state,
/// only conditions that are unmet in that state count.
fn assume_providers_exist(
    system: &mut RunLevels,
    tasks: Vec<usize>,
    blocked: Option<&State>,
) -> Vec<UnresolvedDependency> {
    let mut dependencies = Vec::new();
    for task in tasks {
        let constraints = &system.rules.constraints[task];
        for index in constraints.apply_condition_indices.clone() {
            let condition = &system.rules.conditions[index];
            let is_met = blocked.is_some_and(|state| system.is_satisfied(state, condition));
            let Some(mut object) = condition.provider.clone().filter(|_| !is_met) else {
                continue;
            };
            for other in &mut system.rules.conditions {
                if other.provider.take_if(|other| *other == object).is_some() {
                    other.events = Some(Vec::new());
                }
            }
            object.annotations = None;
            dependencies.push(UnresolvedDependency {
                object,
                dependent: system.payload.tasks[task].clone(),
                blocks_if_new: blocked.is_some(),
            });
        }
    }
    dependencies
}

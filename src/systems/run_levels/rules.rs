//! Dependencies outside the task graph, and the ordering constraints to check.

use std::collections::HashMap;

use super::config::{Config, Dependency, ManifestObject, RunLevelPolicy};
use super::payload::{Payload, Task, TaskKind};
use super::planner::SyncMode;
use super::policy;
use crate::model::ConfigError;

#[derive(Debug, thiserror::Error)]
pub enum TaskError {
    #[error("Namespace {0} does not exist")]
    MissingNamespace(String),
    #[error("the kind {0} is not defined")]
    UndefinedKind(String),
    #[error("{0} does not exist")]
    MissingDependency(String),
    #[error("the operator does not report the new version")]
    OldVersion,
    #[error("status.versions is empty")]
    NoVersions,
}

/// An irreversible transition of the task with this index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskEvent {
    Applied(usize),
    RolledOut(usize),
}

impl TaskEvent {
    pub fn task(self) -> usize {
        let (Self::Applied(task) | Self::RolledOut(task)) = self;
        task
    }
}

pub struct Precondition {
    pub error: TaskError,
    /// The events that together satisfy the condition. `None` if it can never be satisfied.
    pub events: Option<Vec<TaskEvent>>,
    /// The required Namespace or CRD, which may exist from an earlier release.
    pub provider: Option<ManifestObject>,
}

/// An ordering constraint: all `events` must happen before any task of `then` is applied.
pub struct ResolvedOrdering {
    pub first: String,
    pub then: String,
    pub events: Vec<TaskEvent>,
}

/// Indices into `PayloadRules::conditions` and `PayloadRules::orderings` for one task.
#[derive(Clone, Default)]
pub struct TaskConstraints {
    /// Applying the task fails until these conditions are met.
    pub apply_condition_indices: Vec<usize>,
    /// The task's rollout backs off until these conditions are met.
    rollout_condition_indices: Vec<usize>,
    /// The constraints whose `then` selects the task.
    pub ordering_indices: Vec<usize>,
}

#[derive(Default)]
pub struct PayloadRules {
    pub conditions: Vec<Precondition>,
    pub orderings: Vec<ResolvedOrdering>,
    /// Whether any task other than a ClusterOperator has a condition.
    pub has_dependencies: bool,
    /// Indexed by task.
    pub constraints: Vec<TaskConstraints>,
    /// For each task, whether its object exists from an earlier release.
    pub is_preexisting: Vec<bool>,
}

impl PayloadRules {
    pub fn new(config: &Config, payload: &Payload) -> Result<Self, ConfigError> {
        // In an install the mask is all false: there is no earlier release or version comparison.
        let select_mask = |key, selectors: &[String]| {
            let mut mask = vec![false; payload.tasks.len()];
            for (index, selector) in selectors.iter().enumerate() {
                for &task in payload.select_tasks(&format!("{key}.{index}"), selector)? {
                    mask[task] = config.mode != SyncMode::Install;
                }
            }
            Ok(mask)
        };
        let mut rules = Self {
            constraints: vec![TaskConstraints::default(); payload.tasks.len()],
            is_preexisting: select_mask("existing", &config.existing)?,
            ..Self::default()
        };
        for (exists, task) in rules.is_preexisting.iter_mut().zip(&payload.tasks) {
            *exists |= task.existed;
        }
        rules.infer_dependencies(payload);
        rules.add_dependencies(config, payload)?;
        rules.has_dependencies = !rules.conditions.is_empty();
        let reports_early = select_mask("reportsEarly", &config.reports_early)?;
        rules.add_operator_conditions(payload, &reports_early);
        rules.add_orderings(config, payload)?;
        Ok(rules)
    }

    fn add_condition(&mut self, error: TaskError, events: Option<Vec<TaskEvent>>) -> usize {
        self.conditions.push(Precondition {
            error,
            events,
            provider: None,
        });
        self.conditions.len() - 1
    }

    /// An object depends on its Namespace and its CRD, if the payload has them.
    fn infer_dependencies(&mut self, payload: &Payload) {
        let tasks = payload.tasks.iter().enumerate();
        let applied = tasks.filter(|(_, task)| task.kind != TaskKind::Skipped);
        let applied = applied.filter_map(|(index, task)| Some((index, task.object.as_ref()?)));
        let absent = payload.absent_objects.iter().map(|object| (None, object));
        let mut providers: HashMap<_, Vec<_>> = HashMap::new();
        let present = applied.clone().map(|(task, object)| (Some(task), object));
        for (task, object) in present.chain(absent) {
            if let Some((provided, group)) = get_provided_resource(object) {
                let entries = providers.entry(provided).or_default();
                entries.push((task, group, object));
            }
        }

        let component = |task: usize| payload.tasks[task].get_component_label();
        for (task, object) in applied {
            let namespace = object.namespace.as_deref().map(Prerequisite::Namespace);
            for required in namespace.iter().chain(&[Prerequisite::Kind(&object.kind)]) {
                let found = providers.get(required).into_iter().flatten();
                let mut found = found.filter(|entry| object.matches_kind(&object.kind, entry.1));
                let is_available = |provider: usize| {
                    self.is_preexisting[provider]
                        || provider <= task && component(provider) == component(task)
                };
                if found.clone().filter_map(|entry| entry.0).any(is_available) {
                    continue;
                }
                if let Some(&(provider, _, provided)) = found.next() {
                    let error = match *required {
                        Prerequisite::Namespace(name) => TaskError::MissingNamespace(name.into()),
                        Prerequisite::Kind(kind) => TaskError::UndefinedKind(kind.into()),
                    };
                    let events = provider.map(|provider| vec![TaskEvent::Applied(provider)]);
                    let condition = self.add_condition(error, events);
                    self.conditions[condition].provider = Some(provided.clone());
                    let constraints = &mut self.constraints[task];
                    constraints.apply_condition_indices.push(condition);
                }
            }
        }
    }

    fn add_dependencies(&mut self, config: &Config, payload: &Payload) -> Result<(), ConfigError> {
        for (index, Dependency { component, needs }) in config.needs.iter().enumerate() {
            let sides = [("component", &**component), ("needs", needs)];
            let [dependents, providers] =
                select_disjoint_tasks(payload, &format!("needs.{index}"), sides)?;
            let events = (!providers.is_empty() || config.is_preexisting(needs)).then(|| {
                let tasks = payload.narrow_tasks(providers, |task| task.kind != TaskKind::Operator);
                let new = tasks.into_iter().filter(|&task| !self.is_preexisting[task]);
                new.map(TaskEvent::Applied).collect()
            });
            let condition = self.add_condition(TaskError::MissingDependency(needs.clone()), events);
            let can_wait =
                |task: &Task| matches!(task.kind, TaskKind::Synchronous | TaskKind::Workload);
            for task in payload.narrow_tasks(dependents, can_wait) {
                let constraints = &mut self.constraints[task];
                match payload.tasks[task].kind {
                    TaskKind::Workload => constraints.rollout_condition_indices.push(condition),
                    _ => constraints.apply_condition_indices.push(condition),
                }
            }
        }
        Ok(())
    }

    /// A ClusterOperator waits for its component's workloads that precede it. If none does, it
    /// waits for the first one after it, which must be the operator that reports the status.
    fn add_operator_conditions(&mut self, payload: &Payload, reports_early: &[bool]) {
        let component = |task: usize| payload.tasks[task].parse_name().map(|name| name.component);
        let workloads = payload.iter_tasks_of(TaskKind::Workload);
        let workloads: Vec<_> = workloads.map(|task| (task, component(task))).collect();
        for operator in payload.iter_tasks_of(TaskKind::Operator) {
            let name = component(operator);
            let matching = workloads.iter().filter(|(_, other)| *other == name);
            let ranked = matching.map(|&(workload, _)| workload).enumerate();
            let awaited = ranked.take_while(|&(rank, workload)| rank == 0 || workload < operator);
            let events = awaited.map(|(_, workload)| match reports_early[operator] {
                true => TaskEvent::Applied(workload),
                false => TaskEvent::RolledOut(workload),
            });
            let object = payload.tasks[operator].object.as_ref();
            let condition = match object.is_some_and(|object| object.no_versions) {
                true => self.add_condition(TaskError::NoVersions, None),
                false => self.add_condition(TaskError::OldVersion, Some(events.collect())),
            };
            let constraints = &mut self.constraints[operator];
            constraints.apply_condition_indices.push(condition);
        }
    }

    fn add_orderings(&mut self, config: &Config, payload: &Payload) -> Result<(), ConfigError> {
        for (index, order) in config.order.iter().enumerate() {
            let sides = [("first", &*order.first), ("then", &*order.then)];
            let [first, then] = select_disjoint_tasks(payload, &format!("order.{index}"), sides)?;
            self.add_ordering(payload, (&order.first, first), (&order.then, then));
        }
        if config.policy == RunLevelPolicy::Standard && config.mode == SyncMode::Update {
            let components = policy::find_standard_components(payload);
            for then in &components {
                for first in components.iter().filter(|first| first.level < then.level) {
                    let first = (first.name, first.tasks.as_slice());
                    self.add_ordering(payload, first, (then.name, &then.tasks));
                }
            }
        }
        Ok(())
    }

    fn add_ordering(&mut self, payload: &Payload, first: (&str, &[usize]), then: (&str, &[usize])) {
        let to_final_event = |&task: &usize| match payload.tasks[task].kind {
            TaskKind::Workload => TaskEvent::RolledOut(task),
            _ => TaskEvent::Applied(task),
        };
        for &task in then.1 {
            let constraints = &mut self.constraints[task];
            constraints.ordering_indices.push(self.orderings.len());
        }
        self.orderings.push(ResolvedOrdering {
            first: first.0.to_owned(),
            then: then.0.to_owned(),
            events: first.1.iter().map(to_final_event).collect(),
        });
    }

    pub fn iter_conditions(&self, event: TaskEvent) -> impl Iterator<Item = &Precondition> {
        let indices = match event {
            TaskEvent::Applied(task) => &self.constraints[task].apply_condition_indices,
            TaskEvent::RolledOut(task) => &self.constraints[task].rollout_condition_indices,
        };
        indices.iter().map(|&index| &self.conditions[index])
    }

    pub fn iter_prerequisites(&self, event: TaskEvent) -> impl Iterator<Item = TaskEvent> {
        let conditions = self.iter_conditions(event);
        conditions.flat_map(|condition| condition.events.iter().flatten().copied())
    }
}

/// A Namespace or kind that must exist before dependent objects can be created.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Prerequisite<'a> {
    Namespace(&'a str),
    Kind(&'a str),
}

/// Returns what `object` provides, and the API group if the definition names one.
fn get_provided_resource(object: &ManifestObject) -> Option<(Prerequisite<'_>, Option<&str>)> {
    if object.matches_kind("Namespace", Some("")) {
        return Some((Prerequisite::Namespace(object.name.as_ref()?), None));
    }
    let defined = object.defines.as_ref()?;
    Some(match defined.split_once('.') {
        Some((kind, group)) => (Prerequisite::Kind(kind), Some(group)),
        None => (Prerequisite::Kind(defined), None),
    })
}

/// Resolves both `(field, selector)` pairs of the rule at `key`, which must not overlap.
fn select_disjoint_tasks<'a>(
    payload: &'a Payload,
    key: &str,
    sides: [(&str, &str); 2],
) -> Result<[&'a [usize]; 2], ConfigError> {
    let select = |(side, selector)| payload.select_tasks(&format!("{key}.{side}"), selector);
    let (a, b) = (select(sides[0])?, select(sides[1])?);
    if let Some(&task) = a.iter().find(|task| b.binary_search(task).is_ok()) {
        let message = format!("both selectors match {}", payload.tasks[task].file);
        return Err(ConfigError::new(key, message));
    }
    Ok([a, b])
}

//! Describes an execution, with one column per relevant component.

use super::RunLevels;
use super::payload::TaskKind;
use super::planner::{FilterResult, SyncMode};
use super::rules::{Precondition, TaskError, TaskEvent};
use super::state::{Action, State};
use crate::model::{ApiWrite, Column, ExecutionOf, InstanceGroup, InstanceStatus};
use crate::model::{StateSnapshot, TraceDescriber, WriteVerb};

/// If the payload has more components, only those involved in the violation are shown.
const MAX_COLUMNS: usize = 6;
const MAX_CAUSES: usize = 8;
/// Limit on file names per phase, since every step of the trace repeats them.
const MAX_NAMES: usize = 3;

const PHASES: [(InstanceStatus, &str); 4] = [
    (InstanceStatus::Ready, "finished"),
    (InstanceStatus::Updating, "rolling out"),
    (InstanceStatus::Failed, "failed"),
    (InstanceStatus::Waiting, "not applied"),
];

pub struct PayloadDescriber<'a> {
    system: &'a RunLevels,
    columns: Vec<Vec<usize>>,
}

impl TraceDescriber<State, Action> for PayloadDescriber<'_> {
    fn legend(&self) -> &str {
        "manifests applied in this sync, then their actual state"
    }

    fn describe_step(
        &mut self,
        before: &State,
        action: Action,
        after: &State,
        writes: &mut Vec<ApiWrite>,
    ) -> (String, String) {
        writes.extend(find_write(self.system, before, action, after));
        describe_action(self.system, before, action)
    }

    fn create_snapshot(&self, state: &State) -> StateSnapshot {
        let build = |tasks: &Vec<usize>| build_column(self.system, state, tasks);
        let columns = self.columns.iter().map(build).collect();
        let metrics = Vec::new();
        StateSnapshot { columns, metrics }
    }

    fn diagnose_state(&mut self, state: &State) -> Vec<String> {
        diagnose_blocked_events(self.system, state)
    }
}

/// Only the first successful apply of a manifest writes, and only if its kind is known.
fn find_write(
    system: &RunLevels,
    before: &State,
    action: Action,
    after: &State,
) -> Option<ApiWrite> {
    let Action::Apply(index) = action else {
        let is_completed = after.complete && system.get_mode(before) != SyncMode::Reconcile;
        let write = ApiWrite::new(WriteVerb::Update, "ClusterVersion", "version");
        let write = write.with_change("status.history[0].state", "Partial", "Completed");
        return is_completed.then_some(write);
    };
    let task = &system.payload.tasks[index];
    let verb = match task.kind {
        _ if task.filter_result == FilterResult::Deletion => WriteVerb::Delete,
        TaskKind::Skipped | TaskKind::Operator => return None,
        _ if system.rules.is_preexisting[index] => WriteVerb::Update,
        _ => WriteVerb::Create,
    };
    let is_applied = |state| system.has_happened(state, TaskEvent::Applied(index));
    let object = task.object.as_ref()?;
    let name = object.name.as_ref().unwrap_or(&task.file);
    (is_applied(after) && !is_applied(before)).then(|| ApiWrite::new(verb, &object.kind, name))
}

fn describe_action(system: &RunLevels, state: &State, action: Action) -> (String, String) {
    let label = |task: usize| system.payload.tasks[task].get_component_label();
    let title = |task: usize| system.payload.tasks[task].format_title();
    let format_failure = |task, cause| format!("fails on {}{cause}", title(task));
    let overdue_cause = ", which exceeded its progress deadline";
    let (task, message) = match action {
        Action::Apply(task) => (task, describe_apply(system, state, task)),
        Action::Fail(task) => (task, format_failure(task, " with a transient error")),
        Action::ProgressDeadlineExceeded(task) => (task, format_failure(task, overdue_cause)),
        Action::RollOut(task) => {
            let message = format!("finishes rolling out {}", title(task));
            return (label(task).to_owned(), message);
        }
        Action::EndSync | Action::Deadline => {
            let cause = match action {
                Action::Deadline => "reaches the sync timeout",
                _ => "ends the sync",
            };
            let result = match system.would_complete(state) {
                true => {
                    "reports it complete, as no task returned an error; later syncs ignore run levels"
                }
                false => "will retry from the first manifest",
            };
            return ("CVO".to_owned(), format!("{cause} and {result}"));
        }
    };
    (format!("CVO, {}", label(task)), message)
}

fn describe_apply(system: &RunLevels, state: &State, task: usize) -> String {
    let (event, task) = (TaskEvent::Applied(task), &system.payload.tasks[task]);
    let title = task.format_title();
    if let Some(condition) = system.find_unmet_condition(state, event) {
        return format!("fails on {title}: {}", condition.error);
    }
    let is_rolling_out = |awaited: TaskEvent| {
        let task = awaited.task();
        system.payload.tasks[task].kind == TaskKind::Workload && !state.rolled_out[task]
    };
    match task.kind {
        TaskKind::Skipped => format!("processes {title}, which creates no object"),
        TaskKind::Operator if system.rules.iter_prerequisites(event).any(is_rolling_out) => {
            format!("accepts {title}, which reports the new version before its rollout completes")
        }
        TaskKind::Operator => format!("observes that {title} reports the new version"),
        _ if system.has_happened(state, event) => format!("applies {title} again"),
        TaskKind::Workload => format!("applies {title}, and does not wait for its rollout"),
        TaskKind::Synchronous | TaskKind::Object => format!("applies {title}"),
    }
}

fn find_blocked_events<'a>(
    system: &'a RunLevels,
    state: &State,
) -> Vec<(TaskEvent, &'a Precondition)> {
    let applies = system.iter_frontier_tasks(state).map(TaskEvent::Applied);
    let rollouts = system.iter_active_rollouts(state).map(TaskEvent::RolledOut);
    let with_condition = |event| Some((event, system.find_unmet_condition(state, event)?));
    applies.chain(rollouts).filter_map(with_condition).collect()
}

fn diagnose_blocked_events(system: &RunLevels, state: &State) -> Vec<String> {
    let blocked = find_blocked_events(system, state);
    let title = |event: TaskEvent| system.payload.tasks[event.task()].format_title();
    let explain = |&(event, condition): &(TaskEvent, &Precondition)| {
        let symptom = match event {
            TaskEvent::Applied(_) => "fails in every sync",
            TaskEvent::RolledOut(_) => "backs off indefinitely",
        };
        let events = condition.events.as_deref().unwrap_or_default();
        let cause = match system.find_pending_event(state, events) {
            None if matches!(condition.error, TaskError::NoVersions) => {
                "Add the versions that the operator must report".to_owned()
            }
            None => "The manifest filters exclude that dependency from this cluster".to_owned(),
            Some(event) if system.has_happened(state, TaskEvent::Applied(event.task())) => {
                format!("It depends on {}, which never rolls out", title(event))
            }
            Some(event) => format!("It depends on {}, which no sync applies", title(event)),
        };
        format!("{} {symptom}: {}. {cause}.", title(event), condition.error)
    };
    let mut lines: Vec<String> = blocked.iter().take(MAX_CAUSES).map(explain).collect();
    if blocked.is_empty() {
        lines.push("The task graph has a cycle, whose nodes never become ready.".into());
    } else if let count @ 1.. = blocked.len().saturating_sub(MAX_CAUSES) {
        lines.push(format!("{count} more manifests are blocked."));
    }
    lines
}

impl<'a> PayloadDescriber<'a> {
    pub fn new(system: &'a RunLevels, execution: &ExecutionOf<RunLevels>) -> Self {
        let (tasks, state) = (&system.payload.tasks, execution.last_state());
        let task_indices: Vec<usize> = (0..tasks.len()).collect();
        let label = |task: &usize| tasks[*task].get_component_label();
        let components = task_indices.chunk_by(|a, b| label(a) == label(b));
        let mut columns: Vec<Vec<usize>> = components.map(Vec::from).collect();

        let mut involved_tasks = Vec::new();
        if let Some(&Action::Apply(task)) = execution.actions.last() {
            let orders = system.rules.constraints[task].ordering_indices.iter();
            let required = orders.map(|&index| &system.rules.orderings[index].events);
            let unfinished = required.filter_map(|events| system.find_pending_event(state, events));
            involved_tasks.extend([task].into_iter().chain(unfinished.map(TaskEvent::task)));
        }
        for (event, condition) in find_blocked_events(system, state) {
            involved_tasks.push(event.task());
            let events = condition.events.as_deref().unwrap_or_default();
            let awaited = system.find_pending_event(state, events);
            involved_tasks.extend(awaited.map(TaskEvent::task));
        }
        involved_tasks.truncate(MAX_COLUMNS);
        if columns.len() > MAX_COLUMNS {
            columns.retain(|column| involved_tasks.iter().any(|task| column.contains(task)));
        }
        Self { system, columns }
    }
}

fn build_column(system: &RunLevels, state: &State, indices: &[usize]) -> Column {
    let (tasks, node_of) = (&system.payload.tasks, &system.graph.node_by_task);
    let next = |task: usize| system.get_next_task(state, node_of[task]);
    let get_status = |task: usize| {
        if state.cursors[node_of[task]].failed && next(task) == Some(task) {
            InstanceStatus::Failed
        } else if !system.has_happened(state, TaskEvent::Applied(task)) {
            InstanceStatus::Waiting
        } else if tasks[task].kind == TaskKind::Workload && !state.rolled_out[task] {
            InstanceStatus::Updating
        } else {
            InstanceStatus::Ready
        }
    };
    let build_group = |&(status, phase): &(InstanceStatus, &str)| {
        let members = indices.iter().filter(|&&task| get_status(task) == status);
        let names = members.clone().take(MAX_NAMES);
        let count = members.count();
        (count > 0).then(|| InstanceGroup {
            status,
            phase: phase.to_owned(),
            count,
            names: names.map(|&task| tasks[task].file.clone()).collect(),
        })
    };
    let is_visited = |&&task: &&usize| next(task).is_none_or(|next| task < next);
    let visited_count = indices.iter().filter(is_visited).count();
    Column {
        name: tasks[indices[0]].get_component_label().to_owned(),
        observed: format!("{visited_count}/{}", indices.len()),
        available: None,
        groups: PHASES.iter().filter_map(build_group).collect(),
    }
}

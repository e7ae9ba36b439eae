//! Describes an execution by replaying it in the suite, on objects with real metadata.

use indexmap::IndexMap;

use super::Reconcilers;
use super::field_diff::describe_write;
use super::protocol::{Instance, Query, ReconcileResult, ReplayAnswer};
use super::state::{Action, ActionType, State};
use crate::model::{ApiWrite, WriteVerb};
use crate::model::{
    Column, ExecutionOf, InstanceGroup, InstanceStatus, PropertyEvent, PropertyKind,
};
use crate::model::{StateSnapshot, System, TraceDescription, TraceStep};

const LEGEND: &str = "the instances of each group";

pub fn describe_trace(
    system: &Reconcilers,
    execution: &ExecutionOf<Reconcilers>,
) -> TraceDescription {
    let mut answers = replay_execution(system, execution);
    if let Some(mismatch) = answers
        .as_ref()
        .and_then(|answers| find_mismatch(system, execution, answers))
    {
        let message = format!(
            "behaves differently with real UIDs, generations and timestamps in scenario {}: {mismatch}",
            system.config.scenario
        );
        let steps = serde_json::to_vec(&execution.actions).unwrap_or_default();
        system.session.suite.workers.report_error(&message, &steps);
    }
    let answers = answers.get_or_insert_with(|| {
        execution
            .states
            .iter()
            .map(|_| ReplayAnswer::default())
            .collect()
    });
    let is_visible =
        |write: &&ApiWrite| write.verb != WriteVerb::Update || !write.changes.is_empty();
    let describe_step = |((before, action, _), answer): (_, &ReplayAnswer)| {
        let writes = Vec::from_iter(
            answer
                .writes
                .iter()
                .map(|[before, after]| describe_write(before, after)),
        );
        let (actor, action) = describe_action(system, before, action, answer.result.as_ref());
        let lines = [action]
            .into_iter()
            .chain(writes.iter().filter(is_visible).map(ToString::to_string));
        TraceStep {
            actor,
            action: Vec::from_iter(lines).join("\n"),
            writes,
            state: create_snapshot(answer),
        }
    };
    TraceDescription {
        start: create_snapshot(&answers[0]),
        steps: execution
            .iter_steps()
            .zip(&answers[1..])
            .map(describe_step)
            .collect(),
        legend: LEGEND.to_owned(),
        diagnosis: answers.pop().unwrap_or_default().diagnosis,
    }
}

/// Returns one answer for each state. This runs even after the suite has stopped, so that what was
/// found is shown.
fn replay_execution(
    system: &Reconcilers,
    execution: &ExecutionOf<Reconcilers>,
) -> Option<Vec<ReplayAnswer>> {
    let (session, process_memory) = (&system.session, system.config.process_memory);
    let mut worker = session.suite.workers.acquire_reporting_worker()?;
    let steps = [None]
        .into_iter()
        .chain(execution.actions.iter().copied().map(Some));
    let replay_step = |step| {
        let query = Query::Replay {
            step,
            process_memory,
        };
        let (_, answer) =
            session
                .suite
                .send_query(&mut worker, &query, session.create_context(0, &[]))?;
        Some(answer)
    };
    steps.map(replay_step).collect()
}

/// Returns the first way in which the replay contradicts the search.
fn find_mismatch(
    system: &Reconcilers,
    execution: &ExecutionOf<Reconcilers>,
    answers: &[ReplayAnswer],
) -> Option<String> {
    for (number, ((before, action, _), answer)) in
        (1..).zip(execution.iter_steps().zip(&answers[1..]))
    {
        if !answer.enabled {
            return Some(format!("step {number} is not enabled"));
        }
        let mut events = Vec::<PropertyEvent>::new();
        system.step(&mut before.clone(), action, &mut events);
        let is_confirmed = |name: &str| {
            answer
                .violations
                .iter()
                .any(|violation| violation.property == name)
        };
        let mut properties = events.iter().map(|event| event.property);
        let unconfirmed = properties.find(|&property| {
            property.kind == PropertyKind::Safety
                && property != super::BOUNDED_CREATION
                && !is_confirmed(property.name)
        });
        if let Some(property) = unconfirmed {
            return Some(format!("step {number} does not violate {}", property.name));
        }
    }
    let has_converged = answers.last()?.diagnosis.is_empty();
    (system.is_converged(execution.last_state())? != has_converged).then(|| {
        "the replay and the search disagree on whether the last state has converged".to_owned()
    })
}

/// Returns the actor, and the first line of the step.
fn describe_action(
    system: &Reconcilers,
    before: &State,
    action: Action,
    result: Option<&ReconcileResult>,
) -> (String, String) {
    let Action {
        subject, target, ..
    } = action;
    let (actor, text) = match action.action_type {
        ActionType::Environment => {
            let (kind, key) = subject.split_once('/').unwrap_or_default();
            ("environment", format!("{kind} {} {target}", get_name(key)))
        }
        ActionType::Edit => (
            "user",
            system.session.setup.edits[usize::from(before.edit_count)].clone(),
        ),
        ActionType::Timer => ("clock", "advances by one timer interval".to_owned()),
        ActionType::Restart => ("process", "restarts, and enqueues every object".to_owned()),
        ActionType::StaleCache => ("informer", format!("stops updating the {subject} cache")),
        ActionType::SyncCache => ("informer", "updates the stale cache".to_owned()),
        _ => {
            let (controller, key) = subject.rsplit_once(' ').unwrap_or_default();
            let is_resumed = before
                .tasks
                .iter()
                .any(|task| task.name == subject && task.position.is_some());
            let verb = if is_resumed { "resumes" } else { "reconciles" };
            let mut clauses = vec![format!("{verb} {}", get_name(key))];
            clauses.extend(describe_fault(action));
            clauses.extend(
                result
                    .filter(|&result| *result != ReconcileResult::default())
                    .map(describe_result),
            );
            (controller, clauses.join("; "))
        }
    };
    (actor.to_owned(), text)
}

/// Returns the name in `NAMESPACE/NAME`.
fn get_name(key: &str) -> &str {
    key.split_once('/').map_or(key, |(_, name)| name)
}

/// Describes how `action` interrupts its reconcile.
pub fn describe_fault(action: Action) -> Option<String> {
    let call = Some(action.target).filter(|call| !call.is_empty())?;
    Some(match action.action_type {
        ActionType::Error => format!("`{call}` fails"),
        ActionType::Timeout => format!("`{call}` takes effect but times out"),
        ActionType::Conflict => format!("`{call}` conflicts"),
        ActionType::Crash => format!("the process crashes after `{call}`"),
        _ => format!("is preempted before `{call}`"),
    })
}

pub fn describe_result(result: &ReconcileResult) -> String {
    match (&result.panic, &result.error) {
        (Some(panic), _) => format!("panics: {panic}"),
        (None, Some(error)) => format!("returns the error: {error}"),
        (None, None) if result.requeue => "requeues".to_owned(),
        (None, None) => "returns".to_owned(),
    }
}

fn create_snapshot(answer: &ReplayAnswer) -> StateSnapshot {
    let mut by_group = IndexMap::<&str, Vec<&Instance>>::new();
    for instance in &answer.instances {
        by_group.entry(&instance.group).or_default().push(instance);
    }
    let create_column = |(name, mut instances): (&str, Vec<&Instance>)| {
        instances.sort_by_key(|instance| instance.phase);
        let groups = instances
            .chunk_by(|left, right| left.phase == right.phase)
            .filter_map(|same| {
                let names = same.iter().map(|instance| instance.name.clone());
                InstanceGroup::from_names(same[0].phase, get_phase_name(same[0].phase), names)
            });
        Column {
            name: name.to_owned(),
            groups: groups.collect(),
            ..Column::default()
        }
    };
    StateSnapshot {
        columns: by_group.into_iter().map(create_column).collect(),
        metrics: answer.metrics.clone(),
    }
}

fn get_phase_name(status: InstanceStatus) -> &'static str {
    match status {
        InstanceStatus::Ready => "available",
        InstanceStatus::Starting => "starting",
        InstanceStatus::Updating => "updating",
        InstanceStatus::Waiting => "waiting",
        InstanceStatus::Failed => "failed",
        InstanceStatus::Terminating => "deleting",
    }
}

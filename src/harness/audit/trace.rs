//! Builds the steps and state snapshots of a recorded rollout, with the real object names.

use std::cmp::Ordering;
use std::time::SystemTime;

use super::AuditViolation;
use super::bounds::{EffectiveBounds, is_deleted_by_controller};
use crate::formatting::{format_count, format_list};
use crate::kubernetes::object::Kind;
use crate::kubernetes::rollout::pods::Phase;
use crate::kubernetes::rollout::strategy::StrategyType;
use crate::kubernetes::watch::{Revision, StateChange, WorkloadHistory};
use crate::kubernetes::watch::{WorkloadSpec, WorkloadState, WriteEvent};
use crate::model::{Column, InstanceGroup, InstanceStatus, StateSnapshot};

/// Limit on instance names per phase, since every step of the trace repeats them.
const MAX_NAMES: usize = 3;

/// Returns a name such as `Deployment shop/web, v1 to v2`.
pub fn format_rollout_name(
    workload: &WorkloadHistory,
    start: &WorkloadState,
    events: &[WriteEvent],
) -> String {
    let mut specs = events.iter().filter_map(WriteEvent::get_spec);
    let (first, last) = (start.spec, specs.next_back().unwrap_or(start.spec));
    let [from, to] = [first, last].map(|spec| &workload.revisions[spec.current].name);
    let summary = if first.current != last.current {
        format!("{from} to {to}")
    } else if first.replicas != last.replicas {
        format!("{to}, {} to {} replicas", first.replicas, last.replicas)
    } else {
        to.clone()
    };
    format!("{}, {summary}", workload.title)
}

pub fn format_outcome(violations: &[AuditViolation], is_checked: bool, finished: bool) -> String {
    let bounds = match violations.iter().any(|entry| entry.excess.is_some()) {
        true => "violates a bound",
        false => "stays within its bounds",
    };
    let has_diverged = violations.iter().any(|entry| entry.excess.is_none());
    let model = match (is_checked, has_diverged) {
        (false, _) => "was not checked against the model",
        (true, true) => "does not conform to the model",
        (true, false) => "conforms to the model",
    };
    let end = match finished {
        true => "is complete",
        false => "is incomplete at the end of the recording",
    };
    format!("the rollout {bounds}, {model}, and {end}")
}

pub fn format_time_of_day(time: Option<SystemTime>) -> String {
    let timestamp = time.map(|time| humantime::format_rfc3339_seconds(time).to_string());
    timestamp.map_or(String::new(), |text| text[11..19].to_owned())
}

pub fn format_legend(kind: Kind) -> String {
    let noun = get_instance_noun(kind);
    match kind.get_replica_set_kind() {
        Some(_) => format!("status.availableReplicas/spec.replicas, then the actual {noun}s"),
        None => "the pods of each revision".to_owned(),
    }
}

fn get_instance_noun(kind: Kind) -> &'static str {
    match kind {
        Kind::MachineDeployment => "Machine",
        _ => "pod",
    }
}

fn describe_phase(kind: Kind, phase: Phase) -> (InstanceStatus, &'static str) {
    let is_machine = kind == Kind::MachineDeployment;
    match phase {
        Phase::Ready if is_machine => (InstanceStatus::Ready, "available"),
        Phase::Ready => (InstanceStatus::Ready, "ready"),
        Phase::Starting => (InstanceStatus::Starting, "starting"),
        Phase::Unscheduled => (InstanceStatus::Waiting, "unscheduled"),
        Phase::Failed => (InstanceStatus::Failed, "failed"),
        Phase::Terminating if !is_machine => (InstanceStatus::Terminating, "terminating"),
        _ => (InstanceStatus::Terminating, "deleting"),
    }
}

/// Returns the random suffix of a generated name, or the whole name if it ends in an ordinal.
pub fn shorten_name(kind: Kind, name: &str) -> &str {
    match name.rsplit_once('-') {
        Some((_, last)) if kind != Kind::StatefulSet && last.len() >= 5 => last,
        _ => name,
    }
}

pub fn create_snapshot(
    workload: &WorkloadHistory,
    state: &WorkloadState,
    bounds: &EffectiveBounds,
) -> StateSnapshot {
    let kind = workload.kind;
    // Groups are listed as ready, starting and unscheduled, and then in chronological order.
    let mut phases = Phase::ALL;
    phases[..=Phase::Ready as usize].reverse();
    let mut columns = Vec::new();
    for (&revision, active) in &state.active {
        let create_group = |phase: Phase| {
            let (status, label) = describe_phase(kind, phase);
            let names = active.names[phase as usize].iter().take(MAX_NAMES);
            let names = names.map(|name| shorten_name(kind, name).to_owned());
            let mut group = InstanceGroup::from_names(status, label, names)?;
            group.count = active.names[phase as usize].len();
            Some(group)
        };
        let set = active.replica_set;
        let format_counts = |_| format!("{}/{}", set.available, set.spec);
        let observed = kind.get_replica_set_kind().map(format_counts);
        columns.push(Column {
            name: workload.revisions[revision].name.clone(),
            observed: observed.unwrap_or_default(),
            available: None,
            groups: phases.into_iter().filter_map(create_group).collect(),
        });
    }
    let metrics = bounds.compute_metrics(state);
    StateSnapshot { columns, metrics }
}

/// Returns the actor and action of `change`, given the `state` before it. Returns `None` if the
/// change affects neither the snapshot nor the spec, unless `is_divergent`.
pub fn describe_change(
    workload: &WorkloadHistory,
    state: &WorkloadState,
    change: &StateChange,
    is_divergent: bool,
) -> Option<(String, String)> {
    let kind = workload.kind;
    let noun = get_instance_noun(kind);
    let get_name = |revision: Revision| &workload.revisions[revision].name;
    let format_controller = |revision| match kind.get_replica_set_kind() {
        Some(set_kind) => format!("{set_kind} {}", get_name(revision)),
        None => kind.to_string(),
    };
    Some(match change {
        StateChange::Spec(spec) => ("user".to_owned(), describe_edit(workload, state, spec)),
        StateChange::Status(_) | StateChange::ReplicaSetDeleted(_) if !is_divergent => return None,
        StateChange::Status(status) => {
            let action = format!(
                "updates status: replicas {}, updatedReplicas {}, availableReplicas {}",
                status.replicas, status.updated, status.available
            );
            (kind.to_string(), action)
        }
        StateChange::ReplicaSetDeleted(set) => {
            (kind.to_string(), format!("deletes {}", get_name(*set)))
        }
        StateChange::Scaled(revision, set) => {
            let name = get_name(*revision);
            let (from, to) = (state.get_revision(*revision).replica_set.spec, set.spec);
            let [size, _] = set.size_annotations;
            let is_new = !state.replica_sets.contains(revision);
            let action = match to.cmp(&from) {
                _ if is_new => format!("creates {name} with replicas {to}"),
                Ordering::Greater => format!("scales up {name} from {from} to {to}"),
                Ordering::Less => format!("scales down {name} from {from} to {to}"),
                _ => format!("sets the desired-replicas annotation of {name} to {size}"),
            };
            (kind.to_string(), action)
        }
        StateChange::ReplicaSetStatus(revision, set) => {
            let replicas = format_count(set.replicas, noun);
            let action = format!("updates status: {replicas}, {} available", set.available);
            (format_controller(*revision), action)
        }
        StateChange::Instance { name, from, to } => {
            let name = shorten_name(kind, name);
            let instance = to.as_ref().or(from.as_ref())?;
            let node = instance.node.as_ref();
            let format_node = |word| node.map_or(String::new(), |node| format!(" {word} {node}"));
            let by_controller = |action| Some((format_controller(instance.revision), action));
            let Some(from) = from else {
                return by_controller(format!("creates {name}"));
            };
            if is_deleted_by_controller(kind, state, change) {
                return by_controller(format!("deletes {name}{}", format_node("on")));
            }
            let action = match (from.phase, to.as_ref().map(|to| to.phase)) {
                (Phase::Unscheduled, None) => "is deleted",
                (from, None) if from.is_active() => "terminates",
                (_, None) => &format!("is removed{}", format_node("from")),
                (from, Some(to)) if from == to && !is_divergent => return None,
                (from, Some(to)) if from.is_active() && !to.is_active() => "is evicted or deleted",
                (Phase::Unscheduled, Some(Phase::Starting)) => {
                    let action = format!("binds {name}{}", format_node("to"));
                    return Some(("scheduler".to_owned(), action));
                }
                (Phase::Failed, Some(Phase::Ready)) => "recovers",
                (Phase::Unscheduled | Phase::Starting, Some(Phase::Ready)) => "becomes ready",
                (Phase::Ready, Some(Phase::Failed)) => "fails",
                (Phase::TerminatingAvailable, Some(Phase::Terminating)) => {
                    "is no longer marked available"
                }
                (_, Some(to)) => {
                    let (_, label) = describe_phase(kind, to);
                    &format!("is observed as {label}{}", format_node("on"))
                }
            };
            (format!("{noun} {name}"), action.to_owned())
        }
    })
}

fn describe_edit(workload: &WorkloadHistory, state: &WorkloadState, spec: &WorkloadSpec) -> String {
    let before = state.spec;
    let mut parts = Vec::new();
    if spec.current != before.current {
        let name = &workload.revisions[spec.current].name;
        parts.push(match state.replica_sets.contains(&spec.current) {
            true => format!("rolls back to {name}"),
            false => format!("changes the template to {name}"),
        });
    }
    if (spec.strategy_type, spec.limits) != (before.strategy_type, before.limits) {
        parts.push(match spec.strategy_type {
            StrategyType::RollingUpdate => format!(
                "sets maxSurge {} and maxUnavailable {}",
                spec.limits.max_surge, spec.limits.max_unavailable
            ),
            other => format!("sets strategy type {other:?}"),
        });
    }
    if spec.replicas != before.replicas {
        parts.push(format!("scales to {}", spec.replicas));
    }
    if spec.partition != before.partition {
        parts.push(format!("sets partition {}", spec.partition));
    }
    let verb = if spec.paused { "pauses" } else { "resumes" };
    parts.extend((spec.paused != before.paused).then(|| format!("{verb} the rollout")));
    parts.join(", and ")
}

/// Lists what the rollout is waiting for at the end of the recording.
pub fn diagnose_state(workload: &WorkloadHistory, state: &WorkloadState) -> Vec<String> {
    let is_paused = state.spec.paused;
    let mut lines = Vec::from_iter(is_paused.then(|| "The rollout is paused.".to_owned()));
    for (phase, label) in [
        (Phase::Unscheduled, "Unscheduled"),
        (Phase::Starting, "Not ready yet"),
        (Phase::Failed, "No longer ready"),
        (Phase::TerminatingAvailable, "Terminating"),
        (Phase::Terminating, "Terminating"),
    ] {
        let mut names = Vec::new();
        let mut message = None;
        for (name, instance) in &state.instances {
            if instance.phase == phase {
                names.push(shorten_name(workload.kind, name).to_owned());
                message = message.or(instance.scheduler_message.as_ref());
            }
        }
        let suffix = message.map_or(String::new(), |text| format!(" Scheduler message: {text}"));
        if !names.is_empty() {
            lines.push(format!("{label}: {}.{suffix}", format_list(&names)));
        }
    }
    lines
}

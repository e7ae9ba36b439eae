//! Describes a recorded change as an API write.

use std::iter::zip;

use serde_json::{Value, json};

use super::trace::shorten_name;
use crate::kubernetes::object::Kind;
use crate::kubernetes::rollout::pods::Phase;
use crate::kubernetes::rollout::strategy::StrategyType;
use crate::kubernetes::watch::{StateChange, WorkloadHistory, WorkloadSpec, WorkloadState};
use crate::model::ApiWrite;
use crate::model::WriteVerb::{Create, Delete, Update};

const DESIRED_REPLICAS: &str = "metadata.annotations.deployment.kubernetes.io/desired-replicas";

/// Returns the write of `change`, given the `state` before it, or `None` for a lifecycle step.
pub fn describe_write(
    workload: &WorkloadHistory,
    state: &WorkloadState,
    change: &StateChange,
) -> Option<ApiWrite> {
    let write_set = |verb, revision: usize| {
        let kind = workload.kind.get_replica_set_kind()?.to_string();
        let name = &workload.revisions[revision].name;
        Some(ApiWrite::new(verb, &kind, name))
    };
    let update_workload = || ApiWrite::new(Update, &workload.kind.to_string(), &workload.name);
    Some(match change {
        StateChange::Spec(to) => add_spec_changes(update_workload(), workload, &state.spec, to),
        StateChange::Status(to) => {
            let from = state.status;
            update_workload()
                .with_change("status.replicas", from.replicas, to.replicas)
                .with_change("status.updatedReplicas", from.updated, to.updated)
                .with_change("status.availableReplicas", from.available, to.available)
        }
        StateChange::Scaled(revision, to) if !state.replica_sets.contains(revision) => {
            write_set(Create, *revision)?.with_change("spec.replicas", Value::Null, to.spec)
        }
        StateChange::Scaled(revision, to) => {
            let from = state.get_revision(*revision).replica_set;
            let [old_size, new_size] = [&from, to].map(|set| set.size_annotations[0]);
            let write = write_set(Update, *revision)?;
            match from.spec == to.spec {
                true => write.with_change(DESIRED_REPLICAS, old_size, new_size),
                false => write.with_change("spec.replicas", from.spec, to.spec),
            }
        }
        StateChange::ReplicaSetStatus(revision, to) => {
            let from = state.get_revision(*revision).replica_set;
            write_set(Update, *revision)?
                .with_change("status.replicas", from.replicas, to.replicas)
                .with_change("status.availableReplicas", from.available, to.available)
        }
        StateChange::ReplicaSetDeleted(revision) => write_set(Delete, *revision)?,
        StateChange::Instance { name, from, to } => {
            let kind = workload.kind.get_instance_kind().to_string();
            let write = |verb| ApiWrite::new(verb, &kind, shorten_name(workload.kind, name));
            match (from.as_ref().map(|from| from.phase), to) {
                (None, _) => write(Create),
                (Some(Phase::Unscheduled), None) => write(Delete),
                (Some(old), Some(to)) if old.is_active() && !to.phase.is_active() => write(Delete),
                (Some(Phase::Unscheduled), Some(to)) if to.phase == Phase::Starting => {
                    write(Update).with_change("spec.nodeName", Value::Null, to.node.as_deref())
                }
                _ => return None,
            }
        }
    })
}

fn add_spec_changes(
    write: ApiWrite,
    workload: &WorkloadHistory,
    from: &WorkloadSpec,
    to: &WorkloadSpec,
) -> ApiWrite {
    let replicas_path = match workload.kind {
        Kind::DaemonSet => "status.desiredNumberScheduled",
        _ => "spec.replicas",
    };
    let get_name = |spec: &WorkloadSpec| workload.revisions[spec.current].name.as_str();
    let mut write = write
        .with_change("spec.template", get_name(from), get_name(to))
        .with_change(replicas_path, from.replicas, to.replicas)
        .with_change("spec.paused", from.paused, to.paused);
    let list_strategy_fields = |spec: &WorkloadSpec| {
        let is_rolling = spec.strategy_type == StrategyType::RollingUpdate;
        let has_surge = is_rolling && workload.kind != Kind::StatefulSet;
        let max_surge = has_surge.then_some(spec.limits.max_surge);
        let max_unavailable = is_rolling.then_some(spec.limits.max_unavailable);
        [
            ("type", json!(format!("{:?}", spec.strategy_type))),
            ("rollingUpdate.maxSurge", json!(max_surge)),
            ("rollingUpdate.maxUnavailable", json!(max_unavailable)),
            ("rollingUpdate.partition", json!(spec.partition)),
        ]
    };
    for ((key, from), (_, to)) in zip(list_strategy_fields(from), list_strategy_fields(to)) {
        write = write.with_change(&format!("{}.{key}", workload.strategy_path), from, to);
    }
    write
}

//! Scaling of a paused MachineDeployment.

use super::protocol::{MachineSetView, Plan, View};
use crate::kubernetes::rollout::proportional::rescale_replica_sets;
use crate::kubernetes::rollout::proportional::{ActiveReplicaSet, ActiveReplicaSets};
use crate::planner::{ReasonSink, ReasonSubject, ReplicaCount};

/// Scales without advancing the rollout, even if `replicas` is unchanged. Reads only specs, so
/// deleting Machines use no surge. `max_total` is the size to distribute over several active
/// MachineSets, and is `None` under OnDelete.
pub fn scale_machine_sets(
    view: &View,
    max_total: Option<ReplicaCount>,
    plan: &mut Plan,
    reasons: &mut impl ReasonSink,
) {
    let replicas = view.replicas;
    let total = max_total.filter(|_| replicas > 0).unwrap_or(0);
    let rank_of_new = view.old.len().saturating_sub(view.younger);
    let (older, younger) = view.old.split_at(rank_of_new);
    let by_age = older.iter().chain([&view.new]).chain(younger).enumerate();
    let to_active = |(age_rank, set): (usize, &MachineSetView)| ActiveReplicaSet {
        age_rank,
        spec: set.spec,
        // The reconcile refreshes each `max-replicas` annotation before it scales.
        max_replicas: total,
    };
    let nonempty = by_age.filter(|(_, set)| set.spec > 0);
    let mut active: ActiveReplicaSets = nonempty.map(to_active).collect();
    let mut set_spec = |age_rank: usize, spec| match age_rank == rank_of_new {
        true => plan.new = spec,
        false => plan.old[age_rank - usize::from(age_rank > rank_of_new)] = spec,
    };

    if active.len() <= 1 {
        let latest = rank_of_new.checked_sub(view.new_missing.into());
        if let Some(age_rank) = active.first().map(|set| set.age_rank).or(latest) {
            set_spec(age_rank, replicas);
            let reason = format_args!(
                "paused: the only active MachineSet is scaled to replicas = {replicas}"
            );
            reasons.add_reason(ReasonSubject::Plan, reason);
        }
    } else if view.new.spec == replicas && view.new.available == replicas {
        plan.old.fill(0);
        let reason = format_args!("paused: the new MachineSet is saturated");
        reasons.add_reason(ReasonSubject::Plan, reason);
    } else if max_total.is_some() {
        rescale_replica_sets(&mut active, total);
        for set in &active {
            set_spec(set.age_rank, set.spec);
        }
        let reason =
            format_args!("paused: active MachineSets are scaled proportionally to {total}");
        reasons.add_reason(ReasonSubject::Plan, reason);
    }
}

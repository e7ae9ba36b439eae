//! The scaling-only reconcile, which runs after `replicas` changes and while paused.

use arrayvec::ArrayVec;

use super::plan_builder::PlanBuilder;
use super::protocol::{ReplicaSetId, ReplicaSetView, View};
use crate::kubernetes::rollout::proportional::rescale_replica_sets;
use crate::kubernetes::rollout::proportional::{ActiveReplicaSet, ActiveReplicaSets};
use crate::planner::{MAX_OLD_SETS, ReasonSink, ReplicaCount};

type ReplicaSetIds = ArrayVec<ReplicaSetId, { MAX_OLD_SETS + 1 }>;

pub(super) fn scale_replica_sets(builder: &mut PlanBuilder<impl ReasonSink>) {
    let (view, desired_replicas) = (builder.view, builder.view.replicas);
    let has_pods = |&id: &ReplicaSetId| view.get_replica_set(id).is_some_and(|set| set.spec > 0);
    let active: ReplicaSetIds = iter_oldest_first(view).filter(has_pods).collect();
    if active.len() <= 1 {
        let last_old = view.old.len().checked_sub(1).map(ReplicaSetId::Old);
        let latest = view.new.map(|_| ReplicaSetId::New).or(last_old);
        // A ReplicaSet whose spec already equals `replicas` is not written, so its annotations stay
        // outdated and every later reconcile is also scaling-only.
        if let Some(scaled_target) = active.first().copied().or(latest) {
            let reason =
                format_args!("replicas is {desired_replicas}, and no other ReplicaSet is active");
            builder.scale_replica_set(scaled_target, desired_replicas, reason);
        }
    } else if is_saturated(view) {
        for index in (0..view.old.len()).rev() {
            let reason =
                format_args!("the new ReplicaSet has all {desired_replicas} replicas available");
            builder.scale_replica_set(ReplicaSetId::Old(index), 0, reason);
        }
    } else if !view.recreate {
        distribute_replicas(builder, &active);
    }
}

fn iter_oldest_first(view: &View) -> impl Iterator<Item = ReplicaSetId> {
    let (old_count, older_count) = (view.old.len(), view.old.len().saturating_sub(view.younger));
    let older = (0..older_count).map(ReplicaSetId::Old);
    let younger = (older_count..old_count).map(ReplicaSetId::Old);
    older.chain([ReplicaSetId::New]).chain(younger)
}

fn is_saturated(view: &View) -> bool {
    view.new.is_some_and(|new| {
        [new.spec, new.available, view.get_annotations(&new).desired] == [view.replicas; 3]
    })
}

/// Distributes `replicas + maxSurge` over `active` in proportion to each spec, ignoring pod health.
fn distribute_replicas(builder: &mut PlanBuilder<impl ReasonSink>, active: &[ReplicaSetId]) {
    let view = builder.view;
    let total = view.resolve_limits().max_total * ReplicaCount::from(view.replicas != 0);
    let reported = view.sum_by(|set| set.replicas);
    let to_share = |(age_rank, set): (usize, &ReplicaSetView)| ActiveReplicaSet {
        age_rank,
        spec: set.spec,
        max_replicas: match view.get_annotations(set).max {
            0 if reported == 0 => total,
            0 => reported,
            annotated => annotated,
        },
    };
    let sets = active.iter().filter_map(|&set| view.get_replica_set(set));
    let mut shares: ActiveReplicaSets = sets.enumerate().map(to_share).collect();
    rescale_replica_sets(&mut shares, total);
    for share in shares {
        let target = active[share.age_rank];
        let reason = format_args!("proportional scaling to {total} total replicas");
        builder.scale_replica_set(target, share.spec, reason);
        builder.update_annotations(target);
    }
}

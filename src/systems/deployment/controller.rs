//! The Deployment controller: plans, writes one ReplicaSet at a time, and writes its status last.

use super::Deployment;
use super::planner::{Plan, ReplicaSetId, ReplicaSetView, View};
use super::state::{Action, MigrationStage, PendingWrite, ScaleAnnotations, State};
use crate::kubernetes::rollout::{pods::Phase, revisions::Revision};
use crate::model::{PLANNER_TOTAL, PropertyMonitor};
use crate::planner::ReplicaCount;

impl Deployment {
    #[inline]
    pub(super) fn add_controller_actions(&self, state: &State, actions: &mut Vec<Action>) {
        if !state.writes.is_empty() {
            actions.push(Action::Write);
            return actions.extend(state.writes.can_crash().then_some(Action::Crash));
        }
        actions.push(Action::Plan);
        if let MigrationStage::Waiting(status) = state.stage
            && status.pending_all_updated.is_some()
        {
            actions.push(Action::Publish);
        }
    }

    /// Returns the annotations that a write planned in `state` would set.
    #[inline]
    pub(super) fn compute_annotations(&self, state: &State) -> ScaleAnnotations {
        let max_total = self.resolve_limits(state).max_total;
        ScaleAnnotations {
            desired: state.desired.replicas,
            max: max_total.min(u16::MAX.into()) as u16,
        }
    }

    #[inline]
    pub(super) fn is_scaling_only(&self, state: &State) -> bool {
        let is_outdated = |revision| {
            let set = state.get_replica_set(revision);
            set.spec > 0 && set.annotations.desired != state.desired.replicas
        };
        self.layout.can_scale
            && (state.desired.paused || (0..state.desired.revisions).any(is_outdated))
    }

    #[inline]
    pub(super) fn build_view(&self, state: &State) -> View {
        let (spec, is_scaling) = (self.get_active_spec(state), self.is_scaling_only(state));
        let to_replica_set_view = |revision| {
            let set = state.get_replica_set(revision);
            let is_annotated = is_scaling && set.spec > 0;
            ReplicaSetView {
                spec: set.spec.into(),
                replicas: set.cached_status.replicas.into(),
                available: set.cached_status.available.into(),
                desired: is_annotated.then_some(set.annotations.desired.into()),
                max: is_annotated.then_some(set.annotations.max.into()),
            }
        };
        let has_pods =
            |set| state.count_pods(set) + state.nodes.count_pods(set, Phase::Terminating) > 0;
        let (current, old) = (state.desired.current, state.iter_old_revisions());
        let has_new = state.get_replica_set(current).exists;
        View {
            replicas: state.desired.replicas.into(),
            max_surge: spec.get_limits().max_surge,
            max_unavailable: spec.get_limits().max_unavailable,
            new: has_new.then(|| to_replica_set_view(current)),
            old: old.clone().map(to_replica_set_view).collect(),
            paused: state.desired.paused,
            recreate: spec.is_recreate(),
            old_pods_running: spec.is_recreate() && old.clone().any(has_pods),
            younger: old.filter(|&set| is_scaling && set > current).count(),
        }
    }

    pub(super) fn start_reconcile(&self, state: &mut State, monitor: &mut impl PropertyMonitor) {
        let view = self.build_view(state);
        self.planner.with_plan(&view, |plan| match plan {
            Ok(plan) => self.apply_plan(state, &view, plan, monitor),
            Err(_) => monitor.report(PLANNER_TOTAL, format_args!("the planner returns an error")),
        });
    }

    fn apply_plan(
        &self,
        state: &mut State,
        view: &View,
        plan: &Plan,
        monitor: &mut impl PropertyMonitor,
    ) {
        let annotations = match self.layout.can_scale {
            true => self.compute_annotations(state),
            false => ScaleAnnotations::default(),
        };
        let mut min_spec = 0;
        plan.for_each_write(view, |write| {
            min_spec = write.spec.min(min_spec);
            // Clamp an oversized spec to `1 << count_bits`, which still overflows its field in the
            // state key and so aborts the search.
            let spec = write.spec.clamp(0, 1 << self.layout.count_bits) as u16;
            let set = resolve_revision(state, write.set);
            state.writes.push(PendingWrite {
                set,
                spec,
                annotations,
            });
        });
        if min_spec < 0 {
            state.writes.discard_all();
            let message =
                format_args!("the planner returns spec.replicas {min_spec} for a ReplicaSet");
            return monitor.report(PLANNER_TOTAL, message);
        }

        if let MigrationStage::Waiting(status) = &mut state.stage {
            let old_replicas: ReplicaCount = view.old.iter().map(|set| set.replicas).sum();
            let all_updated = old_replicas == 0;
            status.pending_all_updated =
                (!status.observed || all_updated != status.all_updated).then_some(all_updated);
        }
        // A write based on a stale ReplicaSet fails with a conflict, which aborts the reconcile.
        let is_stale = |write: &PendingWrite| {
            let set = &state.replica_sets[usize::from(write.set)];
            set.cached_status != set.status
        };
        state.writes.truncate_at_first_match(is_stale);
        if state.writes.is_empty() {
            return;
        }
        if self.config.promises.broken_go_first && view.is_scaling_only() {
            self.check_scaling(state, monitor);
        }
        if !self.config.environment.has_stale_caches() {
            self.apply_next_write(state, monitor);
        }
    }

    #[inline]
    pub(super) fn apply_next_write(&self, state: &mut State, monitor: &mut impl PropertyMonitor) {
        let Some(write) = state.writes.pop_front() else {
            return;
        };
        let pod_count = state.count_pods(write.set);
        let set = state.get_replica_set_mut(write.set);
        let is_scale_down = write.spec < set.spec;
        if is_scale_down && pod_count < set.spec && self.config.environment.has_stale_caches() {
            set.stale_spec = set.stale_spec.max(set.spec);
        }
        set.exists = true;
        set.spec = write.spec;
        set.annotations = self.layout.mask_annotations(write.annotations, write.spec);
        if is_scale_down {
            self.check_scale_down(state, write.set, monitor);
        }
    }
}

#[inline]
pub(super) fn resolve_revision(state: &State, target: ReplicaSetId) -> Revision {
    match target {
        ReplicaSetId::New => state.desired.current,
        ReplicaSetId::Old(index) => {
            let revision = state.iter_old_revisions().nth(index);
            revision.expect("plan validation bounds the index into `old`")
        }
    }
}

pub(super) fn write_deployment_status(state: &mut State) {
    if let MigrationStage::Waiting(status) = &mut state.stage
        && let Some(all_updated) = status.pending_all_updated.take()
    {
        (status.all_updated, status.observed) = (all_updated, true);
    }
}

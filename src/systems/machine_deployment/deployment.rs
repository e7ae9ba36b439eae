//! The MachineDeployment controller: plans from statuses, then writes one MachineSet at a time.

use super::planner::{MachineSetView, View};
use super::properties::{check_pause, sum_healthy_specs};
use super::state::{MachineSet, MachineSetObject, MachineSetWrite};
use super::strategies::{ReconcileContext, StrategyHooks, by_strategy, on_delete};
use super::{Action, MachineDeployment, State};
use crate::kubernetes::rollout::revisions::Revision;
use crate::model::{PLANNER_TOTAL, PropertyMonitor};

impl MachineDeployment {
    #[inline]
    pub(super) fn collect_deployment_actions(&self, state: &State, add: &mut impl FnMut(Action)) {
        if can_plan(state) {
            add(Action::Plan);
            state.races.is_some().then(|| add(Action::Read));
        }
        if !state.writes.is_empty() {
            add(Action::Write);
            state.writes.can_crash().then(|| add(Action::Crash));
        } else if state.annotated_revision != state.desired.current {
            add(Action::Annotate);
        }
        if self.layout.can_reorder && state.desired.remaining_edits > 0 {
            for set in state.iter_old_revisions() {
                can_clean_up(state, set).then(|| add(Action::CleanUp(set)));
            }
        }
    }

    pub(super) fn build_view(&self, state: &State) -> View {
        let mut view = View::default();
        by_strategy!(self.get_strategy_type(state), S => self.fill_view::<S>(state, &mut view));
        view
    }

    /// `View` is large, so it is filled in place and never moved.
    #[inline(always)]
    fn fill_view<S: StrategyHooks>(&self, state: &State, view: &mut View) {
        let build_set = |revision| {
            let MachineSetObject { spec, status, .. } = *state.get_cached_object(revision);
            MachineSetView {
                spec: spec.into(),
                replicas: status.replicas.into(),
                available: status.available.into(),
                ready: (status.only_ready > 0)
                    .then(|| u32::from(status.available + status.only_ready)),
                unobserved: status.unobserved,
                status_unset: status.unset,
                ..MachineSetView::default()
            }
        };
        let desired = state.desired;
        view.replicas = desired.replicas.into();
        view.max_surge = Some(self.limits.max_surge);
        view.max_unavailable = Some(self.limits.max_unavailable);
        view.new = build_set(desired.current);
        for revision in state.iter_old_revisions() {
            view.old.push(build_set(revision));
        }
        if desired.paused {
            let by_age = state.by_age.iter().take(desired.revisions.into());
            let younger = by_age.skip_while(|&&set| set != desired.current).skip(1);
            (view.paused, view.new_missing) = (true, state.missing.contains(desired.current));
            let existing = younger.filter(|&&set| !state.missing.contains(set));
            view.younger = existing.count() * usize::from(!view.new_missing);
        }
        S::extend_view(self.get_planner(state).version().algorithm, state, view);
    }

    /// Reads, plans, and queues a write for each changed MachineSet: the new one, then by age.
    pub(super) fn plan_writes<S: StrategyHooks>(
        &self,
        state: &mut State,
        monitor: &mut impl PropertyMonitor,
    ) {
        let view = &mut View::default();
        self.fill_view::<S>(state, view);
        self.get_planner(state).with_plan(view, |plan| {
            let Ok(plan) = plan else {
                return monitor.report(PLANNER_TOTAL, format_args!("the planner returns an error"));
            };
            let counts = plan.old.iter().chain([&plan.new]).chain(&plan.acknowledged);
            if let Some(spec) = counts.copied().find(|&spec| spec < 0) {
                let message = format_args!("the planner returns {spec} replicas for a MachineSet");
                return monitor.report(PLANNER_TOTAL, message);
            }
            let system = self;
            let reconcile = ReconcileContext { system, view, plan };
            if !view.new_missing {
                let current = state.desired.current;
                if state.missing.contains(current) {
                    self.create_machine_set(state);
                }
                let mut write = reconcile.create_write(current, plan.new);
                S::annotate_new_machine_set(reconcile, state, &mut write);
                enqueue_changed_write(state, write);
            }
            for (index, revision) in state.iter_old_revisions().enumerate() {
                let mut write = reconcile.create_write(revision, plan.old[index]);
                S::annotate_old_machine_set(reconcile, state, index, &mut write);
                if let Some(first) = S::get_preceding_write(reconcile, index, write) {
                    state.writes.push(first);
                    state.writes.push(write);
                } else {
                    enqueue_changed_write(state, write);
                }
            }
            S::check_plan(reconcile, state, monitor);
            if view.paused {
                check_pause(view, plan, monitor);
            }
        });
    }

    fn create_machine_set(&self, state: &mut State) {
        let current = state.desired.current;
        state.missing.set_membership(current, false);
        if self.layout.can_reorder {
            state.by_age[..state.desired.revisions.into()].sort_by_key(|&set| set == current);
        }
    }

    pub(super) fn remove_machine_set(&self, state: &mut State, revision: Revision) {
        let mut set = MachineSet::default();
        let status = &mut set.stored.status;
        (status.unset, status.unobserved) = (self.full_status, self.full_status);
        *state.machine_set_mut(revision) = set;
        state.missing.set_membership(revision, true);
        if let Some(races) = &mut state.races {
            races.cached[usize::from(revision)] = set.stored;
        }
    }

    /// Upstream uses no optimistic lock, so a write succeeds even if the object has changed.
    #[inline]
    pub(super) fn apply_next_write(&self, state: &mut State, monitor: &mut impl PropertyMonitor) {
        let Some(write) = state.writes.pop_front() else {
            return;
        };
        let before = *state.machine_set(write.revision);
        *state.machine_set_mut(write.revision) = before.with_write(write);
        if self.full_status && write.spec != before.stored.spec {
            let stored = &mut state.machine_set_mut(write.revision).stored;
            stored.status.unobserved = true;
            if let Some(reconcile) = state.get_reconcile_mut(write.revision) {
                reconcile.status.unobserved = true;
            }
        }
        if let Some(races) = &mut state.races {
            races.uncached_acks[usize::from(write.revision)] = write.new_acks;
        }
        on_delete::check_write(write, before.stored.spec, monitor);
        let is_healthy = !state.desired.broken.contains(write.revision);
        if write.spec < before.stored.spec && is_healthy && state.desired.is_broken() {
            let bounds = self.get_bounds(state);
            bounds.check_broken_scale_down(sum_healthy_specs(state), monitor);
        }
    }
}

/// Whether the previous reconcile has finished and the cache contains its writes.
#[inline]
pub(super) fn can_plan(state: &State) -> bool {
    let is_write_cached = |revision| {
        let cached = state.get_cached_object(revision);
        let set = state.machine_set(revision);
        (cached.spec, cached.annotations) == (set.stored.spec, set.stored.annotations)
            && state.get_cached_moves(revision) == set.moved_in
    };
    state.writes.is_empty() && (state.races.is_none() || state.revisions().all(is_write_cached))
}

#[inline(always)]
fn enqueue_changed_write(state: &mut State, write: MachineSetWrite) {
    let before = state.machine_set(write.revision);
    let after = before.with_write(write);
    if after.stored.spec != before.stored.spec
        || after.stored.annotations != before.stored.annotations
        || after.moved_in.acknowledged != before.moved_in.acknowledged
    {
        state.writes.push(write);
    }
}

/// Empty old MachineSets are deleted once the statuses report a complete rollout. This affects only
/// a later rollback, which recreates the MachineSet as the youngest.
fn can_clean_up(state: &State, old: Revision) -> bool {
    let is_empty = |object: &MachineSetObject| (object.spec, object.status.replicas) == (0, 0);
    let set = state.machine_set(old);
    let new = state.get_cached_object(state.desired.current).status;
    [new.replicas, new.available] == [state.desired.replicas; 2]
        && is_empty(&set.stored)
        && is_empty(state.get_cached_object(old))
        && set.machines.count_total() == 0
        && state.get_reconcile(old).is_none()
        && state.writes.is_empty()
}

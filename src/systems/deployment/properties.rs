//! Deployment properties. They are evaluated on the actual pods, never on a reported status.

use super::Deployment;
use super::state::{MigrationStage, ReplicaSet, ReplicaSetStatus, State};
use crate::kubernetes::rollout::bounds::{ObservedCounts, RollingLimits, RolloutBounds};
use crate::kubernetes::rollout::pods::{Phase, PodTransition};
use crate::kubernetes::rollout::{RolloutLimits, revisions::Revision};
use crate::model::{BoundedMetric, Property, PropertyMonitor};
use crate::planner::ReplicaCount;

pub(super) const NODE_KEEPS_ENDPOINT: Property = Property::new_safety(
    "node-keeps-endpoint",
    "no deletion removes the last ready pod from a node that has had one since the initial state",
);
pub(super) const TERMINATING_WITHIN_SURGE: Property = Property::new_safety(
    "terminating-within-surge",
    "no creation raises the pod count, including terminating pods, above replicas + maxSurge",
);
pub(super) const BROKEN_GO_FIRST: Property = Property::new_safety(
    "broken-go-first",
    "scaling deletes no ready pod while it keeps a broken pod in an old ReplicaSet",
);
pub(super) const REPLACES: Property =
    Property::new_witness("replaces", "some failed pod is deleted for replacement");

impl Deployment {
    /// While `is_strategy_changing`, uses the old or new strategy, whichever has the higher `rank`.
    #[inline]
    fn compute_bounds(
        &self,
        state: &State,
        rank: impl Fn(RolloutLimits) -> ReplicaCount,
    ) -> RolloutBounds {
        let mut strategy = self.get_active_spec(state).get_limits();
        let previous = self.config.from.get_limits();
        let score = |limits: RollingLimits| rank(limits.resolve_limits(state.desired.replicas));
        if state.is_strategy_changing && score(previous) > score(strategy) {
            strategy = previous;
        }
        RolloutBounds {
            noun: "pods",
            strategy,
            relaxation: state.relaxation,
        }
    }

    #[inline]
    fn compute_upper_bounds(&self, state: &State) -> RolloutBounds {
        self.compute_bounds(state, |limits| limits.max_total)
    }

    #[inline]
    fn compute_lower_bounds(&self, state: &State) -> RolloutBounds {
        self.compute_bounds(state, |limits| -limits.min_available)
    }

    #[inline]
    pub(super) fn check_creation(&self, state: &State, monitor: &mut impl PropertyMonitor) {
        let bounds = self.compute_upper_bounds(state);
        bounds.check_creation(count_pods_within_spec(state), monitor);
        if !self.config.promises.terminating_within_surge {
            return;
        }
        let terminating = state.count_pods_in_phase(Phase::Terminating);
        let limit = bounds.compute_max_total();
        let pods = state.count_active_pods() + terminating;
        if pods > limit {
            let message = format_args!(
                "{pods} pods exist, including {terminating} terminating; replicas + maxSurge = {limit}"
            );
            monitor.report_violation(TERMINATING_WITHIN_SURGE, pods - limit, message);
        }
    }

    /// Checks the properties before a ReplicaSet deletes the ready pod in `change`.
    #[inline]
    pub(super) fn check_deletion(
        &self,
        state: &State,
        change: PodTransition,
        monitor: &mut impl PropertyMonitor,
    ) {
        self.compute_lower_bounds(state)
            .check_removal(state.count_pods_in_phase(Phase::Ready) - 1, monitor);
        let node = state.nodes.get(change.group);
        let count_endpoints = || state.nodes.sum_by(|node| node.keeps_endpoint.into());
        // After a scale-down there may be fewer replicas than nodes with an endpoint.
        if node.keeps_endpoint
            && !node.with_change(change).keeps_endpoint
            && count_endpoints() <= state.relaxation.availability_replicas
        {
            let message = "a node loses its last ready pod, and had one since the initial state";
            monitor.report(NODE_KEEPS_ENDPOINT, format_args!("{message}"));
        }
    }

    /// Checks the properties after a write has decreased `spec.replicas` of `set`.
    #[inline]
    pub(super) fn check_scale_down(
        &self,
        state: &State,
        set: Revision,
        monitor: &mut impl PropertyMonitor,
    ) {
        // A broken live ReplicaSet may still have ready pods, which do count towards availability.
        let is_broken_and_unavailable =
            state.desired.is_broken() && state.count_ready_pods(state.desired.current) == 0;
        if is_broken_and_unavailable && !state.desired.broken.contains(set) {
            self.compute_lower_bounds(state)
                .check_broken_scale_down(sum_working_specs(state), monitor);
        }
    }

    /// Checks the properties after a scaling-only reconcile is planned.
    pub(super) fn check_scaling(&self, state: &State, monitor: &mut impl PropertyMonitor) {
        let planned_spec = |set| {
            let last = state.writes.iter().rfind(|write| write.set == set);
            last.map_or(state.get_spec(set), |write| write.spec)
        };
        let ready = |set| state.count_ready_pods(set);
        let ready_within_spec = |set| ready(set).min(state.get_spec(set));
        let deleted_ready = state
            .sum_over_revisions(|set| ready_within_spec(set).saturating_sub(planned_spec(set)));
        let remaining_broken = state.sum_over_revisions(|set| {
            let broken = match state.desired.broken.contains(set) {
                _ if set == state.desired.current => 0,
                true => state.count_pods(set) - ready(set),
                false => state.nodes.count_pods(set, Phase::Failed),
            };
            broken.min(planned_spec(set).saturating_sub(ready(set)))
        });
        if deleted_ready > 0 && remaining_broken > 0 {
            let message = format_args!(
                "scaling deletes {deleted_ready} of the ready pods and keeps {remaining_broken} broken in old ReplicaSets"
            );
            monitor.report(BROKEN_GO_FIRST, message);
        }
    }

    /// Whether the migration is complete, the current ReplicaSet has and reports `replicas` ready
    /// pods, and no other pod or pending write remains.
    #[inline]
    pub(super) fn is_done(&self, state: &State) -> bool {
        let count_terminating = |set| self.scheduler.count_terminating_pods(set, &state.nodes);
        let is_converged = |revision| {
            let count = state.desired.replicas * u16::from(revision == state.desired.current);
            let set = state.get_replica_set(revision);
            let expected = ReplicaSetStatus::new(count, count);
            set.spec == count
                && set.stale_spec <= count
                && [set.computed_status, set.status, set.cached_status] == [expected; 3]
                && state.compute_actual_status(revision) == expected
                && count_terminating(revision) == 0
        };
        state.stage == MigrationStage::Migrated
            && state.writes.is_empty()
            && (0..state.desired.revisions).all(is_converged)
    }

    #[inline(always)]
    pub(super) fn tighten_bounds(&self, state: &mut State) {
        let replicas = state.desired.replicas;
        let is_relaxed = state.is_strategy_changing || !state.relaxation.is_reset(replicas);
        if is_relaxed && state.writes.is_empty() {
            let counts = compute_rollout_counts(state);
            let limits = self.get_active_spec(state).get_limits();
            state.relaxation.tighten_bounds(replicas, limits, counts);
            state.is_strategy_changing &=
                !counts.is_in_sync || counts.committed > limits.resolve_limits(replicas).max_total;
        }
    }

    pub(super) fn collect_metrics(&self, state: &State) -> Vec<BoundedMetric> {
        let pods = count_pods_within_spec(state);
        let ready = state.count_pods_in_phase(Phase::Ready);
        let upper = self.compute_upper_bounds(state);
        let lower = self.compute_lower_bounds(state);
        let mut metrics = vec![
            upper.build_metrics(pods, ready).remove(0),
            lower.build_metrics(pods, ready).remove(1),
        ];
        if self.config.environment.broken_template {
            metrics.push(lower.build_working_replicas_metric(sum_working_specs(state)));
        }
        metrics
    }

    pub(super) fn emit_variables(
        &self,
        state: &State,
        mut emit: impl FnMut(&'static str, ReplicaCount),
    ) {
        let replicas = ReplicaCount::from(state.desired.replicas);
        let limits = self.resolve_limits(state);
        let pods = state.count_active_pods();
        let available = state.count_pods_in_phase(Phase::Ready);
        let new = state.compute_actual_status(state.desired.current);
        let new_available = ReplicaCount::from(new.available);
        let new_spec = ReplicaCount::from(state.get_spec(state.desired.current));
        let sum = |count: fn(&ReplicaSet) -> u16| {
            state.sum_over_revisions(|set| count(state.get_replica_set(set)))
        };
        emit("replicas", replicas);
        emit("maxSurge", limits.max_total - replicas);
        emit("maxUnavailable", replicas - limits.min_available);
        emit("pods", pods);
        emit("available", available);
        emit("pending", sum(|set| set.pending));
        emit("starting", state.count_pods_in_phase(Phase::Starting));
        emit("failed", state.count_pods_in_phase(Phase::Failed));
        emit("terminating", state.count_pods_in_phase(Phase::Terminating));
        emit("newSpec", new_spec);
        emit("newPods", new.replicas.into());
        emit("newAvailable", new_available);
        emit("oldSpec", sum(|set| set.spec) - new_spec);
        emit("oldPods", pods - ReplicaCount::from(new.replicas));
        emit("oldAvailable", available - new_available);
        emit("reportedPods", sum(|set| set.status.replicas));
        emit("reportedAvailable", sum(|set| set.status.available));
        emit("activeSets", sum(|set| (set.spec > 0).into()));
    }
}

/// Excludes terminating pods and pods above a ReplicaSet's spec, which Kubernetes does not bound.
#[inline]
fn count_pods_within_spec(state: &State) -> ReplicaCount {
    state.sum_over_revisions(|set| state.count_pods(set).min(state.get_spec(set)))
}

fn sum_working_specs(state: &State) -> ReplicaCount {
    let broken = state.desired.broken;
    state.sum_over_revisions(|set| state.get_spec(set) * u16::from(!broken.contains(set)))
}

fn compute_rollout_counts(state: &State) -> ObservedCounts {
    let is_synced = |set| state.is_in_sync(set, state.count_ready_pods(set));
    ObservedCounts {
        committed: state.sum_over_revisions(|set| state.count_pods(set).max(state.get_spec(set))),
        available: state.count_pods_in_phase(Phase::Ready),
        is_in_sync: (0..state.desired.revisions).all(is_synced),
    }
}

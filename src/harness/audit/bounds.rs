//! Checks `surge-bound` and `availability-floor` on the recorded instances.

use std::collections::HashSet;

use crate::kubernetes::object::Kind;
use crate::kubernetes::rollout::bounds::{BoundRelaxation, ObservedCounts};
use crate::kubernetes::rollout::bounds::{RollingLimits, RolloutBounds};
use crate::kubernetes::rollout::pods::Phase;
use crate::kubernetes::rollout::strategy::StrategyType;
use crate::kubernetes::watch::{Instance, RevisionState, StateChange, WorkloadState};
use crate::model::{BoundedMetric, PropertyEvent};

/// The bounds that apply to a workload at one point in a recording.
pub struct EffectiveBounds {
    kind: Kind,
    relaxation: BoundRelaxation,
    /// The limits that the controllers may still be acting on.
    limits: Vec<RollingLimits>,
}

impl EffectiveBounds {
    /// Relaxes the bounds by any deficit or surplus in the initial `state`.
    pub fn new(kind: Kind, state: &WorkloadState) -> Self {
        let spec = state.spec;
        let mut relaxation = BoundRelaxation::new(spec.replicas, 0);
        for active in state.active.values() {
            if let desired_replicas @ 1.. = active.replica_set.size_annotations[0] {
                relaxation.record_scale(desired_replicas);
            }
        }
        let overstated = state.sum_over_revisions(|active| {
            let ready_count = active.count_ready_instances();
            active.replica_set.available.saturating_sub(ready_count)
        });
        let retained = state.sum_over_revisions(|active| match kind.get_replica_set_kind() {
            Some(_) => active.count_ready_instances().min(active.replica_set.spec),
            None => active.count_ready_instances(),
        });
        let limits = spec.limits.resolve_limits(relaxation.availability_replicas);
        let deficit = limits.min_available - retained;
        relaxation.failed_count = overstated.max(deficit).try_into().unwrap_or(u16::MAX);
        Self {
            kind,
            relaxation,
            limits: vec![spec.limits],
        }
    }

    /// Applies `change` to `state`, and returns the bounds that it violates or reaches.
    pub fn check_change(
        &mut self,
        state: &mut WorkloadState,
        change: &StateChange,
    ) -> Vec<PropertyEvent> {
        let by_controller = is_deleted_by_controller(self.kind, state, change);
        state.apply_change(change);
        let mut events = Vec::new();
        match change {
            StateChange::Spec(spec) => {
                self.relaxation.record_scale(spec.replicas);
                self.limits.retain(|&limits| limits != spec.limits);
                self.limits.push(spec.limits);
            }
            StateChange::Status(status) if status.is_observed => self.tighten_bounds(state),
            StateChange::Instance { from, to, .. } => match (from, to) {
                (None, Some(new)) if self.kind != Kind::DaemonSet || is_surge_pod(state, new) => {
                    let existing = self.count_existing_instances(state, Some(new));
                    let bounds = self.get_surge_bounds();
                    bounds.check_creation(existing, &mut events);
                }
                (Some(from), _) if from.phase == Phase::Ready => {
                    if by_controller {
                        let bounds = self.get_availability_bounds();
                        bounds.check_removal(count_available_instances(state), &mut events);
                    } else if to.as_ref().is_none_or(|to| to.phase != Phase::Ready) {
                        let failed_count = &mut self.relaxation.failed_count;
                        *failed_count = failed_count.saturating_add(1);
                    }
                }
                _ => {}
            },
            _ => {}
        }
        events
    }

    /// Called when the workload's status reports that the latest spec was reconciled.
    fn tighten_bounds(&mut self, state: &WorkloadState) {
        let (replicas, strategy) = (state.spec.replicas, state.spec.limits);
        let limits = strategy.resolve_limits(replicas);
        let is_set_in_sync = |active: &RevisionState| {
            active.replica_set.available <= active.count_ready_instances()
                && active.count_active_instances() <= active.replica_set.spec
        };
        let count_committed = |active: &RevisionState| {
            u16::max(active.replica_set.spec, self.count_surge_instances(active))
        };
        let count_active = || state.sum_over_revisions(RevisionState::count_active_instances);
        let counts = ObservedCounts {
            committed: state.sum_over_revisions(count_committed),
            available: count_available_instances(state),
            is_in_sync: match self.kind.get_replica_set_kind() {
                Some(_) => state.active.values().all(is_set_in_sync),
                None => count_active() <= limits.max_total,
            },
        };
        self.relaxation.tighten_bounds(replicas, strategy, counts);
        if counts.is_in_sync
            && counts.available >= limits.min_available
            && counts.committed <= limits.max_total
            && self.relaxation.is_reset(replicas)
        {
            self.limits = vec![strategy];
        }
    }

    /// A deleting Machine counts against `maxSurge`, but a terminating pod does not.
    fn count_surge_instances(&self, active: &RevisionState) -> u16 {
        let deleting =
            active.count_terminating_instances() * u16::from(self.kind == Kind::MachineDeployment);
        active.count_active_instances().saturating_add(deleting)
    }

    /// Counts instances for `surge-bound`. For a Deployment, each ReplicaSet other than that of the
    /// `new` pod counts at most `spec.replicas`, because it is about to delete the excess.
    fn count_existing_instances(&self, state: &WorkloadState, new: Option<&Instance>) -> i64 {
        let collect_ready_nodes = |revision| -> HashSet<_> {
            let names = state.get_revision(revision).names[Phase::Ready as usize].iter();
            names.map(|name| &state.instances[name].node).collect()
        };
        let count = |(&revision, active): (_, &RevisionState)| match self.kind {
            Kind::Deployment if new.is_none_or(|new| new.revision != revision) => self
                .count_surge_instances(active)
                .min(active.replica_set.spec),
            // A new pod next to an unready old pod does not count as surge. Neither does an old pod
            // whose replacement is ready, although its deletion may come later.
            Kind::DaemonSet if revision != state.spec.current => {
                let replaced = collect_ready_nodes(state.spec.current);
                collect_ready_nodes(revision).difference(&replaced).count() as u16
            }
            _ => self.count_surge_instances(active),
        };
        state.active.iter().map(count).map(i64::from).sum()
    }

    fn find_weakest_bounds(&self, key: impl Fn(&&RollingLimits) -> i64) -> RolloutBounds {
        let strategy = self.limits.iter().max_by_key(key);
        let is_machine = self.kind == Kind::MachineDeployment;
        RolloutBounds {
            noun: if is_machine { "Machines" } else { "pods" },
            strategy: *strategy.expect("`limits` always contains the latest strategy"),
            relaxation: self.relaxation,
        }
    }

    fn get_surge_bounds(&self) -> RolloutBounds {
        let replicas = self.relaxation.surge_replicas;
        self.find_weakest_bounds(|strategy| strategy.resolve_limits(replicas).max_total)
    }

    fn get_availability_bounds(&self) -> RolloutBounds {
        let replicas = self.relaxation.availability_replicas;
        self.find_weakest_bounds(|strategy| -strategy.resolve_limits(replicas).min_available)
    }

    pub fn compute_metrics(&self, state: &WorkloadState) -> Vec<BoundedMetric> {
        let existing = self.count_existing_instances(state, None);
        let available = count_available_instances(state);
        let build_metrics = |bounds: RolloutBounds| bounds.build_metrics(existing, available);
        vec![
            build_metrics(self.get_surge_bounds()).remove(0),
            build_metrics(self.get_availability_bounds()).remove(1),
        ]
    }
}

/// Whether the node of the DaemonSet `pod` has a ready pod, which makes `pod` a surge pod. The
/// DaemonSet status may not count other new pods yet.
fn is_surge_pod(state: &WorkloadState, pod: &Instance) -> bool {
    let mut pods = state.instances.values();
    pods.any(|other| other.node == pod.node && other.phase == Phase::Ready)
}

fn count_available_instances(state: &WorkloadState) -> i64 {
    state.sum_over_revisions(RevisionState::count_ready_instances)
}

/// Events do not record who deletes, so a deletion is attributed to the controller whenever the
/// controller had a reason for it.
pub fn is_deleted_by_controller(kind: Kind, state: &WorkloadState, change: &StateChange) -> bool {
    let StateChange::Instance { from, to, .. } = change else {
        return false;
    };
    let Some(from) = from else { return false };
    let is_deleted = match to {
        Some(to) => from.phase.is_active() && !to.phase.is_active() && !to.disrupted,
        None => from.phase == Phase::Unscheduled,
    };
    let (spec, active) = (state.spec, state.get_revision(from.revision));
    let has_cause = match kind.get_replica_set_kind() {
        Some(_) => active.count_active_instances() > active.replica_set.spec,
        None => {
            from.revision != spec.current && spec.strategy_type == StrategyType::RollingUpdate
                || state.sum_over_revisions(RevisionState::count_active_instances)
                    > spec.replicas.into()
        }
    };
    is_deleted && has_cause
}

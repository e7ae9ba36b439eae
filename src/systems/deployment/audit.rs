//! Checks a recorded rollout against the `deployment` system, with stale caches and pooled nodes.

use super::{Action, Config, Deployment, InitialReplicaSet, LiveState, RolloutSpec, State};
use super::{ReplicaSetStatus, ScaleAnnotations};
use crate::checker::conformance::StepMatch;
use crate::harness::audit::bounds::is_deleted_by_controller;
use crate::harness::audit::segment::{ConformanceChecker, ConformanceResult};
use crate::harness::audit::segment::{EventMapping, Segment};
use crate::kubernetes::rollout::pods::{Phase, PodStep, PodTransition};
use crate::kubernetes::scheduler::{Placement, StartNode, StartPod};
use crate::kubernetes::watch::{self, ReplicaSetState, StateChange, WriteEvent};
use crate::kubernetes::watch::{WorkloadHistory, WorkloadSpec, WorkloadState};
use crate::kubernetes::{object::Kind, rollout::revisions::Revision};
use crate::model::System;
use crate::planner::PlannerSet;

/// The model transition that a recorded event must match.
#[derive(Clone, Copy)]
enum ExpectedStep {
    Step(Action),
    /// A write to the spec or the status of a ReplicaSet.
    ReplicaSetWrite(Action, Revision, ReplicaSetState),
    /// A pod phase change that is applied directly to the state. `None` means deleted.
    External(Revision, Phase, Option<Phase>),
    Edit(WorkloadSpec),
    NoChange,
    Invalid,
}

pub fn check_conformance(
    workload: &WorkloadHistory,
    start: &WorkloadState,
    events: &[WriteEvent],
) -> ConformanceResult {
    let segment = match Segment::new(workload, start, events) {
        Ok(segment) => segment,
        Err(outcome) => return outcome,
    };
    let checker = ConformanceChecker::new(&segment, start, classify_change, |_| true);
    let build_initial_state = |system: &Deployment| {
        let mut state = system.initial_states().remove(0);
        segment.set_desired_state(&mut state.desired, start.spec);
        // During a rollout, any ReplicaSet may still be creating pods for an earlier, higher spec.
        let is_in_progress = !start.is_complete(Kind::Deployment);
        for (set, revision) in (0..).zip(&segment.revisions) {
            if is_in_progress && start.replica_sets.contains(revision) {
                state.get_replica_set_mut(set).stale_spec = segment.find_max_replicas(start);
            }
        }
        state
    };
    let system = |spec| build_system(&segment, start, spec);
    segment.check_conformance(start, system, build_initial_state, &checker)
}

/// Builds a system that starts from the live state `start` and has every revision of `segment`.
fn build_system(
    segment: &Segment,
    start: &WorkloadState,
    workload_spec: WorkloadSpec,
) -> Result<Deployment, String> {
    let to_start_set = |revision: &watch::Revision| {
        let recorded = start.get_revision(*revision);
        let set = recorded.replica_set;
        let [desired, max] = set.size_annotations;
        InitialReplicaSet {
            missing: !start.replica_sets.contains(revision),
            spec: set.spec,
            status: Some(ReplicaSetStatus::new(set.replicas, set.available)),
            sized_for: Some(ScaleAnnotations { desired, max }),
            pending: recorded.count_instances(Phase::Unscheduled),
            ..InitialReplicaSet::default()
        }
    };
    let pods = start.instances.values().filter_map(|pod| {
        let (set, phase) = (segment.get_revision_index(pod.revision), get_pod_phase(pod));
        (phase != Phase::Unscheduled).then_some(StartPod { set, phase })
    });
    let spec = RolloutSpec {
        placement: Placement::None,
        strategy: workload_spec.strategy_type,
        max_surge: workload_spec.limits.max_surge,
        max_unavailable: workload_spec.limits.max_unavailable,
    };
    let mut config = Config {
        replicas: segment.find_max_replicas(start).into(),
        nodes: Some(1),
        from: spec,
        to: spec,
        start: LiveState {
            sets: segment.revisions.iter().map(to_start_set).collect(),
            nodes: vec![StartNode {
                pods: pods.collect(),
                ..StartNode::default()
            }],
            ..LiveState::default()
        },
        ..Config::default()
    };
    config.environment.stale_cache = Some(true);
    Deployment::new(&config, &mut PlannerSet::default()).map_err(|error| error.to_string())
}

fn get_pod_phase(pod: &watch::Instance) -> Phase {
    match pod.phase {
        Phase::TerminatingAvailable => Phase::Terminating,
        phase => phase,
    }
}

fn classify_change(segment: &Segment, state: &WorkloadState, change: &StateChange) -> ExpectedStep {
    use Phase::{Failed, Ready, Starting, Terminating, Unscheduled};
    let (from, to) = match change {
        StateChange::Instance { from, to, .. } => (from.as_ref(), to.as_ref()),
        StateChange::Spec(spec) => return ExpectedStep::Edit(*spec),
        StateChange::ReplicaSetDeleted(revision)
            if state.get_revision(*revision).replica_set.spec > 0 =>
        {
            return ExpectedStep::Invalid;
        }
        StateChange::Status(_) | StateChange::ReplicaSetDeleted(_) => {
            return ExpectedStep::NoChange;
        }
        StateChange::Scaled(revision, recorded) => {
            let set = segment.get_revision_index(*revision);
            return ExpectedStep::ReplicaSetWrite(Action::Write, set, *recorded);
        }
        StateChange::ReplicaSetStatus(revision, recorded) => {
            let set = segment.get_revision_index(*revision);
            return ExpectedStep::ReplicaSetWrite(Action::Report(set), set, *recorded);
        }
    };
    let Some(pod) = from.or(to) else {
        return ExpectedStep::NoChange;
    };
    let set = segment.get_revision_index(pod.revision);
    let has_moved = from.zip(to).is_some_and(|(from, to)| {
        from.revision != to.revision || from.phase != Unscheduled && from.node != to.node
    });
    let step = |step| ExpectedStep::Step(Action::Pod(step));
    match (from.map(get_pod_phase), to.map(get_pod_phase)) {
        _ if has_moved => ExpectedStep::Invalid,
        (Some(from), to) if is_deleted_by_controller(Kind::Deployment, state, change) => {
            // One reconcile deletes its pods concurrently, so the events may arrive in any order.
            let pods = state.get_revision(pod.revision);
            let higher_ranked_count = match from {
                Unscheduled => 0,
                Ready => pods.count_active_instances() - pods.count_instances(Ready),
                _ => pods.count_instances(Unscheduled),
            };
            match higher_ranked_count < pods.count_active_instances() - pods.replica_set.spec {
                true => ExpectedStep::External(set, from, to),
                false => ExpectedStep::Invalid,
            }
        }
        (from, to) if from == to => ExpectedStep::NoChange,
        (None, Some(Unscheduled)) => ExpectedStep::Step(Action::Create(set)),
        (Some(Unscheduled), Some(Starting)) => step(PodStep::Bind(set, 0)),
        (Some(Unscheduled), Some(_)) => ExpectedStep::Invalid,
        (Some(Starting), Some(Ready)) => step(PodStep::Ready(set, 0)),
        (Some(Terminating), None) => step(PodStep::Terminated(set, 0)),
        (Some(from), to @ (None | Some(Terminating)))
        | (Some(from @ (Ready | Failed)), to @ Some(Ready | Failed)) => {
            ExpectedStep::External(set, from, to)
        }
        _ => ExpectedStep::Invalid,
    }
}

fn observe_replica_set(state: &State, revision: Revision) -> Option<ReplicaSetState> {
    let set = state.get_replica_set(revision);
    set.exists.then_some(ReplicaSetState {
        spec: set.spec,
        size_annotations: [set.annotations.desired, set.annotations.max],
        replicas: set.status.replicas,
        available: set.status.available,
    })
}

impl ConformanceChecker<'_, ExpectedStep> {
    /// Whether the pending write of `state` matches the next recorded write or is unobservable.
    fn is_next_write(&self, system: &Deployment, event_index: usize, state: &State) -> bool {
        let mut after = state.clone();
        system.step(&mut after, Action::Write, &mut ());
        let mut changed = (0..state.desired.revisions)
            .filter(|&set| observe_replica_set(state, set) != observe_replica_set(&after, set));
        match (changed.next(), self.next_writes[event_index]) {
            (Some(set), Some(&StateChange::Scaled(revision, recorded))) => {
                let expected = (recorded.spec, recorded.size_annotations);
                let is_match = |new: ReplicaSetState| (new.spec, new.size_annotations) == expected;
                set == self.segment.get_revision_index(revision)
                    && observe_replica_set(&after, set).is_some_and(is_match)
            }
            (changed, _) => changed.is_none(),
        }
    }
}

impl EventMapping<Deployment> for ConformanceChecker<'_, ExpectedStep> {
    fn match_step(
        &self,
        system: &Deployment,
        event_index: usize,
        before: &State,
        action: Action,
        after: &State,
    ) -> StepMatch {
        let is_invisible = match (self.expected[event_index], action) {
            (ExpectedStep::Step(step), _) if step == action => return StepMatch::Observed,
            (ExpectedStep::ReplicaSetWrite(step, set, recorded), _)
                if step == action
                    && observe_replica_set(after, set) == Some(recorded)
                    && observe_replica_set(before, set) != Some(recorded) =>
            {
                return StepMatch::Observed;
            }
            (_, Action::Refresh(_)) => true,
            (_, Action::Plan) => after != before && self.is_next_write(system, event_index, after),
            (_, Action::Crash) => !self.is_next_write(system, event_index, before),
            (_, Action::Write) => (0..before.desired.revisions)
                .all(|set| observe_replica_set(before, set) == observe_replica_set(after, set)),
            (_, Action::Count(set)) => {
                let actual = before.compute_actual_status(set);
                matches!(self.next_statuses[usize::from(set)][event_index], Some(StateChange::ReplicaSetStatus(_, recorded))
                    if (recorded.replicas, recorded.available) == (actual.replicas, actual.available))
            }
            _ => false,
        };
        match is_invisible {
            true => StepMatch::Hidden,
            false => StepMatch::Rejected,
        }
    }

    fn apply_external_event(
        &self,
        system: &Deployment,
        next: usize,
        state: &State,
    ) -> Option<State> {
        let mut state = state.clone();
        match self.expected[next] {
            ExpectedStep::NoChange => {}
            ExpectedStep::Edit(spec) => self.segment.set_desired_state(&mut state.desired, spec),
            // An empty ReplicaSet was garbage-collected and is now recreated.
            ExpectedStep::ReplicaSetWrite(Action::Write, set, recorded)
                if observe_replica_set(&state, set) == Some(recorded) => {}
            ExpectedStep::External(set, Phase::Unscheduled, _) => {
                system.step(&mut state, Action::DeletePending(set), &mut ())
            }
            ExpectedStep::External(revision, from, to) => state.nodes.apply_change(PodTransition {
                revision,
                group: 0,
                from: Some(from),
                to,
            }),
            _ => return None,
        }
        Some(state)
    }
}

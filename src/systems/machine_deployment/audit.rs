//! Checks that a recorded MachineDeployment rollout conforms to the model with stale caches.

use super::machine_set_planner::MachineCounts;
use super::{Action, Config, MachineDeployment, MachineHealth, ReconcileStep, State};
use crate::checker::conformance::StepMatch;
use crate::harness::audit::bounds::is_deleted_by_controller;
use crate::harness::audit::segment::{ConformanceChecker, ConformanceResult};
use crate::harness::audit::segment::{EventMapping, Segment};
use crate::kubernetes::rollout::strategy::StrategyType;
use crate::kubernetes::watch::{RevisionState, StateChange, WriteEvent};
use crate::kubernetes::watch::{WorkloadHistory, WorkloadSpec, WorkloadState};
use crate::kubernetes::{object::Kind, rollout::pods::Phase, rollout::revisions::Revision};
use crate::model::System;
use crate::planner::PlannerSet;

/// The part of a MachineSet's state that watch events show.
#[derive(Clone, Copy, PartialEq)]
struct ObservedState {
    /// `spec.replicas`, `status.replicas` and `status.availableReplicas`.
    counts: [u16; 3],
    machines: MachineCounts,
}

/// The model transition that one recorded event requires.
#[derive(Clone, Copy)]
enum ExpectedStep {
    /// A step after which the MachineSet matches the observation.
    MachineSet(Revision, ObservedState),
    /// Like `MachineSet`, but the environment can cause the change, so no action is required.
    External(Revision, ObservedState),
    Edit(WorkloadSpec),
    Nothing,
}

impl ExpectedStep {
    fn get_observation(self) -> Option<(Revision, ObservedState)> {
        match self {
            Self::MachineSet(set, state) | Self::External(set, state) => Some((set, state)),
            Self::Edit(_) | Self::Nothing => None,
        }
    }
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
    let is_move = |event: &WriteEvent| {
        matches!(&event.change, StateChange::Instance { from: Some(from), to: Some(to), .. }
            if from.revision != to.revision)
    };
    if segment.events.iter().any(is_move) {
        return ConformanceResult::Unsupported(
            "Machines move between MachineSets; conformance checking does not support in-place updates".to_owned(),
        );
    }
    let is_observable = |expected: &ExpectedStep| expected.get_observation().is_some();
    let checker = ConformanceChecker::new(&segment, start, map_change, is_observable);
    let instance_count = start.instances.len().try_into().unwrap_or(u16::MAX);
    let max_replicas = segment.find_max_replicas(start).max(instance_count);
    let create_system = |spec| build_system(max_replicas, spec);
    let create_state = |system: &MachineDeployment| build_state(system, &segment, start);
    segment.check_conformance(start, create_system, create_state, &checker)
}

fn build_system(replicas: u16, spec: WorkloadSpec) -> Result<MachineDeployment, String> {
    let mut config = Config {
        replicas: replicas.into(),
        max_surge: spec.limits.max_surge,
        max_unavailable: spec.limits.max_unavailable,
        ..Config::default()
    };
    config.environment.stale_cache = Some(true);
    let planners = &mut PlannerSet::default();
    let planner = planners.select_role(match spec.strategy_type {
        StrategyType::OnDelete => "capi-ondelete",
        _ => "capi-rolling",
    });
    MachineDeployment::with_planner(&config, planner, planners).map_err(|error| error.to_string())
}

fn build_state(system: &MachineDeployment, segment: &Segment, start: &WorkloadState) -> State {
    let mut state = system.create_steady_state();
    segment.set_desired_state(&mut state.desired, start.spec);
    for (index, revision) in (0..).zip(&segment.revisions) {
        let observation = observe_recording(start.get_revision(*revision));
        let [spec, replicas, available] = observation.counts;
        let set = state.machine_set_mut(index);
        (set.stored.spec, set.machines) = (spec, observation.machines);
        (set.stored.status.replicas, set.stored.status.available) = (replicas, available);
        let is_missing = !start.replica_sets.contains(revision);
        state.missing.set_membership(index, is_missing);
        system.step(&mut state, Action::Refresh(index), &mut ());
    }
    state
}

fn observe_recording(revision: &RevisionState) -> ObservedState {
    let set = &revision.replica_set;
    let machines = MachineCounts {
        starting: revision.count_instances(Phase::Starting),
        available: revision.count_instances(Phase::Ready),
        failed: revision.count_instances(Phase::Failed),
        deleting: revision.count_instances(Phase::Terminating),
        deleting_available: revision.count_instances(Phase::TerminatingAvailable),
    };
    let counts = [set.spec, set.replicas, set.available];
    ObservedState { counts, machines }
}

fn observe_model(state: &State, revision: Revision) -> ObservedState {
    let set = state.machine_set(revision);
    let (status, machines) = (set.stored.status, set.machines);
    let counts = [set.stored.spec, status.replicas, status.available];
    ObservedState { counts, machines }
}

fn map_change(segment: &Segment, state: &WorkloadState, change: &StateChange) -> ExpectedStep {
    let (revision, is_external) = match change {
        StateChange::Spec(spec) => return ExpectedStep::Edit(*spec),
        StateChange::Status(_) | StateChange::ReplicaSetDeleted(_) => return ExpectedStep::Nothing,
        StateChange::Scaled(set, _) | StateChange::ReplicaSetStatus(set, _) => (*set, false),
        StateChange::Instance { from, to, .. } => match (from, to) {
            (None, None) => return ExpectedStep::Nothing,
            (None, Some(instance)) | (Some(instance), None) => (instance.revision, false),
            (Some(from), Some(to)) => {
                let is_external = match (from.phase, to.phase) {
                    (Phase::Ready, Phase::Failed) | (Phase::Failed, Phase::Ready) => true,
                    (from, to) if !from.is_active() || to.is_active() => false,
                    (Phase::Failed, _) => true,
                    _ => !is_deleted_by_controller(Kind::MachineDeployment, state, change),
                };
                (from.revision, is_external)
            }
        },
    };
    let before = observe_recording(state.get_revision(revision));
    let mut observation = before;
    if let StateChange::Scaled(_, set) | StateChange::ReplicaSetStatus(_, set) = change {
        observation.counts = [set.spec, set.replicas, set.available];
    } else if let StateChange::Instance { from, to, .. } = change {
        let machines = &mut observation.machines;
        if let Some(from) = from {
            *get_count_mut(machines, from.phase) -= 1;
        }
        if let Some(to) = to {
            *get_count_mut(machines, to.phase) += 1;
        }
    }
    match (observation == before, is_external) {
        (true, _) => ExpectedStep::Nothing,
        (_, true) => ExpectedStep::External(segment.get_revision_index(revision), observation),
        (_, false) => ExpectedStep::MachineSet(segment.get_revision_index(revision), observation),
    }
}

fn get_count_mut(machines: &mut MachineCounts, phase: Phase) -> &mut u16 {
    match phase {
        Phase::Unscheduled | Phase::Starting => &mut machines.starting,
        Phase::Ready => &mut machines.available,
        Phase::Failed => &mut machines.failed,
        Phase::TerminatingAvailable => &mut machines.deleting_available,
        Phase::Terminating => &mut machines.deleting,
    }
}

impl ConformanceChecker<'_, ExpectedStep> {
    /// Whether the first pending write in `state` is the next recorded write or changes no spec.
    fn is_next_write(&self, next: usize, state: &State) -> bool {
        state.writes.first().is_none_or(|write| {
            write.spec == state.machine_set(write.revision).stored.spec
                || matches!(self.next_writes[next], Some(&StateChange::Scaled(set, recorded_set))
                    if (self.segment.get_revision_index(set), recorded_set.spec) == (write.revision, write.spec))
        })
    }

    /// Whether the reconcile in progress for `set` writes the next recorded status or no change.
    fn is_next_status(&self, next: usize, state: &State, set: Revision) -> bool {
        let change = self.next_statuses[usize::from(set)][next];
        let status = state.get_reconcile(set).map(|reconcile| reconcile.status);
        let (Some(status), Some(StateChange::ReplicaSetStatus(_, recorded))) = (status, change)
        else {
            return true;
        };
        status == state.machine_set(set).stored.status
            || (recorded.replicas, recorded.available) == (status.replicas, status.available)
    }
}

impl EventMapping<MachineDeployment> for ConformanceChecker<'_, ExpectedStep> {
    fn match_step(
        &self,
        _: &MachineDeployment,
        next: usize,
        before: &State,
        action: Action,
        after: &State,
    ) -> StepMatch {
        let expected = self.expected[next].get_observation();
        let is_changed = |&set: &Revision| observe_model(before, set) != observe_model(after, set);
        let mut changed_sets = before.revisions().filter(is_changed);
        if let Some(set) = changed_sets.next() {
            let is_expected = expected == Some((set, observe_model(after, set)));
            return match is_expected && changed_sets.next().is_none() {
                true => StepMatch::Observed,
                false => StepMatch::Rejected,
            };
        }
        let is_hidden = match action {
            Action::Read => self.is_next_write(next, after),
            Action::Crash => !self.is_next_write(next, before),
            // A reconcile that writes no status is observable only through the Machine it changes.
            Action::List(set, _) if expected.is_some_and(|expected| expected.0 == set) => true,
            Action::List(set, _) => self.is_next_status(next, after, set),
            Action::Continue(set, ReconcileStep::Crash) => !self.is_next_status(next, before, set),
            Action::Continue(_, ReconcileStep::Report | ReconcileStep::Error) => true,
            Action::Write | Action::Refresh(_) => true,
            _ => false,
        };
        match is_hidden {
            true => StepMatch::Hidden,
            false => StepMatch::Rejected,
        }
    }

    fn apply_external_event(
        &self,
        _: &MachineDeployment,
        next: usize,
        state: &State,
    ) -> Option<State> {
        let mut state = state.clone();
        match self.expected[next] {
            ExpectedStep::MachineSet(..) => return None,
            ExpectedStep::Nothing => {}
            ExpectedStep::Edit(spec) => self.segment.set_desired_state(&mut state.desired, spec),
            ExpectedStep::External(set, observation) => {
                state.machine_set_mut(set).machines = observation.machines;
                // The changed Machine may have been a victim of the reconcile in progress.
                if let Some(reconcile) = state.get_reconcile_mut(set) {
                    for health in MachineHealth::ALL {
                        let count = health.get_count_mut(&mut reconcile.victims);
                        *count = health.get_count(observation.machines).min(*count);
                    }
                }
            }
        }
        Some(state)
    }
}

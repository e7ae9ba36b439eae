//! Checks a recorded StatefulSet rollout for conformance to the model, with pooled nodes.
//!
//! A recording has no plans, so a write may be based on any read since the previous reconcile.

use super::planner::PodManagementPolicy::{OrderedReady, Parallel};
use super::{Action, Config, PodSlot, State, StatefulSet};
use crate::checker::conformance::StepMatch;
use crate::harness::audit::segment::{ConformanceResult, EventMapping, Segment};
use crate::kubernetes::rollout::strategy::StrategyType::{OnDelete, RollingUpdate};
use crate::kubernetes::rollout::{in_place::PodChange, pods::Phase};
use crate::kubernetes::scheduler::NodeGroups;
use crate::kubernetes::watch::{Instance, StateChange, WriteEvent};
use crate::kubernetes::watch::{WorkloadHistory, WorkloadSpec, WorkloadState};
use crate::{model::System, planner::PlannerSet};

/// A recorded change to a pod: its kind, its ordinal, and the slot before and after.
type PodEvent = (PodChange, u16, [PodSlot; 2]);

struct StatefulSetMapping<'a> {
    segment: &'a Segment<'a>,
    /// One entry per event of `segment`, which is `None` unless the event changes a pod.
    pod_events: Vec<Option<PodEvent>>,
}

pub fn check_conformance(
    workload: &WorkloadHistory,
    start: &WorkloadState,
    events: &[WriteEvent],
) -> ConformanceResult {
    use ConformanceResult::Diverges;
    let segment = &match Segment::with_single_strategy(workload, start, events) {
        Ok(segment) => segment,
        Err(result) => return result,
    };
    let changes = segment.events.iter().map(|event| &event.change);
    let changed_pods = changes.filter_map(|change| match change {
        StateChange::Instance { name, .. } => Some(name),
        _ => None,
    });
    let names = start.instances.keys().chain(changed_pods);
    let ordinals = names.map(|name| parse_ordinal(name, start.spec));
    let Some(ordinals) = ordinals.collect::<Option<Vec<_>>>() else {
        let reason = "a pod name has no ordinal suffix in the valid range";
        return ConformanceResult::Unsupported(reason.to_owned());
    };
    let min_slot_counts = ordinals.iter().map(|ordinal| ordinal.saturating_add(1));
    let slot_count = min_slot_counts.fold(segment.find_max_replicas(start), u16::max);

    let classify = |state: &WorkloadState, change: &_| to_pod_event(segment, state.spec, change);
    let mapping = StatefulSetMapping {
        segment,
        pod_events: segment.map_changes(start, classify),
    };
    let is_in_segment = |revision: &_| segment.revisions.contains(revision);
    let previous = start.status.current_revision.filter(is_in_segment);
    let current = segment.get_revision_index(previous.unwrap_or(start.spec.current));
    let is_current =
        |slot: PodSlot| slot.revision == current && slot.phase.is_some_and(Phase::is_active);
    let build_state = |system: &StatefulSet| {
        let mut state = system.build_initial_state(&NodeGroups::from_nodes([Default::default()]));
        for (&ordinal, pod) in ordinals.iter().zip(start.instances.values()) {
            state.set_slot(ordinal, to_slot(segment, Some(pod)));
        }
        state.current_revision = current;
        state.current_replicas =
            state.count_slots(is_current) * u16::from(system.uses_current_replicas());
        segment.set_desired_state(&mut state.desired, start.spec);
        state
    };
    let check_with_gate = |is_gate_enabled| {
        let build_system = |spec| build_system(spec, slot_count, is_gate_enabled);
        segment.check_conformance(start, build_system, build_state, &mapping)
    };

    // If there is a `rollingUpdate` block, the API server stores `maxUnavailable` if and only if
    // the feature gate is enabled. Otherwise both gate values are checked, and the result that
    // matches more events is used.
    let result = check_with_gate(start.spec.has_max_unavailable);
    match result {
        Diverges(index, _) if !start.spec.has_rolling_update => match check_with_gate(true) {
            Diverges(gated_index, _) if gated_index < index => result,
            gated_result => gated_result,
        },
        _ => result,
    }
}

fn parse_ordinal(pod_name: &str, spec: WorkloadSpec) -> Option<u16> {
    let number: u16 = pod_name.rsplit('-').next()?.parse().ok()?;
    number.checked_sub(spec.first_ordinal)
}

fn build_system(spec: WorkloadSpec, replicas: u16, gate: bool) -> Result<StatefulSet, String> {
    let is_rolling = spec.strategy_type == RollingUpdate;
    let is_parallel = spec.parallel;
    let limit = spec.limits.max_unavailable;
    let config = Config {
        replicas,
        policy: if is_parallel { Parallel } else { OrderedReady },
        strategy: if is_rolling { RollingUpdate } else { OnDelete },
        rolling_update_block: spec.has_rolling_update,
        partition: spec.partition.into(),
        max_unavailable: spec.has_max_unavailable.then_some(limit),
        max_unavailable_gate: Some(gate),
        ..Config::default()
    };
    StatefulSet::new(&config, &mut PlannerSet::default()).map_err(|error| error.to_string())
}

fn to_slot(segment: &Segment, pod: Option<&Instance>) -> PodSlot {
    PodSlot {
        phase: pod.map(|pod| pod.phase.to_in_place_phase()),
        revision: pod.map_or(0, |pod| segment.get_revision_index(pod.revision)),
        ..PodSlot::default()
    }
}

fn to_pod_event(segment: &Segment, spec: WorkloadSpec, change: &StateChange) -> Option<PodEvent> {
    let StateChange::Instance { name, from, to } = change else {
        return None;
    };
    let ordinal = parse_ordinal(name, spec)?;
    let [before, after] = [from, to].map(|pod| to_slot(segment, pod.as_ref()));
    let is_outdated = spec.strategy_type == RollingUpdate
        && ordinal >= spec.partition
        && before.revision != segment.get_revision_index(spec.current);
    let is_disrupted = to.as_ref().is_some_and(|pod| pod.disrupted);
    let is_deletable = (is_outdated || ordinal >= spec.replicas) && !is_disrupted;
    let kind = match PodChange::from_phases(before.phase, after.phase, is_deletable) {
        PodChange::Create => PodChange::Create,
        _ if after.has_pod() && before.revision != after.revision => PodChange::Invalid,
        kind => kind,
    };
    Some((kind, ordinal, [before, after]))
}

impl EventMapping<StatefulSet> for StatefulSetMapping<'_> {
    fn match_step(
        &self,
        _: &StatefulSet,
        index: usize,
        _: &State,
        action: Action,
        after: &State,
    ) -> StepMatch {
        if matches!(action, Action::Plan | Action::Crash) {
            return StepMatch::Hidden;
        }
        let Some((kind, ordinal, [from, to])) = self.pod_events[index] else {
            return StepMatch::Rejected;
        };
        let expected_action = match kind {
            PodChange::Create => Action::Create(ordinal),
            PodChange::Delete => Action::Delete(ordinal, 0),
            PodChange::Step(build_step) => Action::Pod(ordinal, build_step(from.revision, 0)),
            _ => return StepMatch::Rejected,
        };
        let slot = after.get_slot(ordinal);
        match (action, slot.phase, slot.revision) == (expected_action, to.phase, to.revision) {
            true => StepMatch::Observed,
            false => StepMatch::Rejected,
        }
    }

    fn apply_external_event(&self, _: &StatefulSet, index: usize, state: &State) -> Option<State> {
        let segment = self.segment;
        let mut state = state.clone();
        match (&segment.events[index].change, self.pod_events[index]) {
            (&StateChange::Spec(spec), _) => segment.set_desired_state(&mut state.desired, spec),
            (_, Some((PodChange::External, ordinal, [_, slot]))) => state.set_slot(ordinal, slot),
            (_, None | Some((PodChange::Unchanged, ..))) => {}
            _ => return None,
        }
        Some(state)
    }
}

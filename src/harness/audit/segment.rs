//! Splits a rollout into segments: a model supports `MAX_REVISIONS` revisions and one strategy.

use std::mem::{Discriminant, discriminant};
use std::ops::Range;

use crate::checker::conformance::{self, Divergence, Recording, StepMatch};
use crate::formatting::format_count;
use crate::kubernetes::rollout::edits::DesiredState;
use crate::kubernetes::rollout::revisions::MAX_REVISIONS;
use crate::kubernetes::watch::{Revision, StateChange, WorkloadHistory};
use crate::kubernetes::watch::{WorkloadSpec, WorkloadState, WriteEvent};
use crate::model::System;

/// Checks the longest prefix of the events that fits one model, starting from the given state.
pub type ConformanceFn = fn(&WorkloadHistory, &WorkloadState, &[WriteEvent]) -> ConformanceResult;

pub enum ConformanceResult {
    /// This many events conform: at least one, unless there are none.
    Conforms(usize),
    /// The index of the first event that matches no model step, and the reason.
    Diverges(usize, String),
    /// The recording uses a feature that the model does not support, and the reason.
    Unsupported(String),
}

impl From<Divergence> for ConformanceResult {
    fn from(divergence: Divergence) -> Self {
        let mut reason = "no enabled model action matches this event".to_owned();
        if let Some(depth) = divergence.backtrack_depth {
            let events = format_count(depth, "event");
            reason += &format!(", for any cache read in the preceding {events}");
        }
        Self::Diverges(divergence.event, reason)
    }
}

pub fn check_all_segments(
    check_segment: ConformanceFn,
    workload: &WorkloadHistory,
    start: &WorkloadState,
    events: &[WriteEvent],
) -> ConformanceResult {
    let mut state = start.clone();
    let mut checked_count = 0;
    let mut exempted_writes = Vec::new();
    while checked_count < events.len() {
        let rest = &events[checked_count..];
        let count = match check_segment(workload, &state, rest) {
            ConformanceResult::Conforms(count) => {
                exempted_writes.clear();
                count
            }
            ConformanceResult::Diverges(index, reason) => {
                // In mid-rollout, the first write of each type may be based on a read that precedes
                // the segment, so it is exempt from the check.
                let write = classify_replica_set_write(&rest[index]);
                let mut earlier_writes = rest[..index].iter().map(classify_replica_set_write);
                let is_first = !exempted_writes.contains(&write)
                    && !earlier_writes.any(|earlier| earlier == write);
                if write.is_none() || !is_first || state.is_complete(workload.kind) {
                    return ConformanceResult::Diverges(checked_count + index, reason);
                }
                exempted_writes.push(write);
                index + 1
            }
            unsupported => return unsupported,
        };
        state.apply_events(&rest[..count]);
        checked_count += count;
    }
    ConformanceResult::Conforms(checked_count)
}

/// Returns the type (spec or status) and the revision of a ReplicaSet or MachineSet write.
fn classify_replica_set_write(event: &WriteEvent) -> Option<(Discriminant<StateChange>, Revision)> {
    let (StateChange::Scaled(revision, _) | StateChange::ReplicaSetStatus(revision, _)) =
        event.change
    else {
        return None;
    };
    Some((discriminant(&event.change), revision))
}

/// Longest prefix of the events that uses at most `MAX_REVISIONS` revisions.
pub struct Segment<'a> {
    pub events: &'a [WriteEvent],
    /// The recorded revision for each model revision, oldest ReplicaSet or MachineSet first.
    pub revisions: Vec<Revision>,
}

impl<'a> Segment<'a> {
    pub fn new(
        workload: &WorkloadHistory,
        start: &WorkloadState,
        events: &'a [WriteEvent],
    ) -> Result<Self, ConformanceResult> {
        let mut revisions: Vec<_> = start.active.keys().copied().collect();
        let mut add_revision = |revision: Revision| {
            let is_new = !revisions.contains(&revision);
            let fits = revisions.len() + usize::from(is_new) <= MAX_REVISIONS;
            revisions.extend((is_new && fits).then_some(revision));
            fits
        };
        let initial_state_fits = add_revision(start.spec.current);
        let fits =
            |event: &&WriteEvent| get_changed_revision(&event.change).is_none_or(&mut add_revision);
        let length = events.iter().take_while(fits).count();
        if !initial_state_fits || length == 0 {
            let reason = format!("more than {MAX_REVISIONS} revisions are in use at once");
            return Err(ConformanceResult::Unsupported(reason));
        }
        let set = |revision: Revision| &workload.revisions[revision].replica_set;
        revisions.sort_by_key(|&revision| (set(revision).is_none(), set(revision)));
        let events = &events[..length];
        Ok(Self { events, revisions })
    }

    /// The strategy is part of the system and not of the state, so at each strategy change the
    /// state is transferred to a new system.
    pub fn check_conformance<S: System>(
        &self,
        start: &WorkloadState,
        build_system: impl Fn(WorkloadSpec) -> Result<S, String>,
        build_first_state: impl Fn(&S) -> S::State,
        mapping: &impl EventMapping<S>,
    ) -> ConformanceResult {
        let mut spec = start.spec;
        let mut first = 0;
        let mut state = None;
        while first < self.events.len() {
            let system = match build_system(spec) {
                Ok(system) => system,
                Err(reason) => return ConformanceResult::Unsupported(reason),
            };
            let strategy = (spec.strategy_type, spec.limits);
            let changes_strategy = |new: WorkloadSpec| (new.strategy_type, new.limits) != strategy;
            let events = take_until_spec(&self.events[first..], changes_strategy);
            let before = state.unwrap_or_else(|| build_first_state(&system));
            let span = StrategySpan {
                system: &system,
                mapping,
                events: first..first + events.len(),
            };
            match conformance::check_conformance(&system, vec![before], &span) {
                Ok(last) => state = Some(last),
                Err(mut divergence) => {
                    divergence.event += first;
                    return divergence.into();
                }
            }
            spec = events.last().and_then(WriteEvent::get_spec).unwrap_or(spec);
            first += events.len();
        }
        ConformanceResult::Conforms(first)
    }

    /// Like [`Self::new`], but ends at the first spec change to a field other than `replicas` or
    /// the template, since those fields configure the system.
    pub fn with_single_strategy(
        workload: &WorkloadHistory,
        start: &WorkloadState,
        events: &'a [WriteEvent],
    ) -> Result<Self, ConformanceResult> {
        let changes_system = |mut new: WorkloadSpec| {
            new.replicas = start.spec.replicas;
            new.current = start.spec.current;
            new != start.spec
        };
        Self::new(workload, start, take_until_spec(events, changes_system))
    }

    pub fn set_desired_state(&self, desired: &mut DesiredState, spec: WorkloadSpec) {
        desired.replicas = spec.replicas;
        desired.current = self.get_revision_index(spec.current);
        desired.revisions = self.revisions.len() as u8;
        desired.paused = spec.paused;
    }

    /// Returns the model's index for `revision`, which must occur in this segment.
    pub fn get_revision_index(&self, revision: Revision) -> u8 {
        let index = self.revisions.iter().position(|&other| other == revision);
        index.expect("the segment contains the revision") as u8
    }

    pub fn find_max_replicas(&self, start: &WorkloadState) -> u16 {
        let specs = self.events.iter().filter_map(WriteEvent::get_spec);
        specs.fold(start.spec.replicas, |max, spec| max.max(spec.replicas))
    }

    /// Calls `read` with each change and the state before it.
    pub fn map_changes<T>(
        &self,
        start: &WorkloadState,
        mut read: impl FnMut(&WorkloadState, &StateChange) -> T,
    ) -> Vec<T> {
        let mut state = start.clone();
        let next = |event: &WriteEvent| {
            let item = read(&state, &event.change);
            state.apply_change(&event.change);
            item
        };
        self.events.iter().map(next).collect()
    }

    /// Returns, for each event, the first change at or after it that satisfies `predicate`. The
    /// search can skip unobserved steps that do not lead to that change.
    pub fn find_next_changes(
        &self,
        predicate: impl Fn(usize, &StateChange) -> bool,
    ) -> Vec<Option<&'a StateChange>> {
        let mut changes = Vec::new();
        for (index, WriteEvent { change, .. }) in self.events.iter().enumerate() {
            if predicate(index, change) {
                changes.resize(index + 1, Some(change));
            }
        }
        changes.resize(self.events.len(), None);
        changes
    }
}

/// Returns `events` up to and including the first spec change that satisfies `predicate`.
fn take_until_spec(
    events: &[WriteEvent],
    predicate: impl Fn(WorkloadSpec) -> bool,
) -> &[WriteEvent] {
    let is_last = |event: &WriteEvent| event.get_spec().is_some_and(&predicate);
    events.split_inclusive(is_last).next().unwrap_or_default()
}

/// Precomputed data for checking one segment. Each list has one entry per event.
pub struct ConformanceChecker<'a, Expected> {
    pub segment: &'a Segment<'a>,
    /// The model step that each event must match.
    pub expected: Vec<Expected>,
    pub next_writes: Vec<Option<&'a StateChange>>,
    /// One list per model revision.
    pub next_statuses: Vec<Vec<Option<&'a StateChange>>>,
}

impl<'a, Expected> ConformanceChecker<'a, Expected> {
    /// `next_writes` includes a `Scaled` change only if `is_observable` accepts its expected step.
    pub fn new(
        segment: &'a Segment,
        start: &WorkloadState,
        expected: fn(&Segment, &WorkloadState, &StateChange) -> Expected,
        is_observable: fn(&Expected) -> bool,
    ) -> Self {
        let expected = segment.map_changes(start, |state, change| expected(segment, state, change));
        let find_statuses = |&revision: &Revision| {
            let is_status = |_, change: &StateChange| matches!(*change, StateChange::ReplicaSetStatus(set, _) if set == revision);
            segment.find_next_changes(is_status)
        };
        Self {
            segment,
            next_writes: segment.find_next_changes(|index, change| {
                matches!(change, StateChange::Scaled(..)) && is_observable(&expected[index])
            }),
            next_statuses: segment.revisions.iter().map(find_statuses).collect(),
            expected,
        }
    }
}

/// A [`Recording`] of a whole segment, parameterized by the current system.
pub trait EventMapping<S: System> {
    fn match_step(
        &self,
        system: &S,
        next: usize,
        before: &S::State,
        action: S::Action,
        after: &S::State,
    ) -> StepMatch;
    fn apply_external_event(&self, system: &S, next: usize, state: &S::State) -> Option<S::State>;
}

/// The range of a segment's events that is checked against one system.
struct StrategySpan<'a, S, M> {
    system: &'a S,
    mapping: &'a M,
    events: Range<usize>,
}

impl<S: System, M: EventMapping<S>> Recording<S> for StrategySpan<'_, S, M> {
    fn count_events(&self) -> usize {
        self.events.len()
    }

    fn match_step(
        &self,
        next: usize,
        before: &S::State,
        action: S::Action,
        after: &S::State,
    ) -> StepMatch {
        let next = self.events.start + next;
        M::match_step(self.mapping, self.system, next, before, action, after)
    }

    fn apply_external_event(&self, next: usize, state: &S::State) -> Option<S::State> {
        M::apply_external_event(self.mapping, self.system, self.events.start + next, state)
    }
}

fn get_changed_revision(change: &StateChange) -> Option<Revision> {
    match change {
        StateChange::Spec(spec) => Some(spec.current),
        StateChange::Scaled(revision, _) | StateChange::ReplicaSetStatus(revision, _) => {
            Some(*revision)
        }
        StateChange::Instance { from, to, .. } => Some(to.as_ref().or(from.as_ref())?.revision),
        StateChange::Status(_) | StateChange::ReplicaSetDeleted(_) => None,
    }
}

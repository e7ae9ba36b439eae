//! Converts the watch events of one workload's objects into a sequence of atomic changes.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::{sync::Arc, time::SystemTime};

use super::state::{Instance, ReplicaSetState, Revision, StateChange, WriteEvent};
use super::state::{WorkloadHistory, WorkloadSpec, WorkloadState};
use super::watch_event::{EventType, WatchEvent};
use super::watch_event::{ObservedInstance, ObservedObject, ObservedReplicaSet, ObservedWorkload};
use super::{revisions::RevisionIndex, template::RecordedTemplate};
use crate::kubernetes::{object::Kind, rollout::pods::Phase};

struct HistoryBuilder {
    revisions: RevisionIndex,
    template: Arc<RecordedTemplate>,
    state: WorkloadState,
    events: Vec<WriteEvent>,
    version: u64,
    time: Option<SystemTime>,
    has_min_ready_seconds: bool,
    /// With `minReadySeconds`, the pods that are ready but not yet available, oldest first.
    awaiting_min_ready: VecDeque<Arc<str>>,
    /// With `minReadySeconds`, the future statuses of each ReplicaSet and their `resourceVersion`s.
    future_statuses: HashMap<Arc<str>, VecDeque<(u64, ReplicaSetState)>>,
}

/// `watch_events` must be sorted and end before the workload's deletion. Returns `None` if they
/// include no event for the workload object itself.
pub fn build_history(
    title: String,
    watch_events: &[&WatchEvent],
    last_versions: BTreeMap<Kind, u64>,
) -> Option<WorkloadHistory> {
    let workload_events = watch_events.iter().filter_map(|event| match &event.body {
        ObservedObject::Workload(observed) => Some((event, observed)),
        _ => None,
    });
    let (first_event, first) = workload_events.clone().next()?;
    let mut history = HistoryBuilder {
        revisions: RevisionIndex::default(),
        template: first.template.clone(),
        state: WorkloadState::new(first.spec),
        events: Vec::new(),
        version: 0,
        time: None,
        has_min_ready_seconds: false,
        awaiting_min_ready: VecDeque::new(),
        future_statuses: HashMap::new(),
    };
    for (_, observed) in workload_events {
        history.revisions.index_workload(observed);
        history.has_min_ready_seconds |= observed.has_min_ready_seconds;
    }
    if history.has_min_ready_seconds {
        history.collect_future_statuses(watch_events);
    }

    // Each watch starts with a list, whose objects may have any earlier `resourceVersion`.
    let last_listed = watch_events.iter().rposition(|event| event.was_listed);
    let list_length = last_listed.map_or(0, |index| index + 1);
    let after_list = watch_events[list_length..].iter();
    let added = after_list.take_while(|event| event.r#type == EventType::Added);
    let (initial_events, later_events) = watch_events.split_at(list_length + added.count());
    let mut initial_events = initial_events.to_vec();
    initial_events.sort_by_key(|event| event.kind);
    for event in initial_events {
        history.process_event(event);
    }
    for (revision, active) in history.state.active.clone() {
        history.mark_pods_available(revision, active.replica_set.available);
    }
    let start = history.state.clone();
    history.events.clear();
    for event in later_events {
        history.process_event(event);
    }
    Some(WorkloadHistory {
        kind: first_event.kind,
        title,
        name: first_event.name.clone(),
        strategy_path: first.strategy_path,
        revisions: history.revisions.into_revisions(),
        start,
        events: history.events,
        has_min_ready_seconds: history.has_min_ready_seconds,
        last_versions,
    })
}

impl HistoryBuilder {
    fn collect_future_statuses(&mut self, watch_events: &[&WatchEvent]) {
        let get_counts = |set: ReplicaSetState| (set.replicas, set.available);
        for event in watch_events {
            if let ObservedObject::ReplicaSet(ObservedReplicaSet { state, .. }) = event.body {
                let name = event.name.clone();
                let statuses = self.future_statuses.entry(name).or_default();
                if statuses.back().map(|&(_, last)| get_counts(last)) != Some(get_counts(state)) {
                    statuses.push_back((event.version, state));
                }
            }
        }
    }

    fn emit_change(&mut self, change: StateChange) {
        self.state.apply_change(&change);
        self.events.push(WriteEvent {
            version: self.version,
            time: self.time,
            change,
        });
    }

    fn process_event(&mut self, event: &WatchEvent) {
        self.version = event.version;
        self.time = self.time.max(event.time);
        match &event.body {
            ObservedObject::Workload(observed) => self.process_workload(observed),
            ObservedObject::ReplicaSet(observed) => self.process_replica_set(event, observed),
            ObservedObject::Instance(observed) => self.process_instance(event, observed),
        }
        let set = match (&event.body, &event.controller) {
            (ObservedObject::Instance(_), Some((_, set))) => set,
            _ => &event.name,
        };
        if let Some(statuses) = self.future_statuses.get_mut(set)
            && let Some(revision) = self.revisions.find_by_name(set)
        {
            statuses.drain(..statuses.partition_point(|&(version, _)| version <= event.version));
            let available = statuses.front().map_or(0, |(_, next)| next.available);
            self.mark_pods_available(revision, available);
        }
    }

    fn update_spec(&mut self, mut spec: WorkloadSpec) {
        spec.current = self.revisions.resolve_template(&self.template);
        if spec != self.state.spec {
            self.emit_change(StateChange::Spec(spec));
        }
    }

    fn process_workload(&mut self, observed: &ObservedWorkload) {
        self.template = observed.template.clone();
        self.update_spec(observed.spec);
        let revisions = &self.revisions;
        let mut status = observed.status;
        status.update_revision = revisions.find_by_generation(observed.observed_generation);
        status.current_revision = revisions.find_by_name(&observed.current_revision);
        if status != self.state.status {
            self.emit_change(StateChange::Status(status));
        }
    }

    fn process_replica_set(&mut self, event: &WatchEvent, observed: &ObservedReplicaSet) {
        let existing = &self.state.replica_sets;
        let revisions = &mut self.revisions;
        let revision = revisions.resolve_replica_set(&event.name, observed, existing);
        if event.r#type == EventType::Deleted {
            return self.emit_change(StateChange::ReplicaSetDeleted(revision));
        }
        self.update_spec(self.state.spec);
        let before = self.state.get_revision(revision).replica_set;
        let mut scaled = before;
        scaled.spec = observed.state.spec;
        scaled.size_annotations = observed.state.size_annotations;
        if scaled != before || !self.state.replica_sets.contains(&revision) {
            self.emit_change(StateChange::Scaled(revision, scaled));
        }
        if observed.state != scaled {
            self.emit_change(StateChange::ReplicaSetStatus(revision, observed.state));
        }
    }

    /// Marks pods of `revision` as available, oldest first, until their count is `available`. The
    /// count comes from a ReplicaSet status, because no event marks the end of `minReadySeconds`.
    fn mark_pods_available(&mut self, revision: Revision, available: u16) {
        while self.state.get_revision(revision).count_ready_instances() < available {
            let has_revision = |name: &Arc<str>| self.state.instances[name].revision == revision;
            let index = self.awaiting_min_ready.iter().position(has_revision);
            let Some(name) = index.and_then(|index| self.awaiting_min_ready.remove(index)) else {
                break;
            };
            let mut pod = self.state.instances[&name].clone();
            pod.phase = Phase::Ready;
            self.update_instance(&name, Some(pod));
        }
    }

    fn process_instance(&mut self, event: &WatchEvent, observed: &ObservedInstance) {
        let name = &event.name;
        let revision = match &event.controller {
            Some((Kind::ReplicaSet | Kind::MachineSet, set)) => self.revisions.resolve_owner(set),
            _ => self.revisions.resolve_pod(observed),
        };
        let before = self.state.instances.get(name).map(|known| known.phase);
        let becomes_ready = observed.phase == Some(Phase::Ready) && before != observed.phase;
        let is_awaiting_min_ready = self.has_min_ready_seconds && becomes_ready;
        let phase = match (before, observed.phase) {
            (Some(Phase::Ready | Phase::Failed), Some(Phase::Starting)) => Some(Phase::Failed),
            (Some(Phase::Failed), _) if is_awaiting_min_ready => before,
            _ if is_awaiting_min_ready => Some(Phase::Starting),
            (_, phase) => phase,
        };
        let is_deleted = event.r#type == EventType::Deleted;
        if !is_awaiting_min_ready || is_deleted {
            self.awaiting_min_ready.retain(|other| other != name);
        } else if !self.awaiting_min_ready.contains(name) {
            self.awaiting_min_ready.push_back(name.clone());
        }

        // One API write may correspond to several phase transitions in the models.
        let is_machine = event.kind == Kind::Machine;
        let is_terminating = is_deleted || phase == Some(Phase::Terminating);
        let implied_phase = match before {
            None if is_deleted => return,
            None if !is_machine && phase == Some(Phase::Starting) => Some(Phase::Unscheduled),
            Some(Phase::Ready) if is_machine && is_terminating => Some(Phase::TerminatingAvailable),
            _ => None,
        };
        let last_phase = match is_deleted {
            true => (before != Some(Phase::Unscheduled)).then_some(Phase::Terminating),
            false => phase,
        };
        for phase in implied_phase.into_iter().chain(last_phase) {
            let instance = Instance {
                revision,
                phase,
                node: observed.node.clone(),
                disrupted: observed.disrupted,
                scheduler_message: observed.scheduler_message.clone(),
            };
            self.update_instance(name, Some(instance));
        }
        if is_deleted || phase.is_none() {
            self.update_instance(name, None);
        }
    }

    fn update_instance(&mut self, name: &Arc<str>, to: Option<Instance>) {
        let from = self.state.instances.get(name).cloned();
        if from != to {
            let name = name.clone();
            self.emit_change(StateChange::Instance { name, from, to });
        }
    }
}

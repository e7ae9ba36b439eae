//! The recorded state of a workload, and the changes to that state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use super::template::RecordedTemplate;
use crate::kubernetes::object::Kind;
use crate::kubernetes::rollout::{bounds::RollingLimits, pods::Phase, strategy::StrategyType};

/// An index into [`WorkloadHistory::revisions`].
pub type Revision = usize;

pub struct WorkloadHistory {
    pub kind: Kind,
    /// For example `Deployment shop/web`.
    pub title: String,
    pub name: Arc<str>,
    /// The dotted path of the strategy in the workload object.
    pub strategy_path: &'static str,
    /// In order of first appearance.
    pub revisions: Vec<RevisionInfo>,
    /// The state after the initial lists of all watches.
    pub start: WorkloadState,
    pub events: Vec<WriteEvent>,
    /// Whether a Deployment sets `minReadySeconds`, which delays availability after readiness.
    pub has_min_ready_seconds: bool,
    /// The `resourceVersion` of the last event of each kind in the recording.
    pub last_versions: BTreeMap<Kind, u64>,
}

/// One template of a workload.
#[derive(Clone, Default)]
pub struct RevisionInfo {
    /// The name shown in traces.
    pub name: String,
    /// `None` if only the revision's instances were recorded.
    pub template: Option<Arc<RecordedTemplate>>,
    /// Creation time and name of the ReplicaSet or MachineSet: the controllers' sort key.
    pub replica_set: Option<(Option<SystemTime>, Arc<str>)>,
}

/// One write to the API server.
#[derive(Clone, Debug)]
pub struct WriteEvent {
    /// The `resourceVersion` of the write.
    pub version: u64,
    /// The latest timestamp in any object up to this write.
    pub time: Option<SystemTime>,
    pub change: StateChange,
}

impl WriteEvent {
    pub fn get_spec(&self) -> Option<WorkloadSpec> {
        match self.change {
            StateChange::Spec(spec) => Some(spec),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum StateChange {
    Spec(WorkloadSpec),
    Status(WorkloadStatus),
    /// A ReplicaSet or MachineSet is created, or its `spec.replicas` or size annotations change.
    Scaled(Revision, ReplicaSetState),
    ReplicaSetStatus(Revision, ReplicaSetState),
    /// An empty ReplicaSet or MachineSet is deleted.
    ReplicaSetDeleted(Revision),
    /// `from` is `None` for a creation, and `to` for a deletion.
    Instance {
        name: Arc<str>,
        from: Option<Instance>,
        to: Option<Instance>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkloadSpec {
    /// For a DaemonSet, `status.desiredNumberScheduled`.
    pub replicas: u16,
    pub current: Revision,
    pub strategy_type: StrategyType,
    /// The effective `maxSurge` and `maxUnavailable` of the strategy.
    pub limits: RollingLimits,
    pub paused: bool,
    /// StatefulSet only.
    pub partition: u16,
    /// Whether a StatefulSet's `podManagementPolicy` is `Parallel`.
    pub parallel: bool,
    /// A StatefulSet's `ordinals.start`.
    pub first_ordinal: u16,
    /// Whether a StatefulSet has a `rollingUpdate` block.
    pub has_rolling_update: bool,
    /// Whether `maxUnavailable` is set explicitly.
    pub has_max_unavailable: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WorkloadStatus {
    /// Whether `observedGeneration` has reached `generation`.
    pub is_observed: bool,
    /// The revision that `updated` counts, if known.
    pub update_revision: Option<Revision>,
    /// A StatefulSet's `currentRevision`.
    pub current_revision: Option<Revision>,
    pub replicas: u16,
    pub updated: u16,
    pub available: u16,
}

/// A ReplicaSet or MachineSet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReplicaSetState {
    pub spec: u16,
    /// A ReplicaSet's `desired-replicas` and `max-replicas` annotations, or 0 if `spec` is 0.
    pub size_annotations: [u16; 2],
    /// `status.replicas`.
    pub replicas: u16,
    pub available: u16,
}

/// A pod or a Machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    pub revision: Revision,
    pub phase: Phase,
    /// `spec.nodeName`, or the target node of an unscheduled DaemonSet pod.
    pub node: Option<Arc<str>>,
    /// The pod has the `DisruptionTarget` condition: it was evicted or preempted.
    pub disrupted: bool,
    /// The `PodScheduled` condition's message, for an unscheduled pod.
    pub scheduler_message: Option<Arc<str>>,
}

#[derive(Clone, Debug)]
pub struct WorkloadState {
    pub spec: WorkloadSpec,
    pub status: WorkloadStatus,
    /// The revisions that have a ReplicaSet or MachineSet.
    pub replica_sets: BTreeSet<Revision>,
    /// The revisions that have instances, or nonzero `spec.replicas` or `status.replicas`.
    pub active: BTreeMap<Revision, RevisionState>,
    pub instances: BTreeMap<Arc<str>, Instance>,
}

/// The ReplicaSet or MachineSet of one revision, and its instances.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RevisionState {
    pub replica_set: ReplicaSetState,
    /// Instance names, indexed by [`Phase`].
    pub names: [BTreeSet<Arc<str>>; 6],
}

impl RevisionState {
    pub fn count_instances(&self, phase: Phase) -> u16 {
        u16::try_from(self.names[phase as usize].len()).unwrap_or(u16::MAX)
    }

    pub fn count_ready_instances(&self) -> u16 {
        self.count_instances(Phase::Ready)
    }

    /// Counts the instances that are not terminating.
    pub fn count_active_instances(&self) -> u16 {
        let phases = Phase::ALL.into_iter().filter(|phase| phase.is_active());
        let counts = phases.map(|phase| self.count_instances(phase));
        counts.fold(0, u16::saturating_add)
    }

    pub fn count_terminating_instances(&self) -> u16 {
        self.count_instances(Phase::Terminating)
            .saturating_add(self.count_instances(Phase::TerminatingAvailable))
    }
}

impl WorkloadState {
    pub fn new(spec: WorkloadSpec) -> Self {
        Self {
            spec,
            status: WorkloadStatus::default(),
            replica_sets: BTreeSet::new(),
            active: BTreeMap::new(),
            instances: BTreeMap::new(),
        }
    }

    /// Returns an empty state if `revision` is not active.
    pub fn get_revision(&self, revision: Revision) -> &RevisionState {
        static EMPTY: LazyLock<RevisionState> = LazyLock::new(RevisionState::default);
        self.active.get(&revision).unwrap_or(&EMPTY)
    }

    pub fn sum_over_revisions(&self, count: impl Fn(&RevisionState) -> u16) -> i64 {
        self.active.values().map(count).map(i64::from).sum()
    }

    pub fn apply_events(&mut self, events: &[WriteEvent]) {
        for event in events {
            self.apply_change(&event.change);
        }
    }

    pub fn apply_change(&mut self, change: &StateChange) {
        match change {
            StateChange::Spec(spec) => {
                self.spec = *spec;
                self.status.is_observed = false;
            }
            StateChange::Status(status) => self.status = *status,
            StateChange::Scaled(revision, set) | StateChange::ReplicaSetStatus(revision, set) => {
                self.replica_sets.insert(*revision);
                self.active.entry(*revision).or_default().replica_set = *set;
            }
            StateChange::ReplicaSetDeleted(revision) => {
                self.replica_sets.remove(revision);
                self.active.entry(*revision).or_default().replica_set = ReplicaSetState::default();
            }
            StateChange::Instance { name, to, .. } => {
                if let Some(from) = self.instances.remove(name) {
                    self.get_names_mut(&from).remove(name);
                }
                if let Some(to) = to {
                    self.get_names_mut(to).insert(name.clone());
                    self.instances.insert(name.clone(), to.clone());
                }
            }
        }
        let empty = RevisionState::default();
        self.active.retain(|_, active| *active != empty);
    }

    fn get_names_mut(&mut self, instance: &Instance) -> &mut BTreeSet<Arc<str>> {
        &mut self.active.entry(instance.revision).or_default().names[instance.phase as usize]
    }

    /// Whether exactly `replicas` instances exist, all are ready, and the set statuses agree.
    /// Instances below `partition` may have an old revision.
    pub fn is_complete(&self, kind: Kind) -> bool {
        let replicas = self.spec.replicas;
        let current = self.get_revision(self.spec.current);
        let is_status_current = |active: &RevisionState| {
            let set = active.replica_set;
            [set.spec, set.replicas, set.available] == [active.count_active_instances(); 3]
        };
        self.instances.len() == usize::from(replicas)
            && self.sum_over_revisions(RevisionState::count_ready_instances) == i64::from(replicas)
            && current.count_active_instances() >= replicas.saturating_sub(self.spec.partition)
            && (kind.get_replica_set_kind().is_none()
                || self.active.values().all(is_status_current))
    }
}

//! State of the `machine-deployment` system.

use super::machine_set_planner::{CreateFailure, MachineCounts, RemovalCounts};
use crate::kubernetes::rollout::revisions::{MAX_REVISIONS, Revision, RevisionSet};
use crate::kubernetes::rollout::writes::PendingWrites;
use crate::kubernetes::rollout::{bounds::BoundRelaxation, edits::DesiredState};
use crate::planner::ReplicaCount;

/// One MachineDeployment with its MachineSets, Machines and environment.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct State {
    pub machine_sets: [MachineSet; MAX_REVISIONS],
    pub desired: DesiredState,
    /// Pending writes of the MachineDeployment's reconcile.
    pub writes: WriteQueue,
    pub relaxation: BoundRelaxation,
    /// The revision annotation, which determines the MachineSet that may remediate.
    pub annotated_revision: Revision,
    /// Revisions without a MachineSet. Tracked only where that differs from an empty MachineSet.
    pub missing: RevisionSet,
    /// MachineSets in creation order, which a rollback to a missing revision changes.
    pub by_age: [Revision; MAX_REVISIONS],
    /// MachineSets whose Machines the update extension cannot update in place.
    pub non_updatable: RevisionSet,
    pub faults: FaultState,
    /// `Some` only with `staleCache`.
    pub races: Option<Box<RaceState>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FaultState {
    pub failures_left: u8,
    pub blocked_drains_left: u8,
    pub strategy_changes_left: u8,
    /// MachineSets that cannot create Machines.
    pub blocked: RevisionSet,
    /// The cause of `blocked`. Stays `Some` after `Unblock`, which limits `Unblock` to one use.
    pub create_failure: Option<CreateFailure>,
}

/// The informer cache and the MachineSet reconciles in progress.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RaceState {
    pub cached: [MachineSetObject; MAX_REVISIONS],
    /// For each MachineSet, the number of acknowledged moves not yet in the informer cache.
    pub uncached_acks: [u16; MAX_REVISIONS],
    pub cached_revision: Revision,
    pub reconciles: [Option<PendingReconcile>; MAX_REVISIONS],
}

/// The remaining writes of a MachineSet reconcile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PendingReconcile {
    pub create_count: u16,
    /// Machines selected for deletion, by their current health.
    pub victims: RemovalCounts,
    /// Victims that `status` counts as available. Up to Cluster API v1.13 a reconcile reads its
    /// victims again after deleting them, which may correct `status`.
    pub overcounted: u16,
    /// Victims that became available after the list call.
    pub undercounted: u16,
    /// The status to write as the last step of the reconcile.
    pub status: MachineSetStatus,
    pub has_written: bool,
}

/// State of one revision. All zeros until its MachineSet is scaled up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct MachineSet {
    /// The actual Machines, which the status may lag behind.
    pub machines: MachineCounts,
    /// The object in the API server.
    pub stored: MachineSetObject,
    pub moved_in: MovedMachines,
    /// Number of deleting Machines whose drain never finishes.
    pub blocked_drains: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct MachineSetObject {
    pub spec: u16,
    pub status: MachineSetStatus,
    pub annotations: Annotations,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct MachineSetStatus {
    pub replicas: u16,
    pub available: u16,
    /// `status.upToDateReplicas`. Only with in-place updates.
    pub up_to_date: u16,
    /// Ready but not available. This and the following fields exist only for external planners.
    pub only_ready: u16,
    /// `status.observedGeneration` is less than `metadata.generation`.
    pub unobserved: bool,
    /// The status has never been written.
    pub unset: bool,
}

/// Annotations that the MachineDeployment writes on a MachineSet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Annotations {
    /// `disable-machine-create`.
    pub no_create: bool,
    /// `move-machines-to-machineset`.
    pub move_to: Option<Revision>,
    /// `receive-machines-from-machinesets`.
    pub receive_from: RevisionSet,
}

/// Received Machines whose update has not finished. `MachineCounts::starting` includes them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MovedMachines {
    /// Not yet counted in the MachineSet's spec.
    pub moved: u16,
    /// Counted in the spec, and listed in the `acknowledged-move` annotation.
    pub acknowledged: u16,
    /// The Machine spec is updated, and the update hook is running.
    pub updating: u16,
}

impl MovedMachines {
    #[inline]
    pub fn count_total(self) -> u16 {
        self.moved + self.acknowledged + self.updating
    }
}

pub type WriteQueue = PendingWrites<MachineSetWrite, { 2 * MAX_REVISIONS }>;

/// One patch of a MachineSet by the MachineDeployment controller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MachineSetWrite {
    pub revision: Revision,
    pub spec: u16,
    pub annotations: Annotations,
    /// The Machines already listed in `acknowledged-move` remain listed.
    pub keeps_acknowledged: bool,
    /// Number of Machines added to `acknowledged-move`.
    pub new_acks: u16,
    /// `old-sets-never-grow` applies to this write.
    pub forbids_scale_up: bool,
}

impl MachineSet {
    #[inline]
    pub fn with_write(mut self, write: MachineSetWrite) -> Self {
        (self.stored.spec, self.stored.annotations) = (write.spec, write.annotations);
        let kept = self.moved_in.acknowledged * u16::from(write.keeps_acknowledged);
        let total = self.moved_in.moved + self.moved_in.acknowledged;
        self.moved_in.acknowledged = kept.saturating_add(write.new_acks).min(total);
        self.moved_in.moved = total - self.moved_in.acknowledged;
        self
    }
}

impl Clone for State {
    #[inline]
    fn clone(&self) -> Self {
        Self {
            writes: self.writes.clone(),
            races: self.races.clone(),
            ..*self
        }
    }

    #[inline(always)]
    fn clone_from(&mut self, source: &Self) {
        let Self {
            machine_sets,
            desired,
            writes,
            relaxation,
            annotated_revision,
            missing,
            by_age,
            non_updatable,
            faults,
            races,
        } = source;
        // Most executions have at most three MachineSets, and a copy of that size is inlined.
        self.machine_sets[..3].copy_from_slice(&machine_sets[..3]);
        if self.desired.revisions.max(desired.revisions) > 3 {
            self.machine_sets[3..].copy_from_slice(&machine_sets[3..]);
        }
        (self.desired, self.relaxation, self.annotated_revision) =
            (*desired, *relaxation, *annotated_revision);
        (self.missing, self.by_age) = (*missing, *by_age);
        (self.non_updatable, self.faults) = (*non_updatable, *faults);
        self.writes.clone_from(writes);
        self.races.clone_from(races);
    }
}

impl State {
    #[inline]
    pub fn machine_set(&self, revision: Revision) -> &MachineSet {
        &self.machine_sets[usize::from(revision)]
    }

    #[inline]
    pub fn machine_set_mut(&mut self, revision: Revision) -> &mut MachineSet {
        &mut self.machine_sets[usize::from(revision)]
    }

    /// Returns the object that controllers read: cached with `staleCache`, otherwise stored.
    #[inline]
    pub fn get_cached_object(&self, revision: Revision) -> &MachineSetObject {
        match &self.races {
            Some(races) => &races.cached[usize::from(revision)],
            None => &self.machine_set(revision).stored,
        }
    }

    /// Returns `moved_in` as the MachineSet controller reads it from the cache.
    #[inline]
    pub fn get_cached_moves(&self, revision: Revision) -> MovedMachines {
        let mut moved_in = self.machine_set(revision).moved_in;
        if let Some(races) = &self.races {
            let uncached = races.uncached_acks[usize::from(revision)].min(moved_in.acknowledged);
            moved_in.moved += uncached;
            moved_in.acknowledged -= uncached;
        }
        moved_in
    }

    #[inline]
    pub fn get_reconcile(&self, revision: Revision) -> Option<&PendingReconcile> {
        self.races.as_ref()?.reconciles[usize::from(revision)].as_ref()
    }

    pub fn get_reconcile_mut(&mut self, revision: Revision) -> Option<&mut PendingReconcile> {
        self.races.as_mut()?.reconciles[usize::from(revision)].as_mut()
    }

    #[inline]
    pub fn revisions(&self) -> std::ops::Range<Revision> {
        0..self.desired.revisions
    }

    #[inline(always)]
    pub fn get_create_failure(&self, revision: Revision) -> Option<CreateFailure> {
        let failure = self.faults.create_failure;
        failure.filter(|_| self.faults.blocked.contains(revision))
    }

    /// Iterates over the existing MachineSets that do not match the template, oldest first.
    #[inline]
    pub fn iter_old_revisions(&self) -> impl Iterator<Item = Revision> + use<> {
        let (current, missing, by_age) = (self.desired.current, self.missing, self.by_age);
        let by_age = self.revisions().map(move |rank| by_age[usize::from(rank)]);
        by_age.filter(move |&revision| revision != current && !missing.contains(revision))
    }

    #[inline]
    pub fn sum_by<T: Into<ReplicaCount>>(&self, count: impl Fn(&MachineSet) -> T) -> ReplicaCount {
        let sets = &self.machine_sets[..usize::from(self.desired.revisions)];
        sets.iter().map(|set| count(set).into()).sum()
    }

    #[inline]
    pub fn count_machines(&self) -> ReplicaCount {
        self.sum_by(|set| set.machines.count_total())
    }

    #[inline]
    pub fn count_available_machines(&self) -> ReplicaCount {
        self.sum_by(|set| set.machines.available)
    }

    /// Counts the starting Machines of `revision` for which `Ready` is enabled.
    #[inline]
    pub fn count_startable_machines(&self, revision: Revision) -> u16 {
        let set = self.machine_set(revision);
        (set.machines.starting - set.moved_in.count_total())
            * u16::from(!self.desired.broken.contains(revision))
    }
}

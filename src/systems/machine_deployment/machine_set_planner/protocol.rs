//! Input types of the MachineSet planner.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::planner::{ReplicaCount, is_default};

/// The Machines of one MachineSet, counted by phase (symmetry reduction).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[repr(C)]
pub struct MachineCounts {
    /// Created or moved to this MachineSet, and not yet available.
    pub starting: u16,
    pub available: u16,
    /// Failed after becoming available, or failed in the initial state.
    pub failed: u16,
    pub deleting: u16,
    /// Deleting, with the Available condition still true.
    pub deleting_available: u16,
}

impl MachineCounts {
    /// Counts the Machines that are not being deleted.
    #[inline]
    pub fn count_active_machines(self) -> ReplicaCount {
        ReplicaCount::from(self.starting)
            + ReplicaCount::from(self.available)
            + ReplicaCount::from(self.failed)
    }

    #[inline]
    pub fn count_total(self) -> ReplicaCount {
        self.count_active_machines()
            + ReplicaCount::from(self.deleting)
            + ReplicaCount::from(self.deleting_available)
    }
}

/// Which Machines a MachineSet deletes when it scales down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DeletionOrder {
    /// Failed and starting Machines, in any order, before available Machines.
    UnhealthyFirst,
    /// Any Machine: one may have the delete annotation, or be unavailable but rank as healthy.
    #[default]
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CreateFailure {
    /// A preflight check fails. The reconcile returns no error, and remediation is blocked too.
    Preflight,
    /// The template cannot be cloned, so a reconcile that tries to create returns an error.
    Template,
}

/// Whether the target MachineSet of a move lists this MachineSet as a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MoveStatus {
    Accepted,
    Refused,
}

/// The request fields that exist only with in-place updates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct InPlaceView {
    /// Machines moved to this MachineSet that its spec does not count yet.
    #[serde(skip_serializing_if = "is_default")]
    pub pending_acknowledge: u16,
    /// Moved Machines that the spec counts and whose update has not started.
    #[serde(skip_serializing_if = "is_default")]
    pub acknowledged: u16,
    /// Moved Machines whose update is in progress.
    #[serde(skip_serializing_if = "is_default")]
    pub updating: u16,
    /// The `receive-machines-from-machinesets` annotation is set.
    #[serde(skip_serializing_if = "is_default")]
    pub receives: bool,
    /// `Some` if the `move-machines-to-machineset` annotation is set.
    #[serde(rename = "move", skip_serializing_if = "is_default")]
    pub moves: Option<MoveStatus>,
    /// In a move: Machines marked by a MachineHealthCheck, which are deleted instead of moved.
    #[serde(rename = "doomed", skip_serializing_if = "is_default")]
    pub marked_for_deletion: u16,
    /// In a move: starting Machines, which are moved if they have a Node and skipped otherwise.
    #[serde(skip_serializing_if = "is_default")]
    pub movable_starting: u16,
}

impl InPlaceView {
    /// Counts the Machines that were moved and have not finished their update.
    #[inline]
    pub fn count_active_moves(self) -> u16 {
        let not_started = self.pending_acknowledge.saturating_add(self.acknowledged);
        not_started.saturating_add(self.updating)
    }
}

/// Planner input: one MachineSet and its listed Machines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    pub spec: u16,
    pub machines: MachineCounts,
    #[serde(default)]
    pub deletion_order: DeletionOrder,
    /// The revision annotation equals the MachineDeployment's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub current: bool,
    /// The `disable-machine-create` annotation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_create: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cannot_create: Option<CreateFailure>,
    /// Starting Machines are ready, but `minReadySeconds` has not elapsed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ready_before_available: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_place: Option<InPlaceView>,
}

//! Actions and fairness actors of the `machine-deployment` system.

use serde::{Deserialize, Serialize};

use super::machine_set_planner::{CreateFailure, MachineCounts, RemovalCounts};
use crate::kubernetes::rollout::{edits::Edit, revisions::Revision};

/// One atomic step of one actor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// The MachineDeployment reads, plans and makes its first write.
    Plan,
    /// The MachineDeployment reads and plans, and defers all writes.
    Read,
    /// The MachineDeployment makes its next pending write.
    Write,
    /// The MachineDeployment controller crashes and loses its pending writes.
    Crash,
    /// The MachineDeployment updates its revision annotation.
    Annotate,
    /// The MachineDeployment deletes an empty old MachineSet.
    CleanUp(Revision),

    /// A MachineSet lists its Machines, creates, deletes or moves some, and writes its status.
    Sync(Revision, VictimCounts),
    /// A MachineSet deletes a Machine that the MachineHealthCheck has marked.
    Remediate(Revision),
    /// A MachineSet lists its Machines and plans, and defers its writes.
    List(Revision, VictimCounts),
    /// A MachineSet takes the next step of the reconcile that `List` began.
    Continue(Revision, ReconcileStep),

    /// A starting Machine becomes available.
    Ready(Revision),
    /// A Machine finishes its in-place update and returns to the starting phase.
    Updated(Revision),
    /// An available Machine fails.
    Fail(Revision),
    /// The Available condition of a deleting Machine becomes false.
    #[serde(rename = "unmark")]
    MarkUnavailable(Revision),
    /// A deleting Machine is removed from the API server.
    #[serde(rename = "gone")]
    Finalize(Revision),
    /// The informer cache receives the stored MachineSet.
    Refresh(Revision),
    /// The informer cache receives the stored revision annotation.
    RefreshRevision,
    /// An event changes a Machine that a reconcile in progress has selected for deletion.
    Victim(Revision, VictimEvent),
    /// The drain of a deleting Machine blocks permanently.
    #[serde(rename = "stick")]
    BlockDrain(Revision),
    /// A MachineSet becomes unable to create Machines.
    Block(Revision, CreateFailure),
    /// All MachineSets can create Machines again.
    Unblock,

    /// The user deletes an old Machine, under OnDelete.
    Delete(Revision, MachineHealth),
    /// The user switches between OnDelete and RollingUpdate.
    ChangeStrategy,
    #[serde(untagged)]
    Edit(Edit),
}

/// One step of a MachineSet reconcile, after the list call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReconcileStep {
    Create,
    Delete(MachineHealth),
    /// Reads a deleted Machine again; the value is its Available condition.
    Reread(bool),
    /// Writes the status, which ends the reconcile.
    Report,
    /// An API request fails, so only the status write remains.
    Error,
    Crash,
}

/// An event on a Machine between its selection for deletion and the delete call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum VictimEvent {
    Ready,
    Fail,
    Remediate,
    Delete(MachineHealth),
}

impl VictimEvent {
    /// Returns the equivalent action for a Machine that is not selected for deletion.
    #[inline]
    pub fn to_action(self, set: Revision) -> Action {
        match self {
            Self::Ready => Action::Ready(set),
            Self::Fail => Action::Fail(set),
            Self::Remediate => Action::Remediate(set),
            Self::Delete(health) => Action::Delete(set, health),
        }
    }

    /// Returns the Machine's health before and after the event; `None` means deleted.
    pub fn to_transition(self) -> (MachineHealth, Option<MachineHealth>) {
        match self {
            Self::Ready => (MachineHealth::Starting, Some(MachineHealth::Available)),
            Self::Fail => (MachineHealth::Available, Some(MachineHealth::Failed)),
            Self::Remediate => (MachineHealth::Failed, None),
            Self::Delete(health) => (health, None),
        }
    }
}

/// An actor that weak fairness applies to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Actor {
    #[default]
    Deployment,
    RevisionAnnotation,
    RevisionCache,
    User,
    Startup(Revision),
    Update(Revision),
    Conditions(Revision),
    Drain(Revision),
    Cache(Revision),
    MachineSet(Revision),
    Remediation(Revision),
}

/// Phase of a Machine that is not being deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MachineHealth {
    Available,
    Starting,
    Failed,
}

impl MachineHealth {
    pub const ALL: [Self; 3] = [Self::Available, Self::Starting, Self::Failed];

    pub fn to_removal(self) -> RemovalCounts {
        let [available, starting, failed] = Self::ALL.map(|health| (health == self).into());
        RemovalCounts::new(available, starting, failed)
    }

    pub fn get_count_mut(self, removal: &mut RemovalCounts) -> &mut u16 {
        match self {
            Self::Available => &mut removal.available,
            Self::Starting => &mut removal.starting,
            Self::Failed => &mut removal.failed,
        }
    }

    /// Iterates over the values that at least one of `machines` has.
    #[inline]
    pub fn iter_from_counts(machines: MachineCounts) -> impl Iterator<Item = Self> {
        let is_present = move |health: &Self| health.get_count(machines) > 0;
        Self::ALL.into_iter().filter(is_present)
    }

    pub fn get_count(self, machines: MachineCounts) -> u16 {
        [machines.available, machines.starting, machines.failed][self as usize]
    }
}

/// Identifies one alternative in a MachineSet plan by the counts of Machines that it removes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VictimCounts {
    pub available: u16,
    pub starting: u16,
}

impl Action {
    /// Returns `None` for actions that fairness does not apply to.
    #[inline]
    pub fn to_actor(self) -> Option<Actor> {
        use ReconcileStep::{Crash, Error, Reread};
        Some(match self {
            Self::Plan | Self::Read | Self::Write => Actor::Deployment,
            Self::Annotate => Actor::RevisionAnnotation,
            Self::Continue(_, Reread(_) | Error | Crash) => return None,
            Self::Sync(set, _) | Self::List(set, _) => Actor::MachineSet(set),
            Self::Continue(set, _) => Actor::MachineSet(set),
            Self::Remediate(set) => Actor::Remediation(set),
            Self::Victim(set, VictimEvent::Remediate) => Actor::Remediation(set),
            Self::Ready(set) | Self::Victim(set, VictimEvent::Ready) => Actor::Startup(set),
            Self::Updated(set) => Actor::Update(set),
            Self::MarkUnavailable(set) => Actor::Conditions(set),
            Self::Finalize(set) => Actor::Drain(set),
            Self::Refresh(set) => Actor::Cache(set),
            Self::RefreshRevision => Actor::RevisionCache,
            Self::Delete(..) | Self::Victim(_, VictimEvent::Delete(_)) => Actor::User,
            Self::Fail(_) | Self::Victim(_, VictimEvent::Fail) | Self::Crash => return None,
            Self::BlockDrain(_) | Self::Block(..) | Self::Unblock => return None,
            Self::CleanUp(_) | Self::ChangeStrategy | Self::Edit(_) => return None,
        })
    }
}

impl From<RemovalCounts> for VictimCounts {
    #[inline]
    fn from(removal: RemovalCounts) -> Self {
        Self {
            available: removal.available,
            starting: removal.starting,
        }
    }
}

//! The interface through which `cluster-upgrade` drives a MachineDeployment's version upgrade.
//!
//! `cluster-upgrade` starts from [`super::MachineDeployment::create_steady_state`], where v1 is the
//! old version, and applies one template edit itself.

use super::{machine_set_planner::CreateFailure, state::State};

impl State {
    /// Makes preflight checks block remediation and creation for v1. Requires `cannotCreate`.
    pub fn block_old_version(&mut self) {
        self.faults.blocked.set_membership(0, true);
        self.faults.create_failure = Some(CreateFailure::Preflight);
    }

    /// Prevents starting Machines of v1 from becoming available.
    pub fn break_old_template(&mut self) {
        self.desired.broken.set_membership(0, true);
    }

    /// Whether any Machine's spec has the old version.
    pub fn has_old_version_spec(&self) -> bool {
        let moved = self.sum_by(|set| set.moved_in.moved + set.moved_in.acknowledged);
        self.machine_set(0).machines.count_total() + moved > 0
    }

    /// Whether any Machine runs the old version, including during an in-place update.
    pub fn is_running_old_version(&self) -> bool {
        self.machine_set(0).machines.count_total() + self.sum_by(|set| set.moved_in.count_total())
            > 0
    }

    /// Whether the statuses report `replicas` up-to-date, available Machines and no others.
    pub fn is_reported_complete(&self) -> bool {
        self.revisions().all(|revision| {
            let (status, desired) = (self.machine_set(revision).stored.status, self.desired);
            [status.replicas, status.available]
                == [desired.replicas * u16::from(revision == desired.current); 2]
        })
    }
}

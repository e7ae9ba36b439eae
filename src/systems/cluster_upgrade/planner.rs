//! Cluster API's topology controller, which selects the workers to upgrade to a new version.

use std::fmt::Arguments;

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use crate::planner::{PlannerError, PlannerKind, PlannerVersion, ReplicaCount, deserialize_count};
use crate::planner::{ReasonSink, ReasonSubject};

/// Maximum length of `View::deployments`.
pub const MAX_ENTRIES: usize = 256;

/// Ascending indices into `View::deployments`.
pub type WorkerIndices = ArrayVec<u8, MAX_ENTRIES>;

/// The planner kind that orders the upgrades of a cluster's MachineDeployments or MachinePools.
#[derive(Debug)]
pub struct TopologyPlanner;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ControlPlanePhase {
    Provisioning,
    /// The control plane's spec still has the old version.
    Pending,
    /// The current reconcile sets the new version in the control plane's spec.
    Starting,
    Upgrading,
    /// The control plane runs the new version.
    Stable,
}

/// A MachineDeployment or MachinePool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkerView {
    /// Whether the template already has the new version.
    pub at_new_version: bool,
    /// Whether the entry counts against `View::concurrency`.
    pub upgrading: bool,
    /// The `defer-upgrade` annotation: postpones the upgrade of this entry.
    pub defer: bool,
    /// The `hold-upgrade-sequence` annotation: postpones this entry and all later entries.
    pub hold_sequence: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    /// Maximum number of entries that may upgrade concurrently.
    #[serde(deserialize_with = "deserialize_count")]
    pub concurrency: ReplicaCount,
    /// Workers are upgraded only in phase `Stable`.
    pub control_plane: ControlPlanePhase,
    /// The MachineDeployments or MachinePools, in topology order.
    pub deployments: ArrayVec<WorkerView, MAX_ENTRIES>,
}

/// The decision for each entry that is not yet at the new version.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// Entries that get the new version in this reconcile.
    pub pick_up: WorkerIndices,
    /// Entries that keep the old version.
    pub pending: WorkerIndices,
    /// The subset of `pending` that `defer` or `hold_sequence` postpones.
    pub deferred: WorkerIndices,
}

impl PlannerKind for TopologyPlanner {
    type Algorithm = ();
    type View = View;
    type Plan = Plan;

    const VERSIONS: &'static [PlannerVersion<()>] = &[PlannerVersion {
        name: "capi-topology",
        description: "Cluster API's selection of the workers to upgrade",
        algorithm: (),
    }];

    #[inline]
    fn compute_plan(_: (), view: &View, sink: &mut impl ReasonSink) -> Result<Plan, PlannerError> {
        let (slots, entries) = (view.concurrency, &view.deployments);
        let mut used_slots = entries.iter().filter(|entry| entry.upgrading).count() as ReplicaCount;
        let (mut plan, mut is_held) = (Plan::default(), false);
        for (index, entry) in (0..=u8::MAX).zip(entries) {
            is_held |= entry.hold_sequence;
            if entry.at_new_version {
                continue;
            }
            let subject = ReasonSubject::Entry(index.into());
            let mut add_reason = |reason: Arguments| sink.add_reason(subject, reason);
            if entry.defer || is_held {
                add_reason(match entry.defer {
                    true => format_args!("postponed by defer-upgrade"),
                    false => format_args!("postponed by hold-upgrade-sequence"),
                });
                plan.deferred.push(index);
                plan.pending.push(index);
            } else if view.control_plane != ControlPlanePhase::Stable {
                add_reason(format_args!("the control plane is not upgraded yet"));
                plan.pending.push(index);
            } else if used_slots >= slots {
                // An entry that already occupies a slot also has to wait for a free one.
                add_reason(format_args!("{used_slots} of {slots} upgrade slots in use"));
                plan.pending.push(index);
            } else {
                used_slots += ReplicaCount::from(!entry.upgrading);
                add_reason(format_args!("uses upgrade slot {used_slots} of {slots}"));
                plan.pick_up.push(index);
            }
        }
        Ok(plan)
    }

    fn validate_view((): (), view: &View) -> Result<(), String> {
        match view.concurrency {
            0 => Err("`concurrency` must be at least 1".to_owned()),
            _ => Ok(()),
        }
    }

    fn validate_plan(view: &View, plan: &Plan) -> Result<(), String> {
        let lists = [&plan.pick_up, &plan.pending, &plan.deferred];
        let (mut indices, count) = (lists.into_iter().flatten(), view.deployments.len());
        match indices.find(|&&index| usize::from(index) >= count) {
            Some(index) => Err(format!("index {index} is out of range for {count} entries")),
            None => Ok(()),
        }
    }

    fn measure_view(view: &View) -> u64 {
        let measure_entry = |entry: &WorkerView| {
            4 + u64::from(entry.upgrading) + u64::from(entry.defer) + u64::from(entry.hold_sequence)
        };
        view.concurrency.unsigned_abs() + view.deployments.iter().map(measure_entry).sum::<u64>()
    }
}

//! StatefulSet state and actions. Pods are stored by ordinal; nodes store only pod counts.

use serde::{Deserialize, Serialize};

use super::config::Config;
use crate::kubernetes::rollout::edits::{DesiredState, Edit};
use crate::kubernetes::rollout::pods::{FaultBudget, NodeGroupIndex};
use crate::kubernetes::rollout::pods::{Phase, PodStep, PodTransition};
use crate::kubernetes::rollout::{bounds::BoundRelaxation, revisions::Revision};
use crate::kubernetes::scheduler::{NodeBits, NodeGroups};
use crate::model::{Codec, bits_for, clone_by_field};

/// The pod at one ordinal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodSlot {
    /// `None` if the pod does not exist.
    pub phase: Option<Phase>,
    /// 0 if the pod neither exists nor is marked for creation.
    pub revision: Revision,
    /// The reconcile in progress will create the pod.
    pub marked_for_creation: bool,
    /// The reconcile in progress will delete the pod.
    pub marked_for_deletion: bool,
}

/// The reachable values of a slot's `(phase, marked_for_creation)`.
const SLOT_VARIANTS: [(Option<Phase>, bool); 6] = [
    (None, false),
    (None, true),
    (Some(Phase::Unscheduled), false),
    (Some(Phase::Starting), false),
    (Some(Phase::Ready), false),
    (Some(Phase::Terminating), false),
];

impl PodSlot {
    pub(super) fn has_pod(self) -> bool {
        self.phase.is_some()
    }

    pub(super) fn is_in(self, phase: Phase) -> bool {
        self.phase == Some(phase)
    }

    /// Returns `None` if the pod is missing or unscheduled.
    pub(super) fn get_scheduled_phase(self) -> Option<Phase> {
        self.phase.filter(|&phase| phase != Phase::Unscheduled)
    }

    /// Returns the transition that deletes the pod from a node of `group`, if the pod is scheduled.
    pub(super) fn to_deletion(self, group: NodeGroupIndex) -> Option<PodTransition> {
        Some(PodStep::Delete(self.revision, group, self.get_scheduled_phase()?).to_transition())
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct State {
    pub desired: DesiredState,
    /// Indexed by ordinal.
    pub slots: Vec<PodSlot>,
    pub(super) nodes: NodeGroups,
    /// `status.currentRevision`.
    pub(super) current_revision: Revision,
    /// `status.currentReplicas`, or 0 if the controller does not read it.
    pub(super) current_replicas: u16,
    /// The reconcile in progress has made a write, so a crash is distinguishable from not starting.
    pub(super) has_written: bool,
    /// A hook Job cannot run, so the new template is never applied.
    pub(super) is_blocked_by_hook: bool,
    pub(super) fault_budget: FaultBudget,
    /// Accounts for faults and edits since the reconcile in progress read the pods.
    pub(super) relaxation: BoundRelaxation,
}

clone_by_field!(State {
    desired,
    slots,
    nodes,
    current_revision,
    current_replicas,
    has_written,
    is_blocked_by_hook,
    fault_budget,
    relaxation,
});

/// A `u16` is the pod's ordinal, and a `NodeGroupIndex` is the group that hosts the pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// The controller reads the pods, plans a reconcile and writes the status.
    Plan,
    Create(u16),
    Delete(u16, NodeGroupIndex),
    /// The controller crashes and discards its pending writes.
    Crash,
    /// With OnDelete, the user deletes the pod.
    #[serde(rename = "retire")]
    UserDelete(u16, NodeGroupIndex),
    Pod(u16, PodStep),
    #[serde(untagged)]
    Edit(Edit),
}

impl State {
    pub(super) fn iter_slots(&self) -> impl DoubleEndedIterator<Item = (u16, PodSlot)> + Clone {
        (0..self.slots.len() as u16).zip(self.slots.iter().copied())
    }

    pub(super) fn get_slot(&self, ordinal: u16) -> PodSlot {
        self.slots[usize::from(ordinal)]
    }

    pub(super) fn count_slots(&self, predicate: impl Fn(PodSlot) -> bool) -> u16 {
        self.slots.iter().filter(|&&slot| predicate(slot)).count() as u16
    }

    pub(super) fn count_ready_pods(&self, replicas: u16) -> u16 {
        let slots = self.slots[..replicas.into()].iter();
        slots.filter(|slot| slot.is_in(Phase::Ready)).count() as u16
    }

    pub(super) fn count_quota_pods(&self, revision: Revision) -> u16 {
        self.count_slots(|slot| slot.has_pod() && slot.revision == revision)
    }

    pub(super) fn has_pending_writes(&self) -> bool {
        let is_marked = |slot: &PodSlot| slot.marked_for_deletion || slot.marked_for_creation;
        self.slots.iter().any(is_marked)
    }

    #[inline]
    pub(super) fn encode_state(
        &mut self,
        config: &Config,
        node_bits: &NodeBits,
        codec: &mut impl Codec,
    ) {
        let Self {
            desired,
            slots,
            nodes,
            current_revision,
            current_replicas,
            has_written,
            is_blocked_by_hook,
            fault_budget,
            relaxation,
        } = self;
        let (environment, max_replicas) = (config.environment, config.get_max_replicas());
        let count_bits = bits_for(max_replicas.into());
        let revision_bits = bits_for(u64::from(environment.count_max_revisions()) - 1);
        desired.encode_state(environment.compute_desired_bits(Some(max_replicas)), codec);
        for PodSlot {
            phase,
            revision,
            marked_for_creation,
            marked_for_deletion,
        } in slots
        {
            let mut variant = (*phase, *marked_for_creation);
            codec.encode_variant(&SLOT_VARIANTS, &mut variant);
            (*phase, *marked_for_creation) = variant;
            codec.encode_number(revision_bits, revision);
            codec.encode_flag(marked_for_deletion);
        }
        node_bits.encode_state(nodes, codec);
        codec.encode_number(revision_bits, current_revision);
        codec.encode_number(count_bits, current_replicas);
        codec.encode_flag(has_written);
        codec.encode_flag(is_blocked_by_hook);
        fault_budget.encode_state(environment.to_fault_budget(), codec);
        let fault_count = u64::from(environment.failures) + u64::from(environment.evictions);
        relaxation.encode_state(bits_for(fault_count), Some(count_bits), codec);
    }
}

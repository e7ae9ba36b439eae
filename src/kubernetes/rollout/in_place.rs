//! Pod lifecycle and API writes of StatefulSets and DaemonSets, which replace their pods in place.

use serde_json::Value;

use super::edits::DesiredState;
use super::pods::{NodeGroupIndex, Phase, PodStep, PodTransition};
use super::revisions::{Revision, format_revision};
use crate::model::{ApiWrite, WriteVerb};

impl Phase {
    /// Merges the phases that these models do not distinguish. A failed pod restarts.
    #[inline]
    pub fn to_in_place_phase(self) -> Self {
        match self {
            Self::Failed => Self::Starting,
            Self::TerminatingAvailable => Self::Terminating,
            phase => phase,
        }
    }
}

impl PodStep {
    /// Like [`Self::to_transition`], but a failed pod restarts instead of being replaced.
    #[inline]
    pub fn to_in_place_transition(self) -> PodTransition {
        let mut transition = self.to_transition();
        transition.to = transition.to.map(Phase::to_in_place_phase);
        transition
    }
}

/// The kind of model transition that a recorded change to a pod must match.
#[derive(Clone, Copy)]
pub enum PodChange {
    Create,
    /// A deletion by the controller.
    Delete,
    /// A step of the scheduler or a kubelet.
    Step(fn(Revision, NodeGroupIndex) -> PodStep),
    /// A change that no modelled controller causes.
    External,
    Unchanged,
    Invalid,
}

impl PodChange {
    /// Classifies a change of phase, where `None` means that the pod does not exist. Events do not
    /// identify the deleter, so a deletion is the controller's if `is_deletable`.
    pub fn from_phases(from: Option<Phase>, to: Option<Phase>, is_deletable: bool) -> Self {
        use Phase::{Ready, Starting, Terminating, Unscheduled};
        match (from, to) {
            _ if from == to => Self::Unchanged,
            (None, Some(Unscheduled)) => Self::Create,
            (Some(Unscheduled), Some(Starting)) => Self::Step(PodStep::Bind),
            (Some(Starting), Some(Ready)) => Self::Step(PodStep::Ready),
            (Some(Terminating), None) => Self::Step(PodStep::Terminated),
            (Some(Unscheduled), None) if is_deletable => Self::Delete,
            (Some(Starting | Ready), Some(Terminating)) if is_deletable => Self::Delete,
            (Some(Starting | Ready), Some(Terminating)) => Self::External,
            (Some(Ready), Some(Starting)) | (_, None) => Self::External,
            _ => Self::Invalid,
        }
    }
}

/// Returns the scheduler's write to `pod`. `node` is `None` if nodes are not named.
pub fn build_bind_write(pod: &str, node: Option<&str>) -> ApiWrite {
    ApiWrite::new(WriteVerb::Update, "Pod", pod).with_change("spec.nodeName", Value::Null, node)
}

/// Returns the API write of a user edit. `kind` is also the workload's name in traces.
pub fn build_edit_write(kind: &str, before: DesiredState, after: DesiredState) -> ApiWrite {
    let [from, to] = [before.current, after.current].map(format_revision);
    ApiWrite::new(WriteVerb::Update, kind, kind)
        .with_change("spec.template", from, to)
        .with_change("spec.replicas", before.replicas, after.replicas)
}

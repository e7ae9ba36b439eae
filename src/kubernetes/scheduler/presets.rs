//! Presets for common placement constraints between pods of one workload.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kubernetes::rollout::revisions::{Revision, RevisionSet};

/// Which pods of the workload cannot share a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Placement {
    /// No constraint.
    #[default]
    None,
    /// Required anti-affinity against every pod of the workload.
    AntiAffinityAll,
    /// Required anti-affinity within a revision, and preferred affinity to other revisions.
    AntiAffinitySameRevision,
    /// Required anti-affinity against the other revisions only.
    AntiAffinityOtherRevisions,
    /// All pods bind the same host port.
    HostPort,
}

/// Per-node constraints between the pods of one revision and those of each revision.
#[derive(Clone, Copy, Debug, Default)]
pub struct PodExclusions {
    pub anti_affinity: RevisionSet,
    pub port_conflicts: RevisionSet,
    /// Preferred affinity, which the scheduler satisfies whenever possible.
    pub preferred_affinity: RevisionSet,
}

impl PodExclusions {
    /// Returns the exclusions of each revision in `placements`, with empty `preferred_affinity`.
    pub fn from_placements(placements: &[Placement]) -> Vec<Self> {
        let select = |predicate: &dyn Fn(usize) -> bool| {
            let chosen = (0..placements.len()).filter(|&other| predicate(other));
            chosen.map(|other| other as Revision).collect()
        };
        let uses_host_port = |revision: usize| placements[revision] == Placement::HostPort;
        let to_exclusions = |(revision, &placement): (usize, &Placement)| Self {
            anti_affinity: select(&|other| match placement {
                Placement::AntiAffinityAll => true,
                Placement::AntiAffinitySameRevision => other == revision,
                Placement::AntiAffinityOtherRevisions => other != revision,
                Placement::None | Placement::HostPort => false,
            }),
            port_conflicts: select(&|other| uses_host_port(revision) && uses_host_port(other)),
            preferred_affinity: RevisionSet::default(),
        };
        placements.iter().enumerate().map(to_exclusions).collect()
    }
}

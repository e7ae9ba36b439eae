//! Model of nodes, pod placement and the scheduler.
//!
//! A system embeds a [`Scheduling`] in its configuration and builds a [`Scheduler`] from it, which
//! queries the [`NodeGroups`] in the system's state. [`PodNames`] names pods and nodes in traces.

mod cluster;
mod config;
mod contention;
mod diagnosis;
mod encoding;
mod filters;
mod fixes;
mod initial_placements;
mod names;
mod node_classes;
mod nodes;
mod presets;
mod resources;
mod rules;

pub use cluster::{Contention, Scheduler, WorkloadParams};
pub use config::{
    AccessMode, AffinitySpec, ColocatedWorkload, HOSTNAME, MAX_COLOCATED_WORKLOADS, NodeSpec,
    OTHER_REVISIONS, PodRules, Quota, SAME_REVISION, Scheduling, SpreadSpec, StartNode, StartPod,
    UnschedulableNodes, Volume,
};
pub use encoding::NodeBits;
pub use fixes::NodeRequirements;
pub use names::PodNames;
pub use nodes::{NodeGroups, NodeState};
pub use presets::{Placement, PodExclusions};
pub use resources::{PODS, ResourceList, format_quantity, get_pod_request};

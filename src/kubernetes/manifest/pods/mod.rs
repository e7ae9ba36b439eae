//! Derives scheduling constraints from a pod template and the cluster objects in the input.

mod autoscaler;
mod budgets;
mod checks;
mod cluster;
mod colocated;
mod diagnostics;
mod fields;
mod namespaces;
mod node;
mod ports;
mod quotas;
pub mod resources;
mod scheduling;
mod selector;
mod sizing;
mod template;
mod term;
mod volumes;
mod workload;

pub use cluster::{ClusterIndex, PodOwner};
pub use diagnostics::WorkloadDiagnostics;
pub use fields::find_unknown_keys;
pub use node::find_condition;
pub use sizing::{compute_min_node_count, format_requirements, set_default_node_count};
pub use template::{PodTemplate, TEMPLATE_HASH};
pub use workload::{LiveRevision, PodWorkload};

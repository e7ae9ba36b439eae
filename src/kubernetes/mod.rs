//! What systems share about Kubernetes and Cluster API: objects, manifests, watch events, the
//! scheduler, and the pod lifecycle and bounds of a rollout.

pub mod manifest;
pub mod object;
pub mod rollout;
pub mod scheduler;
pub mod watch;

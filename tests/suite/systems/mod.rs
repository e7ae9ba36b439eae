//! Tests of the built-in systems, one directory each.

pub mod cluster_upgrade;
pub mod control_plane;
pub mod daemon_set;
pub mod deployment;
mod in_place_support;
pub mod machine_deployment;
pub mod run_levels;
pub mod stateful_set;

//! The built-in systems. Each directory holds one system's planner, state machine, manifest adapter,
//! audit mapping and `diff` sweep, and exports them as `PLUGIN`.
//!
//! The `pub mod` lines are the plug-in list: `build.rs` generates [`PLUGINS`] from them, in order.
//! `--planner-cmd` without `--planner` replaces the default planner of the first system.

pub mod machine_deployment;

pub mod deployment;

pub mod control_plane;

pub mod cluster_upgrade;

pub mod run_levels;

pub mod stateful_set;

pub mod daemon_set;

pub mod reconcilers;

use crate::harness::SystemPlugin;

/// The systems of the `rollcheck` command.
// A `const` would compile every system again in each crate that uses it.
pub static PLUGINS: &[SystemPlugin] = &include!(concat!(env!("OUT_DIR"), "/plugins.rs"));

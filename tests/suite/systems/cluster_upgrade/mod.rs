//! Tests of the `cluster-upgrade` system.

pub mod manifest;
pub mod properties;

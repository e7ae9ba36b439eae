//! Tests of the `control-plane` system.

pub mod manifest;
pub mod properties;

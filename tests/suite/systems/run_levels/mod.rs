//! Tests of the `run-levels` system.

pub mod payload;
pub mod properties;
pub mod reduction;

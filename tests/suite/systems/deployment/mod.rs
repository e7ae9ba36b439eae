//! Tests of the `deployment` system.

pub mod manifest;
pub mod planner;
pub mod properties;
pub mod recorded_outcomes;
pub mod reduction;

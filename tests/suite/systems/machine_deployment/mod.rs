//! Tests of the `machine-deployment` system.

pub mod api_writes;
pub mod audit;
pub mod behaviours;
pub mod deferred_actions;
pub mod eager_actions;
pub mod full_pace;
pub mod manifest;
pub mod properties;
pub mod recorded_runs;
pub mod strategies;

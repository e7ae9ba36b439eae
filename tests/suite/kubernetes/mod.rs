//! Tests of manifest reading and of the scheduler model.

pub mod adapters;
mod builders;
pub mod placement_dependence;
pub mod placement_manifests;
pub mod placement_scenarios;
pub mod policy_manifests;
pub mod quantities;
pub mod unsupported_input;

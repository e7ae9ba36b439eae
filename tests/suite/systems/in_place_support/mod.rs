//! Helpers for testing the systems that replace pods in place.

pub mod fixed_points;
pub mod live;
pub mod manifest;
pub mod properties;
pub mod recordings;

//! Tests of the `stateful-set` system.

mod audit;
mod fixed_points;
mod manifest;
mod properties;

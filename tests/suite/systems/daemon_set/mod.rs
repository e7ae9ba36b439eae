//! Tests of the `daemon-set` system.

mod audit;
mod fixed_points;
mod manifest;
mod properties;

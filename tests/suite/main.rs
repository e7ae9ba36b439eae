//! Integration tests of the public API and CLI, in one binary so that they link once.

mod checker;
mod cluster;
mod contract;
mod docs;
mod harness;
mod kubernetes;
mod layers;
mod planner;
mod planner_invariants;
mod report;
mod support;
mod systems;

mod testing;

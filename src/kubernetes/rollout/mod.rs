//! Components shared by systems, each with its state, actions, encoding and trace messages.

pub mod bounds;
pub mod edits;
pub mod entries;
pub mod faults;
pub mod in_place;
pub mod instance_names;
mod limits;
pub mod pods;
pub mod proportional;
pub mod revisions;
pub mod strategy;
pub mod writes;

pub use limits::{IntOrPercent, RolloutLimits};

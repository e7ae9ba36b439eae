//! Tests of the planner protocol and of all built-in planners.

pub mod built_in;
pub mod external;
pub mod invariants;
pub mod oracle;
pub mod panics;
pub mod reasons;
pub mod view_key;

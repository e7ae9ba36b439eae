//! Tests of input loading and of the commands over many combinations.

pub mod audit;
pub mod cases;
pub mod diff;
pub mod fallback;
pub mod gate;
pub mod input;
pub mod limits;
pub mod merge;
pub mod replay;
pub mod schema;
pub mod variables;

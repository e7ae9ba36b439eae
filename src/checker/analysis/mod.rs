//! Verdict analysis: the further searches that explain, compare and shrink violations.

pub mod shrink;
pub mod variants;
mod verdicts;
pub mod views;

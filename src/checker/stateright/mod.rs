//! Cross-check with stateright, which explores the system and detects fair cycles independently. It
//! shares the `System` implementation with the built-in search, but no verdict logic.

mod adapter;
mod cross_check;
mod erased;
mod lassos;
mod recorder;

pub use cross_check::{CrossCheck, has_fair_cycle};
pub use erased::erase_model;

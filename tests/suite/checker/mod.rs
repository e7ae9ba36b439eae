//! Tests of the search, the simulation and the cross-check with stateright.

pub mod budget;
pub mod bundled_models;
pub mod components;
pub mod cross_check;
pub mod graph_comparison;
pub mod interning;
pub mod invariants;
pub mod key;
pub mod liveness;
pub mod replay;
pub mod search;
pub mod simulate;
pub mod table_system;
pub mod visited;

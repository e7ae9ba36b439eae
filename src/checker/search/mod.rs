//! The built-in search: state graph construction, fair-cycle detection and path reconstruction.

mod breadth_first;
mod builder;
pub mod components;
mod expand;
mod graph;
mod liveness;
mod pages;
mod paths;
mod visited;

pub use breadth_first::search_graph;
pub use builder::SearchLimits;
pub use expand::EdgeMode;
pub use graph::{AdjacencyList, StateGraph};
pub use liveness::{CycleResult, find_cycles};
pub use paths::GraphReader;
pub use visited::{StateId, VisitedSet};

//! State-space search and verdicts, generic over the system.
//!
//! The built-in search or stateright expands a [`Model`] into a state graph. Safety is checked
//! during the search, and liveness on the graph's cycles. Every counterexample is replayed before
//! it is reported. Simulation takes random walks over the same steps in graphs too large to search.

mod analysis;
pub mod budget;
mod check;
mod configured;
pub mod conformance;
mod counterexamples;
mod explore;
mod flags;
mod instance;
mod interner;
mod invariant;
pub mod key;
mod model;
mod replay;
mod schedule;
pub mod search;
mod simulate;
mod stateright;
mod trace_size;

pub use self::stateright::has_fair_cycle;
pub use analysis::variants::{BehaviourVariant, CombinationDiff, MAX_STALE_STATES, PropertyDiff};
pub use analysis::views::{PlanMismatch, ViewComparisons};
pub use budget::RunBudget;
pub use check::{SearchOptions, check_model};
pub use configured::ConfiguredSystem;
pub use explore::PathResult;
pub use flags::PropertyFlags;
pub use instance::{SystemInstance, configure_system};
pub use interner::Interner;
pub use invariant::Invariant;
pub use model::{Model, StateInvariant};
pub use replay::replay_trace;
pub use schedule::Schedule;
pub use simulate::{SamplingMethod, fuzz_model, simulate_model};
pub use trace_size::estimate_trace_bytes;

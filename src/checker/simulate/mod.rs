//! Random-walk simulation, for state spaces that are too large for an exhaustive search.

mod scheduler;
mod series;
mod shrink;
mod walk;

pub use series::{SamplingMethod, fuzz_model, reproduce_violation, simulate_model};
pub use shrink::shrink_trace;

//! The interface that a state machine implements, and the resulting verdicts and traces.

mod api_write;
mod codec;
mod config_error;
mod description;
mod fallback;
mod monitor;
mod outcome;
mod property;
mod reduction;
mod shrinkable;
mod system;
mod trace_file;
mod write_comparison;

pub use api_write::{ApiWrite, FieldChange, WriteVerb};
pub(crate) use codec::clone_by_field;
pub use codec::{Codec, bits_for};
pub use config_error::ConfigError;
pub use description::{BoundedMetric, Column, InstanceGroup, InstanceStatus, StateSnapshot};
pub use description::{Execution, TraceDescriber, TraceDescription, TraceStep};
pub use fallback::{FallbackResult, ScaledDownSearch};
pub use monitor::{PropertyEvent, PropertyMonitor};
pub use outcome::{BaselineResult, Engine, Finding, Findings, LimitReached, PlannerSelection};
pub use outcome::{ReplayResult, StoredStep, Trace, Verdict};
pub use property::{CONVERGES, PLANNER_TOTAL, Property, PropertyKind};
pub use reduction::{ReducedEdges, Reduction};
pub use shrinkable::{Shrinkable, ShrinkableKey};
pub use system::{Behaviour, ExecutionOf, Fix, Progress, System};
pub use trace_file::{TraceFile, deserialize_format_version};
pub use write_comparison::{ReconcileOutput, WriteComparison, WriteDifference};

//! Operations on many combinations: parallel checking, planner comparison, shard merging, fuzz
//! input decoding, and comparison of verdicts with `expect`.

mod accepted;
mod assessment;
pub mod audit;
mod comparison;
pub mod coverage;
pub mod diff;
pub mod documents;
pub mod fuzzing;
mod loader;
mod merge;
pub mod model_file;
mod overrides;
mod plugin;
mod registry;
mod replay;
mod results;
mod run_result;
mod runner;

pub use accepted::AcceptedRegressions;
pub use assessment::{ModelResult, PropertyResult, RunStatus};
pub use audit::AuditReport;
pub use comparison::{DiffCase, DiffReport, PlanDifference, PropertyChange};
pub use loader::{ModelLoader, RunInputs};
pub use merge::ReportMerger;
pub use model_file::{Combination, MAX_COMBINATIONS, ModelSweep};
pub use plugin::{BuildContext, DirectoryAdapter, DirectoryContents, SystemPlugin};
pub use registry::Registry;
pub use results::{CheckReport, CheckResult, Shard};
pub use run_result::RunResult;
pub use runner::{CheckFn, JobRunner, ManifestBudget};

//! Reads files into values with line numbers, and defines input errors and command-line overrides.

mod error;
mod info;
pub mod json;
mod merge_keys;
pub mod node;
mod overrides;
pub mod parsed_model;
pub mod sources;
pub mod variables;
pub mod yaml;

pub use error::{Diagnostic, InputError, Origin};
pub use info::{ModelInfo, SkippedInput, SweepAxis, compute_fingerprint};
pub use overrides::{CliOverrides, KeyOverride};
pub use sources::{InputStream, SourceFile, find_input_files};

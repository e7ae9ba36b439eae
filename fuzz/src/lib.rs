//! Helpers shared by the input parser fuzz targets.

use std::sync::LazyLock;

use rollcheck::harness::{Registry, RunInputs, RunResult};
use rollcheck::input::{CliOverrides, InputError, SourceFile};
use rollcheck::report::text::Verbosity;
use rollcheck::report::{OutputFormat, SavedFiles, write_result};
use serde_json::{Map, Value};

pub static REGISTRY: LazyLock<Registry> =
    LazyLock::new(|| Registry::new(rollcheck::BUILT_IN_SYSTEMS));

const FILE_NAME: &str = "fuzz.yaml";

pub fn create_source(bytes: &[u8]) -> SourceFile {
    SourceFile {
        name: FILE_NAME.to_owned(),
        bytes: bytes.to_vec(),
    }
}

/// Converts `result` to an `Option`, and asserts that an error message contains `FILE_NAME`.
pub fn check_parse_result<T>(result: Result<T, InputError>) -> Option<T> {
    let assert_has_file_name =
        |error: &InputError| assert!(error.to_string().contains(FILE_NAME), "{error}");
    result.inspect_err(assert_has_file_name).ok()
}

/// Parses `bytes` as `rollcheck check` does. Returns `None` for invalid input, and for a model that
/// may reference a directory.
pub fn load_inputs(bytes: &[u8]) -> Option<RunInputs> {
    let contains = |word: &[u8]| bytes.windows(word.len()).any(|window| window == word);
    if contains(b"payload") || contains(b"previous") {
        return None;
    }
    let sources = [create_source(bytes)];
    check_parse_result(REGISTRY.load_sources(sources, &CliOverrides::default()))
}

/// Returns the first configuration of each model in `bytes`, or `None` if the input is rejected.
pub fn load_configs(bytes: &[u8]) -> Option<Vec<Map<String, Value>>> {
    let sweeps = load_inputs(bytes)?.sweeps;
    let first_combinations = sweeps.iter().map(|sweep| &sweep.combinations[0]);
    Some(
        first_combinations
            .map(|first| first.configured.serialize_config())
            .collect(),
    )
}

/// Formats `result` as the full text report, and discards the output.
pub fn write_text_report(result: RunResult) {
    let saved = SavedFiles::default();
    let mut output = Vec::new();
    write_result(
        result,
        OutputFormat::Text,
        Verbosity::Full,
        &saved,
        &mut output,
    )
    .unwrap();
}

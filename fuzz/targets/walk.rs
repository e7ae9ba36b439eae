//! No random walk violates a property, unless the model's `expect` lists the violation.
//!
//! Uses the models at the path in `ROLLCHECK_FUZZ_MODEL`, or the bundled models if it is unset.

#![no_main]

use std::env;
use std::path::PathBuf;
use std::sync::LazyLock;

use rollcheck::harness::RunInputs;
use rollcheck::harness::fuzzing::find_unexpected_violation;
use rollcheck::input::CliOverrides;
use rollcheck_fuzz::REGISTRY;

fn read_model_path() -> Option<String> {
    env::var("ROLLCHECK_FUZZ_MODEL").ok()
}

static INPUTS: LazyLock<RunInputs> = LazyLock::new(|| {
    let paths = Vec::from_iter(read_model_path().map(PathBuf::from));
    let inputs = REGISTRY.load_paths(&paths, &CliOverrides::default());
    let inputs = inputs.unwrap_or_else(|error| panic!("{error}"));
    assert!(
        !inputs.sweeps.is_empty(),
        "ROLLCHECK_FUZZ_MODEL contains no model"
    );
    inputs
});

/// Returns the command that replays `bytes`, which libFuzzer saves as `crash-<SHA-1>`.
fn format_replay_command(bytes: &[u8]) -> String {
    let prefix = |argument: String| Some(argument.strip_prefix("-artifact_prefix=")?.to_owned());
    let prefix = env::args().rev().find_map(prefix).unwrap_or_default();
    let crash = format!("{prefix}crash-{}", sha1_smol::Sha1::from(bytes).digest());
    let model = read_model_path();
    let arguments = ["rollcheck", "simulate", "--crash", &crash];
    shlex::try_join(arguments.into_iter().chain(model.as_deref()))
        .expect("paths contain no NUL byte")
}

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&INPUTS), |bytes: &[u8]| {
    if let Some(violation) = find_unexpected_violation(&INPUTS, bytes) {
        panic!("{violation}\nTo print the trace: {}", format_replay_command(bytes));
    }
});

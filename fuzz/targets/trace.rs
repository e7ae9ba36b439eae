//! Parsing, replaying and formatting a trace file never panics.

#![no_main]

use rollcheck::harness::RunResult;
use rollcheck::input::CliOverrides;
use rollcheck_fuzz::{REGISTRY, check_parse_result, create_source, write_text_report};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let result = REGISTRY.replay_trace(&create_source(bytes), &CliOverrides::default());
    if let Some(replayed) = check_parse_result(result) {
        write_text_report(RunResult::Replay(&replayed));
    }
});

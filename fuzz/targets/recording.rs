//! Parsing, auditing and formatting a watch recording never panics.

#![no_main]

use rollcheck::harness::{AuditReport, RunResult};
use rollcheck::kubernetes::watch::Recordings;
use rollcheck_fuzz::{REGISTRY, check_parse_result, create_source, write_text_report};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let source = create_source(bytes);
    if let Some(recordings) = check_parse_result(Recordings::from_streams([(&source).into()])) {
        let audit = AuditReport::from_recordings(recordings, &REGISTRY);
        write_text_report(RunResult::Audit(&audit));
    }
});

//! Exit codes and signal handling.

use std::sync::Once;

use super::external_planners::kill_planners;
use crate::harness::RunStatus;
use crate::report::WRITE_LOCK;

/// 128 + SIGINT, the shell convention.
const INTERRUPTED: i32 = 130;

pub fn get_exit_code(status: RunStatus) -> u8 {
    match status {
        RunStatus::Pass => 0,
        RunStatus::Unexpected => 1,
        RunStatus::Unchecked => 2,
        RunStatus::Incomplete => 3,
    }
}

/// Makes SIGINT, SIGTERM and SIGHUP wait for the current write to `--out`, kill the external
/// planners and exit. Calls after the first have no effect.
pub fn install_signal_handler() {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| {
        let _ = ctrlc::set_handler(|| {
            let _lock = WRITE_LOCK.lock();
            kill_planners();
            std::process::exit(INTERRUPTED);
        });
    });
}

//! Runs each checker in a child process, to measure its peak memory in isolation.

use std::process::Command;
use std::time::Instant;

use serde::{Deserialize, Serialize};

/// First command-line argument of a child process.
pub const CHILD_FLAG: &str = "--checker";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Measurement {
    pub states: u64,
    pub violated: bool,
    pub seconds: f64,
    pub mebibytes: f64,
}

pub fn measure_in_child(checker: &str, size: &str) -> Measurement {
    let program = std::env::current_exe().unwrap();
    serde_json::from_str(&capture_stdout(
        Command::new(program).args([CHILD_FLAG, checker, size]),
    ))
    .unwrap()
}

/// Prints a `Measurement` as JSON. `search` returns the state count and whether it found a
/// violation.
pub fn report_to_parent(search: impl FnOnce() -> (u64, bool)) {
    let started = Instant::now();
    let (states, violated) = search();
    let seconds = started.elapsed().as_secs_f64();
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let measurement = Measurement {
        states,
        violated,
        seconds,
        mebibytes: parse_number_on_line(&status, "VmHWM").unwrap_or(0.0) / 1024.0,
    };
    println!("{}", serde_json::to_string(&measurement).unwrap());
}

pub fn capture_stdout(command: &mut Command) -> String {
    let output = (command.output()).unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{command:?}: {stdout}{stderr}");
    stdout
}

/// Returns the first number on the first line of `text` that contains `marker`.
pub fn parse_number_on_line(text: &str, marker: &str) -> Option<f64> {
    let line = text.lines().find(|line| line.contains(marker))?;
    line.split_whitespace().find_map(|word| word.parse().ok())
}

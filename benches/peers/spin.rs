//! Builds and runs the SPIN verifiers for `twin.pml`. Build time is not measured.

use std::process::Command;
use std::time::Instant;

use tempfile::TempDir;

use crate::measure::{Measurement, capture_stdout, parse_number_on_line};

pub struct SpinVerifier {
    directory: TempDir,
    /// Log2 of the hash table size, which has at least one slot per state.
    table_bits: u32,
}

impl SpinVerifier {
    pub fn build_verifiers([replicas, surge, unavailable]: [u32; 3], states: u64) -> Self {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join("twin.pml"), include_str!("twin.pml")).unwrap();
        let run = |program: &str, arguments: &str| {
            capture_stdout(
                Command::new(program)
                    .args(arguments.split(' '))
                    .current_dir(&directory),
            )
        };
        let sizes = format!("-DR={replicas} -DS={surge} -DU={unavailable} -DFAILURES=1 -DEDITS=1");
        let common_flags = "-O2 -DNOREDUCE -DNOBOUNDCHECK pan.c";
        run("spin", &format!("{sizes} -a twin.pml"));
        run("cc", &format!("{common_flags} -DSAFETY -DNOFAIR -o safety"));
        run("spin", &format!("{sizes} -DFAIR -a twin.pml"));
        run("cc", &format!("{common_flags} -DNFAIR=3 -o liveness"));
        Self {
            directory,
            table_bits: states.next_power_of_two().ilog2(),
        }
    }

    /// Continues after a failed assertion (`-c0`), like the other checkers.
    pub fn check_safety(&self) -> Measurement {
        self.run_verifier("safety", &["-c0"], self.table_bits)
    }

    /// Ignores assertions (`-A`).
    pub fn check_liveness(&self) -> Measurement {
        self.run_verifier("liveness", &["-a", "-f", "-A"], self.table_bits + 1)
    }

    fn run_verifier(&self, verifier: &str, flags: &[&str], table_bits: u32) -> Measurement {
        let mut command = Command::new(self.directory.path().join(verifier));
        command.args(flags).args(["-n", &format!("-w{table_bits}")]);
        let started = Instant::now();
        let text = capture_stdout(command.current_dir(&self.directory));
        let seconds = started.elapsed().as_secs_f64();
        let number =
            |marker| parse_number_on_line(&text, marker).unwrap_or_else(|| panic!("{text}"));
        Measurement {
            states: number("states, stored") as u64,
            violated: !text.contains("errors: 0"),
            seconds,
            mebibytes: number("total actual memory usage"),
        }
    }
}

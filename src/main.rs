//! The `rollcheck` command.

fn main() -> std::process::ExitCode {
    rollcheck::run_cli(rollcheck::BUILT_IN_SYSTEMS)
}

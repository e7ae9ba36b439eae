//! Run with `cargo run --example custom_system -- check examples/rack.yaml`.

use rollcheck::{ConfigError, PlannerSet, Property, PropertyMonitor, System};
use serde::{Deserialize, Serialize};

/// Reboots the hosts of a rack, at most `batch` at a time.
#[derive(Clone, Serialize, Deserialize, schemars::JsonSchema)]
struct Rack {
    hosts: u8,
    batch: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Action {
    Stop,
    Start,
}

const QUORUM: Property = Property::new_safety("quorum", "a majority of the hosts is up");

impl System for Rack {
    const NAME: &str = "rack";
    const PROPERTIES: &[Property] = &[QUORUM];
    type Config = Self;
    /// The number of hosts that are down, and the number that have been rebooted.
    type State = (u8, u8);
    type Action = Action;
    type Actor = ();

    fn new(config: &Self, _: &mut PlannerSet) -> Result<Self, ConfigError> {
        Ok(config.clone())
    }

    fn initial_states(&self) -> Vec<(u8, u8)> {
        vec![(0, 0)]
    }

    fn actions(&self, &(down, rebooted): &(u8, u8), actions: &mut Vec<Action>) {
        actions.extend((down < self.batch && down + rebooted < self.hosts).then_some(Action::Stop));
        actions.extend((down > 0).then_some(Action::Start));
    }

    fn step(&self, state: &mut (u8, u8), action: Action, monitor: &mut impl PropertyMonitor) {
        *state = match action {
            Action::Stop => (state.0 + 1, state.1),
            Action::Start => (state.0 - 1, state.1 + 1),
        };
        if state.0 >= self.hosts.div_ceil(2) {
            monitor.report(QUORUM, format_args!("{} hosts are down", state.0));
        }
    }
}

fn main() -> std::process::ExitCode {
    rollcheck::run_cli(&[rollcheck::SystemPlugin::new::<Rack>()])
}

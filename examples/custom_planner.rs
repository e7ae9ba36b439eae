//! The system of `custom_system.rs` with a planner, so that `diff` and `--planner-cmd` apply:
//! `cargo run --example custom_planner -- diff reboot reboot@half`.

use rollcheck::{
    CONVERGES, ConfigError, PLANNER_TOTAL, Planner, PlannerError, PlannerKind, PlannerPlugin,
    PlannerSet, PlannerVersion, Progress, Property, PropertyMonitor, ReasonSink, RequestVisitor,
    ShrinkableKey, System, SystemPlugin,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize, schemars::JsonSchema)]
struct Config {
    hosts: u32,
}

/// The system's state, which is also the planner's request.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Hosts {
    total: u32,
    down: u32,
    rebooted: u32,
}

/// The planner's response: the number of hosts to stop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Plan {
    stop: u32,
}

struct RebootPlanner;

impl PlannerKind for RebootPlanner {
    /// Computes the maximum number of hosts that may be down from the total.
    type Algorithm = fn(u32) -> u32;
    type View = Hosts;
    type Plan = Plan;

    const VERSIONS: &[PlannerVersion<fn(u32) -> u32>] = &[
        PlannerVersion {
            name: "reboot",
            description: "stops fewer than half of the hosts",
            algorithm: |total| total.saturating_sub(1) / 2,
        },
        PlannerVersion {
            name: "reboot@half",
            description: "stops half of the hosts",
            algorithm: |total| total / 2,
        },
    ];

    fn compute_plan(
        compute_max_down: fn(u32) -> u32,
        hosts: &Hosts,
        _: &mut impl ReasonSink,
    ) -> Result<Plan, PlannerError> {
        let pending = hosts.total - hosts.down - hosts.rebooted;
        let budget = compute_max_down(hosts.total).saturating_sub(hosts.down);
        Ok(Plan {
            stop: pending.min(budget),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Action {
    Reconcile,
    Start,
}

struct Rack {
    host_count: u32,
    planner: Planner<RebootPlanner>,
}

const QUORUM: Property = Property::new_safety("quorum", "a majority of the hosts is up");

impl System for Rack {
    const NAME: &str = "rack";
    const PROPERTIES: &[Property] = &[QUORUM, CONVERGES, PLANNER_TOTAL];
    const PLANNERS: &[PlannerPlugin] = &[PlannerPlugin::new::<RebootPlanner>()];
    const SHRINKABLE_KEYS: &[&[ShrinkableKey<Config>]] =
        &[&[("hosts", |config| &mut config.hosts)]];

    type Config = Config;
    type State = Hosts;
    type Action = Action;
    type Actor = ();

    fn new(config: &Config, planners: &mut PlannerSet) -> Result<Self, ConfigError> {
        Ok(Self {
            host_count: config.hosts,
            planner: planners.select_planner(),
        })
    }

    fn initial_states(&self) -> Vec<Hosts> {
        vec![Hosts {
            total: self.host_count,
            down: 0,
            rebooted: 0,
        }]
    }

    fn actions(&self, hosts: &Hosts, actions: &mut Vec<Action>) {
        actions.push(Action::Reconcile);
        actions.extend((hosts.down > 0).then_some(Action::Start));
    }

    fn step(&self, hosts: &mut Hosts, action: Action, monitor: &mut impl PropertyMonitor) {
        let pending = hosts.total - hosts.down - hosts.rebooted;
        match action {
            Action::Reconcile => match self.planner.compute_plan(hosts) {
                Ok(plan) => hosts.down += plan.stop.min(pending),
                Err(_) => monitor.report(PLANNER_TOTAL, format_args!("the planner failed")),
            },
            Action::Start => {
                hosts.down -= 1;
                hosts.rebooted += 1;
            }
        }
        let Hosts { total, down, .. } = *hosts;
        if down >= total.div_ceil(2) {
            monitor.report(QUORUM, format_args!("{down} of {total} hosts are down"));
        }
    }

    fn progress(&self, hosts: &Hosts) -> Progress {
        match hosts.rebooted == hosts.total {
            true => Progress::Done,
            false => Progress::Unfinished,
        }
    }

    fn collect_requests(&self, hosts: &Hosts, visitor: &mut impl RequestVisitor) {
        visitor.visit_request(&self.planner, || hosts.clone());
    }
}

fn main() -> std::process::ExitCode {
    let plugin = SystemPlugin::new::<Rack>().with_diff_sweep("{system: rack, hosts: 3..6}");
    rollcheck::run_cli(&[plugin])
}

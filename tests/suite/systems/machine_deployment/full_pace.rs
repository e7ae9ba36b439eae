//! `fullPace`, which distinguishes the built-in planner from safe but slower planners.

use rollcheck::checker::SearchOptions;
use rollcheck::kubernetes::rollout::IntOrPercent;
use rollcheck::systems::machine_deployment::planner::{Plan, View};
use rollcheck::systems::machine_deployment::{Config, MachineDeployment};

use crate::support::{
    UNREDUCED, check_system, disable_behaviours, list_violated_properties, run_rollcheck,
};
use crate::systems::machine_deployment::properties::build_faulty_rolling_planner;

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn rolling_planner_satisfies_full_pace() {
    let model = "{system: machine-deployment, fullPace: true, replicas: 1..5, maxSurge: 0..2,
        maxUnavailable: 0..2, startUnavailable: [0, 1, all], environment: {failures: 1}}";
    let output = run_rollcheck(&["check", "-"], &disable_behaviours(model));
    assert_eq!(output.code, 0, "{}{}", output.stdout, output.stderr);
    assert!(output.stdout.contains("uses-surge"), "{}", output.stdout);
}

fn assert_violates_only_full_pace(slow_down: fn(&View, &mut Plan), property: &str) {
    let planner = build_faulty_rolling_planner(slow_down);
    for options in [SearchOptions::default(), UNREDUCED] {
        let check = |full_pace| {
            let config = Config {
                replicas: 3,
                max_surge: IntOrPercent::Count(2),
                max_unavailable: IntOrPercent::Count(2),
                full_pace,
                ..Config::default()
            };
            check_system::<MachineDeployment>(&config, planner.clone(), options)
        };
        assert_eq!(list_violated_properties(&check(false)), [""; 0]);
        assert_eq!(list_violated_properties(&check(true)), [property]);
    }
}

#[test]
fn scaling_up_by_one_violates_uses_surge() {
    let by_one = |view: &View, plan: &mut Plan| plan.new = plan.new.min(view.new.spec + 1);
    assert_violates_only_full_pace(by_one, "uses-surge");
}

#[test]
fn scaling_down_by_one_violates_uses_unavailability() {
    let by_one = |view: &View, plan: &mut Plan| plan.old[0] = plan.old[0].max(view.old[0].spec - 1);
    assert_violates_only_full_pace(by_one, "uses-unavailability");
}

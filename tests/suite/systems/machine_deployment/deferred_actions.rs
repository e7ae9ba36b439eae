//! Compares the deferred-action reduction of `machine-deployment`, which applies to any planner,
//! with the full search.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use rollcheck::checker::SearchOptions;
use rollcheck::kubernetes::rollout::IntOrPercent;
use rollcheck::kubernetes::rollout::edits::EditKinds;
use rollcheck::systems::machine_deployment::machine_set_planner::DeletionOrder;
use rollcheck::systems::machine_deployment::planner::{Plan, View};
use rollcheck::systems::machine_deployment::{
    CannotCreate, Config, Environment, MachineDeployment, StartUnavailable,
};

use crate::support::{UNREDUCED, check_system, format_verdicts};
use crate::systems::machine_deployment::properties::{build_faulty_planner, get_trace};
use crate::testing::create_seeded_config;

prop_compose! {
    fn generate_environment()(
        failures in 0..=1u8,
        edits in 0..=1u8,
        edit_kinds in prop::sample::select(&[
            EditKinds::Template, EditKinds::Rollback, EditKinds::Scale, EditKinds::Pause,
        ][..]),
        lags in prop::array::uniform4(any::<bool>()),
        rare_flags in prop::array::uniform7(prop::bool::weighted(0.15)),
    ) -> Environment {
        Environment {
            failures,
            edits,
            edit_kinds,
            deletion_order: if lags[0] { DeletionOrder::Any } else { DeletionOrder::UnhealthyFirst },
            revision_lag: lags[1],
            availability_lag: lags[2],
            early_deletes: lags[3],
            broken_template: rare_flags[0],
            count_deleting: !rare_flags[1],
            stale_cache: Some(rare_flags[2]),
            cannot_create: CannotCreate::Any(rare_flags[3]),
            stuck_drains: rare_flags[4].into(),
            strategy_changes: rare_flags[5].into(),
            ready_before_available: rare_flags[6],
            ..Environment::default()
        }
    }
}

prop_compose! {
    fn generate_config()(
        replicas in 1..=6u32,
        (surge, unavailable) in prop::sample::select(&[(1, 0), (0, 1), (1, 1), (2, 0), (2, 1)][..]),
        failed in 0..=1u32,
        spare in prop::option::weighted(0.15, 0..=2u32),
        environment in generate_environment(),
    ) -> Config {
        // Limits `replicas` so that the full graph can be searched.
        let replicas = match (environment.stale_cache, environment.edits) {
            (Some(true), _) => 1 + replicas / 6,
            (_, 1..) => replicas.div_ceil(2),
            _ => replicas,
        };
        Config {
            replicas,
            max_surge: IntOrPercent::Count(surge),
            max_unavailable: IntOrPercent::Count(unavailable),
            start_unavailable: StartUnavailable::Count(failed),
            capacity: spare.map(|spare| replicas + spare),
            drain_timeout: false,
            full_pace: true,
            environment,
        }
    }
}

/// Mutates the plan for about one input in `period`. `seed` selects the inputs and the mutations.
#[derive(Clone, Copy, Debug)]
struct RandomFault {
    seed: u64,
    period: u64,
}

prop_compose! {
    fn generate_fault()(seed: u64, period in prop::sample::select(&[10, 40, 200, u64::MAX][..])) -> RandomFault {
        RandomFault { seed, period }
    }
}

impl RandomFault {
    fn mutate_plan(self, view: &View, plan: &mut Plan) {
        let sets = view.old.iter().chain([&view.new]);
        let numbers = sets.flat_map(|set| [set.spec, set.replicas, set.available]);
        let mix = |mixed: u64, number: i64| {
            (mixed ^ number as u64)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .rotate_left(29)
        };
        let hash = numbers.fold(self.seed, mix);
        if hash.is_multiple_of(self.period) {
            match hash / self.period % 4 {
                0 => plan.new = (plan.new + 1).min(view.replicas),
                1 => plan.new = (plan.new - 1).max(0),
                2 => plan.old[0] = (plan.old[0] - 1).max(0),
                _ => *plan = Plan::from_current_specs(view),
            }
        }
    }
}

fn compare_with_full_search(
    planner: &str,
    config: &Config,
    fault: RandomFault,
) -> Result<(), TestCaseError> {
    let check = |options| {
        let views = Arc::new(Mutex::new(HashSet::new()));
        let recorded_views = Arc::clone(&views);
        let planner = build_faulty_planner(planner, move |view, plan| {
            recorded_views.lock().unwrap().insert(view.clone());
            fault.mutate_plan(view, plan);
        });
        let findings = check_system::<MachineDeployment>(config, planner, options);
        (
            findings,
            Arc::into_inner(views).unwrap().into_inner().unwrap(),
        )
    };
    let (full, all_views) = check(UNREDUCED);
    if !full.is_exhaustive() {
        return Err(TestCaseError::reject("too large"));
    }
    let (reduced, views) = check(SearchOptions::default());
    prop_assert_eq!(format_verdicts(&reduced), format_verdicts(&full));
    prop_assert_eq!(all_views.symmetric_difference(&views).next(), None);
    for property in full.iter_violated() {
        let (actual, expected) = (get_trace(&reduced, property), get_trace(&full, property));
        prop_assert_eq!(
            reduced.get(property).unwrap().excess,
            full.get(property).unwrap().excess
        );
        prop_assert!(actual.loop_start.is_some() || actual == expected);
    }
    Ok(())
}

proptest! {
    #![proptest_config(create_seeded_config(200))]

    #[test]
    #[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
    fn rolling_reduction_preserves_verdicts_excess_inputs_and_traces(config in generate_config(), fault in generate_fault()) {
        compare_with_full_search("capi-rolling", &config, fault)?;
    }

    #[test]
    #[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
    fn in_place_reduction_preserves_verdicts_excess_inputs_and_traces(mut config in generate_config(), fault in generate_fault()) {
        config.replicas = config.replicas.min(4);
        compare_with_full_search("capi-inplace", &config, fault)?;
    }

    #[test]
    #[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
    fn on_delete_reduction_preserves_verdicts_excess_inputs_and_traces(
        planner in prop::sample::select(&["capi-ondelete", "capi-ondelete@before-12830"][..]),
        config in generate_config(),
        fault in generate_fault(),
    ) {
        compare_with_full_search(planner, &config, fault)?;
    }
}

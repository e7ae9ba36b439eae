//! Property tests of every built-in planner's invariants.

use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::planner_invariants;
use crate::support::list_built_in_planners;
use crate::testing::create_seeded_config;

#[test]
fn every_planner_has_invariants() {
    for name in list_built_in_planners() {
        let has_invariants = planner_invariants::list_invariant_checks()
            .iter()
            .any(|entry| entry.0 == name);
        assert!(has_invariants, "{name}");
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn every_planner_satisfies_invariants() {
    // proptest generates `u128` values much faster than the equivalent number of bytes.
    let generate_words = |count: usize| prop::collection::vec(any::<u128>(), count);
    // The largest requests consume over 1,000 bytes, and get minimum values once the bytes run out.
    let requests = prop_oneof![9 => generate_words(12), 1 => generate_words(80)];
    for (name, check_invariants) in planner_invariants::list_invariant_checks() {
        let outcome = TestRunner::new(create_seeded_config(3000)).run(&requests, |words| {
            check_invariants(
                name,
                &Vec::from_iter(words.into_iter().flat_map(u128::to_le_bytes)),
            );
            Ok(())
        });
        outcome.unwrap();
    }
}

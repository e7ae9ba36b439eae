//! Checks that apply to every bundled model.

use std::sync::Arc;

use crate::support::{REGISTRY, iter_bundled_systems};
use rollcheck::checker::{RunBudget, SearchOptions};
use rollcheck::input::CliOverrides;

use crate::support::{UNREDUCED, format_verdicts, run_rollcheck};

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn bundled_models_match_expected_verdicts_under_both_engines() {
    let output = run_rollcheck(&["check"], "");
    assert_eq!(output.code, 0, "{}{}", output.stdout, output.stderr);
    for system in iter_bundled_systems() {
        assert!(output.stdout.contains(&format!("models/{}/", system.name)));
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn reductions_preserve_verdicts_of_bundled_models() {
    let inputs = REGISTRY.load_paths(&[], &CliOverrides::default()).unwrap();
    let budget = Arc::new(RunBudget::new(
        Some(20_000),
        RunBudget::DEFAULT_MEMORY,
        None,
    ));
    let mut compared = 0;
    for sweep in &inputs.sweeps {
        for combination in &sweep.combinations {
            let reduced = combination
                .configured
                .check_properties(SearchOptions::default(), &budget);
            if !reduced.reduced {
                continue;
            }
            let full = combination.configured.check_properties(UNREDUCED, &budget);
            if full.is_exhaustive() {
                let name = sweep.info.format_combination_name(&combination.position);
                assert_eq!(format_verdicts(&reduced), format_verdicts(&full), "{name}");
                compared += 1;
            }
        }
    }
    assert!(compared > 50);
}

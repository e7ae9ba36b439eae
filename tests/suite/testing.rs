//! The proptest configuration of all property tests.

use proptest::test_runner::{Config, RngSeed};

/// Uses a fixed seed unless `PROPTEST_RNG_SEED` is set.
pub fn create_seeded_config(cases: u32) -> Config {
    let config = Config::default();
    Config {
        cases,
        failure_persistence: None,
        rng_seed: match config.rng_seed {
            RngSeed::Random => RngSeed::Fixed(0),
            chosen => chosen,
        },
        ..config
    }
}

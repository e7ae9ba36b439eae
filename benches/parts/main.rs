//! Criterion microbenchmarks: `cargo bench --bench parts`.

mod files;
mod planners;
mod search;

use std::sync::LazyLock;
use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use rollcheck::harness::Registry;

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| Registry::new(rollcheck::BUILT_IN_SYSTEMS));

fn configure_criterion() -> Criterion {
    Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400))
}

criterion_group! {
    name = parts;
    config = configure_criterion();
    targets = planners::bench_planners, search::bench_step, search::bench_simulate, search::bench_search, search::bench_cycles, files::bench_input_loading, files::bench_report
}
criterion_main!(parts);

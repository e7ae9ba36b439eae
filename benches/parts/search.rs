//! Benchmarks of `System::step`, simulation, search and cycle detection.

use std::sync::Arc;

use crate::REGISTRY;
use criterion::{Criterion, SamplingMode, Throughput};
use rollcheck::checker::{self, Model, SamplingMethod, SearchOptions};
use rollcheck::input::CliOverrides;
use rollcheck::model::{CONVERGES, Engine, Verdict};
use rollcheck::planner::{Planner, PlannerError};
use rollcheck::systems::machine_deployment::planner::{MachineDeploymentPlanner, Plan, View};
use rollcheck::systems::machine_deployment::{Config, MachineDeployment};
use serde_json::{Value, json};

fn create_sampling(run_count: u64) -> SamplingMethod<'static> {
    SamplingMethod::Seeded {
        seed: 0,
        runs: Some(run_count),
    }
}

fn parse_config(keys: Value) -> Config {
    serde_json::from_value(keys).unwrap()
}

/// Measures random steps of each system, on its bundled violation-free combination with the most
/// transitions.
pub fn bench_step(criterion: &mut Criterion) {
    let (inputs, budget) = (
        REGISTRY.load_paths(&[], &CliOverrides::default()).unwrap(),
        Arc::default(),
    );
    let mut group = criterion.benchmark_group("step");
    // `reconcilers` has no bundled model.
    let systems = rollcheck::BUILT_IN_SYSTEMS.iter();
    for system in systems.filter(|system| system.name != "reconcilers") {
        let sweeps = inputs
            .sweeps
            .iter()
            .filter(|sweep| sweep.info.system == system.name);
        let sampled = sweeps.filter(|sweep| {
            sweep
                .info
                .expect
                .values()
                .all(|&verdict| verdict != Verdict::Violated)
        });
        let candidates = sampled.filter_map(|sweep| Some(&sweep.combinations.last()?.configured));
        let measured = candidates.map(|configured| {
            (
                configured
                    .simulate_properties(create_sampling(100), &budget)
                    .transitions,
                configured,
            )
        });
        let Some((steps, configured)) = measured.max_by_key(|&(steps, _)| steps) else {
            continue;
        };
        group.throughput(Throughput::Elements(steps));
        group.bench_function(system.name, |bencher| {
            bencher.iter(|| configured.simulate_properties(create_sampling(100), &budget))
        });
    }
}

/// Measures complete random walks on one thread. Upstream races are disabled, because shrinking a
/// counterexample would dominate the time.
pub fn bench_simulate(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("simulate");
    for (replicas, count) in [(3, 1000), (12, 1000), (5000, 1)] {
        let environment = json!({
            "failures": 1,
            "deletionOrder": "unhealthy-first",
            "revisionLag": false,
            "earlyDeletes": false,
            "availabilityLag": false,
            "staleCache": false,
        });
        let config = parse_config(json!({"replicas": replicas, "environment": environment}));
        let configured = rollcheck::checker::configure_system::<MachineDeployment>(
            config,
            rollcheck::PlannerSet::default(),
        )
        .unwrap();
        let budget = Arc::default();
        group.throughput(Throughput::Elements(count));
        group.bench_function(format!("{replicas} replicas"), |bencher| {
            bencher.iter(|| configured.simulate_properties(create_sampling(count), &budget));
        });
    }
}

/// Checks all properties on one thread. The `peers` benchmark covers larger graphs.
pub fn bench_search(criterion: &mut Criterion) {
    let keys = json!({"replicas": 3, "maxSurge": 1, "maxUnavailable": 1, "environment": {"failures": 1, "edits": 1}});
    let model = Arc::new(
        Model::<MachineDeployment>::new(&parse_config(keys), rollcheck::PlannerSet::default())
            .unwrap(),
    );
    let mut group = criterion.benchmark_group("search");
    group.sampling_mode(SamplingMode::Flat);
    for (name, engine, reduce) in [
        ("reduced", Engine::Graph, true),
        ("full", Engine::Graph, false),
        ("full, by stateright", Engine::Stateright, false),
    ] {
        let check = || {
            checker::check_model(
                &model,
                SearchOptions {
                    engine,
                    reduce,
                    ..SearchOptions::DEFAULT
                },
                &Arc::default(),
            )
        };
        group.bench_function(name, |bencher| bencher.iter(check));
    }
}

/// The cost of cycle detection is the time of a search with `converges` minus the time without it.
pub fn bench_cycles(criterion: &mut Criterion) {
    let oscillating_planner = |view: &View| -> Result<Plan, PlannerError> {
        let mut plan = Planner::<MachineDeploymentPlanner>::default().compute_plan(view)?;
        plan.new -= i64::from(view.new.spec == view.replicas);
        Ok(plan)
    };
    let config = parse_config(
        json!({"replicas": 6, "maxSurge": 2, "maxUnavailable": 2, "environment": {"failures": 1}}),
    );
    let mut group = criterion.benchmark_group("cycles");
    group.sampling_mode(SamplingMode::Flat);
    let planners = [
        ("acyclic", Planner::<MachineDeploymentPlanner>::default()),
        (
            "livelock",
            Planner::<MachineDeploymentPlanner>::default()
                .with_external(Arc::new(oscillating_planner)),
        ),
    ];
    for (graph, planner) in planners {
        for (analysis, properties) in [("without", vec![]), ("with", vec![CONVERGES])] {
            let mut model = Model::<MachineDeployment>::new(&config, planner.clone()).unwrap();
            model.properties = properties;
            let (model, options) = (
                Arc::new(model),
                SearchOptions {
                    reduce: false,
                    ..SearchOptions::DEFAULT
                },
            );
            group.bench_function(format!("{graph}, {analysis} the analysis"), |bencher| {
                bencher.iter(|| checker::check_model(&model, options, &Arc::default()));
            });
        }
    }
}

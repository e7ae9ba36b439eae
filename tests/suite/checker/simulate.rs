//! Random walks driven by a seed, by proptest and by fuzzer input.

use std::sync::{Arc, LazyLock};

use crate::support::REGISTRY;
use proptest::prelude::*;
use rollcheck::checker::SamplingMethod;
use rollcheck::harness::RunInputs;
use rollcheck::harness::fuzzing::find_unexpected_violation;
use rollcheck::input::CliOverrides;
use rollcheck::model::{Findings, Verdict};
use rollcheck::systems::machine_deployment::planner::{Plan, View};
use rollcheck::systems::machine_deployment::{Config, MachineDeployment};
use serde_json::Value;

use crate::support::{list_violated_properties, load_inputs, run_rollcheck};
use crate::systems::machine_deployment::properties::build_faulty_rolling_planner;
use crate::testing::create_seeded_config;

static BUNDLED_INPUTS: LazyLock<RunInputs> =
    LazyLock::new(|| REGISTRY.load_paths(&[], &CliOverrides::default()).unwrap());

fn simulate_faulty_planner(
    replicas: u32,
    fault: impl Fn(&View, &mut Plan) + Send + Sync + 'static,
) -> Findings {
    let config = Config {
        replicas,
        ..Config::default()
    };
    let configured = rollcheck::checker::configure_system::<MachineDeployment>(
        config,
        build_faulty_rolling_planner(fault),
    )
    .unwrap();
    let sampling = SamplingMethod::Seeded {
        seed: 0,
        runs: Some(3),
    };
    configured.simulate_properties(sampling, &Arc::default())
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn simulation_never_reports_holds() {
    let model =
        "{system: machine-deployment, replicas: 5000, maxSurge: 25%, environment: {failures: 3}}";
    let output = run_rollcheck(&["simulate", "-", "--runs", "4"], model);
    assert_eq!(output.code, 0);
    assert!(
        output.stdout.contains("sampled") && output.stdout.contains("4 random walks"),
        "{}",
        output.stdout
    );
    assert!(!output.stdout.contains("holds"));
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn seeded_simulation_is_independent_of_thread_count() {
    let model = "{system: machine-deployment, replicas: 40, environment: {edits: 1}}";
    let check = |seed, threads| {
        let flags = [
            "--seed",
            seed,
            "--threads",
            threads,
            "--runs",
            "400",
            "--format",
            "json",
        ];
        let output = run_rollcheck(&[&["simulate", "-"], &flags[..]].concat(), model);
        let mut check = output.stdout.parse::<Value>().unwrap()["checks"][0].take();
        check["seconds"].take();
        check
    };
    let first = check("1", "1");
    assert_eq!(first["properties"][0]["trace"]["config"]["replicas"], 1);
    assert_eq!(check("1", "3"), first);
    assert_ne!(check("2", "1")["transitions"], first["transitions"]);
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn fault_above_1000_replicas_is_found_and_shrunk() {
    let findings = simulate_faulty_planner(5000, |view, plan| {
        if view.replicas > 1000 && view.new.spec == 7 && plan.new == 8 {
            plan.new = 9;
        }
    });
    assert_eq!(list_violated_properties(&findings), ["surge-bound"]);
    let trace = findings.properties[0].trace.as_ref().unwrap();
    assert_eq!(trace.config.as_ref().unwrap()["replicas"], 1001);
    assert!(
        trace.shortest && trace.steps.len() < 70,
        "{}",
        trace.steps.len()
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn random_walk_finds_deadlocks_and_livelocks() {
    let deadlocked = simulate_faulty_planner(50, |view, plan| {
        plan.new = plan.new.min(view.replicas - 1).max(0)
    });
    assert_eq!(list_violated_properties(&deadlocked), ["converges"]);
    let oscillating = simulate_faulty_planner(50, |view, plan| {
        *plan = Plan::from_current_specs(view);
        plan.new = (1 - view.new.spec).min(view.replicas);
    });
    let trace = oscillating
        .get("converges")
        .unwrap()
        .trace
        .as_ref()
        .unwrap();
    assert!(trace.loop_start.is_some());
    assert_eq!(trace.config.as_ref().unwrap()["replicas"], 1);
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn bundled_simulations_find_no_unexpected_violation() {
    let sampling = SamplingMethod::Seeded {
        seed: 0,
        runs: Some(100),
    };
    let mut violation_count = 0;
    for sweep in &BUNDLED_INPUTS.sweeps {
        let last = sweep.combinations.last().unwrap();
        for property in last
            .configured
            .simulate_properties(sampling, &Arc::default())
            .iter_violated()
        {
            let expected = sweep.info.expect.get(property);
            assert_eq!(
                expected,
                Some(&Verdict::Violated),
                "{}: {property}",
                sweep.info.name
            );
            violation_count += 1;
        }
    }
    assert!(violation_count >= 10, "{violation_count}");
}

#[test]
fn fuzzer_crash_input_converts_to_trace() {
    let model =
        "{system: machine-deployment, replicas: 2..9, environment: {countDeleting: [true, false]}}";
    let inputs = load_inputs(model).unwrap();
    let generate_bytes = |seed| {
        Vec::from_iter(
            std::iter::repeat_with({
                let mut rng = fastrand::Rng::with_seed(seed);
                move || rng.u8(..)
            })
            .take(80),
        )
    };
    let crash = (0..1000)
        .map(generate_bytes)
        .find(|bytes| find_unexpected_violation(&inputs, bytes).is_some());
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, crash.unwrap()).unwrap();

    let output = run_rollcheck(
        &["simulate", "-", "--crash", file.path().to_str().unwrap()],
        model,
    );
    assert_eq!(output.code, 1);
    assert!(
        output.stdout.contains("surge-bound violated: "),
        "{output:?}"
    );
}

proptest! {
    #![proptest_config(create_seeded_config(3000))]

    #[test]
    #[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
    fn fuzzed_bundled_models_have_no_unexpected_violation(
        bytes in prop::collection::vec(any::<u8>(), 0..200),
    ) {
        prop_assert!(!BUNDLED_INPUTS.sweeps.is_empty());
prop_assert_eq!(find_unexpected_violation(&BUNDLED_INPUTS, &bytes), None);
    }
}

/// Simulates `model`, and returns the shrunk config of the counterexample to `property`.
fn find_shrunk_config(model: &str, property: &str) -> serde_json::Value {
    let output = run_rollcheck(&["simulate", "-", "--runs", "5", "--format", "json"], model);
    let report: rollcheck::harness::CheckReport = serde_json::from_str(&output.stdout).unwrap();
    let finding = report.checks[0].findings.get(property).unwrap();
    finding.trace.clone().unwrap().config.into()
}

#[test]
fn replicas_and_nodes_shrink_together() {
    let config = find_shrunk_config(
        "{system: deployment, replicas: 40, nodes: 40, from: {placement: host-port},
          to: {placement: host-port, maxUnavailable: 0}}",
        "converges",
    );
    assert_eq!([&config["replicas"], &config["nodes"]], [1, 1]);
}

#[test]
fn payload_shrinks_to_violating_manifests() {
    let config = find_shrunk_config(
        "{system: run-levels, manifests: [0000_10_a_0.yaml, 0000_20_b_0.yaml, 0000_30_c_0.yaml, 0000_40_d_0.yaml],
          order: [{first: a, then: c}, {first: d, then: b}]}",
        "order-kept",
    );
    assert_eq!(
        config["manifests"],
        serde_json::json!(["0000_20_b_0.yaml", "0000_40_d_0.yaml"])
    );
}

//! Compares rollcheck with stateright and SPIN on the same state graphs, in one run.
//!
//! `cargo bench --bench peers` runs three configurations. Arguments such as `5,2,1` (replicas,
//! maxSurge, maxUnavailable) replace them. Each has one failure and one template edit.

mod direct;
mod measure;
mod spin;

use std::sync::Arc;

use rollcheck::checker::{self, Model, RunBudget, SearchOptions};
use rollcheck::formatting::format_thousands;
use rollcheck::systems::machine_deployment::{Config, MachineDeployment};

use self::measure::{Measurement, measure_in_child, report_to_parent};
use self::spin::SpinVerifier;

/// Configurations that were not used for tuning. The first is small enough for SPIN's liveness
/// check.
const SIZES: [&str; 3] = ["2,1,1", "5,3,1", "6,1,3"];
/// The minimum time over `ROUNDS` is reported. Checkers are interleaved, so noise affects them
/// equally.
const ROUNDS: usize = 3;

const FULL: &str = "rollcheck, full graph, 1 thread";
const FULL_TWO_THREADS: &str = "rollcheck, full graph, 2 threads";
const REDUCED: &str = "rollcheck, reduced, 2 threads";
const BFS: &str = "stateright BFS, safety, 1 thread";
const DFS: &str = "stateright DFS, safety, 1 thread";
const DFS_TWO_THREADS: &str = "stateright DFS, safety, 2 threads";
const SPIN: &str = "SPIN, safety";

fn main() {
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    match arguments.as_slice() {
        [flag, checker, size] if flag == measure::CHILD_FLAG => {
            run_checker(checker, parse_size(size))
        }
        [] => compare_sizes(&SIZES.map(str::to_owned)),
        sizes => compare_sizes(sizes),
    }
}

fn parse_size(size: &str) -> [u32; 3] {
    let numbers: Vec<u32> = size
        .split(',')
        .filter_map(|number| number.parse().ok())
        .collect();
    numbers
        .try_into()
        .expect("expected a size of the form REPLICAS,SURGE,UNAVAILABLE")
}

fn run_checker(checker: &str, [replicas, surge, unavailable]: [u32; 3]) {
    // The Promela model has no upstream races, and its MachineSets delete unhealthy Machines first.
    let config: Config = serde_json::from_value(serde_json::json!({
        "replicas": replicas,
        "maxSurge": surge,
        "maxUnavailable": unavailable,
        "environment": {
            "failures": 1,
            "edits": 1,
            "deletionOrder": "unhealthy-first",
            "revisionLag": false,
            "earlyDeletes": false,
            "availabilityLag": false,
            "staleCache": false,
        },
    }))
    .unwrap();
    let model = Arc::new(
        Model::<MachineDeployment>::new(&config, rollcheck::PlannerSet::default()).unwrap(),
    );
    let run_rollcheck = |reduce, threads: usize| {
        let budget = Arc::new(RunBudget::default());
        budget.set_spare_threads(threads - 1);
        let options = SearchOptions {
            reduce,
            ..SearchOptions::default()
        };
        let findings = checker::check_model(&model, options, &budget);
        assert!(findings.is_exhaustive());
        (findings.states, findings.iter_violated().count() > 0)
    };
    report_to_parent(|| match checker {
        FULL => run_rollcheck(false, 1),
        FULL_TWO_THREADS => run_rollcheck(false, 2),
        REDUCED => run_rollcheck(true, 2),
        BFS => direct::run_bfs(&model),
        DFS => direct::run_dfs(&model, 1),
        DFS_TWO_THREADS => direct::run_dfs(&model, 2),
        other => panic!("unknown checker {other}"),
    });
}

/// SPIN's liveness check takes minutes, so it runs once, on the first of `sizes`.
fn compare_sizes(sizes: &[String]) {
    for (index, size) in sizes.iter().enumerate() {
        compare_checkers(size, index == 0);
    }
}

fn compare_checkers(size: &str, with_liveness: bool) {
    let reference = measure_in_child(FULL, size);
    let spin = SpinVerifier::build_verifiers(parse_size(size), reference.states);
    let names = [
        FULL,
        FULL_TWO_THREADS,
        REDUCED,
        BFS,
        DFS,
        DFS_TWO_THREADS,
        SPIN,
    ];
    let run = |name| match name {
        SPIN => spin.check_safety(),
        _ => measure_in_child(name, size),
    };
    let rounds: Vec<_> = (0..ROUNDS).map(|_| names.map(run)).collect();
    let best = |name| {
        let index = names
            .iter()
            .position(|&candidate| candidate == name)
            .unwrap();
        let runs = rounds.iter().map(|round| round[index]);
        runs.min_by(|a, b| a.seconds.total_cmp(&b.seconds)).unwrap()
    };

    println!("\nreplicas,maxSurge,maxUnavailable = {size}");
    for name in names {
        let Measurement {
            states,
            violated,
            seconds,
            mebibytes,
        } = best(name);
        println!(
            "  {name:34} {:>11} states {seconds:7.3} s {mebibytes:6.0} MiB",
            format_thousands(states)
        );
        assert_eq!(violated, reference.violated, "{name}");
        assert!(states == reference.states || name == REDUCED, "{name}");
    }
    let fastest = |names: &[_]| {
        names
            .iter()
            .map(|&name| best(name).seconds)
            .fold(f64::MAX, f64::min)
    };
    for (label, baselines, subject) in [
        (
            "same graph, against the fastest peer on 1 thread",
            &[BFS, DFS, SPIN][..],
            FULL,
        ),
        (
            "all verdicts, against the fastest peer",
            &[BFS, DFS, DFS_TWO_THREADS, SPIN],
            REDUCED,
        ),
        ("2 threads against 1", &[FULL], FULL_TWO_THREADS),
    ] {
        println!(
            "  {:5.1}x  {label}",
            fastest(baselines) / best(subject).seconds
        );
    }
    println!(
        "  {:5.2}x  SPIN's memory for safety",
        best(FULL).mebibytes / best(SPIN).mebibytes
    );
    if with_liveness {
        let Measurement {
            violated, seconds, ..
        } = spin.check_liveness();
        assert!(!violated, "the Promela model violates `converges`");
        let ratio = seconds / best(FULL).seconds;
        println!(
            "  {ratio:5.1}x  same graph, against SPIN's weakly fair liveness ({seconds:.1} s)"
        );
    }
}

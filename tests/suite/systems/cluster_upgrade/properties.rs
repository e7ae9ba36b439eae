//! The `cluster-upgrade` system: known bugs, faulty planners, both `detail` levels and the
//! reduction.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::select;
use rollcheck::checker::SearchOptions;
use rollcheck::kubernetes::rollout::IntOrPercent;
use rollcheck::kubernetes::rollout::strategy::StrategyType;
use rollcheck::model::{Findings, System, Verdict};
use rollcheck::planner::{Planner, PlannerError};
use rollcheck::systems::cluster_upgrade::planner::{
    ControlPlanePhase, Plan, TopologyPlanner, View,
};
use rollcheck::systems::cluster_upgrade::{
    AbstractionLevel, ClusterUpgrade, Config, DeploymentTopology, EditKinds, Environment,
    PoolTopology, SlotRule, State,
};
use serde_json::{Value, json};

use crate::support::{
    UNREDUCED, check_model, check_system, format_trace_steps, format_verdicts,
    list_violated_properties, load_inputs,
};
use crate::testing::create_seeded_config;

fn check_keys(keys: &str) -> Findings {
    check_model(&format!("{{system: cluster-upgrade, {keys}}}"))
}

fn is_witness_reached(findings: &Findings, witness: &str) -> bool {
    let finding = findings
        .witnesses
        .iter()
        .find(|finding| finding.name == witness);
    finding.unwrap().verdict == Verdict::Reached
}

/// Returns the built-in planner, with `mutate_input` applied to each input.
fn build_faulty_planner(
    mutate_input: impl Fn(&mut View) + Send + Sync + 'static,
) -> Planner<TopologyPlanner> {
    Planner::default().with_external(Arc::new(move |view: &View| -> Result<Plan, PlannerError> {
        let mut view = view.clone();
        mutate_input(&mut view);
        Planner::<TopologyPlanner>::default().compute_plan(&view)
    }))
}

fn build_config(concurrency: u32, annotations: impl IntoIterator<Item = (bool, bool)>) -> Config {
    let build_deployment = |(defer, hold)| DeploymentTopology {
        defer,
        hold,
        ..DeploymentTopology::default()
    };
    Config {
        concurrency,
        machine_deployments: annotations.into_iter().map(build_deployment).collect(),
        ..Config::default()
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn concurrency_is_reached_with_three_eligible_workers_since_8432() {
    for bitmask in 0..1 << 10 {
        let annotations =
            [0, 2, 4, 6, 8].map(|shift| (bitmask >> shift & 1 == 1, bitmask >> shift & 2 == 2));
        let eligible_count = annotations
            .iter()
            .take_while(|(_, hold)| !hold)
            .filter(|(defer, _)| !defer)
            .count();
        for slot_rule in [SlotRule::Current, SlotRule::Before8432] {
            let config = Config {
                slot_rule,
                ..build_config(3, annotations)
            };
            let findings = check_system::<ClusterUpgrade>(
                &config,
                rollcheck::PlannerSet::default(),
                UNREDUCED,
            );
            assert!(findings.is_exhaustive() && list_violated_properties(&findings).is_empty());
            let expected = eligible_count >= 3 && slot_rule == SlotRule::Current;
            assert_eq!(
                is_witness_reached(&findings, "reaches-concurrency"),
                expected,
                "{annotations:?}"
            );
            assert_eq!(
                is_witness_reached(&findings, "finishes"),
                eligible_count == 5
            );
        }
    }
}

#[test]
fn unjoinable_replacement_holds_slot_before_8464() {
    let keys =
        "machineDeployments: [{name: a}], environment: {failures: 1, preflightChecks: false}";
    let before = check_keys(&format!("slotRule: before-8464, {keys}"));
    assert_eq!(list_violated_properties(&before), ["converges"]);
    let last = format_trace_steps(&before, "converges").pop().unwrap();
    assert!(last.ends_with("which cannot join"), "{last}");
    assert!(list_violated_properties(&check_keys(keys)).is_empty());
}

#[test]
fn early_changes_violate_order_and_single_rollout_before_8628() {
    let keys = "machineDeployments: [{name: a}], templateChanged: true, environment: {edits: 1, editKinds: add}";
    let before = check_keys(&format!("delayChanges: false, {keys}"));
    assert_eq!(
        list_violated_properties(&before),
        ["control-plane-first", "one-rollout"]
    );
    assert_eq!(
        format_trace_steps(&before, "control-plane-first")[2],
        "topology creates added-1 at v2"
    );
    assert!(list_violated_properties(&check_keys(keys)).is_empty());
}

/// Returns the API writes of the counterexample to `property`, as JSON.
fn collect_writes(findings: &Findings, property: &str) -> Value {
    let trace = findings.get(property).unwrap().trace.as_ref().unwrap();
    json!(Vec::from_iter(
        trace.steps.iter().flat_map(|step| &step.description.writes)
    ))
}

#[test]
fn trace_lists_api_writes() {
    let findings = check_keys(
        "delayChanges: false, machineDeployments: [{name: a}], environment: {edits: 1, editKinds: add}",
    );
    let expected = json!([
        {"verb": "update", "kind": "Cluster", "name": "cluster", "changes": [
            {"field": "spec.topology.workers.machineDeployments[1].name", "from": null, "to": "added-1"}]},
        {"verb": "update", "kind": "KubeadmControlPlane", "name": "control plane", "changes": [
            {"field": "spec.version", "from": "v1", "to": "v2"}]},
        {"verb": "create", "kind": "MachineDeployment", "name": "added-1", "changes": [
            {"field": "spec.template.spec.version", "from": null, "to": "v2"}]},
    ]);
    assert_eq!(collect_writes(&findings, "control-plane-first"), expected);

    let findings =
        check_keys("delayChanges: false, templateChanged: true, machineDeployments: [{name: a}]");
    let expected = json!([
        expected[1],
        {"verb": "update", "kind": "MachineDeployment", "name": "a", "changes": [
            {"field": "spec.template.spec.infrastructureRef", "from": "v1", "to": "v2"}]},
        {"verb": "update", "kind": "MachineDeployment", "name": "a", "changes": [
            {"field": "spec.template.spec.version", "from": "v1", "to": "v2"}]},
    ]);
    assert_eq!(collect_writes(&findings, "one-rollout"), expected);
}

#[test]
fn reduction_explores_fewer_states() {
    let config = build_config(2, [(false, false); 4]);
    let check = |options| {
        check_system::<ClusterUpgrade>(&config, Planner::<TopologyPlanner>::default(), options)
    };
    let (reduced, full) = (check(SearchOptions::default()), check(UNREDUCED));
    assert!(reduced.states < full.states);
    assert_eq!(format_verdicts(&reduced), format_verdicts(&full));
}

#[test]
fn in_place_update_frees_slot_early_before_13876() {
    let entry = "strategy: in-place, maxUnavailable: 1";
    let keys = format!(
        "detail: machines, machineDeployments: [{{name: a, {entry}}}, {{name: b, {entry}}}]"
    );
    let before = check_keys(&format!("slotRule: before-13876, {keys}"));
    assert_eq!(list_violated_properties(&before), ["concurrency-bound"]);
    let expected_suffix = [
        "a: MachineSet v2 starts the update of m1",
        "topology plans to upgrade b",
        "topology sets the version of b to v2: uses upgrade slot 1 of 1",
    ];
    assert!(
        format_trace_steps(&before, "concurrency-bound")
            .ends_with(&expected_suffix.map(String::from))
    );
    assert!(list_violated_properties(&check_keys(&keys)).is_empty());
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn each_property_detects_faulty_planner() {
    let config = build_config(
        1,
        [(false, false), (false, false), (true, false), (false, true)],
    );
    let list_violations = |planner| {
        let findings = check_system::<ClusterUpgrade>(&config, planner, SearchOptions::default());
        list_violated_properties(&findings).join(" ")
    };
    assert_eq!(
        list_violations(build_faulty_planner(|view| view.concurrency += 1)),
        "concurrency-bound"
    );
    assert_eq!(
        list_violations(build_faulty_planner(
            |view| view.deployments[2].defer = false
        )),
        "deferred-stay"
    );
    assert_eq!(
        list_violations(build_faulty_planner(
            |view| view.deployments[3].hold_sequence = false
        )),
        "deferred-stay"
    );
    assert_eq!(
        list_violations(build_faulty_planner(
            |view| view.control_plane = ControlPlanePhase::Stable
        )),
        "control-plane-first"
    );
    assert_eq!(
        list_violations(build_faulty_planner(|view| view.deployments[1].defer = true)),
        "converges"
    );
    assert_eq!(
        list_violations(build_faulty_planner(|view| assert!(
            !view.deployments[0].upgrading
        ))),
        "planner-total"
    );
}

#[test]
fn broken_template_exempts_only_workers_without_free_slot() {
    let mut config = build_config(2, [(false, false); 2]);
    config.machine_deployments[0].broken_template = true;
    let check =
        |planner| check_system::<ClusterUpgrade>(&config, planner, SearchOptions::default());
    assert!(list_violated_properties(&check(Planner::default())).is_empty());
    assert_eq!(
        list_violated_properties(&check(build_faulty_planner(|view| view.concurrency = 1))),
        ["converges"]
    );
}

#[test]
fn machine_pools_have_separate_slots() {
    let findings =
        check_keys("machineDeployments: [{brokenTemplate: true}], machinePools: [{}, {}]");
    assert!(list_violated_properties(&findings).is_empty());
    let config = Config {
        machine_pools: vec![PoolTopology::default(); 2],
        ..build_config(1, [(false, false)])
    };
    let findings = check_system::<ClusterUpgrade>(
        &config,
        build_faulty_planner(|view| view.concurrency = 2),
        SearchOptions::default(),
    );
    let trace = findings
        .get("concurrency-bound")
        .unwrap()
        .trace
        .as_ref()
        .unwrap();
    assert_eq!(
        trace.message,
        "2 MachinePools are upgrading, concurrency is 1"
    );
}

#[test]
fn config_error_names_key() {
    for (keys, expected_error) in [
        (
            "concurrency: 1",
            "machineDeployments: expected at least one",
        ),
        (
            "concurrency: 0, machinePools: [{}]",
            "concurrency: must be positive",
        ),
        (
            "machineDeployments: [{name: a}, {name: a}]",
            "machineDeployments.1.name: duplicate name `a`",
        ),
        (
            "machineDeployments: [{maxSurge: 0}]",
            "machineDeployments.0.maxSurge",
        ),
    ] {
        let error = load_inputs(&format!("{{system: cluster-upgrade, {keys}}}"))
            .err()
            .unwrap();
        assert!(error.to_string().contains(expected_error), "{error}");
    }
}

/// The part of a state that the topology planner and the properties read.
type StateObservation = (Option<View>, Vec<i64>);

/// Returns the observation and successor indices of each reachable state. Index 0 is the initial
/// state.
fn build_state_graph(config: &Config) -> Vec<(StateObservation, Vec<usize>)> {
    let system = ClusterUpgrade::new(config, &mut Default::default()).unwrap();
    let mut states = system.initial_states();
    let mut state_indices: HashMap<State, usize> = HashMap::from([(states[0].clone(), 0)]);
    let mut graph = Vec::new();
    while let Some(state) = states.get(graph.len()).cloned() {
        let (mut actions, mut variables) = (Vec::new(), Vec::new());
        system.actions(&state, &mut actions);
        system.collect_variables(&state, &mut |_, value| variables.push(value));
        let successor = |action| {
            let mut next = state.clone();
            system.step(&mut next, action, &mut ());
            *state_indices.entry(next.clone()).or_insert_with(|| {
                states.push(next);
                states.len() - 1
            })
        };
        let successors = actions.into_iter().map(successor).collect();
        graph.push((
            (
                crate::support::get_first_view::<_, View>(&system, &state),
                variables,
            ),
            successors,
        ));
    }
    graph
}

/// Checks trace inclusion up to stuttering: every observation sequence of `concrete` is one of
/// `summary`. Uses the subset construction on `summary`.
fn includes_traces(summary: &Config, concrete: &Config) -> bool {
    let (summary_graph, machine_graph) = (build_state_graph(summary), build_state_graph(concrete));
    let advance = |from: &BTreeSet<usize>, observation: &StateObservation| {
        let mut found = BTreeSet::new();
        let mut stack: Vec<usize> = from
            .iter()
            .flat_map(|&index| summary_graph[index].1.iter().copied().chain([index]))
            .collect();
        while let Some(index) = stack.pop() {
            if summary_graph[index].0 == *observation && found.insert(index) {
                stack.extend(&summary_graph[index].1);
            }
        }
        found
    };
    let mut stack = vec![(
        0,
        advance(&BTreeSet::from([0]), &machine_graph[0].0),
        vec![0],
    )];
    let mut visited = HashSet::new();
    while let Some((state, candidates, path)) = stack.pop() {
        if candidates.is_empty() {
            let mut observations: Vec<_> =
                path.iter().map(|&index| &machine_graph[index].0).collect();
            observations.dedup();
            eprintln!("the summary model lacks the trace {observations:?}");
            return false;
        }
        if visited.insert((state, candidates.clone())) {
            stack.extend(machine_graph[state].1.iter().map(|&next| {
                (
                    next,
                    advance(&candidates, &machine_graph[next].0),
                    [&path[..], &[next]].concat(),
                )
            }));
        }
    }
    true
}

const SLOT_RULES: [SlotRule; 4] = [
    SlotRule::Current,
    SlotRule::Before13876,
    SlotRule::Before8464,
    SlotRule::Before8432,
];
const STRATEGIES: [StrategyType; 3] = [
    StrategyType::RollingUpdate,
    StrategyType::OnDelete,
    StrategyType::InPlace,
];

fn with_machine_detail(summary: &Config) -> Config {
    Config {
        detail: AbstractionLevel::Machines,
        ..summary.clone()
    }
}

#[test]
fn trace_inclusion_check_detects_mismatch() {
    let rolling = Config {
        slot_rule: SlotRule::Before13876,
        ..build_config(1, [(false, false)])
    };
    let mut in_place = with_machine_detail(&rolling);
    in_place.machine_deployments[0].strategy = StrategyType::InPlace;
    in_place.machine_deployments[0].max_unavailable = IntOrPercent::Count(1);
    assert!(!includes_traces(&rolling, &in_place));
}

prop_compose! {
    fn generate_deployment(max_replicas: u32)(
        replicas in 0..=max_replicas,
        strategy in select(&STRATEGIES[..]),
        (surge, unavailable) in select(&[(1, 0), (0, 1), (1, 1), (2, 0)][..]),
        [defer, hold, broken_template] in prop::array::uniform3(prop::bool::weighted(0.15)),
    ) -> DeploymentTopology {
        DeploymentTopology {
            name: String::new(),
            replicas,
            defer,
            hold,
            broken_template,
            strategy,
            max_surge: IntOrPercent::Count(surge),
            max_unavailable: IntOrPercent::Count(unavailable),
        }
    }
}

prop_compose! {
    fn generate_cluster(max_failures: u8)(
        concurrency in 1..=3u32,
        slot_rule in select(&SLOT_RULES[..]),
        failures in 0..=max_failures,
        preflight_checks: bool,
    ) -> Config {
        Config {
            concurrency,
            slot_rule,
            environment: Environment { failures, preflight_checks: Some(preflight_checks), ..Environment::default() },
            ..Config::default()
        }
    }
}

proptest! {
    #![proptest_config(create_seeded_config(300))]

    #[test]
    #[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
    fn summary_model_includes_all_machine_level_traces(
        mut summary in generate_cluster(2),
        first in generate_deployment(2),
        second in prop::option::weighted(0.3, generate_deployment(1)),
    ) {
        summary.machine_deployments.push(first);
        if let Some(second) = second {
            summary.concurrency = 1;
            summary.environment.failures %= 2;
            summary.machine_deployments.push(second);
        }
        prop_assert!(includes_traces(&summary, &with_machine_detail(&summary)));

        let check = |config| check_system::<ClusterUpgrade>(config, rollcheck::PlannerSet::default(), SearchOptions::default());
        let machines = with_machine_detail(&summary);
        let (summary_findings, machine_findings) = (check(&summary), check(&machines));
        for property in machine_findings.iter_violated().filter(|name| summary_findings.get(name).is_some()) {
            prop_assert!(list_violated_properties(&summary_findings).contains(&property), "{property}");
        }
    }

    #[test]
    #[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
    fn reduction_preserves_verdicts(
        mut config in generate_cluster(1),
        kinds in prop::collection::vec(generate_deployment(1), 1..=2),
        entries in prop::collection::vec((0..2usize, prop::bool::weighted(0.15), prop::bool::weighted(0.1)), 2..=4),
        pools in 0..=2usize,
        edit in prop::option::weighted(0.3, select(&[EditKinds::Lift, EditKinds::Mark, EditKinds::Concurrency, EditKinds::Add][..])),
        [early, template_changed] in prop::array::uniform2(prop::bool::weighted(0.15)),
    ) {
        let entry = |&(kind, defer, hold): &(usize, _, _)| DeploymentTopology { defer, hold, ..kinds[kind % kinds.len()].clone() };
        config.machine_deployments = entries.iter().map(entry).collect();
        config.machine_pools = vec![PoolTopology::default(); pools];
        (config.delay_changes, config.template_changed) = (!early, template_changed);
        config.environment.edits = edit.is_some().into();
        config.environment.edit_kinds = edit.unwrap_or_default();

        let check = |options| check_system::<ClusterUpgrade>(&config, rollcheck::PlannerSet::default(), options);
        let full = check(UNREDUCED);
        prop_assume!(full.is_exhaustive());
        prop_assert_eq!(format_verdicts(&check(SearchOptions::default())), format_verdicts(&full));
    }
}

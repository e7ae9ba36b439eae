//! The scheduler model omits per-node state when spare capacity guarantees that every pod fits.
//! These tests search the same models with per-node state, to show that this hides no deadlock.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rollcheck::kubernetes::rollout::pods::{Phase, PodStep};
use rollcheck::kubernetes::scheduler::{
    Contention, NodeGroups, Placement, PodExclusions, Scheduler, Scheduling, WorkloadParams,
};
use serde_json::{Value, json};

fn generate_scheduling(rng: &mut TestRng) -> Value {
    let mut random_below = |bound: u32| rng.next_u32() % bound;
    let names = ["a", "b", "c", "d"];
    let nodes = names[..2 + random_below(3) as usize].iter();
    let nodes: Value = nodes.map(|name| json!({"name": name, "labels": {"zone": random_below(2).to_string()}, "room": {"cpu": 1 + random_below(8)}})).collect();
    let topology = |choice: u32| ["zone", "kubernetes.io/hostname"][choice as usize];
    let selections = [
        json!(["same-revision", "other-revisions"]),
        json!(["same-revision"]),
        json!(["db"]),
        json!(["same-revision", "other-revisions", "db"]),
    ];
    let mut pod = json!({"requests": {"cpu": 1 + random_below(2)}});
    for _ in 0..random_below(3) {
        let mut term = json!({"topology": topology(random_below(2)), "selects": selections[random_below(4) as usize]});
        let rule = ["spread", "spread", "antiAffinity", "affinity"][random_below(4) as usize];
        if rule == "spread" {
            (term["maxSkew"], term["minDomains"]) =
                ((1 + random_below(2)).into(), random_below(3).into());
        }
        pod[rule] = json!([term]);
    }
    if random_below(4) == 0 {
        pod["closed"] = json!([{"nodes": ["a"], "because": "is tainted"}]);
    }
    let db = json!({"pod": {"name": "db", "requests": {"cpu": random_below(4)}}, "count": random_below(3), "on": names[..random_below(2) as usize]});
    json!({"nodes": nodes, "pod": pod, "neighbours": [db]})
}

/// Returns every placement of up to `max_pods` pods of two revisions that is reachable from `start`
/// by binding and removing pods.
fn enumerate_placements(
    scheduler: &Scheduler,
    start: &NodeGroups,
    max_pods: u16,
) -> Vec<NodeGroups> {
    let (mut placements, mut visited) = (vec![start.clone()], std::collections::HashSet::new());
    for index in 0.. {
        let Some(nodes) = placements.get(index).cloned() else {
            break;
        };
        for revision in 0..2 {
            let binds = scheduler
                .find_candidate_groups(revision, &nodes)
                .filter(|_| nodes.sum_by(|node| node.count_all_pods()) < max_pods);
            let binds = binds.map(|group| PodStep::Bind(revision, group).to_transition());
            let occupied = nodes
                .iter_groups()
                .filter(|(_, node)| node.count_pods(revision, Phase::Ready) > 0);
            let removals =
                occupied.map(|(group, _)| PodStep::Evict(revision, group).to_transition());
            for mut change in binds.chain(removals) {
                change.to = change.from.is_none().then_some(Phase::Ready);
                let mut next = nodes.clone();
                next.apply_change(change);
                placements.extend(visited.insert(next.clone()).then_some(next));
            }
        }
    }
    placements
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn pod_fit_is_consistent_with_contention_class() {
    let (mut rng, mut class_counts) = (TestRng::deterministic_rng(RngAlgorithm::ChaCha), [0; 4]);
    for index in 0..1_800 {
        let mut keys = generate_scheduling(&mut rng);
        if index >= 1_500 {
            // `Contention::PerRevision` is rare: it requires this rule and unlimited resources.
            let topology = ["zone", "kubernetes.io/hostname"][index % 2];
            keys["pod"]["antiAffinity"] =
                json!([{"topology": topology, "selects": ["same-revision"]}]);
            keys["pod"]["requests"] = json!({});
        }
        let config: Scheduling = serde_json::from_value(keys.clone()).unwrap();
        let (exclusions, nodes) = (
            &PodExclusions::from_placements(&[Placement::None; 2]),
            config.iter_eligible_nodes().count() as u32,
        );
        let workload = WorkloadParams {
            exclusions,
            nodes,
            replicas: 2,
            snapshot: None,
            max_pods: 3,
            disables_pooling: true,
        };
        let scheduler = Scheduler::new(&config, workload).unwrap();
        class_counts[scheduler.contention() as usize] += 1;
        for start in scheduler
            .initial_placements()
            .iter()
            .filter(|_| scheduler.contention() != Contention::PlacementDependent)
        {
            let mut fits_by_pod_count = std::collections::HashMap::new();
            for nodes in enumerate_placements(&scheduler, start, 3) {
                let pods = nodes.sum_by(|node| node.count_all_pods());
                for revision in (0..2).filter(|_| pods < 3) {
                    let fits = scheduler
                        .find_candidate_groups(revision, &nodes)
                        .next()
                        .is_some();
                    let expected = match scheduler.contention() {
                        Contention::Shared => *fits_by_pod_count.entry(pods).or_insert(fits),
                        Contention::PerRevision => *fits_by_pod_count
                            .entry(nodes.count_pods(revision, Phase::Ready))
                            .or_insert(fits),
                        Contention::Unconstrained | Contention::PlacementDependent => true,
                    };
                    assert_eq!(fits, expected, "{:?}: {keys}", scheduler.contention());
                }
            }
        }
    }
    assert!(
        class_counts.iter().all(|&count| count > 100),
        "{class_counts:?}"
    );
}

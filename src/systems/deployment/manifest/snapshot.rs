//! Converts a Deployment's live ReplicaSets and pods into the model's initial state.

use std::collections::BTreeMap;

use super::live_replica_set::{self, LiveReplicaSet, is_node_down};
use super::{read_replicas, reported_failures::check_reported_failures};
use crate::input::InputError;
use crate::kubernetes::manifest::pods::{PodOwner, PodWorkload, WorkloadDiagnostics};
use crate::kubernetes::rollout::revisions::MAX_REVISIONS;
use crate::kubernetes::scheduler::{NodeSpec, Placement, Scheduling, UnschedulableNodes};
use crate::kubernetes::scheduler::{StartNode, StartPod};
use crate::systems::deployment::{Config, InitialReplicaSet, LiveState};

/// Returns a config with the live `start` and `scheduling`, or `None` if the Deployment has no
/// ReplicaSets, has more than `MAX_REVISIONS`, or its pods are missing from the input.
pub fn read_snapshot(
    workload: &PodWorkload,
    diagnostics: &mut WorkloadDiagnostics,
) -> Result<Option<Config>, InputError> {
    let objects = live_replica_set::find_live_replica_sets(workload)?;
    let mut revisions = Vec::new();
    for &(object, _) in &objects {
        revisions.push(live_replica_set::read_revision(workload, object)?);
    }
    let to_set = |(&(object, is_current), revision)| LiveReplicaSet {
        object,
        is_current,
        revision,
    };
    let sets: Vec<LiveReplicaSet> = objects.iter().zip(&revisions).map(to_set).collect();
    if sets.is_empty() {
        return Ok(None);
    } else if sets.len() > MAX_REVISIONS {
        let feature = format!("a rollout with more than {MAX_REVISIONS} ReplicaSets");
        diagnostics.report_unsupported(feature);
        return Ok(None);
    }
    let mut config = Config::default();
    let start = &mut config.start;
    start.paused = workload.object.get_path("spec.paused").read_value()? == Some(true);
    for (index, set) in (0..).zip(&sets) {
        start.current = start.current.or(set.is_current.then_some(index));
        let initial = set.to_initial_replica_set(workload, diagnostics)?;
        start.sets.push(initial);
    }
    let reports_pods = |set: &InitialReplicaSet| set.status.unwrap_or_default().replicas > 0;
    if start.sets.iter().any(reports_pods) && revisions.iter().all(|set| set.pods.is_empty()) {
        diagnostics.add_blocker("its pods are missing from the input; use the output of `kubectl get deploy,rs,pods,nodes -o yaml`");
        return Ok(None);
    }
    let replicas = read_replicas(workload.object).unwrap_or(1);
    let is_healthy =
        |pod: &&PodOwner| pod.ready && !pod.terminating && !is_node_down(workload, &pod.node);
    let is_complete = matches!(&revisions[..], [only] if only.pods.len() == usize::from(replicas)
        && start.sets[0].spec == replicas
        && only.pods.iter().all(is_healthy));
    if !is_complete {
        config.scheduling = workload.build_scheduling(Some(&revisions), diagnostics)?;
    }
    start.nodes = build_start_nodes(workload, &sets);
    add_unlisted_nodes(&mut config.scheduling, &start.nodes);
    if is_complete {
        prepare_next_rollout(start, replicas, diagnostics);
    } else {
        check_reported_failures(&config, &sets, workload.cluster.nodes.len(), diagnostics)?;
        if config.start.paused {
            diagnostics.add_note("spec.paused is true; the rollout is checked as if resumed");
        }
    }
    Ok(Some(config))
}

/// Adds a new revision if a stale `desired-replicas` annotation would block the next rollout.
fn prepare_next_rollout(
    start: &mut LiveState,
    replicas: u16,
    diagnostics: &mut WorkloadDiagnostics,
) {
    let set = &mut start.sets[0];
    set.placement = Placement::None;
    let desired = set.sized_for.map_or(replicas, |sizes| sizes.desired);
    if desired == replicas || replicas == 0 {
        diagnostics.blocking.clear();
        return diagnostics.add_note("no rollout is in progress; to check the next rollout, pass only the Deployment and the Nodes");
    }
    diagnostics.add_note(format!(
        "no rollout is in progress, but the desired-replicas annotation of {} is {desired} instead of {replicas}, so the next rollout is checked; scaling the Deployment once updates the annotation",
        set.name
    ));
    start.sets.push(InitialReplicaSet {
        name: "next".to_owned(),
        missing: true,
        ..InitialReplicaSet::default()
    });
    start.current = None;
}

fn build_start_nodes(workload: &PodWorkload, sets: &[LiveReplicaSet]) -> Vec<StartNode> {
    let mut nodes: BTreeMap<&str, StartNode> = BTreeMap::new();
    for (set, live) in (0..).zip(sets) {
        for pod in live.revision.pods.iter().filter(|pod| !pod.node.is_empty()) {
            let node = nodes.entry(&pod.node).or_default();
            node.name.clone_from(&pod.node);
            node.is_not_ready = is_node_down(workload, &pod.node);
            let phase = live.get_pod_phase(pod, node.is_not_ready);
            node.pods.push(StartPod { set, phase });
        }
    }
    nodes.into_values().collect()
}

/// If the input has Nodes, adds each of `hosts` that is not among them as unschedulable.
fn add_unlisted_nodes(scheduling: &mut Scheduling, hosts: &[StartNode]) {
    let mut unlisted: Vec<String> = hosts.iter().map(|host| host.name.clone()).collect();
    unlisted.retain(|name| scheduling.nodes.iter().all(|node| node.name != *name));
    if scheduling.nodes.is_empty() || unlisted.is_empty() {
        return;
    }
    let nodes = unlisted.iter().cloned().map(|name| NodeSpec {
        name,
        ..NodeSpec::default()
    });
    scheduling.nodes.extend(nodes);
    for pod in scheduling.earlier.iter_mut().chain([&mut scheduling.pod]) {
        pod.unschedulable.push(UnschedulableNodes {
            nodes: unlisted.clone(),
            reason: "is not among the Nodes in the input".to_owned(),
        });
    }
}

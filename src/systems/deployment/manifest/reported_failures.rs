//! Compares the pod creation and scheduling failures that a cluster reports with the model.

use super::live_replica_set::LiveReplicaSet;
use crate::input::InputError;
use crate::kubernetes::manifest::pods::{WorkloadDiagnostics, find_condition};
use crate::kubernetes::{object::Object, rollout::revisions::Revision};
use crate::systems::deployment::Config;

/// Substrings of the kube-scheduler filter failures that the model can reproduce.
const MODELLED_FILTER_FAILURES: [&str; 8] = [
    "affinity",
    "free ports",
    "taint",
    "were unschedulable",
    "topology spread",
    "Insufficient",
    "Too many pods",
    "ReadWriteOncePod",
];

/// Adds a blocking diagnostic for each failure in `sets` that `config` does not reproduce.
pub fn check_reported_failures(
    config: &Config,
    sets: &[LiveReplicaSet],
    node_count: usize,
    diagnostics: &mut WorkloadDiagnostics,
) -> Result<(), InputError> {
    let mut pods = config.scheduling.earlier.iter();
    if node_count == 0 && pods.any(|pod| pod.iter_multi_node_topologies().next().is_some()) {
        diagnostics.add_blocker("its scheduling constraints use a topology wider than one node, but the snapshot has no Nodes");
    }
    // An invalid config is reported when the system is constructed.
    let Ok(scheduler) = config.build_scheduler(sets.len() as u8) else {
        return Ok(());
    };
    let count_pods = |set: Revision| sets[usize::from(set)].revision.pods.len() as u16;
    let is_modelled = |cause: &str| MODELLED_FILTER_FAILURES.iter().any(|f| cause.contains(f));
    let is_resource = |cause: &&str| cause.contains("Insufficient") || cause.contains("Too many");
    for (index, set) in (0..).zip(sets) {
        if let Some(object) = set.object
            && let Some(message) = read_condition_message(object, "ReplicaFailure")?
            && scheduler.count_admissible_pods(index, count_pods) > 0
        {
            let name = &set.revision.name;
            diagnostics.add_blocker(format!("{name} cannot create pods ({message}), and no object in the snapshot explains the failure; add the namespace's ResourceQuotas"));
        }
        let nodes = &scheduler.initial_placements()[0];
        let candidate = scheduler.find_candidate_groups(index, nodes).next();
        for pod in set.iter_unscheduled_pods() {
            let message = read_condition_message(pod.object, "PodScheduled")?.unwrap_or_default();
            let Some(causes) = parse_filter_failures(&message) else {
                continue;
            };
            let has_same_nodes = message.starts_with(&format!("0/{node_count} nodes"));
            if let Some(cause) = causes.iter().find(|cause| !is_modelled(cause)) {
                diagnostics.report_unsupported(format!("the scheduling failure `{cause}`"));
            } else if candidate.is_some() && (has_same_nodes || causes.iter().any(is_resource)) {
                diagnostics.add_blocker(format!(
                    "pod {} is unschedulable ({}), and no object in the snapshot explains the failure; take a new snapshot with -A to include the pods of other namespaces",
                    pod.object.name, causes.join(", ")
                ));
            }
        }
    }
    Ok(())
}

fn read_condition_message(object: &Object, kind: &str) -> Result<Option<String>, InputError> {
    let condition = find_condition(object, kind)?;
    Ok(condition.map(|condition| condition.get_path("message").read_identifier()))
}

/// Extracts the filter failures from a `PodScheduled` message such as `0/3 nodes are available: 1
/// Insufficient cpu, 2 node(s) had ... . preemption: ...`. The API has no structured form of them.
fn parse_filter_failures(message: &str) -> Option<Vec<&str>> {
    let (_, causes) = message.split_once("available: ").unwrap_or(("", message));
    let causes = causes.split(". ").next().filter(|text| !text.is_empty())?;
    Some(causes.trim_end_matches('.').split(", ").collect())
}

//! Computes what a rollout requires, and a default node count when the input has no Nodes.

use super::scheduling::is_extended;
use crate::formatting::{format_count, format_list};
use crate::input::{InputError, parsed_model::ParsedModel};
use crate::kubernetes::scheduler::{AccessMode, Placement, Scheduling, format_quantity};

/// If placement affects the result, sweeps `nodes` over the minimum count that fits the pods and
/// that count plus 1. A single replica gets the count that its rollout requires, since single-node
/// clusters are rare. `must_surge`: a new pod must be ready before any old pod is deleted.
pub fn set_default_node_count(
    parsed: &mut ParsedModel,
    scheduling: &Scheduling,
    placement: Placement,
    replicas: u16,
    must_surge: bool,
) -> Result<(), InputError> {
    let pods = format_count(u32::from(replicas) + u32::from(must_surge), "pod");
    let requests = scheduling.pod.requests.iter();
    let extended = requests.filter(|(resource, _)| is_extended(resource));
    let extended = Vec::from_iter(extended.map(|(name, &count)| format_quantity(name, count)));
    if !extended.is_empty() {
        parsed.notes.push(format!(
            "the rollout requires capacity for {pods} at once, each with {}",
            format_list(&extended)
        ));
    }
    let requirements = scheduling.compute_node_requirements(placement, replicas, must_surge);
    if !requirements.depends_on_nodes {
        return Ok(());
    }
    let lower_bound = compute_min_node_count(scheduling).max(replicas.into());
    let min_to_run = requirements.min_to_run.unwrap_or(0).max(lower_bound);
    let min_to_roll_out = requirements.min_to_roll_out.unwrap_or(0);
    let required = format_count(min_to_roll_out, &requirements.noun);
    let prefix = match min_to_roll_out {
        0 | 1 => String::new(),
        _ => format!("the rollout requires {required}; "),
    };
    let (counts, suffix) = match replicas {
        0 | 1 => (vec![min_to_roll_out.max(min_to_run)], ""),
        _ => (vec![min_to_run, min_to_run + 1], " and on one more"),
    };
    let nodes = format_count(counts[0], "node");
    parsed.notes.push(format!(
        "{prefix}the node count is unknown, so the workload is checked on {nodes}{suffix}; \
         use --set nodes=N to give the number of eligible nodes"
    ));
    parsed.set_key("nodes", counts)
}

/// Returns 2 with a ReadWriteOnce volume, whose attach conflicts one node would hide; otherwise 1.
pub fn compute_min_node_count(scheduling: &Scheduling) -> u32 {
    let mut volumes = scheduling.pod.volumes.iter();
    1 + u32::from(volumes.any(|volume| volume.access == AccessMode::ReadWriteOnce))
}

/// Formats what a rollout of `replicas` requires, such as `7 nodes and a quota of 7 pods`.
pub fn format_requirements(
    scheduling: &Scheduling,
    placement: Placement,
    replicas: u16,
    must_surge: bool,
) -> String {
    let requirements = scheduling.compute_node_requirements(placement, replicas, must_surge);
    let pods = u64::from(replicas) + u64::from(must_surge);
    let mut phrases = vec![match requirements.min_to_roll_out {
        Some(count @ 2..) => format_count(count, &requirements.noun),
        Some(_) => format!("capacity for {}", format_count(pods, "pod")),
        None => "a placement that no node count satisfies".to_owned(),
    }];
    for quota in &scheduling.quotas {
        let needed = quota.compute_usage(&scheduling.pod, pods);
        let quantity = format_quantity(&quota.resource, needed);
        phrases.extend((needed > quota.hard).then(|| format!("a quota of {quantity}")));
    }
    format_list(&phrases)
}

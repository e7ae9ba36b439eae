//! Builds the models of the next rollout of an `apps/v1` DaemonSet.

use super::config::{Config, is_zero};
use crate::input::{InputError, parsed_model::ParsedModel};
use crate::kubernetes::manifest::in_place::{WorkloadBuilder, deserialize_keys};
use crate::kubernetes::{manifest::ManifestContext, object::Object};

/// Node counts to check if the actual count is unknown. At 20 nodes, 10% resolves to more than 1.
const DEFAULT_NODE_COUNTS: [u32; 2] = [3, 20];

pub fn read_daemon_set<'a>(
    object: &'a Object,
    context: &mut ManifestContext<'a>,
) -> Result<(), InputError> {
    let Some(mut builder) = WorkloadBuilder::from_object(object, "daemon-set", "", context)? else {
        return Ok(());
    };
    let mut has_surge = false;
    if let Some(limits) = &builder.limits {
        limits.reject_unknown_keys(&["maxSurge", "maxUnavailable"])?;
        let surge = limits.get_path("maxSurge");
        let unavailable = limits.get_path("maxUnavailable");
        if surge.is_set() {
            // `maxUnavailable` defaults to 1; the API server requires 0 with a nonzero `maxSurge`.
            builder.parsed.set_key("maxUnavailable", 1)?;
        }
        builder.parsed.copy_field("maxSurge", &surge)?;
        builder.parsed.copy_field("maxUnavailable", &unavailable)?;
        let max_surge = surge.read_value();
        has_surge = !max_surge.is_ok_and(|limit| limit.is_none_or(is_zero));
    }
    let (pod, diagnostics) = (&mut builder.scheduling.pod, &mut builder.diagnostics);
    if pod.has_cross_node_constraints() {
        let feature = "a DaemonSet's scheduling constraint or volume claim that spans nodes";
        diagnostics.report_unsupported(feature.to_owned());
        (pod.anti_affinity, pod.affinity, pod.spread, pod.volumes) = Default::default();
    }
    if !has_surge {
        // Without surge, two DaemonSet pods never share a node, so host ports cannot conflict.
        diagnostics.allow_undeclared_host_ports();
    }

    let nodes = builder.read_status_count("desiredNumberScheduled")?;
    let ready = builder.read_status_count("numberReady")?;
    let updated = builder.read_status_count("updatedNumberScheduled")?;
    builder.check_status_is_complete(nodes, ready, nodes, updated)?;
    if builder.scheduling.nodes.is_empty() {
        if nodes > 0 {
            builder.parsed.set_key("nodes", nodes)?;
        } else if !builder.scheduling.quotas.is_empty() {
            builder.scheduling.quotas.clear();
            builder.diagnostics.add_blocker("a ResourceQuota applies to its pods, but the node count is unknown; add the Nodes to the input");
        }
        if has_surge {
            builder.diagnostics.add_note("with maxSurge, every node needs capacity for a second pod; add the Nodes to the input to check this");
        }
    }
    builder.parsed.finalizer = Some(set_default_node_counts);
    builder.emit_models(None, context)
}

fn set_default_node_counts(parsed: &mut ParsedModel) -> Result<(), InputError> {
    if deserialize_keys::<Config>(parsed, "nodes").is_none_or(|config| config.nodes.is_some()) {
        return Ok(());
    }
    let [small_count, large_count] = DEFAULT_NODE_COUNTS;
    parsed.notes.push(format!(
        "the node count is unknown, so {small_count} and {large_count} nodes are checked; use --set nodes=N for the actual count"
    ));
    parsed.set_key("nodes", DEFAULT_NODE_COUNTS)
}

//! Derives a step's write to the Deployment or a ReplicaSet from the states before and after it.

use serde_json::json;

use super::{Action, Deployment, State};
use crate::kubernetes::rollout::revisions::Revision;
use crate::model::ApiWrite;
use crate::model::WriteVerb::{Create, Update};

const DESIRED_REPLICAS: &str = "metadata.annotations[deployment.kubernetes.io/desired-replicas]";
const MAX_REPLICAS: &str = "metadata.annotations[deployment.kubernetes.io/max-replicas]";

pub fn find_written_replica_set(before: &State, after: &State) -> Option<Revision> {
    (0..after.desired.revisions)
        .find(|&set| before.get_replica_set(set) != after.get_replica_set(set))
}

/// `names` has the name of each revision. Writes to pods are not included.
pub fn find_write(
    system: &Deployment,
    names: &[String],
    before: &State,
    action: Action,
    after: &State,
) -> Option<ApiWrite> {
    let is_reported = |set| before.get_replica_set(set).status != after.get_replica_set(set).status;
    let set = match action {
        Action::Plan => find_written_replica_set(before, after)?,
        Action::Write => before.writes[0].set,
        Action::Count(set) | Action::Report(set) if is_reported(set) => set,
        Action::WriteTemplate | Action::WriteEverything | Action::Publish | Action::Edit(_) => {
            return Some(build_deployment_write(system, names, [before, after]));
        }
        _ => return None,
    };
    let (old, new) = (before.get_replica_set(set), after.get_replica_set(set));
    let verb = if old.exists { Update } else { Create };
    let (from, to) = (old.status, new.status);
    let write = ApiWrite::new(verb, "ReplicaSet", &names[usize::from(set)])
        .with_change("spec.replicas", old.exists.then_some(old.spec), new.spec)
        .with_change("status.replicas", from.replicas, to.replicas)
        .with_change("status.availableReplicas", from.available, to.available);
    // The state has the annotations only while `spec > 0`.
    if old.spec == 0 || new.spec == 0 {
        return Some(write);
    }
    let (from, to) = (old.annotations, new.annotations);
    let write = write.with_change(DESIRED_REPLICAS, from.desired, to.desired);
    Some(write.with_change(MAX_REPLICAS, from.max, to.max))
}

fn build_deployment_write(system: &Deployment, names: &[String], states: [&State; 2]) -> ApiWrite {
    let [from, to] = states.map(|state| state.desired);
    let [old_name, new_name] = [from, to].map(|desired| &*names[usize::from(desired.current)]);
    let [old_strategy, new_strategy] = states.map(|state| match system.get_active_spec(state) {
        spec if spec.is_recreate() => json!({"type": "Recreate"}),
        spec => json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": spec.max_surge, "maxUnavailable": spec.max_unavailable}}),
    });
    ApiWrite::new(Update, "Deployment", "deployment")
        .with_change("spec.template", old_name, new_name)
        .with_change("spec.replicas", from.replicas, to.replicas)
        .with_change("spec.paused", from.paused, to.paused)
        .with_change("spec.strategy", old_strategy, new_strategy)
}

//! Replica range of a HorizontalPodAutoscaler or a KEDA ScaledObject.

use super::cluster::ClusterIndex;
use crate::input::InputError;
use crate::kubernetes::object::Object;

pub struct Autoscaler {
    pub name: String,
    /// At least 1, because 0 replicas have no rollout to check.
    pub min: u16,
    pub max: u16,
}

impl ClusterIndex<'_> {
    pub fn find_autoscaler(&self, workload: &Object) -> Result<Option<Autoscaler>, InputError> {
        let targets_workload = |scaler: &&Object| {
            let target = scaler.get_path("spec.scaleTargetRef");
            let [kind, name] = ["kind", "name"].map(|key| target.get_key(key).read_identifier());
            let kind = if kind.is_empty() { "Deployment" } else { &kind };
            name == workload.name && kind == workload.kind
        };
        let kinds = ["HorizontalPodAutoscaler", "ScaledObject"].into_iter();
        let mut scalers = kinds.flat_map(|kind| self.list_in_namespace(kind, &workload.namespace));
        let Some(scaler) = scalers.find(targets_workload) else {
            return Ok(None);
        };
        let (min_path, max_path) = match scaler.kind.as_str() {
            "ScaledObject" => ("spec.minReplicaCount", "spec.maxReplicaCount"),
            _ => ("spec.minReplicas", "spec.maxReplicas"),
        };
        let min = scaler.get_path(min_path).read_value()?.unwrap_or(1).max(1);
        let max_field = scaler.get_path(max_path);
        let max = max_field.read_value()?.unwrap_or(min.max(100));
        if max < min {
            return Err(max_field.create_error(format!("must be at least {min_path} ({min})")));
        }
        let name = scaler.name.clone();
        Ok(Some(Autoscaler { name, min, max }))
    }
}

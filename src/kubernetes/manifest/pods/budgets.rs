//! Detects PodDisruptionBudgets that block node drains. As in the disruption controller,
//! percentages in both `minAvailable` and `maxUnavailable` round up.

use super::{cluster::PodDistribution, colocated::SchedulingContext, selector::LabelSelector};
use super::{namespaces::can_be_same_namespace, template::PodTemplate};
use crate::formatting::format_count;
use crate::input::InputError;
use crate::kubernetes::rollout::IntOrPercent;
use crate::planner::ReplicaCount;

impl SchedulingContext<'_, '_> {
    /// Returns why no pod of `template` can be evicted while all `replicas` are ready, if so.
    pub fn find_eviction_blocker(
        &self,
        template: &PodTemplate,
        replicas: u16,
    ) -> Result<Option<String>, InputError> {
        let (cluster, identity) = (self.cluster, &template.identity);
        let mut budgets = Vec::new();
        for budget in cluster.list_in_namespace("PodDisruptionBudget", &identity.namespace) {
            // An empty selector matches every pod in policy/v1, and no pod in policy/v1beta1.
            if let Some(selector) = LabelSelector::from_field(&budget.get_path("spec.selector"))?
                && (!selector.0.is_empty() || budget.version == "v1")
                && selector.matches(&identity.labels)
            {
                budgets.push((budget, selector));
            }
        }
        let (budget, selector) = match &budgets[..] {
            [] => return Ok(None),
            [only] => only,
            [(first, _), (second, _), ..] => {
                let (first, second) = (&first.name, &second.name);
                return Ok(Some(format!(
                    "the eviction API rejects pods selected by multiple PodDisruptionBudgets ({first} and {second})"
                )));
            }
        };
        let others = self.other_pods.iter().filter(|other| {
            other.distribution != PodDistribution::Daemon
                && can_be_same_namespace(&other.object.namespace, &budget.namespace)
                && selector.matches(&other.template.identity.labels)
        });
        let other_counts = others.map(|other| self.count_pods(other) as ReplicaCount);
        let pods = ReplicaCount::from(replicas) + other_counts.sum::<ReplicaCount>();
        let resolve = |limit| match limit {
            IntOrPercent::Count(count) => ReplicaCount::from(count),
            IntOrPercent::Percent(percent) => (ReplicaCount::from(percent) * pods + 99) / 100,
        };
        let read_limit = |key| budget.get_path("spec").get_key(key).read_value();
        let min_available = match read_limit("maxUnavailable")? {
            Some(limit) => pods - resolve(limit),
            None => read_limit("minAvailable")?.map_or(0, resolve),
        };
        let (name, pod_count) = (&budget.name, format_count(pods, "pod"));
        Ok((min_available >= pods && replicas > 0)
            .then(|| format!("PodDisruptionBudget {name} requires {min_available} of {pod_count} to stay available")))
    }
}

//! ResourceQuotas that apply to a workload's pods.

use super::cluster::{PodDistribution, PodOwner};
use super::resources::{LIMITS_PREFIX, PodResources, parse_resource_list};
use super::selector::{LabelOperator, LabelRequirement, LabelSelector, Labels};
use super::selector::{parse_list, parse_strings};
use super::{colocated::SchedulingContext, diagnostics::WorkloadDiagnostics};
use super::{namespaces::can_be_same_namespace, template::PodTemplate};
use crate::formatting::select_messages;
use crate::input::InputError;
use crate::kubernetes::object::{Field, Object};
use crate::kubernetes::scheduler::{PODS, Quota, get_pod_request};

/// Maps a `spec.hard` key to a key of [`PodResources::resources`], if pods consume it.
fn map_quota_key(key: &str) -> Option<&str> {
    match key {
        "pods" | "count/pods" => Some(PODS),
        "requests.storage" => None,
        "cpu" | "memory" | "ephemeral-storage" => Some(key),
        _ if key.starts_with(LIMITS_PREFIX) || key.starts_with("hugepages-") => Some(key),
        _ => key.strip_prefix("requests."),
    }
}

/// Converts the scopes of `quota` to a selector on the labels from [`compute_pod_scopes`].
fn parse_scope_selector(quota: &Object) -> Result<LabelSelector, InputError> {
    let scopes = parse_strings(&quota.get_path("spec.scopes"))?;
    let expressions = quota.get_path("spec.scopeSelector.matchExpressions");
    let parse_term = |item: &Field| LabelRequirement::from_field(item, "scopeName");
    let mut terms = parse_list(&expressions, parse_term)?;
    let to_term = |scope: &String| LabelRequirement::with_value(scope, LabelOperator::Exists, "");
    terms.extend(scopes.iter().map(to_term));
    Ok(LabelSelector(terms))
}

fn compute_pod_scopes(template: &PodTemplate, usage: &PodResources) -> Labels {
    let is_compute = |key: &str| key.ends_with("cpu") || key.ends_with("memory");
    let requests_compute = |(key, &value): (&String, &u64)| value > 0 && is_compute(key);
    let is_best_effort = !usage.resources.iter().any(requests_compute);
    let is_cross_namespace = template.iter_terms().any(|term| term.is_cross_namespace());
    let scopes = select_messages([
        (template.has_deadline, "Terminating"),
        (!template.has_deadline, "NotTerminating"),
        (is_best_effort, "BestEffort"),
        (!is_best_effort, "NotBestEffort"),
        (!template.priority_class.is_empty(), "PriorityClass"),
        (is_cross_namespace, "CrossNamespacePodAffinity"),
    ]);
    Labels::from_iter(scopes.map(|scope| (scope, template.priority_class.clone())))
}

fn compute_quota_usage(
    pods: &[(&PodTemplate, u64)],
    scopes: &LabelSelector,
    resource: &str,
) -> Result<u64, InputError> {
    let mut total = 0_u64;
    for &(template, count) in pods {
        let usage = template.usage.as_ref().map_err(Clone::clone)?;
        if scopes.matches(&compute_pod_scopes(template, usage)) {
            let request = get_pod_request(&usage.resources, resource);
            total = total.saturating_add(request.saturating_mul(count));
        }
    }
    Ok(total)
}

impl SchedulingContext<'_, '_> {
    /// Returns the quota limits that apply to pods of `template`. `running` lists the current pod
    /// count of each revision of `workload`, which is subtracted from `status.used`.
    pub fn collect_quotas(
        &self,
        workload: &Object,
        template: &PodTemplate,
        running: &[(&PodTemplate, u64)],
        diagnostics: &mut WorkloadDiagnostics,
    ) -> Result<Vec<Quota>, InputError> {
        let mut quotas = Vec::new();
        let namespace = &workload.namespace;
        for object in self.cluster.list_in_namespace("ResourceQuota", namespace) {
            let (scopes, name) = (parse_scope_selector(object)?, &object.name);
            let usage = template.usage.clone()?;
            let reported = parse_resource_list(&object.get_path("status.used"))?;
            if !scopes.matches(&compute_pod_scopes(template, &usage)) {
                continue;
            }
            let others = self.other_pods.iter().filter(|other| {
                can_be_same_namespace(&other.object.namespace, namespace)
                    && can_be_same_namespace(&other.object.namespace, &object.namespace)
            });
            let others = others.map(|other| (&other.template, self.count_pods(other)));
            let others = Vec::from_iter(others);
            for (key, hard) in parse_resource_list(&object.get_path("spec.hard"))? {
                let reported_usage = reported.get(&key).copied().unwrap_or(0);
                let Some(resource) = map_quota_key(&key) else {
                    let history = workload.get_path("spec.revisionHistoryLimit");
                    let history: u32 = history.read_value()?.unwrap_or(10);
                    let limits_replica_sets =
                        key == "count/replicasets.apps" && workload.kind == "Deployment";
                    let limits_claims = key.ends_with("persistentvolumeclaims")
                        || key.ends_with("requests.storage");
                    let is_reached = hard < u64::from(history) + 2 || reported_usage >= hard;
                    if limits_replica_sets && is_reached
                        || limits_claims && template.mounts.has_ephemeral
                    {
                        let feature = format!("the {key} limit of ResourceQuota {name}");
                        diagnostics.report_unsupported(feature);
                    }
                    continue;
                };
                let is_mandatory =
                    matches!(resource.trim_start_matches(LIMITS_PREFIX), "cpu" | "memory");
                let mut containers = usage.containers.iter();
                if is_mandatory && containers.any(|container| !container.contains_key(resource)) {
                    diagnostics.add_blocker(format!("ResourceQuota {name} rejects the pods: a container does not specify {key}; if a LimitRange sets a default, add it to the input"));
                }
                let other_usage = compute_quota_usage(&others, &scopes, resource)?;
                let workload_usage = compute_quota_usage(running, &scopes, resource)?;
                quotas.push(Quota {
                    name: name.clone(),
                    resource: resource.to_owned(),
                    hard,
                    used: other_usage.max(reported_usage.saturating_sub(workload_usage)),
                });
            }
        }
        Ok(quotas)
    }

    /// Returns the number of long-running pods that `pod_owner` represents.
    pub fn count_pods(&self, pod_owner: &PodOwner) -> u64 {
        match pod_owner.distribution {
            PodDistribution::Unbound(count) => count.into(),
            PodDistribution::Bound => (!pod_owner.terminating).into(),
            PodDistribution::Daemon => {
                let eligibility = pod_owner.get_node_eligibility(&self.cluster.nodes);
                let node_count: u64 = eligibility.iter().copied().map(u64::from).sum();
                node_count.max(1)
            }
            PodDistribution::Hook => 0,
        }
    }
}

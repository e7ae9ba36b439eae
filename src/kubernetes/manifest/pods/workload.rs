//! Pod-level analysis shared by Deployments, StatefulSets and DaemonSets.

use std::{collections::HashSet, rc::Rc};

use super::cluster::{ClusterIndex, PodOwner};
use super::{autoscaler::Autoscaler, colocated::SchedulingContext, fields::check_pod_fields};
use super::{diagnostics::WorkloadDiagnostics, selector::LabelSelector, template::PodTemplate};
use crate::formatting::{format_count, format_list};
use crate::input::InputError;
use crate::kubernetes::scheduler::{HOSTNAME, OTHER_REVISIONS, SAME_REVISION};
use crate::kubernetes::scheduler::{Placement, Scheduling};
use crate::kubernetes::{manifest::ManifestContext, object::Object};

pub struct PodWorkload<'a> {
    pub object: &'a Object,
    pub cluster: Rc<ClusterIndex<'a>>,
    pub(super) selector: LabelSelector,
    current_and_next: [PodTemplate; 2],
}

/// One revision of a workload in a cluster snapshot.
pub struct LiveRevision<'c, 'a> {
    pub name: String,
    pub template: PodTemplate,
    pub pods: Vec<&'c PodOwner<'a>>,
}

impl<'a> PodWorkload<'a> {
    /// Returns `None`, with the reason in `context`, unless `object` is complete and `apps/v1`.
    pub fn from_object(
        object: &'a Object,
        context: &mut ManifestContext<'a>,
    ) -> Result<Option<Self>, InputError> {
        let version = &object.version;
        if version != "v1" {
            let reason = format!("apiVersion apps/{version} is not supported; use apps/v1");
            context.report_unchecked(object, reason);
            return Ok(None);
        }
        let selector = LabelSelector::from_field(&object.get_path("spec.selector"))?;
        let has_containers = object.get_path("spec.template.spec.containers").is_set();
        let Some(selector) = selector.filter(|_| has_containers) else {
            let reason =
                "spec.selector or containers is missing, so this is a patch, not a complete object";
            context.report_unchecked(object, reason);
            return Ok(None);
        };
        let cluster = match context.cluster.clone() {
            Some(cluster) => cluster,
            None => Rc::new(ClusterIndex::from_manifests(context)?),
        };
        context.cluster = Some(Rc::clone(&cluster));
        let template = PodTemplate::from_object(object, &cluster.limit_ranges)?;
        if !selector.matches(&template.identity.labels) {
            let message = "does not match spec.template.metadata.labels";
            return Err(object.get_path("spec.selector").create_error(message));
        }
        Ok(Some(Self {
            object,
            cluster,
            current_and_next: template.with_successor(&selector),
            selector,
        }))
    }

    pub fn template(&self) -> &PodTemplate {
        &self.current_and_next[0]
    }

    pub fn classify_placement(&self, template: &PodTemplate) -> Placement {
        template.classify_placement(&self.selector, &self.cluster.namespaces)
    }

    pub fn find_autoscaler(&self) -> Result<Option<Autoscaler>, InputError> {
        self.cluster.find_autoscaler(self.object)
    }

    /// Returns the next rollout's placement preset and other constraints (no `nodes` if unknown).
    pub fn resolve_placement(
        &self,
        diagnostics: &mut WorkloadDiagnostics,
    ) -> Result<(Placement, Scheduling), InputError> {
        let placement = self.classify_placement(self.template());
        let mut scheduling = self.build_scheduling(None, diagnostics)?;
        let pod = &mut scheduling.pod;
        let terms = pod.anti_affinity.iter_mut();
        let hostname_terms = terms.filter(|term| term.topology == HOSTNAME);
        let selections = hostname_terms.map(|term| &mut term.selects);
        for names in selections.chain([&mut pod.shares_ports_with]) {
            names.retain(|name| name != SAME_REVISION && name != OTHER_REVISIONS);
        }
        pod.anti_affinity.retain(|term| !term.selects.is_empty());
        if !scheduling.nodes.is_empty()
            && scheduling.iter_eligible_nodes().next().is_none()
            && self.object.kind != "DaemonSet"
        {
            diagnostics.add_blocker("no node in the input is eligible for the workload's pods");
            scheduling = Scheduling::default();
        }
        Ok((placement, scheduling))
    }

    /// Builds the scheduling constraints. `live` lists the revisions of a rollout in progress.
    pub fn build_scheduling(
        &self,
        live: Option<&[LiveRevision]>,
        diagnostics: &mut WorkloadDiagnostics,
    ) -> Result<Scheduling, InputError> {
        let (object, template) = (self.object, self.template());
        check_pod_fields(&object.get_path("spec.template"), template, diagnostics)?;
        let context = self.build_scheduling_context(live);
        let (mut earlier, mut running) = (Vec::new(), Vec::new());
        for revision in live.unwrap_or_default() {
            earlier.push((revision.name.as_str(), &revision.template));
            running.push((&revision.template, revision.pods.len() as u64));
        }
        if live.is_none() {
            let declared = object.get_path("spec.replicas").read_value().ok().flatten();
            let observed = object.get_path("status.replicas").read_value()?;
            running.push((template, observed.or(declared).unwrap_or(1)));
        }
        let quotas = context.collect_quotas(object, template, &running, diagnostics)?;
        let mut scheduling =
            context.build_scheduling(&earlier, &self.current_and_next, quotas, diagnostics)?;
        self.check_scheduling_rules(&context, &mut scheduling, diagnostics);
        self.check_claims(&mut scheduling, diagnostics)?;
        let occupied_nodes = context.snapshot_nodes.unwrap_or_default();
        remove_irrelevant_nodes(&mut scheduling, &occupied_nodes, diagnostics);
        Ok(scheduling)
    }

    /// Warns if PodDisruptionBudgets allow no eviction at `replicas`, blocking Machine drains.
    pub fn check_disruption_budgets(
        &self,
        replicas: u16,
        context: &mut ManifestContext,
        diagnostics: &mut WorkloadDiagnostics,
    ) -> Result<(), InputError> {
        let replicas = context.replicas_override.unwrap_or(replicas);
        let scheduling = self.build_scheduling_context(None);
        if let Some(reason) = scheduling.find_eviction_blocker(self.template(), replicas)? {
            let (kind, name) = (&self.object.kind, &self.object.name);
            diagnostics.add_note(format!(
                "warning: nodes that run this workload's pods cannot be drained: {reason}"
            ));
            let message =
                format!("nodes that run pods of {kind} {name} cannot be drained: {reason}");
            context.blocked_drains.push(message);
        }
        Ok(())
    }

    fn build_scheduling_context<'c>(
        &'c self,
        live: Option<&'c [LiveRevision]>,
    ) -> SchedulingContext<'c, 'a> {
        let revisions = live.unwrap_or_default();
        let earlier = revisions.iter().map(|revision| &revision.template);
        let templates = Vec::from_iter(earlier.chain(&self.current_and_next));
        let pods = || revisions.iter().flat_map(|revision| &revision.pods);
        let live_pods: HashSet<*const Object> = pods().map(|pod| pod.object as _).collect();
        let is_workload_pod =
            |pod: &PodOwner| pod.is_part_of(self.object) || live_pods.contains(&(pod.object as _));
        let is_eligible = |node| {
            let mut requirements = templates.iter().map(|template| &template.requirements);
            requirements.any(|required| required.explain_ineligibility(node).is_none())
        };
        let pod_owners = self.cluster.pod_owners.iter();
        SchedulingContext {
            cluster: &self.cluster,
            other_pods: pod_owners.filter(|pod| !is_workload_pod(pod)).collect(),
            node_eligibility: self.cluster.nodes.iter().map(is_eligible).collect(),
            snapshot_nodes: live.map(|_| pods().map(|pod| &pod.node[..]).collect()),
            templates,
        }
    }
}

/// Removes the nodes that can run no modelled pod and that no topology spread constraint counts.
fn remove_irrelevant_nodes(
    scheduling: &mut Scheduling,
    live: &[&str],
    diagnostics: &mut WorkloadDiagnostics,
) {
    let mut causes = Vec::new();
    for group in &scheduling.pod.unschedulable {
        let reason = &group.reason;
        causes.extend(group.nodes.iter().map(|name| format!("{name} {reason}")));
    }
    if !causes.is_empty() {
        let (nodes, causes) = (format_count(causes.len(), "node"), format_list(&causes));
        diagnostics.add_note(format!("the pods cannot be scheduled on {nodes}: {causes}"));
    }
    let mut relevant: HashSet<String> = live.iter().map(|&name| name.to_owned()).collect();
    let mut pods = Vec::from_iter(scheduling.earlier.iter_mut().chain([&mut scheduling.pod]));
    for other in &mut scheduling.neighbours {
        relevant.extend(other.node_names.clone());
        pods.extend((other.count > 0 || other.hook).then_some(&mut other.pod));
    }
    let nodes = &mut scheduling.nodes;
    for pod in &pods {
        let unschedulable = pod.unschedulable.iter().flat_map(|group| &group.nodes);
        let mut exclusions = vec![unschedulable.collect::<HashSet<_>>()];
        exclusions.extend(pod.spread.iter().map(|rule| rule.ignores.iter().collect()));
        for excluded in exclusions {
            let included = nodes.iter().filter(|node| !excluded.contains(&node.name));
            relevant.extend(included.map(|node| node.name.clone()));
        }
    }
    if relevant.is_empty() {
        relevant.extend(nodes.first().map(|node| node.name.clone()));
    }
    nodes.retain(|node| relevant.contains(&node.name));
    for pod in pods {
        let unschedulable = pod.unschedulable.iter_mut().map(|group| &mut group.nodes);
        let ignored = pod.spread.iter_mut().map(|spread| &mut spread.ignores);
        for names in unschedulable.chain(ignored) {
            names.retain(|name| relevant.contains(name));
        }
        pod.unschedulable.retain(|group| !group.nodes.is_empty());
    }
}

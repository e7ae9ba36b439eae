//! Describes Deployment traces and diagnoses stuck rollouts.

use super::controller::resolve_revision;
use super::state::{Action, MigrationStage, PendingWrite, State};
use super::{Actor, Deployment, api_writes};
use crate::formatting::{format_count, format_list};
use crate::kubernetes::rollout::pods::{Phase, PodStep};
use crate::kubernetes::rollout::revisions::{MAX_REVISIONS, Revision};
use crate::kubernetes::scheduler::PodNames;
use crate::model::{ApiWrite, ExecutionOf, StateSnapshot, System, TraceDescriber, WriteVerb};
use crate::planner::{Reason, ReasonSubject};

pub(super) struct DeploymentDescriber<'a> {
    system: &'a Deployment,
    names: PodNames<'a>,
    /// The planner's reason for each write of the last plan, indexed by revision.
    write_reasons: [String; MAX_REVISIONS],
}

impl TraceDescriber<State, Action> for DeploymentDescriber<'_> {
    fn legend(&self) -> &str {
        "reported available/spec, then the actual pods"
    }

    fn describe_step(
        &mut self,
        before: &State,
        action: Action,
        after: &State,
        writes: &mut Vec<ApiWrite>,
    ) -> (String, String) {
        let (system, names) = (self.system, &mut self.names);
        let current = after.desired.current;
        let write = api_writes::find_write(system, &names.revision_names, before, action, after);
        writes.extend(write);
        let mut add_pod_write = |verb, pod: &str, node: Option<&str>| {
            let write = ApiWrite::new(verb, "Pod", pod);
            writes.push(write.with_change("spec.nodeName", None::<&str>, node));
        };
        let mut actor = match system.actor(action) {
            Some(Actor::Operator) => "operator".to_owned(),
            Some(Actor::Scheduler) => "scheduler".to_owned(),
            Some(Actor::Cache(_)) => "cache".to_owned(),
            Some(Actor::ReplicaSet(set)) => format!("ReplicaSet {}", names.get_revision_name(set)),
            _ if matches!(action, Action::Edit(_)) => "user".to_owned(),
            _ => "Deployment".to_owned(),
        };
        let message = match action {
            Action::WriteTemplate | Action::WriteEverything => {
                self.describe_operator_write(before, after)
            }
            Action::Plan => self.describe_plan(before, after),
            Action::Write => self.describe_write(before, after, before.writes[0].set),
            Action::Crash => "aborts the reconcile before its remaining writes".to_owned(),
            Action::Publish if matches!(after.stage, MigrationStage::Waiting(status) if status.all_updated) => {
                "reports that every pod is updated".to_owned()
            }
            Action::Publish => "reports that old pods remain".to_owned(),
            Action::Refresh(set) => {
                let name = names.get_revision_name(set);
                format!("receives the latest status of {name}")
            }
            Action::Create(set) => {
                let pods = names.create_pods(set, None, system.compute_batch_size(before, set));
                for pod in &pods {
                    add_pod_write(WriteVerb::Create, pod, None);
                }
                format!("creates {}", format_list(&pods))
            }
            Action::DeletePending(set) => {
                let pod = names.remove_unscheduled_pod(set);
                add_pod_write(WriteVerb::Delete, &pod, None);
                format!("deletes {pod}, which is unscheduled")
            }
            Action::Count(set) | Action::Report(set) => {
                let computed = after.get_replica_set(set).computed_status;
                let is_written = computed == after.get_replica_set(set).status;
                let verb = if is_written { "reports" } else { "counts" };
                let pods = format_count(computed.replicas, "pod");
                format!("{verb} {pods}, {} available", computed.available)
            }
            Action::Pod(step) => {
                let (pod, node) = names.apply_change(&before.nodes, step.to_transition());
                let node = (!system.scheduler.is_pooled()).then_some(node.as_str());
                match step {
                    PodStep::Bind(..) => add_pod_write(WriteVerb::Update, &pod, node),
                    PodStep::Delete(..) => add_pod_write(WriteVerb::Delete, &pod, None),
                    _ => actor = format!("pod {pod}"),
                }
                step.describe_step(&pod, node)
            }
            Action::Edit(edit) => edit.describe_edit(names.get_revision_name(current)),
        };
        (actor, message)
    }

    fn create_snapshot(&self, state: &State) -> StateSnapshot {
        let build_column = |revision| {
            let set = state.get_replica_set(revision);
            let counts = format!("{}/{}", set.cached_status.available, set.spec);
            let observed = if set.exists { counts } else { String::new() };
            self.names.build_revision_column(revision, observed)
        };
        let sets = (0..self.names.revision_names.len() as Revision).map(build_column);
        let nodes = self.names.build_node_columns();
        StateSnapshot {
            columns: sets.chain(nodes).collect(),
            metrics: self.system.collect_metrics(state),
        }
    }

    fn diagnose_state(&mut self, state: &State) -> Vec<String> {
        let (system, names) = (self.system, &self.names);
        let mut lines = Vec::from_iter(names.describe_initial_placement());
        if state.stage == MigrationStage::NotStarted {
            lines.extend(names.explain_blocked_hook(&state.nodes, state.count_pods(0)));
            return lines;
        }
        for set in 0..state.desired.revisions {
            lines.extend(names.explain_stuck_pods(set, &state.nodes));
            if state.count_pods(set) < state.get_spec(set) {
                let count_pods = |set| system.count_quota_pods(state, set);
                lines.extend(names.explain_quota_rejection(set, count_pods));
            }
            let starting = names.list_pod_names(set, Some(Phase::Starting));
            if state.desired.broken.contains(set) && !starting.is_empty() {
                let (pods, name) = (format_list(&starting), names.get_revision_name(set));
                lines.push(format!("{pods} of {name} will never become ready"));
            }
        }
        lines.push(self.diagnose_controller(state));
        let mut reasons = Vec::new();
        if system.find_operator_action(state, &mut reasons).is_none() && !reasons.is_empty() {
            let reason_suffix = Reason::format_suffix(&reasons, ReasonSubject::Plan);
            lines.push(format!("the operator waits{reason_suffix}"));
        }
        lines
    }
}

impl<'a> DeploymentDescriber<'a> {
    /// Creates a column for every revision in `execution`, including those that later edits add.
    pub fn new(system: &'a Deployment, execution: &ExecutionOf<Deployment>) -> Self {
        let sets = (0..execution.last_state().desired.revisions).map(|set| {
            let name = match system.config.start.sets.get(usize::from(set)) {
                Some(live) if !live.name.is_empty() => live.name.clone(),
                _ => format!("v{}", set + 1),
            };
            (name, execution.states[0].get_replica_set(set).pending)
        });
        Self {
            system,
            names: PodNames::new(&system.scheduler, &execution.states[0].nodes, sets),
            write_reasons: Default::default(),
        }
    }

    fn describe_operator_write(&self, before: &State, after: &State) -> String {
        use MigrationStage::{Migrated, NotStarted};
        let mut reasons = Vec::new();
        self.system.find_operator_action(before, &mut reasons);
        let reason_suffix = Reason::format_suffix(&reasons, ReasonSubject::Plan);
        let spec = self.system.get_active_spec(after);
        let (surge, unavailable) = (spec.max_surge, spec.max_unavailable);
        let strategy = match spec.is_recreate() {
            true => "Recreate".to_owned(),
            false => format!("maxSurge {surge}, maxUnavailable {unavailable}"),
        };
        match (before.stage, after.stage) {
            (NotStarted, Migrated) => format!("writes template v2 with {strategy}{reason_suffix}"),
            (NotStarted, _) => format!("writes template v2 and keeps {strategy}{reason_suffix}"),
            _ => format!("writes {strategy}{reason_suffix}"),
        }
    }

    fn describe_plan(&mut self, before: &State, after: &State) -> String {
        let view = self.system.build_view(before);
        let reasons = self.system.planner.explain_plan(&view);
        for target in view.iter_replica_set_ids() {
            let set = resolve_revision(before, target);
            self.write_reasons[usize::from(set)] = Reason::format_suffix(&reasons, target.into());
        }
        if let Some(set) = api_writes::find_written_replica_set(before, after) {
            return self.describe_write(before, after, set);
        }
        let reason_suffix = Reason::format_suffix(&reasons, ReasonSubject::Plan);
        let format_write = |&PendingWrite { set, spec, .. }: &PendingWrite| {
            format!("{} at {spec}", self.names.get_revision_name(set))
        };
        let planned: Vec<String> = after.writes.iter().map(format_write).collect();
        match self.system.planner.compute_plan(&view) {
            Err(_) => format!("planner error{reason_suffix}"),
            Ok(plan) if before == after => {
                let (new, old) = (plan.new.unwrap_or(0), plan.old);
                format!(
                    "plans replicas {new} for the new ReplicaSet and {old:?} for the old ReplicaSets{reason_suffix}"
                )
            }
            Ok(_) if planned.is_empty() => "reads its ReplicaSets and plans no writes".to_owned(),
            Ok(_) => format!("reads its ReplicaSets and plans {}", format_list(&planned)),
        }
    }

    fn describe_write(&self, before: &State, after: &State, set: Revision) -> String {
        let reason_suffix = &self.write_reasons[usize::from(set)];
        let name = self.names.get_revision_name(set);
        let (from, to) = (before.get_replica_set(set), after.get_spec(set));
        match from.spec {
            _ if !from.exists => format!("creates {name} with replicas {to}{reason_suffix}"),
            spec if spec < to => format!("scales up {name} to {to}{reason_suffix}"),
            spec if spec > to => format!("scales down {name} to {to}{reason_suffix}"),
            _ => format!("updates the annotations of {name}"),
        }
    }

    fn diagnose_controller(&self, state: &State) -> String {
        let (system, desired_replicas) = (self.system, state.desired.replicas);
        let name = self.names.get_revision_name(state.desired.current);
        let ready = state.count_ready_pods(state.desired.current);
        let pods = format_count(desired_replicas, "pod");
        let summary = format!("{name} has {ready} of {pods} ready");
        let is_active = |&set: &Revision| state.get_spec(set) > 0;
        let to_name = |set| self.names.get_revision_name(set).to_owned();
        let old = Vec::from_iter(state.iter_old_revisions().filter(is_active).map(to_name));
        if system.is_scaling_only(state) && !state.desired.paused {
            return format!(
                "{summary}; a ReplicaSet's desired-replicas annotation is not {desired_replicas} and no \
                reconcile updates it, so the Deployment only scales and never rolls out"
            );
        }
        if old.is_empty() {
            return summary;
        }
        let limits = system.resolve_limits(state);
        format!(
            "{summary}, and the Deployment does not scale down {}: {} reported available, minimum {}; \
            total replicas {}, replicas + maxSurge = {}",
            format_list(&old),
            state.sum_over_revisions(|set| state.get_replica_set(set).status.available),
            limits.min_available,
            state.sum_over_revisions(|set| state.get_spec(set)),
            limits.max_total,
        )
    }
}

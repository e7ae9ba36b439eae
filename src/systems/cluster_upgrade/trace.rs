//! Trace descriptions for the `cluster-upgrade` system.

use std::{iter::once, vec::IntoIter};

use super::manifest::CONCURRENCY_ANNOTATION;
use super::planner::ControlPlanePhase::{Pending, Stable, Upgrading};
use super::properties::CONCURRENCY_BOUND;
use super::state::UpgradeStage::{NotInTopology, PendingCreation, Rolling, Updating, Upgraded};
use super::state::WorkerWrite::{Creation, Template, Version};
use super::state::{Action, State, SummaryStep, UpgradeAnnotation, WorkerHealth, WorkerIndex};
use super::{ClusterUpgrade, state::UpgradeStage, workers::WorkerKind};
use crate::formatting::{format_list, select_messages};
use crate::model::{ApiWrite, BoundedMetric, Column, Execution, InstanceGroup, InstanceStatus};
use crate::model::{StateSnapshot, System, TraceDescriber, TraceStep, WriteVerb};
use crate::planner::{Reason, ReasonSubject};

const CONTROL_PLANE: &str = "control plane";
const CRASH_MESSAGE: &str = "crashes and discards its pending writes";

type UpgradeExecution = Execution<State, Action>;

/// The trace of one MachineDeployment, described by its nested system.
struct NestedTrace {
    snapshot: StateSnapshot,
    steps: IntoIter<TraceStep>,
}

impl NestedTrace {
    fn new(system: &ClusterUpgrade, execution: &UpgradeExecution, index: usize) -> Option<Self> {
        let nested_system = system.profiles[index].nested_system.as_ref()?;
        let is_new = |state: &State| state.workers[index].has_new_version();
        let mut projection = Execution {
            states: vec![execution.states[0].machines[index].clone()],
            actions: Vec::new(),
        };
        for (before, action, after) in execution.iter_steps() {
            projection.actions.push(match action {
                Action::Machines(other, step) if usize::from(other) == index => step,
                _ if is_new(before) != is_new(after) => system.get_version_edit(index),
                _ => continue,
            });
            projection.states.push(after.machines[index].clone());
        }
        let description = nested_system.describe_trace(&projection);
        let (snapshot, steps) = (description.start, description.steps.into_iter());
        Some(Self { snapshot, steps })
    }

    /// Both MachineSets get a column from the first step, so that column positions are stable.
    fn append_snapshot(&self, owner: &str, output: &mut StateSnapshot) {
        let mut snapshot = self.snapshot.clone();
        snapshot.columns.resize(2, create_column("v2", "", None));
        for mut column in snapshot.columns {
            column.name = format!("{owner} {}", column.name);
            output.columns.push(column);
        }
        for mut metric in snapshot.metrics {
            metric.name = format!("{owner}: {}", metric.name);
            output.metrics.push(metric);
        }
    }

    fn take_next_step(&mut self) -> TraceStep {
        let step = self.steps.next().expect("the projection has this step");
        self.snapshot.clone_from(&step.state);
        step
    }
}

pub(super) struct UpgradeDescriber<'a> {
    system: &'a ClusterUpgrade,
    nested_traces: Vec<NestedTrace>,
    /// Per worker, the reasons from the last plan.
    reasons: Vec<String>,
}

impl TraceDescriber<State, Action> for UpgradeDescriber<'_> {
    fn legend(&self) -> &str {
        if self.nested_traces.is_empty() {
            return "template version, annotations and upgrade slot, then the actual phase";
        }
        "template version, annotations and upgrade slot; per MachineSet status/spec, then the actual Machines"
    }

    fn describe_step(
        &mut self,
        before: &State,
        action: Action,
        after: &State,
        writes: &mut Vec<ApiWrite>,
    ) -> (String, String) {
        writes.extend(self.system.build_api_write(before, action, after));
        let get_name = |index: WorkerIndex| &*self.system.profiles[usize::from(index)].name;
        let (actor, text) = match action {
            Action::Plan => ("topology", self.describe_plan(before, after)),
            Action::Write(index) => ("topology", self.describe_write(before, index.into())),
            Action::Crash => ("topology", CRASH_MESSAGE.to_owned()),
            Action::ControlPlaneDone => (CONTROL_PLANE, "finishes its upgrade".to_owned()),
            Action::Summary(index, step) => {
                let text = describe_summary_step(before, index.into(), step);
                (get_name(index), text.to_owned())
            }
            Action::Machines(index, _) => {
                let step = self.nested_traces[usize::from(index)].take_next_step();
                let owner = get_name(index);
                for mut write in step.writes {
                    write.name = match write.kind == WorkerKind::Deployments.as_str() {
                        true => owner.to_owned(),
                        false => format!("{owner} {}", write.name),
                    };
                    writes.push(write);
                }
                return (format!("{owner}: {}", step.actor), step.action);
            }
            Action::AddAnnotation(index, annotation) => {
                let (key, name) = (annotation.as_str(), get_name(index));
                ("user", format!("adds annotation {key} to {name}"))
            }
            Action::RemoveAnnotation(index, annotation) => {
                let (key, name) = (annotation.as_str(), get_name(index));
                ("user", format!("removes annotation {key} from {name}"))
            }
            Action::Concurrency(slots) => ("user", format!("sets upgrade-concurrency to {slots}")),
            Action::Add(index) => ("user", format!("adds {} to the topology", get_name(index))),
        };
        (actor.to_owned(), text)
    }

    fn create_snapshot(&self, state: &State) -> StateSnapshot {
        let system = self.system;
        let (version, status, phase) = match state.cluster.control_plane {
            Stable => ("v2", InstanceStatus::Ready, "upgraded"),
            Upgrading => ("v2", InstanceStatus::Updating, "upgrading"),
            _ => ("v1", InstanceStatus::Waiting, "at the old version"),
        };
        let create_metric = |kind: WorkerKind| BoundedMetric {
            property: CONCURRENCY_BOUND.name.to_owned(),
            name: format!("{}s upgrading", kind.as_str()),
            value: system.count_upgrading_workers(state, kind),
            bound: state.cluster.get_concurrency_limit(),
            formula: String::new(),
        };
        let mut snapshot = StateSnapshot {
            columns: vec![create_column(CONTROL_PLANE, version, Some((status, phase)))],
            metrics: system.iter_worker_kinds().map(create_metric).collect(),
        };
        for (index, worker) in state.workers.iter().enumerate() {
            if matches!(worker.stage, NotInTopology | PendingCreation) {
                continue;
            }
            let labels = String::from_iter(select_messages([
                (!worker.has_new_version(), "v1"),
                (worker.has_new_version(), "v2"),
                (worker.annotations.defer, " defer"),
                (worker.annotations.hold, " hold"),
                (system.is_using_slot(state, index), " slot"),
            ]));
            let name = &system.profiles[index].name;
            if let Some(nested_trace) = self.nested_traces.get(index) {
                snapshot.columns.push(create_column(name, &labels, None));
                nested_trace.append_snapshot(name, &mut snapshot);
            } else {
                let phase = Some(describe_phase(worker.stage, worker.health));
                snapshot.columns.push(create_column(name, &labels, phase));
            }
        }
        snapshot
    }

    fn diagnose_state(&mut self, state: &State) -> Vec<String> {
        self.update_reasons(state);
        let (system, mut lines) = (self.system, Vec::new());
        if state.cluster.control_plane == Pending {
            let line = "the control plane upgrade is blocked while a worker uses an upgrade slot";
            lines.push(line.to_owned());
        }
        for index in (0..state.workers.len()).filter(|&index| !system.is_finished(state, index)) {
            let (name, reasons) = (&system.profiles[index].name, &self.reasons[index]);
            if state.workers[index].has_new_version() {
                lines.push(format!("the rollout of {name} to v2 is incomplete"));
                continue;
            }
            lines.push(format!("{name} is not upgraded to v2{reasons}"));
            if system.is_using_slot(state, index) {
                let cause = "it is not fully ready, and cannot become ready without v2";
                lines.push(format!("{name} uses an upgrade slot at v1 because {cause}"));
            }
        }
        lines
    }
}

impl<'a> UpgradeDescriber<'a> {
    pub fn new(system: &'a ClusterUpgrade, trace: &UpgradeExecution) -> Self {
        let indices = 0..trace.states[0].machines.len();
        let nested_traces = indices.filter_map(|index| NestedTrace::new(system, trace, index));
        Self {
            system,
            nested_traces: nested_traces.collect(),
            reasons: vec![String::new(); system.profiles.len()],
        }
    }

    fn update_reasons(&mut self, state: &State) {
        let system = self.system;
        for kind in system.iter_worker_kinds() {
            let reasons = system.planner.explain_plan(&system.build_view(state, kind));
            for (entry, index) in system.get_worker_range(kind).enumerate() {
                self.reasons[index] = Reason::format_suffix(&reasons, ReasonSubject::Entry(entry));
            }
        }
    }

    fn describe_plan(&mut self, before: &State, after: &State) -> String {
        self.update_reasons(before);
        let mut clauses = Vec::new();
        if before.cluster.control_plane != after.cluster.control_plane {
            clauses.push("sets the control plane version to v2".to_owned());
        }
        let writes = [Version, Template, Creation];
        for (write, verb) in writes.into_iter().zip(["upgrade", "change", "create"]) {
            let workers = after.workers.iter().zip(&self.system.profiles);
            let pending = workers.filter(|(worker, _)| worker.pending_write == Some(write));
            let names = Vec::from_iter(pending.map(|(_, profile)| profile.name.clone()));
            if !names.is_empty() {
                clauses.push(format!("plans to {verb} {}", format_list(&names)));
            }
        }
        match clauses.is_empty() {
            true => "gets a planner error".to_owned(),
            false => clauses.join("; "),
        }
    }

    fn describe_write(&mut self, before: &State, index: usize) -> String {
        let name = &self.system.profiles[index].name;
        match before.workers[index].pending_write {
            Some(Creation) => format!("creates {name} at v2"),
            Some(Template) => format!("changes the template of {name}, still at v1"),
            _ => {
                if let Some(nested_trace) = self.nested_traces.get_mut(index) {
                    nested_trace.take_next_step();
                }
                format!("sets the version of {name} to v2{}", self.reasons[index])
            }
        }
    }
}

impl ClusterUpgrade {
    fn build_api_write(&self, before: &State, action: Action, after: &State) -> Option<ApiWrite> {
        let cluster = ApiWrite::new(WriteVerb::Update, "Cluster", "cluster");
        Some(match action {
            Action::Plan if before.cluster.control_plane != after.cluster.control_plane => {
                let write = ApiWrite::new(WriteVerb::Update, "KubeadmControlPlane", CONTROL_PLANE);
                write.with_change("spec.version", "v1", "v2")
            }
            Action::Write(index) => self.build_worker_write(before, index.into()),
            Action::AddAnnotation(index, key) | Action::RemoveAnnotation(index, key) => {
                let field = self.format_annotation_path(index, key);
                let is_added = matches!(action, Action::AddAnnotation(..));
                cluster.with_change(&field, (!is_added).then_some(""), is_added.then_some(""))
            }
            Action::Concurrency(slots) => {
                let field = format!("metadata.annotations[{CONCURRENCY_ANNOTATION}]");
                let previous = before.cluster.concurrency.to_string();
                cluster.with_change(&field, previous, slots.to_string())
            }
            Action::Add(index) => {
                let field = format!("spec.topology.workers.machineDeployments[{index}].name");
                cluster.with_change(&field, (), &*self.profiles[usize::from(index)].name)
            }
            _ => return None,
        })
    }

    fn build_worker_write(&self, before: &State, index: usize) -> ApiWrite {
        const VERSION: &str = "spec.template.spec.version";
        let (profile, worker) = (&self.profiles[index], before.workers[index]);
        let kind = profile.traits.kind;
        let mut write = ApiWrite::new(WriteVerb::Update, kind.as_str(), &profile.name);
        if worker.pending_write == Some(Creation) {
            write.verb = WriteVerb::Create;
            return write.with_change(VERSION, (), "v2");
        }
        if self.template_changed && kind == WorkerKind::Deployments && !worker.template_applied {
            write = write.with_change("spec.template.spec.infrastructureRef", "v1", "v2");
        }
        match worker.pending_write {
            Some(Version) => write.with_change(VERSION, "v1", "v2"),
            _ => write,
        }
    }

    fn format_annotation_path(&self, index: WorkerIndex, annotation: UpgradeAnnotation) -> String {
        let entry = match usize::from(index).checked_sub(self.first_pool_index) {
            Some(index) => format!("spec.topology.workers.machinePools[{index}]"),
            None => format!("spec.topology.workers.machineDeployments[{index}]"),
        };
        let key = annotation.as_str();
        format!("{entry}.metadata.annotations[topology.cluster.x-k8s.io/{key}]")
    }
}

fn create_column(name: &str, observed: &str, phase: Option<(InstanceStatus, &str)>) -> Column {
    let names = once(name.to_owned());
    let group = phase.and_then(|(status, phase)| InstanceGroup::from_names(status, phase, names));
    Column {
        name: name.to_owned(),
        observed: observed.to_owned(),
        available: None,
        groups: Vec::from_iter(group),
    }
}

fn describe_phase(stage: UpgradeStage, health: WorkerHealth) -> (InstanceStatus, &'static str) {
    match (stage, health) {
        (_, WorkerHealth::NoMachines) => (InstanceStatus::Terminating, "without Machines"),
        (Rolling | Updating, _) => (InstanceStatus::Updating, "upgrading"),
        (_, WorkerHealth::Failed) => (InstanceStatus::Failed, "has a failed Machine"),
        (_, WorkerHealth::Starting) => (InstanceStatus::Starting, "has a starting Machine"),
        (Upgraded, _) => (InstanceStatus::Ready, "upgraded"),
        _ => (InstanceStatus::Waiting, "at the old version"),
    }
}

fn describe_summary_step(before: &State, index: usize, step: SummaryStep) -> &'static str {
    use SummaryStep::{DeleteLast, Discard, Fail, Finish, Recover, Replace};
    use SummaryStep::{Report, ReportStale, Rewrite};
    let can_join = before.cluster.control_plane == Pending;
    let is_upgraded = before.workers[index].stage == Upgraded;
    match step {
        Rewrite => "has v2 in every Machine's spec, while an in-place update still runs",
        Finish => "completes its rollout: 0 Machines at v1",
        Fail => "has a Machine failure",
        Report => "reports a status that is not fully ready",
        ReportStale => "reports a complete rollout: its status omits a v1 replacement",
        Discard => "deletes its last v1 Machine during an in-place update, and updates its status",
        DeleteLast => "has its last v1 Machine deleted, which the old MachineSet replaces",
        Replace if is_upgraded => "replaces the failed Machine",
        Replace if can_join => "creates a replacement Machine at v1",
        Replace => "creates a replacement Machine at v1, which cannot join",
        Recover => "reaches availableReplicas = replicas",
    }
}

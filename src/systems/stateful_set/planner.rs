//! The StatefulSet controller of Kubernetes 1.34, from `statefulset/stateful_set_control.go`.

use std::ops::ControlFlow::{self, Break, Continue};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::PodManagementPolicy::OrderedReady;
use crate::kubernetes::rollout::strategy::{StrategyType, UpdateStrategyNames};
use crate::kubernetes::rollout::{IntOrPercent, pods::Phase, pods::PodStateNames};
use crate::planner::{PlannerError, PlannerKind, PlannerVersion, ReplicaCount};
use crate::planner::{ReasonSink, ReasonSubject};

#[derive(Debug)]
pub struct StatefulSetPlanner;

/// `podManagementPolicy`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum PodManagementPolicy {
    /// A missing or unready pod blocks all operations on higher ordinals.
    #[default]
    #[serde(alias = "ordered-ready")]
    OrderedReady,
    /// Pods are created and deleted concurrently.
    #[serde(alias = "parallel")]
    Parallel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pod {
    /// Index of the pod's ControllerRevision, oldest first.
    pub revision: u8,
    #[serde(rename = "state", with = "PodStateNames")]
    pub phase: Phase,
}

impl Pod {
    pub fn new(revision: u8, phase: Phase) -> Self {
        Self { revision, phase }
    }
}

/// Input of one reconcile.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    pub max_unavailable_gate: bool,
    pub replicas: u16,
    pub policy: PodManagementPolicy,
    #[serde(with = "UpdateStrategyNames")]
    pub strategy: StrategyType,
    /// Ordinals below `partition` are not updated. `None` if there is no `rollingUpdate` block.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partition: Option<u32>,
    /// Ignored unless `max_unavailable_gate` is true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<IntOrPercent>,
    /// `status.currentReplicas`, which a rolling update reads if `partition` is `None`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current_replicas: Option<u32>,
    /// Number of ControllerRevisions.
    pub revisions: u8,
    /// `status.updateRevision`: the revision that matches the template.
    pub update: u8,
    /// `status.currentRevision`.
    pub current: u8,
    /// Indexed by ordinal. Ordinals beyond the length have no pod.
    pub pods: Vec<Option<Pod>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PodCreation {
    pub ordinal: u16,
    pub revision: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// All pods, including terminating ones.
    pub replicas: u32,
    /// Pods whose Ready condition is true.
    pub ready: u32,
    /// Non-terminating pods at the current revision.
    pub current: u32,
    /// Non-terminating pods at the update revision.
    pub updated: u32,
}

/// Output of one reconcile. Creations precede deletions, and an ordinal may be in both lists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// Sorted by ascending ordinal.
    pub create: Vec<PodCreation>,
    /// Ordinals, ascending.
    pub delete: Vec<u16>,
    /// `status.currentRevision` after the reconcile.
    pub current: u8,
    pub status: Status,
}

/// Resolves `limit` against `replicas`. A percentage rounds down, and the result is at least 1.
pub fn resolve_max_unavailable(limit: Option<IntOrPercent>, replicas: u16) -> ReplicaCount {
    let count = limit.map_or(1, |limit| limit.resolve_count(replicas.into(), false));
    count.max(1)
}

impl View {
    pub fn get_pod(&self, ordinal: u16) -> Option<Pod> {
        *self.pods.get(usize::from(ordinal))?
    }

    /// Whether the pod at `ordinal` exists, is ready and is not terminating.
    pub fn is_healthy(&self, ordinal: u16) -> bool {
        self.get_pod(ordinal).map(|pod| pod.phase) == Some(Phase::Ready)
    }

    fn iter_unhealthy_ordinals(&self) -> impl Iterator<Item = u16> {
        (0..self.replicas).filter(|&ordinal| !self.is_healthy(ordinal))
    }

    fn select_revision(&self, ordinal: u16) -> u8 {
        let is_rolling = self.strategy == StrategyType::RollingUpdate;
        let get_first_updated = || self.partition.or(self.current_replicas).unwrap_or(0);
        let is_old = is_rolling && u32::from(ordinal) < get_first_updated();
        if is_old { self.current } else { self.update }
    }

    fn compute_status(&self) -> Status {
        let mut status = Status::default();
        for Pod { revision, phase } in self.pods.iter().flatten() {
            status.replicas += 1;
            status.ready += u32::from(phase.has_ready_condition());
            status.current += u32::from(phase.is_active() && *revision == self.current);
            status.updated += u32::from(phase.is_active() && *revision == self.update);
        }
        status
    }
}

fn to_subject(ordinal: u16) -> ReasonSubject {
    ReasonSubject::Entry(ordinal.into())
}

impl Plan {
    fn create_missing_pods(&mut self, view: &View, sink: &mut impl ReasonSink) -> ControlFlow<()> {
        for ordinal in view.iter_unhealthy_ordinals() {
            if view.get_pod(ordinal).is_none() {
                let revision = view.select_revision(ordinal);
                self.create.push(PodCreation { ordinal, revision });
            } else if view.policy == OrderedReady {
                let reason = "not ready, which blocks the controller under OrderedReady";
                sink.add_reason(to_subject(ordinal), format_args!("{reason}"));
            }
            if view.policy == OrderedReady {
                return Break(());
            }
        }
        Continue(())
    }

    /// Deletes the pods with an ordinal of `replicas` or higher.
    fn delete_surplus_pods(&mut self, view: &View, sink: &mut impl ReasonSink) -> ControlFlow<()> {
        let replicas = view.replicas;
        let is_ordered = view.policy == OrderedReady;
        let ordinals = replicas..view.pods.len() as u16;
        let surplus = ordinals.filter_map(|ordinal| Some((ordinal, view.get_pod(ordinal)?)));
        for (ordinal, pod) in surplus.clone().rev() {
            let is_lower_unready = |(other, _)| other < ordinal && !view.is_healthy(other);
            if is_ordered && pod.phase != Phase::Ready && surplus.clone().any(is_lower_unready) {
                let reason = "scale-down is blocked: this and a lower surplus pod are not ready";
                sink.add_reason(to_subject(ordinal), format_args!("{reason}"));
            } else if pod.phase.is_active() {
                let reason = format_args!("ordinal >= replicas = {replicas}");
                sink.add_reason(to_subject(ordinal), reason);
                self.delete.push(ordinal);
            }
            if is_ordered {
                return Break(());
            }
        }
        Continue(())
    }

    /// Deletes outdated pods, from the highest ordinal down to `partition`.
    ///
    /// The feature gate also changes the algorithm. Example: Parallel with three outdated pods, the
    /// lowest unready. With the gate disabled the highest is deleted, because only higher ordinals
    /// must be ready. With it enabled and `maxUnavailable` 1, the unready pod exhausts the budget.
    fn delete_outdated_pods(&mut self, view: &View, sink: &mut impl ReasonSink) {
        let max_unavailable = resolve_max_unavailable(view.max_unavailable, view.replicas);
        let unavailable = view.iter_unhealthy_ordinals().count() as ReplicaCount;
        let is_gate_enabled = view.max_unavailable_gate;
        let mut budget = match is_gate_enabled {
            true => max_unavailable - unavailable,
            false => 1,
        };
        let budget_reason = format_args!(
            "outdated revision; {unavailable} unavailable, maxUnavailable {max_unavailable}"
        );
        let partition = view.partition.unwrap_or(0).min(view.replicas.into()) as u16;
        for ordinal in (partition..view.replicas).rev() {
            let is_outdated = match view.get_pod(ordinal) {
                Some(pod) => pod.phase.is_active() && pod.revision != view.update,
                None => view.select_revision(ordinal) != view.update,
            };
            if !is_outdated && (is_gate_enabled || view.is_healthy(ordinal)) {
                continue;
            }
            if !is_outdated {
                let reason = format_args!("not ready, which blocks the update of lower ordinals");
                return sink.add_reason(to_subject(ordinal), reason);
            }
            let reason = match is_gate_enabled {
                true => budget_reason,
                false => format_args!("outdated revision, and all higher ordinals are ready"),
            };
            sink.add_reason(to_subject(ordinal), reason);
            if budget <= 0 {
                return;
            }
            self.delete.push(ordinal);
            // Upstream decrements `currentReplicas` regardless of the pod's revision.
            self.status.current = self.status.current.saturating_sub(1);
            budget -= 1;
            if budget == 0 {
                return;
            }
        }
    }

    /// Sets `currentRevision` to `updateRevision` when the status counts equal `replicas`. Only
    /// counts are compared, so a surplus pod can mask a missing one.
    fn complete_rolling_update(&mut self, view: &View) {
        let (status, replicas) = (&mut self.status, u32::from(view.replicas));
        let counts = [status.replicas, status.ready, status.updated];
        if view.strategy == StrategyType::RollingUpdate && counts == [replicas; 3] {
            (self.current, status.current) = (view.update, status.updated);
        }
    }
}

impl PlannerKind for StatefulSetPlanner {
    type Algorithm = ();
    type View = View;
    type Plan = Plan;

    const VERSIONS: &'static [PlannerVersion<()>] = &[PlannerVersion {
        name: "k8s-stateful-set",
        description: "Kubernetes' StatefulSet controller",
        algorithm: (),
    }];

    fn compute_plan(_: (), view: &View, sink: &mut impl ReasonSink) -> Result<Plan, PlannerError> {
        let mut plan = Plan {
            create: Vec::new(),
            delete: Vec::new(),
            current: view.current,
            status: view.compute_status(),
        };
        // The status is written even if a phase ends the reconcile early.
        let can_update = plan.create_missing_pods(view, sink).is_continue()
            && plan.delete_surplus_pods(view, sink).is_continue();
        if can_update && view.strategy == StrategyType::RollingUpdate {
            plan.delete_outdated_pods(view, sink);
        }
        plan.delete.reverse();
        plan.complete_rolling_update(view);
        Ok(plan)
    }

    fn validate_view((): (), view: &View) -> Result<(), String> {
        if view.pods.len() > u16::MAX.into() {
            return Err(format!("`pods` must have at most {} entries", u16::MAX));
        }
        let pod_revisions = view.pods.iter().flatten().map(|pod| pod.revision);
        check_revisions(view, pod_revisions.chain([view.update, view.current]))
    }

    fn validate_plan(view: &View, plan: &Plan) -> Result<(), String> {
        let creations = &plan.create;
        let find_creation = |ordinal| creations.binary_search_by_key(&ordinal, |pod| pod.ordinal);
        let is_missing = |ordinal: u16| ordinal < view.replicas && view.get_pod(ordinal).is_none();
        let exists = |ordinal| view.get_pod(ordinal).is_some() || find_creation(ordinal).is_ok();
        let are_creations_sorted = creations.is_sorted_by(|a, b| a.ordinal < b.ordinal);
        let message = if !are_creations_sorted || !plan.delete.is_sorted_by(|a, b| a < b) {
            "`create` and `delete` must each be in ascending order of ordinals"
        } else if !creations.iter().all(|pod| is_missing(pod.ordinal)) {
            "`create` must contain only ordinals below `replicas` that have no pod"
        } else if !plan.delete.iter().copied().all(exists) {
            "`delete` contains an ordinal that has no pod"
        } else {
            let pod_revisions = creations.iter().map(|creation| creation.revision);
            return check_revisions(view, pod_revisions.chain([plan.current]));
        };
        Err(message.to_owned())
    }

    fn has_same_effect(view: &View, left: &Plan, right: &Plan) -> bool {
        (&left.create, &left.delete, left.current) == (&right.create, &right.delete, right.current)
            && (view.current_replicas.is_none() || left.status.current == right.status.current)
    }

    fn measure_view(view: &View) -> u64 {
        let unhealthy_count = view.iter_unhealthy_ordinals().count() as u64;
        4 * view.pods.len() as u64 + unhealthy_count + u64::from(view.revisions)
    }
}

fn check_revisions(view: &View, mut referenced: impl Iterator<Item = u8>) -> Result<(), String> {
    let count = view.revisions;
    let invalid = referenced.find(|&revision| revision >= count);
    let describe =
        |revision| format!("revision {revision} is out of range: `revisions` is {count}");
    invalid.map(describe).map_or(Ok(()), Err)
}

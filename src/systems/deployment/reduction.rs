//! Partial-order and symmetry reduction. Invisible actions are eager, readiness is deferred until
//! it is observable, and one node represents all nodes when placement cannot affect a verdict.
//!
//! `docs/systems/deployment.md` has the soundness argument.

use std::mem::discriminant;

use super::state::{Action, MigrationStage, State};
use super::{Config, Deployment};
use crate::kubernetes::rollout::pods::{FaultBudget, NodeGroupIndex, Phase, PodStep};
use crate::kubernetes::rollout::revisions::Revision;
use crate::kubernetes::scheduler::{Contention, NodeState, Scheduler};
use crate::model::{ReducedEdges, System};

/// The variables whose values every reduction preserves.
pub(super) const SPEC_VARIABLES: &[&str] = &[
    "replicas",
    "maxSurge",
    "maxUnavailable",
    "newSpec",
    "oldSpec",
    "activeSets",
];
/// The variables whose values are preserved without `trusted_planner`.
pub(super) const COUNT_VARIABLES: &[&str] = &[
    "pods",
    "newPods",
    "oldPods",
    "failed",
    "reportedPods",
    "reportedAvailable",
];

/// The reductions that are sound for a configuration.
#[derive(Clone, Copy, Debug)]
pub(super) struct ReductionOptions {
    /// Only each ReplicaSet's pod count per phase matters, not the pods' nodes.
    pub symmetric_nodes: bool,
    /// A terminating pod affects only node capacity.
    eager_termination: bool,
    /// Only status updates, deletions and faults depend on pod readiness.
    deferred_readiness: bool,
    /// The planner satisfies its invariants, and no property reads the values that it ignores.
    pub trusted_planner: bool,
}

impl ReductionOptions {
    pub fn new(config: &Config, scheduler: &Scheduler, is_trusted: bool) -> Self {
        let (checked, is_pooled) = (config.promises, scheduler.is_pooled());
        let has_recreate = config.from.is_recreate() || config.to.is_recreate();
        let observes_terminating = has_recreate || checked.terminating_within_surge;
        let is_unconstrained = scheduler.contention() != Contention::PlacementDependent
            && !checked.node_keeps_endpoint;
        Self {
            symmetric_nodes: is_pooled || is_unconstrained && config.environment.slow_deletion,
            eager_termination: !observes_terminating && !scheduler.has_self_affinity(),
            deferred_readiness: !checked.broken_go_first && !scheduler.has_shared_volumes(),
            trusted_planner: is_trusted && !observes_terminating,
        }
    }
}

impl Deployment {
    /// Enables every reduction for an external planner, which must satisfy the planner invariants.
    pub fn trust_planner(&mut self) {
        self.reduction_options = ReductionOptions::new(&self.config, &self.scheduler, true);
    }

    pub(super) fn add_reduced_edges(&self, state: &State, edges: &mut ReducedEdges<Action>) {
        let mut enabled_actions = Vec::with_capacity(16);
        self.actions(state, &mut enabled_actions);
        if self.reduction_options.symmetric_nodes && !self.scheduler.is_pooled() {
            self.dedup_symmetric_actions(state, &mut enabled_actions);
        }
        let defers_readiness = self.reduction_options.deferred_readiness;
        let mut last_ready_set = None;
        for action in enabled_actions {
            match action {
                Action::Pod(PodStep::Ready(set, group)) if defers_readiness => {
                    let is_first = last_ready_set.replace(set) != Some(set);
                    if is_first || !self.has_stable_pods(state, set) {
                        self.add_readiness_edges(state, (set, group), edges);
                    }
                    if is_first {
                        self.add_all_ready_edge(state, set, edges);
                    }
                }
                _ => edges.push([action]),
            }
        }
    }

    /// Keeps one of the actions that differ only in their node. Binding to the emptiest node keeps
    /// revisions on separate nodes, so that equal counts tend to give equal states.
    fn dedup_symmetric_actions(&self, state: &State, actions: &mut Vec<Action>) {
        let symmetry_key = |action: &Action| {
            let Action::Pod(step) = *action else {
                return None;
            };
            let change = step.to_transition();
            let is_ready = self.scheduler.is_node_ready(state.nodes.get(change.group));
            Some((discriminant(&step), change.revision, change.from, is_ready))
        };
        let mut representatives: Vec<Action> = Vec::with_capacity(actions.len());
        for action in actions.drain(..) {
            let key = symmetry_key(&action);
            let mut others = representatives.iter_mut();
            match others.find(|other| key.is_some() && symmetry_key(other) == key) {
                Some(other) if matches!(action, Action::Pod(PodStep::Bind(..))) => *other = action,
                Some(_) => {}
                None => representatives.push(action),
            }
        }
        *actions = representatives;
    }

    /// Adds edges on which a pod of `set` becomes ready, followed by an action that observes it: a
    /// status update, failure or eviction. Also adds `Ready` alone if it can tighten the bounds.
    fn add_readiness_edges(
        &self,
        state: &State,
        (set, group): (Revision, NodeGroupIndex),
        edges: &mut ReducedEdges<Action>,
    ) {
        let (step, node) = (PodStep::Ready(set, group), state.nodes.get(group));
        let (ready, mut actual) = (Action::Pod(step), state.compute_actual_status(set));
        let has_ready_pod = match self.reduction_options.symmetric_nodes {
            true => actual.available > 0,
            false => node.count_pods(set, Phase::Ready) > 0,
        };
        actual.available += 1;
        let changes_status = state.get_replica_set(set).computed_status != actual;
        let count = changes_status.then_some(Action::Count(set));
        edges.push([ready].into_iter().chain(count));
        if changes_status && self.can_readiness_tighten_bounds(state) {
            edges.push([ready]);
        }
        let faults = [
            (state.fault_budget.failures, PodStep::Fail as fn(_, _) -> _),
            (state.fault_budget.evictions, PodStep::Evict),
        ];
        let is_enabled = |&(budget, _): &(u8, _)| budget > 0 && !has_ready_pod;
        for (_, fault) in faults.into_iter().filter(is_enabled) {
            let mut successor = state.clone();
            self.step(&mut successor, ready, &mut ());
            let ready_node = node.with_change(step.to_transition());
            let group = successor.nodes.find_group(&ready_node);
            edges.push([ready, Action::Pod(fault(set, group))]);
        }
    }

    /// If `set` has surplus pods, adds one edge on which all its starting pods become ready. A
    /// ReplicaSet deletes unready pods first, so this makes deleting a ready pod reachable.
    fn add_all_ready_edge(&self, state: &State, set: Revision, edges: &mut ReducedEdges<Action>) {
        if !state.has_surplus(set) || state.get_replica_set(set).pending > 0 {
            return;
        }
        let scratch = &mut state.clone();
        edges.push_with(|list| {
            while let Some(group) = self.find_ready_node(scratch, set, Phase::Starting) {
                list.push(Action::Pod(PodStep::Ready(set, group)));
                self.step(scratch, Action::Pod(PodStep::Ready(set, group)), &mut ());
            }
        });
    }

    /// Whether the bounds would tighten if every starting pod of a working revision became ready.
    fn can_readiness_tighten_bounds(&self, state: &State) -> bool {
        let (relaxation, replicas) = (state.relaxation, state.desired.replicas);
        let is_spec_changing =
            state.is_strategy_changing || relaxation.availability_replicas != replicas;
        if !(is_spec_changing || relaxation.failed_count > 0) || !state.writes.is_empty() {
            return false;
        }
        let max_ready = |set| {
            let [starting, ready, ..] = state.nodes.count_pods_by_phase(set);
            ready + starting * u16::from(!state.desired.broken.contains(set))
        };
        let min_available = self.resolve_limits(state).min_available;
        (0..state.desired.revisions).all(|set| state.is_in_sync(set, max_ready(set)))
            && (is_spec_changing || state.sum_over_revisions(max_ready) >= min_available)
    }

    fn find_ready_node(
        &self,
        state: &State,
        set: Revision,
        phase: Phase,
    ) -> Option<NodeGroupIndex> {
        let has_pod = |node: &NodeState| {
            node.count_pods(set, phase) > 0 && self.scheduler.is_node_ready(node)
        };
        Some(state.nodes.iter_groups().find(|(_, node)| has_pod(node))?.0)
    }

    #[inline]
    pub(super) fn select_eager_action(&self, state: &State) -> Option<Action> {
        if state.stage == MigrationStage::NotStarted {
            return None;
        }
        let (options, sets) = (self.reduction_options, 0..state.desired.revisions);
        for set in sets.clone().filter(|_| options.eager_termination) {
            if let Some(group) = self.find_ready_node(state, set, Phase::Terminating) {
                return Some(Action::Pod(PodStep::Terminated(set, group)));
            }
        }
        let scheduler = &self.scheduler;
        let can_bind =
            |&set: &Revision| options.symmetric_nodes && state.get_replica_set(set).pending > 0;
        for set in sets.clone().filter(can_bind) {
            if (scheduler.contention() != Contention::Shared || self.is_uncontended(state, set))
                && let Some(group) = scheduler.find_candidate_groups(set, &state.nodes).last()
            {
                return Some(Action::Pod(PodStep::Bind(set, group)));
            }
        }
        let is_steady = self.is_rollout_only(state)
            && state.writes.is_empty()
            && !self.config.environment.has_stale_caches();
        sets.filter(|_| is_steady)
            .find_map(|set| self.find_invisible_action(state, set))
    }

    /// Whether, from `state` on, the planner only scales the new ReplicaSet up and old ones down.
    #[inline]
    fn is_rollout_only(&self, state: &State) -> bool {
        let desired = &state.desired;
        self.reduction_options.trusted_planner
            && desired.remaining_edits == 0
            && state.stage == MigrationStage::Migrated
            && state.get_spec(desired.current) <= desired.replicas
            && !state.is_strategy_changing
            && !self.is_scaling_only(state)
    }

    /// Whether no pod of `set` can be deleted or fail, so its starting pods are interchangeable.
    fn has_stable_pods(&self, state: &State, set: Revision) -> bool {
        let is_quiescent = state.fault_budget == FaultBudget::default() && state.writes.is_empty();
        let is_current = || set == state.desired.current;
        is_quiescent && self.is_rollout_only(state) && is_current() && !state.has_surplus(set)
    }

    /// Whether no ReplicaSet other than `set` will need capacity for another pod.
    fn is_uncontended(&self, state: &State, set: Revision) -> bool {
        let has_all_pods = |old| {
            state.get_replica_set(old).pending == 0 && state.count_pods(old) >= state.get_spec(old)
        };
        self.is_rollout_only(state)
            && set == state.desired.current
            && state.fault_budget.evictions == 0
            && state.writes.is_empty()
            && state.iter_old_revisions().all(has_all_pods)
    }

    /// Returns an action of `revision` that does not change the normalized planner input.
    #[inline]
    fn find_invisible_action(&self, state: &State, revision: Revision) -> Option<Action> {
        let set = state.get_replica_set(revision);
        let actual = state.compute_actual_status(revision);
        let is_inactive = |old| old == revision || state.get_spec(old) == 0;
        let mut cap = u16::MAX;
        if revision == state.desired.current {
            let is_admitted = !self.scheduler.has_quotas()
                || self.is_uncontended(state, revision) && self.can_create_pod(state, revision);
            let is_bound_tight = state.relaxation.surge_replicas == state.desired.replicas;
            if actual.replicas < set.spec && is_admitted && is_bound_tight {
                return Some(Action::Create(revision));
            }
        } else if state.iter_old_revisions().all(is_inactive) || set.spec == 0 {
            cap = set.spec.saturating_add(1);
            // The last surplus deletion and its status update are visible to the planner.
            if actual.replicas > cap
                && self.reduction_options.symmetric_nodes
                && let Some(step) = self.find_deterministic_deletion(state, revision)
            {
                return Some(step);
            }
        }
        let is_equivalent = set.status.available.min(cap) == actual.available.min(cap);
        (is_equivalent && set.status != actual).then_some(Action::Count(revision))
    }

    /// Returns the next deletion of `set`, if pod readiness cannot change which pod is deleted.
    fn find_deterministic_deletion(&self, state: &State, set: Revision) -> Option<Action> {
        let [starting, _, failed, _] = state.nodes.count_pods_by_phase(set);
        let is_deterministic = starting == 0 || failed == 0 && state.desired.broken.contains(set);
        let is_bound = state.get_replica_set(set).pending == 0;
        let deletion = self.iter_deletions(state, set).next();
        deletion.filter(|_| is_deterministic && is_bound && !self.scheduler.has_not_ready_nodes())
    }
}

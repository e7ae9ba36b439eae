//! The ReplicaSet controller: creates and deletes pods, and updates its status asynchronously.

use super::{Action, Deployment, State};
use crate::kubernetes::rollout::pods::{Phase, PodStep};
use crate::kubernetes::{rollout::revisions::Revision, scheduler::NodeState};
use crate::model::PropertyMonitor;

impl Deployment {
    #[inline]
    pub(super) fn add_replica_set_actions(
        &self,
        state: &State,
        revision: Revision,
        actions: &mut Vec<Action>,
    ) {
        let set = state.get_replica_set(revision);
        let actual = state.compute_actual_status(revision);
        if actual.replicas < set.spec.max(set.stale_spec) && self.can_create_pod(state, revision) {
            actions.push(Action::Create(revision));
        }
        if actual.replicas > set.spec && set.pending > 0 {
            actions.push(Action::DeletePending(revision));
        } else if actual.replicas > set.spec {
            actions.extend(self.iter_deletions(state, revision));
        }
        actions.extend((set.computed_status != actual).then_some(Action::Count(revision)));
        actions.extend((set.status != set.computed_status).then_some(Action::Report(revision)));
        actions.extend((set.cached_status != set.status).then_some(Action::Refresh(revision)));
    }

    pub(super) fn count_quota_pods(&self, state: &State, set: Revision) -> u16 {
        state.count_pods(set) + self.scheduler.count_terminating_pods(set, &state.nodes)
    }

    #[inline]
    pub(super) fn can_create_pod(&self, state: &State, set: Revision) -> bool {
        let count_pods = |set| self.count_quota_pods(state, set);
        self.scheduler.count_admissible_pods(set, count_pods) > 0
    }

    /// Returns the number of pods that one [`Action::Create`] creates.
    #[inline]
    pub(super) fn compute_batch_size(&self, state: &State, set: Revision) -> u16 {
        match self.config.environment.has_stale_caches() || self.scheduler.has_quotas() {
            true => 1,
            false => state.get_spec(set) - state.count_pods(set),
        }
    }

    #[inline]
    pub(super) fn create_pods(
        &self,
        state: &mut State,
        set: Revision,
        monitor: &mut impl PropertyMonitor,
    ) {
        let pod_count = state.count_pods(set);
        let batch_size = self.compute_batch_size(state, set);
        let replica_set = state.get_replica_set_mut(set);
        replica_set.pending += batch_size;
        replica_set.stale_spec *= u16::from(pod_count + batch_size < replica_set.stale_spec);
        // The surge bound does not apply to a pod created for `stale_spec`, above the current spec.
        if pod_count < replica_set.spec {
            self.check_creation(state, monitor);
        }
    }

    #[inline]
    pub(super) fn compute_status(&self, state: &mut State, set: Revision) {
        state.get_replica_set_mut(set).computed_status = state.compute_actual_status(set);
        state.get_replica_set_mut(set).stale_spec = 0;
        if !self.config.environment.has_stale_caches() {
            write_status(state, set);
            state.get_replica_set_mut(set).refresh_cache();
        }
    }

    /// Yields a deletion for each unready pod of `set` or, if there is none, for its ready pods on
    /// the nodes with the most non-terminating pods of the Deployment.
    #[inline]
    pub(super) fn iter_deletions(
        &self,
        state: &State,
        set: Revision,
    ) -> impl Iterator<Item = Action> {
        let groups_with_phase = move |phase| {
            let groups = state.nodes.iter_groups();
            groups.filter(move |(_, node)| node.count_pods(set, phase) > 0)
        };
        let [starting, _, failed, _] = state.nodes.count_pods_by_phase(set);
        let phases: &[Phase] = match starting + failed {
            0 => &[Phase::Ready],
            _ => &[Phase::Starting, Phase::Failed],
        };
        let count_active =
            |node: &NodeState| node.count_all_pods() - node.count_pods_in(Phase::Terminating);
        let ready_groups = groups_with_phase(Phase::Ready);
        let max_active = ready_groups.map(|(_, node)| count_active(node)).max();
        phases.iter().flat_map(move |&phase| {
            let is_top_ranked = move |node: &NodeState| {
                phase != Phase::Ready
                    || Some(count_active(node)) == max_active
                    || node.deleted_from.contains(set)
            };
            let candidates = groups_with_phase(phase).filter(move |(_, node)| is_top_ranked(node));
            candidates.map(move |(group, _)| Action::Pod(PodStep::Delete(set, group, phase)))
        })
    }
}

/// Called after a ready pod of `set` is deleted from `node`. A reconcile ranks its pods for
/// deletion once, so `node` keeps the top rank until the reconcile ends.
pub(super) fn preserve_deletion_rank(state: &mut State, set: Revision, node: &NodeState) {
    let is_ranked = |(_, node): (_, &NodeState)| node.deleted_from.contains(set);
    if state.has_surplus(set) {
        let (mut ranked_node, group) = (*node, state.nodes.find_group(node));
        let has_ready_pod = node.count_pods(set, Phase::Ready) > 0;
        ranked_node.deleted_from.set_membership(set, has_ready_pod);
        state.nodes.replace_node(group, ranked_node);
    } else if state.nodes.iter_groups().any(is_ranked) {
        state.nodes = state.nodes.map(|mut node| {
            node.deleted_from.set_membership(set, false);
            node
        });
    }
}

/// Writes the status of `set`. A pending Deployment controller write to `set` then fails with a
/// conflict, which aborts that reconcile.
#[inline]
pub(super) fn write_status(state: &mut State, set: Revision) {
    state.get_replica_set_mut(set).status = state.get_replica_set(set).computed_status;
    state
        .writes
        .truncate_at_first_match(|write| write.set == set);
}

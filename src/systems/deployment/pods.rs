//! Pod transitions caused by the scheduler, the kubelets and faults.

use super::{Action, Deployment, State};
use super::{properties::REPLACES, replica_set::preserve_deletion_rank};
use crate::kubernetes::rollout::pods::{Phase, PodStep};
use crate::kubernetes::rollout::revisions::Revision;
use crate::model::PropertyMonitor;

impl Deployment {
    #[inline]
    pub(super) fn add_pod_actions(&self, state: &State, set: Revision, actions: &mut Vec<Action>) {
        let mut push_if =
            |enabled: bool, step| actions.extend(enabled.then_some(Action::Pod(step)));
        if state.get_replica_set(set).pending > 0 && !self.is_scheduler_blocked(state) {
            for group in self.scheduler.find_candidate_groups(set, &state.nodes) {
                push_if(true, PodStep::Bind(set, group));
            }
        }
        let can_become_ready = !state.desired.broken.contains(set);
        let is_current = set == state.desired.current;
        for (group, node) in state.nodes.iter_groups() {
            let has_pod = |phase| node.count_pods(set, phase) > 0;
            let is_startable = has_pod(Phase::Starting)
                && can_become_ready
                && self.scheduler.can_start(set, node, &state.nodes);
            push_if(is_startable, PodStep::Ready(set, group));
            let can_terminate = has_pod(Phase::Terminating) && self.scheduler.is_node_ready(node);
            push_if(can_terminate, PodStep::Terminated(set, group));
            let is_replaceable = has_pod(Phase::Failed) && is_current;
            push_if(is_replaceable, PodStep::Replace(set, group));
            if has_pod(Phase::Ready) {
                push_if(state.fault_budget.failures > 0, PodStep::Fail(set, group));
                push_if(state.fault_budget.evictions > 0, PodStep::Evict(set, group));
            }
        }
    }

    #[inline]
    fn is_scheduler_blocked(&self, state: &State) -> bool {
        !self.config.environment.slow_deletion
            && !self.scheduler.is_pooled()
            && (0..state.desired.revisions).any(|set| state.has_surplus(set))
    }

    #[inline]
    pub(super) fn apply_pod_step(
        &self,
        state: &mut State,
        step: PodStep,
        monitor: &mut impl PropertyMonitor,
    ) {
        let change = step.to_transition();
        match step {
            PodStep::Bind(set, _) => state.get_replica_set_mut(set).pending -= 1,
            PodStep::Delete(_, _, Phase::Ready) => self.check_deletion(state, change, monitor),
            PodStep::Replace(..) => {
                monitor.report(REPLACES, format_args!("a failed pod is deleted"))
            }
            _ => state.fault_budget.record_step(step, &mut state.relaxation),
        }
        if let PodStep::Delete(set, ..) = step {
            state.get_replica_set_mut(set).stale_spec = 0;
        }
        let is_ready_deletion = matches!(step, PodStep::Delete(_, _, Phase::Ready));
        if is_ready_deletion && !self.reduction_options.symmetric_nodes {
            let node = state.nodes.get(change.group).with_change(change);
            state.nodes.apply_change(change);
            return preserve_deletion_rank(state, change.revision, &node);
        }
        state.nodes.apply_change(change);
    }
}

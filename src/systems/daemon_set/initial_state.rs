//! Builds the initial states from each node's capacity after the co-located workloads are placed.

use super::{Config, Node, State, state::NodeCapacity, state::Pod};
use crate::kubernetes::rollout::pods::Phase;
use crate::kubernetes::scheduler::{self, NodeGroups, Scheduler};

/// An initial state and the scheduler's representation of its nodes.
pub(super) struct InitialState {
    pub state: State,
    pub nodes: NodeGroups,
}

/// Keeps only the states with the most pods: if some placement fits a pod on every node, the
/// cluster is assumed to have that placement.
pub(super) fn build_initial_states(config: &Config, scheduler: &Scheduler) -> Vec<InitialState> {
    let build_state = |nodes: &NodeGroups| build_initial_state(config, scheduler, nodes);
    let mut states = Vec::from_iter(scheduler.initial_placements().iter().map(build_state));
    let count_pods = |initial: &InitialState| initial.state.count_quota_pods(0);
    let max_pod_count = states.iter().map(count_pods).max();
    states.retain(|initial| Some(count_pods(initial)) == max_pod_count);
    states.sort_by(|left, right| left.state.groups.cmp(&right.state.groups));
    states.dedup_by(|left, right| left.state == right.state);
    states
}

fn build_initial_state(config: &Config, scheduler: &Scheduler, nodes: &NodeGroups) -> InitialState {
    let with_first_pod = |mut node: scheduler::NodeState| {
        *node.get_count_mut(0, Phase::Ready) += u16::from(scheduler.is_feasible(0, &node, nodes));
        node
    };
    let environment = config.environment;
    let mut state = State {
        desired: environment.build_initial_desired_state(0),
        groups: Vec::new(),
        fault_budget: environment.to_fault_budget(),
        is_blocked_by_hook: false,
    };
    let mut admitted = scheduler.count_admissible_pods(0, |_| 0);
    let representatives = nodes.iter_groups().map(|(_, node)| node);
    for node in representatives.filter(|node| scheduler.is_eligible(1, node)) {
        let occupied = with_first_pod(*node);
        let size = nodes.sum_by(|other| (other == node).into());
        let capacity = match scheduler.is_feasible(1, node, nodes) {
            false => NodeCapacity::Zero,
            // Without surge, `Multiple` behaves like `One`, so `One` is used to merge node groups.
            true if config.has_surge() && scheduler.is_feasible(1, &occupied, nodes) => {
                NodeCapacity::Multiple
            }
            true => NodeCapacity::One,
        };
        let empty = Node::with_capacity(capacity);
        let running = (size * occupied.count_all_pods()).min(admitted);
        if running > 0 {
            state.add_nodes(empty.with_pod(Pod::new(0, Phase::Ready)), running);
        }
        if size > running {
            state.add_nodes(empty, size - running);
        }
        admitted -= running;
        state.desired.replicas += size;
    }
    let nodes = nodes.map(with_first_pod);
    state.is_blocked_by_hook = !scheduler.can_run_hooks(&nodes, state.count_quota_pods(0));
    InitialState { state, nodes }
}

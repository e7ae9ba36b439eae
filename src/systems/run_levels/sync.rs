//! One sync of the task graph: enabled tasks, their effects, and sync completion.

use super::planner::SyncMode;
use super::rules::{Precondition, TaskEvent};
use super::state::{Action, State};
use super::{COMPLETE_MEANS_APPLIED, ORDER_KEPT, RunLevels, STARTS_ORDERED};
use crate::model::PropertyMonitor;

impl RunLevels {
    pub(super) fn get_mode(&self, state: &State) -> SyncMode {
        match state.complete {
            true => SyncMode::Reconcile,
            false => self.initial_mode,
        }
    }

    pub(super) fn get_worker_limit(&self, mode: SyncMode) -> usize {
        let default_limit = match mode {
            SyncMode::Update => 16,
            SyncMode::Install => self.graph.nodes.len(),
            SyncMode::Reconcile => 2,
        };
        self.workers.map_or(default_limit, usize::from)
    }

    pub(super) fn has_happened(&self, state: &State, event: TaskEvent) -> bool {
        match event {
            TaskEvent::RolledOut(task) => state.rolled_out[task],
            TaskEvent::Applied(task) => {
                let node = self.graph.node_by_task[task];
                task - self.graph.nodes[node].tasks.start < state.cursors[node].applied.into()
            }
        }
    }

    pub(super) fn find_pending_event(
        &self,
        state: &State,
        events: &[TaskEvent],
    ) -> Option<TaskEvent> {
        let mut events = events.iter().copied();
        events.find(|&event| !self.has_happened(state, event))
    }

    pub(super) fn is_satisfied(&self, state: &State, condition: &Precondition) -> bool {
        let events = condition.events.as_ref();
        events.is_some_and(|events| self.find_pending_event(state, events).is_none())
    }

    pub(super) fn find_unmet_condition(
        &self,
        state: &State,
        event: TaskEvent,
    ) -> Option<&Precondition> {
        let mut conditions = self.rules.iter_conditions(event);
        conditions.find(|condition| !self.is_satisfied(state, condition))
    }

    pub(super) fn is_blocked(&self, state: &State, event: TaskEvent) -> bool {
        self.find_unmet_condition(state, event).is_some()
    }

    /// Returns the next task of `node` in this sync, or `None` if the node is finished.
    pub(super) fn get_next_task(&self, state: &State, node: usize) -> Option<usize> {
        let mut tasks = self.graph.nodes[node].tasks.clone();
        tasks.nth(state.cursors[node].visited.into())
    }

    pub(super) fn iter_next_tasks(&self, state: &State) -> impl Iterator<Item = usize> {
        (0..state.cursors.len()).filter_map(|node| self.get_next_task(state, node))
    }

    pub(super) fn has_worker(&self, state: &State, node: usize) -> bool {
        let cursor = state.cursors[node];
        cursor.visited > 0 && !cursor.failed && self.get_next_task(state, node).is_some()
    }

    pub(super) fn count_busy_workers(&self, state: &State) -> usize {
        let nodes = 0..state.cursors.len();
        nodes.filter(|&node| self.has_worker(state, node)).count()
    }

    /// Reconcile mode syncs indefinitely, but changes nothing once every task is applied.
    pub(super) fn is_quiescent(&self, state: &State) -> bool {
        let mut nodes = self.graph.nodes.iter().zip(&state.cursors);
        state.complete
            && nodes.all(|(node, cursor)| node.tasks.len() == usize::from(cursor.applied))
    }

    pub(super) fn iter_enabled_tasks(&self, state: &State) -> impl Iterator<Item = usize> {
        let mode = self.get_mode(state);
        let worker_is_free = self.count_busy_workers(state) < self.get_worker_limit(mode);
        // Caches the last result, so that the nodes of a large level scan the previous level once.
        let mut last: (&[usize], bool) = (&[], true);
        let mut is_ready = move |node: usize| {
            let predecessors = self.graph.nodes[node].get_predecessors(mode);
            if !std::ptr::eq(predecessors, last.0) {
                let is_finished = |&node: &usize| self.get_next_task(state, node).is_none();
                last = (predecessors, predecessors.iter().all(is_finished));
            }
            last.1
        };
        self.iter_next_tasks(state).filter(move |&task| {
            let node = self.graph.node_by_task[task];
            let cursor = state.cursors[node];
            !cursor.failed && (cursor.visited > 0 || worker_is_free && is_ready(node))
        })
    }

    /// Yields the tasks that no sync has applied, but whose predecessors are all applied.
    pub(super) fn iter_frontier_tasks(&self, state: &State) -> impl Iterator<Item = usize> {
        let (nodes, mode) = (&self.graph.nodes, self.get_mode(state));
        let applied_count = |node: usize| usize::from(state.cursors[node].applied);
        let next = move |node: usize| nodes[node].tasks.clone().nth(applied_count(node));
        let is_ready = move |&node: &usize| {
            let predecessors = nodes[node].get_predecessors(mode);
            predecessors.iter().all(|&node| next(node).is_none())
        };
        (0..nodes.len()).filter(is_ready).filter_map(next)
    }

    /// Yields the workloads that are applied but not yet rolled out.
    pub(super) fn iter_active_rollouts(&self, state: &State) -> impl Iterator<Item = usize> {
        let tasks = self.workloads.iter().copied();
        tasks.filter(|&t| !state.rolled_out[t] && self.has_happened(state, TaskEvent::Applied(t)))
    }

    pub(super) fn iter_unblocked_rollouts(&self, state: &State) -> impl Iterator<Item = usize> {
        let rollouts = self.iter_active_rollouts(state);
        rollouts.filter(|&task| !self.is_blocked(state, TaskEvent::RolledOut(task)))
    }

    /// Whether `task` is an applied Deployment that backs off and may exceed its progress deadline.
    pub(super) fn can_exceed_deadline(&self, state: &State, task: usize) -> bool {
        let object = self.payload.tasks[task].object.as_ref();
        self.is_blocked(state, TaskEvent::RolledOut(task))
            && self.has_happened(state, TaskEvent::Applied(task))
            && self.get_mode(state) != SyncMode::Install
            && object.is_some_and(|object| object.kind == "Deployment")
    }

    pub(super) fn collect_sync_actions(&self, state: &State, actions: &mut Vec<Action>) {
        let initial_count = actions.len();
        for task in self.iter_enabled_tasks(state) {
            actions.push(Action::Apply(task));
            if self.can_exceed_deadline(state, task) {
                actions.push(Action::ProgressDeadlineExceeded(task));
            }
            if state.failures_left > 0 {
                actions.push(Action::Fail(task));
            }
        }
        if actions.len() == initial_count {
            actions.push(Action::EndSync);
        } else if state.deadlines_left > 0 {
            actions.push(Action::Deadline);
        }
    }

    pub(super) fn apply_task(
        &self,
        state: &mut State,
        task: usize,
        monitor: &mut impl PropertyMonitor,
    ) {
        let node = self.graph.node_by_task[task];
        if self.is_blocked(state, TaskEvent::Applied(task)) {
            state.cursors[node].failed = true;
            return;
        }
        if !self.has_happened(state, TaskEvent::Applied(task)) {
            self.check_ordering(state, task, monitor);
            state.cursors[node].applied += 1;
        }
        state.cursors[node].visited += 1;
    }

    fn check_ordering(&self, state: &State, task: usize, monitor: &mut impl PropertyMonitor) {
        for &order in &self.rules.constraints[task].ordering_indices {
            let order = &self.rules.orderings[order];
            let (first, then) = (&order.first, &order.then);
            monitor.report(STARTS_ORDERED, format_args!("{then} starts"));
            if let Some(event) = self.find_pending_event(state, &order.events) {
                let file = &self.payload.tasks[event.task()].file;
                let lag = match self.has_happened(state, TaskEvent::Applied(event.task())) {
                    true => "is still rolling out",
                    false => "is not applied",
                };
                let message =
                    format_args!("{then} starts before {first} has finished: {file} {lag}");
                monitor.report(ORDER_KEPT, message);
            }
        }
    }

    /// Whether the sync would be reported complete if it ended now. An interrupted worker returns
    /// an error, but a node that no worker started does not.
    pub(super) fn would_complete(&self, state: &State) -> bool {
        match self.fail_unvisited {
            true => self.iter_next_tasks(state).next().is_none(),
            false => self.count_busy_workers(state) == 0 && !state.cursors.iter().any(|c| c.failed),
        }
    }

    /// Resets `visited` and `failed`, since the next sync keeps no progress from this one.
    pub(super) fn end_sync(&self, state: &mut State, monitor: &mut impl PropertyMonitor) {
        if self.would_complete(state) {
            if let Some(task) = self.iter_next_tasks(state).next() {
                let file = &self.payload.tasks[task].file;
                let message = format_args!("a sync is reported complete without visiting {file}");
                monitor.report(COMPLETE_MEANS_APPLIED, message);
            }
            state.complete = true;
        }
        for cursor in &mut state.cursors {
            (cursor.visited, cursor.failed) = (0, false);
        }
    }
}

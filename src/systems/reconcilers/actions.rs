//! Lists the enabled actions of a state.

use ustr::Ustr;

use super::Reconcilers;
use super::position::Continuation;
use super::protocol::WriteActor;
use super::state::{Action, ActionType, State, Task};

impl Reconcilers {
    pub(super) fn collect_actions(&self, state: &State, actions: &mut Vec<Action>) {
        if state.is_aborted {
            return;
        }
        let runs_idle_first = self.config.idle_first && state.running_task.is_none();
        let mut candidates = state.tasks.iter().filter(|_| runs_idle_first);
        if let Some(task) = candidates.find(|task| self.is_idle(state, task) == Some(true)) {
            return actions.push(ActionType::Reconcile.to_action(task.name, Ustr::default()));
        }
        for task in &state.tasks {
            let is_owed = !task.queue.is_empty() || task.position.is_some();
            if is_owed && state.running_task.is_none_or(|name| name == task.name) {
                actions.push(ActionType::Reconcile.to_action(task.name, Ustr::default()));
                self.collect_interruptions(state, task, actions);
            }
        }
        if state.running_task.is_none() {
            self.collect_rules(state, actions);
            self.collect_global_actions(state, actions);
        }
    }

    /// Whether `task` is queued, and its reconcile would return without a write or a requeue.
    fn is_idle(&self, state: &State, task: &Task) -> Option<bool> {
        if task.queue.is_empty() || task.position.is_some() {
            return Some(false);
        }
        let mut position = self.session.find_position(task, &state.cluster)?;
        while position.get_call().is_some() && !position.has_written {
            position = self
                .session
                .execute_call(&position, None, &state.cluster)?
                .position;
        }
        Some(!position.has_written && position.next == Continuation::Return(Default::default()))
    }

    /// Appends a preemption or a fault for each remaining API call of the reconcile of `task`.
    /// Returns `None` if the suite has stopped answering.
    fn collect_interruptions(
        &self,
        state: &State,
        task: &Task,
        actions: &mut Vec<Action>,
    ) -> Option<()> {
        let (budgets, spent) = (self.config.faults, state.spent_faults);
        let can_preempt = self
            .config
            .preemptions
            .is_none_or(|limit| state.preemption_count < limit);
        let can_fail = spent.api_errors < budgets.api_errors;
        let can_conflict = spent.conflicts < budgets.conflicts;
        let can_crash = spent.crashes < budgets.crashes;
        if !(can_preempt || can_fail || can_conflict || can_crash) {
            return Some(());
        }
        let mut cluster = state.cluster.clone();
        let mut position = self.session.find_position(task, &cluster)?;
        // A preemption has an effect only between two calls that can observe other steps.
        let mut has_observed = state.running_task.is_some();
        while let Some(&call) = position.get_call() {
            let effect = self.session.execute_call(&position, None, &cluster)?;
            let is_write = !effect.writes.is_empty();
            let interruptions = [
                (
                    ActionType::Reconcile,
                    can_preempt && has_observed && !call.constant,
                ),
                (ActionType::Error, can_fail),
                (ActionType::Timeout, can_fail && is_write),
                (ActionType::Conflict, can_conflict && call.conditional),
                (ActionType::Crash, can_crash && is_write),
            ];
            let enabled = interruptions
                .into_iter()
                .filter(|&(_, is_enabled)| is_enabled);
            actions.extend(
                enabled.map(|(action_type, _)| action_type.to_action(task.name, call.name)),
            );
            effect
                .writes
                .iter()
                .for_each(|write| cluster.objects.apply_write(write));
            has_observed |= !call.constant;
            position = effect.position;
        }
        Some(())
    }

    fn collect_rules(&self, state: &State, actions: &mut Vec<Action>) {
        let can_fail = state.spent_faults.failures < self.config.faults.failures;
        for (index, rule) in self.session.setup.rules.iter().enumerate() {
            if rule.actor == WriteActor::Failure && !can_fail {
                continue;
            }
            let objects = state.cluster.objects.iter();
            for object in
                objects.filter(|object| rule.kind.is_none_or(|kind| kind == object.key.kind))
            {
                // An unanswered rule stays enabled, so that the state is not taken for a deadlock.
                let writes = self.session.evaluate_rule(index, object, &state.cluster);
                if writes.is_none_or(|writes| !writes.is_empty()) {
                    actions.push(ActionType::Environment.to_action(object.subject, rule.name));
                }
            }
        }
    }

    fn collect_global_actions(&self, state: &State, actions: &mut Vec<Action>) {
        let (budgets, spent, setup) = (self.config.faults, state.spent_faults, &self.session.setup);
        let is_stale = state.cluster.stale_cache.is_some();
        for (action_type, is_enabled) in [
            (
                ActionType::Edit,
                usize::from(state.edit_count) < setup.edits.len(),
            ),
            (
                ActionType::Timer,
                state.cluster.timer_count < budgets.timers,
            ),
            (ActionType::Restart, spent.restarts < budgets.restarts),
            (ActionType::SyncCache, is_stale),
        ] {
            actions.extend(
                is_enabled.then(|| action_type.to_action(Ustr::default(), Ustr::default())),
            );
        }
        if !is_stale && spent.stale_caches < budgets.stale_caches {
            let by_kind = state
                .cluster
                .objects
                .chunk_by(|left, right| left.key.kind == right.key.kind);
            let kinds = by_kind.map(|objects| objects[0].key.kind);
            let mutable = kinds.filter(|kind| !setup.constant_kinds.contains(kind));
            actions.extend(
                mutable.map(|kind| ActionType::StaleCache.to_action(kind, Ustr::default())),
            );
        }
    }
}

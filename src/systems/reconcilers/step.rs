//! Applies an action. Each method returns `None` if the suite has stopped answering.

use ustr::Ustr;

use super::objects::{StaleCache, Write};
use super::position::{Continuation, Position};
use super::protocol::{Violation, WriteActor};
use super::state::{Action, ActionType, State, Task};
use super::{BOUNDED_CREATION, NO_PANIC, Reconcilers};
use crate::model::PropertyMonitor;

/// The limit of `bounded-creation`, for each replica and one more.
const CREATIONS_PER_REPLICA: u32 = 20;

impl Reconcilers {
    pub(super) fn apply_action(
        &self,
        state: &mut State,
        action: Action,
        monitor: &mut impl PropertyMonitor,
    ) -> Option<()> {
        state.has_just_written = false;
        match action.action_type {
            ActionType::Environment => self.apply_rule(state, action, monitor)?,
            ActionType::Edit => {
                let writes = self
                    .session
                    .evaluate_edit(state.edit_count.into(), &state.cluster)?;
                state.edit_count += 1;
                self.commit_writes(state, &writes, WriteActor::User, monitor)?;
            }
            ActionType::Timer => state.cluster.timer_count += 1,
            ActionType::Restart => {
                state.spent_faults.restarts += 1;
                self.restart_process(state)?;
            }
            ActionType::StaleCache => {
                state.spent_faults.stale_caches += 1;
                let kind = action.subject;
                let objects = state.cluster.objects.iter_kind(kind).cloned().collect();
                state.cluster.stale_cache = Some(StaleCache { kind, objects });
            }
            ActionType::SyncCache => self.sync_cache(state)?,
            _ => self.advance_reconcile(state, action, monitor)?,
        }
        state.remove_idle_tasks();
        Some(())
    }

    pub(super) fn report_violations(
        &self,
        violations: &[Violation],
        monitor: &mut impl PropertyMonitor,
    ) {
        for violation in violations {
            if let Some(property) = self.session.find_property(violation.property) {
                let message = format_args!("{}", violation.message);
                monitor.report_violation(property, violation.excess, message);
            }
        }
    }

    fn apply_rule(
        &self,
        state: &mut State,
        action: Action,
        monitor: &mut impl PropertyMonitor,
    ) -> Option<()> {
        let rules = &self.session.setup.rules;
        let index = rules.iter().position(|rule| rule.name == action.target)?;
        let mut objects = state.cluster.objects.iter();
        let subject = objects.find(|object| object.subject == action.subject)?;
        let writes = self.session.evaluate_rule(index, subject, &state.cluster)?;
        let actor = rules[index].actor;
        state.spent_faults.failures += u8::from(actor == WriteActor::Failure);
        self.commit_writes(state, &writes, actor, monitor)
    }

    /// Checks each write, stores it and delivers its event.
    fn commit_writes(
        &self,
        state: &mut State,
        writes: &[Write],
        actor: WriteActor,
        monitor: &mut impl PropertyMonitor,
    ) -> Option<()> {
        for write in writes {
            let verdict =
                self.session
                    .check_write(write, actor, state.relaxation, &state.cluster)?;
            self.report_violations(&verdict.violations, monitor);
            state.relaxation = verdict.relaxation;
            state.cluster.objects.apply_write(write);

            let observation = self.session.observe_state(&state.cluster)?;
            self.report_violations(&observation.violations, monitor);
            state.has_just_written = observation.unfinished.is_none();
            if state.cluster.get_stale_kind() != Some(write.get_key().kind) {
                state.enqueue_tasks(&self.session.map_event(write, &state.cluster)?);
            }
        }
        Some(())
    }

    fn advance_reconcile(
        &self,
        state: &mut State,
        action: Action,
        monitor: &mut impl PropertyMonitor,
    ) -> Option<()> {
        let (name, cluster) = (action.subject, state.cluster.clone());
        let task = state.get_task(name);
        let start = task
            .position
            .is_none()
            .then(|| task.describe_start(&cluster));
        let mut position = self.session.find_position(task, &cluster)?;
        if !self.config.memoization {
            self.session.verify_position(&position, &cluster)?;
        }
        if start.is_some() {
            task.queue.remove(0);
        }
        state.running_task = None;

        while position
            .get_call()
            .is_some_and(|call| call.name != action.target)
        {
            position = self.commit_call(state, action, &position, monitor)?;
        }
        if action.action_type != ActionType::Reconcile {
            position = self.commit_call(state, action, &position, monitor)?;
        }
        let is_preempted =
            action.action_type == ActionType::Reconcile && position.get_call().is_some();
        if let Some(start) =
            start.filter(|_| !is_preempted && action.action_type != ActionType::Crash)
        {
            self.session.record_input(start, cluster, action, &position);
        }

        match action.action_type {
            ActionType::Crash => {
                state.spent_faults.crashes += 1;
                return self.restart_process(state);
            }
            ActionType::Conflict => state.spent_faults.conflicts += 1,
            ActionType::Error | ActionType::Timeout => state.spent_faults.api_errors += 1,
            _ => {
                state.preemption_count +=
                    u8::from(is_preempted && self.config.preemptions.is_some())
            }
        }
        if position.get_call().is_some() {
            state.running_task = (!is_preempted).then_some(name);
            state.get_task(name).position = Some(position);
        } else {
            self.finish_reconcile(state, name, position, monitor);
        }
        Some(())
    }

    /// Executes the next call at `position`, with the fault of `action` if that targets the call.
    fn commit_call(
        &self,
        state: &mut State,
        action: Action,
        position: &Position,
        monitor: &mut impl PropertyMonitor,
    ) -> Option<Position> {
        let is_target = position.get_call()?.name == action.target;
        let fault = action.action_type.get_call_fault().filter(|_| is_target);
        let effect = self.session.execute_call(position, fault, &state.cluster)?;
        self.commit_writes(state, &effect.writes, WriteActor::Controller, monitor)?;
        if effect.writes.iter().any(|write| write.before.is_none()) {
            self.count_creation(state, action.subject, monitor);
        }
        Some(effect.position)
    }

    fn count_creation(&self, state: &mut State, name: Ustr, monitor: &mut impl PropertyMonitor) {
        let task = state.get_task(name);
        task.created_count += 1;
        let mut initial_tasks = self.session.initial_state.tasks.iter();
        let initial = initial_tasks.find(|task| task.name == name);
        let count = task.created_count - initial.map_or(0, |task| task.created_count);
        if u32::from(count) > CREATIONS_PER_REPLICA * (u32::from(self.config.replicas) + 1) {
            state.exceeds_creation_limit = true;
            monitor.report(
                BOUNDED_CREATION,
                format_args!("{name} has created {count} objects"),
            );
        }
    }

    fn finish_reconcile(
        &self,
        state: &mut State,
        name: Ustr,
        end: Position,
        monitor: &mut impl PropertyMonitor,
    ) {
        // A restart would also refresh the cache, so a reconciler outlives a stale one.
        let keeps_memory = self.config.process_memory || state.cluster.stale_cache.is_some();
        let task = state.get_task(name);
        task.position = None;
        if let Continuation::Return(result) = &end.next {
            if result.requeue {
                task.enqueue_request(end.get_start().payload);
            }
            task.has_failed = result.requeue && result.error.is_some();
            if let Some(panic) = &result.panic {
                monitor.report(
                    NO_PANIC,
                    format_args!("reconcile of {name} panicked: {panic}"),
                );
            }
        }
        // Remembering a reconcile without writes would make every poll a new state.
        if keeps_memory && end.has_written {
            task.memory = Some(end);
        }
    }

    fn restart_process(&self, state: &mut State) -> Option<()> {
        state.cluster.stale_cache = None;
        for task in &mut state.tasks {
            *task = Task {
                created_count: task.created_count,
                ..Task::new(task.name)
            };
        }
        state.enqueue_tasks(&self.session.map_initial_list(&state.cluster)?);
        Some(())
    }

    /// Delivers one event for each object that differs from the stale cache.
    fn sync_cache(&self, state: &mut State) -> Option<()> {
        let stale = state.cluster.stale_cache.take()?;
        if !self.config.process_memory {
            state.tasks.iter_mut().for_each(|task| task.memory = None);
        }
        let current = state.cluster.objects.clone();
        for object in stale.objects.iter().chain(current.iter_kind(stale.kind)) {
            let [before, after] =
                [&stale.objects, &current].map(|set| set.find(object.key).cloned());
            if before != after {
                let event = Write { before, after };
                state.enqueue_tasks(&self.session.map_event(&event, &state.cluster)?);
            }
        }
        Some(())
    }
}

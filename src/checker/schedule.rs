//! Candidate counterexamples as action sequences, and the replay that confirms them.
//! Every reported trace has been replayed, using no code of the searches but the `System`.

use super::budget::RunBudget;
use super::model::{Model, apply_action};
use crate::model::{Execution, ExecutionOf, Progress, Property, PropertyEvent, PropertyKind};
use crate::model::{PropertyMonitor, StoredStep, System, Trace};

pub const DEADLOCK_MESSAGE: &str = "deadlock: no controller action is enabled";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule<Action> {
    /// Index into `Model::initial_states`.
    pub initial: usize,
    pub actions: Vec<Action>,
    /// The actions from this index on repeat forever.
    pub loop_start: Option<usize>,
}

impl<Action> Schedule<Action> {
    pub fn new(initial: usize) -> Self {
        Self {
            initial,
            actions: Vec::new(),
            loop_start: None,
        }
    }
}

impl<S: System> Model<S> {
    /// Replays `schedule`. Returns `None` if an action is not enabled or `property` holds. A safety
    /// trace ends at the first step with the maximum `excess`.
    pub(super) fn confirm_violation(
        &self,
        schedule: &Schedule<S::Action>,
        property: Property,
    ) -> Option<Trace> {
        let mut execution = Execution::new(self.initial_states.get(schedule.initial)?.clone());
        let (mut actions, mut events) = (schedule.actions.iter(), Vec::<PropertyEvent>::new());
        let mut worst: Option<(usize, PropertyEvent)> = None;
        loop {
            self.report_state(execution.last_state(), &mut events);
            for event in events.drain(..).filter(|event| event.property == property) {
                if worst.as_ref().map(|(_, worst)| worst.excess) < Some(event.excess) {
                    worst = Some((execution.actions.len(), event));
                }
            }
            let Some(&action) = actions.next() else { break };
            if !self.try_append_step(&mut execution, action, &mut events) {
                return None;
            }
        }

        let last_state = execution.last_state();
        let (message, excess) = match (property.kind, schedule.loop_start) {
            (PropertyKind::Liveness, None) if !self.is_deadlocked(last_state) => return None,
            (PropertyKind::Liveness, None) => (DEADLOCK_MESSAGE.to_owned(), 0),
            (PropertyKind::Liveness, Some(start)) => (self.describe_cycle(&execution, start)?, 0),
            _ => {
                let (steps, event) = worst?;
                execution.actions.truncate(steps);
                execution.states.truncate(steps + 1);
                (event.message, event.excess)
            }
        };
        let mut trace = self.describe_execution(&execution, schedule.initial, message);
        trace.excess = (excess > 0).then_some(excess);
        match property.kind {
            PropertyKind::Liveness => trace.loop_start = schedule.loop_start,
            _ => trace.diagnosis.clear(),
        }
        Some(trace)
    }

    pub(super) fn is_deadlocked(&self, state: &S::State) -> bool {
        self.system.progress(state) == Progress::Unfinished
            && self.list_enabled_actors(state).is_empty()
    }

    pub(super) fn try_append_step(
        &self,
        execution: &mut ExecutionOf<S>,
        action: S::Action,
        monitor: &mut dyn PropertyMonitor,
    ) -> bool {
        let mut state = execution.last_state().clone();
        let is_enabled = self.list_actions(&state).contains(&action);
        if is_enabled {
            apply_action(&self.system, &mut state, action, monitor);
            execution.states.push(state);
            execution.actions.push(action);
        }
        is_enabled
    }

    /// Returns `None` unless the steps from `start` are a fair cycle through an unfinished state.
    fn describe_cycle(&self, execution: &ExecutionOf<S>, start: usize) -> Option<String> {
        let states = execution.states.get(start..)?;
        let mut starved = self.list_enabled_actors(&states[0]);
        let mut changes_state = false;
        for (before, action, after) in execution.iter_steps().skip(start) {
            let enabled = self.list_enabled_actors(after);
            let scheduled = self.system.actor(action).filter(|_| before != after);
            starved.retain(|actor| enabled.contains(actor) && Some(*actor) != scheduled);
            changes_state |= before != after;
        }
        let is_done = |state| self.system.progress(state) == Progress::Done;
        let is_cycle = changes_state && states[0] == *execution.last_state();
        (is_cycle && starved.is_empty() && !states.iter().all(is_done)).then(|| {
            let (first, last) = (start + 1, execution.actions.len());
            format!("livelock: steps {first} to {last} can repeat forever under fair scheduling")
        })
    }

    /// Replays a violation that a search found. Returns `None` if the trace exceeds `budget`.
    pub(super) fn build_trace(
        &self,
        schedule: &Schedule<S::Action>,
        property: Property,
        shortest: bool,
        budget: &RunBudget,
    ) -> Option<Trace> {
        let fits = self.can_build_trace(schedule.actions.len(), budget);
        let trace = fits.then(|| self.confirm_violation(schedule, property))?;
        let trace = trace.expect("the counterexample is reproduced on replay");
        Some(Trace { shortest, ..trace })
    }

    pub(super) fn describe_execution(
        &self,
        execution: &ExecutionOf<S>,
        initial: usize,
        message: String,
    ) -> Trace {
        let description = self.system.describe_trace(execution);
        let steps = description.steps.into_iter().zip(&execution.actions);
        let steps = steps.map(|(description, action)| StoredStep {
            description,
            choice: serde_json::to_value(action).expect("actions serialize to JSON"),
        });
        Trace {
            message,
            excess: None,
            config: None,
            initial,
            start: description.start,
            steps: steps.collect(),
            loop_start: None,
            shortest: false,
            legend: description.legend,
            diagnosis: description.diagnosis,
        }
    }
}

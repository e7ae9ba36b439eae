//! Interactive exploration. A path indexes the initial states, then each step's enabled actions.

use serde::{Deserialize, Serialize};

use super::model::Model;
use super::schedule::DEADLOCK_MESSAGE;
use crate::model::{CONVERGES, Execution, Progress, PropertyEvent, PropertyKind, PropertyMonitor};
use crate::model::{System, Trace};

pub struct PathResult {
    pub trace: Trace,
    /// The step count and message of each violation.
    pub violations: Vec<(usize, String)>,
    pub choices: Vec<EnabledStep>,
    pub initial_state_count: usize,
}

#[derive(Serialize)]
pub struct EnabledStep {
    actor: String,
    action: String,
    /// Whether the step leaves the state unchanged.
    idle: bool,
    #[serde(rename = "faults")]
    violations: Vec<String>,
}

impl<S: System> Model<S> {
    pub fn execute_path(&self, path: &[usize]) -> Option<PathResult> {
        let (&initial, indices) = path.split_first()?;
        let mut execution = Execution::new(self.initial_states.get(initial)?.clone());
        let (mut violations, mut events) = (Vec::new(), Vec::new());
        for step_count in 0..=indices.len() {
            let messages = self.list_violations(execution.last_state(), &mut events);
            violations.extend(messages.into_iter().map(|message| (step_count, message)));
            if let Some(&index) = indices.get(step_count) {
                let action = *self.list_actions(execution.last_state()).get(index)?;
                self.try_append_step(&mut execution, action, &mut events);
            }
        }
        let mut choices = Vec::new();
        for action in self.list_actions(execution.last_state()) {
            self.try_append_step(&mut execution, action, &mut events);
            let violations = self.list_violations(execution.last_state(), &mut events);
            let step = self.system.describe_trace(&execution).steps.pop()?;
            execution.actions.pop();
            choices.push(EnabledStep {
                idle: execution.states.pop().as_ref() == Some(execution.last_state()),
                actor: step.actor,
                action: step.action,
                violations,
            });
        }
        let status = match self.system.progress(execution.last_state()) {
            Progress::Done => "the rollout is complete",
            Progress::Waiting => "the rollout is waiting, as configured",
            Progress::Unfinished => "the rollout is incomplete",
        };
        let mut trace = self.describe_execution(&execution, initial, status.to_owned());
        if !self.is_deadlocked(execution.last_state()) {
            trace.diagnosis.clear();
        }
        Some(PathResult {
            trace,
            violations,
            choices,
            initial_state_count: self.initial_states.len(),
        })
    }

    /// Returns `None` if `trace` is not an execution of this model.
    pub fn find_path(&self, trace: &Trace) -> Option<Vec<usize>> {
        let start = self.initial_states.get(trace.initial);
        let mut state = start.filter(|_| trace.config.is_none())?.clone();
        let mut path = vec![trace.initial];
        for step in &trace.steps {
            let action = S::Action::deserialize(&step.choice).ok()?;
            let actions = self.list_actions(&state);
            path.push(actions.iter().position(|&enabled| enabled == action)?);
            state = self.compute_successor(&state, action);
        }
        Some(path)
    }

    /// Drains the `events` of the step to `state`, and describes their violations and the state's.
    fn list_violations(&self, state: &S::State, events: &mut Vec<PropertyEvent>) -> Vec<String> {
        self.report_state(state, events);
        if self.is_deadlocked(state) {
            events.report(CONVERGES, format_args!("{DEADLOCK_MESSAGE}"));
        }
        events.retain(|event| event.property.kind != PropertyKind::Witness);
        events.retain(|event| self.properties.contains(&event.property));
        let format_event = |event: PropertyEvent| {
            format!("{} is violated: {}", event.property.name, event.message)
        };
        events.drain(..).map(format_event).collect()
    }
}

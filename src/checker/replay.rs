//! Replays a stored counterexample, possibly with a different planner.

use serde::Deserialize;

use super::{Model, Schedule};
use crate::formatting::format_unknown_name;
use crate::model::{Execution, ReplayResult, System, Trace};

pub fn replay_trace<S: System>(
    model: &Model<S>,
    property: &str,
    trace: &Trace,
) -> Result<ReplayResult, String> {
    let Some(property) = model.iter_properties().find(|other| other.name == property) else {
        let names = model.iter_properties().map(|property| property.name);
        return Err(format_unknown_name("property", property, names));
    };
    let initial = trace.initial;
    let Some(start) = model.initial_states.get(initial) else {
        return Err(format!("initial state index {initial} is out of range"));
    };
    if trace.loop_start >= Some(trace.steps.len()) {
        return Err("loopStart must be less than the number of steps".to_owned());
    }

    let (mut execution, mut schedule) = (Execution::new(start.clone()), Schedule::new(initial));
    let mut impossible_steps = Vec::new();
    for (index, step) in trace.steps.iter().enumerate() {
        let (number, system) = (index + 1, S::NAME);
        let action = S::Action::deserialize(&step.choice)
            .map_err(|error| format!("step {number} is not a valid {system} action: {error}"))?;
        if trace.loop_start == Some(index) {
            schedule.loop_start = Some(schedule.actions.len());
        }
        match model.try_append_step(&mut execution, action, &mut ()) {
            true => schedule.actions.push(action),
            false => impossible_steps.push(number),
        }
    }

    let violation = model.confirm_violation(&schedule, property);
    let message = format!("{} is not violated", property.name);
    // The diagnosis applies only to a liveness violation.
    let create_passing_trace = || Trace {
        diagnosis: Vec::new(),
        ..model.describe_execution(&execution, initial, message)
    };
    Ok(ReplayResult {
        property: property.name.to_owned(),
        violated: violation.is_some(),
        impossible_steps,
        trace: violation.unwrap_or_else(create_passing_trace),
    })
}

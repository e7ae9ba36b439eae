//! Converts a planner's panic into a [`PlannerError`], so that the search continues.

use std::any::Any;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind, set_hook, take_hook};
use std::sync::Mutex;

use super::PlannerError;
use super::reasons::{ReasonSink, ReasonSubject};

thread_local! {
    static IS_PLANNING: Cell<bool> = const { Cell::new(false) };
}

/// Passes the result of `compute` to `callback` by reference, or returns the panic message. Plans
/// are large: moving one out of `catch_unwind` would cost as much as computing it.
#[inline(always)]
pub(super) fn catch_panic_with<Output>(
    compute: impl FnOnce() -> Output,
    callback: impl FnOnce(&mut Output),
) -> Result<(), String> {
    let (was_planning, mut is_computed) = (IS_PLANNING.replace(true), false);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let mut output = compute();
        is_computed = true;
        IS_PLANNING.set(was_planning);
        callback(&mut output);
    }));
    outcome.map_err(|panic| {
        if is_computed {
            resume_unwind(panic);
        }
        IS_PLANNING.set(was_planning);
        get_panic_message(panic)
    })
}

#[cold]
fn get_panic_message(panic: Box<dyn Any + Send>) -> String {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or(panic.downcast_ref::<&str>().copied());
    message.unwrap_or("no message").to_owned()
}

pub(super) fn catch_panic<Plan, Sink: ReasonSink>(
    reasons: &mut Sink,
    compute: impl FnOnce(&mut Sink) -> Result<Plan, PlannerError>,
) -> Result<Plan, PlannerError> {
    let mut plan = Err(PlannerError);
    let store_plan = |output: &mut _| std::mem::swap(output, &mut plan);
    if let Err(message) = catch_panic_with(|| compute(reasons), store_plan) {
        let reason = format_args!("planner panicked ({message})");
        reasons.add_reason(ReasonSubject::Plan, reason);
    }
    plan
}

/// Prints each planner panic location only once, because a search can reach it millions of times.
pub fn install_panic_hook() {
    let (print, printed) = (take_hook(), Mutex::new(BTreeSet::new()));
    set_hook(Box::new(move |panic| {
        let location = panic.location().map(ToString::to_string);
        let is_new = || printed.lock().is_ok_and(|mut set| set.insert(location));
        if !IS_PLANNING.get() || is_new() {
            print(panic);
        }
    }));
}

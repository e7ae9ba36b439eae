//! Shrinks a simulation counterexample: first its configuration, then its schedule.

use std::ops::Range;
use std::sync::Arc;

use crate::checker::simulate::{reproduce_violation, shrink_trace};
use crate::checker::{ConfiguredSystem, RunBudget, Schedule, SystemInstance};
use crate::model::{Property, ShrinkableKey, System, Trace};

/// Maximum number of smaller configurations to try.
const MAX_ATTEMPTS: usize = 400;

pub fn shrink_counterexample<S: System>(
    original: &SystemInstance<S>,
    property: Property,
    mut schedule: Schedule<S::Action>,
    budget: &Arc<RunBudget>,
) -> Option<Trace> {
    let (mut smallest, mut attempt_count) = (None, 0);
    for keys in S::SHRINKABLE_KEYS {
        let mut config = smallest.as_ref().unwrap_or(original).config.clone();
        let (_, get_first_field) = keys[0];
        let field = get_first_field(&mut config);
        let shrink = match field.is_list() {
            true => shrink_list,
            false => shrink_count,
        };
        shrink(field.get_size().unwrap_or(0), &mut |indices| {
            if attempt_count == MAX_ATTEMPTS || budget.is_interrupted() {
                return None;
            }
            attempt_count += 1;
            let config = &smallest.as_ref().unwrap_or(original).config;
            let smaller = original.with_config(remove_range(config, keys, indices))?;
            let found = reproduce_violation(&smaller.model, property, &schedule, budget);
            schedule = found.filter(|_| smaller.model.planners.get_stop_reason().is_none())?;
            smallest = Some(smaller);
            Some(())
        });
    }
    let model = &smallest.as_ref().unwrap_or(original).model;
    let mut trace = shrink_trace(model, property, schedule, budget)?;
    trace.config = smallest.as_ref().map(ConfiguredSystem::serialize_config);
    Some(trace)
}

/// If the violation reproduces without the given indices, removes them and returns `Some`.
type TryRemoval<'a> = &'a mut dyn FnMut(Range<usize>) -> Option<()>;

/// Binary search for the smallest failing size.
fn shrink_count(mut failing_size: usize, try_removal: TryRemoval) {
    let mut lowest_untried = 0;
    while lowest_untried < failing_size {
        let size = lowest_untried.midpoint(failing_size);
        match try_removal(size..failing_size) {
            Some(()) => failing_size = size,
            None => lowest_untried = size + 1,
        }
    }
}

/// Removes chunks of a list, largest first.
fn shrink_list(mut length: usize, try_removal: TryRemoval) {
    let mut chunk_size = length;
    while chunk_size > 1 {
        chunk_size = chunk_size.div_ceil(2);
        let mut start = 0;
        while start < length {
            let end = length.min(start + chunk_size);
            match try_removal(start..end) {
                Some(()) => length -= end - start,
                None => start = end,
            }
        }
    }
}

/// Reduces the first group of `S::SHRINKABLE_KEYS` to `size`, and describes the change.
pub fn scale_down_config<S: System>(
    config: &S::Config,
    size: usize,
) -> Option<(S::Config, String)> {
    let keys = S::SHRINKABLE_KEYS.first()?;
    let (first_name, get_first_field) = keys[0];
    let old_size = get_first_field(&mut config.clone()).get_size()?;
    let mut config = (size < old_size).then(|| remove_range(config, keys, size..old_size))?;
    if get_first_field(&mut config).is_list() {
        return Some((config, format!("the first {size} of the {first_name}")));
    }
    let changes = keys.iter().filter_map(|(name, get_field)| {
        Some(format!("{name}={}", get_field(&mut config).get_size()?))
    });
    let changes = Vec::from_iter(changes).join(", ");
    Some((config, changes))
}

fn remove_range<C: Clone>(config: &C, keys: &[ShrinkableKey<C>], indices: Range<usize>) -> C {
    let mut config = config.clone();
    for (_, get_field) in keys {
        get_field(&mut config).remove_range(indices.clone());
    }
    config
}

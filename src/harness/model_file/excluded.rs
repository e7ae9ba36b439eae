//! Describes the invalid combinations that are excluded from a sweep.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::zip;

use crate::formatting::format_count;
use crate::input::SweepAxis;
use crate::model::ConfigError;

/// Maximum number of excluded combinations to list if no single pattern describes them.
const MAX_LISTED_COMBINATIONS: usize = 12;

/// Returns one note per key that excludes combinations. `excluded` holds positions on `axes`.
pub fn format_notes(axes: &[SweepAxis], excluded: &[(Vec<usize>, ConfigError)]) -> Vec<String> {
    let mut by_key: BTreeMap<&str, (&ConfigError, Vec<&[usize]>)> = BTreeMap::new();
    for (position, error) in excluded {
        let (_, positions) = by_key.entry(&error.key).or_insert((error, Vec::new()));
        positions.push(position);
    }
    let format_note = |(error, positions): (&ConfigError, Vec<&[usize]>)| {
        let count = format_count(positions.len(), "combination");
        let description = describe_positions(axes, &positions);
        format!("{count} excluded: {description} ({error})")
    };
    by_key.into_values().map(format_note).collect()
}

/// Returns a pattern such as `maxSurge=0, planner=a or b` for a Cartesian product, or else a list.
fn describe_positions(axes: &[SweepAxis], positions: &[&[usize]]) -> String {
    let collect_indices = |axis: usize| positions.iter().map(|position| position[axis]).collect();
    let used_indices: Vec<BTreeSet<usize>> = (0..axes.len()).map(collect_indices).collect();
    if used_indices.iter().map(BTreeSet::len).product::<usize>() == positions.len() {
        let narrowed =
            zip(axes, used_indices).filter(|(axis, used)| used.len() < axis.values.len());
        let pattern = narrowed.map(|(axis, used)| axis.format_assignment(used));
        return Vec::from_iter(pattern).join(", ");
    }
    let listed = positions.iter().take(MAX_LISTED_COMBINATIONS);
    let mut listed =
        Vec::from_iter(listed.map(|position| SweepAxis::format_position(axes, position)));
    listed.extend((positions.len() > MAX_LISTED_COMBINATIONS).then(|| "...".to_owned()));
    listed.join("; ")
}

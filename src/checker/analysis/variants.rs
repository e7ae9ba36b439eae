//! Compares two planner sets on one combination, per subset of the optional behaviours. Otherwise,
//! a behaviour that exceeds a bound by 2 on both sides would mask a regression with excess 1.

use std::sync::Arc;

use crate::checker::{ConfiguredSystem, RunBudget, SearchOptions};
use crate::model::{Finding, Findings, Trace};

pub const MAX_STALE_STATES: usize = 100_000;
/// State limit of the old side's stale-cache search when confirming that a violation is new.
const MAX_CONFIRMATION_STATES: usize = 20 * MAX_STALE_STATES;

/// A faulty planner can multiply the state count by thousands, so a new side that already fails is
/// limited to this many times the old side's states, or `MIN_STATE_LIMIT` if larger.
const STATE_LIMIT_FACTOR: usize = 20;
const MIN_STATE_LIMIT: usize = 200_000;
/// With expensive steps, the limit starts at the old side's states and doubles. The steps are
/// cached, so repeating a search costs little.
const MIN_EXPENSIVE_STATE_LIMIT: usize = 1_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BehaviourVariant {
    /// Enables stale informer caches, if the combination leaves that key unset.
    pub stale_caches: bool,
    pub disabled_keys: Vec<&'static str>,
}

impl BehaviourVariant {
    pub fn apply_overrides(&self, combination: &dyn ConfiguredSystem) -> Box<dyn ConfiguredSystem> {
        let stale = combination.with_stale_caches();
        match stale.filter(|_| self.stale_caches) {
            Some(stale) => stale.without_behaviours(&self.disabled_keys),
            None => combination.without_behaviours(&self.disabled_keys),
        }
    }

    /// Returns the combination name suffix, such as ` without environment.revisionLag`, or "".
    pub fn format_suffix(&self) -> String {
        let stale = match self.stale_caches {
            true => " with stale caches",
            false => "",
        };
        match self.disabled_keys.as_slice() {
            [] => stale.to_owned(),
            keys => format!("{stale} without {}", keys.join(", ")),
        }
    }
}

/// A property that at least one side violates in one variant.
#[derive(Clone, Debug)]
pub struct PropertyDiff {
    pub property: String,
    pub variant: BehaviourVariant,
    /// `[old, new]`. `None` if the property holds, 0 if it is violated and has no numeric bound.
    pub excess: [Option<i64>; 2],
    /// The state limit with which the worse side was searched.
    max_states: usize,
}

impl PropertyDiff {
    pub fn is_worse(&self) -> bool {
        self.excess[1] > self.excess[0]
    }

    /// Returns the worse side's maximum-excess trace, with its configuration, and its assumptions.
    pub fn find_worst_trace(
        &self,
        sides: [&dyn ConfiguredSystem; 2],
        options: SearchOptions,
        budget: &Arc<RunBudget>,
    ) -> Option<(Trace, Vec<String>)> {
        let worse = sides[usize::from(self.is_worse())];
        let changed = self.variant.apply_overrides(worse);
        let findings = changed.run_search(options.with_max_states(self.max_states), &[], budget);
        let finding = findings.get(&self.property)?;
        let mut trace = finding.worst_trace.clone().or(finding.trace.clone())?;
        trace.config = Some(changed.serialize_config());
        Some((trace, findings.assumptions))
    }
}

#[derive(Default)]
pub struct CombinationDiff {
    pub property_diffs: Vec<PropertyDiff>,
    /// Whether a limit left a verdict undecided.
    pub incomplete: bool,
    pub states: u64,
    has_expensive_steps: bool,
}

impl CombinationDiff {
    /// `search` receives the side index. `is_failure` selects regressions that fail the comparison.
    pub fn compare_sides(
        sides: [&dyn ConfiguredSystem; 2],
        options: SearchOptions,
        is_failure: impl Fn(&PropertyDiff) -> bool,
        mut search: impl FnMut(
            &dyn ConfiguredSystem,
            usize,
            &BehaviourVariant,
            SearchOptions,
        ) -> Findings,
    ) -> Self {
        let mut search = |side: usize, variant: &BehaviourVariant, max_states| {
            let options = options.without_traces().with_max_states(max_states);
            let configured = variant.apply_overrides(sides[side]);
            search(&*configured, side, variant, options)
        };
        let mut diff = Self {
            has_expensive_steps: sides[1].has_expensive_steps(),
            ..Self::default()
        };
        let stale = sides[1].with_stale_caches().map(|_| true);
        let keys = sides[1].list_behaviour_keys();
        for stale_caches in [false].into_iter().chain(stale) {
            for subset in 0..1_u32 << keys.len() {
                let disabled = (0..keys.len()).filter(|index| subset >> index & 1 == 1);
                let disabled_keys = disabled.map(|index| keys[index]).collect();
                let variant = BehaviourVariant {
                    stale_caches,
                    disabled_keys,
                };
                // Behaviours only add executions, so a property that holds with all of them enabled
                // holds with any subset.
                if !diff.compare_variant(&variant, &is_failure, &mut search) && subset == 0 {
                    break;
                }
            }
        }
        diff
    }

    pub(super) fn iter_diffs(&self, property: &str) -> impl Iterator<Item = &PropertyDiff> {
        let diffs = self.property_diffs.iter();
        diffs.filter(move |diff| diff.property == property)
    }

    /// Returns whether variants with fewer behaviours still have to be compared.
    fn compare_variant(
        &mut self,
        variant: &BehaviourVariant,
        is_failure: &dyn Fn(&PropertyDiff) -> bool,
        search: &mut dyn FnMut(usize, &BehaviourVariant, usize) -> Findings,
    ) -> bool {
        let max_states = match variant.stale_caches {
            true => MAX_STALE_STATES,
            false => usize::MAX,
        };
        let mut old = search(0, variant, max_states);
        let mut limit = match self.has_expensive_steps {
            true => MIN_EXPENSIVE_STATE_LIMIT.max(old.states as usize),
            false => MIN_STATE_LIMIT.max(STATE_LIMIT_FACTOR * old.states as usize),
        };
        let is_fatal = |diff: PropertyDiff| diff.is_worse() && is_failure(&diff);
        let (new, is_truncated) = loop {
            limit = limit.min(max_states);
            let new = search(1, variant, limit);
            let is_truncated = limit < max_states && new.states as usize > limit;
            if !is_truncated || diff_properties(variant, [&old, &new], limit).any(is_fatal) {
                break (new, is_truncated);
            }
            limit = match self.has_expensive_steps {
                true => 2 * limit,
                false => max_states,
            };
        };
        let is_possible_regression = |old: &Findings| {
            let mut findings = new.properties.iter();
            findings.any(|finding| get_excess(Some(finding)) > get_excess(old.get(&finding.name)))
        };
        if variant.stale_caches && !old.is_exhaustive() && is_possible_regression(&old) {
            old = search(0, variant, MAX_CONFIRMATION_STATES);
        }
        self.states += old.states + new.states;
        self.incomplete |= match variant.stale_caches {
            true if is_stopped_early(&old) || is_stopped_early(&new) => true,
            true => !old.is_exhaustive() && is_possible_regression(&old),
            false => !(old.is_exhaustive() && new.is_exhaustive()),
        };
        let limit = if is_truncated { limit } else { max_states };
        let diffs = diff_properties(variant, [&old, &new], limit);
        self.property_diffs.extend(diffs);
        !is_truncated && new.iter_violated().next().is_some()
    }
}

fn diff_properties(
    variant: &BehaviourVariant,
    [old, new]: [&Findings; 2],
    max_states: usize,
) -> impl Iterator<Item = PropertyDiff> {
    new.properties.iter().filter_map(move |finding| {
        let excess = [old.get(&finding.name), Some(finding)].map(get_excess);
        // Only an exhaustive search proves that one side has the smaller excess.
        let better = if excess[0] < excess[1] { old } else { new };
        let is_decided = excess[0] == excess[1] || better.is_exhaustive();
        (excess != [None; 2] && is_decided).then(|| PropertyDiff {
            property: finding.name.clone(),
            variant: variant.clone(),
            excess,
            max_states,
        })
    })
}

/// Whether a run-wide limit stopped a stale-cache search before `MAX_STALE_STATES`.
pub fn is_stopped_early(findings: &Findings) -> bool {
    findings.limit_reached.is_some() && findings.states <= MAX_STALE_STATES as u64
}

fn get_excess(finding: Option<&Finding>) -> Option<i64> {
    let violation = finding.filter(|finding| finding.is_violated())?;
    Some(violation.excess.unwrap_or(0))
}

//! Analyses one combination: searches, required behaviours, upstream comparison and fixes.

use std::sync::Arc;
use std::time::Instant;

use super::variants::{CombinationDiff, MAX_STALE_STATES, PropertyDiff, is_stopped_early};
use crate::checker::{ConfiguredSystem, RunBudget, SamplingMethod, SearchOptions};
use crate::model::{BaselineResult, CONVERGES, Engine, Finding, Findings, LimitReached};
use crate::model::{PlannerSelection, Verdict};
use crate::planner::PlannerSet;

impl dyn ConfiguredSystem + '_ {
    pub fn check_properties(
        &self,
        mut options: SearchOptions,
        budget: &Arc<RunBudget>,
    ) -> Findings {
        let started = Instant::now();
        let mut findings = self.run_search(options, &[], budget);
        options.engine = Engine::Graph;
        self.find_required_behaviours(&mut findings, &[], options, budget);
        if findings.verdict(CONVERGES.name) == Some(Verdict::Violated) {
            findings.fixes = self.verify_fixes(&findings, options, budget);
        }
        let is_complete = findings.limit_reached.is_none();
        if is_complete && let Some(stale) = self.with_stale_caches() {
            stale.run_stale_cache_search(&mut findings, options, budget);
        }
        if findings.iter_violated().next().is_some() {
            self.compare_upstream(&mut findings, options, budget);
        }
        findings.seconds = started.elapsed().as_secs_f64();
        self.attach_planner_selection(findings)
    }

    /// Checks the properties on random walks, then again with stale caches if that key is unset.
    pub fn simulate_properties(
        &self,
        sampling: SamplingMethod,
        budget: &Arc<RunBudget>,
    ) -> Findings {
        let mut findings = self.sample_walks(sampling, budget);
        let is_seeded = matches!(sampling, SamplingMethod::Seeded { .. });
        let should_repeat = is_seeded && findings.limit_reached.is_none();
        if should_repeat && let Some(stale) = self.with_stale_caches() {
            let second = stale.sample_walks(sampling, budget);
            findings.seconds += second.seconds;
            let text = "the same number of random walks is repeated with stale informer caches";
            findings.assumptions.push(text.to_owned());
            if let Some(limit) = second.limit_reached {
                findings.mark_incomplete(limit);
            }
            stale.merge_violations(second, &mut findings, |first, _| !first.is_violated());
        }
        self.attach_planner_selection(findings)
    }

    pub fn list_behaviour_keys(&self) -> Vec<&'static str> {
        let behaviours = self.list_behaviours().into_iter();
        behaviours.map(|(key, _)| key).collect()
    }

    /// Sets `required_behaviours` and `cause` of each violation, by disabling each behaviour.
    fn find_required_behaviours(
        &self,
        findings: &mut Findings,
        excluded: &[&str],
        options: SearchOptions,
        budget: &Arc<RunBudget>,
    ) {
        let list_holding_without = |keys: &[&str], names: &[String]| {
            if names.is_empty() || keys.is_empty() {
                return Vec::new();
            }
            let restricted = self.without_behaviours(keys);
            let mut options = options.without_traces();
            // `options.max_states` applies only while stale caches are enabled.
            if !restricted.has_stale_caches() {
                options.max_states = usize::MAX;
            }
            let mut names = Vec::from_iter(names.iter().map(String::as_str));
            let after = restricted.run_search(options, &names, budget);
            names.retain(|name| after.verdict(name) == Some(Verdict::Holds));
            names.into_iter().map(str::to_owned).collect()
        };
        let mut violated = Vec::from_iter(findings.iter_violated().map(str::to_owned));
        violated.retain(|name| !excluded.contains(&name.as_str()));
        let keys = self.list_behaviour_keys();
        let caused = list_holding_without(&keys, &violated);
        let holding_by_key = Vec::from_iter(keys.iter().map(|&key| match keys.len() {
            1 => caused.clone(),
            _ => list_holding_without(&[key], &caused),
        }));
        for finding in findings.violations_mut() {
            let (mut keys, mut causes) = (Vec::new(), Vec::new());
            for ((key, cause), holding) in self.list_behaviours().into_iter().zip(&holding_by_key) {
                if holding.contains(&finding.name) {
                    keys.push(key.to_owned());
                    causes.push(cause);
                }
            }
            if causes.is_empty() {
                causes.push("any of several optional upstream behaviours occurs");
            }
            finding.required_behaviours = Some(keys);
            let is_caused = caused.contains(&finding.name);
            finding.cause = is_caused.then(|| causes.join(", and "));
        }
    }

    /// Searches `self`, which has stale caches enabled, and merges the results into `first`.
    fn run_stale_cache_search(
        &self,
        first: &mut Findings,
        options: SearchOptions,
        budget: &Arc<RunBudget>,
    ) {
        let options = options.with_max_states(MAX_STALE_STATES);
        let is_worse = |old: &Finding, new: &Finding| !old.is_violated() || new.excess > old.excess;
        // Traces are expensive, and most stale-cache searches find no new violation.
        let mut second = self.run_search(options.without_traces(), &[], budget);
        let mut pairs = first.properties.iter().zip(&second.properties);
        if pairs.any(|(first, second)| second.is_violated() && is_worse(first, second)) {
            second = self.run_search(options, &[], budget);
            let analysed: Vec<_> = first.iter_violated().collect();
            self.find_required_behaviours(&mut second, &analysed, options, budget);
        }
        let assumptions = &mut first.assumptions;
        assumptions.retain(|assumption| second.assumptions.contains(assumption));
        let text = "informer caches are fresh in the first search, and may be stale in the second";
        assumptions.push(text.to_owned());
        let (limit, states) = (second.limit_reached, second.states);
        let is_early = is_stopped_early(&second);
        self.merge_violations(second, first, is_worse);
        let Some(limit) = limit else { return };
        if is_early {
            return first.mark_incomplete(limit);
        }
        let holding = first.properties.iter_mut();
        for finding in holding.filter(|finding| finding.verdict == Verdict::Holds) {
            finding.stale_search_stopped_at = Some(states);
        }
    }

    fn merge_violations(
        &self,
        second: Findings,
        first: &mut Findings,
        is_worse: impl Fn(&Finding, &Finding) -> bool,
    ) {
        for (first, mut second) in first.properties.iter_mut().zip(second.properties) {
            if !second.is_violated() || !is_worse(first, &second) {
                continue;
            }
            for trace in second.trace.iter_mut().chain(&mut second.worst_trace) {
                trace.config.get_or_insert_with(|| self.serialize_config());
            }
            if first.is_violated() {
                first.excess = second.excess;
                first.worst_trace = second.worst_trace.or(second.trace);
            } else {
                *first = second;
            }
        }
    }

    /// Sets `is_upstream_race` and `built_in` of each violation, by running the built-in planners.
    fn compare_upstream(
        &self,
        findings: &mut Findings,
        options: SearchOptions,
        budget: &Arc<RunBudget>,
    ) {
        let compare_with = |planners: PlannerSet| {
            let sides = [&*self.with_planners(planners), self];
            let is_failure = |_: &PropertyDiff| false;
            CombinationDiff::compare_sides(sides, options, is_failure, |system, _, _, options| {
                system.run_search(options, &[], budget)
            })
        };
        let planners = self.planners();
        let may_be_race = |finding: &Finding| finding.excess.is_some() && finding.cause.is_some();
        let needs_upstream = !planners.is_upstream() && findings.properties.iter().any(may_be_race);
        let upstream = needs_upstream.then(|| compare_with(planners.to_upstream()));
        let has_external = planners.has_external();
        let built_in = has_external.then(|| compare_with(planners.to_built_in()));
        for finding in findings.violations_mut() {
            let name = &finding.name;
            let is_no_worse = upstream.as_ref().is_none_or(|upstream| {
                !upstream.incomplete && !upstream.iter_diffs(name).any(PropertyDiff::is_worse)
            });
            finding.is_upstream_race = Some(may_be_race(finding) && is_no_worse);
            finding.built_in = built_in.as_ref().map(|built_in| {
                let iter_diffs = || built_in.iter_diffs(name);
                let worse = iter_diffs().find(|diff| diff.is_worse());
                BaselineResult {
                    violates: iter_diffs().any(|diff| diff.excess[0].is_some()),
                    worse: worse.map(describe_regression),
                }
            });
        }
        if built_in.is_some_and(|comparison| comparison.incomplete) {
            findings.mark_incomplete(LimitReached::States);
        }
    }

    /// Returns the suggested fixes with which `converges` holds and no other property newly fails.
    fn verify_fixes(
        &self,
        before: &Findings,
        options: SearchOptions,
        budget: &Arc<RunBudget>,
    ) -> Vec<String> {
        let options = options.without_traces();
        let passes = |changed: &dyn ConfiguredSystem| {
            let after = changed.run_search(options, &[CONVERGES.name], budget);
            if after.verdict(CONVERGES.name) != Some(Verdict::Holds) {
                return false;
            }
            let is_new = |name: &&str| before.verdict(name) != Some(Verdict::Violated);
            let mut new_violations: Vec<&str> = after.iter_violated().filter(is_new).collect();
            // A violation that requires a behaviour is an upstream race, not due to the fix.
            let keys = changed.list_behaviour_keys();
            if !new_violations.is_empty() && !keys.is_empty() {
                let restricted = changed.without_behaviours(&keys);
                let findings = restricted.run_search(options, &new_violations, budget);
                new_violations.retain(|name| findings.verdict(name) != Some(Verdict::Holds));
            }
            new_violations.is_empty()
        };
        let (mut keys, mut changes) = (Vec::new(), Vec::new());
        for fix in self.suggest_fixes() {
            if !keys.contains(&fix.key) && passes(&*fix.config) {
                keys.push(fix.key);
                changes.push(fix.change);
            }
        }
        changes
    }

    pub fn get_planner_selection(&self) -> PlannerSelection {
        let called = || self.planners().iter_planners();
        let command = called().find_map(|planner| planner.command());
        let selected = called().filter(|planner| planner.command() == command);
        PlannerSelection {
            planners: selected.map(|planner| planner.name().to_owned()).collect(),
            command: command.map(str::to_owned),
        }
    }

    fn attach_planner_selection(&self, mut findings: Findings) -> Findings {
        for finding in findings.violations_mut() {
            finding.planner_selection = Some(self.get_planner_selection());
        }
        findings
    }
}

fn describe_regression(diff: &PropertyDiff) -> String {
    let suffix = diff.variant.format_suffix();
    let [Some(old), Some(new)] = diff.excess else {
        return format!("the property holds with the built-in planner{suffix}");
    };
    format!(
        "the external planner violates the bound by {new}{suffix}, the built-in planner by {old}"
    )
}

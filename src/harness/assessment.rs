//! Compares verdicts with each model's `expect` key.

use std::cmp::Reverse;

use indexmap::IndexSet;

use super::results::{CheckReport, CheckResult};
use crate::input::{ModelInfo, SkippedInput};
use crate::model::{Finding, Trace, Verdict};

/// Outcome of a model or a run, in increasing order of severity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunStatus {
    Pass,
    /// No unexpected verdict, but a search was not exhaustive.
    Incomplete,
    /// There was nothing to check, or an input that can affect a verdict was invalid or skipped.
    Unchecked,
    /// A verdict differs from the expected one.
    Unexpected,
}

/// Results of one model, aggregated over its combinations.
pub struct ModelResult<'a> {
    pub info: &'a ModelInfo,
    pub checks: &'a [CheckResult],
    /// Number of combinations in shards that are missing from a merged report.
    pub missing_count: usize,
    pub properties: Vec<PropertyResult<'a>>,
    pub witnesses: Vec<PropertyResult<'a>>,
}

/// Result of one property or witness, aggregated over all combinations of a model.
pub struct PropertyResult<'a> {
    pub name: &'a str,
    /// `Violated` or `Reached` if any combination has that verdict.
    pub verdict: Verdict,
    /// The verdict in the model's `expect` key, if any.
    pub expected: Option<Verdict>,
    /// Number of combinations with `verdict`.
    pub combination_count: usize,
    /// Counterexample from the combination with the fewest states.
    pub smallest: Option<(&'a CheckResult, &'a Trace)>,
    /// Violation with the largest excess.
    pub worst: Option<(&'a CheckResult, &'a Finding)>,
    /// Whether every violation is caused by an upstream race.
    pub is_upstream_race: bool,
    /// The check and a description, if the external planner worsens a built-in planner's violation.
    pub worse_than_built_in: Option<(&'a CheckResult, &'a str)>,
    /// Number of combinations whose second search, with stale informer caches, reached a limit.
    pub incomplete_stale_searches: usize,
    /// Whether `verdict` fails the run.
    pub is_unexpected: bool,
}

impl CheckReport {
    /// Returns one result per model that has combinations in this report.
    pub fn group_by_model(&self) -> Vec<ModelResult<'_>> {
        let by_model = self.checks.chunk_by(|a, b| a.model == b.model);
        Vec::from_iter(by_model.map(|checks| ModelResult::new(self, checks)))
    }

    /// Returns the model results with failures first and violation-free models last.
    pub fn rank_models(&self) -> Vec<ModelResult<'_>> {
        let mut models = self.group_by_model();
        models.sort_by_cached_key(|model| {
            let has_trace = model.has_result(|result| result.smallest.is_some());
            Reverse((model.compute_status(), has_trace))
        });
        models
    }

    pub(super) fn has_model_with(&self, status: RunStatus) -> bool {
        let models = self.group_by_model();
        models.iter().any(|model| model.compute_status() == status)
    }

    /// Whether combinations are missing, other than those that `--shard` excludes.
    pub(super) fn is_partial(&self) -> bool {
        let total: usize = self.models.iter().map(|model| model.combinations).sum();
        self.shard.is_none() && (!self.missing_shards.is_empty() || self.checks.len() != total)
    }

    /// Returns the `expect` entries that no combination checks.
    pub(super) fn list_unchecked_inputs(&self) -> Vec<SkippedInput> {
        let mut omissions = Vec::new();
        for model in self.group_by_model() {
            let is_complete = model.checks.len() == model.info.combinations;
            let names = model.info.expect.keys().map(String::as_str);
            let is_unchecked = |name: &&str| !model.has_result(|result| result.name == *name);
            for name in names.filter(|name| is_complete && is_unchecked(name)) {
                let reason =
                    format!("`expect` lists {name}, but that property applies to no combination");
                omissions.push(SkippedInput {
                    name: model.info.name.clone(),
                    reason,
                    // An overridden key or planner can make a property inapplicable.
                    blocks_pass: !self.overridden,
                });
            }
        }
        omissions
    }
}

impl<'a> ModelResult<'a> {
    fn new(report: &'a CheckReport, checks: &'a [CheckResult]) -> Self {
        let info = &report.models[checks[0].model];
        // A missing violation contradicts `expect` only in a complete, exhaustive run without
        // overrides.
        let is_conclusive = !report.overridden
            && report.shard.is_none()
            && checks.len() == info.combinations
            && checks.iter().all(|check| check.findings.is_exhaustive());
        let missing_count = match report.shard {
            Some(_) => 0,
            None => info.combinations.saturating_sub(checks.len()),
        };
        let build_result = |name| {
            let mut result = PropertyResult::new(name, info, checks, is_conclusive);
            if missing_count > 0 && matches!(result.verdict, Verdict::Holds | Verdict::Unreached) {
                result.verdict = Verdict::Incomplete;
            }
            result
        };
        let aggregate = |get_findings: fn(&'a CheckResult) -> &'a [Finding]| {
            let findings = checks.iter().flat_map(get_findings);
            let names: IndexSet<&str> = findings.map(|finding| &*finding.name).collect();
            names.into_iter().map(build_result).collect()
        };
        Self {
            info,
            checks,
            missing_count,
            properties: aggregate(|check| &check.findings.properties),
            witnesses: aggregate(|check| &check.findings.witnesses),
        }
    }

    /// Returns all properties, and the witnesses listed in `expect`.
    pub fn iter_results(&self) -> impl Iterator<Item = &PropertyResult<'a>> {
        let is_listed = |witness: &&PropertyResult| witness.expected.is_some();
        let witnesses = self.witnesses.iter().filter(is_listed);
        self.properties.iter().chain(witnesses)
    }

    pub fn has_result(&self, predicate: impl Fn(&PropertyResult) -> bool) -> bool {
        self.iter_results().any(predicate)
    }

    pub fn sum_seconds(&self) -> f64 {
        self.checks.iter().map(|check| check.findings.seconds).sum()
    }

    pub fn compute_status(&self) -> RunStatus {
        if self.has_result(|result| result.is_unexpected) {
            RunStatus::Unexpected
        } else if self.missing_count > 0 || self.checks.iter().any(CheckResult::has_reached_limit) {
            RunStatus::Incomplete
        } else {
            RunStatus::Pass
        }
    }
}

impl<'a> PropertyResult<'a> {
    fn new(
        name: &'a str,
        model: &ModelInfo,
        checks: &'a [CheckResult],
        is_conclusive: bool,
    ) -> Self {
        use Verdict::{Holds, Incomplete, Reached, Sampled, Unreached, Violated};
        let find = |check: &'a CheckResult| Some((check, check.findings.get(name)?));
        let findings = Vec::from_iter(checks.iter().filter_map(find));
        // The JSON report lists a witness as `unreached` even if the search reached a limit.
        let get_verdict = |&(check, finding): &(&CheckResult, &Finding)| match finding.verdict {
            Unreached if check.has_reached_limit() => Incomplete,
            verdict => verdict,
        };
        let verdicts = Vec::from_iter(findings.iter().map(get_verdict));
        let mut by_precedence = [Violated, Reached, Incomplete, Sampled, Unreached].into_iter();
        let verdict = by_precedence.find(|verdict| verdicts.contains(verdict));
        let verdict = verdict.unwrap_or(Holds);
        let expected = model.expect.get(name).copied();

        let is_race =
            |finding: &Finding| model.from_manifest && finding.is_upstream_race == Some(true);
        let mut violations = findings.clone();
        violations.retain(|(_, finding)| finding.verdict == Violated);
        let is_upstream_race =
            verdict == Violated && violations.iter().all(|(_, finding)| is_race(finding));
        // If the built-in planner never violates the property, `expect` refers to the external one.
        let get_baseline =
            |&(check, finding): &(_, &'a Finding)| Some((check, finding.built_in.as_ref()?));
        let mut baselines = violations.iter().filter_map(get_baseline);
        let built_in_violates = baselines.clone().any(|(_, baseline)| baseline.violates);
        let worse =
            baselines.find_map(|(check, baseline)| Some((check, baseline.worse.as_deref()?)));
        let worse_than_built_in = worse.filter(|_| built_in_violates);

        let ranked_traces = findings.iter().filter_map(|&(check, finding)| {
            let trace = finding.trace.as_ref()?;
            let rank = (is_race(finding), check.findings.states, trace.steps.len());
            Some((rank, (check, trace)))
        });
        let smallest = ranked_traces.min_by_key(|&(rank, _)| rank);
        let get_stale_limit = |(_, finding): &(_, &Finding)| finding.stale_search_stopped_at;
        let violations = violations.into_iter();
        Self {
            name,
            verdict,
            expected,
            combination_count: verdicts.iter().filter(|&&other| other == verdict).count(),
            smallest: smallest.map(|(_, counterexample)| counterexample),
            worst: violations.min_by_key(|(_, finding)| Reverse(finding.excess)),
            is_upstream_race,
            worse_than_built_in,
            incomplete_stale_searches: findings.iter().filter_map(get_stale_limit).count(),
            is_unexpected: match (verdict, expected) {
                (Violated, _) if worse_than_built_in.is_some() => true,
                (Violated, expected) => expected != Some(Violated) && !is_upstream_race,
                (Reached, expected) => expected == Some(Unreached),
                (Holds, Some(Violated)) | (Unreached, Some(Reached)) => is_conclusive,
                _ => false,
            },
        }
    }
}

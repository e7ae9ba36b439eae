//! Bounds the time to check a manifest. If the search exceeds the default budget, a smaller size is
//! searched exhaustively and the actual size is simulated.

use std::cell::LazyCell;
use std::iter::chain;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::checker::{ConfiguredSystem, RunBudget, SamplingMethod, SearchOptions};
use crate::model::{FallbackResult, Finding, Findings, LimitReached, ScaledDownSearch, Verdict};

/// Sizes to try in order, until a search exceeds its budget.
const FALLBACK_SIZES: [usize; 9] = [2, 3, 4, 6, 8, 12, 20, 30, 50];

/// Search limits for models derived from manifests.
#[derive(Clone, Copy, Debug)]
pub struct ManifestBudget {
    /// State limit of each search at the actual size.
    pub states: usize,
    /// Total time limit of those searches, because the cost per state varies between systems.
    pub time: Duration,
    /// Number of random walks; `None` uses the default of `simulate`.
    pub runs: Option<u64>,
    /// Whether sampled verdicts count as a pass.
    pub accept_sampled: bool,
}

impl ManifestBudget {
    /// Used by `check` unless `--max-states` is set.
    pub const DEFAULT: Self = Self {
        states: 10_000_000,
        time: Duration::from_secs(8),
        runs: None,
        accept_sampled: false,
    };

    /// Checks `configured` exhaustively, or samples it if the search exceeds this budget.
    pub fn check_or_sample(
        self,
        configured: &dyn ConfiguredSystem,
        options: SearchOptions,
        budget: &Arc<RunBudget>,
    ) -> Findings {
        use LimitReached::{Memory, States, Time};
        let started = Instant::now();
        // Reserve 30% of the time before the deadline for the fallback.
        let deadline = budget.get_run_deadline();
        let max_time = deadline.map(|end| end.saturating_duration_since(started).mul_f64(0.7));
        let compute_deadline = |time: Duration| Instant::now() + time.min(max_time.unwrap_or(time));
        let with_hard_deadline =
            |time| Arc::new(budget.with_deadline(Some(compute_deadline(time))));
        let with_soft_deadline = |time| {
            let mut sub_budget = budget.with_deadline(None);
            // External planners have unpredictable latency, so they get no soft deadline.
            sub_budget.soft_deadline =
                (!configured.planners().has_external()).then(|| compute_deadline(time));
            Arc::new(sub_budget)
        };

        let search_budget = with_soft_deadline(self.time);
        let mut search_options = options;
        search_options.max_states = self.states;
        let mut searched = configured.check_properties(search_options, &search_budget);
        // Attributing a bound violation to an upstream race needs further searches.
        let is_unexplained =
            |finding: &Finding| finding.excess.is_some() && finding.cause.is_none();
        if search_budget.is_past_soft_deadline()
            && searched.states as usize > self.states / 50
            && searched.properties.iter().any(is_unexplained)
        {
            searched.mark_incomplete(Time);
        }
        let is_too_large = matches!(searched.limit_reached, Some(States | Time | Memory));
        if !is_too_large || budget.is_interrupted() || budget.has_memory_contention() {
            return searched;
        }

        let smaller =
            self.search_smaller_sizes(configured, options, &with_soft_deadline(self.time / 8));
        let mut findings = self.run_random_walks(configured, &with_hard_deadline(self.time / 4));
        let sampled = chain(&mut findings.properties, &mut findings.witnesses);
        for (finding, from_search) in sampled.zip(chain(searched.properties, searched.witnesses)) {
            if matches!(from_search.verdict, Verdict::Violated | Verdict::Reached) {
                *finding = from_search;
            }
        }
        if let Some((_, smaller)) = &smaller {
            let merge_budget = with_hard_deadline(self.time / 8);
            self.merge_smaller_findings(smaller, configured, &mut findings, &merge_budget);
        }

        let is_decided = |finding: &Finding| finding.verdict != Verdict::Incomplete;
        if !self.accept_sampled || !findings.properties.iter().all(is_decided) {
            findings.limit_reached.get_or_insert(LimitReached::Budget);
        }
        Findings {
            fallback: Some(FallbackResult {
                states: searched.states,
                runs: findings.runs.unwrap_or(0),
                smaller: smaller.map(|(changes, findings)| ScaledDownSearch {
                    changes,
                    states: findings.states,
                    violated: findings.iter_violated().map(str::to_owned).collect(),
                }),
            }),
            fixes: searched.fixes,
            seconds: started.elapsed().as_secs_f64(),
            ..findings
        }
    }

    /// Returns the changed keys and the findings of the largest of `FALLBACK_SIZES` that can be
    /// searched exhaustively within `budget`.
    fn search_smaller_sizes(
        self,
        configured: &dyn ConfiguredSystem,
        options: SearchOptions,
        budget: &Arc<RunBudget>,
    ) -> Option<(String, Findings)> {
        let options = SearchOptions {
            max_states: self.states / 20,
            build_traces: false,
            ..options
        };
        let mut largest = None;
        let sizes = FALLBACK_SIZES.into_iter();
        for (smaller, changes) in sizes.filter_map(|size| configured.scale_down_config(size)) {
            let findings = smaller.check_properties(options, budget);
            if !findings.is_exhaustive() {
                break;
            }
            let is_timed_out = budget.is_past_soft_deadline();
            // After the soft deadline, the searches that attribute violations may be incomplete.
            if !is_timed_out || largest.is_none() {
                largest = Some((changes, findings));
            }
            if is_timed_out {
                break;
            }
        }
        largest
    }

    /// Updates the sampled `findings` from the exhaustive findings at a `smaller` size.
    fn merge_smaller_findings(
        self,
        smaller: &Findings,
        configured: &dyn ConfiguredSystem,
        findings: &mut Findings,
        budget: &Arc<RunBudget>,
    ) {
        let keys = Vec::from_iter(configured.list_behaviours().iter().map(|&(key, _)| key));
        let without_behaviours =
            LazyCell::new(|| self.run_random_walks(&*configured.without_behaviours(&keys), budget));
        for finding in &mut findings.properties {
            let exhaustive = smaller.get(&finding.name);
            let Some(violation) = exhaustive.filter(|other| other.verdict == Verdict::Violated)
            else {
                continue;
            };
            match (finding.verdict, violation.is_upstream_race) {
                // Assume the same cause, unless a random walk with all behaviours disabled also
                // violates the property.
                (Verdict::Violated, Some(true))
                    if finding.is_upstream_race != Some(true)
                        && without_behaviours.verdict(&finding.name) == Some(Verdict::Sampled) =>
                {
                    finding.required_behaviours = violation.required_behaviours.clone();
                    finding.cause = violation.cause.clone();
                    finding.is_upstream_race = Some(true);
                }
                // Random walks can miss a violation that the exhaustive search found.
                (Verdict::Sampled, Some(false) | None) => finding.verdict = Verdict::Incomplete,
                _ => {}
            }
        }
    }

    /// A timeout after at least one walk gives `Sampled` verdicts, not `Incomplete`.
    fn run_random_walks(
        self,
        configured: &dyn ConfiguredSystem,
        budget: &Arc<RunBudget>,
    ) -> Findings {
        let runs = self.runs;
        let mut findings =
            configured.simulate_properties(SamplingMethod::Seeded { seed: 0, runs }, budget);
        if findings.limit_reached == Some(LimitReached::Time) && findings.runs > Some(0) {
            findings.limit_reached = None;
            for finding in &mut findings.properties {
                if finding.verdict == Verdict::Incomplete {
                    finding.verdict = Verdict::Sampled;
                }
            }
        }
        findings
    }
}

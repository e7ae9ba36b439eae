//! Checks every combination with the old and the new planners, and aggregates the differences.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexSet;

use super::{AcceptedRegressions, DiffCase, DiffReport, PlanDifference, PropertyChange};
use super::{CheckReport, Combination, JobRunner, Registry, RunInputs};
use crate::checker::{BehaviourVariant, CombinationDiff, ConfiguredSystem, PlanMismatch};
use crate::checker::{PropertyDiff, RunBudget, SearchOptions, ViewComparisons};
use crate::input::SkippedInput;
use crate::model::{TraceFile, Verdict, WriteComparison};

pub struct DiffRequest<'a> {
    /// The OLD and NEW arguments, or their labels.
    pub names: [&'a str; 2],
    /// The models, configured with the old and the new planners. Both have the same combinations.
    pub inputs: [&'a RunInputs; 2],
    /// Planner roles whose plans are compared; empty means all roles.
    pub roles: Vec<String>,
    pub accepted: &'a AcceptedRegressions,
    pub options: SearchOptions,
}

/// One combination, configured with the old and the new planners.
struct DiffJob<'a> {
    name: String,
    systems: [&'a dyn ConfiguredSystem; 2],
}

struct JobResult {
    diff: CombinationDiff,
    witnesses_lost: Vec<String>,
    writes: WriteComparison,
    /// The side index and variant that reach the smallest request with different plans, and the
    /// mismatch for that request.
    smallest_mismatch: Option<(usize, BehaviourVariant, PlanMismatch)>,
}

pub fn compare_planners(request: &DiffRequest, runner: &JobRunner) -> DiffReport {
    let [old, new] = request.inputs;
    let mut jobs = Vec::new();
    let pairs = std::iter::zip(runner.select_shard(old), runner.select_shard(new));
    for ((model, before), (_, after)) in pairs {
        let info = &old.sweeps[model].info;
        jobs.push(DiffJob {
            name: info.format_combination_name(&before.position),
            systems: [&*before.configured, &*after.configured],
        });
    }
    let (options, budget) = (request.options, &runner.budget);
    let views = ViewComparisons {
        roles: request.roles.clone(),
        differs: Default::default(),
    };
    let compare = |job: &DiffJob, budget: &Arc<_>| job.compare_systems(request, &views, budget);
    let results = runner.map_jobs(&jobs, compare);

    let diffs = || results.iter().map(|result| &result.diff);
    let lost = IndexSet::<_>::from_iter(results.iter().flat_map(|result| &result.witnesses_lost));
    let mut comparison = DiffReport {
        format_version: CheckReport::FORMAT_VERSION,
        old: request.names[0].to_owned(),
        new: request.names[1].to_owned(),
        combinations: jobs.len(),
        incomplete: diffs().filter(|diff| diff.incomplete).count(),
        states: diffs().map(|diff| diff.states).sum(),
        witnesses_lost: lost.into_iter().cloned().collect(),
        views: views.differs.len(),
        differing_views: views.differs.iter().filter(|differs| **differs).count(),
        smallest_difference: find_smallest_difference(&jobs, &results, options, budget),
        skipped: old.skipped.clone(),
        shard: runner.shard,
        ..DiffReport::default()
    };

    for (job, result) in jobs
        .iter()
        .zip(&results)
        .filter(|(_, result)| result.writes.inputs > 0)
    {
        comparison
            .writes
            .get_or_insert_default()
            .merge(&result.writes, &job.name);
    }

    // Sort by state count, so that each change gets its trace from the smallest combination.
    let mut by_size: Vec<_> = jobs.iter().zip(&results).collect();
    by_size.sort_by_key(|(_, result)| result.diff.states);
    for (job, result) in by_size {
        for delta in &result.diff.property_diffs {
            let case = job.build_case(delta);
            let DiffCase { old, new, .. } = case;
            let is_accepted = request.accepted.is_accepted(&delta.property, &case);
            let changes = match new.cmp(&old) {
                Ordering::Greater if is_accepted => &mut comparison.accepted,
                Ordering::Greater if old.is_none() => &mut comparison.broken,
                Ordering::Greater => &mut comparison.worsened,
                Ordering::Less if new.is_none() => &mut comparison.fixed,
                Ordering::Less => &mut comparison.improved,
                Ordering::Equal => &mut comparison.both_violate,
            };
            job.record_case(delta, case, changes, options, budget);
        }
    }
    comparison
}

impl DiffJob<'_> {
    fn build_case(&self, delta: &PropertyDiff) -> DiffCase {
        DiffCase {
            name: format!("{}{}", self.name, delta.variant.format_suffix()),
            old: delta.excess[0],
            new: delta.excess[1],
        }
    }

    fn compare_systems(
        &self,
        request: &DiffRequest,
        views: &ViewComparisons,
        budget: &Arc<RunBudget>,
    ) -> JobResult {
        let mut smallest_mismatch = None;
        let mut default_findings = [None, None];
        let is_rejected = |delta: &PropertyDiff| {
            let case = self.build_case(delta);
            !request.accepted.is_accepted(&delta.property, &case)
        };
        let planners = self.systems.map(ConfiguredSystem::planners);
        let search =
            |system: &dyn ConfiguredSystem, side: usize, variant: &BehaviourVariant, options| {
                // A behaviour can be a request field, so disabling one can produce new planner inputs.
                // Disabling two produces no additional ones.
                if variant.disabled_keys.len() > 1 {
                    return system.run_search(options, &[], budget);
                }
                let (findings, mismatch) =
                    system.compare_planners(options, planners, views, budget);
                if smallest_mismatch.is_none() {
                    smallest_mismatch = mismatch.map(|mismatch| (side, variant.clone(), mismatch));
                }
                if *variant == BehaviourVariant::default() {
                    default_findings[side] = Some(findings.clone());
                }
                findings
            };
        let diff =
            CombinationDiff::compare_sides(self.systems, request.options, is_rejected, search);
        let [old, new] = &default_findings.map(|side| side.expect("the default is searched first"));
        let is_lost = |name: &&String| {
            let verdicts = [old, new].map(|side| side.verdict(name));
            new.is_exhaustive() && verdicts == [Verdict::Reached, Verdict::Unreached].map(Some)
        };
        let witnesses = old.witnesses.iter().map(|witness| &witness.name);
        JobResult {
            diff,
            witnesses_lost: witnesses.filter(is_lost).cloned().collect(),
            writes: self.systems[1].compare_writes(self.systems[0]),
            smallest_mismatch,
        }
    }

    /// Adds `case` to `changes`. A property's first case also gets a trace, from the planner whose
    /// violation is larger.
    fn record_case(
        &self,
        delta: &PropertyDiff,
        case: DiffCase,
        changes: &mut Vec<PropertyChange>,
        options: SearchOptions,
        budget: &Arc<RunBudget>,
    ) {
        let has_property = |change: &PropertyChange| change.property == delta.property;
        if !changes.iter().any(has_property) {
            let system = self.systems[usize::from(delta.is_worse())];
            let find_trace = || delta.find_worst_trace(self.systems, options, budget);
            let (trace, assumptions) = (case.old != case.new).then(find_trace).flatten().unzip();
            let create_file = |trace| {
                let config = system.serialize_config();
                let planners = Some(system.get_planner_selection());
                TraceFile::new(case.name.clone(), &delta.property, config, &trace, planners)
            };
            changes.push(PropertyChange {
                property: delta.property.clone(),
                shortest: trace.map(create_file),
                assumptions: assumptions.unwrap_or_default(),
                ..PropertyChange::default()
            });
        }
        for change in changes.iter_mut().filter(|change| has_property(change)) {
            if change.combinations.last() != Some(&self.name) {
                change.combinations.push(self.name.clone());
            }
            change.cases.push(case.clone());
        }
    }
}

fn find_smallest_difference(
    jobs: &[DiffJob],
    results: &[JobResult],
    options: SearchOptions,
    budget: &Arc<RunBudget>,
) -> Option<PlanDifference> {
    let candidates = std::iter::zip(jobs, results).filter_map(|(job, result)| {
        Some((job, result.diff.states, result.smallest_mismatch.as_ref()?))
    });
    let (job, _, (side, variant, mismatch)) =
        candidates.min_by_key(|&(_, states, (.., mismatch))| (mismatch.size, states))?;
    let system = variant.apply_overrides(job.systems[*side]);
    let [old, new] = mismatch.responses.clone();
    Some(PlanDifference {
        combination: format!("{}{}", job.name, variant.format_suffix()),
        request: mismatch.request.clone(),
        old,
        new,
        steps: system.find_trace_to_view(&mismatch.key, options, budget),
    })
}

/// Applies the `diff_size_limit` of each system to its bundled sweep: above the size, the limited
/// role reverts to the built-in planner. If it is the only one of `roles`, those combinations are
/// dropped instead.
pub fn apply_size_limits(inputs: &mut RunInputs, roles: &BTreeSet<String>, registry: &Registry) {
    for system in &registry.systems {
        let size_limit = system.diff_size_limit;
        let Some((role, max_size)) = size_limit.filter(|(role, _)| roles.contains(*role)) else {
            continue;
        };
        let apply_limit = |Combination { configured, .. }: &mut Combination| {
            let is_small = configured.get_size() <= Some(max_size);
            if !is_small {
                *configured = configured.with_planners(configured.planners().without_role(role));
            }
            is_small || roles.len() > 1
        };
        let sweeps = inputs.sweeps.iter_mut();
        for sweep in sweeps.filter(|sweep| sweep.info.system == system.name) {
            sweep.combinations.retain_mut(apply_limit);
        }
        let name = format!("{role} in bundled combinations of more than {max_size} replicas");
        let reason =
            "excluded from the bundled sweep for speed; pass a model file to compare larger sizes";
        let skipped = SkippedInput::new_harmless(name, reason);
        inputs.skipped.push(skipped);
    }
}

//! Merges the JSON reports of shards.

use std::collections::BTreeMap;

use super::model_file::MAX_COMBINATIONS;
use super::results::{CheckReport, CheckResult, Shard};
use crate::input::{Diagnostic, InputError, InputStream, ModelInfo, Origin, json};
use crate::model::Verdict;

/// Upper bound on a state or step count: unreachable in practice, and sums cannot overflow.
const MAX_COUNT: u64 = 1 << 42;

#[derive(Default)]
pub struct ReportMerger {
    /// The first report, extended with the checks of the later ones.
    merged: Option<CheckReport>,
    /// Source file name by shard index.
    files: BTreeMap<usize, String>,
}

impl ReportMerger {
    /// Adds every report in `stream`, which may contain several concatenated JSON documents.
    pub fn add_stream<'a>(&mut self, stream: impl Into<InputStream<'a>>) -> Result<(), InputError> {
        let stream = stream.into();
        let file = stream.name.clone();
        let to_error = |message: &str| Diagnostic::new(Origin::File, message).with_file(&file);
        let reports = json::read_values(stream, "not a complete `--format json` report")?;
        if reports.is_empty() {
            return Err(to_error("empty report file: its shard did not finish"));
        }
        let add_report = |report| self.add_report(report, &file);
        let result = reports.into_iter().try_for_each(add_report);
        result.map_err(|message| to_error(&message))
    }

    /// Returns the merged report, with absent shards listed in `missing_shards`.
    pub fn finish(self) -> Result<CheckReport, String> {
        let mut report = self.merged.ok_or("no JSON report found to merge")?;
        let Shard { count, .. } = report.shard.take().unwrap_or(Shard::ALL);
        let missing = (0..count).filter(|index| !self.files.contains_key(index));
        report.missing_shards = missing.map(|index| Shard { index, count }).collect();
        let checks = &mut report.checks;
        checks.sort_by(|a, b| get_sort_key(a).cmp(&get_sort_key(b)));
        for [check @ CheckResult { name, .. }, next] in checks.array_windows() {
            if get_sort_key(check) == get_sort_key(next) {
                return Err(format!("corrupt report: duplicate combination {name}"));
            }
        }
        Ok(report)
    }

    fn add_report(&mut self, report: CheckReport, file: &str) -> Result<(), String> {
        if !report.missing_shards.is_empty() {
            let message = "this merged report has missingShards; merge the original shard reports";
            return Err(message.to_owned());
        }
        let shard = report.shard.unwrap_or(Shard::ALL);
        validate_report(&report, shard).map_err(|error| format!("corrupt report: {error}"))?;
        if let (Some(first), Some(other)) = (&mut self.merged, self.files.values().next()) {
            if let Some(difference) = describe_mismatch(first, &report) {
                return Err(format!("not from the same run as {other}: {difference}"));
            }
            if let Some(previous_file) = self.files.get(&shard.index) {
                let message = format!("duplicate shard {shard}: already read from {previous_file}");
                return Err(message);
            }
            first.checks.extend(report.checks);
        } else {
            self.merged = Some(report);
        }
        self.files.insert(shard.index, file.to_owned());
        Ok(())
    }
}

fn get_sort_key(check: &CheckResult) -> (usize, &[usize]) {
    (check.model, &check.position)
}

fn describe_mismatch(first: &CheckReport, second: &CheckReport) -> Option<String> {
    let [expected, actual] = [first, second].map(|report| report.shard.unwrap_or(Shard::ALL).count);
    let mut models = first.models.iter().zip(&second.models);
    if actual != expected {
        Some(format!("shard count is {actual}, expected {expected}"))
    } else if let Some((expected, actual)) = models.find(|(left, right)| left != right) {
        let name = &actual.name;
        Some(match *name == expected.name {
            true => format!("model {name} differs in its keys, flags or rollcheck version"),
            false => format!("found model {name}, expected {}", expected.name),
        })
    } else if first.models.len() != second.models.len() || first.skipped != second.skipped {
        Some("the input files differ".to_owned())
    } else {
        (first.overridden != second.overridden)
            .then(|| "the command-line overrides differ".to_owned())
    }
}

/// Validates the indices that the report writers use, and the fields that determine a pass.
fn validate_report(report: &CheckReport, Shard { index, count }: Shard) -> Result<(), String> {
    if index >= count || count > Shard::MAX_COUNT {
        return Err(format!("invalid shard {index}/{count}"));
    }
    let mut expected_models = Vec::new();
    let mut start = 0;
    for (model_index, model) in report.models.iter().enumerate() {
        let mut lengths = model.axes.iter().map(|axis| axis.values.len());
        let cells = lengths.try_fold(1, usize::checked_mul);
        if !cells.is_some_and(|cells| (model.combinations..=MAX_COMBINATIONS).contains(&cells)) {
            let name = &model.name;
            let message =
                format!("model {name} has a `combinations` value that does not match its `axes`");
            return Err(message);
        }
        let count_before = |end: usize| end.saturating_sub(index).div_ceil(count);
        let expected_count = count_before(start + model.combinations) - count_before(start);
        expected_models.push(std::iter::repeat_n(model_index, expected_count));
        start += model.combinations;
    }
    let actual_models = report.checks.iter().map(|check| check.model);
    if !actual_models.eq(expected_models.into_iter().flatten()) {
        let message = format!("`checks` does not match the combinations of shard {index}/{count}");
        return Err(message);
    }
    let is_invalid = |check: &&CheckResult| !is_valid_check(check, &report.models[check.model]);
    match report.checks.iter().find(is_invalid) {
        Some(CheckResult { name, .. }) => Err(format!(
            "check {name} has an invalid position, count, verdict or trace"
        )),
        None => Ok(()),
    }
}

fn is_valid_check(check: &CheckResult, model: &ModelInfo) -> bool {
    let findings = &check.findings;
    let walk_count = findings.runs.unwrap_or(0);
    let counts = [findings.states, findings.transitions, walk_count];
    let mut axes = model.axes.iter().zip(&check.position);
    let mut properties = findings.properties.iter();
    check.position.len() == model.axes.len()
        && axes.all(|(axis, &index)| index < axis.values.len())
        && counts.iter().all(|&count| count <= MAX_COUNT)
        && !findings.properties.is_empty()
        && properties.all(|finding| match (finding.verdict, &finding.trace) {
            (Verdict::Violated, Some(trace)) => trace.loop_start < Some(trace.steps.len()),
            (Verdict::Holds | Verdict::Sampled, None) => true,
            (Verdict::Incomplete, None) => findings.limit_reached.is_some(),
            _ => false,
        })
}

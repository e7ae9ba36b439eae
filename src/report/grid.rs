//! Arranges the combinations of a sweep in rows and columns.

use std::collections::BTreeMap;

use super::messages::Severity;
use crate::harness::{CheckResult, ModelResult, PropertyResult};
use crate::input::SweepAxis;
use crate::model::{Finding, Verdict};

/// The longest axis forms the columns. Each combination of the other axes is a row.
pub struct SweepGrid<'a> {
    pub column_axis: &'a SweepAxis,
    pub headings: Vec<String>,
    pub row_axes: Vec<&'a SweepAxis>,
    pub rows: Vec<GridRow<'a>>,
}

pub struct GridRow<'a> {
    /// One label per entry of `row_axes`.
    pub labels: Vec<String>,
    /// `None` if the combination is invalid or belongs to another shard.
    pub cells: Vec<Option<&'a CheckResult>>,
}

impl<'a> SweepGrid<'a> {
    /// Returns `None` if the model has no sweep axis.
    pub fn from_model(model: &ModelResult<'a>) -> Option<Self> {
        let mut row_axes: Vec<&SweepAxis> = model.info.axes.iter().collect();
        let indices = (0..row_axes.len()).rev();
        let longest = indices.max_by_key(|&index| row_axes[index].values.len())?;
        let column_axis = row_axes.remove(longest);
        let column_count = column_axis.values.len();
        let mut rows = BTreeMap::new();
        for check in model.checks {
            let mut position = check.position.clone();
            let column = position.remove(longest);
            let create_row = || vec![None; column_count];
            rows.entry(position).or_insert_with(create_row)[column] = Some(check);
        }
        let build_row = |(position, cells): (Vec<usize>, _)| {
            let values = row_axes.iter().zip(position);
            let labels = Vec::from_iter(values.map(|(axis, index)| axis.format_value(index)));
            GridRow { labels, cells }
        };
        let rows = rows.into_iter().map(build_row).collect();
        let headings = Vec::from_iter((0..column_count).map(|i| column_axis.format_value(i)));
        Some(Self {
            column_axis,
            headings,
            row_axes,
            rows,
        })
    }

    /// If the grid exceeds `max_rows` or `max_columns`, keeps only the first rows or columns with a
    /// violation or an incomplete search. Returns whether it exceeded either.
    pub fn truncate(&mut self, max_rows: usize, max_columns: usize) -> bool {
        let has_violation = |check: &CheckResult| check.findings.iter_violated().count() > 0;
        let is_relevant = |cell: &Option<&CheckResult>| {
            cell.is_some_and(|check| check.has_reached_limit() || has_violation(check))
        };
        let has_excess_rows = self.rows.len() > max_rows;
        let has_excess_columns = self.headings.len() > max_columns;
        if has_excess_rows {
            self.rows.retain(|row| row.cells.iter().any(is_relevant));
            self.rows.truncate(max_rows);
        }
        if has_excess_columns {
            let is_relevant_column =
                |&column: &usize| self.rows.iter().any(|row| is_relevant(&row.cells[column]));
            let relevant = (0..self.headings.len()).filter(is_relevant_column);
            let kept = Vec::from_iter(relevant.take(max_columns));
            self.headings = kept.iter().map(|&i| self.headings[i].clone()).collect();
            for row in &mut self.rows {
                row.cells = kept.iter().map(|&i| row.cells[i]).collect();
            }
        }
        has_excess_rows || has_excess_columns
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() || self.headings.is_empty()
    }
}

/// Excluded as symbols because they resemble 0 and 1.
const AMBIGUOUS_LETTERS: &str = "OI";

/// Assigns each violated property the first unused letter of its name.
pub struct PropertySymbols<'a>(Vec<(char, &'a PropertyResult<'a>)>);

impl<'a> PropertySymbols<'a> {
    pub fn from_model(model: &'a ModelResult) -> Self {
        let mut letters: Vec<(char, &PropertyResult)> = Vec::new();
        let properties = model.properties.iter();
        for property in properties.filter(|result| result.verdict == Verdict::Violated) {
            let name = property.name.to_ascii_uppercase();
            let name_letters = name.chars().filter(char::is_ascii_alphabetic);
            let mut candidates = name_letters.chain('A'..='z');
            let is_unused = |letter| letters.iter().all(|&(used, _)| used != letter);
            let unused =
                candidates.find(|&letter| is_unused(letter) && !AMBIGUOUS_LETTERS.contains(letter));
            letters.push((unused.unwrap_or('*'), property));
        }
        Self(letters)
    }

    /// Returns the letter, name and severity of each property that `check` violates.
    pub fn list_violations(&self, check: &CheckResult) -> Vec<(char, &'a str, Severity)> {
        let describe = |&(letter, result): &(char, &'a PropertyResult)| {
            let finding = check.findings.get(result.name)?;
            let severity = get_violation_severity(result, finding);
            (finding.verdict == Verdict::Violated).then_some((letter, result.name, severity))
        };
        self.0.iter().filter_map(describe).collect()
    }

    /// Returns the cell's severity, and its suffix: `?` at a limit, or else `·` if nothing is
    /// violated.
    pub fn classify_cell(&self, check: &CheckResult) -> (Severity, &'static str) {
        let violated = self.list_violations(check);
        let severities = Vec::from_iter(violated.iter().map(|&(.., severity)| severity));
        let (severity, symbol) = match severities[..] {
            [] if check.findings.is_exhaustive() => (Severity::Success, "·"),
            [] => (Severity::Undecided, "·"),
            _ if severities.contains(&Severity::Failure) => (Severity::Failure, ""),
            _ => (Severity::Expected, ""),
        };
        let symbol = check.findings.limit_reached.map_or(symbol, |_| "?");
        (severity, symbol)
    }

    pub fn build_legend(&self, model: &ModelResult) -> Vec<String> {
        let mut legend = vec!["· no violation".to_owned()];
        for (letter, property) in &self.0 {
            legend.push(format!("{letter} {}", property.name));
        }
        if model.checks.iter().any(CheckResult::has_reached_limit) {
            legend.push("? incomplete".to_owned());
        }
        legend
    }
}

/// `finding` is the violation of `result`'s property in one combination.
pub fn get_violation_severity(result: &PropertyResult, finding: &Finding) -> Severity {
    match result.is_unexpected && finding.is_upstream_race != Some(true) {
        true => Severity::Failure,
        false => Severity::Expected,
    }
}

//! Explorer responses: the page of one combination, and the execution that the user selects.

use serde_json::json;

use super::build_page;
use super::page_data::PageTrace;
use crate::checker::PathResult;
use crate::harness::{CheckReport, Registry, RunResult};
use crate::model::Trace;
use crate::report::SavedFiles;
use crate::report::messages::Severity;

/// Renders `report`, which has one combination. `find_path` maps a trace to its choice indices.
pub fn render_explorer_page(
    report: &CheckReport,
    registry: &Registry,
    find_path: impl Fn(&Trace) -> Option<Vec<usize>>,
) -> String {
    let mut page = build_page(RunResult::Check(report), registry, &SavedFiles::default());
    page.explorer = true;
    for page_trace in page.entries.iter_mut().flat_map(|entry| &mut entry.traces) {
        let finding = report.checks[0].findings.get(&page_trace.property);
        let trace = finding.and_then(|finding| match page_trace.worst {
            true => finding.worst_trace.as_ref(),
            false => finding.trace.as_ref(),
        });
        page_trace.path = trace.and_then(&find_path);
    }
    page.to_html()
}

/// Returns JSON with the execution that `path` selects and the actions enabled in its last state.
pub fn serialize_explorer_position(path: &[usize], position: PathResult) -> String {
    let severity = match position.violations[..] {
        [] => Severity::Undecided,
        _ => Severity::Failure,
    };
    let heading = "selected execution";
    let mut trace = PageTrace::new(heading, severity, &position.trace, position.violations);
    trace.path = Some(path.to_vec());
    let starts = position.initial_state_count;
    json!({"run": trace, "choices": position.choices, "starts": starts}).to_string()
}

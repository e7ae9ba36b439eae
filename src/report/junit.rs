//! JUnit XML. Anything that prevents a pass is a failure or an error, never a skipped test.

use std::io::{self, Write};
use std::time::Duration;

use quick_junit::NonSuccessKind::{Error, Failure};
use quick_junit::{TestCase, TestCaseStatus, TestSuite};

use super::conclusion::{NO_MODELS_MESSAGE, NO_ROLLOUTS_MESSAGE};
use super::conclusion::{describe_missing_shards, format_totals};
use super::messages::{self, Severity};
use super::section::{SectionBody, list_sections};
use super::text::{self, render_unstyled};
use super::{SavedFiles, notes};
use crate::formatting::escape_unprintable;
use crate::harness::{ModelResult, RunResult, RunStatus};
use crate::model::Verdict;

pub fn write_junit(result: RunResult, saved: &SavedFiles, out: &mut dyn Write) -> io::Result<()> {
    let mut xml = quick_junit::Report::new(match result {
        RunResult::Diff(_) => "rollcheck diff",
        _ => "rollcheck",
    });
    let build_suite = |name: &str| build_section_suite(name, result, saved);
    let suites = match result {
        RunResult::Check(report) => {
            let models = report.group_by_model();
            Vec::from_iter(models.iter().map(|model| build_model_suite(model, saved)))
        }
        RunResult::Diff(diff) => vec![build_suite(&format!("{} → {}", diff.old, diff.new))],
        RunResult::Audit(_) => vec![build_suite("audit")],
        RunResult::Replay(_) => vec![build_suite("replay")],
    };
    xml.add_test_suites(suites.into_iter().collect::<io::Result<Vec<_>>>()?);
    xml.add_test_suites(Some(build_omission_suite(result)).filter(|suite| suite.tests > 0));
    out.write_all(xml.to_string().map_err(io::Error::other)?.as_bytes())
}

/// `message` is ignored if `status` is a success.
fn create_case(
    suite: &TestSuite,
    name: &str,
    mut status: TestCaseStatus,
    message: &str,
) -> TestCase {
    status.set_message(&*escape_unprintable(message));
    let mut case = TestCase::new(&*escape_unprintable(name), status);
    case.set_classname(suite.name.clone());
    case
}

/// Builds one test case per property, over the whole sweep.
fn build_model_suite(model: &ModelResult, saved: &SavedFiles) -> io::Result<TestSuite> {
    let mut suite = TestSuite::new(&*escape_unprintable(&model.info.name));
    let reasons = notes::list_incomplete_reasons(model);
    for result in model.iter_results() {
        let (severity, verdict) = messages::format_verdict(result, model.checks.len());
        let trace = render_unstyled(|out| text::write_counterexample(model, result, saved, out))?;
        // A passing test case would otherwise imply an exhaustive search.
        let name = match result.verdict {
            Verdict::Sampled => &format!("{} (sampled)", result.name),
            _ => result.name,
        };
        let mut case;
        if severity == Severity::Failure {
            let mut status = TestCaseStatus::non_success(Failure);
            status.set_description(trace);
            let message = match result.smallest {
                Some((_, trace)) => &format!("{verdict}: {}", trace.message),
                None => &verdict,
            };
            case = create_case(&suite, name, status, message);
            case.set_system_out(verdict);
        } else {
            let status = match reasons[..] {
                [] => TestCaseStatus::success(),
                _ => TestCaseStatus::non_success(Error),
            };
            let message = format!("incomplete: {}", reasons.join("; "));
            case = create_case(&suite, name, status, &message);
            case.set_system_out(format!("{verdict}\n{trace}").trim_end());
        }
        suite.add_test_case(case);
    }
    let notes = notes::collect_model_notes(model);
    suite.set_system_out(render_unstyled(|out| text::write_notes(&notes, out))?);
    suite.set_time(Duration::try_from_secs_f64(model.sum_seconds()).unwrap_or_default());
    Ok(suite)
}

fn build_section_suite(name: &str, result: RunResult, saved: &SavedFiles) -> io::Result<TestSuite> {
    let mut suite = TestSuite::new(&*escape_unprintable(name));
    for section in list_sections(result) {
        let (name, failure, message) = match section.content {
            SectionBody::Plans(comparison) => {
                let is_partial =
                    comparison.incomplete > 0 || result.compute_status() == RunStatus::Unchecked;
                let name = "all combinations are compared";
                (name, is_partial.then_some(Error), &format_totals(result))
            }
            _ => {
                let failure = (section.severity == Severity::Failure).then_some(Failure);
                (&*section.name, failure, &section.summary)
            }
        };
        let status = failure.map_or(TestCaseStatus::success(), TestCaseStatus::non_success);
        let mut case = create_case(&suite, name, status, message);
        case.set_system_out(text::render_content(&section.content, saved)?);
        suite.add_test_case(case);
    }
    Ok(suite)
}

fn build_omission_suite(result: RunResult) -> TestSuite {
    let mut suite = TestSuite::new("not checked");
    let mut add_case = |name: &str, blocks_pass, reason: &str| {
        let status = match blocks_pass {
            true => TestCaseStatus::non_success(Error),
            false => TestCaseStatus::skipped(),
        };
        suite.add_test_case(create_case(&suite, name, status, reason));
    };
    for input in result.list_omissions() {
        add_case(&input.name, input.blocks_pass, &input.reason);
    }
    match result {
        RunResult::Check(report) if report.models.is_empty() => {
            add_case("input", true, NO_MODELS_MESSAGE);
        }
        RunResult::Check(report) if let Some(reason) = describe_missing_shards(report) => {
            add_case("shards", true, &reason);
        }
        RunResult::Audit(_) if result.is_empty() => add_case("input", true, NO_ROLLOUTS_MESSAGE),
        _ => {}
    }
    suite
}

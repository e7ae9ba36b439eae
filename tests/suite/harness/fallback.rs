//! Fallback for large manifests: an exhaustive search of a smaller size, and a simulation of the
//! actual size.

use std::time::Duration;

use rollcheck::checker::SearchOptions;
use rollcheck::harness::{CheckReport, JobRunner, ManifestBudget, RunResult, RunStatus};
use rollcheck::model::{LimitReached, Verdict};
use rollcheck::report::OutputFormat;

use crate::report::formats::render_report;
use crate::support::{load_inputs, run_rollcheck};

pub fn build_machine_deployment(replicas: u32) -> String {
    format!(
        "{{apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineDeployment, metadata: {{name: workers}}, spec: {{clusterName: c, replicas: {replicas}, strategy: {{rollingUpdate: {{maxSurge: 25%, maxUnavailable: 34%}}}}}}}}"
    )
}

fn check_with_budget(text: &str, accept_sampled: bool) -> CheckReport {
    let manifest_budget = ManifestBudget {
        states: 10_000,
        runs: Some(10),
        time: Duration::from_secs(3600),
        accept_sampled,
    };
    let inputs = load_inputs(text).unwrap();
    JobRunner::default().run_checks(&inputs, |system, budget| {
        manifest_budget.check_or_sample(system, SearchOptions::DEFAULT, budget)
    })
}

fn compute_status(report: &CheckReport) -> RunStatus {
    RunResult::Check(report).compute_status()
}

#[test]
fn small_model_uses_no_fallback() {
    let report = check_with_budget("{system: deployment, replicas: 2}", false);
    assert_eq!(
        (compute_status(&report), &report.checks[0].findings.fallback),
        (RunStatus::Pass, &None)
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn sampled_verdicts_pass_only_with_accept_sampled() {
    let large = "{system: deployment, replicas: 120, environment: {failures: 1}}";
    let report = check_with_budget(large, false);
    let findings = &report.checks[0].findings;
    assert_eq!(
        (compute_status(&report), findings.limit_reached),
        (RunStatus::Incomplete, Some(LimitReached::Budget))
    );
    assert!(
        findings
            .properties
            .iter()
            .all(|finding| finding.verdict == Verdict::Sampled)
    );

    let accepted = check_with_budget(large, true);
    assert_eq!(compute_status(&accepted), RunStatus::Pass);
    let text = render_report(&accepted, OutputFormat::Text, &Default::default());
    let out = Vec::from_iter(text.split_whitespace()).join(" ");
    for expected in [
        "a smaller size (replicas=",
        "random walks",
        "the search was not exhaustive",
    ] {
        assert!(out.contains(expected), "{expected}: {out}");
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn simulation_finds_violation_beyond_search_budget() {
    let late = "{system: machine-deployment, replicas: 60, maxSurge: 25%, environment: {deletionOrder: unhealthy-first}, invariants: {late: replicas < 60 || oldMachines > 0}}";
    let report = check_with_budget(late, true);
    let findings = &report.checks[0].findings;
    assert!(findings.fallback.is_some() && findings.get("late").unwrap().trace.is_some());
    assert_eq!(compute_status(&report), RunStatus::Unexpected);
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn violation_only_at_smaller_size_is_incomplete() {
    let model = "{system: deployment, replicas: 120, invariants: {large: replicas > 100}}";
    let report = check_with_budget(model, true);
    assert_eq!(
        report.checks[0].findings.verdict("large"),
        Some(Verdict::Incomplete)
    );
    assert_eq!(compute_status(&report), RunStatus::Incomplete);
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn upstream_race_in_fallback_is_not_unexpected() {
    let report = check_with_budget(&build_machine_deployment(10), false);
    let mut findings = report.checks.iter().map(|check| &check.findings);
    assert!(findings.any(|result| result.fallback.is_some() && result.iter_violated().count() > 0));
    assert_eq!(compute_status(&report), RunStatus::Incomplete);
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn fallback_applies_only_to_manifests_without_state_limit() {
    let has_fallback = |text: &str, flags: &[&str]| {
        let flags = [
            &["check", "-", "--format", "json", "--max-memory", "1MiB"],
            flags,
        ]
        .concat();
        run_rollcheck(&flags, text).stdout.contains("\"fallback\"")
    };
    assert!(has_fallback(&build_machine_deployment(12), &[]));
    assert!(!has_fallback(
        &build_machine_deployment(12),
        &["--max-states", "1000"]
    ));
    assert!(!has_fallback(
        "{system: machine-deployment, replicas: 40, maxSurge: 25%}",
        &[]
    ));
}

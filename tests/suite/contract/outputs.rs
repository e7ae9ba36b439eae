//! Verdicts, state counts and printed output.

use std::collections::BTreeMap;
use std::fmt::Write;

use rollcheck::harness::{CheckReport, CheckResult};
use rollcheck::input::compute_fingerprint;

use crate::support::{iter_bundled_systems, run_rollcheck};

const MODEL: &str = "models/machine-deployment/halt-13020.yaml";

/// Compares the exit code and stdout of `command_line` with the snapshot `name`, without timings.
fn assert_output_snapshot(name: &str, command_line: &str) {
    let output = run_rollcheck(&Vec::from_iter(command_line.split(' ')), "");
    let text = format!("exit code {}\n{}", output.code, output.stdout);
    insta::with_settings!({
        description => format!("rollcheck {command_line}"),
        omit_expression => true,
        prepend_module_to_snapshot => false,
        filters => [
            (r"\d+\.\d+ s\b", "[SECONDS] s"),
            (r#"time="[\d.]+""#, r#"time="[SECONDS]""#),
            (r#""seconds": ?[\d.e-]+"#, r#""seconds":"[SECONDS]""#),
            (r#""fingerprint": ?"\w+""#, r#""fingerprint":"[HASH]""#),
        ],
    }, { insta::assert_snapshot!(name, text) });
}

#[test]
fn help_text_and_usage_errors_match_their_transcripts() {
    trycmd::TestCases::new().case("tests/cli/*.trycmd");
}

/// Returns the totals of one model's `checks`, and a hash of each combination's counts and
/// verdicts.
fn summarize_checks(checks: &[CheckResult]) -> String {
    let (mut states, mut transitions, mut details) = (0, 0, String::new());
    let mut verdict_counts: BTreeMap<String, usize> = BTreeMap::new();
    for CheckResult { findings, .. } in checks {
        states += findings.states;
        transitions += findings.transitions;
        write!(details, "{} {};", findings.states, findings.transitions).unwrap();
        for finding in findings.properties.iter().chain(&findings.witnesses) {
            let verdict = format!("{} {}", finding.name, finding.verdict);
            write!(details, "{verdict} {:?};", finding.excess).unwrap();
            *verdict_counts.entry(verdict).or_default() += 1;
        }
    }
    let hash = compute_fingerprint(&details);
    let mut summary = format!("{states} states, {transitions} transitions, hash {hash}\n");
    for (verdict, count) in verdict_counts {
        writeln!(summary, "  {verdict} in {count}").unwrap();
    }
    summary
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn bundled_models_keep_their_verdicts_and_state_counts_under_both_engines() {
    let output = run_rollcheck(&["check", "--format", "json"], "");
    assert_eq!(output.code, 0, "{}", output.stderr);
    let report: CheckReport = serde_json::from_str(&output.stdout).unwrap();
    for system in iter_bundled_systems() {
        let mut text = String::new();
        for checks in report.checks.chunk_by(|a, b| a.model == b.model) {
            let model = &report.models[checks[0].model];
            if model.system == system.name {
                write!(text, "{}: {}", model.name, summarize_checks(checks)).unwrap();
            }
        }
        assert!(!text.is_empty(), "{} has no bundled model", system.name);
        insta::with_settings!({omit_expression => true, prepend_module_to_snapshot => false}, {
            insta::assert_snapshot!(format!("{}-verdicts", system.name), text);
        });
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn bundled_models_keep_their_text_reports() {
    for system in iter_bundled_systems() {
        let name = system.name;
        assert_output_snapshot(&format!("{name}-report"), &format!("check models/{name}"));
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn each_command_keeps_its_output_in_each_format() {
    let check = format!("check {MODEL} --set replicas=2 --set maxUnavailable=1");
    let diff = format!("diff capi-rolling capi-rolling@before-13020 {MODEL} --set replicas=2");
    let simulate = format!("simulate {MODEL} --set replicas=20 --set maxUnavailable=1 --runs 20");
    let replay = "replay tests/data/traces/v1-machine-deployment.trace.json";
    let audit = "audit tests/data/cluster/watches/hostport-default-r2-n2";
    let all_formats = ["text", "json", "junit", "markdown"];
    for (name, command_line, formats) in [
        ("check", &*check, &all_formats[..]),
        ("diff", &diff, &all_formats),
        ("manifest", "check examples/ingress.yaml", &all_formats[..1]),
        ("simulate", &simulate, &all_formats[..1]),
        ("replay", replay, &all_formats[..2]),
        ("audit", audit, &all_formats[..2]),
    ] {
        for format in formats {
            let command_line = format!("{command_line} --format {format}");
            assert_output_snapshot(&format!("{name}-{format}"), &command_line);
        }
    }
}

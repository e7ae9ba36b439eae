//! JUnit, Markdown and `--out`.

use std::fs;
use std::path::Path;

use pulldown_cmark::{Event, Options, Parser, Tag};
use rollcheck::harness::{CheckReport, RunResult};
use rollcheck::model::{Column, TraceFile};
use rollcheck::report::text::{Verbosity, render_unstyled};
use rollcheck::report::{OutputFormat, SavedFiles, write_result};
use serde_json::{Value, json};

use crate::support::{CommandOutput, check_inputs, run_rollcheck, run_rollcheck_with_env};

/// All three combinations violate `surge-bound`.
pub const SURGE_VIOLATION_MODEL: &str =
    "system: machine-deployment\nreplicas: 2..4\nenvironment: {countDeleting: false}\n";
pub const MARKUP: &str = "</script><b>&amp; <!-- ]]> | *a* [b](c) ```` /*data*/";

fn run_check(flags: &[&str], model: &str) -> CommandOutput {
    run_rollcheck(&[&["check", "-"], flags].concat(), model)
}

pub fn render_report(report: &CheckReport, format: OutputFormat, saved: &SavedFiles) -> String {
    let result = RunResult::Check(report);
    render_unstyled(|out| write_result(result, format, Verbosity::Full, saved, out)).unwrap()
}

fn build_named_model(name: &str) -> String {
    format!("{SURGE_VIOLATION_MODEL}name: {}\n", json!(name))
}

fn list_file_names(directory: &Path) -> Vec<String> {
    let names = fs::read_dir(directory).unwrap();
    let mut names =
        Vec::from_iter(names.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

/// Returns the name of each JUnit test case, followed by `failure`, `error`, `skipped` or `ok`.
pub fn parse_junit_cases(xml: &str) -> Vec<String> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let cases = document
        .descendants()
        .filter(|n| n.has_tag_name("testcase"));
    let describe = |case: roxmltree::Node| {
        let mut tags = case.children().map(|child| child.tag_name().name());
        let outcome = tags.find(|tag| ["failure", "error", "skipped"].contains(tag));
        format!(
            "{} {}",
            case.attribute("name").unwrap(),
            outcome.unwrap_or("ok")
        )
    };
    cases.map(describe).collect()
}

#[test]
fn junit_succeeds_only_on_pass() {
    let expected = format!("{SURGE_VIOLATION_MODEL}expect: {{surge-bound: violated}}");
    let patch = "apiVersion: cluster.x-k8s.io/v1beta1\nkind: MachineDeployment";
    for (model, limit, code, case) in [
        (SURGE_VIOLATION_MODEL, "99999", 1, "surge-bound failure"),
        (&expected, "99999", 0, "surge-bound ok"),
        (SURGE_VIOLATION_MODEL, "2", 3, "converges error"),
        (
            &format!("{expected}\n---\n{patch}"),
            "99999",
            2,
            "stdin: MachineDeployment error",
        ),
        ("kind: Service", "99999", 2, "input error"),
    ] {
        let output = run_check(&["--format", "junit", "--max-states", limit], model);
        let cases = parse_junit_cases(&output.stdout);
        assert_eq!(output.code, code);
        assert!(cases.iter().any(|actual| actual == case), "{cases:?}");
        assert_eq!(
            cases.iter().all(|actual| actual.ends_with(" ok")),
            code == 0
        );
    }
    let xml = run_check(&["--format", "junit"], SURGE_VIOLATION_MODEL).stdout;
    assert!(xml.contains("initial state") && xml.contains("Machines exist"));
}

#[test]
fn sampled_verdict_is_never_reported_as_holds() {
    let directory = tempfile::tempdir().unwrap();
    let simulate = |format| {
        let flags = [
            "--runs",
            "5",
            "--format",
            format,
            "--out",
            directory.path().to_str().unwrap(),
        ];
        run_rollcheck(
            &[&["simulate", "-"], &flags[..]].concat(),
            "system: machine-deployment",
        )
        .stdout
    };
    let cases = parse_junit_cases(&simulate("junit"));
    assert!(
        cases.contains(&"surge-bound (sampled) ok".to_owned()),
        "{cases:?}"
    );
    let markdown = simulate("markdown");
    assert!(markdown.contains("no violation found (sampled)") && !markdown.contains("holds"));
    let page = fs::read_to_string(directory.path().join("report.html")).unwrap();
    assert!(page.contains(r#""verdict":"sampled""#) && !page.contains(r#""tone":"good""#));
}

#[test]
fn markup_in_name_is_escaped() {
    let model = build_named_model(MARKUP);
    let xml = run_check(&["--format", "junit"], &model).stdout;
    let document = roxmltree::Document::parse(&xml).unwrap();
    let suite = document.descendants().find(|n| n.has_tag_name("testsuite"));
    assert_eq!(suite.unwrap().attribute("name"), Some(MARKUP));

    let markdown = run_check(&["--format", "markdown"], &model).stdout;
    let (mut text, mut tags, mut blocks) = (String::new(), String::new(), 0);
    for event in Parser::new_ext(
        &markdown,
        Options::all() - Options::ENABLE_SMART_PUNCTUATION,
    ) {
        match event {
            Event::Text(part) => text += &part,
            Event::Html(html) => tags += &html,
            Event::Start(Tag::CodeBlock(_)) => blocks += 1,
            Event::InlineHtml(_)
            | Event::Code(_)
            | Event::Start(Tag::Link { .. } | Tag::Emphasis) => {
                panic!("{event:?} in {markdown}")
            }
            _ => {}
        }
    }
    assert_eq!((text.matches(MARKUP).count(), blocks), (3, 1), "{markdown}");
    assert_eq!(tags.matches('<').count(), 4, "{tags}");

    let directory = tempfile::tempdir().unwrap();
    run_check(&["--out", directory.path().to_str().unwrap()], &model);
    let page = fs::read_to_string(directory.path().join("report.html")).unwrap();
    assert_eq!(page.matches("</script>").count(), 2);
    assert!(!page.contains("<b>"));
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn control_characters_are_escaped() {
    let name = r#""a\e]0;title\a\u009b2J\r\n\u202eb\x7f""#;
    let inputs = [
        format!("{SURGE_VIOLATION_MODEL}name: {name}\n---\nkind: {name}"),
        format!("{SURGE_VIOLATION_MODEL}{name}: 1"),
    ];
    for format in ["text", "json", "junit", "markdown"] {
        for input in &inputs {
            let colour = [("CLICOLOR_FORCE", "1"), ("NO_COLOR", "")];
            let output =
                run_rollcheck_with_env(&colour, &["check", "-", "--format", format], input);
            let output_text = (output.stdout + &output.stderr).replace("\x1b[", "");
            let is_unsafe = |c: char| c.is_control() && c != '\n' || c == '\u{202e}';
            assert!(
                output_text.contains("title") && !output_text.contains(is_unsafe),
                "{output_text:?}"
            );
        }
    }
    let json = run_check(&["--format", "json"], &inputs[0]).stdout;
    let report: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(
        report["models"][0]["name"],
        "a\x1b]0;title\x07\u{9b}2J\r\n\u{202e}b\x7f"
    );
}

#[test]
fn counterexamples_are_saved_with_shell_quoted_replay_command() {
    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().join("it's $(a) directory/new");
    let output = run_check(
        &["--out", directory.to_str().unwrap()],
        &build_named_model("../../up"),
    );
    let command = output
        .stdout
        .lines()
        .find_map(|l| l.strip_prefix("replay: "));
    let arguments = shlex::split(command.unwrap()).unwrap();
    assert_eq!(arguments[..2], ["rollcheck", "replay"]);
    assert_eq!(Path::new(&arguments[2]).parent(), Some(directory.as_path()));
    let file: TraceFile = serde_json::from_slice(&fs::read(&arguments[2]).unwrap()).unwrap();
    assert_eq!((file.format_version, &*file.property), (1, "surge-bound"));
    assert_eq!(file.config["replicas"], 2);
    assert_eq!(list_file_names(&directory).len(), 3 + 1);
    assert!(
        run_rollcheck(&["replay", &arguments[2]], "")
            .stdout
            .contains("\nreproduced: ")
    );
}

#[test]
fn modified_output_files_are_not_overwritten() {
    let directory = tempfile::tempdir().unwrap();
    let run = || {
        run_check(
            &["--out", directory.path().to_str().unwrap()],
            SURGE_VIOLATION_MODEL,
        )
    };
    run();
    let first = list_file_names(directory.path());
    run();
    assert_eq!(list_file_names(directory.path()), first);

    let edit_file = |name: &String| {
        let path = directory.path().join(name);
        let text = fs::read_to_string(&path)
            .unwrap()
            .replacen("surge", "mine", 1);
        fs::write(&path, &text).unwrap();
        (path, text)
    };
    let edited: Vec<_> = first.iter().map(edit_file).collect();
    assert!(run().stderr.contains("report-2.html"));
    assert_eq!(list_file_names(directory.path()).len(), 2 * first.len());
    for (path, text) in edited {
        assert_eq!(fs::read_to_string(path).unwrap(), text);
    }
}

#[test]
fn unwritable_output_directory_still_prints_results() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let output = run_check(
        &["--out", file.path().to_str().unwrap()],
        SURGE_VIOLATION_MODEL,
    );
    assert_eq!(output.code, 2);
    assert!(
        output.stdout.contains("surge-bound violated") && output.stderr.contains("cannot write")
    );
}

#[test]
fn incomplete_search_does_not_report_witness_as_unreached() {
    for expected in ["reached", "unreached"] {
        let model = format!("{{system: machine-deployment, expect: {{finishes: {expected}}}}}");
        let directory = tempfile::tempdir().unwrap();
        let run_limited = |format| {
            let out = directory.path().to_str().unwrap();
            let result = run_rollcheck(
                &[
                    "check",
                    "-",
                    "--max-states",
                    "2",
                    "--format",
                    format,
                    "--out",
                    out,
                ],
                &model,
            );
            assert_eq!(result.code, 3, "{result:?}");
            result.stdout
        };
        assert!(run_limited("json").contains(r#""verdict": "unreached""#));
        assert!(run_limited("text").contains("witnesses incomplete"));
        let page = std::fs::read_to_string(directory.path().join("report.html")).unwrap();
        for output in [
            run_limited("text"),
            run_limited("markdown"),
            run_limited("junit"),
            page,
        ] {
            assert!(!output.contains("unreached"), "{output}");
        }
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn multiple_workloads_print_one_row_each_and_traces_only_for_failures() {
    let build_deployment = |index| {
        format!(
            "---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web-{index}}}, spec: {{selector: {{matchLabels: {{app: web}}}}, template: {{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{name: c, image: i}}]}}}}}}}}\n"
        )
    };
    let deadlocking = include_str!("../../../examples/ingress.yaml");
    let text = deadlocking.to_owned() + &(0..40).map(build_deployment).collect::<String>();
    let output = crate::support::run_rollcheck(&["check", "-"], &text);
    let count = |start| {
        output
            .stdout
            .lines()
            .filter(|line| line.starts_with(start))
            .count()
    };
    assert_eq!(
        (output.code, count("  ok "), count("  FAIL ")),
        (1, 40, 1),
        "{}",
        output.stdout
    );
    assert_eq!((count("converges violated"), count("failed: ")), (1, 1));
    assert!(output.stdout.lines().count() < 120, "{}", output.stdout);
    assert_eq!(
        output.stdout.lines().last(),
        Some("FAIL: Deployment ingress: rollout does not complete (converges)")
    );
}

#[test]
fn conclusion_names_first_failure_and_counts_the_others() {
    let stale_expectation =
        "{name: c, system: deployment, replicas: 1, expect: {converges: violated}}";
    for (models, expected) in [
        (
            ["a", "b"].map(build_named_model).join("---\n"),
            "FAIL: a: surge-bound is violated, and 1 more failure",
        ),
        (
            stale_expectation.to_owned(),
            "FAIL: c: the verdict is `holds`, but the model expects `violated` (converges)",
        ),
    ] {
        assert_eq!(
            run_check(&[], &models).stdout.lines().last(),
            Some(expected)
        );
    }
}

#[test]
fn replay_supports_junit_markdown_and_html() {
    let directory = tempfile::tempdir().unwrap();
    let out = directory.path().to_str().unwrap();
    run_check(&["--out", out], &build_named_model("a"));
    let trace = format!("{out}/a-replicas-2.surge-bound.trace.json");
    let run_replay = |flags: &[&str]| run_rollcheck(&[&["replay", &trace], flags].concat(), "");

    let junit = run_replay(&["--format", "junit"]);
    assert_eq!(junit.code, 1, "{junit:?}");
    assert_eq!(parse_junit_cases(&junit.stdout), ["surge-bound failure"]);
    let fixed = run_replay(&[
        "--format",
        "junit",
        "--set",
        "environment.countDeleting=true",
    ]);
    assert_eq!(fixed.code, 0, "{fixed:?}");
    assert_eq!(parse_junit_cases(&fixed.stdout), ["surge-bound ok"]);

    let markdown = run_replay(&["--format", "markdown", "--out", out]).stdout;
    assert!(
        markdown.starts_with("## ❌ rollcheck: reproduced") && markdown.contains("initial state")
    );
    let page = fs::read_to_string(directory.path().join("report.html")).unwrap();
    assert!(page.contains(r#""conclusion":"reproduced"#));
}

#[test]
fn audit_supports_junit_and_markdown() {
    let files = fs::read_dir("tests/data/cluster/watches/rollover-r3-n3").unwrap();
    let events =
        String::from_iter(files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()));
    let without_surge = events.replace(r#""maxSurge":"25%""#, r#""maxSurge":0"#);
    for (recording, code, outcome, conclusion) in [
        (&*events, 0, " ok", "✅ rollcheck: pass"),
        (&*without_surge, 1, " failure", "❌ rollcheck: FAIL: "),
    ] {
        let run_audit = |format| run_rollcheck(&["audit", "-", "--format", format], recording);
        let junit = run_audit("junit");
        let cases = parse_junit_cases(&junit.stdout);
        assert!(
            junit.code == code && cases[0].ends_with(outcome),
            "{cases:?}"
        );
        let markdown = run_audit("markdown").stdout;
        assert!(
            markdown.contains(conclusion) && markdown.contains("initial state"),
            "{markdown}"
        );
    }
}

#[test]
fn default_trace_description_has_no_empty_note_or_legend() {
    let mut report = check_inputs(
        &SURGE_VIOLATION_MODEL.replace("2..4", "2"),
        Default::default(),
    );
    let findings = &mut report.checks[0].findings;
    findings.assumptions.clear();
    let trace = findings.properties[0].trace.as_mut().unwrap();
    trace.legend = "the state after each step".to_owned();
    let snapshots = trace
        .steps
        .iter_mut()
        .map(|step| &mut step.description.state);
    for snapshot in snapshots.chain([&mut trace.start]) {
        snapshot.columns = vec![Column {
            name: "state".to_owned(),
            ..Column::default()
        }];
    }
    for format in [
        OutputFormat::Text,
        OutputFormat::Junit,
        OutputFormat::Markdown,
    ] {
        let text = render_report(&report, format, &SavedFiles::default());
        assert!(text.contains("initial state"), "{text}");
        for unexpected in ["assumed", "the state after each step", "\n\n\n"] {
            assert!(!text.contains(unexpected), "{unexpected}: {text}");
        }
    }
}

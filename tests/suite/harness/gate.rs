//! `diff` and `check --planner-cmd` as a merge gate: exit codes and output files.

use serde_json::Value;

use crate::support::{CommandOutput, run_rollcheck};

/// The built-in planner already violates `surge-bound` here, which could mask a regression.
const EDIT_MODEL: &str = "{system: machine-deployment, name: edit, replicas: 1..2, environment: {edits: 1, staleCache: false, deletionOrder: unhealthy-first}, expect: {surge-bound: violated}}";

/// Returns a command that runs the built-in planner, with `sed` scripts applied to its requests and
/// responses.
fn build_filtered_planner(request_script: &str, response_script: &str) -> String {
    let program = env!("CARGO_BIN_EXE_rollcheck");
    format!(
        "sed -uE '{request_script}' | '{program}' plan \"$ROLLCHECK_PLANNER\" | sed -uE '{response_script}'"
    )
}

/// Returns a command that plans with `maxSurge` = `surge` when there are two old MachineSets.
fn build_excess_surge_planner(surge: u32) -> String {
    let script = format!(r#"/"old":\[[^]]*\}},\{{/s/"maxSurge":1/"maxSurge":{surge}/"#);
    build_filtered_planner(&script, "")
}

fn run_gate(roles: &str, command: &str, model: &str, flags: &[&str]) -> CommandOutput {
    let new = format!("cmd:{command}");
    run_rollcheck(&[&["diff", roles, &new, "-"], flags].concat(), model)
}

/// Returns the exit code, and the property names in the field `list` of the JSON report.
fn parse_changes(output: &CommandOutput, list: &str) -> (i32, Vec<String>) {
    let report: Value = output
        .stdout
        .parse()
        .unwrap_or_else(|_| panic!("{output:?}"));
    let changes = report[list].as_array().unwrap().iter();
    let names = changes.map(|change| change["property"].as_str().unwrap().to_owned());
    (output.code, names.collect())
}

const JSON_FLAGS: &[&str] = &["--format", "json"];

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn larger_bound_violation_fails_gate() {
    let worse = build_excess_surge_planner(3);
    let output = run_gate("capi-rolling", &worse, EDIT_MODEL, JSON_FLAGS);
    assert_eq!(
        parse_changes(&output, "worsened"),
        (1, vec!["surge-bound".into()])
    );

    let old = format!("cmd:{worse}");
    let reverse = run_rollcheck(
        &[&["diff", &old, "capi-rolling", "-"], JSON_FLAGS].concat(),
        EDIT_MODEL,
    );
    assert_eq!(
        parse_changes(&reverse, "improved"),
        (0, vec!["surge-bound".into()])
    );

    let equal = run_gate(
        "capi-rolling",
        &build_filtered_planner("", ""),
        EDIT_MODEL,
        JSON_FLAGS,
    );
    assert_eq!(
        parse_changes(&equal, "bothViolate"),
        (0, vec!["surge-bound".into()])
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn check_compares_external_planner_with_built_in() {
    let check =
        |command: &str| run_rollcheck(&["check", "-", "--planner-cmd", command], EDIT_MODEL);
    assert_eq!(check(&build_filtered_planner("", "")).code, 0);
    let worse = check(&build_excess_surge_planner(3));
    assert_eq!(worse.code, 1);
    assert!(
        worse
            .stdout
            .contains("worse than with the built-in planner (surge-bound)")
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn accepted_change_passes_and_further_regression_fails() {
    let model = EDIT_MODEL.replace("1..2", "3");
    let directory = tempfile::tempdir().unwrap();
    let out = directory.path().to_str().unwrap();
    let reviewed = build_excess_surge_planner(2);
    assert_eq!(
        run_gate("capi-rolling", &reviewed, &model, &["--out", out]).code,
        1
    );
    for name in ["diff.md", "diff.json"] {
        assert!(directory.path().join(name).exists(), "{name}");
    }

    let accepted = format!("{out}/accepted.yaml");
    let flags = [&["--accept", &accepted], JSON_FLAGS].concat();
    let again = run_gate("capi-rolling", &reviewed, &model, &flags);
    assert_eq!(
        parse_changes(&again, "accepted"),
        (0, vec!["surge-bound".into()])
    );
    let further = run_gate(
        "capi-rolling",
        &build_excess_surge_planner(3),
        &model,
        &flags,
    );
    assert_eq!(
        parse_changes(&further, "worsened"),
        (1, vec!["surge-bound".into()])
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn diff_stops_early_after_regression_in_large_state_space() {
    let model = "{system: machine-deployment, replicas: 100, environment: {staleCache: false}}";
    let faulty_planner = build_filtered_planner(
        r#"s/"maxSurge":1/"maxSurge":20/;s/"maxUnavailable":0/"maxUnavailable":20/"#,
        "",
    );
    let output = run_gate("capi-rolling", &faulty_planner, model, JSON_FLAGS);
    let report: Value = output.stdout.parse().unwrap();
    assert_eq!((output.code, &report["incomplete"]), (1, &1.into()));
    assert!(
        report["states"].as_u64().unwrap() < 300_000 && report["broken"][0]["shortest"].is_object()
    );
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn gate_detects_misread_request_fields() {
    let cases = [
        (
            r#"s/"available":[0-9]+,"ready":([0-9]+)/"available":\1/g"#,
            2,
            "readyBeforeAvailable: true",
            "availability-floor",
        ),
        (
            r#"s/,"(paused|newMissing)":true//g"#,
            2,
            "edits: 1, editKinds: pause",
            "stays-paused",
        ),
        (
            r#"/"paused"/s/^\{"replicas":3/{"replicas":2/"#,
            2,
            "edits: 2, editKinds: all, deletionOrder: unhealthy-first, availabilityLag: false",
            "converges",
        ),
        (
            r#"/"paused"/s/^\{"replicas":0/{"replicas":1/"#,
            1,
            "edits: 2, editKinds: all",
            "converges",
        ),
    ];
    for (script, replicas, environment, property) in cases {
        let model = format!(
            "{{system: machine-deployment, replicas: {replicas}, environment: {{{environment}, staleCache: false}}}}"
        );
        let output = run_gate(
            "capi-rolling",
            &build_filtered_planner(script, ""),
            &model,
            JSON_FLAGS,
        );
        let (code, broken) = parse_changes(&output, "broken");
        assert!(code == 1 && broken.contains(&property.into()), "{script}");
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn waiting_planner_passes_unless_it_deadlocks() {
    let program = env!("CARGO_BIN_EXE_rollcheck");
    let same_specs =
        r#"s/\{"spec":([0-9]+)[^}]*\}/\1/g; s/.*("new":[0-9]+,"old":\[[^]]*\]).*/{\1}/"#;
    let waits = format!(
        "while read -r request; do echo \"$request\" | case $request in
            *unobserved*) sed -E '{same_specs}' ;;
            *) '{program}' plan capi-rolling ;;
        esac; done"
    );
    let model = |cannot_create| {
        format!(
            "{{system: machine-deployment, replicas: 1, environment: {{edits: 1, cannotCreate: {cannot_create}, staleCache: false}}}}"
        )
    };
    let slower = run_gate("capi-rolling", &waits, &model(false), JSON_FLAGS);
    let report: Value = slower.stdout.parse().unwrap();
    assert_eq!(slower.code, 0);
    assert!(report["differingViews"].as_u64() > Some(0));

    let deadlocked = run_gate("capi-rolling", &waits, &model(true), JSON_FLAGS);
    assert_eq!(
        parse_changes(&deadlocked, "broken"),
        (1, vec!["converges".into()])
    );
}

#[test]
fn gate_detects_planner_error_on_unset_status() {
    let program = env!("CARGO_BIN_EXE_rollcheck");
    let command = format!(
        r#"while read -r line; do case "$line" in *statusUnset*) echo '{{"error":true}}' ;; *) echo "$line" | '{program}' plan capi-rolling ;; esac; done"#
    );
    let model = "{system: machine-deployment, environment: {staleCache: false}}";
    let output = run_gate("capi-rolling", &command, model, JSON_FLAGS);
    let (code, broken) = parse_changes(&output, "broken");
    assert!(code == 1 && broken.contains(&"planner-total".into()));
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn machine_set_controller_can_be_external() {
    let roles = "capi-rolling,capi-machineset";
    let equal = run_gate(
        roles,
        &build_filtered_planner("", ""),
        EDIT_MODEL,
        JSON_FLAGS,
    );
    assert_eq!(parse_changes(&equal, "broken"), (0, Vec::new()));

    let never_creates = build_filtered_planner("", r#"s/"create":[0-9]+/"create":0/"#);
    for roles in [roles, "capi-machineset"] {
        let output = run_gate(roles, &never_creates, EDIT_MODEL, JSON_FLAGS);
        assert_eq!(
            parse_changes(&output, "broken"),
            (1, vec!["converges".into()])
        );
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn shards_partition_combinations() {
    let combinations = |flags: &[&str]| {
        let output = run_gate(
            "capi-rolling",
            &build_filtered_planner("", ""),
            EDIT_MODEL,
            &[flags, JSON_FLAGS].concat(),
        );
        output.stdout.parse::<Value>().unwrap()["combinations"].as_u64()
    };
    assert_eq!(combinations(&[]), Some(2));
    assert_eq!(combinations(&["--shard", "0/2"]), Some(1));
    assert_eq!(combinations(&["--shard", "1/2"]), Some(1));
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn junit_and_markdown_report_failure_and_escape_names() {
    let model = EDIT_MODEL.replace("name: edit", "name: '<b>a|b</b>'");
    let render_report = |format| {
        let flags = ["--format", format];
        run_gate(
            "capi-rolling",
            &build_excess_surge_planner(3),
            &model,
            &flags,
        )
        .stdout
    };
    let junit = render_report("junit");
    let junit = roxmltree::Document::parse(&junit).unwrap();
    let mut failures = junit.descendants().filter(|n| n.has_tag_name("failure"));
    let case = failures.next().unwrap().parent().unwrap();
    assert!(case.attribute("name").unwrap().contains("surge-bound"));

    let markdown = render_report("markdown");
    assert!(markdown.contains("FAIL: the new planner worsens the violation of surge-bound\n"));
    let html = pulldown_cmark::Parser::new(&markdown).filter_map(|event| match event {
        pulldown_cmark::Event::Html(html) | pulldown_cmark::Event::InlineHtml(html) => Some(html),
        _ => None,
    });
    assert!(html.into_iter().all(|html| !html.contains("<b>a")));
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn markdown_is_truncated_to_comment_size_limit() {
    let model = EDIT_MODEL.replace("name: edit", &format!("name: {}", "n".repeat(40_000)));
    let planner = build_excess_surge_planner(3);
    let markdown = run_gate("capi-rolling", &planner, &model, &["--format", "markdown"]).stdout;
    assert!(markdown.contains("worsened: surge-bound") && markdown.contains("Output truncated"));
    assert!(markdown.len() <= 65_536, "{}", markdown.len());
}

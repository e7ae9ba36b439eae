//! Browser tests of `report.html`.

use std::process::Command;

use serde_json::{Value, json};

use crate::report::chromium::ReportViewer;
use crate::support::{disable_behaviours, run_rollcheck};

const SWEEP_MODEL: &str = "{name: sweep, system: machine-deployment, replicas: 2..4, invariants: {one: machines <= replicas, two: oldMachines > 0}}";
const PASSING_MODEL: &str = "{name: valid, system: deployment, replicas: 1}";
const EXPECTED_VIOLATION_MODEL: &str = "{name: tolerated, system: deployment, replicas: 2, expect: {terminating-within-surge: violated}}";

fn generate_report(arguments: &[&str], models: &[&str]) -> ReportViewer {
    ReportViewer::new(|out| {
        let arguments = [arguments, &["--out", out.to_str().unwrap()]].concat();
        let prepare_model = |model: &&str| match model.contains("system: machine-deployment") {
            true => disable_behaviours(model),
            false => model.to_string(),
        };
        let output = run_rollcheck(
            &arguments,
            &Vec::from_iter(models.iter().map(prepare_model)).join("\n---\n"),
        );
        assert!(output.code < 2, "{output:?}");
    })
}

fn generate_check_report(models: &[&str]) -> ReportViewer {
    generate_report(&["check", "-"], models)
}

fn get_text<'a>(page: &'a Value, key: &str) -> &'a str {
    page[key]
        .as_str()
        .unwrap_or_else(|| panic!("no {key} in {page}"))
}

/// Runs the replay command shown in `page` from `/`, and returns its exit code.
fn run_replay_command(page: &Value) -> Option<i32> {
    let script = format!(
        "rollcheck() {{ \"$0\" \"$@\"; }}; {}",
        get_text(page, "command")
    );
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_rollcheck")]);
    shell.current_dir("/").output().unwrap().status.code()
}

#[test]
#[ignore = "needs Chromium"]
fn browser_replay_command_works_after_directory_move() {
    let viewer = generate_check_report(&[SWEEP_MODEL]);
    assert_eq!(run_replay_command(&viewer.visit_page("", &[])[0]), Some(1));
}

#[test]
#[ignore = "needs Chromium"]
fn browser_history_restores_linked_step() {
    let link = "#entry=sweep&at=replicas%3D3&property=two&step=2";
    let actions = [
        ".grid td:last-child button",
        ".back",
        ".model:last-of-type",
        "back",
        "back",
    ];
    let page = generate_check_report(&[SWEEP_MODEL, PASSING_MODEL]).visit_page(link, &actions);
    assert!(get_text(&page[0], "position").starts_with("step 2 of"));
    assert_eq!(
        (&page[1]["at"], &page[3]["title"]),
        (&json!("in replicas=4"), &json!("valid"))
    );
    for key in ["address", "heading", "at", "position"] {
        assert!(page[0][key].is_string(), "{key}");
        assert_eq!(
            (&page[4][key], &page[5][key]),
            (&page[2][key], &page[0][key])
        );
    }
}

#[test]
#[ignore = "needs Chromium"]
fn browser_resolves_link_by_name_or_reports_missing_target() {
    let first = generate_check_report(&[SWEEP_MODEL])
        .visit_page("", &[".grid td:last-child button:last-child", ".back"])
        .remove(2);
    let (link, other) = (
        get_text(&first, "address"),
        SWEEP_MODEL.replace("sweep", "other"),
    );
    let later = generate_check_report(&[&other, &SWEEP_MODEL.replace("2..4", "3..5")]);
    let page = later.visit_page(link, &[]).remove(0);
    for key in ["title", "heading", "at", "position", "notice"] {
        assert_eq!(get_text(&page, key), get_text(&first, key));
    }
    for (link, expected_notice) in [
        ("#entry=lost", "lost"),
        (
            "#entry=sweep&at=replicas%3D2&property=two",
            "two with replicas=2",
        ),
        (
            "#entry=sweep&at=replicas%3D3&property=two&step=999",
            "step 999",
        ),
        ("#0/1/2", "older report"),
    ] {
        assert!(
            get_text(&later.visit_page(link, &[])[0], "notice").contains(expected_notice),
            "{link}"
        );
    }
}

#[test]
#[ignore = "needs Chromium"]
fn browser_shows_suggested_fix_before_trace() {
    let page = generate_report(&["check", "examples/ingress.yaml"], &[])
        .visit_page("", &[])
        .remove(0);
    let get_top_offset = |element: &str| page["tops"][element].as_f64().unwrap();
    assert!(
        page["noteLabels"]
            .as_array()
            .unwrap()
            .contains(&json!("passes with"))
    );
    assert!(
        get_top_offset("diagnosis") < get_top_offset("steps")
            && get_top_offset("diagnosis") < 600.0,
        "{page}"
    );
}

#[test]
#[ignore = "needs Chromium"]
fn browser_counts_and_filters_by_verdict() {
    let actions = [
        "type:violated",
        "type:terminating",
        "type:holds",
        "type:",
        ".count.bad",
    ];
    let page = generate_check_report(&[PASSING_MODEL, EXPECTED_VIOLATION_MODEL, SWEEP_MODEL])
        .visit_page("", &actions);
    assert_eq!(
        page[0]["counts"],
        json!(["✗1 failing", "!1 expected or upstream race", "✓1 passing"])
    );
    assert_eq!(page[0]["icons"], json!(["✗", "!", "✓"]));
    let listed: Vec<_> = page[1..]
        .iter()
        .map(|snapshot| &snapshot["listed"])
        .collect();
    let all = ["sweep", "tolerated", "valid"];
    assert_eq!(
        json!(listed),
        json!([all[..2], ["tolerated"], ["valid"], all, ["sweep"]])
    );
}

#[test]
#[ignore = "needs Chromium"]
fn browser_scrolls_selection_into_view() {
    let tall = "{name: tall, system: machine-deployment, replicas: 1..16, maxSurge: 1..16, expect: {two: violated}, invariants: {two: machines == replicas}}";
    let mut models = vec![SWEEP_MODEL; 30];
    models.push(tall);
    let viewer = generate_report(&["check", "-", "--max-states", "300"], &models);
    let link = "#entry=tall&at=replicas%3D1%2C+maxSurge%3D16&property=two";
    let in_view = viewer.visit_page(link, &[]).remove(0)["inView"].take();
    assert!(in_view[0] == true && in_view[1] == true, "{in_view}");
    let long = generate_check_report(&[&SWEEP_MODEL.replace("2..4", "12")]);
    assert_eq!(
        long.visit_page("#entry=sweep&property=two&step=30", &[])[0]["inView"][2],
        true
    );
}

#[test]
#[ignore = "needs Chromium"]
fn browser_lists_each_counterexample_of_cell() {
    let page = generate_check_report(&[SWEEP_MODEL])
        .visit_page("", &[".grid td:last-child button:last-child", ".tab"]);
    // The invariant `one` is abbreviated as `N`, because the letter `O` resembles the digit `0`.
    assert_eq!(page[0]["cells"], json!(["NT", "NT", "NT"]));
    assert_eq!(page[1]["tabs"], json!(["one", "two"]));
    assert!(get_text(&page[1], "heading").starts_with("two violated"));
    assert!(get_text(&page[2], "heading").starts_with("one violated"));
    assert_eq!(page[2]["at"], "in replicas=4");
}

#[test]
#[ignore = "needs Chromium"]
fn browser_uses_unique_glyph_per_status() {
    let model = "models/cluster-upgrade/in-place-13876.yaml";
    let viewer = generate_report(&["check", model, "--set", "detail=machines"], &[]);
    let mut glyphs = viewer.visit_page("", &[])[0]["glyphs"]
        .as_array()
        .unwrap()
        .clone();
    let count = glyphs.len();
    glyphs.sort_by_key(Value::to_string);
    glyphs.dedup();
    assert!(count > 4 && glyphs.len() == count, "{glyphs:?}");
}

#[test]
#[ignore = "needs Chromium"]
fn browser_fits_mobile_viewport_without_breaking_file_names() {
    let paths = [
        "examples/ingress.yaml",
        "models/run-levels/late-definition-3010.yaml",
        "models/cluster-upgrade/in-place-13876.yaml",
    ];
    let viewer = generate_report(&[&["check", "-"][..], &paths].concat(), &[SWEEP_MODEL]);
    let actions = [2, 3, 4, 5].map(|index| format!(".model:nth-child({index})"));
    let actions = actions.each_ref().map(String::as_str);
    for page in viewer.visit_mobile_page(&actions) {
        assert_eq!(page["widths"][0], 390);
        assert!(
            page["widths"][1].as_u64().unwrap() <= 390 && page["wrappedWords"] == 0,
            "{page}"
        );
    }
    assert!(
        viewer
            .visit_page("", &actions)
            .iter()
            .all(|page| page["wrappedWords"] == 0)
    );
}

#[test]
#[ignore = "needs Chromium"]
fn browser_shows_diff_and_replays_with_external_planner() {
    let planner = format!(
        "cmd:'{}' plan capi-rolling@before-13020",
        env!("CARGO_BIN_EXE_rollcheck")
    );
    let model = "{system: machine-deployment, replicas: 3, maxUnavailable: 1, startUnavailable: all, environment: {brokenTemplate: true}}";
    let viewer = generate_report(&["diff", "capi-rolling", &planner, "-"], &[model]);
    let page = viewer.visit_page("", &[".model:last-of-type"]);
    assert!(
        get_text(&page[0], "title").starts_with("broken: "),
        "{}",
        page[0]
    );
    assert!(get_text(&page[0], "command").contains("--planner-cmd"));
    assert_eq!(run_replay_command(&page[0]), Some(1));
    assert_eq!(
        page[1]["listings"],
        json!([
            "Smallest request with different plans",
            "capi-rolling",
            planner
        ])
    );
}

#[test]
#[ignore = "needs Chromium"]
fn browser_opens_audit_at_violating_step() {
    let files = std::fs::read_dir("tests/data/cluster/watches/rollover-r3-n3").unwrap();
    let events: String = files
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    let tighter = events.replace("\"maxSurge\":\"25%\"", "\"maxSurge\":0");
    assert_ne!(tighter, events);
    let page = generate_report(&["audit", "-"], &[&tighter])
        .visit_page("", &[])
        .remove(0);
    let step = get_text(&page, "position").split(' ').nth(1).unwrap();
    assert_eq!(page["verdicts"][0], format!("✗violated at step {step}"));
    assert!(
        page["annotations"]
            .to_string()
            .contains("surge-bound is violated")
    );
    assert!(!page["times"].as_array().unwrap().is_empty());
}

#[test]
#[ignore = "needs Chromium"]
fn browser_shows_upstream_race_with_cause() {
    let page = generate_check_report(&[&crate::harness::fallback::build_machine_deployment(2)])
        .visit_page("", &[])
        .remove(0);
    assert!(
        page["verdicts"]
            .to_string()
            .contains("upstream race, not caused by this manifest: "),
        "{page}"
    );
    assert!(
        page["noteLabels"]
            .as_array()
            .unwrap()
            .contains(&json!("requires"))
    );
    assert!(!page["icons"].as_array().unwrap().contains(&json!("✗")));
}

#[test]
#[ignore = "needs Chromium"]
fn browser_shows_reported_availability_and_bound_formula() {
    let model = "{system: machine-deployment, replicas: 2, environment: {failures: 1}, invariants: {up: available >= 2}}";
    let page = generate_check_report(&[model]).visit_page("#property=up", &["key:Home"]);
    assert_eq!(page[0]["reported"][0], "2");
    assert_eq!(
        page[0]["formulas"][1],
        "= replicas 2 - maxUnavailable 0 - 1 failed"
    );
    assert_eq!(page[1]["formulas"][1], "= replicas 2 - maxUnavailable 0");
}

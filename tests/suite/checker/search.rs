//! Searches of built-in systems: threads, limits and the JSON report.

use serde_json::{Value, json};

use crate::support::{CommandOutput, run_rollcheck};

/// Has two violations, and a frontier large enough to use a second thread.
const VIOLATING_MODEL: &str = "{system: machine-deployment, replicas: 3, maxUnavailable: 1, environment: {deletionOrder: unhealthy-first, revisionLag: false, availabilityLag: false, staleCache: false, failures: 1, edits: 1}}";
const PASSING_MODEL: &str = "{system: machine-deployment, replicas: 8, maxSurge: 3, environment: {failures: 1, deletionOrder: unhealthy-first, revisionLag: false, staleCache: false}}";

fn run_json_check(model: &str, flags: &[&str]) -> (CommandOutput, Value) {
    let output = run_rollcheck(
        &[&["check", "-", "--format", "json"], flags].concat(),
        model,
    );
    let mut check = output.stdout.parse::<Value>().unwrap()["checks"][0].take();
    check["seconds"].take();
    check["engine"].take();
    (output, check)
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn results_do_not_depend_on_threads_or_engine() {
    for flags in [
        &["--no-reduce"][..],
        &["--no-reduce", "--max-states", "30000"],
        &[],
    ] {
        let run_with = |extra_flags: [&str; 2]| {
            run_json_check(VIOLATING_MODEL, &[flags, &extra_flags].concat()).1
        };
        let single_threaded = run_with(["--threads", "1"]);
        assert_eq!(single_threaded["properties"][0]["verdict"], "violated");
        assert_eq!(run_with(["--threads", "2"]), single_threaded);
        assert_eq!(run_with(["--threads", "5"]), single_threaded);
        assert_eq!(run_with(["--engine", "stateright"]), single_threaded);
    }
}

#[test]
fn every_limit_gives_incomplete_and_exit_3() {
    assert_eq!(run_json_check(PASSING_MODEL, &[]).0.code, 0);
    for engine in ["graph", "stateright", "both"] {
        for (flag, value, expected_limit) in [
            ("--max-states", "100", "states"),
            ("--max-memory", "20KiB", "memory"),
            ("--timeout", "0s", "time"),
        ] {
            let (output, check) = run_json_check(PASSING_MODEL, &["--engine", engine, flag, value]);
            assert_eq!((output.code, &check["cut"]), (3, &json!(expected_limit)));
            let properties = check["properties"].as_array().unwrap();
            assert!(
                properties
                    .iter()
                    .all(|property| property["verdict"] == "incomplete")
            );
        }
    }
    let text = run_rollcheck(&["check", "-", "--max-states", "100"], PASSING_MODEL).stdout;
    assert!(
        text.contains("rollcheck simulate") && !text.contains("holds"),
        "{text}"
    );
}

#[test]
fn state_limit_equal_to_state_count_is_exhaustive() {
    let states = run_json_check(PASSING_MODEL, &[]).1["states"]
        .as_u64()
        .unwrap();
    let code = |limit: u64| {
        run_json_check(PASSING_MODEL, &["--max-states", &limit.to_string()])
            .0
            .code
    };
    assert_eq!((code(states), code(states - 1)), (0, 3));
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn exit_codes_follow_expectations() {
    let code = |keys: &str, flags: &[&str]| {
        let model = format!("{{system: machine-deployment, {keys}}}");
        run_rollcheck(&[&["check", "-"], flags].concat(), &model).code
    };
    let (edit, expect) = ("environment: {edits: 1}", "expect: {surge-bound: violated}");
    assert_eq!(code(edit, &[]), 1);
    assert_eq!(code(edit, &["--max-states", "100"]), 1);
    assert_eq!(code(&format!("{edit}, {expect}"), &[]), 0);
    assert_eq!(code(expect, &[]), 1);
    assert_eq!(code(expect, &["--set", "replicas=2"]), 0);
    assert_eq!(code(expect, &["--planner", "capi-rolling"]), 0);
    assert_eq!(code(expect, &["--max-states", "2"]), 3);
    assert_eq!(code("expect: {finishes: unreached}", &[]), 1);
    assert_eq!(code("maxSurge: 0", &[]), 2);
    assert_eq!(code("maxSurge: 0..1", &[]), 0);
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn expectation_of_unchecked_property_is_rejected() {
    let check = |keys: &str, flags: &[&str]| {
        let model =
            format!("{{system: machine-deployment, expect: {{remediates: reached}}, {keys}}}");
        run_rollcheck(&[&["check", "-"], flags].concat(), &model)
    };
    let unchecked_model = "system: machine-deployment\nreplicas: 1..2\nexpect:\n  converges: holds\n  remediates: reached\n";
    for flags in [&[][..], &["--shard", "0/2"]] {
        let output = run_rollcheck(&[&["check", "-"], flags].concat(), unchecked_model);
        assert_eq!((output.code, output.stdout.as_str()), (2, ""));
        assert!(
            output.stderr.contains("stdin:5: `expect` lists remediates"),
            "{output:?}"
        );
    }
    let sweep = "environment: {failures: 0..1}";
    assert_eq!(check(sweep, &[]).code, 0);
    assert_eq!(check(sweep, &["--shard", "0/2"]).code, 0);
    for format in ["text", "junit", "markdown"] {
        let output = check(
            sweep,
            &["--set", "environment.failures=0", "--format", format],
        );
        assert!(
            output.code == 0 && output.stdout.contains("lists remediates"),
            "{output:?}"
        );
    }
}

#[test]
fn expectation_enables_optional_property() {
    let code = |keys: &str| {
        run_rollcheck(
            &["check", "-"],
            &format!("{{system: deployment, replicas: 2, {keys}}}"),
        )
        .code
    };
    let expect = "expect: {terminating-within-surge: holds}";
    assert_eq!(code(""), 0);
    assert_eq!(code(expect), 1);
    assert_eq!(
        code(&format!(
            "{expect}, promises: {{terminating-within-surge: false}}"
        )),
        2
    );
}

#[test]
fn json_report_has_documented_fields() {
    let output = run_rollcheck(&["check", "-", "--format", "json"], VIOLATING_MODEL);
    let report: Value = output.stdout.parse().unwrap();
    let check = &report["checks"][0];
    assert_eq!(report["formatVersion"], 1);
    assert_eq!(check["config"]["maxSurge"], 1);
    assert!(
        ["states", "transitions", "seconds"]
            .iter()
            .all(|key| check[key].is_number())
    );
    assert_eq!(
        check["witnesses"][0],
        json!({"name": "reaches-surge", "verdict": "reached"})
    );
    let trace = &check["properties"][0]["trace"];
    assert_eq!(trace.get("loopStart"), Some(&Value::Null));
    assert!(
        ["actor", "action", "state"]
            .iter()
            .all(|key| !trace["steps"][0][key].is_null())
    );
}

#[test]
fn empty_shard_is_rejected() {
    assert_eq!(
        run_rollcheck(&["check", "-", "--shard", "1/2"], PASSING_MODEL).code,
        2
    );
}

#[test]
fn set_flag_applies_to_models_with_that_key() {
    let models = "system: machine-deployment\n---\nsystem: deployment";
    let output = run_rollcheck(&["check", "-", "--set", "nodes=3"], models);
    assert_eq!(
        (
            output.code,
            output.stdout.matches("--set nodes is ignored").count()
        ),
        (0, 1)
    );
    assert_eq!(
        run_rollcheck(&["check", "-", "--set", "knots=3"], models).code,
        2
    );
}

#[test]
fn closed_pipes_do_not_change_exit_code() {
    let bundled = "models/machine-deployment/surge-342.yaml";
    for (arguments, code) in [
        (&["check", bundled][..], 0),
        (&["check", "missing.yaml"], 2),
        (&["completions", "bash"], 0),
    ] {
        let closed = || std::io::pipe().unwrap().1;
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_rollcheck"));
        let status = command
            .args(arguments)
            .stdout(closed())
            .stderr(closed())
            .status();
        assert_eq!(status.unwrap().code(), Some(code), "{arguments:?}");
    }
}

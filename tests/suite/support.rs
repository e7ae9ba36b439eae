//! Helpers shared by the test modules.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock};

use rollcheck::checker::{self, Model, RunBudget, SearchOptions};
use rollcheck::harness::Registry;
use rollcheck::harness::{CheckReport, JobRunner, RunInputs};
use rollcheck::input::{CliOverrides, InputError, SourceFile};
use rollcheck::model::{Findings, System};
use rollcheck::planner::{Planner, PlannerKind, PlannerSet, RequestVisitor};

pub static REGISTRY: LazyLock<Registry> =
    LazyLock::new(|| Registry::new(rollcheck::BUILT_IN_SYSTEMS));

/// Options for a search of the full state graph.
pub const UNREDUCED: SearchOptions = SearchOptions {
    reduce: false,
    ..SearchOptions::DEFAULT
};

/// Resolves `path` in the directory of full recordings, which is not part of the repository. Tests
/// that call this are `#[ignore]`d.
pub fn resolve_shared_path(path: &str) -> PathBuf {
    let default_directory = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared");
    let directory =
        std::env::var_os("ROLLCHECK_SHARED").map_or_else(default_directory, PathBuf::from);
    directory.join(path)
}

/// Loads `text` as a model file or manifest named `test.yaml`.
pub fn load_inputs(text: &str) -> Result<RunInputs, InputError> {
    let source = SourceFile {
        name: "test.yaml".to_owned(),
        bytes: text.into(),
    };
    REGISTRY.load_sources([source], &CliOverrides::default())
}

/// Checks every model and manifest in `text`.
pub fn check_inputs(text: &str, options: SearchOptions) -> CheckReport {
    let inputs = load_inputs(text).unwrap_or_else(|error| panic!("{error}"));
    JobRunner::default().run_checks(&inputs, |configured, budget| {
        configured.check_properties(options, budget)
    })
}

/// Checks `text`, which must expand to exactly one combination.
pub fn check_model(text: &str) -> Findings {
    let mut report = check_inputs(text, SearchOptions::default());
    assert_eq!(report.checks.len(), 1);
    report.checks.remove(0).findings
}

/// Checks `S` with `planner`. The search is limited to 20,000 states, because faulty planners can
/// have huge state graphs.
pub fn check_system<S: System>(
    config: &S::Config,
    planner: impl Into<PlannerSet>,
    options: SearchOptions,
) -> Findings {
    let model = Model::<S>::new(config, planner).expect("the configuration is valid");
    let budget = RunBudget::new(Some(20_000), RunBudget::DEFAULT_MEMORY, None);
    checker::check_model(&Arc::new(model), options, &Arc::new(budget))
}

pub fn list_violated_properties(findings: &Findings) -> Vec<&str> {
    findings.iter_violated().collect()
}

/// Formats each step of the counterexample to `property` as its actor and action.
pub fn format_trace_steps(findings: &Findings, property: &str) -> Vec<String> {
    let trace = findings.get(property).unwrap().trace.as_ref().unwrap();
    let trace_steps = trace.steps.iter().map(|step| &step.description);
    trace_steps
        .map(|step| format!("{} {}", step.actor, step.action))
        .collect()
}

/// Formats each property and witness as its name and verdict.
pub fn format_verdicts(findings: &Findings) -> Vec<String> {
    let all_findings = findings.properties.iter().chain(&findings.witnesses);
    all_findings
        .map(|finding| format!("{} {}", finding.name, finding.verdict))
        .collect()
}

#[derive(Debug)]
pub struct CommandOutput {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs the binary in `CARGO_MANIFEST_DIR`.
pub fn run_rollcheck(arguments: &[&str], stdin: &str) -> CommandOutput {
    run_rollcheck_with_env(&[], arguments, stdin)
}

/// Runs the binary with `variables` added to its environment.
pub fn run_rollcheck_with_env(
    variables: &[(&str, &str)],
    arguments: &[&str],
    stdin: &str,
) -> CommandOutput {
    let mut child = Command::new(env!("CARGO_BIN_EXE_rollcheck"))
        .args(arguments)
        .envs(variables.iter().copied())
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut pipe = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        // A command may exit without reading stdin, so write errors are ignored.
        scope.spawn(move || pipe.write_all(stdin.as_bytes()).ok());
        child.wait_with_output().unwrap()
    });
    CommandOutput {
        code: output.status.code().expect("no signal ended it"),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// Returns the serialized planner requests that `system` makes in `state`.
pub fn collect_request_json<S: System>(system: &S, state: &S::State) -> Vec<serde_json::Value> {
    struct RequestCollector(Vec<serde_json::Value>);
    impl RequestVisitor for RequestCollector {
        fn visit_request<K: PlannerKind>(
            &mut self,
            _: &Planner<K>,
            view: impl FnOnce() -> K::View,
        ) {
            self.0.push(serde_json::to_value(view()).unwrap());
        }
    }
    let mut collector = RequestCollector(Vec::new());
    system.collect_requests(state, &mut collector);
    collector.0
}

/// Returns the first planner request in `state`, deserialized as the planner's `View`.
pub fn get_first_view<S: System, View: serde::de::DeserializeOwned>(
    system: &S,
    state: &S::State,
) -> Option<View> {
    let request = collect_request_json(system, state).into_iter().next()?;
    serde_json::from_value(request).ok()
}

/// The `environment` keys that disable all optional Cluster API races and lags.
const DISABLED_BEHAVIOURS: &str = "deletionOrder: unhealthy-first, revisionLag: false, earlyDeletes: false, availabilityLag: false, staleCache: false";

/// Adds `DISABLED_BEHAVIOURS` to `model`, which must be in YAML flow style.
pub fn disable_behaviours(model: &str) -> String {
    match model.split_once("environment: {") {
        Some((before, after)) => format!("{before}environment: {{{DISABLED_BEHAVIOURS}, {after}"),
        None => model.replacen(
            '{',
            &format!("{{environment: {{{DISABLED_BEHAVIOURS}}}, "),
            1,
        ),
    }
}

/// Returns every planner name but `reconcilers`, which has no built-in version.
pub fn list_built_in_planners() -> Vec<&'static str> {
    let mut names = REGISTRY.list_planner_names();
    names.retain(|&name| name != "reconcilers");
    names
}

/// Iterates over every system but `reconcilers`, whose models come from an external suite.
pub fn iter_bundled_systems() -> impl Iterator<Item = &'static rollcheck::SystemPlugin> {
    let systems = rollcheck::BUILT_IN_SYSTEMS.iter();
    systems.filter(|system| system.name != "reconcilers")
}

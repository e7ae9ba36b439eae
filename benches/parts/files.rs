//! Benchmarks of manifest parsing and report formatting.

use crate::REGISTRY;
use criterion::{Criterion, Throughput};
use rollcheck::checker::SearchOptions;
use rollcheck::harness::{JobRunner, RunInputs, RunResult};
use rollcheck::input::{CliOverrides, SourceFile};
use rollcheck::report::text::Verbosity;
use rollcheck::report::{OutputFormat, SavedFiles, save_result, write_result};

fn load_inputs(text: &str) -> RunInputs {
    let source = SourceFile {
        name: "bench.yaml".to_owned(),
        bytes: text.into(),
    };
    REGISTRY
        .load_sources([source], &CliOverrides::default())
        .unwrap()
}

fn build_manifest(index: usize) -> String {
    format!(
        "---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: workers-{index}
spec:
  clusterName: bench
  replicas: ${{WORKERS:=3}}
  rollout:
    strategy:
      rollingUpdate: {{maxSurge: 25%, maxUnavailable: 1}}
  template:
    spec:
      clusterName: bench
      version: v1.34.0
"
    )
}

pub fn bench_input_loading(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("read");
    for count in [1, 100] {
        let text: String = (0..count).map(build_manifest).collect();
        assert_eq!(load_inputs(&text).sweeps.len(), 3 * count);
        group.throughput(Throughput::Bytes(text.len() as u64));
        group.bench_function(format!("{count} manifests"), |bencher| {
            bencher.iter(|| load_inputs(&text))
        });
    }
}

/// Formats a sweep of 24 combinations, most of which have a counterexample.
pub fn bench_report(criterion: &mut Criterion) {
    let model = "{system: machine-deployment, replicas: 1..3, maxSurge: 0..2, maxUnavailable: 0..2, environment: {edits: 1}}";
    let report = JobRunner::default().run_checks(&load_inputs(model), |configured, budget| {
        configured.check_properties(SearchOptions::default(), budget)
    });
    let (result, saved) = (RunResult::Check(&report), SavedFiles::default());
    for (name, format) in [
        ("text", OutputFormat::Text),
        ("json", OutputFormat::Json),
        ("junit", OutputFormat::Junit),
        ("markdown", OutputFormat::Markdown),
    ] {
        let write = || write_result(result, format, Verbosity::Full, &saved, &mut Vec::new());
        criterion.bench_function(&format!("report/{name}"), |bencher| {
            bencher.iter(|| write().unwrap())
        });
    }
    let save = || save_result(result, tempfile::tempdir()?.path(), &REGISTRY);
    criterion.bench_function("report/html and trace files", |bencher| {
        bencher.iter(|| save().unwrap())
    });
}

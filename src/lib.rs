//! Model checking and fuzzing for rollout algorithms.
//!
//! This library checks a state machine of your own: implement [`System`], and pass its
//! [`SystemPlugin`] to [`run_cli`] to get every `rollcheck` command, or call [`check`].
//!
//! ```no_run
#![doc = include_str!("../examples/custom_system.rs")]
//! ```
//!
//! Model files and manifests can be checked from Rust too:
//!
//! ```
//! let model = "
//! system: machine-deployment
//! planner: capi-rolling@before-13020
//! replicas: 3
//! maxUnavailable: 1
//! startUnavailable: all
//! environment: {brokenTemplate: true, staleCache: false}
//! ";
//! let findings = rollcheck::check_text(model)?;
//! assert_eq!(findings[0].verdict("halts-when-broken"), Some(rollcheck::Verdict::Violated));
//! # Ok::<(), rollcheck::InputError>(())
//! ```
//!
//! The items on this page are the public interface. The hidden modules serve tests, benchmarks and
//! fuzz targets, and may change in any release.

// The layers, lowest first. Each imports only earlier ones; see docs/architecture.md.
#[doc(hidden)]
pub mod formatting;

#[doc(hidden)]
pub mod planner;

#[doc(hidden)]
pub mod model;

#[doc(hidden)]
pub mod checker;

#[doc(hidden)]
pub mod input;

#[doc(hidden)]
pub mod kubernetes;

#[doc(hidden)]
pub mod harness;

#[doc(hidden)]
pub mod report;

mod cli;

#[doc(hidden)]
pub mod systems;

#[doc(inline)]
pub use self::{
    cli::run_cli,
    harness::SystemPlugin,
    input::InputError,
    model::{
        ApiWrite, Behaviour, BoundedMetric, CONVERGES, Codec, Column, ConfigError, Execution,
        ExecutionOf, FieldChange, Finding, Findings, Fix, InstanceGroup, InstanceStatus,
        PLANNER_TOTAL, Progress, Property, PropertyMonitor, ReducedEdges, Reduction, Shrinkable,
        ShrinkableKey, StateSnapshot, System, Trace, TraceDescriber, TraceDescription, TraceStep,
        Verdict, WriteVerb, bits_for,
    },
    planner::{
        Planner, PlannerError, PlannerKind, PlannerPlugin, PlannerSet, PlannerVersion, ReasonSink,
        ReasonSubject, RequestVisitor,
    },
    systems::PLUGINS as BUILT_IN_SYSTEMS,
};

// Only the `parts` benchmark uses this optional dependency.
#[cfg(feature = "criterion")]
use criterion as _;

use self::checker::SearchOptions;

/// Checks every property of `S` in the configuration `config`.
pub fn check<S: System>(config: S::Config) -> Result<Findings, ConfigError> {
    let configured = checker::configure_system::<S>(config, PlannerSet::default())?;
    Ok(configured.check_properties(SearchOptions::DEFAULT, &Default::default()))
}

/// Checks each combination in `text`, a model file or manifest for the built-in systems.
pub fn check_text(text: &str) -> Result<Vec<Findings>, InputError> {
    let source = input::SourceFile {
        name: "text".to_owned(),
        bytes: text.into(),
    };
    let registry = harness::Registry::new(BUILT_IN_SYSTEMS);
    let inputs = registry.load_sources([source], &Default::default())?;
    let report = harness::JobRunner::default().run_checks(&inputs, |configured, budget| {
        configured.check_properties(SearchOptions::DEFAULT, budget)
    });
    Ok(Vec::from_iter(
        report.checks.into_iter().map(|check| check.findings),
    ))
}

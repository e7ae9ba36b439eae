//! Lists the assumptions behind the `run-levels` verdicts.

use super::config::{Config, RunLevelPolicy};
use super::payload::TaskKind;
use super::planner::SyncMode;
use super::{RunLevels, policy};
use crate::formatting::{format_count, format_list};

pub fn list_assumptions(system: &RunLevels, config: &Config) -> Vec<String> {
    let (payload, environment) = (&system.payload, config.environment);
    let mode = match config.mode {
        SyncMode::Update => "an update",
        SyncMode::Install => "an install",
        SyncMode::Reconcile => "a reconcile",
    };
    let manifests = format_count(payload.tasks.len(), "manifest");
    let workers = format_count(system.get_worker_limit(config.mode), "worker");
    let mut assumptions = vec![
        format!("{mode} of {manifests} with {workers}"),
        format_count(system.rules.orderings.len(), "ordering constraint"),
        format_count(environment.failures, "failure"),
        format_count(environment.deadlines, "sync timeout"),
        "a rollout completes once its dependencies exist".to_owned(),
    ];
    if payload.has_profiles {
        assumptions.push(format!("profile {}", config.profile));
    }
    if payload.has_profiles || payload.filtered_count > 0 {
        let (set, count) = (config.feature_set, payload.filtered_count);
        let filtered = format_count(count, "manifest");
        assumptions.push(format!("feature set {set:?}, {filtered} filtered out"));
    }
    if system.rules.has_dependencies && config.mode != SyncMode::Install {
        let source = match config.previous_manifests {
            Some(_) => "the previous release has it",
            None => "listed in `existing`",
        };
        let novelty = "every dependency is new in this release";
        assumptions.push(format!("{novelty}, unless {source}"));
    }
    if payload.iter_tasks_of(TaskKind::Operator).next().is_some() {
        let text = "ClusterOperators report the new version once their workloads are rolled out";
        assumptions.push(text.to_owned());
    }
    if !config.reports_early.is_empty() && config.mode != SyncMode::Install {
        let selectors = format_list(&config.reports_early);
        assumptions.push(format!("except those in reportsEarly: {selectors}"));
    }
    if config.policy == RunLevelPolicy::None {
        assumptions.extend(policy::list_naming_violations(payload));
    }
    assumptions
}

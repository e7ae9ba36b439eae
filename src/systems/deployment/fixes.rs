//! Suggested fixes for a stuck rollout, and the behaviours that a violation may depend on.

use super::config::{Autoscaler, Config};
use super::migration::Migration;
use crate::kubernetes::rollout::{IntOrPercent, strategy::StrategyType};
use crate::model::{Behaviour, Fix};

impl Config {
    pub(super) fn suggest_fixes(&self) -> Vec<Fix<Self>> {
        let mut fixes = Vec::new();
        if self.migration == Migration::TwoStep {
            let mut fix = self.create_fix("migration", "migration two-step-observed");
            fix.config.migration = Migration::TwoStepObserved;
            fixes.push(fix);
        }
        let (scheduling, replicas) = (&self.scheduling, self.replicas as u16);
        let required_nodes = self.replicas + self.start.count_excluding_nodes();
        for fix in scheduling.suggest_fixes(self.get_node_count(), required_nodes, replicas) {
            fixes.push(fix.map_config(|(scheduling, nodes)| Self {
                scheduling,
                nodes: Some(nodes),
                ..self.clone()
            }));
        }
        // Only the first passing fix per key is reported. Recreate causes downtime, so it comes
        // last under the key `to`. With volumes it is the usual fix, so it gets a separate key.
        if self.requires_surge(replicas) {
            let mut fix = self.create_fix("to", "maxUnavailable 1");
            fix.config.to.max_unavailable = IntOrPercent::Count(1);
            fixes.push(fix);
        }
        if !self.to.is_recreate() && *scheduling != Default::default() {
            let has_volumes = !scheduling.pod.volumes.is_empty();
            let key = if has_volumes { "to.strategy" } else { "to" };
            let mut fix = self.create_fix(key, "Recreate");
            fix.config.to.strategy = StrategyType::Recreate;
            fixes.push(fix);
        }
        fixes
    }

    fn create_fix(&self, key: &'static str, change: &str) -> Fix<Self> {
        Fix {
            key,
            change: change.to_owned(),
            config: self.clone(),
        }
    }

    pub(super) fn list_behaviours(&self) -> Vec<Behaviour<Self>> {
        let (environment, mut behaviours) = (&self.environment, Vec::new());
        let has_replica_range = environment.autoscaler.is_some_and(|hpa| hpa.min < hpa.max);
        if environment.edits > 0 && has_replica_range {
            behaviours.push(Behaviour {
                key: "environment.autoscaler",
                cause: "the autoscaler changes replicas during the rollout",
                is_stale_cache: false,
                disable: |config: &mut Self| {
                    let [min, max] = [config.replicas as u16; 2];
                    config.environment.autoscaler = Some(Autoscaler { min, max });
                },
            });
        }
        if environment.has_stale_caches() {
            behaviours.push(Behaviour {
                key: "environment.staleCache",
                cause: "a controller reads a stale status from its informer cache",
                is_stale_cache: true,
                disable: |config: &mut Self| config.environment.stale_cache = Some(false),
            });
        }
        behaviours
    }
}

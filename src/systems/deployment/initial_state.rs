//! Builds the scheduler and the initial state, from a fully rolled out Deployment or a live state.

use super::state::{MigrationStage, ReplicaSet, State};
use super::{Config, Deployment, InitialReplicaSet};
use crate::kubernetes::rollout::revisions::Revision;
use crate::kubernetes::rollout::{bounds::BoundRelaxation, edits::DesiredState, pods::Phase};
use crate::kubernetes::scheduler::{NodeGroups, Placement, PodExclusions};
use crate::kubernetes::scheduler::{Scheduler, WorkloadParams};
use crate::model::ConfigError;

impl Config {
    pub fn build_scheduler(&self, revision_count: u8) -> Result<Scheduler, ConfigError> {
        let (start, tracks_endpoints) = (&self.start, self.promises.node_keeps_endpoint);
        let mut placements: Vec<_> = start.sets.iter().map(|set| set.placement).collect();
        placements.extend((!start.is_live()).then_some(self.from.placement));
        placements.resize(revision_count.into(), self.to.placement);
        let mut exclusions = PodExclusions::from_placements(&placements);
        for (set, rule) in (0..).zip(&mut exclusions) {
            // Between live ReplicaSets, `repels` and `shares_ports_with` override `placement`.
            if let Some(live) = start.sets.get(usize::from(set)) {
                for other in 0..start.sets.len() as Revision {
                    let repels = live.repels.contains(&other);
                    let shares_ports = live.shares_ports_with.contains(&other);
                    rule.anti_affinity.set_membership(other, repels);
                    rule.port_conflicts.set_membership(other, shares_ports);
                }
            }
            // The scheduler may ignore a preferred affinity, so it is modelled only for
            // `node-keeps-endpoint`, the one property that depends on it.
            let placement = placements[usize::from(set)];
            if tracks_endpoints && placement == Placement::AntiAffinitySameRevision {
                rule.preferred_affinity =
                    (0..revision_count).filter(|&other| other != set).collect();
            }
        }
        let mut live_nodes = start.nodes.clone();
        for node in &mut live_nodes {
            let excluded = &mut node.excluded_revisions;
            if excluded.contains(&start.get_current_revision()) {
                excluded.extend(start.sets.len() as Revision..revision_count);
            }
        }
        let workload = WorkloadParams {
            exclusions: &exclusions,
            nodes: self.get_node_count(),
            replicas: self.replicas as u16,
            snapshot: start.is_live().then_some(&live_nodes),
            max_pods: self.compute_max_pods(),
            disables_pooling: tracks_endpoints || start.count_excluding_nodes() > 0,
        };
        Scheduler::new(&self.scheduling, workload)
    }
}

impl Deployment {
    pub(super) fn build_initial_state(&self, nodes: &NodeGroups) -> State {
        let (start, replicas) = (&self.config.start, self.config.replicas as u16);
        let mut state = State {
            nodes: nodes.map(|mut node| {
                node.keeps_endpoint = self.config.promises.node_keeps_endpoint
                    && node.count_pods_in(Phase::Ready) > 0;
                node
            }),
            desired: DesiredState::new(replicas, self.config.environment.to_edits()),
            relaxation: BoundRelaxation::new(replicas, 0),
            fault_budget: self.config.environment.to_fault_budget(),
            replica_sets: Default::default(),
            writes: Default::default(),
            stage: MigrationStage::NotStarted,
            is_strategy_changing: false,
        };
        if !start.is_live() {
            let created = replicas.min(self.scheduler.count_admissible_pods(0, |_| 0));
            let pending = created.saturating_sub(state.nodes.count_pods(0, Phase::Ready));
            let first = InitialReplicaSet {
                spec: replicas,
                pending,
                ..InitialReplicaSet::default()
            };
            self.init_replica_set(&mut state, 0, &first);
            return state;
        }
        state.stage = MigrationStage::Migrated;
        state.desired.revisions = start.sets.len() as u8;
        state.desired.current = start.get_current_revision();
        state.desired.paused = start.paused;
        for (set, live) in (0..).zip(&start.sets) {
            self.init_replica_set(&mut state, set, live);
        }

        // Pods that are already unavailable in the live state relax the availability bound, so that
        // no later action is reported as the cause.
        let ready = |set| state.count_ready_pods(set);
        let reported = |set| state.get_replica_set(set).status.available;
        let overreported = state.sum_over_revisions(|set| reported(set).saturating_sub(ready(set)));
        let ready_within_spec = state.sum_over_revisions(|set| ready(set).min(state.get_spec(set)));
        let strategy = self.config.to.get_limits();
        let limits = strategy.resolve_limits(state.relaxation.availability_replicas);
        let failed_count = overreported.max(limits.min_available - ready_within_spec);
        state.relaxation.failed_count = failed_count.min(u16::MAX.into()) as u16;
        self.tighten_bounds(&mut state);
        state
    }

    fn init_replica_set(&self, state: &mut State, set: Revision, live: &InitialReplicaSet) {
        state.get_replica_set_mut(set).pending = live.pending;
        let status = live.status.unwrap_or(state.compute_actual_status(set));
        let annotations = live.sized_for.unwrap_or(self.compute_annotations(state));
        *state.get_replica_set_mut(set) = ReplicaSet {
            exists: !live.missing,
            spec: live.spec,
            status,
            computed_status: status,
            cached_status: status,
            annotations: self.layout.mask_annotations(annotations, live.spec),
            stale_spec: 0,
            pending: live.pending,
        };
        state.desired.broken.set_membership(set, live.never_ready);
        if live.spec > 0 {
            state.relaxation.record_scale(annotations.desired);
        }
    }
}

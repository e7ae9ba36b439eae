//! Encodes a state as a key. Fields that are constant in a configuration use no bits.

use super::state::{DeploymentStatus, MigrationStage, PendingWrite, ReplicaSet, State};
use super::{ReplicaSetStatus, ScaleAnnotations, config::Config, migration::Migration};
use crate::kubernetes::rollout::edits::{DesiredBits, EditKinds};
use crate::kubernetes::rollout::{bounds::BoundRelaxation, pods::FaultBudget};
use crate::kubernetes::scheduler::{NodeBits, Scheduler};
use crate::model::{Codec, bits_for};

/// The bit widths of the fields in a state key.
#[derive(Debug)]
pub(super) struct KeyLayout {
    /// Width of a spec or status count, large enough for a faulty planner's bound violation.
    pub count_bits: u32,
    node_bits: NodeBits,
    /// Whether a scaling-only reconcile is reachable.
    pub can_scale: bool,
    desired_bits: DesiredBits,
    fault_budget: FaultBudget,
    failed_count_bits: u32,
    stale_cache: bool,
    has_migration: bool,
}

impl KeyLayout {
    pub fn new(config: &Config, scheduler: &Scheduler, revisions: u8) -> Self {
        let (environment, start) = (&config.environment, &config.start);
        let edits = environment.to_edits();
        let max_pods = u64::from(config.compute_max_pods()) + 1;
        let fault_count = u64::from(environment.failures) + u64::from(environment.evictions);
        let live_count = start.compute_max_count() as u64;
        // After each edit a ReplicaSet can scale up and down while earlier pods still terminate.
        let max_terminating = max_pods * (1 + u64::from(edits.count)) + fault_count + live_count;
        let max_failed = u64::from(environment.failures) + live_count;
        let max_live_pods = u64::from(start.is_live()) * max_pods * u64::from(revisions);
        let per_phase = [max_pods, max_pods, max_failed, max_terminating];
        let allows = |kind| edits.get_max_count(kind) > 0;
        let can_scale = start.is_live() || allows(EditKinds::Scale) || allows(EditKinds::Pause);
        Self {
            count_bits: bits_for(max_pods),
            node_bits: NodeBits::new(scheduler, per_phase, config.promises.node_keeps_endpoint),
            can_scale,
            desired_bits: DesiredBits {
                revisions,
                edits: bits_for(edits.count.into()),
                replicas: can_scale.then_some(bits_for(max_pods)),
                can_pause: can_scale,
            },
            fault_budget: environment.to_fault_budget(),
            failed_count_bits: bits_for(fault_count + max_live_pods),
            stale_cache: environment.has_stale_caches(),
            has_migration: config.migration != Migration::OneStep,
        }
    }

    /// Returns zeros unless `spec > 0` and a scaling-only reconcile can read `annotations`.
    #[inline]
    pub fn mask_annotations(&self, annotations: ScaleAnnotations, spec: u16) -> ScaleAnnotations {
        match self.can_scale && spec > 0 {
            true => annotations,
            false => ScaleAnnotations::default(),
        }
    }

    #[inline(always)]
    pub fn encode_state(&self, state: &mut State, codec: &mut impl Codec) {
        let State {
            nodes,
            desired,
            replica_sets,
            writes,
            stage,
            relaxation,
            is_strategy_changing,
            fault_budget,
        } = state;
        let (bits, revisions) = (self.count_bits, self.desired_bits.revisions);
        for set in &mut replica_sets[..revisions.into()] {
            self.encode_replica_set(set, codec);
        }
        let slots = 2 * revisions - u8::from(!self.stale_cache);
        writes.encode_state(slots, codec, |write, codec| {
            let PendingWrite {
                set,
                spec,
                annotations,
            } = write;
            codec.encode_number(bits_for(u64::from(revisions) - 1), set);
            codec.encode_number(bits, spec);
            self.encode_annotations(annotations, codec);
        });
        self.node_bits.encode_state(nodes, codec);
        desired.encode_state(self.desired_bits, codec);
        fault_budget.encode_state(self.fault_budget, codec);
        let BoundRelaxation {
            surge_replicas,
            availability_replicas,
            failed_count,
        } = relaxation;
        codec.encode_number(self.failed_count_bits, failed_count);
        if self.can_scale {
            codec.encode_counts(bits, [surge_replicas, availability_replicas]);
        }
        if self.has_migration {
            encode_stage(stage, codec);
            codec.encode_flag(is_strategy_changing);
        } else {
            let stages = [MigrationStage::NotStarted, MigrationStage::Migrated];
            codec.encode_variant(&stages, stage);
        }
    }

    #[inline(always)]
    fn encode_replica_set(&self, set: &mut ReplicaSet, codec: &mut impl Codec) {
        let ReplicaSet {
            exists,
            spec,
            status,
            cached_status,
            computed_status,
            annotations,
            stale_spec,
            pending,
        } = set;
        let ReplicaSetStatus {
            replicas,
            available,
        } = status;
        let bits = self.count_bits;
        codec.encode_counts(bits, [spec, pending, replicas, available]);
        for copy in [computed_status, cached_status] {
            match self.stale_cache {
                true => codec.encode_counts(bits, [&mut copy.replicas, &mut copy.available]),
                false => *copy = *status,
            }
        }
        codec.encode_number(bits * u32::from(self.stale_cache), stale_spec);
        codec.encode_flag(exists);
        self.encode_annotations(annotations, codec);
    }

    #[inline(always)]
    fn encode_annotations(&self, annotations: &mut ScaleAnnotations, codec: &mut impl Codec) {
        let ScaleAnnotations { desired, max } = annotations;
        if self.can_scale {
            codec.encode_counts(self.count_bits, [desired, max]);
        }
    }
}

fn encode_stage(stage: &mut MigrationStage, codec: &mut impl Codec) {
    use MigrationStage::{Migrated, NotStarted, Waiting};
    let mut status = match *stage {
        Waiting(status) => status,
        NotStarted | Migrated => DeploymentStatus::default(),
    };
    let DeploymentStatus {
        all_updated,
        observed,
        pending_all_updated,
    } = &mut status;
    codec.encode_flag(all_updated);
    codec.encode_flag(observed);
    codec.encode_variant(&[None, Some(false), Some(true)], pending_all_updated);
    codec.encode_variant(&[NotStarted, Waiting(status), Migrated], stage);
}

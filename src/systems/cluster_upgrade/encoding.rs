//! State encoding. Fields that are constant in a configuration use no bits.

use super::ClusterUpgrade;
use super::planner::ControlPlanePhase::{Pending, Stable, Upgrading};
use super::state::UpgradeStage::{NotInTopology, Old, PendingCreation};
use super::state::UpgradeStage::{Rolling, Updating, Upgraded};
use super::state::WorkerHealth::{Failed, Healthy, NoMachines, Starting};
use super::state::WorkerWrite::{Creation, Template, Version};
use super::state::{ClusterState, State, UpgradeAnnotations, WorkerState};
use crate::model::{Codec, System, bits_for};

impl ClusterUpgrade {
    #[inline(always)]
    pub(super) fn encode_fields(&self, state: &mut State, codec: &mut impl Codec) {
        let State {
            cluster,
            workers,
            machines,
        } = state;
        let environment = &self.environment;
        let ClusterState {
            control_plane,
            concurrency,
            planned_concurrency,
            is_partially_written,
            failures_left,
            edits_left,
        } = cluster;
        codec.encode_variant(&[Pending, Upgrading, Stable], control_plane);
        let max_concurrency = self.concurrency + u32::from(environment.edits);
        codec.encode_number(bits_for(max_concurrency.into()), concurrency);
        codec.encode_number(bits_for(max_concurrency.into()), planned_concurrency);
        codec.encode_flag(is_partially_written);
        codec.encode_number(bits_for(environment.failures.into()), failures_left);
        codec.encode_number(bits_for(environment.edits.into()), edits_left);

        let may_be_unavailable = environment.failures > 0 || self.slot_rule.is_status_based();
        for (worker, profile) in workers.iter_mut().zip(&self.profiles) {
            let WorkerState {
                stage,
                health,
                reported_unavailable,
                annotations: UpgradeAnnotations { defer, hold },
                pending_write,
                template_applied,
            } = worker;
            if profile.initial_state.stage == NotInTopology {
                codec.encode_variant(&[NotInTopology, PendingCreation, Upgraded], stage);
                codec.encode_variant(&[None, Some(Creation)], pending_write);
            } else {
                codec.encode_variant(&[Old, Rolling, Updating, Upgraded], stage);
                let writes = [None, Some(Version), Some(Template)];
                let write_count = 2 + usize::from(self.template_changed);
                codec.encode_variant(&writes[..write_count], pending_write);
            }
            if may_be_unavailable || profile.traits.broken || profile.traits.deletes_early {
                codec.encode_variant(&[Healthy, Failed, NoMachines, Starting], health);
                codec.encode_flag(reported_unavailable);
            }
            if environment.edits > 0 {
                codec.encode_flag(defer);
                codec.encode_flag(hold);
            }
            if self.template_changed {
                codec.encode_flag(template_applied);
            }
        }

        for (machines, system) in machines.iter_mut().zip(self.iter_nested_systems()) {
            system.encode_state(machines, codec);
        }
    }
}

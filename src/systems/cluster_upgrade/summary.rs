//! `detail: summary`: a rollout abstracted to the states that the topology controller observes.

use super::state::SummaryStep::{DeleteLast, Discard, Fail, Finish, Recover, Replace};
use super::state::SummaryStep::{Report, ReportStale, Rewrite};
use super::state::WorkerHealth::{Failed, Healthy, NoMachines, Starting};
use super::state::{State, SummaryStep, UpgradeStage, WorkerState};
use super::workers::{WorkerKind, WorkerParams, WorkerProfile};
use super::{ClusterUpgrade, planner::ControlPlanePhase, properties::report_remediation};
use crate::model::{Behaviour, PropertyMonitor};
use crate::systems::machine_deployment::{self, machine_set_planner::DeletionOrder};

impl ClusterUpgrade {
    #[inline]
    pub(super) fn is_status_observed(&self, traits: WorkerParams) -> bool {
        self.slot_rule.is_status_based() && traits.kind == WorkerKind::Deployments
    }

    /// Whether the old MachineSet can still remediate during the rollout.
    #[inline]
    fn has_revision_lag(&self, worker: WorkerState) -> bool {
        let is_upgrading = matches!(worker.stage, UpgradeStage::Rolling | UpgradeStage::Updating);
        is_upgrading && self.environment.revision_lag && !self.preflight_checks
    }

    pub(super) fn list_summary_behaviours(&self) -> Vec<Behaviour<machine_deployment::Config>> {
        let is_summarised = |profile: &&WorkerProfile| profile.nested_system.is_none();
        let mut summarised = self.profiles.iter().filter(is_summarised).peekable();
        let has_revision_lag = self.environment.revision_lag && !self.preflight_checks;
        let has_revision_lag = has_revision_lag && summarised.peek().is_some();
        let mut config = machine_deployment::Config::default();
        config.environment.deletion_order = DeletionOrder::UnhealthyFirst;
        config.environment.availability_lag = false;
        let deletes_early = summarised.any(|profile| profile.traits.deletes_early);
        config.list_behaviours(deletes_early, has_revision_lag)
    }

    #[inline]
    pub(super) fn collect_summary_steps(
        &self,
        state: &State,
        index: usize,
        mut add: impl FnMut(SummaryStep),
    ) {
        let (worker, traits) = (state.workers[index], self.profiles[index].traits);
        let mut add_if = |enabled: bool, step| {
            if enabled {
                add(step);
            }
        };
        let has_revision_lag = self.has_revision_lag(worker);
        let is_rolling = worker.stage == UpgradeStage::Rolling;
        let upgraded = match worker.stage {
            UpgradeStage::NotInTopology | UpgradeStage::PendingCreation => return,
            UpgradeStage::Old => false,
            UpgradeStage::Rolling | UpgradeStage::Updating => {
                let has_machines = worker.health != NoMachines;
                let can_rewrite = traits.in_place && is_rolling && has_machines;
                add_if(!traits.halts && can_rewrite, Rewrite);
                add_if(!traits.halts, Finish);
                add_if(traits.deletes_early && has_machines, DeleteLast);
                let may_lose_all = traits.may_lose_all || traits.deletes_early || has_revision_lag;
                let had_none = may_lose_all && (!has_machines || worker.health == Starting);
                if had_none && is_rolling && !traits.broken {
                    let can_discard = traits.in_place && self.is_status_observed(traits);
                    add_if(worker.reported_unavailable, ReportStale);
                    add_if(!worker.reported_unavailable && can_discard, Discard);
                }
                false
            }
            UpgradeStage::Upgraded => true,
        };
        let is_stable = upgraded || worker.stage == UpgradeStage::Old;
        let may_replace = upgraded || !self.preflight_checks;
        let has_machines = traits.kind == WorkerKind::Deployments && !traits.empty;
        let may_fail = has_machines && state.cluster.failures_left > 0;
        // During a rollout, a failure is observable only if the old MachineSet still remediates.
        let can_fail_in_rollout = may_fail && has_revision_lag && is_rolling;
        match worker.health {
            Healthy => add_if((may_fail && is_stable) || can_fail_in_rollout, Fail),
            Failed => {
                let is_last = traits.may_lose_all && worker.stage != UpgradeStage::Updating;
                let can_delete_last = !upgraded && (is_last || has_revision_lag);
                add_if(may_replace && can_delete_last, DeleteLast);
                add_if(may_replace, Replace);
            }
            NoMachines => add_if(true, Replace),
            Starting => {
                add_if(can_fail_in_rollout, Fail);
                let can_join = match upgraded {
                    true => !traits.broken,
                    false => state.cluster.control_plane == ControlPlanePhase::Pending,
                };
                add_if(is_stable && can_join, Recover);
            }
        }
        let unreported = worker.health != Healthy && !worker.reported_unavailable;
        add_if(unreported && self.is_status_observed(traits), Report);
    }

    #[inline]
    pub(super) fn apply_summary_step(
        &self,
        state: &mut State,
        index: usize,
        step: SummaryStep,
        monitor: &mut impl PropertyMonitor,
    ) {
        let (worker, traits) = (&mut state.workers[index], self.profiles[index].traits);
        if worker.health == Failed && matches!(step, DeleteLast | Replace) {
            report_remediation(monitor);
        }
        match step {
            Rewrite => worker.stage = UpgradeStage::Updating,
            Finish => self.finish_upgrade(worker, traits),
            Discard => {
                worker.reported_unavailable = true;
                self.finish_upgrade(worker, traits);
            }
            Fail => {
                worker.health = Failed;
                state.cluster.failures_left -= 1;
            }
            Report => worker.reported_unavailable = true,
            ReportStale => {
                worker.health = Starting;
                worker.reported_unavailable = false;
            }
            DeleteLast => worker.health = NoMachines,
            Replace => {
                if self.has_revision_lag(*worker) {
                    worker.stage = UpgradeStage::Rolling;
                }
                worker.health = Starting;
                worker.reported_unavailable = self.is_status_observed(traits);
            }
            Recover => {
                worker.health = Healthy;
                worker.reported_unavailable = false;
            }
        }
    }

    /// Records that `worker` has no old-version Machine. New Machines that are still starting are
    /// tracked only if that occupies an upgrade slot or is permanent (a broken template).
    #[inline]
    pub(super) fn finish_upgrade(&self, worker: &mut WorkerState, traits: WorkerParams) {
        worker.stage = UpgradeStage::Upgraded;
        worker.reported_unavailable &= !traits.empty;
        let is_starting = worker.reported_unavailable || traits.broken;
        worker.health = if is_starting { Starting } else { Healthy };
    }
}

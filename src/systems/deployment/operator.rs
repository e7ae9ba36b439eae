//! Writes to the Deployment's spec: the operator's migration steps and user edits.

use super::migration::{MigrationInput, Plan};
use super::state::{Action, DeploymentStatus, MigrationStage, State};
use super::{Deployment, RolloutSpec};
use crate::kubernetes::rollout::{RolloutLimits, edits::Edit};
use crate::planner::ReasonSink;

impl Deployment {
    /// Returns `config.to` once the new strategy is written, and `config.from` before that.
    #[inline]
    pub(super) fn get_active_spec(&self, state: &State) -> RolloutSpec {
        match state.stage {
            MigrationStage::Migrated => self.config.to,
            _ => self.config.from,
        }
    }

    #[inline]
    pub(super) fn resolve_limits(&self, state: &State) -> RolloutLimits {
        let strategy = self.get_active_spec(state).get_limits();
        strategy.resolve_limits(state.desired.replicas)
    }

    #[inline]
    pub(super) fn find_operator_action(
        &self,
        state: &State,
        reasons: &mut impl ReasonSink,
    ) -> Option<Action> {
        let (from, to) = (self.config.from, self.config.to);
        let scheduler = &self.scheduler;
        let can_run_hooks = || scheduler.can_run_hooks(&state.nodes, state.count_pods(0));
        let (has_same_placement, all_updated, is_observed) = match state.stage {
            MigrationStage::NotStarted if !can_run_hooks() => return None,
            MigrationStage::NotStarted => (from.placement == to.placement, true, true),
            MigrationStage::Waiting(status) => (true, status.all_updated, status.observed),
            MigrationStage::Migrated => return None,
        };
        let view = MigrationInput {
            has_same_placement,
            has_same_strategy: from.has_same_strategy(to),
            all_updated,
            is_observed,
        };
        match self.config.migration.compute_plan(view, reasons) {
            Plan::Wait => None,
            Plan::WriteTemplate => Some(Action::WriteTemplate),
            Plan::WriteSpec => Some(Action::WriteEverything),
        }
    }

    pub(super) fn apply_operator_action(&self, state: &mut State, action: Action) {
        if state.stage == MigrationStage::NotStarted {
            let is_broken = self.config.environment.broken_template;
            state.desired.add_template(is_broken);
        } else {
            state.is_strategy_changing = true;
        }
        state.stage = match action {
            // The status still describes the previous generation, which was fully rolled out.
            Action::WriteTemplate => MigrationStage::Waiting(DeploymentStatus {
                all_updated: true,
                ..DeploymentStatus::default()
            }),
            _ => MigrationStage::Migrated,
        };
    }
}

pub(super) fn apply_edit(state: &mut State, edit: Edit) {
    state.desired.apply_edit(edit, &mut state.relaxation);
    // The edit increments `metadata.generation`, so a pending status write fails with a conflict.
    if let MigrationStage::Waiting(status) = &mut state.stage {
        (status.observed, status.pending_all_updated) = (false, None);
    }
}

//! The strategy-specific parts of the model: RollingUpdate, OnDelete and in-place updates.

pub mod in_place;
pub mod on_delete;
pub mod rolling;

use super::planner::{Algorithm, Plan, View};
use super::state::MachineSetWrite;
use super::{Action, Config, Environment, MachineDeployment, State};
use crate::kubernetes::rollout::bounds::RollingLimits;
use crate::kubernetes::rollout::revisions::Revision;
use crate::model::{ConfigError, Property, PropertyMonitor};
use crate::planner::ReplicaCount;

/// Hooks of one rollout strategy. The default methods implement RollingUpdate.
pub trait StrategyHooks {
    fn checks_property(config: &Config, property: Property) -> bool;

    /// Returns the `maxSurge` and `maxUnavailable` that the bounds are checked against.
    fn get_limits(config: &Config) -> Result<RollingLimits, ConfigError> {
        let limits = RollingLimits {
            max_surge: config.max_surge,
            max_unavailable: config.max_unavailable,
        };
        limits.validate("maxSurge").map(|()| limits)
    }

    #[inline]
    fn extend_view(_algorithm: Algorithm, _state: &State, _view: &mut View) {}

    #[inline]
    fn annotate_new_machine_set(_: ReconcileContext, _: &State, _write: &mut MachineSetWrite) {}

    /// Adds annotations to the write for the MachineSet at the given index of `view.old`.
    #[inline]
    fn annotate_old_machine_set(_: ReconcileContext, _: &State, _: usize, _: &mut MachineSetWrite) {
    }

    /// Returns an additional write to make before `write`, if any.
    #[inline]
    fn get_preceding_write(
        _reconcile: ReconcileContext,
        _index: usize,
        _write: MachineSetWrite,
    ) -> Option<MachineSetWrite> {
        None
    }

    /// Checks properties after the writes of the reconcile have been queued.
    #[inline]
    fn check_plan(_: ReconcileContext, _: &State, _monitor: &mut impl PropertyMonitor) {}

    #[inline]
    fn collect_user_actions(_config: &Config, _state: &State, _add: &mut impl FnMut(Action)) {}

    fn list_assumptions(_environment: &Environment) -> Vec<String> {
        Vec::new()
    }
}

#[derive(Clone, Copy)]
pub struct ReconcileContext<'a> {
    pub system: &'a MachineDeployment,
    pub view: &'a View,
    pub plan: &'a Plan,
}

impl ReconcileContext<'_> {
    /// Returns a write without annotations. Clamps `spec` to the encoder's count limit, a value
    /// that cannot be encoded and therefore stops the search.
    #[inline]
    pub fn create_write(self, revision: Revision, spec: ReplicaCount) -> MachineSetWrite {
        let spec = spec.min(self.system.encoder.get_count_limit().into()) as u16;
        MachineSetWrite {
            revision,
            spec,
            ..MachineSetWrite::default()
        }
    }
}

/// Evaluates `$body` with `$S` as the [`StrategyHooks`] implementation for a `StrategyType`.
macro_rules! by_strategy {
    ($strategy_type:expr, $S:ident => $body:expr) => {{
        use $crate::kubernetes::rollout::strategy::StrategyType;
        use $crate::systems::machine_deployment::strategies::{in_place, on_delete, rolling};
        match $strategy_type {
            // No MachineDeployment planner has the Recreate strategy.
            StrategyType::RollingUpdate | StrategyType::Recreate => {
                type $S = rolling::Rolling;
                $body
            }
            StrategyType::OnDelete => {
                type $S = on_delete::OnDelete;
                $body
            }
            StrategyType::InPlace => {
                type $S = in_place::InPlace;
                $body
            }
        }
    }};
}
pub(super) use by_strategy;

//! OnDelete: old MachineSets may not create Machines, and the user deletes theirs at any time.

use super::{Algorithm, Config, Environment, RollingLimits, State, View};
use super::{MachineSetWrite, ReconcileContext, StrategyHooks};
use crate::formatting::select_messages;
use crate::model::{ConfigError, Property, PropertyMonitor};
use crate::systems::machine_deployment::{Action, MachineHealth};

pub const OLD_SETS_NEVER_GROW: Property = Property::new_safety(
    "old-sets-never-grow",
    "under OnDelete, an old MachineSet is scaled up only while the rollout is paused",
);

pub struct OnDelete;

impl StrategyHooks for OnDelete {
    fn checks_property(_: &Config, property: Property) -> bool {
        property == OLD_SETS_NEVER_GROW
    }

    fn get_limits(_: &Config) -> Result<RollingLimits, ConfigError> {
        Ok(RollingLimits::EXACT)
    }

    fn extend_view(algorithm: Algorithm, state: &State, view: &mut View) {
        (view.max_surge, view.max_unavailable) = (None, None);
        if algorithm == Algorithm::OnDeleteBefore12830 {
            for (revision, set) in state.iter_old_revisions().zip(&mut view.old) {
                let machines = state.machine_set(revision).machines;
                set.live = machines.count_active_machines().try_into().ok();
            }
        }
    }

    fn annotate_old_machine_set(
        reconcile: ReconcileContext,
        _: &State,
        _: usize,
        write: &mut MachineSetWrite,
    ) {
        write.annotations.no_create = true;
        write.forbids_scale_up = !reconcile.view.paused;
    }

    /// Before cluster-api #12830, an old MachineSet's spec was first set to its Machine count.
    fn get_preceding_write(
        reconcile: ReconcileContext,
        index: usize,
        write: MachineSetWrite,
    ) -> Option<MachineSetWrite> {
        let set = reconcile.view.old[index];
        let active_count = set.live?.into();
        let spec = reconcile.create_write(write.revision, active_count).spec;
        let differs = ![set.spec, write.spec.into()].contains(&spec.into());
        (!reconcile.view.paused && set.spec > 0 && differs)
            .then_some(MachineSetWrite { spec, ..write })
    }

    fn collect_user_actions(config: &Config, state: &State, add: &mut impl FnMut(Action)) {
        for revision in state.iter_old_revisions() {
            let set = state.machine_set(revision);
            if config.environment.early_deletes || set.stored.annotations.no_create {
                let present = MachineHealth::iter_from_counts(set.machines);
                present.for_each(|health| add(Action::Delete(revision, health)));
            }
        }
    }

    fn list_assumptions(environment: &Environment) -> Vec<String> {
        let deletions = "the user eventually deletes every old Machine";
        let order =
            "deletions start after the old MachineSet has the disable-machine-create annotation";
        select_messages([(true, deletions), (!environment.early_deletes, order)]).collect()
    }
}

/// Checks `old-sets-never-grow` for `write`. `before` is the previous `spec.replicas`.
#[inline]
pub fn check_write(write: MachineSetWrite, before: u16, monitor: &mut impl PropertyMonitor) {
    let (version, after) = (write.revision + 1, write.spec);
    if write.forbids_scale_up && after > before {
        let message =
            format_args!("old MachineSet v{version} is scaled up from {before} to {after}");
        monitor.report_violation(OLD_SETS_NEVER_GROW, (after - before).into(), message);
    }
}

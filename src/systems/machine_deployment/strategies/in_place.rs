//! In-place updates: an old MachineSet moves a Machine, the MachineDeployment acknowledges the
//! move, and the new MachineSet starts the update.

use super::{Algorithm, Config, Environment, State, View};
use super::{MachineSetWrite, ReconcileContext, StrategyHooks};
use crate::kubernetes::rollout::revisions::Revision;
use crate::model::{Property, PropertyMonitor};
use crate::planner::ReplicaCount;
use crate::systems::machine_deployment::machine_set_planner::{InPlaceView, MoveStatus};
use crate::systems::machine_deployment::machine_set_planner::{MachineCounts, RemovalCounts};
use crate::systems::machine_deployment::state::{MovedMachines, PendingReconcile};

pub const RESTORES_CAPACITY: Property = Property::new_safety(
    "restores-capacity",
    "missing Machines are requested without waiting for in-place updates",
);
pub const UPDATES_IN_PLACE: Property =
    Property::new_witness("updates-in-place", "a Machine is updated in place");

pub struct InPlace;

impl StrategyHooks for InPlace {
    fn checks_property(_: &Config, property: Property) -> bool {
        [RESTORES_CAPACITY, UPDATES_IN_PLACE].contains(&property)
    }

    fn extend_view(_: Algorithm, state: &State, view: &mut View) {
        let current = state.desired.current;
        let moved_in = state.machine_set(current).moved_in;
        view.new.up_to_date = Some(state.get_cached_object(current).status.up_to_date.into());
        view.pending_acknowledge = Some(moved_in.moved.into());
        view.already_acknowledged = Some(moved_in.acknowledged.into());
        view.updating = Some(state.sum_by(|set| set.moved_in.count_total()) as u32);
        for (revision, set) in state.iter_old_revisions().zip(&mut view.old) {
            set.can_update_in_place = Some(!state.non_updatable.contains(revision));
        }
    }

    fn annotate_new_machine_set(
        reconcile: ReconcileContext,
        state: &State,
        write: &mut MachineSetWrite,
    ) {
        let moves = reconcile.plan.moves.iter().flatten();
        let old = state.iter_old_revisions().zip(moves);
        let sources = old.filter_map(|(set, &moves)| moves.then_some(set));
        write.annotations.receive_from = sources.collect();
        let moved_in = state.machine_set(write.revision).moved_in;
        let acknowledged = reconcile.plan.acknowledged.unwrap_or(0);
        let acknowledged = acknowledged.min(moved_in.count_total().into()) as u16;
        write.keeps_acknowledged = acknowledged >= moved_in.acknowledged.max(1);
        write.new_acks = acknowledged - moved_in.acknowledged * u16::from(write.keeps_acknowledged);
    }

    fn annotate_old_machine_set(
        reconcile: ReconcileContext,
        state: &State,
        index: usize,
        write: &mut MachineSetWrite,
    ) {
        let is_source = matches!(&reconcile.plan.moves, Some(moves) if moves[index]);
        write.annotations.move_to = is_source.then_some(state.desired.current);
    }

    /// A reconcile that changes no spec violates `restores-capacity` if Machines are missing and
    /// the statuses report the actual counts.
    fn check_plan(reconcile: ReconcileContext, state: &State, monitor: &mut impl PropertyMonitor) {
        let changes_spec =
            |write: &MachineSetWrite| write.spec != state.machine_set(write.revision).stored.spec;
        let is_status_accurate = |revision| {
            state.machine_set(revision).machines.count_total()
                == ReplicaCount::from(state.get_cached_object(revision).status.replicas)
        };
        let capacity = state.sum_by(|set| set.machines.count_total().max(set.stored.spec.into()));
        let replicas = ReplicaCount::from(state.desired.replicas);
        let is_waiting = !reconcile.view.paused && !state.writes.iter().any(changes_spec);
        if is_waiting && capacity < replicas && state.revisions().all(is_status_accurate) {
            let message = format_args!(
                "the planner changes no spec while only {capacity} of {replicas} Machines exist or are requested"
            );
            monitor.report_violation(RESTORES_CAPACITY, replicas - capacity, message);
        }
    }

    fn list_assumptions(environment: &Environment) -> Vec<String> {
        let unhealthy = match environment.delete_unmovable {
            true => {
                "a MachineHealthCheck marks unhealthy Machines, so they are deleted instead of moved"
            }
            false => "unhealthy Machines have no Node, so they are neither moved nor deleted",
        };
        let updates = "every in-place update finishes";
        vec![updates.to_owned(), unhealthy.to_owned()]
    }
}

pub fn build_in_place_view(
    environment: &Environment,
    state: &State,
    revision: Revision,
    machines: MachineCounts,
) -> InPlaceView {
    let annotations = state.get_cached_object(revision).annotations;
    let get_sources = |target| state.get_cached_object(target).annotations.receive_from;
    let get_move_status = |target| match get_sources(target).contains(revision) {
        true => MoveStatus::Accepted,
        false => MoveStatus::Refused,
    };
    let moves = annotations.move_to.map(get_move_status);
    let moved_in = state.get_cached_moves(revision);
    let starting = machines.starting - moved_in.count_total();
    let movable = starting * u16::from(!state.desired.broken.contains(revision));
    let unhealthy = machines.failed + starting - movable;
    InPlaceView {
        pending_acknowledge: moved_in.moved,
        acknowledged: moved_in.acknowledged,
        updating: moved_in.updating,
        receives: !annotations.receive_from.is_empty(),
        moves,
        marked_for_deletion: unhealthy * u16::from(moves.is_some() && environment.delete_unmovable),
        movable_starting: movable * u16::from(moves.is_some()),
    }
}

/// Returns `moved_in` after a reconcile has started every permitted update. A MachineSet without
/// the receive annotation does not wait for an acknowledgement.
#[inline]
pub fn start_updates(state: &State, revision: Revision) -> MovedMachines {
    let moved_in = state.machine_set(revision).moved_in;
    let cached = state.get_cached_moves(revision);
    let sources = state.get_cached_object(revision).annotations.receive_from;
    let needs_ack = u16::from(!sources.is_empty());
    MovedMachines {
        moved: moved_in.moved * needs_ack,
        acknowledged: (cached.moved - moved_in.moved) * needs_ack,
        updating: moved_in.count_total() - cached.moved * needs_ack,
    }
}

/// Moves the victims of `reconcile` to the `move_to` MachineSet, and deletes the unhealthy ones.
#[inline(always)]
pub fn move_machines(state: &mut State, from: Revision, reconcile: &mut PendingReconcile) {
    let removal = std::mem::take(&mut reconcile.victims);
    reconcile.has_written = removal != RemovalCounts::default();
    let move_to = state.get_cached_object(from).annotations.move_to;
    let target = move_to.expect("a validated plan moves Machines only if move_to is set");
    let machines = &mut state.machine_set_mut(from).machines;
    // The status written by this reconcile excludes the Machines that it moved.
    let status = &mut reconcile.status;
    status.available = status.available.saturating_sub(removal.available);
    status.only_ready = status.only_ready.saturating_sub(removal.starting);
    let failed = removal.failed.min(machines.failed);
    machines.available -= removal.available;
    machines.starting -= removal.starting + (removal.failed - failed);
    machines.failed -= failed;
    machines.deleting += removal.failed;

    let count = removal.available + removal.starting;
    let receiver = state.machine_set_mut(target);
    receiver.machines.starting += count;
    receiver.moved_in.moved += count;
}

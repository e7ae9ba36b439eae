//! Invariants of the MachineSet controller.

use arbitrary::{Result, Unstructured};
use rollcheck::planner::ReplicaCount;
use rollcheck::systems::machine_deployment::machine_set_planner::{
    CreateFailure, DeletionOrder, InPlaceView, MachineCounts, MachineSetPlanner, MoveStatus, Plan,
    PlannedStatus, View,
};

use super::{InvariantResult, PlannerInvariants, check_invariant, generators};

impl PlannerInvariants for MachineSetPlanner {
    fn generate_view((): (), bytes: &mut Unstructured) -> Result<View> {
        // Counts stay below 64, because the number of alternative deletions is quadratic in them.
        let generate_count =
            |bytes: &mut Unstructured| Ok((generators::generate_number(bytes)? % 64) as u16);
        let machines = MachineCounts {
            starting: generate_count(bytes)?,
            available: generate_count(bytes)?,
            failed: generate_count(bytes)?,
            deleting: generate_count(bytes)? / 2,
            deleting_available: generate_count(bytes)? / 2,
        };
        let mut starting = machines.starting;
        let mut take_starting = |bytes: &mut Unstructured| {
            let taken = bytes.int_in_range(0..=starting)?;
            starting -= taken;
            Ok(taken)
        };
        let in_place = InPlaceView {
            movable_starting: take_starting(bytes)?,
            pending_acknowledge: take_starting(bytes)?,
            acknowledged: take_starting(bytes)?,
            updating: take_starting(bytes)?,
            receives: bytes.arbitrary()?,
            moves: *bytes.choose(&[None, Some(MoveStatus::Accepted), Some(MoveStatus::Refused)])?,
            marked_for_deletion: bytes.int_in_range(0..=machines.failed)?,
        };
        let failure = *bytes.choose(&[CreateFailure::Preflight, CreateFailure::Template])?;
        Ok(View {
            spec: generate_count(bytes)? * 3,
            machines,
            deletion_order: *bytes.choose(&[DeletionOrder::Any, DeletionOrder::UnhealthyFirst])?,
            current: bytes.arbitrary()?,
            no_create: generators::generate_rare_flag(bytes)?,
            cannot_create: generators::generate_rare_flag(bytes)?.then_some(failure),
            ready_before_available: generators::generate_rare_flag(bytes)?,
            in_place: bytes.arbitrary::<bool>()?.then_some(in_place),
        })
    }

    fn check_bounds((): (), view: &View, plan: &Plan) -> InvariantResult {
        let (spec, machines) = (ReplicaCount::from(view.spec), view.machines);
        check_invariant(
            "status.replicas equals the number of listed Machines",
            ReplicaCount::from(plan.status.replicas) == machines.count_total(),
        )?;
        let may_create = !view.no_create && view.cannot_create.is_none();
        let deficit = (spec - machines.count_total()).max(0) * ReplicaCount::from(may_create);
        check_invariant(
            "missing Machines are created unless creation is blocked",
            ReplicaCount::from(plan.create) == deficit,
        )?;
        plan.remove.to_vec().into_iter().try_for_each(|removal| {
            let removed = ReplicaCount::from(removal.available + removal.starting + removal.failed);
            check_invariant(
                "at least spec.replicas active Machines remain",
                machines.count_active_machines() - removed >= spec,
            )?;
            let is_ranked = view.deletion_order == DeletionOrder::UnhealthyFirst && !plan.moves;
            let removes_all_unhealthy =
                (removal.starting, removal.failed) == (machines.starting, machines.failed);
            check_invariant(
                "unhealthy Machines are deleted first",
                !is_ranked || removal.available == 0 || removes_all_unhealthy,
            )
        })
    }

    fn build_converged_case(mut view: View) -> (View, Plan) {
        let available = view.spec;
        view.machines = MachineCounts {
            available,
            ..MachineCounts::default()
        };
        view.in_place = None;
        let status = PlannedStatus {
            replicas: available,
            ready: available,
            available,
            ..PlannedStatus::default()
        };
        (
            view,
            Plan {
                status,
                ..Plan::default()
            },
        )
    }
}

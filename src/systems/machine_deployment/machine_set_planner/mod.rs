//! Cluster API's MachineSet controller: it lists Machines once, and derives its writes and status
//! from that list. Modelled on `core/reconcilers/machineset/machineset_controller.go`.

mod protocol;
mod removal;

use serde::{Deserialize, Serialize};

pub use protocol::{CreateFailure, DeletionOrder, InPlaceView, MachineCounts, MoveStatus, View};
pub use removal::{RemovalChoices, RemovalCounts};

use self::removal::RemovalRanking;
use crate::planner::{PlannerError, PlannerKind, PlannerVersion};
use crate::planner::{ReasonSink, ReplicaCount, is_default};

/// The planner kind that reconciles the Machines of one MachineSet.
#[derive(Debug)]
pub struct MachineSetPlanner;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedStatus {
    pub replicas: u16,
    /// `status.readyReplicas`. A value below `available` is treated as `available`.
    #[serde(default)]
    pub ready: u16,
    /// `status.availableReplicas` before any move. The model subtracts the moved Machines.
    pub available: u16,
    /// `status.upToDateReplicas`. Only with in-place updates.
    #[serde(default, skip_serializing_if = "is_default")]
    pub up_to_date: u16,
    /// The reconcile returns an error, so `observedGeneration` is not updated.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unobserved: bool,
}

/// Planner output for one MachineSet reconcile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub status: PlannedStatus,
    #[serde(default)]
    pub create: u16,
    #[serde(default, skip_serializing_if = "is_default")]
    pub remove: RemovalChoices,
    /// The Machines in `remove` are moved instead of deleted.
    #[serde(rename = "move", default, skip_serializing_if = "is_default")]
    pub moves: bool,
    /// Whether to delete a failed Machine once a MachineHealthCheck has marked it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remediate: bool,
}

impl Plan {
    #[inline(always)]
    pub fn has_machine_changes(&self) -> bool {
        self.create > 0 || !matches!(self.remove, RemovalChoices::None)
    }
}

impl PlannerKind for MachineSetPlanner {
    type Algorithm = ();
    type View = View;
    type Plan = Plan;

    const VERSIONS: &'static [PlannerVersion<()>] = &[PlannerVersion {
        name: "capi-machineset",
        description: "Cluster API's MachineSet controller: creation, deletion, moves and status",
        algorithm: (),
    }];

    #[inline(always)]
    fn compute_plan((): (), view: &View, _: &mut impl ReasonSink) -> Result<Plan, PlannerError> {
        let may_remediate = view.current && view.cannot_create != Some(CreateFailure::Preflight);
        let mut plan = Plan {
            status: compute_status(view),
            remediate: may_remediate && view.machines.failed > 0,
            ..Plan::default()
        };
        // A deleting Machine is not replaced until its deletion finishes.
        match ReplicaCount::from(view.spec) - view.machines.count_total() {
            0 => {}
            deficit @ 1.. => plan_scale_up(view, deficit as u16, &mut plan),
            difference => plan_scale_down(view, -difference, &mut plan),
        }
        Ok(plan)
    }

    fn validate_view((): (), view: &View) -> Result<(), String> {
        let (machines, in_place) = (view.machines, view.in_place.unwrap_or_default());
        if machines.count_total() > i16::MAX.into() {
            return Err(format!("`machines` must total at most {}", i16::MAX));
        }
        let in_flight = in_place.count_active_moves();
        match in_flight.saturating_add(in_place.movable_starting) > machines.starting {
            true => Err("the starting Machines in `inPlace` exceed `machines.starting`".to_owned()),
            false => Ok(()),
        }
    }

    fn validate_plan(view: &View, plan: &Plan) -> Result<(), String> {
        let (removals, in_place) = (plan.remove.to_vec(), view.in_place.unwrap_or_default());
        let candidates = count_candidates(view, plan.moves);
        let exceeds_candidates = |removal: &RemovalCounts| {
            removal.available > candidates.available
                || removal.starting > candidates.starting
                || removal.failed > candidates.failed
        };
        let is_duplicate = |[left, right]: &[RemovalCounts; 2]| {
            (left.available, left.starting) == (right.available, right.starting)
        };
        if plan.moves && in_place.moves.is_none() {
            Err("`move` is true, but the request has no `inPlace.move`".to_owned())
        } else if removals.iter().any(exceeds_candidates) {
            Err("`remove` has more Machines than the MachineSet can remove".to_owned())
        } else if removals.array_windows().any(is_duplicate) {
            Err("two alternatives in `remove` have the same `available` and `starting`".to_owned())
        } else {
            Ok(())
        }
    }

    fn has_same_effect(_: &View, left: &Plan, right: &Plan) -> bool {
        let normalize = |plan: &Plan| {
            let mut plan = plan.clone();
            plan.status.ready = plan.status.ready.max(plan.status.available);
            plan.moves &= plan.remove != RemovalChoices::None;
            plan
        };
        normalize(left) == normalize(right)
    }

    fn measure_view(view: &View) -> u64 {
        (ReplicaCount::from(view.spec) + view.machines.count_total()).unsigned_abs()
    }
}

/// The status is computed from the listed Machines, so it excludes this reconcile's own writes.
#[inline(always)]
fn compute_status(view: &View) -> PlannedStatus {
    let machines = view.machines;
    let in_flight = view.in_place.map(InPlaceView::count_active_moves);
    let replicas = machines.count_total().min(u16::MAX.into()) as u16;
    let deleting_available = machines.deleting_available;
    let available = machines.available.saturating_add(deleting_available);
    let waiting = machines.starting - in_flight.unwrap_or(0);
    PlannedStatus {
        replicas,
        ready: available.saturating_add(waiting * u16::from(view.ready_before_available)),
        available,
        up_to_date: in_flight.map_or(0, |count| replicas - count),
        unobserved: false,
    }
}

#[inline(always)]
fn plan_scale_up(view: &View, deficit: u16, plan: &mut Plan) {
    match view.cannot_create {
        _ if view.no_create => {}
        None => plan.create = deficit,
        Some(failure) => plan.status.unobserved = failure == CreateFailure::Template,
    }
}

/// Deleting Machines have the highest deletion priority and count towards `excess`. Machines
/// pending acknowledgement are not in the spec, so they are not excess: with spec 2 and 4 Machines,
/// of which one is deleting and one was just received, nothing is removed.
#[inline(always)]
fn plan_scale_down(view: &View, excess: ReplicaCount, plan: &mut Plan) {
    let (machines, in_place) = (view.machines, view.in_place.unwrap_or_default());
    let excess =
        excess - ReplicaCount::from(in_place.pending_acknowledge * u16::from(in_place.receives));
    let count =
        (excess - (machines.count_total() - machines.count_active_machines())).max(0) as u16;
    if in_place.moves == Some(MoveStatus::Refused) {
        plan.status.unobserved = excess != 0;
    } else if count > 0 {
        plan.moves = in_place.moves.is_some();
        plan.remove = RemovalChoices::Ranked(RemovalRanking {
            count,
            candidates: count_candidates(view, plan.moves),
            order: view.deletion_order,
            in_flight: in_place.count_active_moves(),
            may_skip_starting: plan.moves,
        });
    }
}

/// Counts the Machines that a scale-down can remove. A move skips those that are being updated.
#[inline(always)]
fn count_candidates(view: &View, is_move: bool) -> RemovalCounts {
    let (machines, in_place) = (view.machines, view.in_place.unwrap_or_default());
    let (starting, failed) = match is_move {
        true => (in_place.movable_starting, in_place.marked_for_deletion),
        false => (machines.starting, machines.failed),
    };
    RemovalCounts::new(machines.available, starting, failed)
}

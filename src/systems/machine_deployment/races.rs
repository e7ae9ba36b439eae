//! Actions that `staleCache` enables: stale reads and non-atomic MachineSet reconciles.

use super::{Action, MachineDeployment, MachineHealth, ReconcileStep, State};
use super::{VictimCounts, VictimEvent, machine_set_planner::RemovalCounts, state::RaceState};
use crate::kubernetes::rollout::revisions::Revision;
use crate::model::PropertyMonitor;

pub(super) fn collect_race_actions(state: &State, races: &RaceState, add: &mut impl FnMut(Action)) {
    (races.cached_revision != state.annotated_revision).then(|| add(Action::RefreshRevision));
    for set in state.revisions() {
        let is_stale = *state.get_cached_object(set) != state.machine_set(set).stored;
        (is_stale || races.uncached_acks[usize::from(set)] > 0).then(|| add(Action::Refresh(set)));
        let Some(reconcile) = state.get_reconcile(set) else {
            continue;
        };
        let mut add_if = |enabled: bool, step| enabled.then(|| add(Action::Continue(set, step)));
        let is_scaling_done =
            reconcile.create_count == 0 && reconcile.victims == RemovalCounts::default();
        add_if(reconcile.create_count > 0, ReconcileStep::Create);
        for health in MachineHealth::ALL {
            let has_victim = count_victims(state, set, health) > 0;
            add_if(has_victim, ReconcileStep::Delete(health));
        }
        let machines = state.machine_set(set).machines;
        let may_reread =
            is_scaling_done && machines.count_total() > machines.count_active_machines();
        let is_overcounted = reconcile.overcounted > 0;
        let is_undercounted = reconcile.undercounted > 0 && machines.deleting_available > 0;
        add_if(may_reread && is_overcounted, ReconcileStep::Reread(false));
        add_if(may_reread && is_undercounted, ReconcileStep::Reread(true));
        add_if(is_scaling_done, ReconcileStep::Report);
        // An error before the first write could repeat forever and still satisfy fairness.
        let may_fail = reconcile.has_written && !is_scaling_done;
        add_if(may_fail, ReconcileStep::Error);
        add_if(reconcile.has_written, ReconcileStep::Crash);
    }
}

/// Emits a Machine action separately for the Machines that the reconcile in progress has selected
/// for deletion (victims) and for the other Machines.
#[inline(always)]
pub(super) fn split_victim_action(state: &State, action: Action, add: &mut impl FnMut(Action)) {
    let (set, event) = match action {
        _ if state.races.is_none() => return add(action),
        Action::Ready(set) => (set, VictimEvent::Ready),
        Action::Fail(set) => (set, VictimEvent::Fail),
        Action::Remediate(set) => (set, VictimEvent::Remediate),
        Action::Delete(set, health) => (set, VictimEvent::Delete(health)),
        _ => return add(action),
    };
    let health = event.to_transition().0;
    let victim_count = count_victims(state, set, health);
    let machine_count = health.get_count(state.machine_set(set).machines);
    (victim_count < machine_count).then(|| add(action));
    (victim_count > 0).then(|| add(Action::Victim(set, event)));
}

/// Counts the Machines of `set` with `health` that the reconcile in progress will delete.
#[inline]
pub(super) fn count_victims(state: &State, set: Revision, health: MachineHealth) -> u16 {
    let victims = state.get_reconcile(set).map(|reconcile| reconcile.victims);
    victims.map_or(0, |mut victims| *health.get_count_mut(&mut victims))
}

/// Updates the victim counts for `event`, and returns the underlying action.
#[cold]
pub(super) fn track_victim(state: &mut State, set: Revision, event: VictimEvent) -> Action {
    if let Some(reconcile) = state.get_reconcile_mut(set) {
        let (from, to) = event.to_transition();
        reconcile.undercounted += u16::from(event == VictimEvent::Ready);
        *from.get_count_mut(&mut reconcile.victims) -= 1;
        if let Some(to) = to {
            *to.get_count_mut(&mut reconcile.victims) += 1;
        }
    }
    event.to_action(set)
}

fn get_races_mut(state: &mut State) -> &mut RaceState {
    state.races.as_mut().expect("staleCache is enabled")
}

pub(super) fn refresh_machine_set(state: &mut State, set: Revision) {
    get_races_mut(state).cached[usize::from(set)] = state.machine_set(set).stored;
    get_races_mut(state).uncached_acks[usize::from(set)] = 0;
}

pub(super) fn refresh_revision(state: &mut State) {
    get_races_mut(state).cached_revision = state.annotated_revision;
}

impl MachineDeployment {
    pub(super) fn begin_reconcile(
        &self,
        state: &mut State,
        set: Revision,
        victims: VictimCounts,
        monitor: &mut impl PropertyMonitor,
    ) {
        let mut reconcile = self.plan_reconcile(state, set, victims, monitor);
        if let Some(reconcile) = &mut reconcile {
            reconcile.overcounted = reconcile.victims.available.min(reconcile.status.available);
        }
        get_races_mut(state).reconciles[usize::from(set)] = reconcile;
    }

    pub(super) fn continue_reconcile(
        &self,
        state: &mut State,
        set: Revision,
        step: ReconcileStep,
        monitor: &mut impl PropertyMonitor,
    ) {
        let pending = get_races_mut(state).reconciles[usize::from(set)].take();
        let mut reconcile = pending.expect("Continue is enabled only during a reconcile");
        match step {
            ReconcileStep::Create if self.compute_spare_capacity(state) > 0 => {
                reconcile.create_count -= 1;
                self.create_machines(state, set, 1, monitor);
            }
            ReconcileStep::Delete(health) => {
                *health.get_count_mut(&mut reconcile.victims) -= 1;
                let removal = health.to_removal();
                self.delete_machines(state, set, removal);
                self.check_availability(state, removal.available, monitor);
            }
            ReconcileStep::Create | ReconcileStep::Error => {
                (reconcile.create_count, reconcile.victims) = (0, RemovalCounts::default());
                reconcile.status.unobserved |= state.machine_set(set).stored.status.unobserved;
            }
            ReconcileStep::Reread(true) => {
                reconcile.undercounted -= 1;
                reconcile.status.available += 1;
            }
            ReconcileStep::Reread(false) => {
                reconcile.overcounted -= 1;
                reconcile.status.available -= 1;
                let machines = &mut state.machine_set_mut(set).machines;
                if machines.deleting == 0 {
                    machines.deleting = 1;
                    machines.deleting_available -= 1;
                }
            }
            ReconcileStep::Report => {
                return state.machine_set_mut(set).stored.status = reconcile.status;
            }
            ReconcileStep::Crash => return,
        }
        reconcile.has_written = true;
        get_races_mut(state).reconciles[usize::from(set)] = Some(reconcile);
    }
}

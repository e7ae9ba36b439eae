//! Invariants of the current RollingUpdate and OnDelete planners in an unpaused reconcile.

use super::MachineDeploymentPlanner;
use super::protocol::{MachineSetView, Plan, View};
use crate::kubernetes::rollout::strategy::StrategyType;
use crate::kubernetes::rollout::{IntOrPercent, RolloutLimits};
use crate::planner::invariant_check::{ReplicaCounts, verify_on_samples};
use crate::planner::{Planner, ReplicaCount};

impl View {
    /// Returns this view with everything that those planners ignore normalized.
    ///
    /// Both ignore `new.replicas` below `new.spec`. OnDelete ignores `available`, and so does
    /// RollingUpdate once all old specs are 0. Until then it ignores an old MachineSet's
    /// `available` above `spec`, unless another old MachineSet has `available < spec`.
    pub fn to_normalized(&self) -> Self {
        let is_available = |set: &MachineSetView| set.count_unavailable_replicas() == 0;
        let mut normalized = self.clone();
        normalized.new.replicas = self.new.replicas.max(self.new.spec);
        if self.max_surge.is_none() || self.old.iter().all(|set| set.spec == 0) {
            let sets = normalized.old.iter_mut().chain([&mut normalized.new]);
            sets.for_each(|set| set.available = 0);
        } else if self.old.iter().all(is_available) {
            let sets = normalized.old.iter_mut();
            sets.for_each(|set| set.available = set.spec);
        }
        normalized
    }
}

/// Tests on sampled inputs of size `replicas` that `planner` depends only on
/// [`View::to_normalized`] and returns only monotonic plans.
pub fn verify_invariants(
    planner: &Planner<MachineDeploymentPlanner>,
    replicas: ReplicaCount,
    limits: [IntOrPercent; 2],
) -> bool {
    let has_limits = planner.version().algorithm.to_strategy_type() != StrategyType::OnDelete;
    let to_set_view = |[spec, replicas, available]: ReplicaCounts| MachineSetView {
        spec,
        replicas,
        available,
        ..MachineSetView::default()
    };
    let max_total = RolloutLimits::new(replicas, limits[0], limits[1]).max_total;
    verify_on_samples(replicas, max_total, |new, old| {
        let view = View {
            replicas,
            max_surge: has_limits.then_some(limits[0]),
            max_unavailable: has_limits.then_some(limits[1]),
            new: to_set_view(new),
            old: old.iter().copied().map(to_set_view).collect(),
            ..View::default()
        };
        let plan = planner.compute_plan(&view);
        plan == planner.compute_plan(&view.to_normalized())
            && plan.is_ok_and(|plan| is_monotonic(&view, &plan))
    })
}

/// Whether `plan` only scales the new MachineSet up, to at most `replicas`, and the old ones down.
/// While the specs sum to at most `replicas`, OnDelete must also preserve that bound and scale no
/// MachineSet below its `status.replicas`.
fn is_monotonic(view: &View, plan: &Plan) -> bool {
    let spec_sum = view.sum_by(|set| set.spec);
    let tracks_deletions = view.max_surge.is_none() && spec_sum <= view.replicas;
    let max_new_spec =
        view.replicas - (spec_sum - view.new.spec) * ReplicaCount::from(tracks_deletions);
    let is_in_range = |(set, spec): (&MachineSetView, &ReplicaCount)| {
        (set.spec.min(set.replicas) * ReplicaCount::from(tracks_deletions)..=set.spec)
            .contains(spec)
    };
    (view.new.spec..=max_new_spec).contains(&plan.new)
        && view.old.iter().zip(&plan.old).all(is_in_range)
}

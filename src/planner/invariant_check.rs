//! Tests planner invariants on random rollout states. A partial-order reduction that relies on them
//! runs this test first, and is disabled if a modified planner fails it.

use arrayvec::ArrayVec;

use super::ReplicaCount;

const SAMPLE_COUNT: usize = 500;

/// `[spec.replicas, status.replicas, status.availableReplicas]` of a ReplicaSet or MachineSet.
pub type ReplicaCounts = [ReplicaCount; 3];

/// Whether `predicate` holds in `SAMPLE_COUNT` random states, each with one new and up to three old
/// ReplicaSets or MachineSets.
pub fn verify_on_samples(
    replicas: ReplicaCount,
    max_total: ReplicaCount,
    predicate: impl Fn(ReplicaCounts, &[ReplicaCounts]) -> bool,
) -> bool {
    let mut rng = fastrand::Rng::with_seed(0);
    // Biased towards 0, because most counts in a rollout are at or near their limits.
    let mut sample_lag = |max: ReplicaCount| {
        let upper_bound = [0, 0, max.min(2), max][rng.usize(..4)];
        rng.i64(0..=upper_bound)
    };
    (0..SAMPLE_COUNT).all(|round| {
        let (mut remaining, mut sets) = (max_total + 1, ArrayVec::<ReplicaCounts, 4>::new());
        for _ in 0..2 + round % 3 {
            let max_spec = remaining.min(replicas);
            let spec = (max_spec - sample_lag(max_spec) - sample_lag(max_spec)).max(0);
            let reported = spec + sample_lag(max_total - replicas + 1) - sample_lag(spec);
            sets.push([spec, reported, reported - sample_lag(reported)]);
            remaining -= spec;
        }
        let new = sets.remove(round / 3 % sets.len());
        predicate(new, &sets)
    })
}

//! Generators for the request fields that several planners share.

use arbitrary::{Result, Unstructured};
use rollcheck::kubernetes::rollout::IntOrPercent;
use rollcheck::planner::{MAX_OLD_SETS, PerOldReplicaSet, ReplicaCount};

const MAX_COUNT: u32 = i32::MAX.unsigned_abs();

/// Returns a value up to `MAX_COUNT`, biased below 6 so that counts are often equal.
pub fn generate_number(bytes: &mut Unstructured) -> Result<u32> {
    match bytes.arbitrary::<u8>()? {
        small @ ..216 => Ok(u32::from(small) % 6),
        216..232 => bytes.int_in_range(0..=120),
        232..248 => bytes.int_in_range(0..=MAX_COUNT),
        high => Ok(MAX_COUNT - u32::from(high) % 2),
    }
}

pub fn generate_count(bytes: &mut Unstructured) -> Result<ReplicaCount> {
    generate_number(bytes).map(ReplicaCount::from)
}

pub fn generate_limit(bytes: &mut Unstructured) -> Result<IntOrPercent> {
    Ok(match bytes.int_in_range(0..=3)? {
        0 | 1 => IntOrPercent::Count(generate_number(bytes)?),
        2 => IntOrPercent::Percent(bytes.int_in_range(0..=100)?),
        _ => IntOrPercent::Percent(generate_number(bytes)?),
    })
}

/// Returns true with a probability of about 1/5.
pub fn generate_rare_flag(bytes: &mut Unstructured) -> Result<bool> {
    Ok(bytes.int_in_range(0..=4)? == 4)
}

/// Returns `[spec.replicas, status.replicas, status.availableReplicas]`.
pub fn generate_replica_counts(bytes: &mut Unstructured) -> Result<[ReplicaCount; 3]> {
    let mut counts = [generate_count(bytes)?; 3];
    for index in 1..3 {
        counts[index] = match bytes.arbitrary()? {
            true => generate_count(bytes)?,
            false => counts[index - 1],
        };
    }
    Ok(counts)
}

pub fn generate_old_replica_sets<T>(
    bytes: &mut Unstructured,
    generate_set: impl Fn(&mut Unstructured) -> Result<T>,
) -> Result<PerOldReplicaSet<T>> {
    let max_sets = if generate_rare_flag(bytes)? {
        MAX_OLD_SETS
    } else {
        2
    };
    let set_count = bytes.int_in_range(0..=max_sets)?;
    (0..set_count).map(|_| generate_set(bytes)).collect()
}

/// Returns the maximum total and the minimum available replicas. Independent of the planners' code,
/// and computed in `u128` to rule out overflow.
pub fn compute_rollout_bounds(
    replicas: ReplicaCount,
    surge: IntOrPercent,
    unavailable: IntOrPercent,
) -> (ReplicaCount, ReplicaCount) {
    let hundredths = |limit| match limit {
        IntOrPercent::Count(count) => u128::from(count) * 100,
        IntOrPercent::Percent(percent) => u128::from(percent) * u128::from(replicas.unsigned_abs()),
    };
    let surge = ReplicaCount::try_from(hundredths(surge).div_ceil(100)).unwrap();
    let unavailable = ReplicaCount::try_from(hundredths(unavailable) / 100).unwrap();
    let unavailable = unavailable.max((surge == 0).into());
    (replicas + surge, (replicas - unavailable).max(0))
}

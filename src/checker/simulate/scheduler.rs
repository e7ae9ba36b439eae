//! Schedulers for random walks: seeded, driven by fuzzer input, or replaying an execution.

use std::hash::BuildHasher;

use arbitrary::Unstructured;
use fastrand::Rng;
use foldhash::quality::FixedState;

use crate::model::System;

pub enum Scheduler<'a, S: System> {
    Random(RandomScheduler),
    /// Uses about one byte per choice, so a small input mutation is a small change to the walk.
    Fuzzed(Unstructured<'a>),
    /// Replays the actions of an earlier execution, and skips those that are not enabled.
    Replay(std::slice::Iter<'a, S::Action>),
}

impl<S: System> Scheduler<'_, S> {
    /// Returns an index into `actions`, which is never empty, or `None` to stop scheduling.
    #[inline]
    pub fn choose_action(&mut self, system: &S, actions: &[S::Action]) -> Option<usize> {
        let count = actions.len();
        match self {
            Self::Random(scheduler) => scheduler.choose_action(system, actions),
            Self::Fuzzed(input) if input.is_empty() => None,
            // `choose_index(1)` consumes no input, so a cycle would never terminate.
            Self::Fuzzed(input) => Some(input.choose_index(count.max(2)).ok()? % count),
            Self::Replay(remaining) => {
                remaining.find_map(|next| actions.iter().position(|action| action == next))
            }
        }
    }
}

/// Each seed has its own biases, because rare interleavings require long delays of some actors, and
/// because a fault should be equally likely early and late in an execution.
pub struct RandomScheduler {
    rng: Rng,
    /// Selects a quarter of the actors to be scheduled less often.
    slow_actor_hasher: FixedState,
    /// An action with no actor is accepted with probability 1 / `fault_odds`.
    fault_odds: u32,
    remaining_choices: usize,
}

impl RandomScheduler {
    /// A slow actor's action is accepted with probability 1 / `SLOW_ACTOR_ODDS`.
    const SLOW_ACTOR_ODDS: u32 = 8;

    /// `length` is the approximate step count of a fault-free execution.
    pub fn new(seed: u64, length: usize) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            slow_actor_hasher: FixedState::with_seed(rng.u64(..)),
            fault_odds: 1 << rng.u32(0..=length.max(1).ilog2()),
            remaining_choices: 200 + 16 * length,
            rng,
        }
    }

    #[inline]
    fn choose_action<S: System>(&mut self, system: &S, actions: &[S::Action]) -> Option<usize> {
        self.remaining_choices = self.remaining_choices.checked_sub(1)?;
        if actions.iter().all(|&action| system.actor(action).is_none()) {
            // Only faults and edits are enabled, so stop scheduling with probability 1/2.
            return self.rng.bool().then(|| self.rng.usize(..actions.len()));
        }
        let is_slow = |actor: S::Actor| self.slow_actor_hasher.hash_one(actor) >> 62 == 0;
        loop {
            let index = self.rng.usize(..actions.len());
            let odds = match system.actor(actions[index]) {
                None => self.fault_odds,
                Some(actor) if is_slow(actor) => Self::SLOW_ACTOR_ODDS,
                Some(_) => return Some(index),
            };
            if self.rng.u32(..) & (odds - 1) == 0 {
                return Some(index);
            }
        }
    }
}

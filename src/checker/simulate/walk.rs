//! One execution of a system, for simulation, fuzzing, property tests and shrinking.
//!
//! A scheduler chooses steps until it returns `None`. Then faults and edits stop, and the actors
//! run in fair round-robin order until quiescence or a cycle, which can show deadlock or livelock.

use super::scheduler::Scheduler;
use crate::checker::flags::{CONVERGES_BIT, PropertyFlags};
use crate::checker::{Model, RunBudget, Schedule};
use crate::model::{CONVERGES, LimitReached, Progress, Property, System};

const MAX_STEPS: usize = 20_000_000;
const STEPS_PER_LIMIT_CHECK: usize = 64;
/// A walk with more steps than this is aborted if the process is low on memory.
const MAX_LOW_MEMORY_STEPS: usize = 1 << 18;

pub struct WalkRunner<'a, S: System> {
    pub model: &'a Model<S>,
    budget: &'a RunBudget,
    state: S::State,
    next: S::State,
    enabled: Vec<S::Action>,
    /// The most recent walk.
    pub schedule: Schedule<S::Action>,
    /// Mask of the properties violated and the witnesses reached in `schedule`.
    pub flags: u64,
    /// Set if the walk was aborted, in which case `converges` is undecided.
    pub limit_reached: Option<LimitReached>,
}

impl<'a, S: System> WalkRunner<'a, S> {
    pub fn new(model: &'a Model<S>, budget: &'a RunBudget) -> Self {
        Self {
            model,
            budget,
            state: model.initial_states[0].clone(),
            next: model.initial_states[0].clone(),
            enabled: Vec::new(),
            schedule: Schedule::new(0),
            flags: 0,
            limit_reached: None,
        }
    }

    /// Walks from the initial state at index `initial`, until a property in `stop_mask` is flagged.
    pub fn run_walk(&mut self, initial: usize, mut scheduler: Scheduler<S>, stop_mask: u64) {
        let initial = initial % self.model.initial_states.len();
        self.schedule.initial = initial;
        self.schedule.actions.clear();
        self.schedule.loop_start = None;
        self.state.clone_from(&self.model.initial_states[initial]);
        self.flags = 0;
        self.limit_reached = self.budget.check_limits();
        if self.limit_reached.is_some() {
            return;
        }
        self.enter_state();

        let system = &self.model.system;
        while self.should_continue(stop_mask)
            && !self.enabled.is_empty()
            && let Some(index) = scheduler.choose_action(system, &self.enabled)
        {
            self.apply_action(index);
        }
        self.run_round_robin(stop_mask);
    }

    pub fn get_violation(&self, property: Property) -> Option<Schedule<S::Action>> {
        (self.flags & self.model.get_bit(property) != 0).then(|| Schedule {
            loop_start: self.schedule.loop_start.filter(|_| property == CONVERGES),
            ..self.schedule.clone()
        })
    }

    /// The state and last actor determine all later steps, so Brent's cycle detection applies.
    fn run_round_robin(&mut self, stop_mask: u64) {
        let mut last_actor = None;
        let (mut saved_state, mut saved_actor) = (self.state.clone(), None);
        let mut saved_length = self.schedule.actions.len();
        let (mut stride, mut unfinished_since_saved) = (1, false);
        while self.should_continue(stop_mask) {
            let progress = self.model.system.progress(&self.state);
            unfinished_since_saved |= progress != Progress::Done;
            let Some(actor) = self.step_next_actor(last_actor) else {
                self.flags |= CONVERGES_BIT * u64::from(progress == Progress::Unfinished);
                return;
            };
            last_actor = Some(actor);

            let length = self.schedule.actions.len();
            if saved_actor == last_actor && saved_state == self.state {
                self.schedule.loop_start = Some(saved_length);
                self.flags |= CONVERGES_BIT * u64::from(unfinished_since_saved);
                return;
            }
            if length - saved_length >= stride {
                saved_state.clone_from(&self.state);
                saved_actor = last_actor;
                saved_length = length;
                stride *= 2;
                unfinished_since_saved = false;
            }
        }
    }

    #[inline]
    fn should_continue(&mut self, stop_mask: u64) -> bool {
        let length = self.schedule.actions.len();
        if length % STEPS_PER_LIMIT_CHECK == STEPS_PER_LIMIT_CHECK - 1 {
            let is_too_large = length > MAX_LOW_MEMORY_STEPS && self.budget.is_low_on_memory();
            let size_limit = is_too_large.then_some(LimitReached::Memory);
            let size_limit = size_limit.or((length > MAX_STEPS).then_some(LimitReached::Steps));
            self.limit_reached = self.budget.check_limits().or(size_limit);
        }
        self.flags & stop_mask == 0 && self.limit_reached.is_none()
    }

    /// Steps the first enabled actor after `last`, wrapping around, and returns that actor.
    fn step_next_actor(&mut self, last: Option<S::Actor>) -> Option<S::Actor> {
        loop {
            let (system, actions) = (&self.model.system, self.enabled.iter().enumerate());
            let actors =
                actions.filter_map(|(index, &action)| Some((index, system.actor(action)?)));
            let (index, actor) = actors.min_by_key(|&(_, actor)| (Some(actor) <= last, actor))?;
            if self.apply_action(index) {
                return Some(actor);
            }
        }
    }

    /// Applies `enabled[index]`, and returns whether the state changed. A stuttering action is
    /// removed from `enabled` until the next state change.
    #[inline]
    fn apply_action(&mut self, index: usize) -> bool {
        let (action, flags_before) = (self.enabled[index], self.flags);
        self.next.clone_from(&self.state);
        let mut flags = PropertyFlags::<S>::new(None);
        self.model.system.step(&mut self.next, action, &mut flags);
        self.flags |= flags.bits;
        let changes_state = self.next != self.state;
        if changes_state || self.flags != flags_before {
            self.schedule.actions.push(action);
        }
        if changes_state {
            std::mem::swap(&mut self.state, &mut self.next);
            self.enter_state();
        } else {
            self.enabled.remove(index);
        }
        changes_state
    }

    #[inline]
    fn enter_state(&mut self) {
        let mut flags = PropertyFlags::new(None);
        self.model.check_state(&self.state, &mut flags);
        self.flags |= flags.bits;
        self.enabled.clear();
        self.model.system.actions(&self.state, &mut self.enabled);
    }
}

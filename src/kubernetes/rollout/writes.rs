//! Queue of API writes that a controller has planned and executes one request at a time.

use arrayvec::ArrayVec;

use crate::model::{Codec, bits_for};

/// The remaining writes of one reconcile, in execution order.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct PendingWrites<Write, const CAPACITY: usize> {
    queue: ArrayVec<Write, CAPACITY>,
    /// The reconcile has already executed a write.
    has_started: bool,
}

impl<Write: Copy + Default, const CAPACITY: usize> PendingWrites<Write, CAPACITY> {
    /// Trace message for [`PendingWrites::discard_all`].
    pub const CRASH_MESSAGE: &str = "crashes and discards its pending writes";

    #[inline]
    pub fn push(&mut self, write: Write) {
        self.queue.push(write);
    }

    #[inline]
    pub fn pop_front(&mut self) -> Option<Write> {
        // The queue usually has one element, and `pop` avoids shifting.
        self.has_started = self.queue.len() > 1;
        match self.has_started {
            true => self.queue.pop_at(0),
            false => self.queue.pop(),
        }
    }

    /// A crash before the first write is equivalent to no reconcile. If it were a step, a
    /// controller could satisfy fairness by planning and crashing forever.
    #[inline]
    pub fn can_crash(&self) -> bool {
        self.has_started
    }

    #[inline]
    pub fn discard_all(&mut self) {
        self.truncate_at_first_match(|_| true);
    }

    /// Discards the first write for which `conflicts` is true, and all later writes.
    #[inline]
    pub fn truncate_at_first_match(&mut self, conflicts: impl Fn(&Write) -> bool) {
        if let Some(first) = self.queue.iter().position(conflicts) {
            self.queue.truncate(first);
            self.has_started &= first > 0;
        }
    }

    /// Encodes up to `slots` writes. A longer queue overflows the state key.
    #[inline(always)]
    pub fn encode_state<C: Codec>(
        &mut self,
        slots: u8,
        codec: &mut C,
        encode_write: impl Fn(&mut Write, &mut C),
    ) {
        let Self { queue, has_started } = self;
        let length = queue.len() as u64;
        let overflows = length > slots.into();
        let length = codec.encode_bits(bits_for(slots.into()), length, overflows.into());
        codec.encode_flag(has_started);
        if C::UNPACKS {
            queue.clear();
        }
        for slot in 0..slots {
            let mut write = queue.get(usize::from(slot)).copied().unwrap_or_default();
            encode_write(&mut write, codec);
            if C::UNPACKS && u64::from(slot) < length {
                queue.push(write);
            }
        }
    }
}

impl<Write, const CAPACITY: usize> std::ops::Deref for PendingWrites<Write, CAPACITY> {
    type Target = [Write];

    #[inline]
    fn deref(&self) -> &[Write] {
        &self.queue
    }
}

impl<Write: Copy, const CAPACITY: usize> Clone for PendingWrites<Write, CAPACITY> {
    #[inline]
    fn clone(&self) -> Self {
        let queue = self.queue.clone();
        Self { queue, ..*self }
    }

    /// Optimized for the common case of an empty queue.
    #[inline(always)]
    fn clone_from(&mut self, Self { queue, has_started }: &Self) {
        self.queue.clear();
        queue.iter().for_each(|&write| self.queue.push(write));
        self.has_started = *has_started;
    }
}

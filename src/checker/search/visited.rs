//! The visited set assigns state IDs in discovery order. A slot is four bytes: an ID and hash bits.
//! The table is much larger than the CPU cache, so lookups are batched and prefetched.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::pages::{HugePageArray, prefetch_element};
use crate::checker::key::{hash_key, is_same_key};

pub type StateId = u32;

/// Prefetch distances, in lookups: first for the slot, then for the key that it refers to.
const SLOT_PREFETCH_DISTANCE: usize = 48;
const KEY_PREFETCH_DISTANCE: usize = 16;
const REHASH_BATCH_SIZE: usize = 1024;
const INITIAL_BITS: u32 = 10;
const FAST_GROWTH_BITS: u32 = 22;
/// Tables of up to 2^`CACHED_BITS` slots fit in the CPU cache, and need no prefetching.
const CACHED_BITS: u32 = 15;
/// Large, because untouched capacity uses no physical memory and reallocation copies every key.
const GROWTH_FACTOR: usize = 32;

/// State keys, indexed by state ID.
pub struct KeyStore {
    pub words: usize,
    pub count: usize,
    memory: HugePageArray<u64>,
}

impl KeyStore {
    pub fn with_capacity(words: usize, states: usize) -> Self {
        Self {
            words,
            count: 0,
            memory: HugePageArray::new_zeroed(states * words),
        }
    }

    /// Returns the concatenated keys of `ids`.
    pub fn get_keys_in_range(&self, ids: Range<usize>) -> &[u64] {
        &self.memory[ids.start * self.words..ids.end * self.words]
    }

    pub fn as_slice(&self) -> &[u64] {
        self.get_keys_in_range(0..self.count)
    }

    /// Panics unless capacity has been reserved.
    pub fn push(&mut self, key: &[u64]) {
        self.memory[self.count * self.words..][..self.words].copy_from_slice(key);
        self.count += 1;
    }

    /// Returns false if allocating `additional` keys fails.
    pub fn try_reserve(&mut self, additional: usize) -> bool {
        if self.has_capacity(additional) {
            return true;
        }
        let required_len = (self.count + additional) * self.words;
        let lengths = [GROWTH_FACTOR, 2].map(|factor| required_len.max(factor * self.memory.len()));
        let Some(mut memory) = lengths.into_iter().find_map(HugePageArray::try_new_zeroed) else {
            return false;
        };
        memory[..self.as_slice().len()].copy_from_slice(self.as_slice());
        self.memory = memory;
        true
    }

    fn has_capacity(&self, additional: usize) -> bool {
        (self.count + additional) * self.words <= self.memory.len()
    }
}

/// State keys with an open-addressing hash index.
pub struct VisitedSet {
    pub keys: KeyStore,
    slots: HugePageArray<u32>,
    layout: SlotLayout,
}

impl VisitedSet {
    pub const CAPACITY: usize = 1 << 30;

    pub fn new(words: usize) -> Self {
        Self {
            keys: KeyStore::with_capacity(words, 1 << (INITIAL_BITS - 1)),
            slots: HugePageArray::new_zeroed(1 << INITIAL_BITS),
            layout: SlotLayout::new(INITIAL_BITS),
        }
    }

    /// Keeps the load factor at most 1/2, so that probe sequences stay short.
    fn compute_table_bits(&self, additional: usize) -> u32 {
        let slots = 2 * (self.keys.count + additional);
        match slots.next_power_of_two().ilog2() {
            bits if bits <= self.layout.bits => self.layout.bits,
            // Small tables grow by 4x, to rehash less often.
            bits @ ..FAST_GROWTH_BITS => bits + 1,
            bits => bits,
        }
    }

    /// Returns the peak memory use while reserving `additional` states.
    pub fn compute_peak_bytes(&self, additional: usize) -> usize {
        let moved = usize::from(!self.keys.has_capacity(additional)) * self.keys.count;
        (self.keys.count + additional + moved) * self.keys.words * size_of::<u64>()
            + (size_of::<u32>() << self.compute_table_bits(additional))
    }

    /// Returns false if allocating `additional` states fails.
    pub fn try_reserve(&mut self, additional: usize) -> bool {
        let bits = self.compute_table_bits(additional);
        if bits > self.layout.bits {
            let Some(slots) = HugePageArray::try_new_zeroed(1 << bits) else {
                return false;
            };
            self.layout = SlotLayout::new(bits);
            self.slots = slots;
            self.rehash_keys();
        }
        self.keys.try_reserve(additional)
    }

    /// Appends the ID of each of `keys` to `ids`. New keys receive consecutive IDs.
    pub fn intern_keys(&mut self, keys: &[u64], hashes: &[u64], ids: &mut Vec<StateId>) {
        assert!(self.try_reserve(hashes.len()), "out of memory");
        let start = ids.len();
        ids.resize(start + hashes.len(), 0);
        // A constant key width lets comparison and copying compile to a few instructions.
        match self.keys.words {
            2 => self.intern_keys_with_width(2, keys, hashes, &mut ids[start..]),
            words => self.intern_keys_with_width(words, keys, hashes, &mut ids[start..]),
        }
    }

    #[inline(always)]
    fn intern_keys_with_width(
        &mut self,
        words: usize,
        keys: &[u64],
        hashes: &[u64],
        ids: &mut [StateId],
    ) {
        let (layout, slots, stored_keys) = (self.layout, &mut *self.slots, &mut *self.keys.memory);
        let mut count = self.keys.count;
        let upcoming = hashes.get(KEY_PREFETCH_DISTANCE..);
        let mut upcoming = upcoming.unwrap_or_default().iter();
        let mut upcoming_slots = SlotPrefetcher::new(layout, slots, hashes);
        for ((key, &hash), id) in keys.chunks_exact(words).zip(hashes).zip(ids) {
            if layout.bits > CACHED_BITS {
                upcoming_slots.prefetch_next_slot(layout, slots);
                if let Some(&hash) = upcoming.next() {
                    prefetch_element(stored_keys, layout.predict_id(slots, hash) as usize * words);
                }
            }
            let (mut index, tag) = layout.split_hash(hash);
            *id = loop {
                if slots[index] == 0 {
                    stored_keys[count * words..][..words].copy_from_slice(key);
                    count += 1;
                    slots[index] = tag | count as StateId;
                    break count as StateId - 1;
                }
                let id = SlotLayout::decode_id(slots[index], tag);
                if id < layout.mask
                    && is_same_key(&stored_keys[id as usize * words..][..words], key)
                {
                    break id;
                }
                index = layout.advance_index(index);
            };
        }
        self.keys.count = count;
    }

    fn rehash_keys(&mut self) {
        let words = self.keys.words;
        let (layout, slots) = (self.layout, &mut *self.slots);
        let (mut hashes, mut count) = (Vec::new(), 0);
        for keys in self.keys.as_slice().chunks(REHASH_BATCH_SIZE * words) {
            hashes.clear();
            hashes.extend(keys.chunks_exact(words).map(hash_key));
            let mut upcoming_slots = SlotPrefetcher::new(layout, slots, &hashes);
            for &hash in &hashes {
                upcoming_slots.prefetch_next_slot(layout, slots);
                let (mut index, tag) = layout.split_hash(hash);
                while slots[index] != 0 {
                    index = layout.advance_index(index);
                }
                count += 1;
                slots[index] = tag | count;
            }
        }
    }
}

/// A slot is 0 if empty, or else a hash tag above `mask` and the state ID + 1 within `mask`.
#[derive(Clone, Copy)]
struct SlotLayout {
    bits: u32,
    mask: u32,
}

impl SlotLayout {
    fn new(bits: u32) -> Self {
        let mask = (1 << bits) - 1;
        Self { bits, mask }
    }

    #[inline(always)]
    fn split_hash(self, hash: u64) -> (usize, u32) {
        let index = (hash >> (64 - self.bits)) as usize;
        (index, hash as u32 & !self.mask)
    }

    #[inline(always)]
    fn advance_index(self, index: usize) -> usize {
        (index + 1) & self.mask as usize
    }

    /// Returns the ID in `slot`. The result is below `mask` only if `slot` is occupied with `tag`.
    #[inline(always)]
    fn decode_id(slot: u32, tag: u32) -> StateId {
        (slot ^ tag).wrapping_sub(1)
    }

    /// Returns the ID with a matching tag in the first two probed slots of `hash`, or else 0.
    #[inline(always)]
    fn predict_id(self, slots: &[u32], hash: u64) -> StateId {
        let (index, tag) = self.split_hash(hash);
        let candidate = Self::decode_id(slots[index], tag)
            .min(Self::decode_id(slots[self.advance_index(index)], tag));
        select_unpredictable(candidate < self.mask, candidate, 0)
    }
}

struct SlotPrefetcher<'a>(std::slice::Iter<'a, u64>);

impl<'a> SlotPrefetcher<'a> {
    #[inline(always)]
    fn new(layout: SlotLayout, slots: &[u32], hashes: &'a [u64]) -> Self {
        let mut lookahead = Self(hashes.iter());
        (0..SLOT_PREFETCH_DISTANCE).for_each(|_| lookahead.prefetch_next_slot(layout, slots));
        lookahead
    }

    #[inline(always)]
    fn prefetch_next_slot(&mut self, layout: SlotLayout, slots: &[u32]) {
        if let Some(&hash) = self.0.next() {
            prefetch_element(slots, layout.split_hash(hash).0);
        }
    }
}

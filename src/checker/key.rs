//! Packs states into keys of 64-bit words. Keys are exact: equal keys imply equal states.

use std::hash::Hash;

use super::{Interner, Model};
use crate::model::{Codec, System};

const INTERNED_BITS: u32 = 32;

impl<S: System> Model<S> {
    /// Writes `state` to `key`. Returns false if a value overflows its bit width.
    #[inline(always)]
    pub fn pack_state(&self, state: &mut S::State, key: &mut [u64]) -> bool {
        let mut packer = KeyPacker::new(key, &self.interner);
        self.system.encode_state(state, &mut packer);
        packer.finish()
    }

    /// [`Self::pack_state`] for cold code, which should not inline the whole encoding.
    #[inline(never)]
    pub(super) fn compute_key(&self, state: &S::State) -> (Vec<u64>, bool) {
        let mut packer = UnsizedKeyPacker::new(&self.interner);
        self.system.encode_state(&mut state.clone(), &mut packer);
        packer.finish()
    }

    #[inline(never)]
    pub(super) fn unpack_state(&self, key: &[u64], state: &mut S::State) {
        let mut unpacker = KeyUnpacker::new(key, &self.interner);
        self.system.encode_state(state, &mut unpacker);
    }

    /// Panics unless `key` unpacks to `state`. Overwrites `scratch`.
    #[inline(never)]
    pub(super) fn assert_round_trip(&self, key: &[u64], state: &S::State, scratch: &mut S::State) {
        self.unpack_state(key, scratch);
        assert_eq!(scratch, state, "System::encode_state omits a state field");
    }
}

#[inline(always)]
pub fn hash_key(key: &[u64]) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let fold = |value: u64| {
        let product = u128::from(value) * u128::from(GOLDEN_RATIO);
        product as u64 ^ (product >> 64) as u64
    };
    let mix = |hash: u64, word: &u64| fold(hash ^ word);
    let mixed = key.iter().fold(GOLDEN_RATIO, mix);
    mixed.wrapping_mul(GOLDEN_RATIO)
}

/// Compares word by word, which is faster than `memcmp` for short keys.
#[inline(always)]
pub fn is_same_key(left: &[u64], right: &[u64]) -> bool {
    let differences = left.iter().zip(right).map(|(left, right)| left ^ right);
    differences.fold(0, |bits, difference| bits | difference) == 0
}

/// Packs a key of unknown length. Slower than [`KeyPacker`], and much less code once inlined.
pub struct UnsizedKeyPacker<'a> {
    key: Vec<u64>,
    interner: &'a Interner,
    position: usize,
    overflow: u64,
}

impl<'a> UnsizedKeyPacker<'a> {
    pub fn new(interner: &'a Interner) -> Self {
        Self {
            key: Vec::new(),
            interner,
            position: 0,
            overflow: 0,
        }
    }

    /// Returns the key, and whether every value fits its bit width.
    pub fn finish(mut self) -> (Vec<u64>, bool) {
        self.key.resize(self.position.div_ceil(64).max(1), 0);
        (self.key, self.overflow == 0)
    }
}

impl Codec for UnsizedKeyPacker<'_> {
    const UNPACKS: bool = false;

    fn encode_interned<T: Clone + Eq + Hash + Send + Sync + 'static>(&mut self, field: &mut T) {
        self.encode_number(INTERNED_BITS, &mut self.interner.intern_value(field));
    }

    #[inline(never)]
    fn encode_bits(&mut self, bits: u32, value: u64, overflow: u64) -> u64 {
        let (index, offset) = (self.position / 64, (self.position % 64) as u32);
        self.position += bits as usize;
        self.overflow |= overflow;
        self.key.resize(index + 2, 0);
        self.key[index] |= value << offset;
        self.key[index + 1] |= value.unbounded_shr(64 - offset);
        value
    }
}

pub struct KeyPacker<'a> {
    key: &'a mut [u64],
    interner: &'a Interner,
    index: usize,
    word: u64,
    used_bits: u32,
    overflow: u64,
}

impl<'a> KeyPacker<'a> {
    #[inline(always)]
    pub fn new(key: &'a mut [u64], interner: &'a Interner) -> Self {
        Self {
            key,
            interner,
            index: 0,
            word: 0,
            used_bits: 0,
            overflow: 0,
        }
    }

    /// Writes the last word. Returns false if a value overflowed its bit width.
    #[inline(always)]
    pub fn finish(self) -> bool {
        if let Some(last) = self.key.get_mut(self.index) {
            *last = self.word;
        }
        self.overflow == 0
    }
}

impl Codec for KeyPacker<'_> {
    const UNPACKS: bool = false;

    fn encode_interned<T: Clone + Eq + Hash + Send + Sync + 'static>(&mut self, field: &mut T) {
        self.encode_number(INTERNED_BITS, &mut self.interner.intern_value(field));
    }

    #[inline(always)]
    fn encode_bits(&mut self, bits: u32, value: u64, overflow: u64) -> u64 {
        self.overflow |= overflow;
        self.word |= value << self.used_bits;
        let free_bits = 64 - self.used_bits;
        if bits < free_bits {
            self.used_bits += bits;
        } else {
            self.key[self.index] = self.word;
            self.index += 1;
            self.word = value.unbounded_shr(free_bits);
            self.used_bits = bits - free_bits;
        }
        value
    }
}

pub struct KeyUnpacker<'a> {
    key: &'a [u64],
    interner: &'a Interner,
    position: usize,
}

impl<'a> KeyUnpacker<'a> {
    #[inline(always)]
    pub fn new(key: &'a [u64], interner: &'a Interner) -> Self {
        Self {
            key,
            interner,
            position: 0,
        }
    }
}

impl Codec for KeyUnpacker<'_> {
    const UNPACKS: bool = true;

    fn encode_interned<T: Clone + Eq + Hash + Send + Sync + 'static>(&mut self, field: &mut T) {
        let index = self.encode_bits(INTERNED_BITS, 0, 0);
        self.interner.load_value(index, field);
    }

    #[inline(always)]
    fn encode_bits(&mut self, bits: u32, _: u64, _: u64) -> u64 {
        let (index, offset) = (self.position / 64, (self.position % 64) as u32);
        self.position += bits as usize;
        let mut value = self.key.get(index).unwrap_or(&0) >> offset;
        if offset + bits > 64 {
            value |= self.key[index + 1] << (64 - offset);
        }
        value & !u64::MAX.unbounded_shl(bits)
    }
}

//! A single field visitor that packs a state, unpacks it and measures its key.

use std::hash::Hash;

/// Returns the number of bits required for values in `0..=max_value`.
pub const fn bits_for(max_value: u64) -> u32 {
    max_value.bit_width()
}

/// Visits the fields of a state. A value that overflows its bit width is never truncated: the
/// search drops that state and reports an incomplete result.
pub trait Codec: Sized {
    /// True if the codec writes fields from a key, false if it only reads them.
    const UNPACKS: bool;

    /// When packing, stores `value` in `bits` bits (at most 64) and returns it. When unpacking,
    /// returns the stored value. `overflow` must be nonzero if the field does not fit in `bits`.
    fn encode_bits(&mut self, bits: u32, value: u64, overflow: u64) -> u64;

    /// Encodes a value of any type as its index in a hash set that lasts for one search.
    fn encode_interned<T: Clone + Eq + Hash + Send + Sync + 'static>(&mut self, field: &mut T);

    /// Encodes an unsigned integer in `bits` bits.
    #[inline(always)]
    fn encode_number<T: Copy + Into<u64> + TryFrom<u64>>(&mut self, bits: u32, field: &mut T) {
        let value: u64 = (*field).into();
        let value = self.encode_bits(bits, value, value & u64::MAX.unbounded_shl(bits));
        if Self::UNPACKS
            && let Ok(value) = T::try_from(value)
        {
            *field = value;
        }
    }

    /// Encodes a `bool` in one bit.
    #[inline(always)]
    fn encode_flag(&mut self, field: &mut bool) {
        let value = self.encode_bits(1, (*field).into(), 0);
        if Self::UNPACKS {
            *field = value != 0;
        }
    }

    /// Encodes up to four, or exactly eight, counts of `bits` bits each. Several times faster than
    /// `encode_number` if `fields` are contiguous and in memory order: one load reads four counts.
    #[inline(always)]
    fn encode_counts<const N: usize>(&mut self, bits: u32, mut fields: [&mut u16; N]) {
        const { assert!(N <= 4 || N == 8) };
        let (first, second) = fields.split_at_mut(N.min(4));
        if N <= 4 {
            encode_rows(self, bits, [first]);
        } else if bits <= 8 {
            encode_rows(self, bits, [first, second]);
        } else {
            encode_rows(self, bits, [first]);
            encode_rows(self, bits, [second]);
        }
    }

    /// Encodes `field` as its index in `variants`.
    #[inline(always)]
    fn encode_variant<T: Copy + PartialEq>(&mut self, variants: &[T], field: &mut T) {
        let index = variants.iter().position(|value| value == field);
        let bits = bits_for(variants.len() as u64 - 1);
        let index = self.encode_bits(bits, index.unwrap_or(0) as u64, index.is_none().into());
        if Self::UNPACKS {
            *field = variants[index as usize];
        }
    }
}

/// The lowest bit of each of the four 16-bit lanes in a word.
const LANE_LOW_BITS: u64 = 0x0001_0001_0001_0001;
const EVEN_LANES: u64 = 0x0000_ffff_0000_ffff;

/// Interleaves `rows` with one column per lane, then compacts the lanes into contiguous bits.
#[inline(always)]
fn encode_rows<C: Codec, const N: usize>(codec: &mut C, bits: u32, rows: [&mut [&mut u16]; N]) {
    let (width, columns) = (bits * N as u32, rows[0].len() as u32);
    debug_assert!(width <= u16::BITS);
    let count_mask = LANE_LOW_BITS * ((1 << bits) - 1);
    let (mut lanes, mut union_bits) = (0, 0);
    for row in rows.iter().rev() {
        let counts = row.iter().rev();
        let row = counts.fold(0, |row, count| row << 16 | u64::from(**count));
        lanes = lanes << bits | row;
        union_bits |= row;
    }
    let halves = lanes & EVEN_LANES | (lanes >> 16 & EVEN_LANES) << width;
    let joined = halves & u64::from(u32::MAX) | (halves >> 32) << (2 * width);

    let joined = codec.encode_bits(width * columns, joined, union_bits & !count_mask);
    if C::UNPACKS {
        let halves = joined & ((1 << (2 * width)) - 1) | (joined >> (2 * width)) << 32;
        let column = (LANE_LOW_BITS & EVEN_LANES) * ((1 << width) - 1);
        let mut lanes = halves & column | (halves >> width & column) << 16;
        for row in rows {
            for (lane, count) in row.iter_mut().enumerate() {
                **count = ((lanes & count_mask) >> (16 * lane)) as u16;
            }
            lanes >>= bits;
        }
    }
}

/// Implements `Clone` with a `clone_from` that reuses allocations. Every field must be listed.
macro_rules! clone_by_field {
    ($name:ident { $($field:ident),* $(,)? }) => {
        impl Clone for $name {
            #[inline]
            fn clone(&self) -> Self {
                Self { $($field: self.$field.clone()),* }
            }

            #[inline(always)]
            fn clone_from(&mut self, source: &Self) {
                $(self.$field.clone_from(&source.$field);)*
            }
        }
    };
}
pub(crate) use clone_by_field;

//! Packing and unpacking of keys.

use proptest::prelude::*;
use rollcheck::Codec;
use rollcheck::checker::Interner;
use rollcheck::checker::key::{KeyPacker, KeyUnpacker, UnsizedKeyPacker};

use crate::testing::create_seeded_config;

/// Round-trips the first `N` of `values`, reduced to `bits` bits, then overflows one of them.
fn assert_counts_round_trip<const N: usize>(bits: u32, values: [u16; 8], overflow_index: usize) {
    let mut counts: [u16; N] = std::array::from_fn(|i| values[i].unbounded_shr(16 - bits));
    let (interner, mut key) = (Interner::default(), [0; 3]);
    let mut packer = KeyPacker::new(&mut key, &interner);
    packer.encode_counts(bits, counts.each_mut());
    // Append a sentinel 1 bit, whose index equals the number of bits used.
    packer.encode_flag(&mut true);
    assert!(packer.finish());
    let last_index = key.iter().rposition(|&word| word != 0).unwrap();
    assert_eq!(
        64 * last_index as u32 + key[last_index].ilog2(),
        bits * N as u32
    );

    let mut unpacked = [7; N];
    KeyUnpacker::new(&key, &interner).encode_counts(bits, unpacked.each_mut());
    assert_eq!(unpacked, counts);

    if bits < 16 {
        counts[overflow_index % N] |= 1 << bits;
        let mut packer = KeyPacker::new(&mut key, &interner);
        packer.encode_counts(bits, counts.each_mut());
        assert!(!packer.finish());
    }
}

proptest! {
    #![proptest_config(create_seeded_config(512))]

    #[test]
    fn fields_of_any_width_round_trip(fields in prop::collection::vec((0..=64u32, any::<u64>()), 0..12)) {
        let fields = Vec::from_iter(fields.iter().map(|&(bits, value)| (bits, value.unbounded_shr(64 - bits))));
        let bit_count: u32 = fields.iter().map(|&(bits, _)| bits).sum();
        let (interner, mut key) = (Interner::default(), vec![0; bit_count.div_ceil(64).max(1) as usize]);
        let (mut packer, mut unsized_packer) = (KeyPacker::new(&mut key, &interner), UnsizedKeyPacker::new(&interner));
        for &(bits, mut value) in &fields {
            packer.encode_number(bits, &mut value);
            unsized_packer.encode_number(bits, &mut value);
        }
        prop_assert!(packer.finish());
        prop_assert_eq!(unsized_packer.finish(), (key.clone(), true));

        let mut unpacker = KeyUnpacker::new(&key, &interner);
        for (bits, expected) in fields {
            let mut value = 7u64;
            unpacker.encode_number(bits, &mut value);
            prop_assert_eq!(value, expected);
        }
    }

    #[test]
    fn counts_round_trip_or_report_overflow(bits in 0..=16u32, values: [u16; 8], overflow_index in 0..8usize) {
        assert_counts_round_trip::<2>(bits, values, overflow_index);
        assert_counts_round_trip::<3>(bits, values, overflow_index);
        assert_counts_round_trip::<4>(bits, values, overflow_index);
        assert_counts_round_trip::<8>(bits, values, overflow_index);
    }
}

#[test]
fn packers_detect_bit_width_overflow() {
    let (interner, mut key) = (Interner::default(), [0]);
    let mut packer = KeyPacker::new(&mut key, &interner);
    packer.encode_number(3, &mut 8u8);
    assert!(!packer.finish());
    let mut unsized_packer = UnsizedKeyPacker::new(&interner);
    unsized_packer.encode_number(3, &mut 8u8);
    assert!(!unsized_packer.finish().1);
}

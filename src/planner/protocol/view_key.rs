//! A compact encoding of a view, for caches with millions of entries.

use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

/// Two views of one kind have equal keys if and only if they are equal. The key is not a digest: it
/// stores every byte that `Hash` writes, which for a derived implementation is the whole value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ViewKey {
    /// Eight bytes per word.
    full_words: SmallVec<u64, 6>,
    /// A sentinel 1, followed by up to seven bytes.
    partial_word: u64,
}

impl ViewKey {
    #[inline]
    pub fn new(view: &impl Hash) -> Self {
        let mut key = Self {
            full_words: SmallVec::new(),
            partial_word: 1,
        };
        view.hash(&mut key);
        key
    }

    #[cold]
    fn write_escaped_u64(&mut self, number: u64) {
        self.write_u8(u8::MAX);
        self.write(&number.to_le_bytes());
    }

    #[inline(never)]
    fn finish_word(&mut self) {
        let word = std::mem::replace(&mut self.partial_word, 1);
        self.full_words.push(word);
    }
}

impl Hasher for ViewKey {
    fn finish(&self) -> u64 {
        unreachable!("`Hash::hash` does not call `Hasher::finish`")
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u8(byte));
    }

    #[inline(always)]
    fn write_u8(&mut self, byte: u8) {
        let fills_word = self.partial_word >> 56 != 0;
        self.partial_word = self.partial_word << 8 | u64::from(byte);
        if fills_word {
            self.finish_word();
        }
    }

    /// Nearly every `number` fits in one byte; 255 is the escape prefix for the others.
    #[inline(always)]
    fn write_u64(&mut self, number: u64) {
        match number {
            ..255 => self.write_u8(number as u8),
            _ => self.write_escaped_u64(number),
        }
    }

    #[inline(always)]
    fn write_u32(&mut self, number: u32) {
        self.write_u64(number.into());
    }

    #[inline(always)]
    fn write_usize(&mut self, number: usize) {
        self.write_u64(number as u64);
    }
}

//! Configuration values that counterexample shrinking can reduce.

use std::ops::Range;

/// A dotted model key, and the accessor of its field in `Config`.
pub type ShrinkableKey<Config> = (&'static str, fn(&mut Config) -> &mut dyn Shrinkable);

/// A count or a list.
pub trait Shrinkable {
    /// Returns the count or the list length, or `None` if the value is unset.
    fn get_size(&self) -> Option<usize>;

    /// Removes the list items at `indices`, or subtracts their number from a count.
    fn remove_range(&mut self, indices: Range<usize>);

    /// Whether the result of `remove_range` depends on which indices are removed.
    fn is_list(&self) -> bool {
        false
    }
}

macro_rules! impl_shrinkable_count {
    ($($count:ty),*) => {$(
        impl Shrinkable for $count {
            fn get_size(&self) -> Option<usize> {
                Some(*self as usize)
            }

            fn remove_range(&mut self, indices: Range<usize>) {
                *self = (*self as usize).saturating_sub(indices.len()) as Self;
            }
        }
    )*};
}
impl_shrinkable_count!(u8, u16, u32, usize);

impl<Count: Shrinkable> Shrinkable for Option<Count> {
    fn get_size(&self) -> Option<usize> {
        self.as_ref()?.get_size()
    }

    fn remove_range(&mut self, indices: Range<usize>) {
        if let Some(count) = self {
            count.remove_range(indices);
        }
    }
}

impl<Item> Shrinkable for Vec<Item> {
    fn get_size(&self) -> Option<usize> {
        Some(self.len())
    }

    fn remove_range(&mut self, indices: Range<usize>) {
        self.drain(indices);
    }

    fn is_list(&self) -> bool {
        true
    }
}

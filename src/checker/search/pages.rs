//! Memory for random-access arrays.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::{MmapMut, MmapOptions};

/// A zeroed array on huge pages, if the OS supports them. With small pages, most random reads would
/// miss the TLB as well as the cache. Untouched pages use no physical memory.
pub struct HugePageArray<T>(MmapMut, PhantomData<T>);

impl<T: Pod> HugePageArray<T> {
    /// Panics if allocation fails, so `length` should be small.
    pub fn new_zeroed(length: usize) -> Self {
        Self::try_new_zeroed(length).expect("out of memory")
    }

    pub fn try_new_zeroed(length: usize) -> Option<Self> {
        let mut options = MmapOptions::new();
        options.len(length * size_of::<T>()).no_reserve_swap();
        let memory = options.map_anon().ok()?;
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::HugePage);
        Some(Self(memory, PhantomData))
    }
}

impl<T: Pod> Deref for HugePageArray<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }
}

impl<T: Pod> DerefMut for HugePageArray<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

#[inline(always)]
pub fn prefetch_element<T>(array: &[T], index: usize) {
    const L1_CACHE: i32 = 0;
    branches::prefetch_read_data::<T, L1_CACHE>(array.as_ptr().wrapping_add(index));
}

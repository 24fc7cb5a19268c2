//! Memory for keys, which kernels stream from end to end.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

/// A zeroed slice, on huge pages where the system has them.
pub(super) struct Pages<T> {
    memory: MmapMut,
    element: PhantomData<T>,
}

impl<T: Pod> Pages<T> {
    pub fn zeroed(length: usize) -> Self {
        let memory = MmapMut::map_anon(length * size_of::<T>()).expect("out of memory for a key");
        // Only a hint: small pages are slower, not wrong.
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::HugePage);
        Self { memory, element: PhantomData }
    }
}

impl<T: Pod> Deref for Pages<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.memory)
    }
}

impl<T: Pod> DerefMut for Pages<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.memory)
    }
}

/// Asks the cache for `bytes` bytes that begin `distance` bytes past `near`.
#[inline(always)]
#[cfg_attr(
    not(target_arch = "x86_64"),
    expect(unused_variables, reason = "stable Rust has no prefetch there")
)]
pub(super) fn prefetch<T>(near: &T, distance: usize, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..bytes.div_ceil(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let address = std::ptr::from_ref(near).cast::<i8>().wrapping_add(distance + line * 64);
        #[expect(unsafe_code)]
        // SAFETY: every x86-64 has SSE, and a prefetch of any address neither faults nor reads.
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(address);
        }
    }
}

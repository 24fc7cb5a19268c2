//! Memory for limbs and tables, on huge pages where the system has them.
//!
//! Limbs come and go by the thousand in a second. The system's allocator would map and zero each
//! afresh, so they are recycled here. All threads share the spares: with a list for each, a thread
//! that frees what another allocates would hoard without bound. So the memory that is kept is the
//! most that was ever in use at once.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytemuck::cast_slice_mut;
use memmap2::MmapMut;
use zeroize::Zeroize;

use crate::{DEGREES, Line};

/// How many lines ahead to prefetch a limb that is used a line at a time.
pub const NEAR: usize = 16;

/// Limbs are cut from slabs of this many.
const SLAB_LIMBS: usize = 63;
/// The lines between limbs. Without them, line `i` of every limb would want the same cache set.
const STAGGER: usize = 9;

type Spares = Vec<&'static mut [Line]>;

/// By log₂ of their length. Last in, first out, so that a new limb is likely to be in the cache.
static SPARES: [Mutex<Spares>; DEGREES.end().ilog2() as usize] =
    [const { Mutex::new(Vec::new()) }; _];

/// The values of a polynomial modulo one prime.
pub struct Limb(&'static mut [Line]);

impl Limb {
    /// Holds whatever its last owner left, for the caller to overwrite.
    pub(crate) fn stale(lines: usize) -> Self {
        let mut spares = lock(&SPARES[lines.ilog2() as usize]);
        if spares.is_empty() {
            let slab = Box::leak(Box::new(map_lines(SLAB_LIMBS * (lines + STAGGER))));
            let limbs = cast_slice_mut(slab).chunks_exact_mut(lines + STAGGER);
            spares.extend(limbs.rev().map(|limb| &mut limb[..lines]));
        }
        Self(spares.pop().expect("a slab has limbs"))
    }
}

impl Clone for Limb {
    fn clone(&self) -> Self {
        let mut limb = Self::stale(self.len());
        limb.copy_from_slice(self);
        limb
    }
}

impl Drop for Limb {
    fn drop(&mut self) {
        lock(&SPARES[self.len().ilog2() as usize]).push(std::mem::take(&mut self.0));
    }
}

impl Deref for Limb {
    type Target = [Line];

    #[inline(always)]
    fn deref(&self) -> &[Line] {
        self.0
    }
}

impl DerefMut for Limb {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Line] {
        self.0
    }
}

/// Overwrites every limb that has been dropped. Call it after computing with secrets.
pub fn wipe_spare_limbs() {
    for spares in &SPARES {
        for limb in lock(spares).iter_mut() {
            cast_slice_mut::<_, u64>(limb).zeroize();
        }
    }
}

fn lock(spares: &Mutex<Spares>) -> MutexGuard<'_, Spares> {
    spares.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Zeroed memory for that many lines.
pub(crate) fn map_lines(lines: usize) -> MmapMut {
    let memory = MmapMut::map_anon(lines * size_of::<Line>()).expect("out of memory");
    // Only a hint: small pages are slower, not wrong.
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    memory
}

/// Asks the cache for the value at `index`, which may lie past the end.
#[inline(always)]
#[cfg_attr(
    not(target_arch = "x86_64"),
    expect(unused_variables, reason = "stable Rust has no prefetch there")
)]
pub fn prefetch<T>(values: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    #[expect(unsafe_code)]
    // SAFETY: every x86-64 has SSE, and a prefetch of any address neither faults nor reads.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(values.as_ptr().wrapping_add(index).cast());
    }
}

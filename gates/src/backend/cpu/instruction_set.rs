//! Chooses vector instructions at run time.

use std::fmt;

use pulp::{Arch, Simd, WithSimd};

/// Vector instructions that this machine has.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet(Arch);

impl InstructionSet {
    /// The widest instruction set that this machine has.
    pub fn detect() -> Self {
        Self(Arch::new())
    }

    /// Every instruction set that this machine has, widest first. The last is plain scalar code.
    pub fn available() -> Vec<Self> {
        let vectors = [
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Arch::V4),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Arch::V3),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Arch::Neon),
        ];
        vectors.into_iter().flatten().chain([Arch::Scalar]).map(Self).collect()
    }

    /// How many `f64` a vector holds.
    pub fn lanes(self) -> usize {
        struct Lanes;

        impl WithSimd for Lanes {
            type Output = usize;

            fn with_simd<S: Simd>(self, _: S) -> usize {
                S::F64_LANES
            }
        }
        self.run(Lanes)
    }

    /// Runs a kernel. It gets these instructions only in the code that is inlined into it, which is
    /// why everything that a kernel calls is `#[inline(always)]`.
    pub(super) fn run<K: WithSimd>(self, kernel: K) -> K::Output {
        self.0.dispatch(kernel)
    }
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self.lanes() {
            8 => "AVX-512",
            4 => "AVX2",
            2 => "NEON",
            _ => "scalar",
        })
    }
}

//! Chooses vector instructions at run time, and holds the shuffles that differ between them.

use std::array::from_fn;
use std::ops::IndexMut;

use bytemuck::{Pod, cast};
use pulp::Simd;

use crate::lanes::{Line, Order, WIDTH};

/// Vector instructions that this machine has. [`vectorize!`](crate::vectorize) runs code on them.
#[derive(Clone, Copy, Debug)]
pub enum InstructionSet {
    /// A line is one register.
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    /// A line is two registers.
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    /// A line is four registers.
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    /// No vector instructions.
    Scalar(pulp::Scalar),
}

impl InstructionSet {
    /// The widest instruction set that this machine has.
    pub fn detect() -> Self {
        Self::available()[0]
    }

    /// Every instruction set that this machine has, widest first. The last is plain scalar code.
    pub fn available() -> Vec<Self> {
        let vectors = [
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Self::Neon),
        ];
        vectors.into_iter().flatten().chain([Self::Scalar(pulp::Scalar)]).collect()
    }
}

/// `vectorize!(instruction_set, |simd| kernel)` compiles the kernel for each instruction set, and
/// runs it on the given one, with `simd` as its [`Vectors`].
///
/// Only code that is inlined into the kernel gets those instructions, which is why everything that
/// a kernel calls is `#[inline(always)]`, and why kernels use loops where closures would be usual.
#[macro_export]
macro_rules! vectorize {
    ($set:expr, |$simd:ident| $kernel:expr) => {
        match $set {
            #[cfg(target_arch = "x86_64")]
            $crate::InstructionSet::Avx512($simd) => $crate::vectorize!(@on $simd, $kernel),
            #[cfg(target_arch = "x86_64")]
            $crate::InstructionSet::Avx2($simd) => $crate::vectorize!(@on $simd, $kernel),
            #[cfg(target_arch = "aarch64")]
            $crate::InstructionSet::Neon($simd) => $crate::vectorize!(@on $simd, $kernel),
            $crate::InstructionSet::Scalar($simd) => $crate::vectorize!(@on $simd, $kernel),
        }
    };
    (@on $simd:ident, $kernel:expr) => {
        $crate::Vectors::run($simd, #[inline(always)] || $kernel)
    };
}

/// An instruction set, as a type. The provided methods define what each shuffle means.
pub trait Vectors: Simd {
    /// The registers that hold one line.
    type Registers: Pod + IndexMut<usize, Output = Self::f64s>;

    /// Runs a kernel with these instructions.
    #[inline(always)]
    fn run<T>(self, kernel: impl FnOnce() -> T) -> T {
        self.vectorize(kernel)
    }

    /// Lane `j` of the result is lane `order.source(j)` of the line.
    #[inline(always)]
    fn permute(self, line: &Line, order: &Order) -> Self::Registers {
        cast::<[f64; WIDTH], _>(from_fn(|lane| line.0[order.source(lane)]))
    }

    /// Swaps the lanes of the first line whose index has bit `GAP` set with those of the second
    /// whose index has it clear. Values that stood `GAP` apart in a line then face each other.
    #[inline(always)]
    fn exchange<const GAP: usize>(self, lines: [Self::Registers; 2]) -> [Self::Registers; 2] {
        let values: [f64; 2 * WIDTH] = cast(lines);
        cast::<[f64; 2 * WIDTH], _>(from_fn(|lane| values[exchanged(lane, GAP)]))
    }
}

/// Where a lane of two lines comes from in [`Vectors::exchange`].
#[inline(always)]
const fn exchanged(lane: usize, gap: usize) -> usize {
    if (lane & gap == 0) == (lane & WIDTH == 0) { lane } else { lane ^ gap ^ WIDTH }
}

impl Vectors for pulp::Scalar {
    type Registers = [f64; WIDTH];
}

#[cfg(target_arch = "aarch64")]
impl Vectors for pulp::aarch64::Neon {
    type Registers = [Self::f64s; 4];
}

#[cfg(target_arch = "x86_64")]
impl Vectors for pulp::x86::V3 {
    type Registers = [Self::f64s; 2];

    /// An automorphism never parts the four lanes of a register.
    #[inline(always)]
    fn permute(self, line: &Line, order: &Order) -> Self::Registers {
        let halves = line.0.as_chunks::<4>().0;
        let first = order.source(0) / 4;
        let [low, high] = cast(order.words);
        cast([
            self.avx2._mm256_permutevar8x32_ps(cast(halves[first]), low),
            self.avx2._mm256_permutevar8x32_ps(cast(halves[first ^ 1]), high),
        ])
    }

    #[inline(always)]
    fn exchange<const GAP: usize>(self, lines: [Self::Registers; 2]) -> [Self::Registers; 2] {
        let avx = self.avx;
        let [a, b, c, d] = cast(lines);
        cast(match GAP {
            4 => [a, c, b, d],
            2 => [
                avx._mm256_permute2f128_pd::<0x20>(a, c),
                avx._mm256_permute2f128_pd::<0x20>(b, d),
                avx._mm256_permute2f128_pd::<0x31>(a, c),
                avx._mm256_permute2f128_pd::<0x31>(b, d),
            ],
            _ => [
                avx._mm256_unpacklo_pd(a, c),
                avx._mm256_unpacklo_pd(b, d),
                avx._mm256_unpackhi_pd(a, c),
                avx._mm256_unpackhi_pd(b, d),
            ],
        })
    }
}

#[cfg(target_arch = "x86_64")]
impl Vectors for pulp::x86::V4 {
    type Registers = [Self::f64s; 1];

    #[inline(always)]
    fn permute(self, line: &Line, order: &Order) -> Self::Registers {
        cast(self.avx512f._mm512_permutexvar_ps(cast(order.words), cast(*line)))
    }

    #[inline(always)]
    fn exchange<const GAP: usize>(self, lines: [Self::Registers; 2]) -> [Self::Registers; 2] {
        let [a, b] = cast(lines);
        let [first, second] = cast::<[usize; 2 * WIDTH], _>(from_fn(|lane| exchanged(lane, GAP)));
        cast([
            self.avx512f._mm512_permutex2var_pd(a, first, b),
            self.avx512f._mm512_permutex2var_pd(a, second, b),
        ])
    }
}

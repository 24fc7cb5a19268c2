//! Eight `f64` at a time, on any instruction set.

use std::array::from_fn;
use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable, cast};

use crate::Vectors;

/// The values in a [`Line`].
pub const WIDTH: usize = 8;

/// A cache line of values, in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [f64; WIDTH]);

/// A permutation of a line's lanes.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Order {
    /// Where each 32-bit word comes from, which is the form that x86 takes.
    pub words: [u32; 2 * WIDTH],
}

impl Order {
    pub fn new(source: impl Fn(usize) -> usize) -> Self {
        Self { words: from_fn(|word| (2 * source(word / 2) + word % 2) as u32) }
    }

    #[inline(always)]
    pub fn source(&self, lane: usize) -> usize {
        self.words[2 * lane] as usize / 2 % WIDTH
    }
}

/// A line of values, in registers.
#[derive(Clone, Copy)]
pub struct Lanes<S: Vectors> {
    simd: S,
    registers: S::Registers,
}

/// Applies one of `pulp`'s operations to each register of its operands.
macro_rules! each_register {
    ($operation:ident($first:ident $(, $other:ident)*)) => {{
        let mut result = $first;
        for i in 0..Self::REGISTERS {
            result.registers[i] = $first.simd.$operation($first.registers[i] $(, $other.registers[i])*);
        }
        result
    }};
}

impl<S: Vectors> Lanes<S> {
    const REGISTERS: usize = WIDTH / S::F64_LANES;

    /// Reads a line.
    #[inline(always)]
    pub fn load(simd: S, line: &Line) -> Self {
        Self { simd, registers: cast(*line) }
    }

    /// The same value in every lane.
    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        let mut registers = S::Registers::zeroed();
        for i in 0..Self::REGISTERS {
            registers[i] = simd.splat_f64s(value);
        }
        Self { simd, registers }
    }

    /// The line to write.
    #[inline(always)]
    pub fn line(self) -> Line {
        cast(self.registers)
    }

    /// The first `WIDTH / RUN` values, each in `RUN` neighbouring lanes.
    #[inline(always)]
    pub(crate) fn spread<const RUN: usize>(simd: S, values: &[f64]) -> Self {
        let values = &values[..WIDTH / RUN];
        let mut line = Line::default();
        for lane in 0..WIDTH {
            line.0[lane] = values[lane / RUN];
        }
        Self::load(simd, &line)
    }

    #[inline(always)]
    pub(crate) fn load_permuted(simd: S, line: &Line, order: &Order) -> Self {
        Self { simd, registers: simd.permute(line, order) }
    }

    /// See [`Vectors::exchange`].
    #[inline(always)]
    pub(crate) fn exchange<const GAP: usize>([a, b]: [Self; 2]) -> [Self; 2] {
        let simd = a.simd;
        let [a, b] = simd.exchange::<GAP>([a.registers, b.registers]);
        [Self { simd, registers: a }, Self { simd, registers: b }]
    }

    /// A constant, on the same instruction set.
    #[inline(always)]
    pub(crate) fn constant(self, value: f64) -> Self {
        Self::splat(self.simd, value)
    }

    /// `self · factor + addend`, rounded once.
    #[inline(always)]
    pub(crate) fn mul_add(self, factor: Self, addend: Self) -> Self {
        each_register!(mul_add_f64s(self, factor, addend))
    }

    /// `self · factor − subtrahend`, rounded once.
    #[inline(always)]
    pub(crate) fn mul_sub(self, factor: Self, subtrahend: Self) -> Self {
        self.mul_add(factor, each_register!(neg_f64s(subtrahend)))
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, $operation:ident) => {
        impl<S: Vectors> $trait for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                each_register!($operation(self, other))
            }
        }
    };
}

operator!(Add, add, add_f64s);
operator!(Sub, sub, sub_f64s);
operator!(Mul, mul, mul_f64s);

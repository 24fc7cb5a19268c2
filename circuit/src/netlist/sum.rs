//! Integer combinations of wires. They cost no bootstrap.

use std::ops::{Add, Mul, Sub};

use serde::Serialize;

use super::Torus;
use crate::Algebra;

/// `constant + Σ factor · wire`, where a wire is an index into the registers at hand.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Sum {
    constant: Torus,
    /// Sorted by wire, and free of zero factors, so that equal sums compare equal.
    terms: Vec<(usize, i32)>,
}

impl Sum {
    pub(crate) fn wire(wire: usize) -> Self {
        Self { constant: Torus::ZERO, terms: vec![(wire, 1)] }
    }

    /// The value, if it depends on no secret.
    pub(crate) fn public(&self) -> Option<Torus> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub(crate) fn wires(&self) -> impl Iterator<Item = usize> {
        self.terms.iter().map(|&(wire, _)| wire)
    }

    /// The same sum over other registers. `renumber` must keep the wires in order.
    pub(crate) fn renumbered(&self, renumber: impl Fn(usize) -> usize) -> Self {
        let terms = self.terms.iter().map(|&(wire, factor)| (renumber(wire), factor)).collect();
        Self { constant: self.constant, terms }
    }

    pub(crate) fn evaluate<A: Algebra>(&self, algebra: &A, registers: &[A::Value]) -> A::Value {
        let terms = self.terms.iter().map(|&(wire, factor)| (factor, &registers[wire]));
        algebra.sum(self.constant, terms)
    }

    fn plus(mut self, factor: i32, other: &Self) -> Self {
        self.constant = self.constant + factor * other.constant;
        for &(wire, own_factor) in &other.terms {
            match self.terms.binary_search_by_key(&wire, |&(wire, _)| wire) {
                Ok(at) => self.terms[at].1 += factor * own_factor,
                Err(at) => self.terms.insert(at, (wire, factor * own_factor)),
            }
        }
        self.terms.retain(|&(_, factor)| factor != 0);
        self
    }
}

impl From<Torus> for Sum {
    fn from(constant: Torus) -> Self {
        Self { constant, terms: Vec::new() }
    }
}

impl<'a> std::iter::Sum<&'a Sum> for Sum {
    fn sum<I: Iterator<Item = &'a Sum>>(sums: I) -> Self {
        sums.fold(Self::default(), Add::add)
    }
}

impl Add<Torus> for Sum {
    type Output = Self;

    fn add(self, offset: Torus) -> Self {
        Self { constant: self.constant + offset, ..self }
    }
}

/// Implements the operators for owned and borrowed sums, so that formulas read as on paper.
macro_rules! operators {
    ($($operand:ty),*) => {$(
        operators!($operand: Sum, &Sum);

        impl Mul<$operand> for i32 {
            type Output = Sum;

            fn mul(self, sum: $operand) -> Sum {
                Sum::default().plus(self, &sum)
            }
        }
    )*};
    ($left:ty: $($right:ty),*) => {$(
        impl Add<$right> for $left {
            type Output = Sum;

            fn add(self, other: $right) -> Sum {
                Sum::from(self).plus(1, &other)
            }
        }

        impl Sub<$right> for $left {
            type Output = Sum;

            fn sub(self, other: $right) -> Sum {
                Sum::from(self).plus(-1, &other)
            }
        }
    )*};
}

operators!(Sum, &Sum);

impl From<&Sum> for Sum {
    fn from(sum: &Sum) -> Self {
        sum.clone()
    }
}

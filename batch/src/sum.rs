//! A sum of wires that is only written down, and is worked out when it crosses the bridge.

use std::ops::{Add, Mul};
use std::sync::Arc;

use veilhash_circuit::Torus;
use veilhash_keys::packed::WireList;

/// A public point, plus whole multiples of wires.
#[derive(Clone, Default)]
pub(crate) struct Sum {
    pub constant: Torus,
    terms: Vec<Term>,
}

#[derive(Clone)]
struct Term {
    factor: i32,
    list: Arc<WireList>,
    index: usize,
}

impl Sum {
    /// The wire at `index` of a list.
    pub fn wire(list: &Arc<WireList>, index: usize) -> Self {
        let terms = vec![Term { factor: 1, list: Arc::clone(list), index }];
        Self { constant: Torus::ZERO, terms }
    }

    /// A public bit at scale 1/2.
    pub fn parity(bit: bool) -> Self {
        Self { constant: i32::from(bit) * Torus::HALF, terms: Vec::new() }
    }

    pub fn is_public(&self) -> bool {
        self.terms.is_empty()
    }

    /// Writes the sum as an LWE ciphertext.
    #[inline(always)]
    pub fn evaluate(&self, wire: &mut [u32]) {
        wire.fill(0);
        wire[wire.len() - 1] = self.constant.0;
        for Term { factor, list, index } in &self.terms {
            list.add_to(wire, *factor, *index);
        }
    }
}

impl Add<&Sum> for Sum {
    type Output = Self;

    fn add(mut self, other: &Self) -> Self {
        self.constant = self.constant + other.constant;
        self.terms.extend_from_slice(&other.terms);
        self
    }
}

impl Mul<&Sum> for i32 {
    type Output = Sum;

    fn mul(self, sum: &Sum) -> Sum {
        let term = |term: &Term| Term { factor: self * term.factor, ..term.clone() };
        Sum { constant: self * sum.constant, terms: sum.terms.iter().map(term).collect() }
    }
}

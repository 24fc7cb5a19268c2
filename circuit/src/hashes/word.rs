//! Words of 32 clean bits, at scale 1/8. Every operation here costs one gate a bit.

use std::array::from_fn;

use crate::Torus;
use crate::netlist::{Margin, ShardBuilder, Sum};

pub(super) const WORD_BITS: usize = 32;

/// A word's bits, low bit first.
#[derive(Clone)]
pub(super) struct Word(pub [Sum; WORD_BITS]);

impl Word {
    pub fn constant(value: u32) -> Self {
        Self(from_fn(|bit| (i32::from(value >> bit & 1 == 1) * Torus::EIGHTH).into()))
    }

    pub fn rotate_right(&self, by: usize) -> Self {
        Self(from_fn(|bit| self.0[(bit + by) % WORD_BITS].clone()))
    }

    pub fn rotate_left(&self, by: usize) -> Self {
        self.rotate_right(WORD_BITS - by)
    }

    pub fn shift_right(&self, by: usize) -> Self {
        Self(from_fn(|bit| self.0.get(bit + by).cloned().unwrap_or_default()))
    }
}

impl ShardBuilder {
    /// The XOR of any words. Four times a clean bit is at scale 1/2, where XOR is a sum.
    pub(super) fn xor(&mut self, words: &[&Word]) -> Word {
        Word(from_fn(|bit| self.refresh(Torus::EIGHTH, 4 * column(words, bit))))
    }

    pub(super) fn majority(&mut self, words: [&Word; 3]) -> Word {
        Word(from_fn(|bit| {
            let [_, _, at_least_two, _] = self.threshold(column(&words, bit), Margin::Sixteenth);
            at_least_two
        }))
    }

    /// `f` where `e` is set, and `g` elsewhere.
    ///
    /// `e + 2f − 2g` is 3 when the result must rise from `g` and 7 when it must fall, which are
    /// the two eighths where taps 0 and 1 differ.
    pub(super) fn choose(&mut self, e: &Word, f: &Word, g: &Word) -> Word {
        Word(from_fn(|bit| {
            let [e, f, g] = [e, f, g].map(|word| &word.0[bit]);
            let [o0, o1, ..] = self.threshold(e + 2 * (f - g), Margin::Sixteenth);
            g + o1 - o0
        }))
    }

    /// `a + b`, with fresh noise. A column sums to at most 3, so the taps tell it exactly.
    pub(super) fn add(&mut self, a: &Word, b: &Word) -> Word {
        let mut carry = Sum::default();
        Word(from_fn(|bit| {
            let [_, three, two_or_more, one_or_more] =
                self.threshold(column(&[a, b], bit) + &carry, Margin::Sixteenth);
            carry = two_or_more;
            one_or_more - &carry + three
        }))
    }

    /// `a + b + c`, with the noise of all three. A column sums to at most 5, and carries up to 2.
    pub(super) fn add_three(&mut self, words: [&Word; 3]) -> Word {
        let mut carry = Sum::default();
        Word(from_fn(|bit| {
            let sum = column(&words, bit) + &carry;
            let [four_or_more, _, two_or_more, _] = self.threshold(sum.clone(), Margin::Sixteenth);
            carry = four_or_more + two_or_more;
            sum - 2 * &carry
        }))
    }
}

fn column(words: &[&Word], bit: usize) -> Sum {
    words.iter().map(|word| &word.0[bit]).sum()
}

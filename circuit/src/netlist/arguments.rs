//! Where a stage's arguments come from.

use std::iter::repeat_n;
use std::ops::Range;

use serde::Serialize;

use super::{MessageWire, Signal, Torus};
use crate::Algebra;

/// A stage reads either the encrypted message or the state, never both.
#[derive(Debug, Serialize)]
pub(crate) enum Arguments {
    Message(Vec<MessageWire>),
    State(Picks),
}

/// Values picked from the state. Their public offsets stand apart, so that stages which differ
/// only in round constants or public bytes are seen to be alike.
#[derive(Debug, Serialize)]
pub(crate) struct Picks {
    pub spans: Vec<Span>,
    offsets: Vec<(usize, Torus)>,
}

/// Consecutive values of [`Picks`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum Span {
    /// Consecutive places in the state.
    Places(Range<usize>),
    /// This many public values, each of which is its offset alone.
    Zeros(usize),
}

impl Picks {
    /// Picks `values`, whose wires are numbered by their places in the state.
    pub(super) fn new(values: impl Iterator<Item = Signal>) -> Self {
        let mut spans = Vec::new();
        let mut offsets = Vec::new();
        for (index, Signal { wire, offset }) in values.enumerate() {
            match (spans.last_mut(), wire) {
                (Some(Span::Places(span)), Some(place)) if span.end == place => span.end += 1,
                (Some(Span::Zeros(count)), None) => *count += 1,
                (_, Some(place)) => spans.push(Span::Places(place..place + 1)),
                (_, None) => spans.push(Span::Zeros(1)),
            }
            if offset != Torus::ZERO {
                offsets.push((index, offset));
            }
        }
        Self { spans, offsets }
    }

    pub fn count(&self) -> usize {
        let count = |span: &Span| match span {
            Span::Places(places) => places.len(),
            Span::Zeros(count) => *count,
        };
        self.spans.iter().map(count).sum()
    }

    /// The values that [`Picks::new`] was given.
    pub(super) fn values(&self) -> Vec<Signal> {
        self.expand(Signal::secret, Signal::default(), |value, offset| *value + offset)
    }

    pub(super) fn evaluate<A: Algebra>(&self, algebra: &A, state: &[A::Value]) -> Vec<A::Value> {
        self.expand(
            |place| state[place].clone(),
            algebra.sum(Torus::ZERO, std::iter::empty()),
            |value, offset| algebra.sum(offset, [(1, value)].into_iter()),
        )
    }

    fn expand<V: Clone>(
        &self,
        pick: impl Fn(usize) -> V,
        zero: V,
        shift: impl Fn(&V, Torus) -> V,
    ) -> Vec<V> {
        let mut values = Vec::with_capacity(self.count());
        for span in &self.spans {
            match span {
                Span::Places(places) => values.extend(places.clone().map(&pick)),
                Span::Zeros(count) => values.extend(repeat_n(zero.clone(), *count)),
            }
        }
        for &(index, offset) in &self.offsets {
            values[index] = shift(&values[index], offset);
        }
        values
    }
}

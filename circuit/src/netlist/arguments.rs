//! Where a stage's arguments come from.

use std::iter::repeat_n;
use std::ops::Range;

use serde::Serialize;

use super::{MessageWire, Torus, Value};
use crate::Algebra;

#[derive(Debug, Serialize)]
pub(crate) enum Arguments {
    Message(Vec<MessageWire>),
    State(Picks),
}

/// Values picked from the state. Their public offsets stand apart, so that stages which differ
/// only in round constants or public bytes are seen to be alike.
#[derive(Debug, Serialize)]
pub(crate) struct Picks {
    pub runs: Vec<Run>,
    offsets: Vec<(usize, Torus)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum Run {
    /// Consecutive places in the state.
    Places(Range<usize>),
    /// So many values that are their offset alone.
    Zeros(usize),
}

impl Picks {
    /// Each value's wire is its place in the state.
    pub(super) fn new(values: impl Iterator<Item = Value>) -> Self {
        let (mut runs, mut offsets) = (Vec::new(), Vec::new());
        for (index, Value { wire, offset }) in values.enumerate() {
            match (runs.last_mut(), wire) {
                (Some(Run::Places(run)), Some(place)) if run.end == place => run.end += 1,
                (Some(Run::Zeros(count)), None) => *count += 1,
                (_, Some(place)) => runs.push(Run::Places(place..place + 1)),
                (_, None) => runs.push(Run::Zeros(1)),
            }
            if offset != Torus::ZERO {
                offsets.push((index, offset));
            }
        }
        Self { runs, offsets }
    }

    pub fn count(&self) -> usize {
        let count = |run: &Run| match run {
            Run::Places(places) => places.len(),
            Run::Zeros(count) => *count,
        };
        self.runs.iter().map(count).sum()
    }

    /// The values that [`Picks::new`] was given.
    pub(super) fn values(&self) -> Vec<Value> {
        self.expand(Value::secret, Value::default(), |value, offset| *value + offset)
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
        for run in &self.runs {
            match run {
                Run::Places(places) => values.extend(places.clone().map(&pick)),
                Run::Zeros(count) => values.extend(repeat_n(zero.clone(), *count)),
            }
        }
        for &(index, offset) in &self.offsets {
            values[index] = shift(&values[index], offset);
        }
        values
    }
}

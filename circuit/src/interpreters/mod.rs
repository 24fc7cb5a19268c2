//! Runs a circuit on any kind of value. This crate runs it on clear values and on noise, and the
//! engine runs it on ciphertexts.

mod clear;
mod noise;

pub(crate) use clear::Clear;
pub use noise::{FailureBound, MAX_LOG2_GATE_FAILURE, NoiseError, NoiseModel};

use crate::{Gate, Shard, TAPS, Torus};

/// Computes a circuit's sums on one kind of value.
pub trait Algebra: Sync {
    /// What a wire holds. The default stands for an empty register.
    type Value: Clone + Default + Send + Sync;

    /// `constant + Σ factor · value`.
    fn sum<'a>(
        &self,
        constant: Torus,
        terms: impl Iterator<Item = (i32, &'a Self::Value)>,
    ) -> Self::Value
    where
        Self::Value: 'a;

    /// Does independent pieces of work, on several threads where that pays.
    fn map<T: Sync, U: Send>(&self, items: &[T], work: impl Fn(&T) -> U + Sync + Send) -> Vec<U> {
        items.iter().map(work).collect()
    }
}

/// A gate's outputs. Taps that are not in use may be left empty.
pub type Taps<V> = [V; TAPS];

/// Computes a circuit's gates as well as its sums.
pub trait Interpreter: Algebra {
    /// Why gates could not run.
    type Error;

    /// Runs independent gates on their inputs, and gives their taps in order.
    ///
    /// Each inner list is one layer of one shard. Only gates of the same list may influence each
    /// other's noise, so that a result does not depend on what ran beside it.
    fn gates(
        &mut self,
        layers: &[Vec<(&Gate, Self::Value)>],
    ) -> Result<Vec<Taps<Self::Value>>, Self::Error>;
}

/// Runs shards on their inputs, in step, so that their gates share batches. They may belong to
/// different circuits. Gives each shard's outputs.
pub fn run_shards<I: Interpreter>(
    interpreter: &mut I,
    work: Vec<(&Shard, Vec<I::Value>)>,
) -> Result<Vec<Vec<I::Value>>, I::Error> {
    let mut running: Vec<(&Shard, Vec<I::Value>)> = (work.into_iter())
        .map(|(shard, inputs)| {
            let mut registers = vec![I::Value::default(); shard.registers];
            shard.inputs.iter().zip(inputs).for_each(|(&at, input)| registers[at] = input);
            (shard, registers)
        })
        .collect();

    for depth in 0..running.iter().map(|(shard, _)| shard.depth()).max().unwrap_or(0) {
        let layers = interpreter.map(&running, |(shard, registers)| {
            let gates = shard.layers.get(depth).into_iter().flat_map(|layer| &layer.gates);
            gates.map(|gate| (gate, gate.input.evaluate(interpreter, registers))).collect()
        });
        let mut taps = interpreter.gates(&layers)?.into_iter();
        for (shard, registers) in &mut running {
            let Some(layer) = shard.layers.get(depth) else { continue };
            layer.spent.iter().for_each(|&at| registers[at] = I::Value::default());
            for (gate, mut taps) in layer.gates.iter().zip(&mut taps) {
                registers[gate.first_tap..][..TAPS].swap_with_slice(&mut taps);
            }
        }
    }

    Ok(interpreter.map(&running, |(shard, registers)| {
        shard.outputs.iter().map(|sum| sum.evaluate(interpreter, registers)).collect()
    }))
}

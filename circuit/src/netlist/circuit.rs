//! A compiled request.

use std::sync::Arc;

use serde::Serialize;

use super::routine::Routine;
use super::{Arguments, Builder, Picks, Shard, Torus};
use crate::hashes::keccak::{self, Permutation};
use crate::{Algebra, Encoding, Interpreter, Request, RequestError, convert, hashes, run_shards};

/// The stages that turn a message into its digest.
///
/// The state between two stages is a list of values. It starts empty, and [`Circuit::outputs`]
/// reads the digest from the last one. A stage that reads the message has one shard, and so has
/// the last stage. A message that is wholly public needs no stage at all.
#[derive(Debug)]
pub struct Circuit {
    pub(super) stages: Vec<Stage>,
    /// The value of each output that is public. The others are, in order, the last state.
    pub(super) outputs: Vec<Option<Torus>>,
    pub(super) output_encoding: Encoding,
}

impl Circuit {
    /// Compiles a request.
    pub fn new(request: &Request) -> Result<Self, RequestError> {
        Self::with_refreshed_rounds(request, 0)
    }

    /// Compiles a request so that Keccak's state is bootstrapped once more after each of its first
    /// few rounds on secret bits.
    ///
    /// Copies of one bit, such as a sign, give those rounds many gates with one input and hence one
    /// error. A refreshed bit has so little noise that such errors may add up in the next round.
    pub fn with_refreshed_rounds(request: &Request, rounds: usize) -> Result<Self, RequestError> {
        Self::compile(request, Permutation { round: keccak::round, refreshed_rounds: rounds })
    }

    /// Compiles a request with another description of Keccak's round, to compare it with ours.
    #[cfg(feature = "custom-rounds")]
    pub fn with_keccak_round(
        request: &Request,
        round: keccak::Round,
    ) -> Result<Self, RequestError> {
        Self::compile(request, Permutation { round, refreshed_rounds: 0 })
    }

    fn compile(request: &Request, keccak: Permutation) -> Result<Self, RequestError> {
        request.check()?;
        let mut builder = Builder::default();
        let digest = hashes::digest(&mut builder, request, keccak);
        let outputs = convert::outputs(&mut builder, &digest, request);
        Ok(Self {
            stages: builder.finish(&outputs),
            outputs: outputs.iter().map(|output| output.known()).collect(),
            output_encoding: request.output,
        })
    }

    /// The stages, in the order in which they run.
    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// The number of gates in the circuit.
    pub fn bootstraps(&self) -> u64 {
        self.stages.iter().map(Stage::bootstraps).sum()
    }

    /// How many values the state holds once `stages` stages have run.
    pub fn state_len(&self, stages: usize) -> usize {
        self.stages[..stages]
            .last()
            .map_or(0, |stage| stage.kept.count() + stage.routine.results.len())
    }

    /// How the outputs carry the result's bytes.
    pub fn output_encoding(&self) -> Encoding {
        self.output_encoding
    }

    /// The result's wires, given the state after the last stage.
    pub fn outputs<A: Algebra>(&self, algebra: &A, state: Vec<A::Value>) -> Vec<A::Value> {
        let mut secrets = state.into_iter();
        (self.outputs.iter())
            .map(|output| match *output {
                Some(point) => algebra.sum(point, std::iter::empty()),
                None => secrets.next().expect("the last state holds every secret output"),
            })
            .collect()
    }
}

/// One wire of an encrypted part. A part's wires go byte by byte, low bits first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct MessageWire {
    /// The part's place among [`Request::leaves`].
    pub part: usize,
    /// The wire's place in the part.
    pub index: usize,
    /// How the wire carries its bits.
    pub encoding: Encoding,
}

/// One step of a circuit: sums of the state feed independent shards, whose outputs are appended to
/// the part of the state that is kept.
#[derive(Debug)]
pub struct Stage {
    pub(crate) routine: Arc<Routine>,
    pub(crate) arguments: Arguments,
    /// The values of the state that later stages still read.
    pub(crate) kept: Picks,
}

impl Stage {
    /// The stage's shards. They can run anywhere, in any order.
    pub fn shards(&self) -> &[Shard] {
        &self.routine.shards
    }

    /// The number of gates in the stage.
    pub fn bootstraps(&self) -> u64 {
        self.routine.bootstraps
    }

    /// The wires of the message that the stage reads.
    pub fn message_wires(&self) -> &[MessageWire] {
        match &self.arguments {
            Arguments::Message(wires) => wires,
            Arguments::State(_) => &[],
        }
    }

    /// Runs the whole stage. `message` holds the values of [`Stage::message_wires`].
    pub fn run<I: Interpreter>(
        &self,
        interpreter: &mut I,
        mut state: Vec<I::Value>,
        message: Vec<I::Value>,
    ) -> Result<Vec<I::Value>, I::Error> {
        let inputs = self.open(interpreter, &mut state, message);
        let outputs = run_shards(interpreter, self.shards().iter().zip(inputs).collect())?;
        self.close(&mut state, outputs.into_iter().flatten().collect());
        Ok(state)
    }

    /// Does the sums that precede the shards, and gives each shard's inputs. What no later stage
    /// reads leaves the state.
    pub fn open<A: Algebra>(
        &self,
        algebra: &A,
        state: &mut Vec<A::Value>,
        message: Vec<A::Value>,
    ) -> Vec<Vec<A::Value>> {
        let registers = self.registers(algebra, state, message);
        let shards: Vec<usize> = (0..self.shards().len()).collect();
        algebra.map(&shards, |&shard| self.inputs(algebra, &registers, shard))
    }

    /// The first half of [`Stage::open`]: gives the values that all shards' inputs are sums of.
    pub fn registers<A: Algebra>(
        &self,
        algebra: &A,
        state: &mut Vec<A::Value>,
        message: Vec<A::Value>,
    ) -> Vec<A::Value> {
        let mut registers = match &self.arguments {
            Arguments::Message(_) => message,
            Arguments::State(picks) => picks.evaluate(algebra, state),
        };
        *state = self.kept.evaluate(algebra, state);
        let shared = algebra.map(&self.routine.shared, |sum| sum.evaluate(algebra, &registers));
        registers.extend(shared);
        registers
    }

    /// The second half of [`Stage::open`], for one shard: gives its inputs.
    pub fn inputs<A: Algebra>(
        &self,
        algebra: &A,
        registers: &[A::Value],
        shard: usize,
    ) -> Vec<A::Value> {
        self.routine.feeds[shard].iter().map(|sum| sum.evaluate(algebra, registers)).collect()
    }

    /// Completes the state that [`Stage::open`] left, with the outputs of all shards in order.
    pub fn close<V: Default>(&self, state: &mut Vec<V>, mut outputs: Vec<V>) {
        state.extend(self.routine.results.iter().map(|&at| std::mem::take(&mut outputs[at])));
    }
}

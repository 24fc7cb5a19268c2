//! The check at start-up: every kernel, on a small known batch, beside the processor.

use veilhash_circuit::{Algorithm, Circuit, Encoding, Request, Shard, run_shards};
use veilhash_keys::evaluation::{GateKeys, RotationKey};
use veilhash_keys::{Parameters, Wire};

use super::{Card, CardKey};
use crate::backend::arbitrary::Arbitrary;
use crate::backend::cpu::Cpu;
use crate::backend::{Backend, Rotation};
use crate::gates::Machine;
use crate::{CardError, Error, Gates, InstructionSet, Progress};

/// Enough for the keyswitch's output to span several warps.
const STEPS: usize = 19;

pub(super) fn check(card: &Card, parameters: &Parameters) -> Result<(), Error> {
    let keys = Arbitrary::shortened(parameters, STEPS);
    let (shape, progress) = (&keys.0, &Progress::default());
    let (on_card, cpu) =
        (CardKey::new(card, shape, &keys)?, Cpu::new(InstructionSet::detect(), shape, &keys));

    // The first layer has more packs than there are multiprocessors, and the outputs are quiet.
    let request = Request {
        slice: Some(0..1),
        output: Encoding::Blocks,
        ..Request::secret_bytes(Algorithm::Keccak256, 135)
    };
    let circuit = Circuit::new(&request).expect("the request is valid");
    let (round, outputs) = (&circuit.stages()[2], &circuit.stages()[circuit.stages().len() - 1]);
    let count = (card.multiprocessors() * shape.slots).div_ceil(8);
    let shards: Vec<&Shard> =
        round.shards().iter().cycle().take(count).chain(outputs.shards()).collect();
    let on_cpu = Gates { parameters: shape, backend: &cpu, progress };
    let mut agrees = run(on_card.gates(progress), shape, &shards)? == run(on_cpu, shape, &shards)?;

    if keys.steps(RotationKey::Unpacking) > 0 {
        let size = shape.ring().polynomial_size.0;
        let rotation = [Rotation {
            mask: (0..STEPS).map(|step| step * 997 % (2 * size)).collect(),
            accumulator: Arbitrary::words("accumulator", 2 * size),
        }];
        let unpack =
            |backend: &dyn Backend| backend.rotate(RotationKey::Unpacking, true, &rotation);
        agrees &= unpack(&on_card)? == unpack(&cpu)?;
    }
    if agrees { Ok(()) } else { Err(CardError::Miscalculates(parameters.name).into()) }
}

fn run(
    mut machine: impl Machine,
    shape: &Parameters,
    shards: &[&Shard],
) -> Result<Vec<Wire>, Error> {
    let mut work = Vec::new();
    for (index, &shard) in shards.iter().enumerate() {
        let wire = |input| Arbitrary::words((index, input), shape.wire_dimension().0 + 1);
        work.push((shard, machine.take_in((0..shard.input_count()).map(wire).collect())?));
    }
    let outputs = run_shards(&mut machine, work)?;
    machine.give_out(outputs.concat())
}

//! Checks a GPU at start-up: runs every kernel on a small batch, and compares with the CPU's bytes.

use veilhash_circuit::{Algorithm, Circuit, Encoding, Request, Shard, run_shards};
use veilhash_keys::evaluation::{GateKeys, RotationKey};
use veilhash_keys::{Parameters, Wire};

use super::compile::KernelShape;
use super::rotation_kernel::RotationKernel;
use super::{Gpu, GpuKey};
use crate::backend::arbitrary::Arbitrary;
use crate::backend::cpu::Cpu;
use crate::backend::{Backend, HostGates, Rotation};
use crate::{Error, GpuError, InstructionSet, Progress};

/// The steps of each rotation: enough for the keyswitch's output to span several warps.
const STEPS: usize = 19;

pub(super) fn check(gpu: &Gpu, parameters: &Parameters) -> Result<(), Error> {
    let keys = Arbitrary::shortened(parameters, STEPS);
    let shape = &keys.0;
    let progress = &Progress::default();
    let on_gpu = GpuKey::new(gpu, shape, &keys)?;
    let cpu = Cpu::new(InstructionSet::detect(), shape, &keys);

    // The first layer has more packs than there are multiprocessors, and the outputs are low-noise.
    let request = Request {
        slice: Some(0..1),
        output: Encoding::Blocks,
        ..Request::secret_bytes(Algorithm::Keccak256, 135)
    };
    let circuit = Circuit::new(&request).expect("the request is valid");
    let round = &circuit.stages()[2];
    let outputs = &circuit.stages()[circuit.stages().len() - 1];
    let count = (gpu.multiprocessors() * shape.slots).div_ceil(8);
    let shards: Vec<&Shard> =
        round.shards().iter().cycle().take(count).chain(outputs.shards()).collect();
    let mut cpu_gates = HostGates { parameters: shape, backend: &cpu, progress };
    let expected = run_shards(&mut cpu_gates, with_inputs(&shards, shape, Ok)?)?.concat();
    let mut gpu_gates = on_gpu.gates(progress);
    let work = with_inputs(&shards, shape, |wires| gpu_gates.upload(wires))?;
    let actual = run_shards(&mut gpu_gates, work)?.concat();
    let mut agrees = gpu_gates.download(actual)? == expected;

    // The circuit's layers choose their own kernels, so each kernel also gets a batch that suits it.
    for key in [RotationKey::Bootstrap, RotationKey::Unpacking] {
        if keys.steps(key) == 0 {
            continue;
        }
        let ring = key.shape(shape);
        let beyond = |kernel: RotationKernel| {
            gpu.multiprocessors() * kernel.packs_a_block(KernelShape::of(&ring)) + 1
        };
        let batches = [
            (true, 1),
            (false, 1),
            (false, beyond(RotationKernel::Narrow)),
            (false, beyond(RotationKernel::Wide)),
        ];
        for (is_low_noise, count) in batches {
            let rotations: Vec<_> = (0..count).map(|index| rotation(&ring, index)).collect();
            let rotate = |backend: &dyn Backend| backend.rotate(key, is_low_noise, &rotations);
            agrees &= rotate(&on_gpu)? == rotate(&cpu)?;
        }
    }
    if agrees { Ok(()) } else { Err(GpuError::Miscalculates(parameters.name).into()) }
}

/// A rotation that depends only on `index`.
fn rotation(ring: &Parameters, index: usize) -> Rotation {
    let size = ring.polynomial_size.0;
    let words = Arbitrary::words::<u32>(("mask", index), STEPS);
    Rotation {
        mask: words.into_iter().map(|word| word as usize % (2 * size)).collect(),
        accumulator: Arbitrary::words(("accumulator", index), ring.polynomials() * size),
    }
}

/// Pairs each shard with inputs that depend only on their places, as an interpreter's values.
fn with_inputs<'a, V>(
    shards: &[&'a Shard],
    shape: &Parameters,
    upload: impl Fn(Vec<Wire>) -> Result<Vec<V>, Error>,
) -> Result<Vec<(&'a Shard, Vec<V>)>, Error> {
    let mut work = Vec::new();
    for (index, &shard) in shards.iter().enumerate() {
        let wire = |input| Arbitrary::words((index, input), shape.wire_dimension().0 + 1);
        work.push((shard, upload((0..shard.input_count()).map(wire).collect())?));
    }
    Ok(work)
}

//! Measures how fast this machine runs gates, without a key.

use std::time::Instant;

use veilhash_keys::evaluation::RotationKey;
use veilhash_keys::{Parameters, Wire};

use super::arbitrary::Arbitrary;
use super::cpu::Cpu;
use super::{Backend, InstructionSet, Rotation};

/// The steps of each timed rotation. A whole one's time is in proportion to its steps.
const STEPS: usize = 64;

/// How many vectors of packs each thread runs at once.
const VECTORS: usize = 2;

/// About how many gates a second the current thread pool runs under a key of this parameter set.
/// It takes a fraction of a second.
pub fn measure_gates_per_second(parameters: &Parameters) -> f64 {
    let steps = STEPS.min(parameters.lwe_dimension.0);
    let keys = Arbitrary::shortened(parameters, steps);
    let instructions = InstructionSet::detect();
    let cpu = Cpu::new(instructions, &keys.0, &keys);
    let packs = VECTORS * instructions.lanes();
    let size = parameters.polynomial_size.0;
    let wire: Wire = Arbitrary::words("wire", parameters.wire_dimension().0 + 1);
    let pack = vec![&wire; parameters.slots];
    let rotation = |_| Rotation {
        mask: (0..steps).map(|step| (2 * step + 1) % (2 * size)).collect(),
        accumulator: Arbitrary::words("accumulator", parameters.polynomials() * size),
    };
    let rotations: Vec<Rotation> = (0..packs).map(rotation).collect();
    let seconds = || {
        let start = Instant::now();
        cpu.keyswitch(&vec![&pack[..]; packs]).expect("the CPU does not fail");
        cpu.rotate(RotationKey::Bootstrap, false, &rotations).expect("the CPU does not fail");
        start.elapsed().as_secs_f64()
    };
    let gates = (packs * parameters.slots * steps) as f64 / parameters.lwe_dimension.0 as f64;
    // The first run also fills the caches.
    rayon::broadcast(|_| gates / seconds().min(seconds())).into_iter().sum()
}

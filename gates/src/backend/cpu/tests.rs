//! Checks that every instruction set, on every machine, gives the same bytes.

use pulp::{Scalar128b, Scalar512b, Simd};

use super::*;
use crate::backend::arbitrary::Arbitrary;
use crate::backend::reference::Reference;

/// A set and a key for each shape of accumulator that ships.
const SHAPES: [(Parameters, RotationKey); 3] = [
    (Parameters::FAST, RotationKey::Bootstrap),
    (Parameters::COMPACT, RotationKey::Bootstrap),
    (Parameters::TFHE_RS, RotationKey::Unpacking),
];

/// Nine rotations, one more than the widest vector holds, with exponents on and beside each
/// quarter turn.
fn rotations(shape: &Parameters) -> Vec<Rotation> {
    let size = shape.polynomial_size.0;
    let rotation = |index: usize| Rotation {
        mask: vec![
            index % 4 * size / 2,
            (index % 4 * size / 2 + 2 * size - 1) % (2 * size),
            index * 401 % (2 * size),
        ],
        accumulator: Arbitrary::words(index, shape.polynomials() * size),
    };
    (0..9).map(rotation).collect()
}

#[test]
fn rotations_give_the_bytes_of_arithmetic_kernel_1_at_every_width_and_batch() {
    let mut all = blake3::Hasher::new();
    for ((parameters, key), is_low_noise) in
        SHAPES.iter().flat_map(|set| [(set, false), (set, true)])
    {
        let keys = Arbitrary::shortened(parameters, 3);
        let rotations = rotations(&key.shape(parameters));
        let cpu = Cpu::new(InstructionSet::detect(), &keys.0, &keys);
        let expected = cpu.rotate(*key, is_low_noise, &rotations).unwrap();
        all.update(bytemuck::cast_slice(&expected.concat().concat()));

        for instructions in InstructionSet::available() {
            let other = Cpu::new(instructions, &keys.0, &keys);
            let rotate = |rotations| other.rotate(*key, is_low_noise, rotations).unwrap();
            assert!(rotate(&rotations) == expected, "{instructions}");
            assert!(rotate(&rotations[5..6]) == expected[5..6], "{instructions} alone");
        }
        // The widths of NEON and AVX-512, whether or not this machine has them. Of five rotations
        // some or all are transposed.
        for count in [5, 9] {
            let task = cpu.task(*key, is_low_noise, &rotations[..count]);
            assert!(Scalar128b.vectorize(task) == expected[..count]);
            assert!(Scalar512b.vectorize(task) == expected[..count]);
        }
    }
    assert_eq!(&all.finalize().to_hex()[..16], "230e33fa80b1b6a0");
}

#[test]
fn keyswitches_match_the_reference_bit_for_bit() {
    for (parameters, _) in &SHAPES {
        let keys = Arbitrary::shortened(parameters, 3);
        let wires: Vec<Wire> = (0..19).map(|index| Arbitrary::words(index, 2049)).collect();
        let wires: Vec<&Wire> = wires.iter().collect();
        let packs: Vec<&[&Wire]> = wires.chunks(parameters.slots).collect();
        let expected = Reference::new(&keys.0, &keys).keyswitch(&packs);
        for instructions in InstructionSet::available() {
            let cpu = Cpu::new(instructions, &keys.0, &keys);
            for threads in [1, 3] {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
                let switched = pool.install(|| cpu.keyswitch(&packs));
                assert!(switched == expected, "{instructions} on {threads} threads");
            }
        }
    }
}

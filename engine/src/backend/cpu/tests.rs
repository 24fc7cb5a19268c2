//! The same bytes from every instruction set, on every machine.

use pulp::{Scalar128b, Scalar512b, Simd};
use tfhe::core_crypto::prelude::LweDimension;

use super::*;
use crate::backend::reference::Reference;

/// Three steps of each shipped shape. Arithmetic does not care whether the keys are real.
static SHAPES: [Parameters; 3] =
    [short(Parameters::FAST), short(Parameters::COMPACT), short(Parameters::TFHE_RS)];

const fn short(parameters: Parameters) -> Parameters {
    Parameters { lwe_dimension: LweDimension(3), ..parameters }
}

fn random<T: bytemuck::Pod>(label: &str, count: usize) -> Vec<T> {
    let mut words = bytemuck::zeroed_vec(count);
    blake3::Hasher::new()
        .update(label.as_bytes())
        .finalize_xof()
        .fill(bytemuck::cast_slice_mut(&mut words));
    words
}

fn keys(parameters: &Parameters) -> GateKeys {
    let (k, size) = (parameters.glwe_dimension.0, parameters.polynomial_size.0);
    GateKeys {
        keyswitch: random(
            "keyswitch",
            parameters.slots * parameters.keyswitch_rows() * parameters.switched_size(),
        ),
        bootstrap: random("bootstrap", 3 * parameters.step_size()),
        merge: random("merge", (parameters.slots - 1) * k * (k + 1) * size),
        decompression: Vec::new(),
    }
}

/// One more than the widest vector, with exponents on and beside each quarter turn.
fn rotations(parameters: &Parameters) -> Vec<Rotation> {
    let size = parameters.polynomial_size.0;
    let rotation = |index: usize| Rotation {
        mask: vec![
            index % 4 * size / 2,
            (index % 4 * size / 2 + 2 * size - 1) % (2 * size),
            index * 401 % (2 * size),
        ],
        bodies: random(&index.to_string(), parameters.slots * size),
    };
    (0..9).map(rotation).collect()
}

#[test]
fn rotations_give_the_bytes_of_arithmetic_cpu_1_at_every_width_and_batch() {
    let mut all = blake3::Hasher::new();
    for parameters in &SHAPES {
        let rotations = rotations(parameters);
        let cpu = Cpu::new(InstructionSet::detect(), parameters, &keys(parameters));
        let expected = cpu.rotate(RotationKey::Bootstrap, &rotations);
        all.update(bytemuck::cast_slice(&expected.concat().concat()));

        for instructions in InstructionSet::available() {
            let other = Cpu::new(instructions, parameters, &keys(parameters));
            assert!(other.rotate(RotationKey::Bootstrap, &rotations) == expected, "{instructions}");
            assert!(
                other.rotate(RotationKey::Bootstrap, &rotations[5..6]) == expected[5..6],
                "{instructions} alone"
            );
        }
        // The widths of NEON and AVX-512, whether or not this machine has them.
        let Cpu { twiddles, bootstrap: key, merge, .. } = &cpu;
        let rotate = Rotate { parameters, twiddles, key, merge, rotations: &rotations };
        assert!(
            Scalar128b.vectorize(rotate) == expected && Scalar512b.vectorize(rotate) == expected
        );
    }
    assert_eq!(&all.finalize().to_hex()[..16], "9afe1251cec0f1a9");
}

#[test]
fn keyswitches_match_the_reference_bit_for_bit() {
    for parameters in &SHAPES {
        let wires: Vec<Wire> = (0..19).map(|index| random(&index.to_string(), 2049)).collect();
        let wires: Vec<&Wire> = wires.iter().collect();
        let packs: Vec<&[&Wire]> = wires.chunks(parameters.slots).collect();
        let expected = Reference::new(parameters, keys(parameters)).keyswitch(&packs);
        for instructions in InstructionSet::available() {
            assert!(
                Cpu::new(instructions, parameters, &keys(parameters)).keyswitch(&packs) == expected,
                "{instructions}"
            );
        }
    }
}

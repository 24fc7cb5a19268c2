//! Holds the noise of `tfhe-rs` blocks that leave the engine against the accounting, and against the
//! `tfhe` crate's nominal noise.

use std::f64::consts::TAU;
use std::ops::{ControlFlow, Range};

use sha3::{Digest, Keccak256};
use veilhash_circuit::{Content, Encoding, Layout, Part, Request, SolidityType};
use veilhash_keys::batch::BatchSecrets;
use veilhash_keys::evaluation::ResultFiles;
use veilhash_keys::packed::{Glwe, Pack, unpack};
use veilhash_keys::{
    BatchParameters, BlockLayout, Catalogue, GroupPlan, KeyId, LooseBlocks, Parameters, Wire,
};

use crate::{Advanced, BatchEvaluator, Error, GroupCodec, PartWires};

/// The word that stands for a whole turn of the torus.
const TURN: f64 = (1u64 << 32) as f64;

/// The row whose ciphertexts hold uniform points, as a dishonest sender's may.
const SPOILT_ROW: usize = 5;

/// Reads a file of clear bytes as ciphertexts that are as noisy as any that a job may be given: in
/// even rows as blocks, and in odd rows as pairs under the list key. Writes the phases of the
/// results' blocks.
struct ClearFiles {
    wire_key: Vec<u64>,
    list_key: Vec<u64>,
}

#[test]
fn blocks_leave_with_less_than_nominal_noise_even_beside_a_spoilt_row() {
    static SMALL_RING: Parameters =
        Parameters { batch: &BatchParameters::INSECURE_TOY, ..Parameters::TFHE_RS };
    assert_eq!(check(&SMALL_RING), "1f96f8152090f402");
}

#[test]
#[ignore = "makes a real batch key, which takes 3 GB"]
fn noise_at_real_parameters_of_blocks() {
    assert_eq!(check(&Parameters::TFHE_RS), "ae53b5d3b14ce57e");
}

/// Gives the start of the hash of the results' phases, which the arithmetic version pins.
fn check(parameters: &'static Parameters) -> String {
    let wire_key = Vec::from_iter((0..parameters.wire_dimension().0 as u64).map(|at| at % 7 % 2));
    let list_key = Vec::from_iter((0..1024).map(|at| at % 5 % 2));
    let k = parameters.glwe_dimension.0;
    let folded = Vec::from_iter((0..k).flat_map(|j| wire_key[j..].iter().step_by(k).copied()));
    let mut secrets = BatchSecrets::from_entropy(parameters, &folded, &[3; 32]);
    secrets.list.extend(list_key.iter().map(|&bit| bit as i64));
    let catalogue = Catalogue(std::slice::from_ref(parameters));
    let engine = BatchEvaluator::load(&secrets.file(KeyId([0; 32])), catalogue).unwrap();

    let content = Content::Secret { length: 32, encoding: Encoding::Blocks };
    let parts = vec![Part { kind: SolidityType::Uint(32), content }];
    let request = Request::keccak256(Layout::Packed, parts, Encoding::Blocks);
    let rows = parameters.batch.rows_per_group();
    let plan = GroupPlan::new(&vec![request; rows], parameters).unwrap();
    assert!(!plan.schedule().permutations[0].refreshes, "blocks enter without a second bootstrap");
    let message = |row: usize| Keccak256::digest(row.to_string()).to_vec();
    let parts = (0..rows).map(|row| ((row, 0), message(row))).collect();
    let go_on = |_| ControlFlow::Continue(());
    let stages = 0..plan.stages().len();
    let codec = ClearFiles { wire_key, list_key };
    let advanced = engine.advance(&plan, &codec, stages, &[], &parts, &go_on);
    let Ok(Advanced::Finished(files)) = advanced else { panic!("the group has no result") };

    let digests: Vec<u8> = (0..rows).flat_map(|row| Keccak256::digest(message(row))).collect();
    let phases = files.result.as_chunks().0.iter().copied().map(u32::from_le_bytes).enumerate();
    let error = |(at, phase): (usize, u32)| phase.wrapping_sub(number(&digests, 2, at)) as i32;
    let errors = phases.filter(|(at, _)| at / 128 != SPOILT_ROW).map(error);
    let errors = Vec::from_iter(errors.map(|error| f64::from(error) / TURN));
    assert!(errors.iter().all(|error| error.abs() < plan.result_error().largest()));
    let measured = errors.iter().map(|error| error * error).sum::<f64>() / errors.len() as f64;
    let accounted = plan.result_error().variance();
    // An input may have one and a half times the variance of the crate's bootstrap.
    let nominal = parameters.noise_model().block / 1.5;
    let deviations = [measured, accounted, nominal].map(|variance| variance.log2() / 2.0);
    println!("measured, accounted and nominal: {deviations:.1?}; {:.1}", plan.log2_failure());
    assert!(0.0 < measured && measured < accounted && accounted < nominal);
    assert!(plan.log2_failure() < -128.0);
    blake3::hash(&files.result).to_hex()[..16].to_owned()
}

/// The point of the torus for the number at `index` of some bytes, if each has so many bits.
fn number(bytes: &[u8], bits: usize, index: usize) -> u32 {
    let number = bytes[index * bits / 8] >> (index * bits % 8) & ((1 << bits) - 1);
    (i32::from(number) * Encoding::Blocks.scale()).0
}

fn product(mask: &[u32], key: &[u64]) -> u32 {
    mask.iter().zip(key).map(|(word, &bit)| word * bit as u32).fold(0, u32::wrapping_add)
}

impl GroupCodec for ClearFiles {
    fn read_part(
        &self,
        plan: &GroupPlan,
        (row, _): (usize, usize),
        file: &[u8],
        indices: Range<usize>,
    ) -> Result<PartWires, Error> {
        let deviation = plan.parameters().noise_model().block.sqrt() * TURN;
        let mut rng = fastrand::Rng::with_seed(row as u64);
        let mut encrypt = |key: &[u64], bits: usize| -> Vec<Wire> {
            let wire = |index| {
                let mut words: Vec<u32> = key.iter().map(|_| rng.u32(..)).collect();
                let normal =
                    (-2.0 * libm::log(1.0 - rng.f64())).sqrt() * libm::cos(TAU * rng.f64());
                let error =
                    if row == SPOILT_ROW { rng.i32(..) } else { (deviation * normal) as i32 };
                let phase = number(file, bits, index).wrapping_add_signed(error);
                words.push(phase.wrapping_add(product(&words, key)));
                words
            };
            (0..8 * file.len() / bits).map(wire).collect()
        };
        let is_paired = row % 2 == 1;
        let places = indices.map(Some).collect();
        let layout = BlockLayout { is_paired, is_lax_boolean: false, places };
        let (under_wire_key, under_list_key) = match is_paired {
            true => (Vec::new(), encrypt(&self.list_key, 4)),
            false => (encrypt(&self.wire_key, 2), Vec::new()),
        };
        Ok(PartWires::Blocks(LooseBlocks { under_wire_key, under_list_key, layout }))
    }

    fn write_results(
        &self,
        plan: &GroupPlan,
        glwes: Vec<Glwe>,
        _: Pack<'_>,
    ) -> Result<ResultFiles, Error> {
        let phase = |index| {
            let wire = unpack(plan.parameters(), &glwes, index);
            wire[wire.len() - 1].wrapping_sub(product(&wire, &self.wire_key)).to_le_bytes()
        };
        let result = (0..128 * plan.rows().len()).flat_map(phase).collect();
        Ok(ResultFiles { result, full_digest: Vec::new() })
    }
}

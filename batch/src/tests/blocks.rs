//! Holds the noise of `tfhe-rs` blocks that leave the engine against the accounting, and against the
//! `tfhe` crate's nominal noise.

use std::f64::consts::TAU;
use std::ops::{ControlFlow, Range};

use sha3::{Digest, Keccak256};
use veilhash_circuit::{Content, Encoding, Layout, Part, Request, SolidityType};
use veilhash_keys::evaluation::ResultFiles;
use veilhash_keys::packed::{Glwe, Pack, WireList, unpack};
use veilhash_keys::{BatchParameters, Catalogue, GroupPlan, Parameters, tfhe_batch_key};

use crate::{Advanced, BatchEvaluator, Error, GroupCodec};

/// The word that stands for a whole turn of the torus.
const TURN: f64 = (1u64 << 32) as f64;

/// Reads a file of clear bytes as blocks that are as noisy as any that a job may be given. Writes
/// the phases of the results' blocks.
struct ClearFiles {
    wire_key: Vec<u64>,
}

#[test]
fn blocks_leave_with_less_than_nominal_noise() {
    static SMALL_RING: Parameters =
        Parameters { batch: &BatchParameters::INSECURE_TOY, ..Parameters::TFHE_RS };
    check(&SMALL_RING);
}

#[test]
#[ignore = "makes a real batch key, which takes 3 GB"]
fn noise_at_real_parameters_of_blocks() {
    check(&Parameters::TFHE_RS);
}

fn check(parameters: &'static Parameters) {
    let wire_key = Vec::from_iter((0..parameters.wire_dimension().0 as u64).map(|at| at % 7 % 2));
    let file = tfhe_batch_key(parameters, &wire_key, &[], None).unwrap();
    let engine = BatchEvaluator::load(&file, Catalogue(std::slice::from_ref(parameters))).unwrap();
    drop(file);

    let content = Content::Secret { length: 32, encoding: Encoding::Blocks };
    let parts = vec![Part { kind: SolidityType::Uint(32), content }];
    let request = Request::keccak256(Layout::Packed, parts, Encoding::Blocks);
    let rows = parameters.batch.rows_per_group();
    let plan = GroupPlan::new(&vec![request; rows], parameters).unwrap();
    let message = |row: usize| vec![!row as u8; 32];
    let parts = (0..rows).map(|row| ((row, 0), message(row))).collect();
    let go_on = |_| ControlFlow::Continue(());
    let stages = 0..plan.stages().len();
    let advanced = engine.advance(&plan, &ClearFiles { wire_key }, stages, &[], &parts, &go_on);
    let Ok(Advanced::Finished(files)) = advanced else { panic!("the group has no result") };

    let digests: Vec<u8> = (0..rows).flat_map(|row| Keccak256::digest(message(row))).collect();
    let phases = files.result.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    let error = |(at, phase): (usize, u32)| phase.wrapping_sub(block(&digests, at)) as i32;
    let squares = phases.enumerate().map(|phase| (f64::from(error(phase)) / TURN).powi(2));
    let measured = squares.sum::<f64>() / (4 * digests.len()) as f64;
    let accounted = plan.result_error().variance();
    // An input may have one and a half times the variance of the crate's bootstrap.
    let nominal = parameters.noise_model().block / 1.5;
    let deviations = [measured, accounted, nominal].map(|variance| variance.log2() / 2.0);
    println!("measured, accounted and nominal: {deviations:.1?}; {:.1}", plan.log2_failure());
    assert!(0.0 < measured && measured < accounted && accounted < nominal);
    assert!(plan.log2_failure() < -128.0);
}

/// The point of the torus that the block at `index` of some bytes holds.
fn block(bytes: &[u8], index: usize) -> u32 {
    (i32::from(bytes[index / 4] >> (index % 4 * 2) & 3) * Encoding::Blocks.scale()).0
}

impl ClearFiles {
    fn product(&self, mask: &[u32]) -> u32 {
        let terms = mask.iter().zip(&self.wire_key).map(|(word, &bit)| word * bit as u32);
        terms.fold(0, u32::wrapping_add)
    }
}

impl GroupCodec for ClearFiles {
    fn read_part(
        &self,
        plan: &GroupPlan,
        (row, _): (usize, usize),
        file: &[u8],
        indices: Range<usize>,
    ) -> Result<WireList, Error> {
        let deviation = plan.parameters().noise_model().block.sqrt() * TURN;
        let mut rng = fastrand::Rng::with_seed(row as u64);
        let wire = |index| {
            let mut words: Vec<u32> = self.wire_key.iter().map(|_| rng.u32(..)).collect();
            let normal = (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos();
            let phase = block(file, index).wrapping_add_signed((deviation * normal) as i32);
            words.push(phase.wrapping_add(self.product(&words)));
            words
        };
        Ok(WireList::loose(plan.parameters(), indices.clone().map(wire).collect(), indices.start))
    }

    fn write_results(
        &self,
        plan: &GroupPlan,
        glwes: Vec<Glwe>,
        _: Pack<'_>,
    ) -> Result<ResultFiles, Error> {
        let phase = |index| {
            let wire = unpack(plan.parameters(), &glwes, index);
            wire[wire.len() - 1].wrapping_sub(self.product(&wire)).to_le_bytes()
        };
        let result = (0..128 * plan.rows().len()).flat_map(phase).collect();
        Ok(ResultFiles { result, full_digest: Vec::new() })
    }
}

//! Pins the bytes of the arithmetic version. If one of these hashes changes, so must [`ARITHMETIC`],
//! and if a key's does, so must the version of its file.

use std::ops::ControlFlow;

use veilhash_circuit::{Content, Encoding, Layout, Part, Request, SolidityType};
use veilhash_keys::batch::{BatchKey, BatchSecrets, Chain};
use veilhash_keys::{Catalogue, GroupPlan, KeyId, Parameters};
use veilhash_ring::InstructionSet;

use super::TOY;
use crate::{ARITHMETIC, Advanced, BatchEvaluator, NativeCodec, Parts};

const KEY: KeyId = KeyId([7; 32]);

#[test]
fn toy_bytes_are_pinned_on_every_instruction_set() {
    assert_eq!(ARITHMETIC, "ckks-1");
    // Without a multiply-add instruction, scalar code would take minutes. It has a shorter test.
    let mut sets = InstructionSet::available();
    sets.truncate(sets.len().max(2) - 1);
    for set in sets {
        assert_eq!(
            hashes(&TOY, Chain::leak(TOY.batch, set)),
            ["46b20f697e97881f", "201281b88a8749ba"]
        );
    }
}

#[test]
#[ignore = "makes a real batch key, which takes 3 GB"]
fn bytes_at_real_parameters_are_pinned() {
    let parameters = &Parameters::FAST;
    assert_eq!(
        hashes(parameters, parameters.batch.chain()),
        ["6e8af92ffa4cb70f", "c57541f79d7e9c1f"]
    );
}

/// The starts of the hashes of a seeded batch key, and of the files of two rows that are sorted,
/// hashed and compared under it.
fn hashes(parameters: &'static Parameters, chain: &'static Chain) -> [String; 2] {
    let wire_key: Vec<u64> =
        (0..parameters.wire_dimension().0 as u64).map(|at| at % 3 % 2).collect();
    let file = BatchSecrets::from_entropy(parameters, &wire_key, &[1; 32]).file(KEY);
    let catalogue = Catalogue(std::slice::from_ref(parameters));
    let engine = BatchEvaluator::new(&BatchKey::open_on(&file, catalogue, |_| chain).unwrap());

    let content = Content::Secret { length: 32, encoding: Encoding::Bits };
    let parts = vec![Part { kind: SolidityType::FixedBytes(32), content }; 2];
    let request = Request::keccak256(Layout::Sorted, parts, Encoding::Parities);
    let request = Request { slice: Some(0..1), equals: Some(vec![0]), ..request };
    let plan = GroupPlan::new(&[request.clone(), request], parameters).unwrap();
    let parts: Parts = (0..4).map(|at| ((at / 2, at % 2), message(at as u128))).collect();
    let go_on = |_| ControlFlow::Continue(());
    let advanced = engine.unwrap().advance(
        &plan,
        &NativeCodec(KEY),
        0..plan.stages().len(),
        &[],
        &parts,
        &go_on,
    );
    let Ok(Advanced::Finished(files)) = advanced else { panic!("the group has no result") };
    [file, [files.result, files.full_digest].concat()]
        .map(|bytes| blake3::hash(&bytes).to_hex()[..16].to_owned())
}

/// The file of a message of 32 bytes, whose mask grows from `seed` and whose body is zero. It holds no
/// clean bits, but the arithmetic is exact whatever it is given.
fn message(seed: u128) -> Vec<u8> {
    let [polynomials, bits] = [1u64, 256].map(u64::to_le_bytes);
    let header = b"VEILHASHmessag\x01\x00";
    let file = [&header[..], &KEY.0, &polynomials, &seed.to_le_bytes(), &bits, &[0; 1024]].concat();
    [&file[..], blake3::hash(&file).as_bytes()].concat()
}

//! Whole groups of rows, encrypted, against the gates' circuit in the clear.

use std::ops::ControlFlow;
use std::sync::LazyLock;

use veilhash_circuit::{
    Algorithm, Circuit, Content, Encoding, Layout, Part, Request, SolidityType,
};
use veilhash_keys::evaluation::ResultFiles;
use veilhash_keys::{FullDigests, GroupPlan, Plaintext, SecretKey};

use super::{CATALOGUE, TOY};
use crate::{Advanced, BatchEvaluator, Error, Parts};

static KEY: LazyLock<SecretKey> = LazyLock::new(|| SecretKey::generate(&TOY).0);
static ENGINE: LazyLock<BatchEvaluator> =
    LazyLock::new(|| BatchEvaluator::load(&KEY.generate_batch_key(), CATALOGUE).unwrap());

/// A request, and the value of each of its leaves.
type Row = (Request, Vec<Vec<u8>>);

fn random(seed: usize, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed as u64).fill(&mut bytes);
    bytes
}

fn plain_row(algorithm: Algorithm, length: usize) -> Row {
    (Request::secret_bytes(algorithm, length), vec![random(length, length)])
}

fn secret(kind: SolidityType, length: usize) -> Part {
    Part { kind, content: Content::Secret { length, encoding: Encoding::Bits } }
}

fn public(kind: SolidityType, bytes: &[u8]) -> Part {
    Part { kind, content: Content::Public(bytes.to_vec()) }
}

fn keccak(layout: Layout, parts: Vec<Part>) -> Request {
    Request::keccak256(layout, parts, Encoding::Parities)
}

fn plan(rows: &[Row]) -> GroupPlan {
    GroupPlan::new(&rows.iter().map(|row| row.0.clone()).collect::<Vec<_>>(), &TOY).unwrap()
}

fn encrypt(rows: &[Row]) -> Parts {
    let files = rows.iter().enumerate().flat_map(|(row, (_, values))| {
        values.iter().enumerate().map(move |(place, value)| ((row, place), KEY.encrypt(value)))
    });
    files.collect()
}

fn run(plan: &GroupPlan, parts: &Parts) -> ResultFiles {
    let go_on = |_| ControlFlow::Continue(());
    match ENGINE
        .advance(plan, &ENGINE.native_codec(), 0..plan.stages().len(), &[], parts, &go_on)
        .unwrap()
    {
        Advanced::Finished(files) => files,
        Advanced::State(_) => panic!("the last stage gives files"),
    }
}

fn expected((request, values): &Row) -> Plaintext {
    let result = Circuit::new(request).unwrap().simulate(values);
    if request.equals.is_some() {
        Plaintext::Boolean(result == [1])
    } else {
        Plaintext::Bytes(result)
    }
}

fn check_with(rows: &[Row], parts: &Parts) -> ResultFiles {
    let plan = plan(rows);
    let files = run(&plan, parts);
    assert_eq!(KEY.decrypt_rows(&files.result).unwrap(), Vec::from_iter(rows.iter().map(expected)));
    assert_eq!(files.result.len() as u64, plan.result_bytes());
    assert_eq!(files.full_digest.len() as u64, plan.full_digest_bytes());
    files
}

fn check(rows: &[Row]) -> ResultFiles {
    check_with(rows, &encrypt(rows))
}

#[test]
fn rows_of_different_numbers_of_blocks_share_a_group() {
    check(&[5, 136, 0, 135, 273, 64, 134, 1].map(|length| plain_row(Algorithm::Keccak256, length)));
}

#[test]
fn shake_squeezes_a_slice_across_blocks() {
    let row = |length| {
        let (request, values) = plain_row(Algorithm::Shake128, length);
        (Request { length: Some(400), slice: Some(165..171), ..request }, values)
    };
    check(&[3, 170, 9].map(row));
}

#[test]
fn a_comparison_sees_every_bit_of_a_slice() {
    let (request, values) = plain_row(Algorithm::Sha3_224, 7);
    let request = Request { slice: Some(3..8), ..request };
    let Plaintext::Bytes(digest) = expected(&(request.clone(), values.clone())) else { panic!() };
    let comparing = |digest: Vec<u8>| Request { equals: Some(digest), ..request.clone() };
    let rows =
        [values.clone(), vec![random(1, 7)]].map(|values| (comparing(digest.clone()), values));
    assert_eq!(rows.each_ref().map(expected), [true, false].map(Plaintext::Boolean));
    check(&rows);

    let mut nearly = digest.clone();
    nearly[4] ^= 0x80;
    check(&[(comparing(nearly), values)]);
}

#[test]
fn pairs_are_sorted_by_their_first_difference() {
    let word = SolidityType::FixedBytes(32);
    let base = random(0, 32);
    let changed = |byte: usize, bits: u8| {
        let mut other = base.clone();
        other[byte] ^= bits;
        other
    };
    let mut rows = Vec::new();
    for other in [changed(0, 0xff), changed(31, 1), random(1, 32)] {
        let request = keccak(Layout::Sorted, vec![secret(word, 32); 2]);
        rows.push((request.clone(), vec![base.clone(), other.clone()]));
        rows.push((request, vec![other, base.clone()]));
    }
    for other in [changed(17, 0x81), base.clone()] {
        let request = keccak(Layout::Sorted, vec![public(word, &other), secret(word, 32)]);
        rows.push((request, vec![other, base.clone()]));
    }
    check(&rows);
}

#[test]
fn inner_hashes_public_parts_and_signs_take_their_places() {
    let three = [vec![0; 31], vec![3]].concat();
    let typed = vec![secret(SolidityType::Int(32), 1), public(SolidityType::Uint(32), &three)];
    let leaf = Request::leaf_of_merkle_tree(typed, Encoding::Parities);
    let inner = |length| Part::hash(Layout::Packed, vec![secret(SolidityType::Bytes, length)]);
    let nested = keccak(Layout::Packed, vec![inner(2), secret(SolidityType::Bytes, 3), inner(4)]);
    let open = keccak(Layout::Packed, vec![public(SolidityType::Bytes, b"open")]);
    check(&[
        (leaf, vec![vec![0x90], three]),
        (nested, [2, 3, 4].map(|length| random(length, length)).to_vec()),
        (open, vec![b"open".to_vec()]),
    ]);
}

#[test]
fn a_wholly_public_row_needs_no_part() {
    let request = keccak(Layout::Packed, vec![public(SolidityType::Bytes, b"open")]);
    check_with(&[(request, vec![b"open".to_vec()])], &Parts::new());
}

#[test]
fn a_row_of_a_result_is_a_part_of_a_later_group() {
    let sliced = |length| {
        let (request, values) = plain_row(Algorithm::Keccak256, length);
        (Request { slice: Some(12..32), ..request }, values)
    };
    // The fourth row's 160 bits lie in two ciphertexts.
    let earlier = [1, 2, 3, 4].map(sliced);
    let digests = FullDigests::open(&check(&earlier).full_digest).unwrap();
    let Plaintext::Bytes(value) = expected(&earlier[3]) else { panic!() };
    let content = Content::Secret { length: 20, encoding: Encoding::Parities };
    let request = keccak(Layout::Abi, vec![Part { kind: SolidityType::Address, content }]);
    check_with(&[(request, vec![value])], &Parts::from([((0, 0), digests.row(3).unwrap())]));
    assert!(digests.row(4).is_err());
}

#[test]
fn stages_give_the_same_bytes_one_by_one_on_one_thread() {
    let rows = [2, 80].map(|length| plain_row(Algorithm::Sha3_512, length));
    let parts = encrypt(&rows);
    let plan = plan(&rows);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let mut advanced = Advanced::State(Vec::new());
    for (at, stage) in plan.stages().iter().enumerate() {
        let Advanced::State(state) = advanced else { panic!("only the last stage finishes") };
        let read: Parts = stage.parts.iter().map(|part| (*part, parts[part].clone())).collect();
        let go_on = |_| ControlFlow::Continue(());
        advanced = pool
            .install(|| {
                ENGINE.advance(&plan, &ENGINE.native_codec(), at..at + 1, &state, &read, &go_on)
            })
            .unwrap();
    }
    assert!(advanced == Advanced::Finished(check_with(&rows, &parts)));
}

#[test]
fn a_missing_part_a_wrong_state_and_cancelling_are_errors() {
    let rows = [plain_row(Algorithm::Keccak256, 1)];
    let plan = plan(&rows);
    let advance = |stages, state: &[u8], parts: &Parts| {
        ENGINE
            .advance(&plan, &ENGINE.native_codec(), stages, state, parts, &|_| {
                ControlFlow::Break(())
            })
            .unwrap_err()
    };
    assert_eq!(advance(0..1, &[], &Parts::new()), Error::MissingPart { row: 1, part: 1 });
    assert!(advance(1..2, &[0; 8], &Parts::new()).to_string().contains("state has size 8"));
    assert_eq!(advance(0..2, &[], &encrypt(&rows)), Error::Cancelled);
    let longer = Parts::from([((0, 0), KEY.encrypt(b"ab"))]);
    assert!(advance(0..1, &[], &longer).to_string().contains("part has size 2"));
}

//! Tests gates under real keys: their results, their bytes, and cancelling them.

use veilhash_circuit::{Content, Encoding, Part, SolidityType, run_shards};

use super::*;

/// Runs χ on each of its 32 rows, and checks every output bit.
pub(super) fn chi_on_every_row(fixture: &Fixture, evaluator: &Evaluator) {
    let bit = |row: usize, x: usize| (row >> (x % 5) & 1) as u8;
    let bytes: Vec<u8> = (0..20)
        .map(|byte| (0..8).map(|at| bit((8 * byte + at) / 5, 8 * byte + at) << at).sum())
        .collect();
    let circuit = Circuit::new(&Request::secret_bytes(Algorithm::Keccak256, 135)).unwrap();
    let inputs = fixture.parities(&bytes);
    let work =
        circuit.stages()[5].shards().iter().zip(inputs.chunks(20).map(<[Wire]>::to_vec)).collect();
    let outputs = run_shards(&mut evaluator.gates(&Progress::default()), work).unwrap().concat();

    assert_eq!(outputs.len(), 160);
    for (index, output) in outputs.iter().enumerate() {
        let (row, x) = (index / 5, index % 5);
        let expected = bit(row, x) ^ ((1 - bit(row, x + 1)) & bit(row, x + 2));
        assert_eq!(
            fixture.phase(output).round_to(Torus::HALF),
            u32::from(expected),
            "row {row:05b}, bit {x}"
        );
    }
}

#[test]
fn chi_is_right_on_all_32_rows_on_both_back_ends() {
    for fixture in [&FAST, &COMPACT, &SHARED] {
        chi_on_every_row(fixture, &fixture.evaluator);
        chi_on_every_row(
            fixture,
            &Evaluator::load(&fixture.file, Catalogue::SECURE, &BackendChoice::Reference).unwrap(),
        );
    }
}

/// A request whose first stage has one gate for each bit of `length` bytes.
pub(super) fn refreshing(length: usize) -> (Request, Circuit) {
    let part = Part {
        kind: SolidityType::Bytes,
        content: Content::Secret { length, encoding: Encoding::Parities },
    };
    let request = Request { parts: vec![part], ..Request::secret_bytes(Algorithm::Keccak256, 0) };
    let circuit = Circuit::new(&request).unwrap();
    (request, circuit)
}

#[test]
fn any_number_of_threads_gives_the_same_bytes() {
    let circuit = refreshing(9).1;
    let inputs = FAST.parities(&message(9));
    let on = |threads: usize| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            circuit.stages()[0]
                .run(&mut FAST.evaluator.gates(&Progress::default()), Vec::new(), inputs.clone())
                .unwrap()
        })
    };
    assert!(on(1) == on(2) && on(1) == on(5));
}

#[test]
fn a_batch_of_one_gate_works() {
    // The last layer of a comparison is a single OR.
    let request = Request {
        slice: Some(0..1),
        equals: Some(vec![0]),
        ..Request::secret_bytes(Algorithm::Keccak256, 32)
    };
    let circuit = Circuit::new(&request).unwrap();
    let comparison = &circuit.stages()[circuit.stages().len() - 2];
    assert_eq!((comparison.bootstraps(), comparison.shards()[0].depth()), (8 + 2 + 1, 3));
    for (byte, is_zero) in [(0, 1), (0x80, 0)] {
        let work = vec![(&comparison.shards()[0], FAST.parities(&[byte]))];
        let outputs = run_shards(&mut FAST.evaluator.gates(&Progress::default()), work).unwrap();
        assert_eq!(FAST.phase(&outputs[0][0]).round_to(Torus::HALF), is_zero);
    }
}

#[test]
fn a_cancelled_run_stops() {
    let progress = Progress::default();
    progress.cancel();
    let outcome = refreshing(1).1.stages()[0].run(
        &mut COMPACT.evaluator.gates(&progress),
        Vec::new(),
        COMPACT.parities(&[1]),
    );
    assert_eq!((outcome, progress.gates()), (Err(Error::Cancelled), 0));
}

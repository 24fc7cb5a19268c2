use veilhash_circuit::{Content, Encoding, MAX_LOG2_GATE_FAILURE, Part, SolidityType, run_shards};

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
    let (circuit, inputs) = (refreshing(9).1, FAST.parities(&message(9)));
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

/// A tap's variance, as a share of its bound. 1,024 samples give it to 4.4%.
pub(super) fn tap_noise(fixture: &Fixture, evaluator: &Evaluator) -> f64 {
    let (bytes, progress) = (message(128), Progress::default());
    let outputs = refreshing(128).1.stages()[0]
        .run(&mut evaluator.gates(&progress), Vec::new(), fixture.parities(&bytes))
        .unwrap();
    let errors = (outputs.iter().enumerate())
        .map(|(at, wire)| fixture.phase(wire) - Encoding::Parities.wire(&bytes, at));
    variance(errors) / fixture.secret.parameters().noise_model().rotation
}

#[test]
fn a_taps_noise_is_within_its_bound() {
    for fixture in [&FAST, &COMPACT, &SHARED] {
        let ratio = tap_noise(fixture, &fixture.evaluator);
        println!("{}: a tap has {ratio:.2} of its bound", fixture.secret.parameters().name);
        assert!((0.4..1.2).contains(&ratio), "{ratio}");
    }
}

/// What the modulus switch makes of a keyswitched pack of zeros, under each slot's key.
pub(super) fn switching_errors(gates: &Gates<'_>, pack: &[u32], keys: &[&[u64]]) -> Vec<Torus> {
    let slot = Torus::one_over(2 * gates.parameters.polynomial_size.0 as u32);
    let (mask, bodies) = gates.switch_modulus(pack);
    let error = |(body, key): (usize, &&[u64])| {
        let masked: i32 = mask.iter().zip(*key).map(|(&a, &bit)| a as i32 * bit as i32).sum();
        // The switch rounds down, so the middle of the slot is what it stands for.
        (body as i32 - masked) * slot + Torus(slot.0 / 2)
    };
    bodies.into_iter().zip(keys).map(error).collect()
}

#[test]
fn the_noise_of_both_switches_is_within_its_bound() {
    for fixture in [&FAST, &COMPACT, &SHARED] {
        let (parameters, progress) = (fixture.secret.parameters(), Progress::default());
        let gates = fixture.evaluator.gates(&progress);
        let zeros: Vec<Wire> = (0..4).flat_map(|_| fixture.parities(&[0; 128])).collect();
        let zeros: Vec<&Wire> = zeros.iter().collect();
        let keys: Vec<&[u64]> = fixture.lwe_keys.iter().map(|key| &key[..]).collect();
        let packs = gates.keyswitch(&zeros.chunks(parameters.slots).collect::<Vec<_>>()).unwrap();
        let errors = packs.iter().flat_map(|pack| switching_errors(&gates, pack, &keys));
        let ratio = variance(errors) / parameters.noise_model().switching;
        println!("{}: the switches have {ratio:.2} of their bound", parameters.name);
        // 4,096 samples give the variance to 2.2%.
        assert!((0.85..1.12).contains(&ratio), "{ratio}");
    }
}

#[test]
fn every_hash_fits_every_set_and_a_keccak_block_as_a_whole() {
    for parameters in Catalogue::SECURE.0 {
        let output = parameters.kind.output_encoding();
        let fresh = parameters.kind.input_encoding();
        for (algorithm, encoding) in Algorithm::ALL
            .into_iter()
            .flat_map(|algorithm| [(algorithm, fresh), (algorithm, output)])
        {
            let parts = vec![Part {
                kind: SolidityType::Bytes,
                content: Content::Secret { length: 340, encoding },
            }];
            let request = Request { parts, output, ..Request::secret_bytes(algorithm, 0) };
            Plan::new(&request, parameters)
                .unwrap_or_else(|error| panic!("{algorithm} under {}: {error}", parameters.name));
        }
        let parts = vec![Part {
            kind: SolidityType::Bytes,
            content: Content::Secret { length: 135, encoding: fresh },
        }];
        let block = Plan::new(
            &Request { parts, output, ..Request::secret_bytes(Algorithm::Keccak256, 0) },
            parameters,
        )
        .unwrap();
        assert!(block.failure.log2_total <= MAX_LOG2_GATE_FAILURE, "{}", parameters.name);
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

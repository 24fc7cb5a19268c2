//! The noise of every form of message, under the shipped parameter sets.

use std::assert_matches;

use veilhash_circuit::{
    Circuit, Content, Encoding, Layout, NoiseError, Part, Request, SolidityType,
};
use veilhash_keys::{Catalogue, Parameters, Plan};

fn secret(kind: SolidityType, length: usize, encoding: Encoding) -> Part {
    Part { kind, content: Content::Secret { length, encoding } }
}

/// A secret `int8` that fills an `int256`, after `offset` public bytes.
fn widened_after(offset: usize, parameters: &Parameters) -> Request {
    let before = Part { kind: SolidityType::Bytes, content: Content::Public(vec![5; offset]) };
    let number = secret(SolidityType::Int(32), 1, parameters.kind.input_encoding());
    Request::keccak256(Layout::Packed, vec![before, number], parameters.kind.output_encoding())
}

#[test]
fn a_sign_that_is_too_noisy_gets_one_refreshed_round() {
    for parameters in Catalogue::SECURE.0 {
        let request = widened_after(120, parameters);
        let plain = Circuit::new(&request).unwrap();
        let refusal = plain.failure_bound(&parameters.noise_model());
        assert_matches!(refusal, Err(NoiseError::Gate { .. }), "{}", parameters.name);

        let refreshed = Plan::new(&request, parameters).unwrap().circuit;
        assert_eq!(refreshed.bootstraps(), plain.bootstraps() + 1600);
        let leaves = [[0], [0x80]];
        assert_eq!(refreshed.simulate(&leaves), plain.simulate(&leaves));
    }
}

#[test]
fn a_circuit_that_fits_stays_as_it_is() {
    let request = widened_after(0, &Parameters::FAST);
    let planned = Plan::new(&request, &Parameters::FAST).unwrap().circuit;
    assert_eq!(planned.fingerprint(), Circuit::new(&request).unwrap().fingerprint());
}

#[test]
fn inner_hashes_sorting_and_comparing_fit_every_set() {
    for parameters in Catalogue::SECURE.0 {
        let output = parameters.kind.output_encoding();
        let fresh = secret(SolidityType::FixedBytes(32), 32, parameters.kind.input_encoding());
        let result = secret(SolidityType::FixedBytes(32), 32, output);
        let inner = Part::hash(Layout::Packed, vec![fresh.clone()]);
        for request in [
            Request::keccak256(Layout::Packed, vec![inner; 6], output),
            Request::node_of_merkle_tree([fresh.clone(), fresh], output),
            Request::node_of_merkle_tree([result.clone(), result.clone()], output),
            Request::comparison(vec![result.clone(), result], None, output).unwrap(),
        ] {
            assert_eq!(Plan::new(&request, parameters).err(), None, "{}", parameters.name);
        }
    }
}

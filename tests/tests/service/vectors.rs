//! Published test vectors, through the clear evaluation and through the batch engine.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use proptest::prelude::*;
use veilhash::{Layout, SolidityType};
use veilhash_circuit::{Circuit, Content, Encoding, Request};

use crate::grpc::{api, each_row, secret_rows};
use crate::support::{Algorithm, Plaintext, Service, Value, cluster, keccak256, seeded};

fn rows(name: &str) -> Vec<Vec<String>> {
    let folder =
        std::env::var("VEILHASH_VECTORS").expect("VEILHASH_VECTORS names the folder of vectors");
    let text = std::fs::read_to_string(format!("{folder}/{name}.tsv")).unwrap();
    let rows: Vec<Vec<String>> =
        text.lines().map(|line| line.split('\t').map(String::from).collect()).collect();
    assert!(!rows.is_empty());
    rows
}

/// Keccak-256 of values, through the clear circuit. A value is secret if `encoding` gives an
/// encoding for its place, and otherwise public.
fn simulate(
    layout: Layout,
    values: &[Value],
    encoding: impl Fn(usize) -> Option<Encoding>,
) -> Vec<u8> {
    let part = |(at, value): (usize, &Value)| veilhash_circuit::Part {
        kind: value.kind,
        content: encoding(at).map_or(Content::Public(value.bytes.clone()), |encoding| {
            Content::Secret { length: value.bytes.len(), encoding }
        }),
    };
    let request = Request {
        layout,
        parts: values.iter().enumerate().map(part).collect(),
        ..Request::secret_bytes(Algorithm::Keccak256, 0)
    };
    Circuit::new(&request)
        .unwrap()
        .simulate(&values.iter().map(|value| &value.bytes).collect::<Vec<_>>())
}

#[test]
#[ignore = "needs VEILHASH_VECTORS"]
fn published_digests() {
    for algorithm in Algorithm::ALL {
        for row in rows(algorithm.name()) {
            let [message, digest] = [0, 1].map(|column| hex::decode(&row[column]).unwrap());
            let request = Request {
                length: Some(digest.len()),
                ..Request::secret_bytes(algorithm, message.len())
            };
            assert_eq!(
                Circuit::new(&request).unwrap().simulate(&[message]),
                digest,
                "{algorithm} of {}",
                row[0]
            );
        }
    }
}

/// Takes 24 vectors of each algorithm, spread over its lengths. `VEILHASH_BATCH_VECTORS` sets another
/// number.
#[tokio::test]
#[ignore = "needs VEILHASH_VECTORS"]
async fn published_digests_on_the_batch_engine() {
    let count = std::env::var("VEILHASH_BATCH_VECTORS").map_or(24, |count| count.parse().unwrap());
    let service = Service::with_batch_key(cluster().await, 2).await;
    for algorithm in Algorithm::ALL.into_iter().filter(|algorithm| algorithm.sponge().is_some()) {
        let vector = |row: Vec<String>| [0, 1].map(|column| hex::decode(&row[column]).unwrap());
        let mut vectors: Vec<_> = rows(algorithm.name()).into_iter().map(vector).collect();
        vectors.sort_by_key(|[message, digest]| (digest.len(), message.len()));
        let step = vectors.len().div_ceil(count);
        let vectors: Vec<_> = vectors.into_iter().rev().step_by(step).rev().collect();
        // A job's rows share one length. A shorter output of SHAKE is the start of a longer one.
        for vectors in vectors.chunks(48) {
            let spec = api::JobSpec {
                algorithm: api::Algorithm::from_name(algorithm.name()).unwrap().into(),
                length: vectors.last().map(|[_, digest]| digest.len() as u32),
                ..each_row(api::Engine::Batch)
            };
            let messages: Vec<_> = vectors.iter().map(|[message, _]| message.clone()).collect();
            let job = service.send_rows(spec, secret_rows(&messages)).await.unwrap();
            let values = service.values(&job).await;
            assert_eq!(values.len(), vectors.len());
            for (value, [message, digest]) in values.iter().zip(vectors) {
                let is_right =
                    matches!(value, Plaintext::Bytes(bytes) if bytes.starts_with(digest));
                assert!(is_right, "{algorithm} of {}", hex::encode(message));
            }
        }
    }
}

#[test]
#[ignore = "needs VEILHASH_VECTORS"]
fn published_solidity_encodings() {
    for row in rows("ethereum") {
        let layout = if row[1] == "abi" { Layout::Abi } else { Layout::Packed };
        let value = |item: &str| {
            item.split_once(':')
                .map(|(kind, text)| Value::parse(kind.parse().unwrap(), text).unwrap())
                .unwrap()
        };
        let values: Vec<Value> = row[2].split(',').map(value).collect();
        assert_eq!(
            hex::encode(simulate(layout, &values, |_| Some(Encoding::Bits))),
            row[4],
            "{}",
            row[0]
        );
        assert_eq!(
            hex::encode(simulate(layout, &values, |at| (at % 2 == 1).then_some(Encoding::Blocks))),
            row[4],
            "{}",
            row[0]
        );
    }
}

fn typed_text() -> impl Strategy<Value = (String, String)> {
    prop_oneof![
        any::<bool>().prop_map(|value| ("bool".to_owned(), value.to_string())),
        "0x[0-9a-f]{40}".prop_map(|text| ("address".to_owned(), text)),
        (1..=32, any::<u8>())
            .prop_map(|(bytes, value)| (format!("uint{}", 8 * bytes), value.to_string())),
        (1..=32, any::<i8>())
            .prop_map(|(bytes, value)| (format!("int{}", 8 * bytes), value.to_string())),
        "([0-9a-f]{2}){1,32}"
            .prop_map(|digits| (format!("bytes{}", digits.len() / 2), format!("0x{digits}"))),
        "0x([0-9a-f]{2}){0,65}".prop_map(|text| ("bytes".to_owned(), text)),
        "[a-zé]{1,40}".prop_map(|text| ("string".to_owned(), text)),
    ]
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn abi_encode_agrees_with_alloy(items in prop::collection::vec(typed_text(), 1..5), secret: u8) {
        let theirs = items.iter().map(|(kind, text)| DynSolType::parse(kind).unwrap().coerce_str(text).unwrap());
        let ours: Vec<Value> = items.iter().map(|(kind, text)| Value::parse(kind.parse::<SolidityType>().unwrap(), text).unwrap()).collect();
        let digest = simulate(Layout::Abi, &ours, |at| (secret >> at & 1 == 1).then_some(Encoding::Blocks));
        prop_assert_eq!(Plaintext::Bytes(digest), keccak256(&DynSolValue::Tuple(theirs.collect()).abi_encode_params()));
    }
}

//! Nested parts, widening, sorting, comparing and signatures' digests, under both kinds of key.

use serde_json::json;
use tfhe::prelude::*;
use tfhe::{
    CompressedCiphertextListBuilder, FheBool, FheInt8, FheUint8, FheUint16, FheUint64, FheUint512,
};
use veilhash::alloy_primitives::aliases::{I8, U16, U64};
use veilhash::alloy_primitives::{self as alloy, B256, I256, U256};
use veilhash::{Layout, SolidityType};

use crate::support::*;
use crate::tfhe_rs::{config, file, keys, part};

/// Typed data whose message has these two values.
fn typed_data(amount: serde_json::Value, note: serde_json::Value) -> String {
    let fields = json!([{"name": "amount", "type": "uint256"}, {"name": "note", "type": "string"}]);
    let message = json!({"amount": amount, "note": note});
    json!({"types": {"Bid": fields}, "primaryType": "Bid", "domain": {"name": "Sale"}, "message": message})
        .to_string()
}

fn digest_to_sign(json: &str) -> B256 {
    serde_json::from_str::<alloy_dyn_abi::TypedData>(json).unwrap().eip712_signing_hash().unwrap()
}

#[tokio::test]
async fn arrays_tuples_and_widened_numbers() {
    let service = Service::start(1).await;
    let key = service.key;
    let ports = [Part::secret(U16::from(7), key), Part::encrypted(key.encrypt(&[0, 9]))];
    let list = Hash::keccak256(key.id(), [Part::array(SolidityType::Uint(2), ports)]);
    let digest = service.decrypted(list.layout(Layout::Abi).verify_with(key)).await;
    assert!(digest.to_string().starts_with("0x69f3a7d6"));

    let pair = Part::tuple([Part::public(alloy::U8::from(5)), Part::secret("hi", key)]);
    let digest = service.decrypted(Hash::keccak256(key.id(), [pair]).layout(Layout::Abi)).await;
    assert!(digest.to_string().starts_with("0x713580c3"));

    let widened = [
        Part::secret(I8::MINUS_ONE, key).of_type(SolidityType::Int(2)),
        Part::secret(U64::MAX, key).of_type(SolidityType::Uint(9)),
        Part::encrypted(key.encrypt_as(SolidityType::Int(1), &[0x80]))
            .of_type(SolidityType::Int(2)),
        Part::encrypted(key.encrypt_as(SolidityType::Uint(1), &[0x80]))
            .of_type(SolidityType::Int(2)),
    ];
    let message = [&[0xff, 0xff, 0][..], &[0xff; 8], &[0xff, 0x80, 0, 0x80]].concat();
    assert_eq!(service.decrypted(Hash::keccak256(key.id(), widened)).await, keccak256(&message));

    let mixed = Part::array(SolidityType::Uint(2), [Part::public(true)]);
    let refusal = service.client.submit(Hash::keccak256(key.id(), [mixed])).await;
    assert_refused(refusal, "bool, where uint16 belongs");
}

#[tokio::test]
async fn a_secret_leaf_is_proved_and_its_root_compared_later() {
    let service = Service::start(1).await;
    let key = service.key;
    let join = |one: B256, other: B256| alloy::keccak256([one.min(other), one.max(other)].concat());
    let [leaf, below, above] = [0x80, 0x00, 0xff].map(B256::repeat_byte);
    let root = join(join(leaf, below), above);

    let node = Part::hash(Layout::Sorted, [Part::secret(leaf, key), Part::public(below)]);
    let proof = Hash::keccak256(key.id(), [Part::public(above), node]).layout(Layout::Sorted);
    let proof = service.submit(&proof).await;
    let other = service.submit(&Hash::eip191(key.id(), Part::secret("hi", key)).unwrap()).await;
    let signed = alloy::eip191_hash_message("hi");
    assert_eq!(service.decrypted_result(&other).await, Plaintext::Bytes(signed.to_vec()));

    let in_one_job = [above, below].iter().rfold(Part::secret(leaf, key), |node, &sibling| {
        Part::hash(Layout::Sorted, [node, Part::public(sibling)])
    });
    let is_member = service.decrypted(Hash::compare(key.id(), [in_one_job]).equals(root)).await;
    assert_eq!(is_member, Plaintext::Boolean(true));

    let compare =
        |jobs: &[&String]| Hash::compare(key.id(), jobs.iter().map(|&id| Part::result_of(id)));
    for (comparison, expected) in [
        (compare(&[&proof]).equals(root), true),
        (compare(&[&proof]).equals(leaf), false),
        (compare(&[&proof, &proof]), true),
        (compare(&[&proof, &other]), false),
    ] {
        let job = service.client.submit(comparison).await.unwrap();
        assert!(job.bootstraps < 1000, "nothing is hashed again");
        assert_eq!(service.decrypted_result(&job.id).await, Plaintext::Boolean(expected));
    }
}

#[tokio::test]
async fn files_keep_their_types_through_the_command() {
    let mut service = Service::start(1).await;
    service.cluster.set("VEILHASH_SERVER", &service.coordinator.address);
    let veilhash = |line: &str| run(service.cluster.command("veilhash").args(line.split(' ')));
    let result = |arguments: &str| {
        let job = veilhash(&format!("submit {arguments}")).unwrap();
        veilhash(&format!("fetch {job} -o result.ct")).unwrap();
        veilhash("decrypt result.ct").unwrap()
    };
    for line in ["keygen", "key upload", "encrypt 8letters -o text.ct"] {
        veilhash(line).unwrap();
    }
    veilhash("encrypt --packed uint64:5 -o amount.ct").unwrap();
    assert_refused(
        veilhash("submit --abi uint64:@text.ct"),
        "it is a string, which cannot be a uint64",
    );
    assert_refused(veilhash("submit --abi string:@amount.ct"), "it is a uint64");
    assert_refused(veilhash("submit --abi uint64:@amount.ct#0"), "expected a tfhe-rs list");

    let in_the_clear = veilhash("hash --simulate --packed uint256[]:[5,6]").unwrap();
    assert_eq!(result("--packed uint256[]:[@amount.ct,6]"), in_the_clear);
    assert_eq!(result("--eip191 text.ct"), alloy::eip191_hash_message("8letters").to_string());
    let with_file = typed_data(json!({"file": "amount.ct"}), json!("hi"));
    std::fs::write(service.cluster.path("bid.json"), with_file).unwrap();
    let expected = digest_to_sign(&typed_data(json!(5), json!("hi")));
    assert_eq!(result("--typed-data bid.json"), expected.to_string());
}

#[tokio::test]
async fn tfhe_rs_values_are_widened_picked_from_lists_and_signed() {
    let service = Service::start(1).await;
    let (client, server) = keys(config());
    let key = service.client.upload_key(file(&server)).await.unwrap();
    let holds = async |hash: Hash| {
        let result = service.result(&service.submit(&hash).await).await.unwrap();
        let result: FheBool =
            tfhe::safe_serialization::safe_deserialize(&result[..], 1 << 20).unwrap();
        result.decrypt(&client)
    };

    // The toy list packs 16 blocks together, so the last two values lie across its packs.
    let list = CompressedCiphertextListBuilder::new()
        .push(FheBool::encrypt(true, &client))
        .push(FheInt8::encrypt(-3i8, &client))
        .push(FheUint64::encrypt(u64::MAX - 1, &client))
        .push(FheUint16::encrypt(u16::from_be_bytes(*b"hi"), &client))
        .build()
        .unwrap();
    let value = |index| part(&list).index(index);
    let parts = [
        value(0),
        value(1).of_type(SolidityType::Int(32)),
        Part::array(SolidityType::Uint(32), [value(2)]),
        part(&FheUint8::encrypt(0x80u8, &client)).of_type(SolidityType::Int(2)),
        part(&FheUint512::encrypt(7u8, &client)),
    ];
    let numbers = [I256::try_from(-3).unwrap().into_raw(), U256::from(u64::MAX - 1)];
    let words = numbers.map(B256::from).concat();
    let message = [&[1][..], &words, &[0, 0x80], &[0; 63], &[7]].concat();
    assert!(holds(Hash::keccak256(key, parts).equals(alloy::keccak256(message))).await);

    let data = typed_data(json!({"file": "2"}), json!({"file": "3"})).parse().unwrap();
    let bid = Hash::typed_data_of_files(key, data, |name| Some(value(name.parse().ok()?))).unwrap();
    let bid = service.submit(&bid).await;
    let expected = digest_to_sign(&typed_data(json!(u64::MAX - 1), json!("hi")));
    assert!(holds(Hash::compare(key, [Part::result_of(&bid)]).equals(expected)).await);

    let parts = [Part::public(B256::repeat_byte(0xff)), value(2).of_type(SolidityType::Uint(32))];
    let sorted = alloy::keccak256([&words[32..], &[0xff; 32]].concat());
    assert!(holds(Hash::keccak256(key, parts).layout(Layout::Sorted).equals(sorted)).await);

    for (part, words) in [
        (part(&list), "TYPE:@FILE#0"),
        (value(4), "none at index 4"),
        (value(1).of_type(SolidityType::Uint(32)), "of type int8"),
    ] {
        assert_refused(service.client.submit(Hash::keccak256(key, [part])).await, words);
    }
}

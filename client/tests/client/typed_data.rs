//! `--typed-data`, against `alloy`'s digest.

use serde_json::{Value as Json, json};
use veilhash::alloy_primitives::keccak256;

use crate::support::*;

fn fields(fields: &[(&str, &str)]) -> Json {
    fields.iter().map(|(kind, name)| json!({"name": name, "type": kind})).collect()
}

/// Typed data as viem and ethers write it, without the domain's type.
fn order() -> Json {
    json!({
        "types": {
            "Order": fields(&[
                ("string", "note"), ("Item[]", "items"), ("int8[2][]", "grid"), ("bytes", "data"),
                ("address", "maker"),
            ]),
            "Item": fields(&[("uint256", "price"), ("bool", "gift"), ("bytes4", "code")]),
        },
        "primaryType": "Order",
        "domain": {"chainId": 1, "name": "Shop", "verifyingContract": format!("0x{:040x}", 7)},
        "message": {
            "note": "@door, é",
            "items": [{"price": "1000000000000000000000", "gift": true, "code": "0x01020304"}],
            "grid": [[-1, 2]],
            "data": "0x",
            "maker": format!("0x{:040x}", 9),
        },
    })
}

fn with(pointer: &str, value: Json) -> Json {
    let mut data = order();
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    data.pointer_mut(parent).unwrap()[key] = value;
    data
}

fn simulate(text: impl ToString) -> Result<String, String> {
    let arguments = ["hash", "--simulate", "--typed-data", "-"];
    run_in(tempfile::tempdir().unwrap().path(), &arguments, text.to_string().as_bytes())
}

fn alloy(data: Json) -> alloy_dyn_abi::TypedData {
    serde_json::from_value(data).unwrap()
}

fn expected(data: Json) -> Result<String, String> {
    Ok(format!("{}\n", alloy(data).eip712_signing_hash().unwrap()))
}

#[test]
fn every_way_to_write_one_message_gives_its_digest() {
    let domain = [("string", "name"), ("uint256", "chainId"), ("address", "verifyingContract")];
    let order_json = order();
    let forms = [
        order(),
        with("/types/EIP712Domain", fields(&domain)),
        with("/domain/chainId", json!("0x1")),
        with("/domain/salt", Json::Null),
        with("/message/unsigned", json!("not in the type")),
        with("/message/note", json!({"public": "@door, é"})),
        with("/message/items/0/price", json!({"type": "BigNumber", "hex": "0x3635c9adc5dea00000"})),
        json!({"domain": order_json["domain"], "types": order_json["types"], "value": order_json["message"]}),
        json!(order().to_string()),
        json!({"method": "eth_signTypedData_v4", "params": ["0x00", order().to_string()]}),
    ];
    for form in forms {
        assert_eq!(simulate(&form), expected(order()), "{form}");
    }
    let saved_on_windows = format!("\u{feff}{:#}", order()).replace('\n', "\r\n");
    assert_eq!(simulate(saved_on_windows), expected(order()));
    for other in [with("/message/items", json!([])), with("/primaryType", json!("EIP712Domain"))] {
        assert_eq!(simulate(&other), expected(other));
    }
}

/// Wallets hash the domain as its type declares it, where `alloy` takes the standard order.
#[test]
fn a_declared_domain_type_is_followed() {
    let data = with("/types/EIP712Domain", fields(&[("uint256", "chainId"), ("string", "name")]));
    let mut one = [0; 32];
    one[31] = 1;
    let words =
        [keccak256("EIP712Domain(uint256 chainId,string name)").0, one, keccak256("Shop").0];
    let hashes = [keccak256(words.concat()), alloy(order()).hash_struct().unwrap()];
    let digest = keccak256([b"\x19\x01".to_vec(), hashes.concat()].concat());
    assert_eq!(simulate(data), Ok(format!("{digest}\n")));
}

#[test]
fn bad_typed_data_is_refused_with_its_place() {
    for (data, words) in [
        (with("/message/items/0/price", json!(1e21)), "message.items[0].price: JSON may round"),
        (with("/message/items/0/price", json!(-1)), "not a valid uint256"),
        (with("/message/items/0/price", json!("1.23457e+21")), "digits alone"),
        (with("/message/items/0/price", json!("1 ether")), "digits alone"),
        (with("/message/grid", json!([[1]])), "message.grid[0]: give an array that fits int8[2]"),
        (with("/message/data", json!("1234")), "must start with 0x"),
        (with("/message/note", json!(5)), "give a value of type string"),
        (with("/message/maker", Json::Null), "message.maker: it is missing"),
        (with("/message/note", json!({"file": "note.ct"})), "`submit`"),
        (with("/domain/chainID", json!(1)), "\"chainID\""),
        (with("/primaryType", json!("Offer")), "no struct named \"Offer\""),
        (with("/types/Item", fields(&[("uint", "price")])), "write uint as uint256"),
        (with("/types/Item", fields(&[("Price", "price")])), "Price"),
        (json!([]), "not the JSON of eth_signTypedData_v4"),
    ] {
        assert_refused(simulate(&data), words);
    }
}

//! Values from Rust's and `alloy-primitives`' types.

use veilhash::Value;
use veilhash::alloy_primitives::aliases::{I24, U8, U72};
use veilhash::alloy_primitives::{Address, B256, Bytes, FixedBytes, I256, U256};

#[test]
fn a_typed_value_is_what_its_text_parses_to() {
    let largest = U256::MAX.to_string();
    for (value, kind, text) in [
        (Value::from(U256::MAX), "uint256", &*largest),
        (Value::uint256(1_500_000_000_000_000_000), "uint256", "1.5 ether"),
        (U8::from(7).into(), "uint8", "7"),
        (U72::from(258).into(), "uint72", "258"),
        (I256::MINUS_ONE.into(), "int256", "-1"),
        (I24::MIN.into(), "int24", "-8388608"),
        (Address::with_last_byte(1).into(), "address", &format!("0x{:040x}", 1)),
        (B256::with_last_byte(1).into(), "bytes32", &format!("0x{:064x}", 1)),
        (FixedBytes([1, 2]).into(), "bytes2", "0x0102"),
        (Bytes::from_static(&[1, 2]).into(), "bytes", "0x0102"),
        (String::from("é").into(), "string", "é"),
    ] {
        assert_eq!(value, Value::parse(kind.parse().unwrap(), text).unwrap());
    }
}

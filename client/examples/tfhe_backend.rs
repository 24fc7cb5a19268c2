//! A backend whose values are `tfhe` integers: it hashes one, and goes on computing with the digest.
//!
//! `cargo run --release --example tfhe_backend -- [URL]`

use anyhow::{Error, Result, ensure};
use sha3::{Digest, Keccak256};
use tfhe::integer::U256;
use tfhe::prelude::*;
use tfhe::safe_serialization::{safe_deserialize_conformant, safe_serialize};
use tfhe::{
    ClientKey, CompressedServerKey, ConfigBuilder, FheUint256, FheUint256ConformanceParams,
};
use veilhash::{Client, Hash, Part};

const SIZE_LIMIT: u64 = 1 << 30;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let client =
        Client::connect(&std::env::args().nth(1).unwrap_or("http://127.0.0.1:7810".into())).await?;

    // What the backend has already. In an fhEVM network, nobody holds the client key.
    let mut client_key = ClientKey::generate(ConfigBuilder::default());
    // Keys and values inherit the tag, by which the service refuses a value under another key.
    client_key.tag_mut().set_data(b"my-network-key-1");
    let server_key = CompressedServerKey::new(&client_key);
    let mut key_file = Vec::new();
    let mut value_file = Vec::new();
    safe_serialize(&server_key, &mut key_file, SIZE_LIMIT)?;
    safe_serialize(&FheUint256::encrypt(42u64, &client_key), &mut value_file, SIZE_LIMIT)?;

    let key = client.upload_key(key_file).await?;
    let result = client.hash(Hash::keccak256(key, [Part::encrypted(value_file)])).await?;

    // The digest is an ordinary FheUint256.
    let server_key = server_key.decompress();
    let conformance = FheUint256ConformanceParams::from(&server_key);
    let digest: FheUint256 =
        safe_deserialize_conformant(&result[..], SIZE_LIMIT, &conformance).map_err(Error::msg)?;
    tfhe::set_server_key(server_key);
    let dice_roll: U256 = (&digest & U256::from(7u64)).decrypt(&client_key);

    let mut bytes = [0; 32];
    FheDecrypt::<U256>::decrypt(&digest, &client_key).copy_to_be_byte_slice(&mut bytes);
    println!("keccak256(abi.encode(42)) = 0x{}", hex::encode(bytes));
    let expected = Keccak256::digest([&[0; 31][..], &[42]].concat());
    ensure!(
        bytes[..] == expected[..] && dice_roll == U256::from(u64::from(expected[31] & 7)),
        "it differs in the clear"
    );
    Ok(())
}

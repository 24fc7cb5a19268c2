//! An fhEVM network in one program, which knows nothing of Veilhash. `exchange.sh` runs it.
//!
//! - `network setup real|toy` writes keys and inputs into the current folder.
//! - `network encrypt PUBLIC_KEY FILE` writes a user's list under another's key.
//! - `network read FORM FILE` prints each value of a file, after computing on it.

mod parameters;

use std::error::Error;
use std::fs::{self, File};
use std::io::{BufWriter, Write};

use tfhe::integer::U256;
use tfhe::named::Named;
use tfhe::prelude::*;
use tfhe::safe_serialization::{safe_deserialize, safe_deserialize_conformant, safe_serialize};
use tfhe::zk::{CompactPkeCrs, ZkComputeLoad};
use tfhe::{
    ClientKey, CompactCiphertextList, CompactCiphertextListBuilder, CompactPublicKey,
    CompressedCiphertextList, CompressedCiphertextListBuilder, Config, FheBool, FheUint8,
    FheUint64, FheUint128, FheUint256, FheUint256ConformanceParams, ProvenCompactCiphertextList,
    ServerKey,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SIZE_LIMIT: u64 = 1 << 31;
const METADATA: &[u8] = b"a contract and its user";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["setup", "real"] => setup(parameters::real()),
        ["setup", "toy"] => setup(parameters::toy()),
        ["encrypt", key, path] => save(path, &users_list(&load(key)?).build_packed()),
        ["read", form, path] => read(form, path),
        _ => Err("give setup real|toy, encrypt PUBLIC_KEY FILE or read FORM FILE".into()),
    }
}

/// The keys have no tag, like those of Zama's network.
fn setup(config: Config) -> Result<()> {
    let client_key = ClientKey::generate(config);
    let server_key = ServerKey::new(&client_key);
    let public_key = CompactPublicKey::new(&client_key);
    let crs = CompactPkeCrs::from_config(config, 128)?;
    save("client.key", &client_key)?;
    save("server.key", &server_key)?;
    save("public.key", &public_key)?;
    save("crs.bin", &crs)?;
    tfhe::set_server_key(server_key);

    // What the coprocessor stores, and what users send.
    let stored = FheUint64::encrypt(1000u64, &client_key);
    save("stored.bin", &CompressedCiphertextListBuilder::new().push(stored).build()?)?;
    let list = users_list(&public_key);
    save("compact.bin", &list.build_packed())?;
    save("proven.bin", &list.build_with_proof_packed(&crs, METADATA, ZkComputeLoad::Verify)?)
}

fn users_list(key: &CompactPublicKey) -> CompactCiphertextListBuilder {
    let mut list = CompactCiphertextList::builder(key);
    list.push(true).push(2000u64);
    list
}

fn read(form: &str, path: &str) -> Result<()> {
    let client_key: ClientKey = load("client.key")?;
    let server_key: ServerKey = load("server.key")?;
    let conformance = FheUint256ConformanceParams::from(&server_key);
    tfhe::set_server_key(server_key);

    match form {
        "bool" => println!("{}", !(!load::<FheBool>(path)?).decrypt(&client_key)),
        "uint" => {
            let mut file = &fs::read(path)?[..];
            while !file.is_empty() {
                let value = safe_deserialize_conformant(&mut file, SIZE_LIMIT, &conformance)?;
                print_value(value, &client_key)?;
            }
        }
        "halves" => {
            let mut file = &fs::read(path)?[..];
            let high: u128 =
                safe_deserialize::<FheUint128>(&mut file, SIZE_LIMIT)?.decrypt(&client_key);
            let low: u128 =
                safe_deserialize::<FheUint128>(&mut file, SIZE_LIMIT)?.decrypt(&client_key);
            println!("0x{high:032x}{low:032x}");
        }
        "list" => print_list(&load::<CompressedCiphertextList>(path)?, &client_key)?,
        "compact" => print_list(&load::<CompactCiphertextList>(path)?.expand()?, &client_key)?,
        "proven" => {
            let list: ProvenCompactCiphertextList = load(path)?;
            let list = list.verify_and_expand(&load("crs.bin")?, &load("public.key")?, METADATA)?;
            print_list(&list, &client_key)?;
        }
        _ => return Err("the forms are bool, uint, halves, list, compact and proven".into()),
    }
    Ok(())
}

fn print_list(list: &impl CiphertextList, key: &ClientKey) -> Result<()> {
    (0..list.len()).try_for_each(|index| print_value(list.get(index)?.ok_or("no value")?, key))
}

/// Prints a value in hex, if the crate can add to it and compress it.
fn print_value(value: FheUint256, key: &ClientKey) -> Result<()> {
    let mut bytes = [0; 32];
    FheDecrypt::<U256>::decrypt(&value, key).copy_to_be_byte_slice(&mut bytes);
    let sum: u8 = (FheUint8::cast_from(value.clone()) + 77u8).decrypt(key);
    if sum != bytes[31].wrapping_add(77) {
        return Err("the crate computes wrongly on the value".into());
    }
    CompressedCiphertextListBuilder::new().push(value).build()?;
    println!("0x{}", bytes.map(|byte| format!("{byte:02x}")).concat());
    Ok(())
}

fn save(path: &str, value: &(impl serde::Serialize + tfhe::Versionize + Named)) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    safe_serialize(value, &mut file, SIZE_LIMIT)?;
    Ok(file.flush()?)
}

fn load<T: serde::de::DeserializeOwned + tfhe::Unversionize + Named>(path: &str) -> Result<T> {
    Ok(safe_deserialize(&fs::read(path)?[..], SIZE_LIMIT)?)
}

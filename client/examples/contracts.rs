//! Four things that contracts do with `keccak256`, on encrypted values.
//!
//! `cargo run --release --example contracts -- [URL] [commitment|slot|create2|merkle]`

use anyhow::{Result, ensure};
use sha3::{Digest, Keccak256};
use veilhash::{Client, Hash, Layout, Parameters, Part, Plaintext, SecretKey, Value};

#[tokio::main]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let client =
        Client::connect(&arguments.next().unwrap_or("http://127.0.0.1:7810".into())).await?;
    let (key, evaluation_key) = SecretKey::generate(&Parameters::FAST);
    client.upload_key(evaluation_key).await?;
    run(&client, &key, arguments.next().as_deref()).await
}

/// Runs the case that `only` names, or all four.
pub async fn run(client: &Client, key: &SecretKey, only: Option<&str>) -> Result<()> {
    let wanted = |name: &str| only.is_none_or(|only| only == name);
    if wanted("commitment") {
        commitment(client, key).await?;
    }
    if wanted("slot") {
        storage_slot(client, key).await?;
    }
    if wanted("create2") {
        create2_address(client, key).await?;
    }
    if wanted("merkle") {
        merkle_path(client, key).await?;
    }
    Ok(())
}

/// Checks a bidder's published `keccak256(abi.encode(bid, salt))`, while the bid stays sealed.
async fn commitment(client: &Client, key: &SecretKey) -> Result<()> {
    let bid = Value::uint256(1_500);
    let salt = Value::bytes32([0x5a; 32]);
    let commitment = keccak256(&[&bid.bytes, &salt.bytes]);

    let opening = [Part::secret(bid, key), Part::secret(salt, key)];
    let reveal = Hash::keccak256(key.id(), opening).layout(Layout::Abi).equals(commitment);
    check("the reveal matches", key.decrypt(&client.hash(reveal).await?)?, Plaintext::Boolean(true))
}

/// Where `balances[owner]` lives, for a mapping in slot 3 and an owner who stays hidden.
async fn storage_slot(client: &Client, key: &SecretKey) -> Result<()> {
    let owner = Value::address([0x11; 20]);
    let slot = Value::uint256(3);
    let expected = keccak256(&[&[0; 12], &owner.bytes, &slot.bytes]);

    let hash = Hash::keccak256(key.id(), [Part::secret(owner, key), Part::public(slot)])
        .layout(Layout::Abi);
    check(
        "storage slot",
        key.decrypt(&client.hash(hash).await?)?,
        Plaintext::Bytes(expected.to_vec()),
    )
}

/// The address that a factory will deploy to (EIP-1014), from a secret salt.
async fn create2_address(client: &Client, key: &SecretKey) -> Result<()> {
    let factory = Value::address([0x22; 20]);
    let salt = Value::bytes32([0x33; 32]);
    let code_hash = Value::bytes32(keccak256(&[b"the contract's creation code"]));
    let expected = keccak256(&[&[0xff], &factory.bytes, &salt.bytes, &code_hash.bytes]);

    let parts = [
        Part::public(vec![0xff]),
        Part::public(factory),
        Part::secret(salt, key),
        Part::public(code_hash),
    ];
    let hash = Hash::keccak256(key.id(), parts).slice(12..32);
    check(
        "CREATE2 address",
        key.decrypt(&client.hash(hash).await?)?,
        Plaintext::Bytes(expected[12..].to_vec()),
    )
}

/// Whether a secret leaf lies under a public root. The second job takes the first one's digest on
/// the server, and is submitted before that exists.
async fn merkle_path(client: &Client, key: &SecretKey) -> Result<()> {
    let [leaf, sibling, uncle] = [[1; 32], [2; 32], [3; 32]];
    let root = keccak256(&[&uncle, &keccak256(&[&leaf, &sibling])]);

    let children = [Part::secret(Value::bytes32(leaf), key), Part::public(Value::bytes32(sibling))];
    let parent = client.submit(Hash::keccak256(key.id(), children)).await?;
    let children = [Part::public(Value::bytes32(uncle)), Part::result_of(parent.id)];
    let is_member = client.hash(Hash::keccak256(key.id(), children).equals(root)).await?;
    check("the leaf is in the tree", key.decrypt(&is_member)?, Plaintext::Boolean(true))
}

fn keccak256(pieces: &[&[u8]]) -> [u8; 32] {
    Keccak256::digest(pieces.concat()).into()
}

fn check(what: &str, actual: Plaintext, expected: Plaintext) -> Result<()> {
    println!("{what}: {actual}");
    ensure!(actual == expected, "in the clear it is {expected}");
    Ok(())
}

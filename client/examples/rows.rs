//! Hashes a thousand numbers in one job, on the batch engine.

use veilhash::{Client, Hash, Parameters, Part, SecretKey, Value};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::args().nth(1).unwrap_or("http://127.0.0.1:7810".into());
    let client = Client::connect(&url).await?;

    let (key, evaluation_key) = SecretKey::generate(&Parameters::FAST);
    client.upload_key(evaluation_key).await?;
    client.upload_batch_key(key.id(), key.generate_batch_key()).await?;

    let rows_key = key.clone();
    let rows = (0..1000).map(move |number| [Part::secret(Value::uint256(number), &rows_key)]);
    let result = client.hash_rows(Hash::keccak256(key.id(), []).rows(rows)).await?;
    for digest in result.decrypt(&key) {
        println!("{}", digest?);
    }
    Ok(())
}

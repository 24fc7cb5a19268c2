//! Makes a key, and hashes a message under it.

use veilhash::{Client, Hash, Parameters, Part, SecretKey};

#[tokio::main]
async fn main() -> Result<(), veilhash::Error> {
    let url = std::env::args().nth(1).unwrap_or("http://127.0.0.1:7810".into());
    let client = Client::connect(&url).await?;

    let (key, evaluation_key) = SecretKey::generate(&Parameters::FAST);
    client.upload_key(evaluation_key).await?;

    let job = client.submit(Hash::keccak256(key.id(), [Part::secret("hello", &key)])).await?;
    let digest = client.result(&job.id).await?;
    println!("{}", key.decrypt(&digest)?);
    Ok(())
}

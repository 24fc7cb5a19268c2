//! One job through gRPC and real processes, on one worker and on two.

use std::time::Instant;

use anyhow::{Result, ensure};
use sha3::{Digest, Keccak256};
use veilhash::{Client, Hash, Part, Plaintext};
use veilhash_tests::Cluster;

use crate::keccak::BLOCK;
use crate::measure::{FAST, heading};

pub async fn table() -> Result<()> {
    heading(
        "One Keccak-256 block through gRPC, `fast` key",
        &["One-thread workers", "Time", "Gain", "Moved a round"],
    );
    let cluster = Cluster::new(std::env::current_exe()?);
    let coordinator = cluster.coordinator().await;
    let client = Client::connect(&coordinator.address).await?;
    let (secret, key) = (&FAST.0, client.upload_key(FAST.1.clone()).await?);

    let (mut workers, mut alone) = (Vec::new(), None);
    for count in 1..=2 {
        workers.push(cluster.worker(&coordinator));
        // A job without gates makes a worker load the key; a checked one makes two.
        client.hash(Hash::keccak256(key, []).checked(count == 2)).await?;

        let (moved, start) = (coordinator.metric("task_bytes_total"), Instant::now());
        let result =
            client.hash(Hash::keccak256(key, [Part::encrypted(secret.encrypt(&BLOCK))])).await?;
        ensure!(
            secret.decrypt(&result)? == Plaintext::Bytes(Keccak256::digest(BLOCK).to_vec()),
            "the digest is wrong"
        );
        let (seconds, moved) =
            (start.elapsed().as_secs_f64(), coordinator.metric("task_bytes_total") - moved);
        println!(
            "| {count} | {seconds:.1} s | {:.2}× | {:.1} MB |",
            *alone.get_or_insert(seconds) / seconds,
            moved / 24e6
        );
    }
    Ok(())
}

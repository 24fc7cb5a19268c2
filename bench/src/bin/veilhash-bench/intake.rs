//! Times the upload of each kind of key, and the coordinator's answers to other calls meanwhile.

use std::time::{Duration, Instant};

use anyhow::Result;
use tfhe::core_crypto::prelude::NormalizedHammingWeightBound;
use tfhe::shortint::parameters::{
    COMP_PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128 as COMPRESSION,
    PARAM_KEYSWITCH_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128 as CASTING,
    PARAM_PKE_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128 as PUBLIC_KEY,
};
use tfhe::xof_key_set::CompressedXofKeySet;
use tfhe::{ClientKey, CompressedServerKey, ConfigBuilder, Tag};
use veilhash::Client;
use veilhash_tests::{Cluster, serialized};

use crate::measure::{FAST, heading, megabytes};

const POLL: Duration = Duration::from_millis(10);

pub async fn table() -> Result<()> {
    heading(
        "Taking in a key",
        &[
            "Key",
            "File",
            "Stored",
            "Time",
            "Coordinator's peak",
            "Child's peak",
            "Slowest answer meanwhile",
        ],
    );
    row("`fast`", FAST.1.clone()).await?;
    let config = ConfigBuilder::default().enable_compression(COMPRESSION);
    let compressed = CompressedServerKey::new(&ClientKey::generate(config.clone()));
    row("`CompressedServerKey`", serialized(&compressed)).await?;
    row("`ServerKey`", serialized(&compressed.decompress())).await?;
    let config = config.use_dedicated_compact_public_key_parameters((PUBLIC_KEY, CASTING)).build();
    let weight = NormalizedHammingWeightBound::new(0.8).expect("it is in range");
    let (_, set) = CompressedXofKeySet::generate(config, vec![1; 16], 128, weight, Tag::default())?;
    row("`CompressedXofKeySet`", serialized(&set)).await
}

async fn row(name: &str, file: Vec<u8>) -> Result<()> {
    let cluster = Cluster::new(std::env::current_exe()?);
    let coordinator = cluster.coordinator().await;
    let uploader = Client::connect(&coordinator.address).await?;
    let prober = Client::connect(&coordinator.address).await?;
    let size = file.len();
    let start = Instant::now();
    let upload = tokio::spawn(async move { uploader.upload_key(file).await });

    let mut slowest = Duration::ZERO;
    let mut child = 0;
    while !upload.is_finished() {
        let asked = Instant::now();
        prober.status().await?;
        slowest = slowest.max(asked.elapsed());
        child = child.max(coordinator.process.peak_memory_of_children());
        tokio::time::sleep(POLL).await;
    }
    let seconds = start.elapsed().as_secs_f64();
    let stored = prober.key(upload.await??).await?.unwrap_or_default().stored_bytes;
    let [size, stored, own, child] =
        [size as u64, stored, coordinator.process.peak_memory(), child].map(megabytes);
    println!(
        "| {name} | {size} | {stored} | {seconds:.1} s | {own} | {child} | {} ms |",
        slowest.as_millis()
    );
    Ok(())
}

//! One block of Keccak-256, beside the `FheUint64` baseline.

use anyhow::{Result, ensure};
use sha3::{Digest, Keccak256};
use tfhe::prelude::FheEncrypt;
use veilhash_circuit::{Algorithm, Content, Encoding, Part, Request, SolidityType};
use veilhash_engine::{Evaluator, Plaintext, Progress};

use crate::baselines;
use crate::measure::{
    COMPACT, FAST, SHARED, Sample, TFHE_RS, heading, load, megabytes, on_threads,
    prepared_tfhe_rs_key, serialized, stage_seconds, thread_counts, timed,
};

/// The longest message of one block.
pub const BLOCK: [u8; 135] = [0xa5; 135];

/// The bootstraps a round of the overlapped-bootstrapping paper's best schedule.
const PAPER_ROUND: f64 = 3200.0;

/// A `FheUint256` in and out.
pub fn uint256() -> Result<Sample> {
    let part = Part {
        kind: SolidityType::Uint(32),
        content: Content::Secret { length: 32, encoding: Encoding::Blocks },
    };
    let request = Request {
        parts: vec![part],
        output: Encoding::Blocks,
        ..Request::secret_bytes(Algorithm::Keccak256, 0)
    };
    Sample::new(request, serialized(&tfhe::FheUint256::encrypt(42u64, &TFHE_RS.0))?)
}

pub fn table(whole: bool) -> Result<()> {
    let [one, all] = thread_counts();
    heading(
        "One Keccak-256 block",
        &["What", "Key", "Bootstraps", "1 thread", "Ratio", &format!("{all} threads"), "Ratio"],
    );
    let baseline = [baselines::keccak::block_seconds(one)?, baselines::keccak::block_seconds(all)?];
    let row =
        |what: &str, key_bytes: usize, bootstraps: &dyn std::fmt::Display, seconds: [f64; 2]| {
            let cell =
                |at: usize| format!("{:.1} s | {:.1}×", seconds[at], baseline[at] / seconds[at]);
            println!(
                "| {what} | {} | {bootstraps} | {} | {} |",
                megabytes(key_bytes),
                cell(0),
                cell(1)
            );
        };
    let on_both = |work: &(dyn Fn() -> Result<f64> + Sync)| {
        anyhow::Ok([on_threads(one, work)?, on_threads(all, work)?])
    };
    let tfhe_rs_bytes = serialized(&TFHE_RS.1)?.len();
    row("`FheUint64` baseline", tfhe_rs_bytes, &"", baseline);

    let (key, sample) = (load(&FAST.1)?, Sample::native(Algorithm::Keccak256, &BLOCK, &FAST.0)?);
    let (bootstraps, expected) =
        (sample.circuit.bootstraps(), Plaintext::Bytes(Keccak256::digest(BLOCK).to_vec()));
    let fast = on_both(&|| {
        let (outcome, seconds) = timed(|| {
            key.evaluate(&sample.job, &sample.circuit, &sample.parts, &Progress::default())
        });
        ensure!(FAST.0.decrypt(&outcome?.result)? == expected, "the digest is wrong");
        Ok(seconds)
    })?;
    row("`fast`", FAST.1.len(), &bootstraps, fast);
    row(
        "`fast`, each of four at once",
        FAST.1.len(),
        &bootstraps,
        on_both(&|| block_seconds(&key, &sample, 4, whole))?,
    );
    let paper = fast.map(|seconds| seconds * 24.0 * PAPER_ROUND / bootstraps as f64);
    row(
        "The paper's best schedule, at `fast`'s time a gate",
        FAST.1.len(),
        &(24.0 * PAPER_ROUND),
        paper,
    );

    for (secret, file) in [&*COMPACT, &*SHARED] {
        let (key, sample) = (load(file)?, Sample::native(Algorithm::Keccak256, &BLOCK, secret)?);
        row(
            &format!("`{}`", secret.parameters().name),
            file.len(),
            &bootstraps,
            on_both(&|| block_seconds(&key, &sample, 1, whole))?,
        );
    }
    let (key, sample) = (load(&prepared_tfhe_rs_key()?)?, uint256()?);
    row(
        "`tfhe-rs`, `FheUint256` in and out",
        tfhe_rs_bytes,
        &sample.circuit.bootstraps(),
        on_both(&|| block_seconds(&key, &sample, 1, whole))?,
    );
    Ok(())
}

/// The seconds for each of `copies` jobs. Unless `whole`, the rounds between the second and the
/// last are not run: they are the second's twins, and get its time.
fn block_seconds(key: &Evaluator, sample: &Sample, copies: usize, whole: bool) -> Result<f64> {
    let mut runs: Vec<_> = (0..copies).map(|_| sample.run()).collect();
    let (stages, mut seconds) = (sample.circuit.stages().len(), Vec::new());
    for stage in 0..stages {
        let is_skipped = !whole && (3..stages - 2).contains(&stage);
        seconds.push(if is_skipped { seconds[2] } else { stage_seconds(key, &mut runs, stage)? });
    }
    let (finished, finishing) = timed(|| {
        key.finish(&sample.job, &sample.circuit, runs.remove(0).state, &Progress::default())
    });
    finished?;
    Ok(seconds.iter().sum::<f64>() / copies as f64 + finishing)
}

//! Turns `--backend` into the back ends that this machine has, and logs the choice.

use anyhow::{Context, Result};
use clap::ValueEnum;
use veilhash_gates::{BackendChoice, Gpu};
use veilhash_keys::Catalogue;

/// The values of `--backend`.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum BackendOption {
    /// Every GPU that passes its check, and the CPU if none does
    Auto,
    /// The vectorised CPU kernel
    Cpu,
    /// Every GPU. It is an error if there is none, or if one fails its check
    Cuda,
    /// The tfhe crate's own functions: slow, for checking
    Reference,
}

impl BackendOption {
    /// One back end, or one for each GPU.
    pub(crate) fn choose(self, catalogue: Catalogue) -> Result<Vec<BackendChoice>> {
        Ok(match self {
            Self::Auto => gpus_or_cpu(catalogue),
            Self::Cpu => vec![BackendChoice::cpu()],
            Self::Cuda => (Gpu::all(catalogue)?.into_iter().enumerate())
                .map(|(ordinal, gpu)| gpu.with_context(|| format!("cannot use GPU {ordinal}")))
                .map(|gpu| gpu.map(BackendChoice::Cuda))
                .collect::<Result<_>>()?,
            Self::Reference => vec![BackendChoice::Reference],
        })
    }
}

fn gpus_or_cpu(catalogue: Catalogue) -> Vec<BackendChoice> {
    let mut usable = Vec::new();
    let mut reason = "no GPU can be used".to_owned();
    match Gpu::all(catalogue) {
        Ok(gpus) => {
            for (ordinal, gpu) in gpus.into_iter().enumerate() {
                match gpu {
                    Ok(gpu) => usable.push(BackendChoice::Cuda(gpu)),
                    Err(error) => tracing::warn!(reason = %error, "cannot use GPU {ordinal}"),
                }
            }
        }
        Err(error) => reason = error.to_string(),
    }
    if usable.is_empty() {
        tracing::info!(reason, "chose the CPU");
        return vec![BackendChoice::cpu()];
    }
    tracing::info!(gpus = usable.len(), "chose the GPUs that gave the CPU's bytes");
    usable
}

//! The choice of what computes a job.

use std::fmt;

use veilhash_proto::v1 as api;

/// What computes a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "command", derive(clap::ValueEnum))]
pub enum Engine {
    /// The batch engine wherever it is faster and the key has a batch key, and otherwise gates.
    #[default]
    Auto,
    /// TFHE gates, which need only the evaluation key.
    Gates,
    /// The batch engine, which needs a batch key.
    Batch,
}

impl From<Engine> for api::Engine {
    fn from(engine: Engine) -> Self {
        match engine {
            Engine::Auto => Self::Unspecified,
            Engine::Gates => Self::Gates,
            Engine::Batch => Self::Batch,
        }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Auto => "auto",
            Self::Gates => "gates",
            Self::Batch => "batch",
        })
    }
}

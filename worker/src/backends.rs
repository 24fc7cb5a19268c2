//! Chooses what runs the gates, and says why.

use anyhow::{Context, Result};
use clap::ValueEnum;
use veilhash_gates::{BackendChoice, Card};
use veilhash_keys::Catalogue;

/// What the operator asks for.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Backend {
    /// Every card that passes its check, and the processors if none does
    Auto,
    /// The vectorised kernel
    Cpu,
    /// Every card. It is an error if there is none, or if one fails its check
    Cuda,
    /// The tfhe crate's own functions: slow, for checking
    Reference,
}

impl Backend {
    /// One back end, or one for each card.
    pub(crate) fn choose(self, catalogue: Catalogue) -> Result<Vec<BackendChoice>> {
        Ok(match self {
            Self::Auto => cards_or_processors(catalogue),
            Self::Cpu => vec![BackendChoice::cpu()],
            Self::Cuda => (Card::all(catalogue)?.into_iter().enumerate())
                .map(|(ordinal, card)| card.with_context(|| format!("cannot use card {ordinal}")))
                .map(|card| card.map(BackendChoice::Cuda))
                .collect::<Result<_>>()?,
            Self::Reference => vec![BackendChoice::Reference],
        })
    }
}

fn cards_or_processors(catalogue: Catalogue) -> Vec<BackendChoice> {
    let (mut usable, mut reason) = (Vec::new(), "no card can be used".to_owned());
    match Card::all(catalogue) {
        Ok(cards) => {
            for (ordinal, card) in cards.into_iter().enumerate() {
                match card {
                    Ok(card) => usable.push(BackendChoice::Cuda(card)),
                    Err(error) => tracing::warn!(reason = %error, "cannot use card {ordinal}"),
                }
            }
        }
        Err(error) => reason = error.to_string(),
    }
    if usable.is_empty() {
        tracing::info!(reason, "chose the processors");
        return vec![BackendChoice::cpu()];
    }
    tracing::info!(cards = usable.len(), "chose the cards that gave the processor's bytes");
    usable
}

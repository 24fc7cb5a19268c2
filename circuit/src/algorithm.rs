//! The hash functions on offer.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A hash function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Algorithm {
    /// Keccak with its original padding, as in Ethereum.
    #[default]
    Keccak256,
    /// SHA3-224 of FIPS 202.
    Sha3_224,
    /// SHA3-256 of FIPS 202.
    Sha3_256,
    /// SHA3-384 of FIPS 202.
    Sha3_384,
    /// SHA3-512 of FIPS 202.
    Sha3_512,
    /// SHAKE128 of FIPS 202.
    Shake128,
    /// SHAKE256 of FIPS 202.
    Shake256,
    /// SHA-256 of FIPS 180-4.
    Sha256,
    /// SM3 of GB/T 32905.
    Sm3,
}

impl Algorithm {
    /// Every algorithm.
    pub const ALL: [Self; 9] = [
        Self::Keccak256,
        Self::Sha3_224,
        Self::Sha3_256,
        Self::Sha3_384,
        Self::Sha3_512,
        Self::Shake128,
        Self::Shake256,
        Self::Sha256,
        Self::Sm3,
    ];

    /// The name that users type.
    pub fn name(self) -> &'static str {
        match self {
            Self::Keccak256 => "keccak256",
            Self::Sha3_224 => "sha3-224",
            Self::Sha3_256 => "sha3-256",
            Self::Sha3_384 => "sha3-384",
            Self::Sha3_512 => "sha3-512",
            Self::Shake128 => "shake128",
            Self::Shake256 => "shake256",
            Self::Sha256 => "sha256",
            Self::Sm3 => "sm3",
        }
    }

    /// The digest's length in bytes. For SHAKE, the shortest that gives its full strength.
    pub fn default_length(self) -> usize {
        match self {
            Self::Sha3_224 => 28,
            Self::Keccak256 | Self::Sha3_256 | Self::Shake128 | Self::Sha256 | Self::Sm3 => 32,
            Self::Sha3_384 => 48,
            Self::Sha3_512 | Self::Shake256 => 64,
        }
    }

    /// Whether the caller chooses the digest's length.
    pub fn is_extendable(self) -> bool {
        matches!(self, Self::Shake128 | Self::Shake256)
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// The error for a name that matches no algorithm.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown algorithm {0:?}; choose one of {names}", names = Algorithm::ALL.map(Algorithm::name).join(", "))]
pub struct UnknownAlgorithm(pub String);

impl FromStr for Algorithm {
    type Err = UnknownAlgorithm;

    /// Ignores case, hyphens and underscores, so that `Keccak-256` and `SHA3_256` are understood.
    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let bare = |name: &str| name.replace(['-', '_'], "").to_ascii_lowercase();
        (Self::ALL.into_iter().find(|algorithm| bare(algorithm.name()) == bare(name)))
            .ok_or_else(|| UnknownAlgorithm(name.to_owned()))
    }
}

//! What a coordinator remembers of a key: enough to check jobs without loading it.

use serde::{Deserialize, Serialize};

use crate::{Error, KeyId};

/// The facts about an evaluation key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyInfo {
    /// The key's id: the hash of the file that was uploaded.
    pub id: KeyId,
    /// The name of its parameter set.
    pub parameters: String,
    /// The `tfhe-rs` tag, which values under the key carry, and results too.
    pub tag: Vec<u8>,
    /// Other tags that values may carry, from [`KeyInfo::set_accepted_tags`]. Only the coordinator
    /// knows and checks these.
    #[serde(default)]
    pub accepted_tags: Vec<Vec<u8>>,
    /// Whether jobs under it can read and write compressed lists.
    pub compresses: bool,
    /// Whether the inputs of jobs under it are re-randomised.
    pub rerandomizes: bool,
    /// How it takes compact lists. A native key has none, nor has a key that release 0.1 stored.
    #[serde(default)]
    pub compact: Option<CompactSupport>,
}

/// What a `tfhe-rs` key has for lists that are encrypted under a public key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CompactSupport {
    /// The dimension of the secret that its casting key switches from, if it has a casting key.
    pub cast_dimension: Option<usize>,
    /// Unpacking a block of such a list fails with a probability of at most two to this power.
    pub log2_failure: i32,
    /// The file of its `CompactPublicKey` in hex, if it came with one.
    pub(crate) public_key: Option<String>,
}

impl KeyInfo {
    pub(crate) fn compact_support(&self) -> Result<&CompactSupport, Error> {
        self.compact.as_ref().ok_or(Error::OutdatedKey)
    }
}

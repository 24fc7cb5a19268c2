//! What a coordinator remembers of a key: enough to check jobs without loading it.

use serde::{Deserialize, Serialize};

use crate::KeyId;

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
}

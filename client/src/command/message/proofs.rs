//! What `submit` gives the server to verify proven lists against: a CRS, and each message's metadata.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use clap::Args;

use super::PartReader;
use crate::command::files;
use crate::hash::{Leaf, Node, Origin};
use crate::{Hash, Part};

// The doc comments here are the text of `--help`.
#[derive(Args)]
pub(in crate::command) struct ProofOptions {
    /// The CompactPkeCrs to verify proofs against. Every file must then be a proven list
    #[arg(long, value_name = "FILE", requires = "metadata")]
    pub crs: Option<PathBuf>,
    /// What the proofs are bound to: abi.encodePacked of these parts, TYPE:VALUE or with --rows
    /// TYPE=COLUMN
    #[arg(long, num_args = 1.., value_name = "PART", requires = "crs")]
    pub metadata: Vec<String>,
}

/// [`ProofOptions`], once they have been read.
pub(in crate::command) struct Proofs {
    crs: Option<Bytes>,
    /// The metadata's pieces, written as public parts.
    pub pieces: Vec<String>,
}

impl ProofOptions {
    pub fn read(&self) -> Result<Proofs> {
        let as_public = |piece: &String| format!("public:{}", piece.trim_start_matches("public:"));
        Ok(Proofs {
            crs: self.crs.as_deref().map(files::read_crs).transpose()?.map(Bytes::from),
            pieces: self.metadata.iter().map(as_public).collect(),
        })
    }
}

impl Proofs {
    /// Gives a job the CRS, if there is one.
    pub fn apply(&self, hash: Hash) -> Hash {
        self.crs.clone().into_iter().fold(hash, Hash::crs)
    }

    /// The metadata's pieces, where no row gives any.
    pub fn fixed_pieces(&self, reader: &PartReader) -> Result<Vec<Part>> {
        let read = |piece: &String| reader.part(piece);
        self.pieces.iter().map(read).collect::<Result<_>>().context("--metadata")
    }
}

/// Has every file in a message verified against the metadata of these pieces, if there are any.
pub(in crate::command) fn proven(parts: Vec<Part>, pieces: &[Part]) -> Result<Vec<Part>> {
    if pieces.is_empty() {
        return Ok(parts);
    }
    let mut metadata = Vec::new();
    for piece in pieces {
        let Node::Leaf(Leaf { origin: Origin::Public(bytes), .. }) = &piece.0.node else {
            bail!("--metadata takes no array or tuple; give each value on its own");
        };
        metadata.extend_from_slice(bytes);
    }
    let metadata = Bytes::from(metadata);
    let prove = |leaf: Leaf| match leaf.origin {
        Origin::Encrypted(_) => Leaf { proof_metadata: Some(metadata.clone()), ..leaf },
        _ => leaf,
    };
    Ok(parts.into_iter().map(|part| Part(part.0.map(prove))).collect())
}

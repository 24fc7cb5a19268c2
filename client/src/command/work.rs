//! What a command is asked to hash: one message, each of many, or their Merkle tree.

use std::iter::once;

use alloy_primitives::{B256, keccak256};
use anyhow::{Context, Result, ensure};
use veilhash_circuit::Request;
use veilhash_keys::{EngineKind, GroupPlan};

use super::arguments::{DigestOptions, Messages};
use super::message::ClearMessage;
use super::rows::ClearRows;
use crate::rows::merkle_root;
use crate::{Algorithm, Layout, Parameters, Plaintext};

/// Messages whose values are all known.
pub(super) enum Work {
    One(ClearMessage),
    Each(ClearRows),
    Tree(ClearRows),
}

impl Messages {
    pub fn read(self) -> Result<Work> {
        Ok(match (&self.lines, &self.rows) {
            (Some(path), _) => Work::Each(ClearRows::of_lines(path)?),
            (_, Some(path)) => {
                let (layout, parts) = self.message.parts().context(NO_PARTS)?;
                Work::Each(ClearRows::of_table(path, layout, parts)?)
            }
            (None, None) => Work::One(self.message.read()?),
        })
    }
}

pub(super) const NO_PARTS: &str = "--rows needs --abi or --packed, as in --abi address=owner";

impl Work {
    /// The same rows, as the leaves of a tree.
    pub fn into_tree(self, digest: &DigestOptions) -> Result<Self> {
        let Self::Each(rows) = self else { anyhow::bail!(NO_TREE) };
        check_tree(rows.layout(), digest)?;
        Ok(Self::Tree(rows))
    }

    /// The engine that a server chooses by itself, if the key has a batch key. `first` is the request
    /// of the first row.
    pub fn faster_engine(rows: u64, first: &Request, parameters: &Parameters) -> EngineKind {
        match rows {
            ..=1 => EngineKind::faster_for(first, parameters),
            _ if GroupPlan::check(first).is_ok() => EngineKind::Batch,
            _ => EngineKind::Gates,
        }
    }

    /// The results, for work that has been checked, by the ordinary hash functions.
    pub fn results<'a>(
        &'a self,
        digest: &'a DigestOptions,
    ) -> Box<dyn Iterator<Item = Result<Plaintext>> + 'a> {
        match self {
            Self::One(message) => Box::new(once(message.result(digest))),
            Self::Each(rows) => Box::new(rows.map(|message| message.result(digest))),
            Self::Tree(rows) => Box::new(once(root(rows).map(|root| digest.result_of(root)))),
        }
    }

    /// Checks every message. Gives the number of rows, and the request of the first.
    pub fn check(&self, digest: &DigestOptions, parameters: &Parameters) -> Result<(u64, Request)> {
        let request = |message: &ClearMessage| {
            let request = message.request(digest, parameters);
            request.check()?;
            Ok(request)
        };
        let rows = match self {
            Self::One(message) => return Ok((1, request(message)?)),
            Self::Each(rows) | Self::Tree(rows) => rows,
        };
        // A fault of the options is no line's.
        request(&ClearMessage::typed("")?)?;
        let mut requests = rows.map(|message| request(&message));
        let first = requests.next().expect("a file of no rows gives an error")?;
        Ok((requests.try_fold(1, |count, request| request.map(|_| count + 1))?, first))
    }
}

fn root(rows: &ClearRows) -> Result<B256> {
    let leaves = rows.map(|message| match message.result(&DigestOptions::default())? {
        Plaintext::Bytes(digest) => Ok(keccak256(digest)),
        Plaintext::Boolean(_) => unreachable!("nothing is compared"),
    });
    merkle_root(leaves.collect::<Result<_>>()?).context("there are no rows")
}

const NO_TREE: &str = "a Merkle tree takes --rows and --abi, and its hash is keccak256";

/// Refuses options that OpenZeppelin's tree does not have.
pub(super) fn check_tree(layout: Layout, digest: &DigestOptions) -> Result<()> {
    ensure!(layout == Layout::Abi && digest.algorithm == Algorithm::Keccak256, NO_TREE);
    Ok(())
}

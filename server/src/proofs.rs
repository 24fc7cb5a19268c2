//! Verifies the proofs of `tfhe-rs` lists, in one [child process](crate::child) at a time.

use std::io::{self, Read};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::Mutex;

use bytes::Bytes;
use futures::stream;
use lru::LruCache;
use serde::{Deserialize, Serialize};
use veilhash_keys::{Error, Verifier};

use crate::child::{ChildArguments, ChildError, Children};
use crate::turns::Turns;

pub(crate) const SUBCOMMAND: &str = "verify-proofs";

/// How many valid proofs are remembered, in some 5 MB.
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(1 << 16).unwrap();

pub(crate) struct Proofs {
    children: Children,
    turns: Turns,
    /// The claims that were verified last. Other jobs and repeated calls often make them again.
    valid: Mutex<LruCache<blake3::Hash, ()>>,
}

/// A common reference string, which proofs are verified against.
#[derive(Clone)]
pub(crate) struct CrsFile {
    file: Bytes,
    pub hash: blake3::Hash,
}

/// A proven list, and the metadata that its proofs must be bound to.
pub(crate) struct ProvenList {
    pub file: Bytes,
    pub metadata: Bytes,
}

/// The place of the first list that fails, and the reason.
type Verdict = Result<(), (usize, String)>;

/// The child's input.
#[derive(Serialize, Deserialize)]
struct Claims<'a> {
    public_key: &'a str,
    #[serde(with = "serde_bytes")]
    crs: &'a [u8],
    lists: Vec<(&'a [u8], &'a [u8])>,
}

impl CrsFile {
    pub fn new(file: Bytes) -> Result<Self, Error> {
        veilhash_keys::Crs::check_header(&file).map(|()| Self { hash: blake3::hash(&file), file })
    }
}

impl Proofs {
    pub fn new(children: Children) -> Self {
        Self { children, turns: Turns::new(1), valid: Mutex::new(LruCache::new(REMEMBERED)) }
    }

    /// Verifies those of the lists that it has not verified lately.
    pub async fn verify(
        &self,
        tenant: &str,
        public_key: &str,
        crs: &CrsFile,
        lists: &[ProvenList],
    ) -> Result<Verdict, ChildError> {
        let context = hash_all([tenant.as_bytes(), public_key.as_bytes(), crs.hash.as_bytes()]);
        let claim = |list: &ProvenList| hash_all([context.as_bytes(), &list.file, &list.metadata]);
        let mut new: Vec<(usize, blake3::Hash)> = Vec::new();
        for (place, claim) in lists.iter().map(claim).enumerate() {
            let is_known = crate::lock(&self.valid).get(&claim).is_some();
            if !is_known && new.iter().all(|(_, other)| *other != claim) {
                new.push((place, claim));
            }
        }
        if new.is_empty() {
            return Ok(Ok(()));
        }

        let _turn = self.turns.take(tenant).await;
        let lists =
            new.iter().map(|&(place, _)| (&lists[place].file[..], &lists[place].metadata[..]));
        let claims = Claims { public_key, crs: &crs.file, lists: lists.collect() };
        let input = bincode::serialize(&claims).expect("our types serialise");
        let (verdict, _): (Verdict, _) =
            self.children.run(SUBCOMMAND, &[], stream::iter([Ok(input.into())])).await?;
        let passed = verdict.as_ref().map_or_else(|(failed, _)| *failed, |()| new.len());
        for (_, claim) in &new[..passed] {
            crate::lock(&self.valid).put(*claim, ());
        }
        Ok(verdict.map_err(|(failed, reason)| (new[failed].0, reason)))
    }
}

/// A hash that also tells where each piece ends.
fn hash_all(pieces: [&[u8]; 3]) -> blake3::Hash {
    blake3::hash(pieces.map(|piece| *blake3::hash(piece).as_bytes()).as_flattened())
}

/// The child's `main`.
pub(crate) fn child(arguments: &ChildArguments) -> ExitCode {
    arguments.serve(|| {
        let mut input = Vec::new();
        io::stdin().read_to_end(&mut input).map_err(|_| Error::Damaged)?;
        let claims: Claims<'_> = bincode::deserialize(&input).map_err(|_| Error::Damaged)?;
        let outcome = Verifier::new(claims.public_key, claims.crs)?.verify(&claims.lists);
        let verdict: Verdict = outcome.map_err(|(place, error)| (place, error.to_string()));
        Ok((verdict, Vec::new()))
    })
}

//! Reads uploaded keys, one at a time. A `tfhe-rs` key is read in a [child process](crate::child).

use std::io;
use std::process::ExitCode;

use bytes::Bytes;
use bytesize::ByteSize;
use futures::{Stream, TryStreamExt};
use veilhash_keys::{Catalogue, KeyId, KeyInfo, KeyKind};

use crate::child::{ChildArguments, ChildError, Children};
use crate::store::StoreError;
use crate::turns::Turns;

pub(crate) const SUBCOMMAND: &str = "take-in-key";

/// The limit on a native key's file, which is read in the coordinator's own memory. It is well
/// above the size of any shipped set's key.
pub(crate) const MAX_NATIVE_KEY: ByteSize = ByteSize::mb(200);

pub(crate) struct Intake {
    catalogue: Catalogue,
    children: Children,
    turns: Turns,
}

#[derive(clap::Args)]
pub(crate) struct IntakeArguments {
    #[command(flatten)]
    child: ChildArguments,
    key: KeyId,
    size: u64,
}

impl Intake {
    pub fn new(catalogue: Catalogue, children: Children) -> Self {
        Self { catalogue, children, turns: Turns::new(1) }
    }

    /// Checks an uploaded key, and gives its description and the file that workers load.
    pub async fn read(
        &self,
        tenant: &str,
        kind: KeyKind,
        (id, size): (KeyId, u64),
        mut upload: impl Stream<Item = Result<Bytes, StoreError>> + Unpin,
    ) -> Result<(KeyInfo, Bytes), ChildError> {
        let turn = self.turns.take(tenant).await;
        if kind.needs_preparing() {
            return self
                .children
                .run(SUBCOMMAND, &[id.to_string(), size.to_string()], upload)
                .await;
        }
        let catalogue = self.catalogue;
        let mut file = Vec::with_capacity(size as usize);
        while let Some(chunk) = upload.try_next().await? {
            file.extend_from_slice(&chunk);
        }
        let read = move || KeyInfo::of_native(&file, catalogue).map(|info| (info, file.into()));
        let (outcome, _) = turn.run(move || crate::panics::contain(read)).await;
        let outcome = outcome.unwrap_or(Err(veilhash_keys::Error::Damaged));
        outcome.map_err(|error| ChildError::Refused(error.to_string()))
    }
}

/// The child's `main`: reads one key, and answers with its facts and the prepared key.
pub(crate) fn child(arguments: &IntakeArguments, catalogue: Catalogue) -> ExitCode {
    let IntakeArguments { child, key, size } = arguments;
    child.serve(|| veilhash_keys::prepare_key(io::stdin().lock(), *size, *key, catalogue))
}

//! Checks an uploaded batch key. It is too large to hold, so it is only ever streamed.

use bytes::Bytes;
use futures::TryStreamExt;
use veilhash_keys::{BatchKeyInfo, HEADER_LENGTH, KeyId, KeyInfo, Parameters};

use super::upload::{check_id, length};
use super::{Call, Refusal, convert};
use crate::store::{Blob, Holder, KeyRecord, Role};

/// What the batch key of one key must look like.
pub(super) struct ExpectedBatchKey {
    pub of: KeyId,
    key: KeyInfo,
    parameters: &'static Parameters,
    /// The start of a `tfhe-rs` key's stored file, by which a batch key names it.
    stored: Bytes,
}

impl ExpectedBatchKey {
    /// Refuses a file by its first bytes, and by its size if that is known, which zero is not.
    pub fn check_start(&self, start: &[u8], size: u64) -> Result<(), Refusal> {
        let header = &start[..start.len().min(HEADER_LENGTH)];
        let info = BatchKeyInfo::of_header(header).map_err(refused)?;
        info.check_key(&self.key, self.parameters, &self.stored).map_err(refused)?;
        match BatchKeyInfo::file_bytes(self.parameters) {
            expected if size == 0 || size == expected => Ok(()),
            expected if size < expected => {
                Err(refused(format!("it is cut short: it has {size} bytes of {expected}")))
            }
            expected => {
                Err(refused(format!("it has {size} bytes, where it should have {expected}")))
            }
        }
    }
}

impl Call {
    /// What an upload must hold, if it says that it is the batch key of the key `of`.
    pub async fn expect_batch_key(&self, of: &str) -> Result<Option<ExpectedBatchKey>, Refusal> {
        if of.is_empty() {
            return Ok(None);
        }
        let key = self.key(convert::key_id(of)?).await?.info;
        let parameters =
            self.services().catalogue.find(&key.parameters).map_err(Refusal::invalid)?;
        let mut stored = Bytes::new();
        if !parameters.is_native() {
            let file = self.store().blob(&Holder::new(&self.tenant, key.id), Role::Key).await?;
            stored = self.store().stream_blob(file).try_next().await?.unwrap_or_default();
        }
        Ok(Some(ExpectedBatchKey { of: key.id, key, parameters, stored }))
    }

    /// Checks a whole upload, and makes it its key's batch key in place of any other.
    pub async fn take_in_batch_key(
        &self,
        expected: &ExpectedBatchKey,
        named: Option<KeyId>,
        segments: &[Blob],
    ) -> Result<KeyRecord, Refusal> {
        let size = length(segments);
        let sealed_bytes = size.saturating_sub(blake3::OUT_LEN as u64);
        let mut hasher = blake3::Hasher::new();
        let mut checksum = Vec::new();
        let mut chunks = self.read(segments);
        while let Some(chunk) = chunks.try_next().await? {
            if hasher.count() == 0 {
                // The start of a resumed upload may have come as another key's.
                expected.check_start(&chunk, size)?;
            }
            let sealed = chunk.len().min((sealed_bytes - hasher.count()) as usize);
            hasher.update(&chunk[..sealed]);
            checksum.extend_from_slice(&chunk[sealed..]);
        }
        let is_whole = hasher.finalize() == checksum[..];
        let id = KeyId(hasher.update(&checksum).finalize().into());
        check_id(named, id)?;
        if !is_whole {
            return Err(refused(veilhash_keys::Error::Damaged));
        }
        let key = Holder::new(&self.tenant, expected.of);
        if self.store().add_batch_key(&key, id, segments).await? {
            tracing::info!(tenant = self.tenant, key = key.id, batch_key = %id, "a batch key was taken in");
        }
        self.key(expected.of).await
    }
}

fn refused(reason: impl ToString) -> Refusal {
    Refusal::BadBatchKey(reason.to_string())
}

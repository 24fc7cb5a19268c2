//! The calls that upload, describe and delete keys.

use std::path::Path;
use std::sync::atomic::AtomicU64;

use bytes::Bytes;
use futures::stream;
use veilhash_keys::KeyInfo;
use veilhash_proto::v1 as api;

use super::{Client, PAGE_SIZE};
use crate::upload::{KeyFile, Role};
use crate::{Error, Home, Key, KeyId};

/// # Keys
impl Client {
    /// Uploads a native evaluation key or a safe-serialised `tfhe-rs` server key, unless the server
    /// has it. An interrupted upload goes on where it stopped. Any other file, such as a secret
    /// key, is refused before a byte is sent.
    pub async fn upload_key(&self, file: impl Into<Bytes>) -> Result<KeyId, Error> {
        self.upload(&KeyFile::of_bytes(file.into(), Role::Key)?, &[]).await
    }

    /// Uploads a `tfhe-rs` server key with its `CompactPublicKey`, so that inputs are re-randomised
    /// and proofs can be verified. The pair has an id of its own.
    pub async fn upload_key_pair(
        &self,
        mut server_key: Vec<u8>,
        public_key: &[u8],
    ) -> Result<KeyId, Error> {
        KeyInfo::check_public_key(public_key)?;
        server_key.extend(public_key);
        self.upload_key(server_key).await
    }

    /// Uploads a key from disk, as [`Self::upload_key`] does or, with a `public_key`, as
    /// [`Self::upload_key_pair`] does. The file is never in memory whole, and one past the server's
    /// limit is refused before it is read.
    pub async fn upload_key_file(
        &self,
        path: impl AsRef<Path>,
        public_key: Option<&[u8]>,
    ) -> Result<KeyId, Error> {
        self.upload(&KeyFile::open(path.as_ref(), Role::Key)?.with_public_key(public_key)?, &[])
            .await
    }

    /// Uploads the key in a home folder, of either kind, with its public key and its batch key if
    /// it has them. What the server has already is not sent again.
    pub async fn upload_home_key(&self, home: &Home) -> Result<KeyId, Error> {
        let id = self.upload(&home.key_file()?, &[]).await?;
        if let Some(path) = home.batch_key()? {
            self.upload_batch_key_file(id, path).await?;
        }
        Ok(id)
    }

    /// Uploads the batch key of an uploaded key, unless the server has it. Jobs under the key can
    /// then run on the batch engine. An interrupted upload goes on where it stopped.
    pub async fn upload_batch_key(&self, key: KeyId, file: impl Into<Bytes>) -> Result<(), Error> {
        self.upload_batch(key, &KeyFile::of_bytes(file.into(), Role::BatchKeyOf(key))?).await
    }

    /// Uploads a batch key from disk, as [`Self::upload_batch_key`] does. The file is never in
    /// memory whole.
    pub async fn upload_batch_key_file(
        &self,
        key: KeyId,
        path: impl AsRef<Path>,
    ) -> Result<(), Error> {
        self.upload_batch(key, &KeyFile::open(path.as_ref(), Role::BatchKeyOf(key))?).await
    }

    /// Lets values under an uploaded `tfhe-rs` key carry these tags besides the key's own, as values
    /// from before a key's migration do. They replace the tags of an earlier call. An empty list
    /// changes nothing: to accept no other tag again, delete the key and upload it.
    pub async fn accept_tags(
        &self,
        key: KeyId,
        tags: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Key, Error> {
        let message = api::UploadKeyRequest {
            key_id: key.to_string(),
            accepted_tags: tags.into_iter().map(|tag| tag.as_ref().to_vec().into()).collect(),
            ..Default::default()
        };
        // Without the key, the server would take the message for an empty file.
        self.existing_key(key).await?;
        let reply = self.call(|mut stub| {
            let messages = stream::iter([message.clone()]);
            async move { Ok(stub.upload_key(messages).await?) }
        });
        Key::from_reply(reply.await?.into_inner().key)
    }

    /// Describes a key, if the server has it.
    pub async fn key(&self, id: KeyId) -> Result<Option<Key>, Error> {
        match self.existing_key(id).await {
            Err(error) if error.reason() == Some("KEY_NOT_FOUND") => Ok(None),
            key => key.map(Some),
        }
    }

    /// Lists the caller's keys, in the order of their ids.
    pub async fn keys(&self) -> Result<Vec<Key>, Error> {
        let keys = self.all_pages(|mut stub, page_token| async move {
            let request = api::ListKeysRequest { page_size: PAGE_SIZE, page_token };
            let page = stub.list_keys(request).await?.into_inner();
            Ok((page.keys, page.next_page_token))
        });
        keys.await?.into_iter().map(Key::from_reply).collect()
    }

    /// Deletes a key that no unfinished job uses.
    pub async fn delete_key(&self, id: KeyId) -> Result<(), Error> {
        self.call(|mut stub| async move {
            Ok(stub.delete_key(api::DeleteKeyRequest { key_id: id.to_string() }).await.map(drop)?)
        })
        .await
    }

    pub(crate) async fn upload(&self, file: &KeyFile, tags: &[Bytes]) -> Result<KeyId, Error> {
        self.check_key_size(file.size()).await?;
        let id = file.id().await?;
        if self.key(id).await?.is_none_or(|key| key.outdated) {
            self.send(file, id, tags).await?;
        } else if !tags.is_empty() {
            self.accept_tags(id, tags).await?;
        }
        Ok(id)
    }

    async fn upload_batch(&self, key: KeyId, file: &KeyFile) -> Result<(), Error> {
        let stored = self.existing_key(key).await?.batch_key_id;
        self.check_key_size(file.size()).await?;
        let id = file.id().await?;
        if stored == Some(id) { Ok(()) } else { self.send(file, id, &[]).await }
    }

    async fn send(&self, file: &KeyFile, id: KeyId, tags: &[Bytes]) -> Result<(), Error> {
        let kept = &AtomicU64::new(0);
        self.connection.call(self.retry_timeout, kept, |stub| file.send(stub, id, tags, kept)).await
    }

    /// Asks whether the server takes a key of this size, by resuming a nameless upload at its end.
    /// The server checks the size first, and then refuses the call for lack of the earlier bytes.
    pub(crate) async fn check_key_size(&self, size: u64) -> Result<(), Error> {
        let reply = self.call(|mut stub| async move {
            let message = api::UploadKeyRequest { size, offset: size, ..Default::default() };
            Ok(stub.upload_key(stream::iter([message])).await?)
        });
        match reply.await {
            // Any other refusal is left to the upload itself, which a stored key does not need.
            Err(Error::Refused { reason, .. }) if reason != "TOO_LARGE" => Ok(()),
            reply => reply.map(drop),
        }
    }

    async fn existing_key(&self, id: KeyId) -> Result<Key, Error> {
        let reply = self.call(|mut stub| async move {
            Ok(stub.get_key(api::GetKeyRequest { key_id: id.to_string() }).await?)
        });
        Key::from_reply(reply.await?.into_inner().key)
    }
}

//! The folder or the bucket that holds blobs. Large ones move in pieces, each with its own
//! deadline, so that a slow link is told apart from a silent one.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, ObjectStore, ObjectStoreExt, RetryConfig};

use super::{StoreError, create_private, within};
use crate::config::StoreConfig;

/// How much of a blob moves in one request: the smallest part that S3 takes.
pub(crate) const PIECE_BYTES: usize = 5 << 20;

#[derive(Clone, Debug)]
pub(super) struct Objects {
    store: Arc<dyn ObjectStore>,
    /// None if the objects are in a bucket.
    folder: Option<PathBuf>,
    timeout: Duration,
}

impl Objects {
    pub fn open(config: &StoreConfig) -> Result<Self, StoreError> {
        let timeout = config.blob_timeout;
        let Some(url) = &config.blobs else {
            let folder = config.folder()?.join("blobs");
            create_private(&folder)?;
            let store = LocalFileSystem::new_with_prefix(&folder)?.with_fsync(true);
            return Ok(Self { store: Arc::new(store), folder: Some(folder), timeout });
        };
        let place = url
            .strip_prefix("s3://")
            .ok_or(StoreError::Misconfigured("--blobs takes an s3://BUCKET/PREFIX URL"))?;
        let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
        let builder = AmazonS3Builder::from_env()
            .with_bucket_name(bucket)
            .with_retry(RetryConfig { max_retries: 4, ..RetryConfig::default() })
            .with_config(
                AmazonS3ConfigKey::Client(ClientConfigKey::Timeout),
                humantime::format_duration(timeout).to_string(),
            );
        // Left without credentials, the client would ask the cloud's metadata address for some.
        if builder.get_config_value(&AmazonS3ConfigKey::AccessKeyId).is_none()
            && !config.s3_ambient_credentials
        {
            return Err(StoreError::Misconfigured(
                "S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or --s3-ambient-credentials",
            ));
        }
        let store = PrefixStore::new(builder.build()?, prefix);
        Ok(Self { store: Arc::new(store), folder: None, timeout })
    }

    /// Writes an object. It appears whole, or not at all.
    pub async fn put(&self, name: &str, mut bytes: Bytes) -> Result<(), StoreError> {
        let path = name.into();
        if bytes.len() <= PIECE_BYTES {
            return self.request(self.store.put(&path, bytes.into())).await.map(drop);
        }
        let mut upload = self.request(self.store.put_multipart(&path)).await?;
        let sent = async {
            while !bytes.is_empty() {
                let piece = bytes.split_to(bytes.len().min(PIECE_BYTES));
                self.request(upload.put_part(piece.into())).await?;
            }
            self.request(upload.complete()).await.map(drop)
        };
        let outcome = sent.await;
        if outcome.is_err() {
            let _ = self.request(upload.abort()).await;
        }
        outcome
    }

    /// A small object, if it is there.
    pub async fn get(&self, name: &str) -> Result<Option<Bytes>, StoreError> {
        let get = async { self.store.get(&name.into()).await?.bytes().await };
        if_found(self.request(get).await)
    }

    /// Some bytes of an object. None if it is not there, or is too short.
    pub async fn get_range(
        &self,
        name: &str,
        range: Range<u64>,
    ) -> Result<Option<Bytes>, StoreError> {
        match if_found(self.request(self.store.get_range(&name.into(), range.clone())).await) {
            Ok(piece) => Ok(piece.filter(|piece| piece.len() as u64 == range.end - range.start)),
            // A range that starts past the end gives an error like any other.
            Err(error @ StoreError::Objects(_)) => match self.size(name).await {
                Ok(Some(size)) if size < range.end => Ok(None),
                _ => Err(error),
            },
            Err(error) => Err(error),
        }
    }

    /// An object's size, if it is there.
    pub async fn size(&self, name: &str) -> Result<Option<u64>, StoreError> {
        let head = self.request(self.store.head(&name.into())).await;
        Ok(if_found(head)?.map(|object| object.size))
    }

    /// Whether there is any object under `prefix/`. Some S3 servers make a bucket at its first write.
    pub async fn has_any(&self, prefix: &str) -> Result<bool, StoreError> {
        let first = self.request(self.store.list(Some(&prefix.into())).try_next()).await;
        Ok(if_found(first)?.flatten().is_some())
    }

    /// Deletes an object, if it is there.
    pub async fn delete(&self, name: &str) -> Result<(), StoreError> {
        let delete = async {
            if let Some(folder) = &self.folder {
                // A write that was cut short leaves its staging file, which the store does not list.
                let _ = tokio::fs::remove_file(folder.join(format!("{name}#1"))).await;
            }
            self.store.delete(&name.into()).await
        };
        if_found(self.request(delete).await).map(drop)
    }

    async fn request<T>(
        &self,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T, StoreError> {
        within("blob store", self.timeout, request).await
    }
}

fn if_found<T>(outcome: Result<T, StoreError>) -> Result<Option<T>, StoreError> {
    match outcome {
        Err(StoreError::Objects(object_store::Error::NotFound { .. })) => Ok(None),
        outcome => outcome.map(Some),
    }
}

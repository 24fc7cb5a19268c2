//! The folder or the bucket that holds blobs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt};

use super::{StoreError, create_private};
use crate::config::StoreConfig;

#[derive(Clone, Debug)]
pub(super) struct Objects {
    pub store: Arc<dyn ObjectStore>,
    /// Unless they are in a bucket.
    folder: Option<PathBuf>,
}

impl Objects {
    pub fn open(config: &StoreConfig, data: &Path) -> Result<Self, StoreError> {
        let Some(url) = &config.blobs else {
            let folder = data.join("blobs");
            create_private(&folder)?;
            let store = LocalFileSystem::new_with_prefix(&folder)?.with_fsync(true);
            return Ok(Self { store: Arc::new(store), folder: Some(folder) });
        };
        let place = url
            .strip_prefix("s3://")
            .ok_or(StoreError::Misconfigured("--blobs takes an s3://BUCKET/PREFIX URL"))?;
        let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
        let builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
        // Left without credentials, the client would ask the cloud's metadata address for some.
        if builder.get_config_value(&AmazonS3ConfigKey::AccessKeyId).is_none()
            && !config.s3_ambient_credentials
        {
            return Err(StoreError::Misconfigured(
                "S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or --s3-ambient-credentials",
            ));
        }
        Ok(Self { store: Arc::new(PrefixStore::new(builder.build()?, prefix)), folder: None })
    }

    /// Deletes an object, if it is there.
    pub async fn delete(&self, name: &str) -> Result<(), StoreError> {
        if let Some(folder) = &self.folder {
            // A write that was cut short leaves its staging file, which the store does not list.
            let _ = tokio::fs::remove_file(folder.join(format!("{name}#1"))).await;
        }
        match self.store.delete(&name.into()).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

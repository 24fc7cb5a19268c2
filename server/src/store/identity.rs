//! Ties a database to its blobs. With the wrong blobs every value would look damaged, and jobs
//! would be failed and keys dropped for it.

use sqlx::{query, query_as};
use uuid::Uuid;

use super::{Role, Store, StoreError};

/// The object that holds the store's id.
const IDENTITY: &str = "identity";

/// What that object holds while a copy fills the store.
const INCOMPLETE: &str = "incomplete";

/// The first version of the store that has an identity.
const IDENTITY_SINCE: usize = 2;

/// How many blobs are looked for, before blobs without an identity are called the wrong ones.
const SAMPLE: i64 = 32;

impl Store {
    /// Migrates the store and settles its identity. A store that is refused keeps its version, so
    /// that the release before can still open it.
    pub(super) async fn migrate_if_whole(&mut self) -> Result<(), StoreError> {
        self.check_complete().await?;
        if (1..IDENTITY_SINCE).contains(&self.database.version().await?) {
            self.check_blobs_fit_rows().await?;
        }
        self.database.upgrade().await?;
        self.settle_identity().await
    }

    /// Refuses a store that a copy has begun to fill, and has not finished.
    pub(super) async fn check_complete(&self) -> Result<(), StoreError> {
        match self.objects.get(IDENTITY).await? {
            Some(found) if found == INCOMPLETE => Err(StoreError::Incomplete),
            _ => Ok(()),
        }
    }

    /// Runs `fill`, and marks the store as incomplete until that has succeeded.
    pub(super) async fn while_incomplete<T>(
        &self,
        fill: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        self.objects.put(IDENTITY, INCOMPLETE.into()).await?;
        let filled = fill.await?;
        self.objects.delete(IDENTITY).await?;
        Ok(filled)
    }

    /// Refuses blobs that are not this database's, and writes the identity where it is new.
    async fn settle_identity(&mut self) -> Result<(), StoreError> {
        let (id, is_written) = self.identity().await?;
        match self.objects.get(IDENTITY).await? {
            Some(found) if found.trim_ascii() == id.as_bytes() => {}
            Some(_) => return Err(StoreError::Mismatch("the blobs belong to another database")),
            None if is_written => return Err(StoreError::Mismatch("the blobs have no identity")),
            None => {
                self.check_blobs_fit_rows().await?;
                self.objects.put(IDENTITY, id.clone().into()).await?;
            }
        }
        self.id = Some(id.into());
        let update = query("UPDATE store_identity SET written = 1 WHERE written = 0");
        self.database.execute(update).await.map(drop)
    }

    /// Fails if the blobs are no longer this database's, as when their volume is unmounted.
    pub(super) async fn check_identity(&self) -> Result<(), StoreError> {
        let Some(id) = &self.id else { return Ok(()) };
        match self.objects.get(IDENTITY).await? {
            Some(found) if found.trim_ascii() == id.as_bytes() => Ok(()),
            _ => Err(StoreError::Mismatch("the blobs have lost their identity")),
        }
    }

    /// Whether the blob store is any store's.
    pub(super) async fn are_blobs_in_use(&self) -> Result<bool, StoreError> {
        Ok(self.objects.get(IDENTITY).await?.is_some() || self.has_stored_keys().await?)
    }

    /// For a store without an identity, which is new, restored, or of version 1: only the
    /// contents of its two halves show that they belong together.
    pub(super) async fn check_blobs_fit_rows(&self) -> Result<(), StoreError> {
        let has_stored_keys = self.has_stored_keys().await?;
        let select = query("SELECT name FROM blobs ORDER BY coalesce(expires, -1) LIMIT $1");
        let known: Vec<String> = self.database.column(select.bind(SAMPLE)).await?;
        for name in &known {
            if self.objects.size(name).await?.is_some() {
                return Ok(());
            }
        }
        let select = query("SELECT name FROM blobs WHERE expires IS NULL LIMIT 1");
        let kept: Vec<String> = self.database.column(select).await?;
        if !kept.is_empty() {
            return Err(StoreError::Mismatch("none of the database's blobs is there"));
        }
        match has_stored_keys {
            true => Err(StoreError::Mismatch("the database knows none of the stored keys")),
            false => Ok(()),
        }
    }

    /// Every other blob belongs to a job or an upload, which are of no use without a key.
    async fn has_stored_keys(&self) -> Result<bool, StoreError> {
        self.objects.has_any(Role::Key.name()).await
    }

    /// The store's id, and whether the blob store has been given it.
    async fn identity(&self) -> Result<(String, bool), StoreError> {
        self.database
            .run(|pool| async move {
                query("INSERT INTO store_identity VALUES (1, $1, 0) ON CONFLICT DO NOTHING")
                    .bind(Uuid::new_v4().to_string())
                    .execute(&pool)
                    .await?;
                let select = query_as("SELECT id, written FROM store_identity");
                let (id, written): (String, i64) = select.fetch_one(&pool).await?;
                Ok((id, written == 1))
            })
            .await
    }
}

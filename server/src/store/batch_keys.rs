//! The tenants' batch keys. One is kept as the segments that it was uploaded in.
//!
//! A job stays with the batch key that it was queued under, as its bytes depend on that. So a batch
//! key that has been replaced stays until those jobs have ended.

use sqlx::query;
use veilhash_keys::KeyId;

use super::{Blob, Holder, Role, Store, StoreError, Write, blobs};

/// Holds of a row of `batch_keys` that neither a key nor an unfinished job names.
macro_rules! is_unused {
    () => {
        "NOT EXISTS (SELECT 1 FROM keys WHERE keys.tenant = batch_keys.tenant
            AND keys.batch_key = batch_keys.id)
         AND NOT EXISTS (SELECT 1 FROM jobs WHERE state IN ('queued', 'running')
            AND jobs.tenant = batch_keys.tenant AND jobs.batch_key = batch_keys.id)"
    };
}

impl Store {
    /// Makes an upload's segments the batch key of `key`, and tells whether there is such a key.
    pub async fn add_batch_key(
        &self,
        key: &Holder,
        id: KeyId,
        segments: &[Blob],
    ) -> Result<bool, StoreError> {
        let batch_key = Holder::new(&key.tenant, id);
        let size: u64 = segments.iter().map(|segment| segment.size).sum();
        let update = query("UPDATE keys SET batch_key = $3 WHERE tenant = $1 AND id = $2");
        // An update even where nothing changes, as its lock keeps a deletion of the old row out.
        let upsert = query(
            "INSERT INTO batch_keys VALUES ($1, $2, $3, $4)
             ON CONFLICT (tenant, id) DO UPDATE SET size = excluded.size",
        );
        let mut writes = vec![
            Write::Guard(key.bind(update).bind(&batch_key.id)),
            Write::Any(batch_key.bind(upsert).bind(&key.id).bind(size as i64)),
            blobs::release(&batch_key, Some(Role::BatchKey)),
        ];
        writes.extend(segments.iter().map(|segment| {
            let update = query(
                "UPDATE blobs SET holder = $1, role = $2, expires = NULL WHERE name = $3 AND expires > 0",
            );
            Write::Keep(update.bind(&batch_key.id).bind(Role::BatchKey.name()).bind(&segment.name), 1)
        }));
        Ok(self.database.transact(writes).await?.is_some())
    }

    /// Deletes the batch keys that nothing uses any more.
    pub async fn delete_unused_batch_keys(&self) -> Result<(), StoreError> {
        let select = query(concat!("SELECT tenant, id FROM batch_keys WHERE ", is_unused!()));
        let unused: Vec<(String, String)> = self.database.tuples(select).await?;
        for (tenant, id) in unused {
            let batch_key = Holder::new(&tenant, id);
            let delete =
                concat!("DELETE FROM batch_keys WHERE tenant = $1 AND id = $2 AND ", is_unused!());
            self.delete_holder(&batch_key, batch_key.bind(query(delete))).await?;
        }
        Ok(())
    }

    /// As [`Store::drop_damaged_key`], for a batch key that `segment` is a piece of.
    pub async fn drop_damaged_batch_key(
        &self,
        batch_key: &Holder,
        segment: &Blob,
    ) -> Result<bool, StoreError> {
        let update = query("UPDATE keys SET batch_key = '' WHERE tenant = $1 AND batch_key = $2");
        let delete = query(
            "DELETE FROM batch_keys WHERE tenant = $1 AND id = $2
             AND EXISTS (SELECT 1 FROM blobs WHERE name = $3 AND expires IS NULL)",
        );
        let writes = vec![
            Write::Any(batch_key.bind(update)),
            Write::Guard(batch_key.bind(delete).bind(&segment.name)),
            blobs::release(batch_key, None),
        ];
        if self.database.transact(writes).await?.is_some() {
            return Ok(false);
        }
        Ok(!self.blobs(batch_key, Role::BatchKey).await?.is_empty())
    }
}

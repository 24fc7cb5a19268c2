//! Evaluation keys.

use sqlx::{query, query_as, query_scalar};
use veilhash_keys::{KeyId, KeyInfo};

use super::{Blob, Holder, Store, StoreError, blobs, from_json, to_json};

#[derive(Clone, Debug)]
pub(crate) struct KeyRecord {
    pub info: KeyInfo,
    pub size: u64,
    pub created: i64,
}

type Row = (String, i64, i64);

fn record((info, size, created): Row) -> Result<KeyRecord, StoreError> {
    Ok(KeyRecord { info: from_json(&info)?, size: size as u64, created })
}

impl Store {
    /// Keeps a key whose file has been written, unless the tenant has it already.
    pub async fn add_key(
        &self,
        tenant: &str,
        info: &KeyInfo,
        file: Blob,
    ) -> Result<(), StoreError> {
        let mut transaction = self.pool.begin().await?;
        let insert = query("INSERT INTO keys SELECT $1, $2, $3, $4, now FROM clock WHERE true ON CONFLICT DO NOTHING")
            .bind(tenant)
            .bind(info.id.to_string())
            .bind(to_json(info))
            .bind(file.size as i64);
        if insert.execute(&mut *transaction).await?.rows_affected() == 0 {
            drop(transaction);
            return self.discard(&[file]).await;
        }
        blobs::keep(&mut transaction, &[file]).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn key(&self, tenant: &str, id: KeyId) -> Result<Option<KeyRecord>, StoreError> {
        let select = query_as("SELECT info, size, created FROM keys WHERE tenant = $1 AND id = $2");
        select
            .bind(tenant)
            .bind(id.to_string())
            .fetch_optional(&self.pool)
            .await?
            .map(record)
            .transpose()
    }

    pub async fn keys(
        &self,
        tenant: &str,
        after: Option<KeyId>,
        limit: usize,
    ) -> Result<Vec<KeyRecord>, StoreError> {
        let select = query_as("SELECT info, size, created FROM keys WHERE tenant = $1 AND id > $2 ORDER BY id LIMIT $3")
            .bind(tenant)
            .bind(after.map(|id| id.to_string()).unwrap_or_default())
            .bind(limit as i64);
        select.fetch_all(&self.pool).await?.into_iter().map(record).collect()
    }

    /// How many unfinished jobs use a key.
    pub async fn jobs_using(&self, tenant: &str, id: KeyId) -> Result<u64, StoreError> {
        let count = query_scalar(
            "SELECT count(*) FROM jobs WHERE state IN ('queued', 'running') AND tenant = $1 AND key_id = $2",
        );
        let count: i64 = count.bind(tenant).bind(id.to_string()).fetch_one(&self.pool).await?;
        Ok(count as u64)
    }

    /// Tells whether there was such a key.
    pub async fn delete_key(&self, tenant: &str, id: KeyId) -> Result<bool, StoreError> {
        let (id, mut transaction) = (id.to_string(), self.pool.begin().await?);
        let delete = query("DELETE FROM keys WHERE tenant = $1 AND id = $2").bind(tenant).bind(&id);
        let existed = delete.execute(&mut *transaction).await?.rows_affected() > 0;
        blobs::release(&mut transaction, &Holder::new(tenant, &id), None).await?;
        transaction.commit().await?;
        Ok(existed)
    }
}

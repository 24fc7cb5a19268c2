//! The tenants' evaluation keys.

use sqlx::query;
use veilhash_keys::{KeyId, KeyInfo};

use super::{Blob, Holder, Role, Store, StoreError, blobs, from_json, parse_if_any, to_json};

#[derive(Clone, Debug)]
pub(crate) struct KeyRecord {
    pub info: KeyInfo,
    /// The bytes of its file and of its batch key.
    pub size: u64,
    pub created: i64,
    pub batch_key: Option<KeyId>,
}

type Row = (String, i64, i64, String);

/// Selects a [`Row`] of each key that meets a condition.
macro_rules! select_keys {
    ($condition:literal) => {
        query(concat!(
            "SELECT info, keys.size + coalesce(batch_keys.size, 0), created, batch_key FROM keys
             LEFT JOIN batch_keys ON batch_keys.tenant = keys.tenant AND batch_keys.id = batch_key
             WHERE keys.tenant = $1 AND ",
            $condition
        ))
    };
}

fn record((info, size, created, batch_key): Row) -> Result<KeyRecord, StoreError> {
    Ok(KeyRecord {
        info: from_json(&info)?,
        size: size as u64,
        created,
        batch_key: parse_if_any(&batch_key)?,
    })
}

impl Store {
    /// Keeps a key whose file has been written, unless the tenant has it already.
    pub async fn add_key(
        &self,
        tenant: &str,
        info: &KeyInfo,
        file: Blob,
    ) -> Result<(), StoreError> {
        let files = &[file];
        let insert = query("INSERT INTO keys (tenant, id, info, size, created) SELECT $1, $2, $3, $4, now FROM clock WHERE true ON CONFLICT DO NOTHING")
            .bind(tenant)
            .bind(info.id.to_string())
            .bind(to_json(info))
            .bind(files[0].size as i64);
        self.keep_if(insert, None, files).await
    }

    /// Replaces the file of a key that the tenant has, and what is known of it.
    pub async fn replace_key(
        &self,
        tenant: &str,
        info: &KeyInfo,
        file: Blob,
    ) -> Result<(), StoreError> {
        let key = Holder::new(tenant, info.id);
        let update = query("UPDATE keys SET info = $3, size = $4 WHERE tenant = $1 AND id = $2");
        let update = key.bind(update).bind(to_json(info)).bind(file.size as i64);
        self.keep_if(update, Some(blobs::release(&key, Some(Role::Key))), &[file]).await
    }

    /// Replaces what is known of a key that the tenant has.
    pub async fn update_key(&self, tenant: &str, info: &KeyInfo) -> Result<(), StoreError> {
        let update = query("UPDATE keys SET info = $1 WHERE tenant = $2 AND id = $3");
        let update = update.bind(to_json(info)).bind(tenant).bind(info.id.to_string());
        self.database.execute(update).await.map(drop)
    }

    pub async fn key(&self, tenant: &str, id: KeyId) -> Result<Option<KeyRecord>, StoreError> {
        let select = select_keys!("keys.id = $2");
        let mut rows = self.database.tuples(select.bind(tenant).bind(id.to_string())).await?;
        rows.pop().map(record).transpose()
    }

    /// A page of a tenant's keys, by id.
    pub async fn keys(
        &self,
        tenant: &str,
        after: Option<KeyId>,
        limit: usize,
    ) -> Result<Vec<KeyRecord>, StoreError> {
        let select = select_keys!("keys.id > $2 ORDER BY keys.id LIMIT $3")
            .bind(tenant)
            .bind(after.map(|id| id.to_string()).unwrap_or_default())
            .bind(limit as i64);
        self.database.tuples(select).await?.into_iter().map(record).collect()
    }

    /// How many unfinished jobs use a key.
    pub async fn jobs_using(&self, tenant: &str, id: KeyId) -> Result<u64, StoreError> {
        let count = query(
            "SELECT count(*) FROM jobs WHERE state IN ('queued', 'running') AND tenant = $1 AND key_id = $2 AND parent IS NULL",
        );
        self.database.count(count.bind(tenant).bind(id.to_string())).await
    }

    /// Deletes a key, and tells whether there was one.
    pub async fn delete_key(&self, tenant: &str, id: KeyId) -> Result<bool, StoreError> {
        let key = Holder::new(tenant, id);
        let delete = query("DELETE FROM keys WHERE tenant = $1 AND id = $2");
        self.delete_holder(&key, delete.bind(tenant).bind(&key.id)).await
    }

    /// Deletes a key whose `file` is damaged, so that uploading it again mends it. Tells whether
    /// that has already happened, in which case the key has another file, and stays.
    pub async fn drop_damaged_key(&self, key: &Holder, file: &Blob) -> Result<bool, StoreError> {
        let delete = query(
            "DELETE FROM keys WHERE tenant = $1 AND id = $2
             AND EXISTS (SELECT 1 FROM blobs WHERE name = $3 AND expires IS NULL)",
        );
        let delete = delete.bind(&key.tenant).bind(&key.id).bind(&file.name);
        if self.delete_holder(key, delete).await? {
            return Ok(false);
        }
        Ok(!self.blobs(key, Role::Key).await?.is_empty())
    }
}

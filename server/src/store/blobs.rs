//! Large values. Every object has a row, so a crash at any point leaves nothing that is not swept.

use std::time::Duration;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;
use sqlx::{query, query_as, query_scalar};
use uuid::Uuid;

use super::{Store, StoreError, Transaction};

/// How much of a blob is read at a time when it is streamed.
pub(crate) const READ_BYTES: u64 = 8 << 20;

/// Whose a blob is: a tenant's job, key or upload, by its id.
#[derive(Clone, Debug)]
pub(crate) struct Holder {
    pub(super) tenant: String,
    pub id: String,
}

impl Holder {
    pub fn new(tenant: &str, id: impl ToString) -> Self {
        Self { tenant: tenant.to_owned(), id: id.to_string() }
    }
}

/// What a blob is to its holder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Key,
    /// A piece of an upload. Its place is its offset.
    Segment,
    /// Its place is that in the request.
    Part,
    /// Its place is the number of stages that are done.
    Checkpoint,
    Result,
    FullDigest,
}

impl Role {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::Segment => "segment",
            Self::Part => "part",
            Self::Checkpoint => "checkpoint",
            Self::Result => "result",
            Self::FullDigest => "digest",
        }
    }
}

/// A stored value. Its name ends in its BLAKE3 hash.
#[derive(Clone, Debug)]
pub(crate) struct Blob {
    pub name: String,
    pub role: Role,
    pub place: u64,
    pub size: u64,
}

impl Blob {
    pub fn hash(&self) -> Result<[u8; 32], StoreError> {
        let hex = self.name.rsplit('-').next().unwrap_or_default();
        blake3::Hash::from_hex(hex).map(Into::into).map_err(|_| StoreError::Damaged("row"))
    }

    fn check(&self, actual: blake3::Hash) -> Result<(), StoreError> {
        if actual == self.hash()? { Ok(()) } else { Err(StoreError::Damaged(self.role.name())) }
    }
}

impl Store {
    /// Writes a blob, which is swept after `grace` unless a transaction keeps it first.
    pub async fn write_blob(
        &self,
        holder: &Holder,
        role: Role,
        place: u64,
        bytes: Bytes,
        grace: Duration,
    ) -> Result<Blob, StoreError> {
        let hash = crate::blocking({
            let bytes = bytes.clone();
            move || blake3::hash(&bytes)
        });
        let name = format!("{}/{}-{}", role.name(), Uuid::new_v4().simple(), hash.await);
        let blob = Blob { name, role, place, size: bytes.len() as u64 };
        query("INSERT INTO blobs SELECT $1, $2, $3, $4, $5, $6, now + $7 FROM clock")
            .bind(&blob.name)
            .bind(&holder.tenant)
            .bind(blob.size as i64)
            .bind(&holder.id)
            .bind(if role == Role::Segment { "unwritten" } else { role.name() })
            .bind(place as i64)
            .bind(grace.as_millis() as i64)
            .execute(&self.pool)
            .await?;
        if let Err(error) = self.objects.store.put(&blob.name.as_str().into(), bytes.into()).await {
            self.discard(&[blob]).await?;
            return Err(error.into());
        }
        Ok(blob)
    }

    /// Writes several blobs, each with its role and place, or discards those that it has written.
    pub async fn write_blobs(
        &self,
        holder: &Holder,
        files: impl IntoIterator<Item = (Role, u64, Bytes)>,
        grace: Duration,
    ) -> Result<Vec<Blob>, StoreError> {
        let mut blobs = Vec::new();
        for (role, place, bytes) in files {
            match self.write_blob(holder, role, place, bytes, grace).await {
                Ok(blob) => blobs.push(blob),
                Err(error) => return self.discard(&blobs).await.and(Err(error)),
            }
        }
        Ok(blobs)
    }

    /// A whole blob, checked against its hash.
    pub async fn read_blob(&self, blob: &Blob) -> Result<Bytes, StoreError> {
        let (bytes, blob) = (self.get(blob).await?.bytes().await?, blob.clone());
        crate::blocking(move || blob.check(blake3::hash(&bytes)).map(|()| bytes)).await
    }

    /// A blob piece by piece. If it does not match its hash, the stream ends in an error.
    pub fn stream_blob(&self, blob: Blob) -> BoxStream<'static, Result<Bytes, StoreError>> {
        let start = (self.clone(), blob, blake3::Hasher::new());
        let pieces = stream::try_unfold(start, |(store, blob, mut hasher)| async move {
            let range = hasher.count()..blob.size.min(hasher.count() + READ_BYTES);
            if range.is_empty() {
                return blob.check(hasher.finalize()).map(|()| None);
            }
            let piece = store.get_range(&blob, range).await?;
            hasher.update(&piece);
            Ok(Some((piece, (store, blob, hasher))))
        });
        pieces
            .map_ok(|piece| stream::iter(veilhash_runtime::chunks(piece).map(Ok)))
            .try_flatten()
            .boxed()
    }

    /// The blobs that a holder has kept in one role, by place.
    pub async fn blobs(&self, holder: &Holder, role: Role) -> Result<Vec<Blob>, StoreError> {
        let rows: Vec<(String, i64, i64)> = query_as(
            "SELECT name, place, size FROM blobs WHERE tenant = $1 AND holder = $2 AND role = $3
             AND (expires IS NULL OR role = 'segment' AND expires > (SELECT now FROM clock)) ORDER BY place",
        )
        .bind(&holder.tenant)
        .bind(&holder.id)
        .bind(role.name())
        .fetch_all(&self.pool)
        .await?;
        Ok(rows
            .into_iter()
            .map(|(name, place, size)| Blob { name, role, place: place as u64, size: size as u64 })
            .collect())
    }

    /// The one blob that a holder has in a role.
    pub async fn blob(&self, holder: &Holder, role: Role) -> Result<Blob, StoreError> {
        self.blobs(holder, role).await?.pop().ok_or(StoreError::Damaged(role.name()))
    }

    /// Writes a piece of an upload. It is never kept for good, but can be found until it expires.
    pub async fn write_segment(
        &self,
        upload: &Holder,
        offset: u64,
        bytes: Bytes,
        lifetime: Duration,
    ) -> Result<Blob, StoreError> {
        let blob = self.write_blob(upload, Role::Segment, offset, bytes, lifetime).await?;
        query("UPDATE blobs SET role = 'segment' WHERE name = $1")
            .bind(&blob.name)
            .execute(&self.pool)
            .await?;
        Ok(blob)
    }

    /// Hands blobs to the sweeper, unless a transaction did keep them.
    pub async fn discard(&self, blobs: &[Blob]) -> Result<(), StoreError> {
        let mut transaction = self.pool.begin().await?;
        for blob in blobs {
            query("UPDATE blobs SET expires = 0 WHERE name = $1 AND expires IS NOT NULL")
                .bind(&blob.name)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Deletes some blobs that nothing holds, and tells how many.
    pub async fn sweep_blobs(&self) -> Result<usize, StoreError> {
        // Zero marks them first, so that a slow writer can no longer keep one.
        let names: Vec<String> = query_scalar(
            "UPDATE blobs SET expires = 0 WHERE expires IS NOT NULL AND name IN
             (SELECT name FROM blobs WHERE expires <= (SELECT now FROM clock) LIMIT 256) RETURNING name",
        )
        .fetch_all(&self.pool)
        .await?;
        for name in &names {
            self.objects.delete(name).await?;
        }
        let mut transaction = self.pool.begin().await?;
        for name in &names {
            query("DELETE FROM blobs WHERE name = $1")
                .bind(name)
                .execute(&mut *transaction)
                .await?;
        }
        transaction.commit().await?;
        Ok(names.len())
    }

    /// The bytes that a tenant's keys, jobs and uploads take.
    pub async fn stored_bytes(&self, tenant: &str) -> Result<u64, StoreError> {
        let sum = "SELECT CAST(coalesce(sum(size), 0) AS BIGINT) FROM blobs WHERE tenant = $1 AND (expires IS NULL OR expires > 0)";
        Ok(query_scalar::<_, i64>(sum).bind(tenant).fetch_one(&self.pool).await? as u64)
    }

    async fn get(&self, blob: &Blob) -> Result<object_store::GetResult, StoreError> {
        self.objects
            .store
            .get(&blob.name.as_str().into())
            .await
            .map_err(|error| missing(blob, error))
    }

    async fn get_range(
        &self,
        blob: &Blob,
        range: std::ops::Range<u64>,
    ) -> Result<Bytes, StoreError> {
        let (path, length) = (blob.name.as_str().into(), range.end - range.start);
        let piece = self
            .objects
            .store
            .get_range(&path, range)
            .await
            .map_err(|error| missing(blob, error))?;
        if piece.len() as u64 == length {
            Ok(piece)
        } else {
            Err(StoreError::Damaged(blob.role.name()))
        }
    }
}

fn missing(blob: &Blob, error: object_store::Error) -> StoreError {
    match error {
        object_store::Error::NotFound { .. } => StoreError::Damaged(blob.role.name()),
        other => other.into(),
    }
}

/// Makes blobs their holders' for good.
pub(super) async fn keep(transaction: &mut Transaction, blobs: &[Blob]) -> Result<(), StoreError> {
    for blob in blobs {
        let update = query("UPDATE blobs SET expires = NULL WHERE name = $1 AND expires > 0")
            .bind(&blob.name);
        if update.execute(&mut **transaction).await?.rows_affected() == 0 {
            return Err(StoreError::Swept);
        }
    }
    Ok(())
}

/// Hands the blobs that a holder has kept, in one role or in all, to the sweeper.
pub(super) async fn release(
    transaction: &mut Transaction,
    holder: &Holder,
    role: Option<Role>,
) -> Result<(), StoreError> {
    query("UPDATE blobs SET expires = 0 WHERE tenant = $1 AND holder = $2 AND $3 IN ('', role) AND expires IS NULL")
        .bind(&holder.tenant)
        .bind(&holder.id)
        .bind(role.map_or("", Role::name))
        .execute(&mut **transaction)
        .await?;
    Ok(())
}

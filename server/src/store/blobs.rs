//! Large values. Every object has a row, so a crash at any point leaves nothing that is not swept.

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use sqlx::query;
use uuid::Uuid;

use super::database::Statement;
use super::{PIECE_BYTES, Store, StoreError, Write};

/// How many of a holder's blobs are written side by side. A write mostly waits for the disk.
const WRITES_AT_ONCE: usize = 4;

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

    /// Binds a statement's first two parameters to the tenant and the id.
    pub(super) fn bind(&self, statement: Statement) -> Statement {
        statement.bind(&self.tenant).bind(&self.id)
    }
}

/// What a blob is to its holder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// The file that workers load.
    Key,
    /// A piece of a batch key. Its place is its offset.
    BatchKey,
    /// A piece of an upload. Its place is its offset.
    Segment,
    /// An encrypted part of a job's message. Its place is that in the request.
    Part,
    /// Some groups of a job's rows, with their encrypted parts. Its place is the first one's number.
    /// Large parts are pages of their own, at places above any group's.
    Page,
    /// A job's state between two stages. Its place is the number of stages that are done.
    Checkpoint,
    /// The file that a client fetches, or the piece of it that a group made. Its place is that
    /// group's number.
    Result,
    /// A job's result in the form that later jobs take as a part. Its place is that of the result.
    FullDigest,
}

impl Role {
    /// The roles in which a blob can be kept for good.
    pub(super) const KEPT: [Self; 7] = [
        Self::Key,
        Self::BatchKey,
        Self::Part,
        Self::Page,
        Self::Checkpoint,
        Self::Result,
        Self::FullDigest,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::BatchKey => "batch-key",
            Self::Page => "page",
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
    pub(super) fn from_row(role: Role, (name, place, size): (String, i64, i64)) -> Self {
        Self { name, role, place: place as u64, size: size as u64 }
    }

    pub fn hash(&self) -> Result<[u8; 32], StoreError> {
        let hex = self.name.rsplit('-').next().unwrap_or_default();
        blake3::Hash::from_hex(hex).map(Into::into).map_err(|_| StoreError::Damaged("row"))
    }

    fn check(&self, actual: blake3::Hash) -> Result<(), StoreError> {
        if actual == self.hash()? { Ok(()) } else { Err(StoreError::Damaged(self.role.name())) }
    }
}

impl Store {
    /// Writes a blob, which is swept after `--upload-lifetime` unless a transaction keeps it first.
    pub async fn write_blob(
        &self,
        holder: &Holder,
        role: Role,
        place: u64,
        bytes: Bytes,
    ) -> Result<Blob, StoreError> {
        let hash = crate::blocking({
            let bytes = bytes.clone();
            move || blake3::hash(&bytes)
        });
        let name = format!("{}/{}-{}", role.name(), Uuid::new_v4().simple(), hash.await);
        let blob = Blob { name, role, place, size: bytes.len() as u64 };
        let insert = query("INSERT INTO blobs SELECT $1, $2, $3, $4, $5, $6, now + $7 FROM clock")
            .bind(&blob.name)
            .bind(&holder.tenant)
            .bind(blob.size as i64)
            .bind(&holder.id)
            .bind(if role == Role::Segment { "unwritten" } else { role.name() })
            .bind(place as i64)
            .bind(self.grace.as_millis() as i64);
        self.database.execute(insert).await?;
        match self.objects.put(&blob.name, bytes).await {
            Ok(()) => Ok(blob),
            // The object may yet appear, so its row stays until it expires.
            Err(error @ StoreError::TimedOut { .. }) => Err(error),
            Err(error) => self.discard(&[blob]).await.and(Err(error)),
        }
    }

    /// Writes several blobs, each with its role and place, or discards those that it has written.
    pub async fn write_blobs(
        &self,
        holder: &Holder,
        files: impl IntoIterator<Item = (Role, u64, Bytes)>,
    ) -> Result<Vec<Blob>, StoreError> {
        let mut blobs = Vec::new();
        let files: Vec<_> = files.into_iter().collect();
        for files in files.chunks(WRITES_AT_ONCE) {
            let mut writes = Vec::new();
            for (role, place, bytes) in files {
                writes.push(self.write_blob(holder, *role, *place, bytes.clone()));
            }
            let written = futures::future::join_all(writes).await;
            blobs.extend(written.iter().flatten().cloned());
            if let Some(error) = written.into_iter().find_map(Result::err) {
                return self.discard(&blobs).await.and(Err(error));
            }
        }
        Ok(blobs)
    }

    /// Writes a piece of an upload. It is never kept for good, but can be found until it expires.
    pub async fn write_segment(
        &self,
        upload: &Holder,
        offset: u64,
        bytes: Bytes,
    ) -> Result<Blob, StoreError> {
        let blob = self.write_blob(upload, Role::Segment, offset, bytes).await?;
        let update = query("UPDATE blobs SET role = 'segment' WHERE name = $1").bind(&blob.name);
        self.database.execute(update).await?;
        Ok(blob)
    }

    /// A whole blob, checked against its hash.
    pub async fn read_blob(&self, blob: &Blob) -> Result<Bytes, StoreError> {
        let mut bytes = Vec::with_capacity(blob.size as usize);
        let mut chunks = self.stream_blob(blob.clone());
        while let Some(chunk) = chunks.try_next().await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes.into())
    }

    /// A blob in chunks that fit gRPC. If it does not match its hash, the stream ends in an error.
    pub fn stream_blob(&self, blob: Blob) -> BoxStream<'static, Result<Bytes, StoreError>> {
        let start = (self.clone(), blob, blake3::Hasher::new());
        let pieces = stream::try_unfold(start, |(store, blob, mut hasher)| async move {
            let range = hasher.count()..blob.size.min(hasher.count() + PIECE_BYTES as u64);
            if range.is_empty() {
                return blob.check(hasher.finalize()).map(|()| None);
            }
            let Some(piece) = store.objects.get_range(&blob.name, range).await? else {
                // A blob counts as lost only while the rest of the blob store is there.
                store.check_identity().await?;
                return Err(StoreError::Damaged(blob.role.name()));
            };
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
        let select = query(
            "SELECT name, place, size FROM blobs WHERE tenant = $1 AND holder = $2 AND role = $3
             AND (expires IS NULL OR role = 'segment' AND expires > (SELECT now FROM clock)) ORDER BY place",
        );
        let select = select.bind(&holder.tenant).bind(&holder.id).bind(role.name());
        let rows = self.database.tuples(select).await?;
        Ok(rows.into_iter().map(|row| Blob::from_row(role, row)).collect())
    }

    /// The one blob that a holder has in a role.
    pub async fn blob(&self, holder: &Holder, role: Role) -> Result<Blob, StoreError> {
        self.blobs(holder, role).await?.pop().ok_or(StoreError::Damaged(role.name()))
    }

    /// The last blob that a holder has kept in a role, at `place` or before it.
    pub async fn blob_up_to(
        &self,
        holder: &Holder,
        role: Role,
        place: u64,
    ) -> Result<Blob, StoreError> {
        let select = query(
            "SELECT name, place, size FROM blobs WHERE tenant = $1 AND holder = $2 AND role = $3
             AND place <= $4 AND expires IS NULL ORDER BY place DESC LIMIT 1",
        );
        let select = holder.bind(select).bind(role.name()).bind(place as i64);
        let row = self.database.tuples(select).await?.pop();
        row.map(|row| Blob::from_row(role, row)).ok_or(StoreError::Damaged(role.name()))
    }

    /// The blob that a holder has kept in a role, at this very place.
    pub async fn blob_at(
        &self,
        holder: &Holder,
        role: Role,
        place: u64,
    ) -> Result<Blob, StoreError> {
        let blob = self.blob_up_to(holder, role, place).await?;
        if blob.place == place { Ok(blob) } else { Err(StoreError::Damaged(role.name())) }
    }

    /// Hands a holder's blobs in one role to the sweeper, unless a transaction did keep them.
    pub async fn discard_all(&self, holder: &Holder, role: Role) -> Result<(), StoreError> {
        let update = query(
            "UPDATE blobs SET expires = 0 WHERE tenant = $1 AND holder = $2 AND role = $3 AND expires > 0",
        );
        self.database.execute(holder.bind(update).bind(role.name())).await.map(drop)
    }

    /// Hands blobs to the sweeper, unless a transaction did keep them.
    pub async fn discard(&self, blobs: &[Blob]) -> Result<(), StoreError> {
        let update = "UPDATE blobs SET expires = 0 WHERE name = $1 AND expires IS NOT NULL";
        self.for_each_name(update, blobs.iter().map(|blob| blob.name.clone()).collect()).await
    }

    /// Deletes some blobs that nothing holds, unless a backup is running, and tells how many.
    pub async fn sweep_blobs(&self) -> Result<usize, StoreError> {
        // Zero marks them first, so that a slow writer can no longer keep one.
        let mark = query(
            "UPDATE blobs SET expires = 0 WHERE expires IS NOT NULL AND name IN
             (SELECT name FROM blobs WHERE expires <= (SELECT now FROM clock) LIMIT 256)
             AND NOT EXISTS (SELECT 1 FROM backups WHERE lease_end >= (SELECT now FROM clock))
             RETURNING name",
        );
        let names: Vec<String> = self.database.column(mark).await?;
        if names.is_empty() {
            return Ok(0);
        }
        // Deleting from the wrong blobs would succeed, and leave the real objects without rows.
        self.check_identity().await?;
        for name in &names {
            self.objects.delete(name).await?;
        }
        let count = names.len();
        self.for_each_name("DELETE FROM blobs WHERE name = $1", names).await?;
        Ok(count)
    }

    /// The bytes that a tenant's keys, jobs and uploads take, and that its results will take.
    pub async fn stored_bytes(&self, tenant: &str) -> Result<u64, StoreError> {
        let sums = query(
            "SELECT CAST(coalesce(sum(size), 0) AS BIGINT) FROM blobs WHERE tenant = $1 AND (expires IS NULL OR expires > 0)
             UNION ALL SELECT CAST(coalesce(sum(reserved), 0) AS BIGINT) FROM jobs WHERE tenant = $1 AND ended IS NULL",
        );
        self.database.count(sums.bind(tenant)).await
    }

    /// Keeps blobs if `guard` changes a row, after the write `first`. Otherwise discards them.
    pub(super) async fn keep_if(
        &self,
        guard: Statement,
        first: Option<Write>,
        blobs: &[Blob],
    ) -> Result<(), StoreError> {
        let writes = [Write::Guard(guard)].into_iter().chain(first).chain(keep(blobs));
        match self.database.transact(writes.collect()).await? {
            Some(_) => Ok(()),
            None => self.discard(blobs).await,
        }
    }

    /// Runs `delete`, and if that deletes the holder's row, lets go of its blobs. Tells whether it did.
    pub(super) async fn delete_holder(
        &self,
        holder: &Holder,
        delete: Statement,
    ) -> Result<bool, StoreError> {
        let writes = vec![Write::Guard(delete), release(holder, None)];
        Ok(self.database.transact(writes).await?.is_some())
    }

    /// Runs a statement for each name, in one transaction.
    async fn for_each_name(
        &self,
        statement: &'static str,
        names: Vec<String>,
    ) -> Result<(), StoreError> {
        let writes = names.into_iter().map(|name| Write::Any(query(statement).bind(name)));
        self.database.transact(writes.collect()).await.map(drop)
    }
}

/// Makes blobs their holders' for good.
pub(super) fn keep(blobs: &[Blob]) -> Vec<Write> {
    let update = "UPDATE blobs SET expires = NULL WHERE name = $1 AND expires > 0";
    blobs.iter().map(|blob| Write::Keep(query(update).bind(&blob.name), 1)).collect()
}

/// Makes the `count` blobs that have been written for a holder in one role its own for good.
pub(super) fn keep_all(holder: &Holder, role: Role, count: u64) -> Write {
    let update = query(
        "UPDATE blobs SET expires = NULL WHERE tenant = $1 AND holder = $2 AND role = $3 AND expires > 0",
    );
    Write::Keep(holder.bind(update).bind(role.name()), count)
}

/// Hands the blobs that a holder has kept, in one role or in all, to the sweeper.
pub(super) fn release(holder: &Holder, role: Option<Role>) -> Write {
    let update = query(
        "UPDATE blobs SET expires = 0 WHERE tenant = $1 AND holder = $2 AND $3 IN ('', role) AND expires IS NULL",
    );
    Write::Any(holder.bind(update).bind(role.map_or("", Role::name)))
}

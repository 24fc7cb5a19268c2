//! Copies a store, even while coordinators use it, into an empty one of any kind. That is both a
//! backup and a restore.
//!
//! The rows are those of one moment, and no blob is swept until the copy is done. A copy that is cut
//! short does not open. The copy gets an identity of its own when it is first opened.

use std::convert::Infallible;
use std::time::Duration;

use futures::TryStreamExt;
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row, ValueRef, query, query_as};
use uuid::Uuid;

use super::database::Statement;
use super::{Blob, Database, Purpose, Role, Store, StoreError, Transaction, within};
use crate::config::StoreConfig;

/// The tables that are copied, those that others refer to first, each with the version that
/// added it. The rest describe running processes, or the store's identity.
const TABLES: [(&str, usize); 8] = [
    ("credentials", 1),
    ("blobs", 1),
    ("keys", 1),
    ("jobs", 1),
    ("specs", 1),
    ("sources", 1),
    ("set_aside", 2),
    ("batch_keys", 3),
];

/// The first version of the store whose sweeper waits for a backup.
const SWEEPER_WAITS_SINCE: usize = 2;

/// How long the sweeper goes on waiting for a backup that has died.
const LEASE: Duration = Duration::from_secs(120);

/// How long the database may take over one whole table.
const TABLE_TIMEOUT: Duration = Duration::from_secs(3600);

/// What a copy holds.
#[derive(Debug, Default)]
pub(crate) struct Copied {
    pub blobs: usize,
    pub bytes: u64,
    /// The names of the blobs that it lacks, as they were damaged.
    pub damaged: Vec<String>,
}

/// Copies a store that may be in use. The store keeps its version, so this can precede an upgrade.
pub(crate) async fn back_up(from: &StoreConfig, to: &StoreConfig) -> Result<Copied, StoreError> {
    // SQLite's one connection is busy with the rows, so the lease has another.
    let database = Database::connect(from, Purpose::Write).await?;
    let lease = BackupLease { database, id: Uuid::new_v4().to_string() };
    let outcome = async {
        if lease.database.version().await? < SWEEPER_WAITS_SINCE {
            return copy(from, Purpose::Write, to).await;
        }
        lease.renew().await?;
        tokio::select! {
            outcome = copy(from, Purpose::Write, to) => outcome,
            Err(error) = lease.keep_renewing() => Err(error),
        }
    };
    let outcome = outcome.await;
    lease.end().await;
    outcome
}

/// Copies a store that is not in use, and writes nothing to it.
pub(crate) async fn restore(from: &StoreConfig, to: &StoreConfig) -> Result<Copied, StoreError> {
    copy(from, Purpose::Read, to).await
}

async fn copy(
    from: &StoreConfig,
    purpose: Purpose,
    to: &StoreConfig,
) -> Result<Copied, StoreError> {
    let source = Store::on(Database::connect(from, purpose).await?, from)?;
    let outcome = async {
        source.check_complete().await?;
        source.check_blobs_fit_rows().await?;
        let target = Store::on(Database::connect(to, Purpose::Create).await?, to)?;
        let outcome = source.copy_if_empty(&target).await;
        target.database.close().await;
        outcome
    };
    let outcome = outcome.await;
    source.database.close().await;
    outcome
}

impl Store {
    async fn copy_if_empty(&self, target: &Self) -> Result<Copied, StoreError> {
        if target.database.version().await? > 0 || target.are_blobs_in_use().await? {
            return Err(StoreError::Misconfigured(
                "the destination holds a store already, or part of one; give an empty one",
            ));
        }
        let version = self.database.version().await?;
        target.while_incomplete(self.copy_to(target, version)).await
    }

    async fn copy_to(&self, target: &Self, version: usize) -> Result<Copied, StoreError> {
        let timeout = target.database.timeout;
        let begin = target.database.begin(target.database.dialect.begin_exclusive);
        let mut rows = within("database", timeout, begin).await?;
        within("database", TABLE_TIMEOUT, target.database.migrate(&mut rows, version)).await?;

        let begin = self.database.begin(self.database.dialect.begin_snapshot);
        let mut snapshot = within("database", timeout, begin).await?;
        for (table, _) in TABLES.iter().filter(|&&(_, since)| since <= version) {
            within("database", TABLE_TIMEOUT, copy_table(table, &mut snapshot, &mut rows)).await?;
        }
        drop(snapshot);
        // Uploads in progress, and blobs that wait for the sweeper, are left behind.
        let delete = query("DELETE FROM blobs WHERE expires IS NOT NULL").execute(&mut *rows);
        within("database", TABLE_TIMEOUT, delete).await?;

        let mut copied = Copied::default();
        for role in Role::KEPT {
            let select = query_as("SELECT name, place, size FROM blobs WHERE role = $1");
            let select = select.bind(role.name()).fetch_all(&mut *rows);
            for row in within("database", TABLE_TIMEOUT, select).await? {
                self.copy_blob(Blob::from_row(role, row), target, &mut copied).await?;
            }
        }
        within("database", TABLE_TIMEOUT, rows.commit()).await?;
        Ok(copied)
    }

    async fn copy_blob(
        &self,
        blob: Blob,
        target: &Self,
        copied: &mut Copied,
    ) -> Result<(), StoreError> {
        match self.read_blob(&blob).await {
            Ok(bytes) => {
                target.objects.put(&blob.name, bytes).await?;
                copied.blobs += 1;
                copied.bytes += blob.size;
            }
            // Without its checkpoint a job only starts over.
            Err(StoreError::Damaged(_)) if blob.role == Role::Checkpoint => {}
            Err(StoreError::Damaged(_)) => copied.damaged.push(blob.name),
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// Keeps the sweeper waiting for as long as it is renewed.
struct BackupLease {
    database: Database,
    id: String,
}

impl BackupLease {
    async fn renew(&self) -> Result<(), StoreError> {
        let upsert = query(
            "INSERT INTO backups SELECT $1, now + $2 FROM clock WHERE true
             ON CONFLICT (id) DO UPDATE SET lease_end = excluded.lease_end",
        );
        self.database.execute(upsert.bind(&self.id).bind(LEASE.as_millis() as i64)).await.map(drop)
    }

    async fn keep_renewing(&self) -> Result<Infallible, StoreError> {
        loop {
            tokio::time::sleep(LEASE / 4).await;
            self.renew().await?;
        }
    }

    /// Ends the lease. If that fails, it runs out by itself.
    async fn end(self) {
        let delete =
            query("DELETE FROM backups WHERE id = $1 OR lease_end < (SELECT now FROM clock)");
        let _ = self.database.execute(delete.bind(&self.id)).await;
        self.database.close().await;
    }
}

async fn copy_table(
    table: &str,
    from: &mut Transaction,
    to: &mut Transaction,
) -> Result<(), StoreError> {
    let mut rows = query(AssertSqlSafe(format!("SELECT * FROM {table}"))).fetch(&mut **from);
    while let Some(row) = rows.try_next().await? {
        insert(table, &row)?.execute(&mut **to).await?;
    }
    Ok(())
}

/// Every column is text or an integer. A null is written out, as a bound one needs a type.
fn insert(table: &str, row: &AnyRow) -> Result<Statement, StoreError> {
    let mut bound = Vec::new();
    let mut values = Vec::new();
    for column in 0..row.len() {
        if row.try_get_raw(column)?.is_null() {
            values.push("NULL".to_owned());
        } else {
            bound.push(column);
            values.push(format!("${}", bound.len()));
        }
    }
    let insert =
        query(AssertSqlSafe(format!("INSERT INTO {table} VALUES ({})", values.join(", "))));
    bound.into_iter().try_fold(insert, |insert, column| match row.try_get::<String, _>(column) {
        Ok(text) => Ok(insert.bind(text)),
        Err(_) => Ok(insert.bind(row.try_get::<i64, _>(column)?)),
    })
}

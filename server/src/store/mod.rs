//! What outlives a coordinator: rows in SQLite or PostgreSQL, and blobs in a folder or in S3.

mod blobs;
mod credentials;
mod jobs;
mod keys;
mod objects;
mod queue;

use std::error::Error;
use std::io;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::any::AnyPoolOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Any, AnyPool, ConnectOptions, Executor};

pub(crate) use blobs::{Blob, Holder, READ_BYTES, Role};
pub(crate) use credentials::Principal;
pub(crate) use jobs::{Ending, JobRecord, JobState, NewJob, Source, StoredSpec, Summary};
pub(crate) use keys::KeyRecord;
use objects::Objects;
pub(crate) use queue::WorkerRecord;

use crate::config::StoreConfig;

type Transaction = sqlx::Transaction<'static, Any>;

/// Each version's changes to the one before.
const MIGRATIONS: [&str; 1] = [include_str!("schema-1.sql")];

/// The stores of one cluster.
#[derive(Clone, Debug)]
pub(crate) struct Store {
    pool: AnyPool,
    objects: Objects,
}

/// Why the stores could not do something.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("the blob store failed: {0}")]
    Objects(#[from] object_store::Error),
    #[error("the data folder failed: {0}")]
    Folder(#[from] io::Error),
    #[error("the stored {0} is damaged or missing")]
    Damaged(&'static str),
    #[error("a blob took so long to write that it was swept")]
    Swept,
    #[error("the store has version {actual}, and this release knows up to {}; upgrade it", MIGRATIONS.len())]
    TooNew { actual: i64 },
    #[error("{0}")]
    Misconfigured(&'static str),
}

impl StoreError {
    pub fn is_full(&self) -> bool {
        let mut causes = std::iter::successors(Some(self as &dyn Error), |&error| error.source());
        causes.any(|cause| {
            let is_disk = |error: &io::Error| {
                matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
            };
            // SQLITE_FULL, and PostgreSQL's disk_full.
            let is_database = |error: &sqlx::Error| {
                matches!(
                    error.as_database_error().and_then(|error| error.code()).as_deref(),
                    Some("13" | "53100")
                )
            };
            cause.downcast_ref().is_some_and(is_disk)
                || cause.downcast_ref().is_some_and(is_database)
        })
    }

    /// What a tenant may be told: no path and no address.
    pub fn summary(&self) -> String {
        match self {
            Self::Damaged(_) => self.to_string(),
            _ if self.is_full() => "the server's storage is full".to_owned(),
            _ => "the server's storage failed".to_owned(),
        }
    }
}

/// What differs between the two databases. Every other statement suits both.
struct Dialect {
    connections: u32,
    on_connect: &'static str,
    /// Keeps two coordinators from migrating at once.
    lock: &'static str,
    clock: &'static str,
}

/// One connection, so one writer. Transactions begin with a write, which takes the lock at once.
const SQLITE: Dialect = Dialect {
    connections: 1,
    on_connect: "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON",
    lock: "BEGIN IMMEDIATE",
    clock: "CREATE VIEW IF NOT EXISTS clock AS SELECT CAST(unixepoch('subsec') * 1000 AS INTEGER) AS now",
};

const POSTGRESQL: Dialect = Dialect {
    connections: 8,
    on_connect: "SET idle_in_transaction_session_timeout = '30s'",
    lock: "BEGIN; SELECT pg_advisory_xact_lock(7810)",
    clock: "CREATE OR REPLACE VIEW clock AS SELECT (extract(epoch FROM statement_timestamp()) * 1000)::bigint AS now",
};

impl Store {
    /// Opens the stores, and creates or migrates them if need be.
    pub async fn open(config: &StoreConfig) -> Result<Self, StoreError> {
        let folder = config.folder()?;
        create_private(&folder)?;
        let (url, dialect) = match &config.database {
            Some(url) if url.starts_with("postgres") => (url.clone(), &POSTGRESQL),
            Some(_) => return Err(StoreError::Misconfigured("--database takes a postgres:// URL")),
            None => {
                let file = SqliteConnectOptions::new().filename(folder.join("veilhash.sqlite"));
                (file.create_if_missing(true).to_url_lossy().to_string(), &SQLITE)
            }
        };
        sqlx::any::install_default_drivers();
        let pool = AnyPoolOptions::new()
            .max_connections(dialect.connections)
            .acquire_timeout(std::time::Duration::from_secs(10))
            .after_connect(move |connection, _| {
                Box::pin(async move { connection.execute(dialect.on_connect).await.map(drop) })
            })
            .connect(&url)
            .await?;
        migrate(&pool, dialect).await?;
        Ok(Self { pool, objects: Objects::open(config, &folder)? })
    }
}

async fn migrate(pool: &AnyPool, dialect: &Dialect) -> Result<(), StoreError> {
    let mut transaction = pool.begin_with(dialect.lock).await?;
    transaction.execute("CREATE TABLE IF NOT EXISTS versions (version BIGINT PRIMARY KEY)").await?;
    let actual: i64 =
        sqlx::query_scalar("SELECT count(*) FROM versions").fetch_one(&mut *transaction).await?;
    let pending = MIGRATIONS.get(actual as usize..).ok_or(StoreError::TooNew { actual })?;
    if actual == 0 {
        transaction.execute(dialect.clock).await?;
    }
    for (version, migration) in (actual + 1..).zip(pending) {
        transaction.execute(*migration).await?;
        sqlx::query("INSERT INTO versions VALUES ($1)")
            .bind(version)
            .execute(&mut *transaction)
            .await?;
    }
    Ok(transaction.commit().await?)
}

/// Creates a folder that only its owner can enter, unless it exists.
pub(crate) fn create_private(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our types serialise")
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, StoreError> {
    serde_json::from_str(text).map_err(|_| StoreError::Damaged("row"))
}

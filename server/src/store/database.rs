//! The connection to SQLite or PostgreSQL: opening it, migrating it, and bounding every wait on it.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sqlx::any::{AnyArguments, AnyConnectOptions, AnyPoolOptions, AnyRow};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{
    Any, AnyConnection, AnyPool, AssertSqlSafe, ConnectOptions, Connection, Executor, FromRow,
    query,
};

use super::{StoreError, create_private, within};
use crate::config::StoreConfig;
use crate::lock;

pub(super) type Statement = sqlx::query::Query<'static, Any, AnyArguments>;
pub(super) type Transaction = sqlx::Transaction<'static, Any>;

const SQLITE_FILE: &str = "veilhash.sqlite";

/// Each version's changes to the one before. Released versions count the rows of `versions` to
/// refuse a newer store, so that table cannot give way to a library's own.
const MIGRATIONS: [&str; 3] =
    [include_str!("schema-1.sql"), include_str!("schema-2.sql"), include_str!("schema-3.sql")];

/// The version of the store that this release writes.
const VERSION: usize = MIGRATIONS.len();

/// How long a migration may take, as it may build an index over every job.
const MIGRATION_TIMEOUT: Duration = Duration::from_secs(600);

/// How many short statements may share one `--database-timeout`.
const STATEMENTS_PER_TIMEOUT: usize = 200;

/// What differs between the two databases. Every other statement suits both.
#[derive(Debug)]
pub(super) struct Dialect {
    /// Whether the database is another process, whose connections can go silent.
    is_remote: bool,
    connections: u32,
    /// Sets a new connection up, given the timeout in milliseconds.
    on_connect: fn(u128) -> String,
    /// Begins a transaction that may take long, and that keeps other migrations out.
    pub begin_exclusive: &'static str,
    /// Begins a transaction that may take long, and sees the rows as they were at its first read.
    pub begin_snapshot: &'static str,
    /// Counts the tables named `versions`.
    has_versions: &'static str,
    /// Creates the view that gives the time in milliseconds since 1970.
    clock: &'static str,
}

/// One connection, so one writer. Transactions begin with a write, which takes the lock at once.
const SQLITE: Dialect = Dialect {
    is_remote: false,
    connections: 1,
    on_connect: |_| {
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON".to_owned()
    },
    begin_exclusive: "BEGIN IMMEDIATE",
    begin_snapshot: "BEGIN",
    has_versions: "SELECT count(*) FROM sqlite_schema WHERE name = 'versions'",
    clock: "CREATE VIEW IF NOT EXISTS clock AS SELECT CAST(unixepoch('subsec') * 1000 AS INTEGER) AS now",
};

const POSTGRESQL: Dialect = Dialect {
    is_remote: true,
    connections: 8,
    // A transaction that we have given up on must not keep its locks.
    on_connect: |timeout| {
        format!("SET idle_in_transaction_session_timeout = {timeout}; SET lock_timeout = {timeout}")
    },
    begin_exclusive:
        "BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL lock_timeout = 0;
        SELECT pg_advisory_xact_lock(7810)",
    begin_snapshot: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0",
    has_versions: "SELECT count(to_regclass('versions'))",
    clock: "CREATE OR REPLACE VIEW clock AS SELECT (extract(epoch FROM statement_timestamp()) * 1000)::bigint AS now",
};

/// What a database is opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// To write, in a store that is made if there is none.
    Create,
    /// To write, in a store that exists.
    Write,
    /// To read a store that nothing else uses, and that may be on a read-only volume.
    Read,
}

/// A store's rows. Clones share their connections.
#[derive(Clone, Debug)]
pub(crate) struct Database {
    /// Replaced when a wait times out, as every connection in it may then be dead.
    pool: Arc<Mutex<Arc<AnyPool>>>,
    pub(super) dialect: &'static Dialect,
    pub(super) timeout: Duration,
}

impl Database {
    /// Connects, and creates the tables or brings them to this release's version.
    pub async fn create(config: &StoreConfig) -> Result<Self, StoreError> {
        let database = Self::connect(config, Purpose::Create).await?;
        database.upgrade().await?;
        Ok(database)
    }

    /// Connects to a store of this release's version. An older release may still be using any other.
    pub async fn open(config: &StoreConfig) -> Result<Self, StoreError> {
        let database = Self::connect(config, Purpose::Write).await?;
        match database.version().await? {
            VERSION => Ok(database),
            actual => Err(StoreError::TooOld { actual }),
        }
    }

    /// Creates the tables, or brings them to this release's version.
    pub(super) async fn upgrade(&self) -> Result<(), StoreError> {
        let migration = async {
            let mut transaction = self.begin(self.dialect.begin_exclusive).await?;
            self.migrate(&mut transaction, VERSION).await?;
            Ok::<_, StoreError>(transaction.commit().await?)
        };
        within("database", MIGRATION_TIMEOUT, migration).await
    }

    /// Connects, and leaves the tables as they are.
    pub(super) async fn connect(
        config: &StoreConfig,
        purpose: Purpose,
    ) -> Result<Self, StoreError> {
        let (url, dialect, place) = match &config.database {
            Some(url) if url.starts_with("postgres") => {
                (url.clone(), &POSTGRESQL, "that database".to_owned())
            }
            Some(_) => return Err(StoreError::Misconfigured("--database takes a postgres:// URL")),
            None => {
                let folder = config.folder()?;
                (sqlite_url(&folder, purpose)?, &SQLITE, folder.display().to_string())
            }
        };
        sqlx::any::install_default_drivers();
        let timeout = config.database_timeout;
        let set_up = move || match purpose {
            Purpose::Read => AssertSqlSafe("SELECT 1".to_owned()),
            _ => AssertSqlSafe((dialect.on_connect)(timeout.as_millis())),
        };
        let pool = AnyPoolOptions::new()
            .max_connections(dialect.connections)
            .acquire_timeout(timeout)
            .after_connect(move |connection, _| {
                Box::pin(async move { connection.execute(set_up()).await.map(drop) })
            })
            .connect_lazy(&url)?;
        let database = Self { pool: Arc::new(Mutex::new(Arc::new(pool))), dialect, timeout };
        match database.version().await {
            Ok(0) if purpose != Purpose::Create => Err(StoreError::NoStore(place)),
            Ok(_) => Ok(database),
            // A pool tries until its time is up, and does not say why it failed. One connection does.
            Err(error @ StoreError::TimedOut { .. }) => {
                let connect = async { AnyConnection::connect(&url).await?.execute(set_up()).await };
                within("database", timeout, connect).await.and(Err(error))
            }
            Err(error) => Err(error),
        }
    }

    /// Closes the connections. SQLite then moves its write-ahead log into the database's file.
    pub async fn close(&self) {
        let pool = self.pool();
        let _ = tokio::time::timeout(self.timeout, pool.close()).await;
    }

    /// Runs one statement, and tells how many rows it changed.
    pub(super) async fn execute(&self, statement: Statement) -> Result<u64, StoreError> {
        self.run(|pool| async move { Ok(statement.execute(&pool).await?.rows_affected()) }).await
    }

    /// Runs one statement, and gives its rows.
    pub(super) async fn rows(&self, statement: Statement) -> Result<Vec<AnyRow>, StoreError> {
        self.run(|pool| async move { Ok(statement.fetch_all(&pool).await?) }).await
    }

    /// Runs one statement, and gives its rows as tuples.
    pub(super) async fn tuples<T>(&self, statement: Statement) -> Result<Vec<T>, StoreError>
    where
        T: for<'row> FromRow<'row, AnyRow>,
    {
        Ok(self.rows(statement).await?.iter().map(T::from_row).collect::<Result<_, _>>()?)
    }

    /// Runs one statement, and gives its only column.
    pub(super) async fn column<T>(&self, statement: Statement) -> Result<Vec<T>, StoreError>
    where
        (T,): for<'row> FromRow<'row, AnyRow>,
    {
        Ok(self.tuples(statement).await?.into_iter().map(|(value,)| value).collect())
    }

    /// Runs one statement that gives a count or a sum.
    pub(super) async fn count(&self, statement: Statement) -> Result<u64, StoreError> {
        Ok(self.column::<i64>(statement).await?.iter().sum::<i64>() as u64)
    }

    /// Runs a few statements, and gives up after `--database-timeout`.
    pub(super) async fn run<T, Work>(
        &self,
        work: impl FnOnce(AnyPool) -> Work,
    ) -> Result<T, StoreError>
    where
        Work: Future<Output = Result<T, StoreError>>,
    {
        self.run_many(0, work).await
    }

    /// Runs about so many statements, with more time for more of them.
    pub(super) async fn run_many<T, Work>(
        &self,
        statements: usize,
        work: impl FnOnce(AnyPool) -> Work,
    ) -> Result<T, StoreError>
    where
        Work: Future<Output = Result<T, StoreError>>,
    {
        let pool = self.pool();
        let timeout = self.timeout * (1 + statements / STATEMENTS_PER_TIMEOUT) as u32;
        let outcome = match within("database", timeout, work(AnyPool::clone(&pool))).await {
            Err(StoreError::Database(sqlx::Error::PoolTimedOut)) => {
                Err(StoreError::TimedOut { what: "database", timeout: self.timeout })
            }
            outcome => outcome,
        };
        if self.dialect.is_remote && matches!(outcome, Err(StoreError::TimedOut { .. })) {
            self.replace(&pool);
        }
        outcome
    }

    /// Begins a transaction that outlasts one timeout. The caller bounds its statements.
    pub(super) async fn begin(&self, statement: &'static str) -> Result<Transaction, StoreError> {
        Ok(self.pool().begin_with(statement).await?)
    }

    /// How many migrations the tables have had. Zero if there are no tables.
    pub(super) async fn version(&self) -> Result<usize, StoreError> {
        if self.count(query(self.dialect.has_versions)).await? == 0 {
            return Ok(0);
        }
        match self.count(query("SELECT count(*) FROM versions")).await? as usize {
            actual if actual > VERSION => Err(StoreError::TooNew { actual, known: VERSION }),
            actual => Ok(actual),
        }
    }

    /// Creates or migrates the tables, up to `version`, in an exclusive transaction.
    pub(super) async fn migrate(
        &self,
        transaction: &mut Transaction,
        version: usize,
    ) -> Result<(), StoreError> {
        let create = "CREATE TABLE IF NOT EXISTS versions (version BIGINT PRIMARY KEY)";
        transaction.execute(create).await?;
        let count = sqlx::query_scalar::<_, i64>("SELECT count(*) FROM versions");
        let actual = count.fetch_one(&mut **transaction).await? as usize;
        let pending =
            MIGRATIONS.get(actual..version).ok_or(StoreError::TooNew { actual, known: VERSION })?;
        if actual == 0 {
            transaction.execute(self.dialect.clock).await?;
        }
        for (number, migration) in (actual as i64 + 1..).zip(pending) {
            transaction.execute(*migration).await?;
            let insert = query("INSERT INTO versions VALUES ($1)").bind(number);
            insert.execute(&mut **transaction).await?;
        }
        Ok(())
    }

    fn pool(&self) -> Arc<AnyPool> {
        Arc::clone(&lock(&self.pool))
    }

    /// Starts a new pool, unless another wait already has. A pool pings each connection that comes
    /// back to it, without a deadline, so silent ones would fill it for good.
    fn replace(&self, stale: &Arc<AnyPool>) {
        let mut pool = lock(&self.pool);
        if Arc::ptr_eq(&pool, stale) {
            let address = AnyConnectOptions::clone(&stale.connect_options());
            *pool = Arc::new(stale.options().clone().connect_lazy_with(address));
        }
    }
}

fn sqlite_url(folder: &Path, purpose: Purpose) -> Result<String, StoreError> {
    let file = folder.join(SQLITE_FILE);
    if !file.try_exists()? {
        if purpose != Purpose::Create {
            return Err(StoreError::NoStore(folder.display().to_string()));
        }
        create_private(folder)?;
        // SQLite would let every user read it. Its log files take this file's permissions.
        OpenOptions::new().append(true).create(true).mode(0o600).open(&file)?;
    }
    // The path travels as a URL, which would read a leading `..` as a host and `%41` as `A`.
    let file = file.canonicalize()?;
    let path = file.to_str().ok_or(StoreError::Misconfigured("--data must be valid UTF-8"))?;
    // An immutable database needs no files beside it, but its write-ahead log would be ignored.
    let has_log = Path::new(&format!("{path}-wal")).try_exists()?;
    let options = SqliteConnectOptions::new()
        .filename(path.replace('%', "%25"))
        .read_only(purpose == Purpose::Read)
        .immutable(purpose == Purpose::Read && !has_log);
    Ok(options.to_url_lossy().to_string())
}

//! What outlives a coordinator: rows in SQLite or PostgreSQL, and blobs in a folder or in S3.
//! Every wait on either has a deadline.

mod backup;
mod batch_keys;
mod blobs;
mod coordinators;
mod credentials;
mod database;
mod error;
mod groups;
mod identity;
mod job_record;
mod jobs;
mod keys;
mod objects;
mod queue;
#[cfg(test)]
mod tests;
mod transaction;

use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use backup::{Copied, back_up, restore};
pub(crate) use blobs::{Blob, Holder, Role};
pub(crate) use coordinators::{JobProgress, Renewal, Report, WorkerRecord};
pub(crate) use credentials::Principal;
pub(crate) use database::Database;
use database::{Purpose, Transaction};
pub(crate) use error::{StoreError, within};
pub(crate) use groups::FinishedGroup;
pub(crate) use job_record::{
    Ending, GroupOf, JobFailure, JobRecord, JobState, NewJob, Source, StoredSpec, Summary,
};
pub(crate) use jobs::Stranded;
pub(crate) use keys::KeyRecord;
use objects::Objects;
pub(crate) use objects::PIECE_BYTES;
pub(crate) use queue::{Claim, Requeue, Vacancy};
use transaction::Write;

use crate::config::StoreConfig;

/// The database and the blobs of one cluster.
#[derive(Clone, Debug)]
pub(crate) struct Store {
    pub database: Database,
    objects: Objects,
    /// The identity of both. None while a backup reads or fills them.
    id: Option<Arc<str>>,
    /// How long a blob that has been written waits for a transaction to keep it.
    grace: Duration,
}

impl Store {
    /// Opens the store, and creates or migrates it if need be. Refuses blobs of another store.
    pub async fn open(config: &StoreConfig) -> Result<Self, StoreError> {
        let mut store = Self::on(Database::connect(config, Purpose::Create).await?, config)?;
        if let Err(error) = store.migrate_if_whole().await {
            store.database.close().await;
            return Err(error);
        }
        Ok(store)
    }

    fn on(database: Database, config: &StoreConfig) -> Result<Self, StoreError> {
        Ok(Self {
            database,
            objects: Objects::open(config)?,
            id: None,
            grace: config.upload_lifetime,
        })
    }
}

/// Creates a folder that only its owner can enter, unless it exists.
pub(crate) fn create_private(folder: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our types serialise")
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, StoreError> {
    serde_json::from_str(text).map_err(|_| StoreError::Damaged("row"))
}

fn parse<T: std::str::FromStr>(text: &str) -> Result<T, StoreError> {
    text.parse().map_err(|_| StoreError::Damaged("row"))
}

/// As [`parse`], for a column that is empty where there is no value.
fn parse_if_any<T: std::str::FromStr>(text: &str) -> Result<Option<T>, StoreError> {
    (!text.is_empty()).then(|| parse(text)).transpose()
}

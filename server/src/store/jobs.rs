//! Jobs, as their tenants see them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{Row, query, query_as, query_scalar};
use veilhash_circuit::{Algorithm, Encoding, Request};
use veilhash_keys::{KeyId, ResultFormat};

use super::{Blob, Holder, Store, StoreError, blobs, from_json, to_json};
use veilhash_scheduler::JobId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JobState {
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

impl JobState {
    const NAMES: [(Self, &'static str); 5] = [
        (Self::Queued, "queued"),
        (Self::Running, "running"),
        (Self::Succeeded, "succeeded"),
        (Self::Failed, "failed"),
        (Self::Cancelled, "cancelled"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

/// What a job computes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredSpec {
    pub request: Request,
    pub format: ResultFormat,
    pub sources: Vec<Source>,
}

/// A part that is an earlier job's result.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Source {
    pub part: usize,
    pub job: JobId,
}

/// What never changes of a job's description.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub algorithm: Algorithm,
    pub bootstraps: u64,
    pub log2_failure: f64,
    pub rerandomized: bool,
    pub result: Option<ResultShape>,
}

/// What a job's result holds, for a client to check the file against.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ResultShape {
    pub is_boolean: bool,
    /// In bytes. Zero for a boolean.
    pub length: usize,
    /// None under a native key.
    pub format: Option<ResultFormat>,
}

impl StoredSpec {
    pub fn result_shape(&self) -> ResultShape {
        let is_boolean = self.request.equals.is_some();
        ResultShape {
            is_boolean,
            length: if is_boolean { 0 } else { self.request.result_length() },
            format: (self.request.output == Encoding::Blocks).then_some(self.format),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct JobRecord {
    pub id: JobId,
    pub tenant: String,
    /// Tells a repeated submission from a different one.
    pub fingerprint: String,
    pub key: KeyId,
    pub summary: Summary,
    pub size_class: u32,
    pub checked: bool,
    pub arithmetic: Option<String>,
    pub state: JobState,
    pub done: u64,
    /// How often its next task had failed when it was last put back in the queue.
    pub attempts: u32,
    pub reason: String,
    pub detail: String,
    pub created: i64,
    pub ended: Option<i64>,
}

impl JobRecord {
    pub fn holder(&self) -> Holder {
        Holder::new(&self.tenant, self.id)
    }
}

#[derive(Debug)]
pub(crate) struct NewJob {
    pub id: JobId,
    /// Empty if it has none.
    pub request_id: String,
    pub fingerprint: String,
    pub key: KeyId,
    pub summary: Summary,
    pub checked: bool,
    pub arithmetic: String,
    pub spec: StoredSpec,
    pub parts: Vec<Blob>,
}

/// How a job ends.
#[derive(Clone, Debug)]
pub(crate) enum Ending {
    /// With these files, made by this arithmetic.
    Succeeded(Vec<Blob>, String),
    /// With a constant for programs, and words for people.
    Failed(&'static str, String),
    Cancelled,
}

impl Ending {
    /// For a job that needs a stored value that is damaged.
    pub fn damaged(error: &StoreError) -> Self {
        Self::Failed("STORAGE_DAMAGED", format!("{error}; submit the job again"))
    }

    /// For a job that takes the result of a job that has none.
    pub fn stranded(source: JobId, record: Option<&JobRecord>) -> Self {
        Self::Failed("SOURCE_UNAVAILABLE", Self::why_stranded(source, record))
    }

    pub fn why_stranded(source: JobId, record: Option<&JobRecord>) -> String {
        let fate = match record {
            Some(record) if record.state == JobState::Cancelled => "was cancelled".to_owned(),
            Some(record) => format!("failed: {}", crate::printable(&record.detail, 1000)),
            None => "has expired or was deleted".to_owned(),
        };
        format!("it takes the result of job {source}, which {fate}")
    }

    pub fn state(&self) -> JobState {
        match self {
            Self::Succeeded(..) => JobState::Succeeded,
            Self::Failed(..) => JobState::Failed,
            Self::Cancelled => JobState::Cancelled,
        }
    }
}

/// The bootstraps of a job that counts as short: one block and its conversions.
const SHORT_JOB: u64 = 50_000;

pub(super) fn record(row: &AnyRow) -> Result<JobRecord, StoreError> {
    let text = |column: &str| row.try_get::<String, _>(column);
    let number = |column: &str| row.try_get::<i64, _>(column);
    let (damaged, state) = (|| StoreError::Damaged("row"), text("state")?);
    Ok(JobRecord {
        id: text("id")?.parse().map_err(|_| damaged())?,
        tenant: text("tenant")?,
        fingerprint: text("fingerprint")?,
        key: text("key_id")?.parse().map_err(|_| damaged())?,
        summary: from_json(&text("summary")?)?,
        size_class: number("size_class")? as u32,
        checked: number("quorum")? > 1,
        arithmetic: Some(text("arithmetic")?).filter(|arithmetic| !arithmetic.is_empty()),
        state: JobState::NAMES.iter().find(|(_, name)| *name == state).ok_or_else(damaged)?.0,
        done: number("done")? as u64,
        attempts: number("attempts")? as u32,
        reason: text("reason")?,
        detail: text("detail")?,
        created: number("created")?,
        ended: row.try_get("ended")?,
    })
}

impl Store {
    /// Queues all the jobs, whose parts have been written. If another submission has just taken one
    /// of their request ids it queues none, and gives false.
    pub async fn add_jobs(&self, tenant: &str, jobs: &[NewJob]) -> Result<bool, StoreError> {
        let mut transaction = self.pool.begin().await?;
        for job in jobs {
            let id = job.id.to_string();
            let insert = query(
                "INSERT INTO jobs SELECT $1, $2, nullif($3, ''), $4, $5, $6, $7, $8, $9, 'queued', NULL, 0, 0, '', '', now, NULL
                 FROM clock WHERE true ON CONFLICT DO NOTHING",
            )
            .bind(&id)
            .bind(tenant)
            .bind(&job.request_id)
            .bind(&job.fingerprint)
            .bind(job.key.to_string())
            .bind(to_json(&job.summary))
            .bind(i64::from((1 + job.summary.bootstraps / SHORT_JOB).ilog2()))
            .bind(1 + i64::from(job.checked))
            .bind(&job.arithmetic);
            if insert.execute(&mut *transaction).await?.rows_affected() == 0 {
                return Ok(false);
            }
            query("INSERT INTO specs VALUES ($1, $2)")
                .bind(&id)
                .bind(to_json(&job.spec))
                .execute(&mut *transaction)
                .await?;
            for source in &job.spec.sources {
                let insert = query("INSERT INTO sources VALUES ($1, $2) ON CONFLICT DO NOTHING");
                insert.bind(&id).bind(source.job.to_string()).execute(&mut *transaction).await?;
            }
            blobs::keep(&mut transaction, &job.parts).await?;
        }
        transaction.commit().await?;
        Ok(true)
    }

    pub async fn job(&self, tenant: &str, id: JobId) -> Result<Option<JobRecord>, StoreError> {
        let select = query("SELECT * FROM jobs WHERE tenant = $1 AND id = $2")
            .bind(tenant)
            .bind(id.to_string());
        select.fetch_optional(&self.pool).await?.as_ref().map(record).transpose()
    }

    pub async fn job_by_request_id(
        &self,
        tenant: &str,
        request_id: &str,
    ) -> Result<Option<JobRecord>, StoreError> {
        let select = query("SELECT * FROM jobs WHERE tenant = $1 AND request_id = $2")
            .bind(tenant)
            .bind(request_id);
        select.fetch_optional(&self.pool).await?.as_ref().map(record).transpose()
    }

    pub async fn spec(&self, id: JobId) -> Result<Option<StoredSpec>, StoreError> {
        let select = query_scalar("SELECT spec FROM specs WHERE job = $1").bind(id.to_string());
        select.fetch_optional(&self.pool).await?.map(|spec: String| from_json(&spec)).transpose()
    }

    /// Newest first.
    pub async fn jobs(
        &self,
        tenant: &str,
        before: Option<JobId>,
        limit: usize,
    ) -> Result<Vec<JobRecord>, StoreError> {
        let select =
            query("SELECT * FROM jobs WHERE tenant = $1 AND id < $2 ORDER BY id DESC LIMIT $3")
                .bind(tenant)
                .bind(before.unwrap_or(JobId::max()).to_string())
                .bind(limit as i64);
        select.fetch_all(&self.pool).await?.iter().map(record).collect()
    }

    /// How many jobs are queued and how many running: a tenant's, or everyone's.
    pub async fn unfinished_jobs(&self, tenant: Option<&str>) -> Result<[u64; 2], StoreError> {
        let mut counts = [0; 2];
        for (count, state) in counts.iter_mut().zip([JobState::Queued, JobState::Running]) {
            let select = match tenant {
                Some(tenant) => {
                    query_scalar("SELECT count(*) FROM jobs WHERE tenant = $1 AND state = $2")
                        .bind(tenant)
                }
                None => query_scalar::<_, i64>("SELECT count(*) FROM jobs WHERE state = $1"),
            };
            *count = select.bind(state.name()).fetch_one(&self.pool).await? as u64;
        }
        Ok(counts)
    }

    /// An unfinished job that this one waits for.
    pub async fn awaited_source(&self, id: JobId) -> Result<Option<String>, StoreError> {
        let select = query_scalar(
            "SELECT id FROM sources JOIN jobs ON id = source WHERE job = $1 AND ended IS NULL ORDER BY id LIMIT 1",
        );
        Ok(select.bind(id.to_string()).fetch_optional(&self.pool).await?)
    }

    /// Ends a job and lets go of what it no longer needs, unless it has ended already or, where an
    /// `owner` is named, is not that coordinator's. Tells whether it did.
    pub async fn end_job(
        &self,
        job: &Holder,
        owner: Option<&str>,
        ending: &Ending,
    ) -> Result<bool, StoreError> {
        let (reason, detail, files, arithmetic) = match ending {
            Ending::Succeeded(files, arithmetic) => ("", "", &files[..], arithmetic.as_str()),
            Ending::Failed(reason, detail) => (*reason, detail.as_str(), &[][..], ""),
            Ending::Cancelled => ("", "", &[][..], ""),
        };
        let mut transaction = self.pool.begin().await?;
        let update = query(
            "UPDATE jobs SET state = $1, reason = $2, detail = $3, arithmetic = coalesce(nullif($4, ''), arithmetic),
             owner = NULL, ended = (SELECT now FROM clock)
             WHERE tenant = $5 AND id = $6 AND ended IS NULL AND $7 IN ('', owner)",
        )
        .bind(ending.state().name())
        .bind(reason)
        .bind(detail)
        .bind(arithmetic)
        .bind(&job.tenant)
        .bind(&job.id)
        .bind(owner.unwrap_or_default());
        if update.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(false);
        }
        query("DELETE FROM sources WHERE job = $1")
            .bind(&job.id)
            .execute(&mut *transaction)
            .await?;
        blobs::release(&mut transaction, job, None).await?;
        blobs::keep(&mut transaction, files).await?;
        transaction.commit().await?;
        Ok(true)
    }

    /// Tells whether there was such a job.
    pub async fn delete_job(&self, job: &Holder) -> Result<bool, StoreError> {
        let mut transaction = self.pool.begin().await?;
        let delete =
            query("DELETE FROM jobs WHERE tenant = $1 AND id = $2").bind(&job.tenant).bind(&job.id);
        if delete.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(false);
        }
        blobs::release(&mut transaction, job, None).await?;
        transaction.commit().await?;
        Ok(true)
    }

    /// Deletes some jobs that ended more than `retention` ago, and tells how many.
    pub async fn expire_jobs(&self, retention: Duration) -> Result<usize, StoreError> {
        let select = query_as(
            "SELECT tenant, id FROM jobs WHERE ended <= (SELECT now FROM clock) - $1 LIMIT 256",
        );
        let expired: Vec<(String, String)> =
            select.bind(retention.as_millis() as i64).fetch_all(&self.pool).await?;
        for (tenant, id) in &expired {
            self.delete_job(&Holder::new(tenant, id)).await?;
        }
        Ok(expired.len())
    }
}

//! Jobs, as their tenants see them: adding, finding, ending and deleting them.

use std::time::Duration;

use sqlx::{AnyPool, query};
use veilhash_scheduler::JobId;

use super::database::{Statement, begin_if_changed};
use super::{
    Claim, Ending, Holder, JobRecord, JobState, NewJob, Store, StoreError, StoredSpec, Transaction,
    blobs, from_json, parse, to_json,
};

/// The bootstraps of a job that counts as short: one block and its conversions.
const SHORT_JOB: u64 = 50_000;

/// A queued job that waits for a result that will never come.
#[derive(Clone, Debug)]
pub(crate) struct Stranded {
    pub tenant: String,
    pub job: JobId,
    pub source: JobId,
}

impl Store {
    /// Queues all the jobs, whose parts have been written. If another submission has just taken one
    /// of their request ids it queues none, and gives false.
    pub async fn add_jobs(&self, tenant: &str, jobs: &[NewJob]) -> Result<bool, StoreError> {
        let statements = jobs.iter().map(|job| 2 + job.parts.len() + job.spec.sources.len()).sum();
        let work = |pool: AnyPool| async move {
            let mut transaction = pool.begin().await?;
            for job in jobs {
                if !insert(&mut transaction, tenant, job).await? {
                    return Ok(false);
                }
            }
            transaction.commit().await?;
            Ok(true)
        };
        self.database.run_many(statements, work).await
    }

    pub async fn job(&self, tenant: &str, id: JobId) -> Result<Option<JobRecord>, StoreError> {
        let select = query("SELECT * FROM jobs WHERE tenant = $1 AND id = $2");
        Ok(self.records(select.bind(tenant).bind(id.to_string())).await?.pop())
    }

    pub async fn job_by_request_id(
        &self,
        tenant: &str,
        request_id: &str,
    ) -> Result<Option<JobRecord>, StoreError> {
        let select = query("SELECT * FROM jobs WHERE tenant = $1 AND request_id = $2");
        Ok(self.records(select.bind(tenant).bind(request_id)).await?.pop())
    }

    pub async fn spec(&self, id: JobId) -> Result<Option<StoredSpec>, StoreError> {
        let select = query("SELECT spec FROM specs WHERE job = $1").bind(id.to_string());
        self.database.column(select).await?.pop().map(|spec: String| from_json(&spec)).transpose()
    }

    /// A page of a tenant's jobs, newest first.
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
        self.records(select).await
    }

    /// How many jobs are in a state: a tenant's, or everyone's.
    pub async fn count_jobs(
        &self,
        tenant: Option<&str>,
        state: JobState,
    ) -> Result<u64, StoreError> {
        let count = match tenant {
            Some(tenant) => {
                query("SELECT count(*) FROM jobs WHERE tenant = $1 AND state = $2").bind(tenant)
            }
            None => query("SELECT count(*) FROM jobs WHERE state = $1"),
        };
        self.database.count(count.bind(state.name())).await
    }

    /// An unfinished job that this one waits for.
    pub async fn awaited_source(&self, id: JobId) -> Result<Option<String>, StoreError> {
        let select = query(
            "SELECT id FROM sources JOIN jobs ON id = source WHERE job = $1 AND ended IS NULL ORDER BY id LIMIT 1",
        );
        Ok(self.database.column(select.bind(id.to_string())).await?.pop())
    }

    /// Some stranded jobs: those that take the result of `source`, or of any job.
    pub async fn stranded_jobs(&self, source: Option<JobId>) -> Result<Vec<Stranded>, StoreError> {
        macro_rules! select {
            ($which:literal) => {
                query(concat!(
                    "SELECT later.tenant, job, source FROM sources
                     CROSS JOIN jobs AS later LEFT JOIN jobs AS earlier ON earlier.id = source
                     WHERE later.id = job AND later.state = 'queued'
                     AND coalesce(earlier.state, 'failed') IN ('failed', 'cancelled') ",
                    $which,
                    " LIMIT 256"
                ))
            };
        }
        let select = match source {
            Some(source) => select!("AND source = $1").bind(source.to_string()),
            None => select!(""),
        };
        let stranded = |(tenant, job, source): (String, String, String)| {
            Ok(Stranded { tenant, job: parse(&job)?, source: parse(&source)? })
        };
        self.database.tuples(select).await?.into_iter().map(stranded).collect()
    }

    /// Ends a job and lets go of what it no longer needs, and tells whether it did. It does not if
    /// the job has ended already, or if `fence` names an owner and a claim that no longer hold.
    pub async fn end_job(
        &self,
        job: &Holder,
        fence: Option<(&str, Claim)>,
        ending: &Ending,
    ) -> Result<bool, StoreError> {
        let (reason, detail, files, arithmetic) = match ending {
            Ending::Succeeded { files, arithmetic } => ("", "", &files[..], arithmetic.as_str()),
            Ending::Failed(failure) => (failure.reason, failure.detail.as_str(), &[][..], ""),
            Ending::Cancelled => ("", "", &[][..], ""),
        };
        let (owner, claim) = fence.map_or(("", 0), |(owner, claim)| (owner, claim.number));
        let update = query(
            "UPDATE jobs SET state = $1, reason = $2, detail = $3, arithmetic = coalesce(nullif($4, ''), arithmetic),
             owner = NULL, ended = (SELECT now FROM clock)
             WHERE tenant = $5 AND id = $6 AND ended IS NULL AND ($7 = '' OR owner = $7 AND claim = $8)",
        )
        .bind(ending.state().name())
        .bind(reason)
        .bind(detail)
        .bind(arithmetic)
        .bind(&job.tenant)
        .bind(&job.id)
        .bind(owner)
        .bind(claim as i64);
        self.database
            .run(|pool| async move {
                let Some(mut transaction) = begin_if_changed(&pool, update).await? else {
                    return Ok(false);
                };
                let delete = query("DELETE FROM sources WHERE job = $1").bind(&job.id);
                delete.execute(&mut *transaction).await?;
                blobs::release(&mut transaction, job, None).await?;
                blobs::keep(&mut transaction, files).await?;
                transaction.commit().await?;
                Ok(true)
            })
            .await
    }

    /// Deletes a job, and tells whether there was one.
    pub async fn delete_job(&self, job: &Holder) -> Result<bool, StoreError> {
        let delete = query("DELETE FROM jobs WHERE tenant = $1 AND id = $2");
        self.delete_holder(job, delete.bind(&job.tenant).bind(&job.id)).await
    }

    /// Deletes some jobs that ended more than `retention` ago, and tells how many.
    pub async fn expire_jobs(&self, retention: Duration) -> Result<usize, StoreError> {
        let select = query(
            "SELECT tenant, id FROM jobs WHERE ended <= (SELECT now FROM clock) - $1 LIMIT 256",
        );
        let expired: Vec<(String, String)> =
            self.database.tuples(select.bind(retention.as_millis() as i64)).await?;
        for (tenant, id) in &expired {
            self.delete_job(&Holder::new(tenant, id)).await?;
        }
        Ok(expired.len())
    }

    pub(super) async fn records(&self, select: Statement) -> Result<Vec<JobRecord>, StoreError> {
        self.database.rows(select).await?.iter().map(JobRecord::from_row).collect()
    }
}

/// Adds one job's rows, unless its request id is taken. Tells whether it did.
async fn insert(
    transaction: &mut Transaction,
    tenant: &str,
    job: &NewJob,
) -> Result<bool, StoreError> {
    let id = job.id.to_string();
    let insert = query(
        "INSERT INTO jobs (id, tenant, request_id, fingerprint, key_id, summary, size_class, quorum,
            arithmetic, any_arithmetic, reserved, state, done, attempts, reason, detail, created)
         SELECT $1, $2, nullif($3, ''), $4, $5, $6, $7, $8, $9, $10, $11, 'queued', 0, 0, '', '', now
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
    .bind(&job.arithmetic)
    .bind(i64::from(job.arithmetic.is_empty()))
    .bind(job.reserved as i64);
    if insert.execute(&mut **transaction).await?.rows_affected() == 0 {
        return Ok(false);
    }
    let insert = query("INSERT INTO specs VALUES ($1, $2)").bind(&id).bind(to_json(&job.spec));
    insert.execute(&mut **transaction).await?;
    for source in &job.spec.sources {
        let insert = query("INSERT INTO sources VALUES ($1, $2) ON CONFLICT DO NOTHING");
        insert.bind(&id).bind(source.job.to_string()).execute(&mut **transaction).await?;
    }
    blobs::keep(transaction, &job.parts).await?;
    Ok(true)
}

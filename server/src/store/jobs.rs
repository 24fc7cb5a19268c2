//! Jobs, as their tenants see them: adding, finding, ending and deleting them.

use std::time::Duration;

use sqlx::query;
use veilhash_scheduler::JobId;

use super::database::Statement;
use super::{
    Claim, Ending, Holder, JobRecord, NewJob, Role, Store, StoreError, StoredSpec, Write, blobs,
    from_json, groups, parse, to_json,
};

/// The gates of a job that counts as short: one block and its conversions.
const SHORT_JOB: u64 = 50_000;

/// Holds of a row of `jobs` whose result no unfinished job that has rows takes.
macro_rules! no_rows_read_it {
    () => {
        "NOT EXISTS (SELECT 1 FROM sources JOIN jobs AS later ON later.id = job
            WHERE source = jobs.id AND later.group_count > 0)"
    };
}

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
        let writes = jobs.iter().flat_map(|job| insert(tenant, job)).collect();
        let pages = jobs.iter().map(|job| job.pages).sum();
        Ok(self.database.transact_many(pages, writes).await?.is_some())
    }

    /// A job as its tenant sees it: if it has rows, with the state and the progress of its groups.
    pub async fn job(&self, tenant: &str, id: JobId) -> Result<Option<JobRecord>, StoreError> {
        let select = query(
            "SELECT * FROM jobs WHERE tenant = $1 AND id = $2 UNION ALL SELECT * FROM jobs WHERE parent = $2",
        );
        let records = self.records(Holder::new(tenant, id).bind(select)).await?;
        let (mut job, groups): (Vec<_>, _) =
            records.into_iter().partition(|job| job.group.is_none());
        Ok(job.pop().map(|job| job.with_groups(&groups)))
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
            query("SELECT * FROM jobs WHERE tenant = $1 AND id < $2 AND parent IS NULL ORDER BY id DESC LIMIT $3")
                .bind(tenant)
                .bind(before.unwrap_or(JobId::max()).to_string())
                .bind(limit as i64);
        let mut jobs = Vec::new();
        for job in self.records(select).await? {
            match job.group_count > 0 && job.ended.is_none() {
                true => jobs.extend(self.job(tenant, job.id).await?),
                false => jobs.push(job),
            }
        }
        Ok(jobs)
    }

    /// How many jobs are queued, and how many are running: a tenant's, or everyone's.
    pub async fn count_jobs(&self, tenant: Option<&str>) -> Result<(u64, u64), StoreError> {
        // Groups are counted apart and taken off, so that an index alone answers for a long queue.
        macro_rules! count {
            ($whose:literal) => {
                query(concat!(
                    "SELECT (SELECT count(*) FROM jobs WHERE state IN ('queued', 'running')",
                    $whose,
                    ") - (SELECT count(*) FROM jobs WHERE parent IS NOT NULL",
                    $whose,
                    "), (SELECT count(DISTINCT coalesce(parent, id)) FROM jobs
                         WHERE state = 'running' AND group_count = 0",
                    $whose,
                    ")"
                ))
            };
        }
        let count = match tenant {
            Some(tenant) => count!(" AND tenant = $1").bind(tenant),
            None => count!(""),
        };
        let (unfinished, running): (i64, i64) = self.database.tuples(count).await?.remove(0);
        Ok(((unfinished - running) as u64, running as u64))
    }

    /// How many of its tenant's unfinished jobs go before a job, and the gates that are left of those
    /// on its engine.
    pub async fn jobs_ahead(&self, job: &JobRecord) -> Result<(u64, u64), StoreError> {
        let select = query(
            "SELECT count(*), CAST(coalesce(sum(CASE WHEN engine = $4 AND gates > done THEN gates - done END), 0) AS BIGINT)
             FROM jobs WHERE state IN ('queued', 'running') AND tenant = $1 AND (size_class, id) < ($3, $2) AND parent IS NULL",
        );
        let select =
            job.holder().bind(select).bind(i64::from(job.size_class)).bind(job.engine.to_string());
        let (jobs, gates): (i64, i64) = self.database.tuples(select).await?.remove(0);
        Ok((jobs as u64, gates as u64))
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
    /// the job has ended already, or if `fence` names an owner and a claim that no longer hold. The
    /// claim may be on one of the job's groups.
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
             WHERE tenant = $5 AND id = $6 AND ended IS NULL AND parent IS NULL
             AND ($7 = '' OR $6 = $9 AND owner = $7 AND claim = $8 OR EXISTS (
                SELECT 1 FROM jobs AS started WHERE id = $9 AND parent = $6 AND owner = $7 AND claim = $8))",
        )
        .bind(ending.state().name())
        .bind(reason)
        .bind(detail)
        .bind(arithmetic)
        .bind(&job.tenant)
        .bind(&job.id)
        .bind(owner)
        .bind(claim as i64)
        .bind(fence.map(|(_, claim)| claim.job.to_string()).unwrap_or_default());
        let delete = query("DELETE FROM sources WHERE job = $1").bind(&job.id);
        let last = [Write::Any(delete)].into_iter().chain(blobs::keep(files)).collect();
        self.let_go_if(update, job, last).await
    }

    /// Deletes a job, and tells whether it did. It does not while an unfinished job that has rows
    /// takes its result, as that job has no copy of its own.
    pub async fn delete_job(&self, job: &Holder) -> Result<bool, StoreError> {
        let delete = query(concat!(
            "DELETE FROM jobs WHERE tenant = $1 AND id = $2 AND parent IS NULL AND ",
            no_rows_read_it!()
        ));
        self.let_go_if(job.bind(delete), job, Vec::new()).await
    }

    /// Deletes some jobs that ended more than `retention` ago, and tells how many.
    pub async fn expire_jobs(&self, retention: Duration) -> Result<usize, StoreError> {
        let select = query(concat!(
            "SELECT tenant, id FROM jobs WHERE ended <= (SELECT now FROM clock) - $1 AND ",
            no_rows_read_it!(),
            " LIMIT 256"
        ));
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

    /// If `guard` changes a row, lets go of a job's groups and blobs, and makes the `last` writes.
    /// Tells whether it did.
    async fn let_go_if(
        &self,
        guard: Statement,
        job: &Holder,
        last: Vec<Write>,
    ) -> Result<bool, StoreError> {
        let count = query("SELECT count(*) FROM blobs WHERE tenant = $1 AND holder = $2");
        let blobs = self.database.count(job.bind(count)).await?;
        let mut writes = vec![Write::Guard(guard), blobs::release(job, None)];
        let started = query("SELECT id FROM jobs WHERE parent = $1").bind(&job.id);
        writes.extend(groups::end_claims(self.database.column(started).await?));
        writes.extend(groups::delete_all(job).into_iter().chain(last));
        Ok(self.database.transact_many(blobs, writes).await?.is_some())
    }
}

/// Adds one job's rows, unless its request id is taken.
fn insert(tenant: &str, job: &NewJob) -> Vec<Write> {
    let holder = Holder::new(tenant, job.id);
    let groups = job.spec.groups.as_ref();
    let insert = query(
        "INSERT INTO jobs (tenant, id, request_id, fingerprint, key_id, summary, size_class, quorum,
            arithmetic, any_arithmetic, reserved, engine, gates, group_count, groups_open, batch_key,
            state, done, attempts, reason, detail, created)
         SELECT $1, $2, nullif($3, ''), $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15,
            coalesce((SELECT batch_key FROM keys WHERE tenant = $1 AND id = $5 AND $12 = 'batch'), ''),
            'queued', 0, 0, '', '', now
         FROM clock WHERE true ON CONFLICT DO NOTHING",
    );
    let insert = (holder.bind(insert))
        .bind(&job.request_id)
        .bind(&job.fingerprint)
        .bind(job.key.to_string())
        .bind(to_json(&job.summary))
        .bind(i64::from((1 + job.gates / SHORT_JOB).ilog2()))
        .bind(1 + i64::from(job.checked))
        .bind(&job.arithmetic)
        .bind(i64::from(job.arithmetic.is_empty()))
        .bind(job.reserved as i64)
        .bind(job.engine.to_string())
        .bind(job.gates as i64)
        .bind(groups.map_or(0, |groups| groups.count() as i64))
        .bind(groups.map_or(0, |groups| groups.open_after(0) as i64));
    let spec = query("INSERT INTO specs VALUES ($1, $2)").bind(&holder.id).bind(to_json(&job.spec));
    let mut writes = vec![Write::Guard(insert), Write::Any(spec)];
    writes.extend(job.spec.sources.iter().map(|source| {
        let insert = query("INSERT INTO sources VALUES ($1, $2) ON CONFLICT DO NOTHING");
        Write::Any(insert.bind(&holder.id).bind(source.job.to_string()))
    }));
    writes.extend(blobs::keep(&job.parts));
    writes.extend(groups.map(|_| blobs::keep_all(&holder, Role::Page, job.pages)));
    writes
}

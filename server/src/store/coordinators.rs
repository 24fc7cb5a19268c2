//! What coordinators tell each other through the database: their leases, their workers, and the
//! workers that none of them may use.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sqlx::{AnyPool, query};
use veilhash_keys::EngineKind;
use veilhash_scheduler::{JobId, WorkerState};

use super::queue::fenced;
use super::{Claim, Database, StoreError, from_json, parse, to_json};

/// What a coordinator tells the others of one of its workers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WorkerRecord {
    pub name: String,
    pub backend: String,
    pub arithmetic: String,
    pub threads: u32,
    pub gates_per_second: f64,
    /// Empty if it does not run the batch engine.
    #[serde(default)]
    pub batch_arithmetic: String,
    #[serde(default)]
    pub batch_gates_per_second: f64,
    pub cache_bytes: u64,
    pub state: WorkerState,
}

impl WorkerRecord {
    /// Its arithmetic version and its measured speed on an engine, if it runs that one.
    pub fn on(&self, engine: EngineKind) -> Option<(&str, f64)> {
        let (arithmetic, speed) = match engine {
            EngineKind::Gates => (&self.arithmetic, self.gates_per_second),
            EngineKind::Batch => (&self.batch_arithmetic, self.batch_gates_per_second),
        };
        (!arithmetic.is_empty()).then_some((arithmetic, speed))
    }
}

/// What a coordinator writes whenever it renews its lease.
#[derive(Clone, Debug, Default)]
pub(crate) struct Report {
    pub lease: Duration,
    pub workers: Vec<WorkerRecord>,
    /// In the order of their ids, which is the order in which their rows are locked.
    pub jobs: Vec<JobProgress>,
    /// Workers that were outvoted since the last report, each with the job that it happened on.
    pub outvoted: Vec<(String, JobId)>,
}

/// How far a running job is.
#[derive(Clone, Debug)]
pub(crate) struct JobProgress {
    pub claim: Claim,
    /// How many of its gates are done.
    pub done: u64,
    /// What holds it up, if anything.
    pub detail: String,
}

/// What a coordinator learns whenever it renews its lease.
#[derive(Clone, Debug)]
pub(crate) struct Renewal {
    /// The claims that it still holds.
    pub claims: Vec<Claim>,
    /// The workers of all live coordinators.
    pub workers: Vec<WorkerRecord>,
    /// The names of all workers that are set aside.
    pub set_aside: Vec<String>,
}

impl Database {
    /// Extends a coordinator's lease, and requeues the jobs of those whose leases have passed.
    pub async fn renew(&self, owner: &str, report: &Report) -> Result<Renewal, StoreError> {
        self.run_many(report.jobs.len(), |pool| write_report(pool, owner, report)).await?;
        self.execute(query("DELETE FROM coordinators WHERE lease_end < (SELECT now FROM clock)"))
            .await?;
        let requeue = query(
            "UPDATE jobs SET state = 'queued', owner = NULL, detail = ''
             WHERE state = 'running' AND group_count = 0 AND owner NOT IN (SELECT id FROM coordinators)",
        );
        self.execute(requeue).await?;

        let select = query("SELECT id, claim FROM jobs WHERE state = 'running' AND owner = $1");
        let claims: Vec<(String, i64)> = self.tuples(select.bind(owner)).await?;
        let claim = |(job, number): (String, i64)| {
            Some(Claim { job: parse(&job).ok()?, number: number as u64 })
        };
        Ok(Renewal {
            claims: claims.into_iter().filter_map(claim).collect(),
            workers: self.workers().await?,
            set_aside: self.set_aside().await?.into_iter().map(|(worker, _)| worker).collect(),
        })
    }

    /// Ends a coordinator's lease at once.
    pub async fn resign(&self, owner: &str) -> Result<(), StoreError> {
        self.execute(query("DELETE FROM coordinators WHERE id = $1").bind(owner)).await.map(drop)
    }

    /// The workers of all live coordinators.
    pub async fn workers(&self) -> Result<Vec<WorkerRecord>, StoreError> {
        let select = query(
            "SELECT workers FROM coordinators WHERE lease_end >= (SELECT now FROM clock) ORDER BY id",
        );
        let lists: Vec<String> = self.column(select).await?;
        Ok(lists.iter().map(|list| from_json(list)).collect::<Result<Vec<Vec<_>>, _>>()?.concat())
    }

    /// The workers that are set aside, each with the job that it was outvoted on.
    pub async fn set_aside(&self) -> Result<Vec<(String, String)>, StoreError> {
        self.tuples(query("SELECT worker, job FROM set_aside ORDER BY worker")).await
    }

    /// Lets a worker have tasks again, and tells whether it was set aside.
    pub async fn readmit(&self, worker: &str) -> Result<bool, StoreError> {
        Ok(self.execute(query("DELETE FROM set_aside WHERE worker = $1").bind(worker)).await? > 0)
    }
}

async fn write_report(pool: AnyPool, owner: &str, report: &Report) -> Result<(), StoreError> {
    let mut transaction = pool.begin().await?;
    query(
        "INSERT INTO coordinators SELECT $1, now + $2, $3 FROM clock WHERE true
         ON CONFLICT (id) DO UPDATE SET lease_end = excluded.lease_end, workers = excluded.workers",
    )
    .bind(owner)
    .bind(report.lease.as_millis() as i64)
    .bind(to_json(&report.workers))
    .execute(&mut *transaction)
    .await?;
    for job in &report.jobs {
        let update = query(
            "UPDATE jobs SET done = $4, detail = $5
             WHERE id = $1 AND owner = $2 AND claim = $3 AND (done <> $4 OR detail <> $5)",
        );
        let update = fenced(update, owner, job.claim).bind(job.done as i64).bind(&job.detail);
        update.execute(&mut *transaction).await?;
    }
    for (worker, job) in &report.outvoted {
        let insert = query("INSERT INTO set_aside VALUES ($1, $2) ON CONFLICT DO NOTHING");
        insert.bind(worker).bind(job.to_string()).execute(&mut *transaction).await?;
    }
    Ok(transaction.commit().await?)
}

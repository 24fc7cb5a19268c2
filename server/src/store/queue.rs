//! Jobs, as coordinators see them: each has at most one owner, under a lease.
//!
//! Every write for a running job names its owner, so one whose lease has passed changes nothing.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sqlx::{query, query_as, query_scalar};

use super::jobs::record;
use super::{Blob, Holder, JobRecord, Role, Store, StoreError, blobs, from_json, to_json};
use veilhash_scheduler::{JobId, WorkerState};

/// What a coordinator tells the others of one of its workers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WorkerRecord {
    pub name: String,
    pub backend: String,
    pub arithmetic: String,
    pub threads: u32,
    pub gates_per_second: f64,
    pub cache_bytes: u64,
    pub state: WorkerState,
}

impl Store {
    /// Extends a coordinator's lease, records its jobs' progress, and requeues the jobs of
    /// coordinators whose leases have passed.
    pub async fn renew(
        &self,
        owner: &str,
        lease: Duration,
        workers: &[WorkerRecord],
        progress: &[(JobId, u64)],
    ) -> Result<(), StoreError> {
        let mut transaction = self.pool.begin().await?;
        query(
            "INSERT INTO coordinators SELECT $1, now + $2, $3 FROM clock WHERE true
             ON CONFLICT (id) DO UPDATE SET lease_end = excluded.lease_end, workers = excluded.workers",
        )
        .bind(owner)
        .bind(lease.as_millis() as i64)
        .bind(to_json(&workers))
        .execute(&mut *transaction)
        .await?;
        for (id, done) in progress {
            let update =
                query("UPDATE jobs SET done = $1 WHERE id = $2 AND owner = $3 AND done <> $1");
            update
                .bind(*done as i64)
                .bind(id.to_string())
                .bind(owner)
                .execute(&mut *transaction)
                .await?;
        }
        transaction.commit().await?;

        query("DELETE FROM coordinators WHERE lease_end < (SELECT now FROM clock)")
            .execute(&self.pool)
            .await?;
        query("UPDATE jobs SET state = 'queued', owner = NULL WHERE state = 'running' AND owner NOT IN (SELECT id FROM coordinators)")
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn owned_jobs(&self, owner: &str) -> Result<Vec<JobId>, StoreError> {
        let owned =
            query_scalar("SELECT id FROM jobs WHERE state = 'running' AND owner = $1").bind(owner);
        let owned: Vec<String> = owned.fetch_all(&self.pool).await?;
        Ok(owned.iter().filter_map(|id| id.parse().ok()).collect())
    }

    /// Ends a coordinator's lease at once.
    pub async fn resign(&self, owner: &str) -> Result<(), StoreError> {
        query("DELETE FROM coordinators WHERE id = $1").bind(owner).execute(&self.pool).await?;
        Ok(())
    }

    /// The workers of all live coordinators.
    pub async fn workers(&self) -> Result<Vec<WorkerRecord>, StoreError> {
        let select = query_scalar(
            "SELECT workers FROM coordinators WHERE lease_end >= (SELECT now FROM clock) ORDER BY id",
        );
        let lists: Vec<String> = select.fetch_all(&self.pool).await?;
        Ok(lists.iter().map(|list| from_json(list)).collect::<Result<Vec<Vec<_>>, _>>()?.concat())
    }

    pub async fn tenants_with_queued_jobs(&self) -> Result<Vec<String>, StoreError> {
        Ok(query_scalar("SELECT DISTINCT tenant FROM jobs WHERE state = 'queued'")
            .fetch_all(&self.pool)
            .await?)
    }

    /// Takes the tenant's best queued job below a size class that waits for no other job, and that
    /// `workers` workers of one arithmetic can run.
    pub async fn claim(
        &self,
        owner: &str,
        tenant: &str,
        below_class: u32,
        (arithmetic, workers): (&str, usize),
    ) -> Result<Option<JobRecord>, StoreError> {
        // If two coordinators pick the same job, the second finds that it is no longer queued.
        let update = query(
            "UPDATE jobs SET state = 'running', owner = $1 WHERE state = 'queued' AND id = (
                SELECT id FROM jobs AS candidate
                WHERE state = 'queued' AND tenant = $2 AND size_class < $3 AND arithmetic IN ('', $4) AND quorum <= $5
                AND NOT EXISTS (
                    SELECT 1 FROM sources JOIN jobs AS earlier ON earlier.id = source
                    WHERE job = candidate.id AND earlier.ended IS NULL)
                ORDER BY size_class, id LIMIT 1)
             RETURNING *",
        )
        .bind(owner)
        .bind(tenant)
        .bind(i64::from(below_class))
        .bind(arithmetic)
        .bind(workers as i64);
        update.fetch_all(&self.pool).await?.first().map(record).transpose()
    }

    /// Puts a job back in the queue. Its checkpoint stays, and so does its count of failures.
    pub async fn requeue(&self, owner: &str, id: JobId, attempts: u32) -> Result<(), StoreError> {
        let update = query(
            "UPDATE jobs SET state = 'queued', owner = NULL, detail = '', attempts = $1 WHERE id = $2 AND owner = $3",
        );
        update
            .bind(i64::from(attempts))
            .bind(id.to_string())
            .bind(owner)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Says why a running job is held up.
    pub async fn explain(&self, owner: &str, id: JobId, detail: &str) -> Result<(), StoreError> {
        let update = query("UPDATE jobs SET detail = $1 WHERE id = $2 AND owner = $3");
        update.bind(detail).bind(id.to_string()).bind(owner).execute(&self.pool).await?;
        Ok(())
    }

    /// Replaces a job's checkpoint, which binds the job to the arithmetic that made it.
    pub async fn keep_checkpoint(
        &self,
        owner: &str,
        job: &Holder,
        arithmetic: &str,
        state: Blob,
    ) -> Result<(), StoreError> {
        let mut transaction = self.pool.begin().await?;
        let update =
            query("UPDATE jobs SET arithmetic = $1, attempts = 0 WHERE id = $2 AND owner = $3")
                .bind(arithmetic)
                .bind(&job.id)
                .bind(owner);
        if update.execute(&mut *transaction).await?.rows_affected() == 0 {
            drop(transaction);
            return self.discard(&[state]).await;
        }
        blobs::release(&mut transaction, job, Some(Role::Checkpoint)).await?;
        blobs::keep(&mut transaction, &[state]).await?;
        Ok(transaction.commit().await?)
    }

    /// Keeps a job's own copies of its sources' results, after which the sources may go.
    pub async fn keep_sources(
        &self,
        owner: &str,
        job: &Holder,
        parts: &[Blob],
    ) -> Result<(), StoreError> {
        let mut transaction = self.pool.begin().await?;
        let lock = query("UPDATE jobs SET owner = $2 WHERE id = $1 AND owner = $2")
            .bind(&job.id)
            .bind(owner);
        if lock.execute(&mut *transaction).await?.rows_affected() == 0 {
            drop(transaction);
            return self.discard(parts).await;
        }
        query("DELETE FROM sources WHERE job = $1")
            .bind(&job.id)
            .execute(&mut *transaction)
            .await?;
        blobs::keep(&mut transaction, parts).await?;
        Ok(transaction.commit().await?)
    }

    /// Some queued jobs that wait for a result that will never come: their tenants, their ids, and
    /// the ids of those sources.
    pub async fn stranded_jobs(&self) -> Result<Vec<(String, String, String)>, StoreError> {
        let select = query_as(
            "SELECT later.tenant, job, source FROM sources
             CROSS JOIN jobs AS later LEFT JOIN jobs AS earlier ON earlier.id = source
             WHERE later.id = job AND later.state = 'queued' AND coalesce(earlier.state, 'failed') IN ('failed', 'cancelled')
             LIMIT 256",
        );
        Ok(select.fetch_all(&self.pool).await?)
    }
}

//! Jobs, as coordinators see them: claiming one, saving its progress, and giving it back.
//!
//! Every write for a running job names its owner and its claim. So a write changes nothing once
//! the job has been requeued, even if it arrives late and the same coordinator has the job again.

use std::time::Duration;

use sqlx::query;
use veilhash_scheduler::JobId;

use super::database::Statement;
use super::{Blob, JobRecord, Role, Store, StoreError, Write, blobs, groups};
use crate::engine_of;

/// One period of a coordinator's ownership of a job. Each claim on a job has a higher number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Claim {
    pub job: JobId,
    pub number: u64,
}

/// The kind of job that a coordinator has room for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Vacancy<'a> {
    pub tenant: &'a str,
    /// The job's size class must be lower.
    pub below_class: u32,
    /// The arithmetic version of the workers that would run it.
    pub arithmetic: &'a str,
    /// How many such workers there are.
    pub workers: usize,
}

/// How a job goes back to the queue.
#[derive(Clone, Debug, Default)]
pub(crate) struct Requeue {
    /// How often its next task has failed. None leaves the stored count.
    pub attempts: Option<u32>,
    /// How long nobody may claim it.
    pub delay: Duration,
    /// Why it waits, for its tenant.
    pub detail: String,
}

impl Store {
    pub async fn tenants_with_queued_jobs(&self) -> Result<Vec<String>, StoreError> {
        self.database.column(query("SELECT DISTINCT tenant FROM jobs WHERE state = 'queued'")).await
    }

    /// Claims the shortest, then oldest, queued job that fits and that waits for no other job. Of a job
    /// that has rows, it claims the next group, and binds all its groups to that arithmetic version.
    pub async fn claim(
        &self,
        owner: &str,
        vacancy: Vacancy<'_>,
    ) -> Result<Option<JobRecord>, StoreError> {
        // If two coordinators pick the same job, the second checks the outer condition again.
        // A group that was put back goes before any new one, which keeps the groups in flight few.
        let update = query(
            "UPDATE jobs SET claim = claim + 1,
                state = CASE WHEN claim + 1 < groups_open THEN 'queued' ELSE 'running' END,
                owner = CASE WHEN group_count = 0 THEN $1 END,
                arithmetic = CASE WHEN group_count = 0 THEN arithmetic ELSE $4 END,
                any_arithmetic = CASE WHEN group_count = 0 THEN any_arithmetic ELSE 0 END
             WHERE state = 'queued' AND (any_arithmetic = 1 OR arithmetic IN ('', $4)) AND id = (
                SELECT id FROM jobs AS candidate
                WHERE state = 'queued' AND tenant = $2 AND size_class < $3 AND engine = $6
                AND (any_arithmetic = 1 OR arithmetic IN ('', $4)) AND quorum <= $5
                AND not_before <= (SELECT now FROM clock)
                AND NOT EXISTS (
                    SELECT 1 FROM sources JOIN jobs AS earlier ON earlier.id = source
                    WHERE job = candidate.id AND earlier.ended IS NULL)
                AND NOT EXISTS (SELECT 1 FROM jobs WHERE parent = candidate.id AND owner IS NULL)
                ORDER BY size_class, id LIMIT 1)
             RETURNING *",
        )
        .bind(owner)
        .bind(vacancy.tenant)
        .bind(i64::from(vacancy.below_class))
        .bind(vacancy.arithmetic)
        .bind(vacancy.workers as i64)
        .bind(engine_of(vacancy.arithmetic).to_string());
        let claim = |pool: sqlx::AnyPool| async move {
            let mut transaction = pool.begin().await?;
            let Some(row) = update.fetch_all(&mut *transaction).await?.pop() else {
                return Ok(None);
            };
            let mut job = JobRecord::from_row(&row)?;
            if job.group_count > 0 {
                let group = groups::start(&job, owner).fetch_all(&mut *transaction).await?;
                job = JobRecord::from_row(&group[0])?;
            }
            transaction.commit().await?;
            Ok(Some(job))
        };
        self.database.run(claim).await
    }

    /// Puts a job back in the queue. Its checkpoint stays.
    pub async fn requeue(
        &self,
        owner: &str,
        claim: Claim,
        requeue: &Requeue,
    ) -> Result<(), StoreError> {
        let update = query(
            "UPDATE jobs SET state = 'queued', owner = NULL, attempts = coalesce($4, attempts),
             not_before = (SELECT now FROM clock) + $5, detail = $6
             WHERE id = $1 AND owner = $2 AND claim = $3",
        );
        let update = fenced(update, owner, claim)
            .bind(requeue.attempts.map(i64::from))
            .bind(requeue.delay.as_millis() as i64)
            .bind(&requeue.detail);
        self.database.execute(update).await.map(drop)
    }

    /// Replaces a job's checkpoint, and records the circuit and the arithmetic that made it.
    pub async fn keep_checkpoint(
        &self,
        owner: &str,
        job: &JobRecord,
        circuit: &str,
        arithmetic: &str,
        state: Blob,
    ) -> Result<(), StoreError> {
        let update = query(
            "UPDATE jobs SET circuit = $4, arithmetic = $5, attempts = 0 WHERE id = $1 AND owner = $2 AND claim = $3",
        );
        let update = fenced(update, owner, job.claim()).bind(circuit).bind(arithmetic);
        let release = blobs::release(&job.holder(), Some(Role::Checkpoint));
        self.keep_if(update, Some(release), &[state]).await
    }

    /// Keeps a job's own copies of its sources' results, after which the sources may go.
    pub async fn keep_sources(
        &self,
        owner: &str,
        claim: Claim,
        copies: &[Blob],
    ) -> Result<(), StoreError> {
        let update = query(
            "UPDATE jobs SET reserved = CASE WHEN reserved > $4 THEN reserved - $4 ELSE 0 END
             WHERE id = $1 AND owner = $2 AND claim = $3",
        );
        let bytes: u64 = copies.iter().map(|copy| copy.size).sum();
        let update = fenced(update, owner, claim).bind(bytes as i64);
        let delete = query("DELETE FROM sources WHERE job = $1").bind(claim.job.to_string());
        self.keep_if(update, Some(Write::Any(delete)), copies).await
    }
}

/// Binds a statement's first three parameters to a job's id, its owner and its claim's number.
pub(super) fn fenced(statement: Statement, owner: &str, claim: Claim) -> Statement {
    statement.bind(claim.job.to_string()).bind(owner).bind(claim.number as i64)
}

//! The groups of a job that has rows.
//!
//! A group is a job of its own from when it is first claimed until it ends, so that it has its own
//! claims, checkpoints and retries. Its files then become the whole job's, and its row goes. So the
//! table holds only the groups in flight. Each transaction here locks the whole job's row first.

use sqlx::query;

use super::database::Statement;
use super::queue::fenced;
use super::{
    Blob, Claim, GroupOf, Holder, JobRecord, JobState, Role, Store, StoreError, Write, blobs,
};

/// What a group has made.
#[derive(Debug)]
pub(crate) struct FinishedGroup {
    /// The files that the whole job keeps.
    pub files: Vec<Blob>,
    /// Whether they replace those of all earlier groups.
    pub replaces_files: bool,
    pub gates: u64,
    /// How many groups may start once all that are open now have ended.
    pub next_open: u64,
}

impl Store {
    /// Ends a group of `job`, if its claim holds. If it is the last, the job succeeds. Tells whether
    /// the job did, or gives `None` if the claim is lost.
    pub async fn finish_group(
        &self,
        job: &Holder,
        (owner, claim): (&str, Claim),
        group: &FinishedGroup,
    ) -> Result<Option<bool>, StoreError> {
        let count = query(
            "UPDATE jobs SET groups_done = groups_done + 1, done = done + $2,
                reserved = CASE WHEN reserved > $3 THEN reserved - $3 ELSE 0 END,
                groups_open = CASE WHEN groups_done + 1 = groups_open THEN $4 ELSE groups_open END,
                state = CASE WHEN groups_done + 1 = groups_open THEN 'queued' ELSE state END
             WHERE id = $1 AND ended IS NULL",
        );
        let bytes: u64 = group.files.iter().map(|file| file.size).sum();
        let count = count
            .bind(&job.id)
            .bind(group.gates as i64)
            .bind(bytes as i64)
            .bind(group.next_open as i64);
        let delete = query("DELETE FROM jobs WHERE id = $1 AND owner = $2 AND claim = $3");
        let mut writes = vec![
            Write::Guard(count),
            Write::Guard(fenced(delete, owner, claim)),
            blobs::release(&Holder::new(&job.tenant, claim.job), None),
        ];
        writes.extend(group.replaces_files.then(|| blobs::release(job, None)));
        writes.extend(blobs::keep(&group.files));
        writes.extend(succeed_if_complete(job));
        let rows = if group.replaces_files { group.next_open } else { 0 };
        Ok(self.database.transact_many(rows, writes).await?.map(|ended| ended > 0))
    }
}

impl JobRecord {
    /// The job, with the state and the progress of its groups in flight. It runs while any does.
    pub(super) fn with_groups(mut self, groups: &[Self]) -> Self {
        if self.group_count > 0 && self.ended.is_none() {
            let runs = groups.iter().any(|group| group.state == JobState::Running);
            self.state = if runs { JobState::Running } else { JobState::Queued };
            self.done += groups.iter().map(|group| group.done).sum::<u64>();
            self.detail = groups.iter().map(|group| group.detail.clone()).max().unwrap_or_default();
        }
        self
    }
}

/// Adds the row of the group that a claim on `job` has just started, and gives it.
pub(super) fn start(job: &JobRecord, owner: &str) -> Statement {
    let group = GroupOf { job: job.id, number: job.claims - 1 };
    let insert = query(
        "INSERT INTO jobs (id, owner, group_number, parent, tenant, key_id, summary, size_class, quorum,
            arithmetic, engine, batch_key, gates, created, state, claim, done, attempts, fingerprint, reason, detail)
         SELECT $1, $2, $3, id, tenant, key_id, summary, size_class, quorum,
            arithmetic, engine, batch_key, gates, created, 'running', 1, 0, 0, '', '', ''
         FROM jobs WHERE id = $4 RETURNING *",
    );
    insert
        .bind(group.id().to_string())
        .bind(owner)
        .bind(group.number as i64)
        .bind(job.id.to_string())
}

/// Ends the claims on these groups in the order of their ids. A lease's renewal locks its jobs in that
/// order too, so the two cannot deadlock.
pub(super) fn end_claims(mut groups: Vec<String>) -> Vec<Write> {
    groups.sort_unstable();
    let update = |id| Write::Any(query("UPDATE jobs SET owner = NULL WHERE id = $1").bind(id));
    groups.into_iter().map(update).collect()
}

/// Deletes a job's groups in flight, with their checkpoints.
pub(super) fn delete_all(job: &Holder) -> [Write; 3] {
    [
        // Ends the claims of any that have just started, so that none gains a checkpoint in between.
        query("UPDATE jobs SET owner = NULL WHERE parent = $1").bind(&job.id),
        job.bind(query(
            "UPDATE blobs SET expires = 0 WHERE tenant = $1 AND holder IN (SELECT id FROM jobs WHERE parent = $2)",
        )),
        query("DELETE FROM jobs WHERE parent = $1").bind(&job.id),
    ]
    .map(Write::Any)
}

/// Ends a job whose groups are all done, and lets go of its inputs. The last write tells if it did.
fn succeed_if_complete(job: &Holder) -> [Write; 3] {
    /// The job's id if it is complete, and otherwise null.
    macro_rules! if_complete {
        () => {
            "(SELECT id FROM jobs WHERE tenant = $1 AND id = $2 AND groups_done = group_count)"
        };
    }
    let pages = concat!(
        "UPDATE blobs SET expires = 0 WHERE tenant = $1 AND role = $3 AND holder = ",
        if_complete!()
    );
    let sources = concat!("DELETE FROM sources WHERE job = ", if_complete!());
    let end = concat!(
        "UPDATE jobs SET state = 'succeeded', ended = (SELECT now FROM clock) WHERE id = ",
        if_complete!()
    );
    [job.bind(query(pages)).bind(Role::Page.name()), job.bind(query(sources)), job.bind(query(end))]
        .map(Write::Any)
}

//! Jobs that have rows, in the simulated store. Unlike the real one, it keeps the rows of groups that
//! have ended, so that their results can be checked.

use veilhash_scheduler::JobId;

use super::store::{Row, Tables};
use crate::store::{GroupOf, JobState};

impl Tables {
    pub fn groups_of(&self, job: JobId) -> impl Iterator<Item = &Row> {
        self.jobs.values().filter(move |row| row.record.group.is_some_and(|group| group.job == job))
    }

    /// Whether a job has a group left whose level is open, and none that was put back.
    pub fn may_start_group(&self, job: &Row) -> bool {
        let done = self.groups_in(job.record.id, JobState::Succeeded);
        let open =
            job.levels.iter().find(|&&first| first > done).unwrap_or(&job.record.group_count);
        job.record.claims < *open && self.groups_in(job.record.id, JobState::Queued) == 0
    }

    /// Binds a job to an arithmetic version, and adds the row of its next group.
    pub fn start_group(&mut self, job: JobId, arithmetic: &str) -> JobId {
        let whole = self.row(job);
        let group = GroupOf { job, number: whole.record.claims };
        whole.record.claims += 1;
        whole.record.arithmetic = Some(arithmetic.to_owned());
        whole.record.any_arithmetic = false;
        let mut row = whole.clone();
        row.record.id = group.id();
        row.record.group = Some(group);
        row.record.group_count = 0;
        row.record.claims = 0;
        assert!(self.jobs.insert(group.id(), row).is_none(), "a group started twice");
        group.id()
    }

    /// Ends a job once one of its groups has succeeded, if that was the last.
    pub fn finish_group(&mut self, job: JobId) {
        if self.groups_in(job, JobState::Succeeded) == self.jobs[&job].record.group_count {
            self.row(job).end(JobState::Succeeded);
        }
    }

    /// Ends a job without a result, and its groups in flight with it.
    pub fn end_with_groups(&mut self, job: JobId, state: JobState) {
        let reason = self.jobs[&job].record.reason.clone();
        for row in self.jobs.values_mut() {
            if row.record.whole_job() == job && row.record.ended.is_none() {
                row.record.reason.clone_from(&reason);
                row.end(state);
            }
        }
    }

    fn groups_in(&self, job: JobId, state: JobState) -> u64 {
        self.groups_of(job).filter(|row| row.record.state == state).count() as u64
    }
}

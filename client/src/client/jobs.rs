//! The calls that submit jobs, follow them and fetch their results.

use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::stream;
use veilhash_proto::v1 as api;

use super::{Client, MAX_CIPHERTEXT_BYTES, PAGE_SIZE};
use crate::connection::Stub;
use crate::expectation::{Expectation, Expectations};
use crate::{Error, Hash, Job, JobState, Plaintext};

/// # Jobs
impl Client {
    /// Submits a job, waits for it, and gives its [checked](crate#checking-results) result's file.
    pub async fn hash(&self, hash: Hash) -> Result<Vec<u8>, Error> {
        let (job, expectation) = self.queue(&[hash]).await?.remove(0);
        self.fetch(&job.id, Some(expectation)).await
    }

    /// Queues a job. It is on the server's disk when this returns.
    pub async fn submit(&self, hash: Hash) -> Result<Job, Error> {
        Ok(self.submit_all([hash]).await?.remove(0))
    }

    /// Queues up to 1,000 jobs: all of them, or none.
    pub async fn submit_all(
        &self,
        hashes: impl IntoIterator<Item = Hash>,
    ) -> Result<Vec<Job>, Error> {
        let hashes: Vec<Hash> = hashes.into_iter().collect();
        let remember = |(job, expectation): (Job, Expectation)| {
            self.expectations().insert(&job.id, expectation).map(|()| job)
        };
        self.queue(&hashes).await?.into_iter().map(remember).collect()
    }

    /// Describes a job as it now stands.
    pub async fn job(&self, id: &str) -> Result<Job, Error> {
        let reply = self.call(|mut stub| async move {
            Ok(stub.get_job(api::GetJobRequest { job_id: id.to_owned() }).await?)
        });
        Job::from_reply(reply.await?.into_inner().job)
    }

    /// Lists the caller's jobs, newest first.
    pub async fn jobs(&self) -> Result<Vec<Job>, Error> {
        let jobs = self.all_pages(|mut stub, page_token| async move {
            let request = api::ListJobsRequest { page_size: PAGE_SIZE, page_token };
            let page = stub.list_jobs(request).await?.into_inner();
            Ok((page.jobs, page.next_page_token))
        });
        jobs.await?.into_iter().map(Job::from_reply).collect()
    }

    /// Waits until a job has succeeded, failed or been cancelled. `observe` sees the job as it
    /// stands, and again at each change.
    pub async fn watch(&self, id: &str, observe: impl Fn(&Job)) -> Result<Job, Error> {
        let observe = &observe;
        // The server repeats an unchanged job to keep the call alive, and so does each new call.
        let last_seen = &Mutex::new(None);
        let advances = &AtomicU64::new(0);
        self.connection
            .call(self.retry_timeout, advances, |mut stub| async move {
                let request = api::WatchJobRequest { job_id: id.to_owned() };
                let mut is_first = true;
                let mut reports = stub.watch_job(request).await?.into_inner();
                while let Some(report) = reports.message().await? {
                    // A call that lasts until its second report shows that any outage is over.
                    if !std::mem::take(&mut is_first) {
                        advances.fetch_add(1, Ordering::Relaxed);
                    }
                    let job = Job::from_reply(report.job)?;
                    let previous = lock(last_seen).replace(job.clone());
                    if previous.as_ref() != Some(&job) {
                        observe(&job);
                    }
                    if job.end_time.is_some() {
                        return Ok(job);
                    }
                }
                Err(Error::Connection("the server stopped reporting".to_owned()))
            })
            .await
    }

    /// Waits for a job, and gives its [checked](crate#checking-results) result's file. For many
    /// rows, prefer [`Self::result_rows`], which does not hold the file in memory.
    pub async fn result(&self, id: &str) -> Result<Vec<u8>, Error> {
        let expectation = self.expectations().get(id);
        self.fetch(id, expectation).await
    }

    /// Stops a job, unless it has ended, and describes it as it then stands.
    pub async fn cancel(&self, id: &str) -> Result<Job, Error> {
        let reply = self.call(|mut stub| async move {
            Ok(stub.cancel_job(api::CancelJobRequest { job_id: id.to_owned() }).await?)
        });
        Job::from_reply(reply.await?.into_inner().job)
    }

    /// Stops a job if need be, and deletes it with its result.
    pub async fn delete_job(&self, id: &str) -> Result<(), Error> {
        let reply = self.call(|mut stub| async move {
            Ok(stub.delete_job(api::DeleteJobRequest { job_id: id.to_owned() }).await?)
        });
        reply.await?;
        self.expectations().remove(id);
        Ok(())
    }

    /// Submits a batch, and gives one job for each hash, with what its result must be.
    async fn queue(&self, hashes: &[Hash]) -> Result<Vec<(Job, Expectation)>, Error> {
        let earlier_result = |id: &str| self.known_result(id);
        let expectations: Vec<Expectation> =
            hashes.iter().map(|hash| hash.expectation(earlier_result)).collect::<Result<_, _>>()?;
        let messages = Hash::messages_of(hashes);
        let reply = self.call(|mut stub| {
            let messages = stream::iter(messages.clone());
            async move { Ok(stub.batch_submit_jobs(messages).await?) }
        });
        let jobs = reply.await?.into_inner().jobs;
        if jobs.len() != hashes.len() {
            return Err(Error::BadReply("it does not have one job for each that was submitted"));
        }
        let jobs = jobs.into_iter().zip(expectations);
        jobs.map(|(job, expectation)| Ok((Job::from_reply(job)?, expectation))).collect()
    }

    /// Waits for a job, then downloads and checks its result.
    pub(super) async fn fetch(
        &self,
        id: &str,
        expectation: Option<Expectation>,
    ) -> Result<Vec<u8>, Error> {
        let expectation = self.wait(id, expectation).await?;
        let mut file = Vec::new();
        if expectation.rows.is_some() {
            let mut result = self.fetch_rows(id, expectation).await?;
            result.read_to_end(&mut file).map_err(Error::temporary_file)?;
        } else {
            file = self.download(id, MAX_CIPHERTEXT_BYTES, || Ok(Vec::new())).await?;
            expectation.check(&file).map_err(Error::wrong_result(id))?;
        }
        Ok(file)
    }

    /// Waits for a job to succeed. Gives what is expected of its result, which for another client's
    /// job is what the server says.
    pub(super) async fn wait(
        &self,
        id: &str,
        expectation: Option<Expectation>,
    ) -> Result<Expectation, Error> {
        let job = self.watch(id, |_| {}).await?;
        if job.state != JobState::Succeeded {
            return Err(Error::NoResult(Box::new(job)));
        }
        Ok(expectation.unwrap_or_else(|| Expectation::of_description(&job)))
    }

    /// Downloads a result of at most `limit` bytes. Each attempt writes to a `new_file`.
    pub(super) async fn download<File: Write>(
        &self,
        id: &str,
        limit: u64,
        new_file: impl Fn() -> io::Result<File>,
    ) -> Result<File, Error> {
        let new_file = &new_file;
        let furthest = &AtomicU64::new(0);
        let attempt = |mut stub: Stub| async move {
            let request = api::FetchResultRequest { job_id: id.to_owned() };
            let mut pieces = stub.fetch_result(request).await?.into_inner();
            let mut file = new_file().map_err(Error::temporary_file)?;
            let mut length = 0;
            while let Some(piece) = pieces.message().await? {
                length += piece.chunk.len() as u64;
                if length > limit {
                    return Err(Error::wrong_result(id)("it is longer than any result".to_owned()));
                }
                file.write_all(&piece.chunk).map_err(Error::temporary_file)?;
                furthest.fetch_max(length, Ordering::Relaxed);
            }
            Ok(file)
        };
        self.connection.call(self.retry_timeout, furthest, attempt).await
    }

    /// The result of a job that this client submitted, if it could compute that in the clear.
    pub(crate) fn known_result(&self, id: &str) -> Option<Plaintext> {
        self.expectations().get(id)?.plaintext
    }

    pub(super) fn expectations(&self) -> MutexGuard<'_, Expectations> {
        lock(&self.expectations)
    }
}

/// Locks a mutex whose value stays valid through a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

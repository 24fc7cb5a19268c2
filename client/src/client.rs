//! The service's calls, as methods of [`Client`].

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures::stream;
use veilhash_keys::KeyInfo;
use veilhash_proto::v1 as api;

use crate::connection::{Connection, Stub};
use crate::expectation::{Expectation, Expectations};
use crate::upload::KeyFile;
use crate::{Coordinators, Error, Hash, Job, JobId, JobState, Key, KeyId, Status};

/// More than the size of any ciphertext that the service reads or writes.
pub(crate) const MAX_CIPHERTEXT_BYTES: u64 = 64 << 20;

const PAGE_SIZE: u32 = 1000;
const DEFAULT_RETRY_TIMEOUT: Duration = Duration::from_secs(300);

/// A connection to a Veilhash service. Clones share it.
///
/// Calls outlast a lost connection or a coordinator's restart: they are made again, and a
/// submission never makes two jobs. Results are [checked](crate#checking-results) before they are
/// returned.
#[derive(Clone, Debug)]
pub struct Client {
    connection: Arc<Connection>,
    expectations: Arc<Mutex<Expectations>>,
    retry_timeout: Duration,
}

/// # Connecting
impl Client {
    /// Connects to a server that needs no token, such as one on `http://127.0.0.1:7810`.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        Self::connect_to(Coordinators::new(url, None, None)?).await
    }

    /// Connects to any coordinator of a cluster, with its certificate authority and a token.
    pub async fn connect_to(coordinators: Coordinators) -> Result<Self, Error> {
        Ok(Self {
            connection: Arc::new(Connection::open(coordinators).await?),
            expectations: Arc::new(Mutex::new(Expectations::new())),
            retry_timeout: DEFAULT_RETRY_TIMEOUT,
        })
    }

    /// Sets how long calls keep trying through an outage. The default is five minutes.
    pub fn with_retry_timeout(self, retry_timeout: Duration) -> Self {
        Self { retry_timeout, ..self }
    }

    /// Another name for [`Self::with_retry_timeout`], which release 0.1 documents.
    #[doc(hidden)]
    pub fn with_patience(self, retry_timeout: Duration) -> Self {
        self.with_retry_timeout(retry_timeout)
    }

    /// Describes the workers, and the caller's share of the queue.
    pub async fn status(&self) -> Result<Status, Error> {
        let reply = self
            .call(|mut stub| async move { Ok(stub.get_status(api::GetStatusRequest {}).await?) });
        Ok(Status::from_reply(reply.await?.into_inner()))
    }

    async fn call<T, Call: Future<Output = Result<T, Error>>>(
        &self,
        call: impl Fn(Stub) -> Call,
    ) -> Result<T, Error> {
        self.connection.call(self.retry_timeout, &AtomicU64::new(0), call).await
    }

    /// Joins the pages of a list. `page` takes a page's token, and gives its items and the next token.
    async fn all_pages<T, Page>(&self, page: impl Fn(Stub, String) -> Page) -> Result<Vec<T>, Error>
    where
        Page: Future<Output = Result<(Vec<T>, String), Error>>,
    {
        let mut items = Vec::new();
        let mut token = String::new();
        loop {
            let (more, next) = self.call(|stub| page(stub, token.clone())).await?;
            items.extend(more);
            if next.is_empty() {
                return Ok(items);
            }
            token = next;
        }
    }
}

/// # Keys
impl Client {
    /// Uploads a native evaluation key or a safe-serialised `tfhe-rs` server key, unless the server
    /// has it. An interrupted upload goes on where it stopped. Any other file, such as a secret
    /// key, is refused before a byte is sent.
    pub async fn upload_key(&self, file: impl Into<Bytes>) -> Result<KeyId, Error> {
        self.upload(&KeyFile::of_bytes(file.into())?, &[]).await
    }

    /// Uploads a `tfhe-rs` server key with its `CompactPublicKey`, so that inputs are re-randomised.
    /// The pair has an id of its own.
    pub async fn upload_key_pair(
        &self,
        mut server_key: Vec<u8>,
        public_key: &[u8],
    ) -> Result<KeyId, Error> {
        KeyInfo::check_public_key(public_key)?;
        server_key.extend(public_key);
        self.upload_key(server_key).await
    }

    /// Uploads a key from disk, as [`Self::upload_key`] does or, with a `public_key`, as
    /// [`Self::upload_key_pair`] does. The file is never in memory whole, and one past the server's
    /// limit is refused before it is read.
    pub async fn upload_key_file(
        &self,
        path: impl AsRef<Path>,
        public_key: Option<&[u8]>,
    ) -> Result<KeyId, Error> {
        self.upload(&KeyFile::open(path.as_ref(), public_key)?, &[]).await
    }

    /// Lets values under an uploaded `tfhe-rs` key carry these tags besides the key's own, as values
    /// from before a key's migration do. They replace the tags of an earlier call. An empty list
    /// changes nothing: to accept no other tag again, delete the key and upload it.
    pub async fn accept_tags(
        &self,
        key: KeyId,
        tags: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Key, Error> {
        let message = api::UploadKeyRequest {
            key_id: key.to_string(),
            accepted_tags: tags.into_iter().map(|tag| tag.as_ref().to_vec().into()).collect(),
            ..Default::default()
        };
        // Without the key, the server would take the message for an empty file.
        self.existing_key(key).await?;
        let reply = self.call(|mut stub| {
            let messages = stream::iter([message.clone()]);
            async move { Ok(stub.upload_key(messages).await?) }
        });
        Key::from_reply(reply.await?.into_inner().key)
    }

    /// Describes a key, if the server has it.
    pub async fn key(&self, id: KeyId) -> Result<Option<Key>, Error> {
        match self.existing_key(id).await {
            Err(error) if error.reason() == Some("KEY_NOT_FOUND") => Ok(None),
            key => key.map(Some),
        }
    }

    /// Lists the caller's keys, in the order of their ids.
    pub async fn keys(&self) -> Result<Vec<Key>, Error> {
        let keys = self.all_pages(|mut stub, page_token| async move {
            let request = api::ListKeysRequest { page_size: PAGE_SIZE, page_token };
            let page = stub.list_keys(request).await?.into_inner();
            Ok((page.keys, page.next_page_token))
        });
        keys.await?.into_iter().map(Key::from_reply).collect()
    }

    /// Deletes a key that no unfinished job uses.
    pub async fn delete_key(&self, id: KeyId) -> Result<(), Error> {
        self.call(|mut stub| async move {
            Ok(stub.delete_key(api::DeleteKeyRequest { key_id: id.to_string() }).await.map(drop)?)
        })
        .await
    }

    pub(crate) async fn upload(&self, file: &KeyFile, tags: &[Bytes]) -> Result<KeyId, Error> {
        self.check_key_size(file.size()).await?;
        let id = file.id().await?;
        if self.key(id).await?.is_none() {
            let kept = &AtomicU64::new(0);
            self.connection
                .call(self.retry_timeout, kept, |stub| file.send(stub, id, tags, kept))
                .await?;
        } else if !tags.is_empty() {
            self.accept_tags(id, tags).await?;
        }
        Ok(id)
    }

    /// Asks whether the server takes a key of this size, by resuming a nameless upload at its end.
    /// The server checks the size first, and then refuses the call for lack of the earlier bytes.
    pub(crate) async fn check_key_size(&self, size: u64) -> Result<(), Error> {
        let reply = self.call(|mut stub| async move {
            let message = api::UploadKeyRequest { size, offset: size, ..Default::default() };
            Ok(stub.upload_key(stream::iter([message])).await?)
        });
        match reply.await {
            // Any other refusal is left to the upload itself, which a stored key does not need.
            Err(Error::Refused { reason, .. }) if reason != "TOO_LARGE" => Ok(()),
            reply => reply.map(drop),
        }
    }

    async fn existing_key(&self, id: KeyId) -> Result<Key, Error> {
        let reply = self.call(|mut stub| async move {
            Ok(stub.get_key(api::GetKeyRequest { key_id: id.to_string() }).await?)
        });
        Key::from_reply(reply.await?.into_inner().key)
    }
}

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

    /// Waits for a job, and gives its [checked](crate#checking-results) result's file.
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
        let earlier_result = |id: &str| self.expectations().get(id)?.plaintext;
        let expectations: Vec<Expectation> =
            hashes.iter().map(|hash| hash.expectation(earlier_result)).collect::<Result<_, _>>()?;
        let messages: Vec<_> = hashes.iter().flat_map(Hash::messages).collect();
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
    async fn fetch(&self, id: &str, expectation: Option<Expectation>) -> Result<Vec<u8>, Error> {
        let job = self.watch(id, |_| {}).await?;
        if job.state != JobState::Succeeded {
            return Err(Error::NoResult(Box::new(job)));
        }
        let wrong = |reason| Error::WrongResult { job_id: JobId(id.to_owned()), reason };
        let download = self.call(|mut stub| async move {
            let request = api::FetchResultRequest { job_id: id.to_owned() };
            let mut pieces = stub.fetch_result(request).await?.into_inner();
            let mut file = Vec::new();
            while let Some(piece) = pieces.message().await? {
                file.extend_from_slice(&piece.chunk);
                if file.len() as u64 > MAX_CIPHERTEXT_BYTES {
                    return Err(wrong("it is longer than any result".to_owned()));
                }
            }
            Ok(file)
        });
        let file = download.await?;
        let expectation = expectation.unwrap_or_else(|| Expectation::of_description(&job));
        expectation.check(&file).map_err(wrong)?;
        Ok(file)
    }

    fn expectations(&self) -> MutexGuard<'_, Expectations> {
        lock(&self.expectations)
    }
}

/// Locks a mutex whose value stays valid through a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

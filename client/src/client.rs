//! The service's calls.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream;
use veilhash_keys::{KeyId, KeyInfo};
use veilhash_proto::v1 as api;
use veilhash_runtime::{Coordinators, chunks};

use crate::connection::{Connection, Stub};
use crate::{Error, Hash, Job, JobState, Key, Status};

const PAGE_SIZE: u32 = 1000;

/// A connection to a Veilhash service. Clones share it.
///
/// Calls outlast a lost connection or a coordinator's restart: they are made again, and a
/// submission never makes two jobs.
#[derive(Clone, Debug)]
pub struct Client {
    connection: Arc<Connection>,
    patience: Duration,
}

impl Client {
    /// Connects to a server on loopback, which needs no token.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        Self::connect_to(Coordinators::new(url, None, None)?).await
    }

    /// Connects to any coordinator of a cluster, with its certificate authority and a token.
    pub async fn connect_to(coordinators: Coordinators) -> Result<Self, Error> {
        Ok(Self {
            connection: Arc::new(Connection::open(coordinators).await?),
            patience: Duration::from_secs(300),
        })
    }

    /// Sets how long calls keep trying through an outage. The default is five minutes.
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Uploads a native evaluation key or a safe-serialised `tfhe-rs` server key, unless the server
    /// has it. An interrupted upload goes on where it stopped. Any other file, such as a secret
    /// key, is refused before a byte is sent.
    pub async fn upload_key(&self, file: impl Into<Bytes>) -> Result<KeyId, Error> {
        let file: Bytes = file.into();
        KeyInfo::kind_of_upload(&file)?;
        let id = KeyId::of(&file);
        if self.key(id).await?.is_none() {
            self.call(|stub| upload(stub, id, file.clone())).await?;
        }
        Ok(id)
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

    /// A key, if the server has it.
    pub async fn key(&self, id: KeyId) -> Result<Option<Key>, Error> {
        match self
            .call(|mut stub| async move {
                Ok(stub.get_key(api::GetKeyRequest { key_id: id.to_string() }).await?)
            })
            .await
        {
            Err(error) if error.reason() == Some("KEY_NOT_FOUND") => Ok(None),
            reply => Ok(reply?.into_inner().key),
        }
    }

    /// All keys, by id.
    pub async fn keys(&self) -> Result<Vec<Key>, Error> {
        self.all_pages(|mut stub, page_token| async move {
            let page = stub
                .list_keys(api::ListKeysRequest { page_size: PAGE_SIZE, page_token })
                .await?
                .into_inner();
            Ok((page.keys, page.next_page_token))
        })
        .await
    }

    /// Deletes a key that no unfinished job uses.
    pub async fn delete_key(&self, id: KeyId) -> Result<(), Error> {
        self.call(|mut stub| async move {
            Ok(stub.delete_key(api::DeleteKeyRequest { key_id: id.to_string() }).await.map(drop)?)
        })
        .await
    }

    /// Submits a job, waits for it, and gives its result.
    pub async fn hash(&self, hash: Hash) -> Result<Vec<u8>, Error> {
        self.result(&self.submit(hash).await?.id).await
    }

    /// Queues a job. It is on the server's disk when this returns.
    pub async fn submit(&self, hash: Hash) -> Result<Job, Error> {
        Ok(self.submit_all([hash]).await?.pop().unwrap_or_default())
    }

    /// Queues all of up to 1,000 jobs, or none.
    pub async fn submit_all(
        &self,
        hashes: impl IntoIterator<Item = Hash>,
    ) -> Result<Vec<Job>, Error> {
        let messages =
            hashes.into_iter().map(Hash::into_messages).collect::<Result<Vec<_>, _>>()?.concat();
        self.call(|mut stub| {
            let messages = stream::iter(messages.clone());
            async move { Ok(stub.batch_submit_jobs(messages).await?.into_inner().jobs) }
        })
        .await
    }

    /// A job as it now stands.
    pub async fn job(&self, id: &str) -> Result<Job, Error> {
        let reply = self.call(|mut stub| async move {
            Ok(stub.get_job(api::GetJobRequest { job_id: id.to_owned() }).await?)
        });
        Ok(reply.await?.into_inner().job.unwrap_or_default())
    }

    /// All jobs, newest first.
    pub async fn jobs(&self) -> Result<Vec<Job>, Error> {
        self.all_pages(|mut stub, page_token| async move {
            let page = stub
                .list_jobs(api::ListJobsRequest { page_size: PAGE_SIZE, page_token })
                .await?
                .into_inner();
            Ok((page.jobs, page.next_page_token))
        })
        .await
    }

    /// Waits until a job has ended, one way or another. `observe` sees every change.
    pub async fn watch(&self, id: &str, observe: impl Fn(&Job)) -> Result<Job, Error> {
        let observe = &observe;
        self.call(|mut stub| async move {
            let mut changes =
                stub.watch_job(api::WatchJobRequest { job_id: id.to_owned() }).await?.into_inner();
            while let Some(job) = changes.message().await?.and_then(|change| change.job) {
                observe(&job);
                if job.end_time.is_some() {
                    return Ok(job);
                }
            }
            Err(Error::Connection("the server stopped reporting".to_owned()))
        })
        .await
    }

    /// Waits for a job, and gives its result's file.
    pub async fn result(&self, id: &str) -> Result<Vec<u8>, Error> {
        let job = self.watch(id, |_| {}).await?;
        if job.state() != JobState::Succeeded {
            return Err(Error::NoResult(Box::new(job)));
        }
        self.call(|mut stub| async move {
            let (mut file, mut stream) = (
                Vec::new(),
                stub.fetch_result(api::FetchResultRequest { job_id: id.to_owned() })
                    .await?
                    .into_inner(),
            );
            while let Some(message) = stream.message().await? {
                file.extend_from_slice(&message.chunk);
            }
            Ok(file)
        })
        .await
    }

    /// Stops a job, unless it has ended, and gives it as it then stands.
    pub async fn cancel(&self, id: &str) -> Result<Job, Error> {
        let reply = self.call(|mut stub| async move {
            Ok(stub.cancel_job(api::CancelJobRequest { job_id: id.to_owned() }).await?)
        });
        Ok(reply.await?.into_inner().job.unwrap_or_default())
    }

    /// Stops a job if need be, and deletes it with its result.
    pub async fn delete_job(&self, id: &str) -> Result<(), Error> {
        self.call(|mut stub| async move {
            Ok(stub.delete_job(api::DeleteJobRequest { job_id: id.to_owned() }).await.map(drop)?)
        })
        .await
    }

    /// The workers, and this tenant's share of the queue.
    pub async fn status(&self) -> Result<Status, Error> {
        self.call(|mut stub| async move {
            Ok(stub.get_status(api::GetStatusRequest {}).await?.into_inner())
        })
        .await
    }

    async fn call<T, Call: Future<Output = Result<T, Error>>>(
        &self,
        call: impl FnMut(Stub) -> Call,
    ) -> Result<T, Error> {
        self.connection.call(self.patience, call).await
    }

    /// `page` takes a page's token, and gives its items and the next page's token.
    async fn all_pages<T, Page>(&self, page: impl Fn(Stub, String) -> Page) -> Result<Vec<T>, Error>
    where
        Page: Future<Output = Result<(Vec<T>, String), Error>>,
    {
        let (mut items, mut token) = (Vec::new(), String::new());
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

async fn upload(mut stub: Stub, id: KeyId, file: Bytes) -> Result<(), Error> {
    let (key_id, size) = (id.to_string(), file.len() as u64);
    let received = stub
        .get_key_upload(api::GetKeyUploadRequest { key_id: key_id.clone() })
        .await?
        .into_inner()
        .received_bytes;
    let offset = if received <= size { received } else { 0 };
    let first = api::UploadKeyRequest { key_id, size, offset, ..Default::default() };
    let rest = chunks(file.slice(offset as usize..))
        .map(|chunk| api::UploadKeyRequest { chunk, ..Default::default() });
    stub.upload_key(stream::iter(std::iter::once(first).chain(rest).collect::<Vec<_>>())).await?;
    Ok(())
}

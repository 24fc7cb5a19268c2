//! The service's calls, as methods of [`Client`].

mod jobs;
mod keys;
mod rows;

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use veilhash_proto::v1 as api;

use crate::connection::{Connection, Stub};
use crate::expectation::Expectations;
use crate::{Coordinators, Error, Status};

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

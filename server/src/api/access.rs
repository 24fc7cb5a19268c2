//! Who is calling, and how much they may have in flight.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::Streaming;
use tonic::metadata::MetadataMap;

use super::Refusal;
use crate::config::Limits;
use crate::store::{Principal, Store};

/// The tenant of a server without tokens, and of the first token that `init` makes.
pub(crate) const DEFAULT_TENANT: &str = "default";

/// How long a caller's stream may be silent.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

/// Memory is counted in these units.
const KIB: u64 = 1024;

pub(crate) struct Access {
    store: Store,
    needs_tokens: bool,
    limits: Limits,
    /// Each tenant's streams and memory.
    budgets: Mutex<HashMap<String, [Arc<Semaphore>; 2]>>,
}

/// The token that a call came with. Long calls check it again as they go.
#[derive(Clone)]
pub(crate) struct Token(String);

impl Token {
    pub fn of(metadata: &MetadataMap) -> Self {
        let header =
            metadata.get("authorization").and_then(|value| value.to_str().ok()).unwrap_or_default();
        let token =
            header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        Self(token.map_or("", |(_, token)| token.trim()).to_owned())
    }
}

/// One of a tenant's streams, and the memory that it holds. Both are given back on drop.
pub(crate) struct Allowance {
    _stream: OwnedSemaphorePermit,
    memory: OwnedSemaphorePermit,
    bytes: u64,
    limits: Limits,
}

impl Access {
    pub fn new(store: Store, needs_tokens: bool, limits: Limits) -> Self {
        Self { store, needs_tokens, limits, budgets: Mutex::default() }
    }

    pub async fn tenant(&self, token: &Token) -> Result<String, Refusal> {
        match self.principal(token, Principal::Tenant(DEFAULT_TENANT.to_owned())).await? {
            Principal::Tenant(name) => Ok(name),
            Principal::Worker(_) => Err(Refusal::Unauthenticated),
        }
    }

    /// The name of a worker's credential.
    pub async fn worker(&self, token: &Token) -> Result<String, Refusal> {
        match self.principal(token, Principal::Worker("local".to_owned())).await? {
            Principal::Worker(name) => Ok(name),
            Principal::Tenant(_) => Err(Refusal::Unauthenticated),
        }
    }

    pub fn open_stream(&self, tenant: &str) -> Result<Allowance, Refusal> {
        let limits = self.limits;
        let new = || {
            [limits.max_streams.into(), limits.max_in_flight.0 / KIB]
                .map(|permits| Arc::new(Semaphore::new(permits as usize)))
        };
        let [streams, memory] =
            crate::lock(&self.budgets).entry(tenant.to_owned()).or_insert_with(new).clone();
        let (stream, memory) = streams
            .try_acquire_owned()
            .and_then(|stream| Ok((stream, memory.try_acquire_many_owned(0)?)))
            .map_err(|_| Refusal::Busy)?;
        Ok(Allowance { _stream: stream, memory, bytes: 0, limits })
    }

    async fn principal(
        &self,
        token: &Token,
        without_tokens: Principal,
    ) -> Result<Principal, Refusal> {
        match self.needs_tokens {
            true => self.store.principal(&token.0).await?.ok_or(Refusal::Unauthenticated),
            false => Ok(without_tokens),
        }
    }
}

impl Allowance {
    /// Counts more memory against the tenant.
    pub fn hold(&mut self, bytes: u64) -> Result<(), Refusal> {
        self.bytes += bytes;
        if self.bytes > self.limits.max_in_flight.0 {
            return Err(Refusal::TooLarge { what: "submission", limit: self.limits.max_in_flight });
        }
        let more = (self.bytes / KIB) as usize - self.memory.num_permits();
        let permits = Arc::clone(self.memory.semaphore()).try_acquire_many_owned(more as u32);
        self.memory.merge(permits.map_err(|_| Refusal::Busy)?);
        Ok(())
    }
}

/// The next message of a caller's stream, if it comes in time.
pub(crate) async fn next<T>(stream: &mut Streaming<T>) -> Result<Option<T>, Refusal> {
    Ok(tokio::time::timeout(IDLE_TIMEOUT, stream.message()).await.map_err(|_| Refusal::Idle)??)
}

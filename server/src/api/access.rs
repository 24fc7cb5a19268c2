//! Who is calling, and how much they may have in flight.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::{Request, Streaming};

use super::Refusal;
use crate::config::Limits;
use crate::net::Peer;
use crate::store::{Database, Principal};

/// The tenant of a server without tokens, and of the first token that `init` makes.
pub(crate) const DEFAULT_TENANT: &str = "default";

/// How long a caller's stream may be silent.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

/// Memory is counted in these units.
const KIB: u64 = 1024;

/// How a coordinator decides who gets in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guard {
    /// Callers are admitted by their tokens, over TLS.
    Tokens,
    /// Only the user that the coordinator runs as is admitted, on loopback.
    OwnUser,
    /// Any caller on loopback is admitted.
    None,
}

pub(crate) struct Access {
    database: Database,
    guard: Guard,
    limits: Limits,
    budgets: Mutex<HashMap<String, Budget>>,
}

/// What is left of a tenant's limits.
#[derive(Clone)]
struct Budget {
    streams: Arc<Semaphore>,
    /// The memory that the tenant's streams may still take, in KiB.
    memory: Arc<Semaphore>,
}

/// What a call shows of who made it. Long calls are checked again as they go.
#[derive(Clone)]
pub(crate) struct Caller {
    /// The bearer token, or an empty string if the call has none.
    token: String,
    is_own_user: bool,
}

impl Caller {
    pub fn of<T>(request: &Request<T>) -> Self {
        let header = request.metadata().get("authorization").and_then(|value| value.to_str().ok());
        let bearer = (header.and_then(|header| header.split_once(' ')))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        Self {
            token: bearer.map_or("", |(_, token)| token.trim()).to_owned(),
            is_own_user: request.extensions().get().is_some_and(|peer: &Peer| peer.is_own_user),
        }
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
    pub fn new(database: Database, guard: Guard, limits: Limits) -> Self {
        Self { database, guard, limits, budgets: Mutex::default() }
    }

    /// The name of a client's tenant.
    pub async fn tenant(&self, caller: &Caller) -> Result<String, Refusal> {
        match self.principal(caller, Principal::Tenant(DEFAULT_TENANT.to_owned())).await? {
            Principal::Tenant(name) => Ok(name),
            Principal::Worker(_) => Err(Refusal::Unauthenticated),
        }
    }

    /// The name of a worker's credential.
    pub async fn worker(&self, caller: &Caller) -> Result<String, Refusal> {
        match self.principal(caller, Principal::Worker("local".to_owned())).await? {
            Principal::Worker(name) => Ok(name),
            Principal::Tenant(_) => Err(Refusal::Unauthenticated),
        }
    }

    /// Counts a stream against a tenant, unless it has too many.
    pub fn open_stream(&self, tenant: &str) -> Result<Allowance, Refusal> {
        let limits = self.limits;
        let full = || Budget {
            streams: Arc::new(Semaphore::new(limits.max_streams as usize)),
            memory: Arc::new(Semaphore::new((limits.max_in_flight.0 / KIB) as usize)),
        };
        let budget =
            crate::lock(&self.budgets).entry(tenant.to_owned()).or_insert_with(full).clone();
        Ok(Allowance {
            _stream: budget.streams.try_acquire_owned().map_err(|_| Refusal::Busy)?,
            memory: budget.memory.try_acquire_many_owned(0).map_err(|_| Refusal::Busy)?,
            bytes: 0,
            limits,
        })
    }

    async fn principal(
        &self,
        caller: &Caller,
        without_tokens: Principal,
    ) -> Result<Principal, Refusal> {
        match self.guard {
            Guard::Tokens => {
                self.database.principal(&caller.token).await?.ok_or(Refusal::Unauthenticated)
            }
            Guard::OwnUser if !caller.is_own_user => Err(Refusal::OtherUser),
            Guard::OwnUser | Guard::None => Ok(without_tokens),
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

    /// The bytes that it counts.
    pub fn held(&self) -> u64 {
        self.bytes
    }

    /// Counts memory that is used over and over, and so only where it passes its peak so far.
    pub fn hold_at_least(&mut self, bytes: u64) -> Result<(), Refusal> {
        self.hold(bytes.saturating_sub(self.bytes))
    }
}

/// The next message of a caller's stream, if it comes in time.
pub(crate) async fn next<T>(stream: &mut Streaming<T>) -> Result<Option<T>, Refusal> {
    Ok(tokio::time::timeout(IDLE_TIMEOUT, stream.message()).await.map_err(|_| Refusal::Idle)??)
}

//! A connection that comes back. Every call of the API is safe to repeat, so a call that fails for
//! a passing reason is simply made again, on whichever coordinator answers.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::Mutex;
use veilhash_proto::v1::GetStatusRequest;
use veilhash_proto::v1::veilhash_service_client::VeilhashServiceClient;
use veilhash_runtime::{Authorized, Coordinators};

use crate::Error;

pub(crate) type Stub = VeilhashServiceClient<Authorized>;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// A call that lasted this long was working, so its failure starts a new outage.
const WORKING: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(crate) struct Connection {
    coordinators: Coordinators,
    stub: Mutex<Option<Stub>>,
    turn: AtomicUsize,
}

impl Connection {
    /// Makes one call, so that a wrong address, port or token shows at once.
    pub async fn open(coordinators: Coordinators) -> Result<Self, Error> {
        let connection = Self { coordinators, stub: Mutex::default(), turn: AtomicUsize::new(0) };
        match connection.stub().await?.get_status(GetStatusRequest {}).await.map_err(Error::from) {
            Ok(_) => Ok(connection),
            Err(Error::Connection(reason)) => {
                Err(Error::Connection(format!("{reason}; if it has TLS, use https://")))
            }
            Err(error) => Err(error),
        }
    }

    /// Makes a call until it succeeds, fails for good, or an outage outlasts `patience`.
    pub async fn call<T, Call>(
        &self,
        patience: Duration,
        mut call: impl FnMut(Stub) -> Call,
    ) -> Result<T, Error>
    where
        Call: Future<Output = Result<T, Error>>,
    {
        let mut outage: Option<(Instant, Duration)> = None;
        loop {
            let started = Instant::now();
            let outcome = match self.stub().await {
                Ok(stub) => call(stub).await,
                Err(error) => Err(error),
            };
            let error = match outcome {
                Err(error) if error.is_passing() => error,
                outcome => return outcome,
            };
            let (since, pause) =
                outage.filter(|_| started.elapsed() < WORKING).unwrap_or_else(|| {
                    tracing::warn!("{error}; trying again");
                    (Instant::now(), FIRST_PAUSE)
                });
            if since.elapsed() >= patience {
                return Err(error);
            }
            *self.stub.lock().await = None;
            tokio::time::sleep(pause).await;
            outage = Some((since, LONGEST_PAUSE.min(2 * pause)));
        }
    }

    async fn stub(&self) -> Result<Stub, Error> {
        let mut stub = self.stub.lock().await;
        if let Some(stub) = &*stub {
            return Ok(stub.clone());
        }
        let channel = self.coordinators.connect(self.turn.fetch_add(1, Ordering::Relaxed)).await?;
        Ok(stub.insert(Stub::new(channel)).clone())
    }
}

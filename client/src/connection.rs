//! A connection that outlasts outages. Every call of the API is safe to repeat, so a call that fails
//! for a transient reason is made again, on whichever coordinator answers.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use http::header::CONTENT_TYPE;
use tokio::sync::Mutex;
use tonic::body::Body;
use tower::Service;
use tower::util::MapResult;
use veilhash_proto::v1::GetStatusRequest;
use veilhash_proto::v1::veilhash_service_client::VeilhashServiceClient;
use veilhash_runtime::{Authorized, Coordinators};

use crate::Error;
use crate::error::TransportError;

/// The generated client, over a channel that passes on only gRPC's replies.
pub(crate) type Stub = VeilhashServiceClient<MapResult<Authorized, ReplyFilter>>;
type ReplyFilter =
    fn(Result<HttpReply, tonic::transport::Error>) -> Result<HttpReply, TransportError>;
type HttpReply = <Authorized as Service<http::Request<Body>>>::Response;

/// The pauses between attempts. Jitter keeps the clients of a restarted server from arriving at once.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(1))
    .with_jitter()
    .without_max_times();

/// A call that lasted this long was working, so its failure starts a new outage.
const WORKING_CALL: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(crate) struct Connection {
    coordinators: Coordinators,
    /// The open connection. It is `None` after a failure, until the next call dials again.
    stub: Mutex<Option<Stub>>,
    /// Counts the dials, so that each starts at another coordinator.
    dials: AtomicUsize,
}

impl Connection {
    /// Makes one call, so that a wrong address, port or token shows at once.
    pub async fn open(coordinators: Coordinators) -> Result<Self, Error> {
        let connection = Self { coordinators, stub: Mutex::default(), dials: AtomicUsize::new(0) };
        match connection.stub().await?.get_status(GetStatusRequest {}).await.map_err(Error::from) {
            Ok(_) => Ok(connection),
            Err(Error::Connection(reason)) => {
                Err(Error::Connection(format!("{reason}; if it has TLS, use https://")))
            }
            Err(error) => Err(error),
        }
    }

    /// Makes a call until it succeeds, fails for good, or one outage has lasted for `timeout`.
    pub async fn call<T, Call>(
        &self,
        timeout: Duration,
        mut call: impl FnMut(Stub) -> Call,
    ) -> Result<T, Error>
    where
        Call: Future<Output = Result<T, Error>>,
    {
        let mut outage = None;
        loop {
            let started = Instant::now();
            let error = match async { call(self.stub().await?).await }.await {
                Err(error) if error.is_transient() => error,
                outcome => return outcome,
            };
            outage.take_if(|_| started.elapsed() >= WORKING_CALL);
            let (since, pauses) = outage.get_or_insert_with(|| {
                tracing::warn!("{error}; trying again");
                (Instant::now(), BACKOFF.build())
            });
            let pause = pauses.next().filter(|_| since.elapsed() < timeout).ok_or(error)?;
            *self.stub.lock().await = None;
            tokio::time::sleep(pause).await;
        }
    }

    async fn stub(&self) -> Result<Stub, Error> {
        let mut stub = self.stub.lock().await;
        if let Some(stub) = &*stub {
            return Ok(stub.clone());
        }
        let channel = self.coordinators.connect(self.dials.fetch_add(1, Ordering::Relaxed)).await?;
        Ok(stub.insert(Stub::new(MapResult::new(channel, only_grpc as ReplyFilter))).clone())
    }
}

/// Turns a proxy's own answer into an error that keeps its HTTP status. `tonic` would read the
/// error page as a broken gRPC message, which looks like a lost connection.
fn only_grpc(
    reply: Result<HttpReply, tonic::transport::Error>,
) -> Result<HttpReply, TransportError> {
    let reply = reply?;
    let content_type = reply.headers().get(CONTENT_TYPE).map_or(&[][..], |value| value.as_bytes());
    let is_grpc = reply.headers().contains_key("grpc-status")
        || (reply.status().is_success() && content_type.starts_with(b"application/grpc"));
    if is_grpc { Ok(reply) } else { Err(TransportError::Http(reply.status())) }
}

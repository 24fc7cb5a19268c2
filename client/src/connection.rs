//! A connection that outlasts outages. Every call of the API is safe to repeat, so a call that fails
//! for a transient reason is made again, on whichever coordinator answers.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use futures::channel::mpsc;
use futures::{SinkExt, Stream, TryStreamExt};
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
use crate::retry::retry;

/// The generated client, over a channel that passes on only gRPC's replies.
pub(crate) type Stub = VeilhashServiceClient<MapResult<Authorized, ReplyFilter>>;
type ReplyFilter =
    fn(Result<HttpReply, tonic::transport::Error>) -> Result<HttpReply, TransportError>;
type HttpReply = <Authorized as Service<http::Request<Body>>>::Response;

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

    /// Makes a call, and dials again before each [`retry`] of it.
    pub async fn call<T, Call>(
        &self,
        timeout: Duration,
        advances: &AtomicU64,
        call: impl Fn(Stub) -> Call,
    ) -> Result<T, Error>
    where
        Call: Future<Output = Result<T, Error>>,
    {
        let attempt = || async {
            let outcome = async { call(self.stub().await?).await }.await;
            if outcome.as_ref().is_err_and(Error::is_transient) {
                *self.stub.lock().await = None;
            }
            outcome
        };
        retry(timeout, advances, attempt).await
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

/// Makes a call that sends `messages`, and abandons it if one of them cannot be made.
pub(crate) async fn call_with_stream<Message, Reply, Call>(
    messages: impl Stream<Item = Result<Message, Error>>,
    call: impl FnOnce(mpsc::Receiver<Message>) -> Call,
) -> Result<Reply, Error>
where
    Call: Future<Output = Result<tonic::Response<Reply>, tonic::Status>>,
{
    // A call's stream cannot fail, so a channel lets a failure end the call from outside.
    let (mut sender, receiver) = mpsc::channel(0);
    let feed = async {
        let mut messages = pin!(messages);
        while let Some(message) = messages.try_next().await? {
            if sender.send(message).await.is_err() {
                break;
            }
        }
        sender.close_channel();
        Ok::<_, Error>(())
    };
    tokio::select! {
        reply = call(receiver) => Ok(reply?.into_inner()),
        Err(error) = feed => Err(error),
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

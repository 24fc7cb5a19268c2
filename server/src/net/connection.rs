//! Accepts the connections of a gRPC port. It limits their number, so that the store always has
//! file descriptors, and closes silent ones to make way for others.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::{Stream, stream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::{AbortHandle, JoinSet};
use tonic::transport::server::Connected;

use super::{accept, peer_user, share_of_files};

/// Who is at the other end of a connection.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Peer {
    /// Whether the peer was found to be a process of the user that the coordinator runs as.
    pub is_own_user: bool,
}

pub(crate) struct Connection {
    stream: TcpStream,
    peer: Peer,
    _slot: OwnedSemaphorePermit,
}

/// Connections that have not sent their first byte.
struct Lobby {
    listener: TcpListener,
    waiting: JoinSet<Option<Connection>>,
    /// The connections that are still waiting, oldest first.
    arrivals: VecDeque<AbortHandle>,
    slots: Arc<Semaphore>,
    finds_users: bool,
}

/// A port's connections, each once it has sent its first byte. Their users are looked up if
/// `finds_users`.
pub(crate) fn connections(
    listener: TcpListener,
    finds_users: bool,
) -> impl Stream<Item = io::Result<Connection>> {
    let slots = Arc::new(Semaphore::new(share_of_files(4)));
    let lobby =
        Lobby { listener, waiting: JoinSet::new(), arrivals: VecDeque::new(), slots, finds_users };
    stream::unfold(lobby, |mut lobby| async { Some((Ok(lobby.next().await), lobby)) })
}

impl Lobby {
    async fn next(&mut self) -> Connection {
        loop {
            tokio::select! {
                biased;
                Some(entered) = self.waiting.join_next() => if let Ok(Some(connection)) = entered {
                    return connection;
                },
                stream = accept(&self.listener) => self.admit(stream).await,
            }
        }
    }

    async fn admit(&mut self, stream: TcpStream) {
        let entering = enter(stream, Arc::clone(&self.slots), self.finds_users);
        self.arrivals.retain(|arrival| !arrival.is_finished());
        self.arrivals.push_back(self.waiting.spawn(entering));
        if self.arrivals.len() > share_of_files(16).min(1024) {
            self.arrivals.pop_front().inspect(AbortHandle::abort);
            // Let the aborted connection close before the next one is accepted.
            tokio::task::yield_now().await;
        }
    }
}

async fn enter(stream: TcpStream, slots: Arc<Semaphore>, finds_user: bool) -> Option<Connection> {
    stream.peek(&mut [0]).await.ok().filter(|&bytes| bytes > 0)?;
    stream.set_nodelay(true).ok()?;
    let _slot = slots.acquire_owned().await.ok()?;
    let near = stream.local_addr().ok()?;
    let far = stream.peer_addr().ok()?;
    let is_own_user = finds_user && crate::blocking(move || peer_user::is_own(near, far)).await;
    Some(Connection { stream, peer: Peer { is_own_user }, _slot })
}

impl Connected for Connection {
    type ConnectInfo = Peer;

    fn connect_info(&self) -> Peer {
        self.peer
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, buffers)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

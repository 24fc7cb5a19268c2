//! The coordinator's sockets: accepting connections, telling whose they are, and the probes' HTTP.

mod connection;
mod peer_user;
mod probes;

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpStream};

pub(crate) use connection::{Peer, connections};
pub(crate) use probes::serve_probes;

/// How long to wait after accepting fails, as when the process has no file to spare.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(crate) async fn bind(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(error) => {
                tracing::debug!(%error, "a connection was not accepted");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

/// One `parts`-th of the files that this process may have open.
fn share_of_files(parts: usize) -> usize {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    (limit.unwrap_or(u32::MAX.into()) as usize / parts).max(1)
}

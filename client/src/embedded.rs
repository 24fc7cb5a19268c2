//! A whole service inside the process.

use anyhow::Result;
use tempfile::TempDir;
use tokio::task::JoinHandle;
use veilhash_server::{Config, Server};
use veilhash_worker::{Options, Worker};

use crate::{Catalogue, Client, Coordinators};

/// A coordinator and one worker, on free loopback ports and in a temporary folder. They take native
/// keys, and talk gRPC like any others.
pub struct Embedded {
    server: Server,
    worker: JoinHandle<Result<()>>,
    _folder: TempDir,
}

impl Embedded {
    /// Starts them, and connects a client.
    pub async fn start(catalogue: Catalogue) -> Result<(Self, Client)> {
        let folder = tempfile::Builder::new().prefix("veilhash-").tempdir()?;
        let server =
            Server::start(Config::embedded(&folder.path().join("data")), catalogue, None).await?;
        let coordinator = Coordinators::new(&server.worker_address.to_string(), None, None)?;
        let worker = Worker::new(Options::new(coordinator, catalogue))?;
        let worker = tokio::spawn(async move { worker.run().await });
        let client = Client::connect(&server.client_address.to_string()).await?;
        Ok((Self { server, worker, _folder: folder }, client))
    }

    /// Stops them, and deletes their folder.
    pub async fn stop(self) {
        self.worker.abort();
        self.server.stop().await;
    }
}

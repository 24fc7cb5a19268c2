//! A whole service inside the process.

use std::path::PathBuf;

use tempfile::TempDir;
use tokio::task::JoinHandle;
use veilhash_runtime::describe;
use veilhash_server::{Config, Server};
use veilhash_worker::{Options, Worker};

use crate::{Catalogue, Client, Coordinators, Error};

/// A server and one worker inside this process, on free loopback ports and in a temporary folder.
/// They take native keys only.
pub struct Embedded {
    server: Server,
    worker: JoinHandle<()>,
    options: Options,
    _folder: TempDir,
}

impl Embedded {
    /// Starts the service, and connects a client to it. `catalogue` has the parameter sets that it
    /// accepts: pass [`Catalogue::SECURE`].
    pub async fn start(catalogue: Catalogue) -> Result<(Self, Client), Error> {
        Self::start_with(catalogue, None).await
    }

    /// The same. Given a `program` that acts as the server's child process, it also takes `tfhe-rs`
    /// keys.
    pub(crate) async fn start_with(
        catalogue: Catalogue,
        program: Option<PathBuf>,
    ) -> Result<(Self, Client), Error> {
        let service = Self::launch(catalogue, program).await.map_err(Error::Embedded)?;
        let client = Client::connect(&service.server.client_address.to_string()).await?;
        Ok((service, client))
    }

    /// Fails if this machine lacks the memory for the batch engine. A job on that engine would wait
    /// for ever.
    pub fn check_batch_memory(&self) -> Result<(), Error> {
        self.options.check_batch_memory().map_err(|error| Error::BatchMemory(error.into()))
    }

    /// Stops the service, and deletes its folder.
    pub async fn stop(self) {
        self.worker.abort();
        self.server.stop().await;
    }

    async fn launch(
        catalogue: Catalogue,
        program: Option<PathBuf>,
    ) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        let folder = tempfile::Builder::new().prefix("veilhash-").tempdir()?;
        let server =
            Server::start(Config::embedded(&folder.path().join("data")), catalogue, program)
                .await?;
        let coordinator = Coordinators::new(&server.worker_address.to_string(), None, None)?;
        let options = Options::new(coordinator, catalogue);
        let worker = Worker::new(options.clone())?;
        let worker = tokio::spawn(async move {
            if let Err(error) = worker.run().await {
                tracing::error!("the embedded worker has stopped: {}", describe(&*error));
            }
        });
        Ok(Self { server, worker, options, _folder: folder })
    }
}

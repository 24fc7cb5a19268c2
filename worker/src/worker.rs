//! A worker: its settings, and an executor for each of its back ends.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use bytesize::ByteSize;
use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;
use veilhash_keys::Catalogue;
use veilhash_runtime::Coordinators;

use crate::BackendOption;
use crate::executor::Executor;

/// A worker's settings.
#[derive(Clone, Debug)]
pub struct Options {
    /// The coordinators to dial.
    pub coordinators: Coordinators,
    /// The parameter sets that the worker accepts.
    pub catalogue: Catalogue,
    /// The back end that runs the gates.
    pub backend: BackendOption,
    /// How many threads compute.
    pub threads: NonZeroUsize,
    /// The memory for cached keys. The default depends on the back end.
    pub key_cache: Option<ByteSize>,
    /// The memory that the worker may use. With too little, it does not run the batch engine.
    pub memory: ByteSize,
    /// The worker's name in a coordinator's status.
    pub name: String,
    /// A file that exists while the worker is in a coordinator's pool.
    pub ready_file: Option<PathBuf>,
}

impl Options {
    /// The default settings.
    pub fn new(coordinators: Coordinators, catalogue: Catalogue) -> Self {
        Self {
            coordinators,
            catalogue,
            backend: BackendOption::Auto,
            threads: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            key_cache: None,
            memory: crate::memory::of_this_process(),
            name: format!(
                "{}:{}",
                rustix::system::uname().nodename().to_string_lossy(),
                std::process::id()
            ),
            ready_file: None,
        }
    }
}

/// A worker. Clones are handles to the same one.
#[derive(Clone)]
pub struct Worker {
    executors: Vec<Arc<Executor>>,
    draining: CancellationToken,
}

impl Worker {
    /// Starts the computing threads, and gets the back ends ready.
    pub fn new(mut options: Options) -> Result<Self> {
        let draining = CancellationToken::new();
        let mut executors = Vec::new();
        let mut runs_batch = (options.check_batch_memory())
            .inspect_err(|reason| tracing::warn!(%reason, "running gates alone"))
            .is_ok();
        for backend in options.backend.choose(options.catalogue)? {
            let executor = Executor::new(options.clone(), backend, runs_batch, draining.clone())?;
            executors.push(Arc::new(executor));
            // Only the first executor runs the batch engine, and keeps the ready file.
            runs_batch = false;
            options.ready_file = None;
        }
        Ok(Self { executors, draining })
    }

    /// Works until the worker has drained, its token is refused or a GPU is lost. While no
    /// coordinator answers, it keeps trying.
    pub fn run(&self) -> BoxFuture<'_, Result<()>> {
        // Unboxed, the whole worker would be compiled again in every crate that awaits this.
        Box::pin(async {
            futures::future::try_join_all(self.executors.iter().map(Executor::run)).await?;
            self.executors.iter().try_for_each(|executor| executor.check_alive())
        })
    }

    /// Makes [`Worker::run`] end once the tasks in hand are done.
    pub fn drain(&self) {
        self.draining.cancel();
    }
}

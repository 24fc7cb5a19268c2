//! A worker's life: one session with a coordinator after another.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use bytesize::ByteSize;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};
use veilhash_engine::{BackendChoice, Catalogue};
use veilhash_runtime::{Coordinators, describe};

use crate::cache::Caches;
use crate::session;

const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

/// A worker's settings.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whom to dial.
    pub coordinators: Coordinators,
    /// The parameter sets that it accepts.
    pub catalogue: Catalogue,
    /// What runs the gates.
    pub backend: BackendChoice,
    /// How many threads compute.
    pub threads: NonZeroUsize,
    /// The memory for cached keys.
    pub key_cache: ByteSize,
    /// Its name in the status.
    pub name: String,
    /// A file that exists while it is in a pool.
    pub ready_file: Option<PathBuf>,
}

impl Options {
    /// Room for five or six keys of the largest kinds.
    pub const DEFAULT_KEY_CACHE: ByteSize = ByteSize::gib(2);

    /// The defaults.
    pub fn new(coordinators: Coordinators, catalogue: Catalogue) -> Self {
        Self {
            coordinators,
            catalogue,
            backend: BackendChoice::fastest(),
            threads: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            key_cache: Self::DEFAULT_KEY_CACHE,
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
pub struct Worker(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub options: Options,
    pub pool: rayon::ThreadPool,
    pub caches: Caches,
    pub draining: CancellationToken,
    /// The gates and the seconds of its tasks, with older ones fading.
    recent: Mutex<(f64, f64)>,
}

impl Worker {
    /// Starts its threads.
    pub fn new(options: Options) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(options.threads.get()).build()?;
        let caches = Caches::new(options.key_cache);
        Ok(Self(Arc::new(Shared {
            options,
            pool,
            caches,
            draining: CancellationToken::new(),
            recent: Mutex::default(),
        })))
    }

    /// Works until it has drained, or its token is refused. It waits for a coordinator that is away.
    pub async fn run(&self) -> Result<()> {
        let Shared { options, draining, .. } = &*self.0;
        tracing::info!(name = options.name, backend = %options.backend, threads = options.threads, "starting");
        let mut last_complaint = String::new();
        // Starting from a random coordinator spreads a pool over them.
        for turn in
            std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0) as u16 as usize..
        {
            let complaint = match session::attend(&self.0, turn).await {
                _ if draining.is_cancelled() => break,
                Ok(()) => "the coordinator is stopping".to_owned(),
                Err(error) => match error.downcast_ref::<Status>() {
                    Some(status) if status.code() == Code::Unauthenticated => {
                        bail!("{}; give a worker's token", status.message())
                    }
                    Some(status) => status.message().to_owned(),
                    None => describe(error.as_ref()),
                },
            };
            if complaint != std::mem::replace(&mut last_complaint, complaint.clone()) {
                tracing::warn!(reason = complaint, "waiting for a coordinator");
            }
            if draining.run_until_cancelled(tokio::time::sleep(RECONNECT_PAUSE)).await.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// Makes [`Worker::run`] end once the task in hand is done.
    pub fn drain(&self) {
        self.0.draining.cancel();
    }
}

impl Shared {
    /// Runs work on the computing threads. A panic in it is an error.
    pub async fn compute<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = Arc::clone(self);
        tokio::task::spawn_blocking(move || shared.pool.install(|| work(&shared))).await?
    }

    pub fn record_speed(&self, gates: u64, time: Duration) {
        let mut recent = self.recent.lock().expect("nothing panics while it is held");
        if gates > 0 {
            *recent = (recent.0 / 2.0 + gates as f64, recent.1 / 2.0 + time.as_secs_f64());
        }
    }

    /// Zero before the first task.
    pub fn gates_per_second(&self) -> f64 {
        let (gates, seconds) = *self.recent.lock().expect("nothing panics while it is held");
        if gates > 0.0 { gates / seconds } else { 0.0 }
    }
}

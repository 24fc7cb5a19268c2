//! A worker's life: one session with a coordinator after another.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytesize::ByteSize;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};
use veilhash_gates::BackendChoice;
use veilhash_keys::Catalogue;
use veilhash_runtime::{Coordinators, describe};

use crate::cache::Caches;
use crate::{Backend, session};

const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

/// Room for five or six keys of the largest kinds.
const KEY_CACHE: ByteSize = ByteSize::gib(2);

/// A card computes a hash in less time than it loads a key, so it keeps more.
const KEY_CACHE_OF_A_CARD: ByteSize = ByteSize::gib(8);

/// A worker's settings.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whom to dial.
    pub coordinators: Coordinators,
    /// The parameter sets that it accepts.
    pub catalogue: Catalogue,
    /// What runs the gates.
    pub backend: Backend,
    /// How many threads compute.
    pub threads: NonZeroUsize,
    /// The memory for cached keys, unless the back end's default.
    pub key_cache: Option<ByteSize>,
    /// Its name in the status.
    pub name: String,
    /// A file that exists while it is in a pool.
    pub ready_file: Option<PathBuf>,
}

impl Options {
    /// The defaults.
    pub fn new(coordinators: Coordinators, catalogue: Catalogue) -> Self {
        Self {
            coordinators,
            catalogue,
            backend: Backend::Auto,
            threads: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            key_cache: None,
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
    stations: Vec<Arc<Station>>,
    draining: CancellationToken,
}

/// One back end, which joins the pool by itself. A worker has one for each of its cards. They go
/// by one name, so that they never count as two opinions.
pub(crate) struct Station {
    pub options: Options,
    pub backend: BackendChoice,
    pool: rayon::ThreadPool,
    pub caches: Caches,
    pub draining: CancellationToken,
    /// The gates and the seconds of its tasks, with older ones fading.
    recent: Mutex<(f64, f64)>,
}

impl Worker {
    /// Starts its threads, and gets its back ends ready.
    pub fn new(mut options: Options) -> Result<Self> {
        let (backends, draining) =
            (options.backend.choose(options.catalogue)?, CancellationToken::new());
        let mut stations = Vec::new();
        for backend in backends {
            let key_cache = match &backend {
                BackendChoice::Cuda(card) => (options.key_cache.unwrap_or(KEY_CACHE_OF_A_CARD))
                    .min(ByteSize(card.free_memory() as u64 / 2)),
                _ => options.key_cache.unwrap_or(KEY_CACHE),
            };
            stations.push(Arc::new(Station {
                options: options.clone(),
                backend,
                pool: rayon::ThreadPoolBuilder::new().num_threads(options.threads.get()).build()?,
                caches: Caches::new(key_cache),
                draining: draining.clone(),
                recent: Mutex::default(),
            }));
            // The first station speaks for all.
            options.ready_file = None;
        }
        Ok(Self { stations, draining })
    }

    /// Works until it has drained, its token is refused or a card is lost. It waits for a
    /// coordinator that is away.
    pub async fn run(&self) -> Result<()> {
        futures::future::try_join_all(self.stations.iter().map(Station::run)).await?;
        self.stations.iter().try_for_each(|station| station.check_alive())
    }

    /// Makes [`Worker::run`] end once the tasks in hand are done.
    pub fn drain(&self) {
        self.draining.cancel();
    }
}

impl Station {
    async fn run(self: &Arc<Self>) -> Result<()> {
        let Self { options, backend, draining, .. } = &**self;
        tracing::info!(name = options.name, %backend, threads = options.threads, "starting");
        let mut last_complaint = String::new();
        // Starting from a random coordinator spreads a pool over them.
        for turn in
            std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0) as u16 as usize..
        {
            let complaint = match session::attend(self, turn).await {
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

    /// Some CUDA errors outlast their task, and only a new process gets the card back.
    fn check_alive(&self) -> Result<()> {
        let BackendChoice::Cuda(card) = &self.backend else { return Ok(()) };
        card.check_alive().with_context(|| format!("{card} is lost; start the worker again"))
    }

    /// Runs work on the computing threads. A panic in it is an error.
    pub async fn compute<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let station = Arc::clone(self);
        tokio::task::spawn_blocking(move || {
            let outcome = station.pool.install(|| work(&station));
            if outcome.is_err() && station.check_alive().is_err() {
                station.draining.cancel();
            }
            outcome
        })
        .await?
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

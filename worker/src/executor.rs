//! One back end of a worker, with its threads and caches. It holds one session with a coordinator
//! after another.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytesize::ByteSize;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};
use veilhash_gates::BackendChoice;
use veilhash_runtime::describe;

use crate::cache::Caches;
use crate::{Options, session};

const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

/// The default size of the key cache: room for five or six keys of the largest kinds.
const KEY_CACHE: ByteSize = ByteSize::gib(2);

/// The default size of the key cache on a device with memory of its own, where loading a key costs
/// more than a hash.
const DEVICE_KEY_CACHE: ByteSize = ByteSize::gib(8);

/// A back end that joins the pool by itself. A worker has one for each GPU, or one for the CPU.
/// They all use the worker's name, so that one never checks another's result.
pub(crate) struct Executor {
    pub options: Options,
    pub backend: BackendChoice,
    pool: rayon::ThreadPool,
    pub caches: Caches,
    pub draining: CancellationToken,
    recent: Mutex<RecentWork>,
}

/// Totals over past tasks, in which each task counts half as much as the next.
#[derive(Clone, Copy, Default)]
struct RecentWork {
    gates: f64,
    seconds: f64,
}

impl Executor {
    pub fn new(
        options: Options,
        backend: BackendChoice,
        draining: CancellationToken,
    ) -> Result<Self> {
        let key_cache = match backend.device_memory() {
            Some(free) => {
                options.key_cache.unwrap_or(DEVICE_KEY_CACHE).min(ByteSize(free as u64 / 2))
            }
            None => options.key_cache.unwrap_or(KEY_CACHE),
        };
        Ok(Self {
            pool: rayon::ThreadPoolBuilder::new().num_threads(options.threads.get()).build()?,
            options,
            backend,
            caches: Caches::new(key_cache),
            draining,
            recent: Mutex::default(),
        })
    }

    /// Joins a coordinator, and another whenever that session ends, until the worker has drained.
    pub async fn run(self: &Arc<Self>) -> Result<()> {
        let Self { options, backend, draining, .. } = &**self;
        tracing::info!(name = options.name, %backend, threads = options.threads, "starting");
        let mut last_reason = String::new();
        // Starting from a random coordinator spreads a pool over them.
        let first = RandomState::new().hash_one(0) as u16;
        for attempt in usize::from(first).. {
            let reason = match session::attend(self, attempt).await {
                _ if draining.is_cancelled() => break,
                Ok(()) => "the coordinator is stopping".to_owned(),
                Err(error) => match error.downcast_ref::<Status>() {
                    Some(status) if status.code() == Code::Unauthenticated => {
                        bail!("{}; give a worker's token", status.message())
                    }
                    Some(status) if status.code() == Code::PermissionDenied => {
                        bail!("{}", status.message())
                    }
                    _ => reason_for(&error),
                },
            };
            if reason != last_reason {
                tracing::warn!(reason, "waiting for a coordinator");
                last_reason = reason;
            }
            if draining.run_until_cancelled(tokio::time::sleep(RECONNECT_PAUSE)).await.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// Fails if an error has left the back end unusable until the process is started again.
    pub fn check_alive(&self) -> Result<()> {
        let backend = &self.backend;
        backend.check_alive().with_context(|| format!("{backend} is lost; start the worker again"))
    }

    /// Runs work on the computing threads. A panic in it is an error.
    pub async fn compute<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let executor = Arc::clone(self);
        tokio::task::spawn_blocking(move || {
            let outcome = executor.pool.install(|| work(&executor));
            if outcome.is_err() && executor.check_alive().is_err() {
                executor.draining.cancel();
            }
            outcome
        })
        .await?
    }

    pub fn record_speed(&self, gates: u64, time: Duration) {
        let mut recent = self.recent.lock().expect("nothing panics while it is held");
        if gates > 0 {
            recent.gates = recent.gates / 2.0 + gates as f64;
            recent.seconds = recent.seconds / 2.0 + time.as_secs_f64();
        }
    }

    /// The speed of recent tasks, or zero before the first one.
    pub fn gates_per_second(&self) -> f64 {
        let RecentWork { gates, seconds } =
            *self.recent.lock().expect("nothing panics while it is held");
        if gates > 0.0 { gates / seconds } else { 0.0 }
    }
}

/// An error as one line. Of a coordinator's refusal, only the message is kept.
pub(crate) fn reason_for(error: &anyhow::Error) -> String {
    let status = error.downcast_ref::<Status>();
    status.map_or_else(|| describe(error.as_ref()), |status| status.message().to_owned())
}

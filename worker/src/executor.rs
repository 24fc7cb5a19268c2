//! One back end of a worker, with its threads and caches. It holds one session with a coordinator
//! after another.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};
use veilhash_gates::BackendChoice;
use veilhash_runtime::describe;

use crate::gates::Circuits;
use crate::keys::Keys;
use crate::speed::Speed;
use crate::{Options, session};

const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

/// How many compiled circuits are kept.
const CIRCUITS: u64 = 16;

/// A back end that joins the pool by itself. A worker has one for each GPU, or one for the CPU.
/// They all use the worker's name, so that one never checks another's result.
pub(crate) struct Executor {
    pub options: Options,
    pub backend: BackendChoice,
    pool: rayon::ThreadPool,
    /// Held while the threads compute. A revoked task takes a moment to stop, and there may not be
    /// the memory for the next one beside it.
    computing: Mutex<()>,
    pub keys: Keys,
    pub circuits: Circuits,
    pub runs_batch: bool,
    pub draining: CancellationToken,
    pub gates_speed: Speed,
    pub batch_speed: Speed,
}

impl Executor {
    pub fn new(
        options: Options,
        backend: BackendChoice,
        runs_batch: bool,
        draining: CancellationToken,
    ) -> Result<Self> {
        Ok(Self {
            pool: rayon::ThreadPoolBuilder::new().num_threads(options.threads.get()).build()?,
            computing: Mutex::default(),
            keys: Keys::new(&options, backend.device_memory()),
            circuits: Circuits::new(CIRCUITS),
            options,
            backend,
            runs_batch,
            draining,
            gates_speed: Speed::default(),
            batch_speed: Speed::default(),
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
                    Some(status) if status.code() == Code::Unimplemented => {
                        bail!(
                            "the address is not a coordinator's port for workers, and may be its port \
                             for clients; give --coordinator the other one, which is 7811 by default"
                        )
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
            let _alone = executor.computing.lock().unwrap_or_else(PoisonError::into_inner);
            let outcome = executor.pool.install(|| work(&executor));
            if outcome.is_err() && executor.check_alive().is_err() {
                executor.draining.cancel();
            }
            outcome
        })
        .await?
    }
}

/// An error as one line. Of a coordinator's refusal, only the message is kept.
pub(crate) fn reason_for(error: &anyhow::Error) -> String {
    let status = error.downcast_ref::<Status>();
    status.map_or_else(|| describe(error.as_ref()), |status| status.message().to_owned())
}

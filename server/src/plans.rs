//! Compiles requests, a few at a time, and shares the work among equal ones.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use lru::LruCache;
use veilhash_circuit::{Circuit, FailureBound, Request, RequestError};
use veilhash_keys::{Parameters, Plan, PlanError};

use crate::lock;
use crate::turns::Turns;

/// How many requests are compiled at once. A long, irregular message takes up to some 200 MB while
/// it compiles.
const MAX_COMPILING: usize = 2;

const MAX_REMEMBERED: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// A compile that takes this long has used enough memory to be worth giving back.
const LONG_COMPILE: Duration = Duration::from_millis(100);

/// A circuit's fingerprint.
type Fingerprint = [u8; 32];

#[derive(Debug)]
pub(crate) struct Plans {
    turns: Turns,
    /// The costs of recent requests, by the request's hash and the parameter set's name.
    costs: Mutex<LruCache<(blake3::Hash, &'static str), Cost>>,
    /// The circuits of running jobs, by the hash of their request.
    circuits: Mutex<HashMap<blake3::Hash, (Weak<Circuit>, Fingerprint)>>,
}

/// What is recorded of a job's circuit when the job is queued.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    pub bootstraps: u64,
    pub failure: FailureBound,
}

impl Plans {
    pub fn new() -> Self {
        Self {
            turns: Turns::new(MAX_COMPILING),
            costs: Mutex::new(LruCache::new(MAX_REMEMBERED)),
            circuits: Mutex::default(),
        }
    }

    /// What a request costs, unless it is invalid or too noisy.
    pub async fn cost(
        &self,
        tenant: &str,
        request: &Request,
        parameters: &'static Parameters,
    ) -> Result<Cost, PlanError> {
        request.check()?;
        let name = (hash(request), parameters.name);
        let known = || lock(&self.costs).get(&name).copied();
        let compile = move |request: &Request| {
            let Plan { circuit, failure } = Plan::new(request, parameters)?;
            Ok(Cost { bootstraps: circuit.bootstraps(), failure })
        };
        let remember = |cost: &Cost| {
            lock(&self.costs).put(name, *cost);
        };
        self.compile_once(tenant, request, known, compile, remember).await
    }

    /// A request's circuit and its fingerprint.
    pub async fn circuit(
        &self,
        tenant: &str,
        request: &Request,
    ) -> Result<(Arc<Circuit>, Fingerprint), RequestError> {
        let name = hash(request);
        let known = || {
            let (circuit, fingerprint) = lock(&self.circuits).get(&name).cloned()?;
            Some((circuit.upgrade()?, fingerprint))
        };
        let compile = |request: &Request| {
            let circuit = Circuit::new(request)?;
            let fingerprint = circuit.fingerprint();
            Ok((Arc::new(circuit), fingerprint))
        };
        let remember = |(circuit, fingerprint): &(Arc<Circuit>, Fingerprint)| {
            let mut circuits = lock(&self.circuits);
            circuits.retain(|_, (circuit, _)| circuit.strong_count() > 0);
            circuits.insert(name, (Arc::downgrade(circuit), *fingerprint));
        };
        self.compile_once(tenant, request, known, compile, remember).await
    }

    async fn compile_once<T: Send + 'static, E: Send + 'static>(
        &self,
        tenant: &str,
        request: &Request,
        known: impl Fn() -> Option<T>,
        compile: impl FnOnce(&Request) -> Result<T, E> + Send + 'static,
        remember: impl FnOnce(&T),
    ) -> Result<T, E> {
        if let Some(known) = known() {
            return Ok(known);
        }
        let turn = self.turns.take(tenant).await;
        // An equal request may have been compiled while this one waited for its turn.
        if let Some(known) = known() {
            return Ok(known);
        }
        let request = request.clone();
        let (compiled, _turn) = turn
            .run(move || {
                let started = Instant::now();
                let compiled = compile(&request);
                if started.elapsed() >= LONG_COMPILE {
                    return_free_memory();
                }
                compiled
            })
            .await;
        compiled.inspect(remember)
    }
}

fn hash(request: &Request) -> blake3::Hash {
    blake3::hash(&serde_json::to_vec(request).expect("a request serialises"))
}

/// Returns freed memory to the system. glibc would keep it for the thread that freed it, and
/// compiles run on many threads.
fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    #[expect(unsafe_code)]
    // SAFETY: it touches only memory that is free, and may be called from any thread.
    unsafe {
        libc::malloc_trim(0);
    }
}

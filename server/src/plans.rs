//! Compiles requests, a few at a time, and shares the work among equal ones.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use lru::LruCache;
use veilhash_circuit::{Circuit, Request};
use veilhash_keys::{Cost, GroupPlan, Parameters, Plan, PlanError};

use crate::lock;
use crate::turns::Turns;

/// How many requests are compiled at once. A long, irregular message takes up to some 200 MB while
/// it compiles.
const MAX_COMPILING: usize = 2;

const MAX_REMEMBERED: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// A compile that takes this long has used enough memory to be worth giving back.
const LONG_COMPILE: Duration = Duration::from_millis(100);

/// The gates of about ten blocks. A longer job takes so long that compiling it again costs nothing.
const SMALL_CIRCUIT_GATES: u64 = 400_000;

/// A circuit's fingerprint.
type Fingerprint = [u8; 32];

/// A request's hash, and the name of its parameter set.
type Name = (blake3::Hash, &'static str);

#[derive(Debug)]
pub(crate) struct Plans {
    turns: Turns,
    /// The costs of recent requests.
    costs: Mutex<LruCache<Name, Cost>>,
    /// The circuits of running jobs.
    circuits: Mutex<HashMap<Name, (Weak<Circuit>, Fingerprint)>>,
    /// Keeps the latest small circuit in `circuits` after its job, as the next job is often alike.
    latest: Mutex<Option<Arc<Circuit>>>,
}

impl Plans {
    pub fn new() -> Self {
        Self {
            turns: Turns::new(MAX_COMPILING),
            costs: Mutex::new(LruCache::new(MAX_REMEMBERED)),
            circuits: Mutex::default(),
            latest: Mutex::default(),
        }
    }

    /// What a request costs on gates, unless it is invalid or too noisy.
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
            Ok(Cost::of_gates(request, &Plan::new(request, parameters)?, parameters))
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
        parameters: &'static Parameters,
    ) -> Result<(Arc<Circuit>, Fingerprint), PlanError> {
        let name = (hash(request), parameters.name);
        let known = || {
            let (circuit, fingerprint) = lock(&self.circuits).get(&name).cloned()?;
            Some((circuit.upgrade()?, fingerprint))
        };
        let compile = move |request: &Request| {
            let circuit = Plan::new(request, parameters)?.circuit;
            let fingerprint = circuit.fingerprint();
            Ok((Arc::new(circuit), fingerprint))
        };
        let remember = |(circuit, fingerprint): &(Arc<Circuit>, Fingerprint)| {
            let mut circuits = lock(&self.circuits);
            circuits.retain(|_, (circuit, _)| circuit.strong_count() > 0);
            circuits.insert(name, (Arc::downgrade(circuit), *fingerprint));
            if circuit.bootstraps() <= SMALL_CIRCUIT_GATES {
                *lock(&self.latest) = Some(Arc::clone(circuit));
            }
        };
        self.compile_once(tenant, request, known, compile, remember).await
    }

    /// The batch engine's plan for a group of rows.
    pub async fn group(
        &self,
        tenant: &str,
        rows: Vec<Request>,
        parameters: &'static Parameters,
    ) -> Result<GroupPlan, PlanError> {
        let turn = self.turns.take(tenant).await;
        turn.run(move || GroupPlan::new(&rows, parameters)).await.0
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

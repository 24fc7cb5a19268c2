//! Compiles requests, a few at a time, and shares the work among jobs of the same shape.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::Semaphore;
use veilhash_circuit::{Circuit, FailureBound, Request, RequestError};
use veilhash_keys::{Parameters, Plan, PlanError};

/// Compiling a long, irregular message takes up to some 200 MB for a moment.
const MAX_COMPILING: usize = 2;
const MAX_REMEMBERED: usize = 4096;

#[derive(Debug)]
pub(crate) struct Plans {
    compiling: Semaphore,
    costs: Mutex<HashMap<(blake3::Hash, &'static str), Cost>>,
    /// Those of running jobs.
    circuits: Mutex<HashMap<blake3::Hash, Weak<Circuit>>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    pub bootstraps: u64,
    pub failure: FailureBound,
}

impl Plans {
    pub fn new() -> Self {
        Self {
            compiling: Semaphore::new(MAX_COMPILING),
            costs: Mutex::default(),
            circuits: Mutex::default(),
        }
    }

    pub async fn cost(
        &self,
        request: &Request,
        parameters: &'static Parameters,
    ) -> Result<Cost, PlanError> {
        request.check()?;
        let shape = (shape(request), parameters.name);
        if let Some(&cost) = crate::lock(&self.costs).get(&shape) {
            return Ok(cost);
        }
        let Plan { circuit, failure } =
            self.compile(request, move |request| Plan::new(request, parameters)).await?;
        let (cost, mut costs) =
            (Cost { bootstraps: circuit.bootstraps(), failure }, crate::lock(&self.costs));
        if costs.len() >= MAX_REMEMBERED {
            costs.clear();
        }
        costs.insert(shape, cost);
        Ok(cost)
    }

    pub async fn circuit(&self, request: &Request) -> Result<Arc<Circuit>, RequestError> {
        let shape = shape(request);
        if let Some(circuit) = crate::lock(&self.circuits).get(&shape).and_then(Weak::upgrade) {
            return Ok(circuit);
        }
        let circuit = Arc::new(self.compile(request, Circuit::new).await?);
        let mut circuits = crate::lock(&self.circuits);
        circuits.retain(|_, circuit| circuit.strong_count() > 0);
        circuits.insert(shape, Arc::downgrade(&circuit));
        Ok(circuit)
    }

    async fn compile<T: Send + 'static>(
        &self,
        request: &Request,
        compile: impl FnOnce(&Request) -> T + Send + 'static,
    ) -> T {
        let (_turn, request) = (self.compiling.acquire().await, request.clone());
        crate::blocking(move || compile(&request)).await
    }
}

fn shape(request: &Request) -> blake3::Hash {
    blake3::hash(&serde_json::to_vec(request).expect("a request serialises"))
}

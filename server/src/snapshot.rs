//! A running job's state between two stages, and what its tasks read of it.

use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use veilhash_keys::Wire;
use veilhash_scheduler::Work;

use crate::dispatch::Snapshot;
use crate::inputs::JobInputs;

const CHECKED: &str = "sizes are checked where states come in";

/// An encrypted state. After shards, its sums are done when they are first needed, on a thread that may
/// block. So a step ends, and the next is assigned, without waiting for them.
#[derive(Clone)]
pub(crate) struct WireSnapshot {
    pub job: Arc<JobInputs>,
    stage: usize,
    state: Arc<State>,
}

struct State {
    encoded: LazyLock<Bytes, Box<dyn FnOnce() -> Bytes + Send>>,
    opened: OnceLock<Opened>,
}

/// The next stage after its sums, for when its shards go to several workers.
struct Opened {
    /// The wires that later stages read.
    kept: Vec<Wire>,
    /// Each shard's inputs.
    inputs: Vec<Vec<Wire>>,
}

impl WireSnapshot {
    /// The state after `stage` stages, which `encode` gives when it is first needed.
    pub fn new(
        job: Arc<JobInputs>,
        stage: usize,
        encode: impl FnOnce() -> Bytes + Send + 'static,
    ) -> Self {
        let state = State { encoded: LazyLock::new(Box::new(encode)), opened: OnceLock::new() };
        Self { job, stage, state: Arc::new(state) }
    }

    /// The whole state, as the bytes of a checkpoint.
    pub async fn encoded(self) -> Bytes {
        crate::blocking(move || self.state.encoded.clone()).await
    }

    /// The wires that a task of the current step starts from.
    pub async fn input_wires(self, work: &Work) -> Bytes {
        match work.clone() {
            Work::Stages(_) => self.encoded().await,
            Work::Shards { shards, .. } => {
                let encode = move || {
                    let (_, wires) = self.job.program.sharded();
                    wires.encode(self.opened().inputs[shards].iter().flatten())
                };
                crate::blocking(encode).await.into()
            }
            Work::LoadKey => Bytes::new(),
        }
    }

    fn opened(&self) -> &Opened {
        let (circuit, wires) = self.job.program.sharded();
        self.state.opened.get_or_init(|| {
            let mut kept =
                wires.decode(&self.state.encoded, circuit.state_len(self.stage)).expect(CHECKED);
            let inputs = circuit.stages()[self.stage].open(wires, &mut kept, Vec::new());
            Opened { kept, inputs }
        })
    }

    /// The state after the next stage, whose shards gave these outputs, in order.
    fn close(&self, outputs: &[Bytes]) -> Bytes {
        let (circuit, wires) = self.job.program.sharded();
        let decode =
            |bytes: &Bytes| wires.decode(bytes, bytes.len() / wires.byte_length(1)).expect(CHECKED);
        let mut state = self.opened().kept.clone();
        circuit.stages()[self.stage].close(&mut state, outputs.iter().flat_map(decode).collect());
        wires.encode(&state).into()
    }
}

impl Snapshot for WireSnapshot {
    fn stage(&self) -> usize {
        self.stage
    }

    fn after(&self, work: &Work, mut outputs: Vec<Bytes>) -> Self {
        let job = Arc::clone(&self.job);
        if let Work::Stages(stages) = work {
            return Self::new(job, stages.end, move || outputs.remove(0));
        }
        let before = self.clone();
        Self::new(job, self.stage + 1, move || before.close(&outputs))
    }
}

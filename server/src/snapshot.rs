//! A running job's state between two stages, and what its tasks read of it.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use veilhash_circuit::{Circuit, Shard, Stage};
use veilhash_keys::{Wire, Wires};
use veilhash_scheduler::Work;

use crate::dispatch::Snapshot;
use crate::store::{Blob, Holder};

const CHECKED: &str = "sizes are checked where states come in";

/// What stays the same while a job runs.
pub(crate) struct JobInputs {
    /// The job as the engine describes it to workers.
    pub description: Bytes,
    /// The tenant's key, and its file.
    pub key: Holder,
    pub key_file: Blob,
    pub parts: Vec<Blob>,
    pub circuit: Arc<Circuit>,
    /// The circuit's fingerprint, in hex.
    pub fingerprint: String,
    pub wires: Wires,
}

/// A state of encrypted wires. Its sums are done when they are first needed, on a thread that may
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
                let encode =
                    move || self.job.wires.encode(self.opened().inputs[shards].iter().flatten());
                crate::blocking(encode).await.into()
            }
            Work::LoadKey => Bytes::new(),
        }
    }

    fn opened(&self) -> &Opened {
        let JobInputs { circuit, wires, .. } = &*self.job;
        self.state.opened.get_or_init(|| {
            let mut kept =
                wires.decode(&self.state.encoded, circuit.state_len(self.stage)).expect(CHECKED);
            let inputs = circuit.stages()[self.stage].open(wires, &mut kept, Vec::new());
            Opened { kept, inputs }
        })
    }

    /// The state after the next stage, whose shards gave these outputs, in order.
    fn close(&self, outputs: &[Bytes]) -> Bytes {
        let JobInputs { circuit, wires, .. } = &*self.job;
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

impl JobInputs {
    /// The encrypted parts that a task reads.
    pub fn input_parts(&self, work: &Work) -> Vec<Blob> {
        let Work::Stages(stages) = work else { return Vec::new() };
        let wires = self.circuit.stages()[stages.clone()].iter().flat_map(Stage::message_wires);
        let read: BTreeSet<u64> = wires.map(|wire| wire.part as u64).collect();
        self.parts.iter().filter(|part| read.contains(&part.place)).cloned().collect()
    }

    /// The bytes of wires that a task must give, or none if it gives the job's files.
    pub fn output_length(&self, work: &Work) -> Option<usize> {
        let all_stages = self.circuit.stages();
        let wires = match work {
            Work::Stages(stages) if stages.end == all_stages.len() => return None,
            Work::Stages(stages) => self.circuit.state_len(stages.end),
            Work::Shards { stage, shards } => {
                all_stages[*stage].shards()[shards.clone()].iter().map(Shard::output_count).sum()
            }
            Work::LoadKey => 0,
        };
        Some(self.wires.byte_length(wires))
    }
}

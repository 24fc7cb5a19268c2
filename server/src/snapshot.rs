//! A running job's state between two stages, and what its tasks read of it.
//!
//! Wires stay in the buffers that they arrived in. A shared stage reads them there, and sums each
//! shard's inputs just before it sends them, so the link and the workers need not wait for the rest.

use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use veilhash_circuit::{Algebra, Torus};
use veilhash_keys::Wires;
use veilhash_scheduler::Work;

use crate::dispatch::Snapshot;
use crate::inputs::JobInputs;

/// An encrypted state. It is put together when it is first needed, on a thread that may block. So a
/// step ends, and the next is assigned, without waiting for that.
#[derive(Clone)]
pub(crate) struct WireSnapshot {
    pub job: Arc<JobInputs>,
    stage: usize,
    state: Arc<State>,
}

struct State {
    /// The state's bytes, in order. On gates, each buffer holds whole wires.
    buffers: LazyLock<Vec<Bytes>, Box<dyn FnOnce() -> Vec<Bytes> + Send>>,
    opened: OnceLock<Opened>,
}

/// What the next stage needs if its shards go to several workers.
struct Opened {
    /// The wires that later stages read.
    kept: Vec<Bytes>,
    /// The wires that the shards' inputs are sums of.
    registers: Vec<Bytes>,
}

impl WireSnapshot {
    /// The state after `stage` stages, from a checkpoint or from a task of whole stages.
    pub fn new(job: Arc<JobInputs>, stage: usize, state: Bytes) -> Self {
        Self::lazy(job, stage, || vec![state])
    }

    /// The whole state, as the bytes of a checkpoint.
    pub async fn encoded(self) -> Bytes {
        let join = move || match &self.state.buffers[..] {
            [whole] => whole.clone(),
            buffers => buffers.concat().into(),
        };
        crate::blocking(join).await
    }

    /// The wires that a task of the current step starts from.
    pub async fn input_wires(self, work: &Work) -> BoxStream<'static, Bytes> {
        match work.clone() {
            Work::Stages(_) => stream::iter([self.encoded().await]).boxed(),
            Work::Shards { shards, .. } => {
                let snapshot = self.clone();
                crate::blocking(move || _ = snapshot.opened()).await;
                // One shard's sums take microseconds, which is too short to be worth a thread.
                stream::iter(shards).map(move |shard| self.shard_inputs(shard)).boxed()
            }
            Work::LoadKey => stream::empty().boxed(),
        }
    }

    fn lazy(
        job: Arc<JobInputs>,
        stage: usize,
        buffers: impl FnOnce() -> Vec<Bytes> + Send + 'static,
    ) -> Self {
        let state = State { buffers: LazyLock::new(Box::new(buffers)), opened: OnceLock::new() };
        Self { job, stage, state: Arc::new(state) }
    }

    fn opened(&self) -> &Opened {
        let (circuit, &wires) = self.job.program.sharded();
        let wires = EncodedWires(wires);
        self.state.opened.get_or_init(|| {
            let mut kept = wires.split(&self.state.buffers);
            let registers = circuit.stages()[self.stage].registers(&wires, &mut kept, Vec::new());
            Opened { kept, registers }
        })
    }

    fn shard_inputs(&self, shard: usize) -> Bytes {
        let (circuit, &wires) = self.job.program.sharded();
        let stage = &circuit.stages()[self.stage];
        stage.inputs(&EncodedWires(wires), &self.opened().registers, shard).concat().into()
    }

    /// The state after the next stage, whose shards gave these outputs, in order.
    fn close(&self, outputs: &[Bytes]) -> Vec<Bytes> {
        let (circuit, &wires) = self.job.program.sharded();
        // Copied, or a few kept wires would hold on to the buffers of every earlier stage.
        let kept = self.opened().kept.iter();
        let mut state = kept.map(|wire| Bytes::copy_from_slice(wire)).collect();
        circuit.stages()[self.stage].close(&mut state, EncodedWires(wires).split(outputs));
        state
    }
}

impl Snapshot for WireSnapshot {
    fn stage(&self) -> usize {
        self.stage
    }

    fn after(&self, work: &Work, mut outputs: Vec<Bytes>) -> Self {
        let job = Arc::clone(&self.job);
        if let Work::Stages(stages) = work {
            return Self::new(job, stages.end, outputs.remove(0));
        }
        let before = self.clone();
        Self::lazy(job, self.stage + 1, move || before.close(&outputs))
    }
}

/// Sums of wires in the form in which they travel.
struct EncodedWires(Wires);

impl EncodedWires {
    /// Each wire of some buffers, without copying. Their sizes were checked when they came in.
    fn split(&self, buffers: &[Bytes]) -> Vec<Bytes> {
        let length = self.0.byte_length(1);
        (buffers.iter())
            .flat_map(|buffer| buffer.chunks(length).map(|wire| buffer.slice_ref(wire)))
            .collect()
    }
}

impl Algebra for EncodedWires {
    type Value = Bytes;

    fn sum<'a>(&self, constant: Torus, terms: impl Iterator<Item = (i32, &'a Bytes)>) -> Bytes {
        let terms: Vec<(i32, &[u8])> = terms.map(|(factor, wire)| (factor, &wire[..])).collect();
        self.0.sum_encoded(constant, &terms).into()
    }
}

//! A job's state between two stages.

use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use veilhash_circuit::Circuit;
use veilhash_keys::{Wire, Wires};

/// Its sums are done when they are first needed, on a thread that may block. So a step ends, and
/// the next is assigned, without waiting for them.
pub(super) struct Snapshot {
    /// How many stages are done.
    pub stage: usize,
    circuit: Arc<Circuit>,
    wires: Wires,
    state: LazyLock<Bytes, Box<dyn FnOnce() -> Bytes + Send>>,
    opened: OnceLock<Opened>,
}

/// The next stage after its sums, for when its shards are shared out.
struct Opened {
    kept: Vec<Wire>,
    inputs: Vec<Vec<Wire>>,
}

const CHECKED: &str = "sizes are checked where states come in";

impl Snapshot {
    pub fn new(circuit: Arc<Circuit>, wires: Wires, stage: usize, state: Bytes) -> Arc<Self> {
        Self::lazy(circuit, wires, stage, Box::new(|| state))
    }

    /// The snapshot after whole stages, up to `stage`.
    pub fn after_stages(&self, stage: usize, state: Bytes) -> Arc<Self> {
        Self::new(Arc::clone(&self.circuit), self.wires, stage, state)
    }

    /// The snapshot after the next stage, whose shards gave these outputs, in order.
    pub fn after_shards(self: Arc<Self>, outputs: Vec<Bytes>) -> Arc<Self> {
        let (circuit, wires, stage) = (Arc::clone(&self.circuit), self.wires, self.stage);
        let close = move || {
            let decode = |bytes: &Bytes| {
                wires.decode(bytes, bytes.len() / wires.byte_length(1)).expect(CHECKED)
            };
            let mut state = self.opened().kept.clone();
            self.circuit.stages()[stage]
                .close(&mut state, outputs.iter().flat_map(decode).collect());
            wires.encode(&state).into()
        };
        Self::lazy(circuit, wires, stage + 1, Box::new(close))
    }

    /// May block.
    pub fn state(&self) -> Bytes {
        self.state.clone()
    }

    /// The inputs of some of the next stage's shards. May block.
    pub fn shard_inputs(&self, shards: Range<usize>) -> Bytes {
        self.wires.encode(self.opened().inputs[shards].iter().flatten()).into()
    }

    fn lazy(
        circuit: Arc<Circuit>,
        wires: Wires,
        stage: usize,
        state: Box<dyn FnOnce() -> Bytes + Send>,
    ) -> Arc<Self> {
        Arc::new(Self {
            stage,
            circuit,
            wires,
            state: LazyLock::new(state),
            opened: OnceLock::new(),
        })
    }

    fn opened(&self) -> &Opened {
        self.opened.get_or_init(|| {
            let mut kept =
                self.wires.decode(&self.state, self.circuit.state_len(self.stage)).expect(CHECKED);
            let inputs = self.circuit.stages()[self.stage].open(&self.wires, &mut kept, Vec::new());
            Opened { kept, inputs }
        })
    }
}

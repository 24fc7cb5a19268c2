//! The engine's entry point: loads a key onto a back end, and runs jobs under it.

use veilhash_circuit::{Circuit, Shard, run_shards};
use veilhash_keys::evaluation::{Codec, EvaluationKey, ResultFiles};
use veilhash_keys::{Catalogue, JobDescription, KeyInfo, LooseBlocks, Parameters, Wire};

use crate::backend::{Backend, HostGates};
use crate::{BackendChoice, Error, Parts, Progress, Run, repeats};

/// An evaluation key, ready to compute on one back end. Work runs on the current `rayon` pool.
pub struct Evaluator {
    codec: Codec,
    backend: Box<dyn Backend>,
    size: usize,
}

impl Evaluator {
    /// Loads a native evaluation key, or a `tfhe-rs` key that went through
    /// [`veilhash_keys::prepare_key`].
    pub fn load(file: &[u8], catalogue: Catalogue, choice: &BackendChoice) -> Result<Self, Error> {
        let EvaluationKey { gate_keys, codec } = EvaluationKey::open(file, catalogue)?;
        let size = gate_keys.size(codec.parameters()) + codec.size();
        let backend = choice.load(codec.parameters(), &*gate_keys)?;
        Ok(Self { codec, backend, size })
    }

    /// The key's id and its other public details.
    pub fn info(&self) -> &KeyInfo {
        self.codec.info()
    }

    /// The key's parameter set.
    pub fn parameters(&self) -> &'static Parameters {
        self.codec.parameters()
    }

    /// About how many bytes of memory the loaded key takes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// What reads parts and writes results under the key.
    pub fn codec(&self) -> &Codec {
        &self.codec
    }

    /// [`Codec::read_part`] on this back end.
    pub fn read_part(
        &self,
        job: &JobDescription,
        part: usize,
        file: &[u8],
        indices: &[usize],
        progress: &Progress,
    ) -> Result<Vec<Wire>, Error> {
        self.codec.read_part(&self.gates(progress), job, part, file, indices)
    }

    /// [`Codec::read_blocks`] on this back end, for the batch engine.
    pub fn read_blocks(
        &self,
        job: &JobDescription,
        part: usize,
        file: &[u8],
        indices: &[usize],
        progress: &Progress,
    ) -> Result<LooseBlocks, Error> {
        self.codec.read_blocks(&self.gates(progress), job, part, file, indices)
    }

    /// An interpreter of circuits on wires in the host's memory.
    pub(crate) fn gates<'a>(&'a self, progress: &'a Progress) -> HostGates<'a> {
        HostGates { parameters: self.parameters(), backend: &*self.backend, progress }
    }

    /// Runs a whole job.
    pub fn evaluate(
        &self,
        job: &JobDescription,
        circuit: &Circuit,
        parts: &Parts,
        progress: &Progress,
    ) -> Result<ResultFiles, Error> {
        let mut runs =
            [Run { job, circuit, parts, stages: 0..circuit.stages().len(), state: Vec::new() }];
        self.advance(&mut runs, progress)?;
        let [run] = runs;
        self.finish(job, circuit, run.state, progress)
    }

    /// Takes each run through its stages. They go in step, so that their gates share batches.
    pub fn advance(&self, runs: &mut [Run<'_>], progress: &Progress) -> Result<(), Error> {
        let gates = self.gates(progress);
        self.backend.advance(runs, &|run, stage| self.message(&gates, run, stage), progress)
    }

    /// Runs some shards of one stage. Both the inputs and the outputs go shard by shard.
    pub fn run_shards(
        &self,
        shards: &[Shard],
        inputs: Vec<Wire>,
        progress: &Progress,
    ) -> Result<Vec<Wire>, Error> {
        let mut inputs = inputs.into_iter();
        let work = (shards.iter())
            .map(|shard| (shard, inputs.by_ref().take(shard.input_count()).collect()))
            .collect();
        Ok(run_shards(&mut self.gates(progress), work)?.into_iter().flatten().collect())
    }

    /// Makes a job's files from the state after its last stage.
    pub fn finish(
        &self,
        job: &JobDescription,
        circuit: &Circuit,
        state: Vec<Wire>,
        progress: &Progress,
    ) -> Result<ResultFiles, Error> {
        let gates = self.gates(progress);
        self.codec.write_result(&gates, job, circuit.outputs(&gates, state))
    }

    /// The wires of the message that a stage reads.
    fn message(
        &self,
        gates: &HostGates<'_>,
        run: &Run<'_>,
        stage: usize,
    ) -> Result<Vec<Wire>, Error> {
        let wires = run.circuit.stages()[stage].message_wires();
        let mut message = Vec::new();
        for wanted in wires.chunk_by(|one, next| one.part == next.part) {
            let part = wanted[0].part;
            let file = run.parts.get(&part).ok_or(Error::MissingPart(part + 1))?;
            let indices: Vec<usize> = wanted.iter().map(|wire| wire.index).collect();
            message.extend(self.codec.read_part(gates, run.job, part, file, &indices)?);
        }
        repeats::check(self.parameters(), run.circuit, stage, &message)?;
        Ok(message)
    }
}

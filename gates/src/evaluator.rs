//! A loaded key, and whole jobs under it.

use std::collections::BTreeMap;
use std::ops::Range;

use veilhash_circuit::{Circuit, run_shards};
use veilhash_keys::evaluation::{Codec, EvaluationKey, ResultFiles};
use veilhash_keys::{Catalogue, Job, KeyInfo, Parameters, Wire};

use crate::backend::Backend;
use crate::gates::Machine;
use crate::{BackendChoice, Error, Gates, Progress, repeats};

/// An evaluation key, ready to compute on one back end. Work runs on the current `rayon` pool.
pub struct Evaluator {
    codec: Codec,
    backend: Box<dyn Backend>,
    size: usize,
}

/// The files of a job's encrypted parts, by their place in its request.
pub type Parts = BTreeMap<usize, Vec<u8>>;

/// Some consecutive stages of a job.
pub struct Run<'a> {
    /// The job.
    pub job: &'a Job,
    /// The circuit of its request.
    pub circuit: &'a Circuit,
    /// At least the parts that these stages read.
    pub parts: &'a Parts,
    /// The stages still to run.
    pub stages: Range<usize>,
    /// The state before them.
    pub state: Vec<Wire>,
}

impl Evaluator {
    /// Loads a native evaluation key, or a `tfhe-rs` key that went through [`veilhash_keys::prepare_key`].
    pub fn load(file: &[u8], catalogue: Catalogue, choice: &BackendChoice) -> Result<Self, Error> {
        let EvaluationKey { gate_keys, codec } = EvaluationKey::open(file, catalogue)?;
        let size = gate_keys.size(codec.parameters()) + codec.size();
        let backend = choice.load(codec.parameters(), &*gate_keys)?;
        Ok(Self { codec, backend, size })
    }

    /// The key's facts.
    pub fn info(&self) -> &KeyInfo {
        self.codec.info()
    }

    /// The key's parameter set.
    pub fn parameters(&self) -> &'static Parameters {
        self.codec.parameters()
    }

    /// About how many bytes of memory it holds.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The encrypted reading, for running shards or stages directly.
    pub fn gates<'a>(&'a self, progress: &'a Progress) -> Gates<'a> {
        Gates { parameters: self.parameters(), backend: &*self.backend, progress }
    }

    /// Runs a whole job.
    pub fn evaluate(
        &self,
        job: &Job,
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
        match self.backend.on_card() {
            Some(key) => self.advance_on(key.gates(progress), runs, progress),
            None => self.advance_on(self.gates(progress), runs, progress),
        }
    }

    fn advance_on<M: Machine>(
        &self,
        mut machine: M,
        runs: &mut [Run<'_>],
        progress: &Progress,
    ) -> Result<(), Error> {
        let mut states: Vec<Vec<M::Value>> = (runs.iter_mut())
            .map(|run| machine.take_in(std::mem::take(&mut run.state)))
            .collect::<Result<_, _>>()?;
        while runs.iter().any(|run| !run.stages.is_empty()) {
            let (mut open, mut work) = (Vec::new(), Vec::new());
            for (run, state) in runs.iter_mut().zip(&mut states) {
                let Some(index) = run.stages.next() else { continue };
                let stage = &run.circuit.stages()[index];
                let message =
                    machine.take_in(self.message(&self.gates(progress), run, index)?)?;
                work.extend(stage.shards().iter().zip(stage.open(&machine, state, message)));
                open.push((stage, state));
            }
            let mut outputs = run_shards(&mut machine, work)?.into_iter();
            for (stage, state) in open {
                stage.close(state, outputs.by_ref().take(stage.shards().len()).flatten().collect());
            }
        }
        for (run, state) in runs.iter_mut().zip(states) {
            run.state = machine.give_out(state)?;
        }
        Ok(())
    }

    /// Makes a job's files from the state after its last stage.
    pub fn finish(
        &self,
        job: &Job,
        circuit: &Circuit,
        state: Vec<Wire>,
        progress: &Progress,
    ) -> Result<ResultFiles, Error> {
        let gates = self.gates(progress);
        self.codec.write_result(&gates, job, circuit.outputs(&gates, state))
    }

    /// The wires of the message that a stage reads.
    fn message(&self, gates: &Gates<'_>, run: &Run<'_>, stage: usize) -> Result<Vec<Wire>, Error> {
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

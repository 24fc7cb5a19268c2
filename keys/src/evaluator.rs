//! A loaded key, and whole jobs under it.

use std::collections::BTreeMap;
use std::ops::Range;

use veilhash_circuit::{Circuit, Stage, run_shards};

use crate::backend::{Backend, GateKeys};
use crate::ciphertext::{Ciphertext, FullDigest};
use crate::gates::Machine;
use crate::native::{Digest, EvaluationKey};
use crate::tfhe_rs::{Extras, PreparedKey};
use crate::{
    BackendChoice, Catalogue, Error, FileKind, Gates, Job, KeyId, KeyInfo, KeyKind, Parameters,
    Progress, Wire,
};

/// An evaluation key, ready to compute on one back end. Work runs on the current `rayon` pool.
pub struct Evaluator {
    parameters: &'static Parameters,
    info: KeyInfo,
    backend: Box<dyn Backend>,
    extras: Extras,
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

/// The files that a job ends with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// For the caller.
    pub result: Vec<u8>,
    /// For later jobs that take this one's digest as a part.
    pub full_digest: Vec<u8>,
}

impl Evaluator {
    /// Loads a native evaluation key, or a `tfhe-rs` key that went through [`crate::prepare_key`].
    pub fn load(file: &[u8], catalogue: Catalogue, choice: &BackendChoice) -> Result<Self, Error> {
        let load = |parameters, info, keys: &dyn GateKeys, extras: Extras| {
            let size = keys.size(parameters) + extras.size;
            Ok(Self { parameters, info, backend: choice.load(parameters, keys)?, extras, size })
        };
        if FileKind::of(file)? == FileKind::PreparedKey {
            let key = PreparedKey::open(file, catalogue)?;
            load(key.parameters, key.info(), &key, key.extras()?)
        } else {
            let key = EvaluationKey::open(file, catalogue)?;
            let info = KeyInfo::native(KeyId::of(file), key.parameters);
            load(key.parameters, info, &key, Extras::default())
        }
    }

    /// The key's facts.
    pub fn info(&self) -> &KeyInfo {
        &self.info
    }

    /// The key's parameter set.
    pub fn parameters(&self) -> &'static Parameters {
        self.parameters
    }

    /// About how many bytes of memory it holds.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The encrypted reading, for running shards or stages directly.
    pub fn gates<'a>(&'a self, progress: &'a Progress) -> Gates<'a> {
        Gates { parameters: self.parameters, backend: &*self.backend, progress }
    }

    /// Runs a whole job.
    pub fn evaluate(
        &self,
        job: &Job,
        circuit: &Circuit,
        parts: &Parts,
        progress: &Progress,
    ) -> Result<Outcome, Error> {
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
                    machine.take_in(self.message(&self.gates(progress), run, stage)?)?;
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
    ) -> Result<Outcome, Error> {
        let gates = self.gates(progress);
        let (wires, boolean) = (circuit.outputs(&gates, state), job.request.equals.is_some());
        self.info.check_format(self.parameters, &job.request, job.format)?;
        let result = match self.parameters.kind {
            KeyKind::Native => Digest::seal(&gates, self.info.id, boolean, &wires)?,
            KeyKind::TfheRs => self.extras.result(&wires, boolean, job.format, &self.info.tag)?,
        };
        Ok(Outcome {
            result,
            full_digest: FileKind::FullDigest.seal(&FullDigest { key: self.info.id, wires }),
        })
    }

    /// The wires of the message that a stage reads.
    fn message(&self, gates: &Gates<'_>, run: &Run<'_>, stage: &Stage) -> Result<Vec<Wire>, Error> {
        let mut message = Vec::new();
        for wanted in stage.message_wires().chunk_by(|one, next| one.part == next.part) {
            let part = wanted[0].part;
            let file = run.parts.get(&part).ok_or(Error::MissingPart(part + 1))?;
            let ciphertext = Ciphertext::open(file, &self.info, self.parameters)?;
            ciphertext.check(&run.job.request.parts[part])?;
            let indices: Vec<usize> = wanted.iter().map(|wire| wire.index).collect();
            let mut wires = ciphertext.wires(gates, &indices)?;
            self.extras.rerandomize(&mut wires, &indices, run.job.seed_of_part(part))?;
            message.extend(wires);
        }
        Ok(message)
    }
}

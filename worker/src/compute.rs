//! Turns tasks' inputs into their outputs.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use veilhash_circuit::{Circuit, Shard, Stage};
use veilhash_gates::{Evaluator, Parts, Progress, Run};
use veilhash_keys::evaluation::ResultFiles;
use veilhash_keys::{JobDescription, Wires};
use veilhash_proto::worker as api;

use crate::cache::Caches;

/// A task, and what it starts from.
pub(crate) struct TaskInput {
    pub task: api::Task,
    pub job: Vec<u8>,
    pub wires: Vec<u8>,
    pub parts: Parts,
}

/// What a task ends with: wires, or if it finishes its job, the two files.
#[derive(Default)]
pub(crate) struct TaskOutput {
    pub wires: Vec<u8>,
    pub result: Vec<u8>,
    pub full_digest: Vec<u8>,
}

/// An assignment's progress, and the means to cancel it.
#[derive(Default)]
pub(crate) struct Meter {
    pub progress: Progress,
    /// All the gates of the assignment, once they are known.
    total_gates: AtomicU64,
}

impl Meter {
    /// The share of the gates that are done.
    pub fn share(&self) -> f64 {
        self.progress.gates() as f64 / self.total_gates.load(Ordering::Relaxed).max(1) as f64
    }
}

/// Computes an assignment, which is some shards of one stage, or whole stages of one or more jobs.
pub(crate) fn compute(
    caches: &Caches,
    key: &Evaluator,
    inputs: &mut [TaskInput],
    meter: &Meter,
) -> Result<Vec<TaskOutput>> {
    let jobs: Vec<(JobDescription, Arc<Circuit>)> =
        inputs.iter().map(|input| compile(caches, input)).collect::<Result<_>>()?;
    let wires = Wires::new(key.parameters());
    if let ([input], [(_, circuit)]) = (&*inputs, &jobs[..])
        && input.task.shards.is_some()
    {
        return Ok(vec![shards(key, circuit, input, meter)?]);
    }

    let mut runs = Vec::new();
    for (input, (job, circuit)) in inputs.iter_mut().zip(&jobs) {
        let stages = range(input.task.stages);
        let gates = circuit
            .stages()
            .get(stages.clone())
            .context("no such stages")?
            .iter()
            .map(Stage::bootstraps)
            .sum();
        meter.total_gates.fetch_add(gates, Ordering::Relaxed);
        let state =
            wires.decode(&std::mem::take(&mut input.wires), circuit.state_len(stages.start))?;
        runs.push(Run { job, circuit, parts: &input.parts, stages, state });
    }
    key.advance(&mut runs, &meter.progress)?;
    let output = |run: Run<'_>| {
        if run.stages.end < run.circuit.stages().len() {
            return Ok(TaskOutput { wires: wires.encode(&run.state), ..TaskOutput::default() });
        }
        let ResultFiles { result, full_digest } =
            key.finish(run.job, run.circuit, run.state, &meter.progress)?;
        Ok(TaskOutput { wires: Vec::new(), result, full_digest })
    };
    runs.into_iter().map(output).collect()
}

fn shards(
    key: &Evaluator,
    circuit: &Circuit,
    input: &TaskInput,
    meter: &Meter,
) -> Result<TaskOutput> {
    let stage = circuit.stages().get(range(input.task.stages).start).context("no such stage")?;
    let shards = stage.shards().get(range(input.task.shards)).context("no such shards")?;
    meter.total_gates.store(shards.iter().map(Shard::bootstraps).sum(), Ordering::Relaxed);
    let wires = Wires::new(key.parameters());
    let inputs = wires.decode(&input.wires, shards.iter().map(Shard::input_count).sum())?;
    let outputs = key.run_shards(shards, inputs, &meter.progress)?;
    Ok(TaskOutput { wires: wires.encode(&outputs), ..TaskOutput::default() })
}

fn compile(caches: &Caches, input: &TaskInput) -> Result<(JobDescription, Arc<Circuit>)> {
    let job = JobDescription::decode(&input.job)?;
    let circuit = match caches.circuits.get(&job.request) {
        Some(circuit) => circuit,
        None => caches.circuits.insert(job.request.clone(), Circuit::new(&job.request)?, 1),
    };
    Ok((job, circuit))
}

fn range(range: Option<api::Range>) -> Range<usize> {
    range.map_or(0..0, |range| range.start as usize..range.end as usize)
}

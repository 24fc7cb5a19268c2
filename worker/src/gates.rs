//! Computes tasks on gates.

use std::sync::Arc;

use anyhow::{Context, Result};
use rayon::prelude::*;
use veilhash_circuit::{Circuit, Request, Shard, Stage};
use veilhash_gates::{Evaluator, Parts, Run};
use veilhash_keys::{JobDescription, Parameters, Plan, Wires};

use crate::cache::Cache;
use crate::task::{Meter, TaskInput, TaskOutput, range};

/// Compiled circuits, by their request and the name of their parameter set.
pub(crate) type Circuits = Cache<(Request, &'static str), Circuit>;

/// Computes an assignment, which is some shards of one stage, or whole stages of one or more jobs.
pub(crate) fn compute(
    circuits: &Circuits,
    key: &Evaluator,
    inputs: &mut [TaskInput],
    meter: &Meter,
) -> Result<Vec<TaskOutput>> {
    let jobs: Vec<(JobDescription, Arc<Circuit>)> = inputs
        .iter()
        .map(|input| compile(circuits, key.parameters(), input))
        .collect::<Result<_>>()?;
    let wires = Wires::new(key.parameters());
    if let ([input], [(_, circuit)]) = (&*inputs, &jobs[..])
        && input.task.shards.is_some()
    {
        return Ok(vec![shards(key, circuit, input, meter)?]);
    }

    let by_place = |input: &mut TaskInput| {
        std::mem::take(&mut input.parts)
            .into_iter()
            .map(|((_, place), file)| (place, file))
            .collect()
    };
    let parts: Vec<Parts> = inputs.iter_mut().map(by_place).collect();
    let mut runs = Vec::new();
    for ((input, (job, circuit)), parts) in inputs.iter_mut().zip(&jobs).zip(&parts) {
        let stages = range(input.task.stages);
        let gates = circuit
            .stages()
            .get(stages.clone())
            .context("no such stages")?
            .iter()
            .map(Stage::bootstraps)
            .sum();
        meter.expect(gates);
        let state =
            wires.decode(&std::mem::take(&mut input.wires), circuit.state_len(stages.start))?;
        runs.push(Run { job, circuit, parts, stages, state });
    }
    key.advance(&mut runs, &meter.progress)?;
    let output = |run: Run<'_>| {
        if run.stages.end < run.circuit.stages().len() {
            return Ok(TaskOutput::of_wires(wires.encode(&run.state)));
        }
        Ok(key.finish(run.job, run.circuit, run.state, &meter.progress)?.into())
    };
    runs.into_par_iter().map(output).collect()
}

fn shards(
    key: &Evaluator,
    circuit: &Circuit,
    input: &TaskInput,
    meter: &Meter,
) -> Result<TaskOutput> {
    let stage = circuit.stages().get(range(input.task.stages).start).context("no such stage")?;
    let shards = stage.shards().get(range(input.task.shards)).context("no such shards")?;
    meter.expect(shards.iter().map(Shard::bootstraps).sum());
    let wires = Wires::new(key.parameters());
    let inputs = wires.decode(&input.wires, shards.iter().map(Shard::input_count).sum())?;
    let outputs = key.run_shards(shards, inputs, &meter.progress)?;
    Ok(TaskOutput::of_wires(wires.encode(&outputs)))
}

fn compile(
    circuits: &Circuits,
    parameters: &'static Parameters,
    input: &TaskInput,
) -> Result<(JobDescription, Arc<Circuit>)> {
    let job = JobDescription::decode(input.rows.get(&0).context("the task has no row")?)?;
    let name = (job.request.clone(), parameters.name);
    let circuit = match circuits.get(&name) {
        Some(circuit) => circuit,
        None => circuits.insert(name, Plan::new(&job.request, parameters)?.circuit, 1),
    };
    Ok((job, circuit))
}

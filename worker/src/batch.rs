//! Computes tasks on the batch engine.

use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};
use veilhash_batch::{Advanced, BatchEvaluator};
use veilhash_keys::{GroupPlan, JobDescription};

use crate::task::{Meter, TaskInput, TaskOutput, range};

/// Computes some stages of one group of rows.
pub(crate) fn compute(
    key: &BatchEvaluator,
    input: &TaskInput,
    meter: &Meter,
) -> Result<TaskOutput> {
    ensure!(!input.rows.is_empty(), "the task has no row");
    let request = |row: &Vec<u8>| JobDescription::decode(row).map(|job| job.request);
    let rows: Vec<_> = input.rows.values().map(request).collect::<Result<_, _>>()?;
    let plan = GroupPlan::new(&rows, key.parameters())?;
    let stages = range(input.task.stages);
    let costs = plan.stages().get(stages.clone()).context("no such stages")?;
    meter.expect(costs.iter().map(|stage| stage.gates).sum());
    let progress = |gates| match meter.count_batch(gates) {
        true => ControlFlow::Continue(()),
        false => ControlFlow::Break(()),
    };
    Ok(match key.advance(&plan, stages, &input.wires, &input.parts, &progress)? {
        Advanced::State(state) => TaskOutput::of_wires(state),
        Advanced::Finished(files) => files.into(),
    })
}

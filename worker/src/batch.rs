//! Computes tasks on the batch engine.

use std::ops::{ControlFlow, Range};

use anyhow::{Context, Result, ensure};
use veilhash_batch::{Advanced, BatchEvaluator, Error, GroupCodec, PartWires};
use veilhash_gates::Evaluator;
use veilhash_keys::evaluation::ResultFiles;
use veilhash_keys::packed::{Glwe, Pack};
use veilhash_keys::{GroupPlan, JobDescription};

use crate::task::{Meter, TaskInput, TaskOutput, range};

/// The files of a `tfhe-rs` key. Gates read its values, as they do for their own jobs.
struct TfheCodec<'a> {
    gates: &'a Evaluator,
    rows: &'a [JobDescription],
    meter: &'a Meter,
}

/// Computes some stages of one group of rows. `gates` is the evaluation key of a `tfhe-rs` key.
pub(crate) fn compute(
    key: &BatchEvaluator,
    gates: Option<&Evaluator>,
    input: &TaskInput,
    meter: &Meter,
) -> Result<TaskOutput> {
    ensure!(!input.rows.is_empty(), "the task has no row");
    let rows = input.rows.values().map(|row| JobDescription::decode(row));
    let rows: Vec<_> = rows.collect::<Result<_, _>>()?;
    let requests: Vec<_> = rows.iter().map(|row| row.request.clone()).collect();
    let plan = GroupPlan::new(&requests, key.parameters())?;
    let stages = range(input.task.stages);
    let costs = plan.stages().get(stages.clone()).context("no such stages")?;
    meter.expect(costs.iter().map(|stage| stage.gates).sum());
    let progress = |gates| match meter.count_batch(gates) {
        true => ControlFlow::Continue(()),
        false => ControlFlow::Break(()),
    };
    let codec: &dyn GroupCodec = match gates {
        Some(gates) => &TfheCodec { gates, rows: &rows, meter },
        None => &key.native_codec(),
    };
    Ok(match key.advance(&plan, codec, stages, &input.wires, &input.parts, &progress)? {
        Advanced::State(state) => TaskOutput::of_wires(state),
        Advanced::Finished(files) => files.into(),
    })
}

impl GroupCodec for TfheCodec<'_> {
    fn read_part(
        &self,
        _: &GroupPlan,
        (row, place): (usize, usize),
        file: &[u8],
        indices: Range<usize>,
    ) -> Result<PartWires, Error> {
        // Unpacking a group's compressed values takes minutes. The plan cannot know of that, so each
        // part counts as a gate, lest the worker seem stuck.
        self.meter.expect(1);
        if !self.meter.count_batch(1) {
            return Err(Error::Cancelled);
        }
        let (job, wanted) = (&self.rows[row], Vec::from_iter(indices));
        let blocks = self.gates.read_blocks(job, place, file, &wanted, &self.meter.progress);
        blocks.map(PartWires::Blocks).map_err(|error| Error::Unpacking(error.to_string()))
    }

    fn write_results(
        &self,
        plan: &GroupPlan,
        glwes: Vec<Glwe>,
        pack: Pack<'_>,
    ) -> Result<ResultFiles, Error> {
        Ok(plan.write_values(self.gates.codec(), &self.rows[0], glwes, pack)?)
    }
}

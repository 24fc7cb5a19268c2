//! Takes several jobs through their stages in step, wherever a back end keeps their wires.

use std::collections::BTreeMap;
use std::ops::Range;

use veilhash_circuit::{Circuit, Interpreter, run_shards};
use veilhash_keys::{JobDescription, Wire};

use crate::Error;

/// The files of a job's encrypted parts, by their place in its request.
pub type Parts = BTreeMap<usize, Vec<u8>>;

/// Some consecutive stages of a job.
pub struct Run<'a> {
    /// The job that the stages belong to.
    pub job: &'a JobDescription,
    /// The circuit of the job's request.
    pub circuit: &'a Circuit,
    /// At least the parts that these stages read.
    pub parts: &'a Parts,
    /// The stages still to run.
    pub stages: Range<usize>,
    /// The state before the first of those stages.
    pub state: Vec<Wire>,
}

/// Gives the wires of the message that a stage of a run reads.
pub(crate) type ReadMessage<'a> = &'a dyn Fn(&Run<'_>, usize) -> Result<Vec<Wire>, Error>;

/// Runs every remaining stage of each run. `upload` turns wires into the interpreter's values, and
/// `download` turns them back.
pub(crate) fn advance<I: Interpreter<Error = Error>>(
    mut interpreter: I,
    upload: impl Fn(&I, Vec<Wire>) -> Result<Vec<I::Value>, Error>,
    download: impl Fn(&I, Vec<I::Value>) -> Result<Vec<Wire>, Error>,
    runs: &mut [Run<'_>],
    read_message: ReadMessage<'_>,
) -> Result<(), Error> {
    let mut states: Vec<Vec<I::Value>> = (runs.iter_mut())
        .map(|run| upload(&interpreter, std::mem::take(&mut run.state)))
        .collect::<Result<_, _>>()?;
    while runs.iter().any(|run| !run.stages.is_empty()) {
        let mut open = Vec::new();
        let mut work = Vec::new();
        for (run, state) in runs.iter_mut().zip(&mut states) {
            let Some(index) = run.stages.next() else { continue };
            let stage = &run.circuit.stages()[index];
            let message = upload(&interpreter, read_message(run, index)?)?;
            work.extend(stage.shards().iter().zip(stage.open(&interpreter, state, message)));
            open.push((stage, state));
        }
        let mut outputs = run_shards(&mut interpreter, work)?.into_iter();
        for (stage, state) in open {
            stage.close(state, outputs.by_ref().take(stage.shards().len()).flatten().collect());
        }
    }
    for (run, state) in runs.iter_mut().zip(states) {
        run.state = download(&interpreter, state)?;
    }
    Ok(())
}

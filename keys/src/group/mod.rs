//! What the batch engine does with a group of rows, as far as that is known without a key.

mod engine;
mod noise;
mod schedule;
mod stages;

use bincode::Options;
pub use engine::{EngineKind, NotForBatch, UnknownEngine};
pub use schedule::{Block, Hash, Permutation, Schedule, padded};
pub use stages::{GroupStage, Step};
use veilhash_circuit::{Encoding, Request};

use crate::batch::noise::{ErrorBound, LOG2_SLOT_FAILURE};
use crate::file::encoding;
use crate::{Parameters, PlanError};

/// How many bits the two levels of products after a bootstrap reduce to one.
pub const FAN_IN: usize = 4;

/// The bits of a message whose two halves are sorted.
pub const SORTED_BITS: usize = 512;

/// A group of rows whose noise fits the batch engine, cut into stages.
#[derive(Debug)]
pub struct GroupPlan {
    parameters: &'static Parameters,
    rows: Vec<Request>,
    schedule: Schedule,
    stages: Vec<GroupStage>,
    result_error: ErrorBound,
}

impl GroupPlan {
    /// Refuses a request of a sort that the batch engine does not run.
    pub fn check(request: &Request) -> Result<(), NotForBatch> {
        match request.algorithm.sponge() {
            _ if request.is_comparison() => Err(NotForBatch::Comparison),
            None => Err(NotForBatch::Algorithm(request.algorithm)),
            Some(_) => Ok(()),
        }
    }

    /// Schedules rows, and accounts for their noise.
    ///
    /// # Panics
    /// If there is no row, or if the rows differ in the form of their results.
    pub fn new(rows: &[Request], parameters: &'static Parameters) -> Result<Self, PlanError> {
        let first = &rows[0];
        for row in rows {
            row.check()?;
            Self::check(row)?;
            let form = |row: &Request| (row.wanted().len(), row.output);
            assert!(form(row) == form(first) && row.equals == first.equals);
        }
        let mut schedule = Schedule::new(rows, parameters);
        let result_error =
            noise::account(&mut schedule, first, parameters).map_err(NotForBatch::from)?;
        let stages = stages::stages(&schedule, rows, parameters);
        Ok(Self { parameters, rows: rows.to_vec(), schedule, stages, result_error })
    }

    /// The parameter set that it was made for.
    pub fn parameters(&self) -> &'static Parameters {
        self.parameters
    }

    /// The rows' requests.
    pub fn rows(&self) -> &[Request] {
        &self.rows
    }

    /// Its hashes and permutations.
    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    /// The stages, in the order in which they run. The last makes the group's files.
    pub fn stages(&self) -> &[GroupStage] {
        &self.stages
    }

    /// The probability that noise makes any row's result wrong is at most two to this power.
    pub fn log2_failure(&self) -> f64 {
        let bootstraps: u64 = self.stages.iter().map(|stage| stage.bootstraps).sum();
        // The stages count one pass over `tfhe-rs` blocks. Those of a compact list take up to four.
        let passes = if self.parameters.is_native() { 1 } else { 4 };
        let slots = passes * bootstraps * self.parameters.batch.slots() as u64;
        // Each of a bootstrap's slots may also have come from a wire, and may leave as one.
        LOG2_SLOT_FAILURE + libm::log2((3 * slots + self.result_wires() as u64) as f64)
    }

    /// The bound on the error of each wire of the results.
    pub fn result_error(&self) -> ErrorBound {
        self.result_error
    }

    /// Whether the squeezed bits, as they are kept, are the rows' results already.
    pub fn keeps_results(&self) -> bool {
        let Request { equals, output, .. } = &self.rows[0];
        let bytes = (0..self.rows.len()).flat_map(|row| {
            let hash = self.schedule.own_hash(row);
            hash.wanted.clone().map(|byte| hash.kept_bit(byte))
        });
        let in_order = bytes.eq((0..self.result_wires()).step_by(8));
        equals.is_none() && *output == Encoding::Parities && in_order
    }

    /// Tells this plan from any whose states mean something else.
    pub fn fingerprint(&self) -> [u8; 32] {
        let content = (self.parameters.name, &self.rows, &self.stages);
        let content = encoding().serialize(&content).expect("our types serialise");
        blake3::derive_key("Veilhash 1 plan of a group", &content)
    }

    /// The wires of all the rows' results.
    pub(crate) fn result_wires(&self) -> usize {
        self.rows.len() * self.wires_per_row()
    }

    pub(crate) fn wires_per_row(&self) -> usize {
        match &self.rows[0] {
            Request { equals: Some(_), .. } => 1,
            request => request.result_length() * request.output.wires_per_byte(),
        }
    }
}

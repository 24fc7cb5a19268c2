//! The engine's entry point: loads a batch key, and runs groups of rows under it.

use std::ops::{ControlFlow, Range};

use veilhash_circuit::Torus;
use veilhash_keys::batch::{BatchKey, Layout};
use veilhash_keys::evaluation::ResultFiles;
use veilhash_keys::{Catalogue, GroupPlan, KeyId, Parameters};

use crate::bootstrap::Bootstrapper;
use crate::bridge::{Bridge, CellWires};
use crate::ckks::Ciphertext;
use crate::group::Run;
use crate::{Error, GroupCodec, NativeCodec, Parts};

/// A batch key, ready to compute. Work runs on the current `rayon` pool.
pub struct BatchEvaluator {
    key: KeyId,
    pub(crate) parameters: &'static Parameters,
    pub(crate) bootstrapper: Bootstrapper,
    pub(crate) bridge: Bridge,
}

/// What some stages of a group end with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Advanced {
    /// The state that the next stage starts from.
    State(Vec<u8>),
    /// The group's files, as its last stage has run.
    Finished(ResultFiles),
}

impl BatchEvaluator {
    /// Loads a batch key's file.
    pub fn load(file: &[u8], catalogue: Catalogue) -> Result<Self, Error> {
        Self::new(&BatchKey::open(file, catalogue)?)
    }

    pub(crate) fn new(key: &BatchKey) -> Result<Self, Error> {
        let bootstrapper = Bootstrapper::new(key)?;
        Ok(Self {
            key: key.key,
            parameters: key.parameters,
            bootstrapper,
            bridge: Bridge::new(key)?,
        })
    }

    /// The parameter set of the key that the batch key was made for.
    pub fn parameters(&self) -> &'static Parameters {
        self.parameters
    }

    /// Reads and writes the files of the key that the batch key was made for, if that is native.
    pub fn native_codec(&self) -> NativeCodec {
        NativeCodec(self.key)
    }

    /// About how many bytes of memory the loaded key takes.
    pub fn size(&self) -> usize {
        self.bootstrapper.size() + self.bridge.size()
    }

    /// Runs some stages of a group, from the `state` that the earlier ones left. `parts` has at least
    /// the files that these stages read.
    ///
    /// After each stage, `progress` is told that stage's cost in gates, and may cancel the rest.
    ///
    /// # Panics
    /// If the plan has no such stages.
    pub fn advance(
        &self,
        plan: &GroupPlan,
        codec: &dyn GroupCodec,
        stages: Range<usize>,
        state: &[u8],
        parts: &Parts,
        progress: &(dyn Fn(u64) -> ControlFlow<()> + Sync),
    ) -> Result<Advanced, Error> {
        let mut run = Run::resume(self, plan, codec, parts, stages.start, state)?;
        for stage in &plan.stages()[stages.clone()] {
            run.step(stage.step)?;
            if progress(stage.gates).is_break() {
                return Err(Error::Cancelled);
            }
        }
        Ok(match stages.end == plan.stages().len() {
            true => Advanced::Finished(run.files()?),
            false => Advanced::State(run.state()),
        })
    }

    pub(crate) fn layout(&self, lanes: usize, rows: usize) -> Layout {
        self.parameters.batch.layout(lanes, rows)
    }

    /// The integers in some lanes, as wires at `scale`.
    pub(crate) fn leave(&self, lanes: &[Ciphertext], layout: Layout, scale: Torus) -> CellWires {
        self.bridge.leave(&self.bootstrapper.to_coeffs(lanes, layout, scale.to_f64().abs()), layout)
    }
}

//! What an engine needs of a key, whatever its kind.
//!
//! [`EvaluationKey::open`] gives two things. The [`GateKeys`] are what gates run under. The
//! [`Codec`] turns a job's parts into wires, and its last wires into files. Where that takes a
//! keyswitch or a blind rotation, the codec asks the [`Engine`].

use veilhash_circuit::Torus;

use crate::ciphertext::{self, FullDigest};
pub use crate::gate_keys::{Engine, GateKeys, Lookup, RotationKey};
use crate::kinds::{Converter, LooseBlocks, OpenedKey, OpenedPart, PartWires};
pub use crate::parameters::{KEYSWITCH_BAND, ROTATION_BASE_LOG, ROTATION_LEVELS};
pub use crate::wire::{extract, narrow, widen};
use crate::{
    Catalogue, Error, FileKind, JobDescription, KeyInfo, KeyKind, Parameters, Wire, Wires,
};

/// The file of a key that workers load, opened.
pub struct EvaluationKey<'a> {
    /// The keys for gates, which are read from the file as the engine asks for them.
    pub gate_keys: Box<dyn GateKeys + 'a>,
    /// Reads parts and writes results under this key.
    pub codec: Codec,
}

impl<'a> EvaluationKey<'a> {
    /// Opens a native evaluation key, or a key that went through [`crate::prepare_key`].
    pub fn open(file: &'a [u8], catalogue: Catalogue) -> Result<Self, Error> {
        let actual = FileKind::of(file)?;
        let kind = KeyKind::find(|rules| rules.stored_key() == actual)
            .ok_or(Error::WrongKind { expected: "an evaluation key", actual })?;
        let OpenedKey { parameters, info, gate_keys, converter } =
            kind.rules().open_key(file, catalogue)?;
        Ok(Self { gate_keys, codec: Codec { parameters, info, converter } })
    }
}

/// Converts between files and wires under one key.
pub struct Codec {
    parameters: &'static Parameters,
    info: KeyInfo,
    converter: Box<dyn Converter>,
}

/// The files that a job ends with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResultFiles {
    /// The file that the caller fetches.
    pub result: Vec<u8>,
    /// The file that later jobs read, if they take this result as a part.
    pub full_digest: Vec<u8>,
}

impl Codec {
    /// The key's facts.
    pub fn info(&self) -> &KeyInfo {
        &self.info
    }

    /// The key's parameter set.
    pub fn parameters(&self) -> &'static Parameters {
        self.parameters
    }

    pub(crate) fn converter(&self) -> &dyn Converter {
        &*self.converter
    }

    /// About how many bytes of memory it holds.
    pub fn size(&self) -> usize {
        self.converter.size()
    }

    /// Reads the wires at `indices` from `file`, which is the job's part at place `part`. They are
    /// re-randomised if the key has the means.
    ///
    /// # Panics
    /// If `indices` is empty, or lies outside the part that the job's request describes.
    pub fn read_part<E: Engine>(
        &self,
        engine: &E,
        job: &JobDescription,
        part: usize,
        file: &[u8],
        indices: &[usize],
    ) -> Result<Vec<Wire>, E::Error> {
        let (input, seed) = (self.open_part(job, part, file)?, job.seed_of_part(part));
        let (mut wires, is_rerandomized) = match input.select(self.parameters, indices) {
            PartWires::Wires(wires) => (wires, false),
            PartWires::Lookups(key, lookups) => (self.look_up(engine, key, &lookups)?, false),
            PartWires::Compact(value, places) => {
                let expander = self.converter.expander().ok_or(Error::OutdatedKey)?;
                let wires = expander.expand(engine, self.parameters, value, &places, seed)?;
                (wires, expander.rerandomizes(value))
            }
        };
        if !is_rerandomized {
            self.converter.rerandomize(&mut wires, indices, seed)?;
        }
        Ok(wires)
    }

    /// As [`Self::read_part`], for the batch engine under a `tfhe-rs` key. Only a compressed value
    /// takes the `engine`.
    pub fn read_blocks<E: Engine>(
        &self,
        engine: &E,
        job: &JobDescription,
        part: usize,
        file: &[u8],
        indices: &[usize],
    ) -> Result<LooseBlocks, E::Error> {
        let (input, seed) = (self.open_part(job, part, file)?, job.seed_of_part(part));
        let (mut blocks, is_rerandomized) = match input.select(self.parameters, indices) {
            PartWires::Wires(wires) => (LooseBlocks::of_wires(wires), false),
            PartWires::Lookups(key, lookups) => {
                (LooseBlocks::of_wires(self.look_up(engine, key, &lookups)?), false)
            }
            PartWires::Compact(value, places) => {
                let expander = self.converter.expander().ok_or(Error::OutdatedKey)?;
                (expander.loose_blocks(value, &places, seed)?, expander.rerandomizes(value))
            }
        };
        if !is_rerandomized {
            self.converter.rerandomize_blocks(&mut blocks, indices, seed)?;
        }
        Ok(blocks)
    }

    /// Makes a job's files from its circuit's output wires.
    pub fn write_result<E: Engine>(
        &self,
        engine: &E,
        job: &JobDescription,
        wires: Vec<Wire>,
    ) -> Result<ResultFiles, E::Error> {
        self.info.check_format(self.parameters, &job.request, job.format)?;
        let result = if self.converter.wants_keyswitched() {
            self.converter.write(&self.info, job, &engine.keyswitch_wires(&wires)?)?
        } else {
            self.converter.write(&self.info, job, &wires)?
        };
        let full_digest = FileKind::FullDigest.seal(&FullDigest { key: self.info.id, wires });
        Ok(ResultFiles { result, full_digest })
    }

    fn open_part(
        &self,
        job: &JobDescription,
        part: usize,
        file: &[u8],
    ) -> Result<Box<dyn OpenedPart>, Error> {
        let input = ciphertext::open(file, &self.info, self.parameters)?;
        input.shape().check(job.request.leaves().nth(part).expect("the request has the part"))?;
        Ok(input)
    }

    /// A wire for each lookup, and one that holds zero for each `None`.
    fn look_up<E: Engine>(
        &self,
        engine: &E,
        key: RotationKey,
        lookups: &[Option<&Lookup>],
    ) -> Result<Vec<Wire>, E::Error> {
        let wanted: Vec<&Lookup> = lookups.iter().flatten().copied().collect();
        let mut found = engine.look_up(key, &wanted)?.into_iter();
        let zero = || Wires::new(self.parameters).trivial(Torus::ZERO);
        let wire = |lookup: &Option<_>| lookup.and_then(|_| found.next()).unwrap_or_else(zero);
        Ok(lookups.iter().map(wire).collect())
    }
}

//! The keys that an engine loads, in one form for every kind of key.
//!
//! They come a piece at a time, so that none is ever in memory twice.

use veilhash_circuit::Torus;

use crate::{Error, Parameters, Wire};

/// Names one of the keys that are applied in steps. Each step is a square matrix of polynomials.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RotationKey {
    /// The key of gates' blind rotations.
    Bootstrap,
    /// For each slot but the first, a GLWE keyswitch to the first slot's key, padded with zeros.
    Merge,
    /// A `tfhe-rs` bootstrap key over its own ring, which unpacks compressed integers.
    Unpacking,
    /// A `tfhe-rs` decompression key, which unpacks compressed lists.
    Decompression,
}

impl RotationKey {
    /// Every such key, in the order of their discriminants.
    pub const ALL: [Self; 4] = [Self::Bootstrap, Self::Merge, Self::Unpacking, Self::Decompression];

    /// The shape of the accumulators that this key works on.
    pub fn shape(self, parameters: &Parameters) -> Parameters {
        match self {
            Self::Bootstrap | Self::Merge => *parameters,
            Self::Unpacking | Self::Decompression => parameters.ring(),
        }
    }
}

/// The keys that gates need, in the standard domain, and laid out as in the `tfhe` crate.
pub trait GateKeys: Sync {
    /// A band of one slot's keyswitch key, as `[row][mask, bodies]`, rounded to 32 bits.
    fn keyswitch_band(&self, slot: usize, band: usize) -> Vec<u32>;

    /// How many steps a key has. One that is absent has none.
    fn steps(&self, key: RotationKey) -> usize;

    /// One step of a key, as `[row][polynomial][coefficient]`.
    fn step(&self, key: RotationKey, step: usize) -> Vec<u64>;

    /// The bytes that the keys take in memory, in the standard or the Fourier domain.
    fn size(&self, parameters: &Parameters) -> usize {
        let keyswitch = parameters.slots * parameters.keyswitch_rows() * parameters.switched_size();
        let rotations =
            RotationKey::ALL.map(|key| self.steps(key) * key.shape(parameters).step_size());
        keyswitch * size_of::<u32>() + rotations.iter().sum::<usize>() * size_of::<u64>()
    }
}

/// The two operations under [`GateKeys`] that reading and writing files need an engine for.
pub trait Engine {
    /// Why the engine can fail.
    type Error: From<Error>;

    /// Keyswitches wires in packs of [`Parameters::slots`]. Each pack becomes one mask, followed
    /// by a body for each slot.
    fn keyswitch_wires(&self, wires: &[Wire]) -> Result<Vec<Vec<u32>>, Self::Error>;

    /// A wire for each lookup, with no more noise than the `tfhe` crate's blind rotation leaves.
    fn look_up(&self, key: RotationKey, lookups: &[&Lookup]) -> Result<Vec<Wire>, Self::Error>;
}

/// The input of a blind rotation that unpacks a block: an LWE ciphertext modulo 2N, and
/// the table that it selects from.
pub struct Lookup {
    /// The exponent of each step of the blind rotation.
    pub mask: Vec<usize>,
    /// Where in the table the rotation starts.
    pub body: usize,
    /// The value for each of equal intervals that make up the torus's first half.
    pub table: Vec<Torus>,
}

//! What a back end loads. Keys come a piece at a time, so that none is ever in memory twice.

use crate::Parameters;

/// The rows in a piece of a keyswitch key.
pub(crate) const KEYSWITCH_BAND: usize = 128;

/// A key that is made of steps, each a square matrix of polynomials.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RotationKey {
    /// What gates rotate under.
    Bootstrap,
    /// For each slot but the first, a GLWE keyswitch to the first slot's key, padded with zeros.
    Merge,
    /// A `tfhe-rs` bootstrap key over its own ring, which unpacks compressed integers.
    Unpacking,
    /// A `tfhe-rs` decompression key, which unpacks compressed lists.
    Decompression,
}

impl RotationKey {
    pub const ALL: [Self; 4] = [Self::Bootstrap, Self::Merge, Self::Unpacking, Self::Decompression];

    /// The shape of its accumulators.
    pub fn shape(self, parameters: &Parameters) -> Parameters {
        match self {
            Self::Bootstrap | Self::Merge => *parameters,
            Self::Unpacking | Self::Decompression => parameters.ring(),
        }
    }
}

/// The keys that gates need, in the standard domain, and laid out as in the `tfhe` crate.
pub(crate) trait GateKeys: Sync {
    /// A band of one slot's keyswitch key, as `[row][mask, bodies]`, rounded to 32 bits.
    fn keyswitch_band(&self, slot: usize, band: usize) -> Vec<u32>;

    /// How many steps a key has. One that is absent has none.
    fn steps(&self, key: RotationKey) -> usize;

    /// One step, as `[row][polynomial][coefficient]`.
    fn step(&self, key: RotationKey, step: usize) -> Vec<u64>;

    /// The bytes that they take, in either domain.
    fn size(&self, parameters: &Parameters) -> usize {
        let keyswitch = parameters.slots * parameters.keyswitch_rows() * parameters.switched_size();
        let rotations =
            RotationKey::ALL.map(|key| self.steps(key) * key.shape(parameters).step_size());
        keyswitch * size_of::<u32>() + rotations.iter().sum::<usize>() * size_of::<u64>()
    }
}

/// Fixed noise in the shape of keys. Arithmetic does not care whether they are real.
pub(super) struct Arbitrary(pub Parameters);

impl Arbitrary {
    /// A set's shape, with few steps.
    pub fn shortened(parameters: &Parameters, steps: usize) -> Self {
        let mut parameters = *parameters;
        parameters.lwe_dimension.0 = steps;
        Self(parameters)
    }

    /// Words that depend on the label alone.
    pub fn words<T: bytemuck::Pod>(label: impl std::fmt::Debug, count: usize) -> Vec<T> {
        let mut words = bytemuck::zeroed_vec(count);
        let mut stream =
            blake3::Hasher::new().update(format!("{label:?}").as_bytes()).finalize_xof();
        stream.fill(bytemuck::cast_slice_mut(&mut words));
        words
    }
}

impl GateKeys for Arbitrary {
    fn keyswitch_band(&self, slot: usize, band: usize) -> Vec<u32> {
        Self::words((slot, band), self.0.keyswitch_band(band).len() * self.0.switched_size())
    }

    fn steps(&self, key: RotationKey) -> usize {
        match key {
            RotationKey::Bootstrap => self.0.lwe_dimension.0,
            RotationKey::Merge => self.0.slots - 1,
            RotationKey::Unpacking if self.0.compression.is_some() => self.0.lwe_dimension.0,
            RotationKey::Unpacking | RotationKey::Decompression => 0,
        }
    }

    fn step(&self, key: RotationKey, step: usize) -> Vec<u64> {
        Self::words((key, step), key.shape(&self.0).step_size())
    }
}

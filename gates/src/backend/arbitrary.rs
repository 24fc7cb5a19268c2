//! Stand-in keys, for comparing one back end with another.

use veilhash_keys::Parameters;
use veilhash_keys::evaluation::{GateKeys, RotationKey};

/// Fixed noise in the shape of keys. Arithmetic does not care whether they are real.
pub(super) struct Arbitrary(pub Parameters);

impl Arbitrary {
    /// Keys in the shape of a parameter set, but whose rotations have only `steps` steps.
    pub fn shortened(parameters: &Parameters, steps: usize) -> Self {
        let mut parameters = *parameters;
        parameters.lwe_dimension.0 = steps;
        Self(parameters)
    }

    /// Pseudorandom words that depend on the label alone.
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

//! A back end made of the `tfhe` crate's own functions.

use rayon::prelude::*;
use tfhe::core_crypto::experimental::algorithms::common_mask_algorithms::{
    cm_blind_rotate_assign, cm_blind_rotate_assign_requirement, pack_lwe_ciphertexts_into_cm,
    par_convert_standard_cm_lwe_bootstrap_key_to_fourier,
};
use tfhe::core_crypto::experimental::prelude::{
    CmDimension, CmGlweCiphertext, CmLweBootstrapKey, CmLweCiphertext, CmLwePackingKey,
    FourierCmLweBootstrapKeyOwned,
};
use tfhe::core_crypto::prelude::{
    CiphertextModulus, ComputationBuffers, Fft, GlweCiphertext, GlweKeyswitchKey, LweCiphertext,
    LweDimension, keyswitch_glwe_ciphertext,
};
use veilhash_keys::evaluation::{
    GateKeys, ROTATION_BASE_LOG, ROTATION_LEVELS, RotationKey, narrow, widen,
};
use veilhash_keys::{Parameters, Wire};

use super::{Backend, Glwe, HostGates, Rotation};
use crate::run::ReadMessage;
use crate::{Error, Progress, Run};

pub(super) struct Reference {
    parameters: Parameters,
    keyswitch: CmLwePackingKey<Vec<u32>>,
    rotations: Vec<(RotationKey, FourierCmLweBootstrapKeyOwned)>,
    merge: Vec<GlweKeyswitchKey<Vec<u64>>>,
}

impl Reference {
    pub fn new(parameters: &Parameters, keys: &dyn GateKeys) -> Self {
        let &Parameters { glwe_dimension, polynomial_size, .. } = parameters;
        let bands = |slot| {
            (0..parameters.keyswitch_bands()).flat_map(move |band| keys.keyswitch_band(slot, band))
        };
        let merge_key = |step: usize| {
            let padded = keys.step(RotationKey::Merge, step);
            let rows = padded.chunks(parameters.polynomials() * polynomial_size.0);
            let glwe_length = (glwe_dimension.0 + 1) * polynomial_size.0;
            GlweKeyswitchKey::from_container(
                rows.take(glwe_dimension.0).flat_map(|row| &row[..glwe_length]).copied().collect(),
                ROTATION_BASE_LOG,
                ROTATION_LEVELS,
                glwe_dimension.to_glwe_size(),
                polynomial_size,
                CiphertextModulus::new_native(),
            )
        };
        Self {
            parameters: *parameters,
            keyswitch: CmLwePackingKey::from_container(
                (0..parameters.slots).flat_map(bands).collect(),
                parameters.keyswitch_base_log,
                parameters.keyswitch_levels,
                LweDimension(parameters.switched_coefficients().len()),
                parameters.lwe_dimension,
                CmDimension(parameters.slots),
                CiphertextModulus::new_native(),
            ),
            rotations: (RotationKey::ALL.into_iter())
                .filter(|&key| key != RotationKey::Merge && keys.steps(key) > 0)
                .map(|key| (key, fourier_key(&key.shape(parameters), keys, key)))
                .collect(),
            merge: (0..keys.steps(RotationKey::Merge)).map(merge_key).collect(),
        }
    }

    fn keyswitch_pack(&self, pack: &[&Wire]) -> Vec<u32> {
        let switched = self.parameters.switched_coefficients();
        let native = CiphertextModulus::new_native();
        let mask_alone = |slot: usize| {
            let mut words =
                pack.get(slot).map_or(Vec::new(), |wire| wire[switched.clone()].to_vec());
            words.resize(switched.len() + 1, 0);
            LweCiphertext::from_container(words, native)
        };
        let inputs: Vec<_> = (0..self.parameters.slots).map(mask_alone).collect();
        let zeros = vec![0; self.parameters.switched_size()];
        let mut output =
            CmLweCiphertext::from_container(zeros, self.parameters.lwe_dimension, native);
        pack_lwe_ciphertexts_into_cm(&self.keyswitch, &inputs, &mut output);
        output.into_container()
    }

    fn rotate_pack(&self, key: RotationKey, rotation: &Rotation) -> Vec<Glwe> {
        let Parameters { glwe_dimension: k, polynomial_size: size, slots, .. } =
            key.shape(&self.parameters);
        let (_, key) = (self.rotations.iter().find(|(kind, _)| *kind == key))
            .expect("values that need a missing key were refused");
        let native = CiphertextModulus::new_native();

        let unit = 1 << (u64::BITS as usize - size.to_blind_rotation_input_modulus_log().0);
        let mut switched: Vec<u64> = rotation.mask.iter().map(|&a| a as u64 * unit).collect();
        switched.resize(rotation.mask.len() + slots, 0);
        let mut accumulator: Vec<u64> = rotation.accumulator.iter().copied().map(widen).collect();

        let fft = Fft::new(size);
        let mut scratch = ComputationBuffers::new();
        let needed =
            cm_blind_rotate_assign_requirement::<u64>(k, CmDimension(slots), size, fft.as_view());
        scratch.resize(needed.unaligned_bytes_required());
        cm_blind_rotate_assign(
            key.as_view(),
            CmGlweCiphertext::from_container(
                &mut accumulator[..],
                k,
                CmDimension(slots),
                size,
                native,
            ),
            CmLweCiphertext::from_container(
                &switched[..],
                LweDimension(rotation.mask.len()),
                native,
            ),
            fft.as_view(),
            scratch.stack(),
        );

        let (mask, bodies) = accumulator.split_at(k.0 * size.0);
        let merged = |(slot, body): (usize, &[u64])| {
            let mut glwe = GlweCiphertext::from_container([mask, body].concat(), size, native);
            if slot > 0 {
                keyswitch_glwe_ciphertext(&self.merge[slot - 1], &glwe.clone(), &mut glwe);
            }
            glwe.into_container().into_iter().map(narrow).collect()
        };
        bodies.chunks(size.0).enumerate().map(merged).collect()
    }
}

impl Backend for Reference {
    fn advance(
        &self,
        runs: &mut [Run<'_>],
        read_message: ReadMessage<'_>,
        progress: &Progress,
    ) -> Result<(), Error> {
        HostGates { parameters: &self.parameters, backend: self, progress }
            .advance(runs, read_message)
    }

    fn lanes(&self) -> usize {
        1
    }

    fn keyswitch(&self, packs: &[&[&Wire]]) -> Result<Vec<Vec<u32>>, Error> {
        Ok(packs.par_iter().map(|pack| self.keyswitch_pack(pack)).collect())
    }

    /// All of the crate's rotations are of the low-noise kind.
    fn rotate(
        &self,
        key: RotationKey,
        _: bool,
        rotations: &[Rotation],
    ) -> Result<Vec<Vec<Glwe>>, Error> {
        Ok(rotations.iter().map(|rotation| self.rotate_pack(key, rotation)).collect())
    }
}

fn fourier_key(
    shape: &Parameters,
    keys: &dyn GateKeys,
    key: RotationKey,
) -> FourierCmLweBootstrapKeyOwned {
    let &Parameters { glwe_dimension: k, polynomial_size: size, .. } = shape;
    let slots = CmDimension(shape.slots);
    let steps = keys.steps(key);
    let words: Vec<u64> = (0..steps).flat_map(|step| keys.step(key, step)).collect();
    let base_log = ROTATION_BASE_LOG;
    let levels = ROTATION_LEVELS;
    let native = CiphertextModulus::new_native();
    let standard =
        CmLweBootstrapKey::from_container(words, k, slots, size, base_log, levels, native);
    let mut fourier =
        FourierCmLweBootstrapKeyOwned::new(LweDimension(steps), k, slots, size, base_log, levels);
    par_convert_standard_cm_lwe_bootstrap_key_to_fourier(&standard, &mut fourier);
    fourier
}

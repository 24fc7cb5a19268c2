//! The public key that workers compute with.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::seeded::MaskSeed;
use crate::backend::GateKeys;
use crate::parameters::ROTATION_BASE_LOG;
use crate::wire::narrow;
use crate::{Catalogue, Error, FileKind, Parameters};

/// A secret key's coefficients, each 0 or 1.
pub(super) type Secret = Zeroizing<Vec<u64>>;

/// The rows of a keyswitch key that one seed covers, and one thread works on at a time.
const KEYSWITCH_BAND: usize = 512;

/// The unit of a blind rotation's digit.
const DIGIT: u64 = 1 << (64 - ROTATION_BASE_LOG.0);

/// The contents of an evaluation key's file.
#[derive(Serialize, Deserialize)]
pub(crate) struct EvaluationKey {
    parameters: String,
    keyswitch: Vec<Rows>,
    bootstrap: Vec<Rows>,
    merge: Vec<Rows>,
}

/// Ciphertexts that have a body under each of several keys.
#[derive(Serialize, Deserialize)]
struct Rows {
    seed: MaskSeed,
    /// `[key][row]`.
    bodies: Vec<Vec<u64>>,
}

impl EvaluationKey {
    /// For the given secrets: an LWE key and a GLWE key for each slot.
    pub(super) fn generate(parameters: &Parameters, lwe: &[Secret], glwe: &[Secret]) -> Self {
        let merge = |source: &Secret| {
            let plaintexts = Secret::new(source.iter().map(|bit| bit * DIGIT).collect());
            Rows::new(1, |seed, _| seed.encrypt_glwe(parameters, &glwe[0], &plaintexts))
        };
        Self {
            parameters: parameters.name.to_owned(),
            keyswitch: keyswitch_key(parameters, lwe, &glwe[0]),
            bootstrap: (0..parameters.lwe_dimension.0)
                .into_par_iter()
                .map(|step| bootstrap_step(parameters, lwe, glwe, step))
                .collect(),
            merge: glwe[1..].iter().map(merge).collect(),
        }
    }

    /// Reads a file, and checks that the key has its parameters' shape.
    pub fn open(file: &[u8], catalogue: Catalogue) -> Result<(&'static Parameters, Self), Error> {
        let key: Self = FileKind::EvaluationKey.open(file)?;
        let parameters = catalogue.find_native(&key.parameters)?;
        let &Parameters { slots, polynomial_size: size, .. } = parameters;
        let rows = parameters.keyswitch_rows();
        let bands = (0..rows).step_by(KEYSWITCH_BAND).map(|first| KEYSWITCH_BAND.min(rows - first));
        let has_shape = |all: &[Rows], keys: usize, lengths: Vec<usize>| {
            all.len() == lengths.len()
                && all.iter().zip(lengths).all(|(rows, length)| {
                    rows.bodies.len() == keys
                        && rows.bodies.iter().all(|bodies| bodies.len() == length)
                })
        };
        let whole = has_shape(&key.keyswitch, slots, bands.collect::<Vec<_>>().repeat(slots))
            && has_shape(
                &key.bootstrap,
                slots,
                vec![parameters.polynomials() * size.0; parameters.lwe_dimension.0],
            )
            && has_shape(&key.merge, 1, vec![parameters.wire_dimension().0; slots - 1]);
        if whole { Ok((parameters, key)) } else { Err(Error::Damaged) }
    }

    /// Regrows the masks.
    pub fn expand(self, parameters: &Parameters) -> GateKeys {
        let size = parameters.polynomial_size.0;
        let glwe =
            |rows: Rows| rows.expand(size, |seed, bodies| seed.expand_glwe(parameters, bodies));
        let lwe = |rows: Rows| -> Vec<u32> {
            rows.expand(1, |seed, bodies| seed.expand_lwe(parameters, bodies))
                .into_iter()
                .map(narrow)
                .collect()
        };
        GateKeys {
            keyswitch: self.keyswitch.into_par_iter().map(lwe).collect::<Vec<_>>().concat(),
            bootstrap: self.bootstrap.into_par_iter().map(glwe).collect::<Vec<_>>().concat(),
            merge: self.merge.into_iter().flat_map(glwe).collect(),
            decompression: Vec::new(),
        }
    }
}

impl Rows {
    fn new(keys: usize, encrypt: impl Fn(MaskSeed, usize) -> Vec<u64>) -> Self {
        let seed = MaskSeed::fresh();
        Self { seed, bodies: (0..keys).map(|key| encrypt(seed, key)).collect() }
    }

    /// Each row's mask, then its body under each key.
    fn expand(
        mut self,
        body_length: usize,
        expand: impl Fn(MaskSeed, Vec<u64>) -> Vec<u64>,
    ) -> Vec<u64> {
        let first = self.bodies.remove(0);
        let count = first.len() / body_length;
        let under_first = expand(self.seed, first);
        let mut rows =
            Vec::with_capacity(under_first.len() + self.bodies.len() * count * body_length);
        for (row, ciphertext) in under_first.chunks(under_first.len() / count).enumerate() {
            rows.extend(ciphertext);
            self.bodies
                .iter()
                .for_each(|bodies| rows.extend(&bodies[row * body_length..][..body_length]));
        }
        rows
    }
}

/// For each slot: the wires' key at each digit's weight in that slot, and zero in the others.
fn keyswitch_key(parameters: &Parameters, lwe: &[Secret], wire_key: &Secret) -> Vec<Rows> {
    let (levels, base_log) = (parameters.keyswitch_levels.0, parameters.keyswitch_base_log.0);
    let bits = &wire_key[parameters.switched_coefficients()];
    let weighted = |row: usize| bits[row / levels] << (64 - base_log * (levels - row % levels));
    let plaintexts = Secret::new((0..parameters.keyswitch_rows()).map(weighted).collect());
    (0..parameters.slots)
        .into_par_iter()
        .flat_map(|slot| plaintexts.par_chunks(KEYSWITCH_BAND).map(move |band| (slot, band)))
        .map(|(slot, band)| {
            let zeros = vec![0; band.len()];
            Rows::new(lwe.len(), |seed, key| {
                seed.encrypt_lwe(parameters, &lwe[key], if key == slot { band } else { &zeros })
            })
        })
        .collect()
}

/// A GGSW ciphertext that holds, in each slot, that slot's LWE key bit: a row for each polynomial
/// of the mask, which meets the slot's key, and one for each body, which reaches its own slot only.
fn bootstrap_step(parameters: &Parameters, lwe: &[Secret], glwe: &[Secret], step: usize) -> Rows {
    let size = parameters.polynomial_size.0;
    Rows::new(parameters.slots, |seed, slot| {
        let factor = lwe[slot][step] * DIGIT;
        let mut plaintexts = Secret::new(vec![0; parameters.polynomials() * size]);
        plaintexts
            .iter_mut()
            .zip(glwe[slot].iter())
            .for_each(|(word, bit)| *word = (bit * factor).wrapping_neg());
        plaintexts[(parameters.glwe_dimension.0 + slot) * size] = factor;
        seed.encrypt_glwe(parameters, &glwe[slot], &plaintexts)
    })
}

//! A native evaluation key: the public key that workers compute with, and its file.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::secret::Secret;
use super::seeded::MaskSeed;
use crate::file::RawBytes;
use crate::gate_keys::{GateKeys, RotationKey};
use crate::parameters::{KEYSWITCH_BAND, ROTATION_BASE_LOG};
use crate::wire::narrow;
use crate::{Catalogue, Error, FileKind, Parameters};

/// The weight on the torus of a blind rotation's one digit.
const DIGIT: u64 = 1 << (64 - ROTATION_BASE_LOG.0);

/// An evaluation key's file, opened.
pub(crate) struct NativeKey<'a> {
    pub parameters: &'static Parameters,
    contents: NativeKeyContents<'a>,
}

/// The contents of an evaluation key's file.
#[derive(Serialize, Deserialize)]
struct NativeKeyContents<'a> {
    parameters: String,
    /// The bands of the keyswitch key, as `[slot][band]`.
    #[serde(borrow)]
    keyswitch: Vec<SeededRows<'a>>,
    bootstrap: Vec<SeededRows<'a>>,
    merge: Vec<SeededRows<'a>>,
}

/// Ciphertexts that have a body under each of several keys.
#[derive(Serialize, Deserialize)]
struct SeededRows<'a> {
    seed: MaskSeed,
    /// The bodies, as `[key][row]`, in words of 64 bits.
    #[serde(borrow)]
    bodies: Vec<RawBytes<'a>>,
}

impl<'a> NativeKey<'a> {
    /// Makes the evaluation key's file from the secrets: an LWE key and a GLWE key for each slot.
    pub(super) fn generate(parameters: &Parameters, lwe: &[Secret], glwe: &[Secret]) -> Vec<u8> {
        let merge = |source: &Secret| {
            let plaintexts = Secret::new(source.iter().map(|bit| bit * DIGIT).collect());
            SeededRows::new(1, |seed, _| seed.encrypt_glwe(parameters, &glwe[0], &plaintexts))
        };
        FileKind::EvaluationKey.seal(&NativeKeyContents {
            parameters: parameters.name.to_owned(),
            keyswitch: keyswitch_key(parameters, lwe, &glwe[0]),
            bootstrap: (0..parameters.lwe_dimension.0)
                .into_par_iter()
                .map(|step| bootstrap_step(parameters, lwe, glwe, step))
                .collect(),
            merge: glwe[1..].iter().map(merge).collect(),
        })
    }

    /// Reads a file, and checks that the key has its parameters' shape.
    pub fn open(file: &'a [u8], catalogue: Catalogue) -> Result<Self, Error> {
        let contents: NativeKeyContents<'_> = FileKind::EvaluationKey.open(file)?;
        let parameters = catalogue.find_native(&contents.parameters)?;
        let &Parameters { slots, polynomial_size: size, .. } = parameters;
        let bands =
            (0..parameters.keyswitch_bands()).map(|band| parameters.keyswitch_band(band).len());
        let has_shape = |all: &[SeededRows<'_>], keys: usize, lengths: Vec<usize>| {
            all.len() == lengths.len()
                && all.iter().zip(lengths).all(|(rows, length)| {
                    rows.bodies.len() == keys
                        && rows.bodies.iter().all(|bodies| bodies.len() == 8 * length)
                })
        };
        let whole = has_shape(&contents.keyswitch, slots, bands.collect::<Vec<_>>().repeat(slots))
            && has_shape(
                &contents.bootstrap,
                slots,
                vec![parameters.polynomials() * size.0; parameters.lwe_dimension.0],
            )
            && has_shape(&contents.merge, 1, vec![parameters.wire_dimension().0; slots - 1]);
        if whole { Ok(Self { parameters, contents }) } else { Err(Error::Damaged) }
    }

    fn stored(&self, key: RotationKey) -> &[SeededRows<'a>] {
        match key {
            RotationKey::Bootstrap => &self.contents.bootstrap,
            RotationKey::Merge => &self.contents.merge,
            RotationKey::Unpacking | RotationKey::Decompression => &[],
        }
    }
}

impl GateKeys for NativeKey<'_> {
    fn keyswitch_band(&self, slot: usize, band: usize) -> Vec<u32> {
        let parameters = self.parameters;
        let rows = &self.contents.keyswitch[slot * parameters.keyswitch_bands() + band];
        let words = rows.expand(1, parameters.switched_size(), |seed, bodies| {
            seed.expand_lwe(parameters, bodies)
        });
        words.into_iter().map(narrow).collect()
    }

    fn steps(&self, key: RotationKey) -> usize {
        self.stored(key).len()
    }

    fn step(&self, key: RotationKey, step: usize) -> Vec<u64> {
        let parameters = self.parameters;
        let size = parameters.polynomial_size.0;
        let mut words =
            self.stored(key)[step].expand(size, parameters.polynomials() * size, |seed, bodies| {
                seed.expand_glwe(parameters, bodies)
            });
        words.resize(parameters.step_size(), 0);
        words
    }
}

impl SeededRows<'_> {
    fn new(keys: usize, encrypt: impl Fn(MaskSeed, usize) -> Vec<u64>) -> Self {
        let seed = MaskSeed::fresh();
        Self { seed, bodies: (0..keys).map(|key| RawBytes::of_words(encrypt(seed, key))).collect() }
    }

    /// The whole rows. Each has its mask, grown from the seed, then its body under each key, then
    /// zeros up to `row_length`.
    fn expand(
        &self,
        body_length: usize,
        row_length: usize,
        expand: impl Fn(MaskSeed, Vec<u64>) -> Vec<u64>,
    ) -> Vec<u64> {
        let words = |bytes: &[[u8; 8]]| bytes.iter().copied().map(u64::from_le_bytes).collect();
        let count = self.bodies[0].words::<8>().len() / body_length;
        let under_first = expand(self.seed, words(self.bodies[0].words()));
        let mut rows = Vec::with_capacity(count * row_length);
        for (row, ciphertext) in under_first.chunks(under_first.len() / count).enumerate() {
            rows.extend(ciphertext);
            for bodies in &self.bodies[1..] {
                rows.append(&mut words(&bodies.words()[row * body_length..][..body_length]));
            }
            rows.resize((row + 1) * row_length, 0);
        }
        rows
    }
}

/// Makes a keyswitch key for each slot. Its rows hold the wires' key at each digit's weight in that
/// slot, and zero in the other slots.
fn keyswitch_key(
    parameters: &Parameters,
    lwe: &[Secret],
    wire_key: &Secret,
) -> Vec<SeededRows<'static>> {
    let levels = parameters.keyswitch_levels.0;
    let base_log = parameters.keyswitch_base_log.0;
    let bits = &wire_key[parameters.switched_coefficients()];
    let weighted = |row: usize| bits[row / levels] << (64 - base_log * (levels - row % levels));
    let plaintexts = Secret::new((0..parameters.keyswitch_rows()).map(weighted).collect());
    (0..parameters.slots)
        .into_par_iter()
        .flat_map(|slot| plaintexts.par_chunks(KEYSWITCH_BAND).map(move |band| (slot, band)))
        .map(|(slot, band)| {
            let zeros = vec![0; band.len()];
            SeededRows::new(lwe.len(), |seed, key| {
                seed.encrypt_lwe(parameters, &lwe[key], if key == slot { band } else { &zeros })
            })
        })
        .collect()
}

/// Makes one step of the bootstrap key: a GGSW ciphertext that holds, in each slot, one bit of that
/// slot's LWE key. The row for a polynomial of the mask holds the bit times the slot's GLWE key. The
/// row for a body holds the bit in that body's slot only.
fn bootstrap_step(
    parameters: &Parameters,
    lwe: &[Secret],
    glwe: &[Secret],
    step: usize,
) -> SeededRows<'static> {
    let size = parameters.polynomial_size.0;
    SeededRows::new(parameters.slots, |seed, slot| {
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

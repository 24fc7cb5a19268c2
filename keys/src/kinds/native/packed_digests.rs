//! The encrypted results of a group of rows: their bits at scale 1/2, one row after another, in the
//! coefficients of GLWE ciphertexts whose words are rounded to 12 bits.
//!
//! Rounding 2,049 words adds a deviation of at most `2⁻¹² · √(2049/12)`, or 1/313, so the margin of
//! 1/8 that decryption allows is 39 deviations.

use serde::{Deserialize, Serialize};
use veilhash_circuit::Torus;

use super::digest::decode;
use super::secret::{Plaintext, glwe_phases};
use crate::file::sealed_size;
use crate::kinds::interface::OpenedResult;
use crate::packed::Glwe;
use crate::{Error, FileKind, KeyId, Parameters, ResultEncoding};

const WORD_BITS: u32 = 12;
const DROPPED_BITS: u32 = u32::BITS - WORD_BITS;
/// The bytes that two words take.
const PAIR_BYTES: usize = 3;

/// The contents of the file.
#[derive(Serialize, Deserialize)]
pub(crate) struct PackedDigests {
    key: KeyId,
    rows: u32,
    /// A comparison's outcome has one bit, and any other result whole bytes.
    bits_per_row: u32,
    /// Each ciphertext's mask and body. The last body ends with the last row.
    #[serde(with = "serde_bytes")]
    words: Vec<u8>,
}

impl PackedDigests {
    /// The file of the results of so many rows, whose bits `glwes` hold.
    pub fn file(
        key: KeyId,
        parameters: &Parameters,
        rows: usize,
        bits_per_row: usize,
        glwes: &[Glwe],
    ) -> Vec<u8> {
        let round = |word: u32| word.wrapping_add(1 << (DROPPED_BITS - 1)) >> DROPPED_BITS;
        let words = glwes.concat();
        let words = (words.as_chunks().0[..pairs(parameters, rows * bits_per_row)].iter())
            .map(|&[low, high]| round(low) | round(high) << WORD_BITS)
            .flat_map(|pair| pair.to_le_bytes().into_iter().take(PAIR_BYTES))
            .collect();
        let (rows, bits_per_row) = (rows as u32, bits_per_row as u32);
        FileKind::PackedDigests.seal(&Self { key, rows, bits_per_row, words })
    }

    /// The size of a file of so many bits.
    pub fn file_bytes(parameters: &Parameters, bits: usize) -> usize {
        let empty = Self { key: KeyId([0; 32]), rows: 0, bits_per_row: 0, words: Vec::new() };
        sealed_size(&empty) + pairs(parameters, bits) * PAIR_BYTES
    }

    pub(super) fn open(file: &[u8]) -> Result<Self, Error> {
        let digests: Self = FileKind::PackedDigests.open(file)?;
        let has_bits = (1..=digests.words.len()).contains(&digests.bits());
        let is_whole = digests.holds_boolean() || digests.bits_per_row.is_multiple_of(8);
        if has_bits && is_whole { Ok(digests) } else { Err(Error::Damaged) }
    }

    pub(super) fn decrypt(
        file: &[u8],
        parameters: &Parameters,
        key: KeyId,
        wire_key: &[u64],
    ) -> Result<Vec<Plaintext>, Error> {
        let digests = Self::open(file)?;
        Error::check_key(key, digests.key)?;
        if digests.words.len() != pairs(parameters, digests.bits()) * PAIR_BYTES {
            return Err(Error::Damaged);
        }
        let mut words: Vec<u32> = (digests.words.as_chunks::<PAIR_BYTES>().0.iter())
            .map(|&[low, middle, high]| u32::from_le_bytes([low, middle, high, 0]))
            .flat_map(|pair| [pair << DROPPED_BITS, pair >> WORD_BITS << DROPPED_BITS])
            .collect();
        words.resize(words.len().next_multiple_of(parameters.glwe_words()), 0);

        let size = parameters.polynomial_size.0;
        let phases: Vec<Torus> = (words.chunks(parameters.glwe_words()))
            .zip((0..digests.bits()).step_by(size))
            .flat_map(|(glwe, first)| glwe_phases(glwe, size.min(digests.bits() - first), wire_key))
            .collect();
        let row = |phases: &[Torus]| decode(phases, digests.holds_boolean());
        phases.chunks(digests.bits_per_row as usize).map(row).collect()
    }

    fn bits(&self) -> usize {
        self.rows as usize * self.bits_per_row as usize
    }
}

impl OpenedResult for PackedDigests {
    fn form(&self) -> ResultEncoding {
        ResultEncoding::Native
    }

    fn key(&self) -> Option<KeyId> {
        Some(self.key)
    }

    fn rows(&self) -> usize {
        self.rows as usize
    }

    fn holds_boolean(&self) -> bool {
        self.bits_per_row == 1
    }

    fn holds_bytes(&self, length: usize) -> bool {
        length.checked_mul(8) == Some(self.bits_per_row as usize)
    }
}

/// The pairs of words that so many bits take.
fn pairs(parameters: &Parameters, bits: usize) -> usize {
    let masks = bits.div_ceil(parameters.polynomial_size.0);
    (masks * parameters.wire_dimension().0 + bits).div_ceil(2)
}

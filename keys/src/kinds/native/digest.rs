//! An encrypted result: its bits at scale 1/2, keyswitched and rounded to 16 bits.

use serde::{Deserialize, Serialize};
use veilhash_circuit::{Encoding, Torus};

use super::secret::{Plaintext, Secret, phase};
use crate::file::sealed_size;
use crate::kinds::interface::{Converter, OpenedResult};
use crate::{
    Catalogue, Error, FileKind, JobDescription, KeyId, KeyInfo, Parameters, ResultEncoding,
};

/// The contents of a digest's file.
#[derive(Serialize, Deserialize)]
pub(crate) struct EncryptedDigest {
    key: KeyId,
    /// Whether it is the outcome of a comparison, which is one byte of 0 or 1.
    boolean: bool,
    /// For each pack of bits, a mask and its bodies.
    words: Vec<u16>,
}

/// Writes results as digests' files.
pub(super) struct DigestWriter;

impl Converter for DigestWriter {
    fn wants_keyswitched(&self) -> bool {
        true
    }

    fn write(
        &self,
        key: &KeyInfo,
        job: &JobDescription,
        packs: &[Vec<u32>],
    ) -> Result<Vec<u8>, Error> {
        let round = |word: &u32| (word.wrapping_add(1 << 15) >> 16) as u16;
        let words = packs.iter().flatten().map(round).collect();
        let boolean = job.request.equals.is_some();
        Ok(FileKind::Digest.seal(&EncryptedDigest { key: key.id, boolean, words }))
    }
}

impl EncryptedDigest {
    pub(super) fn open(file: &[u8]) -> Result<Self, Error> {
        FileKind::Digest.open(file)
    }

    /// The size of the file of a digest of `length` bytes.
    pub(super) fn file_bytes(parameters: &Parameters, length: usize) -> usize {
        let empty = Self { key: KeyId([0; 32]), boolean: false, words: Vec::new() };
        sealed_size(&empty) + length * words_per_byte(parameters) * size_of::<u16>()
    }

    pub(super) fn decrypt(
        file: &[u8],
        parameters: &Parameters,
        key: KeyId,
        secrets: &[Secret],
    ) -> Result<Plaintext, Error> {
        let digest = Self::open(file)?;
        Error::check_key(key, digest.key)?;
        if !digest.words.len().is_multiple_of(words_per_byte(parameters)) {
            return Err(Error::Damaged);
        }
        let words: Vec<u32> = digest.words.iter().map(|&word| u32::from(word) << 16).collect();
        let phases: Vec<Torus> = (words.chunks(parameters.switched_size()))
            .flat_map(|pack| {
                let (mask, bodies) = pack.split_at(parameters.lwe_dimension.0);
                bodies.iter().zip(secrets).map(|(&body, secret)| phase(mask, body, secret))
            })
            .collect();
        decode(&phases, digest.boolean)
    }

    /// Whether the digest can be `length` bytes long. Its file names no parameter set, so this tries
    /// each shipped one. A size that fits none passes, as no shipped key decrypts it at all.
    fn has_length(&self, length: usize) -> bool {
        let words = self.words.len();
        let lengths: Vec<usize> = (Catalogue::SECURE.0.iter())
            .filter(|set| set.is_native() && words.is_multiple_of(words_per_byte(set)))
            .map(|set| words / words_per_byte(set))
            .collect();
        lengths.is_empty() || lengths.contains(&length)
    }
}

impl OpenedResult for EncryptedDigest {
    fn form(&self) -> ResultEncoding {
        ResultEncoding::Native
    }

    fn key(&self) -> Option<KeyId> {
        Some(self.key)
    }

    fn holds_boolean(&self) -> bool {
        self.boolean && self.has_length(1)
    }

    fn holds_bytes(&self, length: usize) -> bool {
        !self.boolean && self.has_length(length)
    }
}

/// The result whose bits have these phases.
pub(super) fn decode(phases: &[Torus], is_boolean: bool) -> Result<Plaintext, Error> {
    // A true bit lies within 1/8 of 0 or of 1/2, with some twenty deviations to spare. A random
    // phase does so only half the time, so a digest under another secret is caught.
    if phases.iter().any(|phase| phase.round_to(Torus::one_over(4)) % 2 == 1) {
        return Err(Error::Garbled);
    }
    match (is_boolean, &Encoding::Parities.decode(phases)[..]) {
        (false, bytes) => Ok(Plaintext::Bytes(bytes.to_vec())),
        (true, &[byte @ (0 | 1)]) => Ok(Plaintext::Boolean(byte == 1)),
        (true, _) => Err(Error::Garbled),
    }
}

/// The words that one byte of a digest takes.
fn words_per_byte(parameters: &Parameters) -> usize {
    8 / parameters.slots * parameters.switched_size()
}

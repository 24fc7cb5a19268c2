//! An encrypted result: its bits at scale 1/2, keyswitched and rounded to 16 bits.

use serde::{Deserialize, Serialize};
use veilhash_circuit::{Encoding, Torus};

use super::evaluation_key::Secret;
use super::secret_key::phase;
use crate::{Error, FileKind, Gates, KeyId, Parameters, Plaintext, Wire};

/// The contents of a digest's file.
#[derive(Serialize, Deserialize)]
pub(crate) struct Digest {
    key: KeyId,
    /// Whether it is a comparison's one byte.
    boolean: bool,
    /// For each pack of bits, a mask and its bodies.
    words: Vec<u16>,
}

impl Digest {
    pub fn seal(
        gates: &Gates<'_>,
        key: KeyId,
        boolean: bool,
        bits: &[Wire],
    ) -> Result<Vec<u8>, Error> {
        let bits: Vec<&Wire> = bits.iter().collect();
        let packs: Vec<&[&Wire]> = bits.chunks(gates.parameters.slots).collect();
        let switched = gates.in_batches(&packs, |batch| gates.keyswitch(batch))?;
        let words = switched
            .iter()
            .flatten()
            .map(|word| (word.wrapping_add(1 << 15) >> 16) as u16)
            .collect();
        Ok(FileKind::Digest.seal(&Self { key, boolean, words }))
    }

    pub(super) fn decrypt(
        file: &[u8],
        parameters: &Parameters,
        key: KeyId,
        secrets: &[Secret],
    ) -> Result<Plaintext, Error> {
        let digest: Self = FileKind::Digest.open(file)?;
        Error::check_key(key, digest.key)?;
        if !digest.words.len().is_multiple_of(8 / parameters.slots * parameters.switched_size()) {
            return Err(Error::Damaged);
        }
        let words: Vec<u32> = digest.words.iter().map(|&word| u32::from(word) << 16).collect();
        let phases: Vec<Torus> = (words.chunks(parameters.switched_size()))
            .flat_map(|pack| {
                let (mask, bodies) = pack.split_at(parameters.lwe_dimension.0);
                bodies.iter().zip(secrets).map(|(&body, secret)| phase(mask, body, secret))
            })
            .collect();

        // True bits lie some twenty deviations inside these bounds. Random ones pass one time in two.
        if phases.iter().any(|phase| phase.round_to(Torus::one_over(4)) % 2 == 1) {
            return Err(Error::Garbled);
        }
        match (digest.boolean, &Encoding::Parities.decode(&phases)[..]) {
            (false, bytes) => Ok(Plaintext::Bytes(bytes.to_vec())),
            (true, &[byte @ (0 | 1)]) => Ok(Plaintext::Boolean(byte == 1)),
            (true, _) => Err(Error::Garbled),
        }
    }
}

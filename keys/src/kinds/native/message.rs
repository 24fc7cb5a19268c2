//! An encrypted message: its bits at scale 1/8, as the coefficients of GLWE ciphertexts.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use veilhash_circuit::{Encoding, SolidityType};
use zeroize::Zeroizing;

use super::secret::glwe_phases;
use super::seeded::MaskSeed;
use crate::kinds::interface::{OpenedPart, PartWires};
use crate::packed::{Glwe, WireList};
use crate::wire::{extract, narrow, widen};
use crate::{CiphertextShape, Error, FileKind, KeyId, Parameters, Wire};

/// The version of a file of bare bytes. In the next, the name of their type follows them.
const UNTYPED_VERSION: u16 = 1;

/// The contents of a message's file.
#[derive(Serialize, Deserialize)]
pub(crate) struct EncryptedMessage {
    key: KeyId,
    polynomials: Vec<SeededPolynomial>,
    /// The type of the value that was encrypted, if the file records it.
    #[serde(skip)]
    kind: Option<SolidityType>,
}

/// A GLWE ciphertext of `N` bits of a message, or of the bits that are left at its end.
#[derive(Serialize, Deserialize)]
struct SeededPolynomial {
    seed: MaskSeed,
    /// One coefficient for each bit.
    body: Vec<u32>,
}

impl EncryptedMessage {
    pub(super) fn encrypt(
        parameters: &Parameters,
        key: KeyId,
        secret: &[u64],
        bytes: &[u8],
    ) -> Self {
        let polynomial = |bytes: &[u8]| {
            let seed = MaskSeed::fresh();
            let body = encrypt_bits(parameters, seed, secret, bytes);
            SeededPolynomial {
                seed,
                body: body[..8 * bytes.len()].iter().copied().map(narrow).collect(),
            }
        };
        Self {
            key,
            polynomials: bytes.chunks(parameters.polynomial_size.0 / 8).map(polynomial).collect(),
            kind: None,
        }
    }

    /// The message's file, which records `kind` if there is one.
    pub(super) fn seal(&self, kind: Option<SolidityType>) -> Vec<u8> {
        match kind {
            Some(kind) => FileKind::Message.seal(&(self, kind.to_string())),
            None => FileKind::Message.seal_version(UNTYPED_VERSION, self),
        }
    }

    /// Reads a file of either version, without checking it against a key.
    fn read(file: &[u8]) -> Result<Self, Error> {
        if FileKind::version(file) == Some(UNTYPED_VERSION) {
            return FileKind::Message.open(file);
        }
        let (message, name): (Self, &str) = FileKind::Message.open(file)?;
        Ok(Self { kind: Some(name.parse().map_err(|_| Error::Damaged)?), ..message })
    }

    pub fn open(file: &[u8], key: KeyId, parameters: &Parameters) -> Result<Self, Error> {
        let message = Self::read(file)?;
        Error::check_key(key, message.key)?;
        let size = parameters.polynomial_size.0;
        let whole = message.polynomials.split_last().is_none_or(|(last, others)| {
            others.iter().all(|full| full.body.len() == size)
                && last.body.len() <= size
                && last.body.len().is_multiple_of(8)
        });
        if whole { Ok(message) } else { Err(Error::Damaged) }
    }

    /// The bytes of a message that [`Self::open`] has checked.
    pub(super) fn decrypt(&self, parameters: &Parameters, secret: &[u64]) -> Vec<u8> {
        let bytes = |polynomial: &SeededPolynomial| {
            let glwe = polynomial.expand(parameters);
            Encoding::Bits.decode(&glwe_phases(&glwe, polynomial.body.len(), secret))
        };
        self.polynomials.iter().flat_map(bytes).collect()
    }

    /// The message's length in bytes.
    pub fn length(&self) -> usize {
        self.polynomials.iter().map(|polynomial| polynomial.body.len() / 8).sum()
    }

    /// The given bits as wires. Only the masks that they need are grown from their seeds.
    pub fn wires(&self, parameters: &Parameters, bits: &[usize]) -> Vec<Wire> {
        let size = parameters.polynomial_size.0;
        let mut wires = Vec::new();
        for bits in bits.chunk_by(|one, next| one / size == next / size) {
            let glwe = self.polynomials[bits[0] / size].expand(parameters);
            wires.extend(bits.iter().map(|bit| extract(parameters, &glwe, bit % size)));
        }
        wires
    }
}

impl SeededPolynomial {
    /// The whole ciphertext. Coefficients past the message's end hold nothing of use.
    fn expand(&self, parameters: &Parameters) -> Glwe {
        let mut body: Vec<u64> = self.body.iter().copied().map(widen).collect();
        body.resize(parameters.polynomial_size.0, 0);
        self.seed.expand_glwe(parameters, body).into_iter().map(narrow).collect()
    }
}

impl OpenedPart for EncryptedMessage {
    fn shape(&self) -> CiphertextShape {
        CiphertextShape::new(
            self.length(),
            Encoding::Bits,
            self.kind.unwrap_or(SolidityType::Bytes),
        )
    }

    fn select(&self, parameters: &Parameters, indices: &[usize]) -> PartWires<'_> {
        PartWires::Wires(self.wires(parameters, indices))
    }

    fn select_packed(&self, parameters: &Parameters, indices: Range<usize>) -> Option<WireList> {
        let size = parameters.polynomial_size.0;
        let Range { start, end } = indices;
        let polynomials = &self.polynomials[start / size..end.div_ceil(size)];
        let glwes = polynomials.iter().map(|polynomial| polynomial.expand(parameters)).collect();
        Some(WireList::Packed { glwes: Arc::new(glwes), first: start, skipped: start % size, end })
    }
}

impl KeyId {
    /// The id of the key that a native message was encrypted under.
    pub fn of_message(file: &[u8]) -> Result<Self, Error> {
        EncryptedMessage::read(file).map(|message| message.key)
    }
}

impl CiphertextShape {
    /// What a native message holds.
    pub fn of_message(file: &[u8]) -> Result<Self, Error> {
        EncryptedMessage::read(file).map(|message| message.shape())
    }
}

/// The body of a GLWE ciphertext of at most `N` bits.
fn encrypt_bits(parameters: &Parameters, seed: MaskSeed, secret: &[u64], bytes: &[u8]) -> Vec<u64> {
    let mut plaintexts = Zeroizing::new(vec![0; parameters.polynomial_size.0]);
    for (bit, plaintext) in plaintexts[..8 * bytes.len()].iter_mut().enumerate() {
        *plaintext = widen(Encoding::Bits.wire(bytes, bit).0);
    }
    seed.encrypt_glwe(parameters, secret, &plaintexts)
}

#[cfg(test)]
mod tests {
    use tfhe::core_crypto::prelude::{
        CiphertextModulus, GlweCiphertext, GlweSecretKey, PlaintextCount, PlaintextList,
        decrypt_glwe_ciphertext,
    };

    use super::*;

    #[test]
    fn a_fresh_message_has_the_secure_noise_before_it_is_narrowed() {
        let parameters = &Parameters::FAST;
        let size = parameters.polynomial_size;
        let secret = GlweSecretKey::from_container(
            (0..2048).map(|at| at % 3 % 2).collect::<Vec<u64>>(),
            size,
        );
        let mut squares = Vec::new();
        for seed in std::iter::repeat_with(MaskSeed::fresh).take(32) {
            let words = seed
                .expand_glwe(parameters, encrypt_bits(parameters, seed, secret.as_ref(), &[0; 64]));
            let mut errors = PlaintextList::new(0, PlaintextCount(size.0));
            let glwe = GlweCiphertext::from_container(words, size, CiphertextModulus::new_native());
            decrypt_glwe_ciphertext(&secret, &glwe, &mut errors);
            squares.extend(
                errors
                    .as_ref()
                    .iter()
                    .map(|&error| (error.cast_signed() as f64 / 2f64.powi(64)).powi(2)),
            );
        }
        let deviation = (squares.iter().sum::<f64>() / squares.len() as f64).sqrt();
        assert!((deviation / 2.845e-15 - 1.0).abs() < 0.05, "{deviation:e}");
    }
}

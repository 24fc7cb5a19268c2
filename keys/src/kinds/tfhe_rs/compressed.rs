//! Unpacks the crate's compressed values, up to the blind rotation that an engine then does.
//!
//! Their fields are private to the crate, so the types here mirror them: they serialise alike.

use serde::{Deserialize, Serialize};
use tfhe::conformance::ParameterSetConformant;
use tfhe::core_crypto::commons::math::random::CompressionSeed;
use tfhe::core_crypto::entities::compressed_modulus_switched_glwe_ciphertext::CompressedModulusSwitchedGlweCiphertext;
use tfhe::core_crypto::entities::packed_integers::PackedIntegers;
use tfhe::core_crypto::prelude::{
    CiphertextModulus, CompressedModulusSwitchedLweCiphertext,
    CompressedModulusSwitchedMultiBitLweCiphertext, GlweCiphertextConformanceParams, LweCiphertext,
    LweCiphertextCount, LweDimension, ModulusSwitchedLweCiphertext, MonomialDegree,
    extract_lwe_sample_from_glwe_ciphertext, lwe_ciphertext_modulus_switch,
};
use tfhe::integer::ciphertext::DataKind;
use tfhe::shortint::parameters::Degree;
use tfhe::shortint::{AtomicPatternKind, CarryModulus, CompressedCiphertext, MessageModulus};
use veilhash_circuit::Encoding;

use super::block::{self, OTHER_PARAMETERS};
use super::blocks::{Blocks, Family, check_count, plain};
use super::serialization::mirror;
use crate::gate_keys::{Lookup, RotationKey};
use crate::{Error, Parameters};

/// A lookup of `digit(value)`, for a ciphertext modulo 2N that holds one of `values` values.
fn lookup(
    parameters: &Parameters,
    mask: Vec<usize>,
    body: usize,
    values: i32,
    digit: fn(i32) -> i32,
) -> Lookup {
    let size = parameters.ring().polynomial_size.0;
    Lookup {
        mask,
        body: (body + size / values as usize / 2) % (2 * size),
        table: (0..values).map(|value| digit(value) * Encoding::Blocks.scale()).collect(),
    }
}

/// Mirrors the crate's compressed integers.
#[derive(Deserialize)]
pub(super) enum IntegerMirror {
    Seeded(Vec<CompressedCiphertext>),
    /// Ciphertexts of two blocks each, then the last block if their number is odd.
    Switched(Vec<Switched>, Option<Switched>),
}

/// Mirrors the crate's compressed boolean.
#[derive(Deserialize)]
pub(super) enum BooleanMirror {
    Seeded(CompressedCiphertext),
    Switched(Switched),
}

/// Mirrors the crate's ciphertext modulo 2N.
#[derive(Deserialize)]
pub(super) struct Switched {
    lwe: SwitchedLwe,
    degree: Degree,
    message: MessageModulus,
    carry: CarryModulus,
    pattern: AtomicPatternKind,
}

#[derive(Deserialize)]
enum SwitchedLwe {
    Classic(CompressedModulusSwitchedLweCiphertext<u64>),
    MultiBit { _unsupported: CompressedModulusSwitchedMultiBitLweCiphertext<u64> },
}

impl From<BooleanMirror> for IntegerMirror {
    fn from(value: BooleanMirror) -> Self {
        match value {
            BooleanMirror::Seeded(block) => Self::Seeded(vec![block]),
            BooleanMirror::Switched(block) => Self::Switched(Vec::new(), Some(block)),
        }
    }
}

impl IntegerMirror {
    pub fn blocks(self, family: Family, parameters: &Parameters) -> Result<Blocks, Error> {
        match self {
            Self::Seeded(blocks) => {
                check_count(blocks.len())?;
                let size = parameters.wire_dimension().to_lwe_size();
                let fits = |block: &CompressedCiphertext| {
                    block.ct.lwe_size() == size
                        && block.ct.ciphertext_modulus().is_native_modulus()
                        && starts_in_range(&block.ct.compression_seed(), size.0)
                };
                if !blocks.iter().all(fits) {
                    return Err(OTHER_PARAMETERS);
                }
                plain(
                    &blocks.iter().map(CompressedCiphertext::decompress).collect::<Vec<_>>(),
                    family,
                    parameters,
                )
            }
            Self::Switched(pairs, last) => {
                check_count(2 * pairs.len())?;
                for pair in &pairs {
                    block::check_degree(pair.degree, block::PAIR_DEGREE)?;
                }
                if let Some(last) = &last {
                    block::check_degree(last.degree, family.max_degree())?;
                }
                let low: fn(i32) -> i32 = |value| value % 4;
                let high: fn(i32) -> i32 = |value| value / 4;
                let digits = pairs.iter().flat_map(|pair| [(pair, low), (pair, high)]);
                let lookups = digits.chain(last.iter().map(|block| (block, low)));
                let lookups = lookups.map(|(switched, digit)| switched.lookup(parameters, digit));
                Ok(Blocks::Lookups(RotationKey::Unpacking, lookups.collect::<Result<_, _>>()?))
            }
        }
    }
}

/// Whether a seed's stream has `words` of mask left. The crate's generator panics at a stream's end.
fn starts_in_range(seed: &CompressionSeed, words: usize) -> bool {
    let (block, byte): (u128, usize) = mirror(&seed.inner.first_index);
    byte < 16 && block.checked_add(words as u128).is_some()
}

impl Switched {
    fn lookup(&self, parameters: &Parameters, digit: fn(i32) -> i32) -> Result<Lookup, Error> {
        block::check_encoding(self.message, self.carry, self.pattern)?;
        let SwitchedLwe::Classic(lwe) = &self.lwe else { return Err(OTHER_PARAMETERS) };
        let (packed, dimension): (PackedIntegers<u64>, LweDimension) = mirror(lwe);
        let modulus = parameters.ring().polynomial_size.to_blind_rotation_input_modulus_log();
        let words = parameters.lwe_dimension.0 + 1;
        if dimension != parameters.lwe_dimension
            || (packed.log_modulus(), packed.initial_len()) != (modulus, words)
            || packed.packed_coeffs().len() != (words * modulus.0).div_ceil(64)
        {
            return Err(OTHER_PARAMETERS);
        }
        let switched = lwe.extract();
        Ok(lookup(parameters, switched.mask().collect(), switched.body(), 16, digit))
    }
}

/// Consecutive blocks of a compressed list, as the coefficients of one GLWE ciphertext.
pub(super) type PackedBlocks = CompressedModulusSwitchedGlweCiphertext<u64>;

/// Mirrors the crate's compressed list.
#[derive(Serialize, Deserialize)]
pub(super) struct ListMirror {
    pub packed: Vec<PackedBlocks>,
    pub meta: Option<(
        CiphertextModulus<u64>,
        MessageModulus,
        CarryModulus,
        AtomicPatternKind,
        LweCiphertextCount,
    )>,
    pub values: Vec<DataKind>,
}

impl ListMirror {
    /// Checks that the list fits the parameters.
    pub fn check(&self, parameters: &Parameters) -> Result<(), Error> {
        let (Some((_, message, carry, pattern, _)), Some(compression)) =
            (self.meta, parameters.compression)
        else {
            return Err(OTHER_PARAMETERS);
        };
        block::check_encoding(message, carry, pattern)?;
        let shape = GlweCiphertextConformanceParams {
            glwe_dim: compression.packing_ks_glwe_dimension(),
            polynomial_size: compression.packing_ks_polynomial_size(),
            ct_modulus: CiphertextModulus::new_native(),
        };
        let fits = |packed: &PackedBlocks| {
            packed.is_conformant(&shape)
                && packed.bodies_count().0 > 0
                && packed.packed_integers().log_modulus() == compression.storage_log_modulus()
        };
        let counts = self.values.iter().map(|kind| kind.num_blocks(message));
        let total = counts.fold(0, usize::saturating_add);
        let held = || self.packed.iter().map(|packed| packed.bodies_count().0).sum::<usize>();
        if self.packed.iter().all(fits) && held() == total { Ok(()) } else { Err(OTHER_PARAMETERS) }
    }

    /// The blocks of a list of one value.
    pub fn blocks(self, parameters: &Parameters) -> Result<(Family, Blocks), Error> {
        let [kind] = self.values[..] else {
            return Err(Error::ListLength { count: self.values.len() });
        };
        let (family, _) = Family::of(kind)?;
        self.check(parameters)?;

        let modulus = parameters.ring().polynomial_size.to_blind_rotation_input_modulus_log();
        let mut lookups = Vec::new();
        for packed in &self.packed {
            let glwe = packed.extract();
            let size = LweDimension(glwe.get_mask().as_ref().len()).to_lwe_size();
            for index in 0..packed.bodies_count().0 {
                let mut lwe = LweCiphertext::new(0, size, glwe.ciphertext_modulus());
                extract_lwe_sample_from_glwe_ciphertext(&glwe, &mut lwe, MonomialDegree(index));
                let switched = lwe_ciphertext_modulus_switch::<u64, usize, _>(lwe, modulus);
                // Compression shifts a block up into its empty carries, so it holds one of 4 values.
                lookups.push(lookup(
                    parameters,
                    switched.mask().collect(),
                    switched.body(),
                    4,
                    |value| value,
                ));
            }
        }
        Ok((family, Blocks::Lookups(RotationKey::Decompression, lookups)))
    }
}

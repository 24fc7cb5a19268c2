//! Finds the parameter set of a `tfhe-rs` key. A key does not record its noise, so its shape decides.

use std::fmt;

use tfhe::core_crypto::prelude::{CiphertextModulus, LweBootstrapKeyOwned};
use tfhe::integer::compression_keys::CompressionKey;
use tfhe::shortint::PBSOrder;

use super::block::{CARRY_MODULUS, MESSAGE_MODULUS};
use super::standard::StandardKeys;
use crate::parameters::{ROTATION_BASE_LOG, ROTATION_LEVELS};
use crate::{Catalogue, Error, KeyKind, Parameters};

/// The shape of a keyswitch or bootstrap key.
#[derive(PartialEq)]
struct KeyShape {
    /// The dimension of its input.
    from: usize,
    /// The dimension and the polynomial size of its output.
    to: (usize, usize),
    /// The bits in a digit, and the number of digits.
    digits: (usize, usize),
    words: usize,
    modulus: CiphertextModulus<u64>,
}

impl StandardKeys {
    /// The set in `catalogue` that these keys have the shape of.
    pub fn parameters(
        &self,
        compression: Option<&CompressionKey>,
        catalogue: Catalogue,
    ) -> Result<&'static Parameters, Error> {
        let mut refusal = Error::UnknownParameters("tfhe-rs".to_owned());
        for parameters in catalogue.0.iter().filter(|parameters| parameters.kind == KeyKind::TfheRs)
        {
            match self.check(compression, &parameters.ring()) {
                Ok(()) => return Ok(parameters),
                Err(error) => refusal = error,
            }
        }
        Err(refusal)
    }

    fn check(
        &self,
        compression: Option<&CompressionKey>,
        parameters: &Parameters,
    ) -> Result<(), Error> {
        let n = parameters.lwe_dimension.0;
        let wire = parameters.wire_dimension().0;
        same(
            "a bootstrap key",
            KeyShape::of_rotation(&self.bootstrap),
            KeyShape::rotation(parameters, n),
        )?;
        let key = &self.keyswitch;
        let actual = KeyShape {
            from: key.input_key_lwe_dimension().0,
            to: (key.output_key_lwe_dimension().0, 1),
            digits: (key.decomposition_base_log().0, key.decomposition_level_count().0),
            words: key.as_ref().len(),
            modulus: key.ciphertext_modulus(),
        };
        let digits = (parameters.keyswitch_base_log.0, parameters.keyswitch_levels.0);
        same("a keyswitch key", actual, KeyShape::keyswitch(wire, (n, 1), digits))?;
        same(
            "blocks",
            self.encoding,
            (MESSAGE_MODULUS, CARRY_MODULUS, PBSOrder::KeyswitchBootstrap),
        )?;

        let (compression, decompression, expected) =
            match (compression, &self.decompression, parameters.compression) {
                (None, None, _) => return Ok(()),
                (Some(compression), Some(decompression), Some(expected)) => {
                    (compression, decompression, expected)
                }
                _ => {
                    return Err(Error::UnsupportedKey {
                        actual: "only one of the two compression keys".to_owned(),
                        supported: "both or neither".to_owned(),
                    });
                }
            };
        let ring =
            (expected.packing_ks_glwe_dimension().0, expected.packing_ks_polynomial_size().0);
        same(
            "a decompression key",
            KeyShape::of_rotation(decompression),
            KeyShape::rotation(parameters, ring.0 * ring.1),
        )?;
        let compression = compression.clone().into_raw_parts();
        let key = &compression.packing_key_switching_key;
        let actual = KeyShape {
            from: key.input_key_lwe_dimension().0,
            to: (key.output_key_glwe_dimension().0, key.output_polynomial_size().0),
            digits: (key.decomposition_base_log().0, key.decomposition_level_count().0),
            words: key.as_ref().len(),
            modulus: key.ciphertext_modulus(),
        };
        let digits = (expected.packing_ks_base_log().0, expected.packing_ks_level().0);
        same("a compression key", actual, KeyShape::keyswitch(wire, ring, digits))?;
        let storage = (compression.lwe_per_glwe, compression.storage_log_modulus);
        same("compressed lists", storage, (expected.lwe_per_glwe(), expected.storage_log_modulus()))
    }
}

fn same<T: PartialEq + fmt::Debug>(what: &str, actual: T, supported: T) -> Result<(), Error> {
    match actual == supported {
        true => Ok(()),
        false => Err(Error::UnsupportedKey {
            actual: format!("{what} with {actual:?}"),
            supported: format!("{supported:?}"),
        }),
    }
}

impl KeyShape {
    fn keyswitch(from: usize, to: (usize, usize), digits: (usize, usize)) -> Self {
        Self {
            from,
            to,
            digits,
            words: from * digits.1 * (to.0 + 1) * to.1,
            modulus: CiphertextModulus::new_native(),
        }
    }

    fn rotation(parameters: &Parameters, steps: usize) -> Self {
        let ring = (parameters.glwe_dimension.0, parameters.polynomial_size.0);
        Self {
            words: steps * parameters.step_size(),
            ..Self::keyswitch(steps, ring, (ROTATION_BASE_LOG.0, ROTATION_LEVELS.0))
        }
    }

    fn of_rotation(key: &LweBootstrapKeyOwned<u64>) -> Self {
        Self {
            from: key.input_lwe_dimension().0,
            to: (key.glwe_size().to_glwe_dimension().0, key.polynomial_size().0),
            digits: (key.decomposition_base_log().0, key.decomposition_level_count().0),
            words: key.as_ref().len(),
            modulus: key.ciphertext_modulus(),
        }
    }
}

impl fmt::Debug for KeyShape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { from, to: (k, size), digits: (base_log, levels), words, modulus } = self;
        write!(
            formatter,
            "[dimension {from} to {k}×{size}, base 2^{base_log}, {levels} levels, {words} words, {modulus}]"
        )
    }
}

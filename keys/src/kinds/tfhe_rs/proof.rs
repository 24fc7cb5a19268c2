//! Verifies the proofs of a `ProvenCompactCiphertextList`: that its sender knows what it holds, and
//! encrypted that with no more than the public key's noise.

use rayon::prelude::*;
use tfhe::conformance::ParameterSetConformant;
use tfhe::integer::ciphertext::IntegerProvenCompactCiphertextListConformanceParams as Conformance;
use tfhe::zk::{CompactPkeCrs, CompactPkeZkScheme};
use tfhe::{CompactPublicKey, ProvenCompactCiphertextList};

use super::block::PAIR_DEGREE;
use super::expansion::read_public_key;
use super::serialization::read_whole;
use crate::{Crs, Error, KeyInfo};

/// The square of the largest error that a proof may allow, of 2⁶⁴. That is 2⁻²⁰ of the torus, far
/// less than the deviation that the accounting allows a list. The crate's default has 2⁻³⁰.
const MAX_SQUARED_ERROR: u128 = 1 << 88;

/// A public key and a common reference string (CRS) that goes with it.
///
/// The `tfhe` crate verifies on threads of its own, and can panic on a malformed CRS: use this in a
/// process of its own.
pub struct Verifier {
    public_key: CompactPublicKey,
    crs: CompactPkeCrs,
}

impl KeyInfo {
    /// The public key that proofs are verified with, as [`Verifier::new`] takes it.
    pub fn public_key(&self) -> Result<&str, Error> {
        self.compact_support()?.public_key.as_deref().ok_or(Error::NoPublicKeyForProofs)
    }
}

impl Verifier {
    /// Reads a CRS, and checks that it was made for the public key's parameters.
    ///
    /// It takes the CRS's points on trust, as the caller must: whoever made them can forge proofs.
    pub fn new(public_key: &str, crs: &[u8]) -> Result<Self, Error> {
        let public_key = read_public_key(public_key)?;
        let crs = Crs::open(crs)?.0;
        let CompactPkeCrs::PkeV2(actual) = &crs else {
            return Err(Error::UnfitCrs(
                "it is for the crate's first proof scheme, and not for V2",
            ));
        };
        let declared = public_key.parameters();
        let expected = CompactPkeCrs::prepare_crs_parameters(
            declared.encryption_lwe_dimension,
            crs.max_num_messages(),
            declared.encryption_noise_distribution,
            declared.ciphertext_modulus,
            2 * (PAIR_DEGREE + 1),
            CompactPkeZkScheme::V2,
        );
        let expected = expected.ok().map(|(dimension, _, noise, q, t)| (dimension.0, noise, q, t));
        if expected != Some((actual.d, actual.B_inf, actual.q, actual.t))
            || actual.msbs_zero_padding_bit_count != 1
            || !actual.has_valid_params()
        {
            return Err(Error::UnfitCrs("it was made for other parameters"));
        }
        // A proof bounds the Euclidean norm of the errors, of which a ciphertext sums up to `d + 1`.
        if actual.B_bound_squared.saturating_mul(actual.d as u128 + 1) > MAX_SQUARED_ERROR {
            return Err(Error::UnfitCrs("its proofs allow too much noise"));
        }
        Ok(Self { public_key, crs })
    }

    /// Verifies lists, each against its metadata, on all cores. Gives the place of the first that
    /// fails, and why it does.
    pub fn verify(&self, lists: &[(&[u8], &[u8])]) -> Result<(), (usize, Error)> {
        let failure = |(place, (file, metadata)): (usize, &(&[u8], &[u8]))| {
            Some((place, self.verify_list(file, metadata).err()?))
        };
        lists.par_iter().enumerate().find_map_first(failure).map_or(Ok(()), Err)
    }

    fn verify_list(&self, file: &[u8], metadata: &[u8]) -> Result<(), Error> {
        let list: ProvenCompactCiphertextList = read_whole(file)?;
        let conformance =
            Conformance::from_crs_and_parameters(self.public_key.parameters(), &self.crs);
        if !list.is_conformant(&conformance.allow_unpacked()) {
            return Err(Error::UnfitValue("it was not made with this public key and CRS"));
        }
        match list.verify(&self.crs, &self.public_key, metadata).is_valid() {
            true => Ok(()),
            false => Err(Error::InvalidProof),
        }
    }
}

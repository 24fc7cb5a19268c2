//! Verifies the proofs of a `ProvenCompactCiphertextList`: that its sender knows what it holds, and
//! encrypted that with no more than the public key's noise.

use std::panic::resume_unwind;
use std::thread;

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use tfhe::conformance::ParameterSetConformant;
use tfhe::core_crypto::prelude::LweCompactPublicKeyOwned;
use tfhe::integer::ciphertext::{
    DataKind, IntegerProvenCompactCiphertextListConformanceParams as Conformance,
};
use tfhe::shortint::ciphertext::CompactCiphertextList;
use tfhe::zk::{CompactPkeCrs, CompactPkeProof, CompactPkeZkScheme};
use tfhe::{ProvenCompactCiphertextList, integer};
use tfhe_zk_pok::proofs::pke_v2::{PublicCommit, VerificationPairingMode, verify_impl};

use super::block::PAIR_DEGREE;
use super::expansion::read_public_key;
use super::serialization::{mirror, read_whole};
use crate::{Crs, Error, KeyInfo};

/// The square of the largest error that a proof may allow, of 2⁶⁴. That is 2⁻²⁰ of the torus, far
/// less than the deviation that the accounting allows a list. The crate's default has 2⁻³⁰.
const MAX_SQUARED_ERROR: u128 = 1 << 88;

/// Some of a list's ciphertexts, and their proof.
type Piece = (CompactCiphertextList, CompactPkeProof);

/// A public key and a common reference string (CRS) that goes with it.
///
/// The `tfhe` crate can panic on a malformed CRS: use this in a process of its own.
pub struct Verifier {
    key: LweCompactPublicKeyOwned<u64>,
    conformance: Conformance,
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
        let (key, declared) = read_public_key(public_key)?.into_raw_parts();
        let crs = Crs::open(crs)?.0;
        let CompactPkeCrs::PkeV2(actual) = &crs else {
            return Err(Error::UnfitCrs(
                "it is for the crate's first proof scheme, and not for V2",
            ));
        };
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
        let conformance = Conformance::from_crs_and_parameters(declared, &crs).allow_unpacked();
        Ok(Self { key, conformance, crs })
    }

    /// Verifies lists, each against its metadata, on all cores. Gives the place of the first that
    /// fails, and why it does.
    pub fn verify(&self, lists: &[(&[u8], &[u8])]) -> Result<(), (usize, Error)> {
        let read: Vec<_> = lists.par_iter().map(|(file, _)| self.read(file)).collect();
        let mut claims = Vec::new();
        let mut unreadable = None;
        for (place, pieces) in read.into_iter().enumerate() {
            match pieces {
                Ok(pieces) => claims.extend(pieces.into_iter().map(|piece| (place, piece))),
                Err(error) => {
                    unreadable = Some((place, error));
                    break;
                }
            }
        }
        let invalid = find_first(&claims, |(place, piece)| !self.holds(piece, lists[*place].1));
        invalid.map(|(place, _)| (*place, Error::InvalidProof)).or(unreadable).map_or(Ok(()), Err)
    }

    /// A list's pieces, if it has the shape that the public key and the CRS give a list.
    fn read(&self, file: &[u8]) -> Result<Vec<Piece>, Error> {
        let list: ProvenCompactCiphertextList = read_whole(file)?;
        if !list.is_conformant(&self.conformance) {
            return Err(Error::UnfitValue("it was not made with this public key and CRS"));
        }
        Ok(pieces_of(&list).0)
    }

    /// The crate's own check of a proof, less its pool of 32 threads. In that pool each of a proof's
    /// multi-scalar products starts 32 more, so a few dozen proofs at once start thousands.
    fn holds(&self, (list, proof): &Piece, metadata: &[u8]) -> bool {
        let (CompactPkeCrs::PkeV2(crs), CompactPkeProof::PkeV2(proof)) = (&self.crs, proof) else {
            return false;
        };
        let signed = |words: &[u64]| words.iter().map(|word| word.cast_signed()).collect();
        let statement = PublicCommit::new(
            signed(self.key.get_mask().as_ref()),
            signed(self.key.get_body().as_ref()),
            signed(list.ct_list.get_mask_list().as_ref()),
            signed(list.ct_list.get_body_list().as_ref()),
        );
        verify_impl(proof, (crs, &statement), metadata, VerificationPairingMode::default()).is_ok()
    }
}

/// A proven list's pieces, and the types of its values.
pub(super) fn pieces_of(list: &ProvenCompactCiphertextList) -> (Vec<Piece>, Vec<DataKind>) {
    let (proven, values) =
        mirror::<integer::ciphertext::ProvenCompactCiphertextList>(list).into_raw_parts();
    (proven.into_raw_parts(), values)
}

/// The first item that matches. Each share of the items has a pool of its own and takes them one by
/// one: in a common pool, a thread that waits for a product would start on another item.
fn find_first<T: Sync>(items: &[T], matches: impl Fn(&T) -> bool + Sync) -> Option<&T> {
    let cores = rayon::current_num_threads();
    let shares = items.chunks(items.len().div_ceil(cores).max(1));
    let threads = cores / shares.len().max(1);
    thread::scope(|scope| {
        let search = |share| {
            let pool = ThreadPoolBuilder::new().num_threads(threads).build();
            let pool = pool.expect("a thread starts");
            pool.install(|| <[T]>::iter(share).find(|item| matches(item)))
        };
        let searches = Vec::from_iter(shares.map(|share| scope.spawn(move || search(share))));
        searches
            .into_iter()
            .find_map(|search| search.join().unwrap_or_else(|why| resume_unwind(why)))
    })
}

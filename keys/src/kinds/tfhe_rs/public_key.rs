//! Encrypts values under a public key into a compact list, as fhEVM's SDKs do.

use std::fmt;

use bincode::Options;
use tfhe::conformance::ParameterSetConformant;
use tfhe::core_crypto::prelude::LweCiphertextCount;
use tfhe::integer::bigint::{I2048, U2048};
use tfhe::shortint::parameters::CompactCiphertextListExpansionKind::RequiresCasting;
use tfhe::shortint::parameters::CompactPublicKeyEncryptionParameters;
use tfhe::zk::{CompactPkeCrs, ZkComputeLoad, new_compact_pke_crs_conformance_params};
use tfhe::{CompactCiphertextListBuilder, CompactPublicKey, CompressedCompactPublicKey};
use veilhash_circuit::SolidityType;

use super::block::{CARRY_MODULUS, MESSAGE_MODULUS};
use super::result::MAX_RESULT_BYTES as MAX_VALUE_BYTES;
use super::serialization::{file_of, read_whole};
use crate::file::{encoding, tfhe_type_name};
use crate::{Catalogue, Error, FileKind, KeyInfo, Parameters};

/// The bits of a value that each ciphertext of a packed list holds.
const BITS_PER_CIPHERTEXT: usize = 4;

/// The `tfhe` crate's `CompactPublicKey`, with parameters that have been checked.
#[derive(Clone)]
pub struct PublicKey(CompactPublicKey);

/// A common reference string: the public data with which a list's proof is made and verified.
#[derive(Clone)]
pub struct Crs(pub(super) CompactPkeCrs);

impl PublicKey {
    /// Reads a safe-serialised `CompactPublicKey` or `CompressedCompactPublicKey`.
    pub fn open(file: &[u8], catalogue: Catalogue) -> Result<Self, Error> {
        KeyInfo::check_public_key(file)?;
        let check = |declared, is_conformant: &dyn Fn() -> bool| {
            catalogue.find_tfhe_rs(describe(declared), supported)?;
            is_conformant().then_some(()).ok_or(Error::Damaged)
        };
        if tfhe_type_name(file).as_deref() == Some("CompactPublicKey") {
            let key: CompactPublicKey = read_whole(file)?;
            check(key.parameters(), &|| key.is_conformant(&key.parameters()))?;
            Ok(Self(key))
        } else {
            let key: CompressedCompactPublicKey = read_whole(file)?;
            check(key.parameters(), &|| key.is_conformant(&key.parameters()))?;
            Ok(Self(key.decompress()))
        }
    }

    /// Encrypts values, each as `abi.encodePacked` writes it, into a `CompactCiphertextList`'s file.
    pub fn encrypt(&self, values: &[(SolidityType, &[u8])]) -> Result<Vec<u8>, Error> {
        let mut file = file_of(&self.list(values)?.build_packed());
        write_for_older_crates(&mut file);
        Ok(file)
    }

    /// The same, into a `ProvenCompactCiphertextList`, whose proof holds only for this metadata.
    pub fn encrypt_with_proof(
        &self,
        values: &[(SolidityType, &[u8])],
        crs: &Crs,
        metadata: &[u8],
    ) -> Result<Vec<u8>, Error> {
        let count = crs.0.max_num_messages();
        let shape = new_compact_pke_crs_conformance_params(self.0.parameters(), count);
        if count.0 == 0 || !shape.is_ok_and(|shape| crs.0.is_conformant(&shape)) {
            return Err(Error::CannotProve("the CRS is for another kind of public key".to_owned()));
        }
        // The prover takes on the work that can go to either side, as a server verifies for many.
        let list =
            self.list(values)?.build_with_proof_packed(&crs.0, metadata, ZkComputeLoad::Proof);
        Ok(file_of(&list.map_err(|error| Error::CannotProve(error.to_string()))?))
    }

    /// Makes the file of a CRS under which one proof covers `bits` of a list.
    pub fn generate_crs(&self, bits: usize) -> Result<Vec<u8>, Error> {
        let parameters = self.0.parameters();
        let limit = parameters.encryption_lwe_dimension.0 * BITS_PER_CIPHERTEXT;
        if !(1..=limit).contains(&bits) {
            return Err(Error::CannotProve(format!("a proof covers from 1 to {limit} bits")));
        }
        let count = LweCiphertextCount(bits.div_ceil(BITS_PER_CIPHERTEXT));
        let crs = CompactPkeCrs::from_shortint_params(parameters, count);
        Ok(file_of(&crs.map_err(|error| Error::CannotProve(error.to_string()))?))
    }

    fn list(
        &self,
        values: &[(SolidityType, &[u8])],
    ) -> Result<CompactCiphertextListBuilder, Error> {
        if values.is_empty() {
            return Err(Error::EmptyList);
        }
        let mut list = CompactCiphertextListBuilder::new(&self.0);
        values.iter().try_for_each(|&(kind, bytes)| push(&mut list, kind, bytes))?;
        Ok(list)
    }
}

/// Adds a boolean, or an integer of exactly the value's width.
fn push(
    list: &mut CompactCiphertextListBuilder,
    kind: SolidityType,
    bytes: &[u8],
) -> Result<(), Error> {
    if !(1..=MAX_VALUE_BYTES).contains(&bytes.len()) {
        return Err(Error::ValueLength { actual: bytes.len(), limit: MAX_VALUE_BYTES });
    }
    // The list keeps only the low bits of these widest integers, so a sign needs no extending.
    let mut wide = [0; MAX_VALUE_BYTES];
    wide[MAX_VALUE_BYTES - bytes.len()..].copy_from_slice(bytes);
    let bits = 8 * bytes.len();
    let pushed = match (kind, bytes) {
        (SolidityType::Bool, [bit @ (0 | 1)]) => Ok(list.push(*bit == 1)),
        (SolidityType::Bool, _) => return Err(Error::UnfitValue("a bool is one byte, 0 or 1")),
        (SolidityType::Int(_), _) => {
            let mut number = I2048::ZERO;
            number.copy_from_be_byte_slice(&wide);
            list.push_with_num_bits(number, bits)
        }
        _ => {
            let mut number = U2048::ZERO;
            number.copy_from_be_byte_slice(&wide);
            list.push_with_num_bits(number, bits)
        }
    };
    pushed.expect("whole bytes are whole blocks");
    Ok(())
}

/// Gives one field of a list's file its earlier version, which is all that `tfhe` 1.4 needs to read
/// the list. The field says that the list must be cast, and both versions write that alike.
fn write_for_older_crates(file: &mut [u8]) {
    // The two moduli before the field mark its place. Each of the three starts with its version.
    let [current, earlier] = [1u32, 0].map(|version| {
        let fields = (0u32, MESSAGE_MODULUS, 0u32, CARRY_MODULUS, version, RequiresCasting);
        encoding().serialize(&fields).expect("numbers serialise")
    });
    if let Some(start) = file.windows(current.len()).rposition(|bytes| bytes == current) {
        file[start..][..earlier.len()].copy_from_slice(&earlier);
    }
}

impl Crs {
    /// Reads a safe-serialised `CompactPkeCrs`, compressed or not.
    pub fn open(file: &[u8]) -> Result<Self, Error> {
        Self::check_header(file)?;
        read_whole(file).map(Self)
    }

    /// Refuses a file that is not a CRS, by its header alone. A secret key never passes.
    pub fn check_header(header: &[u8]) -> Result<(), Error> {
        match FileKind::of(header)? {
            kind if kind.is_tfhe_type(&["zk::CompactPkeCrs", "zk::CompactPkePublicParams"]) => {
                Ok(())
            }
            actual => Err(Error::WrongKind { expected: "a tfhe-rs CompactPkeCrs", actual }),
        }
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("PublicKey").finish_non_exhaustive()
    }
}

impl fmt::Debug for Crs {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Crs").finish_non_exhaustive()
    }
}

/// The public keys that go with a set: one under the wires' secret, and one with its own.
fn supported(parameters: &Parameters) -> Vec<String> {
    let Some((dedicated, _)) = parameters.public_key else { return Vec::new() };
    let derived = CompactPublicKeyEncryptionParameters {
        encryption_lwe_dimension: parameters.wire_dimension(),
        encryption_noise_distribution: (parameters.noise)(parameters).glwe,
        ..dedicated
    };
    vec![describe(derived), describe(dedicated)]
}

/// What decides the form and the security of a public key's ciphertexts.
fn describe(parameters: CompactPublicKeyEncryptionParameters) -> String {
    format!(
        "[dimension {}, blocks of {}×{} values, noise {:?}, {}]",
        parameters.encryption_lwe_dimension.0,
        parameters.message_modulus.0,
        parameters.carry_modulus.0,
        parameters.encryption_noise_distribution,
        parameters.ciphertext_modulus,
    )
}

//! Encrypts values for a `tfhe-rs` key, without any secret.

use crate::{Catalogue, Crs, FormatError, SolidityType, Value};

/// The `CompactPublicKey` of a `tfhe-rs` key. It encrypts values into a list, of which
/// [`Part::index`](crate::Part::index) then names each.
///
/// A `bool` becomes a `FheBool`, and an `intN` a `FheIntN`. Any other value, of 1 to 256 bytes,
/// becomes a `FheUint` of exactly its width.
#[derive(Clone, Debug)]
pub struct PublicKey(veilhash_keys::PublicKey);

impl PublicKey {
    /// Reads a safe-serialised `CompactPublicKey` or `CompressedCompactPublicKey`. It must have the
    /// parameters of a set in `catalogue`: pass [`Catalogue::SECURE`].
    pub fn open(file: &[u8], catalogue: Catalogue) -> Result<Self, FormatError> {
        veilhash_keys::PublicKey::open(file, catalogue).map(Self)
    }

    /// Encrypts values into the file of a packed `CompactCiphertextList`.
    pub fn encrypt(
        &self,
        values: impl IntoIterator<Item = impl Into<Value>>,
    ) -> Result<Vec<u8>, FormatError> {
        let values: Vec<Value> = values.into_iter().map(Into::into).collect();
        self.0.encrypt(&typed_bytes(&values))
    }

    /// Encrypts values into the file of a `ProvenCompactCiphertextList`, which proves that its maker
    /// knows them. The proof holds only for this `metadata`, such as the sender's address, so that
    /// nobody can pass the list off as their own.
    pub fn encrypt_with_proof(
        &self,
        values: impl IntoIterator<Item = impl Into<Value>>,
        crs: &Crs,
        metadata: &[u8],
    ) -> Result<Vec<u8>, FormatError> {
        let values: Vec<Value> = values.into_iter().map(Into::into).collect();
        self.0.encrypt_with_proof(&typed_bytes(&values), crs, metadata)
    }

    /// Makes the file of a [`Crs`], under which one proof covers `bits` of a list. A longer list
    /// takes several proofs.
    ///
    /// Whoever makes a CRS could keep its secret and forge proofs, so leave this to a party that
    /// the verifier trusts.
    pub fn generate_crs(&self, bits: usize) -> Result<Vec<u8>, FormatError> {
        self.0.generate_crs(bits)
    }
}

fn typed_bytes(values: &[Value]) -> Vec<(SolidityType, &[u8])> {
    values.iter().map(|value| (value.kind, &value.bytes[..])).collect()
}

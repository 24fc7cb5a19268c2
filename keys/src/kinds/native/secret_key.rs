//! The key that stays with the client.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use veilhash_circuit::SolidityType;
use zeroize::Zeroizing;

use super::digest::EncryptedDigest;
use super::key_file::NativeKey;
use super::message::EncryptedMessage;
use super::packed_digests::PackedDigests;
use super::secret::{Plaintext, Secret, random_key};
use crate::batch::{BatchKeyInfo, BatchSecrets};
use crate::{Catalogue, Error, FileKind, KeyId, Parameters};

/// A native secret key. Its clones share one copy, which is wiped when the last is dropped.
#[derive(Clone)]
pub struct SecretKey {
    parameters: &'static Parameters,
    contents: Arc<SecretKeyContents>,
}

/// The contents of a secret key's file.
#[derive(Serialize, Deserialize)]
struct SecretKeyContents {
    parameters: String,
    id: KeyId,
    /// The first slot's GLWE key, which messages and wires are under.
    wire_key: Secret,
    /// Each slot's LWE key, which digests are under.
    lwe_keys: Vec<Secret>,
}

impl SecretKey {
    /// Makes a key, and the file of its evaluation key.
    ///
    /// # Panics
    /// If the parameters are not for native keys.
    pub fn generate(parameters: &'static Parameters) -> (Self, Vec<u8>) {
        assert!(parameters.is_native(), "a tfhe-rs key is a ClientKey");
        let n = parameters.lwe_dimension.0;
        let switched = parameters.switched_coefficients();
        let mut glwe_keys: Vec<Secret> = (0..parameters.slots)
            .map(|_| random_key(parameters.wire_dimension().0, switched.end))
            .collect();
        let lwe_keys: Vec<Secret> = (glwe_keys.iter())
            .map(|glwe| {
                if parameters.shared_randomness {
                    Secret::new(glwe[..n].to_vec())
                } else {
                    random_key(n, n)
                }
            })
            .collect();

        let file = NativeKey::generate(parameters, &lwe_keys, &glwe_keys);
        let id = KeyId::of(&file);
        let wire_key = glwe_keys.swap_remove(0);
        let contents =
            SecretKeyContents { parameters: parameters.name.to_owned(), id, wire_key, lwe_keys };
        (Self { parameters, contents: Arc::new(contents) }, file)
    }

    /// Reads a secret key's file.
    pub fn open(file: &[u8], catalogue: Catalogue) -> Result<Self, Error> {
        let contents: SecretKeyContents = FileKind::SecretKey.open(file)?;
        let parameters = catalogue.find_native(&contents.parameters)?;
        let whole = contents.wire_key.len() == parameters.wire_dimension().0
            && contents.lwe_keys.len() == parameters.slots
            && contents.lwe_keys.iter().all(|key| key.len() == parameters.lwe_dimension.0);
        if whole {
            Ok(Self { parameters, contents: Arc::new(contents) })
        } else {
            Err(Error::Damaged)
        }
    }

    /// Makes the file of a batch key for this key, on the current `rayon` pool.
    pub fn generate_batch_key(&self) -> Vec<u8> {
        let info = BatchKeyInfo::native(self.id(), self.parameters);
        BatchSecrets::generate_file(self.parameters, &info, &self.contents.wire_key, &[])
    }

    /// The key's file.
    pub fn to_file(&self) -> Zeroizing<Vec<u8>> {
        Zeroizing::new(FileKind::SecretKey.seal(&*self.contents))
    }

    /// The id that its evaluation key has on a server.
    pub fn id(&self) -> KeyId {
        self.contents.id
    }

    /// The key's parameter set.
    pub fn parameters(&self) -> &'static Parameters {
        self.parameters
    }

    /// Encrypts a message into a file, which shows the message's length.
    pub fn encrypt(&self, message: &[u8]) -> Vec<u8> {
        self.encrypt_message(message).seal(None)
    }

    /// Encrypts a value, as `abi.encodePacked` writes it, into a file that also shows its type. A
    /// job cannot then take a text for a number, and can widen a number.
    pub fn encrypt_as(&self, kind: SolidityType, value: &[u8]) -> Vec<u8> {
        self.encrypt_message(value).seal(Some(kind).filter(|kind| kind.is_elementary()))
    }

    fn encrypt_message(&self, bytes: &[u8]) -> EncryptedMessage {
        EncryptedMessage::encrypt(self.parameters, self.id(), &self.contents.wire_key, bytes)
    }

    /// Decrypts the file of a result or of a message.
    pub fn decrypt(&self, file: &[u8]) -> Result<Plaintext, Error> {
        match FileKind::of(file)? {
            FileKind::Digest => {
                EncryptedDigest::decrypt(file, self.parameters, self.id(), &self.contents.lwe_keys)
            }
            FileKind::PackedDigests => {
                let mut rows = self.decrypt_rows(file)?;
                Error::check_size("list of rows", 1, rows.len())?;
                Ok(rows.remove(0))
            }
            FileKind::Message => {
                let message = EncryptedMessage::open(file, self.id(), self.parameters)?;
                Ok(Plaintext::Bytes(message.decrypt(self.parameters, &self.contents.wire_key)))
            }
            actual => Err(Error::WrongKind { expected: "an encrypted digest or message", actual }),
        }
    }

    /// Decrypts the result of one group of rows, which either engine may have made.
    pub fn decrypt_rows(&self, file: &[u8]) -> Result<Vec<Plaintext>, Error> {
        if FileKind::of(file)? == FileKind::Digest {
            return Ok(vec![self.decrypt(file)?]);
        }
        PackedDigests::decrypt(file, self.parameters, self.id(), &self.contents.wire_key)
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SecretKey").field("id", &self.id()).finish_non_exhaustive()
    }
}

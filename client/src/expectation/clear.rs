//! Works out what a hash's result must be, from the values that the client knows.

use sha3::Digest;
use shake::ExtendableOutput;
use veilhash_circuit::{self as circuit, Content, Encoding, Request};
use veilhash_keys::{CiphertextShape, Crs, FileKind, ResultEncoding};

use super::Expectation;
use crate::hash::{Leaf, Origin};
use crate::{
    Algorithm, Error, Hash, Layout, Plaintext, ResultFormat, ResultShape, SolidityType, Value,
};

impl Hash {
    /// What the result must be. `earlier_result` gives an earlier job's result if that is known.
    ///
    /// Refuses a hash that the server would, as far as that shows here. An oversized one would
    /// otherwise be cut off in transit, without its cause.
    pub(crate) fn expectation(
        &self,
        earlier_result: impl Fn(&str) -> Option<Plaintext>,
    ) -> Result<Expectation, Error> {
        self.crs.as_deref().map(Crs::check_header).transpose()?;
        for leaf in self.leaves() {
            if let Origin::Encrypted(file) = &leaf.origin {
                CiphertextShape::check_header(file)?;
            }
        }
        let describe = |kind, layout, leaf: &Leaf| {
            self.clear_part(kind, leaf, &earlier_result).unwrap_or(shortest_part(kind, layout))
        };
        let options = self.request();
        let parts = self.parts.iter().map(|part| part.0.to_circuit(options.layout, &describe));
        let parts = parts.collect::<Result<_, _>>()?;
        let request = match options.is_comparison() {
            true => Request::comparison(parts, options.equals, options.output)?,
            false => Request { parts, ..options },
        };
        // Operands must have one length, which a stand-in does not show.
        let is_known = |leaf: &circuit::Part| matches!(leaf.content, Content::Public(_));
        if !request.is_comparison() || request.leaves().all(is_known) {
            request.check()?;
        }
        Ok(Expectation {
            key_id: self.key_id,
            form: self.result_form(),
            shape: Some(match request.equals {
                Some(_) => ResultShape::Boolean,
                None => ResultShape::Bytes(request.result_length()),
            }),
            // An empty stand-in leaves no trace in the message, so the leaves must be asked.
            plaintext: clear_result(&request).filter(|_| request.leaves().all(is_known)),
            secret_key: self.secret_key.clone(),
            rows: None,
        })
    }

    /// The hash's options, as a request without parts.
    pub(crate) fn request(&self) -> Request {
        Request {
            algorithm: self.algorithm,
            length: self.length.map(|length| length as usize),
            slice: self.slice.clone().map(|slice| slice.start as usize..slice.end as usize),
            equals: self.equals.clone(),
            ..Request::keccak256(self.layout.unwrap_or_default(), Vec::new(), Encoding::Parities)
        }
    }

    /// The result's form, unless nothing here shows the kind of the key.
    fn result_form(&self) -> Option<ResultEncoding> {
        let format = self.format.unwrap_or_default();
        let of_leaf = |leaf: &Leaf| match &leaf.origin {
            Origin::Encrypted(file) if matches!(FileKind::of(file), Ok(FileKind::TfheRs(_))) => {
                Some(ResultEncoding::TfheRs(format))
            }
            Origin::Encrypted(_) | Origin::Secret(_) => Some(ResultEncoding::Native),
            Origin::Public(_) | Origin::Job(_) => None,
        };
        (self.leaves().find_map(of_leaf))
            .or(self.secret_key.as_ref().map(|_| ResultEncoding::Native))
            .or((format != ResultFormat::Uint).then_some(ResultEncoding::TfheRs(format)))
    }

    /// A leaf with its value in the clear, if this client can know the value.
    fn clear_part(
        &self,
        kind: Option<SolidityType>,
        leaf: &Leaf,
        earlier_result: impl Fn(&str) -> Option<Plaintext>,
    ) -> Option<circuit::Part> {
        let part = |default: SolidityType, value: Value| {
            let kind = kind.unwrap_or(default);
            Some(circuit::Part { kind, content: Content::Public(value.into_bytes_of(kind)) })
        };
        match &leaf.origin {
            _ if leaf.index.is_some() => None,
            Origin::Public(bytes) => part(SolidityType::Bytes, bytes.to_vec().into()),
            Origin::Secret(secret) => part(SolidityType::Bytes, secret.bytes.to_vec().into()),
            Origin::Encrypted(file) => {
                let Plaintext::Bytes(bytes) = self.secret_key.as_ref()?.decrypt(file).ok()? else {
                    return None;
                };
                let kind = CiphertextShape::of_message(file).ok()?.kind();
                part(SolidityType::Bytes, Value { kind, bytes })
            }
            Origin::Job(id) => match earlier_result(id)? {
                Plaintext::Boolean(value) => part(SolidityType::Bool, value.into()),
                Plaintext::Bytes(bytes) if bytes.len() <= 32 => {
                    let length = bytes.len();
                    let number = Value { kind: SolidityType::Uint(length), bytes };
                    part(SolidityType::FixedBytes(length), number)
                }
                Plaintext::Bytes(bytes) => part(SolidityType::Bytes, bytes.into()),
            },
        }
    }
}

/// Stands in for a leaf whose value is unknown. No real one is shorter, so it breaks no limit.
fn shortest_part(kind: Option<SolidityType>, layout: Layout) -> circuit::Part {
    let kind = kind.unwrap_or(match layout {
        Layout::Abi => SolidityType::Bool,
        _ => SolidityType::Bytes,
    });
    let length = kind.length().unwrap_or(if layout == Layout::Sorted { 32 } else { 0 });
    circuit::Part { kind, content: Content::Secret { length, encoding: Encoding::Bits } }
}

/// The result of a valid request whose parts are all in the clear. Ordinary hash functions compute
/// it, as a long message's circuit takes seconds to compile.
pub(crate) fn clear_result(request: &Request) -> Option<Plaintext> {
    let message = request.public_message()?;
    let mut digest = vec![0; request.digest_length()];
    match request.algorithm {
        _ if request.is_comparison() => {
            for operand in message.chunks(digest.len()) {
                digest.iter_mut().zip(operand).for_each(|(xor, byte)| *xor ^= byte);
            }
        }
        Algorithm::Keccak256 => digest.copy_from_slice(&sha3::Keccak256::digest(message)),
        Algorithm::Sha3_224 => digest.copy_from_slice(&sha3::Sha3_224::digest(message)),
        Algorithm::Sha3_256 => digest.copy_from_slice(&sha3::Sha3_256::digest(message)),
        Algorithm::Sha3_384 => digest.copy_from_slice(&sha3::Sha3_384::digest(message)),
        Algorithm::Sha3_512 => digest.copy_from_slice(&sha3::Sha3_512::digest(message)),
        Algorithm::Shake128 => shake::Shake128::digest_xof(message, &mut digest),
        Algorithm::Shake256 => shake::Shake256::digest_xof(message, &mut digest),
        Algorithm::Sha256 => digest.copy_from_slice(&sha2::Sha256::digest(message)),
        Algorithm::Sm3 => digest.copy_from_slice(&sm3::Sm3::digest(message)),
    }
    Some(result_of(request, digest))
}

/// What a valid request makes of its whole digest: a slice, or a comparison's outcome.
pub(crate) fn result_of(request: &Request, digest: impl AsRef<[u8]>) -> Plaintext {
    let wanted = &digest.as_ref()[request.wanted()];
    match &request.equals {
        Some(value) => Plaintext::Boolean(value == wanted),
        None => Plaintext::Bytes(wanted.to_vec()),
    }
}

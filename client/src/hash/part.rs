//! The values of a message: public, secret, or made of other parts.

use std::fmt;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use veilhash_keys::CiphertextShape;
use zeroize::Zeroizing;

use super::lists::ListNumber;
use super::{Node, Tree};
use crate::value::split_elements;
use crate::{Error, Layout, PartType, SecretKey, SolidityType, Value};

/// One value of a message.
///
/// ```
/// use veilhash::alloy_primitives::aliases::U16;
/// use veilhash::{Part, SolidityType};
///
/// let list = Part::array(SolidityType::Uint(2), [7, 9].map(|n| Part::public(U16::from(n))));
/// let entry = Part::tuple([Part::public("ports"), list]);
/// let same = Part::parse_public(&"(string,uint16[])".parse()?, "(ports,[7,9])")?;
/// # Ok::<(), veilhash::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Part(pub(crate) Tree<Leaf>);

/// A value without elements.
#[derive(Clone, Debug)]
pub(crate) struct Leaf {
    pub origin: Origin,
    /// Which value of a list, or which row of a job.
    pub index: Option<u64>,
    /// What a list's proofs are verified against.
    pub proof_metadata: Option<Bytes>,
    /// The number by which the job's parts share the list, once they are about to be sent.
    pub list: Option<ListNumber>,
    /// For a value that was just encrypted under a public key, its hash under the secret key. Unlike
    /// the ciphertext, that is the same when a submission is repeated. It is never sent.
    pub keyed_hash: Option<blake3::Hash>,
}

/// Where a leaf's value comes from.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    Public(Bytes),
    Encrypted(Bytes),
    Secret(Arc<SecretValue>),
    Job(String),
}

/// The value of a [`Part::secret`]. It is encrypted once, when it is first sent.
pub(crate) struct SecretValue {
    pub bytes: Zeroizing<Vec<u8>>,
    pub key: SecretKey,
    ciphertext: OnceLock<Bytes>,
}

impl Part {
    /// A ciphertext's file: a native message from [`SecretKey::encrypt`], whose type is `bytes`, or
    /// a safe-serialised `tfhe-rs` value or list, which has its own type.
    pub fn encrypted(file: impl Into<Bytes>) -> Self {
        Self(Tree { kind: None, node: Node::Leaf(Origin::Encrypted(file.into()).into()) })
    }

    /// A value to encrypt under a native key. The part keeps the value and a copy of the key, to
    /// [check the result](crate#checking-results). Neither is sent.
    pub fn secret(value: impl Into<Value>, key: &SecretKey) -> Self {
        let Value { kind, bytes } = value.into();
        Self(Tree::leaf(kind, Leaf::secret(bytes, key)))
    }

    /// A value that the server may see. It costs no bootstrap.
    pub fn public(value: impl Into<Value>) -> Self {
        let Value { kind, bytes } = value.into();
        Self(Tree::leaf(kind, Leaf::public(bytes)))
    }

    /// The result of an earlier job under the same key, which need not have ended. Its type is
    /// `bytesN`, or `bool` for a comparison.
    pub fn result_of(job_id: impl Into<String>) -> Self {
        Self(Tree { kind: None, node: Node::Leaf(Origin::Job(job_id.into()).into()) })
    }

    /// A [`Part::secret`] of any type, written as for Foundry's `cast`: `[7,9]`, or `(5,hi)`.
    pub fn parse_secret(kind: &PartType, text: &str, key: &SecretKey) -> Result<Self, Error> {
        Self::parse(kind, text, |bytes| Leaf::secret(bytes, key))
    }

    /// A [`Part::public`] of any type, written as for [`Part::parse_secret`].
    pub fn parse_public(kind: &PartType, text: &str) -> Result<Self, Error> {
        Self::parse(kind, text, Leaf::public)
    }

    /// A `T[]`, where `element` is `T`. Its length is public. An element without a type takes `T`.
    pub fn array(element: impl Into<PartType>, elements: impl IntoIterator<Item = Self>) -> Self {
        let kind = PartType::Array(Box::new(element.into()));
        Self(Tree { kind: Some(kind), node: Node::Elements(trees(elements)) })
    }

    /// A `T[N]`, where `element` is `T`. An element without a type takes `T`.
    pub fn fixed_array(
        element: impl Into<PartType>,
        elements: impl IntoIterator<Item = Self>,
    ) -> Self {
        let elements = trees(elements);
        let kind = PartType::FixedArray(Box::new(element.into()), elements.len());
        Self(Tree { kind: Some(kind), node: Node::Elements(elements) })
    }

    /// A tuple, or a struct. Each member needs a type, so give a [`Part::encrypted`] or a
    /// [`Part::result_of`] one with [`Part::of_type`].
    pub fn tuple(members: impl IntoIterator<Item = Self>) -> Self {
        let members = trees(members);
        let kinds: Option<_> = members.iter().map(|member| member.kind.clone()).collect();
        Self(Tree { kind: kinds.map(PartType::Tuple), node: Node::Elements(members) })
    }

    /// The Keccak-256 digest of further parts, as a `bytes32`. The server computes it in the same
    /// job.
    pub fn hash(layout: Layout, parts: impl IntoIterator<Item = Self>) -> Self {
        Self(Tree::hash(layout, trees(parts)))
    }

    /// Gives the part another type of the same width, or gives an encrypted number a wider one:
    /// a `FheUint64` may be a `uint256`, and a `FheInt8` an `int256`.
    pub fn of_type(mut self, kind: SolidityType) -> Self {
        if let (Some(own), Node::Leaf(leaf)) = (&self.0.kind, &mut self.0.node)
            && let Origin::Secret(secret) = &leaf.origin
            && kind.length() > Some(secret.bytes.len())
        {
            let value = Value { kind: own.kind(), bytes: secret.bytes.to_vec() };
            *leaf = Leaf::secret(value.into_bytes_of(kind), &secret.key);
        }
        Self(Tree { kind: Some(kind.into()), ..self.0 })
    }

    /// Takes one value of a `tfhe-rs` list, or one row of an earlier job, counted from 0. A job sends
    /// a list once, however many of its parts take values from it.
    ///
    /// # Panics
    /// If the part is an array, a tuple or a hash.
    pub fn index(mut self, index: u64) -> Self {
        let Node::Leaf(leaf) = &mut self.0.node else {
            panic!("only a list's file or a job's result takes an index");
        };
        leaf.index = Some(index);
        self
    }

    /// Has the server verify that the file is a `ProvenCompactCiphertextList` whose proofs are bound
    /// to `metadata`, under the job's [CRS](crate::Hash::crs). Such a list is refused without this.
    ///
    /// # Panics
    /// If the part is an array, a tuple or a hash.
    pub fn proven(mut self, metadata: impl Into<Bytes>) -> Self {
        let Node::Leaf(leaf) = &mut self.0.node else {
            panic!("only a list's file has a proof");
        };
        leaf.proof_metadata = Some(metadata.into());
        self
    }

    /// The length in bytes of a value without elements, if that is known here.
    pub(super) fn length(&self) -> Option<usize> {
        let of_type = self.0.kind.as_ref().and_then(|kind| kind.kind().length());
        let Node::Leaf(leaf) = &self.0.node else { return of_type };
        of_type.or_else(|| match &leaf.origin {
            Origin::Public(bytes) => Some(bytes.len()),
            Origin::Secret(secret) => Some(secret.bytes.len()),
            Origin::Encrypted(file) => Some(CiphertextShape::of_message(file).ok()?.length()),
            Origin::Job(_) => None,
        })
    }

    fn parse(kind: &PartType, text: &str, leaf: impl Fn(Vec<u8>) -> Leaf) -> Result<Self, Error> {
        let mut read =
            |kind, text: String| Value::parse(kind, &text).map(|value| leaf(value.bytes));
        split_elements(kind, text)?.try_map(&mut read).map(Self)
    }
}

fn trees(parts: impl IntoIterator<Item = Part>) -> Vec<Tree<Leaf>> {
    parts.into_iter().map(|part| part.0).collect()
}

impl Leaf {
    pub fn public(bytes: Vec<u8>) -> Self {
        Origin::Public(bytes.into()).into()
    }

    pub fn secret(bytes: Vec<u8>, key: &SecretKey) -> Self {
        let value =
            SecretValue { bytes: bytes.into(), key: key.clone(), ciphertext: OnceLock::new() };
        Origin::Secret(Arc::new(value)).into()
    }

    /// Whether an earlier part of the job brings its list.
    pub fn is_sent_already(&self) -> bool {
        self.list.is_some_and(|list| !list.is_first_use)
    }

    /// The file that is sent for it, if there is one.
    pub fn ciphertext(&self) -> Option<&Bytes> {
        match &self.origin {
            _ if self.is_sent_already() => None,
            Origin::Encrypted(file) => Some(file),
            Origin::Secret(secret) => {
                Some(secret.ciphertext.get_or_init(|| secret.key.encrypt(&secret.bytes).into()))
            }
            Origin::Public(_) | Origin::Job(_) => None,
        }
    }
}

impl From<Origin> for Leaf {
    fn from(origin: Origin) -> Self {
        Self { origin, index: None, proof_metadata: None, list: None, keyed_hash: None }
    }
}

/// Leaves the value out.
impl fmt::Debug for SecretValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SecretValue").finish_non_exhaustive()
    }
}

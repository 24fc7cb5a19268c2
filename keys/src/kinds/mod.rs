//! The kinds of key. Each has a folder that implements [`KindRules`], and only this file chooses
//! among them.

mod interface;
mod native;
mod tfhe_rs;

pub(crate) use interface::{Converter, KindRules, OpenedKey, OpenedPart, OpenedResult, PartWires};
pub(crate) use native::PackedDigests;
pub use native::{Plaintext, SecretKey};
pub use tfhe_rs::prepare_key;
pub use tfhe_rs::{BlockLayout, LooseBlocks, TfheValues};
pub use tfhe_rs::{ClientKey, Crs, PublicKey, PublishedKeys, join_halves};
pub(crate) use tfhe_rs::{ListJoiner, PackedValues, ValueForm, list_of_rows};
pub use tfhe_rs::{ListKind, ListValue, OpenedList, Verifier};
use veilhash_circuit::Encoding;

use crate::KeyKind;

impl KeyKind {
    pub(crate) const ALL: [Self; 2] = [Self::Native, Self::TfheRs];

    /// How callers' ciphertexts carry their bytes.
    pub fn input_encoding(self) -> Encoding {
        self.rules().input_encoding()
    }

    /// How results carry their bytes.
    pub fn output_encoding(self) -> Encoding {
        self.rules().output_encoding()
    }

    /// Whether an uploaded key must go through [`prepare_key`]. If not, workers load it as it is.
    pub fn needs_preparing(self) -> bool {
        !self.rules().is_upload(&self.rules().stored_key())
    }

    pub(crate) fn rules(self) -> &'static dyn KindRules {
        match self {
            Self::Native => &native::NativeRules,
            Self::TfheRs => &tfhe_rs::TfheRsRules,
        }
    }

    /// The first kind whose rules pass the test.
    pub(crate) fn find(test: impl Fn(&dyn KindRules) -> bool) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| test(kind.rules()))
    }
}

//! A coordinator's checks of uploaded keys, ciphertexts, result formats and results.

use veilhash_circuit::Request;

use crate::{
    Catalogue, CiphertextShape, Error, FileKind, KeyInfo, KeyKind, Parameters, ResultFormat,
    ciphertext,
};

impl KeyInfo {
    /// Refuses a file that is not a key that may be uploaded, by its header alone. A secret key
    /// never passes.
    pub fn kind_of_upload(header: &[u8]) -> Result<KeyKind, Error> {
        let actual = FileKind::of(header)?;
        KeyKind::find(|rules| rules.is_upload(&actual)).ok_or(Error::WrongKind {
            expected: "an evaluation key, or a tfhe-rs CompressedServerKey, ServerKey or CompressedXofKeySet",
            actual,
        })
    }

    /// Lets values carry any of `tags` as well as the key's own, in place of those accepted before.
    ///
    /// It refuses more than 16 tags, a tag of more than 256 bytes, and any tag for a native key.
    pub fn set_accepted_tags(
        &mut self,
        parameters: &Parameters,
        tags: Vec<Vec<u8>>,
    ) -> Result<(), Error> {
        parameters.kind.rules().check_accepted_tags(&tags)?;
        self.accepted_tags = tags;
        Ok(())
    }

    /// Whether an earlier release stored the key without parts that uploading it again would add.
    pub fn is_outdated(&self, catalogue: Catalogue) -> bool {
        let parameters = catalogue.find(&self.parameters);
        self.compact.is_none() && parameters.is_ok_and(|set| set.kind.needs_preparing())
    }

    /// Checks a ciphertext that a caller sent, and tells what it holds.
    pub fn inspect(&self, parameters: &Parameters, file: &[u8]) -> Result<CiphertextShape, Error> {
        CiphertextShape::check_header(file)?;
        let input = ciphertext::open(file, self, parameters)?;
        input.check_tag(self)?;
        Ok(input.shape())
    }

    /// Refuses a format that the request's result cannot take under this key.
    pub fn check_format(
        &self,
        parameters: &Parameters,
        request: &Request,
        format: ResultFormat,
    ) -> Result<(), Error> {
        parameters.kind.rules().check_format(self, request.result_length(), format)
    }
}

impl CiphertextShape {
    /// Refuses a file that is not a ciphertext that a caller may send, by its header alone. A secret
    /// key never passes.
    pub fn check_header(header: &[u8]) -> Result<(), Error> {
        let actual = FileKind::of(header)?;
        KeyKind::find(|rules| rules.is_input(&actual)).map(drop).ok_or(Error::WrongKind {
            expected: "an encrypted message, or a tfhe-rs boolean, integer or list",
            actual,
        })
    }
}

impl FileKind {
    /// Whether a file is a job's result under some kind of key, as far as its header and any
    /// checksum tell.
    pub fn is_result(file: &[u8]) -> bool {
        KeyKind::find(|rules| rules.is_result(file)).is_some() || Self::PackedValues.is_whole(file)
    }
}

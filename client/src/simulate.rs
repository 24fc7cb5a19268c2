//! Computes results in the clear, with no server.

use alloy_primitives::keccak256;
use veilhash_keys::MAX_ROWS;
use veilhash_proto::v1::RowsMode;

use crate::expectation::result_of;
use crate::rows::merkle_root;
use crate::{Algorithm, Error, Hash, Layout, Plaintext, Rows};

impl Hash {
    /// What the result would decrypt to, by ordinary hash functions. It refuses what
    /// [`Client::submit`](crate::Client::submit) would, and the key's id does not matter.
    ///
    /// ```
    /// use veilhash::{Hash, KeyId, Part};
    ///
    /// let hash = Hash::keccak256(KeyId([0; 32]), [Part::public("hello")]).slice(0..4);
    /// assert_eq!(hash.simulate()?.to_string(), "0x1c8aff95");
    /// # Ok::<(), veilhash::Error>(())
    /// ```
    pub fn simulate(&self) -> Result<Plaintext, Error> {
        self.expectation(|_| None)?.plaintext.ok_or(Error::UnknownValue)
    }
}

impl Rows {
    /// Each row's result, as by [`Hash::simulate`]. The rows are read on the calling thread.
    pub fn simulate(self) -> Result<Vec<Plaintext>, Error> {
        self.simulate_each(RowsMode::Each, |result| result)
    }

    /// What [`Client::merkle_root`](crate::Client::merkle_root) would decrypt to.
    pub fn simulate_merkle_root(mut self) -> Result<Plaintext, Error> {
        let layout = *self.template.layout.get_or_insert(Layout::Abi);
        if layout != Layout::Abi || self.template.algorithm != Algorithm::Keccak256 {
            return Err(Error::NotATree);
        }
        let options = self.template.request();
        options.check()?;
        let leaves = self.simulate_each(RowsMode::MerkleRoot, |result| match result {
            Plaintext::Bytes(digest) => keccak256(digest),
            Plaintext::Boolean(_) => unreachable!("only the root is compared"),
        })?;
        Ok(result_of(&options, merkle_root(leaves).ok_or(Error::RowCount)?))
    }

    fn simulate_each<T>(
        self,
        mode: RowsMode,
        keep: impl Fn(Plaintext) -> T,
    ) -> Result<Vec<T>, Error> {
        let mut results = Vec::new();
        for (number, parts) in (1..).zip(self.source) {
            if number > MAX_ROWS {
                return Err(Error::RowCount);
            }
            let result = self.template.of_row(parts.map_err(Error::RowSource)?, mode).simulate();
            results
                .push(keep(result.map_err(|error| Error::Row { number, source: error.into() })?));
        }
        if results.is_empty() { Err(Error::RowCount) } else { Ok(results) }
    }
}

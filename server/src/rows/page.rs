//! A blob of whole groups of rows. Short rows share one, as each blob costs a write to disk.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use veilhash_circuit::Request;

use crate::store::{Source, StoreError};

/// One message, with its encrypted parts.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Row {
    pub request: Request,
    /// The files that the caller sent, each with its part's place.
    pub files: Vec<(usize, ByteBuf)>,
    /// Those that are too large for a page, each with its part's place and that of its own blob.
    pub large_files: Vec<(usize, u64)>,
    pub sources: Vec<Source>,
}

/// Consecutive groups. Each is encoded apart, so that reading one does not decode the others.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Page(Vec<ByteBuf>);

const SERIALISES: &str = "our types serialise";

impl Row {
    pub fn stored_bytes(&self) -> u64 {
        bincode::serialized_size(self).expect(SERIALISES)
    }
}

impl Page {
    pub fn push(&mut self, group: &[Row]) {
        self.0.push(ByteBuf::from(bincode::serialize(group).expect(SERIALISES)));
    }

    pub fn groups(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn encode(self) -> Bytes {
        bincode::serialize(&self).expect(SERIALISES).into()
    }

    /// The rows of the group at `index` of an encoded page.
    pub fn read_group(page: &[u8], index: usize) -> Result<Vec<Row>, StoreError> {
        let groups = bincode::deserialize::<Vec<&[u8]>>(page).ok();
        let rows = groups.and_then(|groups| bincode::deserialize(groups.get(index)?).ok());
        rows.ok_or(StoreError::Damaged("page"))
    }
}

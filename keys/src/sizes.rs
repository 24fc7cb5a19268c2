//! How large a job's files will be, which is known before the job runs.

use veilhash_circuit::Request;

use crate::ciphertext::FullDigest;
use crate::file::sealed_size;
use crate::{KeyId, Parameters, Wires};

impl Parameters {
    /// The size of the request's full digest, which is the file that later jobs take as a part.
    pub fn full_digest_bytes(&self, request: &Request) -> u64 {
        let wires = request.result_length() * self.kind.output_encoding().wires_per_byte();
        let empty = FullDigest { key: KeyId([0; 32]), wires: Vec::new() };
        // Each wire's words follow their number.
        let wire_bytes = size_of::<u64>() + Wires::new(self).byte_length(1);
        (sealed_size(&empty) + wires * wire_bytes) as u64
    }

    /// A close upper bound on the size of the request's result, in whichever format is largest.
    ///
    /// A `tfhe-rs` result holds up to two copies of its key's tag, and this allows 256 bytes for each.
    pub fn result_bytes(&self, request: &Request) -> u64 {
        self.kind.rules().result_bytes(self, request) as u64
    }
}

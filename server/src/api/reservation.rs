//! How much room a job's result will take, which counts against its tenant from its submission.

use veilhash_circuit::{Encoding, Request};
use veilhash_keys::{Parameters, Wires};

/// More than a file's envelope and a `tfhe-rs` tag take.
const FILE_OVERHEAD: usize = 4096;

/// More than a wire's length, or a `tfhe-rs` block's metadata, takes.
const WIRE_OVERHEAD: usize = 128;

/// At least the size of the result in the form that later jobs take as a part.
pub(super) fn full_digest_bytes(parameters: &Parameters, request: &Request) -> u64 {
    file_bytes(request, request.result_length(), Wires::new(parameters).byte_length(1))
}

/// At least the size of the file that a client fetches.
pub(super) fn result_bytes(parameters: &Parameters, request: &Request) -> u64 {
    let length = request.result_length();
    if request.output == Encoding::Blocks {
        // A `tfhe-rs` integer has 64-bit words, and is widened to a type that exists.
        file_bytes(request, length.next_power_of_two(), 2 * Wires::new(parameters).byte_length(1))
    } else {
        // A digest's bits are keyswitched and have 16-bit words, and several share one mask.
        file_bytes(request, length, 2 * parameters.lwe_dimension.0 / parameters.slots)
    }
}

fn file_bytes(request: &Request, length: usize, wire_bytes: usize) -> u64 {
    (FILE_OVERHEAD + length * request.output.wires_per_byte() * (wire_bytes + WIRE_OVERHEAD)) as u64
}

//! The hash functions, each written once as sums and gates.

mod chi;
pub mod keccak;
mod merkle_damgard;
mod reader;
mod sha256;
mod sm3;
mod sort;
mod sponge;
mod word;

use keccak::Permutation;
use merkle_damgard::MerkleDamgard;
use reader::Reader;
pub use sponge::Sponge;

use crate::netlist::{Builder, Signal, Sum};
use crate::{Algorithm, Hashing, Request, Torus};

/// The digest's bits at scale 1/2, low bit of each byte first, at least as far as they are wanted.
/// For a comparison they are the XOR of its operands.
pub(crate) fn digest(builder: &mut Builder, request: &Request, keccak: Permutation) -> Vec<Signal> {
    let compiler = Compiler { hashes: request.hashes(), keccak };
    let own = compiler.hashes.len() - 1;
    if request.is_comparison() {
        compiler.xor_of_operands(builder, own, request.digest_length())
    } else {
        compiler.digest(builder, own, request.wanted().end)
    }
}

/// How a hash function goes through its message.
#[derive(Clone, Copy)]
enum Construction {
    Sponge(Sponge),
    MerkleDamgard(&'static MerkleDamgard),
}

impl Algorithm {
    /// The algorithm's sponge over Keccak-f\[1600\], if it is one.
    pub fn sponge(self) -> Option<Sponge> {
        if let Construction::Sponge(sponge) = self.construction() { Some(sponge) } else { None }
    }

    fn construction(self) -> Construction {
        Construction::Sponge(match self {
            Self::Keccak256 => Sponge::KECCAK256,
            Self::Sha3_224 => Sponge::sha3(224),
            Self::Sha3_256 => Sponge::sha3(256),
            Self::Sha3_384 => Sponge::sha3(384),
            Self::Sha3_512 => Sponge::sha3(512),
            Self::Shake128 => Sponge::shake(128),
            Self::Shake256 => Sponge::shake(256),
            Self::Sha256 => return Construction::MerkleDamgard(&sha256::SHA256),
            Self::Sm3 => return Construction::MerkleDamgard(&sm3::SM3),
        })
    }
}

/// Compiles the hashes of one request.
struct Compiler {
    hashes: Vec<Hashing>,
    keccak: Permutation,
}

impl Compiler {
    /// At least the first `length` bytes of one hash's digest.
    fn digest(&self, builder: &mut Builder, hash: usize, length: usize) -> Vec<Signal> {
        match self.hashes[hash].algorithm.construction() {
            Construction::Sponge(sponge) => {
                let mut reader = Reader::new(self, Torus::HALF);
                let message = reader.message(builder, hash);
                sponge.digest(builder, self.keccak, reader, message, length)
            }
            Construction::MerkleDamgard(function) => {
                let mut reader = Reader::new(self, Torus::EIGHTH);
                let message = reader.message(builder, hash);
                function.digest(builder, reader, message)
            }
        }
    }

    /// The XOR of the one or two operands, of `length` bytes each, that make up a message.
    fn xor_of_operands(&self, builder: &mut Builder, hash: usize, length: usize) -> Vec<Signal> {
        let bits = Reader::new(self, Torus::HALF).bits(builder, &self.hashes[hash].message);
        builder.call("xor", bits.as_flattened(), |routine, bits| {
            let xor = |bit| bits[bit..].iter().step_by(8 * length).sum::<Sum>();
            routine.shard((0..8 * length).map(xor).collect(), |_, sums| sums.to_vec())
        })
    }
}

//! The hash functions, each written once as sums and gates.

mod chi;
mod keccak;
mod merkle_damgard;
mod sha256;
mod sm3;
mod sponge;
mod word;

pub use keccak::Round;
pub(crate) use keccak::round as keccak_round;
use sponge::Sponge;

use crate::netlist::{Builder, Signal};
use crate::{Algorithm, Request, message};

/// The digest's bits at scale 1/2, low bit of each byte first, at least as far as they are wanted.
pub(crate) fn digest(builder: &mut Builder, request: &Request, round: Round) -> Vec<Signal> {
    let message = message::bytes(request);
    let sponge = match request.algorithm {
        Algorithm::Keccak256 => Sponge::keccak(256),
        Algorithm::Sha3_224 => Sponge::sha3(224),
        Algorithm::Sha3_256 => Sponge::sha3(256),
        Algorithm::Sha3_384 => Sponge::sha3(384),
        Algorithm::Sha3_512 => Sponge::sha3(512),
        Algorithm::Shake128 => Sponge::shake(128),
        Algorithm::Shake256 => Sponge::shake(256),
        Algorithm::Sha256 => return sha256::SHA256.digest(builder, message),
        Algorithm::Sm3 => return sm3::SM3.digest(builder, message),
    };
    sponge.digest(builder, round, message, request.wanted().end)
}

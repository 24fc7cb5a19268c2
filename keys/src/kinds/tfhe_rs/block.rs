//! A block: two bits in an LWE ciphertext, with room for two carries.

use tfhe::core_crypto::prelude::{CiphertextModulus, LweCiphertext};
use tfhe::shortint::parameters::{Degree, NoiseLevel};
use tfhe::shortint::{AtomicPatternKind, CarryModulus, Ciphertext, MessageModulus, PBSOrder};

use crate::wire::{narrow, widen};
use crate::{Error, Parameters, Wire};

pub(super) const MESSAGE_MODULUS: MessageModulus = MessageModulus(4);
pub(super) const CARRY_MODULUS: CarryModulus = CarryModulus(4);
pub(super) const PATTERN: AtomicPatternKind =
    AtomicPatternKind::Standard(PBSOrder::KeyswitchBootstrap);
pub(super) const BLOCKS_PER_BYTE: usize = 4;

// A degree is the largest number that a ciphertext may hold. These are the most that are accepted.
pub(super) const BOOLEAN_DEGREE: u64 = 1;
pub(super) const BLOCK_DEGREE: u64 = MESSAGE_MODULUS.0 - 1;
pub(super) const PAIR_DEGREE: u64 = MESSAGE_MODULUS.0 * MESSAGE_MODULUS.0 - 1;

pub(super) const OTHER_PARAMETERS: Error = Error::UnfitValue("it has other parameters");

/// Converts a wire's index in a part to its block's index in an integer, or back. Integers start at
/// their least significant block, and Solidity hashes their most significant byte first.
pub(super) fn swap_bytes(index: usize, bytes: usize) -> usize {
    (bytes - 1 - index / BLOCKS_PER_BYTE) * BLOCKS_PER_BYTE + index % BLOCKS_PER_BYTE
}

/// Refuses a block that holds its bits in another way than the default parameters do.
pub(super) fn check_encoding(
    message: MessageModulus,
    carry: CarryModulus,
    pattern: AtomicPatternKind,
) -> Result<(), Error> {
    if (message, carry, pattern) == (MESSAGE_MODULUS, CARRY_MODULUS, PATTERN) {
        Ok(())
    } else {
        Err(OTHER_PARAMETERS)
    }
}

/// Refuses a degree above `limit`. The crate's own conformance check also refuses lower ones, which
/// trivial values and results of arithmetic have.
pub(super) fn check_degree(degree: Degree, limit: u64) -> Result<(), Error> {
    let actual = degree.get();
    if actual <= limit { Ok(()) } else { Err(Error::DegreeTooHigh { limit, actual }) }
}

/// Checks a block's shape, degree and noise, and narrows it to a wire.
pub(super) fn to_wire(
    block: &Ciphertext,
    max_degree: u64,
    parameters: &Parameters,
) -> Result<Wire, Error> {
    check_encoding(block.message_modulus, block.carry_modulus, block.atomic_pattern)?;
    let words = block.ct.as_ref();
    if words.len() != parameters.wire_dimension().0 + 1
        || !block.ct.ciphertext_modulus().is_native_modulus()
    {
        return Err(OTHER_PARAMETERS);
    }
    check_degree(block.degree, max_degree)?;
    if block.noise_level() > NoiseLevel::NOMINAL {
        return Err(Error::UnfitValue("it has more than nominal noise; bootstrap it first"));
    }
    Ok(words.iter().copied().map(narrow).collect())
}

/// Makes a block of nominal noise. The wire must have no more noise than a bootstrap leaves.
pub(super) fn from_wire(wire: &[u32]) -> Ciphertext {
    let words: Vec<u64> = wire.iter().copied().map(widen).collect();
    let lwe = LweCiphertext::from_container(words, CiphertextModulus::new_native());
    Ciphertext::new(
        lwe,
        Degree::new(BLOCK_DEGREE),
        NoiseLevel::NOMINAL,
        MESSAGE_MODULUS,
        CARRY_MODULUS,
        PATTERN,
    )
}

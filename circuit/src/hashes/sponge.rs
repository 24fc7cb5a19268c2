//! The sponge over Keccak-f[1600] (FIPS 202, sections 4 to 6).

use super::Reader;
use super::keccak::{Permutation, STATE_BITS};
use crate::Byte;
use crate::netlist::{Builder, Signal};

/// What tells the hash functions over Keccak-f\[1600\] apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sponge {
    /// The bytes that each permutation absorbs or squeezes.
    pub rate: usize,
    /// The domain's bits, followed by the first bit of the padding.
    suffix: u8,
}

impl Sponge {
    pub(crate) const KECCAK256: Self = Self::new(256, 0x01);

    /// The message with its padding, in whole blocks.
    pub fn padded(&self, mut message: Vec<Byte>) -> Vec<Byte> {
        let mut padding = vec![0; self.rate - message.len() % self.rate];
        let last = padding.len() - 1;
        padding[0] |= self.suffix;
        padding[last] |= 0x80;
        message.extend(padding.into_iter().map(Byte::Public));
        message
    }

    pub(super) fn sha3(strength: usize) -> Self {
        Self::new(strength, 0x06)
    }

    pub(super) fn shake(strength: usize) -> Self {
        Self::new(strength, 0x1f)
    }

    /// Absorbs the message, and squeezes whole blocks until there are `length` bytes.
    pub(super) fn digest(
        &self,
        builder: &mut Builder,
        keccak: Permutation,
        mut reader: Reader<'_>,
        message: Vec<Byte>,
        length: usize,
    ) -> Vec<Signal> {
        let mut state = vec![Signal::default(); STATE_BITS];
        for block in self.padded(message).chunks(self.rate) {
            let block = reader.bits(builder, block);
            state = keccak.permute(builder, state, block.as_flattened());
        }

        let mut digest = state[..8 * self.rate].to_vec();
        while digest.len() < 8 * length {
            state = keccak.permute(builder, state, &[]);
            digest.extend(&state[..8 * self.rate]);
        }
        digest
    }

    /// A sponge whose capacity is twice `strength` bits.
    const fn new(strength: usize, suffix: u8) -> Self {
        Self { rate: (STATE_BITS - 2 * strength) / 8, suffix }
    }
}

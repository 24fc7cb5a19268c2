//! The sponge over Keccak-f[1600] (FIPS 202, sections 4 to 6).

use super::keccak::{self, Round, STATE_BITS};
use crate::Torus;
use crate::convert::Reader;
use crate::message::Byte;
use crate::netlist::{Builder, Signal};

pub(super) struct Sponge {
    /// The bytes that each permutation absorbs or squeezes.
    rate: usize,
    /// The domain's bits, followed by the first bit of the padding.
    suffix: u8,
}

impl Sponge {
    pub fn keccak(strength: usize) -> Self {
        Self::new(strength, 0x01)
    }

    pub fn sha3(strength: usize) -> Self {
        Self::new(strength, 0x06)
    }

    pub fn shake(strength: usize) -> Self {
        Self::new(strength, 0x1f)
    }

    /// Absorbs the message, and squeezes whole blocks until there are `length` bytes.
    pub fn digest(
        &self,
        builder: &mut Builder,
        round: Round,
        message: Vec<Byte>,
        length: usize,
    ) -> Vec<Signal> {
        let mut reader = Reader::new(Torus::HALF);
        let mut state = vec![Signal::default(); STATE_BITS];
        for block in self.padded(message).chunks(self.rate) {
            let block = reader.bits(builder, block);
            state = keccak::permute(builder, round, state, block.as_flattened());
        }

        let mut digest = state[..8 * self.rate].to_vec();
        while digest.len() < 8 * length {
            state = keccak::permute(builder, round, state, &[]);
            digest.extend(&state[..8 * self.rate]);
        }
        digest
    }

    /// A sponge whose capacity is twice `strength` bits.
    fn new(strength: usize, suffix: u8) -> Self {
        Self { rate: (STATE_BITS - 2 * strength) / 8, suffix }
    }

    fn padded(&self, mut message: Vec<Byte>) -> Vec<Byte> {
        let mut padding = vec![0; self.rate - message.len() % self.rate];
        let last = padding.len() - 1;
        padding[0] |= self.suffix;
        padding[last] |= 0x80;
        message.extend(padding.into_iter().map(Byte::Public));
        message
    }
}

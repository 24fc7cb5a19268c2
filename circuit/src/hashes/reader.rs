//! Brings a message's bits into a circuit, a block at a time.

use std::collections::{HashMap, HashSet};

use super::{Compiler, sort};
use crate::netlist::{Builder, Signal};
use crate::{Byte, SecretByte, Torus, convert};

/// A byte's bits, low bit first.
type Bits = [Signal; 8];

/// Reads one message at one scale, 1/2 or 1/8.
///
/// It computes an inner hash only when a block needs the digest, so that the state holds few
/// digests at a time, however many the message has.
pub(super) struct Reader<'a> {
    compiler: &'a Compiler,
    scale: Torus,
    converted: HashMap<SecretByte, Bits>,
    /// The bytes that [`Byte::Digest`] stands for, by hash.
    computed: HashMap<usize, Vec<Bits>>,
}

impl<'a> Reader<'a> {
    pub fn new(compiler: &'a Compiler, scale: Torus) -> Self {
        Self { compiler, scale, converted: HashMap::new(), computed: HashMap::new() }
    }

    /// The message of one of the request's hashes, to be read with [`Reader::bits`]. If it has to
    /// be sorted, that is done now, and its bytes then pose as that hash's digest.
    pub fn message(&mut self, builder: &mut Builder, hash: usize) -> Vec<Byte> {
        let hashing = &self.compiler.hashes[hash];
        if !hashing.sorted {
            return hashing.message.clone();
        }
        let halves = Self::new(self.compiler, Torus::HALF).bits(builder, &hashing.message);
        let mut sorted = sort::pair(builder, &halves);
        if self.scale != Torus::HALF {
            sorted = convert::refresh(builder, &sorted, self.scale);
        }
        self.computed.insert(hash, sorted.as_chunks().0.to_vec());
        (0..halves.len()).map(|index| Byte::Digest { hash, index }).collect()
    }

    /// The bits of each byte.
    pub fn bits(&mut self, builder: &mut Builder, bytes: &[Byte]) -> Vec<Bits> {
        let mut seen = HashSet::new();
        let mut fresh = Vec::new();
        for byte in bytes {
            match *byte {
                Byte::Secret(byte) | Byte::SignOf(byte) => {
                    if !self.converted.contains_key(&byte) && seen.insert(byte) {
                        fresh.push(byte);
                    }
                }
                Byte::Digest { hash, .. } => self.compute(builder, hash),
                Byte::Public(_) => {}
            }
        }
        let bits = convert::inputs(builder, &fresh, self.scale);
        self.converted.extend(fresh.into_iter().zip(bits.as_chunks().0.iter().copied()));

        let bits = |byte: &Byte| match byte {
            Byte::Public(byte) => {
                std::array::from_fn(|bit| Signal::public(i32::from(byte >> bit & 1) * self.scale))
            }
            Byte::Secret(byte) => self.converted[byte],
            Byte::SignOf(byte) => [self.converted[byte][7]; 8],
            Byte::Digest { hash, index } => self.computed[hash][*index],
        };
        let bits = bytes.iter().map(bits).collect();
        // Only a sign's byte is read twice, and the copies of its sign come just before it.
        self.converted.retain(|&byte, _| bytes.contains(&Byte::SignOf(byte)));
        bits
    }

    /// Computes an inner hash, unless that is done.
    fn compute(&mut self, builder: &mut Builder, hash: usize) {
        self.computed.entry(hash).or_insert_with(|| {
            let length = self.compiler.hashes[hash].algorithm.default_length();
            let digest = self.compiler.digest(builder, hash, length);
            // A digest's noise is too much to take through a hash's first sums.
            convert::refresh(builder, &digest[..8 * length], self.scale).as_chunks().0.to_vec()
        });
    }
}

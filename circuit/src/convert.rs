//! The stages at a circuit's two ends, between the wires that callers have and a hash's bits.

use serde::{Deserialize, Serialize};

use crate::netlist::{Builder, Margin, ShardBuilder, Signal, Sum};
use crate::{MessageWire, Request, SecretByte, Table, Torus};

/// How wires carry bytes. They go byte by byte, low bits first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Encoding {
    /// One bit on each wire, at scale 1/8, as in a native message.
    Bits,
    /// One bit on each wire, at scale 1/2, as in a native digest.
    Parities,
    /// Two bits on each wire, at scale 1/32, as in the blocks of a `tfhe-rs` integer.
    Blocks,
}

impl Encoding {
    /// How many wires carry a byte.
    pub fn wires_per_byte(self) -> usize {
        8 / self.bits_per_wire()
    }

    /// The point that wire `index` holds for `bytes`.
    pub fn wire(self, bytes: &[u8], index: usize) -> Torus {
        let bit = index * self.bits_per_wire();
        let digit = (bytes[bit / 8] >> (bit % 8)) % (1 << self.bits_per_wire());
        i32::from(digit) * self.scale()
    }

    /// The bytes that noisy wires hold.
    pub fn decode(self, wires: &[Torus]) -> Vec<u8> {
        let base = 1 << self.bits_per_wire();
        let byte = |wires: &[Torus]| {
            wires.iter().rfold(0, |byte, wire| byte * base + wire.round_to(self.scale()) % base)
                as u8
        };
        wires.chunks(self.wires_per_byte()).map(byte).collect()
    }

    /// The point that stands for 1.
    pub fn scale(self) -> Torus {
        match self {
            Self::Bits => Torus::EIGHTH,
            Self::Parities => Torus::HALF,
            Self::Blocks => Torus::one_over(32),
        }
    }

    fn bits_per_wire(self) -> usize {
        if self == Self::Blocks { 2 } else { 1 }
    }
}

/// The bits of encrypted bytes at `scale`, which is 1/2 or 1/8.
pub(crate) fn inputs(builder: &mut Builder, bytes: &[SecretByte], scale: Torus) -> Vec<Signal> {
    let wires: Vec<MessageWire> = (bytes.iter())
        .flat_map(|&SecretByte { part, index, encoding }| {
            let first = index * encoding.wires_per_byte();
            (first..first + encoding.wires_per_byte()).map(move |index| MessageWire {
                part,
                index,
                encoding,
            })
        })
        .collect();
    let encodings: Vec<Encoding> = wires.iter().map(|wire| wire.encoding).collect();
    builder.read(&format!("{encodings:?} to {scale:?}"), wires, |routine, wires| {
        routine.shard(wires.to_vec(), |shard, wires| {
            let bits = |(wire, &encoding)| unpack(shard, wire, encoding, scale);
            wires.iter().zip(&encodings).flat_map(bits).collect()
        })
    })
}

/// Bootstraps bits from scale 1/2 to `scale`, which leaves each with the noise of one gate.
pub(crate) fn refresh(builder: &mut Builder, bits: &[Signal], scale: Torus) -> Vec<Signal> {
    builder.call(&format!("refresh {} to {scale:?}", bits.len()), bits, |routine, bits| {
        routine.mark_as_conversion();
        routine.shard(bits.to_vec(), |shard, bits| {
            bits.iter().map(|bit| shard.refresh(scale, bit.clone())).collect()
        })
    })
}

/// The bits of one wire, at `scale`.
fn unpack(shard: &mut ShardBuilder, wire: &Sum, encoding: Encoding, scale: Torus) -> Vec<Sum> {
    let rescaled = || (scale.0 / encoding.scale().0).cast_signed() * wire;
    match encoding {
        Encoding::Bits => vec![rescaled()],
        // A digest's noise is too much to take through a hash's first sums.
        Encoding::Parities => vec![shard.refresh(scale, wire.clone())],
        Encoding::Blocks => {
            let [high, _, gray, _] = shard.threshold_at(scale, 8 * wire, Margin::Eighth);
            // At scale 1/2, the block's own noise would count sixteen times.
            let low = if scale == Torus::HALF { gray + &high } else { rescaled() - 2 * &high };
            vec![low, high]
        }
    }
}

/// The result's wires, from the digest's bits at scale 1/2.
pub(crate) fn outputs(builder: &mut Builder, digest: &[Signal], request: &Request) -> Vec<Signal> {
    let wanted = request.wanted();
    let mut bits = digest[8 * wanted.start..8 * wanted.end].to_vec();
    if let Some(expected) = &request.equals {
        for (index, bit) in bits.iter_mut().enumerate() {
            *bit = *bit + Encoding::Parities.wire(expected, index);
        }
        bits = builder.call("all zero", &bits, |routine, bits| {
            routine.shard(bits.to_vec(), |shard, bits| vec![all_zero(shard, bits)])
        });
        bits.resize(8, Signal::default());
    }
    builder.call("outputs", &bits, |routine, bits| {
        routine.shard(bits.to_vec(), |shard, bits| match request.output {
            Encoding::Parities => bits.to_vec(),
            Encoding::Bits => {
                bits.iter().map(|bit| shard.refresh(Torus::EIGHTH, bit.clone())).collect()
            }
            Encoding::Blocks => {
                bits.chunks(2).map(|pair| block(shard, &pair[0], &pair[1])).collect()
            }
        })
    })
}

/// Whether every bit is zero, by a tree of four-input ORs. All are at scale 1/2.
fn all_zero(shard: &mut ShardBuilder, bits: &[Sum]) -> Sum {
    let mut any: Vec<Sum> =
        bits.iter().map(|bit| shard.refresh(Torus::EIGHTH, bit.clone())).collect();
    while any.len() > 1 {
        let or = |four: &[Sum]| {
            let [.., at_least_one] = shard.threshold(four.iter().sum(), Margin::Sixteenth);
            at_least_one
        };
        any = any.chunks(4).map(or).collect();
    }
    4 * &any[0] + Torus::HALF
}

/// The block `low + 2·high`, straight out of a bootstrap, from bits at scale 1/2.
///
/// Adding the high bit to a gate's input negates its output, which mirrors the values 0 and 1 into
/// 3 and 2 about 1.5. So the input must be the block's Gray code: `high`, then `low ⊕ high`.
fn block(shard: &mut ShardBuilder, low: &Sum, high: &Sum) -> Sum {
    let gray = shard.refresh(Torus::one_over(4), low + high);
    let half_unit = Torus::one_over(64);
    let table = Table([-3, -3, -1, -1].map(|halves: i32| halves * half_unit));
    let [centred, ..] = shard.low_noise_gate(high + gray, Margin::Eighth, table);
    centred + 3 * half_unit
}

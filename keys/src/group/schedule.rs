//! Which permutations a group of rows takes, and where the digests' bytes are kept between them.

use std::ops::Range;

use veilhash_circuit::keccak::{LANE_BITS, ROUNDS};
use veilhash_circuit::{Byte, Encoding, Hashing, Request};

use super::SORTED_BITS;
use crate::Parameters;
use crate::batch::LANES;

/// The digest of an inner hash has this many bytes.
const INNER_DIGEST_BYTES: usize = 32;

/// The hashes of a group, and the permutations that compute them side by side.
#[derive(Debug)]
pub struct Schedule {
    /// Every hash of every row, in the order in which they start.
    pub hashes: Vec<Hash>,
    /// The permutations, in the order in which they run.
    pub permutations: Vec<Permutation>,
    /// For each row, where each of its [`Request::hashes`] is in `hashes`.
    pub hashes_of_row: Vec<Vec<usize>>,
}

/// One sponge: a row's own hash, or one inside its message.
#[derive(Debug)]
pub struct Hash {
    /// The row that it belongs to.
    pub row: usize,
    /// Its index among that row's [`Request::hashes`].
    pub index: usize,
    /// The bytes that a permutation absorbs or squeezes.
    pub rate: usize,
    /// Whether the message's two halves are sorted first.
    pub sorted: bool,
    /// For each block of the padded message, what is secret in it.
    pub blocks: Vec<Block>,
    /// The bytes of the digest that are kept.
    pub wanted: Range<usize>,
    /// How long a chain of inner hashes it waits for.
    pub(super) depth: usize,
    /// For each permutation that squeezes wanted bytes, the first of them and the bit it is kept at.
    kept_at: Vec<(usize, usize)>,
}

/// What is secret in one block of a padded message.
#[derive(Debug)]
pub struct Block {
    /// Bit `i` is set if lane `i` has a secret byte.
    pub lanes: u32,
    /// How many of its bytes come from encrypted parts.
    pub part_bytes: usize,
    /// The encodings of those parts.
    pub encodings: Vec<Encoding>,
    /// The places of those parts.
    pub parts: Vec<usize>,
}

/// Keccak-f on the states of some hashes. Hashes that take more permutations come first, so that
/// the states get fewer, and cheaper, as hashes end.
#[derive(Debug)]
pub struct Permutation {
    /// The hashes whose states it permutes.
    pub hashes: Range<usize>,
    /// How many permutations those states have been through.
    pub number: usize,
    /// How many of the hashes go on to the next permutation.
    pub continuing: usize,
    /// The lanes that hold a secret before it starts. The others are public.
    pub secret_lanes: Vec<usize>,
    /// Whether those lanes are so noisy that they are bootstrapped twice.
    pub refreshes: bool,
    /// For each hash that it squeezes: the hash, and the bytes of its state that are kept.
    pub squeezed: Vec<(usize, Range<usize>)>,
    /// How many bits are kept once it has run. Its own start a new GLWE ciphertext.
    pub kept_bits: usize,
}

impl Schedule {
    /// Schedules valid requests of sponges. A hash starts once those inside it have ended.
    pub(super) fn new(rows: &[Request], parameters: &Parameters) -> Self {
        let mut hashes: Vec<Hash> =
            rows.iter().enumerate().flat_map(|(row, request)| hashes_of(row, request)).collect();
        let mut hashes_of_row = vec![Vec::new(); rows.len()];
        hashes.iter().for_each(|hash| hashes_of_row[hash.row].push(0));
        hashes.sort_by_key(|hash| (hash.depth, std::cmp::Reverse(hash.permutations())));
        for (at, hash) in hashes.iter().enumerate() {
            hashes_of_row[hash.row][hash.index] = at;
        }

        let mut permutations: Vec<Permutation> = Vec::new();
        let mut first = 0;
        for level in hashes.chunk_by_mut(|one, next| one.depth == next.depth) {
            for wave in level.chunks_mut(parameters.batch.rows_per_group()) {
                for number in 0..wave[0].permutations() {
                    let kept_bits = permutations.last().map_or(0, |last| last.kept_bits);
                    let kept_bits = kept_bits.next_multiple_of(parameters.polynomial_size.0);
                    permutations.push(Permutation::new(wave, first, number, kept_bits));
                }
                first += wave.len();
            }
        }
        Self { hashes, permutations, hashes_of_row }
    }

    /// The hash that gives a row's result.
    pub fn own_hash(&self, row: usize) -> &Hash {
        &self.hashes[*self.hashes_of_row[row].last().expect("a request has a hash")]
    }
}

impl Hash {
    /// Where the low bit of a wanted byte of the digest is among the kept bits.
    pub fn kept_bit(&self, byte: usize) -> usize {
        let (start, bit) = self.kept_at[self.kept_at.partition_point(|kept| kept.0 <= byte) - 1];
        bit + 8 * (byte - start)
    }

    /// How many permutations it takes. The one that absorbs the last block also squeezes.
    pub(crate) fn permutations(&self) -> usize {
        self.blocks.len() - 1 + self.wanted.end.div_ceil(self.rate)
    }
}

impl Permutation {
    /// How many of the first lanes hold bytes that are squeezed.
    pub fn squeezed_lanes(&self) -> usize {
        let ends = self.squeezed.iter().map(|(_, bytes)| (8 * bytes.end).div_ceil(LANE_BITS));
        ends.max().unwrap_or(0)
    }

    /// How many of the first lanes the last round must give.
    pub fn output_lanes(&self) -> usize {
        if self.continuing > 0 { LANES } else { self.squeezed_lanes() }
    }

    /// How many of the first lanes the last round reads, as χ works on whole planes.
    pub fn closing_lanes(&self) -> usize {
        self.output_lanes().next_multiple_of(5)
    }

    /// How many of the first lanes are needed of the stage that starts with the χ of `round`.
    pub fn lanes_after(&self, round: usize) -> usize {
        if round + 2 == ROUNDS - 1 { self.closing_lanes() } else { LANES }
    }

    /// Permutation `number` of a wave of hashes, whose first is `first` in the schedule.
    fn new(wave: &mut [Hash], first: usize, number: usize, mut kept_bits: usize) -> Self {
        let running = wave.partition_point(|hash| hash.permutations() > number);
        let continuing = wave.partition_point(|hash| hash.permutations() > number + 1);
        let secret = match number {
            0 => wave.iter().fold(0, |lanes, hash| lanes | hash.blocks[0].lanes),
            _ => u32::MAX,
        };
        let mut squeezed = Vec::new();
        for (at, hash) in (first..).zip(&mut wave[..running]) {
            let Some(earlier) = (number + 1).checked_sub(hash.blocks.len()) else { continue };
            let offset = earlier * hash.rate;
            let bytes = hash.wanted.start.max(offset)..hash.wanted.end.min(offset + hash.rate);
            if !bytes.is_empty() {
                hash.kept_at.push((bytes.start, kept_bits));
                kept_bits += 8 * bytes.len();
                squeezed.push((at, bytes.start - offset..bytes.end - offset));
            }
        }
        let secret_lanes = (0..LANES).filter(|lane| secret >> lane & 1 == 1).collect();
        let hashes = first..first + running;
        Self { hashes, number, continuing, secret_lanes, refreshes: false, squeezed, kept_bits }
    }
}

impl Block {
    fn new(bytes: &[Byte], sorted: bool) -> Self {
        let mut block = Self { lanes: 0, part_bytes: 0, encodings: Vec::new(), parts: Vec::new() };
        for (at, byte) in bytes.iter().enumerate() {
            // Sorting hides where a public half goes.
            if !matches!(byte, Byte::Public(_)) || sorted && at < SORTED_BITS / 8 {
                block.lanes |= 1 << (8 * at / LANE_BITS);
            }
            if let Byte::Secret(byte) | Byte::SignOf(byte) = byte {
                block.part_bytes += 1;
                block.parts.push(byte.part);
                if !block.encodings.contains(&byte.encoding) {
                    block.encodings.push(byte.encoding);
                }
            }
        }
        block.parts.sort_unstable();
        block.parts.dedup();
        block
    }
}

/// A hash's rate, and its message with the padding.
pub fn padded(hashing: Hashing) -> (usize, Vec<Byte>) {
    let sponge = hashing.algorithm.sponge().expect("only sponges are scheduled");
    (sponge.rate, sponge.padded(hashing.message))
}

fn hashes_of(row: usize, request: &Request) -> Vec<Hash> {
    let mut hashes: Vec<Hash> = Vec::new();
    for (index, hashing) in request.hashes().into_iter().enumerate() {
        let sorted = hashing.sorted;
        let (rate, message) = padded(hashing);
        let depths = message.iter().filter_map(|byte| match byte {
            Byte::Digest { hash, .. } => Some(hashes[*hash].depth + 1),
            _ => None,
        });
        let depth = depths.max().unwrap_or(0);
        let blocks = message.chunks(rate).map(|bytes| Block::new(bytes, sorted)).collect();
        let wanted = 0..INNER_DIGEST_BYTES;
        hashes.push(Hash { row, index, rate, sorted, blocks, wanted, depth, kept_at: Vec::new() });
    }
    hashes.last_mut().expect("a request has a hash").wanted = request.wanted();
    hashes
}

//! What is done to bits besides hashing them: comparing, sorting, and converting blocks.
//!
//! Bits are wires at scale 1/2, where XOR is a sum. Each further operation is one bootstrap and up
//! to two products, on as many bits as there are slots.

use std::array::from_fn;

use veilhash_circuit::keccak::LANE_BITS;
use veilhash_circuit::{Encoding, Torus};
use veilhash_keys::batch::Cell;
use veilhash_keys::group::FAN_IN;

use crate::BatchEvaluator;
use crate::ckks::Ciphertext;
use crate::sum::Sum;

/// Of two numbers' bits so far: whether they are equal, and if not, whether the first is greater.
type Order<Bit> = [Bit; 2];

impl BatchEvaluator {
    /// The bits of numbers at the scale of a `tfhe-rs` block, the lowest first. Each number comes
    /// with how many of its bits are wanted, which is at most four.
    ///
    /// Sixteen times a number is its lowest bit. A bootstrap returns that bit alone, and once it is
    /// taken away, eight times the rest is the next. The last bit that is wanted needs no bootstrap.
    pub(super) fn split(&self, numbers: &[(&Sum, usize)]) -> Vec<Vec<Sum>> {
        let mut rests = Vec::from_iter(numbers.iter().map(|&(number, _)| 2 * number));
        let mut bits = vec![Vec::new(); numbers.len()];
        for place in 0..3 {
            // It brings this place of a rest to scale 1/2.
            let factor = 8 >> place;
            let unfinished = (0..numbers.len()).filter(|&at| place + 1 < numbers[at].1);
            let unfinished = Vec::from_iter(unfinished);
            // They go in pairs, here and below, to fill the imaginary halves of the slots too.
            let pair = |pair: &[usize]| {
                from_fn(|half| pair.get(half).map_or_default(|&at| factor * &rests[at]))
            };
            let inputs: Vec<[Sum; 2]> = unfinished.chunks(2).map(pair).collect();
            let cleaned = self.apply(&inputs, Torus::one_over(16 >> place), |pair| pair);
            for (&at, bit) in unfinished.iter().zip(cleaned.as_flattened()) {
                bits[at].push(factor * bit);
                rests[at] = -1 * bit + &rests[at];
            }
        }
        for (bits, rest) in bits.iter_mut().zip(&rests) {
            bits.push((8 >> bits.len()) * rest);
        }
        bits
    }

    /// Two `tfhe-rs` blocks from each four bits, the lowest first.
    pub(super) fn join_blocks(&self, bits: &[[Sum; 4]]) -> Vec<Sum> {
        let block = |low: &Ciphertext, high: &Ciphertext| low.plus(high).plus(high);
        let join = |[a, b, c, d]: [Ciphertext; 4]| [block(&a, &b), block(&c, &d)];
        self.apply(bits, Encoding::Blocks.scale(), join).into_flattened()
    }

    /// For each list of at least two bits, whether all are 1, at `scale`. The lists are equally long.
    pub(crate) fn all_ones(&self, mut lists: Vec<Vec<Sum>>, scale: Torus) -> Vec<Sum> {
        let evaluator = &self.bootstrapper.evaluator;
        let and = |a: &Ciphertext, b: &Ciphertext| evaluator.multiply(1, a, b);
        while lists.first().is_some_and(|bits| bits.len() > 1) {
            let length = lists[0].len().div_ceil(FAN_IN);
            let padded =
                |bits: &[Sum]| from_fn(|at| bits.get(at).cloned().unwrap_or(Sum::parity(true)));
            let inputs: Vec<[Sum; FAN_IN]> =
                lists.iter().flat_map(|bits| bits.chunks(FAN_IN).map(padded)).collect();
            let scale = if length == 1 { scale } else { Torus::HALF };
            let all = self.apply(&inputs, scale, |[a, b, c, d]| [and(&and(&a, &b), &and(&c, &d))]);
            lists = all.as_flattened().chunks(length).map(<[Sum]>::to_vec).collect();
        }
        lists.into_iter().flatten().collect()
    }

    /// Swaps the two big-endian halves of each message of 512 bits, if the first is the greater.
    pub(super) fn sort_halves(&self, messages: &mut [&mut [Sum]]) {
        let evaluator = &self.bootstrapper.evaluator;
        let differences = |message: &[Sum]| -> Vec<Sum> {
            let (first, second) = message.split_at(message.len() / 2);
            first.iter().zip(second).map(|(a, b)| a.clone() + b).collect()
        };
        let differences: Vec<Vec<Sum>> = messages.iter().map(|bits| differences(bits)).collect();

        // A byte's bits are listed from the lowest, and are compared from the highest.
        let orders = messages.iter().zip(&differences).flat_map(|(bits, differences)| {
            (0..differences.len())
                .map(|at| at ^ 7)
                .map(|at| [Sum::parity(true) + &differences[at], bits[at].clone()])
        });
        let mut orders: Vec<Order<Sum>> = orders.collect();
        let then = |[equal, greater]: &Order<Ciphertext>, low: &Order<Ciphertext>| {
            let change = low[1].minus(greater);
            [evaluator.multiply(1, equal, &low[0]), evaluator.multiply_add(equal, &change, greater)]
        };
        while orders.len() > messages.len() {
            let inputs = orders.as_flattened().as_chunks::<{ 2 * FAN_IN }>().0;
            orders = self.apply(inputs, Torus::HALF, |bits| {
                let orders = bits.as_chunks().0;
                then(&then(&orders[0], &orders[1]), &then(&orders[2], &orders[3]))
            });
        }

        let inputs = orders.iter().zip(&differences).flat_map(|([_, greater], differences)| {
            differences.iter().map(|difference| [greater.clone(), difference.clone()])
        });
        let and = |[a, b]: [Ciphertext; 2]| [evaluator.multiply(1, &a, &b)];
        let flips = self.apply(&inputs.collect::<Vec<_>>(), Torus::HALF, and).into_flattened();
        let mut flips = &flips[..];
        for message in messages {
            let own = flips.split_off(..message.len() / 2).expect("each message has its flips");
            for (bit, flip) in message.iter_mut().zip(own.iter().cycle()) {
                *bit = std::mem::take(bit) + flip;
            }
        }
    }

    /// Applies `function` to each tuple of bits, and returns its integers as wires at `scale`.
    /// `function` sees one ciphertext for each place in the tuples.
    fn apply<const INPUTS: usize, const OUTPUTS: usize>(
        &self,
        tuples: &[[Sum; INPUTS]],
        scale: Torus,
        function: impl Fn([Ciphertext; INPUTS]) -> [Ciphertext; OUTPUTS],
    ) -> Vec<[Sum; OUTPUTS]> {
        let mut outputs = Vec::with_capacity(tuples.len());
        for tuples in tuples.chunks(self.parameters.batch.slots()) {
            let rows = tuples.len().div_ceil(LANE_BITS);
            let layout = self.layout(INPUTS, rows);
            let packed = self.bridge.enter(layout, |Cell { lane, z, row }| {
                tuples.get(row * LANE_BITS + z).map(|tuple| &tuple[lane])
            });
            let mut bits = self.bootstrapper.to_bits(&packed, layout).into_iter();
            let lanes = function(from_fn(|_| bits.next().expect("there is a lane for each input")));
            let wires = self.leave(&lanes, self.layout(OUTPUTS, rows), scale);
            outputs.extend((0..tuples.len()).map(|at| {
                from_fn(|lane| wires.get(Cell { lane, z: at % LANE_BITS, row: at / LANE_BITS }))
            }));
        }
        outputs
    }
}

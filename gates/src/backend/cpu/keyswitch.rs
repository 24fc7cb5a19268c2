//! The keyswitch, as a product of 32-bit matrices: the batch's digits times the key.

use bytemuck::{Pod, cast_slice, pod_read_unaligned};
use pulp::{Simd, WithSimd};
use rayon::prelude::*;
use tfhe::core_crypto::prelude::SignedDecomposer;
use veilhash_keys::evaluation::{GateKeys, KEYSWITCH_BAND};
use veilhash_keys::{Parameters, Wire};

use super::InstructionSet;
use super::pages::{Pages, prefetch};

/// The key is cut into tiles that stay in the L1 cache while the whole batch goes by.
const TILE_ROWS: usize = KEYSWITCH_BAND;
const TILE_COLUMNS: usize = 32;

/// How many packs each piece of the key meets while it is in a register.
const PACKS: usize = 4;

type Columns = [u32; TILE_COLUMNS];

pub(super) struct KeyswitchKey {
    parameters: Parameters,
    /// The key, as `[slot][band of rows][columns][row]`, padded with zeros to whole tiles.
    tiles: Pages<[Columns; TILE_ROWS]>,
}

impl KeyswitchKey {
    pub fn new(parameters: &Parameters, keys: &dyn GateKeys) -> Self {
        let width = parameters.switched_size();
        let across = width.div_ceil(TILE_COLUMNS);
        let bands = parameters.keyswitch_bands();
        let mut tiles = Pages::<[Columns; TILE_ROWS]>::zeroed(parameters.slots * bands * across);
        tiles.par_chunks_mut(across).enumerate().for_each(|(index, tiles)| {
            let band = keys.keyswitch_band(index / bands, index % bands);
            for (row, words) in band.chunks(width).enumerate() {
                for (tile, columns) in tiles.iter_mut().zip(words.chunks(TILE_COLUMNS)) {
                    tile[row][..columns.len()].copy_from_slice(columns);
                }
            }
        });
        Self { parameters: *parameters, tiles }
    }

    /// The threads share out the key's bands, and not the packs, so that they read the key once
    /// between them. That is most of the time for a few packs.
    pub fn apply(&self, instructions: InstructionSet, packs: &[&[&Wire]]) -> Vec<Vec<u32>> {
        let width = self.parameters.switched_size();
        let across = width.div_ceil(TILE_COLUMNS);
        let bands = self.parameters.keyswitch_bands();
        let share = (self.parameters.slots * bands).div_ceil(rayon::current_num_threads());
        let product = |(number, tiles): (usize, &[[Columns; TILE_ROWS]])| {
            let mut sums =
                vec![vec![[0; TILE_COLUMNS]; across]; packs.len().next_multiple_of(PACKS)];
            for (index, tiles) in (number * share..).zip(tiles.chunks(across)) {
                let digits = |packs| self.digits(packs, index / bands, index % bands);
                let digits: Vec<_> = packs.chunks(PACKS).map(digits).collect();
                instructions.run(Subtract { sums: &mut sums, digits: &digits, tiles });
            }
            sums[..packs.len()].iter().map(|sum| sum.as_flattened()[..width].to_vec()).collect()
        };
        let add = |mut sums: Vec<Vec<u32>>, others: Vec<Vec<u32>>| {
            for (sum, other) in sums.iter_mut().zip(others) {
                sum.iter_mut().zip(other).for_each(|(sum, word)| *sum = sum.wrapping_add(word));
            }
            sums
        };
        let products = self.tiles.par_chunks(share * across).enumerate().map(product);
        products.reduce_with(add).expect("a key has bands")
    }

    /// For each row of a band, a digit of each pack's wire in `slot`, or zero if it has none.
    fn digits(&self, packs: &[&[&Wire]], slot: usize, band: usize) -> [[u32; PACKS]; TILE_ROWS] {
        let parameters = &self.parameters;
        let decomposer =
            SignedDecomposer::new(parameters.keyswitch_base_log, parameters.keyswitch_levels);
        let levels = parameters.keyswitch_levels.0;
        let band = parameters.keyswitch_band(band);
        // A coefficient's digits may lie in two bands.
        let coefficients = band.start / levels..band.end.div_ceil(levels);
        let mut rows = vec![[0; PACKS]; levels + TILE_ROWS + levels];
        for (index, pack) in packs.iter().enumerate() {
            let Some(wire) = pack.get(slot) else { continue };
            let mask = &wire[parameters.switched_coefficients()][coefficients.clone()];
            for (rows, &word) in rows.chunks_mut(levels).zip(mask) {
                rows.iter_mut()
                    .zip(decomposer.decompose(word))
                    .for_each(|(row, digit)| row[index] = digit.value());
            }
        }
        *rows[band.start % levels..].first_chunk().expect("the rows cover the band")
    }
}

/// Subtracts the product of some digits and one band of the key from the sums.
struct Subtract<'a> {
    sums: &'a mut [Vec<Columns>],
    digits: &'a [[[u32; PACKS]; TILE_ROWS]],
    tiles: &'a [[Columns; TILE_ROWS]],
}

impl WithSimd for Subtract<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for (columns, tile) in self.tiles.iter().enumerate() {
            for (sums, digits) in self.sums.chunks_mut(PACKS).zip(self.digits) {
                for first in (0..TILE_COLUMNS).step_by(2 * S::U32_LANES) {
                    let products = multiply(simd, digits, tile, first);
                    for (sums, products) in sums.iter_mut().zip(&products) {
                        for (sum, product) in
                            sums[columns][first..].iter_mut().zip(cast_slice(products))
                        {
                            *sum = sum.wrapping_sub(*product);
                        }
                    }
                }
            }
        }
    }
}

/// Some packs' digits times two vectors of a tile's columns: as much as the registers hold.
#[inline(always)]
fn multiply<S: Simd>(
    simd: S,
    digits: &[[u32; PACKS]; TILE_ROWS],
    tile: &[Columns; TILE_ROWS],
    first: usize,
) -> [[S::u32s; 2]; PACKS] {
    let zero = simd.splat_u32s(0);
    let [mut a, mut b, mut c, mut d] = [[zero; 2]; PACKS];
    // Memory is fastest when read in order, so these columns fetch a run of the next tile's rows.
    let run = tile.as_flattened()[first * TILE_ROWS..].chunks_exact(2 * S::U32_LANES);
    for ((digits, row), ahead) in digits.iter().zip(tile).zip(run) {
        prefetch(&ahead[0], size_of_val(tile), size_of_val(ahead));
        let key = [load(&row[first..]), load(&row[first + S::U32_LANES..])];
        (a, b) = (multiply_add(simd, digits[0], key, a), multiply_add(simd, digits[1], key, b));
        (c, d) = (multiply_add(simd, digits[2], key, c), multiply_add(simd, digits[3], key, d));
    }
    [a, b, c, d]
}

#[inline(always)]
fn multiply_add<S: Simd>(
    simd: S,
    digit: u32,
    key: [S::u32s; 2],
    sum: [S::u32s; 2],
) -> [S::u32s; 2] {
    let digit = simd.splat_u32s(digit);
    [
        simd.add_u32s(sum[0], simd.mul_u32s(digit, key[0])),
        simd.add_u32s(sum[1], simd.mul_u32s(digit, key[1])),
    ]
}

/// Loads one vector from the start of `words`.
#[inline(always)]
fn load<V: Pod>(words: &[u32]) -> V {
    pod_read_unaligned(&cast_slice(words)[..size_of::<V>()])
}

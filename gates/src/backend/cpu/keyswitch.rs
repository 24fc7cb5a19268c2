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

    pub fn apply(&self, instructions: InstructionSet, packs: &[&[&Wire]]) -> Vec<Vec<u32>> {
        let width = self.parameters.switched_size();
        let mut sums = vec![
            vec![[0; TILE_COLUMNS]; width.div_ceil(TILE_COLUMNS)];
            packs.len().next_multiple_of(PACKS)
        ];
        for (slot, tiles) in self.tiles.chunks(self.tiles.len() / self.parameters.slots).enumerate()
        {
            let digits: Vec<Vec<[u32; PACKS]>> =
                packs.chunks(PACKS).map(|packs| self.digits(packs, slot)).collect();
            instructions.run(Subtract { sums: &mut sums, digits: &digits, tiles });
        }
        sums[..packs.len()].iter().map(|sum| sum.as_flattened()[..width].to_vec()).collect()
    }

    /// For each row of the tiles, a digit of each pack's wire in `slot`, or zero if it has none.
    fn digits(&self, packs: &[&[&Wire]], slot: usize) -> Vec<[u32; PACKS]> {
        let parameters = &self.parameters;
        let decomposer =
            SignedDecomposer::new(parameters.keyswitch_base_log, parameters.keyswitch_levels);
        let mut rows = vec![[0; PACKS]; parameters.keyswitch_rows().next_multiple_of(TILE_ROWS)];
        for (index, pack) in packs.iter().enumerate() {
            let mask =
                pack.get(slot).map_or(&[][..], |wire| &wire[parameters.switched_coefficients()]);
            for (rows, &word) in rows.chunks_mut(parameters.keyswitch_levels.0).zip(mask) {
                rows.iter_mut()
                    .zip(decomposer.decompose(word))
                    .for_each(|(row, digit)| row[index] = digit.value());
            }
        }
        rows
    }
}

/// Subtracts the product of some digits and one slot's key from the sums.
struct Subtract<'a> {
    sums: &'a mut [Vec<Columns>],
    digits: &'a [Vec<[u32; PACKS]>],
    tiles: &'a [[Columns; TILE_ROWS]],
}

impl WithSimd for Subtract<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Some(tiles_in_band) = self.sums.first().map(Vec::len) else { return };
        for (index, tile) in self.tiles.iter().enumerate() {
            let (band, columns) = (index / tiles_in_band, index % tiles_in_band);
            for (sums, digits) in self.sums.chunks_mut(PACKS).zip(self.digits) {
                let digits = &digits.as_chunks().0[band];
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
    for (digits, row) in digits.iter().zip(tile) {
        prefetch(&row[first], size_of_val(tile), 1);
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

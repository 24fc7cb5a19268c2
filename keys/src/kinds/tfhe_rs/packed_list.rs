//! Compresses a group's results into one list, without unpacking them.
//!
//! The crate compresses block by block: it keyswitches each, and adds them up under the shifts
//! `Y^j`. But blocks that are packed share their masks. If a list's polynomials are `spread` times
//! shorter than the wires', every `spread`-th coefficient of a packed ciphertext makes a GLWE
//! ciphertext of the shorter size. Its key's polynomials are `Σ s_t · Y^t`, over every `spread`-th
//! bit, and the same sums of the compression key's rows encrypt them. So one GLWE keyswitch stands
//! for hundreds of the crate's, and each of its coefficients has as many terms of noise as theirs.

use rayon::prelude::*;
use tfhe::core_crypto::algorithms::polynomial_algorithms::polynomial_wrapping_sub_mul_assign;
use tfhe::core_crypto::prelude::{
    CiphertextModulus, ContiguousEntityContainer, ContiguousEntityContainerMut, GlweCiphertext,
    LweCiphertextCount, LwePackingKeyswitchKeyOwned, Polynomial, SignedDecomposer,
};
use tfhe::integer::compression_keys::CompressionKey;
use tfhe::{CompressedCiphertextList, ReRandomizationMetadata, Tag};

use super::block::{self, BLOCKS_PER_BYTE, CARRY_MODULUS, MESSAGE_MODULUS, PATTERN};
use super::compressed::{ListMirror, PackedBlocks};
use super::result::ValueForm;
use super::serialization::{mirror, write};
use crate::Parameters;
use crate::packed::{Glwe, Pack};
use crate::wire::widen;

/// The file of a list of `rows` values, whose wires `pack` knows by their index, row after row.
pub(crate) fn list_of_rows(
    key: &CompressionKey,
    parameters: &Parameters,
    tag_data: &[u8],
    form: ValueForm,
    (rows, wires_per_row): (usize, usize),
    pack: Pack<'_>,
) -> Vec<u8> {
    let key = key.clone().into_raw_parts();
    let switch = Switch::new(&key.packing_key_switching_key, parameters);
    let kind = form.kind(wires_per_row);
    let blocks_per_row = kind.num_blocks(MESSAGE_MODULUS);
    let blocks = rows * blocks_per_row;
    let wire_of = |block: usize| match (block / blocks_per_row, block % blocks_per_row) {
        (row, at) if row >= rows || at >= wires_per_row => None,
        (row, _) if form.is_boolean => Some(row),
        (row, at) => {
            Some(row * wires_per_row + block::swap_bytes(at, wires_per_row / BLOCKS_PER_BYTE))
        }
    };

    let (per_glwe, spread) = (key.lwe_per_glwe.0, switch.spread);
    let size = parameters.polynomial_size.0;
    let count = blocks.div_ceil(per_glwe);
    let order = (0..count.div_ceil(spread) * size).map(|at| {
        let (glwe, place) = (at / size * spread + at % spread, at % size / spread);
        wire_of(glwe * per_glwe + place).filter(|_| place < per_glwe)
    });
    let glwes = pack(&order.collect::<Vec<_>>());
    let packed = (0..count).into_par_iter().map(|at| {
        let held = LweCiphertextCount(per_glwe.min(blocks - at * per_glwe));
        let switched = switch.apply(&glwes[at / spread], at % spread);
        PackedBlocks::compress(&switched, key.storage_log_modulus, held)
    });

    let modulus = CiphertextModulus::new_native();
    let list = ListMirror {
        packed: packed.collect(),
        meta: Some((modulus, MESSAGE_MODULUS, CARRY_MODULUS, PATTERN, key.lwe_per_glwe)),
        values: vec![kind; rows],
    };
    let mut tag = Tag::default();
    tag.set_data(tag_data);
    let metadata = vec![ReRandomizationMetadata::default(); rows];
    let mut file = Vec::new();
    write(&CompressedCiphertextList::from_raw_parts(mirror(&list), tag, metadata), &mut file);
    file
}

/// The GLWE keyswitch to the key of compressed lists.
struct Switch<'a> {
    key: &'a LwePackingKeyswitchKeyOwned<u64>,
    spread: usize,
    /// For each polynomial of the wire key and each first bit in it, a GLWE ciphertext for each digit.
    rows: Vec<Vec<u64>>,
}

impl<'a> Switch<'a> {
    fn new(key: &'a LwePackingKeyswitchKeyOwned<u64>, parameters: &Parameters) -> Self {
        let k = parameters.glwe_dimension.0;
        let size = key.output_polynomial_size().0;
        let spread = parameters.polynomial_size.0 / size;
        let row = |at: usize| {
            let mut sum = vec![0u64; key.get(0).as_ref().len()];
            for power in 0..size {
                // The crate's key is in the order of its own ring, not in the folded one.
                let term = key.get((at % spread + power * spread) * k + at / spread);
                for (sum, term) in sum.chunks_mut(size).zip(term.as_ref().chunks(size)) {
                    let (direct, wrapped) = term.split_at(size - power);
                    let negated = wrapped.iter().map(|word| word.wrapping_neg());
                    for (sum, word) in sum.iter_mut().zip(negated.chain(direct.iter().copied())) {
                        *sum = sum.wrapping_add(word);
                    }
                }
            }
            sum
        };
        Self { key, spread, rows: (0..k * spread).into_par_iter().map(row).collect() }
    }

    /// Switches every `spread`-th coefficient from `first` on, and shifts each block up into its
    /// empty carries, as the crate does.
    fn apply(&self, glwe: &Glwe, first: usize) -> GlweCiphertext<Vec<u64>> {
        let Self { key, spread, rows } = self;
        let size = key.output_polynomial_size();
        let polynomials: Vec<&[u32]> = glwe.chunks(size.0 * spread).collect();
        let part = |polynomial: usize, shift: usize| {
            let words = polynomials[polynomial];
            (first..words.len()).step_by(*spread).map(move |at| {
                let word = match at.checked_sub(shift) {
                    Some(from) => words[from],
                    None => words[at + words.len() - shift].wrapping_neg(),
                };
                widen(word).wrapping_mul(MESSAGE_MODULUS.0)
            })
        };

        let mut switched =
            GlweCiphertext::new(0, key.output_glwe_size(), size, key.ciphertext_modulus());
        let body: Vec<u64> = part(polynomials.len() - 1, 0).collect();
        switched.get_mut_body().as_mut().copy_from_slice(&body);
        let decomposer =
            SignedDecomposer::new(key.decomposition_base_log(), key.decomposition_level_count());
        for (at, row) in rows.iter().enumerate() {
            let mut digits: Vec<_> = part(at / spread, at % spread)
                .map(|word| decomposer.decompose(decomposer.closest_representable(word)))
                .collect();
            for level in row.chunks(switched.as_ref().len()) {
                let digit = digits.iter_mut().flat_map(Iterator::next).map(|term| term.value());
                let digit = Polynomial::from_container(digit.collect::<Vec<_>>());
                let mut sums = switched.as_mut_polynomial_list();
                for (mut sum, factor) in sums.iter_mut().zip(level.chunks(size.0)) {
                    let factor = Polynomial::from_container(factor);
                    polynomial_wrapping_sub_mul_assign(&mut sum, &digit, &factor);
                }
            }
        }
        switched
    }
}

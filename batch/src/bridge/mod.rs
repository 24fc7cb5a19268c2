//! Between wires and the coefficients of CKKS ciphertexts at level 0.
//!
//! The wires' ring sits in the large one as the polynomials in `X^spread`. So `spread` GLWE
//! ciphertexts, interleaved, are one ciphertext of the large ring under the spread wire key, and a
//! key switch leads from there to the CKKS secret, or back.

mod gadget;
mod packing;

use std::sync::Arc;

use gadget::{Products, from_words, to_words, top_digit};
use rayon::prelude::*;
use veilhash_keys::batch::{BatchKey, BridgeKey, Cell, Chain, EXIT_DIGIT_BITS, KeyName, Layout};
use veilhash_keys::packed::{Glwe, WireList};
use veilhash_keys::{Error, Parameters};
use veilhash_ring::Poly;

use crate::ckks::{Ciphertext, SwitchingKey};
use crate::sum::Sum;

pub(crate) struct Bridge {
    parameters: &'static Parameters,
    key: BridgeKey,
    /// From each spread polynomial of the wire key to the CKKS secret.
    entry: Vec<SwitchingKey>,
    chain: &'static Chain,
}

/// The wires of the cells of some ciphertexts that have left CKKS.
pub(crate) struct CellWires {
    list: Arc<WireList>,
    layout: Layout,
    degree: usize,
    spread: usize,
}

impl Bridge {
    pub fn new(key: &BatchKey) -> Result<Self, Error> {
        let BatchKey { parameters, chain, .. } = *key;
        let entry = (0..parameters.glwe_dimension.0)
            .map(|polynomial| SwitchingKey::load(key, KeyName::Entry(polynomial)))
            .collect::<Result<_, _>>()?;
        Ok(Self { parameters, key: key.bridge()?, entry, chain })
    }

    /// The bytes that its keys take in memory.
    pub fn size(&self) -> usize {
        let BridgeKey { packing, list_packing, exit, .. } = &self.key;
        let polys = [packing, list_packing, exit].into_iter().flatten().flatten();
        let values: usize = polys.map(|poly| poly.basis()[0].degree).sum();
        values * size_of::<f64>() + self.entry.iter().map(SwitchingKey::size).sum::<usize>()
    }

    /// Ciphertexts at level 0 with each cell's wire in its coefficient. A cell without one holds 0.
    /// A coefficient that is no cell's holds 0, or a copy of some cell's wire.
    pub fn enter<'a>(
        &self,
        layout: Layout,
        wire: impl Fn(Cell) -> Option<&'a Sum>,
    ) -> Vec<Ciphertext> {
        let size = self.parameters.polynomial_size.0;
        let spread = self.spread();
        // Few rows leave gaps in each GLWE ciphertext. So one is packed for `sharing` of them, with
        // the others' wires in the gaps, and a monomial moves each one's wires to their places.
        let located: Vec<_> = layout.cells().map(|cell| layout.locate(cell)).collect();
        let places = located.iter().map(|(_, coefficient)| coefficient / spread);
        let sharing = 1 << places.fold(spread, |all, place| all | place).trailing_zeros();

        let zero = Sum::default();
        let wires_per_ciphertext = size * spread / sharing;
        let mut wires = vec![&zero; layout.ciphertexts() * wires_per_ciphertext];
        for (cell, (ciphertext, coefficient)) in layout.cells().zip(located) {
            let (place, glwe) = (coefficient / spread, coefficient % spread);
            let at = glwe / sharing * size + place + glwe % sharing;
            wires[ciphertext * wires_per_ciphertext + at] = wire(cell).unwrap_or(&zero);
        }
        let glwes = self.pack(&wires);
        glwes.par_chunks(spread / sharing).map(|glwes| self.switch_in(glwes, sharing)).collect()
    }

    /// The wires in the coefficients of ciphertexts at level 0.
    pub fn leave(&self, packed: &[Ciphertext], layout: Layout) -> CellWires {
        let glwes: Vec<Glwe> = packed.par_iter().flat_map(|input| self.switch_out(input)).collect();
        let list = Arc::new(WireList::packed(self.parameters, glwes));
        CellWires { list, layout, degree: self.parameters.batch.degree, spread: self.spread() }
    }

    fn spread(&self) -> usize {
        self.parameters.batch.degree / self.parameters.polynomial_size.0
    }

    /// Interleaves GLWE ciphertexts, each under `sharing` shifts, and switches to the CKKS secret.
    fn switch_in(&self, glwes: &[Glwe], sharing: usize) -> Ciphertext {
        let size = self.parameters.polynomial_size.0;
        let spread = self.spread();
        let interleaved = |polynomial: usize| {
            let words = (0..size * spread).map(|coefficient| {
                let glwe = coefficient % spread;
                let words = &glwes[glwe / sharing][polynomial * size..][..size];
                let from = coefficient / spread + glwe % sharing;
                words.get(from).copied().unwrap_or_else(|| words[from - size].wrapping_neg())
            });
            from_words(words, self.chain.q0())
        };
        let body = Ciphertext::trivial(self.chain, interleaved(self.entry.len()));
        self.entry.iter().enumerate().fold(body, |sum, (polynomial, key)| {
            let zero = Poly::zero(self.chain.basis(0));
            let mask = Ciphertext { chain: self.chain, mask: interleaved(polynomial), body: zero };
            sum.plus(&key.switch(&mask))
        })
    }

    /// Switches to the spread wire key, and takes the interleaved GLWE ciphertexts apart.
    fn switch_out(&self, input: &Ciphertext) -> Vec<Glwe> {
        let prime = self.key.large_prime;
        let mask = to_words(&input.mask);
        let digits = |digit: fn(u32) -> i32| {
            let values: Vec<i64> = mask.iter().map(|&word| digit(word).into()).collect();
            Poly::from_coefficients(&values, &[prime])
        };
        let high = digits(|word| top_digit(word, EXIT_DIGIT_BITS));
        let low = digits(|word| (word << EXIT_DIGIT_BITS) as i32 >> EXIT_DIGIT_BITS);
        let mut products = Products::new(prime, self.entry.len() + 1);
        products.add(&[high, low], &self.key.exit);
        let words = products.taken_from(to_words(&input.body));
        let spread = self.spread();
        (0..spread).map(|glwe| words[glwe..].iter().step_by(spread).copied().collect()).collect()
    }
}

impl CellWires {
    pub fn get(&self, cell: Cell) -> Sum {
        let (ciphertext, coefficient) = self.layout.locate(cell);
        let size = self.degree / self.spread;
        let at = coefficient % self.spread * size + coefficient / self.spread;
        Sum::wire(&self.list, ciphertext * self.degree + at)
    }
}

//! A sparse matrix times ciphertexts, by baby and giant steps that are hoisted twice: the baby
//! steps share one ModUp, and all steps share the last ModDown, which also rescales.

use std::iter::zip;

use rayon::prelude::*;
use veilhash_keys::Error;
use veilhash_keys::batch::{BatchKey, Chain, Decomposition, Diagonals, MatrixShape, PACKED_LEVEL};
use veilhash_ring::{Automorphism, Limb, Line, MAX_TERMS, NEAR, Poly, Prime, Sum, Table};
use veilhash_ring::{Vectors, prefetch, vectorize};

use crate::ckks::{Addend, AutomorphismKey, Ciphertext, Digits};

pub struct Matrix {
    chain: &'static Chain,
    level: usize,
    decomposition: Decomposition,
    /// From one stride up: the first baby step is no rotation.
    babies: Vec<Automorphism>,
    baby_keys: Table,
    /// For each group of diagonals. The one that starts at diagonal 0 needs none.
    giants: Vec<Option<AutomorphismKey>>,
    diagonals: Table,
}

/// One input's limbs, modulo one prime.
struct Input<'a> {
    mask: &'a [Line],
    body: &'a [Line],
    digits: Vec<&'a [Line]>,
}

impl Matrix {
    /// The matrix that takes ciphertexts from `level` to the one below.
    pub fn new(key: &BatchKey, level: usize, shape: &MatrixShape) -> Result<Self, Error> {
        let chain = key.chain;
        let &MatrixShape { ref layers, baby_steps } = shape;
        assert!((2..=MAX_TERMS).contains(&baby_steps));
        let direction =
            if level <= PACKED_LEVEL { Diagonals::forward } else { Diagonals::backward };
        let matrix = direction(chain, layers);
        let name = |k: isize| chain.parameters().rotation(k * matrix.stride, level);

        let names: Vec<_> = (1..baby_steps as isize).filter_map(name).collect();
        let decomposition = names[0].decomposition(chain).expect("a hybrid key");
        let babies = names.iter().filter_map(|name| name.automorphism(chain)).collect();
        let rows: Vec<_> =
            names.par_iter().map(|&name| key.rows(name)).collect::<Result<_, _>>()?;
        let baby_keys = Table::new(&rows.into_iter().flatten().collect::<Vec<_>>());

        let giants = matrix.indices.clone().step_by(baby_steps);
        let giants =
            giants.map(|k| name(k).map(|name| AutomorphismKey::load(key, name)).transpose());
        let giants = giants.collect::<Result<_, _>>()?;
        let diagonals = matrix.indices.clone().into_par_iter().map(|k| {
            let slots = matrix.get(k, k - k.rem_euclid(baby_steps as isize));
            chain.encoder().encode(slots, chain.plain_scale(level), &decomposition.extended)
        });
        let diagonals = Table::new(&diagonals.collect::<Vec<_>>());
        Ok(Self { chain, level, decomposition, babies, baby_keys, giants, diagonals })
    }

    pub fn apply(&self, inputs: &[Ciphertext]) -> Vec<Ciphertext> {
        assert!(inputs.iter().all(|input| input.level() == self.level));
        let groups = self.baby_steps(inputs).into_par_iter().chunks(self.giants.len());
        groups.with_max_len(1).map(|groups| self.giant_steps(groups)).collect()
    }

    /// The bytes that its keys and diagonals take in memory.
    pub fn size(&self) -> usize {
        let giants = self.giants.iter().flatten().map(|giant| giant.key.size());
        giants.sum::<usize>() + self.baby_keys.size() + self.diagonals.size()
    }

    /// For each input and group of diagonals, `P · Σ diagonal · rotated input`.
    fn baby_steps(&self, inputs: &[Ciphertext]) -> Vec<Ciphertext> {
        let digits = inputs.par_iter().map(|input| Digits::new(&input.mask, &self.decomposition));
        let digits: Vec<Digits> = digits.collect();
        let polys = Poly::build_many(&self.decomposition.extended, |prime| {
            let inputs = zip(inputs, &digits).map(|(input, digits)| {
                let [mask, body] = input.limbs_or_zero(prime);
                Input { mask, body, digits: digits.limbs(prime) }
            });
            let inputs: Vec<Input> = inputs.collect();
            let count = 2 * inputs.len() * self.giants.len();
            let mut outputs: Vec<Limb> = (0..count).map(|_| prime.stale_limb()).collect();
            // A constant count unrolls the innermost loop.
            vectorize!(prime.instruction_set, |simd| match self.decomposition.digits.len() {
                1 => self.sum_limbs::<_, 1>(simd, prime, &inputs, &mut outputs),
                2 => self.sum_limbs::<_, 2>(simd, prime, &inputs, &mut outputs),
                3 => self.sum_limbs::<_, 3>(simd, prime, &inputs, &mut outputs),
                digits => unreachable!("no set has a matrix with {digits} digits"),
            });
            outputs
        });
        Ciphertext::from_pairs(self.chain, polys)
    }

    /// [`Self::baby_steps`] modulo one prime. The rotated inputs exist only a line at a time, and
    /// each row of the keys is read once for all the inputs.
    #[inline(always)]
    fn sum_limbs<S: Vectors, const DIGITS: usize>(
        &self,
        simd: S,
        prime: &Prime,
        inputs: &[Input],
        outputs: &mut [Limb],
    ) {
        let special = prime.centre(self.decomposition.special_product(prime));
        let (keys, diagonals) = (self.baby_keys.rows(prime), self.diagonals.rows(prime));
        let modulus = prime.modulus(simd);
        let special = modulus.splat(special);
        let mut rotated = vec![[Line::default(); 2]; self.babies.len() + 1];
        for i in 0..prime.lines() {
            let mut outputs = outputs.as_chunks_mut::<2>().0.iter_mut();
            for (turn, &Input { mask, body, ref digits }) in inputs.iter().enumerate() {
                // Equal lengths leave one bounds check for each baby step.
                let body = &body[..prime.lines()];
                let digits: [_; DIGITS] = std::array::from_fn(|j| &digits[j][..body.len()]);
                for (line, limb) in zip(&mut rotated[0], [mask, body]) {
                    prefetch(limb, i + NEAR);
                    *line = modulus.reduce(modulus.product(modulus.load(&limb[i]), special)).line();
                }
                let rows = keys.get(i).as_chunks::<2>().0.as_chunks::<DIGITS>().0;
                for ((baby, key), pair) in zip(zip(&self.babies, rows), &mut rotated[1..]) {
                    keys.prefetch_after(key.as_flattened(), turn, inputs.len());
                    let source = baby.source(i);
                    let mut sums = [Sum::zero(simd); 2];
                    source.prefetch_later(body);
                    sums[1].add_product(source.read(simd, body), special);
                    for (digit, row) in zip(digits, key) {
                        source.prefetch_later(digit);
                        let digit = source.read(simd, digit);
                        sums[0].add_product(digit, modulus.load(&row[0]));
                        sums[1].add_product(digit, modulus.load(&row[1]));
                    }
                    *pair = [sums[0].centred(modulus).line(), sums[1].centred(modulus).line()];
                }
                for (row, output) in zip(diagonals.get(i).chunks_exact(rotated.len()), &mut outputs)
                {
                    diagonals.prefetch_after(row, turn, inputs.len());
                    let mut sums = [Sum::zero(simd); 2];
                    for (diagonal, pair) in zip(row, &rotated) {
                        let diagonal = modulus.load(diagonal);
                        sums[0].add_product(diagonal, modulus.load(&pair[0]));
                        sums[1].add_product(diagonal, modulus.load(&pair[1]));
                    }
                    for (limb, sum) in zip(output, sums) {
                        prefetch(limb, i + NEAR);
                        limb[i] = sum.centred(modulus).line();
                    }
                }
            }
        }
    }

    /// Only the masks come down to be switched. The bodies are rotated where they are.
    fn giant_steps(&self, mut groups: Vec<Ciphertext>) -> Ciphertext {
        let unmoved = self.giants.iter().position(Option::is_none).expect("a group at 0");
        let mut total = groups.remove(unmoved);
        for (group, giant) in zip(groups, self.giants.iter().flatten()) {
            let AutomorphismKey { automorphism, key } = giant;
            let (mask, body) = rayon::join(
                || automorphism.apply(&group.mask.switch_modulus(self.chain.basis(self.level), 1)),
                || automorphism.apply(&group.body).plus(&total.body),
            );
            total = key.times(&mask, [Addend::Extended(&total.mask), Addend::Extended(&body)]);
        }
        total.to_level(self.level - 1, 1)
    }
}

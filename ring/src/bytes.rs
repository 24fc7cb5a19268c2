//! Polynomials as bytes: limb by limb, the residues from 0 to `p − 1` in NTT order, each in as many
//! bits as `p` has, least significant first.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::{DEGREES, Limb, Poly, Prime, vectorize};

/// The residues that are read together.
const RUN: usize = *DEGREES.start();

/// The bytes are not those of a polynomial: there are too few or too many, or a residue is not below
/// its prime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotCanonical;

impl Poly {
    /// The bytes of a polynomial over these primes.
    pub fn packed_size(basis: &[&Prime]) -> usize {
        basis.iter().map(|prime| prime.degree * bits(prime) / 8).sum()
    }

    /// Writes its bytes, which must fill `bytes`.
    pub fn pack_into(&self, bytes: &mut [u8]) {
        assert_eq!(bytes.len(), Self::packed_size(&self.basis()));
        let mut words = bytes.as_chunks_mut().0.iter_mut();
        for (prime, limb) in &self.limbs {
            let (p, bits) = (prime.value as i64, bits(prime));
            let (mut pending, mut filled) = (0u128, 0);
            for &value in cast_slice::<_, f64>(limb) {
                let value = value as i64;
                pending |= ((value + (p & (value >> 63))) as u128) << filled;
                filled += bits;
                if filled >= 64 {
                    *words.next().expect("the size was checked") = (pending as u64).to_le_bytes();
                    (pending, filled) = (pending >> 64, filled - 64);
                }
            }
        }
    }

    /// Reads what [`Self::pack_into`] wrote.
    pub fn unpack(mut bytes: &[u8], basis: &[&'static Prime]) -> Result<Self, NotCanonical> {
        if bytes.len() != Self::packed_size(basis) {
            return Err(NotCanonical);
        }
        let limbs = basis.iter().map(|&prime| {
            let own = bytes.split_off(..Self::packed_size(&[prime])).ok_or(NotCanonical)?;
            let mut limb = prime.stale_limb();
            let filled = fill(&mut limb, 0, prime, own);
            if filled == prime.degree { Ok((prime, limb)) } else { Err(NotCanonical) }
        });
        Ok(Self { limbs: limbs.collect::<Result<_, _>>()? })
    }

    /// A uniform polynomial, from a source of uniform bytes. They are read as packed residues, 512 at
    /// a time, and those that are not below the prime are passed over.
    pub fn uniform(basis: &[&'static Prime], mut random: impl FnMut(&mut [u8])) -> Self {
        let limbs = basis.iter().map(|&prime| {
            let mut bytes = vec![0; RUN * bits(prime) / 8];
            let mut limb = prime.stale_limb();
            let mut filled = 0;
            while filled < prime.degree {
                random(&mut bytes);
                filled = fill(&mut limb, filled, prime, &bytes);
            }
            (prime, limb)
        });
        Self { limbs: limbs.collect() }
    }
}

fn bits(prime: &Prime) -> usize {
    prime.value.ilog2() as usize + 1
}

/// Appends the packed residues that are below the prime to a limb's first `filled` values, until
/// either runs out. Returns how many values the limb has then, which are centred once it is full.
fn fill(limb: &mut Limb, mut filled: usize, prime: &Prime, bytes: &[u8]) -> usize {
    let bits = bits(prime);
    let values = cast_slice_mut::<_, f64>(limb);
    // With room for a whole word to be read at the last residue.
    let mut padded = [0; RUN * size_of::<u64>()];
    for run in bytes.chunks_exact(RUN * bits / 8) {
        padded[..run.len()].copy_from_slice(run);
        for first_bit in (0..RUN).map(|index| index * bits) {
            let Some(value) = values.get_mut(filled) else { break };
            let word = u64::from_le_bytes(*padded[first_bit / 8..].first_chunk().expect("room"));
            let residue = word >> (first_bit % 8) & ((1 << bits) - 1);
            *value = residue as i64 as f64;
            filled += usize::from(residue < prime.value);
        }
    }
    if filled == prime.degree {
        vectorize!(prime.instruction_set, |simd| {
            let modulus = prime.modulus(simd);
            for line in limb.iter_mut() {
                *line = modulus.reduce(modulus.load(line)).line();
            }
        });
    }
    filled
}

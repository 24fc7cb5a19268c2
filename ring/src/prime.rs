//! One NTT prime, with its transform.

use std::fmt;
use std::sync::OnceLock;

use crate::ntt::{self, Twiddles, Weighted};
use crate::scalar::{centre, is_prime, multiply, power};
use crate::{DEGREES, InstructionSet, Limb, Line, Modulus, PRIME_BITS, Vectors, WIDTH, vectorize};

/// The primes whose product is a polynomial's modulus.
pub type Basis = Vec<&'static Prime>;

/// The primes below `2^bits` that have a negacyclic NTT of up to this degree, largest first.
pub fn ntt_primes(bits: f64, degree: usize) -> impl Iterator<Item = u64> {
    let step = 2 * degree as u64;
    let multiples = (1..libm::exp2(bits) as u64 / step).rev();
    multiples.map(move |k| k * step + 1).filter(|&n| is_prime(n))
}

/// log₂ of the product of the primes.
pub fn log_modulus(basis: &[&Prime]) -> f64 {
    basis.iter().map(|prime| libm::log2(prime.value as f64)).sum()
}

/// The primes of `basis` that are not in `others`.
pub fn without(basis: &[&'static Prime], others: &[&'static Prime]) -> Basis {
    basis.iter().copied().filter(|prime| !others.contains(prime)).collect()
}

/// A prime, and the degree of the polynomials that are taken modulo it.
pub struct Prime {
    /// The prime itself.
    pub value: u64,
    /// The coefficients of a polynomial.
    pub degree: usize,
    /// What computes on its limbs.
    pub instruction_set: InstructionSet,
    reciprocal: f64,
    /// Made at first use, as planning needs only the primes' values.
    twiddles: OnceLock<Twiddles>,
}

impl Prime {
    /// Lives as long as the program, so that polynomials need no lifetime: make each prime once.
    ///
    /// # Panics
    /// Unless the degree is one of [`DEGREES`], and the value one of its [`ntt_primes`] of at most
    /// [`PRIME_BITS`].
    pub fn new(value: u64, degree: usize, instruction_set: InstructionSet) -> &'static Self {
        assert!(degree.is_power_of_two() && DEGREES.contains(&degree));
        assert!(value >> PRIME_BITS as u32 == 0 && value % (2 * degree as u64) == 1);
        let reciprocal = 1.0 / value as f64;
        let twiddles = OnceLock::new();
        Box::leak(Box::new(Self { value, degree, instruction_set, reciprocal, twiddles }))
    }

    /// The length of a limb.
    #[inline(always)]
    pub fn lines(&self) -> usize {
        self.degree / WIDTH
    }

    /// A limb that holds whatever its last owner left, for the caller to overwrite.
    pub fn stale_limb(&self) -> Limb {
        Limb::stale(self.lines())
    }

    /// The prime, for a kernel.
    #[inline(always)]
    pub fn modulus<S: Vectors>(&self, simd: S) -> Modulus<S> {
        Modulus::new(simd, self.value as i64 as f64, self.reciprocal)
    }

    /// The residue of an integer.
    pub fn reduce(&self, x: i64) -> u64 {
        x.rem_euclid(self.value as i64) as u64
    }

    /// A residue, as kernels take it.
    pub fn centre(&self, residue: u64) -> f64 {
        centre(residue, self.value)
    }

    /// The residue of a product.
    pub fn product(&self, factors: impl IntoIterator<Item = u64>) -> u64 {
        factors.into_iter().fold(1, |a, b| multiply(a, b, self.value))
    }

    /// The residue of the product of `basis`.
    pub fn residue_of(&self, basis: &[&Prime]) -> u64 {
        self.product(basis.iter().map(|prime| prime.value))
    }

    /// The inverse of a residue other than 0.
    pub fn inverse(&self, residue: u64) -> u64 {
        power(residue, self.value - 2, self.value)
    }

    /// `ψ`: the root of unity of order `2 · degree` that the least non-residue gives.
    pub(crate) fn root(&self) -> u64 {
        let (p, degree) = (self.value, self.degree as u64);
        let mut roots = (2..).map(|x| power(x, (p - 1) / (2 * degree), p));
        roots.find(|&root| power(root, degree, p) != 1).expect("half of all residues give one")
    }

    /// `ψ^(degree / 2)`, a square root of −1, centred.
    pub(crate) fn imaginary_unit(&self) -> f64 {
        self.twiddles().forward[1]
    }

    /// From centred coefficients to NTT form, plus `addend`.
    pub(crate) fn forward(&self, values: &mut [Line], addend: Option<Weighted>) {
        let factors = &self.twiddles().forward;
        vectorize!(self.instruction_set, |simd| {
            ntt::forward(self.modulus(simd), factors, values, addend);
        });
    }

    /// The coefficients, within `4p/3`, of `limb · weight`.
    pub(crate) fn backward(&self, limb: &[Line], weight: u64) -> Limb {
        let factors = &self.twiddles().inverse;
        let inverse_degree = self.value - (self.value - 1) / self.degree as u64;
        let weight = self.centre(self.product([weight, inverse_degree]));
        let mut values = self.stale_limb();
        vectorize!(self.instruction_set, |simd| {
            ntt::inverse(self.modulus(simd), factors, (limb, weight), &mut values);
        });
        values
    }

    fn twiddles(&self) -> &Twiddles {
        self.twiddles.get_or_init(|| Twiddles::new(self.root(), self.degree, self.value))
    }
}

impl PartialEq for Prime {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value && self.degree == other.degree
    }
}

impl fmt::Debug for Prime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(formatter)
    }
}

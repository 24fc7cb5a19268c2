//! Arithmetic on single residues, in integers.

pub fn multiply(a: u64, b: u64, p: u64) -> u64 {
    (u128::from(a) * u128::from(b) % u128::from(p)) as u64
}

pub fn power(x: u64, exponent: u64, p: u64) -> u64 {
    (0..u64::BITS - exponent.leading_zeros()).rev().fold(1, |power, bit| {
        let square = multiply(power, power, p);
        if exponent >> bit & 1 == 1 { multiply(square, x, p) } else { square }
    })
}

/// The representative of least magnitude of a residue below `p`.
#[inline(always)]
pub fn centre(x: u64, p: u64) -> f64 {
    (x as i64 - if x > p / 2 { p as i64 } else { 0 }) as f64
}

/// Reverses the bits of an index below `length`, which is a power of two.
#[inline]
pub fn bit_reverse(index: usize, length: usize) -> usize {
    index.reverse_bits() >> (usize::BITS - length.ilog2())
}

/// Miller and Rabin's test of an odd number, with bases that make it exact below 2^61.
pub fn is_prime(n: u64) -> bool {
    let twos = (n - 1).trailing_zeros();
    [2, 3, 5, 7, 11, 13, 17, 19, 23].into_iter().all(|base| {
        let first = power(base, (n - 1) >> twos, n);
        let squares = std::iter::successors(Some(first), |&x| Some(multiply(x, x, n)));
        first == 1 || squares.take(twos as usize).any(|root| root == n - 1)
    })
}

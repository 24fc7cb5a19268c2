//! From `x = integer + bit / 2` to the bit.

use veilhash_keys::batch::{DOUBLINGS, Haversine};

use crate::ckks::{Ciphertext, Evaluator};

/// `(1 − cos 2πx) / 2` from `t = factor · x`, in 8 squarings. An error `e` in `x` becomes `(πe)²`.
pub fn haversine(evaluator: &Evaluator, constants: &Haversine, t: &Ciphertext) -> Ciphertext {
    let &Haversine { shift, a, b, c, .. } = constants;
    let square = |factor, x: &Ciphertext| evaluator.multiply(factor, x, x);
    let y = square(1, t).plus_constant(shift);
    let (z, linear) = rayon::join(|| square(1, &y).plus_constant(a), || y.times_constant(b));
    let cosine = evaluator.multiply_add(&z, &z, &linear).plus_constant(c);
    // The last doubling is `1 − cos² πx`.
    let cosine = (1..DOUBLINGS).fold(cosine, |cosine, _| square(2, &cosine).plus_constant(-1.0));
    square(-1, &cosine).plus_constant(1.0)
}

/// `3b² − 2b³`, in 2 levels. An error `e` in `b` becomes `3e²`.
pub fn clean(evaluator: &Evaluator, b: &Ciphertext) -> Ciphertext {
    let (square, linear) =
        rayon::join(|| evaluator.multiply(1, b, b), || b.times_constant(-2.0).plus_constant(3.0));
    evaluator.multiply(1, &square, &linear)
}

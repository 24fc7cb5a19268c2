//! Turns a bootstrap key over one large ring into one over a few small ones.
//!
//! The crate's polynomials have 2,048 coefficients because its tables have 32 steps. Ours have 8.
//! With `Y = X^k`, write a polynomial as `Σ X^j · p_j(Y)`. Part 0 of a ciphertext's phase is then
//!
//! ```text
//! b_0 − a_0·s_0 − Y·(a_(k−1)·s_1 + … + a_1·s_(k−1))
//! ```
//!
//! which is the phase of a GLWE ciphertext under the key `s_0, …, s_(k−1)`, with the same noise. An
//! accumulator thus has `k + 1` small polynomials instead of `2k`. This only drops and reorders
//! words of a public key, so it costs no security.

use crate::Parameters;

/// One step of the bootstrap key of `parameters`, from the same step over [`Parameters::ring`].
pub(super) fn fold(parameters: &Parameters, step: &[u64]) -> Vec<u64> {
    let k = parameters.glwe_dimension.0;
    let size = parameters.wire_dimension().0;
    let (mask_row, body_row) = step.split_at(2 * size);
    // Part 0 of `X^power · polynomial`, modulo `X^size + 1`.
    let part = |polynomial: &[u64], power: isize| -> Vec<u64> {
        let coefficient = |at: usize| {
            let from =
                (at.cast_signed() - power).rem_euclid(2 * size.cast_signed()).cast_unsigned();
            if from < size { polynomial[from] } else { polynomial[from - size].wrapping_neg() }
        };
        (0..size).step_by(k).map(coefficient).collect()
    };
    // The mask's row holds `−s`, and part 0 of `X^−j · s` is `s_j`.
    let rows = (0..k.cast_signed()).map(|j| (mask_row, -j)).chain([(body_row, 0)]);
    rows.flat_map(|(row, power)| {
        let (mask, body) = row.split_at(size);
        (0..k.cast_signed()).map(move |j| part(mask, power + j)).chain([part(body, power)])
    })
    .flatten()
    .collect()
}

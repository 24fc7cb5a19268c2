//! How far the haversine's polynomial is from a bit, near each point that `x` can reach.

use crate::batch::{DOUBLINGS, Haversine};

/// `|x|` is near a multiple of 1/2, up to this many. To be near 16.5, 32 uniform coefficients would
/// all have to be near their largest, which has a probability below `2 · 20^-32 / 32!`, or 2^-254.
const HALVES: usize = 32;

/// The coefficients of a polynomial in the error of `x`, from the constant up.
#[derive(Clone)]
pub struct Series(Vec<f64>);

impl Series {
    /// Bounds `|haversine(x + e) − bit|` by a polynomial in `|e|`, for every `x` and complex `e`.
    ///
    /// The haversine is expanded in full around each `x`, and the largest of each coefficient kept.
    pub fn of_distance(haversine: &Haversine) -> Self {
        let mut largest = Vec::new();
        for halves in 0..=HALVES {
            let Self(coefficients) = expand(haversine, halves).plus(-((halves % 2) as f64));
            largest.resize(coefficients.len(), 0f64);
            for (largest, coefficient) in largest.iter_mut().zip(coefficients) {
                *largest = largest.max(coefficient.abs());
            }
        }
        Self(largest)
    }

    pub fn at(&self, error: f64) -> f64 {
        self.0.iter().rev().fold(0.0, |sum, coefficient| sum * error + coefficient)
    }

    pub fn derivative(&self) -> Self {
        Self(self.0.iter().enumerate().skip(1).map(|(k, c)| k as f64 * c).collect())
    }

    fn square(&self, factor: f64) -> Self {
        let mut square = vec![0.0; 2 * self.0.len() - 1];
        for (k, a) in self.0.iter().enumerate() {
            square[k..].iter_mut().zip(&self.0).for_each(|(sum, b)| *sum += factor * a * b);
        }
        Self(square)
    }

    fn plus(mut self, constant: f64) -> Self {
        self.0[0] += constant;
        self
    }
}

/// The haversine's steps, on `halves / 2 + e`.
fn expand(&Haversine { factor, shift, a, b, c }: &Haversine, halves: usize) -> Series {
    let y = Series(vec![factor * halves as f64 / 2.0, factor]).square(1.0).plus(shift);
    let mut cosine = y.square(1.0).plus(a).square(1.0).plus(c);
    cosine.0.iter_mut().zip(y.0).for_each(|(sum, y)| *sum += b * y);
    let cosine = (1..DOUBLINGS).fold(cosine, |cosine, _| cosine.square(2.0).plus(-1.0));
    cosine.square(-1.0).plus(1.0)
}

/// The largest slopes of the quartic, `z² + b · y + c` for `z = y² + a`: in `y`, and in `z` alone.
pub fn quartic_slopes(&Haversine { factor, shift, a, b, .. }: &Haversine) -> [f64; 2] {
    (0..=HALVES).fold([0.0; 2], |[in_y, in_z], halves| {
        let y = (factor * halves as f64 / 2.0).powi(2) + shift;
        let z = y * y + a;
        [in_y.max((4.0 * y * z + b).abs()), in_z.max(2.0 * z.abs())]
    })
}

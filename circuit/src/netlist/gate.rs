//! A gate: one keyswitch, one modulus switch and one blind rotation.

use serde::Serialize;

use super::{Sum, Torus};

/// How many outputs, or *taps*, a gate has. Tap `j` is its table at `input + j/8`.
pub const TAPS: usize = 4;

/// A step function: its values on the first four eighths of the torus, negated on the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Table(pub [Torus; 4]);

impl Table {
    /// The function's value at `point`.
    pub fn at(self, point: Torus) -> Torus {
        let eighth = (point.0 / Torus::EIGHTH.0) as usize;
        if eighth < 4 { self.0[eighth] } else { -self.0[eighth - 4] }
    }

    pub(crate) fn tap(self, input: Torus, tap: usize) -> Torus {
        self.at(input + tap as i32 * Torus::EIGHTH)
    }
}

/// How far noise may move a gate's input before a tap that is in use changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Margin {
    /// 1/4 of the torus.
    Quarter,
    /// 1/8 of the torus.
    Eighth,
    /// 1/16 of the torus.
    Sixteenth,
}

impl Margin {
    pub(crate) fn width(self) -> Torus {
        Torus::one_over(match self {
            Self::Quarter => 4,
            Self::Eighth => 8,
            Self::Sixteenth => 16,
        })
    }
}

/// One bootstrap.
#[derive(Clone, Debug, Serialize)]
pub struct Gate {
    /// The function that the blind rotation applies.
    pub table: Table,
    /// Which taps are in use.
    pub taps: [bool; TAPS],
    /// Whether the gate needs the slower kind of blind rotation, which adds the least noise. Gates
    /// that share its rotation get that kind too.
    pub is_low_noise: bool,
    pub(crate) input: Sum,
    pub(crate) margin: Margin,
    /// The register of tap 0. The other taps follow it.
    pub(crate) first_tap: usize,
}

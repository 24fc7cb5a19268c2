//! The batch engine's parameter set. `docs/batch.md` derives it.

use super::{BatchParameters, MatrixShape};

impl BatchParameters {
    /// The set that goes with every key.
    pub const SECURE: Self = Self {
        degree: 1 << 15,
        // A plaintext with a short period has few coefficients to round, so needs less scale.
        log_scales: [
            (29.0, 29.0), // q0 / 2
            (30.4, 29.4), // SlotsToCoeffs
            (31.4, 27.3),
            (32.0, 24.9),
            (31.2, 29.2), // the mask that packs lanes
            (35.5, 35.5), // two χ
            (37.5, 37.5),
            (38.0, 38.0), // cleaning
            (29.4, 29.4),
            (30.4, 30.4), // the doublings, each of which multiplies noise by 4
            (32.5, 32.5),
            (34.4, 34.4),
            (36.4, 36.4),
            (38.4, 38.4),
            (40.5, 40.5), // the quartic
            (41.3, 41.3),
            (32.7, 32.7),
            (31.3, 17.9), // CoeffsToSlots
            (33.5, 19.6),
            (28.7, 21.0),
        ],
        max_log_pq: 864.0,
        level_zero_special_bits: 40.0,
        slots_to_coeffs: [
            MatrixShape { layers: 0..4, baby_steps: 16 },
            MatrixShape { layers: 4..9, baby_steps: 16 },
            MatrixShape { layers: 9..14, baby_steps: 16 },
        ],
        raise_layers: 9..14,
        coeffs_to_slots: [
            MatrixShape { layers: 6..9, baby_steps: 8 },
            MatrixShape { layers: 3..6, baby_steps: 8 },
            MatrixShape { layers: 0..3, baby_steps: 8 },
        ],
        sparse_weight: 32,
        noise_deviation: 3.2,
        secret_cap: 12.0,
        error_cap: 20.0,
        // The peak is while the key loads, when its file is in memory too.
        worker_bytes: 2_750_000_000,
    };

    /// For tests alone: 8 rows a group, and no security at all. No shipped set refers to it.
    #[doc(hidden)]
    pub const INSECURE_TOY: Self = Self {
        degree: 1 << 10,
        slots_to_coeffs: [
            MatrixShape { layers: 0..3, baby_steps: 8 },
            MatrixShape { layers: 3..6, baby_steps: 8 },
            MatrixShape { layers: 6..9, baby_steps: 8 },
        ],
        raise_layers: 6..9,
        coeffs_to_slots: [
            MatrixShape { layers: 4..6, baby_steps: 4 },
            MatrixShape { layers: 2..4, baby_steps: 4 },
            MatrixShape { layers: 0..2, baby_steps: 4 },
        ],
        worker_bytes: 100_000_000,
        ..Self::SECURE
    };
}
